//! The process that a script finds under the standalone interpreter.
#![cfg(target_os = "linux")]

use std::env;
use std::process::Command;
use std::sync::Once;

/// What the example `lua` prints when a shell starts it with `arguments`. The global `m` is
/// `module.c`.
fn printed(arguments: &str) -> String {
    const FOLDER: &str = env!("CARGO_TARGET_TMPDIR");
    static COMPILE: Once = Once::new();
    COMPILE.call_once(|| {
        let mut compiler = Command::new(env::var_os("CC").unwrap_or("cc".into()));
        compiler.args(["-shared", "-fPIC", "-pthread", "-Wall", "-Wextra", "-o", "module.so"]);
        compiler.args(env::var_os("OPSCOPE_WERROR").map(|_| "-Werror"));
        compiler.args(["-I", env!("OPSCOPE_LUA_INCLUDE")]);
        compiler.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/standalone/module.c"));
        assert!(compiler.current_dir(FOLDER).status().unwrap().success());
    });
    // `cargo test` builds the examples too, unless it is asked for one test program.
    let lua = env::current_exe().unwrap().parent().unwrap().with_file_name("examples/lua");
    assert!(lua.exists(), "run `cargo build -p opscope-lua --example lua` first");
    let line = format!("exec timeout 120 \"$0\" -E -l m=module {arguments}");
    let ended = Command::new("sh").args(["-c", &line]).arg(lua).current_dir(FOLDER).output();
    let ended = ended.unwrap();
    assert!(ended.status.success(), "{ended:?}");
    String::from_utf8(ended.stdout).unwrap()
}

#[test]
fn signals_have_their_default_actions_and_no_alternate_stack() {
    assert_eq!(printed("-e 'print(m.defaults())'"), "true\ttrue\ttrue\ttrue\n");
}

#[test]
fn descriptors_that_were_closed_at_the_start_are_free() {
    let script = "a, b = io.open[[/dev/zero]], io.open[[/dev/zero]]
        print(m.descriptor(a), m.descriptor(b))";
    assert_eq!(printed(&format!("-e '{script}' <&- 2>&-")), "0\t2\n");
}

#[test]
fn a_module_stays_loaded_after_the_state_closes() {
    assert_eq!(printed("-e 'm.tell_at_exit()'"), "loaded\n");
}

#[test]
fn a_thread_that_blocks_in_a_read_stops_neither_a_prompt_nor_the_exit() {
    assert!(printed("-e 'm.block()' -i </dev/null").ends_with("\n> \n"));
}
