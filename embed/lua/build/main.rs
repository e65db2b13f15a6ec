//! Builds Lua 5.4 from an edited copy of its source.

mod edit;
mod hooks;
mod libraries;
mod search_paths;
mod source;

use std::path::{Path, PathBuf};
use std::{env, fs};

/// Starts Lua's code on a page, so that its branches alias alike in every program that links it.
const PAGE_START: edit::Edit =
    edit::Edit::before("lapi.c", "const char lua_ident[]", "__asm__(\".text\\n.p2align 12\");\n");

fn main() {
    println!("cargo:rerun-if-changed=build");
    println!("cargo:rerun-if-env-changed=OPSCOPE_WERROR");
    // The command's build script asks for the Rust alone, and links it with the C that it has already.
    println!("cargo:rerun-if-env-changed=OPSCOPE_LUA_RUST_ONLY");
    if cfg!(feature = "drop-in") && env::var_os("OPSCOPE_LUA_RUST_ONLY").is_some() {
        return;
    }
    let out = PathBuf::from(variable("OUT_DIR"));
    let lua = out.join("lua");
    source::copy(&out.join("probe"), &lua);

    let mut build = compiler();
    if cfg!(feature = "hooks") {
        println!("cargo:rerun-if-changed=hooks");
        for edit in hooks::edits().chain(libraries::EDITS) {
            edit.apply(&lua);
        }
        libraries::export(&lua);
        build.include("hooks");
        if let Some(include) = env::var_os("DEP_OPSCOPE_INCLUDE") {
            println!("cargo:rerun-if-changed={}", include.display());
            build.include(include);
        }
    }
    PAGE_START.apply(&lua);
    build.include(&lua).files(c_files(&lua));
    if cfg!(feature = "hooks") {
        build.files(c_files(Path::new("hooks")));
    }
    // A C module may call any part of Lua's API, so the linker must drop none of it.
    build.link_lib_modifier("+whole-archive").compile("lua");

    // For the build scripts of dependents, as `DEP_OPSCOPE_LUA_ROOT` and so on.
    println!("cargo:root={}", variable("CARGO_MANIFEST_DIR"));
    println!("cargo:include={}", lua.display());
    println!("cargo:archive={}", out.join("liblua.a").display());
    // For tests that compile C modules of their own.
    println!("cargo:rustc-env=OPSCOPE_LUA_INCLUDE={}", lua.display());
    if variable("CARGO_CFG_TARGET_FAMILY") == "unix" {
        // This reaches the examples and tests of this package only.
        println!("cargo:rustc-link-arg=-rdynamic");
    }
}

/// The flags, which are the same with and without hooks, and in every profile.
fn compiler() -> cc::Build {
    let mut build = cc::Build::new();
    build
        .opt_level(2)
        .debug(false)
        .force_frame_pointer(false)
        .warnings(true)
        .extra_warnings(true)
        .warnings_into_errors(env::var_os("OPSCOPE_WERROR").is_some())
        // These keep one indirect jump per opcode, which the CPU predicts better.
        .flag_if_supported("-fno-crossjumping")
        .flag_if_supported("-fno-gcse")
        // These make its speed depend less on where the linker happens to put it.
        .flag_if_supported("-falign-functions=64")
        .flag_if_supported("-falign-jumps=64")
        .flag_if_supported("-fno-function-sections")
        // Among 83 handlers gcc takes some for rare. It would optimise those for size, and call
        // `luaV_mod` or `floor` instead of inlining them.
        .flag_if_supported("--param=early-inlining-insns=14")
        .flag_if_supported("--param=hot-bb-frequency-fraction=1000000")
        .flag_if_supported("-fno-plt")
        .flag_if_supported("-fno-semantic-interposition")
        .define("LUA_COMPAT_5_3", None);
    let os = variable("CARGO_CFG_TARGET_OS");
    if os == "macos" {
        build.define("LUA_USE_MACOSX", None);
    } else if variable("CARGO_CFG_TARGET_FAMILY") == "unix" {
        build.define("LUA_USE_LINUX", None);
    }
    search_paths::define(&mut build, &os);
    build
}

/// The C files of a folder, in a fixed order so that builds are reproducible.
fn c_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = files(folder);
    files.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    files.sort();
    files
}

fn files(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
        .unwrap_or_else(|error| panic!("cannot list {}: {error}", folder.display()))
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|error| panic!("{name}: {error}"))
}
