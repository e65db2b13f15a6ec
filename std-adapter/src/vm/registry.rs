//! A profiler's region and shards, and what the start and the end of a recording do to them.

use std::cell::Cell;
use std::ffi::OsString;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use opscope_core::Counter;
use opscope_core::journal::Published;
use opscope_format::Describe;
use opscope_format::record::MAX_TEXT;

use super::shard::{Locked, Shard, Tier};
use crate::describing::{Describers, Form};
use crate::error::STALL_LIMIT;
use crate::region::layout::{
    Baseline, Header, LabelPair, Number, Process, Seat, Stamp, Table, Wants,
};
use crate::region::{Offset, Region, SHARDS};
use crate::system::{self, hold};

/// With exact counts or a GC trace, a VM waits while more than this many bytes of dead entries do.
const LONGEST_BACKLOG: usize = 8 << 20;

/// All registries, for the handlers of `fork` and `exit`. Only making a profiler locks it besides.
pub(super) static REGISTRIES: Mutex<Vec<&'static Registry>> = Mutex::new(Vec::new());

/// A registry and its region are never freed, so handles can refer to both without owning them.
/// One whose profiler is gone and whose entries have all died serves the next new profiler.
pub(crate) struct Registry {
    pub(crate) region: &'static Arc<Region>,
    pub(super) shards: [Shard; SHARDS],
    pub(crate) control: Mutex<Control>,
    /// Whether a recorder in another process may start and end a recording at any time.
    pub(crate) is_attachable: bool,
    /// The recorder's progress when a wait for it last gave up, or `u64::MAX`.
    stalled_at: AtomicU64,
}

/// What changes only when a profiler or a recording starts or ends.
#[derive(Default)]
pub(crate) struct Control {
    /// Whether a [`Profiler`](crate::Profiler) has this registry.
    pub(crate) in_use: bool,
    pub(crate) program: Option<OsString>,
    /// What finishes the recording if the process exits first.
    pub(crate) at_exit: Option<Arc<dyn Fn() + Send + Sync>>,
    /// Where a forked child hands its region over, if the recorder is another process.
    #[cfg(target_os = "linux")]
    pub(crate) door: Option<crate::handover::Door>,
}

