//! A GC trace's tables as CSV files.

use std::io::{self, Write};

use crate::Profile;
use crate::model::heap::{
    Class, Counts, Generations, HeapProfile, Kind, Lifetimes, Row, Site, Slice, Type,
};

/// One table, as the cells of a CSV file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sheet {
    /// The file's name.
    pub name: &'static str,
    headings: Vec<String>,
    rows: Vec<Vec<String>>,
}

impl Sheet {
    /// Writes the file.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        // Quotes keep a name in one cell also where a spreadsheet splits at semicolons.
        let mut csv =
            csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(out);
        csv.write_record(&self.headings)?;
        self.rows.iter().try_for_each(|row| csv.write_record(row))?;
        csv.flush()
    }
}

/// A name as a cell that no spreadsheet takes for a formula.
fn plain(text: &str) -> String {
    let risky = text.trim_start().starts_with(['=', '+', '-', '@', '\'']);
    format!("{}{text}", if risky { "'" } else { "" })
}

fn optional(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// What the rows of a table are told apart by.
trait Key {
    const HEADINGS: &[&str];

    fn cells(&self) -> Vec<String>;
}

impl Key for () {
    const HEADINGS: &[&str] = &[];

    fn cells(&self) -> Vec<String> {
        Vec::new()
    }
}

impl Key for bool {
    const HEADINGS: &[&str] = &["finalizer"];

    fn cells(&self) -> Vec<String> {
        vec![self.to_string()]
    }
}

impl Key for Site {
    const HEADINGS: &[&str] = &["file", "line", "function"];

    fn cells(&self) -> Vec<String> {
        let function = if self.function.is_empty() { &self.to_string() } else { &self.function };
        vec![optional(self.file.as_deref().map(plain)), optional(self.line), plain(function)]
    }
}

impl Key for Kind {
    const HEADINGS: &[&str] = &["kind", "size"];

    fn cells(&self) -> Vec<String> {
        vec![plain(&self.name), optional(self.size)]
    }
}

impl Key for Class {
    const HEADINGS: &[&str] = &["class", "flags", "finalizer"];

    fn cells(&self) -> Vec<String> {
        vec![plain(&self.name), self.flags.to_string(), self.finalizer.to_string()]
    }
}

impl Key for Type {
    const HEADINGS: &[&str] = &["type", "class"];

    fn cells(&self) -> Vec<String> {
        vec![plain(&self.name), optional(self.class.as_deref().map(plain))]
    }
}

fn headings(headings: &[&[&str]]) -> Vec<String> {
    headings.concat().into_iter().map(String::from).collect()
}

fn row(mut key: Vec<String>, figures: impl IntoIterator<Item = u64>) -> Vec<String> {
    key.extend(figures.into_iter().map(|figure| figure.to_string()));
    key
}

fn counts<K: Key>(name: &'static str, rows: &[Row<K>]) -> Sheet {
    let columns = |it: &Counts| {
        [
            ("nursery", it.allocated.nursery),
            ("tenured", it.allocated.tenured),
            ("found", it.found.total()),
            ("bytes", it.bytes),
            ("freed", it.freed),
            ("survived", it.survived),
            ("promoted", it.promoted),
            ("finalized", it.finalized),
            ("live", it.live),
            ("live_bytes", it.live_bytes),
        ]
    };
    let cells = |it: &Row<K>| row(it.key.cells(), columns(&it.counts).map(|(_, figure)| figure));
    let figures = columns(&Counts::default()).map(|(heading, _)| heading);
    let headings = headings(&[K::HEADINGS, &figures]);
    Sheet { name, headings, rows: rows.iter().map(cells).collect() }
}

fn lifetimes<K: Key>(name: &'static str, bins: usize, rows: &[Row<K>]) -> Sheet {
    let mut headings = headings(&[K::HEADINGS, &["born"]]);
    headings.extend((0..bins).map(|bin| format!("under_{}", Lifetimes::limit(bin))));
    let rows = rows.iter().flat_map(|Row { key, counts: Counts { allocated, lifetimes, .. } }| {
        let generations = [
            ("nursery", allocated.nursery, &lifetimes.nursery),
            ("tenured", allocated.tenured, &lifetimes.tenured),
        ];
        generations.into_iter().filter(|&(_, allocated, _)| allocated != 0).map(
            |(born, _, ages)| {
                row([key.cells(), vec![born.into()]].concat(), (0..bins).map(|bin| ages.get(bin)))
            },
        )
    });
    Sheet { name, headings, rows: rows.collect() }
}

/// The files that `opscope gc --csv` writes, or none if the traces have no objects.
pub fn sheets(profile: &Profile) -> Vec<Sheet> {
    let Some(heap @ HeapProfile { total: Some(total), .. }) = &profile.heap else {
        return Vec::new();
    };
    let bins = total.lifetimes.total().0.len().max(1);
    vec![
        over_time(heap, "bytes_allocated.csv", |slice| slice.allocated),
        over_time(heap, "bytes_used.csv", |slice| slice.used),
        counts("sites.csv", &heap.sites),
        counts("kinds.csv", &heap.kinds),
        counts("classes.csv", &heap.classes),
        counts("types.csv", &heap.types),
        lifetimes("lifetimes_by_heap.csv", bins, &[Row { key: (), counts: total.clone() }]),
        lifetimes("lifetimes_by_kind.csv", bins, &heap.kinds),
        lifetimes("lifetimes_by_class.csv", bins, &heap.classes),
        lifetimes("lifetimes_by_type.csv", bins, &heap.types),
        lifetimes("lifetimes_by_finalizer.csv", bins, &heap.finalizers),
    ]
}

fn over_time(
    heap: &HeapProfile,
    name: &'static str,
    bytes: fn(&Slice) -> Generations<u64>,
) -> Sheet {
    let rows = heap.heaps.iter().flat_map(|heap| {
        heap.slices.iter().map(|slice| {
            let (vm, bytes) = (heap.number as u64, bytes(slice));
            let figures = [vm, slice.allocations, bytes.total(), bytes.nursery, bytes.tenured];
            row(Vec::new(), figures)
        })
    });
    let headings = headings(&[&["vm", "allocations", "total", "nursery", "tenured"]]);
    Sheet { name, headings, rows: rows.collect() }
}
