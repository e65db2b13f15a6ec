//! Records: a tag byte, and then the fields in order, in postcard's encoding.
//!
//! ```text
//! tags 1 to 23:  | tag | fields |
//! tags from 24:  | tag | length of the fields | fields |
//! ```
//!
//! A reader skips a record from tag 24 that it does not know, and any fields after those that it
//! knows. So a later release can add both without a new version.
//!
//! Each record names what it is about, so a packet needs no other to be decoded, and a definition
//! may be repeated. Numbers of processes, spaces, VMs, sources and code hold within their run,
//! across its processes. Numbers of stacks and label sets hold within their segment. Times are
//! nanoseconds since the run began. Text is bytes, since a VM's strings need not be UTF-8.

use serde::Deserialize;

pub use crate::field::{Bucket, Ending, Lost, MAX_TEXT, Omitted, Text};
use crate::wire::{self, Bytes, Field, Malformed};

/// The value that stands for all of a label's values past the limit on their number.
pub const OTHER_VALUES: &str = "[other]";

/// The first tag whose records carry their length.
const FIRST_SIZED: u8 = 24;

/// A record. Encoding one kind through this, and not a [`Record`], links only the kinds in use.
pub trait Encode {
    /// Appends the record to `out`.
    fn encode(&self, out: &mut impl Bytes);
}

/// Counts bytes and keeps none.
struct Length(usize);

impl<'a> Extend<&'a u8> for Length {
    #[inline]
    fn extend<I: IntoIterator<Item = &'a u8>>(&mut self, bytes: I) {
        self.0 += bytes.into_iter().count();
    }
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

            impl $(<$life>)? $name $(<$life>)? {
                /// The first byte of the record.
                pub const TAG: u8 = $tag;
            }

            impl $(<$life>)? Encode for $name $(<$life>)? {
                #[inline]
                fn encode(&self, out: &mut impl Bytes) {
                    Self::TAG.put(out);
                    if Self::TAG >= FIRST_SIZED {
                        let mut length = Length(0);
                        $(self.$field.put(&mut length);)*
                        length.0.put(out);
                    }
                    $(self.$field.put(out);)*
                }
            }
        )*

        /// Any record.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Record<'a> {
            $($(#[$doc])* $name($name $(<$life>)?),)*
            /// A record from a later release, with its tag and its fields.
            Unknown(u8, Text<'a>),
        }

        impl<'a> Record<'a> {
            /// Takes the next record from the front of a packet's payload.
            pub fn decode(payload: &mut &'a [u8]) -> Result<Self, Malformed> {
                let tag: u8 = wire::take(payload)?;
                let mut sized: Text<'a>;
                let fields = if tag >= FIRST_SIZED {
                    sized = wire::take(payload)?;
                    &mut sized.0
                } else {
                    payload
                };
                match tag {
                    $($tag => wire::take(fields).map(Self::$name),)*
                    _ if tag >= FIRST_SIZED => Ok(Self::Unknown(tag, Text(fields))),
                    _ => Err(Malformed),
                }
            }
        }

        impl Encode for Record<'_> {
            fn encode(&self, out: &mut impl Bytes) {
                match self {
                    $(Self::$name(record) => record.encode(out),)*
                    Self::Unknown(tag, fields) => (*tag, *fields).put(out),
                }
            }
        }
    };
}

