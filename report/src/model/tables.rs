//! What a recording defines: its runs, processes, VMs, code and source, which every analysis refers
//! to.
//!
//! A recording's own numbers hold within one run. The handles here hold across all of them, and
//! index the [`Tables`]: `tables[block].instructions`.

mod block;
mod blocks;
mod departures;
mod file;
mod function;
mod labels;
mod locations;
mod process;
mod run;
mod source;
mod space;

use std::borrow::Cow;

use opscope_format::packet::Header;
use opscope_format::record::{self, Lost, Record, Segment};
use rustc_hash::FxHashMap;

pub use block::{Block, Instruction, Site, Successors};
pub use blocks::Blocks;
pub use file::{File, Revision};
pub(crate) use function::Placeholder;
#[cfg(feature = "html")]
pub(crate) use function::Text;
pub use function::{Function, Kind};
pub use labels::{LabelSet, MAX_LABEL_VALUES};
pub(crate) use locations::Epochs;
pub use opscope_format::Successor;
pub use opscope_format::record::{Ending, Omitted};
pub use process::{Process, Reading};
pub use run::{Losses, Run, Vm};
pub(crate) use run::{Pace, RunEnd, SliceTicks};
pub use source::Source;
pub use space::Space;

use crate::text;

macro_rules! handles {
    ($($(#[$doc:meta])* $handle:ident: $table:ident[$item:ty],)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $handle(u32);

        impl $handle {
            /// The handle of the item at `index` in its table.
            pub fn at(index: usize) -> Self {
                Self(index as u32)
            }

            /// The item's index in its table.
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl std::ops::Index<$handle> for Tables {
            type Output = $item;

            fn index(&self, handle: $handle) -> &$item {
                &self.$table[handle.index()]
            }
        }
    )*};
}

handles! {
    /// A [`Run`].
    RunId: runs[Run],
    /// A [`Process`].
    ProcessId: processes[Process],
    /// A [`Vm`].
    VmId: vms[Vm],
    /// A [`Space`].
    SpaceId: spaces[Space],
    /// A [`Block`].
    BlockId: blocks[Block],
    /// A [`Source`].
    SourceId: sources[Source],
    /// A [`File`].
    FileId: files[File],
    /// A [`LabelSet`].
    LabelSetId: label_sets[LabelSet],
    /// A [`Function`].
    FunctionId: functions[Function],
}

/// The definitions in a recording, and the facts about it as a whole.
#[derive(Debug, Default)]
pub struct Tables {
    /// The runs, in order. The last is the one being read.
    pub runs: Vec<Run>,
    /// The processes of all runs. Firmware, and a recording of version 1, has none.
    pub processes: Vec<Process>,
    /// The VMs of all runs.
    pub vms: Vec<Vm>,
    /// The code spaces of all runs.
    pub spaces: Vec<Space>,
    /// The blocks of code, one for each time that code was registered.
    pub blocks: Blocks,
    /// The source texts. All blocks with equal texts refer to the first, and the others are empty.
    pub sources: Vec<Source>,
    /// The files that code was loaded from.
    pub files: Vec<File>,
    /// The label sets that samples have, each once.
    pub label_sets: Vec<LabelSet>,
    /// The functions: one for all blocks that are the same.
    pub functions: Vec<Function>,
    /// The bytes outside sound packets: damage, log text or a cut packet.
    pub skipped_bytes: u64,
    /// Whether the recording ends inside a packet.
    pub cut: bool,
    /// Whether a packet of GC events has been seen, whether or not it was read.
    pub(crate) has_heap_packets: bool,
    numbers: Numbers,
    /// The highest [`Vm::number`] so far.
    last_vm_number: usize,
    /// Whether the last run is still being read, and what the tables had before it.
    is_in_run: bool,
    before_run: Lengths,
    /// The first segment of the run being read, if the reader reads only some of its segments.
    pub(crate) skipped_from: Option<Segment>,
    /// The header of the packet being read.
    header: Header,
    /// Whether the run had no segment yet when that packet began.
    before_segments: bool,
    known_functions: function::Known,
    known_sources: FxHashMap<Revision, SourceId>,
    pub(crate) labels: labels::Labels,
}

/// The lengths of some tables.
#[derive(Clone, Copy, Debug, Default)]
struct Lengths {
    spaces: usize,
    blocks: usize,
    sources: usize,
    files: usize,
}

/// What the current run's numbers stand for.
#[derive(Debug, Default)]
struct Numbers {
    vms: FxHashMap<u32, VmId>,
    /// What to add to a VM's number in records, or `None` to number them as they come. The run's first
    /// VM settles this.
    vm_base: Option<Option<usize>>,
    spaces: FxHashMap<u32, SpaceId>,
    sources: FxHashMap<u32, SourceId>,
    files: FxHashMap<u32, FileId>,
    processes: FxHashMap<u32, ProcessId>,
    departures: departures::Departures,
    /// These hold within the current segment. A set has a handle once a sample has used it.
    label_sets: FxHashMap<u32, (LabelSet, Option<LabelSetId>)>,
}

impl Tables {
    /// Whether every run is [complete](Run::complete).
    pub fn complete(&self) -> bool {
        !self.cut && !self.runs.is_empty() && self.runs.iter().all(Run::complete)
    }

    /// The handles of all functions, in rising order.
    pub fn function_ids(&self) -> impl Iterator<Item = FunctionId> + Clone + use<> {
        (0..self.functions.len()).map(FunctionId::at)
    }

    /// The name of an opcode of a VM with this space, which is `None` if the VM's definition is lost.
    pub(crate) fn opcode_name(&self, space: Option<SpaceId>, opcode: u32) -> Cow<'_, str> {
        match space {
            Some(space) => self[space].opcode_name(opcode),
            None => space::unnamed_opcode(opcode).into(),
        }
    }

    /// The source line of a site, or 0.
    #[inline]
    pub fn line(&self, site: Site) -> u32 {
        let block = &self[site.block];
        block.instruction_at(site.offset).map_or(0, |at| block.instructions[at].line)
    }

    /// The VM that has this number in the run being read. Its definition may be yet to come.
    pub(crate) fn vm(&mut self, number: u32) -> VmId {
        let run = self.current_run();
        *self.numbers.vms.entry(number).or_insert_with(|| {
            // A recorder counts from 1. Its numbers hold whichever of a run's segments are read.
            let is_counted = self.runs[run.index()].has_segments() && number != 0;
            let base =
                *self.numbers.vm_base.get_or_insert(is_counted.then_some(self.last_vm_number));
            let number = base.map_or(self.last_vm_number + 1, |base| base + number as usize);
            self.last_vm_number = self.last_vm_number.max(number);
            self.numbers.departures.present.push(VmId::at(self.vms.len()));
            self.vms.push(Vm::new(run, number));
            VmId::at(self.vms.len() - 1)
        })
    }

    /// The space that has this number in the run being read.
    pub(crate) fn space(&mut self, number: u32) -> SpaceId {
        *self.numbers.spaces.entry(number).or_insert_with(|| {
            self.spaces.push(Space::default());
            SpaceId::at(self.spaces.len() - 1)
        })
    }

    fn source(&mut self, number: u32) -> SourceId {
        *self.numbers.sources.entry(number).or_insert_with(|| {
            self.sources.push(Source::default());
            SourceId::at(self.sources.len() - 1)
        })
    }

    /// The block that a VM's records call `code`, if it is defined by now.
    pub fn block(&self, vm: VmId, code: u64) -> Option<BlockId> {
        self[self[vm].space?].block(code)
    }

    /// The instruction that a VM had at `location` in `epoch`, and the epochs for which
    /// the same answer holds until more code is defined.
    #[inline(always)]
    pub(crate) fn resolve(
        &mut self,
        vm: VmId,
        location: u64,
        epoch: u64,
    ) -> (Option<Site>, Epochs) {
        match self[vm].space {
            Some(space) => self.spaces[space.index()].locations.find(&self.blocks, location, epoch),
            None => (None, Epochs::ALL),
        }
    }

    /// The same instruction as [`Tables::resolve`] finds, without remembering it.
    pub(crate) fn site(&self, vm: VmId, location: u64, epoch: u64) -> Option<Site> {
        self[self[vm].space?].locations.search(&self.blocks, location, epoch).0
    }

    /// Takes in what a record defines. A definition that is repeated changes nothing.
    pub(crate) fn record(&mut self, record: &Record<'_>) {
        self.follow_run(record);
        match *record {
            Record::Vm(vm) => {
                let (id, space) = (self.vm(vm.vm), self.space(vm.space));
                let known = &mut self.vms[id.index()];
                (known.space, known.name) = (Some(space), text::name(vm.name.0));
            }
            Record::FlagName(named) => {
                let vm = self.vm(named.vm);
                self.vms[vm.index()].flag_names.insert(named.flag, text::name(named.name.0));
            }
            Record::Opcode(named) => {
                let space = self.space(named.space);
                self.spaces[space.index()].name_opcode(named.opcode, text::name(named.name.0));
            }
            Record::Native(named) => {
                let space = self.space(named.space);
                self.spaces[space.index()].name_native(named.id, text::name(named.name.0));
            }
            Record::Source(piece) => {
                let source = self.source(piece.source);
                self.sources[source.index()].add(piece.at, piece.bytes.0);
            }
            Record::File(file) => self.define_file(&file),
            Record::Segment(_) => self.numbers.label_sets = FxHashMap::default(),
            Record::Label(label) if label.set != 0 => {
                let (set, id) = self.numbers.label_sets.entry(label.set).or_default();
                set.insert(text::name(label.key.0), text::name(label.value.0));
                *id = None;
            }
            Record::Code(code) => {
                let (space, file) = (self.space(code.space), code.source.map(|n| self.file(n)));
                if self.spaces[space.index()].add(&code, BlockId::at(self.blocks.len())) {
                    self.add_block(Block::new(&code, space, file));
                }
            }
            Record::Instruction(it) => self.amend(it.space, it.code, |block| block.add(&it)),
            Record::Edge(edge) => self.amend(edge.space, edge.code, |block| block.connect(&edge)),
            Record::Patch(patch) => {
                self.amend(patch.space, patch.code, |block| block.patch(&patch))
            }
            Record::Retire(retire) => {
                self.amend(retire.space, retire.code, |block| block.last = retire.epoch);
            }
            // A VM has the same handle whichever of its records are analysed.
            Record::Ticks(record::Ticks { vm, .. })
            | Record::Walks(record::Walks { vm, .. })
            | Record::Samples(record::Samples { vm, .. })
            | Record::StackWalks(record::StackWalks { vm, .. })
            | Record::Tally(record::Tally { vm, .. })
            | Record::Counting(record::Counting { vm, .. })
            | Record::Count(record::Count { vm, .. })
            | Record::Counts(record::Counts { vm, .. })
            | Record::LabelCounts(record::LabelCounts { vm, .. })
            | Record::Heap(record::Heap { vm, .. }) => _ = self.vm(vm),
            Record::Gap(gap) => {
                let losses = if gap.lost == Lost::Code {
                    let run = self.current_run();
                    &mut self.runs[run.index()].losses
                } else {
                    let vm = self.vm(gap.of);
                    &mut self.vms[vm.index()].losses
                };
                losses.add(gap.lost, gap.count);
            }
            _ => self.follow_process(record),
        }
    }

    fn amend(&mut self, space: u32, code: u64, change: impl FnOnce(&mut Block)) {
        let space = self.space(space);
        let space = &mut self.spaces[space.index()];
        if let Some(block) = space.blocks.get(&code) {
            change(&mut self.blocks[block.index()]);
            space.locations.forget();
        }
    }

    /// Ends the run being read, whose code and text are then shared with equal ones. Only a GC trace
    /// still needs to find code by its location.
    pub(crate) fn end_run(&mut self, keeps_locations: bool) {
        self.settle_blocks(self.blocks.len());
        self.share_sources();
        self.runs.last_mut().into_iter().for_each(Run::close);
        if !keeps_locations {
            let spaces = &mut self.spaces[self.before_run.spaces..];
            spaces.iter_mut().for_each(|space| space.locations = Default::default());
        }
        self.before_run = Lengths {
            spaces: self.spaces.len(),
            blocks: self.blocks.len(),
            sources: self.sources.len(),
            files: self.files.len(),
        };
        (self.numbers, self.is_in_run, self.skipped_from) = (Numbers::default(), false, None);
    }
}
