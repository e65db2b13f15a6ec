//! Sends a GC trace.

use super::outbox::{Buffer, Full, Outbox};
use super::{Feed, Lane, VM};
use crate::heap::{Event, Word};
use crate::ring::Consumer;
use opscope_format::HeapPacker;
use opscope_format::heap::tag;
use opscope_format::record::{Gap, Heap, Lost, Text};

/// The most bytes of a [`Heap`] record besides its words.
const HEAD: usize = 6;
/// So many words are worth a packet before the next round.
const BATCH: usize = 16;

/// Sends the events that a [`Tracer`](crate::heap::Tracer) logs. Events that overflow their ring
/// while the line is busy are recorded as a gap, and so is one too long for a packet.
#[derive(Debug)]
pub struct HeapEvents<'a> {
    events: Consumer<'a>,
    kinds: &'a [Event<'a>],
    /// The next of `kinds` to repeat.
    kind: usize,
    /// What the trace last said, which a capture that begins midway needs to find a site.
    epoch: u64,
    site: u64,
    /// Dropped events that no [`Gap`] record has counted yet.
    lost: u64,
    started: bool,
    due: bool,
}

/// The two byte strings of a [`Heap`] record.
struct Batch<const N: usize> {
    packer: HeapPacker,
    shapes: Buffer<N>,
    addresses: Buffer<N>,
}

impl<const N: usize> Batch<N> {
    fn new() -> Self {
        Self { packer: HeapPacker::default(), shapes: Buffer::new(), addresses: Buffer::new() }
    }

    // The packer is inlined for a host's speed, and a target has room for it once.
    #[inline(never)]
    fn pack(&mut self, word: Word) {
        self.packer.pack(&mut self.shapes, &mut self.addresses, word);
    }

    fn fits(&self, room: usize) -> bool {
        self.shapes.length + self.addresses.length + HEAD <= room
    }

    fn put(&self, out: &mut Outbox<N>) -> Result<(), Full> {
        let (shapes, addresses) = (Text(self.shapes.bytes()), Text(self.addresses.bytes()));
        out.put(&Heap { vm: VM, shapes, addresses })
    }
}

impl<'a> HeapEvents<'a> {
    /// Sends the events in the ring of `events`. `kinds` are the trace's [`Event::Kind`]s, which
    /// are repeated for a capture that begins midway.
    pub const fn new(events: Consumer<'a>, kinds: &'a [Event<'a>]) -> Self {
        let (started, due) = (false, false);
        Self { events, kinds, kind: 0, epoch: 0, site: 0, lost: 0, started, due }
    }

    fn stream<const N: usize>(&mut self, out: &mut Outbox<N>) -> Result<(), Full> {
        self.lost = self.lost.wrapping_add(self.events.take_lost() as u64);
        if self.due && self.lost != 0 {
            out.put(&Gap { of: VM, lost: Lost::HeapEvents, count: self.lost })?;
            self.lost = 0;
        }
        let mut log = self.events.read();
        if !self.due && log.len() < BATCH * Word::SIZE {
            return Ok(());
        }
        let mut batch = Batch::<N>::new();
        // What was left and what was packed after the last whole event.
        let mut whole = (log.len(), 0, 0);
        while let Some(word) = Word::read(&mut log) {
            batch.pack(word);
            if !word.ends_event() {
                continue;
            }
            if !batch.fits(out.room()) {
                if whole.1 != 0 || !out.is_empty() {
                    log.rewind(whole.0);
                    (batch.shapes.length, batch.addresses.length) = (whole.1, whole.2);
                    break;
                }
                batch = Batch::new();
                batch.pack(Word::new(tag::GAP, 0, 1));
                self.lost = self.lost.wrapping_add(1);
            }
            match word.parts() {
                (tag::EPOCH, _, epoch) => self.epoch = epoch,
                (tag::SITE, _, site) => self.site = site,
                _ => {}
            }
            whole = (log.len(), batch.shapes.length, batch.addresses.length);
        }
        if batch.shapes.length != 0 {
            batch.put(out)?;
            self.started = true;
        }
        if log.len() != 0 || self.due && self.lost != 0 {
            return Err(Full);
        }
        self.due = false;
        Ok(())
    }

    fn repeat<const N: usize>(&mut self, out: &mut Outbox<N>) -> Result<(), Full> {
        while self.started && self.kind <= self.kinds.len() {
            let mut batch = Batch::<N>::new();
            let mut put = |word| batch.pack(word);
            match self.kinds.get(self.kind) {
                Some(&Event::Kind { kind, size, name }) => {
                    Event::Kind { kind, size, name }.encode(put);
                }
                Some(_) => {}
                None => {
                    Event::Epoch { epoch: self.epoch }.encode(&mut put);
                    Event::Site { location: self.site }.encode(put);
                }
            }
            if batch.fits(N) {
                batch.put(out)?;
            }
            self.kind += 1;
        }
        Ok(())
    }
}

impl Feed for HeapEvents<'_> {
    fn start(&mut self, repeat: bool) {
        self.due = true;
        if repeat {
            self.kind = 0;
        }
    }

    fn fill<const N: usize>(&mut self, lane: Lane, out: &mut Outbox<N>) -> Result<(), Full> {
        match lane {
            Lane::Stream => self.stream(out),
            Lane::Repeat => self.repeat(out),
            Lane::News | Lane::Round => Ok(()),
        }
    }
}
