//! The writing thread: empties the rings and the registry's changes into the sink.

mod counts;
mod definitions;
mod output;
mod references;
mod streams;

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, SystemTime};

use opscope_format::record::{self, Text};

pub(crate) use counts::excerpt;

use crate::lock::hold;
use crate::recording::Sink;
use crate::registry::{Change, Registry};
use crate::rings::HEAP_WORDS;
use crate::session::{Session, nanoseconds};
use counts::CountLog;
use definitions::Definitions;
use output::Output;
use streams::Streams;

/// How long the rings fill between two drains, unless GC events come fast.
const DRAIN_INTERVAL: Duration = Duration::from_millis(70);
/// Nanoseconds between writes: about the most that a crash can cost.
const FLUSH_INTERVAL: u64 = 190_000_000;

pub(crate) struct Writer {
    registry: Arc<Registry>,
    session: Arc<Session>,
    out: Output,
    definitions: Definitions,
    counts: CountLog,
    vms: Vec<Streams>,
    changes: Vec<Change>,
    /// When the recording stopped, and the sampler's CPU time.
    stop: Option<(u64, Option<u64>)>,
    flushed: u64,
}

pub(crate) fn panicked() -> io::Error {
    io::Error::other("its sink or a description of code panicked")
}

/// Writes until the recording stops. `tidy` is called now and then.
pub(crate) fn run(session: &Session, writer: &Mutex<Writer>, tidy: impl Fn()) -> io::Result<()> {
    // Even a process that is killed at once leaves a recording.
    hold(writer).guarded(|writer| writer.out.flush());
    let mut interval = DRAIN_INTERVAL;
    while !session.is_closed() {
        tidy();
        let (words, flushed) = {
            let mut writer = hold(writer);
            (writer.drain(), writer.flushed)
        };
        let until_flush = (flushed + FLUSH_INTERVAL).saturating_sub(session.now());
        // Aims to find the fullest GC ring an eighth full.
        let factor = (HEAP_WORDS as f32 / 8.0 / words.max(1) as f32).min(2.0);
        interval = interval.mul_f32(factor).clamp(Duration::from_micros(100), DRAIN_INTERVAL);
        if words < HEAP_WORDS / 4 && !session.is_closed() {
            thread::park_timeout(interval.min(Duration::from_nanos(until_flush)));
        }
    }
    let mut writer = hold(writer);
    writer.guarded(Writer::finish);
    writer.out.close()
}

impl Writer {
    pub(crate) fn new(registry: Arc<Registry>, session: Arc<Session>, sink: Sink) -> Self {
        let options = session.options;
        let mut out = Output::new(sink, Some(session.clone()));
        let program = registry.lock().program.clone();
        let program = program.or_else(|| std::env::args_os().next()).unwrap_or_default();
        let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        out.put(record::Begin {
            repeat: false,
            time: 0,
            hz: session.hz,
            waiting: crate::thread::TELLS_WAITING && !options.by_hand && session.hz > 0,
            unix_time: nanoseconds(since_1970),
            process: std::process::id(),
            program: Text::limited(program.as_encoded_bytes()),
        });
        Self {
            registry,
            session,
            out,
            // Sites of allocations are not looked at here, so a GC trace needs all code.
            definitions: Definitions::new(options.counts || options.gc),
            counts: CountLog::default(),
            vms: Vec::new(),
            changes: Vec::new(),
            stop: None,
            flushed: 0,
        }
    }

    /// Empties the rings, and writes if that is due. Returns the most GC words that a VM had.
    pub(crate) fn drain(&mut self) -> usize {
        let mut words = 0;
        self.guarded(|writer| {
            words = writer.read();
            let now = writer.session.now();
            let full = writer.vms.iter().any(Streams::is_full);
            let flush = (full || now >= writer.flushed + FLUSH_INTERVAL) && writer.stop.is_none();
            let all = flush && writer.counts.take_turn(now);
            writer.counts.write(&mut writer.out, all);
            if flush {
                writer.out.put(record::Clock { time: now });
                writer.flush();
                writer.flushed = now;
            }
        });
        self.session.note_progress();
        words
    }

    /// The sink and the descriptions are the embedder's. If one panics, the recording has failed,
    /// but the rings must still be emptied, or the VMs would wait.
    fn guarded(&mut self, work: impl FnOnce(&mut Self)) {
        if catch_unwind(AssertUnwindSafe(|| work(self))).is_err() {
            self.out.fail(panicked());
        }
    }

    fn read(&mut self) -> usize {
        // Once this tick is over, the rings hold all that refers to the code that is retired so far.
        let pass = self.session.switch.current_pass();
        while !pass.is_over() {
            thread::yield_now();
        }
        let definitions = &mut self.definitions;
        let words = self.vms.iter_mut().map(|vm| vm.read(definitions.references(vm.space()))).max();
        // After the rings, so that the changes hold all the code that the rings refer to.
        self.take_changes();
        self.definitions.write_referenced(&mut self.out);
        self.vms.retain_mut(|vm| {
            let finished = vm.is_finished();
            vm.write_heap(&mut self.out, finished);
            if finished {
                vm.write_samples(&mut self.out);
            }
            !finished
        });
        words.unwrap_or(0)
    }

    fn take_changes(&mut self) {
        let mut changes = std::mem::take(&mut self.changes);
        let mut state = self.registry.lock();
        match &mut state.feed {
            Some(feed) if !self.session.is_closed() => feed.take_changes(&mut changes),
            _ => changes = self.session.take_last_changes(),
        }
        drop(state);
        for change in changes.drain(..) {
            // Each on its own, since a VM that is not taken in would wait for its rings for ever.
            self.guarded(|writer| writer.apply(change));
        }
        self.changes = changes;
    }

    fn apply(&mut self, change: Change) {
        let Self { definitions, out, .. } = self;
        match change {
            Change::Space(space, opcodes) => definitions.add_space(space, opcodes),
            Change::SpaceGone(space) => definitions.remove_space(space),
            Change::Register(block) => definitions.register(out, block),
            Change::Patch(code, patch) => {
                definitions.write(out, patch.space, code);
                out.put(patch);
            }
            Change::Retire { space, code, epoch } => {
                definitions.retire(out, space, code, epoch);
            }
            Change::Vm(rings, requests) => self.vms.push(Streams::new(rings, requests)),
            Change::Counting => definitions.write_all(out),
            Change::Table(table, before) => {
                definitions.write(out, table.block.space, table.block.code);
                self.counts.add(out, (table, before));
            }
            Change::Records(bytes) => out.put_encoded(&bytes),
            Change::Stop { time, sampler_cpu } => self.stop = Some((time, sampler_cpu)),
        }
    }

    fn flush(&mut self) {
        for vm in &mut self.vms {
            vm.write_heap(&mut self.out, true);
            vm.write_samples(&mut self.out);
        }
        self.out.flush();
    }

    fn finish(&mut self) {
        // The first may only learn of a VM, whose rings the second then reads.
        self.read();
        self.read();
        self.counts.write(&mut self.out, true);
        self.flush();
        let (time, sampler_cpu) = self.stop.unwrap_or_default();
        self.out.put(record::End { time, sampler_cpu, writer_cpu: crate::thread::cpu_time() });
        self.out.flush();
        self.vms.clear();
    }
}
