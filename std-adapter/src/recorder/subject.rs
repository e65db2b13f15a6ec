//! One VM as the sampler sees it, and the ticks that it has taken of that VM.

use opscope_core::{Sample, State};
use opscope_format::{Spot, Status, Ticked};

use super::balance::Balance;
use super::ledger::{Ledger, Taken};
use super::watch::{Activity, Reading, Threads};
use crate::region::layout::{CodeSpace, EntryKind, Seat};
use crate::region::{Arena, Offset};

/// The kernel tells that a thread was preempted only once it runs again. So the sampler keeps from
/// the writer the ticks of a VM that stands still, back to this many nanoseconds before its thread
/// was last seen on a CPU.
const HOLD: u64 = 50_000_000;

/// What all ticks of one round share.
#[derive(Clone, Copy)]
pub(super) struct Round {
    /// Nanoseconds since the recording began, and the same in base periods.
    pub(super) now: u64,
    pub(super) period: u64,
    /// The base periods that each tick stands for.
    pub(super) stride: u32,
    /// The base periods since the last round in which one was due, and not made.
    pub(super) missed: u64,
    pub(super) pace: Pace,
    pub(super) stacks: bool,
}

/// How the rounds come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pace {
    ByHand,
    Full,
    /// At a low rate, for as long as all VMs rest. Each VM then has a request pending, so that it
    /// wakes the sampler at its next safepoint.
    Resting,
}

/// Ticks of one VM, on their way to the writer.
pub(super) struct Batch {
    pub(super) shard: usize,
    pub(super) vm: Offset,
    /// The number of the request before the VM's first tick.
    pub(super) requests: usize,
    pub(super) ticks: Vec<Taken>,
    /// Ticks that were due, and that no tick tells of.
    pub(super) missed: u64,
    /// The place and the epoch of any ticks that are held back.
    pub(super) held: Option<(Spot, u64)>,
}

/// What the kernel said of a VM's thread. Times are nanoseconds.
#[derive(Clone, Copy)]
struct Look {
    thread: u32,
    reading: Reading,
    time: u64,
    /// The time of the first look with this reading.
    since: u64,
}

pub(super) struct Subject {
    pub(super) shard: usize,
    pub(super) seat: Offset,
    vm: Offset,
    space: Offset,
    last: Last,
    /// The period of the last round, or in which it joined.
    period: u64,
    /// The slot and the answered request at the last tick.
    seen: (Sample, usize),
    /// The latest look at its thread, unless it has been idle or paused since.
    look: Option<Look>,
    /// The thread that it is bound to, if it has been seen to run while that thread did not.
    wrong_thread: Option<u32>,
    requests: usize,
    /// How many ticks have been kept. Each has a request, though an idle one raises none.
    kept: u64,
    ticks: Vec<Taken>,
    /// Ticks missed or left out since the last that was kept.
    missed: u64,
    ledger: Ledger,
    balance: Balance,
    /// Whether its last tick was taken at rest, and so stands for the time until the rest ends too.
    is_resting: bool,
}

/// What the last round did with a VM, which tells whether the rounds missed since are its own.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Last {
    HadNotJoined,
    Sampled,
    Paused,
    Stopped,
}

impl Subject {
    /// The VM in `seat`, which joined the recording in `period`.
    pub(super) fn new(shard: usize, at: Offset, seat: &Seat, period: u64, hz: u32) -> Self {
        Self {
            shard,
            seat: at,
            vm: seat.needs(0),
            space: seat.needs(1),
            last: Last::HadNotJoined,
            period,
            seen: (Sample::IDLE, 0),
            look: None,
            wrong_thread: None,
            requests: seat.probe.requests(),
            kept: 0,
            ticks: Vec::new(),
            missed: 0,
            ledger: Ledger::new(hz),
            balance: Balance::new(),
            is_resting: false,
        }
    }

