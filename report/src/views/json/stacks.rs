//! The lists of the report that are drawn from stacks: stalls, calls and the tree.

use rustc_hash::FxHashSet;
use serde::Serialize;

use super::{Name, seconds, time};
use crate::Profile;
use crate::model::tables::FunctionId;
use crate::model::time::outline;

/// The most functions that are listed for a stall.
const STALL_FUNCTIONS: usize = 5;

#[derive(Serialize)]
pub(super) struct Stall<'a> {
    from: f64,
    to: f64,
    function: &'a str,
    vm: usize,
    samples: u64,
    functions: Vec<Work<'a>>,
}

#[derive(Serialize)]
struct Work<'a> {
    #[serde(flatten)]
    name: Name<'a>,
    samples: u64,
    seconds: Option<f64>,
    caller: Option<Name<'a>>,
    mostly_in: Option<&'a str>,
}

#[derive(Serialize)]
pub(super) struct Call<'a> {
    caller: Name<'a>,
    line: Option<u32>,
    callee: Name<'a>,
    samples: u64,
    seconds: Option<f64>,
}

#[derive(Serialize)]
pub(super) struct Node<'a> {
    depth: usize,
    #[serde(flatten)]
    name: Name<'a>,
    #[serde(rename = "self")]
    own: u64,
    total: u64,
    self_seconds: Option<f64>,
    total_seconds: Option<f64>,
}

pub(super) fn stalls(profile: &Profile) -> Vec<Stall<'_>> {
    let tables = &profile.tables;
    let work = |it: &crate::model::time::Work| Work {
        name: Name::new(tables, it.function),
        samples: it.weight.samples,
        seconds: time(it.weight),
        caller: it.caller.map(|caller| Name::new(tables, caller)),
        mostly_in: it.within.map(|it| tables[it].name.as_str()),
    };
    let rows = profile.stalls.iter().map(|it| Stall {
        from: seconds(it.from),
        to: seconds(it.to),
        function: &tables[it.work[0].function].name,
        vm: tables[it.vm].number,
        samples: it.weight.samples,
        functions: it.work.iter().take(STALL_FUNCTIONS).map(work).collect(),
    });
    rows.collect()
}

pub(super) fn calls<'a>(profile: &'a Profile, functions: &[FunctionId]) -> Vec<Call<'a>> {
    let functions = FxHashSet::from_iter(functions);
    let calls = profile.calls.iter();
    let calls = calls.filter(|it| functions.contains(&it.caller) || functions.contains(&it.callee));
    let rows = calls.map(|it| Call {
        caller: Name::new(&profile.tables, it.caller),
        line: Some(it.line).filter(|&line| line != 0),
        callee: Name::new(&profile.tables, it.callee),
        samples: it.total.all.samples,
        seconds: time(it.total.all),
    });
    rows.collect()
}

pub(super) fn tree(profile: &Profile) -> Vec<Node<'_>> {
    let rows = outline(&profile.tree).into_iter().map(|it| Node {
        depth: it.depth,
        name: Name::new(&profile.tables, it.function),
        own: it.own.samples,
        total: it.total.samples,
        self_seconds: time(it.own),
        total_seconds: time(it.total),
    });
    rows.collect()
}