impl Registry {
    /// An empty registry with a private region.
    pub(crate) fn private() -> &'static Self {
        let registries = hold(&REGISTRIES);
        let unused = registries.iter().find(|registry| {
            let mut control = hold(&registry.control);
            let is_free = !control.in_use && registry.wants().is_empty() && registry.is_empty();
            if is_free {
                *control = Control { in_use: true, ..Control::default() };
            }
            is_free
        });
        let unused = unused.copied();
        drop(registries);
        unused.unwrap_or_else(|| Self::new(Region::private(), false))
    }

    pub(crate) fn new(region: Region, is_attachable: bool) -> &'static Self {
        let region: &'static _ = Box::leak(Box::new(Arc::new(region)));
        let total: &'static _ = Box::leak(Box::new(AtomicUsize::new(0)));
        let registry = Box::leak(Box::new(Self {
            region,
            shards: std::array::from_fn(|shard| {
                Shard::new(region.arena(shard), total, is_attachable)
            }),
            is_attachable,
            control: Mutex::new(Control { in_use: true, ..Control::default() }),
            stalled_at: AtomicU64::new(u64::MAX),
        }));
        hold(&REGISTRIES).push(registry);
        registry
    }

    /// Whether no handle refers to it. Rings of walks stay for good.
    fn is_empty(&'static self) -> bool {
        let walk_rings = &self.header().walk_rings;
        let is_empty = |(shard, ring): (&'static Shard, &Published)| {
            shard.lock().entries(false).all(|at| at.0 == ring.get())
        };
        self.shards.iter().zip(walk_rings).all(is_empty)
    }

    #[inline]
    pub(crate) fn header(&self) -> &'static Header {
        self.region.header()
    }

    /// What the recording in progress asks for. It is empty if there is none.
    #[inline]
    pub(crate) fn wants(&self) -> Wants {
        Wants::from_bits_truncate(self.header().settings.read().1)
    }

    /// Whether a recording is in progress. One that was attached may have been killed.
    pub(crate) fn is_recorded(&self) -> bool {
        if self.is_attachable { self.header().has_recorder() } else { !self.wants().is_empty() }
    }

    /// How many entries have ever been added to the calling thread's shard.
    pub(crate) fn entries_made(&'static self) -> u64 {
        self.shards[Self::home_shard()].lock().state.made
    }

    /// The shard that the calling thread prefers.
    #[inline]
    pub(super) fn home_shard() -> usize {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local! {
            static HOME: Cell<Option<usize>> = const { Cell::new(None) };
        }
        let home = HOME.get().unwrap_or_else(|| THREADS.fetch_add(1, Ordering::Relaxed) % SHARDS);
        HOME.set(Some(home));
        home
    }

    pub(super) fn lock_all(&'static self) -> [Locked; SHARDS] {
        self.shards.each_ref().map(Shard::lock)
    }

    /// Locks `shard` to add entries. If the recording is to be exact, it first waits for a recorder
    /// that has fallen behind, since entries that find no room would be lost.
    #[inline]
    pub(super) fn lock_with_room(&self, shard: &'static Shard) -> Locked {
        let locked = shard.lock();
        if locked.backlog() <= LONGEST_BACKLOG
            || !self.wants().intersects(Wants::COUNTS | Wants::GC)
        {
            return locked;
        }
        drop(locked);
        self.wait_for_recorder(|| {
            let mut locked = shard.lock();
            locked.reclaim();
            locked.backlog() <= LONGEST_BACKLOG
        });
        shard.lock()
    }

    /// Waits for `done`, and returns `false` if the recorder is gone or has stalled instead.
    ///
    /// After a stall, later waits give up at once until the recorder moves again.
    #[cold]
    pub(crate) fn wait_for_recorder(&self, mut done: impl FnMut() -> bool) -> bool {
        let header = self.header();
        let mut progress = header.progress.get();
        // Adding up naps, not reading the clock, keeps a stopped process from passing for a stall.
        let mut napped = Duration::ZERO;
        while !done() {
            if header.recorder_is_gone()
                || self.stalled_at.load(Ordering::Relaxed) == u64::from(progress)
            {
                return done();
            }
            header.bell.ring();
            let nap = (napped / 8).clamp(Duration::from_micros(500), Duration::from_millis(10));
            let start = std::time::Instant::now();
            header.reply.wait(nap);
            napped += start.elapsed().min(2 * nap);
            if std::mem::replace(&mut progress, header.progress.get()) != progress {
                napped = Duration::ZERO;
            } else if napped > STALL_LIMIT {
                self.stalled_at.store(progress.into(), Ordering::Relaxed);
            }
        }
        true
    }

    /// Whether a wait for the recorder has given up.
    #[cfg(test)]
    pub(crate) fn has_stalled(&self) -> bool {
        self.stalled_at.load(Ordering::Relaxed) != u64::MAX
    }

    /// Lets the next wait for the recorder take its full time, also after a stall.
    pub(crate) fn renew_patience(&self) {
        self.stalled_at.store(u64::MAX, Ordering::Relaxed);
    }

    /// Prepares the region for a recorder that has not started to read it. The caller holds
    /// `control`, and no other recording is in progress.
    pub(crate) fn begin(&'static self, wants: Wants, began: u64) {
        self.begin_locked(&mut self.lock_all(), wants, began);
    }

    pub(super) fn begin_locked(&self, shards: &mut [Locked; SHARDS], wants: Wants, began: u64) {
        let header = self.header();
        header.began.set(began);
        header
            .lost_entries
            .set(shards.iter().fold(0, |sum, it| it.state.lost_handles.saturating_add(sum)));
        header.sampler_rests.set(0);
        header.unrecorded_children.set(0);
        header.announced_children.set(0);
        self.renew_patience();
        for shard in &mut *shards {
            shard.set_followed(true);
            add_baselines(shard);
        }
        add_process(&mut shards[Self::home_shard()]);
        header.settings.change((wants | Wants::RECORDING).bits());
        for (_, seat) in shards.iter().flat_map(Locked::live::<Seat>) {
            stamp(&seat.joined);
            seat.left.time.set(0);
            seat.bring_to_check();
        }
    }

    /// Ends what [`Registry::begin`] started, once the recorder reads the region no more.
    pub(crate) fn end(&'static self) {
        let mut shards = self.lock_all();
        self.end_locked(&mut shards);
        self.header().recorder.set(0);
        // Descriptions may own handles of any shard, so all locks go first.
        let _garbage = shards.map(|mut shard| std::mem::take(&mut shard.garbage));
    }

    pub(super) fn end_locked(&self, shards: &mut [Locked; SHARDS]) {
        self.header().settings.change(Wants::empty().bits());
        for shard in shards {
            shard.set_followed(false);
            // At its next check each VM stops counting and tracing.
            for (_, seat) in shard.live::<Seat>() {
                seat.bring_to_check();
            }
        }
    }

    /// Tells a recorder in another process that this one has called `exit`. A second call does nothing.
    ///
    /// It notes the calling thread's CPU time too, which cannot be read once the process is gone.
    #[cfg(target_os = "linux")]
    pub(crate) fn announce_exit(&'static self) {
        let header = self.header();
        if !self.region.is_shared() || header.exiting.get() == Header::YES {
            return;
        }
        // A signal handler may call `exit` while this thread holds a shard's lock.
        for shard in self.shards.iter().filter_map(Shard::try_lock) {
            let own =
                shard.live::<Seat>().find(|(_, seat)| seat.thread.get() == system::thread_id());
            own.inspect(|(_, seat)| stamp(&seat.left));
        }
        header.exiting.set(Header::YES);
        header.bell.ring();
    }

    /// Runs `at_exit` of each registry when the process exits.
    pub(crate) fn watch_exit() {
        extern "C" fn on_exit() {
            let registries = hold(&REGISTRIES).clone();
            for registry in registries {
                let work = hold(&registry.control).at_exit.clone();
                let _ =
                    work.map(|work| std::panic::catch_unwind(std::panic::AssertUnwindSafe(&*work)));
                #[cfg(target_os = "linux")]
                registry.announce_exit();
            }
        }

        static ONCE: std::sync::Once = std::sync::Once::new();
        // SAFETY: the function lives as long as the program, and does not unwind.
        ONCE.call_once(|| unsafe { _ = libc::atexit(on_exit) });
    }
}

