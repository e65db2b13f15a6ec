//! What a collector can tell.

/// How the trace learns that an object has died.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deaths {
    /// Every death has an [`Event::Free`].
    Explicit,
    /// A nursery object that is not promoted or moved during a minor collection is dead at its
    /// end. Other deaths have an [`Event::Free`].
    NurserySwept,
    /// The trace has no objects, only pauses and [`Event::Total`].
    Untraced,
}

/// Where an object is first seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Birth {
    /// It is allocated in the young generation.
    Nursery,
    /// It is allocated in the old generation, or in a heap without generations.
    Tenured,
    /// The census at the start of the trace finds it in the young generation.
    FoundInNursery,
    /// The census finds it elsewhere.
    FoundTenured,
}

/// One event of a GC trace. Times are nanoseconds since the recording began; sizes are bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event<'a> {
    /// The trace starts. Its kinds follow, and then a census of the objects that already exist.
    Start {
        /// How deaths are told.
        deaths: Deaths,
        /// When.
        time: u64,
    },
    /// Names a kind of allocation, such as "table".
    Kind {
        /// Its number in other events.
        kind: u8,
        /// The size of its objects, or 0 if that varies.
        size: u64,
        /// Its name.
        name: &'a [u8],
    },
    /// An object appears. The last [`Event::Site`] allocated it, unless a census found it.
    Allocate {
        /// Its address, which names it until it moves or dies.
        address: u64,
        /// Its kind.
        kind: u8,
        /// Its size.
        size: u64,
        /// Its generation.
        birth: Birth,
    },
    /// An object, with the memory that it owns, has a new size.
    Resize {
        /// The object.
        address: u64,
        /// Its size now.
        size: u64,
    },
    /// An object dies. A group with that address is forgotten too.
    Free {
        /// The object.
        address: u64,
    },
    /// An object enters the old generation.
    Promote {
        /// Where it was.
        from: u64,
        /// Where it is: the same place, if the collector does not move objects.
        to: u64,
    },
    /// An object moves within its generation, as in a compaction.
    Move {
        /// Where it was.
        from: u64,
        /// Where it is.
        to: u64,
    },
    /// Describes a class, once, before its first group.
    Class {
        /// Its number or address.
        class: u64,
        /// The VM's own flags for it.
        flags: u32,
        /// Whether its objects have a finalizer.
        finalizer: bool,
        /// Its name.
        name: &'a [u8],
    },
    /// Describes a group, which is a type, once, before its first object.
    Group {
        /// Its address.
        group: u64,
        /// Its class.
        class: u64,
        /// The VM's own flags for it.
        flags: u32,
    },
    /// Names a group, usually after its constructor.
    GroupName {
        /// The group.
        group: u64,
        /// Its name.
        name: &'a [u8],
    },
    /// An object gets its type, or another one.
    Object {
        /// The object.
        address: u64,
        /// Its group, or 0 for none.
        group: u64,
    },
    /// An object gets a finalizer, whatever its class says.
    Finalizer {
        /// The object.
        address: u64,
    },
    /// An object's finalizer runs. The object lives until it is freed.
    Finalize {
        /// The object.
        address: u64,
    },
    /// A collection starts. If no pause overlaps it, it is one pause itself.
    CollectionStart {
        /// Whether it covers the whole heap.
        major: bool,
        /// When.
        time: u64,
    },
    /// A collection ends.
    CollectionEnd {
        /// Whether it covered the whole heap.
        major: bool,
        /// When.
        time: u64,
    },
    /// The collector takes over from the program, for an incremental step or whole collections.
    PauseStart {
        /// When.
        time: u64,
    },
    /// The program goes on.
    PauseEnd {
        /// When.
        time: u64,
    },
    /// The size of the whole heap, by the VM's own accounts.
    Total {
        /// The size.
        bytes: u64,
        /// When.
        time: u64,
    },
    /// The size of the memory that belongs to no object, which counts as a kind of its own.
    Unowned {
        /// That kind.
        kind: u8,
        /// Its size now.
        bytes: u64,
    },
    /// The program is over and the VM is about to tear its heap down. The trace ends here.
    End {
        /// When.
        time: u64,
    },
    /// Later allocations come from this location, or from no code if it is 0. The tracer adds it.
    Site {
        /// The location in the VM's code space.
        location: u64,
    },
    /// Later sites belong to this epoch of the code space. The tracer adds it.
    Epoch {
        /// The epoch.
        epoch: u64,
    },
    /// The VM waited for the writer, which is no part of any pause. The adapter adds it.
    Stall {
        /// For how long.
        nanoseconds: u64,
    },
    /// Events did not fit in the ring here. The tracer adds it.
    Gap {
        /// How many.
        events: u64,
    },
}
