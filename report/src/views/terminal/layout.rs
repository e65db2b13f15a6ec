//! Lays out text and tables for a terminal.

use std::fmt::Display;
use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

/// The widest that a column grows for the sake of one cell. A wider cell pushes its own row aside.
const MAX_PADDED: usize = 48;

/// How text stands out, where there is colour.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tone {
    /// Not at all.
    #[default]
    Plain,
    /// As a heading.
    Strong,
    /// As less important.
    Faint,
    /// As a caution.
    Warning,
    /// As hot, or worse.
    Bad,
    /// As better.
    Good,
}

/// A column's heading, and the side that its cells keep to.
#[derive(Clone, Copy, Debug)]
pub enum Column<'a> {
    /// For text.
    Left(&'a str),
    /// For figures.
    Right(&'a str),
}

/// Rows of [safe text](crate::text). A column whose cells are all empty is left out.
#[derive(Debug)]
pub struct Table<'a> {
    columns: Vec<Column<'a>>,
    rows: Vec<(Tone, Vec<String>)>,
}

impl<'a> Table<'a> {
    /// A table with no rows.
    pub fn new(columns: impl IntoIterator<Item = Column<'a>>) -> Self {
        Self { columns: columns.into_iter().collect(), rows: Vec::new() }
    }

    /// Adds a row.
    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.toned_row(Tone::Plain, cells);
    }

    /// Adds a row that stands out.
    pub fn toned_row(&mut self, tone: Tone, cells: impl IntoIterator<Item = String>) {
        self.rows.push((tone, cells.into_iter().collect()));
    }

    /// Whether it has no rows.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// The width of a column, or `None` if it is empty.
    fn width(&self, column: usize) -> Option<usize> {
        let (Column::Left(heading) | Column::Right(heading)) = self.columns[column];
        let widths = self.rows.iter().filter_map(|(_, row)| Some(row.get(column)?.width()));
        let widest = widths.max().filter(|&widest| widest != 0)?;
        Some(widest.min(MAX_PADDED).max(heading.width()))
    }

    fn lay_out<'c>(
        &self,
        widths: &[Option<usize>],
        cells: impl Iterator<Item = &'c str>,
    ) -> String {
        let mut line = String::new();
        for ((cell, column), width) in cells.zip(&self.columns).zip(widths) {
            let Some(width) = width else { continue };
            let padding = " ".repeat(width.saturating_sub(cell.width()));
            line.extend(match column {
                Column::Left(_) => ["  ", cell, &padding],
                Column::Right(_) => ["  ", &padding, cell],
            });
        }
        line.truncate(line.trim_end_matches(' ').len());
        line
    }
}

/// Where a text view goes.
pub struct Page<'a> {
    out: &'a mut dyn Write,
    color: bool,
    blank: bool,
}

impl<'a> Page<'a> {
    /// A page on `out`, with ANSI colours or without.
    pub fn new(out: &'a mut dyn Write, color: bool) -> Self {
        Self { out, color, blank: true }
    }

    /// Writes a line.
    pub fn line(&mut self, tone: Tone, text: impl Display) -> io::Result<()> {
        self.blank = false;
        let code = match tone {
            _ if !self.color => None,
            Tone::Plain => None,
            Tone::Strong => Some(1),
            Tone::Faint => Some(2),
            Tone::Bad => Some(31),
            Tone::Good => Some(32),
            Tone::Warning => Some(33),
        };
        match code {
            Some(code) => writeln!(self.out, "\x1b[{code}m{text}\x1b[0m"),
            None => writeln!(self.out, "{text}"),
        }
    }

    /// Writes a heading for what follows, after a gap.
    pub fn title(&mut self, text: impl Display) -> io::Result<()> {
        self.gap()?;
        self.line(Tone::Strong, text)
    }

    /// Writes a remark on the table before it.
    pub fn note(&mut self, text: impl Display) -> io::Result<()> {
        self.line(Tone::Faint, format_args!("  {text}"))
    }

    /// Says how many rows the table before it has no room for, if any.
    pub fn left_out(&mut self, rows: usize) -> io::Result<()> {
        match crate::text::count(rows as u64) {
            _ if rows == 0 => Ok(()),
            rows => self.note(format_args!("And {rows} more; raise --top to see them.")),
        }
    }

    /// Leaves one empty line, except at the top.
    pub fn gap(&mut self) -> io::Result<()> {
        if std::mem::replace(&mut self.blank, true) { Ok(()) } else { writeln!(self.out) }
    }

    /// Writes a table under its headings, after a gap. One without rows is left out.
    pub fn table(&mut self, table: &Table<'_>) -> io::Result<()> {
        if table.is_empty() {
            return Ok(());
        }
        self.gap()?;
        let widths: Vec<_> = (0..table.columns.len()).map(|column| table.width(column)).collect();
        let headings = table.columns.iter().map(|(Column::Left(text) | Column::Right(text))| *text);
        self.line(Tone::Strong, table.lay_out(&widths, headings))?;
        for (tone, row) in &table.rows {
            self.line(*tone, table.lay_out(&widths, row.iter().map(String::as_str)))?;
        }
        Ok(())
    }
}
