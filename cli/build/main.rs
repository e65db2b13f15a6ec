//! Exports Lua's API from the executable, and builds the drop-in Lua that the executable carries.

mod archive;
mod link;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=build");
    if env::var_os("CARGO_CFG_UNIX").is_some() {
        // C modules look for Lua's API in the executable.
        println!("cargo::rustc-link-arg=-rdynamic");
    }
    if variable("CARGO_CFG_TARGET_OS") == "linux" {
        drop_in();
    }
}

/// Leaves `library` and `interpreter` in `OUT_DIR`. They are empty in a build that cannot have them.
fn drop_in() {
    let out = PathBuf::from(variable("OUT_DIR"));
    let files = ["library", "interpreter"].map(|name| out.join(name));
    let [library, interpreter] = &files;
    let leave_out = || files.iter().for_each(|file| fs::write(file, "").expect("cannot write"));
    let build = || {
        link::library(&archive::build(&out)?, library)?;
        link::interpreter(library, interpreter)
    };
    let warn = |cause| println!("cargo::warning=`opscope run` will have no drop-in Lua: {cause}");

    println!("cargo::rerun-if-env-changed=CLIPPY_ARGS");
    let features = env::var("CARGO_CFG_TARGET_FEATURE").unwrap_or_default();
    if env::var_os("CLIPPY_ARGS").is_some() {
        // Clippy makes no executable.
        leave_out();
    } else if features.split(',').any(|feature| feature == "crt-static") {
        warn("a static build can make no shared library");
        leave_out();
    } else if let Err(error) = build() {
        // `cargo check` for another target needs neither its linker nor its standard library.
        assert!(variable("TARGET") != variable("HOST"), "cannot build the drop-in Lua: {error}");
        eprintln!("{error}");
        warn("it cannot be built for this target; `cargo build -vv` shows why");
        leave_out();
    }

    let mut hasher = DefaultHasher::new();
    files.iter().for_each(|file| fs::read(file).expect("cannot read").hash(&mut hasher));
    println!("cargo::rustc-env=OPSCOPE_DROP_IN_HASH={:016x}", hasher.finish());
}

/// Runs a tool. An error has its command and all that it printed.
fn run(command: &mut Command) -> Result<(), String> {
    match command.output() {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => Err(format!("{command:?}\n{}", String::from_utf8_lossy(&output.stderr))),
        Err(error) => Err(format!("{command:?}: {error}")),
    }
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|error| panic!("{name}: {error}"))
}
