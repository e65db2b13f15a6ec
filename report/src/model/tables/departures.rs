//! Frees what the processes that have ended need no more, so that a run of many short ones takes
//! about the memory of its different code.
//!
//! A recorder tells of a process's end, then the time, and then its last samples. So all of those
//! have been read by the second clock after its end.

use std::collections::BTreeSet;
use std::sync::Arc;

use opscope_format::record::Record;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{BlockId, FileId, FunctionId, ProcessId, SpaceId, Tables, VmId};

/// The processes of the run being read that are leaving, and what those before them left.
#[derive(Debug, Default)]
pub(super) struct Departures {
    /// The processes that have ended since the last clock, and those between it and the one before.
    ended: [FxHashSet<ProcessId>; 2],
    /// The VMs that have not departed.
    pub(super) present: Vec<VmId>,
    /// The spaces that a GC trace refers to, which is resolved only at the end.
    traced: FxHashSet<SpaceId>,
    /// The block that stands for all equal ones, each list of a space's blocks, and the last space.
    blocks: FxHashMap<(FunctionId, Option<FileId>), BlockId>,
    lists: FxHashSet<Arc<[(u64, BlockId)]>>,
    last_space: Option<SpaceId>,
}

impl Tables {
    /// Takes in a record, and returns the VMs of which it shows that nothing more will come.
    pub(crate) fn departures(&mut self, record: &Record<'_>) -> Vec<VmId> {
        match *record {
            Record::ProcessEnd(end) => {
                let process = self.process_id(end.process);
                self.numbers.departures.ended[0].insert(process);
            }
            Record::Heap(heap) => {
                let vm = self.vm(heap.vm);
                self.numbers.departures.traced.extend(self.vms[vm.index()].space);
            }
            Record::Clock(_) => return self.depart(),
            _ => {}
        }
        Vec::new()
    }

    fn depart(&mut self) -> Vec<VmId> {
        let Departures { ended: [latest, earlier], present, traced, .. } =
            &mut self.numbers.departures;
        let ended = std::mem::replace(earlier, std::mem::take(latest));
        if ended.is_empty() {
            return Vec::new();
        }
        let has_ended =
            |vm: &mut VmId| self.vms[vm.index()].process.is_some_and(|it| ended.contains(&it));
        let departed = Vec::from_iter(present.extract_if(.., has_ended));
        let space = |vm: &VmId| self.vms[vm.index()].space;
        let mut spaces = BTreeSet::from_iter(departed.iter().filter_map(space));
        present.iter().filter_map(space).for_each(|it| _ = spaces.remove(&it));
        spaces.retain(|it| !traced.contains(it));
        spaces.into_iter().for_each(|space| self.close_space(space));
        departed
    }

    /// Makes a space that no VM uses any more share all that it can with those before it.
    fn close_space(&mut self, id: SpaceId) {
        let Some(mut list) = self.spaces[id.index()].take_blocks() else { return };
        self.settle_blocks(self.blocks.len());
        let Departures { blocks, lists, last_space, .. } = &mut self.numbers.departures;
        for (_, own) in &mut list {
            let block = &self.blocks[own.index()];
            if block.patches.is_empty() {
                let first = *blocks.entry((block.function, block.loaded_from)).or_insert(*own);
                if first != *own && block.is_interchangeable_with(&self.blocks[first.index()]) {
                    self.blocks.share(std::mem::replace(own, first).index(), first.index());
                }
            }
        }
        let list = lists.get(&list[..]).cloned().unwrap_or_else(|| list.into());
        lists.insert(list.clone());
        let last = last_space.replace(id).map(|last| self.spaces[last.index()].names());
        self.spaces[id.index()].close(list, last);
    }
}
