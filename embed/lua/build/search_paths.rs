//! Where `require` looks: the places that the system's own Lua 5.4 searches, in its order.

use std::path::Path;

use crate::variable;

/// Defines the default `package.path` and `package.cpath`, where they differ from Lua's own.
pub fn define(build: &mut cc::Build, os: &str) {
    let (shared, libraries) = match os {
        "linux" => ("/usr/share", vec![architecture_folder(), "/usr/lib".to_owned()]),
        "macos" => ("/opt/homebrew/share", vec!["/opt/homebrew/lib".to_owned()]),
        _ => return,
    };
    let scripts = ["/usr/local/share", "/usr/local/lib", shared]
        .map(|folder| format!("{folder}/lua/5.4/?.lua;{folder}/lua/5.4/?/init.lua;"))
        .concat();
    let modules: String =
        libraries.iter().map(|folder| format!("{folder}/lua/5.4/?.so;")).collect();
    let local = "/usr/local/lib/lua/5.4";
    let path = format!("\"{scripts}./?.lua;./?/init.lua\"");
    let cpath = format!("\"{local}/?.so;{modules}{local}/loadall.so;./?.so\"");
    build.define("LUA_PATH_DEFAULT", &*path).define("LUA_CPATH_DEFAULT", &*cpath);
}

/// Debian's multiarch folder, or else the one that Fedora and SUSE use.
fn architecture_folder() -> String {
    let architecture = variable("CARGO_CFG_TARGET_ARCH");
    let architecture = match (&*architecture, &*variable("CARGO_CFG_TARGET_ENDIAN")) {
        ("x86", _) => "i386",
        ("powerpc64", "little") => "powerpc64le",
        (other, _) => other,
    };
    let target = variable("TARGET");
    let abi = target.rsplit('-').next().unwrap_or_default();
    let multiarch = format!("/usr/lib/{architecture}-linux-{abi}");
    if Path::new(&multiarch).is_dir() { multiarch } else { "/usr/lib64".to_owned() }
}
