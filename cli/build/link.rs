//! Links the drop-in library and its interpreter.

use std::path::Path;
use std::process::Command;

use crate::{run, variable};

/// Joins the Rust in `archive` with the Lua that the outer build has compiled.
pub fn library(archive: &Path, output: &Path) -> Result<(), String> {
    let lua = variable("DEP_OPSCOPE_LUA_ARCHIVE");
    println!("cargo::rerun-if-changed={lua}");
    run(compiler(output)?
        // The benchmark links its baseline with these too. `-Bsymbolic-functions` keeps Lua's calls of
        // its own API direct, and `nodelete` lets the handlers for `fork` and `exit` outlive a plugin.
        .arg("@build/library.flags")
        .args(["-Wl,-u,opscope_lua_main", "-Wl,-u,opscope_lua_replace"])
        .args(["-Wl,--whole-archive", &lua, "-Wl,--no-whole-archive"])
        .arg(archive)
        .args(["-Wl,--as-needed", "-lm", "-ldl", "-lpthread", "-lrt"]))
}

/// Links the executable, which finds `library` beside itself whatever `LD_LIBRARY_PATH` says.
pub fn interpreter(library: &Path, output: &Path) -> Result<(), String> {
    run(compiler(output)?
        .args(["-rdynamic", "-Wl,-rpath,$ORIGIN", "-Wl,--disable-new-dtags", "build/interpreter.c"])
        .arg(library))
}

fn compiler(output: &Path) -> Result<Command, String> {
    let compiler = cc::Build::new()
        .debug(false)
        .warnings_into_errors(std::env::var_os("OPSCOPE_WERROR").is_some())
        .try_get_compiler();
    let mut command = compiler.map_err(|error| error.to_string())?.to_command();
    command.args(["-Wl,--strip-debug", "-Wl,-z,relro,-z,now,-z,noexecstack", "-o"]).arg(output);
    Ok(command)
}
