//! Takes one tick of every VM in a recording, and keeps the ticks until the writer takes them.
//!
//! The sampler reads the rosters itself, so a new VM is sampled from the next round on, whatever
//! the writer is doing. A round holds the sampler's lock from start to end. So once the writer has
//! learnt that a block has died and then takes the ticks, it has every tick that saw that block.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::Thread;

use opscope_format::record;
use rustc_hash::FxHashMap;

use super::journal::{Damaged, Event, Reader};
use super::subject::{Batch, Pace, Round, Subject};
use super::target::Target;
use super::watch::Threads;
use crate::options::Plan;
use crate::region::layout::Seat;
use crate::region::{Offset, Region, SHARDS};

/// The most ticks that wait for a writer that is held up. Further ones count as missed.
const MOST_WAITING: usize = 1 << 18;
/// The most VMs in one process. The program's budget admits fewer.
const MOST_VMS: usize = 1 << 18;
/// The most VMs that have left whose ticks wait for a writer that is held up.
const MOST_LEFT: usize = 1 << 16;
/// About how many idle VMs give the writer a batch each second, however many there are.
const IDLE_BATCHES: u64 = 1000;
/// For up to so many nanoseconds, while there is room, ticks wait for their thread to get a CPU.
const PATIENCE: u64 = 5_000_000_000;

pub(super) struct Sampler {
    plan: Plan,
    processes: BTreeMap<u32, Sampled>,
    /// How many more ticks may wait for the writer.
    room: usize,
    rest: Rest,
    /// The thread that makes the rounds, if there is one.
    pub(super) timer: Option<Thread>,
    /// The rounds that were made by hand.
    pub(super) rounds: u64,
    /// When sampling ended, and the CPU time of its thread.
    pub(super) ended: Option<(u64, Option<u64>)>,
}

/// Whether the sampler has lowered its rate because no VM is at work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rest {
    None,
    Lasts,
    /// It ended at this time, in nanoseconds since the recording began, and no round has come since.
    Ended(u64),
}

/// The VMs of one process.
struct Sampled {
    region: Arc<Region>,
    rosters: [Reader<()>; SHARDS],
    subjects: Vec<Subject>,
    /// The index in `subjects`, by shard and seat.
    places: FxHashMap<(usize, Offset), usize>,
    /// The last ticks of VMs that have left.
    left: Vec<Batch>,
    /// How many ticks have been dropped from that list since the writer last took it.
    dropped: usize,
    threads: Threads,
    /// The time, by [`system::now`](crate::system::now), before which a VM's stamps are no part of
    /// the recording.
    since: u64,
    stopped: bool,
    damaged: bool,
}

impl Sampler {
    pub(super) fn new(plan: &Plan) -> Self {
        let processes = BTreeMap::new();
        Self {
            plan: plan.clone(),
            processes,
            room: MOST_WAITING,
            rest: Rest::None,
            timer: None,
            rounds: 0,
            ended: None,
        }
    }

    pub(super) fn add(&mut self, target: &Target) {
        self.end_rest(self.plan.now());
        let mut process = Sampled {
            since: self.plan.began + if target.region.is_attached() { self.plan.now() } else { 0 },
            region: target.region.clone(),
            rosters: Default::default(),
            subjects: Vec::new(),
            places: FxHashMap::default(),
            left: Vec::new(),
            dropped: 0,
            threads: Threads::new(target.pid, !target.region.is_foreign()),
            stopped: false,
            damaged: false,
        };
        process.update(&self.plan);
        self.processes.insert(target.number, process);
    }

    /// Ticks each VM that is not paused for `stride` base periods, after `missed` that had no round.
    /// `now` is in nanoseconds since the recording began. Returns whether any VM is at work.
    pub(super) fn round(&mut self, now: u64, stride: u32, missed: u64) -> bool {
        if self.rest != Rest::Lasts {
            self.rest = Rest::None;
        }
        let pace = if self.rest == Rest::Lasts { Pace::Resting } else { Pace::Full };
        let (period, stacks) = (self.plan.period_at(now), self.plan.options.stacks);
        self.tick_all(Round { now, period, stride, missed, pace, stacks })
    }

