//! Tells the command's build script where this crate is, since it builds the drop-in Lua from it.

fn main() {
    println!("cargo::metadata=root={}", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::rerun-if-changed=build.rs");
}
