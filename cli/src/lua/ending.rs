//! Finishes the recording however the process ends: by returning, by `exit`, or by a signal.
//!
//! A signal may arrive while the script is in a coroutine or a blocking call, so a thread of its
//! own waits to do the work, and then lets the signal end the process.

use std::ffi::{c_int, c_uint};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread::{self, Thread};
use std::{io, mem, process, ptr};

const FATAL_SIGNALS: [c_int; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGPIPE, libc::SIGTERM];

/// How long the script stands still for the recording to stop. That takes far less, unless the
/// signal found the script with a lock that stopping needs, such as the allocator's.
const HOLD_MILLISECONDS: c_int = 1000;

/// After a fatal signal, an alarm ends the process this much later, even if an output is stuck.
const DEADLINE_SECONDS: c_uint = 15;

type Work = Box<dyn FnOnce() + Send>;

static WORK: Mutex<Option<Work>> = Mutex::new(None);
static WATCHER: OnceLock<Thread> = OnceLock::new();
/// The process that records. A forked child has none of its threads, and leaves the file alone.
static OWNER: AtomicU32 = AtomicU32::new(0);
/// The fatal signal that has arrived, or 0.
static SIGNAL: AtomicI32 = AtomicI32::new(0);
static EXITING: AtomicBool = AtomicBool::new(false);
/// Whether it has been decided if the script stands still to the end, or goes on meanwhile.
static DECIDED: AtomicBool = AtomicBool::new(false);

/// Keeps a script that a signal has stopped from ever going on, and tells whether it was in time.
/// If not, the script is running, and the work should end at once.
pub fn keep_script_still() -> bool {
    !DECIDED.swap(true, SeqCst)
}

/// Runs `start`, and arranges for the work that it returns to be done once before the process ends.
///
/// Threads that `start` spawns get no signals, which thus reach the script as they do under `lua`.
pub fn around<W, E>(start: impl FnOnce() -> Result<W, E>) -> Result<(), E>
where
    W: FnOnce() + Send + 'static,
    E: From<io::Error>,
{
    let mask = change_mask(libc::SIG_BLOCK, &all_signals());
    let outcome = (|| {
        let watcher = thread::Builder::new().name("opscope-ending".into()).spawn(watch)?;
        WATCHER.get_or_init(|| watcher.thread().clone());
        *WORK.lock().unwrap_or_else(PoisonError::into_inner) = Some(Box::new(start()?));
        OWNER.store(process::id(), SeqCst);
        // SAFETY: `on_exit` may run at any time from now on.
        unsafe { libc::atexit(on_exit) };
        FATAL_SIGNALS.into_iter().for_each(catch);
        Ok(())
    })();
    change_mask(libc::SIG_SETMASK, &mask);
    outcome
}

/// Handles a signal that would end the process. One that is ignored stays so.
fn catch(signal: c_int) {
    // SAFETY: all zeros is a valid action, and the handler calls only what a handler may.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        if action.sa_sigaction == libc::SIG_DFL {
            action.sa_sigaction = on_signal as extern "C" fn(c_int) as usize;
            action.sa_flags = libc::SA_RESTART;
            action.sa_mask = all_signals();
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    }
}

extern "C" fn on_signal(signal: c_int) {
    if process::id() != OWNER.load(SeqCst) {
        die(signal);
    }
    if SIGNAL.compare_exchange(0, signal, SeqCst, SeqCst).is_err() {
        return;
    }
    if let Some(watcher) = WATCHER.get() {
        watcher.unpark();
    }
    // Staying here keeps the script from going on, and its sleep from being cut short.
    if !EXITING.load(SeqCst) {
        // SAFETY: with no descriptors this only sleeps.
        let sleep = || unsafe { libc::poll(ptr::null_mut(), 0, HOLD_MILLISECONDS) };
        sleep();
        if DECIDED.swap(true, SeqCst) {
            loop {
                sleep();
            }
        }
    }
}

extern "C" fn on_deadline(_: c_int) {
    die(SIGNAL.load(SeqCst));
}

extern "C" fn on_exit() {
    if process::id() != OWNER.load(SeqCst) {
        return;
    }
    // SAFETY: this only writes out what the script has buffered, so that it precedes the summary.
    unsafe { libc::fflush(ptr::null_mut()) };
    EXITING.store(true, SeqCst);
    // A failure to write the recording or the summary must not change how the script ends.
    change_mask(libc::SIG_BLOCK, &signals(&[libc::SIGPIPE, libc::SIGXFSZ]));
    // This thread's locals have been destroyed by now, and a library may need its own.
    match thread::Builder::new().spawn(finish) {
        Ok(finisher) => drop(finisher.join()),
        Err(_) => finish(),
    }
    match SIGNAL.load(SeqCst) {
        0 => {}
        signal => die(signal),
    }
}

fn watch() {
    while SIGNAL.load(SeqCst) == 0 {
        thread::park();
    }
    // Nothing here may need a lock, or sampling would go on while the script stands still.
    // SAFETY: the handler calls only what a handler may.
    unsafe {
        libc::signal(libc::SIGALRM, on_deadline as extern "C" fn(c_int) as usize);
        libc::alarm(DEADLINE_SECONDS);
    }
    change_mask(libc::SIG_UNBLOCK, &signals(&[libc::SIGALRM]));
    finish();
    die(SIGNAL.load(SeqCst));
}

/// Does the work, or waits for the thread that is doing it.
fn finish() {
    let mut work = WORK.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(work) = work.take() {
        work();
    }
}

/// Ends the process as the signal would have.
fn die(signal: c_int) -> ! {
    // SAFETY: the default action runs no code of ours, and all of this is allowed in a handler.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        change_mask(libc::SIG_UNBLOCK, &signals(&[signal]));
        libc::raise(signal);
        // The first process of a container is immune to default actions.
        libc::_exit(128 + signal)
    }
}

/// Changes this thread's signal mask, and returns the one before.
fn change_mask(how: c_int, signals: &libc::sigset_t) -> libc::sigset_t {
    let mut before = *signals;
    // SAFETY: both sets are valid.
    unsafe { libc::pthread_sigmask(how, signals, &mut before) };
    before
}

fn signals(members: &[c_int]) -> libc::sigset_t {
    // SAFETY: the set is plain data, and is emptied before it is added to.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&mut set);
        for &member in members {
            libc::sigaddset(&mut set, member);
        }
        set
    }
}

fn all_signals() -> libc::sigset_t {
    let mut set = signals(&[]);
    // SAFETY: the set is valid.
    unsafe { libc::sigfillset(&mut set) };
    set
}
