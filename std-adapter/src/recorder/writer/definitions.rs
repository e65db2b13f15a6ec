//! Writes the description of a block of code once something in the segment refers to it.
//!
//! Most code is never sampled. Leaving it out keeps recordings small, and keeps a program that
//! loads much code from paying for descriptions that nobody reads.

use std::collections::BTreeMap;

use opscope_format::Spot;
use opscope_format::record;
use rustc_hash::FxHashMap;

use super::scope::Scope;
use crate::describing::BlockCopy;
use crate::region::Offset;
use crate::region::layout::Patch;

/// A block's first location and its number.
pub(super) type BlockKey = (u64, u64);

/// The code of one space.
pub(super) struct SpaceLog {
    pub(super) number: u32,
    /// By entry, the number and the name of each native function.
    pub(super) natives: FxHashMap<Offset, (u32, Vec<u8>)>,
    live: BTreeMap<BlockKey, Known>,
    /// The blocks whose deaths the previous drain read, and those of this one, each with its last
    /// epoch. Ticks and walks can refer to them until the end of the next drain.
    retired: [Vec<(Known, u64)>; 2],
    /// The locations that this drain's ticks and walks refer to, each with an epoch.
    references: Vec<(u64, u64)>,
    shared: Shared,
}

/// What writing any block of a space needs.
struct Shared {
    space: u32,
    /// The blob of the opcodes' names, and the last segment that has them.
    opcodes: Offset,
    opcodes_in: Option<u32>,
    /// The patches of live blocks, by block, offset and epoch.
    patches: BTreeMap<(u64, u32, u64), record::Patch>,
}

struct Known {
    block: BlockCopy,
    /// The last segment that defines it.
    defined_in: Option<u32>,
}

impl Shared {
    /// Writes a block unless this segment has it, and returns whether it did.
    fn define(&mut self, scope: &mut Scope<'_>, known: &mut Known) -> bool {
        if scope.is_overwhelmed() {
            return false;
        }
        let (segment, out) = (scope.run.segment, &mut scope.run.out);
        if known.defined_in.replace(segment) == Some(segment) {
            return false;
        }
        if self.opcodes_in.replace(segment) != Some(segment) {
            out.put_opcodes(scope.arena, self.space, self.opcodes);
        }
        out.put_block(scope.describer, scope.arena, self.space, known.block);
        let patches = (known.block.id, 0, 0)..=(known.block.id, u32::MAX, u64::MAX);
        self.patches.range(patches).for_each(|(_, &patch)| out.encoder.put(patch));
        true
    }

    fn put_retirement(&self, scope: &mut Scope<'_>, known: &Known, epoch: u64) {
        scope.run.out.encoder.put(record::Retire {
            space: self.space,
            code: known.block.id,
            epoch,
        });
    }
}

impl SpaceLog {
    pub(super) fn new(number: u32, opcodes: Offset) -> Self {
        let shared = Shared { space: number, opcodes, opcodes_in: None, patches: BTreeMap::new() };
        let (natives, live, retired, references) = Default::default();
        Self { number, natives, live, retired, references, shared }
    }

    pub(super) fn register(&mut self, scope: &mut Scope<'_>, block: BlockCopy) -> BlockKey {
        let mut known = Known { block, defined_in: None };
        if *scope.all_code {
            self.shared.define(scope, &mut known);
        }
        self.live.insert((block.start, block.id), known);
        (block.start, block.id)
    }

    pub(super) fn patch(
        &mut self,
        scope: &mut Scope<'_>,
        key: BlockKey,
        patch: &Patch,
    ) -> record::Patch {
        let patch = patch.record(self.number, key.1);
        self.shared.patches.insert((patch.code, patch.offset, patch.epoch), patch);
        // A block that is defined later brings the patches that can still matter then.
        if self.live.get(&key).is_some_and(|known| known.defined_in.is_some()) {
            scope.run.out.encoder.put(patch);
        }
        patch
    }

    pub(super) fn forget_patch(&mut self, patch: record::Patch) {
        self.shared.patches.remove(&(patch.code, patch.offset, patch.epoch));
    }

    pub(super) fn retire(&mut self, scope: &mut Scope<'_>, key: BlockKey, last_epoch: u64) {
        let Some(known) = self.live.remove(&key) else { return };
        if known.defined_in.is_some() {
            self.shared.put_retirement(scope, &known, last_epoch);
        }
        self.retired[1].push((known, last_epoch));
    }

    /// Makes sure that this segment defines `block`, which may be long dead.
    pub(super) fn define(&mut self, scope: &mut Scope<'_>, block: BlockCopy) {
        let mut dead = Known { block, defined_in: None };
        self.shared.define(scope, self.live.get_mut(&(block.start, block.id)).unwrap_or(&mut dead));
    }

    /// Writes all live blocks that no segment has.
    pub(super) fn define_all(&mut self, scope: &mut Scope<'_>) {
        for known in self.live.values_mut().filter(|known| known.defined_in.is_none()) {
            self.shared.define(scope, known);
        }
    }

    /// Notes that a tick or a walk has seen `spot` in `epoch`.
    #[inline]
    pub(super) fn refer_to(&mut self, spot: Spot, epoch: u64) {
        let reference = (spot.location(), epoch);
        if spot != Spot::IDLE && self.references.last() != Some(&reference) {
            self.references.push(reference);
        }
    }

    /// Writes the blocks that this drain has referred to, and forgets those that nothing can.
    pub(super) fn end_drain(&mut self, scope: &mut Scope<'_>) {
        let mut references = std::mem::take(&mut self.references);
        references.sort_unstable();
        references.dedup();
        for &(location, epoch) in &references {
            if let Some((_, known)) = self.live.range_mut(..=(location, u64::MAX)).next_back()
                && known.block.covers(location)
                && epoch >= known.block.id
            {
                self.shared.define(scope, known);
            }
        }
        for (known, last_epoch) in self.retired.iter_mut().flatten() {
            let block = known.block;
            let first = references.partition_point(|&(location, _)| location < block.start);
            let mut inside =
                references[first..].iter().take_while(|&&(location, _)| block.covers(location));
            if inside.any(|(_, epoch)| (block.id..=*last_epoch).contains(epoch))
                && self.shared.define(scope, known)
            {
                self.shared.put_retirement(scope, known, *last_epoch);
            }
        }
        self.retired[0] = std::mem::take(&mut self.retired[1]);
    }
}
