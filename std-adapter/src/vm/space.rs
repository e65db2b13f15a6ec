//! Code spaces.

use opscope_core::Space;
use opscope_format::record::Text;

use super::registry::Registry;
use super::shard::{Held, Tier};
use crate::region::{Offset, layout};

/// The code that one VM or many run. Clones are the same space, and any thread may use one.
#[derive(Clone)]
pub struct CodeSpace {
    pub(super) registry: &'static Registry,
    pub(super) entry: Held,
    /// The epoch and the locations, which lie in the entry.
    pub(super) core: &'static Space,
}

impl CodeSpace {
    pub(crate) fn new(
        registry: &'static Registry,
        opcodes: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Self {
        let mut names = Vec::new();
        for name in opcodes {
            let Text(name) = Text::limited(name.as_ref());
            if names.try_reserve(2 + name.len()).is_err() {
                break;
            }
            names.extend_from_slice(&(name.len() as u16).to_le_bytes());
            names.extend_from_slice(name);
        }
        let shard = &registry.shards[Registry::home_shard()];
        let mut core = &shard.spare_space;
        let mut locked = registry.lock_with_room(shard);
        let names = locked.blob(Tier::Vms, 0, Offset::NONE, &names).unwrap_or_default();
        let at =
            locked.add(Tier::Vms, [names, Offset::NONE], 0, |fields: &layout::CodeSpace, _| {
                core = &fields.space;
                core.reset();
            });
        locked.release(names);
        Self { registry, entry: Held { shard, at }, core }
    }

    /// Tells the recording that the process has started a program, which is no part of it unless it
    /// joins. Call it before the program starts.
    pub fn count_unrecorded_child(&self) {
        self.registry.header().announced_children.increment();
    }
}
