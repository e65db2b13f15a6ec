//! The words that a VM shares with the tick, and the VM's handle to them.

use core::cell::Cell;
use core::marker::PhantomData;

use crate::sync::{AtomicU32, AtomicUsize, Claim, Ordering, Role, constructor, fence};
use crate::{Code, ENABLED, Flag, Flags, Origin, Sample, State};

/// The words that one VM shares with the tick. `opscope.h` mirrors this layout.
///
/// Each side writes a cache line of its own, so a tick costs the VM one miss on each.
#[derive(Debug)]
#[repr(C)]
pub struct Probe {
    pub(crate) published: Line<Published>,
    /// How many requests have been raised. Only the tick's side writes it.
    pub(crate) requested: Line<AtomicUsize>,
}

/// The words that only the VM writes.
#[derive(Debug)]
#[repr(C)]
pub(crate) struct Published {
    pub(crate) slot: AtomicUsize,
    /// The value of `requested` when the VM last answered.
    pub(crate) served: AtomicUsize,
    pub(crate) flags: AtomicU32,
    /// The number that an adapter has given the VM's present labels, or 0 for none.
    labels: AtomicU32,
    vm: Role,
}

/// A cache line whose size, unlike `CachePadded`'s, a C header can tell from the word size alone.
#[derive(Debug)]
#[cfg_attr(target_pointer_width = "64", repr(C, align(128)))]
#[cfg_attr(not(target_pointer_width = "64"), repr(C, align(32)))]
pub(crate) struct Line<T>(pub(crate) T);

impl Probe {
    constructor! {
        /// The probe of an idle VM.
        pub fn new() -> Self {
            Self {
                published: Line(Published {
                    slot: AtomicUsize::new(Sample::IDLE.word()),
                    served: AtomicUsize::new(0),
                    flags: AtomicU32::new(Flags::INITIAL.0),
                    labels: AtomicU32::new(0),
                    vm: Role::new(),
                }),
                requested: Line(AtomicUsize::new(0)),
            }
        }
    }

    /// The VM's handle, or `None` while one exists.
    pub fn vm(&self) -> Option<Vm<'_>> {
        let _claim = self.published.0.vm.claim()?;
        Some(Vm { probe: self, _claim, _not_sync: PhantomData })
    }
}

/// For an adapter that keeps probes in memory of its own.
#[doc(hidden)]
impl Probe {
    /// A handle, also if one exists. Two that write at once garble a profile, but never memory.
    pub fn vm_unchecked(&self) -> Vm<'_> {
        Vm { probe: self, _claim: self.published.0.vm.seize(), _not_sync: PhantomData }
    }

    /// Makes a probe whose bits are all zero that of an idle VM.
    pub fn reset(&self) {
        self.published.0.flags.store(Flags::INITIAL.0, Ordering::Relaxed);
    }

    /// Whether the VM is idle, which needs no epoch to tell.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.published.0.slot.load(Ordering::Relaxed) == Sample::IDLE.word()
    }

    /// The VM's flags.
    #[inline]
    pub fn flags(&self) -> Flags {
        Flags(self.published.0.flags.load(Ordering::Relaxed))
    }

    /// The number of the VM's label set.
    #[inline]
    pub fn label_set(&self) -> u32 {
        // Acquire: pairs with `Vm::publish_label_set`.
        self.published.0.labels.load(Ordering::Acquire)
    }

    /// The number of the last request that the VM has answered.
    #[inline]
    pub fn answered(&self) -> usize {
        self.published.0.served.load(Ordering::Relaxed)
    }
}

impl Default for Probe {
    fn default() -> Self {
        Self::new()
    }
}

/// The only writer of a [`Probe`]'s slot and flags: `Send`, but not `Sync`.
///
/// Every method is wait-free: a few loads and stores, and no call.
#[derive(Debug)]
pub struct Vm<'a> {
    pub(crate) probe: &'a Probe,
    _claim: Claim<'a>,
    _not_sync: PhantomData<Cell<()>>,
}

