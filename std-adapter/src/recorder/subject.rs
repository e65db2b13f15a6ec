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
pub(super) struct Round<'a> {
    /// Nanoseconds since the recording began, and the same in sampling periods.
    pub(super) now: u64,
    pub(super) period: u64,
    /// How many rounds were due since the last one, and not made.
    pub(super) missed: u64,
    pub(super) by_hand: bool,
    pub(super) stacks: bool,
    /// How many more ticks may wait for the writer.
    pub(super) room: &'a mut usize,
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
            balance: Balance::new(hz),
        }
    }

    /// Takes one tick, and returns `false` if the VM is paused.
    #[inline]
    pub(super) fn tick(
        &mut self,
        arena: Arena<'_>,
        threads: &mut Threads,
        round: &mut Round<'_>,
    ) -> bool {
        let (Some(seat), Some(space)) =
            (arena.get::<Seat>(self.seat), arena.get::<CodeSpace>(self.space))
        else {
            return false;
        };
        let missed = match self.last {
            Last::HadNotJoined if !round.by_hand => self.due_before(round.period),
            Last::Sampled | Last::Stopped => round.missed,
            Last::HadNotJoined | Last::Paused => 0,
        };
        self.period = round.period;
        if seat.paused.get() == 0 && !seat.probe.is_idle() && !round.by_hand {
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
        if seat.probe.is_idle() && self.look.is_none() && self.extend_idle_run(seat) {
            return true;
        }
        let read = seat.probe.tick(&space.space);
        let labels = if read.sample == Sample::IDLE { 0 } else { seat.probe.label_set() };
        let seen = (read.sample, seat.probe.answered());
        let stands_still = std::mem::replace(&mut self.seen, seen) == seen;
        let status = match round.by_hand {
            true => Some(Status::Unknown),
            false => self.status(seat.thread.get(), stands_still, threads, round),
        };
        if status.is_none() {
            self.last = Last::Stopped;
        }
        let is_kept = |status: &Status| {
            self.balance.keeps(*status == Status::Waiting, missed) && *round.room > 0
        };
        let Some(status) = status.filter(is_kept) else {
            self.missed += 1;
            return true;
        };
        let (spot, epoch, flags) = (Spot::from(read.sample), read.epoch as u64, read.flags);
        let (missed, time) = (std::mem::take(&mut self.missed), round.period);
        let covered = self.ledger.cover(missed);
        let missed = if self.ledger.is_stop(missed) { missed } else { 0 };
        let tick = Ticked { spot, epoch, flags, status, missed, time, labels, ..Ticked::default() };
        self.ticks.push(Taken { tick, time: round.now, covered });
        (self.kept, *round.room) = (self.kept + 1, *round.room - 1);
        if round.stacks && spot != Spot::IDLE {
            seat.probe.request(self.requests.wrapping_add(self.kept as usize));
        }
        true
    }

    /// Counts an idle tick with those just before it, so that an idle VM takes no memory.
    #[inline]
    fn extend_idle_run(&mut self, seat: &Seat) -> bool {
        let is_equal = |Taken { tick, .. }: &&mut Taken| {
            tick.spot == Spot::IDLE && tick.flags == seat.probe.flags()
        };
        let Some(run) = self.ticks.last_mut().filter(is_equal) else { return false };
        // A long gap stays in its place, where a reader can tell it from a late sampler.
        if self.ledger.is_stop(self.missed) || run.covered > u32::MAX / 2 {
            return false;
        }
        run.tick.count += 1;
        self.kept += 1;
        run.covered += self.ledger.cover(std::mem::take(&mut self.missed));
        true
    }

    /// The status of the VM's thread, or `None` if the process is stopped. Earlier ticks that turn
    /// out to have found it preempted are marked so.
    fn status(
        &mut self,
        thread: u32,
        stands_still: bool,
        threads: &mut Threads,
        round: &mut Round<'_>,
    ) -> Option<Status> {
        let sample = self.seen.0;
        if sample == Sample::IDLE && self.look.is_none() {
            return Some(Status::Unknown);
        }
        let before = self.look.take().filter(|look| look.thread == thread);
        let watch = threads.look(thread, round.now);
        if before.is_some_and(|it| !stands_still && watch.has_been_off_since(it.time, round.now)) {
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
            Look { thread, reading, time: round.now, since: same.map_or(round.now, |it| it.since) }
        });
        // A VM that has moved on in its own code has not blocked.
        let may_be_blocked = stands_still || sample.state() == State::Host;
        match if may_be_blocked { watch.activity(round.now) } else { None } {
            Some(Activity::Stopped) => None,
            Some(Activity::Blocked) => Some(Status::Waiting),
            _ if reading.is_some() => Some(Status::Running),
            _ => Some(Status::Unknown),
        }
    }

    /// The ticks that were surely due since the last round: jitter can leave two periods without.
    fn due_before(&self, period: u64) -> u64 {
        period.saturating_sub(self.period.saturating_add(2))
    }

    /// The ticks that are ready for the writer at `now`, if any.
    ///
    /// An idle VM's are ready once they are `idle_ticks` many. Those of a thread that has no CPU are
    /// held for up to `patience` nanoseconds.
    pub(super) fn take(
        &mut self,
        arena: Arena<'_>,
        now: Option<u64>,
        idle_ticks: u64,
        patience: u64,
    ) -> Option<Batch> {
        let last = self.ticks.last()?.tick;
        if last.spot == Spot::IDLE && self.ticks.len() == 1 && last.count < idle_ticks {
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
        let held = self.ticks.split_off(self.ticks.len() - held);
        let mut batch = self.batch(held);
        batch.held = (!self.ticks.is_empty()).then_some((last.spot, last.epoch));
        Some(batch)
    }

    /// All that is left of a VM that is sampled no more after `period`, if ticks were due until then.
    pub(super) fn leave(mut self, is_paused: bool, period: Option<u64>) -> Batch {
        let untold = match self.last {
            Last::Stopped => 0,
            Last::Paused => self.missed,
            _ if is_paused => self.missed,
            _ => self.missed + period.map_or(0, |period| self.due_before(period)),
        };
        Batch { missed: untold + self.ledger.uncovered, ..self.batch(Vec::new()) }
    }

    fn batch(&mut self, held: Vec<Taken>) -> Batch {
        let Self { shard, vm, requests, .. } = *self;
        let ticks = std::mem::replace(&mut self.ticks, held);
        Batch { shard, vm, requests, ticks, missed: 0, held: None }
    }
}
