//! What the writer knows of one arena, and what each birth and death there means for the recording.

use std::collections::BTreeMap;

use opscope_core::Walk;
use opscope_format::Spot;
use opscope_format::record::{self, MAX_TEXT, Text};
use rustc_hash::FxHashMap;

use super::counts::TableLog;
use super::definitions::{BlockKey, SpaceLog};
use super::run::Run;
use super::scope::Scope;
use super::streams::VmLog;
use crate::describing::BlockCopy;
use crate::recorder::journal::{Damaged, Event, Reader};
use crate::recorder::subject::Batch;
use crate::region::layout::{
    self, Baseline, Block, Counting, EntryKind, HeapRing, Kind, LabelPair, LabelSet, Name, Patch,
    Table,
};
use crate::region::{Arena, Offset};

/// The recorder shows that it is moving after each so many entries of a long journal.
const ENTRIES_PER_PROGRESS: u32 = 256;
/// The most bytes, for each known entry, that the writer's tables take when they next grow.
const GROWTH_PER_ENTRY: usize = 256;

/// What the death of an entry ends. The entry itself may say something else by then.
#[derive(Clone, Copy, Default)]
enum Item {
    #[default]
    Nothing,
    Blob,
    Space,
    Vm,
    Table,
    Block(Offset, BlockKey),
    Patch(Offset, record::Patch),
    Native(Offset),
    HeapRing(Offset),
    Label(Offset),
}

#[derive(Default)]
pub(super) struct Shard {
    journal: Reader<Item>,
    spaces: FxHashMap<Offset, SpaceLog>,
    vms: FxHashMap<Offset, VmLog>,
    /// The VMs that have rings of GC events.
    tracing: Vec<Offset>,
    tables: BTreeMap<Offset, TableLog>,
    /// The deaths that the previous drain read, and those of this one.
    deaths: [Vec<(Offset, Item)>; 2],
    /// The VMs that have no record yet, each after the time of its making.
    pub(super) new_vms: Vec<(u64, Offset)>,
    /// The entry that tells of the process, if it has just been born.
    pub(super) process: Option<Offset>,
}

impl Shard {
    /// Packs the GC events in all rings, and returns the most words that one VM had.
    pub(super) fn read_heap(&mut self, arena: Arena<'_>) -> Result<usize, Damaged> {
        let mut most = 0;
        for vm in &self.tracing {
            most = most.max(self.vms.get_mut(vm).map_or(Ok(0), |vm| vm.read_heap(arena))?);
        }
        Ok(most)
    }

    pub(super) fn read_journal(&mut self, scope: &mut Scope<'_>) -> Result<(), Damaged> {
        let (arena, header) = (scope.arena, scope.arena.region.header());
        for count in 1.. {
            match self.journal.next(arena, &header.journals[arena.shard])? {
                None => break,
                Some(Event::Birth(at, kind)) => {
                    let item = self.birth(scope, at, kind).ok_or(Damaged)?;
                    self.journal.set(at, item);
                }
                Some(Event::Death(at, item)) => self.death(scope, at, item),
            }
            if count % ENTRIES_PER_PROGRESS == 0 {
                header.progress.increment();
                scope.reserve(self.journal.len() * GROWTH_PER_ENTRY)?;
            }
            if scope.is_overwhelmed() {
                return Err(Damaged);
            }
        }
        Ok(())
    }

    /// Reads the journal, and leaves out all that has been counted or lost by now.
    #[cfg(target_os = "linux")]
    pub(super) fn skip_past(&mut self, scope: &mut Scope<'_>) -> Result<(), Damaged> {
        self.read_journal(scope)?;
        self.tables.values_mut().for_each(|table| table.start_from_now(scope.arena));
        for (&at, vm) in &mut self.vms {
            vm.labels.take_counts(scope.arena).for_each(drop);
            scope.arena.entry::<layout::Vm>(at).inspect(|vm| vm.lost_walks.set(0));
        }
        Ok(())
    }

