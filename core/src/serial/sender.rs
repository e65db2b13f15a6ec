//! Decides what goes into the next packet.

use super::outbox::{Full, Outbox, cut};
use super::{SPACE, VM};
use crate::ENABLED;
use opscope_format::record::{Begin, End, FlagName, Opcode, Vm};

/// The nanoseconds between rounds: what a reset loses.
const ROUND: u64 = 200_000_000;
/// Every so many rounds, the definitions go out again.
const ROUNDS_PER_REPEAT: u8 = 10;

/// What a run says of itself. Lists of names have one name to a line, which saves a table of
/// pointers that is larger than the names.
#[derive(Clone, Copy, Debug)]
pub struct Setup<'a> {
    /// The name of the program and of its VM.
    pub program: &'a [u8],
    /// The timer's mean rate.
    pub hz: u32,
    /// The names of the opcodes, from 0. An empty line names nothing.
    pub opcodes: &'a [u8],
    /// The names of the flags, from 1.
    pub flags: &'a [u8],
}

/// A share of the line. `News` goes first, and the others take turns, so none starves another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// Definitions that have not been sent yet, and that the other lanes may refer to.
    News,
    /// What has been counted since the last round.
    Round,
    /// Events, in batches.
    Stream,
    /// Definitions and totals again, for a capture that began midway or lost a packet.
    Repeat,
}

/// A source of records for a [`Sender`]. A pair of feeds is a feed.
///
/// The sender calls it from its own caller's context, never from the tick.
pub trait Feed {
    /// Takes in what the interrupt has logged, and returns whether a round should start early.
    fn gather(&mut self) -> bool {
        false
    }

    /// Starts a round, and with `repeat` the definitions too.
    fn start(&mut self, repeat: bool);

    /// Goes on with `lane` until nothing is left in it or the packet is full.
    fn fill<const N: usize>(&mut self, lane: Lane, out: &mut Outbox<N>) -> Result<(), Full>;
}

impl<A: Feed, B: Feed> Feed for (A, B) {
    fn gather(&mut self) -> bool {
        self.0.gather() | self.1.gather()
    }

    fn start(&mut self, repeat: bool) {
        self.0.start(repeat);
        self.1.start(repeat);
    }

    fn fill<const N: usize>(&mut self, lane: Lane, out: &mut Outbox<N>) -> Result<(), Full> {
        self.0.fill(lane, out)?;
        self.1.fill(lane, out)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Running,
    Ending,
    Ended,
}

/// Sends a run's records, in packets with payloads of up to `N` bytes: from 64 to 8192.
///
/// A packet costs 18 bytes besides its payload. A name too long for one packet is cut. Times are
/// nanoseconds since the run began, by the caller's clock. A sink returns how many of the bytes it
/// took, and 0 if it can take none now.
#[derive(Debug)]
pub struct Sender<'a, const N: usize> {
    setup: &'a Setup<'a>,
    stage: Stage,
    begun: bool,
    /// Whether a round, or a repeat, has started and is not all out.
    in_round: bool,
    in_repeat: bool,
    /// Whether [`Sender::flush`] asked for both.
    flush: bool,
    rounds_to_repeat: u8,
    turn: u8,
    /// The names that this repeat has yet to send, and the number of the first.
    names: &'a [u8],
    number: u32,
    naming_flags: bool,
    /// When the last round started.
    round_time: u64,
    out: Outbox<N>,
}

impl<'a, const N: usize> Sender<'a, N> {
    /// A sender that has sent nothing.
    pub const fn new(setup: &'a Setup<'a>) -> Self {
        Self {
            setup,
            stage: Stage::Running,
            begun: false,
            in_round: false,
            in_repeat: false,
            flush: true,
            rounds_to_repeat: 0,
            turn: 0,
            names: &[],
            number: 0,
            naming_flags: false,
            round_time: 0,
            out: Outbox::new(),
        }
    }

    /// Empties the ring of ticks and sends up to one new packet. It returns whether all that is due
    /// is out, and never waits. Call it before the rings can fill.
    pub fn poll(
        &mut self,
        now: u64,
        sink: &mut impl FnMut(&[u8]) -> usize,
        feed: &mut impl Feed,
    ) -> bool {
        if !ENABLED {
            return true;
        }
        let early = feed.gather();
        if !self.out.send(sink) {
            return false;
        }
        if self.stage == Stage::Ended {
            return true;
        }
        self.schedule(now, early, feed);
        let done = self.fill(now, feed).is_ok() && !self.flush;
        if !self.out.is_empty() {
            self.out.seal();
        }
        self.out.send(sink) && done
    }

