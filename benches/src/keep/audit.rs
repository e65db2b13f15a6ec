//! Checks what a recording of `scripts/jobs.lua` has kept.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

use anyhow::{Context, Error, Result, ensure};
use opscope_report::tables::{Function, Kind};
use opscope_report::{Options, Profile};

/// A tick that falls on the very moment at which code is registered has no code, by design.
const UNATTRIBUTED: f64 = 0.001;

#[derive(Default)]
pub struct Audit {
    pub reads: u64,
    pub errors: Vec<Error>,
    /// How many functions were checked, in all reads together.
    pub functions: u64,
    /// The times at which the recording has started, and the processes that it has had.
    pub starts: BTreeSet<u64>,
    pub pids: BTreeSet<u32>,
    pub has_ended: bool,
}

impl Audit {
    /// Counts one read.
    pub fn note(&mut self, outcome: Result<()>) {
        self.reads += 1;
        self.errors.extend(outcome.err());
    }

    pub fn read(&mut self, path: &Path) {
        let outcome = self.check(path);
        self.note(outcome);
    }

    fn check(&mut self, path: &Path) -> Result<()> {
        let Profile { tables, functions, labels, states, .. } =
            Profile::read(File::open(path)?, &Options::default())?;
        let [run] = &tables.runs[..] else { anyhow::bail!("it has {} runs", tables.runs.len()) };
        self.starts.extend(run.times.map(|(first, _)| first));
        self.pids.extend(tables.processes.iter().map(|it| it.pid));
        self.has_ended = run.ended;
        ensure!(run.lost_packets == 0 && run.losses.code == 0, "packets or code are lost");
        ensure!(
            states.unattributed.share(states.running()) <= UNATTRIBUTED,
            "{} samples have no code",
            states.unattributed.samples
        );
        ensure!(labels.iter().any(|it| it.key == "route"), "no sample has a route");
        let code =
            functions.iter().map(|it| &tables[it.function]).filter(|it| it.kind == Kind::Code);
        for function @ Function { name, line, source, .. } in code {
            let text = source.and_then(|source| tables[source].line_bytes((*line).max(1)));
            let text =
                text.with_context(|| format!("{name} at {} has no source", function.place()))?;
            let expected =
                if *line == 0 { "-- ".into() } else { format!("local function {name}(") };
            ensure!(
                text.trim_ascii_start().starts_with(expected.as_bytes()),
                "{name} at {} has the source {}",
                function.place(),
                String::from_utf8_lossy(text)
            );
            self.functions += 1;
        }
        Ok(())
    }
}
