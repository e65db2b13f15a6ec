//! The time by the values of one label, with how often each was set.

use std::io;

use super::cells::{samples, share, time};
use super::heading;
use super::layout::Column::{Left, Right};
use super::layout::{Page, Table};
use crate::model::time::{ByLabel, LabelSamples, Total, Weight};
use crate::{Profile, Topic, text};

/// With fewer effective samples, a time for each setting has a standard error of over a third.
const FEW_SAMPLES: f64 = 10.0;

/// Writes the `top` heaviest values, and the time without their key.
pub fn write(
    profile: &Profile,
    by: &ByLabel<'_>,
    top: usize,
    page: &mut Page<'_>,
) -> io::Result<()> {
    heading::write(profile, &[Topic::Samples], page)?;
    // Under --cpu, the columns for the CPU would repeat the others.
    let has_cpu = profile.states.waiting.is_some() && !profile.filter().cpu;
    let if_cpu = |cell: String| if has_cpu { cell } else { String::new() };
    let figures = ["Share", "Time", "Of CPU", "CPU", "Samples", "Count", "Each", "CPU each"];
    let mut table = Table::new(figures.map(Right).into_iter().chain([Left(by.key)]));
    let times = |Total { all, on_cpu }| {
        let cpu = [share(on_cpu, by.whole.on_cpu), time(on_cpu)].map(if_cpu);
        [share(all, by.whole.all), time(all)].into_iter().chain(cpu).chain([samples(all)])
    };
    let (shown, mut is_rough) = (&by.values[..top.min(by.values.len())], false);
    for &it in shown {
        let mut each = |nanos: Option<f64>, of: Weight| {
            let Some(nanos) = nanos.filter(|_| !of.is_zero()) else { return String::new() };
            let is_few = of.effective_samples().round() < FEW_SAMPLES;
            is_rough |= is_few;
            format!("{}{}", if is_few { "~" } else { "" }, text::duration(nanos))
        };
        let (wall, cpu) = it.each().unzip();
        table.row(times(Total { all: it.weight, on_cpu: it.on_cpu }).chain([
            it.count.map(text::count).unwrap_or_default(),
            each(wall, it.weight),
            each(cpu.filter(|_| has_cpu), it.on_cpu),
            it.value.clone(),
        ]));
    }
    if !by.without.all.is_zero() {
        let name = format!("(no {})", by.key);
        table.row(times(by.without).chain(<[String; 3]>::default()).chain([name]));
    }
    page.table(&table)?;
    page.left_out(by.values.len() - shown.len())?;
    page.note("Shares are of the time that is not idle.")?;
    if shown.iter().all(|it| it.count.is_none()) {
        let filter = profile.filter();
        return page.note(match filter.picks_samples() && filter.divides_running() {
            true => "Counts cannot be filtered by function, flag or another label, so they are left out.",
            false => "The recording does not tell how often these were set.",
        });
    }
    page.note("Count is how often the value was set, and Each is its time divided by that.")?;
    if is_rough {
        page.note("A figure with ~ comes from fewer than 10 samples.")?;
    }
    let lacks_each =
        |it: &&LabelSamples| it.count.is_some() && it.weight.nanos != 0 && it.each().is_none();
    if shown.iter().any(lacks_each) {
        page.note(
            "Each is left out where too much of a count is near an edge of the selected time.",
        )?;
    }
    Ok(())
}
