fn main() {
    // C modules look for Lua's API in the executable.
    println!("cargo:rustc-link-arg-bins=-rdynamic");
}
