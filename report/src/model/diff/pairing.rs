//! Tells which functions of two profiles are the same, though edits move and change them.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use crate::model::tables::{Function, FunctionId, Kind, Tables};

/// A function in the old profile, the new one, or both.
pub(super) struct Pair<'a> {
    /// As the new profile has it, if it does.
    pub(super) function: &'a Function,
    /// In each profile, all that have its name, file and line there.
    pub(super) ids: [Vec<FunctionId>; 2],
}

/// The functions of one profile that have a name, a file and a line in common.
struct Candidate<'a> {
    function: &'a Function,
    ids: Vec<FunctionId>,
    /// Its name without any line number.
    name: String,
    /// A hash of its instructions, which is the same wherever they stand.
    body: u64,
    /// Whether the other profile has the same text under its file's name, and whether any.
    is_unchanged: bool,
    has_file: bool,
}

/// Pairs all functions, by the first of these that fits: the same place in an unchanged file; the same
/// name and code in a changed one; the same name there; the same place; and the same name, in files
/// that only one profile has.
pub(super) fn pair<'a>(tables: [&'a Tables; 2]) -> Vec<Pair<'a>> {
    let lone = [candidates(tables[0], tables[1]), candidates(tables[1], tables[0])];
    let mut pairing = Pairing { lone, pairs: Vec::new() };
    let place = |it: &Candidate<'a>| place(it.function);
    let file = |it: &Candidate<'a>| (!it.is_unchanged).then_some(&it.function.file);
    pairing.join(|it| it.is_unchanged.then(|| place(it)));
    pairing.join(|it| Some((file(it)?, it.name.clone(), it.body)));
    pairing.join(|it| Some((file(it)?, it.name.clone())));
    pairing.join(|it| Some(place(it)));
    pairing.join(|it| (!it.has_file).then(|| (it.name.clone(), it.body)));
    pairing.join(|it| (!it.has_file).then(|| it.name.clone()));
    let Pairing { lone: [old, new], mut pairs } = pairing;
    pairs.extend(old.into_iter().map(|it| Pair { function: it.function, ids: [it.ids, vec![]] }));
    pairs.extend(new.into_iter().map(|it| Pair { function: it.function, ids: [vec![], it.ids] }));
    pairs
}

fn place(function: &Function) -> (Kind, &Option<String>, u32, &String) {
    (function.kind, &function.file, function.line, &function.name)
}

fn candidates<'a>(tables: &'a Tables, other: &Tables) -> Vec<Candidate<'a>> {
    let files: BTreeSet<_> = other.functions.iter().map(|it| &it.file).collect();
    let texts: BTreeSet<_> =
        other.functions.iter().filter_map(|it| Some((&it.file, it.revision?))).collect();
    let mut places = BTreeMap::<_, Vec<_>>::new();
    tables.function_ids().for_each(|id| places.entry(place(&tables[id])).or_default().push(id));
    let candidate = |ids: Vec<FunctionId>| {
        let function = &tables[ids[0]];
        let Function { kind, name, file, line, revision, .. } = function;
        Candidate {
            // Lua's is `<anonymous:12>`.
            name: name.replace(&format!(":{line}>"), ">"),
            body: body(tables, function),
            is_unchanged: *kind != Kind::Code
                || revision.is_some_and(|it| texts.contains(&(file, it))),
            has_file: *kind != Kind::Code || files.contains(file),
            function,
            ids,
        }
    };
    places.into_values().map(candidate).collect()
}

fn body(tables: &Tables, function: &Function) -> u64 {
    let Some(block) = function.block.map(|block| &tables[block]) else { return 0 };
    let code =
        block.instructions.iter().map(|it| (tables[block.space].opcode_name(it.opcode), &it.text));
    FxBuildHasher.hash_one(Vec::from_iter(code))
}

struct Pairing<'a> {
    /// The old and the new functions that have no partner yet, by place.
    lone: [Vec<Candidate<'a>>; 2],
    pairs: Vec<Pair<'a>>,
}

impl<'a> Pairing<'a> {
    /// Joins lone functions with the same key, in order, where both profiles have as many of them.
    fn join<K: Ord>(&mut self, key: impl Fn(&Candidate<'a>) -> Option<K>) {
        let mut groups = BTreeMap::<_, [Vec<_>; 2]>::new();
        for (age, lone) in std::mem::take(&mut self.lone).into_iter().enumerate() {
            lone.into_iter().for_each(|it| groups.entry(key(&it)).or_default()[age].push(it));
        }
        for (key, [old, new]) in groups {
            if key.is_some() && old.len() == new.len() {
                let pair = |(old, new): (Candidate<'a>, Candidate<'a>)| Pair {
                    function: new.function,
                    ids: [old.ids, new.ids],
                };
                self.pairs.extend(old.into_iter().zip(new).map(pair));
            } else {
                self.lone[0].extend(old);
                self.lone[1].extend(new);
            }
        }
        self.lone.iter_mut().for_each(|lone| lone.sort_by_key(|it| place(it.function)));
    }
}
