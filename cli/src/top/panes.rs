//! A profile's rows as the text of each pane.

use opscope_report::page::Column::{self, Left, Right};
use opscope_report::tables::{Function, FunctionId};
use opscope_report::time::Weight;
use opscope_report::{Profile, text};

use super::heading::cpu_use;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pane {
    Functions,
    Callers,
    Callees,
    Labels,
    Processes,
}

impl Pane {
    pub const ALL: [Self; 5] =
        [Self::Functions, Self::Callers, Self::Callees, Self::Labels, Self::Processes];
}

/// What a row is about, in terms that hold from one reading to the next.
#[derive(Clone, PartialEq, Eq)]
pub enum Subject {
    Function { name: String, place: String },
    Label((String, String)),
    Process(String),
}

pub struct Row {
    pub subject: Subject,
    /// Its function in the profile that it is from.
    pub function: Option<FunctionId>,
    /// Safe text, for each column.
    pub cells: Vec<String>,
}

/// A table. Where the screen is narrow, its figures are left out from the last.
#[derive(Default)]
pub struct Rows {
    pub columns: &'static [Column<'static>],
    pub rows: Vec<Row>,
}

fn share(part: Weight, whole: Weight) -> String {
    if part.is_zero() { String::new() } else { text::percent(part.share(whole)) }
}

fn time(weight: Weight) -> String {
    if weight.is_zero() { String::new() } else { text::duration(weight.nanos as f64) }
}

fn function_row(profile: &Profile, id: FunctionId, figures: &[String]) -> Row {
    let function: &Function = &profile.tables[id];
    let (name, place) = (function.name.clone(), function.place());
    let cells = [figures, &[name.clone(), place.clone()]].concat();
    Row { subject: Subject::Function { name, place }, function: Some(id), cells }
}

/// The functions that have `search` in their name or place, in either case.
pub fn functions(profile: &Profile, search: &str) -> Rows {
    let (running, search) = (profile.tree.total(), search.to_lowercase());
    let rows = profile.functions.iter().filter(|it| !it.total.is_zero()).map(|it| {
        let [own, total, waiting] =
            [it.own.all, it.total, it.own.waiting].map(|it| share(it, running));
        function_row(profile, it.function, &[own, total, time(it.own.all), waiting])
    });
    let is_found = |row: &Row| row.cells[4..].iter().any(|it| it.to_lowercase().contains(&search));
    Rows {
        columns: &[
            Right("Self"),
            Right("Total"),
            Right("Self time"),
            Right("Waiting"),
            Left("Function"),
            Left("Where"),
        ],
        rows: rows.filter(is_found).collect(),
    }
}

/// The callers or the callees of a function, with their shares of its total time.
pub fn calls(profile: &Profile, of: Option<FunctionId>, pane: Pane) -> Rows {
    let Some(of) = profile.functions.iter().find(|it| Some(it.function) == of) else {
        return Rows::default();
    };
    let rows = profile.calls.iter().filter_map(|call| {
        let (near, far) = match pane {
            Pane::Callers => (call.callee, call.caller),
            _ => (call.caller, call.callee),
        };
        (near == of.function)
            .then(|| function_row(profile, far, &[share(call.total.all, of.total)]))
    });
    Rows { columns: &[Right("Share"), Left("Function"), Left("Where")], rows: rows.collect() }
}

pub fn labels(profile: &Profile) -> Rows {
    let rows = profile.labels.iter().map(|it| Row {
        subject: Subject::Label((it.key.clone(), it.value.clone())),
        function: None,
        cells: vec![
            share(it.weight, profile.states.running()),
            it.count.filter(|&count| count != 0).map(text::count).unwrap_or_default(),
            it.each().map(|(nanos, _)| text::duration(nanos)).unwrap_or_default(),
            format!("{}={}", it.key, it.value),
        ],
    });
    let columns = &[Right("Share"), Right("Count"), Right("Each"), Left("Label")];
    Rows { columns, rows: rows.collect() }
}

pub fn processes(profile: &Profile) -> Rows {
    let rows = profile.by_process().into_iter().map(|it| {
        let cpu = profile.heading.samples_tell_cpu.then(|| it.states.on_cpu().nanos);
        let cells = vec![
            share(it.states.running(), profile.states.running()),
            cpu_use(profile, cpu).unwrap_or_default(),
            it.name.clone(),
            text::list(it.processes.iter().map(|&id| profile.tables[id].pid.to_string())),
        ];
        Row { subject: Subject::Process(it.name), function: None, cells }
    });
    let columns = &[Right("Share"), Right("CPU"), Left("Process"), Left("PIDs")];
    Rows { columns, rows: rows.collect() }
}
