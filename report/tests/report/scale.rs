//! Recordings whose stacks never repeat, and very many runs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use opscope_format::State::Interpreter;
use opscope_report::synthetic::Recording;
use opscope_report::tables::FunctionId;
use opscope_report::{Filter, Options, Profile, Topic, tree};

use crate::filters::words;
use crate::view::{functions, page, read};

const NAMES: [&str; 6] = ["add", "call", "index", "while", "rare", "main"];

/// An evaluator 120 frames deep, and the stack of each sample as indexes of [`NAMES`].
fn evaluator() -> (Vec<u8>, Vec<Vec<usize>>) {
    let (mut recording, mut random) = (Recording::new(10_000), fastrand::Rng::with_seed(32));
    let code =
        NAMES.map(|name| recording.function(name, "eval.lua", 1, &[("CALL", 2), ("CALL", 3)]));
    let stacks = (0..6000).map(|index| {
        let mut stack = Vec::from_iter((0..120).map(|_| random.usize(..4)));
        stack[0] = 5;
        if index % 7 == 0 {
            stack[random.usize(60..120)] = 4;
        }
        let frames = Vec::from_iter(stack.iter().map(|&it| code[it].at(0)));
        // Every other sample has to borrow, so stacks are held while others are forgotten.
        recording.sample(1, Interpreter, &frames).ticks(1, frames[119]).walk(
            1,
            false,
            &frames[..1],
        );
        recording.sample(1, Interpreter, &frames[..1]);
        stack
    });
    let stacks = stacks.collect();
    (recording.finish(), stacks)
}

/// Each function's self and total samples.
fn expected<'a>(
    stacks: impl Iterator<Item = &'a [usize]>,
    each: u64,
) -> BTreeMap<&'static str, (u64, u64)> {
    let mut rows = BTreeMap::<_, (u64, u64)>::new();
    for stack in stacks {
        rows.entry(NAMES[stack[stack.len() - 1]]).or_default().0 += each;
        BTreeSet::from_iter(stack)
            .iter()
            .for_each(|&&it| rows.entry(NAMES[it]).or_default().1 += each);
    }
    rows
}

fn rows(profile: &Profile) -> BTreeMap<&str, (u64, u64)> {
    functions(profile).into_iter().map(|(name, own, total)| (name, (own, total))).collect()
}

#[test]
fn stacks_that_never_repeat_are_pruned_and_self_and_total_times_stay_exact() {
    let (recording, stacks) = evaluator();
    let profile =
        Profile::read(&recording[..], &Options { timeline: true, ..Options::default() }).unwrap();
    let mut all = expected(stacks.iter().map(|it| &it[..]), 2);
    let main = all.get_mut("main").unwrap();
    *main = (6000, main.1 + 6000);
    assert_eq!(rows(&profile), all);

    let (tree, name) = (&profile.tree, |function: FunctionId| &*profile.tables[function].name);
    assert!(tree.nodes.len() <= 300_000 && tree.pruned.samples > 1000, "{}", tree.nodes.len());
    let (mut in_tree, mut in_timeline) = (BTreeMap::<_, u64>::new(), BTreeMap::<_, u64>::new());
    for (id, node) in tree.iter().filter(|(_, node)| !node.own.is_zero()) {
        *in_tree.entry(name(node.function)).or_default() += node.own.samples;
        assert_eq!(name(tree.stack(id).last().unwrap().function), "main");
    }
    for moment in &profile.timelines[0].moments {
        *in_timeline.entry(name(tree[moment.stack.unwrap()].function)).or_default() += moment.count;
    }
    let own = BTreeMap::from_iter(all.iter().map(|(&name, times)| (name, times.0)));
    assert_eq!((&in_tree, &in_timeline), (&own, &own));
    assert_eq!(Vec::from_iter(profile.caveats().iter().map(|it| it.topic)), [Topic::Tree]);
    assert!(page(|page| tree::write(&profile, None, page)).contains("[pruned] stands for"));
}

#[test]
fn a_filter_sees_the_frames_that_are_pruned() {
    let (recording, stacks) = evaluator();
    let filter = Filter { ignore: words(&["rare"]), focus: words(&["add"]), ..Filter::default() };
    let profile = crate::filters::read(&recording, &filter);
    assert!(!profile.tree.pruned.is_zero());
    assert_eq!(
        rows(&profile),
        expected(stacks.iter().map(|it| &it[..]).filter(|it| !it.contains(&4)), 2)
    );
}

#[test]
fn runs_of_one_program_share_their_code_text_and_stacks() {
    let mut run = Recording::new(1000);
    run.add_source("f()\nreturn 1");
    let stack = ["main", "f"].map(|name| run.function(name, "a.lua", 1, &[("X", 1)]).at(0));
    let profile = read(&run.sample(3, Interpreter, &stack).finish().repeat(1000)).unwrap();
    let tables = &profile.tables;
    let code = BTreeSet::from_iter(tables.blocks.iter().map(|it| Arc::as_ptr(&it.instructions)));
    let text: usize = tables.sources.iter().map(|it| it.bytes().len()).sum();
    assert_eq!((tables.runs.len(), code.len(), text, profile.tree.nodes.len()), (1000, 2, 12, 2));
    assert_eq!(functions(&profile), [("f", 3000, 3000), ("main", 0, 3000)]);
}
