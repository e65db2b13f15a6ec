//! Tests of `opscope top` in a real terminal, under a shell with job control.

#![cfg(target_os = "linux")]

mod terminal;

use std::fs;
use std::process::Command;

use terminal::{OPSCOPE, Terminal};

/// Runs until the file `stop` exists: in `first`, and in `second` once the file `next` exists.
const SCRIPT: &str = r#"
local function exists(name) local file = io.open(name) return file and file:close() end
local function first() for _ = 1, 1e5 do end end
local function second() for _ = 1, 1e5 do end end
local give_up = os.time() + 120
while not exists "stop" and os.time() < give_up do
  if exists "next" then second() else first() end
end"#;

/// A terminal in which `top` shows a recording that has ended.
fn watching() -> Terminal {
    let terminal = Terminal::new();
    fs::write(terminal.path("a.lua"), "repeat until os.clock() > 0.05").unwrap();
    assert!(terminal.opscope(&["lua", "--quiet", "a.lua"]).status().unwrap().success());
    terminal.start_top("");
    terminal.wait_for("Ended");
    terminal
}

#[test]
#[ignore = "needs tmux"]
fn follows_a_script_from_before_its_start_to_its_end() {
    let terminal = Terminal::new();
    terminal.start_top("--last 1");
    terminal.wait_for("Waiting for the file");
    fs::write(terminal.path("a.lua"), SCRIPT).unwrap();
    let mut script = terminal.opscope(&["lua", "--quiet", "--hz", "200", "a.lua"]).spawn().unwrap();
    terminal.wait_for("Callers of first");
    terminal.wait_for("Live");
    fs::write(terminal.path("next"), "").unwrap();
    terminal.wait_for("Callers of second");
    terminal.press(&["s", "c", "+"]);
    terminal.wait_for("CPU time, last 2 s");
    terminal.wait_for("Callees of (main)");
    terminal.tmux(&["resize-window", "-x", "24", "-y", "8"]);
    terminal.wait_until("the keys fit", |screen| screen.ends_with("q quit  ↑↓ select"));
    fs::write(terminal.path("stop"), "").unwrap();
    assert!(script.wait().unwrap().success());
    terminal.wait_for("Ended");
    terminal.press(&["q"]);
    terminal.is_restored_with(0);
}

#[test]
#[ignore = "needs tmux"]
fn restores_the_terminal_after_ctrl_c_and_signals() {
    let terminal = watching();
    terminal.press(&["C-c"]);
    terminal.is_restored_with(0);
    for signal in [libc::SIGTERM, libc::SIGINT, libc::SIGHUP] {
        terminal.start_top("");
        terminal.wait_for("Ended");
        terminal.signal(signal);
        terminal.is_restored_with(128 + signal);
    }
}

#[test]
#[ignore = "needs tmux"]
fn is_suspended_and_comes_back() {
    let terminal = watching();
    for by_key in [true, false] {
        match by_key {
            true => terminal.press(&["C-z"]),
            false => terminal.signal(libc::SIGTSTP),
        }
        terminal.is_restored_with(128 + libc::SIGTSTP);
        terminal.press(&["fg", "Enter"]);
        terminal.wait_for("Ended");
        terminal.press(&["s"]);
        terminal.wait_for(if by_key { "by total time" } else { "by self time" });
    }
    terminal.press(&["C-z"]);
    terminal.is_restored_with(128 + libc::SIGTSTP);
    terminal.signal(libc::SIGTERM);
    terminal.signal(libc::SIGCONT);
    terminal.wait_until("it has died", |_| !terminal.has_top());
}

#[test]
#[ignore = "needs tmux"]
fn ends_when_its_terminal_closes() {
    let terminal = watching();
    terminal.tmux(&["kill-server"]);
    terminal::wait(|| (!terminal.has_top()).then_some(()).ok_or("top runs on".into()));
}

#[test]
#[ignore = "needs tmux"]
fn an_error_is_left_on_the_restored_terminal() {
    let terminal = watching();
    fs::write(terminal.path("junk"), "junk").unwrap();
    fs::rename(terminal.path("junk"), terminal.path("profile.opscope")).unwrap();
    terminal.wait_for("opscope: profile.opscope: this is not an opscope recording");
    terminal.is_restored_with(1);
    terminal.start_top(".");
    terminal.wait_for("opscope: .: top needs a regular file");
}

#[test]
#[ignore = "needs tmux"]
fn follows_no_color() {
    let terminal = watching();
    let is_yellow = || terminal.tmux(&["capture-pane", "-p", "-e"]).contains("[38;5;3m");
    assert!(is_yellow());
    terminal.press(&["q"]);
    terminal.is_restored_with(0);
    terminal.press(&["export NO_COLOR=1", "Enter"]);
    terminal.start_top("");
    terminal.wait_for("Ended");
    assert!(!is_yellow());
}

#[test]
fn refuses_what_it_cannot_show() {
    for (arguments, message) in [
        (&["top"][..], "top needs a terminal"),
        (&["top", "--to", "5"], "use opscope report"),
        (&["top", "--from", "5"], "use opscope report"),
        (&["top", "--last", "0"], "more than 0"),
    ] {
        let output = Command::new(OPSCOPE).args(arguments).output().unwrap();
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(1), &b""[..]));
        assert!(String::from_utf8_lossy(&output.stderr).contains(message), "{arguments:?}");
    }
}
