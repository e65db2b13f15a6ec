//! The samples, in groups that the page's filters keep or leave out whole.
//!
//! A page has room for only so many cells. Where there are more, fewer VMs and labels are told apart
//! and the slices of time are longer. No sample is dropped, so whatever can be selected is exact.

use std::collections::BTreeMap;

use opscope_format::{State, Status};
use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};

use super::catalogue::Catalogue;
use super::lists::{List, Numbered};
use crate::Profile;
use crate::model::tables::{SpaceId, Tables, VmId};
use crate::model::time::{Context, Place, Weight};

/// The room that a group takes beside its cells.
const GROUP_ROOM: usize = 30;
/// The most labels that are told apart.
const MAX_LABELS: usize = 256;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Cells<'a> {
    /// The VMs that are told apart, the busiest first.
    #[serde(skip)]
    pub(super) vms: Vec<VmId>,
    vm_count: usize,
    slices: Option<Slices>,
    flags: Numbered<(u8, Option<&'a str>)>,
    /// The labels that are told apart, the heaviest first.
    pub(super) labels: Vec<(&'a str, &'a str)>,
    label_count: usize,
    /// A function, the index of one of its instructions, and the name of an opcode.
    places: Numbered<(Option<usize>, Option<usize>, Option<String>)>,
    groups: Vec<Entry>,
}

#[derive(Serialize)]
struct Slices {
    start: u64,
    nanoseconds: u64,
    count: u16,
    /// How many of the reader's slices make one.
    joined: u16,
}

#[derive(Serialize)]
struct Entry {
    #[serde(flatten)]
    key: Key,
    #[serde(flatten)]
    group: Group,
}

/// What the samples of a group have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Key {
    /// The VM's number, if it is told apart.
    vm: Option<usize>,
    slice: u16,
    /// The index of its highest flag, and those of its labels.
    flag: Option<usize>,
    labels: Vec<usize>,
    state: &'static str,
    /// Why its thread was off a CPU, if it was.
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<&'static str>,
}

#[derive(Default, Serialize)]
struct Group {
    #[serde(serialize_with = "as_pair")]
    weight: Weight,
    /// The base periods that have a sample, those that were missed, and the nanoseconds of both.
    periods: u64,
    missed: u64,
    due: u64,
    /// By node of the tree, and by index of the place.
    stacks: List,
    places: List,
}

impl<'a> Cells<'a> {
    /// The cells of `profile`, with as many of the first `vms` told apart as there is `room` for.
    pub(super) fn new(
        profile: &'a Profile,
        vms: Vec<VmId>,
        room: usize,
        catalogue: &mut Catalogue<'_>,
    ) -> Self {
        let labels = profile.labels.iter().map(|it| (it.key.as_str(), it.value.as_str()));
        let slices = profile.figures.selection.slices;
        let mut cells = Self {
            vms,
            vm_count: profile.vms.len(),
            slices: slices.map(|it| Slices {
                start: it.start,
                nanoseconds: it.nanos,
                count: it.count,
                joined: 1,
            }),
            flags: Numbered::default(),
            labels: labels.take(MAX_LABELS).collect(),
            label_count: profile.labels.len(),
            places: Numbered::default(),
            groups: Vec::new(),
        };
        cells.gather(profile, catalogue);
        while cells.settle() > room && cells.coarsen(&profile.tables) {}
        cells
    }

