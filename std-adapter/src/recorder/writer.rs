//! Turns what the regions and the sampler hold into the records of one run.

mod counts;
mod definitions;
mod labels;
mod process;
mod run;
mod scope;
mod shard;
mod streams;

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use opscope_format::record::{self, Encode, Ending};

use super::sampler::{Rest, Sampler};
use super::target::Target;
use crate::options::Plan;
use crate::system::{self, hold};
use process::Process;
use run::Run;

/// Nanoseconds between flushes: about the most that a recorder's own death can cost.
const FLUSH_INTERVAL: u64 = 190_000_000;
/// The same while all VMs rest, when a flush would hold little but its own headers.
const RESTING_FLUSH_INTERVAL: u64 = 5_000_000_000;
/// So many ticks and walks are flushed at once, without waiting for that time.
const FLUSHED_SAMPLES: usize = 1 << 16;
/// With more bytes of packets than this, the sink is far behind.
const BACKED_UP: usize = 16 << 20;

pub(super) struct Writer {
    run: Run,
    processes: BTreeMap<u32, Process>,
    /// When it last flushed, and whether any VM has been at work since.
    flushed: u64,
    has_news: bool,
    /// The CPU time that it has used, on whichever threads.
    cpu: Option<u64>,
    /// Whether the region of a program that runs this very recorder made no sense.
    is_damaged: bool,
    /// Once the run has ended, its last packets. Nothing later may reach the sink, where it would
    /// read as the start of another run.
    last_packets: Option<Vec<u8>>,
}

/// What a drain says about when the next is due.
pub(super) struct Drained {
    /// The most GC words that one VM had.
    pub(super) heap_words: usize,
    pub(super) until_flush: Duration,
    /// Whether all VMs rest, and all that they did before has been flushed.
    pub(super) is_resting: bool,
}

impl Writer {
    pub(super) fn new(plan: &Plan) -> Self {
        let mut run = Run::new(plan.clone());
        run.out.encoder.flush();
        Self {
            run,
            processes: BTreeMap::new(),
            flushed: 0,
            has_news: true,
            cpu: Some(0),
            is_damaged: false,
            last_packets: None,
        }
    }

    /// Takes a process in. It fails only for one that is being attached to.
    pub(super) fn add(&mut self, target: Arc<Target>) -> io::Result<()> {
        let (number, process) = (target.number, Process::new(target, &self.run.plan));
        #[cfg(target_os = "linux")]
        let process = process.attached(&mut self.run)?;
        self.processes.insert(number, process);
        Ok(())
    }

    pub(super) fn put(&mut self, record: impl Encode) {
        self.run.out.encoder.put(record);
    }

    #[cfg(target_os = "linux")]
    pub(super) fn found_child(&mut self, parent: u32, child: u32) {
        self.processes.get_mut(&parent).into_iter().for_each(|parent| parent.found_child(child));
    }

    #[cfg(target_os = "linux")]
    pub(super) fn vms(&self) -> u32 {
        self.run.last_vm
    }

    /// Takes in all that is new in a process, and flushes if that is due. It is `None` if the
    /// process is followed no more.
    pub(super) fn drain(&mut self, number: u32, sampler: &Mutex<Sampler>) -> Option<Drained> {
        self.timed(|writer| {
            let heap_words = writer.drain_one(number, sampler)?;
            let until_flush = writer.flush_if_due(sampler);
            Some(Drained { heap_words, until_flush, is_resting: !writer.has_news })
        })
    }

    /// Flushes if that is due.
    pub(super) fn tend(&mut self, sampler: &Mutex<Sampler>) {
        self.timed(|writer| writer.flush_if_due(sampler));
    }

    fn drain_one(&mut self, number: u32, sampler: &Mutex<Sampler>) -> Option<usize> {
        let drained = self.processes.get_mut(&number)?.drain(&mut self.run, sampler);
        self.has_news |=
            drained.as_ref().is_ok_and(|&words| words != 0) || hold(sampler).rest() != Rest::Lasts;
        drained.map_err(|_| self.remove(number, Some(Ending::Damaged), sampler)).ok()
    }

    /// Flushes, and starts a new segment, if those are due. Returns the time until the next flush.
    fn flush_if_due(&mut self, sampler: &Mutex<Sampler>) -> Duration {
        let now = self.run.plan.now();
        let due =
            self.flushed + if self.has_news { FLUSH_INTERVAL } else { RESTING_FLUSH_INTERVAL };
        let segment_is_over = self.run.segment_is_over(now);
        if !segment_is_over && now < due && self.run.unflushed < FLUSHED_SAMPLES {
            return Duration::from_nanos(due - now);
        }
        if !self.has_news {
            // Their own followers are asleep.
            for number in Vec::from_iter(self.processes.keys().copied()) {
                self.drain_one(number, sampler);
            }
        }
        self.flush_with(segment_is_over, sampler);
        self.has_news = !self.processes.is_empty() && hold(sampler).rest() != Rest::Lasts;
        if segment_is_over {
            self.run.next_segment(now);
            self.processes.values_mut().for_each(|process| process.define_again(&mut self.run));
        }
        Duration::from_nanos(FLUSH_INTERVAL)
    }

