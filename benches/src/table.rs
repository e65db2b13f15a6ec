//! Markdown tables.

use crate::statistics::Estimate;

/// Stands for a figure that was not measured, or does not apply.
pub const NOTHING: &str = "-";

pub struct Table(Vec<Vec<String>>);

impl Table {
    pub fn new(headings: impl IntoIterator<Item: ToString>) -> Self {
        let mut table = Self(Vec::new());
        table.row(headings);
        table
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item: ToString>) {
        self.0.push(cells.into_iter().map(|cell| cell.to_string().replace('|', "\\|")).collect());
    }

    /// Prints it under `caption`, unless it has no rows.
    pub fn print(&self, caption: &str) {
        let [headings, rows @ ..] = &self.0[..] else { return };
        if rows.is_empty() {
            return;
        }
        let width = |column: usize| self.0.iter().map(|row| row[column].chars().count()).max();
        let widths: Vec<_> = (0..headings.len()).filter_map(width).collect();
        let rule = widths.iter().map(|&width| "-".repeat(width)).collect();
        println!("{caption}\n");
        for row in [headings, &rule].into_iter().chain(rows) {
            let cells = row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}"));
            println!("| {} |", cells.collect::<Vec<_>>().join(" | "));
        }
        println!();
    }
}

/// A cell for a figure with its interval.
pub fn estimate(figure: Option<Estimate>, decimals: usize, unit: &str) -> String {
    figure.map_or(NOTHING.into(), |figure| figure.show(decimals, unit))
}

/// A cell for a plain figure.
pub fn number(figure: Option<f64>, decimals: usize, unit: &str) -> String {
    estimate(figure.map(Estimate::point), decimals, unit)
}

/// A cell for a share of one.
pub fn percent(share: Option<f64>) -> String {
    number(share.map(|share| share * 100.0), 1, "%")
}
