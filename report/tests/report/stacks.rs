//! Ticks meet their walks.

use opscope_format::State::{Helper, Host, Interpreter, Jit};
use opscope_format::record::{Text, Ticks, Walks};
use opscope_format::{MAX_DEPTH, State, Status};
use opscope_format::{Spot, TickPacker, Ticked, WalkPacker, Walked};
use opscope_report::synthetic::{Code, Recording, spot};

use crate::view::{functions, read, stacks};

fn program() -> (Recording, [Code; 4]) {
    let mut recording = Recording::new(1000);
    let code = [("main", 10), ("a", 20), ("b", 30), ("leaf", 40)].map(|(name, line)| {
        recording.function(name, "a.lua", line, &[("CALL", line + 1), ("ADD", line + 2)])
    });
    (recording, code)
}

fn slot(state: State, code: Code, offset: u32) -> Spot {
    spot(state, code.at(offset).location())
}

#[test]
fn two_callers_split_three_to_one() {
    let (mut recording, [main, a, b, leaf]) = program();
    for _ in 0..10 {
        recording.sample(3, Interpreter, &[main.at(0), a.at(0), leaf.at(1)]);
        recording.sample(1, Jit, &[main.at(0), b.at(0), leaf.at(1)]);
    }
    let profile = recording.profile();
    assert_eq!(stacks(&profile), ["main;a;leaf 30", "main;b;leaf 10"]);
    assert_eq!(
        functions(&profile),
        [("leaf", 40, 40), ("main", 0, 40), ("a", 0, 30), ("b", 0, 10)]
    );
}

#[test]
fn the_leaf_line_comes_from_the_slot_and_later_natives_are_dropped() {
    let (mut recording, [main, a, ..]) = program();
    let print = recording.native("print");
    let profile =
        recording.ticks(2, a.at(1)).walk(2, false, &[main.at(0), a.at(0), print]).profile();
    assert_eq!(stacks(&profile), ["main;a 2"]);
    assert_eq!(profile.tree.nodes.iter().map(|node| node.line).collect::<Vec<_>>(), [11, 22]);
}

#[test]
fn a_call_made_before_the_request_was_seen_is_cut_off() {
    let (mut recording, [main, a, b, leaf]) = program();
    recording.ticks(1, a.at(1)).walk(1, false, &[main.at(0), a.at(0), b.at(0), leaf.at(0)]);
    assert_eq!(stacks(&recording.profile()), ["main;a 1"]);
}

#[test]
fn a_leaf_that_had_returned_takes_the_nearest_walk_with_it() {
    let (mut recording, [main, a, b, leaf]) = program();
    recording.sample(1, Interpreter, &[main.at(0), a.at(0), leaf.at(1)]);
    recording.ticks(2, leaf.at(1)).walk(2, false, &[main.at(1)]);
    recording.sample(50, Interpreter, &[main.at(1)]);
    recording.ticks(4, leaf.at(1)).walk(4, false, &[main.at(1)]);
    recording.sample(1, Interpreter, &[main.at(0), b.at(0), leaf.at(1)]);
    recording.ticks(8, leaf.at(1)).walk(8, false, &[main.at(1)]);
    assert_eq!(stacks(&recording.profile()), ["main 50", "main;a;leaf 3", "main;b;leaf 13"]);
}

#[test]
fn a_leaf_that_no_walk_of_its_vm_shows_has_an_unknown_caller() {
    let (mut recording, [main, a, _, leaf]) = program();
    recording.ticks(2, leaf.at(1)).walk(2, false, &[main.at(1)]);
    recording.add_vm("other");
    recording.sample(1, Interpreter, &[a.at(0), leaf.at(1)]);
    assert_eq!(stacks(&recording.profile()), ["[caller unknown];leaf 2", "a;leaf 1"]);
}

