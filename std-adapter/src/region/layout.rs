//! What a region holds: its header, and the entries in its arenas.
//!
//! Each arena has two [journals](opscope_core::journal). The *roster* lists the [`Seat`]s, and the
//! sampler reads it. The other lists all further entries, and the writer reads it. An entry joins
//! its journal once when it is born and once more when it dies, and its memory is used again only
//! after the recorder has acknowledged that death.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use crossbeam_utils::CachePadded;
use opscope_core::journal::{Gate, Journal, Link, Published, Settings};
use opscope_core::ring::{Ends, Word};
use opscope_core::{Counter, Probe, Space};
use opscope_format::record;

use super::bell::Bell;

/// Names this file's layout, on which both sides must agree. Raise its first part with any change.
#[cfg(target_os = "linux")]
pub(crate) const LAYOUT: u32 = 0x6f70_0200 | usize::BITS;
/// How many arenas a region has. Threads take them in turn, so that they rarely share a lock.
pub(crate) const SHARDS: usize = 16;
/// The offset and the size of an arena's first extent. It is a whole number of pages everywhere.
pub(crate) const FIRST_EXTENT: u32 = 64 << 10;
/// An arena's offsets lie below this.
pub(crate) const ARENA_END: u32 = 1 << 30;
/// The most entries in one journal, dead ones included.
pub(crate) const MOST_ENTRIES: usize = 1 << 21;

/// A place in an arena, in bytes. The default, 0, is nowhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Offset(pub(crate) u32);

impl Offset {
    pub(crate) const NONE: Self = Self(0);
}

/// A type that may lie in a region.
///
/// # Safety
///
/// It consists of atomic integers and padding alone, so that any bytes are a valid value, and the
/// other side may change them at any time.
pub(crate) unsafe trait Plain: Sync {}

macro_rules! plain {
    ($($type:ty),*) => {$(
        // SAFETY: each of these types has only atomic integers in it.
        unsafe impl Plain for $type {}
    )*};
}
plain!(Header, Entry, Link, Word, Counter, Number<u32>, Number<u64>);

/// An integer that is read and written without ordering: a journal or a lock orders it.
#[repr(transparent)]
pub(crate) struct Number<T: HasAtomic>(T::Atomic);

pub(crate) trait HasAtomic {
    type Atomic: Sync;
}

macro_rules! numbers {
    ($($type:ty: $atomic:ty),*) => {$(
        impl HasAtomic for $type {
            type Atomic = $atomic;
        }

        impl Number<$type> {
            #[inline]
            pub(crate) fn get(&self) -> $type {
                self.0.load(Ordering::Relaxed)
            }

            #[inline]
            pub(crate) fn set(&self, value: $type) {
                self.0.store(value, Ordering::Relaxed);
            }
        }
    )*};
}
numbers!(u32: AtomicU32, u64: AtomicU64);

impl Number<u32> {
    #[inline]
    pub(crate) fn offset(&self) -> Offset {
        Offset(self.get())
    }

    /// Adds one. Any thread may.
    pub(crate) fn increment(&self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }

    /// Returns the value, and leaves 0.
    pub(crate) fn take(&self) -> u32 {
        if self.get() == 0 { 0 } else { self.0.swap(0, Ordering::Relaxed) }
    }
}

bitflags::bitflags! {
    /// What the recording in progress asks of the VMs.
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub(crate) struct Wants: u32 {
        const RECORDING = 1;
        const STACKS = 2;
        const COUNTS = 4;
        const GC = 8;
    }
}

