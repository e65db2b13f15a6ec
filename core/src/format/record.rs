//! Records: a tag byte, and then the fields in order, in postcard's encoding.
//!
//! Each record names what it is about, so a frame needs no other to be decoded, and a definition
//! may be repeated. Numbers of spaces, VMs, sources and code hold within their run. Times are
//! nanoseconds since the run began. Text is bytes, since a VM's strings need not be UTF-8.

use serde::Deserialize;

use super::field::Field;
use super::wire::{self, Bytes, Malformed};
use crate::State;

/// The longest name, path or instruction text, in bytes. A writer cuts a longer one.
pub const MAX_TEXT: usize = 4096;

/// A byte string in a record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Text<'a>(pub &'a [u8]);

impl<'a> Text<'a> {
    /// `bytes`, cut at [`MAX_TEXT`].
    pub fn limited(bytes: &'a [u8]) -> Self {
        Self(bytes.get(..MAX_TEXT).unwrap_or(bytes))
    }
}

/// One kind of record. Encoding through this, not [`Record`], links only the kinds in use.
pub trait Encode {
    /// The byte before its fields.
    const TAG: u8;

    /// Appends the record to `out`.
    fn encode(&self, out: &mut impl Bytes);
}

macro_rules! records {
    ($($(#[$doc:meta])* $tag:literal $name:ident $(<$life:lifetime>)? {
        $($(#[$field_doc:meta])* $field:ident: $type:ty,)*
    })*) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
            pub struct $name $(<$life>)? {
                $($(#[$field_doc])* pub $field: $type,)*
            }

            impl $(<$life>)? Encode for $name $(<$life>)? {
                const TAG: u8 = $tag;

                #[inline]
                fn encode(&self, out: &mut impl Bytes) {
                    Self::TAG.put(out);
                    $(self.$field.put(out);)*
                }
            }
        )*

        /// Any record.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Record<'a> {
            $($(#[$doc])* $name($name $(<$life>)?),)*
        }

        impl<'a> Record<'a> {
            /// Takes the next record from the front of a frame's payload.
            pub fn decode(payload: &mut &'a [u8]) -> Result<Self, Malformed> {
                match wire::take::<u8>(payload)? {
                    $($tag => wire::take(payload).map(Self::$name),)*
                    _ => Err(Malformed),
                }
            }

            /// Appends the record to `out`.
            pub fn encode(&self, out: &mut impl Bytes) {
                match self {
                    $(Self::$name(record) => record.encode(out),)*
                }
            }
        }
    };
}

/// What a [`Tally`] counts. Each tick is in one of `Idle` and `State` and in one `Flag`; the
/// others break the running ticks down further, as far as the sender can.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
pub enum Bucket {
    /// Ticks that found the VM idle.
    Idle,
    /// Ticks that found it in this state.
    State(State),
    /// Ticks whose highest flag was this one, or 0 for none.
    Flag(u8),
    /// Ticks in this opcode, interpreted or compiled.
    Opcode(u32),
    /// Ticks in a helper of this opcode.
    Helper(u32),
    /// Ticks at one instruction.
    Instruction {
        /// Its block.
        code: u64,
        /// Its offset.
        offset: u32,
        /// The VM's state.
        state: State,
    },
    /// Running ticks whose code is not known.
    Unattributed,
    /// Ticks that were due and not taken.
    Missed,
}

/// What a [`Gap`] counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Lost {
    /// Ticks, which count as missed: those that had no room, and those due after the last one.
    Ticks,
    /// Walks, whose ticks keep their leaf.
    Walks,
    /// GC events. These repeat the gap events in the trace, and add any at its very end.
    HeapEvents,
    /// Registrations and patches. Samples in that code are unattributed, and its counts are lost.
    Code,
}

records! {
    /// A run begins. A merged recording has several, one after another.
    1 Begin<'a> {
        /// Whether this only repeats the beginning, for a capture that starts midway.
        repeat: bool,
        /// When it is sent.
        time: u64,
        /// The sampling rate asked for, or 0 if sampling is off.
        hz: u32,
        /// Whether the run tells waiting from the rest of host time.
        waiting: bool,
        /// When the run began, in nanoseconds since 1970, or 0 if that is not known.
        unix_time: u64,
        /// The process id, or 0.
        process: u32,
        /// The program's name.
        #[serde(borrow)]
        program: Text<'a>,
    }

    /// The run has lasted until now.
    2 Clock {
        /// When.
        time: u64,
    }

    /// The run is over, and all of it has been written.
    3 End {
        /// When.
        time: u64,
        /// The CPU time of the sampling thread, where that is known.
        sampler_cpu: Option<u64>,
        /// The CPU time of the writing thread, where that is known.
        writer_cpu: Option<u64>,
    }

    /// A VM. A later record for the same VM renames it.
    4 Vm<'a> {
        /// Its number.
        vm: u32,
        /// The space of the code that it runs.
        space: u32,
        /// Its name, which other VMs may have too.
        #[serde(borrow)]
        name: Text<'a>,
    }

    /// Names an opcode.
    5 Opcode<'a> {
        /// Its code space.
        space: u32,
        /// Its number.
        opcode: u32,
        /// Its name.
        #[serde(borrow)]
        name: Text<'a>,
    }

    /// Names a flag.
    6 FlagName<'a> {
        /// Its VM.
        vm: u32,
        /// Its number, from 1 to 32.
        flag: u8,
        /// Its name.
        #[serde(borrow)]
        name: Text<'a>,
    }

    /// Names a native function or a helper, as it appears in walks.
    7 Native<'a> {
        /// Its code space.
        space: u32,
        /// Its number.
        id: u32,
        /// Its name.
        #[serde(borrow)]
        name: Text<'a>,
    }

    /// A piece of a source text.
    8 Source<'a> {
        /// The text's number.
        source: u32,
        /// Where the piece starts in it. Pieces come in order.
        at: u32,
        /// The piece.
        #[serde(borrow)]
        bytes: Text<'a>,
    }

    /// A block of code. It comes before the ticks, walks, sites and counts in it, unless a capture
    /// began midway. A writer may leave out blocks that nothing refers to, except while counting.
    9 Code<'a> {
        /// Its code space.
        space: u32,
        /// Its number, which is the generation that registered it.
        code: u64,
        /// Its first location.
        start: u64,
        /// How many locations it has.
        length: u64,
        /// The locations to a unit of offset: a location's offset is `(location - start) / stride`.
        stride: u32,
        /// How many instructions it has, so that a lost one shows.
        instructions: u32,
        /// The function's name, or `None` for the top level of a script.
        #[serde(borrow)]
        name: Option<Text<'a>>,
        /// Its file.
        #[serde(borrow)]
        file: Option<Text<'a>>,
        /// The first line of its definition, or 0.
        line: u32,
        /// The last line of its definition, or 0 for the end of the source.
        last_line: u32,
        /// The text of its whole file.
        source: Option<u32>,
    }

    /// An instruction. It reaches to the next one's offset; they come in rising order.
    10 Instruction<'a> {
        /// Its code space.
        space: u32,
        /// Its block.
        code: u64,
        /// Its offset.
        offset: u32,
        /// Its opcode, until a patch.
        opcode: u32,
        /// Its source line, or 0.
        line: u32,
        /// How many [`Edge`] records give its successors. `None` means the next instruction.
        edges: Option<u32>,
        /// Whether the choice among its successors is a branch of the source program.
        branch: bool,
        /// The counter of its executions. Without one, it ran as often as the instruction before
        /// it, less that one's throws.
        counter: Option<u32>,
        /// The counter of the executions that an error left.
        throws: Option<u32>,
        /// Its operands.
        #[serde(borrow)]
        text: Text<'a>,
    }

    /// A successor of an instruction.
    11 Edge {
        /// Its code space.
        space: u32,
        /// Its block.
        code: u64,
        /// The instruction's offset.
        from: u32,
        /// Which of the instruction's successors this is, from 0.
        index: u32,
        /// The successor's offset.
        to: u32,
        /// The counter of the times that control went this way. One successor may go without: it
        /// gets the executions that neither threw nor went another way.
        counter: Option<u32>,
    }

    /// An instruction has another opcode from a generation on.
    12 Patch {
        /// Its code space.
        space: u32,
        /// Its block.
        code: u64,
        /// Its offset.
        offset: u32,
        /// The new opcode.
        opcode: u32,
        /// The first generation that has it.
        generation: u64,
    }

    /// A block is gone.
    13 Retire {
        /// Its code space.
        space: u32,
        /// The block.
        code: u64,
        /// The last generation that has it.
        generation: u64,
    }

    /// A basic block of machine code compiled from a block of code. Its hits are the counter with
    /// its number in the compilation's table.
    14 JitBlock<'a> {
        /// Its code space.
        space: u32,
        /// The block of code.
        code: u64,
        /// Which compilation of that code it is in, from 1.
        compilation: u32,
        /// Its number in the compilation.
        id: u32,
        /// The offset of its first instruction.
        offset: u32,
        /// Its machine code, as text.
        #[serde(borrow)]
        text: Text<'a>,
    }

    /// A successor of a [`JitBlock`].
    15 JitEdge {
        /// Its code space.
        space: u32,
        /// The block of code.
        code: u64,
        /// The compilation.
        compilation: u32,
        /// The basic block's number.
        from: u32,
        /// Its successor's number.
        to: u32,
    }

    /// Consecutive ticks of a VM; see [`TickReader`](super::TickReader).
    16 Ticks<'a> {
        /// The VM.
        vm: u32,
        /// The number of the first, counting the VM's recorded ticks from 0.
        first: u64,
        /// The packed ticks.
        #[serde(borrow)]
        packed: Text<'a>,
    }

    /// Walks of a VM, after the ticks that they answer; see [`WalkReader`](super::WalkReader).
    17 Walks<'a> {
        /// The VM.
        vm: u32,
        /// The packed walks.
        #[serde(borrow)]
        packed: Text<'a>,
    }

    /// Ticks that the sender counted itself, to add to those before.
    18 Tally {
        /// The VM.
        vm: u32,
        /// What the ticks have in common.
        bucket: Bucket,
        /// How many there were.
        ticks: u32,
    }

    /// A VM starts or stops counting instructions.
    19 Counting {
        /// The VM.
        vm: u32,
        /// Whether it counts from now on.
        on: bool,
        /// When.
        time: u64,
    }

    /// A counter's total in this run so far, in place of any before. One never sent is zero.
    20 Count {
        /// The VM that counted.
        vm: u32,
        /// The block of code, in the VM's space.
        code: u64,
        /// 0 for the counters that the instructions name, or else a compilation.
        table: u32,
        /// Which counter.
        counter: u32,
        /// Its total.
        total: u64,
    }

    /// Whole GC events of a VM; see [`HeapWords`](super::HeapWords).
    21 Heap<'a> {
        /// The VM.
        vm: u32,
        /// The words without their addresses.
        #[serde(borrow)]
        shapes: Text<'a>,
        /// The addresses.
        #[serde(borrow)]
        addresses: Text<'a>,
    }

    /// A hardware or kernel counter, to add to any other of its name.
    22 Measurement<'a> {
        /// The event's name, such as `page_faults`.
        #[serde(borrow)]
        event: Text<'a>,
        /// Its count, or `None` if it was not measured.
        value: Option<u64>,
        /// Whether the count is scaled up from part of the time.
        scaled: bool,
        /// Why it was not measured and what would help, or nothing.
        #[serde(borrow)]
        reason: Text<'a>,
    }

    /// Something did not fit, to add to what was lost before.
    23 Gap {
        /// The VM, or the code space for [`Lost::Code`].
        of: u32,
        /// What.
        lost: Lost,
        /// How many.
        count: u64,
    }
}
