//! The functions that a user's words name.

use super::tables::{Function, FunctionId, Tables};

/// One way to read the words.
#[derive(Clone, Debug)]
pub(crate) enum Pattern {
    Name(String),
    /// The functions that start at line `first` and reach `line`.
    Around {
        file: String,
        first: u32,
        line: u32,
    },
    File(String),
    PartOfName(String),
}

impl Pattern {
    /// The first reading of `wanted` that fits any of `functions`: a name; `FILE:LINE` for the
    /// innermost function around that line; `FILE`; part of a name. The end of a path will do.
    pub(crate) fn choose<'a>(
        wanted: &str,
        functions: impl Iterator<Item = &'a Function> + Clone,
    ) -> Option<Self> {
        let around = wanted.rsplit_once(':').and_then(|(file, line)| {
            let line = line.parse().ok()?;
            let first = functions.clone().filter(|it| holds(it, file, line)).map(|it| it.line);
            Some(Self::Around { file: file.into(), first: first.max()?, line })
        });
        let (file, part) = (Self::File(wanted.into()), Self::PartOfName(wanted.into()));
        let mut readings = [Some(Self::Name(wanted.into())), around, Some(file), Some(part)];
        let fits = |pattern: &Self| functions.clone().any(|it| pattern.matches(it));
        readings.iter_mut().find_map(|reading| reading.take().filter(fits))
    }

    /// Those of `functions` that `wanted` names.
    pub(crate) fn select(
        wanted: &str,
        tables: &Tables,
        functions: impl Iterator<Item = FunctionId> + Clone,
    ) -> Vec<FunctionId> {
        let pattern = Self::choose(wanted, functions.clone().map(|id| &tables[id]));
        functions.filter(|&id| pattern.as_ref().is_some_and(|it| it.matches(&tables[id]))).collect()
    }

    pub(crate) fn matches(&self, function: &Function) -> bool {
        match self {
            Self::Name(name) => function.name == *name,
            Self::Around { file, first, line } => {
                function.line == *first && holds(function, file, *line)
            }
            Self::File(file) => is_in(function, file),
            Self::PartOfName(part) => function.name.contains(part),
        }
    }
}

fn holds(function: &Function, file: &str, line: u32) -> bool {
    let reaches = line <= function.last_line || function.last_line == 0;
    is_in(function, file) && function.line <= line && reaches
}

fn is_in(function: &Function, file: &str) -> bool {
    let folder = function.file.as_deref().and_then(|path| path.strip_suffix(file));
    folder.is_some_and(|folder| folder.is_empty() || folder.ends_with(['/', '\\']))
}
