//! Tells which functions of two profiles are the same, though edits move and change them.

use std::collections::{BTreeMap, BTreeSet};

use crate::Profile;
use crate::model::tables::{Function, Kind};
use crate::model::time::Weight;

/// The functions of one profile that have a name, a file and a line in common.
#[derive(Clone, Copy)]
pub(super) struct Side<'a> {
    pub(super) function: &'a Function,
    pub(super) own: Weight,
    pub(super) total: Weight,
}

/// A function in the old profile, the new one, or both.
pub(super) type Pair<'a> = [Option<Side<'a>>; 2];

/// Pairs the functions that have samples: in the same place, or else moved within a file that has
/// changed, or else in files that only one of the profiles has.
pub(super) fn pair<'a>(profiles: [&'a Profile; 2]) -> Vec<Pair<'a>> {
    let mut places = BTreeMap::<_, Pair<'a>>::new();
    for (age, profile) in profiles.into_iter().enumerate() {
        for it in &profile.functions {
            let function = &profile.tables[it.function];
            let pair = places.entry((function.kind, &function.file, function.line, &function.name));
            let (own, total) = Default::default();
            let side = pair.or_default()[age].get_or_insert(Side { function, own, total });
            side.own += it.own.all;
            side.total += it.total;
        }
    }
    let files = profiles
        .map(|profile| profile.tables.functions.iter().map(|it| &it.file).collect::<BTreeSet<_>>());
    // A file is known by its text, by its hash, or by both.
    let contents = profiles.map(|Profile { tables, .. }| {
        let functions = tables.functions.iter();
        let loaded: BTreeSet<_> =
            functions.filter_map(|it| Some((&it.file, tables[it.block?].loaded_from?))).collect();
        let marks = loaded.into_iter().flat_map(|(name, file)| {
            let text = tables[file].text.map(|text| (name, tables[text].bytes()));
            text.into_iter().chain(tables[file].hash.as_ref().map(|hash| (name, &hash[..])))
        });
        marks.collect::<BTreeSet<_>>()
    });
    let unchanged: BTreeSet<_> =
        contents[0].intersection(&contents[1]).map(|&(file, _)| file).collect();

    let pairs = match_up(places.into_values().collect(), |function| {
        (!unchanged.contains(&function.file)).then_some((&function.file, &function.name))
    });
    match_up(pairs, |function| {
        files.iter().any(|files| !files.contains(&function.file)).then_some(&function.name)
    })
}

/// Joins lone functions with the same key, in order, where both profiles have as many of them.
fn match_up<'a, K: Ord>(
    pairs: Vec<Pair<'a>>,
    key: impl Fn(&'a Function) -> Option<K>,
) -> Vec<Pair<'a>> {
    let mut settled = Vec::new();
    let mut lone = BTreeMap::<K, [Vec<Side<'a>>; 2]>::new();
    for pair in pairs {
        let alone = match pair {
            [Some(side), None] => Some((0, side)),
            [None, Some(side)] => Some((1, side)),
            _ => None,
        };
        let alone = alone.filter(|(_, side)| side.function.kind == Kind::Code);
        match alone.and_then(|(age, side)| Some((key(side.function)?, age, side))) {
            Some((key, age, side)) => lone.entry(key).or_default()[age].push(side),
            None => settled.push(pair),
        }
    }
    for [old, new] in lone.into_values() {
        if old.len() == new.len() {
            settled.extend(old.into_iter().zip(new).map(|(old, new)| [Some(old), Some(new)]));
        } else {
            settled.extend(old.into_iter().map(|old| [Some(old), None]));
            settled.extend(new.into_iter().map(|new| [None, Some(new)]));
        }
    }
    settled
}
