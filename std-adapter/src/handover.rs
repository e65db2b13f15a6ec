//! Linux: how a forked child's region gets to a recorder in another process.
//!
//! The recorder listens on an abstract socket, which works after `chroot` and `setuid` too.
//!
//! 1. The parent connects just before it forks. The recorder accepts only a process that it follows,
//!    by the kernel's word. As the connection is queued before `fork` returns, the recorder knows
//!    that a child is coming even if the parent exits at once.
//! 2. The child sends its region's file on that connection, and the kernel adds its process id.
//! 3. Both close the connection before `fork` returns, so the program never sees its descriptor.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::io::Errno;
use rustix::net::sockopt::{self, Timeout};
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketAddrAny, SocketAddrUnix, SocketFlags, SocketType,
};

/// Names the layout of a region, which both sides must agree on.
const GREETING: [u8; 2] = [1, usize::BITS as u8];
/// How long the recorder waits for a child whose parent has connected.
const PATIENCE: Duration = Duration::from_secs(2);

fn socket() -> io::Result<OwnedFd> {
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    Ok(net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, flags, None)?)
}

/// The process at the other end, or `None` if it is outside this one's namespace of ids.
fn peer(socket: &OwnedFd) -> Option<u32> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let (value, mut size) = ((&raw mut peer).cast(), size_of::<libc::ucred>() as libc::socklen_t);
    let socket = std::os::fd::AsRawFd::as_raw_fd(socket);
    // SAFETY: the call writes at most `size` bytes to `peer`.
    unsafe { libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_PEERCRED, value, &mut size) };
    u32::try_from(peer.pid).ok().filter(|&pid| pid != 0)
}

/// The recorder's address, as the program knows it.
pub(crate) struct Door {
    address: SocketAddrAny,
    /// The process that opened it. Once the recorder is gone, another could take its name.
    opener: u32,
}

impl Door {
    /// Connects without waiting.
    pub(crate) fn connect(&self) -> io::Result<Connection> {
        let socket = socket()?;
        net::connect(&socket, &self.address)?;
        let is_ours = peer(&socket) == Some(self.opener);
        if is_ours { Ok(Connection(socket)) } else { Err(io::ErrorKind::PermissionDenied.into()) }
    }
}

/// The program's end of a connection.
pub(crate) struct Connection(OwnedFd);

impl Connection {
    /// Sends the region's file, or without one says that this child cannot be recorded.
    pub(crate) fn hand_over(self, file: Option<BorrowedFd<'_>>) -> io::Result<()> {
        let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut room);
        if file.is_some() {
            control.push(SendAncillaryMessage::ScmRights(file.as_slice()));
        }
        net::sendmsg(&self.0, &[IoSlice::new(&GREETING)], &mut control, SendFlags::NOSIGNAL)?;
        Ok(())
    }
}

/// The recorder's socket.
pub(crate) struct Listener(OwnedFd);

/// A fork that the recorder has heard of.
pub(crate) struct Arrival {
    /// The process id of the parent.
    pub(crate) parent: u32,
    /// The child's process id and its region's file, unless it cannot be recorded.
    pub(crate) child: Option<(u32, OwnedFd)>,
}

impl Listener {
    /// Listens at a name that the kernel picks.
    pub(crate) fn open() -> io::Result<(Self, Door)> {
        let socket = socket()?;
        sockopt::set_socket_passcred(&socket, true)?;
        net::bind(&socket, &SocketAddrUnix::new_unnamed())?;
        net::listen(&socket, libc::SOMAXCONN)?;
        let door = Door { address: net::getsockname(&socket)?, opener: std::process::id() };
        Ok((Self(socket), door))
    }

    /// Refuses further connections. Those that wait can still be taken.
    pub(crate) fn shut(&self) {
        let _ = net::shutdown(&self.0, net::Shutdown::Read);
    }

    /// The next fork of a process that `is_followed`, or `None` if no connection waits.
    pub(crate) fn next(&self, is_followed: impl Fn(u32) -> bool) -> Option<Arrival> {
        loop {
            let connection = match net::accept_with(&self.0, SocketFlags::CLOEXEC) {
                Ok(connection) => connection,
                Err(Errno::AGAIN) => return None,
                // With no descriptor free, the connection stays, and the caller would ask again at once.
                Err(_) => {
                    std::thread::sleep(Duration::from_millis(10));
                    return None;
                }
            };
            let Some(parent) = peer(&connection).filter(|&pid| is_followed(pid)) else { continue };
            match receive(&connection) {
                // Both ends closed without a word, so the fork failed.
                Ok(None) => {}
                Ok(Some(child)) => return Some(Arrival { parent, child: Some(child) }),
                Err(_) => return Some(Arrival { parent, child: None }),
            }
        }
    }
}

fn receive(connection: &OwnedFd) -> io::Result<Option<(u32, OwnedFd)>> {
    sockopt::set_socket_timeout(connection, Timeout::Recv, Some(PATIENCE))?;
    let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1), ScmCredentials(1))];
    let (mut control, mut greeting) = (RecvAncillaryBuffer::new(&mut room), [0; GREETING.len()]);
    let flags = RecvFlags::CMSG_CLOEXEC;
    let receive =
        || net::recvmsg(connection, &mut [IoSliceMut::new(&mut greeting)], &mut control, flags);
    if rustix::io::retry_on_intr(receive)?.bytes == 0 {
        return Ok(None);
    }
    let (mut pid, mut file) = (None, None);
    for message in control.drain() {
        match message {
            RecvAncillaryMessage::ScmRights(mut files) => file = files.next(),
            RecvAncillaryMessage::ScmCredentials(sender) => {
                pid = Some(sender.pid.as_raw_pid() as u32)
            }
            _ => {}
        }
    }
    let child = pid.zip(file).filter(|_| greeting == GREETING);
    child.map(Some).ok_or(io::ErrorKind::InvalidData.into())
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
