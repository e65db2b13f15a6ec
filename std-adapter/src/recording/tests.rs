//! Stalls, which are tested here since the limit is shorter in unit tests.

use std::io::{self, Write};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use opscope_report::Profile;

use crate::describing::DESCRIBED;
use crate::{Birth, Deaths, Error, Event, Extent, MemorySink, Options, Place, Profiler};

/// Takes nothing while the test holds its gate, and counts its calls.
#[derive(Clone, Default)]
struct Gated {
    gate: Arc<Mutex<()>>,
    calls: Arc<AtomicU32>,
    memory: MemorySink,
}

impl Gated {
    fn wait_until_called(&self) {
        while self.calls.load(Ordering::SeqCst) == 0 {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn wait_until_dropped(&self) {
        while Arc::strong_count(&self.calls) > 1 {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn read(&self) -> Profile {
        let options = opscope_report::Options { heap: true, ..Default::default() };
        Profile::read(&self.memory.bytes()[..], &options).unwrap()
    }
}

impl Write for Gated {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.calls.fetch_add(1, Ordering::SeqCst);
        drop(self.gate.lock());
        self.memory.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.calls.fetch_add(1, Ordering::SeqCst);
        Ok(())
    }
}

#[test]
fn a_stalled_sink_lets_a_tracing_vm_go_on_and_the_gap_is_counted() {
    const OBJECTS: u64 = 300_000;
    let (profiler, sink) = (Profiler::new(), Gated::default());
    let closed = sink.gate.lock().unwrap();
    let options = Options { hz: Some(0), gc: true, ..Options::default() };
    let recording = profiler.record(sink.clone(), options).unwrap();
    let vm = profiler.code_space(["NOP"]).vm("main");
    assert!(vm.start_trace(Deaths::Explicit));
    for address in 1..=OBJECTS {
        vm.trace(Event::Allocate { address, kind: 0, size: 8, birth: Birth::Tenured });
    }
    drop(closed);
    recording.stop().unwrap();
    let heap = sink.read().heap.unwrap();
    assert!(heap.doubts.dropped > 0);
    assert_eq!(heap.total.unwrap().allocated.total() + heap.doubts.dropped, OBJECTS);
}

#[test]
fn a_vm_for_each_request_never_waits_for_a_stalled_sink_and_stays_within_the_budget() {
    let (profiler, sink) = (Profiler::new(), Gated::default());
    let closed = sink.gate.lock().unwrap();
    let recording = profiler.record(sink.clone(), Options::default()).unwrap();
    sink.wait_until_called();
    let (extent, mut code) =
        (Extent { place: Place::INDEXED, length: 1, stride: 1 }, vec![0; 20_000]);
    for request in 0..5000u32 {
        let space = profiler.code_space(["NOP"]);
        let _vm = space.vm("request");
        code[..4].copy_from_slice(&request.to_le_bytes());
        space.register_stored(extent, &space.store(&DESCRIBED, &code, None), 0).unwrap();
    }
    // A VM that waits rings for the recorder until it gives up, and then marks the stall.
    assert!(!profiler.registry().has_stalled());
    drop(closed);
    recording.stop().unwrap();
    let profile = sink.read();
    assert_eq!(profile.tables.vms.len(), 5000);
    // 44 MiB hold about 2,260 of these blocks.
    let lost = profile.tables.runs[0].losses.code;
    assert!((2700..2800).contains(&lost), "{lost}");
}

#[test]
fn a_stop_that_gave_up_frees_the_profiler_and_a_later_one_completes_the_recording() {
    let (profiler, sink) = (Profiler::new(), Gated::default());
    let closed = sink.gate.lock().unwrap();
    let recording =
        profiler.record(sink.clone(), Options { by_hand: true, ..Options::default() }).unwrap();
    let _vm = profiler.code_space(["NOP"]).vm("main");
    (0..3).for_each(|_| recording.tick());
    for _ in 0..2 {
        assert!(matches!(recording.stop(), Err(Error::Stalled)));
    }
    profiler.record(MemorySink::default(), Options::default()).unwrap().stop().unwrap();
    drop(closed);
    recording.stop().unwrap();
    assert_eq!(Arc::strong_count(&sink.calls), 1, "the sink has been dropped");
    let profile = sink.read();
    assert!(profile.tables.complete() && profile.states.idle.samples == 3);
}

#[test]
fn a_stalled_sink_is_not_called_again_once_its_recording_is_dropped() {
    let (profiler, sink) = (Profiler::new(), Gated::default());
    let closed = sink.gate.lock().unwrap();
    let recording = profiler.record(sink.clone(), Options::default()).unwrap();
    sink.wait_until_called();
    assert!(matches!(recording.stop(), Err(Error::Stalled)));
    drop((recording, closed));
    sink.wait_until_dropped();
    assert_eq!(sink.calls.load(Ordering::SeqCst), 1);
}
