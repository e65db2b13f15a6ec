//! Keeps a recorder on the program's threads from running out of memory, which would abort the program.

/// What the recorder wants free besides room to grow. It covers what the program can take meanwhile.
#[cfg(unix)]
const MARGIN: usize = 24 << 20;

/// Whether the process could get `bytes` more, and a margin, within its limits.
#[cfg(unix)]
pub(super) fn is_available(bytes: usize) -> bool {
    let is_limited = |resource| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: the call writes only `limit`.
        unsafe { libc::getrlimit(resource, &mut limit) };
        limit.rlim_cur != libc::RLIM_INFINITY
    };
    // Asking `malloc` would change how it treats the program's own large blocks.
    !(is_limited(libc::RLIMIT_AS) || is_limited(libc::RLIMIT_DATA))
        || memmap2::MmapMut::map_anon(bytes.saturating_add(MARGIN)).is_ok()
}

#[cfg(not(unix))]
pub(super) fn is_available(_: usize) -> bool {
    true
}