    /// Takes one tick if there is `room` for it. Returns whether the VM is at work, and not at rest:
    /// paused, stopped, idle, or blocked where it was at the last tick.
    #[inline]
    pub(super) fn tick(
        &mut self,
        arena: Arena<'_>,
        threads: &mut Threads,
        round: Round,
        room: &mut usize,
    ) -> bool {
        let (Some(seat), Some(space)) =
            (arena.get::<Seat>(self.seat), arena.get::<CodeSpace>(self.space))
        else {
            return false;
        };
        let by_hand = round.pace == Pace::ByHand;
        let missed = match self.last {
            Last::HadNotJoined if !by_hand => self.due_before(round.period, round.stride),
            Last::Sampled | Last::Stopped => round.missed,
            Last::HadNotJoined | Last::Paused => 0,
        };
        (self.period, self.is_resting) = (round.period, false);
        if seat.paused.get() == 0 && !seat.probe.is_idle() && !by_hand {
            // This is a system call, so it comes first. Between the slot and the request, it would
            // give a short call the time to return before the VM walks its stack.
            threads.look(seat.thread.get(), round.now);
        }
        if seat.paused.get() != 0 {
            (self.last, self.look) = (Last::Paused, None);
            return false;
        }
        self.last = Last::Sampled;
        self.missed += missed;
        let is_idle = |it: &Ticked| it.spot == Spot::IDLE && it.flags == seat.probe.flags();
        if seat.probe.is_idle() && self.look.is_none() && self.extend_run(is_idle, round) {
            self.request(seat, round, false);
            return false;
        }
        let read = seat.probe.tick(&space.space);
        let labels = if read.sample == Sample::IDLE { 0 } else { seat.probe.label_set() };
        let seen = (read.sample, seat.probe.answered());
        let stands_still = std::mem::replace(&mut self.seen, seen) == seen;
        let status = match by_hand {
            true => Some(Status::Unknown),
            false => self.status(seat.thread.get(), stands_still, threads, round.now),
        };
        if status.is_none() {
            self.last = Last::Stopped;
        }
        let is_blocked = stands_still && status == Some(Status::Waiting);
        let works = !is_blocked && status.is_some() && read.sample != Sample::IDLE;
        let late = if self.ledger.is_stop(missed) { 0 } else { missed / u64::from(round.stride) };
        let is_kept = |status: &Status| {
            round.pace == Pace::Resting || self.balance.keeps(*status == Status::Waiting, late)
        };
        let Some(status) = status.filter(is_kept).filter(|_| *room > 0) else {
            self.missed += u64::from(round.stride);
            return works;
        };
        let (spot, epoch, flags) = (Spot::from(read.sample), read.epoch as u64, read.flags);
        let (time, period) = (round.period, round.stride);
        let mut tick =
            Ticked { spot, epoch, flags, status, time, period, labels, ..Ticked::default() };
        let is_equal = |it: &Ticked| Ticked { time, period, count: 1, missed: 0, ..*it } == tick;
        if !(is_blocked && round.pace == Pace::Resting && self.extend_run(is_equal, round)) {
            let missed = std::mem::take(&mut self.missed);
            let covered = self.ledger.cover(missed, period);
            tick.missed = if self.ledger.is_stop(missed) { missed } else { 0 };
            self.ticks.push(Taken { tick, time: round.now, periods: period.into(), covered });
            (self.kept, *room) = (self.kept + 1, *room - 1);
        }
        self.request(seat, round, spot != Spot::IDLE);
        works
    }

    /// Raises the request of the tick that has just been kept, if that is of any use.
    #[inline]
    fn request(&mut self, seat: &Seat, round: Round, has_stack: bool) {
        self.is_resting = round.pace == Pace::Resting;
        if round.stacks && has_stack || self.is_resting {
            seat.probe.request(self.requests.wrapping_add(self.kept as usize));
        }
    }

    /// Counts a tick with the equal ones just before it, so that a VM at rest takes no memory.
    #[inline]
    fn extend_run(&mut self, is_equal: impl Fn(&Ticked) -> bool, round: Round) -> bool {
        let Some(run) = self.ticks.last_mut().filter(|it| is_equal(&it.tick)) else { return false };
        // A long gap stays in its place, where a reader can tell it from a late sampler.
        if self.ledger.is_stop(self.missed) || run.covered > u32::MAX / 2 {
            return false;
        }
        run.tick.count += 1;
        run.periods += u64::from(round.stride);
        run.covered += self.ledger.cover(std::mem::take(&mut self.missed), round.stride);
        self.kept += 1;
        true
    }

    /// Ends a rest that has lasted until `period`, and gives the time since the last tick to that tick.
    pub(super) fn end_rest(&mut self, period: u64) {
        if self.last == Last::HadNotJoined {
            return;
        }
        let rested = period.saturating_sub(self.period);
        self.period += rested;
        let is_whole = std::mem::take(&mut self.is_resting) && !self.ledger.is_stop(rested / 2);
        match self.ticks.last_mut() {
            Some(last) if is_whole => last.periods += rested,
            _ if self.last != Last::Paused => self.missed += rested,
            _ => {}
        }
    }

