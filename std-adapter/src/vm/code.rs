//! Blocks of code: storing their descriptions, and registering, patching and retiring them.

use std::ops::{Deref, Range};
use std::sync::Arc;

use opscope_core::{Place, Refused, Sample, Space};
use opscope_format::{Describe, Description};

use super::shard::{Attachment, Held, Locked, Tier};
use super::space::CodeSpace;
use crate::describing::{DESCRIBED, Form};
use crate::region::Offset;
use crate::region::layout::{self, Block, EntryKind, Lazy, Patch};

/// Where a block's pc runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    /// The pc at the start of the block, and how it becomes a location.
    pub place: Place,
    /// How many values the pc takes from there.
    pub length: usize,
    /// By how much the pc grows from one offset to the next: 1, unless the pc is a pointer and
    /// offsets count units wider than a byte.
    pub stride: u32,
}

/// Packed code that a recorder can reach; see [`CodeSpace::store`].
pub struct Stored(Held);

impl CodeSpace {
    /// Registers a block whose pc is an index: the offset of one of its instructions.
    pub fn register(&self, description: Description) -> Result<Code, Refused> {
        let length = description.instructions.last().map_or(0, |last| last.offset as usize + 1);
        let extent = Extent { place: Place::INDEXED, length, stride: 1 };
        self.register_at(extent, Arc::new(description), 0)
    }

    /// Registers a block with any kind of pc, which `describe` knows as `index`.
    ///
    /// A recorder in this process asks `describe` only about blocks that it needs. One in another
    /// process cannot ask, so the block is then described at once. During a recording, `describe`
    /// may outlive the block until the next registration, or else until the recording stops.
    ///
    /// With [`Place::At`], drop the [`Code`] before its memory is used for other code.
    pub fn register_at(
        &self,
        extent: Extent,
        describe: Arc<dyn Describe>,
        index: u32,
    ) -> Result<Code, Refused> {
        if self.registry.region.is_shared() {
            let description = describe.describe(index);
            let bytes = postcard::to_allocvec(&description).unwrap_or_default();
            let stored = self.store(&DESCRIBED, &bytes, description.source.as_deref());
            return self.register_stored(extent, &stored, 0);
        }
        let mut locked = self.registry.lock_with_room(self.entry.shard);
        let has_room = locked.state.lazy.try_reserve(1).is_ok();
        let lazy =
            has_room.then(|| locked.try_add(Tier::Code, [Offset::NONE; 2], 0, |_: &Lazy, _| {}));
        // The recorder takes this lock to ask, so it cannot find the entry without its description.
        let lazy = lazy.flatten().inspect(|&at| _ = locked.state.lazy.insert(at, describe.clone()));
        let code = self.add_block(&mut locked, extent, lazy.unwrap_or_default(), index);
        locked.release(lazy.unwrap_or_default());
        code
    }

    /// Copies code that is packed in `form`, and its source `text`, to where a recorder can reach
    /// them. The recorder expands them only if it needs one of their blocks.
    ///
    /// Equal bytes are kept once. All copies share a budget: past 32 MiB the text is left out, and
    /// past 44 MiB the code, whose samples are then unattributed.
    pub fn store(&self, form: &'static Form, bytes: &[u8], text: Option<&[u8]>) -> Stored {
        let shard = self.entry.shard;
        let mut locked = self.registry.lock_with_room(shard);
        let forms = &mut locked.state.forms;
        if !forms.iter().any(|known| known.tag == form.tag) && forms.try_reserve(1).is_ok() {
            forms.push(form);
        }
        let text = text
            .and_then(|text| locked.blob(Tier::Text, 0, Offset::NONE, text))
            .unwrap_or_default();
        let at = locked.blob(Tier::Code, form.number(), text, bytes).unwrap_or_default();
        locked.release(text);
        Stored(Held { shard, at })
    }

    /// [`CodeSpace::register_at`] for the block that `stored` expands to at `index`. It allocates
    /// nothing on the heap. `stored` must come from this space.
    pub fn register_stored(
        &self,
        extent: Extent,
        stored: &Stored,
        index: u32,
    ) -> Result<Code, Refused> {
        let description =
            if std::ptr::eq(stored.0.shard, self.entry.shard) { stored.0.at } else { Offset::NONE };
        self.add_block(&mut self.entry.shard.lock(), extent, description, index)
    }

