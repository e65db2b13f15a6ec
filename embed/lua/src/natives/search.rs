//! Finds a C function in the tables through which a script reaches it.

use super::heap::{Frame, Value};
use super::name::{Name, join};
use crate::identifier::is_identifier;

/// The most entries that one search compares, so that a state full of data cannot stall it.
const BUDGET: usize = 1 << 17;

/// Where a function was found, the most telling place first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    /// A module without Lua functions, which most likely defines it.
    NativeModule,
    Metatable,
    /// A module that may only pass it on.
    Module,
    Global,
    GlobalTable,
}

struct Search<'a> {
    wanted: Value<'a>,
    budget: usize,
    /// Of several names the least wins, so that the choice does not follow the order of a hash.
    best: Option<(Place, usize, Name)>,
}

/// The best name for the function that runs in `frame`.
pub(super) fn name(frame: Frame) -> Option<Name> {
    let mut search = Search { wanted: frame.callee(), budget: BUDGET, best: None };
    let (registry, globals) = (frame.registry(), frame.globals());
    let not_globals = |&(_, value): &(&[u8], Value)| value.table != globals.table;

    search.within(globals, Place::Global, &[]);
    if let Some(loaded) = registry.field(b"_LOADED") {
        search.within(loaded, Place::NativeModule, &[]);
        for (name, module) in loaded.fields().filter(not_globals) {
            search.within(module, Place::Module, &[name, b"."]);
        }
    }
    for (key, metatable) in registry.entries().filter(|(_, value)| value.table != globals.table) {
        // The registry's own tables start with an underscore.
        if search.budget == 0 || key.is_some_and(|key| key.starts_with(b"_")) {
            continue;
        }
        let (mut name, mut methods) = (key, None);
        for (field, value) in metatable.fields() {
            search.budget = search.budget.saturating_sub(1);
            match field {
                b"__name" => name = value.string().or(name),
                b"__index" => methods = Some(value),
                _ => {}
            }
        }
        let Some(name) = name else { continue };
        for table in methods.into_iter().chain([metatable]) {
            search.within(table, Place::Metatable, &[name, b":"]);
        }
    }
    if search.best.is_none() {
        for (name, table) in globals.fields().filter(not_globals).filter(|it| is_identifier(it.0)) {
            search.within(table, Place::GlobalTable, &[name, b"."]);
        }
    }
    search.best.map(|(_, _, name)| name)
}

impl Search<'_> {
    fn within(&mut self, table: Value, place: Place, prefix: &[&[u8]]) {
        for (key, value) in table.entries().take(self.budget) {
            self.budget -= 1;
            let same =
                (value.function, value.closure) == (self.wanted.function, self.wanted.closure);
            // A key that needs quotes may be data, unless it is the name of a module.
            let is_name = |key| place == Place::NativeModule || is_identifier(key);
            let Some(key) = key.filter(|&key| same && is_name(key)) else {
                continue;
            };
            let native =
                place == Place::Module && !table.fields().any(|(_, value)| value.is_lua_function());
            let name = join(prefix.iter().copied().chain([key]));
            let found = (if native { Place::NativeModule } else { place }, name.len(), name);
            if self.best.as_ref().is_none_or(|best| found < *best) {
                self.best = Some(found);
            }
        }
    }
}
