//! One VM's samples by state, opcode and flag, in base periods.

use opscope_format::record::Bucket;
use opscope_format::{Spot, State, Status, Ticked};
use rustc_hash::FxHashMap;

use super::{FlagSamples, States, Weight};
use crate::tables::{Reading, Run, Vm};

#[derive(Debug, Default)]
pub(super) struct Buckets {
    pub(super) states: States,
    /// By opcode: the samples in interpreted or compiled code, and those in helpers.
    opcodes: FxHashMap<u32, [Weight; 2]>,
    /// By the highest flag set, up to the highest that has samples.
    flags: Vec<Weight>,
    /// Whether a sample is known to have been on a CPU, so that the recorder could tell.
    seen_running: bool,
}

impl Buckets {
    /// Counts a tick that found `opcode`. Host ticks stay out of the opcodes' counts.
    #[inline]
    pub(super) fn tick(&mut self, tick: &Ticked, opcode: Option<u32>) {
        let (state, weight) = (tick.spot.state(), Weight::in_periods(tick.count, tick.period));
        self.miss(tick.missed);
        self.add(Bucket::Flag(tick.flags.bucket()), weight);
        if tick.spot == Spot::IDLE {
            return self.add(Bucket::Idle, weight);
        }
        self.add(Bucket::State(state), weight);
        match (opcode, state) {
            (None, _) if tick.spot.location() != 0 => self.add(Bucket::Unattributed, weight),
            (None, _) | (_, State::Host) => {}
            (Some(opcode), State::Helper) => self.add(Bucket::Helper(opcode), weight),
            (Some(opcode), _) => self.add(Bucket::Opcode(opcode), weight),
        }
        match tick.status {
            Status::Unknown => {}
            Status::Running => self.seen_running = true,
            Status::Preempted => *self.states.preempted.get_or_insert_default() += weight,
            Status::Waiting => {
                *self.states.waiting.get_or_insert_default() += weight;
                if state == State::Host {
                    self.states.host_waiting += weight;
                }
            }
        }
    }

    #[inline]
    pub(super) fn miss(&mut self, periods: u64) {
        self.states.missed = self.states.missed.saturating_add(periods);
    }

    /// Adds to one bucket, as a sender that counts ticks itself asks.
    #[inline(always)]
    pub(super) fn add(&mut self, bucket: Bucket, weight: Weight) {
        let states = &mut self.states;
        *match bucket {
            Bucket::Idle => &mut states.idle,
            Bucket::State(State::Interpreter) => &mut states.interpreter,
            Bucket::State(State::Jit) => &mut states.jit,
            Bucket::State(State::Helper) => &mut states.helper,
            Bucket::State(State::Host) => &mut states.host,
            Bucket::Unattributed => &mut states.unattributed,
            Bucket::Opcode(opcode) => &mut self.opcodes.entry(opcode).or_default()[0],
            Bucket::Helper(opcode) => &mut self.opcodes.entry(opcode).or_default()[1],
            Bucket::Flag(flag @ ..=32) => {
                if self.flags.len() <= flag.into() {
                    self.flags.resize(usize::from(flag) + 1, Weight::default());
                }
                &mut self.flags[usize::from(flag)]
            }
            Bucket::Missed => return self.miss(weight.samples),
            Bucket::Flag(_) | Bucket::Instruction { .. } => return,
        } += weight;
    }

    /// The samples by state, in the time of `run`.
    pub(super) fn timed_states(&self, run: &Run) -> States {
        let (states, timed) = (self.states, |weight: Weight| weight.timed(run.period));
        let if_told =
            |part: Option<Weight>, told: bool| part.or(told.then(Weight::default)).map(timed);
        let tells_preempted = match run.preempted {
            Reading::Absent => self.seen_running,
            Reading::Nanos(_) => run.waiting || self.seen_running,
            Reading::Failed => false,
        };
        States {
            interpreter: timed(states.interpreter),
            jit: timed(states.jit),
            helper: timed(states.helper),
            host: timed(states.host),
            idle: timed(states.idle),
            waiting: if_told(states.waiting, run.waiting || self.seen_running),
            host_waiting: timed(states.host_waiting),
            preempted: if_told(states.preempted, tells_preempted),
            unattributed: timed(states.unattributed),
            periods: states.total().nanos,
            // No tick is due while sampling is off.
            missed: if run.hz == Some(0) { 0 } else { states.missed },
        }
    }

    /// Each opcode with all its samples, and the part of them in helpers.
    pub(super) fn opcodes(&self, period: u64) -> impl Iterator<Item = (u32, Weight, Weight)> {
        self.opcodes.iter().map(move |(&opcode, &[own, helper])| {
            (opcode, (own + helper).timed(period), helper.timed(period))
        })
    }

    /// The flags that have samples, by the names that `vm` gives them.
    pub(super) fn flags(&self, vm: &Vm, period: u64) -> impl Iterator<Item = FlagSamples> {
        (0..).zip(&self.flags).filter(|(_, weight)| !weight.is_zero()).map(move |(flag, weight)| {
            FlagSamples {
                flag,
                name: vm.flag_names.get(&flag).cloned(),
                weight: weight.timed(period),
            }
        })
    }
}
