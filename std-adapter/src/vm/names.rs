//! The names of VMs, flags and native functions.

use opscope_format::record::Text;

use super::shard::{Attachment, Locked, Tier};
use super::space::CodeSpace;
use crate::region::Offset;
use crate::region::layout::{self, Name};

impl CodeSpace {
    /// The number by which [`Frames`](crate::Frames) know the native function or helper `name`.
    ///
    /// It takes a lock, so keep the result.
    pub fn native(&self, name: impl AsRef<[u8]>) -> u32 {
        let (name, owner) = (name.as_ref(), self.entry.at);
        let role = Attachment::Native(xxhash_rust::xxh3::xxh3_64(Text::limited(name).0));
        let mut locked = self.entry.shard.lock();
        if let Some(known) =
            locked.attached(owner, role).and_then(|at| locked.arena.entry::<Name>(at))
        {
            return known.number.get();
        }
        let Some(space) = locked.arena.entry::<layout::CodeSpace>(owner) else { return 0 };
        let number = space.natives.get();
        space.natives.set(number.wrapping_add(1));
        locked.name(owner, role, number, name);
        number
    }
}

impl Locked {
    /// Gives `owner` a name in `role`, in place of any that it had.
    pub(super) fn name(&mut self, owner: Offset, role: Attachment, number: u32, name: &[u8]) {
        if owner == Offset::NONE {
            return;
        }
        let (arena, Text(name)) = (self.arena, Text::limited(name));
        let entry = self.add(Tier::Vms, [Offset::NONE; 2], name.len(), |fields: &Name, at| {
            fields.owner.set(owner.0);
            fields.number.set(number);
            arena.set_bytes::<Name>(at, name);
        });
        if entry != Offset::NONE {
            self.attach(owner, role, entry);
        }
    }
}
