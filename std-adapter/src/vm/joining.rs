//! Linux: makes a new program's profiler a part of the recording that its environment names, or open
//! to one that attaches later.

use std::os::fd::AsFd;

use opscope_core::ENABLED;

use super::registry::Registry;
use crate::handover::{Door, Origin};
use crate::region::layout::LAYOUT;
use crate::region::{Region, file, system_v};
use crate::system::hold;

/// The variable that, set to 1, lets a recorder attach.
pub(crate) const ATTACH: &str = "OPSCOPE_ATTACH";

/// The value of an environment variable, unless the program has more privileges than whoever set it.
fn trusted_variable(name: &str) -> Option<String> {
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
    let registry = Registry::new(Region::shared(&file?).ok()?, false);
    let mut control = hold(&registry.control);
    registry.begin(welcome.wants, welcome.began);
    control.door = Some(door);
    Registry::watch_exit();
    Some(registry)
}

/// A registry that a recorder can attach to, if the environment asks for that and the system allows it.
pub(crate) fn attachable() -> Option<&'static Registry> {
    trusted_variable(ATTACH).filter(|value| value == "1")?;
    let region = Region::shared(&system_v::Memory::create().ok()?).ok()?;
    region.header().layout.set(LAYOUT);
    Registry::watch_exit();
    Some(Registry::new(region, true))
}
