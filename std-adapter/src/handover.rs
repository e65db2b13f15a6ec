//! Linux: how a process's region gets to a recorder in another process.
//!
//! The recorder listens on an abstract socket, which works after `chroot` and `setuid` too. It takes
//! the identity of each process from the kernel.
//!
//! **A forked child** inherits the recording's settings, and so needs no answer:
//!
//! 1. The parent connects just before it forks. As the connection is queued before `fork` returns,
//!    the recorder knows that a child is coming even if the parent exits at once.
//! 2. The child sends its region's file on that connection.
//! 3. Both close the connection before `fork` returns, so the program never sees its descriptor.
//!
//! **A new program** finds the [`Door`] in its environment, connects, and sends its region's file.
//! It then waits for the [`Welcome`]. So it is still there when the recorder looks up its ancestors,
//! and is sampled from its first instruction.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketAddrUnix, SocketFlags, SocketType, sockopt,
};

use crate::region::layout::{LAYOUT, Wants};

/// The variable that has the door of the recorder of `opscope run`, which every program joins.
pub const TREE_RECORDER: &str = "OPSCOPE_RECORDER";
/// The variable that names the recorder of `opscope lua`, which only opscope's own interpreter joins.
pub const SCRIPT_RECORDER: &str = "OPSCOPE_LUA_RECORDER";

/// How long either side waits for the other's message.
pub(crate) const PATIENCE: Duration = Duration::from_secs(2);

/// How a process came to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Forked,
    /// It is a new program, which `exec` has started.
    Executed,
}

impl Origin {
    fn greeting(self) -> [u8; 5] {
        let [a, b, c, d] = LAYOUT.to_le_bytes();
        [a, b, c, d, self as u8]
    }
}

/// What a new program learns of the recording that it joins.
#[derive(Clone, Copy)]
pub(crate) struct Welcome {
    pub(crate) wants: Wants,
    /// When the recording began, by [`system::now`](crate::system::now).
    pub(crate) began: u64,
}

fn socket() -> io::Result<OwnedFd> {
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    Ok(net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, flags, None)?)
}

/// The process at the other end and its user, or `None` if it is outside this one's namespace of ids.
fn peer(socket: &OwnedFd) -> Option<(u32, u32)> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let (value, mut size) = ((&raw mut peer).cast(), size_of::<libc::ucred>() as libc::socklen_t);
    let socket = std::os::fd::AsRawFd::as_raw_fd(socket);
    // SAFETY: the call writes at most `size` bytes to `peer`.
    unsafe { libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_PEERCRED, value, &mut size) };
    u32::try_from(peer.pid).ok().filter(|&pid| pid != 0).map(|pid| (pid, peer.uid))
}

/// The recorder's address, as the program knows it. It is no secret, and admits nobody.
pub(crate) struct Door {
    address: SocketAddrUnix,
    /// The process that opened it, and its user. Once the recorder is gone, another could take its name.
    opener: (u32, u32),
}

impl Door {
    /// The door as the value of an environment variable.
    pub(crate) fn to_text(&self) -> String {
        let name = self.address.abstract_name().unwrap_or_default().escape_ascii();
        format!("{name}.{}.{}", self.opener.0, self.opener.1)
    }