    fn gather(&mut self, profile: &'a Profile, catalogue: &mut Catalogue<'_>) {
        let (tables, samples) = (&*profile.tables, &profile.figures.samples);
        let labels: FxHashMap<_, _> = self.labels.iter().copied().zip(0..).collect();
        let mut indexes = BTreeMap::new();
        let mut groups = Vec::new();
        let mut group_of = Vec::with_capacity(samples.contexts.len());
        for cell in &samples.contexts {
            let at = *indexes.entry(self.key(tables, cell.context, &labels)).or_insert_with(|| {
                groups.push(Group::default());
                groups.len() - 1
            });
            let (periods, missed) = (cell.periods, cell.missed);
            let due = tables[tables[cell.context.vm].run].time_of(periods.saturating_add(missed));
            groups[at].add(Group { weight: cell.weight, periods, missed, due, ..Group::default() });
            group_of.push(at);
        }
        for (context, stack, weight) in samples.by_stack.iter() {
            let cell = stack.node().map(|node| (node.index() + 1, weight));
            groups[group_of[context.index()]].stacks.0.extend(cell);
        }
        let mut known = FxHashMap::default();
        for (context, place, weight) in samples.by_place.iter() {
            let space = tables[samples.context(context).vm].space;
            let new = || self.place(tables, space, place, catalogue);
            let number = *known.entry((space, place)).or_insert_with(new);
            groups[group_of[context.index()]].places.0.push((number, weight));
        }
        let entries = indexes.into_iter();
        self.groups = entries
            .map(|(key, at)| Entry { key, group: std::mem::take(&mut groups[at]) })
            .collect();
    }

    fn key(
        &mut self,
        tables: &'a Tables,
        context: Context,
        labels: &FxHashMap<(&str, &str), usize>,
    ) -> Key {
        let (vm, set) =
            (&tables[context.vm], context.labels.into_iter().flat_map(|it| &tables[it]));
        let named = |flag| (flag, vm.flag_names.get(&flag).map(String::as_str));
        Key {
            vm: self.vms.contains(&context.vm).then_some(vm.number),
            slice: context.slice,
            flag: context.flag.map(|flag| self.flags.number(named(flag))),
            labels: set.filter_map(|(key, value)| labels.get(&(key, value)).copied()).collect(),
            state: match context.state {
                None => "idle",
                Some(State::Interpreter) => "interpreter",
                Some(State::Jit) => "jit",
                Some(State::Helper) => "helper",
                Some(State::Host) => "host",
            },
            status: match context.status {
                Status::Unknown | Status::Running => None,
                Status::Waiting => Some("waiting"),
                Status::Preempted => Some("preempted"),
            },
        }
    }

    fn place(
        &mut self,
        tables: &Tables,
        space: Option<SpaceId>,
        Place { code, opcode }: Place,
        catalogue: &mut Catalogue<'_>,
    ) -> usize {
        let function = code.map(|(function, _)| catalogue.function(function));
        let at = code.and_then(|(it, offset)| tables[tables[it].block?].instruction_at(offset));
        self.places.number((function, at, opcode.map(|it| tables.opcode_name(space, it).into())))
    }

    /// Joins equal groups and equal cells, and returns the room that they then take.
    fn settle(&mut self) -> usize {
        self.groups.sort_by(|a, b| a.key.cmp(&b.key));
        self.groups.dedup_by(|next, first| {
            let is_equal = next.key == first.key;
            if is_equal {
                first.group.add(std::mem::take(&mut next.group));
            }
            is_equal
        });
        let mut room = 0;
        self.groups.retain_mut(|Entry { group, .. }| {
            let cells = group.stacks.settle() + group.places.settle();
            let is_used = cells != 0 || !group.weight.is_zero();
            room += if is_used { cells + GROUP_ROOM } else { 0 };
            is_used
        });
        room
    }

    /// Halves the slices, labels or VMs, whichever are most. It fails once nothing is told apart.
    fn coarsen(&mut self, tables: &Tables) -> bool {
        let most = self.labels.len().max(self.vms.len());
        let keys = self.groups.iter_mut().map(|entry| &mut entry.key);
        if let Some(slices) = self.slices.as_mut().filter(|it| usize::from(it.count) > most.max(1))
        {
            slices.nanoseconds = slices.nanoseconds.saturating_mul(2);
            (slices.count, slices.joined) = (slices.count.div_ceil(2), slices.joined * 2);
            keys.for_each(|key| key.slice /= 2);
        } else if most == 0 {
            return false;
        } else if most == self.labels.len() {
            self.labels.truncate(most / 2);
            keys.for_each(|key| key.labels.retain(|&label| label < most / 2));
        } else {
            self.vms.truncate(most / 2);
            let is_kept = |number: &usize| self.vms.iter().any(|&vm| tables[vm].number == *number);
            keys.for_each(|key| key.vm = key.vm.filter(is_kept));
        }
        true
    }
}

