//! A [`Filter`] in the terms of one recording: its VMs, flags, functions and times.

mod slices;
mod window;

use std::collections::BTreeSet;

pub(crate) use slices::Slices;
pub(crate) use window::Window;

use super::pattern::Pattern;
use super::tables::{FunctionId, Kind, RunId, Tables, Vm, VmId};
use super::time::{Context, is_off_cpu};
use super::{Filter, Options};
use crate::{Error, text};

#[derive(Clone, Debug, Default)]
pub(crate) struct Selection {
    pub(crate) filter: Filter,
    /// For each VM, whether it is selected, unless all are.
    vms: Option<Vec<bool>>,
    /// For each VM, a bit for each highest flag that is selected, unless all are.
    flags: Option<Vec<u64>>,
    /// For each run, the time that is selected.
    windows: Vec<Window>,
    /// How that time is divided, if [`Options::slices`] asks for that.
    pub(crate) slices: Option<Slices>,
    focus: Vec<Pattern>,
    ignore: Vec<Pattern>,
    /// The functions to focus on or to ignore that the recording does not have.
    pub(super) absent: Vec<String>,
    /// The words for functions that are not a whole name or a file, each with what it is taken for.
    pub(crate) guesses: Vec<(String, String)>,
    /// The time that the recording covers, if a time of day in the filter is outside that.
    pub(super) missed_by_clock: Option<String>,
}

/// What the functions on a stack mean to a filter.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Marks {
    focused: bool,
    ignored: bool,
    /// Whether some of its frames are not known.
    partial: bool,
}

impl Selection {
    /// The selection of options that do not [need a first reading](Options::read_twice).
    pub(crate) fn plain(options: &Options) -> Self {
        Self { filter: options.filter.clone(), ..Self::default() }
    }

    /// The selection of a filter's time alone.
    pub(crate) fn of_time(filter: &Filter, tables: &Tables) -> Result<Self, Error> {
        Ok(Self { windows: window::of_runs(filter, &tables.runs)?, ..Self::default() })
    }

    /// The selection in a recording that defines `tables`.
    pub(crate) fn new(options: &Options, tables: &Tables) -> Result<Self, Error> {
        let filter = &options.filter;
        let (mut absent, mut guesses) = (Vec::new(), Vec::new());
        let mut patterns = |wanted: &[String]| {
            let found = wanted.iter().filter_map(|wanted| {
                let pattern = Pattern::choose(wanted, tables, tables.function_ids());
                let wanted = text::name(wanted.as_bytes());
                match &pattern {
                    None => absent.push(wanted),
                    Some(it) if it.is_a_guess() => guesses.push((wanted, names(it, tables))),
                    Some(_) => {}
                }
                pattern
            });
            found.collect::<Vec<_>>()
        };
        let (focus, ignore) = (patterns(&filter.focus), patterns(&filter.ignore));
        if focus.is_empty() && !filter.focus.is_empty() {
            let why = format!("the recording has no function {} that was sampled", absent[0]);
            return Err(Error::nothing_selected(filter, why));
        }
        let windows = window::of_runs(filter, &tables.runs)?;
        Ok(Self {
            filter: filter.clone(),
            vms: filter.vm.as_deref().map(|wanted| choose_vms(wanted, tables)).transpose()?,
            flags: (!filter.flags.is_empty())
                .then(|| tables.vms.iter().map(|vm| choose_flags(&filter.flags, vm)).collect()),
            slices: options.slices.then(|| Slices::new(&windows, &tables.runs)),
            windows,
            focus,
            ignore,
            absent,
            guesses,
            missed_by_clock: window::missed_by_clock(filter, &tables.runs),
        })
    }

    /// Whether more of the recording's names could not change what the filter means.
    pub(crate) fn is_certain(&self) -> bool {
        self.absent.is_empty() && self.guesses.is_empty()
    }

    pub(crate) fn has_vm(&self, vm: VmId) -> bool {
        self.vms.as_ref().is_none_or(|vms| vms.get(vm.index()) == Some(&true))
    }

    /// The selected time of a run.
    pub(crate) fn window(&self, run: RunId) -> Window {
        // A run that has begun since the first reading is after any end that was asked for.
        let later = if self.filter.has_window() { Window::NONE } else { Window::ALL };
        self.windows.get(run.index()).copied().unwrap_or(later)
    }

