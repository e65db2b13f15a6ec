//! Walks answer each tick once, and never before it is logged.

use loom::thread;
use modelled::ring::{Consumer, Producer};
use modelled::{Probe, Sample, Space, State, Ticker, Vm, Walk};

use crate::{read_ticks, ring, shared};

/// Answers any request with a stack of one native frame.
fn check(vm: &Vm<'_>, space: &Space, log: &mut Producer<'_>, native: u32) {
    if vm.walk_requested() {
        vm.walk(space, log, |frames| assert!(frames.native(native)));
    }
}

/// Each walk, with its one frame.
fn read_walks(log: &mut Consumer<'_>) -> Vec<(Walk, Sample)> {
    let mut message = log.read();
    std::iter::from_fn(|| Some((Walk::read(&mut message)?, Sample::from_word(message.next()?))))
        .collect()
}

/// Catches a VM that loads the requests again to clear them.
#[test]
fn each_tick_is_answered_once() {
    loom::model(|| {
        let (space, probe, walks) = (shared(Space::new()), shared(Probe::new()), ring(32));
        let mut ticker = Ticker::new(probe, ring(16).producer().unwrap(), true);
        let (vm, mut log) = (probe.vm().unwrap(), walks.producer().unwrap());
        let running = thread::spawn(move || {
            check(&vm, space, &mut log, 1);
            check(&vm, space, &mut log, 2);
            (vm, log)
        });
        (0..2).for_each(|_| ticker.log(probe.tick(space)));
        let (vm, mut log) = running.join().unwrap();
        ticker.log(probe.tick(space));
        check(&vm, space, &mut log, 3);

        let walks = read_walks(&mut walks.consumer().unwrap());
        let answered = walks.iter().flat_map(|(walk, _)| walk.after + 1..=walk.upto);
        assert_eq!(Vec::from_iter(answered), [1, 2, 3]);
        assert!(walks.iter().all(|(walk, frame)| walk.depth == 1 && frame.state() == State::Host));
        assert!(walks.is_sorted_by(|a, b| a.1.location() < b.1.location()));
    });
}

/// Catches a relaxed store or load of the requests.
#[test]
fn whoever_reads_a_walk_finds_its_ticks() {
    loom::model(|| {
        let (space, probe) = (shared(Space::new()), shared(Probe::new()));
        let (ticks, walks) = (ring(16), ring(16));
        let mut ticker = Ticker::new(probe, ticks.producer().unwrap(), true);
        let (vm, mut log) = (probe.vm().unwrap(), walks.producer().unwrap());
        let (mut ticks, mut walks) = (ticks.consumer().unwrap(), walks.consumer().unwrap());
        let threads = [
            thread::spawn(move || (0..2).for_each(|_| ticker.log(probe.tick(space)))),
            thread::spawn(move || check(&vm, space, &mut log, 1)),
            thread::spawn(move || {
                if let Some((walk, _)) = read_walks(&mut walks).last() {
                    assert!(read_ticks(&mut ticks).len() >= walk.upto);
                }
            }),
        ];
        threads.into_iter().for_each(|thread| thread.join().unwrap());
    });
}