    /// Makes packets of all that has been drained, and of all counts.
    #[cfg(target_os = "linux")]
    pub(super) fn flush(&mut self, sampler: &Mutex<Sampler>) {
        self.flush_with(true, sampler);
    }

    fn flush_with(&mut self, all_counts: bool, sampler: &Mutex<Sampler>) {
        let time = self.run.plan.now();
        for process in self.processes.values_mut() {
            process.flush(&mut self.run, all_counts, sampler);
        }
        self.run.put_rounds(time, hold(sampler).rounds);
        self.run.out.encoder.put(record::Clock { time });
        self.run.out.encoder.flush();
        (self.flushed, self.run.unflushed) = (time, 0);
    }

    /// Takes what is left of a process, and forgets it. `ending` is `None` if it lives on.
    pub(super) fn remove(
        &mut self,
        number: u32,
        mut ending: Option<Ending>,
        sampler: &Mutex<Sampler>,
    ) {
        let Some(mut process) = self.processes.remove(&number) else { return };
        let time = self.run.plan.now();
        self.has_news = true;
        hold(sampler).stop(number);
        // The first drain may only learn of a ring, which the second then reads.
        if ending != Some(Ending::Damaged)
            && (0..2).any(|_| process.drain(&mut self.run, sampler).is_err())
        {
            ending = Some(Ending::Damaged);
        }
        // The region is sound. The recording stays without an end, and so reads as incomplete.
        if self.run.out_of_memory {
            process.flush(&mut self.run, false, sampler);
            return hold(sampler).remove(number);
        }
        self.is_damaged |= ending == Some(Ending::Damaged) && !process.target.region.is_foreign();
        process.introduce(&mut self.run);
        process.flush(&mut self.run, ending != Some(Ending::Damaged), sampler);
        let mut sampler = hold(sampler);
        drop(sampler.take(number));
        sampler.remove(number);
        drop(sampler);
        #[cfg(target_os = "linux")]
        if process.target.region.is_attached() && ending.is_none_or(|it| it == Ending::Damaged) {
            let _ = super::attachment::ask(&process.target.region, Default::default());
        }
        ending.inspect(|&ending| self.put(record::ProcessEnd { process: number, time, ending }));
    }

    /// Ends the run, after the sampler has stopped.
    pub(super) fn finish(&mut self, sampler: &Mutex<Sampler>) {
        if self.is_finished() {
            return;
        }
        self.timed(|writer| {
            while let Some(&number) = writer.processes.keys().next() {
                writer.remove(number, None, sampler);
            }
        });
        let sampler = hold(sampler);
        let (time, sampler_cpu) = sampler.ended.unwrap_or_default();
        self.run.put_rounds(time, sampler.rounds);
        if !self.run.out_of_memory {
            self.put(record::End { time, sampler_cpu, writer_cpu: self.cpu });
        }
        self.run.out.encoder.flush();
        self.last_packets = Some(self.run.out.encoder.take());
    }

    pub(super) fn is_finished(&self) -> bool {
        self.last_packets.is_some()
    }

    /// The packets that are ready for the sink.
    pub(super) fn take_packets(&mut self) -> Vec<u8> {
        let packets = self.run.take_packets();
        self.last_packets.as_mut().map_or(packets, std::mem::take)
    }

    pub(super) fn has_packets(&self) -> bool {
        self.run.out.encoder.pending() != 0
    }

    pub(super) fn is_backed_up(&self) -> bool {
        self.run.out.encoder.pending() > BACKED_UP
    }

    /// Why the recording lacks something, other than for its sink.
    pub(super) fn failure(&self) -> Option<&'static str> {
        let damaged = self.is_damaged.then_some("the program overwrote the profiler's memory");
        let out_of_memory =
            self.run.out_of_memory.then_some("the process is running out of memory");
        out_of_memory.or(damaged).or(self
            .run
            .out
            .panicked
            .then_some("a description of code panicked"))
    }

    fn timed<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let before = system::cpu_time();
        let result = work(self);
        let used =
            system::cpu_time().zip(before).map(|(after, before)| after.saturating_sub(before));
        self.cpu = self.cpu.zip(used).map(|(sum, used)| sum + used);
        result
    }
}
