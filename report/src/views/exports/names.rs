//! One name for each function, for formats that know a frame by its name alone.

use std::ops::Index;

use rustc_hash::FxHashMap;

use crate::model::tables::{FunctionId, Tables};

/// The frame of idle samples, which makes each export's total the report's.
pub(super) const IDLE: &str = "[idle]";

/// `name (file:line)` for each function. No two are equal, so no viewer merges two functions.
pub(super) struct Names(Vec<String>);

impl Names {
    pub(super) fn new(tables: &Tables) -> Self {
        let mut uses = FxHashMap::from_iter([(IDLE.to_owned(), 1)]);
        let labels = tables.functions.iter().map(|function| {
            let mut label = match (function.name.as_str(), function.place().as_str()) {
                ("", "") => "[unnamed]".to_owned(),
                (name, "") => name.to_owned(),
                (name, place) => format!("{name} ({place})"),
            };
            loop {
                let count: &mut u32 = uses.entry(label.clone()).or_default();
                *count += 1;
                match *count {
                    1 => break label,
                    count => label = format!("{label} #{count}"),
                }
            }
        });
        Self(labels.collect())
    }
}

impl Index<FunctionId> for Names {
    type Output = str;

    fn index(&self, function: FunctionId) -> &str {
        &self.0[function.index()]
    }
}
