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
    /// Whether the last round sampled it. Ticks missed before it joined or resumed are not its own.
    sampled: bool,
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
        Self { ticker, watch: Watch::default(), balance, missed: 0, sampled: false }
    }

    /// Makes the VM look up at its next check, and returns the number of that request.
    pub(crate) fn get_attention(&mut self) -> usize {
        self.ticker.request()
    }

    fn tick(&mut self, period: u64, missed: u64, watch: bool) {
        let vm = &self.ticker.owner.vm;
        let was_sampled = std::mem::replace(&mut self.sampled, !vm.paused.load(Ordering::Relaxed));
        if !self.sampled {
            return;
        }
        let tick = vm.probe.tick(&vm.space);
        let missed = if was_sampled { missed } else { 0 };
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
            true if self.subjects.iter().any(|subject| subject.sampled) => Round::Sampled,
            true => Round::NothingToSample,
        }
    }

    /// Takes in new VMs, and lets go of the rings of those that are gone.
    pub(crate) fn update_subjects(&mut self) {
        self.subjects.extend(self.joining.try_iter());
        self.subjects.retain(|subject| !subject.ticker.owner.vm.gone.load(Ordering::Relaxed));
    }

    /// Lets go of all VMs, and makes each look up, so that it stops counting and tracing.
    pub(crate) fn release(&mut self) {
        self.update_subjects();
        for mut subject in self.subjects.drain(..) {
            subject.get_attention();
        }
    }
}
