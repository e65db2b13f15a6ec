//! Holds the recording against the VMs' own account.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use anyhow::{Context, Result, ensure};
use opscope_report::Profile;
use opscope_report::counts::Counts;
use opscope_report::heap::HeapProfile;
use opscope_report::tables::Losses;

use crate::ledger::{LASTING, Ledger, Memory};

const MIB: f64 = (1 << 20) as f64;
/// The MiB by which allocated memory may grow, as buffers meet a busier moment than any before.
const ALLOCATED_SLACK: f64 = 4.0;
/// Resident memory also grows as rings go round for the first time.
const RESIDENT_SLACK: f64 = 64.0;

#[derive(Default)]
struct Audit {
    failures: u32,
}

pub fn run(ledger: &Ledger, profile: &Profile) -> Result<()> {
    let counts = profile.counts.as_ref().context("the recording has no counts")?;
    let heap = profile.heap.as_ref().context("the recording has no GC trace")?;
    let states = profile.states;
    println!(
        "{} VMs ran {} chunks in {:.0} s",
        ledger.vms,
        ledger.chunks,
        profile.heading.nanos as f64 / 1e9
    );
    println!("{} instructions, {} GC events", counts.executed(), heap.events);
    println!(
        "{} samples, {} running, {} unattributed; {} ticks missed",
        states.total().samples,
        states.running().samples,
        states.unattributed.samples,
        states.missed
    );
    let peak = ledger.memory.last().context("memory was not measured")?.peak;
    println!("{:.0} MiB resident at the most", peak as f64 / MIB);
    let mut audit = Audit::default();
    audit.samples(ledger, profile);
    audit.counts(ledger, profile, counts);
    audit.heap(ledger, heap);
    audit.memory("allocated", ledger, |memory| memory.allocated, ALLOCATED_SLACK);
    audit.memory("resident", ledger, |memory| memory.resident, RESIDENT_SLACK);
    ensure!(audit.failures == 0, "{} checks failed", audit.failures);
    Ok(())
}

fn by_file(rows: impl Iterator<Item = (Option<String>, u64)>) -> BTreeMap<String, u64> {
    let mut totals = BTreeMap::new();
    rows.for_each(|(file, count)| *totals.entry(file.unwrap_or_default()).or_default() += count);
    totals
}

impl Audit {
    fn check<T: Debug + PartialEq>(&mut self, what: &str, found: T, expected: T) {
        if found == expected {
            println!("ok      {what}");
        } else {
            println!("FAILED  {what}: {found:?}, and not {expected:?}");
            self.failures += 1;
        }
    }

    fn samples(&mut self, ledger: &Ledger, profile: &Profile) {
        let tables = &profile.tables;
        self.check("the recording is complete", tables.complete(), true);
        self.check("it has every VM", tables.vms.len() as u64, ledger.vms);
        // A tick that finds its ring full is counted as missed, as the next check shows.
        let mut losses = tables
            .vms
            .iter()
            .map(|vm| Losses { ticks: 0, ..vm.losses })
            .chain([tables.runs[0].losses]);
        self.check(
            "no stack, GC event or code is lost",
            losses.find(|it| *it != Losses::default()),
            None,
        );
        let lasting = profile.vms.iter().filter(|it| tables[it.vm].name == LASTING);
        let due: BTreeSet<_> =
            lasting.map(|it| it.states.total().samples + it.states.missed).collect();
        self.check("the lasting VMs account for the same number of ticks", due.len(), 1);
        let samples = |name| {
            let rows = profile.functions.iter().filter(|row| tables[row.function].name == name);
            rows.map(|row| row.total.samples).sum::<u64>()
        };
        self.check("code that ran has samples", samples("churn") > 0, true);
        self.check("code that never ran has none", samples("decoy"), 0);
        // Each VM registers its own code, and only while it is idle, so no tick can be in doubt.
        // Collector steps that the host causes, as by loading a chunk, have no code to begin with.
        let unknown = profile.functions.iter().filter(|it| tables[it.function].name == "[unknown]");
        let astray = unknown.map(|it| it.total.samples - it.own.helper.samples).sum::<u64>();
        self.check("every sample in code finds that code", astray, 0);
    }

    fn counts(&mut self, ledger: &Ledger, profile: &Profile, counts: &Counts) {
        let tables = &profile.tables;
        let named =
            |name| counts.functions.iter().filter(move |it| tables[it.function].name == name);
        let entries =
            named("churn").map(|it| (tables[it.function].file.clone(), it.lines(tables)[&6]));
        self.check("each file's loop has its exact count", &by_file(entries), &ledger.turns);
        let executed =
            counts.opcodes.iter().find(|it| it.name == "BXOR").map(|opcode| opcode.executed);
        self.check("an opcode has its exact count", executed, Some(ledger.turns.values().sum()));
        let calls = ["churn", "decoy"].map(|name| named(name).map(|it| it.calls()).sum::<u64>());
        self.check("functions have their exact calls", calls, [ledger.chunks, 0]);
    }

    fn heap(&mut self, ledger: &Ledger, heap: &HeapProfile) {
        let sites = heap.sites.iter().filter(|site| site.key.line == Some(5));
        let tables = sites.map(|site| (site.key.file.clone(), site.counts.allocated.total()));
        self.check("each file's loop has its exact allocations", &by_file(tables), &ledger.turns);
        let doubts = &heap.doubts;
        self.check(
            "every GC event fits the ones before",
            [doubts.dropped, doubts.gaps, doubts.unmatched],
            [0; 3],
        );
        let what = format!("live bytes equal Lua's own total at {} points", doubts.checks);
        self.check(&what, (doubts.checks > 0, doubts.disagreements), (true, 0));
    }

    /// The first half of the run is for buffers to reach their sizes.
    fn memory(&mut self, name: &str, ledger: &Ledger, bytes: fn(&Memory) -> u64, slack: f64) {
        let sizes: Vec<_> = ledger.memory.iter().map(|it| bytes(it) as f64 / MIB).collect();
        let what = format!("{name} memory is flat: {sizes:.1?} MiB after each quarter");
        self.check(&what, matches!(sizes[..], [_, half, _, end] if end <= half + slack), true);
    }
}
