//! The `no_std` sender, from ticks taken by hand to the report, over a line of limited speed.

use opscope_core::heap::{Birth, Deaths, Event, Tracer};
use opscope_core::link::{
    Block, CodeTable, Feed, HeapEvents, Instruction, Outline, Samples, Sender, Setup, Tallies,
};
use opscope_core::ring::{Ring, Word};
use opscope_core::{Code, Counter, Flag, Place, Probe, Space, Ticker, Vm};
use opscope_format::packet::MAGIC;
use opscope_report::Profile;

use crate::{read, samples};

const MILLISECOND: u64 = 1_000_000;
static SETUP: Setup =
    Setup { program: b"board", hz: 1000, opcodes: b"A\nB\nC\nD", flags: b"\nsecond" };

/// A block whose instructions take three bytes each, and have the opcodes 0 to 3 in turn.
#[derive(Clone, Copy)]
struct Bytes<'a> {
    name: &'a str,
    instructions: u32,
    counters: &'a [Counter],
}

fn block(name: &str, instructions: u32) -> Bytes<'_> {
    Bytes { name, instructions, counters: &[] }
}

static SOURCE: [u8; 300] = [b'x'; 300];

impl Block for Bytes<'_> {
    fn outline(&self) -> Outline<'_> {
        let (name, source) = (Some(self.name.as_bytes()), Some(&SOURCE[..]));
        Outline { instructions: self.instructions, name, source, ..Outline::default() }
    }

    fn instruction(&self, index: u32) -> Option<Instruction<'_>> {
        let (offset, opcode, line) = (3 * index, index % 4, index + 1);
        Some(Instruction { offset, opcode, line, ..Instruction::default() })
    }

    fn counters(&self) -> &[Counter] {
        self.counters
    }
}

struct Board {
    space: Space,
    probe: Probe,
    ticks: Ring<[Word; 1024]>,
    events: Ring<[Word; 128]>,
}

impl Board {
    fn new() -> Self {
        let (ticks, events) = (Ring::inline(), Ring::inline());
        Self { space: Space::new(), probe: Probe::new(), ticks, events }
    }

    fn tick(&self) {
        let log = self.ticks.producer().unwrap();
        Ticker::new(&self.probe, log, false).log(self.probe.tick(&self.space));
    }

    fn tick_at(&self, vm: &Vm, code: &Code, pc: usize) {
        let call = vm.call(code);
        call.publish(pc);
        self.tick();
    }

    fn table<const SPOTS: usize>(&self) -> CodeTable<'_, Bytes<'_>, 2, SPOTS> {
        CodeTable::new(self.space.registrar().unwrap())
    }

    fn tallies<const SPOTS: usize>(&self) -> Tallies<'_, CodeTable<'_, Bytes<'_>, 2, SPOTS>, 4> {
        Tallies::new(self.ticks.consumer().unwrap(), self.table())
    }
}

/// A line that takes so many bytes a millisecond, at most five at a time.
struct Line<const N: usize> {
    sender: Sender<'static, N>,
    speed: usize,
    now: u64,
    capture: Vec<u8>,
}

impl<const N: usize> Line<N> {
    fn new(speed: usize) -> Self {
        Self { sender: Sender::new(&SETUP), speed, now: 0, capture: Vec::new() }
    }

    fn millisecond(&mut self, feed: &mut impl Feed) -> bool {
        self.now += MILLISECOND;
        let full = self.capture.len() + self.speed;
        let mut sink = |bytes: &[u8]| {
            let taken = bytes.len().min(5).min(full - self.capture.len());
            self.capture.extend(&bytes[..taken]);
            taken
        };
        self.sender.poll(self.now, &mut sink, feed)
    }

    fn flush(&mut self, feed: &mut impl Feed) {
        self.sender.flush();
        assert!((0..100_000).any(|_| self.millisecond(feed)));
    }

    fn finish(mut self, feed: &mut impl Feed) -> Vec<u8> {
        self.sender.finish();
        assert!((0..100_000).any(|_| self.millisecond(feed)));
        self.capture
    }
}

/// 115,200 baud, rounded down.
const UART: usize = 11;

fn own(profile: &Profile, name: &str) -> u64 {
    samples(profile, name).map_or(0, |it| it.own.all.samples)
}

fn opcode(profile: &Profile, name: &str) -> u64 {
    profile.opcodes.iter().find(|it| it.name == name).map_or(0, |it| it.all.samples)
}

/// Ticks for 12 seconds, three in `hot` with flag 2 to each one in `cold`, whose pc is an address
/// at the very top of the address space.
fn three_to_one<F: Feed>(board: &Board, feed: &mut F, codes: [Code; 2], rate: usize) -> Vec<u8> {
    let (vm, mut line) = (board.probe.vm().unwrap(), Line::<128>::new(UART));
    vm.clear_flag(Flag::new(16).unwrap());
    line.flush(feed);
    for tick in 0..12_000 * rate {
        if tick % 4 == 3 {
            board.tick_at(&vm, &codes[1], TOP + 10);
        } else {
            let _flag = vm.scoped_flag(Flag::new(2).unwrap());
            board.tick_at(&vm, &codes[0], tick / 4 % 24);
        }
        if tick % rate == 0 {
            line.millisecond(feed);
        }
    }
    line.finish(feed)
}