impl Vm<'_> {
    /// Starts running `code`. The guard publishes in it, and restores the slot when dropped.
    #[inline]
    pub fn call(&self, code: &Code) -> Call<'_> {
        Call { origin: self.enter(code), restore: self.guard() }
    }

    /// Marks the time until the guard drops as spent in native code that this instruction called.
    #[inline]
    pub fn host_call(&self) -> Restore<'_> {
        self.mark(State::Host)
    }

    /// Marks the time until the guard drops as spent in the runtime, for this instruction.
    #[inline]
    pub fn helper_call(&self) -> Restore<'_> {
        self.mark(State::Helper)
    }

    /// [`Vm::call`] without the guard, for tail calls and `longjmp`.
    ///
    /// The fence in here is what ties samples to `code`, so a VM calls this on its own thread
    /// before it publishes in a block, also one that another VM registered.
    #[inline]
    pub fn enter(&self, code: &Code) -> Origin {
        if ENABLED {
            fence(Ordering::Release);
        }
        code.origin
    }

    /// Stores `sample` in the slot. It also restores one from [`Vm::save`].
    #[inline]
    pub fn publish(&self, sample: Sample) {
        publish(self.slot(), sample);
    }

    /// The sample in the slot.
    #[inline]
    pub fn save(&self) -> Sample {
        if ENABLED { Sample::from_word(self.slot().load(Ordering::Relaxed)) } else { Sample::IDLE }
    }

    /// Where generated code stores a [`Sample::word`], with one plain store.
    pub fn slot_address(&self) -> *mut usize {
        core::ptr::from_ref(self.slot()).cast_mut().cast()
    }

    /// The flags now.
    #[inline]
    pub fn flags(&self) -> Flags {
        if ENABLED { self.probe.flags() } else { Flags::INITIAL }
    }

    /// Sets `flag`.
    #[inline]
    pub fn set_flag(&self, flag: Flag) {
        self.put_flag(flag, true);
    }

    /// Clears `flag`.
    #[inline]
    pub fn clear_flag(&self, flag: Flag) {
        self.put_flag(flag, false);
    }

    /// Sets `flag` until the guard drops, and then puts it back as it was.
    #[inline]
    pub fn scoped_flag(&self, flag: Flag) -> ScopedFlag<'_> {
        let was_set = self.flags().contains(flag);
        self.set_flag(flag);
        ScopedFlag { vm: self, flag, was_set }
    }

    /// Where generated code changes a [`Flag::mask`], with a plain load and store.
    pub fn flags_address(&self) -> *mut u32 {
        core::ptr::from_ref(&self.probe.published.0.flags).cast_mut().cast()
    }

    /// The number of its label set, for an adapter that has labels.
    #[doc(hidden)]
    #[inline]
    pub fn label_set(&self) -> u32 {
        if ENABLED { self.probe.published.0.labels.load(Ordering::Relaxed) } else { 0 }
    }

    /// Sets that number.
    #[doc(hidden)]
    #[inline]
    pub fn publish_label_set(&self, number: u32) {
        if ENABLED {
            // Release: a tick that sees the number finds the set that it stands for.
            self.probe.published.0.labels.store(number, Ordering::Release);
        }
    }

    #[inline]
    fn put_flag(&self, flag: Flag, set: bool) {
        if ENABLED {
            self.probe.published.0.flags.store(self.flags().with(flag, set).0, Ordering::Relaxed);
        }
    }

    #[inline]
    fn slot(&self) -> &AtomicUsize {
        &self.probe.published.0.slot
    }

    #[inline]
    fn guard(&self) -> Restore<'_> {
        Restore { slot: self.slot(), saved: self.save(), _on_the_vms_thread: PhantomData }
    }

    #[inline]
    fn mark(&self, state: State) -> Restore<'_> {
        let guard = self.guard();
        self.publish(guard.saved.with_state(state));
        guard
    }
}

#[inline]
fn publish(slot: &AtomicUsize, sample: Sample) {
    if ENABLED {
        slot.store(sample.word(), Ordering::Relaxed);
    }
}

/// Puts the slot back as it was when dropped. Leaving the outermost call so publishes idle.
#[derive(Debug)]
#[must_use = "dropping the guard restores the slot"]
pub struct Restore<'a> {
    slot: &'a AtomicUsize,
    saved: Sample,
    _on_the_vms_thread: PhantomData<&'a Cell<()>>,
}

impl Drop for Restore<'_> {
    #[inline]
    fn drop(&mut self) {
        publish(self.slot, self.saved);
    }
}

/// A running block of code; see [`Vm::call`].
#[derive(Debug)]
#[must_use = "dropping the guard restores the slot"]
pub struct Call<'a> {
    origin: Origin,
    restore: Restore<'a>,
}

impl Call<'_> {
    /// Says that the interpreter is at `pc`: one addition and one store.
    #[inline]
    pub fn publish(&self, pc: usize) {
        publish(self.restore.slot, self.origin.sample(pc));
    }
}

/// A flag that is set for a scope; see [`Vm::scoped_flag`].
#[derive(Debug)]
#[must_use = "dropping the guard restores the flag"]
pub struct ScopedFlag<'a> {
    vm: &'a Vm<'a>,
    flag: Flag,
    was_set: bool,
}

impl Drop for ScopedFlag<'_> {
    #[inline]
    fn drop(&mut self) {
        self.vm.put_flag(self.flag, self.was_set);
    }
}