    pub(super) fn round_by_hand(&mut self) -> u64 {
        if self.ended.is_none() {
            let (period, stacks) = (self.rounds, self.plan.options.stacks);
            self.tick_all(Round {
                now: 0,
                period,
                stride: 1,
                missed: 0,
                pace: Pace::ByHand,
                stacks,
            });
            self.rounds += 1;
        }
        self.rounds
    }

    fn tick_all(&mut self, round: Round) -> bool {
        let mut works = false;
        for process in self.processes.values_mut() {
            process.update(&self.plan);
            for subject in &mut process.subjects {
                let arena = process.region.arena(subject.shard);
                works |= subject.tick(arena, &mut process.threads, round, &mut self.room);
            }
        }
        works
    }

    pub(super) fn rest(&self) -> Rest {
        self.rest
    }

    /// Asks the programs to ring their bells when a VM gets to work. The next round begins the rest.
    pub(super) fn begin_rest(&mut self) {
        self.rest = Rest::Lasts;
        for header in self.processes.values().map(|process| process.region.header()) {
            header.woke.set(0);
            header.sampler_rests.set(1);
        }
    }

    /// During a rest, the time when the first VM got back to work, if one has.
    pub(super) fn woken_at(&self) -> Option<u64> {
        let processes = self.processes.values().filter(|_| self.rest == Rest::Lasts);
        let stamps = processes.map(|process| process.region.header().woke.get());
        let first = stamps.filter(|&stamp| stamp != 0).min()?;
        Some(self.plan.since_start(first).min(self.plan.now()))
    }

    /// Ends any rest, which lasted until the time `until` unless a VM woke earlier.
    pub(super) fn end_rest(&mut self, until: u64) {
        if self.rest != Rest::Lasts {
            return;
        }
        let until = self.woken_at().map_or(until, |woken| woken.min(until));
        for process in self.processes.values_mut() {
            process.subjects.iter_mut().for_each(|it| it.end_rest(self.plan.period_at(until)));
            process.region.header().sampler_rests.set(0);
            // Its writer sleeps long during a rest.
            process.region.header().bell.ring();
        }
        self.rest = Rest::Ended(until);
        self.timer.iter().for_each(Thread::unpark);
    }

    /// The ticks of a process that are ready for the writer.
    pub(super) fn take(&mut self, number: u32) -> Result<Vec<Batch>, Damaged> {
        // A VM that has woken has answered the last tick of its rest, which must be complete by now.
        self.woken_at().into_iter().for_each(|time| self.end_rest(time));
        let Some(process) = self.processes.get_mut(&number) else { return Ok(Vec::new()) };
        process.update(&self.plan);
        let mut batches = std::mem::take(&mut process.left);
        let now = self.plan.is_timed().then(|| self.plan.now());
        let idle_periods = now
            .map_or(0, |_| u64::from(self.plan.hz) * process.subjects.len() as u64 / IDLE_BATCHES);
        let patience = if self.room > MOST_WAITING / 2 { PATIENCE } else { 0 };
        let take = |subject: &mut Subject| {
            subject.take(
                process.region.arena(subject.shard),
                now,
                idle_periods,
                patience,
                &mut self.room,
            )
        };
        batches.extend(process.subjects.iter_mut().filter_map(take));
        self.room += std::mem::take(&mut process.dropped);
        self.room += batches.iter().map(|batch| batch.ticks.len()).sum::<usize>();
        if process.damaged { Err(Damaged) } else { Ok(batches) }
    }

    /// The CPU time of a process's VM threads since the last call.
    pub(super) fn take_times(&mut self, number: u32) -> Vec<record::ThreadTime> {
        let Some(process) = self.processes.get_mut(&number) else { return Vec::new() };
        let now = self.plan.now();
        process.look_at_threads(now);
        process.threads.take_times(number, now)
    }

    /// Takes no more ticks of a process.
    pub(super) fn stop(&mut self, number: u32) {
        self.processes.get_mut(&number).into_iter().for_each(|process| process.stop(&self.plan));
    }

