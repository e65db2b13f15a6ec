//! Coverage as an LCOV tracefile, for `genhtml` and coverage services.

use std::io::{self, Write};

use rustc_hash::FxHashMap;

use crate::model::counts::Coverage;
use crate::model::counts::file::{File, Function};

/// Writes a tracefile. A path with a line break cannot be put in one, and is left out.
pub fn write(coverage: &Coverage, out: &mut dyn Write) -> io::Result<()> {
    for (path, file) in &coverage.files {
        let path = path.as_os_str().as_encoded_bytes();
        if !file.lines.is_empty() && !path.iter().any(u8::is_ascii_control) {
            out.write_all(&[b"TN:\nSF:", path, b"\n"].concat())?;
            functions(out, file)?;
            branches(out, file)?;
            lines(out, file)?;
            writeln!(out, "end_of_record")?;
        }
    }
    Ok(())
}

fn functions(out: &mut dyn Write, file: &File) -> io::Result<()> {
    let names = unique_names(file);
    for (place, name) in file.functions.keys().zip(&names) {
        writeln!(out, "FN:{},{name}", place.line)?;
    }
    for (function, name) in file.functions.values().zip(&names) {
        writeln!(out, "FNDA:{},{name}", function.calls)?;
    }
    totals(out, ["FNF", "FNH"], file.functions.values().map(|function| function.calls))
}

/// Readers tell a file's functions apart by name alone, split at commas, and put names in pages as
/// they are. So a name keeps only plain characters, and gets its line where others share it.
fn unique_names(file: &File) -> Vec<String> {
    let plain = |function: &Function| {
        let name = String::from_utf8_lossy(&function.name);
        let is_plain = |it: char| it.is_alphanumeric() || "_.:".contains(it);
        let words: Vec<_> = name.split(|it| !is_plain(it)).filter(|it| !it.is_empty()).collect();
        if words.is_empty() { "_".to_owned() } else { words.join("_") }
    };
    let mut names: Vec<_> = file.functions.values().map(plain).collect();
    let mut uses = FxHashMap::<String, usize>::default();
    names.iter().for_each(|name| *uses.entry(name.clone()).or_default() += 1);
    let mut on_line = FxHashMap::<String, usize>::default();
    for (name, place) in
        names.iter_mut().zip(file.functions.keys()).filter(|(name, _)| uses[*name] > 1)
    {
        *name = format!("{name}@{}", place.line);
        let nth = on_line.entry(name.clone()).or_default();
        *nth += 1;
        if *nth > 1 {
            *name = format!("{name}#{nth}");
        }
    }
    names
}

fn branches(out: &mut dyn Write, file: &File) -> io::Result<()> {
    let branches: Vec<_> = file.branches.iter().map(|(&(line, ..), ways)| (line, ways)).collect();
    for on_line in branches.chunk_by(|a, b| a.0 == b.0) {
        let (line, _) = on_line[0];
        let ran = file.lines.get(&line).is_some_and(|&entries| entries != 0);
        for (block, (_, ways)) in on_line.iter().enumerate() {
            for (way, taken) in ways.iter().enumerate() {
                if ran || *taken != 0 {
                    writeln!(out, "BRDA:{line},{block},{way},{taken}")?;
                } else {
                    writeln!(out, "BRDA:{line},{block},{way},-")?;
                }
            }
        }
    }
    totals(out, ["BRF", "BRH"], file.branches.values().flatten().copied())
}

fn lines(out: &mut dyn Write, file: &File) -> io::Result<()> {
    for (line, entries) in &file.lines {
        writeln!(out, "DA:{line},{entries}")?;
    }
    totals(out, ["LF", "LH"], file.lines.values().copied())
}

fn totals(
    out: &mut dyn Write,
    [found, hit]: [&str; 2],
    counts: impl Iterator<Item = u64> + Clone,
) -> io::Result<()> {
    writeln!(out, "{found}:{}", counts.clone().count())?;
    writeln!(out, "{hit}:{}", counts.filter(|&count| count != 0).count())
}
