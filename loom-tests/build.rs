//! Turns `cfg(loom)` on for this package alone, so that plain `cargo test` runs the models.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cfg=loom");
    println!(r#"cargo::rustc-check-cfg=cfg(feature, values("off"))"#);
}
