//! Signals and job control: the terminal is restored, and then a signal does what it usually does.

use std::{io, mem, ptr};

use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use signal_hook::iterator::Signals;
use signal_hook::{flag, low_level};

use super::terminal::{self, IS_RESTORED, Terminal};

const FATAL: [i32; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];

/// Catches the signals that [`obey`] takes.
pub fn catch() -> io::Result<Signals> {
    // A suspended job that is killed must die at once: it would stop again at taking the terminal.
    for signal in FATAL {
        flag::register_conditional_default(signal, IS_RESTORED.clone())?;
    }
    Signals::new(FATAL.into_iter().chain([SIGTSTP, SIGCONT]))
}

pub fn obey(signal: i32, terminal: &mut Terminal) -> io::Result<()> {
    match signal {
        SIGCONT => terminal.reopen(),
        SIGTSTP => suspend(std::process::id() as libc::pid_t, terminal),
        _ => {
            terminal::restore();
            low_level::emulate_default_handler(signal)
        }
    }
}

/// Stops the whole process group, as Ctrl-Z does outside raw mode.
pub fn suspend_job(terminal: &mut Terminal) -> io::Result<()> {
    suspend(0, terminal)
}

/// Sends SIGTSTP with its default action, which the kernel ignores where no shell could continue us.
fn suspend(target: libc::pid_t, terminal: &mut Terminal) -> io::Result<()> {
    terminal::restore();
    // SAFETY: a zeroed `sigaction` is the default action, and the one put back is the kernel's own copy.
    unsafe {
        let (default, mut ours) = (mem::zeroed(), mem::zeroed());
        libc::sigaction(SIGTSTP, &default, &mut ours);
        libc::kill(target, SIGTSTP);
        libc::sigaction(SIGTSTP, &ours, ptr::null_mut());
    }
    terminal.reopen()
}
