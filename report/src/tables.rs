//! What a recording defines: its runs, VMs, code and source, which every analysis refers to.
//!
//! A recording's own numbers hold within one run. The handles here hold across all of them, and
//! index the [`Tables`]: `tables[block].instructions`.

mod block;
mod function;
mod locations;
mod run;
mod source;
mod space;

use opscope_format::record::{Lost, Record};
use rustc_hash::FxHashMap;

pub use block::{Block, Instruction, Site, Successor};
pub use function::{Function, Kind};
pub(crate) use locations::Epochs;
pub use run::{Losses, Measurement, Run, Vm};
pub use source::Source;
pub use space::Space;

use crate::{Error, text};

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
    /// A [`Vm`].
    VmId: vms[Vm],
    /// A [`Space`].
    SpaceId: spaces[Space],
    /// A [`Block`].
    BlockId: blocks[Block],
    /// A [`Source`].
    SourceId: sources[Source],
    /// A [`Function`].
    FunctionId: functions[Function],
}

impl VmId {
    /// The number by which people know the VM: its place in the recording, from 1.
    pub fn number(self) -> usize {
        self.index() + 1
    }
}

/// The definitions in a recording, and the facts about it as a whole.
#[derive(Debug, Default)]
pub struct Tables {
    /// The runs, in order. The last is the one being read.
    pub runs: Vec<Run>,
    /// The VMs of all runs.
    pub vms: Vec<Vm>,
    /// The code spaces of all runs.
    pub spaces: Vec<Space>,
    /// The blocks of code, one for each time that code was registered.
    pub blocks: Vec<Block>,
    /// The source texts. After reading, all blocks with equal texts refer to the same one.
    pub sources: Vec<Source>,
    /// The functions: one for all blocks that are the same. It is empty until reading ends.
    pub functions: Vec<Function>,
    /// The hardware and kernel counters, added up over all runs.
    pub measurements: Vec<Measurement>,
    /// The bytes outside sound packets: damage, log text or a cut packet.
    pub skipped_bytes: u64,
    /// Whether the recording ends inside a packet.
    pub cut: bool,
    numbers: Numbers,
    /// The sequence number of the packet being read.
    sequence: u16,
    /// The functions that are not blocks, by kind and name.
    named: FxHashMap<(Kind, String), FunctionId>,
    measured: FxHashMap<String, usize>,
}

/// What the current run's numbers stand for.
#[derive(Debug, Default)]
struct Numbers {
    vms: FxHashMap<u32, VmId>,
    spaces: FxHashMap<u32, SpaceId>,
    sources: FxHashMap<u32, SourceId>,
}

impl Tables {
    /// Whether every run is there from its beginning to its end, with no packet lost.
    pub fn complete(&self) -> bool {
        !self.cut && !self.runs.is_empty() && self.runs.iter().all(Run::complete)
    }

    /// How long the runs lasted together, in nanoseconds.
    pub fn nanos(&self) -> u64 {
        self.runs.iter().map(Run::nanos).fold(0, u64::saturating_add)
    }

    /// The VMs that the figures are about.
    pub fn selected_vms(&self) -> impl Iterator<Item = (VmId, &Vm)> {
        self.vms.iter().enumerate().filter(|(_, vm)| vm.selected).map(|(at, vm)| (VmId::at(at), vm))
    }

    /// The source line of a site, or 0.
    pub fn line(&self, site: Site) -> u32 {
        let block = &self[site.block];
        block.instruction_at(site.offset).map_or(0, |at| block.instructions[at].line)
    }

    /// The VM that has this number in the run being read. Its definition may be yet to come.
    pub(crate) fn vm(&mut self, number: u32) -> VmId {
        let run = self.current_run();
        *self.numbers.vms.entry(number).or_insert_with(|| {
            self.vms.push(Vm::new(run));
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
                self.spaces[space.index()].opcodes.insert(named.opcode, text::name(named.name.0));
            }
            Record::Native(named) => {
                let space = self.space(named.space);
                self.spaces[space.index()].natives.insert(named.id, text::name(named.name.0));
            }
            Record::Source(piece) => {
                let source = self.source(piece.source);
                self.sources[source.index()].add(piece.at, piece.bytes.0);
            }
            Record::Code(code) => {
                let (space, source) = (self.space(code.space), code.source.map(|n| self.source(n)));
                if self.spaces[space.index()].add(&code, BlockId::at(self.blocks.len())) {
                    self.blocks.push(Block::new(&code, space, source));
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
            // A VM has the same number whether or not its trace is analysed.
            Record::Heap(heap) => _ = self.vm(heap.vm),
            Record::Measurement(measurement) => self.measure(&measurement),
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
            _ => {}
        }
    }

    fn amend(&mut self, space: u32, code: u64, change: impl FnOnce(&mut Block)) {
        let space = self.space(space);
        let space = &mut self.spaces[space.index()];
        if let Some(block) = space.block(code) {
            change(&mut self.blocks[block.index()]);
            space.locations.forget();
        }
    }

    /// Ends the reading: selects the VMs, and gives each block its function.
    pub(crate) fn finish(&mut self, wanted: Option<&str>) -> Result<(), Error> {
        if let Some(wanted) = wanted {
            self.select(wanted)?;
        }
        self.merge_functions();
        Ok(())
    }

    fn select(&mut self, wanted: &str) -> Result<(), Error> {
        const LISTED: usize = 16;
        let by_name = self.vms.iter().any(|vm| vm.name == wanted);
        for (at, vm) in self.vms.iter_mut().enumerate() {
            vm.selected = if by_name {
                vm.name == wanted
            } else {
                wanted.parse() == Ok(VmId::at(at).number())
            };
        }
        if self.selected_vms().next().is_some() {
            return Ok(());
        }
        let describe = |(at, vm): (usize, &Vm)| format!("{} ({})", VmId::at(at).number(), vm.name);
        let mut known: Vec<_> = self.vms.iter().enumerate().take(LISTED).map(describe).collect();
        match self.vms.len() {
            0 => known.push("none".into()),
            1..=LISTED => {}
            all => known.push(format!("and so on up to {all}")),
        }
        Err(Error::NoSuchVm { wanted: text::name(wanted.as_bytes()), known: known.join(", ") })
    }
}
