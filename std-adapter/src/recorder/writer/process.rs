//! Drains the region of one process.
//!
//! The order of a drain is what makes a recording consistent:
//!
//! 1. Rings, and then ticks. So the ticks that a walk answers are there too.
//! 2. The journals. So every block that those refer to is known.
//! 3. The definitions that they refer to, and then they themselves.
//! 4. The deaths that the *previous* drain read are acknowledged. All that could refer to those
//!    entries was logged before they died, and so has been taken in step 1 by now.

use std::sync::{Arc, Mutex};

use opscope_core::ring::Word;
use opscope_core::{MAX_DEPTH, Sample, State, Walk};
use opscope_format::Spot;
use opscope_format::record::{self, Lost, MAX_TEXT, Text};

use super::run::Run;
use super::scope::Scope;
use super::shard::Shard;
use crate::describing::Describer;
use crate::options::{Plan, Source};
use crate::recorder::journal::Damaged;
use crate::recorder::sampler::Sampler;
use crate::recorder::target::Target;
use crate::region::layout::{self, WalkRing, walker_parts};
use crate::region::{Offset, SHARDS};
use crate::system::hold;

/// The most nanoseconds between two looks at the counters.
const LONGEST_COUNTS_INTERVAL: u64 = 5_000_000_000;

pub(super) struct Process {
    pub(super) target: Arc<Target>,
    shards: Box<[Shard]>,
    describer: Describer,
    /// Whether all its code is written, and not only what something refers to.
    all_code: bool,
    /// When it joined, and its folder and arguments, once those are known.
    identity: Option<(u64, Vec<u8>)>,
    /// When its counters are next written.
    counts_due: u64,
    /// The lost entries that it has reported.
    lost_entries: u32,
    /// How many of the children that it has announced have not joined, and the id of the last that has.
    awaited_children: u64,
    #[cfg(target_os = "linux")]
    found_child: u32,
}

/// The walks of one drain, each with the range of its frames, outermost first.
#[derive(Default)]
struct Walks {
    walks: Vec<(Walk, std::ops::Range<usize>)>,
    frames: Vec<Spot>,
}

impl Process {
    pub(super) fn new(target: Arc<Target>, plan: &Plan) -> Self {
        let shards = std::iter::repeat_with(Shard::default).take(SHARDS).collect();
        let describer = Describer::new(target.describers.clone());
        // The writer does not look at the sites of allocations, so a GC trace needs all code.
        let all_code = plan.options.counts || plan.options.gc;
        Self {
            target,
            shards,
            describer,
            all_code,
            identity: None,
            counts_due: 0,
            lost_entries: 0,
            awaited_children: 0,
            #[cfg(target_os = "linux")]
            found_child: 0,
        }
    }

    /// If the recorder is attaching to the process, starts its recording from what it has counted so far.
    #[cfg(target_os = "linux")]
    pub(super) fn attached(mut self, run: &mut Run) -> std::io::Result<Self> {
        use crate::recorder::attachment;
        let target = self.target.clone();
        if target.region.is_attached() {
            attachment::enter(&target.region)?;
            self.identity = Some((run.plan.now(), attachment::identity(target.pid)));
            put_process(run, &target, &self.identity);
            let damaged =
                |Damaged| std::io::Error::other("it has overwritten the profiler's memory");
            self.try_each_shard(run, Shard::skip_past).map_err(damaged)?;
            attachment::ask(&target.region, run.plan.wants() | layout::Wants::RECORDING)?;
        }
        Ok(self)
    }

    /// Takes one child off those that are awaited. A shell that starts several programs is one child.
    #[cfg(target_os = "linux")]
    pub(super) fn found_child(&mut self, child: u32) {
        self.awaited_children += u64::from(self.target.region.header().announced_children.take());
        if std::mem::replace(&mut self.found_child, child) != child {
            self.awaited_children = self.awaited_children.saturating_sub(1);
        }
    }

