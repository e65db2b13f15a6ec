//! A bare timer loop: the share of its ticks that this machine lets any sampler deliver.
//!
//! It shares no code with opscope's sampler, since it is the yardstick for it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::cpus::Cpus;

/// A sleeping thread cannot keep up with a higher rate.
const MAX_SLEEPING_HZ: u32 = 12_500;

/// Ticks at `hz` for as long as `work` takes, and returns the share of the ticks that it made.
pub fn delivery(hz: u32, cpus: Cpus, work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let done = AtomicBool::new(false);
    let spin = hz > MAX_SLEEPING_HZ && cpus == Cpus::All;
    thread::scope(|scope| {
        let timer = scope.spawn(|| cpus.confine(|| Ok(tick(hz, spin, &done))));
        let result = work();
        done.store(true, Ordering::Relaxed);
        result.and(timer.join().expect("the loop does not panic"))
    })
}

fn tick(hz: u32, spin: bool, done: &AtomicBool) -> f64 {
    make_punctual();
    let mut deadline = Instant::now();
    let (mut made, mut due) = (0.0, 0.0);
    while !done.load(Ordering::Relaxed) {
        let now = Instant::now();
        if now >= deadline {
            made += 1.0;
            while deadline <= now {
                deadline += Duration::from_secs_f64((0.5 + fastrand::f64()) / f64::from(hz));
                due += 1.0;
            }
        } else if spin {
            std::hint::spin_loop();
        } else {
            thread::sleep(deadline - now);
        }
    }
    made / due
}

/// Asks for the least timer slack and the shortest time slice.
fn make_punctual() {
    #[cfg(target_os = "linux")]
    // SAFETY: all bits zero is a valid `sched_attr`, and the call gets its true size.
    unsafe {
        libc::prctl(libc::PR_SET_TIMERSLACK, 1 as libc::c_ulong);
        let size = size_of::<libc::sched_attr>() as u32;
        let attributes = libc::sched_attr { size, sched_runtime: 100_000, ..std::mem::zeroed() };
        libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0);
    }
}
