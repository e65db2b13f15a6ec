//! Tells the build scripts of dependents where the headers are, as `DEP_OPSCOPE_INCLUDE`, and the
//! command's where this crate is, since it builds the drop-in Lua from it.

fn main() {
    println!("cargo::metadata=include={}/include", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::metadata=root={}", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::rerun-if-changed=include");
}
