//! Under each filter, every view has the figures of `report --json`.

use std::collections::{BTreeMap, BTreeSet};

use opscope_report::diff::{Diff, FunctionChange, Measure};
use opscope_report::time::Order;
use opscope_report::{Profile, annotate, calls, stalls, summary, text, tree};
use serde_json::Value;

use super::server::server;
use super::{column, filters, read};
use crate::exports::{exports_of, select};
use crate::view::{json, page};

/// The rows of the table whose headings start with `first` and have `other`, as their words.
fn table<'a>(screen: &'a str, first: &str, other: &str) -> Vec<Vec<&'a str>> {
    let is_heading = |line: &&str| line.trim_start().starts_with(first) && line.contains(other);
    let rows = screen.lines().skip_while(|line| !is_heading(line)).skip(1);
    let is_row = |line: &&str| line.trim_start().starts_with(|it: char| it.is_ascii_digit());
    rows.take_while(is_row).map(|line| line.split_whitespace().collect()).collect()
}

fn number(word: &str) -> u64 {
    word.replace(',', "").parse().unwrap()
}

/// The name in a row, which is the word before its place if it has one.
fn name(row: &[&str]) -> String {
    row.iter().rfind(|word| !word.starts_with("server.lua")).unwrap().to_string()
}

fn agrees_in_the_terminal(profile: &mut Profile, report: &Value) {
    let filter = profile.filter().to_string();
    let [own, total] = ["self", "total"].map(|it| column(&report["functions"], "name", it));
    let running: u64 = own.values().sum();

    let screen = page(|page| summary::write(profile, 100, page));
    let taken = text::counted(report["samples"]["total"].as_u64().unwrap(), "sample");
    let length = text::duration(report["seconds"].as_f64().unwrap() * 1e9);
    let cpu = if profile.filter().cpu { " on a CPU" } else { "" };
    assert!(screen.starts_with(&format!("test: {length}{cpu}, {taken} at 1,000 Hz")), "{screen}");
    assert_eq!(screen.contains(&format!("Selected by {filter},")), !filter.is_empty(), "{screen}");
    let by_name = |rows: Vec<Vec<&str>>| rows.iter().map(|it| (name(it), number(it[1]))).collect();
    assert_eq!(own, by_name(table(&screen, "Self", "Function")), "{screen}");
    let opcodes = column(&report["opcodes"], "name", "samples");
    assert_eq!(opcodes, by_name(table(&screen, "Of VM", "Opcode")), "{screen}");
    let lines = table(&screen, "Share", "Source").into_iter();
    let lines = BTreeMap::from_iter(lines.map(|it| (it[it.len() - 1].into(), number(it[1]))));
    assert_eq!(lines, column(&report["lines"], "line", "samples"), "{screen}");

    let screen = page(|page| tree::write(profile, Some(usize::MAX), page));
    let rows = table(&screen, "Total", "Function");
    assert_eq!((name(&rows[0]), number(rows[0][1])), ("main".into(), running), "{screen}");
    assert_eq!(rows.len(), profile.tree.nodes.len());

    for (function, &total) in &total {
        let screen =
            page(|page| calls::write(profile, &calls::select(profile, function), 99, page));
        let own = own.get(function).copied().unwrap_or(0);
        let [own, share] = [own, total].map(|it| text::percent(it as f64 / running as f64));
        let figures = format!("self {own}, total {share}");
        assert!(
            screen.contains(&figures) && screen.contains(&text::counted(total, "sample")),
            "{screen}"
        );
        let code = annotate::select(profile, Some(function));
        let listing = page(|page| annotate::write(profile, &code, page));
        assert!(code.is_empty() || listing.contains(&figures), "{listing}");
    }

    let screen = page(|page| stalls::write(profile, 1, page));
    let (row, stall) = (&table(&screen, "Length", "From")[0], &report["stalls"][0]);
    assert_eq!([&stall["from"], &stall["to"]], [2, 3].map(|at| row[at].parse::<f64>().unwrap()));
    assert!(row.contains(&stall["function"].as_str().unwrap()), "{screen}");

    profile.sort(Order::Total);
    let screen = page(|page| summary::write(profile, 100, page));
    let ranked =
        Vec::from_iter(table(&screen, "Self", "Function").iter().map(|it| total[&name(it)]));
    assert!(ranked.len() == total.len() && ranked.is_sorted_by(|a, b| a >= b), "{screen}");
}

fn agrees_in_the_exports(profile: &Profile, report: &Value) {
    for (format, stacks) in exports_of(profile) {
        let [mut own, mut total] = [const { BTreeMap::<String, u64>::new() }; 2];
        for (stack, samples) in stacks {
            let names = Vec::from_iter(stack.iter().map(|it| it.split(' ').next().unwrap()));
            *own.entry(names[names.len() - 1].into()).or_default() += samples;
            for name in BTreeSet::from_iter(names) {
                *total.entry(name.into()).or_default() += samples;
            }
        }
        let idle = [&mut own, &mut total].map(|it| it.remove("[idle]").unwrap_or(0));
        let expected = ["self", "total"].map(|it| column(&report["functions"], "name", it));
        assert_eq!([own, total], expected, "{format} {}", profile.filter());
        assert_eq!(report["samples"]["idle"], idle[0], "{format} {}", profile.filter());
    }
}

fn agrees_in_a_diff(profile: &Profile, report: &Value) {
    let functions = Diff::new(profile, profile, Measure::Wall).functions;
    let millis = |change: fn(&FunctionChange<'_>) -> f64| {
        let rows = functions.iter().map(|it| (it.function.name.clone(), (change(it) / 1e6) as u64));
        BTreeMap::from_iter(rows.filter(|row| row.1 != 0))
    };
    assert_eq!(millis(|it| it.own.new), column(&report["functions"], "name", "self"));
    assert_eq!(millis(|it| it.total.unwrap().old), column(&report["functions"], "name", "total"));
}

#[test]
fn every_view_agrees_with_the_json_under_each_filter() {
    let (recording, _) = server();
    for (filter, _) in filters() {
        let mut profile = read(&recording, &filter);
        let report = json(&profile);
        agrees_in_a_diff(&profile, &report);
        agrees_in_the_terminal(&mut profile, &report);
        agrees_in_the_exports(&select(&recording, filter), &report);
    }
}
