//! Two Lua states on two threads, which call back into Rust and load the C module `lpeg`.
//!
//! ```sh
//! OPSCOPE=profile.opscope cargo run --release
//! opscope report
//! ```

use std::error::Error;
use std::thread;
use std::time::Duration;

use mlua::Lua;

fn main() -> Result<(), Box<dyn Error>> {
    // Records every Lua state to the file that OPSCOPE names, if it is set.
    let _recording = opscope_lua::from_env()?;

    let workers = ["north", "south"]
        .map(|name| thread::spawn(move || work(name).map_err(|error| error.to_string())));
    for worker in workers {
        println!("{}", worker.join().expect("a worker panicked")?);
    }
    Ok(())
}

fn work(name: &str) -> mlua::Result<String> {
    // SAFETY: the script loads only a C module that is sound. `Lua::new` would refuse them all.
    let lua = unsafe { Lua::unsafe_new() };

    let host = lua.create_table()?;
    host.set("count_primes", lua.create_function(|_, below: u32| Ok(count_primes(below)))?)?;
    host.set(
        "sleep",
        lua.create_function(|_, milliseconds: u64| {
            thread::sleep(Duration::from_millis(milliseconds));
            Ok(())
        })?,
    )?;
    lua.globals().set("host", host)?;

    lua.load(include_str!("worker.lua")).set_name("@src/worker.lua").call(name)
}

fn count_primes(below: u32) -> usize {
    (2..below).filter(|number| (2..=number.isqrt()).all(|divisor| number % divisor != 0)).count()
}
