//! A profiler with one VM, ticked by hand, and short ways to ask a profile for figures.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use opscope_report::Profile;
use opscope_std::{
    Code, CodeSpace, Description, Extent, Instruction, MemorySink, Options, Place, Profiler,
    Recording, Vm,
};

pub const OPCODES: [&str; 4] = ["LOAD", "ADD", "CALL", "RETURN"];
pub const BY_HAND: Options = Options { by_hand: true, ..Options::DEFAULT };
pub const COUNTING: Options = Options { counts: true, ..BY_HAND };
pub const TRACING: Options = Options { gc: true, ..BY_HAND };

pub struct Rig {
    pub profiler: Profiler,
    pub space: CodeSpace,
    pub vm: Vm,
}

impl Rig {
    pub fn new() -> Self {
        Self::on(Profiler::new())
    }

    pub fn on(profiler: Profiler) -> Self {
        let space = profiler.code_space(OPCODES);
        Self { vm: space.vm("main"), profiler, space }
    }

    pub fn function(&self, name: &str) -> Code {
        self.space.register(function(name)).unwrap()
    }

    pub fn record(&self, options: Options) -> Take {
        let sink = MemorySink::default();
        Take { recording: self.profiler.record(sink.clone(), options).unwrap(), sink }
    }
}

/// One instruction of each opcode, on lines 1 to 4, each with the counter of its offset.
pub fn function(name: &str) -> Description {
    let instruction =
        |at| Instruction { line: at + 1, counter: Some(at), ..Instruction::new(at, at) };
    Description {
        name: Some(name.into()),
        file: Some(format!("{name}.src").into()),
        line: 1,
        source: Some(format!("load {name}\nadd\ncall\nreturn\n").into_bytes().into()),
        instructions: (0..4).map(instruction).collect(),
        ..Description::default()
    }
}

pub fn place(space: &CodeSpace, name: &str, place: Place, length: usize) -> Code {
    space.register_at(Extent { place, length, stride: 1 }, Arc::new(function(name)), 0).unwrap()
}

/// A recording in memory.
pub struct Take {
    pub recording: Recording,
    pub sink: MemorySink,
}

impl Take {
    pub fn tick(&self, ticks: u64) {
        (0..ticks).for_each(|_| self.recording.tick());
    }

    /// Takes `ticks` ticks with `vm` at `pc` in `code`.
    pub fn run(&self, vm: &Vm, code: &Code, pc: usize, ticks: u64) {
        let call = vm.call(code);
        call.publish(pc);
        self.tick(ticks);
    }

    /// The profile, which must be complete, with nothing lost.
    pub fn finish(self) -> Profile {
        self.recording.stop().unwrap();
        let profile = read(&self.sink.bytes());
        assert!(profile.tables.complete());
        assert_eq!(profile.tables.runs[0].losses, Default::default());
        profile
    }
}

pub fn read(recording: &[u8]) -> Profile {
    Profile::read(recording, &opscope_report::Options { heap: true, ..Default::default() }).unwrap()
}

pub type Figures = BTreeMap<String, u64>;

pub fn figures<const N: usize>(rows: [(&str, u64); N]) -> Figures {
    rows.into_iter().map(|(name, figure)| (name.into(), figure)).collect()
}

/// The self samples of each function that has any.
pub fn own(profile: &Profile) -> Figures {
    let rows = profile.functions.iter().filter(|row| !row.own.all.is_zero());
    rows.map(|row| (profile.tables[row.function].name.clone(), row.own.all.samples)).collect()
}

pub fn opcodes(profile: &Profile) -> Figures {
    let rows = profile.opcodes.iter().filter(|row| !row.all.is_zero());
    rows.map(|row| (row.name.clone(), row.all.samples)).collect()
}

/// The instructions that each function executed.
pub fn executed(profile: &Profile) -> Figures {
    let rows = profile.counts.iter().flat_map(|counts| &counts.functions);
    rows.map(|row| (profile.tables[row.function].name.clone(), row.executed())).collect()
}

/// Waits for something that happens soon on any machine that is not stuck.
#[track_caller]
pub fn eventually(mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// What an unfinished recording holds so far.
pub fn so_far(recording: &[u8]) -> Profile {
    // A recording with no byte yet is refused. One with only the first of a packet is empty.
    let recording = if recording.is_empty() { &opscope_format::packet::MAGIC } else { recording };
    Profile::read(recording, &Default::default()).unwrap()
}