const TOP: usize = usize::MAX - 12;

fn register<const SPOTS: usize>(table: &mut CodeTable<'_, Bytes<'_>, 2, SPOTS>) -> [Code; 2] {
    [
        table.register(Place::INDEXED, 24, block("hot", 8)).unwrap(),
        table.register(Place::Fresh(TOP), 12, block("cold", 4)).unwrap(),
    ]
}

fn tallied(rate: usize) -> Vec<u8> {
    let board = Board::new();
    let mut feed = board.tallies::<32>();
    let codes = register(feed.code());
    three_to_one(&board, &mut feed, codes, rate)
}

fn assert_exact(profile: &Profile, ticks: u64) {
    assert!(profile.tables.complete());
    assert_eq!((profile.states.total().samples, profile.states.missed), (ticks, 0));
    assert_eq!((own(profile, "hot"), own(profile, "cold")), (ticks / 4 * 3, ticks / 4));
    assert_eq!((opcode(profile, "A"), opcode(profile, "D")), (ticks / 16 * 3, ticks / 16 * 7));
    let flag = &profile.flags[0];
    assert_eq!((flag.name.as_deref(), flag.weight.samples), (Some("second"), ticks / 4 * 3));
    assert_eq!(profile.tables.sources.len(), 1);
    assert_eq!(profile.tables.sources[0].bytes(), SOURCE);
}

#[test]
fn tallies_of_twenty_ticks_a_millisecond_fit_a_uart() {
    assert_exact(&read(&tallied(20)), 240_000);
}

#[test]
fn every_sample_gives_the_same_figures_as_tallies() {
    let board = Board::new();
    let mut feed = Samples::new(board.ticks.consumer().unwrap(), board.table::<0>());
    let codes = register(feed.code());
    assert_exact(&read(&three_to_one(&board, &mut feed, codes, 1)), 12_000);
}

#[test]
fn samples_that_outrun_the_line_count_as_missed() {
    let board = Board::new();
    let mut feed = Samples::new(board.ticks.consumer().unwrap(), board.table::<0>());
    let codes = register(feed.code());
    let states = read(&three_to_one(&board, &mut feed, codes, 20)).states;
    assert!(states.missed > 0 && states.total().samples > 12_000);
    assert_eq!(states.total().samples + states.missed, 240_000);
}

#[test]
fn any_three_seconds_of_a_capture_name_their_functions() {
    let capture = tallied(1);
    let length = capture.len() / 4;
    for start in (0..capture.len() - length).step_by(97) {
        let profile = read(&capture[start..start + length]);
        let (hot, cold) = (own(&profile, "hot") as f64, own(&profile, "cold") as f64);
        assert!((hot / (hot + cold) - 0.75).abs() < 0.06, "{hot} to {cold} from byte {start}");
        assert!(opcode(&profile, "D") > 0 && !profile.tables.complete());
    }
}

#[test]
fn log_text_costs_nothing_and_a_damaged_byte_one_packet() {
    let mut capture = tallied(1);
    let middle = capture.len() / 2;
    let packet = middle + capture[middle..].windows(4).position(|bytes| bytes == MAGIC).unwrap();
    capture.splice(packet..packet, *b"battery low\r\n");
    assert_exact(&read(&capture), 12_000);
    capture[packet + 30] ^= 1;
    let profile = read(&capture);
    assert_eq!(profile.tables.runs[0].lost_packets, 1);
    assert!(profile.states.total().samples >= 12_000 - 200);
}

#[test]
fn a_stalled_line_wraps_no_count() {
    let board = Board::new();
    let mut feed = Tallies::<_, 4>::new(board.ticks.consumer().unwrap(), |_| Some(0));
    let mut line = Line::<64>::new(0);
    for _ in 0..70_000 {
        board.tick();
        line.millisecond(&mut feed);
    }
    line.speed = UART;
    let states = read(&line.finish(&mut feed)).states;
    assert_eq!((states.idle.samples, states.missed), (65_535, 70_000 - 65_535));
}

#[test]
fn what_a_table_has_no_room_for_is_unattributed() {
    let board = Board::new();
    let (vm, mut feed) = (board.probe.vm().unwrap(), board.tallies::<2>());
    let [hot, _] = register(feed.code());
    let third = feed.code().register(Place::INDEXED, 3, block("third", 1)).unwrap();
    (0..5).for_each(|index| board.tick_at(&vm, &hot, 3 * index));
    board.tick_at(&vm, &third, 0);
    let profile = read(&Line::<64>::new(UART).finish(&mut feed));
    assert_eq!((own(&profile, "hot"), profile.states.unattributed.samples), (2, 4));
    assert_eq!(profile.tables.runs[0].losses.code, 1);
}

