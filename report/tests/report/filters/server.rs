//! A made-up server, and the list of its samples that a test can filter by itself.

use opscope_format::record::{FlagName, Label, Opcode, Text, Vm};
use opscope_format::{Flags, Spot, State, Status};
use opscope_report::synthetic::Recording;

/// The milliseconds in a segment, and how many of those there are.
const SEGMENT: u64 = 2000;
pub const SEGMENTS: u64 = 5;

const CODE: [&str; 5] = ["main", "serve", "parse", "render", "escape"];
const ROUTES: [&str; 2] = ["/a", "/b"];
pub const VMS: [&str; 2] = ["front", "back"];

#[derive(Clone, Debug)]
pub struct Sample {
    pub vm: usize,
    /// The millisecond at which its period ends.
    pub time: u64,
    pub status: Status,
    pub flag: u8,
    pub route: Option<&'static str>,
    /// Each frame's name and line, outermost first. It is empty if the VM is idle.
    pub stack: Vec<(&'static str, u32)>,
}

impl Sample {
    pub fn has(&self, function: &str) -> bool {
        self.stack.iter().any(|frame| frame.0 == function)
    }

    pub fn is_on_cpu(&self) -> bool {
        !self.stack.is_empty() && self.status == Status::Running
    }
}

/// The first line of the function with this index. It calls from its next two.
fn first_line(function: usize) -> u32 {
    10 * function as u32 + 1
}

/// The definitions of a segment: each function's frames, and those of `read` and `[gc]`.
fn define(recording: &mut Recording) -> (Vec<[Spot; 2]>, [Spot; 2]) {
    for (vm, name) in (1..).zip(VMS) {
        recording.record(Vm { vm, space: 0, name: Text(name.as_bytes()) });
        recording.record(FlagName { vm, flag: 17, name: Text(b"warm-up") });
    }
    for (set, route) in (1..).zip(ROUTES) {
        recording.record(Label { set, key: Text(b"route"), value: Text(route.as_bytes()) });
    }
    for name in ["CALL", "ADD"] {
        let opcode = recording.opcode(name);
        recording.record(Opcode { space: 0, opcode, name: Text(name.as_bytes()) });
    }
    (recording.epoch, recording.location) = (0, 0x1000);
    let code = CODE.iter().enumerate().map(|(at, name)| {
        let line = first_line(at);
        let code =
            recording.function(name, "server.lua", line, &[("CALL", line + 1), ("ADD", line + 2)]);
        [code.at(0), code.at(1)]
    });
    (code.collect(), [recording.native("read"), recording.helper("[gc]")])
}

/// Ten seconds of two VMs at 1 kHz.
pub fn server() -> (Vec<u8>, Vec<Sample>) {
    let (mut recording, mut random) = (Recording::midway(1000, 0), fastrand::Rng::with_seed(11));
    let mut samples = Vec::new();
    for segment in 0..SEGMENTS {
        recording.segment();
        if segment == 0 {
            recording
                .add_source(Vec::from_iter((1..=50).map(|line| format!("line {line}\n"))).concat());
        }
        let (code, [read, gc]) = define(&mut recording);
        for vm in 0..VMS.len() {
            let mut time = segment * SEGMENT;
            while time < (segment + 1) * SEGMENT {
                let count = random.u64(1..20).min((segment + 1) * SEGMENT - time);
                let (route, flag) = (random.usize(..=ROUTES.len()), random.u8(16..=18));
                let depth = random.usize(..5);
                let calls =
                    (0..depth).map(|at| if at == 0 { 0 } else { random.usize(1..CODE.len()) });
                let calls = Vec::from_iter(calls).into_iter().map(|it| (it, random.usize(..2)));
                let (mut spots, mut stack): (Vec<_>, Vec<_>) = calls
                    .map(|(it, at)| (code[it][at], (CODE[it], first_line(it) + 1 + at as u32)))
                    .unzip();
                let (state, status, leaf) = match random.u8(..if depth == 0 { 1 } else { 8 }) {
                    0..4 => (State::Interpreter, Status::Running, None),
                    4 => (State::Interpreter, Status::Preempted, None),
                    5 => (State::Helper, Status::Running, Some((gc, "[gc]"))),
                    6 => (State::Host, Status::Running, Some((read, "read"))),
                    _ => (State::Host, Status::Waiting, Some((read, "read"))),
                };
                spots.extend(leaf.map(|leaf| leaf.0));
                stack.extend(leaf.map(|leaf| (leaf.1, 0)));
                (recording.vm, recording.labels) = (vm as u32 + 1, route as u32);
                (recording.flags, recording.status) = (Flags(1 << (flag - 1)), status);
                match depth {
                    0 => recording.equal_ticks(count, Spot::IDLE),
                    _ => recording.sample(count, state, &spots),
                };
                let route = route.checked_sub(1).map(|route| ROUTES[route]);
                let sample = |time| Sample { vm, time, status, flag, route, stack: stack.clone() };
                samples.extend((time + 1..=time + count).map(sample));
                time += count;
            }
        }
        recording.flush();
    }
    (recording.finish(), samples)
}
