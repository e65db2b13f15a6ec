//! `opscope.h` is what cbindgen makes of the source.

use std::path::Path;

/// The modules, in the order that a reader of the header needs them.
const MODULES: [&str; 10] = [
    "status",
    "recording",
    "description",
    "code",
    "vm",
    "labels",
    "counts",
    "pccount",
    "perf",
    "heap",
];

#[test]
fn the_header_is_current() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap();
    let mut builder = cbindgen::Builder::new().with_config(config);
    for module in MODULES {
        builder = builder.with_src(root.join(format!("src/{module}.rs")));
    }
    let mut generated = Vec::new();
    builder.generate().unwrap().write(&mut generated);
    let (generated, path) = (String::from_utf8(generated).unwrap(), root.join("include/opscope.h"));
    if std::env::var_os("OPSCOPE_UPDATE_HEADER").is_some() {
        std::fs::write(&path, &generated).unwrap();
    }
    let kept = std::fs::read_to_string(path).unwrap();
    assert!(kept.lines().eq(generated.lines()), "run this test with OPSCOPE_UPDATE_HEADER=1");
}
