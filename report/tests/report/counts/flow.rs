use std::collections::BTreeMap;

use opscope_report::Profile;
use opscope_report::counts::FunctionCounts;

use super::*;

fn only_function(profile: &Profile) -> &FunctionCounts {
    let [function] = &profile.counts.as_ref().unwrap().functions[..] else { panic!("not one") };
    function
}

fn profile_of(ops: &[Op], totals: &[u64]) -> Profile {
    let mut recording = counting(0);
    let code = define(&mut recording, "f", "a.x", 1, ops);
    set(&mut recording, code, totals);
    recording.profile()
}

fn edge_counts(ops: &[Op], totals: &[u64]) -> Vec<Option<u64>> {
    only_function(&profile_of(ops, totals)).edges.iter().map(|edge| edge.count).collect()
}

/// A function with three counters an instruction: executions, throws and jumps taken.
fn random_function(random: &mut fastrand::Rng) -> Vec<Op> {
    let length = random.u32(1..20);
    let instruction = |at| {
        let (name, line) = (["A", "B", "C"][random.usize(..3)], 1 + at / 3 + random.u32(..2));
        let plain = Op { name, throws: Some(3 * at + 1), ..op(line, 3 * at) };
        match random.u8(..10) {
            _ if at + 1 == length => plain.to(&[]),
            0 => plain.to(&[]),
            1 => plain.to(&[(random.u32(..length), None)]),
            2..5 => plain.to(&[(at + 1, None), (random.u32(..length), Some(3 * at + 2))]),
            _ => plain,
        }
    };
    (0..length).map(instruction).collect()
}

#[derive(Default)]
struct Stepped {
    counters: Vec<u64>,
    edges: BTreeMap<(u32, u32), u64>,
    lines: BTreeMap<u32, u64>,
    pairs: BTreeMap<(&'static str, &'static str), u64>,
}

fn step_through(ops: &[Op], calls: u64, random: &mut fastrand::Rng) -> Stepped {
    let mut seen = Stepped { counters: vec![0; 3 * ops.len()], ..Stepped::default() };
    for _ in 0..calls {
        let mut at = 0;
        *seen.lines.entry(ops[0].line).or_default() += 1;
        loop {
            seen.counters[3 * at] += 1;
            if random.u8(..20) == 0 {
                seen.counters[3 * at + 1] += 1;
                break;
            }
            let ways = ops[at].successors.clone().unwrap_or(vec![(at as u32 + 1, None)]);
            let Some((way, (next, counter))) = random.choice(ways.into_iter().enumerate()) else {
                break;
            };
            counter.into_iter().for_each(|counter| seen.counters[counter as usize] += 1);
            *seen.edges.entry((at as u32, way as u32)).or_default() += 1;
            let next = next as usize;
            *seen.pairs.entry((ops[at].name, ops[next].name)).or_default() += 1;
            if next <= at || ops[next].line != ops[at].line {
                *seen.lines.entry(ops[next].line).or_default() += 1;
            }
            at = next;
        }
    }
    seen
}

fn with_counters_at_block_entries(ops: &[Op]) -> Vec<Op> {
    let is_target =
        |at| ops.iter().flat_map(|it| it.successors.iter().flatten()).any(|it| it.0 == at);
    let starts_block = |at| at == 0 || is_target(at) || ops[at as usize - 1].successors.is_some();
    let thin = |(at, it): (u32, &Op)| Op {
        counter: it.counter.filter(|_| starts_block(at)),
        ..it.clone()
    };
    (0..).zip(ops).map(thin).collect()
}