#[test]
fn code_at_a_reused_address_keeps_its_own_samples() {
    let board = Board::new();
    let (vm, mut feed, mut line) =
        (board.probe.vm().unwrap(), board.tallies::<8>(), Line::<64>::new(UART));
    for (ticks, name) in (1..).zip(["one", "two", "three"]) {
        let code = feed.code().register(Place::At(0x2000), 3, block(name, 1)).unwrap();
        line.flush(&mut feed);
        (0..ticks).for_each(|_| board.tick_at(&vm, &code, 0x2000));
        assert!(feed.code().retire(&code).is_some());
    }
    let profile = read(&line.finish(&mut feed));
    assert_eq!(["one", "two", "three"].map(|name| own(&profile, name)), [1, 2, 3]);
    assert_eq!(profile.tables.runs[0].losses.code, 0);
}

#[test]
fn retiring_code_whose_counts_are_not_out_is_a_loss() {
    let (board, counters) = (Board::new(), [Counter::new()]);
    let (mut feed, mut line) = (board.tallies::<8>(), Line::<64>::new(UART));
    let counted = Bytes { counters: &counters, ..block("f", 1) };
    let code = feed.code().register(Place::INDEXED, 3, counted).unwrap();
    line.flush(&mut feed);
    counters[0].increment();
    feed.code().retire(&code);
    assert_eq!(read(&line.finish(&mut feed)).tables.runs[0].losses.code, 1);
}

#[test]
fn samples_before_a_patch_keep_the_old_opcode() {
    let board = Board::new();
    let mut feed = Samples::new(board.ticks.consumer().unwrap(), board.table::<0>());
    let (vm, [hot, _]) = (board.probe.vm().unwrap(), register(feed.code()));
    board.tick_at(&vm, &hot, 0);
    feed.code().patch(&hot, 0, 2).unwrap();
    (0..2).for_each(|_| board.tick_at(&vm, &hot, 0));
    let profile = read(&Line::<64>::new(UART).finish(&mut feed));
    assert_eq!((opcode(&profile, "A"), opcode(&profile, "C")), (1, 2));
}

#[test]
fn a_name_longer_than_a_packet_is_cut() {
    let (board, name) = (Board::new(), "n".repeat(500));
    let mut feed = board.tallies::<8>();
    feed.code().register(Place::INDEXED, 3, block(&name, 1)).unwrap();
    let profile = read(&Line::<64>::new(UART).finish(&mut feed));
    assert!(profile.tables.complete());
    assert!((40..64).contains(&profile.tables.functions[0].name.len()));
}

/// Allocates so many objects a millisecond in `hot`, beside the ticks.
fn allocating(rate: u64) -> Vec<u8> {
    const KINDS: &[Event] = &[Event::Kind { kind: 1, size: 8, name: b"cell" }];
    let board = Board::new();
    let mut feed = (board.tallies::<8>(), HeapEvents::new(board.events.consumer().unwrap(), KINDS));
    let (vm, [hot, _]) = (board.probe.vm().unwrap(), register(feed.0.code()));
    let (mut tracer, mut line) =
        (Tracer::new(board.events.producer().unwrap()), Line::<128>::new(UART));
    let mut trace = |event| tracer.trace(&vm, &board.space, event);
    trace(Event::Start { deaths: Deaths::Explicit, time: 0 });
    trace(KINDS[0]);
    line.flush(&mut feed);
    let call = vm.call(&hot);
    call.publish(6);
    for tick in 0..8000 {
        board.tick();
        for address in (tick * rate..(tick + 1) * rate).map(|number| 0xe000_0000 + 8 * number) {
            trace(Event::Allocate { address, kind: 1, size: 8, birth: Birth::Tenured });
        }
        line.millisecond(&mut feed);
    }
    line.finish(&mut feed)
}

#[test]
fn gc_events_that_fit_the_line_all_arrive_at_their_site() {
    let heap = read(&allocating(1)).heap.unwrap();
    let site = &heap.sites[0];
    assert_eq!((site.key.line, site.counts.allocated.total()), (Some(3), 8000));
    assert_eq!((heap.doubts.dropped, heap.doubts.gaps), (0, 0));
}

#[test]
fn a_flood_of_gc_events_is_a_gap_and_starves_no_tick() {
    let profile = read(&allocating(10));
    assert_eq!((own(&profile, "hot"), profile.states.missed), (8000, 0));
    let heap = profile.heap.unwrap();
    assert!(heap.doubts.dropped > 0);
    assert_eq!(heap.total.unwrap().allocated.total() + heap.doubts.dropped, 80_000);
}

#[test]
fn a_trace_joined_midway_learns_its_kinds_and_site() {
    let capture = allocating(1);
    let heap = read(&capture[capture.len() / 3..]).heap.unwrap();
    assert_eq!((&*heap.kinds[0].key.name, heap.sites[0].key.line), ("cell", Some(3)));
}