    /// Takes a new entry in. It is `None` if the entry makes no sense.
    fn birth(&mut self, scope: &mut Scope<'_>, at: Offset, kind: Kind) -> Option<Item> {
        let arena = scope.arena;
        match kind {
            Kind::Blob => return Some(Item::Blob),
            Kind::Lazy | Kind::WalkRing => {}
            Kind::Seat => return None,
            Kind::Process => self.process = Some(at),
            Kind::CodeSpace => {
                let opcodes = arena.entry::<layout::CodeSpace>(at)?.needs(0);
                self.spaces.insert(at, SpaceLog::new(scope.run.new_space(), opcodes));
                return Some(Item::Space);
            }
            Kind::Block => {
                let block = arena.entry::<Block>(at)?;
                let (space, copy) = (block.needs(0), BlockCopy::new(&block.placed, block.needs(1)));
                return Some(Item::Block(
                    space,
                    self.spaces.get_mut(&space)?.register(scope, copy),
                ));
            }
            Kind::Patch => {
                let patch = arena.entry::<Patch>(at)?;
                let Item::Block(space, key) = self.journal.get(patch.block.offset()) else {
                    return None;
                };
                return Some(Item::Patch(
                    space,
                    self.spaces.get_mut(&space)?.patch(scope, key, patch),
                ));
            }
            Kind::Vm => {
                let vm = arena.entry::<layout::Vm>(at)?;
                let space = self.spaces.get(&vm.needs(0))?.number;
                self.vms.insert(at, VmLog::new(scope.run.new_vm(), vm.needs(0), space));
                self.new_vms.push((vm.made.get(), at));
                return Some(Item::Vm);
            }
            Kind::Name => {
                let (name, text) = (arena.entry::<Name>(at)?, arena.bytes::<Name>(at, MAX_TEXT)?);
                let (owner, number) = (name.owner.offset(), name.number.get());
                let Some(space) = self.spaces.get_mut(&owner) else {
                    self.vms.get_mut(&owner)?.name(scope.run, u8::try_from(number).ok()?, text);
                    return Some(Item::Nothing);
                };
                scope.run.out.encoder.put(record::Native {
                    space: space.number,
                    id: number,
                    name: Text(&text),
                });
                space.natives.insert(at, (number, text));
                return Some(Item::Native(owner));
            }
            Kind::Counting => {
                let counting = arena.entry::<Counting>(at)?;
                // The VM may not have noticed yet that the last recording, for which it counts, is over.
                let stale = if scope.run.plan.options.counts { 0 } else { Counting::FOR_RECORDING };
                let on = counting.reasons.get() & !stale != 0;
                let time = scope.run.plan.since_start(counting.time.get());
                self.vms.get_mut(&counting.vm.offset())?.set_counting(scope.run, on, time);
                // Code that never runs matters too, for coverage.
                *scope.all_code |= on;
            }
            Kind::Table => {
                let vm = self.vms.get(&arena.entry::<Table>(at)?.needs(0))?;
                let mut log = TableLog::new(arena, at, vm.number, vm.space)?;
                if *scope.all_code {
                    log.define(scope, self.spaces.get_mut(&vm.space)?);
                }
                self.tables.insert(at, log);
                return Some(Item::Table);
            }
            Kind::Baseline => {
                let table = arena.entry::<Baseline>(at)?.table.offset();
                self.tables.get_mut(&table)?.start_from(arena.tail::<Baseline, _>(at)?);
            }
            Kind::LabelPair => {
                let vm = arena.entry::<LabelPair>(at)?.vm.offset();
                self.vms.get_mut(&vm)?.labels.add_pair(arena, at)?;
                return Some(Item::Label(vm));
            }
            Kind::LabelSet => {
                let set = arena.entry::<LabelSet>(at)?;
                let vm = set.vm.offset();
                self.vms.get_mut(&vm)?.labels.add_set(set);
                return Some(Item::Label(vm));
            }
            Kind::HeapRing => {
                let ring = arena.entry::<HeapRing>(at)?;
                // A ring from an earlier recording, or from the parent's, holds nothing for this one.
                if ring.serial.get() == arena.region.header().settings.serial() {
                    let vm = ring.needs(0);
                    if self.vms.get_mut(&vm)?.add_ring(at)? {
                        self.tracing.push(vm);
                    }
                    return Some(Item::HeapRing(vm));
                }
            }
        }
        Some(Item::Nothing)
    }

    fn death(&mut self, scope: &mut Scope<'_>, at: Offset, item: Item) {
        match item {
            Item::Block(space, key) => {
                let last_epoch =
                    scope.arena.get::<Block>(at).map_or(0, |block| block.last_epoch.get());
                self.spaces
                    .get_mut(&space)
                    .into_iter()
                    .for_each(|space| space.retire(scope, key, last_epoch));
            }
            Item::HeapRing(vm) => {
                self.vms.get_mut(&vm).into_iter().for_each(|vm| vm.close_ring(at))
            }
            _ => {}
        }
        self.deaths[1].push((at, item));
    }

