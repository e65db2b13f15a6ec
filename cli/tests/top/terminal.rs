//! A shell in a tmux server of the test's own.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use tempfile::TempDir;

pub const OPSCOPE: &str = env!("CARGO_BIN_EXE_opscope");

pub struct Terminal(TempDir);

/// Tries until `attempt` succeeds, or else fails with its last error.
#[track_caller]
pub fn wait(mut attempt: impl FnMut() -> Result<(), String>) {
    let start = Instant::now();
    while let Err(error) = attempt() {
        assert!(start.elapsed() < Duration::from_secs(60), "{error}");
        thread::sleep(Duration::from_millis(30));
    }
}

impl Terminal {
    /// The shell does not edit lines, so it leaves the terminal's modes as a job has left them.
    pub fn new() -> Self {
        let terminal = Self(TempDir::new().unwrap());
        terminal.tmux(&["new-session", "-d", "-x", "100", "-y", "24", "env", "PS1=[$?] ", "dash"]);
        terminal.wait_for("[0]");
        terminal.press(&["stty -g >modes", "Enter"]);
        terminal
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn opscope(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(OPSCOPE);
        command.args(arguments).current_dir(&self.0);
        command
    }

    pub fn tmux(&self, arguments: &[&str]) -> String {
        let mut tmux = Command::new("tmux");
        tmux.args(["-u", "-f", "/dev/null", "-S"]).arg(self.path("socket")).args(arguments);
        tmux.current_dir(&self.0).env("OPSCOPE", OPSCOPE).env_remove("NO_COLOR").env_remove("TMUX");
        String::from_utf8(tmux.output().unwrap().stdout).unwrap()
    }

    pub fn press(&self, keys: &[&str]) {
        self.tmux(&[&["send-keys"], keys].concat());
    }

    pub fn start_top(&self, arguments: &str) {
        let line = format!(r#"sh -c 'echo $$ >pid; exec "$OPSCOPE" top {arguments}'"#);
        self.press(&[&line, "Enter"]);
    }

    fn pid(&self) -> i32 {
        fs::read_to_string(self.path("pid")).unwrap().trim().parse().unwrap()
    }

    pub fn signal(&self, signal: i32) {
        // SAFETY: `kill` takes no pointers.
        assert_eq!(unsafe { libc::kill(self.pid(), signal) }, 0);
    }

    /// Whether the last `top` is running or stopped. A zombie has no executable.
    pub fn has_top(&self) -> bool {
        fs::read_link(format!("/proc/{}/exe", self.pid())).is_ok()
    }

    #[track_caller]
    pub fn wait_until(&self, what: &str, holds: impl Fn(&str) -> bool) {
        wait(|| {
            let screen = self.tmux(&["capture-pane", "-p"]);
            holds(screen.trim_end()).then_some(()).ok_or(format!("{what}?\n{screen}"))
        });
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        self.wait_until(text, |screen| screen.contains(text));
    }

    /// Waits for the prompt with this status, and checks the screen, the cursor and the modes.
    #[track_caller]
    pub fn is_restored_with(&self, status: i32) {
        let prompt = format!("[{status}]");
        self.wait_until(&prompt, |screen| screen.ends_with(&prompt));
        let flags = self.tmux(&["display-message", "-p", "#{alternate_on} #{cursor_flag}"]);
        assert_eq!(flags.trim(), "0 1");
        let device = self.tmux(&["display-message", "-p", "#{pane_tty}"]);
        let modes = Command::new("stty").args(["-g", "-F", device.trim()]).output().unwrap();
        assert_eq!(modes.stdout, fs::read(self.path("modes")).unwrap());
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
    }
}