#[test]
fn both_ways_of_counting_agree_with_single_stepping() {
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..300 {
        let (ops, calls) = (random_function(&mut random), random.u64(1..30));
        let seen = step_through(&ops, calls, &mut random);
        for ops in [with_counters_at_block_entries(&ops), ops] {
            let profile = profile_of(&ops, &seen.counters);
            let function = only_function(&profile);
            assert!(function.executions.iter().eq(seen.counters.iter().step_by(3)), "{ops:?}");
            assert_eq!(function.calls(), calls);
            for edge in &function.edges {
                let taken = seen.edges.get(&(edge.from, edge.index)).copied();
                assert_eq!(edge.count, Some(taken.unwrap_or(0)), "{ops:?}");
            }
            let mut lines = function.lines(&profile.tables);
            lines.retain(|_, entries| *entries != 0);
            assert_eq!(lines, seen.lines, "{ops:?}");
            let pairs = profile.counts.as_ref().unwrap().pairs.iter();
            let pairs: BTreeMap<_, _> =
                pairs.map(|it| ((&*it.first, &*it.second), it.executed)).collect();
            assert_eq!(pairs, seen.pairs);
        }
    }
}

#[test]
fn a_branch_without_counters_is_known_only_where_the_executions_decide_it() {
    let skip = [op(1, 0).to(&[(1, None), (2, None)]), op(2, 1), op(3, 2).to(&[])];
    assert_eq!(edge_counts(&skip, &[10, 3, 10]), [Some(3), Some(7), Some(3)]);

    // Two branches share both their targets.
    let crossed = [
        op(1, 0).to(&[(1, Some(5)), (2, None)]),
        op(2, 1).to(&[(3, None), (4, None)]),
        op(3, 2).to(&[(3, None), (4, None)]),
        op(4, 3).to(&[]),
        op(5, 4).to(&[]),
    ];
    assert_eq!(
        edge_counts(&crossed, &[10, 5, 5, 4, 6, 5]),
        [Some(5), Some(5), None, None, None, None]
    );
}

#[test]
fn counters_read_at_different_moments_do_not_wrap() {
    let ops = [
        Op { throws: Some(3), ..op(1, 0) },
        Op { counter: None, ..op(1, 0) }.to(&[(2, None), (0, Some(4))]),
        op(2, 2).to(&[]),
    ];
    let profile = profile_of(&ops, &[5, 0, 1, 6, 9]);
    let function = only_function(&profile);
    assert_eq!(function.executions, [5, 0, 1]);
    assert_eq!(function.calls(), 1);
    assert_eq!(function.lines(&profile.tables), [(1, 5), (2, 1)].into());
}

#[test]
fn a_call_that_never_returns_does_not_lead_on() {
    assert_eq!(edge_counts(&[op(1, 0), op(1, 1).to(&[])], &[5, 4]), [Some(4)]);
}

#[test]
fn totals_replace_earlier_ones_and_add_over_vms_reloads_and_runs() {
    let mut recording = counting(0);
    let first = recording.function("f", "a.x", 1, &[("ADD", 1)]);
    let again = recording.function("f", "a.x", 1, &[("ADD", 1)]);
    set(&mut recording, first, &[7]);
    set(&mut recording, first, &[1 << 40]);
    set(&mut recording, again, &[20]);
    recording.add_vm("worker");
    switch(&mut recording, true);
    set(&mut recording, first, &[3]);
    let two_runs = recording.finish().repeat(2);

    let executions = |vm: Option<&str>| {
        let options = crate::view::of_vm(vm);
        only_function(&Profile::read(&two_runs[..], &options).unwrap()).executed()
    };
    assert_eq!(executions(None), 2 * ((1 << 40) + 23));
    assert_eq!(executions(Some("worker")), 6);
}

#[test]
fn a_block_with_a_lost_instruction_is_left_out_and_told_of() {
    let mut recording = counting(0);
    let (space, code, text) = (0, 1, Text(b""));
    recording.record(record::Code {
        space,
        code,
        start: 0x1000,
        length: 2,
        stride: 1,
        instructions: 2,
        name: None,
        file: None,
        line: 0,
        last_line: 0,
        source: None,
    });
    recording.record(record::Instruction {
        space,
        code,
        offset: 1,
        opcode: 0,
        line: 1,
        edges: None,
        branch: false,
        counter: None,
        throws: None,
        text,
    });
    set(&mut recording, Code { code, start: 0x1000 }, &[4]);
    let profile = recording.profile();
    assert!(profile.counts.as_ref().unwrap().functions.is_empty());
    assert_eq!(
        crate::view::problems(&profile),
        ["The counts lack 1 block of code whose definition is lost."]
    );
}
