//! Exact counts, from made-up counters.

mod coverage;
mod flow;
mod opcodes;
mod pccount;

use opscope_format::record::{self, Text};
use opscope_report::synthetic::{Code, Recording};

/// A recording whose VM counts from the start.
fn counting(hz: u32) -> Recording {
    let mut recording = Recording::new(hz);
    switch(&mut recording, true);
    recording
}

fn switch(recording: &mut Recording, on: bool) {
    recording.record(record::Counting { vm: recording.vm, on, time: recording.time() });
}

/// Gives the current VM's counters these totals, from the first on.
fn set(recording: &mut Recording, code: Code, totals: &[u64]) {
    let vm = recording.vm;
    for (counter, &total) in (0..).zip(totals).filter(|&(_, &total)| total != 0) {
        recording.record(record::Count { vm, code: code.code, table: 0, counter, total });
    }
}

#[derive(Clone, Debug, Default)]
struct Op {
    name: &'static str,
    line: u32,
    counter: Option<u32>,
    throws: Option<u32>,
    /// The index of each successor, and its edge's counter. Several make a branch.
    successors: Option<Vec<(u32, Option<u32>)>>,
}

fn op(line: u32, counter: u32) -> Op {
    Op { name: "OP", line, counter: Some(counter), ..Op::default() }
}

impl Op {
    fn to(self, successors: &[(u32, Option<u32>)]) -> Self {
        Self { successors: Some(successors.into()), ..self }
    }
}

/// Defines a function whose instructions are three bytes long.
fn define(recording: &mut Recording, name: &str, file: &str, line: u32, ops: &[Op]) -> Code {
    recording.epoch += 1;
    let (space, code, start) = (0, recording.epoch, recording.location);
    let length = 3 * ops.len() as u64;
    recording.location += length;
    recording.record(record::Code {
        space,
        code,
        start,
        length,
        stride: 1,
        instructions: ops.len() as u32,
        name: (!name.is_empty()).then_some(Text(name.as_bytes())),
        file: Some(Text(file.as_bytes())),
        line,
        last_line: 0,
        source: recording.source,
    });
    for (offset, Op { name, line, counter, throws, successors }) in
        (0..).step_by(3).zip(ops.to_vec())
    {
        let edges = successors.as_ref().map(|successors| successors.len() as u32);
        let (opcode, branch, text) = (recording.opcode(name), edges > Some(1), Text(b""));
        recording.record(record::Instruction {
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
        for (index, (to, counter)) in (0..).zip(successors.unwrap_or_default()) {
            recording.record(record::Edge {
                space,
                code,
                from: offset,
                index,
                to: 3 * to,
                counter,
            });
        }
    }
    Code { code, start }
}
