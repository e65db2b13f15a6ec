//! The functions that a user's words name.

use super::tables::{Function, FunctionId, Tables};
use crate::text;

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
    /// A file, or with a slash at its end a folder.
    File(String),
    PartOfName(String),
}

impl Pattern {
    /// The first reading of `wanted` that fits any of `functions`: a name; `FILE:LINE` for the
    /// innermost function around that line; `FILE` or `FOLDER/`; part of a name. The end of a path
    /// will do.
    pub(crate) fn choose(
        wanted: &str,
        tables: &Tables,
        functions: impl Iterator<Item = FunctionId> + Clone,
    ) -> Option<Self> {
        let around = place(wanted).and_then(|(file, line)| {
            let around = functions.clone().map(|it| &tables[it]);
            let first =
                around.filter(|it| holds(tables, it, file, line)).map(|it| it.line).max()?;
            Some(Self::Around { file: file.into(), first, line })
        });
        let (file, part) = (Self::File(wanted.into()), Self::PartOfName(wanted.into()));
        let mut readings = [Some(Self::Name(wanted.into())), around, Some(file), Some(part)];
        let fits = |pattern: &Self| functions.clone().any(|it| pattern.matches(tables, it));
        readings.iter_mut().find_map(|reading| reading.take().filter(fits))
    }

    /// Those of `functions` that `wanted` names.
    pub(crate) fn select(
        wanted: &str,
        tables: &Tables,
        functions: impl Iterator<Item = FunctionId> + Clone,
    ) -> Vec<FunctionId> {
        let pattern = Self::choose(wanted, tables, functions.clone());
        functions.filter(|&id| pattern.as_ref().is_some_and(|it| it.matches(tables, id))).collect()
    }

    pub(crate) fn matches(&self, tables: &Tables, function: FunctionId) -> bool {
        let function = &tables[function];
        match self {
            Self::Name(name) => function.name == *name,
            Self::Around { file, first, line } => {
                function.line == *first && holds(tables, function, file, *line)
            }
            Self::File(file) => is_in(tables, function, file),
            Self::PartOfName(part) => function.name.contains(part),
        }
    }

    /// Whether it was chosen for want of a function that fits better, which a user may have meant.
    pub(crate) fn is_a_guess(&self) -> bool {
        matches!(self, Self::Around { .. } | Self::PartOfName(_))
    }
}

/// The parts of `FILE:LINE`.
pub(crate) fn place(wanted: &str) -> Option<(&str, u32)> {
    wanted.rsplit_once(':').and_then(|(file, line)| Some((file, line.parse().ok()?)))
}

/// The top level holds no line. It is around all, also those of functions that the recording leaves
/// out for having no samples.
fn holds(tables: &Tables, function: &Function, file: &str, line: u32) -> bool {
    let reaches = line <= function.last_line || function.last_line == 0;
    let is_top_level = function.name == Function::TOP_LEVEL;
    function.line <= line && reaches && !is_top_level && is_in(tables, function, file)
}

/// Whether `wanted` is the end of the function's file, or a folder that it is in, by the name that the
/// VM gave the file or by its real path.
fn is_in(tables: &Tables, function: &Function, wanted: &str) -> bool {
    let wanted = wanted.strip_prefix("./").filter(|rest| !rest.is_empty()).unwrap_or(wanted);
    let is_whole = |before: &str| before.is_empty() || before.ends_with(['/', '\\']);
    let fits = |path: &str| match wanted.ends_with('/') {
        true => path.match_indices(wanted).any(|(at, _)| is_whole(&path[..at])),
        false => path.strip_suffix(wanted).is_some_and(is_whole),
    };
    let real = || tables[tables[function.block?].loaded_from?].path.as_deref().map(text::name);
    function.file.as_deref().is_some_and(fits) || real().is_some_and(|path| fits(&path))
}
