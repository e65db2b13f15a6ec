//! Takes all signals as data, and passes small messages between the stand-in and the keeper.

use std::io;
use std::mem::{self, MaybeUninit};
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr;

use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};

/// A signal, and the process that sent it, or 0 for the kernel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Signal {
    pub number: i32,
    pub sender: i32,
}

/// The signals of whichever process reads it, also after a fork.
pub struct Signals {
    descriptor: OwnedFd,
    /// The blocked signals and the action of SIGCHLD that the command is to start with.
    mask: libc::sigset_t,
    child_action: libc::sighandler_t,
}

impl Signals {
    /// Blocks all signals, and lets the process wait for its children.
    pub fn take_over() -> io::Result<Self> {
        // SAFETY: all bits zero is a valid set. `signalfd` returns a new descriptor or -1.
        unsafe {
            let (mut all, mut mask) = (mem::zeroed(), mem::zeroed());
            libc::sigfillset(&mut all);
            libc::sigprocmask(libc::SIG_SETMASK, &all, &mut mask);
            let child_action = libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            match libc::signalfd(-1, &all, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) {
                -1 => Err(io::Error::last_os_error()),
                raw => Ok(Self { descriptor: OwnedFd::from_raw_fd(raw), mask, child_action }),
            }
        }
    }

    /// What puts back the signal settings that there are now, but for [`Signals::take_over`].
    /// `std` resets the mask and SIGPIPE just before it starts a program.
    pub fn restorer(&self) -> impl FnMut() -> io::Result<()> + Send + Sync + 'static {
        let Self { mask, child_action, .. } = *self;
        // SAFETY: the calls only switch between the default action and ignoring.
        let pipe_action = unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
        move || {
            // SAFETY: as above, and the set is a valid one.
            unsafe {
                libc::signal(libc::SIGPIPE, pipe_action);
                libc::signal(libc::SIGCHLD, child_action);
                libc::sigprocmask(libc::SIG_SETMASK, &mask, ptr::null_mut());
            }
            Ok(())
        }
    }

    /// The next signal that is pending.
    pub fn next(&self) -> Option<Signal> {
        let mut info = MaybeUninit::<libc::signalfd_siginfo>::uninit();
        let (descriptor, size) =
            (std::os::fd::AsRawFd::as_raw_fd(&self.descriptor), size_of_val(&info));
        // SAFETY: the call fills in the whole structure, or fails.
        let info = unsafe {
            (libc::read(descriptor, info.as_mut_ptr().cast(), size) > 0).then(|| info.assume_init())
        }?;
        Some(Signal { number: info.ssi_signo as i32, sender: info.ssi_pid as i32 })
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.descriptor.as_fd()
    }
}

/// Sends a signal by its number, which may be a real-time one.
pub fn kill(process: i32, number: i32) {
    // SAFETY: the call takes no pointer.
    unsafe { libc::kill(process, number) };
}

/// One end of a pair of sockets whose messages are two numbers.
pub struct Channel(OwnedFd);

impl Channel {
    pub fn pair() -> io::Result<(Self, Self)> {
        let (kind, flags) = (SocketType::SEQPACKET, SocketFlags::CLOEXEC);
        let (one, other) = net::socketpair(AddressFamily::UNIX, kind, flags, None)?;
        Ok((Self(one), Self(other)))
    }

    /// Sends a message, unless the other end is gone or has long stopped reading.
    pub fn send(&self, message: [i32; 2]) {
        let bytes = message.map(i32::to_ne_bytes);
        let _ = net::send(&self.0, bytes.as_flattened(), SendFlags::NOSIGNAL | SendFlags::DONTWAIT);
    }

    /// Waits for a message, or gives `None` once the other end is closed.
    pub fn receive(&self) -> Option<[i32; 2]> {
        let mut bytes = [[0; 4]; 2];
        loop {
            match net::recv(&self.0, bytes.as_flattened_mut(), RecvFlags::empty()) {
                Ok((8, _)) => return Some(bytes.map(i32::from_ne_bytes)),
                // An end that was closed with a message unread gives this once, before its own.
                Err(rustix::io::Errno::CONNRESET | rustix::io::Errno::INTR) => {}
                _ => return None,
            }
        }
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
