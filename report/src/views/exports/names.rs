//! One name for each function, for formats that know a frame by its name alone.

use std::ops::Index;

use rustc_hash::FxHashMap;

use crate::model::tables::{Function, FunctionId, Tables};

/// The frame of idle samples, which makes each export's total the report's.
pub(super) const IDLE: &str = "[idle]";

/// A name for each function. No two are equal, so no viewer merges two functions.
pub(super) struct Names(Vec<String>);

impl Names {
    /// `name (file:line)`.
    pub(super) fn placed(tables: &Tables) -> Self {
        Self::numbered(tables.functions.iter().map(|it| with_place(it, &it.place())))
    }

    /// The name alone, for a format that has fields for the file and line. Namesakes get as much of
    /// their place as tells them apart, without dots, at which pprof shortens a name.
    #[cfg(feature = "pprof")]
    pub(super) fn bare(tables: &Tables) -> Self {
        let spellings = |function: &Function| {
            let path = function.file.as_deref().unwrap_or("");
            let folder = path.rfind(['/', '\\']).map_or(0, |at| at + 1);
            let end = path.rfind('.').filter(|&at| at > folder).unwrap_or(path.len());
            let [short, long] = [folder, 0].map(|start| {
                let file = function.file.as_ref().map(|_| path[start..end].replace('.', "_"));
                with_place(function, &Function { file, ..function.clone() }.place())
            });
            [with_place(function, ""), short, long]
        };
        let all = Vec::from_iter(tables.functions.iter().map(spellings));
        let mut uses = FxHashMap::<_, usize>::default();
        all.iter()
            .flat_map(|it| it.iter().enumerate())
            .for_each(|it| *uses.entry(it).or_default() += 1);
        Self::numbered(all.iter().map(|spellings| {
            // The shortest that has no more namesakes than the longest.
            let spellings = spellings.iter().enumerate();
            spellings.min_by_key(|it| uses[it]).map(|(_, name)| name.clone()).unwrap_or_default()
        }))
    }

    /// Adds ` #2` and so on to a name that an earlier function has.
    fn numbered(names: impl Iterator<Item = String>) -> Self {
        let mut uses = FxHashMap::from_iter([(IDLE.to_owned(), 1)]);
        let unique = names.map(|mut name| {
            loop {
                let count: &mut u32 = uses.entry(name.clone()).or_default();
                *count += 1;
                match *count {
                    1 => break name,
                    count => name = format!("{name} #{count}"),
                }
            }
        });
        Self(unique.collect())
    }
}

fn with_place(function: &Function, place: &str) -> String {
    match (function.name.as_str(), place) {
        ("", "") => "[unnamed]".to_owned(),
        (name, "") => name.to_owned(),
        (name, place) => format!("{name} ({place})"),
    }
}

impl Index<FunctionId> for Names {
    type Output = str;

    fn index(&self, function: FunctionId) -> &str {
        &self.0[function.index()]
    }
}
