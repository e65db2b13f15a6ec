//! A [`Diff`] as tables.

use std::io;

use super::layout::Column::{Left, Right};
use super::layout::{Page, Table, Tone};
use crate::model::diff::{Change, Design, Diff, Measure};
use crate::text;

/// Writes the changes as tables of at most `top` rows.
pub fn write(diff: &Diff<'_>, top: usize, page: &mut Page<'_>) -> io::Result<()> {
    let (what, whole, function) = match diff.measure {
        Measure::Cpu => ("CPU time", "all CPU time", "Function (self time)"),
        Measure::Wall => ("Wall time", "all running time", "Function (self time)"),
        Measure::Counts => ("Instructions executed", "all instructions", "Function"),
    };
    let [old, new] = diff.runs.map(|runs| text::counted(runs as u64, "run"));
    page.title(format_args!("{what} for each run: {old} before, {new} after"))?;
    for caveat in &diff.caveats {
        page.line(Tone::Warning, caveat)?;
    }

    let table = |names: &[&'static str]| {
        let figures =
            ["Old", "New", "Change", "", "Margin"].map(Right).into_iter().chain([Left("")]);
        Table::new(figures.chain(names.iter().copied().map(Left)))
    };
    let mut wholes = table(&[""]);
    add(&mut wholes, diff.measure, diff.whole, [whole.into()]);
    page.table(&wholes)?;

    // Thousands of counts can be exactly as they were.
    let is_shown = |it: Change| match diff.measure {
        Measure::Counts => it.amount() != 0.0,
        Measure::Cpu | Measure::Wall => it.old + it.new != 0.0,
    };
    let mut functions = table(&[function, "Where"]);
    for it in diff.functions.iter().filter(|it| is_shown(it.own)).take(top) {
        add(&mut functions, diff.measure, it.own, [it.function.name.clone(), it.function.place()]);
    }
    page.table(&functions)?;

    let mut opcodes = table(&["Opcode"]);
    for it in diff.opcodes.iter().filter(|it| is_shown(it.change)).take(top) {
        add(&mut opcodes, diff.measure, it.change, [it.name.clone()]);
    }
    page.table(&opcodes)?;

    page.gap()?;
    method(diff).iter().try_for_each(|line| page.note(line))
}

fn add(
    table: &mut Table<'_>,
    measure: Measure,
    change: Change,
    names: impl IntoIterator<Item = String>,
) {
    let figure = |value: f64| match measure {
        Measure::Counts => text::count(value.round() as u64),
        Measure::Cpu | Measure::Wall => text::duration(value),
    };
    let Change { old, new, margin } = change;
    let (tone, verdict) = match (measure, new > old) {
        _ if old == new && measure == Measure::Counts => (Tone::Faint, "same"),
        _ if change.is_noise() => (Tone::Faint, "noise"),
        (Measure::Counts, true) => (Tone::Bad, "more"),
        (Measure::Counts, false) => (Tone::Good, "fewer"),
        (_, true) => (Tone::Bad, "slower"),
        (_, false) => (Tone::Good, "faster"),
    };
    let sign = if new > old {
        "+"
    } else if new < old {
        "-"
    } else {
        ""
    };
    let size = change.amount().abs();
    let relative =
        if old == 0.0 { String::new() } else { format!("{sign}{}", text::percent(size / old)) };
    let margin = if margin == 0.0 { String::new() } else { figure(margin) };
    let figures = [
        figure(old),
        figure(new),
        format!("{sign}{}", figure(size)),
        relative,
        margin,
        verdict.into(),
    ];
    table.toned_row(tone, figures.into_iter().chain(names));
}

/// What the margins allow for, and how to narrow them.
fn method(diff: &Diff<'_>) -> Vec<String> {
    let (least, most) = diff.design.allowance();
    let (least, most) = (least * 100.0, most * 100.0);
    match (diff.measure, diff.design) {
        (Measure::Counts, _) => vec![
            "Counts are exact, and leave out native code and the collector.".into(),
            "If the program's work varies, give several runs a side: their spread is the margin."
                .into(),
        ],
        (_, Design::Single) => vec![
            format!(
                "One run shows no spread, so margins allow {least:.0}% to {most:.0}% for a machine's usual noise."
            ),
            "To see smaller changes, give three runs or more a side, or compare --counts.".into(),
        ],
        (_, Design::Consecutive) => vec![
            format!(
                "Margins are the spread between runs, and {least:.0}% to {most:.0}% for drift in the machine's speed."
            ),
            "To see smaller changes, record old and new runs in turn, or compare --counts.".into(),
        ],
        (_, Design::Interleaved) => vec![format!(
            "Old and new runs took turns, so margins are their spread, and {least:.0}% for what that does not show."
        )],
    }
}