#[test]
fn ticks_that_no_walk_answers_keep_their_leaf() {
    let (mut recording, [main, a, ..]) = program();
    recording.ticks(4, a.at(1));
    recording.sample(1, Interpreter, &[main.at(0), a.at(1)]);
    recording.ticks(2, a.at(1)).ticks(8, slot(Host, a, 0));
    let expected = ["[caller unknown];a 6", "[caller unknown];a;[native] 8", "main;a 1"];
    assert_eq!(stacks(&recording.profile()), expected);
}

#[test]
fn a_vm_without_walks_has_a_flat_profile() {
    let (mut recording, [_, a, b, _]) = program();
    recording.ticks(3, a.at(1)).ticks(1, slot(Helper, b, 1)).ticks(2, slot(Host, b, 0));
    assert_eq!(stacks(&recording.profile()), ["a 3", "b 1", "b;[native] 2"]);
}

#[test]
fn host_and_helper_samples_end_in_their_own_frames() {
    let (mut recording, [main, a, ..]) = program();
    let (rep, pcall, gc) =
        (recording.native("string.rep"), recording.native("pcall"), recording.helper("[gc]"));
    recording.ticks(1, slot(Host, main, 0)).ticks(2, slot(Helper, main, 0));
    recording.walk(3, false, &[main.at(0), pcall, rep, gc]);
    recording.ticks(4, slot(Host, main, 0)).walk(4, false, &[main.at(0), pcall, a.at(0), rep]);
    recording.sample(8, Helper, &[main.at(1), gc]).sample(
        16,
        Helper,
        &[main.at(0), pcall, a.at(1)],
    );
    let expected = [
        "main;[gc] 8",
        "main;pcall 4",
        "main;pcall;a 16",
        "main;pcall;string.rep 1",
        "main;pcall;string.rep;[gc] 2",
    ];
    assert_eq!(stacks(&recording.profile()), expected);
}

#[test]
fn a_native_that_had_returned_is_named_by_a_walk_at_the_same_instruction() {
    let (mut recording, [main, a, ..]) = program();
    let (print, other) = (recording.native("print"), recording.native("other"));
    recording.ticks(1, slot(Host, a, 0)).walk(1, false, &[main.at(0), a.at(1), other]);
    recording.sample(2, Host, &[main.at(0), a.at(0), print]);
    recording.ticks(4, slot(Host, main, 1)).walk(4, false, &[main.at(0)]);
    assert_eq!(stacks(&recording.profile()), ["main;[native] 4", "main;a;print 3"]);
}

#[test]
fn native_code_that_no_instruction_called_is_outermost() {
    let (mut recording, _) = program();
    assert_eq!(stacks(&recording.clone().ticks(2, spot(Host, 0)).profile()), ["[native] 2"]);
    let load = recording.native("load");
    let profile = recording.sample(2, Host, &[load]).profile();
    assert_eq!(stacks(&profile), ["load 2"]);
    assert!(profile.states.unattributed.is_zero() && profile.lines.is_empty());
}

#[test]
fn deep_recursion_is_marked_as_cut_and_counts_once() {
    let (mut recording, [main, a, b, leaf]) = program();
    let mut deep = [a.at(0), b.at(0)].repeat(MAX_DEPTH / 2);
    deep[MAX_DEPTH - 1] = leaf.at(1);
    for _ in 0..20 {
        recording.ticks(5, leaf.at(1)).walk(5, true, &deep);
        recording.sample(1, Interpreter, &[main.at(0), a.at(0), a.at(0), a.at(1)]);
    }
    let profile = recording.profile();
    let expected =
        [("leaf", 100, 100), ("a", 20, 120), ("b", 0, 100), ("[cut]", 0, 100), ("main", 0, 20)];
    assert_eq!(functions(&profile), expected);
    assert_eq!(profile.tree.nodes.len(), 1 + MAX_DEPTH + 4);
    assert!(stacks(&profile)[0].starts_with("[cut];a;b;a;"));
}

