//! The Rust half of the drop-in library, as a static library.
//!
//! Stable Cargo cannot give one package another's static library, so this runs Cargo again, offline,
//! on the same crates as the outer build.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{run, variable};

/// Each crate, and the variable in which its build script tells where it is.
const CRATES: [(&str, &str); 6] = [
    ("opscope-c", "DEP_OPSCOPE_ROOT"),
    ("opscope-core", "DEP_OPSCOPE_CORE_ROOT"),
    ("opscope-format", "DEP_OPSCOPE_FORMAT_ROOT"),
    ("opscope-lua", "DEP_OPSCOPE_LUA_ROOT"),
    ("opscope-report", "DEP_OPSCOPE_REPORT_ROOT"),
    ("opscope-std", "DEP_OPSCOPE_STD_ROOT"),
];

/// Builds it with the outer profile and target, and returns its path.
pub fn build(out: &Path) -> Result<PathBuf, String> {
    let folder = workspace(out);
    fs::create_dir_all(&folder).map_err(|error| format!("{}: {error}", folder.display()))?;
    write(&folder.join("Cargo.toml"), manifest().as_bytes())?;
    write(&folder.join("lib.rs"), b"extern crate opscope_lua;\n")?;

    let (target, profile) = (variable("TARGET"), variable("PROFILE"));
    let package = PathBuf::from(variable("CARGO_MANIFEST_DIR"));
    // It runs in the package's folder, where it finds the same configuration as the outer build.
    let mut cargo = Command::new(variable("CARGO"));
    cargo
        .args(["build", "--offline", "--target", &target])
        .args((profile == "release").then_some("--release"))
        .arg("--manifest-path")
        .arg(folder.join("Cargo.toml"))
        .env("CARGO_TARGET_DIR", folder.join("target"))
        .env("CARGO_BUILD_BUILD_DIR", folder.join("target"))
        .env("OPSCOPE_LUA_RUST_ONLY", "1")
        .env_remove("RUSTC_WORKSPACE_WRAPPER");

    // `cargo install` ignores the lock file without `--locked`, and so may not have fetched its
    // versions. Without a lock file, Cargo takes the newest that it has fetched.
    let lock = folder.join("Cargo.lock");
    let locked = package.ancestors().find_map(|folder| fs::read(folder.join("Cargo.lock")).ok());
    write(&lock, &locked.unwrap_or_default())?;
    run(&mut cargo).or_else(|_| {
        let _ = fs::remove_file(&lock);
        run(&mut cargo)
    })?;
    Ok(folder.join("target").join(target).join(profile).join("libopscope_drop_in.a"))
}

/// Each set of features gives this script another `OUT_DIR`. They share one folder beside those,
/// which Cargo's lock on the profile's folder guards.
fn workspace(out: &Path) -> PathBuf {
    let builds = out.ancestors().nth(2).filter(|folder| folder.ends_with("build"));
    builds.unwrap_or(out).join("opscope-drop-in")
}

fn manifest() -> String {
    let mut patches = String::new();
    for (name, root) in CRATES {
        let root = variable(root);
        println!("cargo::rerun-if-changed={root}/src");
        println!("cargo::rerun-if-changed={root}/Cargo.toml");
        patches += &format!("{name} = {{ path = {} }}\n", quoted(&root));
    }
    let lua = quoted(&variable("DEP_OPSCOPE_LUA_ROOT"));
    let level = variable("OPT_LEVEL");
    let level = if level.parse::<u8>().is_ok() { level } else { quoted(&level) };
    format!(
        r#"[package]
name = "opscope-drop-in"
edition = "2024"

[workspace]

[lib]
path = "lib.rs"
crate-type = ["staticlib"]

[dependencies]
opscope-lua = {{ path = {lua}, features = ["drop-in"] }}

[profile.dev]
opt-level = {level}
debug = false

[profile.release]
opt-level = {level}
lto = "thin"

[patch.crates-io]
{patches}"#
    )
}

/// A string in TOML.
fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

/// Leaves an equal file alone, so that Cargo sees no change.
fn write(path: &Path, contents: &[u8]) -> Result<(), String> {
    if fs::read(path).is_ok_and(|old| old == contents) {
        return Ok(());
    }
    fs::write(path, contents).map_err(|error| format!("{}: {error}", path.display()))
}
