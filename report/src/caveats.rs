//! What a reader must know before trusting a profile's figures.

use crate::tables::{Ending, Losses, Reading, Run, Tables};
use crate::{Profile, text};

/// The share of due ticks that may be missed without a word, as the achieved rate shows it.
const FEW_MISSED: f64 = 0.05;
/// As many can be missed while the sampling thread starts.
const START_UP_MISSED: f64 = 5.0;

impl Profile {
    /// A sentence for each way in which the recording falls short. Most have none.
    pub fn caveats(&self) -> Vec<String> {
        let tables = &self.tables;
        let any_run = |test: fn(&Run) -> bool| tables.runs.iter().any(test);
        let lost_by_vms = |part: fn(&Losses) -> u64| {
            tables.selected_vms().map(|(_, vm)| part(&vm.losses)).fold(0, u64::saturating_add)
        };
        let lost_by_runs =
            |part: fn(&Run) -> u64| tables.runs.iter().map(part).fold(0, u64::saturating_add);
        let mut caveats = Vec::new();

        if tables.cut || any_run(|run| !run.ended) {
            caveats.push("Incomplete: the recording stops before its run ended.".into());
        }
        if any_run(|run| !run.began) {
            caveats.push("Incomplete: the recording starts after its run began.".into());
        }
        if let packets @ 1.. = lost_by_runs(|run| run.lost_packets) {
            let packets = text::counted(packets, "packet");
            caveats.push(format!("Incomplete: {packets} of the recording lost or damaged."));
        }
        if any_run(|run| run.hz.is_none()) {
            caveats.push(
                "A run's sampling rate is not in the recording, so its samples weigh no time."
                    .into(),
            );
        }
        let (taken, missed) = (self.states.periods as f64, self.states.missed as f64);
        if missed > (FEW_MISSED * (taken + missed)).max(START_UP_MISSED) {
            let share = text::percent(missed / (taken + missed));
            caveats.push(format!(
                "{share} of the ticks were missed: the program was stopped or the sampler was \
                 short of CPU, which can skew the shares."
            ));
        }
        if any_run(|run| run.cpu == Reading::Failed) {
            caveats
                .push("The CPU time of a VM's thread could not be read, so none is shown.".into());
        }
        caveats.extend(of_processes(tables));
        let losses = [
            (lost_by_vms(|lost| lost.walks), "call stack", "their samples have no callers"),
            (lost_by_vms(|lost| lost.heap_events), "GC event", "the GC figures lack them"),
            (
                lost_by_runs(|run| run.losses.code),
                "code definition",
                "their samples are unattributed",
            ),
        ];
        for (lost, noun, effect) in losses.into_iter().filter(|&(lost, ..)| lost != 0) {
            caveats.push(format!(
                "The recorder had no room for {}; {effect}.",
                text::counted(lost, noun)
            ));
        }
        let counts = self.counts.as_ref();
        if let Some(blocks @ 1..) = counts.map(|counts| counts.lost_blocks) {
            let blocks = text::counted(blocks, "block");
            caveats.push(format!("The counts lack {blocks} of code whose definition is lost."));
        }
        if counts.is_some_and(|counts| counts.opcodes.iter().any(|opcode| opcode.patched)) {
            caveats.push(
                "The executions of a patched instruction all go to its last opcode, so figures \
                 with ~ and the pairs are approximate."
                    .into(),
            );
        }
        caveats
    }
}

/// One sentence for each way in which processes left the recording early, or never joined it.
fn of_processes(tables: &Tables) -> impl Iterator<Item = String> {
    let endings = [
        (
            Ending::Vanished,
            "killed, crashed or called _exit; the recording has every sample up to then",
        ),
        (Ending::Replaced, "replaced by exec; the recording has every sample up to then"),
        (
            Ending::Damaged,
            "not followed to the end, after overwriting the memory shared with the recorder",
        ),
    ];
    let ended = endings.into_iter().filter_map(|(ending, what)| {
        let mut those = tables.processes.iter().filter(|process| process.ending == Some(ending));
        let first = those.next()?.pid;
        Some(match those.count() as u64 {
            0 => format!("Process {first} was {what}."),
            more => format!("Process {first} and {} were {what}.", text::counted(more, "other")),
        })
    });
    let unrecorded = tables.processes.iter().map(|it| it.unrecorded).fold(0, u64::saturating_add);
    ended.chain(match unrecorded {
        0 => None,
        1 => Some("1 child process or started program is not in the recording.".into()),
        many => Some(format!(
            "{} child processes or started programs are not in the recording.",
            text::count(many)
        )),
    })
}