/// The start of a region. All bits zero is the header of an empty one that nothing records.
#[repr(C)]
pub(crate) struct Header {
    /// [`LAYOUT`], in a region that a recorder may attach to. Every release keeps it first.
    pub(crate) layout: Number<u32>,
    /// How such a recorder becomes the reader of each arena's two journals.
    pub(crate) gates: [CachePadded<Gate>; SHARDS],
    pub(crate) rosters: CachePadded<[Journal; SHARDS]>,
    pub(crate) journals: CachePadded<[Journal; SHARDS]>,
    /// The offset of each arena's [`WalkRing`], once it has one.
    pub(crate) walk_rings: [Published; SHARDS],
    /// The bits of [`Wants`].
    pub(crate) settings: Settings,
    /// When the recording began, by [`system::now`](crate::system::now). A forked child inherits
    /// the fields before this one.
    pub(crate) began: Number<u64>,
    /// The thread of a recorder in another process that stands for its life, or 0. The kernel sets
    /// [`Header::RECORDER_GONE`] in it when that process ends.
    pub(crate) recorder: Number<u32>,
    /// Whether the sampler has lowered its rate, and wants the bell rung when a VM gets to work.
    pub(crate) sampler_rests: Number<u32>,
    /// When a VM did, by [`system::now`](crate::system::now), or 0.
    pub(crate) woke: Number<u64>,
    /// Whether the process has called `exit`.
    pub(crate) exiting: Published,
    /// Whether the recorder has done all that the exiting process waits for.
    pub(crate) may_exit: Number<u32>,
    /// Wakes the writer.
    pub(crate) bell: CachePadded<Bell>,
    /// Wakes a program that waits for the recorder.
    pub(crate) reply: Bell,
    /// Grows whenever the recorder gets something done.
    pub(crate) progress: Number<u32>,
    /// How many entries have found no room.
    pub(crate) lost_entries: Number<u32>,
    /// The children that are not recorded, until the recorder takes the number.
    pub(crate) unrecorded_children: Number<u32>,
    /// The children that are not recorded unless they join later, as a started program can.
    pub(crate) announced_children: Number<u32>,
}

impl Header {
    /// What `exiting` and `may_exit` are set to. Unlike 1, it is not likely to be written by accident.
    #[cfg(target_os = "linux")]
    pub(crate) const YES: u32 = u32::from_le_bytes(*b"exit");
    /// Linux's `FUTEX_OWNER_DIED`.
    pub(crate) const RECORDER_GONE: u32 = 1 << 30;

    /// What a recorder on the program's own threads claims the header with. No thread has this id.
    pub(crate) const RECORDER_INSIDE: u32 = Self::RECORDER_GONE - 1;

    /// Whether a recorder has claimed it, and is not gone.
    pub(crate) fn has_recorder(&self) -> bool {
        self.recorder.get() != 0 && !self.recorder_is_gone()
    }

    /// Makes `thread` stand for the recorder, unless there is one. A gate orders all else.
    pub(crate) fn claim(&self, thread: u32) -> bool {
        let if_free = |now| (now == 0 || now & Self::RECORDER_GONE != 0).then_some(thread);
        self.recorder.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, if_free).is_ok()
    }

    /// The part that a forked child inherits.
    #[cfg(target_os = "linux")]
    pub(crate) fn inherited_words(&self) -> &[Number<u32>] {
        let words = std::mem::offset_of!(Self, began) / size_of::<u32>();
        // SAFETY: these bytes of the header are 32-bit atomics and padding, which started as zeros.
        unsafe { std::slice::from_raw_parts(std::ptr::from_ref(self).cast(), words) }
    }

    #[inline]
    pub(crate) fn recorder_is_gone(&self) -> bool {
        self.recorder.get() & Self::RECORDER_GONE != 0
    }
}

/// The start of every entry.
#[repr(C, align(8))]
pub(crate) struct Entry {
    pub(crate) birth: Link,
    pub(crate) death: Link,
    pub(crate) kind: Number<u32>,
    /// Its bytes, with the tail that follows its fields.
    pub(crate) size: Number<u32>,
    /// The entries that it keeps alive. What they are depends on its kind.
    pub(crate) needs: [Number<u32>; 2],
    /// For the program alone: its reference count.
    pub(crate) holders: Number<u32>,
    /// For the program alone: the entry that died next, or the next free block.
    pub(crate) next: Number<u32>,
}

