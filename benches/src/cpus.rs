//! Which CPUs a thread, and all that it starts, may run on.

use anyhow::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cpus {
    /// All that the benchmark was given.
    All,
    /// The last of those, which usually takes the fewest interrupts.
    One,
}

impl Cpus {
    /// Does `work` with this thread kept to these CPUs.
    pub fn confine<T>(self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        match self {
            Self::All => work(),
            Self::One => on_one(work),
        }
    }
}

#[cfg(target_os = "linux")]
fn on_one<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let check = |status| if status == 0 { Ok(()) } else { Err(std::io::Error::last_os_error()) };
    let size = size_of::<libc::cpu_set_t>();
    // SAFETY: all bits zero is an empty set, the calls get its true size, and indices are inside it.
    unsafe {
        let (mut all, mut one) = std::mem::zeroed();
        check(libc::sched_getaffinity(0, size, &mut all))?;
        let last = (0..size * 8).rfind(|&cpu| libc::CPU_ISSET(cpu, &all));
        libc::CPU_SET(last.unwrap_or(0), &mut one);
        check(libc::sched_setaffinity(0, size, &one))?;
        let result = work();
        check(libc::sched_setaffinity(0, size, &all))?;
        result
    }
}

#[cfg(not(target_os = "linux"))]
fn on_one<T>(_: impl FnOnce() -> Result<T>) -> Result<T> {
    anyhow::bail!("keeping a process to one CPU needs Linux")
}