    /// Calls `work` for each shard, until it fails.
    fn try_each_shard(
        &mut self,
        run: &mut Run,
        mut work: impl FnMut(&mut Shard, &mut Scope<'_>) -> Result<(), Damaged>,
    ) -> Result<(), Damaged> {
        let Self { target, describer, all_code, .. } = self;
        self.shards.iter_mut().enumerate().try_for_each(|(index, shard)| {
            work(shard, &mut Scope { run, arena: target.region.arena(index), describer, all_code })
        })
    }

    fn each_shard(&mut self, run: &mut Run, mut work: impl FnMut(&mut Shard, &mut Scope<'_>)) {
        let _ = self.try_each_shard(run, |shard, scope| {
            work(shard, scope);
            Ok(())
        });
    }

    /// Takes in all that is new, and returns the most GC words that one VM had.
    pub(super) fn drain(
        &mut self,
        run: &mut Run,
        sampler: &Mutex<Sampler>,
    ) -> Result<usize, Damaged> {
        let mut heap_words = 0;
        let Self { target, describer, all_code, .. } = self;
        Scope { run, arena: target.region.arena(0), describer, all_code }.reserve(0)?;
        let walks = self.read_walks()?;
        self.try_each_shard(run, |shard, scope| {
            shard.read_heap(scope.arena).map(|words| heap_words = heap_words.max(words))
        })?;
        let batches = hold(sampler).take(self.target.number)?;

        let had_all_code = self.all_code;
        self.try_each_shard(run, Shard::read_journal)?;
        self.define_new(run);
        if self.all_code && !had_all_code {
            self.each_shard(run, Shard::define_all);
        }

        for batch in batches {
            run.unflushed += batch.ticks.len();
            self.shards[batch.shard].add_ticks(batch);
        }
        self.add_walks(run, walks);
        self.try_each_shard(run, |shard, scope| {
            shard.end_drain(scope);
            if scope.is_overwhelmed() { Err(Damaged) } else { Ok(()) }
        })?;
        Ok(heap_words)
    }

    fn read_walks(&self) -> Result<Walks, Damaged> {
        let (region, mut all) = (&self.target.region, Walks::default());
        for (shard, at) in region.header().walk_rings.iter().enumerate() {
            let (arena, at @ Offset(1..)) = (region.arena(shard), Offset(at.get())) else {
                continue;
            };
            let words =
                arena.tail::<WalkRing, Word>(at).filter(|words| words.len() <= WalkRing::WORDS);
            let (ring, words) = arena.entry::<WalkRing>(at).zip(words).ok_or(Damaged)?;
            let Some(mut consumer) = ring.ends.consumer(words) else { continue };
            let mut log = consumer.read();
            if log.len() > words.len() {
                return Err(Damaged);
            }
            while let Some(walk) = Walk::read(&mut log) {
                let start = all.frames.len();
                all.frames.extend(
                    log.by_ref()
                        .take(walk.depth.min(MAX_DEPTH))
                        .map(|word| Spot::from(Sample::from_word(word))),
                );
                all.frames.extend(walk.cut.then_some(Spot::IDLE));
                all.frames[start..].reverse();
                all.walks.push((walk, start..all.frames.len()));
            }
        }
        // A VM may have written to several rings. Its requests are numbered in rising order.
        all.walks.sort_by_key(|(walk, _)| (walk.walker, walk.upto));
        Ok(all)
    }

    fn add_walks(&mut self, run: &mut Run, Walks { walks, frames }: Walks) {
        let mut last: Option<(usize, usize, &[Spot])> = None;
        for (walk, range) in walks {
            let ((shard, vm), frames) = (walker_parts(walk.walker), &frames[range]);
            let Some(space) = self.shards[shard].add_walk(run, vm, walk, frames) else { continue };
            // The frames that the last walk had too are referred to already.
            let before = last
                .replace((walk.walker, walk.epoch, frames))
                .filter(|it| (it.0, it.1) == (walk.walker, walk.epoch));
            let known = before.map_or(0, |(.., before)| {
                before.iter().zip(frames).take_while(|(old, new)| old == new).count()
            });
            for &frame in frames[known..].iter().filter(|frame| frame.state() == State::Interpreter)
            {
                space.refer_to(frame, walk.epoch as u64);
            }
        }
    }

    /// Writes the process's own record once it is known, and its new VMs in the order of their making.
    fn define_new(&mut self, run: &mut Run) {
        let mut new = Vec::new();
        for (index, shard) in self.shards.iter_mut().enumerate() {
            new.extend(shard.new_vms.drain(..).map(|(made, vm)| (made, index, vm)));
            let arena = self.target.region.arena(index);
            if let Some(at) = shard.process.take().filter(|_| self.identity.is_none()) {
                let time = arena
                    .entry::<layout::Process>(at)
                    .map_or(0, |it| run.plan.since_start(it.time.get()));
                self.identity = Some((
                    time,
                    arena.bytes::<layout::Process>(at, 4 * MAX_TEXT).unwrap_or_default(),
                ));
                put_process(run, &self.target, &self.identity);
            }
        }
        new.sort_unstable();
        for (_, shard, vm) in new {
            self.shards[shard].define_vm(run, self.target.number, vm);
        }
    }

    /// Writes the record of a process that never told of itself.
    pub(super) fn introduce(&mut self, run: &mut Run) {
        if self.identity.is_none() {
            self.identity = Some((run.plan.now(), Vec::new()));
            put_process(run, &self.target, &self.identity);
        }
    }

    /// Repeats, for a new segment, the definitions that are not written on demand.
    pub(super) fn define_again(&mut self, run: &mut Run) {
        put_process(run, &self.target, &self.identity);
        let number = self.target.number;
        self.each_shard(run, |shard, scope| shard.define_again(scope, number));
    }

    /// Writes the samples and losses so far, and the counts if they are due or if `all_counts`.
    pub(super) fn flush(&mut self, run: &mut Run, all_counts: bool, sampler: &Mutex<Sampler>) {
        // The longer a run, the rarer the counts, which keeps its file small.
        let now = run.plan.now();
        let counts = all_counts || now >= self.counts_due;
        if counts {
            self.counts_due = now + (now / 20).min(LONGEST_COUNTS_INTERVAL);
        }
        self.each_shard(run, |shard, scope| shard.flush(scope, counts));
        let (header, process, encoder) =
            (self.target.region.header(), self.target.number, &mut run.out.encoder);
        let times = hold(sampler).take_times(process);
        times.into_iter().for_each(|time| encoder.put(time));
        // The number stays, since what is lost is missing from a later attached recording too.
        let known = std::mem::replace(&mut self.lost_entries, header.lost_entries.get());
        if let count @ 1.. = self.lost_entries.wrapping_sub(known).into() {
            encoder.put(record::Gap { of: 0, lost: Lost::Code, count });
        }
        let mut children = u64::from(header.unrecorded_children.take());
        self.awaited_children += u64::from(header.announced_children.take());
        // A child may join late, so it is given up only at the end of its parent or of a segment.
        if !run.plan.follows_tree && (all_counts || !self.target.region.is_foreign()) {
            children += std::mem::take(&mut self.awaited_children);
        }
        if children != 0 {
            encoder.put(record::Unrecorded { process, children });
        }
    }
}

fn put_process(run: &mut Run, target: &Target, identity: &Option<(u64, Vec<u8>)>) {
    let Some((time, words)) = identity else { return };
    let mut words = words.strip_suffix(&[0]).unwrap_or(words).splitn(2, |&byte| byte == 0);
    let (folder, mut command) =
        (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    // Arguments can be source text, as those of `lua -e` are.
    if run.plan.options.source == Source::None {
        command = command.split(|&byte| byte == 0).next().unwrap_or_default();
    }
    let Target { number: process, parent, pid, .. } = *target;
    let (folder, command) = (Text::limited(folder), Text::limited(command));
    run.out.encoder.put(record::Process { process, parent, pid, time: *time, folder, command });
}
