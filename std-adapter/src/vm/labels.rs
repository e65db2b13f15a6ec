//! Labels: pairs of a key and a value, with which a program tags the work that a VM is doing.
//!
//! A VM numbers each pair and each set of pairs when it first meets them, and tells the recorder once.
//! The probe holds only the number of the present set. So a known label takes no lock and no memory,
//! and a change of coroutine is one store.

use opscope_core::{Counter, ENABLED};
use opscope_format::record::OTHER_VALUES;
use rustc_hash::FxHashMap;

use super::handle::Vm;
use super::shard::{Attachment, Locked, Tier};
use crate::region::Offset;
use crate::region::layout::{LabelPair, LabelSet, LabelValues};

/// The most values of one key, besides [`OTHER_VALUES`].
const MOST_VALUES: usize = 1000;
/// The most sets with exact values. There is room for as many again that have [`OTHER_VALUES`].
const MOST_SETS: usize = 1 << 14;
/// The numbers of no value, and of [`OTHER_VALUES`]. A key's own values follow.
const UNSET: u16 = 0;
const OTHER: u16 = 1;

/// All labels that a VM has at one moment; see [`Vm::labels`]. It means nothing to another VM.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Labels(u32);

/// The value that one key had before [`Vm::set_label`]. The default restores nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct SavedLabel(u64);

/// What a [`SavedLabel`] holds. It is one integer, which C can pass around.
struct Saved {
    key: usize,
    value: u16,
    /// The numbers of the VM's sets before and after the change.
    sets: [u32; 2],
}

impl SavedLabel {
    /// The bits for the number of a set, of which there are fewer than 2^18.
    const SET_BITS: u32 = 20;

    fn pack(Saved { key, value, sets }: Saved) -> Self {
        let head = (key as u64 + 1) << 16 | u64::from(value);
        Self(sets.into_iter().fold(head, |bits, set| bits << Self::SET_BITS | u64::from(set)))
    }

    fn unpack(self) -> Option<Saved> {
        let sets =
            [Self::SET_BITS, 0].map(|shift| (self.0 >> shift) as u32 % (1 << Self::SET_BITS));
        let head = self.0 >> (2 * Self::SET_BITS);
        Some(Saved { key: ((head >> 16) as usize).checked_sub(1)?, value: head as u16, sets })
    }
}

/// A label that is set for a scope; see [`Vm::scoped_label`].
#[must_use = "dropping the guard restores the label"]
pub struct ScopedLabel<'a> {
    vm: &'a Vm,
    saved: SavedLabel,
}

impl Drop for ScopedLabel<'_> {
    fn drop(&mut self) {
        self.vm.restore_label(self.saved);
    }
}

/// The pairs and the sets that one VM has numbered.
#[derive(Default)]
pub(super) struct Numbering {
    keys: Vec<Key>,
    /// The set with the number `n` is at `n - 1`. Number 0 is the empty set.
    sets: Vec<LabelValues>,
    numbers: FxHashMap<LabelValues, u32>,
}

struct Key {
    name: Vec<u8>,
    values: FxHashMap<Vec<u8>, u16>,
    /// How often each value has been set, from [`OTHER`] up.
    counts: Vec<&'static Counter>,
}

