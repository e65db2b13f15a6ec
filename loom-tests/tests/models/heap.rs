//! The GC ring gives whole events in order, and marks the place of those that did not fit.

use loom::thread;
use modelled::heap::{Birth, Decoder, Event, Tracer, Word};
use modelled::ring::Consumer;
use modelled::{Probe, Sample, Space};

use crate::{ring, shared};

const EVENTS: u64 = 4;

/// Every field tells which event it is. Unless it is `narrow`, the address needs a word more.
fn allocation(n: u64, narrow: bool) -> Event<'static> {
    let address = if narrow { 4096 } else { u64::MAX } - n;
    Event::Allocate { address, kind: n as u8, size: 10 + n, birth: Birth::Nursery }
}

fn site(n: u64) -> u64 {
    100 + n / 2
}

/// How far the reader has got, counting the events in gaps.
#[derive(Default)]
struct Progress {
    next: u64,
    in_gaps: u64,
    site: u64,
    narrow: bool,
}

impl Progress {
    fn read(&mut self, log: &mut Consumer<'_>) {
        let (mut message, mut decoder) = (log.read(), Decoder::default());
        let mut whole = true;
        while let Some(word) = Word::read(&mut message) {
            whole = word.ends_event();
            match decoder.push(word) {
                None => {}
                Some(Event::Site { location }) => self.site = location,
                Some(Event::Gap { events }) => {
                    self.next += events;
                    self.in_gaps += events;
                }
                Some(event) => {
                    assert_eq!(
                        (event, self.site),
                        (allocation(self.next, self.narrow), site(self.next))
                    );
                    self.next += 1;
                }
            }
        }
        assert!(whole);
    }
}

/// Catches a relaxed store or load of the head.
#[test]
fn events_that_overflow_the_ring_leave_a_gap_in_their_place() {
    loom::model(|| {
        let (space, probe, log) = (shared(Space::new()), shared(Probe::new()), ring(16));
        let (vm, mut reader) = (probe.vm().unwrap(), log.consumer().unwrap());
        let mut tracer = Tracer::new(log.producer().unwrap());
        let mut allocate = move |n| {
            vm.publish(Sample::from_word(site(n) as usize));
            tracer.trace(&vm, space, allocation(n, false));
        };
        let reading = thread::spawn(move || {
            let mut progress = Progress::default();
            progress.read(&mut reader);
            (progress, reader)
        });
        (0..EVENTS).for_each(&mut allocate);
        let (mut progress, mut reader) = reading.join().unwrap();
        progress.read(&mut reader);
        allocate(EVENTS);
        progress.read(&mut reader);
        assert_eq!(progress.next, EVENTS + 1);
        assert_eq!(progress.in_gaps, reader.take_lost() as u64);
    });
}

/// Catches a relaxed store of the head on the short path, too.
#[test]
fn events_on_the_short_path_arrive_whole_and_in_order() {
    loom::model(|| {
        let (space, probe, log) = (shared(Space::new()), shared(Probe::new()), ring(16));
        let (vm, mut reader) = (probe.vm().unwrap(), log.consumer().unwrap());
        let mut tracer = Tracer::new(log.producer().unwrap());
        let reading = thread::spawn(move || {
            let mut progress = Progress { narrow: true, ..Progress::default() };
            progress.read(&mut reader);
            (progress, reader)
        });
        // The short path uses only room that the producer has already seen.
        assert_eq!(tracer.ring().free(), 16);
        for n in 0..EVENTS {
            vm.publish(Sample::from_word(site(n) as usize));
            assert!(tracer.trace_quickly(&vm, space, &allocation(n, true)));
        }
        let (mut progress, mut reader) = reading.join().unwrap();
        progress.read(&mut reader);
        assert_eq!((progress.next, progress.in_gaps), (EVENTS, 0));
    });
}