#[test]
fn one_walk_after_a_long_loop_answers_all_of_it() {
    let (mut recording, [main, a, ..]) = program();
    for _ in 0..100 {
        recording.ticks(1500, a.at(0)).ticks(500, a.at(1));
    }
    let profile = read(&recording.walk(200_000, false, &[main.at(0), a.at(1)]).finish()).unwrap();
    assert_eq!(stacks(&profile), ["main;a 200000"]);
    let lines: Vec<_> = profile.lines.iter().map(|it| (it.line, it.charge.all.samples)).collect();
    assert_eq!(lines, [(21, 150_000), (22, 50_000)]);
}

#[test]
fn the_timeline_has_each_sample_with_its_stack() {
    let (mut recording, [main, a, ..]) = program();
    let read = recording.native("read");
    recording.ticks(5, Spot::IDLE).sample(1, Interpreter, &[main.at(0), a.at(1)]);
    (recording.missed, recording.status) = (7, Status::Waiting);
    let profile = recording.sample(1, Host, &[main.at(0), read]).profile();
    let moments = profile.timelines[0].moments.iter().skip(4).map(|it| {
        let leaf = it.stack.map(|node| &*profile.tables[profile.tree[node].function].name);
        (it.time / 1_000_000, leaf, it.state, it.status == Status::Waiting, it.flag)
    });
    let expected = [
        (5, None, None, false, 16),
        (6, Some("a"), Some(Interpreter), false, 16),
        (14, Some("read"), Some(Host), true, 16),
    ];
    assert_eq!(moments.collect::<Vec<_>>(), expected);
}

/// A random program runs, and each walk comes up to two steps after its tick.
#[test]
fn late_walks_invent_no_stack_and_move_no_self_time() {
    let mut random = fastrand::Rng::with_seed(7);
    let (mut recording, code) = program();
    let names = ["main", "a", "b", "leaf"];
    let (mut stack, mut existed, mut own) = (vec![0], vec!["main".to_owned()], [0; 4]);
    let (mut ticks, mut walks) = (Vec::new(), Vec::new());
    let (mut tick_packer, mut walk_packer) =
        (TickPacker::<16>::default(), WalkPacker::<16>::default());
    for first in 0..5000 {
        let leaf = stack[stack.len() - 1];
        own[leaf] += 1;
        tick_packer
            .pack(&mut ticks, Ticked { spot: code[leaf].at(1), epoch: 4, ..Ticked::default() });
        for _ in 0..random.usize(..3) {
            // A function calls only itself and the next one.
            let caller = stack[stack.len() - 1];
            if stack.len() == 1 || stack.len() < 9 && random.bool() {
                stack.push((caller + random.usize(..2)).min(3));
            } else {
                stack.pop();
            }
            existed.push(stack.iter().map(|&it| names[it]).collect::<Vec<_>>().join(";"));
        }
        let frames: Vec<_> = stack.iter().map(|&it| code[it].at(0)).collect();
        walk_packer
            .pack(&mut walks, Walked { first, ticks: 1, epoch: 4, cut: false, frames: &frames });
    }
    recording
        .record(Ticks { vm: 0, first: 0, packed: Text(&ticks) })
        .record(Walks { vm: 0, packed: Text(&walks) });
    let profile = read(&recording.finish()).unwrap();
    for line in stacks(&profile) {
        assert!(existed.iter().any(|it| it == line.split(' ').next().unwrap()), "{line}");
    }
    for (name, own) in names.into_iter().zip(own) {
        assert!(functions(&profile).iter().any(|it| (it.0, it.1) == (name, own)), "{name}");
    }
    assert_eq!(profile.tree.total().samples, 5000);
}

#[test]
fn without_lines_a_recursion_has_one_stack_for_each_depth() {
    let (mut recording, [_, a, ..]) = program();
    for turns in 0..256 {
        let stack: Vec<_> = (0..8).map(|depth| a.at(turns >> depth & 1)).collect();
        recording.sample(1, Interpreter, &stack);
    }
    let (plain, with_lines) = (read(&recording.finish()).unwrap(), recording.profile());
    assert_eq!((plain.tree.nodes.len(), with_lines.tree.nodes.len()), (8, 510));
    assert_eq!((plain.functions, plain.lines), (with_lines.functions, with_lines.lines));
}