impl Vm {
    /// Tags the VM's samples with `key` and `value` from now on, in place of any value that the key had.
    ///
    /// Reports give each value's time and how often it was set. A VM has up to 16 keys with 1,000
    /// values each, of up to 256 bytes. Further ones become `[other]`. Time that it is idle has no labels.
    pub fn set_label(&self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> SavedLabel {
        self.put_label(key.as_ref(), Some(value.as_ref())).unwrap_or_default()
    }

    /// Takes the label with this key away.
    pub fn clear_label(&self, key: impl AsRef<[u8]>) -> SavedLabel {
        self.put_label(key.as_ref(), None).unwrap_or_default()
    }

    /// Gives one key the value that it had when it was saved. Other keys stay as they are.
    pub fn restore_label(&self, saved: SavedLabel) {
        let numbering = &mut *self.numbering.borrow_mut();
        let is_ours = |saved: &Saved| {
            let key = numbering.keys.get(saved.key);
            key.is_some_and(|key| usize::from(saved.value) <= key.counts.len())
        };
        match saved.unpack().filter(is_ours) {
            // Past the limit on sets, the change may have cost other keys their values too.
            Some(Saved { sets: [before, after], .. }) if after == self.label_set() => {
                self.publish_label_set(before)
            }
            Some(Saved { key, value, .. }) => _ = numbering.change(self, key, value),
            None => {}
        }
    }

    /// [`Vm::set_label`] until the guard drops, which must be while the same coroutine runs.
    pub fn scoped_label(&self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> ScopedLabel<'_> {
        ScopedLabel { vm: self, saved: self.set_label(key, value) }
    }

    /// The labels now. A VM with coroutines keeps them with the one that it suspends or creates.
    #[inline]
    pub fn labels(&self) -> Labels {
        Labels(self.label_set())
    }

    /// Replaces all labels by those of the coroutine that runs next, with one store.
    #[inline]
    pub fn switch_labels(&self, labels: Labels) {
        self.publish_label_set(labels.0);
    }

    fn put_label(&self, key: &[u8], value: Option<&[u8]>) -> Option<SavedLabel> {
        if !ENABLED || self.entry.at == Offset::NONE {
            return None;
        }
        let numbering = &mut *self.numbering.borrow_mut();
        let name = limited(key);
        let key = numbering.key(self, name).or_else(|| self.lose_label())?;
        let value = match value.map(limited) {
            None => UNSET,
            Some(_) if numbering.keys[key].name != name => OTHER,
            Some(value) => numbering.keys[key].value(self, key, value).unwrap_or(OTHER),
        };
        let before = self.label_set();
        let value = numbering.change(self, key, value);
        value
            .checked_sub(OTHER)
            .inspect(|&at| numbering.keys[key].counts[usize::from(at)].increment());
        let (value, sets) = (numbering.values(before)[key], [before, self.label_set()]);
        Some(SavedLabel::pack(Saved { key, value, sets }))
    }

    #[cold]
    fn lose_label<T>(&self) -> Option<T> {
        self.entry.shard.lock().lose();
        None
    }

    fn lock_for_label(&self) -> Locked {
        self.space.registry.lock_with_room(self.entry.shard)
    }
}

fn limited(text: &[u8]) -> &[u8] {
    &text[..text.len().min(LabelPair::MOST_BYTES)]
}

fn try_copy(parts: &[&[u8]]) -> Option<Vec<u8>> {
    let mut copy = Vec::new();
    copy.try_reserve_exact(parts.iter().map(|part| part.len()).sum()).ok()?;
    parts.iter().for_each(|part| copy.extend_from_slice(part));
    Some(copy)
}

impl Numbering {
    /// The number of a key. The last one stands for all that come too late.
    fn key(&mut self, vm: &Vm, name: &[u8]) -> Option<usize> {
        let known = self.keys.iter().position(|key| key.name == name);
        known.or_else(|| self.add_key(vm, name))
    }

    #[cold]
    fn add_key(&mut self, vm: &Vm, name: &[u8]) -> Option<usize> {
        let (number, last) = (self.keys.len(), LabelValues::default().len() - 1);
        if number > last {
            return Some(last);
        }
        let name = try_copy(&[if number == last { OTHER_VALUES.as_bytes() } else { name }])?;
        self.keys.try_reserve(1).ok()?;
        let mut key = Key { name, values: FxHashMap::default(), counts: Vec::new() };
        key.add_value(vm, number, OTHER_VALUES.as_bytes())?;
        self.keys.push(key);
        Some(number)
    }

