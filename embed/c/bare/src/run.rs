//! The one run, and its storage.

use core::cell::{Cell, RefCell, UnsafeCell};
use core::ffi::c_char;
use core::mem::MaybeUninit;

use opscope_core::heap::{Event, Tracer};
use opscope_core::link::{CodeTable, HeapEvents, Sender, Setup, Tallies};
use opscope_core::ring::{Ring, Word};
use opscope_core::{Probe, Space, Ticker, Vm};

use crate::block::Registered;
use crate::text;

/// A capacity, which a variable in the build's environment can change.
macro_rules! capacity {
    ($name:literal, $default:literal) => {
        match option_env!($name) {
            None => $default,
            Some(number) => match usize::from_str_radix(number, 10) {
                Ok(number) => number,
                Err(_) => panic!(concat!($name, " must be a number")),
            },
        }
    };
}

const OPCODES: usize = capacity!("OPSCOPE_OPCODES", 256);
const BLOCKS: usize = capacity!("OPSCOPE_BLOCKS", 16);
const SPOTS: usize = capacity!("OPSCOPE_SPOTS", 48);
const TICK_WORDS: usize = capacity!("OPSCOPE_TICK_WORDS", 128);
const GC_WORDS: usize = capacity!("OPSCOPE_GC_WORDS", 128);
const KINDS: usize = 8;

pub(crate) static SPACE: Space = Space::new();
static PROBE: Probe = Probe::new();
static TICKS: Ring<[Word; TICK_WORDS]> = Ring::inline();
static EVENTS: Ring<[Word; GC_WORDS]> = Ring::inline();
static STORAGE: Storage = Storage {
    started: Cell::new(false),
    names: UnsafeCell::new(MaybeUninit::uninit()),
    run: RefCell::new(MaybeUninit::uninit()),
};

type Write = unsafe extern "C" fn(*const u8, usize) -> usize;
pub(crate) type Now = extern "C" fn() -> u64;

/// `opscope_bare_setup`
#[repr(C)]
struct CSetup {
    program: *const c_char,
    hz: u32,
    opcodes: *const c_char,
    flags: *const c_char,
    kinds: *const c_char,
    write: Option<Write>,
    now: Option<Now>,
}

pub(crate) type Table = CodeTable<'static, Registered, BLOCKS, SPOTS>;

pub(crate) struct Run {
    sender: Sender<'static, 128>,
    feeds: (Tallies<'static, Table, OPCODES>, HeapEvents<'static>),
    write: Write,
    pub(crate) now: Now,
    pub(crate) vm: Vm<'static>,
    pub(crate) tracer: Tracer<'static>,
    pub(crate) tracing: bool,
    pub(crate) kinds: &'static [Event<'static>],
}

impl Run {
    pub(crate) fn table(&mut self) -> &mut Table {
        self.feeds.0.code()
    }
}

/// `names` and `run` are written once, before `started` is set.
struct Storage {
    started: Cell<bool>,
    names: UnsafeCell<MaybeUninit<(Setup<'static>, [Event<'static>; KINDS])>>,
    run: RefCell<MaybeUninit<Run>>,
}

// SAFETY: the header allows one context, besides the tick, which leaves this alone.
unsafe impl Sync for Storage {}

/// Does `work`, unless the run has not started or this is a callback. Returns whether it worked.
pub(crate) fn with_run(work: impl FnOnce(&mut Run) -> Option<()>) -> bool {
    let Ok(mut run) = STORAGE.run.try_borrow_mut() else { return false };
    // SAFETY: it has been written if `started` is set.
    STORAGE.started.get() && work(unsafe { run.assume_init_mut() }).is_some()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn opscope_bare_start(setup: Option<&CSetup>) -> Option<&'static Probe> {
    let setup = setup?;
    let (write, now) = (setup.write?, setup.now?);
    // The handle is never given back, so a second call ends here.
    let vm = PROBE.vm().filter(|_| !STORAGE.started.get())?;
    let [program, opcodes, flags, kinds] = [setup.program, setup.opcodes, setup.flags, setup.kinds]
        // SAFETY: the header has the strings last.
        .map(|string| unsafe { text(string) }.unwrap_or_default());
    let mut names = kinds.split(|&byte| byte == b'\n');
    let count = if kinds.is_empty() { 0 } else { names.clone().count() };
    let kinds = core::array::from_fn(|kind| Event::Kind {
        kind: kind as u8,
        size: 0,
        name: names.next().unwrap_or_default(),
    });
    let names = (Setup { program, hz: setup.hz, opcodes, flags }, kinds);
    // SAFETY: nothing refers to it before `started` is set.
    let (setup, kinds) = &*unsafe { &mut *STORAGE.names.get() }.write(names);
    let kinds = kinds.get(..count)?;
    let tallies = Tallies::new(TICKS.consumer()?, CodeTable::new(SPACE.registrar()?));
    let feeds = (tallies, HeapEvents::new(EVENTS.consumer()?, kinds));
    let (sender, tracer) = (Sender::new(setup), Tracer::new(EVENTS.producer()?));
    let run = Run { sender, feeds, write, now, vm, tracer, tracing: false, kinds };
    STORAGE.run.try_borrow_mut().ok()?.write(run);
    STORAGE.started.set(true);
    Some(&PROBE)
}

#[unsafe(no_mangle)]
extern "C" fn opscope_bare_tick() {
    if let Some(log) = TICKS.producer() {
        Ticker::new(&PROBE, log, false).log(PROBE.tick(&SPACE));
    }
}

#[unsafe(no_mangle)]
extern "C" fn opscope_bare_poll() -> bool {
    with_run(|Run { sender, feeds, write, now, .. }| {
        // SAFETY: the sink gets bytes that last for the call.
        let mut sink = |bytes: &[u8]| unsafe { write(bytes.as_ptr(), bytes.len()) };
        sender.poll(now(), &mut sink, feeds).then_some(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn opscope_bare_flush() -> bool {
    with_run(|run| {
        run.sender.flush();
        Some(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn opscope_bare_finish() -> bool {
    with_run(|run| {
        run.sender.finish();
        Some(())
    })
}
