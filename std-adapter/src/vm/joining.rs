//! Linux: makes a new program's profiler a part of the recording that its environment names.

use std::os::fd::AsFd;

use opscope_core::ENABLED;

use super::registry::Registry;
use crate::handover::{Door, Origin};
use crate::region::{Region, file};
use crate::system::hold;

/// The value of an environment variable, unless the program has more privileges than whoever set it.
pub(super) fn trusted_variable(name: &str) -> Option<String> {
    // SAFETY: the call takes no pointer.
    let is_privileged = unsafe { libc::getauxval(libc::AT_SECURE) } != 0;
    std::env::var(name).ok().filter(|_| ENABLED && !is_privileged)
}

/// A registry that the recorder in `variable` follows, unless there is none or it refuses.
pub(crate) fn join(variable: &str) -> Option<&'static Registry> {
    let door = Door::from_text(&trusted_variable(variable)?)?;
    let (connection, file) = (door.connect().ok()?, file::create().ok());
    connection.hand_over(Origin::Executed, file.as_ref().map(AsFd::as_fd)).ok()?;
    let welcome = connection.welcome()?;
    let registry = Registry::new(Region::shared(file?.as_fd()).ok()?);
    let mut control = hold(&registry.control);
    registry.begin(welcome.wants, welcome.began);
    control.door = Some(door);
    Registry::watch_exit();
    Some(registry)
}