records! {
    /// A run begins. A merged recording has several, one after another.
    1 Begin<'a> {
        /// Whether this only repeats the beginning, for a later segment or a capture begun midway.
        repeat: bool,
        /// When it is sent.
        time: u64,
        /// The sampling rate asked for, or 0 if sampling is off.
        hz: u32,
        /// Whether the run tells waiting from running. [`Ticks`] do so in host code only.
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
        /// The time, in nanoseconds since the run began.
        time: u64,
    }

    /// The run is over, and all of it has been written.
    3 End {
        /// The time, in nanoseconds since the run began.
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
        /// Its number, which is the epoch that registered it.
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
        /// Its [`File`]. If there is none with this number, it numbers the [`Source`] itself.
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

    /// An instruction has another opcode from an epoch on.
    12 Patch {
        /// Its code space.
        space: u32,
        /// Its block.
        code: u64,
        /// Its offset.
        offset: u32,
        /// The new opcode.
        opcode: u32,
        /// The first epoch that has it.
        epoch: u64,
    }

    /// A block is gone.
    13 Retire {
        /// Its code space.
        space: u32,
        /// The block.
        code: u64,
        /// The last epoch that has it.
        epoch: u64,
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

    /// Consecutive ticks of a VM; see [`TickReader`](crate::TickReader).
    16 Ticks<'a> {
        /// The VM.
        vm: u32,
        /// The number of the first, counting the VM's recorded ticks from 0.
        first: u64,
        /// The packed ticks.
        #[serde(borrow)]
        packed: Text<'a>,
    }

    /// Walks of a VM, after the ticks that they answer; see [`WalkReader`](crate::WalkReader).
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
        /// The time, in nanoseconds since the run began.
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

    /// Whole GC events of a VM; see [`HeapWords`](crate::HeapWords).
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

    /// A segment begins. This is the first record of a packet that is marked as opening one, and a
    /// [`Begin`] follows it. A segment repeats every definition that it refers to, except source
    /// text, so that it can be read alone.
    24 Segment {
        /// Its number in the run, from 0.
        number: u32,
        /// The time, in nanoseconds since the run began.
        time: u64,
        /// The run's base sampling rate, or 0 if sampling is off.
        hz: u32,
    }

    /// A process joins the run.
    25 Process<'a> {
        /// Its number in records. A process id can be used again; this is not.
        process: u32,
        /// The number of the process that started it, if that one is recorded.
        parent: Option<u32>,
        /// Its process id.
        pid: u32,
        /// The time, in nanoseconds since the run began.
        time: u64,
        /// Its working directory.
        #[serde(borrow)]
        folder: Text<'a>,
        /// Its arguments, separated by zero bytes.
        #[serde(borrow)]
        command: Text<'a>,
    }

    /// Tells which process a VM is in.
    26 VmProcess {
        /// The VM.
        vm: u32,
        /// The number of the [`Process`].
        process: u32,
    }

    /// A process leaves the run.
    27 ProcessEnd {
        /// The number of the [`Process`].
        process: u32,
        /// The time, in nanoseconds since the run began.
        time: u64,
        /// How it left.
        ending: Ending,
    }

    /// Children or started programs that are not in the recording, to add to those before.
    28 Unrecorded {
        /// The process that started them.
        process: u32,
        /// How many they are.
        children: u64,
    }

    /// A VM thread's use of the CPU since its last such record.
    29 ThreadTime {
        /// The number of the [`Process`].
        process: u32,
        /// The thread, within its process.
        thread: u32,
        /// The time, in nanoseconds since the run began.
        time: u64,
        /// Its nanoseconds on a CPU, or `None` if they could not be read.
        cpu: Option<u64>,
        /// Its nanoseconds in the run queue, or `None` if they could not be read.
        preempted: Option<u64>,
    }

    /// The tick calls so far, in a run that is ticked by hand with no declared rate. The rate in
    /// [`Begin`] is then nominal, and the base period is `time / rounds` of the last such record.
    30 Rounds {
        /// The time, in nanoseconds since the run began.
        time: u64,
        /// How many calls there have been.
        rounds: u64,
    }

    /// A file that code was loaded from.
    31 File<'a> {
        /// The number by which [`Code`] refers to it. Files and texts share one series of numbers.
        source: u32,
        /// The number of the [`Source`] pieces with its text.
        text: Option<u32>,
        /// The XXH3-128 hash of its text.
        hash: Option<[u8; 16]>,
        /// Its real path at the time of loading.
        #[serde(borrow)]
        path: Option<Text<'a>>,
        /// Why its text was left out, if it was.
        omitted: Option<Omitted>,
    }

    /// Consecutive ticks of a VM, as in [`Ticks`], each with its thread's status, its period and
    /// its labels; see [`TickReader::samples`](crate::TickReader::samples).
    32 Samples<'a> {
        /// The VM.
        vm: u32,
        /// The number of the first, counting the VM's recorded ticks from 0.
        first: u64,
        /// The packed ticks.
        #[serde(borrow)]
        packed: Text<'a>,
    }

    /// Defines stacks with consecutive numbers, for all VMs; see `StackReader`.
    33 Stacks<'a> {
        /// The number of the first. Stack 0 is the empty stack, and is never defined.
        first: u32,
        /// The packed stacks.
        #[serde(borrow)]
        packed: Text<'a>,
    }

    /// Walks of a VM as numbers of [`Stacks`], after the ticks that they answer; see
    /// [`AnswerReader`](crate::AnswerReader).
    34 StackWalks<'a> {
        /// The VM.
        vm: u32,
        /// The packed answers.
        #[serde(borrow)]
        packed: Text<'a>,
    }

    /// One pair of a label set.
    35 Label<'a> {
        /// The number by which samples refer to the set, from 1.
        set: u32,
        /// The key, which a set has once.
        #[serde(borrow)]
        key: Text<'a>,
        /// Its value.
        #[serde(borrow)]
        value: Text<'a>,
    }

    /// Increases of counters, to add to all before; see [`CountReader`](crate::CountReader).
    36 Counts<'a> {
        /// The VM that counted.
        vm: u32,
        /// The block of code, in the VM's space.
        code: u64,
        /// 0 for the counters that the instructions name, or else a compilation.
        table: u32,
        /// The packed increases.
        #[serde(borrow)]
        packed: Text<'a>,
    }

    /// How often a VM has set each label since its last such record, to add to all before. The
    /// batch is that of [`Counts`], and each counter is the number of a label set with one pair.
    37 LabelCounts<'a> {
        /// The VM.
        vm: u32,
        /// The time, in nanoseconds since the run began.
        time: u64,
        /// The packed increases.
        #[serde(borrow)]
        packed: Text<'a>,
    }

    /// The run's oldest segments are dropped to bound its file, so that a missing beginning is no
    /// damage. Each segment of such a run has this record.
    38 Bounded {
        /// The most bytes that the file may take.
        bytes: u64,
    }

    /// The run is a window that was saved from a longer one. Samples outside the window are
    /// leftovers, which a reader leaves out. Each segment of such a run has this after its [`Begin`].
    39 Window {
        /// Its start, in nanoseconds since the run began.
        from: u64,
        /// Its end, or `u64::MAX` for that of the run.
        to: u64,
    }
}