    /// The status of the VM's thread, or `None` if the process is stopped. Earlier ticks that turn
    /// out to have found it preempted are marked so.
    fn status(
        &mut self,
        thread: u32,
        stands_still: bool,
        threads: &mut Threads,
        now: u64,
    ) -> Option<Status> {
        let sample = self.seen.0;
        if sample == Sample::IDLE && self.look.is_none() {
            return Some(Status::Unknown);
        }
        let before = self.look.take().filter(|look| look.thread == thread);
        let watch = threads.look(thread, now);
        if before.is_some_and(|it| !stands_still && watch.has_been_off_since(it.time, now)) {
            self.wrong_thread = Some(thread);
            // The ticks that it seemed to wait through were that other thread's.
            let waited =
                self.ticks.iter_mut().rev().take_while(|it| it.tick.status != Status::Unknown);
            waited.for_each(|it| it.tick.status = Status::Unknown);
        }
        if self.wrong_thread == Some(thread) {
            watch.mark_as_wrong();
            return Some(Status::Unknown);
        }
        self.wrong_thread = None;
        let reading = watch.reading();
        if let (Some(before), Some(reading)) = (before, reading) {
            let waited = reading.queued.saturating_sub(before.reading.queued);
            self.ledger.mark_preempted(&mut self.ticks, waited, before.time);
        }
        if sample == Sample::IDLE {
            return Some(Status::Unknown);
        }
        self.look = reading.map(|reading| {
            let same = before.filter(|before| before.reading == reading);
            Look { thread, reading, time: now, since: same.map_or(now, |it| it.since) }
        });
        // A VM that has moved on in its own code has not blocked.
        let may_be_blocked = stands_still || sample.state() == State::Host;
        match if may_be_blocked { watch.activity(now) } else { None } {
            Some(Activity::Stopped) => None,
            Some(Activity::Blocked) => Some(Status::Waiting),
            _ if reading.is_some() => Some(Status::Running),
            _ => Some(Status::Unknown),
        }
    }

    /// The periods that surely had a tick due since the last round: jitter can leave two strides without.
    fn due_before(&self, period: u64, stride: u32) -> u64 {
        period.saturating_sub(self.period.saturating_add(2 * u64::from(stride)))
    }

    /// The ticks that are ready for the writer at `now`, if any.
    ///
    /// An idle VM's are ready once they last `idle_periods`. Those of a thread that has no CPU are
    /// held for up to `patience` nanoseconds.
    pub(super) fn take(
        &mut self,
        arena: Arena<'_>,
        now: Option<u64>,
        idle_periods: u64,
        patience: u64,
        room: &mut usize,
    ) -> Option<Batch> {
        let Taken { tick: last, periods, .. } = *self.ticks.last()?;
        if last.spot == Spot::IDLE && self.ticks.len() == 1 && periods < idle_periods {
            return None;
        }
        // The writer may have a walk for any tick that the VM has answered.
        let answered = arena.get::<Seat>(self.seat).map_or(0, |seat| seat.probe.answered());
        let unanswered = self.requests.wrapping_add(self.kept as usize).wrapping_sub(answered);
        let last_ran = now
            .map(|now| self.look.map_or(now, |look| look.since.max(now.saturating_sub(patience))));
        let is_unsettled = |Taken { tick, time, .. }: &&Taken| {
            (tick.spot, tick.epoch) == (last.spot, last.epoch)
                && matches!(tick.status, Status::Running | Status::Preempted)
                && last_ran.is_some_and(|last_ran| last_ran < time + HOLD)
        };
        let held = self.ticks.iter().rev().take(unanswered).take_while(is_unsettled).count();
        let mut held = self.ticks.split_off(self.ticks.len() - held);
        // The last tick of a rest has yet to learn how long it lasts.
        if self.is_resting && unanswered != 0 && held.is_empty() {
            let split = self.ticks.last_mut().and_then(Taken::split_off_last);
            *room = room.saturating_sub(split.is_some().into());
            held.extend(split.or_else(|| self.ticks.pop()));
        }
        let mut batch = self.batch(held);
        batch.held = (!self.ticks.is_empty()).then_some((last.spot, last.epoch));
        Some(batch)
    }

    /// All that is left of a VM that is sampled no more. If ticks were due until then, `end` has that
    /// period and the stride.
    pub(super) fn leave(mut self, is_paused: bool, end: Option<(u64, u32)>) -> Batch {
        if let Some((period, _)) = end.filter(|_| self.is_resting) {
            self.end_rest(period);
        }
        let untold = match self.last {
            Last::Stopped => 0,
            Last::Paused => self.missed,
            _ if is_paused => self.missed,
            _ => self.missed + end.map_or(0, |(period, stride)| self.due_before(period, stride)),
        };
        Batch { missed: untold + self.ledger.uncovered, ..self.batch(Vec::new()) }
    }

    fn batch(&mut self, held: Vec<Taken>) -> Batch {
        let Self { shard, vm, requests, .. } = *self;
        let ticks = std::mem::replace(&mut self.ticks, held);
        Batch { shard, vm, requests, ticks, missed: 0, held: None }
    }
}
