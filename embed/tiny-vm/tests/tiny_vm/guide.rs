//! The guides quote code that is compiled.

macro_rules! files {
    ($($path:literal),*) => { [$(include_str!(concat!("../../", $path))),*] };
}

const GUIDES: [&str; 2] = files!("../../docs/embedding.md", "../../docs/firmware.md");
const FIRST_STEP: &str = include_str!("../../examples/first_step.rs");

fn rust_blocks(guide: &str) -> impl Iterator<Item = &str> {
    guide.split("```rust\n").skip(1).map(|rest| rest.split("```").next().unwrap())
}

#[test]
fn the_first_step_adds_at_most_fifteen_lines() {
    let quoted = rust_blocks(GUIDES[0]).next().unwrap();
    assert_eq!(quoted, FIRST_STEP.split_once("\n\n").unwrap().1);
    assert!((1..=15).contains(&quoted.lines().filter(|line| line.ends_with("// opscope")).count()));
}

#[test]
fn every_quoted_line_is_in_the_source() {
    let sources = files!(
        "examples/first_step.rs",
        "src/describe.rs",
        "src/heap.rs",
        "src/hooks.rs",
        "src/interpreter.rs",
        "src/jit.rs",
        "src/jit/translate.rs",
        "src/profiled.rs",
        "../firmware/src/main.rs",
        "../firmware/src/bin/smallest.rs"
    );
    for line in GUIDES.into_iter().flat_map(rust_blocks).flat_map(str::lines).map(str::trim) {
        let found = line == "// ..." || sources.iter().any(|source| source.contains(line));
        assert!(found, "no source has `{line}`");
    }
}
