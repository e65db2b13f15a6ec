//! Compiles the loops that call opscope from C, and exports Lua's API for C modules.

fn main() {
    let include =
        std::env::var("DEP_OPSCOPE_INCLUDE").expect("opscope-c tells where its headers are");
    println!("cargo::rerun-if-changed=src/calls/loops.c");
    println!("cargo::rerun-if-changed={include}");
    println!("cargo::rerun-if-env-changed=OPSCOPE_WERROR");
    println!("cargo::rustc-link-arg-bins=-rdynamic");
    let mut build = cc::Build::new();
    build.file("src/calls/loops.c").include(include).opt_level(2);
    build.warnings_into_errors(std::env::var_os("OPSCOPE_WERROR").is_some()).compile("loops");
}
