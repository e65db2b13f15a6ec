//! The limits that opscope sets itself, and whether this run met them.

use crate::statistics::Estimate;
use crate::table::{self, Table};

#[derive(Default)]
pub struct Targets(Vec<[String; 4]>);

impl Targets {
    /// Adds a figure that is to be no more than `limit`.
    pub fn add(&mut self, what: &str, limit: f64, unit: &str, figure: Option<Estimate>) {
        let decimals = if unit == "x" { 3 } else { 2 };
        self.0.push([
            what.into(),
            format!("{limit}{unit}"),
            table::estimate(figure, decimals, unit),
            verdict(figure, limit).into(),
        ]);
    }

    /// Adds the largest of some named figures.
    pub fn add_worst<T: ToString>(
        &mut self,
        what: &str,
        limit: f64,
        unit: &str,
        figures: impl IntoIterator<Item = (T, Estimate)>,
    ) {
        match figures.into_iter().max_by(|(_, a), (_, b)| a.value.total_cmp(&b.value)) {
            Some((name, figure)) => self.add(
                &format!("{what} (worst: {})", name.to_string()),
                limit,
                unit,
                Some(figure),
            ),
            None => self.add(what, limit, unit, None),
        }
    }

    pub fn print(&self) {
        let mut table = Table::new(["Target", "At most", "Figure (95% interval)", "Holds"]);
        self.0.iter().for_each(|row| table.row(row));
        table.print("## Targets\n\nFor the sections above. \"In noise\" means that the interval spans the limit.");
    }
}

fn verdict(figure: Option<Estimate>, limit: f64) -> &'static str {
    let Some(Estimate { value, interval }) = figure else { return "not measured" };
    let (low, high) = interval.unwrap_or((value, value));
    match (low <= limit, value <= limit, high <= limit) {
        (_, _, true) => "yes",
        (_, true, _) => "yes, in noise",
        (true, _, _) => "no, in noise",
        _ => "NO",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_verdict_follows_the_figure_and_its_interval() {
        let figure = Some(Estimate { value: 2.0, interval: Some((1.0, 3.0)) });
        let verdicts = [3.0, 2.5, 1.5, 0.5].map(|limit| verdict(figure, limit));
        assert_eq!(verdicts, ["yes", "yes, in noise", "no, in noise", "NO"]);
        assert_eq!(verdict(Some(Estimate::point(f64::NAN)), 1.0), "NO");
        assert_eq!(verdict(None, 1.0), "not measured");
    }
}