/// Fills `stamp` in with the present moment on the calling thread.
pub(super) fn stamp(stamp: &Stamp) {
    let cpu = system::cpu_time();
    stamp.cpu.set(cpu.unwrap_or(0));
    stamp.thread.set(cpu.map_or(0, |_| system::thread_id()));
    stamp.time.set(system::now());
}

/// Tells the new recorder what has been counted so far, which is no part of its recording.
fn add_baselines(shard: &mut Locked) {
    let arena = shard.arena;
    shard.live::<LabelPair>().for_each(|(_, pair)| pair.baseline.set(pair.count.get()));
    for (table, _) in shard.live::<Table>() {
        let counters = arena.tail::<Table, Counter>(table).unwrap_or_default();
        if counters.iter().all(|counter| counter.get() == 0) {
            continue;
        }
        let fill = |baseline: &Baseline, at| {
            baseline.table.set(table.0);
            let totals = arena.tail::<Baseline, Number<u64>>(at).unwrap_or_default();
            totals.iter().zip(counters).for_each(|(total, counter)| total.set(counter.get()));
        };
        let baseline = shard.add(Tier::Vms, [Offset::NONE; 2], size_of_val(counters), fill);
        shard.release(baseline);
    }
}

fn add_process(shard: &mut Locked) {
    let folder = std::env::current_dir().unwrap_or_default().into_os_string();
    let mut bytes = Vec::new();
    for word in [folder].into_iter().chain(std::env::args_os()) {
        bytes.extend(word.as_encoded_bytes().iter().take(MAX_TEXT).chain([&0]));
        if bytes.len() > 2 * MAX_TEXT {
            break;
        }
    }
    let arena = shard.arena;
    let process =
        shard.try_add(Tier::Vms, [Offset::NONE; 2], bytes.len(), |process: &Process, at| {
            process.time.set(system::now());
            arena.set_bytes::<Process>(at, &bytes);
        });
    shard.release(process.unwrap_or_default());
}

impl Describers for &'static Registry {
    fn lazy(&self, shard: usize, entry: Offset) -> Option<Arc<dyn Describe>> {
        self.shards.get(shard)?.lock().state.lazy.get(&entry).cloned()
    }

    fn form(&self, shard: usize, tag: u32) -> Option<&'static Form> {
        self.shards.get(shard)?.lock().state.forms.iter().copied().find(|form| form.number() == tag)
    }
}