impl Entry {
    /// Entries start at a multiple of this.
    pub(crate) const ALIGNMENT: u32 = 16;
    /// What to add to an entry's offset for the number of its second link.
    pub(crate) const DEATH: u32 = std::mem::offset_of!(Self, death) as u32;
}

/// The fields of one kind of entry.
pub(crate) trait EntryKind: Plain {
    const KIND: Kind;

    fn entry(&self) -> &Entry;

    /// The first or second of the entries that it keeps alive.
    #[inline]
    fn needs(&self, which: usize) -> Offset {
        self.entry().needs[which].offset()
    }
}

macro_rules! entries {
    ($($(#[$doc:meta])* $number:literal $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Kind {
            $($name = $number,)*
        }

        impl Kind {
            pub(crate) fn of(entry: &Entry) -> Option<Self> {
                match entry.kind.get() {
                    $($number => Some(Self::$name),)*
                    _ => None,
                }
            }
        }

        $(
            $(#[$doc])*
            #[repr(C)]
            pub(crate) struct $name {
                entry: Entry,
                $($(#[$field_doc])* pub(crate) $field: $type,)*
            }

            plain!($name);

            impl EntryKind for $name {
                const KIND: Kind = Kind::$name;

                #[inline]
                fn entry(&self) -> &Entry {
                    &self.entry
                }
            }
        )*
    };
}

entries! {
    /// Bytes, in its tail, that are stored once however many entries need them: a source text, the
    /// names of opcodes, or packed code. Packed code needs the blob of its source text.
    1 Blob {
        /// For packed code, the tag of its [`Form`](crate::Form).
        form: Number<u32>,
        hash: [Number<u64>; 2],
    }

    /// A description that only the program's own memory holds.
    2 Lazy {}

    /// A code space. It needs the blob of its opcodes' names, each after two bytes of length.
    3 CodeSpace {
        /// How many native functions it has named.
        natives: Number<u32>,
        space: Space,
    }

    /// A block of code. It needs its space, and the blob or lazy entry that describes it.
    4 Block {
        placed: Placed,
        /// The last epoch that has it, once it has died.
        last_epoch: Number<u64>,
        /// How often a JIT has compiled it.
        compilations: Number<u32>,
    }

    /// The latest change to one opcode of a block.
    5 Patch {
        block: Number<u32>,
        offset: Number<u32>,
        opcode: Number<u32>,
        epoch: Number<u64>,
    }

    /// A VM. It needs its space.
    6 Vm {
        /// The walks that found no room, until the recorder takes the number.
        lost_walks: Number<u32>,
        /// When it was made, which orders the VMs of different arenas.
        made: Number<u64>,
    }

    /// The words that the sampler reads of a VM. It needs that VM, and its space.
    7 Seat {
        /// The system's number for the thread that runs the VM, or 0.
        thread: Number<u32>,
        paused: Number<u32>,
        /// When it joined the recording, and when it left.
        joined: Stamp,
        left: Stamp,
        probe: Probe,
    }

    /// A name, in its tail: of a VM (number 0) or one of its flags, or of a space's native function.
    8 Name {
        owner: Number<u32>,
        number: Number<u32>,
    }

    /// A VM has started or stopped counting.
    9 Counting {
        vm: Number<u32>,
        /// For whom it counts now; see [`Counting::FOR_RECORDING`].
        reasons: Number<u32>,
        time: Number<u64>,
    }

    /// One VM's counters for a block, in its tail. It can outlive the block. It needs that VM, and
    /// the block's description.
    10 Table {
        placed: Placed,
        /// The block, while that lives.
        block: Number<u32>,
        /// 0, or the number of the compilation whose basic blocks the counters are for.
        compilation: Number<u32>,
        /// The blob of those basic blocks, which the table keeps alive.
        jit_blocks: Number<u32>,
    }

    /// The totals, in its tail, that a table had when the recording began.
    11 Baseline {
        table: Number<u32>,
    }

    /// A ring of a VM's GC events, whose words are its tail. It needs that VM.
    12 HeapRing {
        /// The serial number of the recording that it is for.
        serial: Number<u32>,
        ends: Ends,
    }

    /// A ring of walks, whose words are its tail. Any VM of the process may write to it.
    13 WalkRing {
        ends: Ends,
    }

    /// The process's folder and then its arguments, in its tail, each ended by a zero byte.
    14 Process {
        time: Number<u64>,
    }

    /// A key and a value that a VM has used as a label, one after the other in its tail.
    15 LabelPair {
        vm: Number<u32>,
        /// The VM's numbers for the key, and among that key's values for the value.
        key: Number<u32>,
        value: Number<u32>,
        key_bytes: Number<u32>,
        /// How often the VM has set it, and what that was when the recording began.
        count: Counter,
        baseline: Number<u64>,
    }

    /// Labels that a VM has had together.
    16 LabelSet {
        vm: Number<u32>,
        /// What the probe holds meanwhile.
        number: Number<u32>,
        /// Its [`LabelValues`].
        values: [Number<u32>; LABEL_KEYS],
    }
}

/// The keys that a VM's labels can have, and one that stands for any further ones.
const LABEL_KEYS: usize = 17;

/// For each of a VM's keys the number of its value, or 0 if it has none.
pub(crate) type LabelValues = [u16; LABEL_KEYS];

impl LabelPair {
    /// The most bytes in a key, and in a value.
    pub(crate) const MOST_BYTES: usize = 256;
}

impl Seat {
    /// Raises a request, so that the VM's next check finds the settings that have changed.
    pub(crate) fn bring_to_check(&self) {
        self.probe.request(self.probe.requests().wrapping_add(1));
    }
}

impl Counting {
    pub(crate) const FOR_RECORDING: u32 = 1;
    pub(crate) const FOR_QUERY: u32 = 2;
}

impl Patch {
    /// Its record, for the block with this number.
    pub(crate) fn record(&self, space: u32, code: u64) -> record::Patch {
        let (offset, opcode, epoch) = (self.offset.get(), self.opcode.get(), self.epoch.get());
        record::Patch { space, code, offset, opcode, epoch }
    }
}

impl HeapRing {
    /// The most words that one has.
    pub(crate) const MOST_WORDS: usize = 1 << 18;
}

impl WalkRing {
    pub(crate) const WORDS: usize = 1 << 16;
}

/// Where a block lies in its space, and which of its description's functions it is.
#[repr(C)]
pub(crate) struct Placed {
    pub(crate) id: Number<u64>,
    pub(crate) start: Number<u64>,
    pub(crate) length: Number<u64>,
    pub(crate) stride: Number<u32>,
    pub(crate) index: Number<u32>,
}

impl Placed {
    pub(crate) fn copy_from(&self, other: &Self) {
        self.id.set(other.id.get());
        self.start.set(other.start.get());
        self.length.set(other.length.get());
        self.stride.set(other.stride.get());
        self.index.set(other.index.get());
    }
}

/// A moment, as a VM's own thread saw it.
#[repr(C)]
pub(crate) struct Stamp {
    /// By [`system::now`](crate::system::now), or 0 if the stamp is blank.
    pub(crate) time: Number<u64>,
    /// The CPU time of `thread`, in nanoseconds.
    pub(crate) cpu: Number<u64>,
    /// The thread, or 0 if its CPU time is not known.
    pub(crate) thread: Number<u32>,
}

/// The word by which a walk names its VM.
pub(crate) fn walker(shard: usize, vm: Offset) -> usize {
    const { assert!(SHARDS <= Entry::ALIGNMENT as usize) };
    vm.0 as usize | shard
}

/// The inverse of [`walker`].
pub(crate) fn walker_parts(word: usize) -> (usize, Offset) {
    (word % SHARDS, Offset(word as u32 & !(Entry::ALIGNMENT - 1)))
}
