//! Locations find their code, and blocks their functions.

use opscope_format::State::{Host, Interpreter};
use opscope_format::record::{Code, Instruction, Patch, Retire, Source, Text, Walks};
use opscope_format::{WalkPacker, Walked};
use opscope_report::synthetic::{Recording, spot};

use crate::view::{functions, read, stacks};

#[test]
fn chunks_at_one_address_keep_their_own_samples_though_definitions_run_ahead() {
    let mut recording = Recording::new(1000);
    let mut chunks = Vec::new();
    for number in 0..20_000 {
        recording.location = 0x1000;
        chunks.push(recording.function(
            number.to_string(),
            "chunk",
            1,
            &[("ADD", 1); 3][..1 + number % 3],
        ));
    }
    for chunk in &chunks {
        recording.epoch = chunk.code;
        recording.ticks(chunk.code % 4 + 1, chunk.at(0));
    }
    let profile = read(&recording.finish()).unwrap();
    assert_eq!(profile.functions.len(), chunks.len());
    for (name, own, _) in functions(&profile) {
        assert_eq!(own, chunks[name.parse::<usize>().unwrap()].code % 4 + 1);
    }
}

#[test]
fn look_ups_agree_with_a_search_of_all_blocks() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut recording = Recording::new(1000);
    let mut blocks = Vec::new();
    for number in 0..200 {
        recording.location = random.u64(2..300);
        let length = random.usize(1..40);
        let code = recording.function(number.to_string(), "f", 1, &vec![("ADD", 1); length]);
        let last = code.code + random.u64(..100);
        recording.record(Retire { space: 0, code: code.code, epoch: last });
        blocks.push((code.start..code.start + length as u64, code.code, last));
    }
    let mut expected = Vec::new();
    for _ in 0..5000 {
        let (location, epoch) = (random.u64(2..340), random.u64(..220));
        recording.epoch = epoch;
        recording.ticks(1, spot(Interpreter, location));
        let newest =
            blocks.iter().rposition(|(at, born, _)| at.contains(&location) && *born <= epoch);
        let alive = newest.filter(|&number| epoch <= blocks[number].2);
        expected.push(alive.map_or("[unknown]".into(), |number| number.to_string()));
    }
    let profile = recording.profile();
    let leaves =
        profile.timelines[0].moments.iter().map(|it| profile.tree[it.stack.unwrap()].function);
    assert!(leaves.map(|function| &profile.tables[function].name).eq(&expected));
}

#[test]
fn a_frame_that_a_walk_shares_with_the_last_may_be_new_code() {
    let mut recording = Recording::version_1(1000);
    let leaf = recording.function("leaf", "a", 1, &[("ADD", 1)]);
    let (mut packer, mut packed) = (WalkPacker::<2>::default(), Vec::new());
    for (first, name) in (0..).zip(["old", "new"]) {
        recording.location = 0x2000;
        let frames = [recording.function(name, "a", 1, &[("CALL", 1)]).at(0), leaf.at(0)];
        let epoch = recording.ticks(1, leaf.at(0)).epoch;
        packer.pack(&mut packed, Walked { first, ticks: 1, epoch, cut: false, frames: &frames });
    }
    recording.record(Walks { vm: 0, packed: Text(&packed) });
    assert_eq!(stacks(&recording.profile()), ["new;leaf 1", "old;leaf 1"]);
}

#[test]
fn what_does_not_resolve_is_unattributed() {
    let mut recording = Recording::new(1000);
    let f = recording.flush().function("f", "a", 1, &[("ADD", 1)]);
    let g = recording.lose_packet().function("g", "a", 1, &[("SUB", 1)]);
    recording.ticks(1, f.at(0)).ticks(2, spot(Host, 1)).sample(4, Interpreter, &[f.at(0), g.at(0)]);
    let profile = recording.profile();
    assert_eq!(profile.states.unattributed.samples, 3);
    assert_eq!(stacks(&profile), ["[unknown] 3", "[unknown];g 4"]);
}

#[test]
fn samples_land_on_the_opcode_that_ran_in_instructions_of_any_length() {
    let mut recording = Recording::new(1000);
    let [load, add, fast] = ["LOAD", "ADD", "ADD_INT"].map(|name| recording.opcode(name));
    let (space, code, start, name, file, source) = (0, 1, 101, None, None, None);
    recording.record(Code {
        space,
        code,
        start,
        length: 10,
        stride: 2,
        instructions: 2,
        name,
        file,
        line: 0,
        last_line: 0,
        source,
    });
    for (offset, opcode) in [(0, load), (3, add)] {
        let (edges, counter, throws, text) = (None, None, None, Text(b""));
        recording.record(Instruction {
            space,
            code,
            offset,
            opcode,
            line: 0,
            edges,
            branch: false,
            counter,
            throws,
            text,
        });
    }
    recording.record(Patch { space, code, offset: 3, opcode: fast, epoch: 2 }).epoch = 1;
    recording.ticks(1, spot(Interpreter, 106)).ticks(2, spot(Interpreter, 107)).epoch = 2;
    let profile = recording.ticks(4, spot(Interpreter, 110)).profile();
    let opcodes: Vec<_> = profile.opcodes.iter().map(|it| (&*it.name, it.all.samples)).collect();
    assert_eq!(opcodes, [("ADD_INT", 4), ("ADD", 2), ("LOAD", 1)]);
}

