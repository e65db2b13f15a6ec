//! A stand-in for `lua` that records itself through the library, to the file that `OPSCOPE` names.

#[cfg(unix)]
fn main() -> Result<std::process::ExitCode, Box<dyn std::error::Error>> {
    let _recording = opscope_lua::from_env()?;
    Ok(opscope_lua::standalone::main())
}

#[cfg(not(unix))]
fn main() {}
