//! Starts and stops a recording's threads.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Once, Weak, mpsc};
use std::thread::JoinHandle;

use opscope_format::record::Encode;

use crate::lock::{Locked, hold};
use crate::registry::{Change, Feed, Registry};
use crate::sampler::Sampler;
use crate::session::Session;
use crate::writer::{self, Writer};
use crate::{Error, Options, thread, timer};

pub(crate) type Sink = Box<dyn Write + Send>;

/// A recording in progress. Dropping it stops it, and reports a failure on standard error.
///
/// In a forked child it does nothing: the file is the parent's.
#[must_use = "dropping a recording stops it"]
pub struct Recording(Arc<Parts>);

struct Parts {
    registry: Arc<Registry>,
    session: Arc<Session>,
    path: Option<PathBuf>,
    sampler: Arc<Mutex<Sampler>>,
    writer: Arc<Mutex<Writer>>,
    threads: Mutex<Threads>,
    ticks_by_hand: AtomicU64,
}

#[derive(Default)]
struct Threads {
    sampler: Option<JoinHandle<Option<u64>>>,
    writer: Option<JoinHandle<io::Result<()>>>,
    stopped: bool,
}

/// Ticks by hand come at any speed, so after this many the rings are emptied on the spot.
const TICKS_BETWEEN_DRAINS: u64 = 32;

impl Recording {
    pub(crate) fn start(
        registry: &Arc<Registry>,
        options: Options,
        open: impl FnOnce() -> Result<(Sink, Option<PathBuf>), Error>,
    ) -> Result<Self, Error> {
        let hz = options.rate()?;
        // Checked before `open` as well, which moves an earlier recording aside.
        if registry.lock().feed.is_some() {
            return Err(Error::AlreadyRecording);
        }
        let (sink, path) = open()?;
        let session = Arc::new(Session::new(options, hz));
        let (subjects, joining) = mpsc::channel();
        let parts = Parts {
            sampler: Arc::new(Mutex::new(Sampler::new(session.clone(), joining))),
            writer: Arc::new(Mutex::new(Writer::new(registry.clone(), session.clone(), sink))),
            registry: registry.clone(),
            session: session.clone(),
            path,
            threads: Mutex::default(),
            ticks_by_hand: AtomicU64::new(0),
        };
        let mut state = registry.lock();
        if state.feed.is_some() {
            drop(state);
            return Err(Error::AlreadyRecording);
        }
        session.switch.set(true);
        state.attach(Feed::new(session, subjects));
        drop(state);
        let recording = Self(Arc::new(parts));
        recording.0.spawn()?;
        Ok(recording)
    }

    /// The file being written, with `%p` filled in, or `None` for another sink.
    pub fn path(&self) -> Option<&Path> {
        self.0.path.as_deref()
    }

    /// Takes one tick of every VM now, from any thread. Without [`Options::by_hand`] it does nothing.
    ///
    /// Now and then it does the writer's work too, so that no tick is lost however fast they come.
    pub fn tick(&self) {
        let parts = &self.0;
        if !parts.session.options.by_hand || parts.session.is_inherited() || parts.session.hz == 0 {
            return;
        }
        let period = parts.ticks_by_hand.fetch_add(1, Ordering::Relaxed);
        hold(&parts.sampler).round(period, 0);
        if period % TICKS_BETWEEN_DRAINS == TICKS_BETWEEN_DRAINS - 1 {
            parts
                .session
                .wait_for_writer(|| parts.writer.try_lock().map(|mut w| w.drain()).is_ok());
        }
    }

    /// Stops the recording, and waits until all of it is written. Any thread may call this, with the
    /// VMs still running. A second call waits for the first, and returns `Ok`.
    pub fn stop(&self) -> Result<(), Error> {
        self.0.stop()
    }

    /// Adds a record, unless the recording has stopped.
    pub(crate) fn append(&self, record: impl Encode) {
        let mut state = self.0.registry.lock();
        if state.feed.as_ref().is_some_and(|feed| Arc::ptr_eq(&feed.session, &self.0.session)) {
            state.tell(|| Change::record(record));
        }
    }

    pub(crate) fn stop_at_exit(&self) {
        static OPEN: Locked<Vec<Weak<Parts>>> = Locked::new(Vec::new());
        static ONCE: Once = Once::new();

        extern "C" fn stop_all() {
            let open = std::mem::take(&mut *OPEN.lock());
            open.iter().filter_map(Weak::upgrade).for_each(|parts| parts.stop_and_complain());
        }

        ONCE.call_once(|| {
            // SAFETY: the function lives as long as the program, and does not unwind.
            unsafe { libc::atexit(stop_all) };
        });
        let mut open = OPEN.lock();
        open.retain(|parts| parts.strong_count() > 0);
        open.push(Arc::downgrade(&self.0));
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        if self.0.session.is_inherited() {
            // Dropping the parts would unlock the parent's file.
            std::mem::forget(self.0.clone());
        }
        self.0.stop_and_complain();
    }
}

impl Parts {
    fn spawn(&self) -> Result<(), Error> {
        let mut threads = hold(&self.threads);
        let timed = self.session.hz > 0 && !self.session.options.by_hand;
        if timed {
            let (session, sampler) = (self.session.clone(), self.sampler.clone());
            let handle = thread::spawn("opscope-sampler", move || {
                // It must be known before it first parks, and by the time that this call returns.
                session.sampler.get_or_init(std::thread::current);
                timer::run(&session, &sampler)
            })?;
            self.session.sampler.get_or_init(|| handle.thread().clone());
            threads.sampler = Some(handle);
        }
        let (session, writer) = (self.session.clone(), self.writer.clone());
        let sampler = self.sampler.clone();
        // Without a sampling thread, nobody else would let go of the rings of VMs that are gone.
        let tidy = move || {
            if !timed {
                hold(&sampler).update_subjects();
            }
        };
        let handle = thread::spawn("opscope-writer", move || writer::run(&session, &writer, tidy))?;
        self.session.writer.get_or_init(|| handle.thread().clone());
        threads.writer = Some(handle);
        Ok(())
    }

    fn stop(&self) -> Result<(), Error> {
        let session = &self.session;
        if session.is_inherited() {
            return Ok(());
        }
        let mut threads = hold(&self.threads);
        if std::mem::replace(&mut threads.stopped, true) {
            return Ok(());
        }
        session.switch.set(false);
        session.wake_sampler();
        let sampler_cpu = threads.sampler.take().and_then(|thread| thread.join().ok().flatten());
        {
            // Under the lock, so that the next recording's ticker comes after this one's.
            let mut sampler = hold(&self.sampler);
            let mut state = self.registry.lock();
            let mut changes = Vec::new();
            if let Some(mut feed) = state.detach() {
                feed.take_changes(&mut changes);
            }
            changes.push(Change::Stop { time: session.now(), sampler_cpu });
            sampler.release();
            session.close(changes);
        }
        let Some(writer) = threads.writer.take() else {
            // The changes refer to the session, which would keep both for ever.
            session.take_last_changes();
            return Ok(());
        };
        if !session.wait_for_writer(|| writer.is_finished()) {
            return Err(Error::Stalled);
        }
        writer.join().unwrap_or_else(|_| Err(writer::panicked())).map_err(Error::Write)
    }

    fn stop_and_complain(&self) {
        if let Err(error) = self.stop() {
            // There is nobody to return it to, and nothing to do if this fails as well.
            let _ = writeln!(io::stderr(), "opscope: {error}");
        }
    }
}
