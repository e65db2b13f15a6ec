//! Entries that another entry holds until it dies, such as a VM's names or a block's patches.

use super::Locked;
use crate::region::Offset;

/// What an entry is to its owner. A new one takes the place of the last.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::vm) enum Attachment {
    /// Of a VM: its own name (0), or a flag's.
    Name(u32),
    /// Of a space: the native function whose name has this hash.
    Native(u64),
    /// Of a VM.
    Counting,
    /// Of a VM: the pair or set of labels at an offset.
    Label(Offset),
    /// Of a block: the patch at an offset.
    Patch(u32),
    /// Of a block: a VM's counters.
    Table(Offset),
}

impl Locked {
    /// Hands the reference to `entry` over to `owner`, in place of any earlier such attachment.
    pub(in crate::vm) fn attach(&mut self, owner: Offset, role: Attachment, entry: Offset) {
        let attached = &mut self.state.attached;
        let owned = attached.try_reserve(1).ok().map(|()| attached.entry(owner).or_default());
        let unheld = match owned.and_then(|owned| owned.try_reserve(1).ok().map(|()| owned)) {
            Some(owned) => owned.insert(role, entry).unwrap_or_default(),
            None => entry,
        };
        self.release(unheld);
    }

    /// Releases an attachment, if there is one.
    pub(in crate::vm) fn detach(&mut self, owner: Offset, role: Attachment) {
        let entry = self.state.attached.get_mut(&owner).and_then(|owned| owned.remove(&role));
        self.release(entry.unwrap_or_default());
    }

    pub(in crate::vm) fn attached(&self, owner: Offset, role: Attachment) -> Option<Offset> {
        self.state.attached.get(&owner)?.get(&role).copied().filter(|&at| at != Offset::NONE)
    }

    pub(in crate::vm) fn attachments(&self, owner: Offset) -> impl Iterator<Item = Offset> {
        self.state.attached.get(&owner).into_iter().flat_map(|owned| owned.values().copied())
    }
}