impl Group {
    fn add(&mut self, other: Self) {
        self.weight += other.weight;
        self.periods = self.periods.saturating_add(other.periods);
        self.missed = self.missed.saturating_add(other.missed);
        self.due = self.due.saturating_add(other.due);
        self.stacks.0.extend(other.stacks.0);
        self.places.0.extend(other.places.0);
    }
}

fn as_pair<S: Serializer>(weight: &Weight, out: S) -> Result<S::Ok, S::Error> {
    super::Weight::from(*weight).serialize(out)
}

#[cfg(test)]
mod tests {
    use opscope_format::record::{Label, Text};

    use super::*;
    use crate::Options;
    use crate::synthetic::Recording;

    /// 40 VMs, each of which runs 20 functions under 12 labels at random for 2 seconds.
    fn busy() -> Profile {
        let (mut recording, mut random) = (Recording::new(1000), fastrand::Rng::with_seed(5));
        let code = Vec::from_iter((1..=20).map(|it| recording.function("f", "a", it, &[("X", 1)])));
        for set in 1..=12 {
            recording.record(Label { set, key: Text(b"k"), value: Text(&[b'a' + set as u8]) });
        }
        for _ in 0..40 {
            recording.add_vm("worker");
            for _ in 0..200 {
                recording.labels = random.u32(1..=12);
                recording.sample(10, State::Interpreter, &[code[random.usize(..20)].at(0)]);
            }
        }
        let options = Options { slices: true, ..Options::default() };
        Profile::read(&recording.finish()[..], &options).unwrap()
    }

    #[test]
    fn in_less_room_less_is_told_apart_and_all_of_that_is_exact() {
        let profile = busy();
        let mut told_apart = Vec::new();
        for room in [1_000_000, 50_000, 2000, 0] {
            let (vms, mut catalogue) = ((1..=32).map(VmId::at), Catalogue::new(&profile.tables));
            let mut cells = Cells::new(&profile, vms.collect(), room, &mut catalogue);
            assert!(cells.settle() <= room.max(GROUP_ROOM + 2 * 20));
            let samples = |keeps: &dyn Fn(&Key) -> bool| {
                let kept = || cells.groups.iter().filter(|it| keeps(&it.key)).map(|it| &it.group);
                let all = kept().map(|it| it.weight).sum::<Weight>();
                assert_eq!(all, kept().flat_map(|it| &it.stacks.0).map(|it| it.1).sum());
                assert_eq!(all, kept().flat_map(|it| &it.places.0).map(|it| it.1).sum());
                all.samples
            };
            let slices = cells.slices.as_ref().unwrap();
            assert_eq!(samples(&|_| true), 80_000);
            assert_eq!(
                samples(&|it| it.slice == 0),
                40 * (slices.nanoseconds / 1_000_000).min(2000)
            );
            for &vm in &cells.vms {
                assert_eq!(samples(&|it| it.vm == Some(profile.tables[vm].number)), 2000);
            }
            for (at, label) in profile.labels.iter().enumerate().take(cells.labels.len()) {
                assert_eq!(samples(&|it| it.labels == [at]), label.weight.samples);
            }
            told_apart.push([slices.count.into(), cells.vms.len(), cells.labels.len()]);
        }
        assert_eq!([told_apart[0], told_apart[3]], [[200, 32, 12], [1, 0, 0]]);
        assert!(told_apart[2].iter().all(|&count| count > 1), "{told_apart:?}");
    }
}