    /// Whether samples in `context` pass, as far as that does not depend on their time and stack.
    pub(crate) fn has_context(&self, tables: &Tables, context: &Context) -> bool {
        let Context { vm, state, status, flag, labels, .. } = *context;
        let on_cpu = state.is_some() && !is_off_cpu(status);
        let has_flag = |flags: &Vec<u64>| {
            flags.get(vm.index()).zip(flag).is_some_and(|(flags, flag)| flags >> flag & 1 != 0)
        };
        let has_label = |(key, _): &(String, String)| {
            let value = labels.and_then(|labels| tables[labels].get(key));
            self.filter.labels.iter().any(|it| it.0 == *key && Some(&it.1) == value)
        };
        self.has_vm(vm)
            && (on_cpu || !self.filter.cpu)
            && self.flags.as_ref().is_none_or(has_flag)
            && self.filter.labels.iter().all(has_label)
    }

    /// The marks of a stack that has `function` on top of a stack with the marks `outer`.
    pub(crate) fn mark(&self, tables: &Tables, outer: Marks, function: FunctionId) -> Marks {
        let any = |patterns: &[Pattern]| patterns.iter().any(|it| it.matches(tables, function));
        Marks {
            focused: outer.focused || any(&self.focus),
            ignored: outer.ignored || any(&self.ignore),
            partial: outer.partial || tables[function].kind == Kind::Placeholder,
        }
    }

    pub(crate) fn has_stack(&self, marks: Marks) -> bool {
        (marks.focused || self.focus.is_empty()) && !marks.ignored
    }

    /// Whether the frames that a stack lacks could change [`Selection::has_stack`].
    pub(crate) fn is_in_doubt(&self, marks: Marks) -> bool {
        let could_change = !self.has_stack(marks) || !self.ignore.is_empty();
        marks.partial && !marks.ignored && could_change
    }

    /// The runs of `vms`, or all runs if no VM is left out.
    pub(super) fn runs(&self, tables: &Tables, vms: &[VmId]) -> BTreeSet<RunId> {
        match vms.len() == tables.vms.len() {
            true => (0..tables.runs.len()).map(RunId::at).collect(),
            false => vms.iter().map(|&vm| tables[vm].run).collect(),
        }
    }

    /// The runs of `vms`, if all the work of those runs is selected.
    pub(super) fn whole_runs(&self, tables: &Tables, vms: &[VmId]) -> Option<BTreeSet<RunId>> {
        let runs = self.runs(tables, vms);
        let has_all = tables.vms.iter().filter(|vm| runs.contains(&vm.run)).count() == vms.len();
        let has_starts = runs.iter().all(|&run| !tables[run].is_part());
        (has_all && has_starts && !self.filter.divides_running()).then_some(runs)
    }

    /// Whether only some of a VM's recorded work is selected, by the filter or as a saved window.
    pub(crate) fn divides_running(&self, tables: &Tables) -> bool {
        self.filter.divides_running() || tables.has_saved_window()
    }
}

fn names(pattern: &Pattern, tables: &Tables) -> String {
    let functions = tables.function_ids().filter(|&it| pattern.matches(tables, it));
    text::list(BTreeSet::from_iter(functions.map(|it| tables[it].name.clone())).into_iter())
}

/// The VMs that `wanted` names in the first way that fits any: by their name, their number, the name
/// of their process, or its id.
fn choose_vms(wanted: &str, tables: &Tables) -> Result<Vec<bool>, Error> {
    let process = |vm: &Vm| vm.process.map(|process| &tables[process]);
    let pid = wanted.strip_prefix("pid:").unwrap_or(wanted).parse().ok();
    let ways: [&dyn Fn(&Vm) -> bool; 4] = [
        &|vm| vm.name == wanted,
        &|vm| wanted.parse() == Ok(vm.number),
        &|vm| process(vm).is_some_and(|it| it.is_called(wanted)),
        &|vm| process(vm).is_some_and(|it| Some(it.pid) == pid),
    ];
    if let Some(way) = ways.into_iter().find(|way| tables.vms.iter().any(way)) {
        return Ok(tables.vms.iter().map(way).collect());
    }
    let known = text::list(tables.vms.iter().map(|vm| {
        match process(vm).filter(|_| tables.processes.len() > 1) {
            Some(it) => format!("{} ({} in {}, pid {})", vm.number, vm.name, it.name, it.pid),
            None => format!("{} ({})", vm.number, vm.name),
        }
    }));
    Err(Error::NoSuchVm { wanted: text::name(wanted.as_bytes()), known })
}

fn choose_flags(wanted: &[String], vm: &Vm) -> u64 {
    let is_wanted = |flag: &u8| {
        let is_it = |it: &String| it.parse() == Ok(*flag) || vm.flag_names.get(flag) == Some(it);
        wanted.iter().any(is_it)
    };
    (0..=32).filter(is_wanted).map(|flag| 1 << flag).sum()
}