    /// Takes no more ticks at all. `cpu` is the CPU time that the sampling thread has used.
    pub(super) fn stop_all(&mut self, cpu: Option<u64>) {
        self.ended.get_or_insert((self.plan.now(), cpu));
        self.end_rest(self.plan.now());
        self.processes.values_mut().for_each(|process| process.stop(&self.plan));
    }

    /// Forgets a process whose last ticks have been taken.
    pub(super) fn remove(&mut self, number: u32) {
        self.processes.remove(&number);
    }
}

impl Sampled {
    /// Takes in the VMs that have joined or left.
    #[inline]
    fn update(&mut self, plan: &Plan) {
        if !self.stopped && (0..SHARDS).try_for_each(|shard| self.read_roster(shard, plan)).is_err()
        {
            self.damaged = true;
            self.stop(plan);
        }
    }

    #[inline]
    fn read_roster(&mut self, shard: usize, plan: &Plan) -> Result<(), Damaged> {
        let (mut dead, mut changed) = (Vec::new(), false);
        while let Some(event) = self.rosters[shard]
            .next(self.region.arena(shard), &self.region.header().rosters[shard])?
        {
            changed = true;
            match event {
                Event::Birth(at, _) => self.admit(shard, at, plan)?,
                Event::Death(at, ()) => {
                    dead.push(at);
                    let place = self.places.remove(&(shard, at)).ok_or(Damaged)?;
                    self.dismiss(place, plan);
                }
            }
        }
        if changed {
            dead.into_iter().for_each(|at| self.rosters[shard].forget(at));
            self.rosters[shard].acknowledge(&self.region.header().rosters[shard], 0);
        }
        Ok(())
    }

    fn admit(&mut self, shard: usize, at: Offset, plan: &Plan) -> Result<(), Damaged> {
        let has_room = self.subjects.len() < MOST_VMS;
        let seat =
            self.region.arena(shard).entry::<Seat>(at).filter(|_| has_room).ok_or(Damaged)?;
        self.threads.note(&seat.joined, self.since);
        let joined = plan.since_start(seat.joined.time.get().max(self.since));
        let period = plan.period_at(joined.min(plan.now()));
        self.places.insert((shard, at), self.subjects.len());
        self.subjects.push(Subject::new(shard, at, seat, period, plan.hz));
        Ok(())
    }

    fn dismiss(&mut self, place: usize, plan: &Plan) {
        let subject = self.subjects.swap_remove(place);
        if let Some(moved) = self.subjects.get(place) {
            self.places.insert((moved.shard, moved.seat), place);
        }
        let Some(seat) = self.region.arena(subject.shard).get::<Seat>(subject.seat) else { return };
        self.threads.note(&seat.left, self.since);
        let left = match seat.left.time.get() {
            0 => plan.now(),
            time => plan.since_start(time).min(plan.now()),
        };
        let end = plan.is_timed().then(|| (plan.period_at(left), plan.stride_at(left)));
        let batch = subject.leave(seat.paused.get() != 0, end);
        match self.left.get_mut(MOST_LEFT) {
            // The ticks of further VMs count as missed, for the last that is kept.
            Some(last) => {
                last.missed += batch.missed
                    + batch.ticks.iter().map(|it| it.periods + u64::from(it.covered)).sum::<u64>();
                self.dropped += batch.ticks.len();
            }
            None if batch.ticks.is_empty() && batch.missed == 0 => {}
            None => self.left.push(batch),
        }
    }

    /// Reads the times of the threads that have a VM, also an idle one.
    fn look_at_threads(&mut self, now: u64) {
        for subject in &self.subjects {
            let seat = self.region.arena(subject.shard).get::<Seat>(subject.seat);
            seat.inspect(|seat| _ = self.threads.look(seat.thread.get(), now));
        }
    }

    fn stop(&mut self, plan: &Plan) {
        if !self.damaged {
            self.update(plan);
        }
        self.stopped = true;
        self.look_at_threads(plan.now());
        while let Some(last) = self.subjects.len().checked_sub(1) {
            self.dismiss(last, plan);
        }
    }
}
