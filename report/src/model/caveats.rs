//! What a reader must know before trusting a profile's figures, and what to do about it.

use std::fmt;

use opscope_format::record::OTHER_VALUES;
use rustc_hash::FxHashMap;

use super::heap::{Doubts, Figure, HeapProfile};
use super::tables::{Ending, Losses, MAX_LABEL_VALUES, Reading, Run};
use super::time::VmSamples;
use super::{Profile, processes};
use crate::text::{self, count, counted};

/// The share of due ticks that may be missed without a word, as the achieved rate shows it.
const FEW_MISSED: f64 = 0.05;
/// As many can be missed while the sampling thread starts.
const START_UP_MISSED: f64 = 5.0;
/// With fewer effective samples than this, a share can be off by ten points.
const FEW_SAMPLES: f64 = 50.0;
/// How many samples a filter may judge by part of their stack, as a share of those that it keeps.
const FEW_IN_DOUBT: f64 = 0.05;
/// The share of the selected time by which its edges may be late for allocations without a word.
const LITTLE_BLUR: f64 = 0.05;

/// One way in which a profile falls short. It displays as its problem and then its remedy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caveat {
    /// The figures that it touches.
    pub topic: Topic,
    /// What is wrong, as a sentence.
    pub problem: String,
    /// What to do about it, as a sentence.
    pub remedy: &'static str,
}

/// The figures that a [`Caveat`] touches. A view shows the caveats of what it shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// All of them.
    Recording,
    /// All of them, unless they are meant to be of a part of their run, as in a live view.
    Extent,
    /// Those that come from samples.
    Samples,
    /// The call tree, and so flame graphs and exported stacks.
    Tree,
    /// The hardware and kernel counters.
    Counters,
    /// The exact counts.
    Counts,
    /// Those that come from a GC trace.
    Heap,
}

impl fmt::Display for Caveat {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.problem, self.remedy)
    }
}

impl Profile {
    /// Each way in which it falls short. Most profiles have none.
    pub fn caveats(&self) -> Vec<Caveat> {
        let mut list = List { profile: self, caveats: Vec::new() };
        list.recording();
        list.processes();
        list.samples();
        list.labels();
        list.filter();
        list.counts();
        list.heap();
        list.caveats
    }

    /// Its caveats about the whole recording, and about any of `topics`.
    pub fn caveats_about(&self, topics: &[Topic]) -> Vec<Caveat> {
        let mut caveats = self.caveats();
        let is_about_all = |topic| matches!(topic, Topic::Recording | Topic::Extent);
        caveats.retain(|it| is_about_all(it.topic) || topics.contains(&it.topic));
        caveats
    }
}

struct List<'a> {
    profile: &'a Profile,
    caveats: Vec<Caveat>,
}

