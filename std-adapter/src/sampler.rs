//! Takes one tick of every VM in a recording.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::Receiver;

use opscope_core::{State, Tick, Ticker};

use crate::balance::Balance;
use crate::rings::{Owned, Rings};
use crate::session::Session;
use crate::thread::Watch;

/// A VM as the sampler sees it.
pub(crate) struct Subject {
    ticker: Owned<Ticker<'static>, Rings>,
    watch: Watch,
    balance: Balance,
    /// Ticks missed or left out since the last one that was logged.
    missed: u64,
    /// The period of the last round, or in which it joined.
    period: u64,
    last: Last,
}

/// What the last round did with a VM, which tells whether the rounds missed since are its own.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Last {
    HadNotJoined,
    Sampled,
    Paused,
}

impl Subject {
    pub(crate) fn new(rings: &Arc<Rings>) -> Self {
        let ticker = |rings: &'static Rings| {
            let log = rings.ticks.producer().expect("new rings have no producer");
            Ticker::new(&rings.vm.probe, log, rings.session.options.stacks)
        };
        // SAFETY: the ticker stays in its place.
        let ticker = unsafe { Owned::new(rings.clone(), ticker) };
        let balance = Balance::new(rings.session.hz);
        let (period, last) = (rings.session.period(), Last::HadNotJoined);
        Self { ticker, watch: Watch::default(), balance, missed: 0, period, last }
    }

    /// Makes the VM look up at its next check, and returns the number of that request.
    pub(crate) fn get_attention(&mut self) -> usize {
        self.ticker.request()
    }

    fn tick(&mut self, period: u64, missed: u64, watch: bool) {
        let vm = &self.ticker.owner.vm;
        let missed = match self.last {
            Last::HadNotJoined => self.due_before(period),
            Last::Sampled => missed,
            Last::Paused => 0,
        };
        self.period = period;
        self.last = if vm.paused.load(Ordering::Relaxed) { Last::Paused } else { Last::Sampled };
        if self.last == Last::Paused {
            return;
        }
        let tick = vm.probe.tick(&vm.space);
        let in_host = watch && tick.sample.state() == State::Host;
        let waiting = in_host && self.watch.is_waiting(&vm.thread);
        self.missed += missed;
        if self.balance.keeps(waiting, missed) {
            let missed = std::mem::take(&mut self.missed) as usize;
            self.ticker.log(Tick { period: period as usize, missed, waiting, ..tick });
        } else {
            self.missed += 1;
        }
    }

    /// The ticks that were surely due since the last round: jitter can leave two periods without.
    fn due_before(&self, period: u64) -> u64 {
        let by_hand = self.ticker.owner.session.options.by_hand;
        if by_hand { 0 } else { period.saturating_sub(self.period + 2) }
    }

    /// Counts the ticks that were missed before `end` and that no later tick will tell of.
    fn leave(&mut self, end: u64) {
        let paused =
            self.last == Last::Paused || self.ticker.owner.vm.paused.load(Ordering::Relaxed);
        let missed = self.missed + if paused { 0 } else { self.due_before(end) };
        self.ticker.miss(missed as usize);
    }
}

pub(crate) struct Sampler {
    session: Arc<Session>,
    joining: Receiver<Subject>,
    subjects: Vec<Subject>,
}

/// How a round went.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Round {
    Sampled,
    NothingToSample,
    Stopped,
}

impl Sampler {
    pub(crate) fn new(session: Arc<Session>, joining: Receiver<Subject>) -> Self {
        Self { session, joining, subjects: Vec::new() }
    }

    /// Ticks each VM that is not paused, in `period`, after `missed` rounds that were not made.
    pub(crate) fn round(&mut self, period: u64, missed: u64) -> Round {
        self.update_subjects();
        let watch = !self.session.options.by_hand;
        let subjects = &mut self.subjects;
        let tick = || subjects.iter_mut().for_each(|subject| subject.tick(period, missed, watch));
        match self.session.switch.pass(tick) {
            false => Round::Stopped,
            true if self.subjects.iter().any(|subject| subject.last == Last::Sampled) => {
                Round::Sampled
            }
            true => Round::NothingToSample,
        }
    }

    /// Takes in new VMs, and lets go of the rings of those that are gone.
    pub(crate) fn update_subjects(&mut self) {
        self.subjects.extend(self.joining.try_iter());
        self.subjects.retain_mut(|subject| {
            let ended = subject.ticker.owner.ended.get().copied();
            ended.map(|end| subject.leave(end)).is_none()
        });
    }

    /// Lets go of all VMs, and makes each look up, so that it stops counting and tracing.
    pub(crate) fn release(&mut self) {
        self.update_subjects();
        for mut subject in self.subjects.drain(..) {
            subject.leave(self.session.period());
            subject.get_attention();
        }
    }
}
