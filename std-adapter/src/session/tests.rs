//! Stalls, which are tested here since the limit is shorter in unit tests.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use opscope_report::Profile;

use crate::{Birth, Deaths, Description, Error, Event, Instruction, MemorySink, Options, Profiler};

/// Takes nothing while the test holds the gate.
struct Gated(Arc<Mutex<()>>, MemorySink);

impl Write for Gated {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        drop(self.0.lock());
        self.1.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_stalled_sink_lets_the_vm_go_on_and_the_gap_is_counted() {
    const OBJECTS: u64 = 300_000;
    let (profiler, gate, sink) = (Profiler::new(), Arc::new(Mutex::new(())), MemorySink::default());
    let closed = gate.lock().unwrap();
    let options = Options { hz: Some(0), gc: true, ..Options::default() };
    let recording = profiler.record(Gated(gate.clone(), sink.clone()), options).unwrap();
    let space = profiler.code_space(["NOP"]);
    let vm = space.vm("main");
    assert!(vm.start_trace(Deaths::Explicit));
    for address in 1..=OBJECTS {
        vm.trace(Event::Allocate { address, kind: 0, size: 8, birth: Birth::Tenured });
    }
    for _ in 0..20_000 {
        let instructions = vec![Instruction::new(0, 0)];
        space.register(Description { instructions, ..Description::default() }).unwrap();
        space.vm("brief");
    }
    let backlog = profiler.0.lock().feed.as_ref().unwrap().changes.len();
    assert!(backlog < 1000, "{backlog} changes wait");

    drop(closed);
    while vm.session().unwrap().is_stalled() {
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    recording.stop().unwrap();
    let options = opscope_report::Options { heap: true, ..Default::default() };
    let profile = Profile::read(&sink.bytes()[..], &options).unwrap();
    assert!(profile.tables.runs[0].losses.code > 39_000);
    let heap = profile.heap.unwrap();
    assert!(heap.doubts.dropped > 0);
    assert_eq!(heap.total.unwrap().allocated.total() + heap.doubts.dropped, OBJECTS);
}

#[test]
fn stop_gives_up_on_a_stalled_sink_and_another_recording_can_start() {
    let (profiler, gate) = (Profiler::new(), Arc::new(Mutex::new(())));
    let _closed = gate.lock().unwrap();
    let sink = Gated(gate.clone(), MemorySink::default());
    let recording = profiler.record(sink, Options::default()).unwrap();
    assert!(matches!(recording.stop(), Err(Error::Stalled)));
    profiler.record(MemorySink::default(), Options::default()).unwrap().stop().unwrap();
}
