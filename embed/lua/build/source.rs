//! Lua's source, from the `lua-src` crate.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// Puts a fresh copy of Lua's source in `destination`.
pub fn copy(scratch: &Path, destination: &Path) {
    fs::create_dir_all(destination).expect("cannot create a folder for Lua's source");
    for file in crate::files(&locate(scratch)) {
        let name = file.file_name().expect("a folder's entry has a name");
        // Unlike `fs::copy`, this leaves the copy writable when the original is not.
        fs::read(&file)
            .and_then(|text| fs::write(destination.join(name), text))
            .unwrap_or_else(|error| panic!("cannot copy {}: {error}", file.display()));
    }
}

/// `lua-src` only builds, and does not tell where its source is. Under `-MM` its build compiles
/// nothing, and each object file is a rule for `make` that names the source.
fn locate(scratch: &Path) -> PathBuf {
    let flags = env::var_os("CFLAGS");
    // SAFETY: the build script has no other thread yet.
    unsafe { env::set_var("CFLAGS", "-MM") };
    // An archiver may refuse such objects, so a failure matters only if there is no rule.
    let outcome = lua_src::Build::new()
        .target(&crate::variable("HOST"))
        .out_dir(scratch)
        .try_build(lua_src::Lua54);
    // SAFETY: the threads of that build have ended.
    unsafe {
        match flags {
            Some(flags) => env::set_var("CFLAGS", flags),
            None => env::remove_var("CFLAGS"),
        }
    }
    crate::files(&scratch.join("lib"))
        .iter()
        .filter(|path| path.to_string_lossy().ends_with("lapi.o"))
        .filter_map(|path| folder_in_rule(&fs::read_to_string(path).ok()?))
        .find(|folder| folder.is_dir())
        .unwrap_or_else(|| panic!("cannot find Lua's source; this needs gcc or clang: {outcome:?}"))
}

/// The folder of `lapi.c` in the rule `lapi.o: /some\ folder/lapi.c ...`.
fn folder_in_rule(rule: &str) -> Option<PathBuf> {
    let (_, sources) = rule.split_once("lapi.o:")?;
    let (folder, _) = sources.split_once("lapi.c")?;
    let folder = folder.trim_start_matches([' ', '\\', '\r', '\n']);
    Some(folder.replace("\\ ", " ").replace("\\#", "#").replace("$$", "$").into())
}