    fn values(&self, set: u32) -> LabelValues {
        self.sets.get((set as usize).wrapping_sub(1)).copied().unwrap_or_default()
    }

    /// Gives the VM the set in which `key` has `value`, and returns the value that it really got.
    fn change(&mut self, vm: &Vm, key: usize, value: u16) -> u16 {
        let mut values = self.values(vm.label_set());
        values[key] = value;
        let known =
            if values == LabelValues::default() { Some(&0) } else { self.numbers.get(&values) };
        let number = known.copied().unwrap_or_else(|| self.add_nearest_set(vm, &mut values));
        vm.publish_label_set(number);
        values[key]
    }

    /// Numbers a new set. Past the limit, the keys that have most values lose theirs first.
    #[cold]
    fn add_nearest_set(&mut self, vm: &Vm, values: &mut LabelValues) -> u32 {
        let mut limit = if values.contains(&OTHER) { 2 * MOST_SETS } else { MOST_SETS };
        loop {
            let known = self.numbers.get(values).copied();
            if let Some(number) = known.or_else(|| self.add_set(vm, *values, limit)) {
                return number;
            }
            let exact = self.keys.iter().zip(&mut *values).filter(|(_, value)| **value > OTHER);
            match exact.max_by_key(|(key, _)| key.counts.len()) {
                Some((_, value)) => (*value, limit) = (OTHER, 2 * MOST_SETS),
                None if limit != usize::MAX => limit = usize::MAX,
                None => return vm.lose_label().unwrap_or(0),
            }
        }
    }

    fn add_set(&mut self, vm: &Vm, values: LabelValues, limit: usize) -> Option<u32> {
        let has_room = self.sets.len() < limit && self.sets.try_reserve(1).is_ok();
        (has_room && self.numbers.try_reserve(1).is_ok()).then_some(())?;
        let (mut locked, number) = (vm.lock_for_label(), self.sets.len() as u32 + 1);
        let at = locked.try_add(Tier::Code, [Offset::NONE; 2], 0, |set: &LabelSet, _| {
            set.vm.set(vm.entry.at.0);
            set.number.set(number);
            set.values.iter().zip(values).for_each(|(field, value)| field.set(value.into()));
        })?;
        locked.attach(vm.entry.at, Attachment::Label(at), at);
        self.sets.push(values);
        self.numbers.insert(values, number);
        Some(number)
    }
}

impl Key {
    /// The number of a value of the key with this `number`, unless there is no room for it.
    fn value(&mut self, vm: &Vm, number: usize, value: &[u8]) -> Option<u16> {
        let known = self.values.get(value).copied();
        known.or_else(|| {
            (self.counts.len() <= MOST_VALUES).then(|| self.add_value(vm, number, value))?
        })
    }

    #[cold]
    fn add_value(&mut self, vm: &Vm, key: usize, value: &[u8]) -> Option<u16> {
        let (text, copy) = (try_copy(&[&self.name, value])?, try_copy(&[value])?);
        self.values.try_reserve(1).and(self.counts.try_reserve(1)).ok()?;
        let (mut locked, number) = (vm.lock_for_label(), OTHER + self.counts.len() as u16);
        let (arena, owner) = (locked.arena, vm.entry.at);
        let at =
            locked.try_add(Tier::Code, [Offset::NONE; 2], text.len(), |pair: &LabelPair, at| {
                pair.vm.set(owner.0);
                pair.key.set(key as u32);
                pair.value.set(number.into());
                pair.key_bytes.set(self.name.len() as u32);
                arena.set_bytes::<LabelPair>(at, &text);
            })?;
        locked.attach(owner, Attachment::Label(at), at);
        // Without memory to attach it, the entry has died at once.
        self.counts
            .push(&arena.entry::<LabelPair>(locked.attached(owner, Attachment::Label(at))?)?.count);
        self.values.insert(copy, number);
        Some(number)
    }
}