    pub(super) fn define_vm(&mut self, run: &mut Run, process: u32, vm: Offset) {
        self.vms.get_mut(&vm).into_iter().for_each(|vm| vm.define(run, process));
    }

    /// Writes all live blocks.
    pub(super) fn define_all(&mut self, scope: &mut Scope<'_>) {
        self.spaces.values_mut().for_each(|space| space.define_all(scope));
    }

    /// Repeats the VMs and the names for a new segment.
    pub(super) fn define_again(&mut self, scope: &mut Scope<'_>, process: u32) {
        let mut vms: Vec<_> = self.vms.values_mut().collect();
        vms.sort_unstable_by_key(|vm| vm.number);
        vms.into_iter().for_each(|vm| vm.define(scope.run, process));
        for SpaceLog { number, natives, .. } in self.spaces.values() {
            for (id, name) in natives.values() {
                scope.run.out.encoder.put(record::Native {
                    space: *number,
                    id: *id,
                    name: Text(name),
                });
            }
        }
    }

    pub(super) fn add_ticks(&mut self, batch: Batch) {
        let Some(vm) = self.vms.get_mut(&batch.vm) else { return };
        if let Some(space) = self.spaces.get_mut(&vm.space) {
            let seen = batch.ticks.iter().map(|taken| (taken.tick.spot, taken.tick.epoch));
            seen.chain(batch.held).for_each(|(spot, epoch)| space.refer_to(spot, epoch));
        }
        vm.add_ticks(batch);
    }

    /// Takes a walk in, and returns the space of its frames, unless it answers no tick.
    pub(super) fn add_walk(
        &mut self,
        run: &mut Run,
        vm: Offset,
        walk: Walk,
        frames: &[Spot],
    ) -> Option<&mut SpaceLog> {
        let vm = self.vms.get_mut(&vm)?;
        vm.add_walk(run, walk, frames).then(|| self.spaces.get_mut(&vm.space))?
    }

    /// Writes the definitions that this drain has referred to, and lets go of the entries whose
    /// deaths the previous one read.
    pub(super) fn end_drain(&mut self, scope: &mut Scope<'_>) {
        self.spaces.values_mut().for_each(|space| space.end_drain(scope));
        self.tracing
            .retain(|vm| self.vms.get_mut(vm).is_some_and(|vm| vm.write_heap(scope.run, false)));
        let mut deaths = std::mem::take(&mut self.deaths[0]);
        for (at, item) in deaths.drain(..) {
            self.journal.forget(at);
            self.bury(scope, at, item);
        }
        self.deaths[0] = std::mem::replace(&mut self.deaths[1], deaths);
        let journal = &scope.arena.region.header().journals[scope.arena.shard];
        self.journal.acknowledge(journal, self.deaths[0].len());
    }

    fn bury(&mut self, scope: &mut Scope<'_>, at: Offset, item: Item) {
        match item {
            Item::Nothing | Item::Block(..) | Item::HeapRing(_) => {}
            Item::Blob => scope.describer.forget(scope.arena.shard, at),
            Item::Space => _ = self.spaces.remove(&at),
            Item::Vm => self
                .vms
                .remove(&at)
                .into_iter()
                .for_each(|mut vm| vm.flush(scope.run, scope.arena, at)),
            // Labels die only with their VM, just before it, and its last ticks need them all.
            Item::Label(at) => {
                if let Some(vm) = self.vms.get_mut(&at) {
                    vm.flush(scope.run, scope.arena, at);
                    vm.labels = Default::default();
                }
            }
            Item::Table => {
                if let Some(mut table) = self.tables.remove(&at) {
                    table.write(scope, &mut self.spaces);
                }
            }
            Item::Patch(space, patch) => {
                self.spaces.get_mut(&space).into_iter().for_each(|space| space.forget_patch(patch))
            }
            Item::Native(space) => {
                _ = self.spaces.get_mut(&space).map(|space| space.natives.remove(&at))
            }
        }
    }

    /// Writes all samples and GC events so far, and with `counts` those too.
    pub(super) fn flush(&mut self, scope: &mut Scope<'_>, counts: bool) {
        if counts {
            self.tables.values_mut().for_each(|table| table.write(scope, &mut self.spaces));
        }
        self.vms.iter_mut().for_each(|(&at, vm)| vm.flush(scope.run, scope.arena, at));
    }
}
