//! The longest stretches in which a VM never waited, with what it ran.

use std::io;

use super::cells::share;
use super::heading;
use super::layout::Column::{Left, Right};
use super::layout::{Page, Table, Tone};
use crate::model::tables::FunctionId;
use crate::{Profile, Topic, text};

/// The most functions shown for a stall, and the least share of any but the first.
const FUNCTIONS: usize = 3;
const LEAST: f64 = 0.1;

/// Writes the `top` longest stalls.
pub fn write(profile: &Profile, top: usize, page: &mut Page<'_>) -> io::Result<()> {
    heading::write(profile, &[Topic::Samples], page)?;
    let Some(longest) = profile.stalls.first() else {
        page.gap()?;
        return page
            .line(Tone::Plain, "No running sample has a time, so there is no stall to show.");
    };
    let tables = &profile.tables;
    let figures =
        ["Length", "From", "To", "VM"].map(Right).into_iter().chain([Left("In"), Right("Share")]);
    let mut table =
        Table::new(figures.chain(["Function", "Where", "Called by", "Mostly in"].map(Left)));
    for stall in profile.stalls.iter().take(top) {
        let vm = (profile.vms.len() > 1).then(|| tables[stall.vm].number.to_string());
        let [from, to] = [stall.from, stall.to].map(|time| format!("{:.4}", time as f64 / 1e9));
        let length = text::duration((stall.to - stall.from) as f64);
        let process = tables[stall.vm].process.filter(|_| profile.heading.processes > 1);
        let process = process.map(|it| format!("{} ({})", tables[it].name, tables[it].pid));
        let mut times =
            Some([length, from, to, vm.unwrap_or_default(), process.unwrap_or_default()]);
        for work in stall.work.iter().take(FUNCTIONS) {
            if times.is_none() && work.weight.share(stall.weight) < LEAST {
                break;
            }
            let function = &tables[work.function];
            let name =
                |it: Option<FunctionId>| it.map(|it| tables[it].name.clone()).unwrap_or_default();
            table.row(times.take().unwrap_or_default().into_iter().chain([
                share(work.weight, stall.weight),
                function.name.clone(),
                function.place(),
                name(work.caller),
                name(work.within),
            ]));
        }
    }
    page.title("The longest stretches in which a VM never waited:")?;
    page.table(&table)?;
    if profile.states.waiting.is_none() {
        page.note("This recording does not tell when a VM waited, so only idling ends a stretch.")?;
    }
    let vm = (profile.vms.len() > 1).then(|| format!("--vm {} ", tables[longest.vm].number));
    let (from, to) = (text::seconds(longest.from), text::seconds(longest.to));
    page.note(format_args!(
        "From and To are seconds since the start. For all of the first, use {}--from {from} --to {to}",
        vm.unwrap_or_default()
    ))
}