    pub(crate) fn from_text(text: &str) -> Option<Self> {
        let mut parts = text.splitn(3, '.');
        let address = SocketAddrUnix::new_abstract_name(parts.next()?.as_bytes()).ok()?;
        Some(Self { address, opener: (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?) })
    }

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
    /// Sends the region's file, or without one says that this process cannot be recorded.
    pub(crate) fn hand_over(&self, origin: Origin, file: Option<BorrowedFd<'_>>) -> io::Result<()> {
        let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut room);
        if file.is_some() {
            control.push(SendAncillaryMessage::ScmRights(file.as_slice()));
        }
        let greeting = origin.greeting();
        net::sendmsg(&self.0, &[IoSlice::new(&greeting)], &mut control, SendFlags::NOSIGNAL)?;
        Ok(())
    }

    /// The recorder's answer to a new program, unless it refuses that or takes too long.
    pub(crate) fn welcome(self) -> Option<Welcome> {
        let start = Instant::now();
        let wait = || {
            let left = PATIENCE.saturating_sub(start.elapsed()).try_into().unwrap_or_default();
            poll(&mut [PollFd::new(&self.0, PollFlags::IN)], Some(&left))
        };
        rustix::io::retry_on_intr(wait).ok()?;
        let mut answer = [0; 16];
        let (length, _) = net::recv(&self.0, &mut answer, RecvFlags::empty()).ok()?;
        let (wants, began) = postcard::from_bytes(&answer[..length]).ok()?;
        Some(Welcome { wants: Wants::from_bits_truncate(wants), began })
    }
}

/// The recorder's socket.
pub(crate) struct Listener(OwnedFd);

impl Listener {
    /// Listens at a name that the kernel picks.
    pub(crate) fn open() -> io::Result<(Self, Door)> {
        let socket = socket()?;
        sockopt::set_socket_passcred(&socket, true)?;
        net::bind(&socket, &SocketAddrUnix::new_unnamed())?;
        net::listen(&socket, libc::SOMAXCONN)?;
        let opener = (std::process::id(), rustix::process::geteuid().as_raw());
        let door = Door { address: net::getsockname(&socket)?.try_into()?, opener };
        Ok((Self(socket), door))
    }

    /// Refuses further connections. Those that wait can still be taken.
    pub(crate) fn shut(&self) {
        let _ = net::shutdown(&self.0, net::Shutdown::Read);
    }

    /// The next connection that waits, and the id of the process that made it.
    pub(crate) fn accept(&self) -> Option<(Visitor, u32)> {
        loop {
            match net::accept_with(&self.0, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK) {
                Ok(socket) => {
                    if let Some((pid, _)) = peer(&socket) {
                        return Some((Visitor(socket), pid));
                    }
                }
                Err(Errno::AGAIN) => return None,
                // With no descriptor free, the connection stays, and the caller would ask again at once.
                Err(_) => {
                    std::thread::sleep(Duration::from_millis(10));
                    return None;
                }
            }
        }
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// The recorder's end of a connection.
pub(crate) struct Visitor(OwnedFd);

/// What a [`Visitor`] has said.
pub(crate) enum Message {
    NothingYet,
    /// The connection was closed without a word, so the fork failed.
    Closed,
    /// The process cannot be recorded, or is from a release with another layout.
    Unusable,
    Region {
        origin: Origin,
        pid: u32,
        file: OwnedFd,
    },
}

impl Visitor {
    /// Takes the message without waiting.
    pub(crate) fn message(&self) -> Message {
        let mut room =
            [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1), ScmCredentials(1))];
        let (mut control, mut greeting) = (RecvAncillaryBuffer::new(&mut room), [0; 5]);
        let flags = RecvFlags::CMSG_CLOEXEC;
        match net::recvmsg(&self.0, &mut [IoSliceMut::new(&mut greeting)], &mut control, flags) {
            Err(Errno::AGAIN) => return Message::NothingYet,
            Err(_) => return Message::Unusable,
            Ok(received) if received.bytes == 0 => return Message::Closed,
            Ok(_) => {}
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
        let mut origins = [Origin::Forked, Origin::Executed].into_iter();
        match (origins.find(|origin| origin.greeting() == greeting), pid, file) {
            (Some(origin), Some(pid), Some(file)) => Message::Region { origin, pid, file },
            _ => Message::Unusable,
        }
    }

    /// Tells a new program that it is recorded. It fails if that has stopped waiting.
    pub(crate) fn welcome(self, Welcome { wants, began }: Welcome) -> io::Result<()> {
        let answer = postcard::to_allocvec(&(wants.bits(), began)).map_err(io::Error::other)?;
        net::send(&self.0, &answer, SendFlags::NOSIGNAL)?;
        Ok(())
    }
}

impl AsFd for Visitor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
