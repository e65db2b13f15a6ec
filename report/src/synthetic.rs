//! Builds made-up recordings, for tests that need exact values.
//!
//! ```
//! use opscope_format::State;
//! use opscope_report::synthetic::Recording;
//!
//! let mut recording = Recording::new(1000);
//! let main = recording.function("main", "a.lua", 1, &[("CALL", 2)]);
//! let work = recording.function("work", "a.lua", 5, &[("ADD", 6), ("CALL", 7)]);
//! let print = recording.native("print");
//! recording.sample(3, State::Interpreter, &[main.at(0), work.at(0)]);
//! recording.sample(1, State::Host, &[main.at(0), work.at(1), print]);
//! assert_eq!(recording.profile().states.total().samples, 4);
//! ```

use opscope_format::heap::Event;
use opscope_format::record::{self, Encode, Text};
use opscope_format::{
    Answer, AnswerPacker, Encoder, Flags, HeapPacker, SamplePacker, Spot, State, Status,
    TickPacker, Ticked, WalkPacker, Walked,
};

use crate::{Options, Profile};

/// A recording of one run under construction.
#[derive(Clone, Debug)]
pub struct Recording {
    /// The VM that ticks and walks are for; 0 at first.
    pub vm: u32,
    /// The code space of the VMs and functions to come; 0 at first.
    pub space: u32,
    /// The flag word of the ticks to come.
    pub flags: Flags,
    /// The status of the thread in the ticks to come.
    pub status: Status,
    /// How many base periods each of the ticks to come stands for; 1 at first.
    pub period: u32,
    /// The label set of the ticks to come.
    pub labels: u32,
    /// How many ticks are missed before the next.
    pub missed: u64,
    /// The source that the functions to come are in.
    pub source: Option<u32>,
    /// The location of the next function.
    pub location: u64,
    /// The epoch now, which each function advances.
    pub epoch: u64,
    /// When the run began, in nanoseconds since 1970, for the segments to come.
    pub unix_time: u64,
    /// The sampling thread's CPU time, for the end.
    pub sampler_cpu: Option<u64>,
    /// The writing thread's CPU time, for the end.
    pub writer_cpu: Option<u64>,
    hz: u32,
    bytes: Vec<u8>,
    encoder: Encoder,
    /// How many segments it has. With none, ticks and walks go in the records that firmware sends.
    segments: u32,
    opcodes: Vec<String>,
    names: u32,
    /// For each VM, its ticks so far and the periods that they took.
    clocks: Vec<(u64, u64)>,
}

/// A function in a [`Recording`]. An instruction's offset is its index.
#[derive(Clone, Copy, Debug)]
pub struct Code {
    /// Its number in records.
    pub code: u64,
    /// Its first location.
    pub start: u64,
}

impl Code {
    /// The frame of this function at an instruction.
    pub fn at(self, offset: u32) -> Spot {
        spot(State::Interpreter, self.start + u64::from(offset))
    }
}

/// The spot of a state and a location.
pub fn spot(state: State, location: u64) -> Spot {
    Spot::new(state, location)
}

impl Recording {
    /// A run at `hz` that tells waiting, with one VM named `main`.
    pub fn new(hz: u32) -> Self {
        let mut recording = Self::midway(hz, 0);
        recording.segment().add_vm("main");
        recording
    }

    /// The same in the records of version 1, which firmware still sends.
    pub fn version_1(hz: u32) -> Self {
        let mut recording = Self::midway(hz, 0);
        recording.begin(false).add_vm("main");
        recording
    }

    /// Starts a segment. It is for the caller to repeat the definitions.
    pub fn segment(&mut self) -> &mut Self {
        let (number, time, hz) = (self.segments, self.time(), self.hz);
        self.encoder.start_segment(record::Segment { number, time, hz });
        self.segments += 1;
        self.begin(number != 0)
    }

    /// The encoder, for what has no method here.
    pub fn encoder(&mut self) -> &mut Encoder {
        &mut self.encoder
    }

    /// A capture of a serial line with no record yet, whose first packet has the number `sequence`.
    pub fn midway(hz: u32, sequence: u16) -> Self {
        Self {
            vm: 0,
            space: 0,
            flags: Flags::INITIAL,
            status: Status::Unknown,
            period: 1,
            labels: 0,
            missed: 0,
            source: None,
            location: 0x1000,
            epoch: 0,
            unix_time: 0,
            sampler_cpu: None,
            writer_cpu: None,
            hz,
            bytes: Vec::new(),
            encoder: Encoder::midway(sequence),
            segments: 0,
            opcodes: Vec::new(),
            names: 0,
            clocks: Vec::new(),
        }
    }

    /// Adds the run's beginning, or a repeat of it.
    pub fn begin(&mut self, repeat: bool) -> &mut Self {
        let (time, hz, program) = (self.time(), self.hz, Text(b"test"));
        self.record(record::Begin {
            repeat,
            time,
            hz,
            waiting: true,
            unix_time: self.unix_time,
            process: 1,
            program,
        })
    }