    fn add_block(
        &self,
        locked: &mut Locked,
        extent: Extent,
        description: Offset,
        index: u32,
    ) -> Result<Code, Refused> {
        let (space, length) = (self.entry.at, extent.length.max(1));
        // The shard's lock admits one registrar at a time.
        let mut registrar = self.core.registrar().ok_or(Refused::Full)?;
        let code = match registrar.register(extent.place, length) {
            Err(Refused::Full) => {
                registrar.reuse(widest_gap(locked, space));
                registrar.register(extent.place, length)
            }
            result => result,
        }?;
        let fill = |Block { placed, .. }: &Block, _| {
            placed.id.set(code.id() as u64);
            placed.start.set(code.start() as u64);
            placed.length.set(code.length() as u64);
            placed.stride.set(extent.stride.max(1));
            placed.index.set(index);
        };
        let at = match [space, description] {
            needs if needs.contains(&Offset::NONE) => locked.lose(),
            needs => locked.add(Tier::Code, needs, 0, fill),
        };
        // A lost block has no entry to keep its space alive, so the handle does.
        let held = if at == Offset::NONE { space } else { at };
        if at == Offset::NONE {
            locked.retain(space);
            locked.state.lost_handles += 1;
        }
        Ok(Code { code, entry: Held { shard: locked.shard, at: held }, space: self.core })
    }
}

/// The longest run of locations that no block of `space` has.
fn widest_gap(locked: &Locked, space: Offset) -> Range<usize> {
    let blocks = locked.live::<Block>().filter(|(_, block)| block.needs(0) == space);
    let range = |(_, Block { placed, .. }): (_, &Block)| {
        (placed.start.get() as usize, placed.length.get() as usize)
    };
    let mut taken: Vec<_> = blocks.map(range).collect();
    taken.push((Sample::MAX_LOCATION + 1, 0));
    taken.sort_unstable();
    let mut free_from = Sample::MIN_LOCATION;
    let gap_before = |(at, length): (usize, usize)| {
        std::mem::replace(&mut free_from, at.saturating_add(length))..at
    };
    taken.into_iter().map(gap_before).max_by_key(Range::len).unwrap_or_default()
}

/// A registered block of code. Drop it to retire it, once no VM is in it.
///
/// Its samples and counts outlive it.
pub struct Code {
    code: opscope_core::Code,
    /// Its block, or its space if the block is lost.
    pub(super) entry: Held,
    space: &'static Space,
}

impl Code {
    /// Whether it is in `space`.
    pub fn is_in(&self, space: &CodeSpace) -> bool {
        std::ptr::eq(self.space, space.core)
    }

    /// Says that the instruction at `offset` is about to get another opcode. Earlier samples keep
    /// the old one.
    pub fn patch(&self, offset: u32, opcode: u32) -> Result<(), Refused> {
        let (mut locked, block) = (self.entry.shard.lock(), self.entry.at);
        let epoch = self.space.registrar().ok_or(Refused::Full)?.advance()?;
        if locked.arena.entry::<layout::Block>(block).is_some() {
            let patch = locked.add(Tier::Vms, [Offset::NONE; 2], 0, |patch: &Patch, _| {
                patch.block.set(block.0);
                patch.offset.set(offset);
                patch.opcode.set(opcode);
                patch.epoch.set(epoch as u64);
            });
            locked.attach(block, Attachment::Patch(offset), patch);
        }
        Ok(())
    }
}

impl Deref for Code {
    type Target = opscope_core::Code;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.code
    }
}

impl Drop for Code {
    #[inline]
    fn drop(&mut self) {
        // Dropping `entry` next tells the recorder of its death.
        match self.entry.shard.arena.entry::<Block>(self.entry.at) {
            Some(block) => block.last_epoch.set(self.space.epoch() as u64),
            None => self.entry.shard.lock().forget_lost_handle(),
        }
    }
}
