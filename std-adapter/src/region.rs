//! The region: the memory through which a recorder reads the VMs of one process.
//!
//! A region has a [`Header`] and [`SHARDS`] arenas. Everything in an arena is named by its
//! [`Offset`], never by its address, since a recorder in another process maps it elsewhere. An
//! arena is mapped in extents that double in size, so it starts small and nothing in it ever moves:
//!
//! ```text
//! offset  0        64 KiB     128 KiB              256 KiB
//!         | unused | extent 0 |      extent 1      |      extent 2      ...
//! ```
//!
//! Every type in a region consists of atomics, and every look-up checks its bounds. So whatever one
//! side writes there, the other can read wrong values but never leave the region.

mod arena;
mod bell;
#[cfg(target_os = "linux")]
pub(crate) mod file;
pub(crate) mod layout;
#[cfg(target_os = "linux")]
mod shared;
#[cfg(target_os = "linux")]
pub(crate) mod system_v;

pub(crate) use arena::{Arena, Region};
pub(crate) use layout::{ARENA_END, FIRST_EXTENT, Offset, SHARDS};