impl List<'_> {
    fn add(&mut self, topic: Topic, problem: impl Into<String>, remedy: &'static str) {
        self.caveats.push(Caveat { topic, problem: problem.into(), remedy });
    }

    fn runs(&self) -> impl Iterator<Item = &Run> {
        self.profile.heading.runs.iter().map(|&run| &self.profile.tables[run])
    }

    fn lost_by_vms(&self, part: fn(&Losses) -> u64) -> u64 {
        let Profile { vms, tables, .. } = self.profile;
        vms.iter().map(|it| part(&tables[it.vm].losses)).fold(0, u64::saturating_add)
    }

    fn lost_by_runs(&self, part: fn(&Run) -> u64) -> u64 {
        self.runs().map(part).fold(0, u64::saturating_add)
    }

    fn recording(&mut self) {
        if self.runs().any(|run| run.live) {
            self.add(
                Topic::Extent,
                "This is still being recorded.",
                "Read it again later for more, or watch it with `opscope top`.",
            );
        }
        if self.profile.tables.cut || self.runs().any(|run| !run.ended && !run.live) {
            self.add(
                Topic::Extent,
                "Incomplete: the recording stops before its run ended.",
                "If the program is still running, read it again later; otherwise record it again.",
            );
        }
        if self.runs().any(|run| !run.began && !run.bounded) {
            self.add(
                Topic::Extent,
                "Incomplete: the recording starts after its run began.",
                "To see the start, begin to capture before the program does.",
            );
        }
        if let packets @ 1.. = self.lost_by_runs(|run| run.lost_packets) {
            let packets = counted(packets, "packet");
            self.add(
                Topic::Recording,
                format!("Incomplete: {packets} of the recording lost or damaged."),
                "Copy the file again in binary mode, or check the serial line's speed.",
            );
        }
        if let lost @ 1.. = self.lost_by_runs(|run| run.losses.code) {
            let lost = counted(lost, "code definition");
            self.add(
                Topic::Recording,
                format!("The recorder had no room for {lost}; their samples are unattributed."),
                "Keep less code loaded at a time, or in firmware, enlarge the code table.",
            );
        }
    }

    /// The ways in which processes left the recording early, or never joined it.
    fn processes(&mut self) {
        let Profile { tables, vms, .. } = self.profile;
        let parts = processes::selected(tables, &self.profile.figures.selection, vms);
        let processes = parts.keys().map(|&it| &tables[it]);
        // A process that is recorded again after `exec` comes last under its id.
        let latest: FxHashMap<_, _> =
            tables.processes.iter().enumerate().map(|(at, it)| ((it.run, it.pid), at)).collect();
        let notable = parts.iter().filter(|&(&id, part)| match tables[id].ending {
            Some(Ending::Damaged) => true,
            Some(Ending::Replaced) if latest[&(tables[id].run, tables[id].pid)] != id.index() => {
                false
            }
            _ => !part.is_passing,
        });
        let notable = Vec::from_iter(notable.map(|(&id, _)| &tables[id]));
        for (ending, what, remedy) in [
            (
                Ending::Vanished,
                "killed, crashed, called _exit or ran a very brief program; the recording has every sample up to then",
                "To see what it ran, choose its VM with --vm.",
            ),
            (
                Ending::Replaced,
                "replaced by exec; the recording has every sample up to then",
                "To see the program that took over, record that one.",
            ),
            (
                Ending::Damaged,
                "not followed to the end, after overwriting the memory shared with the recorder",
                "Look for a stray write in its native code, as with AddressSanitizer.",
            ),
        ] {
            let mut those = notable.iter().filter(|process| process.ending == Some(ending));
            let Some(first) = those.next().map(|process| process.pid) else { continue };
            let problem = match those.count() as u64 {
                0 => format!("Process {first} was {what}."),
                more => format!("Process {first} and {} were {what}.", counted(more, "other")),
            };
            self.add(Topic::Recording, problem, remedy);
        }
        let problem = match processes.map(|it| it.unrecorded).fold(0, u64::saturating_add) {
            0 => return,
            1 => "1 child process or started program is not in the recording.".into(),
            many => format!(
                "{} child processes or started programs are not in the recording.",
                count(many)
            ),
        };
        self.add(Topic::Recording, problem, "Record each that matters by itself, and merge them.");
    }

    fn samples(&mut self) {
        let Profile { states, tree, .. } = self.profile;
        if self.runs().any(|run| run.hz.is_none()) {
            self.add(
                Topic::Samples,
                "A run's sampling rate is not in the recording, so its samples weigh no time.",
                "Capture for longer, until the firmware repeats it.",
            );
        }
        let (taken, missed) = (states.periods as f64, states.missed as f64);
        if missed > (FEW_MISSED * (taken + missed)).max(START_UP_MISSED) {
            let share = text::percent(missed / (taken + missed));
            self.add(
                Topic::Samples,
                format!(
                    "{share} of the ticks were missed: the program was stopped or the sampler was \
                     short of CPU, which can skew the shares."
                ),
                "Record with a lower --hz, or on a quieter machine.",
            );
        }
        // At a steady rate, the count in the heading tells this.
        let on_cpu = states.on_cpu();
        let period = self.profile.heading.period.unwrap_or(f64::INFINITY);
        if self.profile.heading.lowered
            && on_cpu.nanos as f64 > 2.0 * period * on_cpu.effective_samples()
            && on_cpu.effective_samples() < FEW_SAMPLES
        {
            let samples = counted(on_cpu.effective_samples().round() as u64, "sample");
            self.add(
                Topic::Samples,
                format!(
                    "Too few samples: at the lowered rate, the time on a CPU is measured by the \
                     equivalent of {samples}, so its shares are rough."
                ),
                "Select a longer time, or record for longer or under more load.",
            );
        }
        if self.runs().any(|run| run.cpu == Reading::Failed) {
            self.add(
                Topic::Samples,
                "The CPU time of a VM's thread could not be read, so none is shown.",
                "Record on Linux with /proc mounted, and bind a VM again when it changes threads.",
            );
        }
        if let lost @ 1.. = self.lost_by_vms(|lost| lost.walks) {
            let lost = counted(lost, "call stack");
            self.add(
                Topic::Samples,
                format!("The recorder had no room for {lost}; their samples have no callers."),
                "Record at a lower rate, or to a faster disk.",
            );
        }
        if let Some(grain) = self.profile.timelines.iter().filter_map(|it| it.grain).max() {
            let grain = text::duration(grain as f64);
            self.add(
                Topic::Samples,
                format!(
                    "There are too many samples to keep apart, so the timeline does not have their \
                     order within {grain}; its totals are exact."
                ),
                "To see a part in full, add --from and --to.",
            );
        }
        if !tree.pruned.is_zero() {
            let share = text::percent(tree.pruned.share(tree.total()));
            self.add(
                Topic::Tree,
                format!(
                    "There are too many different stacks to keep. In {share} of the time, [pruned] \
                     stands for some callers; self times and the report's totals are exact."
                ),
                "To see more of one part, add --focus, or --from and --to.",
            );
        }
    }

    /// The keys that have more values than are kept apart.
    fn labels(&mut self) {
        let (labels, filter) = (&self.profile.tables.labels, self.profile.filter());
        for key in &labels.cut_by_recorder {
            let is_wanted = |it: &(String, String)| it.0 == *key && it.1 != OTHER_VALUES;
            let effect = match filter.labels.iter().any(is_wanted) {
                true => "--label cannot find the samples of its value that are in there",
                false => "a value that other VMs have may be partly in there",
            };
            self.add(
                Topic::Samples,
                format!(
                    "A VM set more values of the label {key} than are recorded. The rest are one \
                     row, {OTHER_VALUES}, and {effect}."
                ),
                "Label with fewer values, such as a route and not each path.",
            );
        }
        // The values that a filter names are kept apart.
        let is_exact = |key: &&String| {
            let mut wanted = filter.labels.iter().filter(|it| it.0 == **key).peekable();
            wanted.peek().is_some() && wanted.all(|it| it.1 != OTHER_VALUES)
        };
        for key in labels.cut_by_reader.iter().filter(|key| !is_exact(key)) {
            let most = count(MAX_LABEL_VALUES as u64);
            self.add(
                Topic::Samples,
                format!(
                    "The label {key} has over {most} values. The rest are one row, {OTHER_VALUES}."
                ),
                "To see one of those, name it with --label, or select a shorter time.",
            );
        }
    }

    /// What the filter could not do, or has left out.
    fn filter(&mut self) {
        let Profile { figures, vms, states, counters, counts, heap, .. } = self.profile;
        let filter = self.profile.filter();
        for absent in &figures.selection.absent {
            self.add(
                Topic::Samples,
                format!("No sample has a function {absent} to focus on or to ignore."),
                "Check the name against the report's.",
            );
        }
        let Profile { flags, labels, .. } = self.profile;
        let has_flag = |wanted: &&String| {
            flags.iter().any(|it| wanted.parse() == Ok(it.flag) || it.name.as_ref() == Some(wanted))
        };
        let has_label = |(key, value): &&(_, _)| {
            labels.iter().any(|it| (&it.key, &it.value) == (key, value) && !it.weight.is_zero())
        };
        let flags = filter.flags.iter().filter(|it| !has_flag(it)).map(|it| format!("flag {it}"));
        let labels = filter.labels.iter().filter(|it| !has_label(it));
        for absent in flags.chain(labels.map(|(key, value)| format!("label {key}={value}"))) {
            let problem = format!("No selected sample has the {}.", text::name(absent.as_bytes()));
            self.add(Topic::Samples, problem, "Check it against the report's.");
        }
        if let Some(extent) = &figures.selection.missed_by_clock {
            self.add(
                Topic::Recording,
                format!("A time of day in the filter cuts off nothing: {extent}."),
                "For minutes and seconds since the start, write 1m30s.",
            );
        }
        let has_no_stacks = vms.iter().any(|it| !it.stacks && !it.states.running().is_zero());
        if filter.needs_stacks() && has_no_stacks {
            self.add(
                Topic::Samples,
                "A VM has no call stacks, so --focus and --ignore see only the running function.",
                "Record with stacks to include what a function calls.",
            );
        }
        let in_doubt = figures.samples.in_doubt;
        let is_all = states.running().is_zero() && !in_doubt.is_zero();
        if is_all || in_doubt.share(states.running()) > FEW_IN_DOUBT {
            let samples = counted(in_doubt.samples, "sample");
            self.add(
                Topic::Samples,
                format!("{samples} lack some callers, so --focus and --ignore may misjudge them."),
                "To see what those ran, use --focus '[caller unknown]' --focus '[cut]' alone.",
            );
        }
        let is_untold =
            |it: &VmSamples| it.states.preempted.is_none() && !it.states.running().is_zero();
        if filter.cpu && vms.iter().any(is_untold) {
            self.add(
                Topic::Samples,
                "A run does not tell when its VMs were preempted, so --cpu includes that time.",
                "Record again on Linux, with this release.",
            );
        }
        let is_part = self.runs().any(Run::is_part);
        if counters.is_empty() && self.runs().any(|run| !run.measurements.is_empty()) {
            self.add(
                Topic::Counters,
                "The counters are totals for a whole run, so they are left out of a part of one.",
                match is_part {
                    true => "To see them, record without --keep.",
                    false => "To see them, leave out the filter.",
                },
            );
        }
        if counts.is_none() && vms.iter().any(|it| figures.counting.has(it.vm)) {
            self.add(
                Topic::Counts,
                "The exact counts are totals for a whole VM, so they are left out of a part of one.",
                "To see them, filter by --vm alone.",
            );
        }
        if heap.is_none() && vms.iter().any(|it| figures.heap.has(it.vm)) {
            let problem = match filter.picks_samples() {
                true => {
                    "The GC trace is left out: its events have no stacks, flags, labels or CPU time."
                }
                false => "The GC trace has nothing in the selected time.",
            };
            self.add(
                Topic::Heap,
                problem,
                "To see it, filter by --vm and by a time that it covers.",
            );
        }
    }

    fn counts(&mut self) {
        let Some(counts) = &self.profile.counts else { return };
        if counts.lost_blocks != 0 {
            let blocks = counted(counts.lost_blocks, "block");
            self.add(
                Topic::Counts,
                format!("The counts lack {blocks} of code whose definition is lost."),
                "Use a complete recording.",
            );
        }
        if counts.opcodes.iter().any(|opcode| opcode.patched) {
            self.add(
                Topic::Counts,
                "The executions of a patched instruction all go to its last opcode, so figures \
                 with ~ and the pairs are approximate.",
                "For exact ones, start to count once the code has warmed up.",
            );
        }
    }

    fn heap(&mut self) {
        let Some(HeapProfile { doubts, blur, .. }) = &self.profile.heap else { return };
        if *blur as f64 > LITTLE_BLUR * self.profile.heading.nanos as f64 {
            let blur = text::duration(*blur as f64);
            self.add(
                Topic::Heap,
                format!(
                    "Allocations and frees have no times of their own, so for them an edge of the \
                     selected time is up to {blur} late."
                ),
                "For a smaller error, select a longer time.",
            );
        }
        let Doubts { dropped, gaps, unmatched, checks, disagreements, .. } = *doubts;
        let of_hooks = "If no events are missing, a GC hook of the VM is wrong; report it there.";
        if gaps != 0 {
            let (places, dropped) = (counted(gaps, "place"), count(dropped));
            self.add(
                Topic::Heap,
                format!("GC events are missing in {places}; the VM dropped {dropped}."),
                "Record to a faster disk or line, or trace only the pauses.",
            );
        }
        if unmatched != 0 {
            let events = counted(unmatched, "GC event");
            let problem = format!("{events} did not fit the objects that were alive.");
            self.add(Topic::Heap, problem, of_hooks);
        }
        if disagreements != 0 {
            let problem = format!(
                "Live bytes differ from the VM's own total at {} of {}, by up to {}.",
                count(disagreements),
                counted(checks, "check"),
                text::bytes(doubts.worst_disagreement),
            );
            self.add(Topic::Heap, problem, of_hooks);
        }
        if !doubts.touched.is_empty() {
            let figures = Vec::from_iter(doubts.touched.iter().map(|&it| describe(it))).join(", ");
            let problem = format!("These GC figures may be wrong: {figures}.");
            self.add(Topic::Heap, problem, "Rely on the others, or record again.");
        }
    }
}

fn describe(figure: Figure) -> &'static str {
    match figure {
        Figure::Allocated => "what was allocated",
        Figure::Live => "what is alive",
        Figure::Lifetimes => "survival and lifetimes",
        Figure::Pauses => "pauses and collections",
        Figure::Peak => "the peak heap",
        Figure::Final => "the final heap",
    }
}