    /// Adds any record to the packet under way.
    pub fn record(&mut self, record: impl Encode) -> &mut Self {
        self.encoder.put(record);
        self
    }

    /// Adds a record in a packet that is marked as GC events alone.
    pub fn heap_packet(&mut self, record: record::Heap<'_>) -> &mut Self {
        self.flush().encoder.put_heap(record);
        self.flush()
    }

    /// Adds GC events of the current VM to the packet under way.
    pub fn trace<'a>(&mut self, events: impl IntoIterator<Item = Event<'a>>) -> &mut Self {
        let (mut packer, mut shapes, mut addresses) = (HeapPacker::default(), vec![], vec![]);
        for event in events {
            event.encode(|word| packer.pack(&mut shapes, &mut addresses, word));
        }
        self.record(record::Heap {
            vm: self.vm,
            shapes: Text(&shapes),
            addresses: Text(&addresses),
        })
    }

    /// Ends the packets under way.
    pub fn flush(&mut self) -> &mut Self {
        self.encoder.flush();
        self.bytes.append(&mut self.encoder.take());
        self
    }

    /// Drops the packets under way, or else a packet with nothing of note, as a bad line would.
    pub fn lose_packet(&mut self) -> &mut Self {
        self.bytes.append(&mut self.encoder.take());
        self.encoder.flush();
        if self.encoder.pending() == 0 {
            self.record(record::Clock { time: 0 }).encoder.flush();
        }
        self.encoder.take();
        self
    }

    /// Adds a VM, makes it the current one, and returns its number in records.
    pub fn add_vm(&mut self, name: impl AsRef<[u8]>) -> u32 {
        self.vm = self.clocks.len() as u32;
        self.clocks.push((0, 0));
        self.record(record::Vm { vm: self.vm, space: self.space, name: Text(name.as_ref()) }).vm
    }

    /// Adds a source text, for the functions to come.
    pub fn add_source(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.names += 1;
        self.source = Some(self.names);
        if self.segments == 0 {
            let bytes = Text(text.as_ref());
            return self.record(record::Source { source: self.names, at: 0, bytes });
        }
        self.encoder.put_text(self.names, text.as_ref());
        self
    }

    /// The number of the opcode with this name, which is defined if it is new.
    pub fn opcode(&mut self, name: &str) -> u32 {
        let known = self.opcodes.iter().position(|known| known == name);
        let opcode = known.unwrap_or(self.opcodes.len()) as u32;
        if known.is_none() {
            self.opcodes.push(name.into());
            self.record(record::Opcode { space: self.space, opcode, name: Text(name.as_bytes()) });
        }
        opcode
    }

    /// Adds a function whose instructions have these opcodes and lines, and each the counter with
    /// its index. An empty name makes it the top level of a script.
    pub fn function(
        &mut self,
        name: impl AsRef<[u8]>,
        file: impl AsRef<[u8]>,
        line: u32,
        instructions: &[(&str, u32)],
    ) -> Code {
        self.epoch += 1;
        let (space, code, start) = (self.space, self.epoch, self.location);
        self.location += instructions.len() as u64;
        self.record(record::Code {
            space,
            code,
            start,
            length: instructions.len() as u64,
            stride: 1,
            instructions: instructions.len() as u32,
            name: Some(Text(name.as_ref())).filter(|name| !name.0.is_empty()),
            file: Some(Text(file.as_ref())),
            line,
            last_line: instructions.iter().map(|&(_, line)| line).max().unwrap_or(0),
            source: self.source,
        });
        for (offset, &(opcode, line)) in (0..).zip(instructions) {
            let opcode = self.opcode(opcode);
            let (edges, branch, counter, throws, text) =
                (None, false, Some(offset), None, Text(b""));
            self.record(record::Instruction {
                space,
                code,
                offset,
                opcode,
                line,
                edges,
                branch,
                counter,
                throws,
                text,
            });
        }
        Code { code, start }
    }

    /// Names a native function, and returns its frame.
    pub fn native(&mut self, name: impl AsRef<[u8]>) -> Spot {
        self.names += 1;
        self.record(record::Native {
            space: self.space,
            id: self.names,
            name: Text(name.as_ref()),
        });
        spot(State::Host, self.names.into())
    }

    /// Names a helper, and returns its frame.
    pub fn helper(&mut self, name: impl AsRef<[u8]>) -> Spot {
        spot(State::Helper, self.native(name).location())
    }

    /// Adds `count` ticks in `state` at the innermost code frame of `stack`, which is outermost
    /// first, and the walk that answers them.
    pub fn sample(&mut self, count: u64, state: State, stack: &[Spot]) -> &mut Self {
        let leaf = stack.iter().rfind(|frame| frame.state() == State::Interpreter);
        self.ticks(count, spot(state, leaf.map_or(0, |leaf| leaf.location())))
            .walk(count, false, stack)
    }

    /// Adds `count` ticks that found `spot` in the slot, and no walk.
    pub fn ticks(&mut self, count: u64, spot: Spot) -> &mut Self {
        let (vm, first, mut packed) = (self.vm, self.clock().0, Vec::new());
        if self.segments == 0 {
            let mut packer = TickPacker::<2>::default();
            (0..count).for_each(|_| packer.pack(&mut packed, self.next_ticks(1, spot)));
            return self.record(record::Ticks { vm, first, packed: Text(&packed) });
        }
        let mut packer = SamplePacker::default();
        (0..count).for_each(|_| packer.pack(&mut packed, self.next_ticks(1, spot)));
        self.encoder.put_samples(record::Samples { vm, first, packed: Text(&packed) });
        self
    }

    /// Adds the same as [`Recording::ticks`], as one tick with a run length.
    pub fn equal_ticks(&mut self, count: u64, spot: Spot) -> &mut Self {
        let (vm, first, mut packed) = (self.vm, self.clock().0, Vec::new());
        SamplePacker::default().pack(&mut packed, self.next_ticks(count, spot));
        self.encoder.put_samples(record::Samples { vm, first, packed: Text(&packed) });
        self
    }

    /// Lets so many base periods pass in which the current VM has no tick due.
    pub fn pause(&mut self, periods: u64) -> &mut Self {
        self.clock().1 += periods;
        self
    }

    /// Tells the time, and ends the packets under way, as a recorder does five times a second.
    pub fn tell_time(&mut self) -> &mut Self {
        self.record(record::Clock { time: self.time() }).flush()
    }

    /// Adds how often the current VM has set some label sets since the last such record.
    pub fn label_counts(&mut self, counts: &[(u32, u64)]) -> &mut Self {
        let time = self.time();
        self.encoder.put_label_counts(self.vm, time, counts.iter().copied());
        self
    }

    fn clock(&mut self) -> &mut (u64, u64) {
        self.clocks.resize(self.clocks.len().max(self.vm as usize + 1), (0, 0));
        &mut self.clocks[self.vm as usize]
    }

    /// The current VM's next `count` ticks, which its clock moves past.
    fn next_ticks(&mut self, count: u64, spot: Spot) -> Ticked {
        let Self { flags, status, epoch, period, labels, .. } = *self;
        let missed = std::mem::take(&mut self.missed);
        let (ticks, periods) = self.clock();
        let mut tick =
            Ticked { spot, epoch, flags, status, missed, time: 0, period, labels, count };
        tick.time = *periods + missed - tick.covered() + u64::from(period);
        (*ticks, *periods) = (*ticks + count, tick.last_time());
        tick
    }

    /// Adds a walk, outermost frame first, that answers the last `ticks` ticks.
    pub fn walk(&mut self, ticks: u64, cut: bool, frames: &[Spot]) -> &mut Self {
        let first = self.clock().0 - ticks;
        self.walk_from(first, ticks, cut, frames)
    }

    /// Adds a walk that answers `ticks` ticks from the one with the number `first`.
    pub fn walk_from(&mut self, first: u64, ticks: u64, cut: bool, frames: &[Spot]) -> &mut Self {
        let (vm, epoch, mut packed) = (self.vm, self.epoch, Vec::new());
        if self.segments == 0 {
            WalkPacker::<2>::default()
                .pack(&mut packed, Walked { first, ticks, epoch, cut, frames });
            return self.record(record::Walks { vm, packed: Text(&packed) });
        }
        let stack =
            self.encoder.stack(&[if cut { &[Spot::IDLE][..] } else { &[] }, frames].concat());
        AnswerPacker::default().pack(&mut packed, Answer { first, ticks, epoch, stack });
        self.encoder.put_samples(record::StackWalks { vm, packed: Text(&packed) });
        self
    }

    /// The time that the ticks so far have taken.
    pub fn time(&self) -> u64 {
        let periods = self.clocks.iter().map(|&(_, periods)| periods).max().unwrap_or(0);
        (u128::from(periods) * 1_000_000_000).checked_div(self.hz.into()).unwrap_or(0) as u64
    }

    /// The recording so far, as a killed run leaves it.
    pub fn unfinished(&self) -> Vec<u8> {
        let mut copy = self.clone();
        copy.tell_time();
        copy.bytes
    }

    /// The recording so far, with an end.
    pub fn finish(&self) -> Vec<u8> {
        let mut copy = self.clone();
        let Self { sampler_cpu, writer_cpu, .. } = *self;
        copy.record(record::End { time: self.time(), sampler_cpu, writer_cpu }).flush();
        copy.bytes
    }

    /// The profile of the finished recording, with timelines, lines in stacks and the GC trace.
    pub fn profile(&self) -> Profile {
        let options =
            Options { timeline: true, stack_lines: true, heap: true, ..Options::default() };
        Profile::read(&self.finish()[..], &options).expect("the recording reads")
    }
}