    /// Makes everything due. Once [`Sender::poll`] returns `true`, the line has all that the feeds
    /// have now.
    pub fn flush(&mut self) {
        self.flush = true;
    }

    /// Ends the run, after the timer has stopped. The recording is complete once [`Sender::poll`]
    /// returns `true`. A second call does nothing.
    pub fn finish(&mut self) {
        if self.stage == Stage::Running {
            (self.stage, self.flush) = (Stage::Ending, true);
        }
    }

    fn schedule(&mut self, now: u64, early: bool, feed: &mut impl Feed) {
        // On a slow line the end would otherwise never come.
        let timed = self.stage == Stage::Running && now.wrapping_sub(self.round_time) >= ROUND;
        if self.in_round || !(timed || early || self.flush && !self.in_repeat) {
            return;
        }
        self.rounds_to_repeat = self.rounds_to_repeat.saturating_sub(u8::from(timed));
        let repeat = !self.in_repeat && (self.flush || self.rounds_to_repeat == 0);
        if repeat {
            (self.in_repeat, self.flush) = (true, false);
            (self.names, self.number, self.naming_flags) = (self.setup.opcodes, 0, false);
            self.rounds_to_repeat = ROUNDS_PER_REPEAT;
        }
        (self.in_round, self.round_time) = (true, now);
        feed.start(repeat);
    }

    fn fill(&mut self, now: u64, feed: &mut impl Feed) -> Result<(), Full> {
        if !self.begun {
            self.begin(false)?;
            self.begun = true;
        }
        feed.fill(Lane::News, &mut self.out)?;
        for _ in 0..3 {
            let whole_packet = self.out.is_empty();
            let result = self.take_turn(feed);
            // A lane that got only another's leftovers goes first in the next packet.
            if result.is_ok() || whole_packet {
                self.turn = if self.turn == 2 { 0 } else { self.turn + 1 };
            }
            result?;
        }
        if self.stage == Stage::Ending && !self.flush {
            self.out.put(&End { time: now, sampler_cpu: None, writer_cpu: None })?;
            self.stage = Stage::Ended;
        }
        Ok(())
    }

    fn take_turn(&mut self, feed: &mut impl Feed) -> Result<(), Full> {
        match self.turn {
            0 if self.in_repeat => {
                self.names()?;
                feed.fill(Lane::Repeat, &mut self.out)?;
                self.in_repeat = false;
            }
            1 => feed.fill(Lane::Stream, &mut self.out)?,
            2 if self.in_round => {
                feed.fill(Lane::Round, &mut self.out)?;
                // Coming last, it gives a capture the time from which later rounds count.
                self.begin(true)?;
                self.in_round = false;
            }
            _ => {}
        }
        Ok(())
    }

    fn begin(&mut self, repeat: bool) -> Result<(), Full> {
        // Both records always fit in a packet of their own.
        let name = cut(self.setup.program, (N - 32) / 2);
        let (time, hz) = (if repeat { self.round_time } else { 0 }, self.setup.hz);
        let (waiting, unix_time, process) = (false, 0, 0);
        self.out.put(&Begin { repeat, time, hz, waiting, unix_time, process, program: name })?;
        self.out.put(&Vm { vm: VM, space: SPACE, name })
    }

    fn names(&mut self) -> Result<(), Full> {
        loop {
            if self.names.is_empty() {
                if self.naming_flags {
                    return Ok(());
                }
                (self.names, self.number, self.naming_flags) = (self.setup.flags, 1, true);
            }
            let length = self.names.iter().take_while(|&&byte| byte != b'\n').count();
            let (number, name) = (self.number, cut(self.names, length.min(N - 16)));
            match self.naming_flags {
                _ if length == 0 => {}
                false => self.out.put(&Opcode { space: SPACE, opcode: number, name })?,
                true if number > 32 => {}
                true => self.out.put(&FlagName { vm: VM, flag: number as u8, name })?,
            }
            self.names = self.names.get(length + 1..).unwrap_or_default();
            self.number += 1;
        }
    }
}