#[test]
fn a_lost_instruction_takes_no_other_s_samples_and_a_repeat_fills_it_in() {
    let mut recording = Recording::new(1000);
    let (space, code, name, file, source) = (0, 1, None, None, None);
    recording.record(Code {
        space,
        code,
        start: 2,
        length: 3,
        stride: 1,
        instructions: 3,
        name,
        file,
        line: 0,
        last_line: 0,
        source,
    });
    let instruction = |offset| {
        let (edges, counter, throws, text) = (None, None, None, Text(b""));
        Instruction {
            space,
            code,
            offset,
            opcode: 0,
            line: offset + 1,
            edges,
            branch: false,
            counter,
            throws,
            text,
        }
    };
    recording.record(instruction(0)).flush().record(instruction(1)).lose_packet().epoch = 1;
    let lost = recording.record(instruction(2)).flush().ticks(1, spot(Interpreter, 3)).profile();
    assert!(lost.lines.is_empty() && lost.states.unattributed.samples == 1);
    assert_eq!(recording.record(instruction(1)).profile().lines[0].line, 2);
}

#[test]
fn a_reloaded_function_is_one_row_unless_its_source_or_code_differs() {
    let mut recording = Recording::new(1000);
    for (source, opcode, ticks) in
        [("x", "ADD", 1), ("x", "ADD", 2), ("y", "ADD", 4), ("x", "SUB", 8)]
    {
        let f = recording.add_source(source).function("f", "a.lua", 1, &[(opcode, 1)]);
        recording.ticks(ticks, f.at(0));
    }
    let profile = recording.profile();
    assert_eq!(functions(&profile), [("f", 8, 8), ("f", 4, 4), ("f", 3, 3)]);
    assert_eq!(profile.lines.iter().map(|it| it.charge.all.samples).collect::<Vec<_>>(), [11, 4]);
}

#[test]
fn source_reads_the_same_with_any_line_ending_mark_or_repeat() {
    let text = b"\xef\xbb\xbfone\r\ntwo\rcaf\xe9\n\r\tf\x1b\n\nlast";
    let mut recording = Recording::new(1000);
    for (from, to) in [(9, 12), (0, 7), (0, 7), (3, text.len()), (9, 12)] {
        recording.record(Source { source: 1, at: from as u32, bytes: Text(&text[from..to]) });
    }
    let profile = recording.profile();
    let lines: Vec<_> = (0..9).filter_map(|line| profile.tables.sources[0].line(line)).collect();
    assert_eq!(lines, ["one", "two", "café", "    f\\x1b", "", "last"]);
}

/// A block whose instructions each have a text and two edges, less the records that `is_lost`.
fn define(
    recording: &mut Recording,
    texts: [&[u8]; 2],
    last_edge: u32,
    is_lost: fn(usize) -> bool,
) {
    use opscope_format::record::{Code, Edge, Instruction, Record, Text};

    recording.epoch += 1;
    let (space, code, name, file) = (0, recording.epoch, Some(Text(b"f")), None);
    let (start, length, stride, instructions, line, last_line, source) =
        (0x1000, 2, 1, 2, 1, 1, None);
    recording.record(Code {
        space,
        code,
        start,
        length,
        stride,
        instructions,
        name,
        file,
        line,
        last_line,
        source,
    });
    let records = (0..).zip(texts).flat_map(|(offset, text)| {
        let (opcode, edges, branch, counter, throws, text) =
            (0, Some(2), true, None, None, Text(text));
        let edge = |index, to| Record::Edge(Edge { space, code, from: offset, index, to, counter });
        let instruction =
            Instruction { space, code, offset, opcode, line, edges, branch, counter, throws, text };
        [Record::Instruction(instruction), edge(0, 0), edge(1, last_edge * offset)]
    });
    for (_, record) in records.enumerate().filter(|&(at, _)| !is_lost(at)) {
        recording.record(record);
    }
    recording.ticks(1, opscope_report::synthetic::spot(opscope_format::State::Interpreter, start));
}

#[test]
fn a_block_that_begins_as_an_earlier_one_has_what_it_has_alone() {
    type Variant = ([&'static [u8]; 2], u32, fn(usize) -> bool);
    let plain: Variant = ([b"a", b"\x01"], 1, |_| false);
    let variants: [Variant; 7] = [
        plain,
        ([b"a", b"\\x01"], 1, plain.2),
        ([b"b", b"\x01"], 1, plain.2),
        (plain.0, 0, plain.2),
        (plain.0, 1, |at| at == 5),
        (plain.0, 1, |at| at == 1),
        (plain.0, 1, |at| at >= 3),
    ];
    let last_block = |variants: &[Variant]| {
        let mut recording = Recording::new(1000);
        variants
            .iter()
            .for_each(|&(texts, edge, is_lost)| define(&mut recording, texts, edge, is_lost));
        recording.profile().tables.blocks.iter().next_back().unwrap().instructions.clone()
    };
    for earlier in variants {
        for later in variants {
            assert_eq!(last_block(&[earlier, later]), last_block(&[later]));
        }
    }
}
