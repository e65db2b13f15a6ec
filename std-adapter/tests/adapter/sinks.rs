//! Sinks that are slow, fail or panic never stop the VM, and never lose anything in silence.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use opscope_report::Profile;
use opscope_std::{
    Birth, Deaths, Describe, Description, Error, Event, Extent, MemorySink, Place, Vm,
};

use crate::rig::{BY_HAND, Rig, TRACING, eventually, read, so_far};

/// Several times what a GC ring holds.
const OBJECTS: u64 = 400_000;

/// Calls a function before each write, with the bytes written so far.
struct Hooked<F>(MemorySink, usize, F);

impl<F: FnMut(usize) -> io::Result<()>> Write for Hooked<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.2(self.1)?;
        self.1 += bytes.len();
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Allocates `OBJECTS` objects, and keeps every fourth.
fn allocate(vm: &Vm) {
    assert!(vm.start_trace(Deaths::Explicit));
    vm.trace(Event::Kind { kind: 1, size: 0, name: b"pair" });
    for number in 1..=OBJECTS {
        let address = 16 * number;
        vm.trace(Event::Allocate { address, kind: 1, size: 16, birth: Birth::Tenured });
        if number % 4 != 0 {
            vm.trace(Event::Free { address });
        }
    }
    vm.trace(Event::End { time: vm.now() });
}

#[test]
fn a_slow_sink_loses_no_gc_event() {
    let (rig, memory) = (Rig::new(), MemorySink::default());
    let nap = |_| {
        std::thread::sleep(Duration::from_millis(100));
        Ok(())
    };
    let recording = rig.profiler.record(Hooked(memory.clone(), 0, nap), TRACING).unwrap();
    let code = rig.function("f");
    let call = rig.vm.call(&code);
    call.publish(2);
    allocate(&rig.vm);
    recording.stop().unwrap();
    let heap = read(&memory.bytes()).heap.unwrap();
    assert_eq!(heap.doubts, Default::default());
    let site = &heap.sites[0];
    assert_eq!((site.key.file.as_deref(), site.key.line), (Some("f.src"), Some(3)));
    assert_eq!((site.counts.allocated.total(), site.counts.live), (OBJECTS, OBJECTS / 4));
}

#[test]
fn no_trace_starts_unless_the_recording_asks_for_one() {
    let rig = Rig::new();
    let take = rig.record(BY_HAND);
    assert!(!rig.vm.start_trace(Deaths::Explicit) && !rig.vm.is_tracing());
    rig.vm.trace(Event::Free { address: 16 });
    assert!(take.finish().heap.is_none());
}

#[test]
fn a_sink_that_fills_lets_the_vm_finish_and_gives_one_error() {
    let (rig, memory) = (Rig::new(), MemorySink::default());
    let fill = |written| if written > 0 { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) };
    let recording = rig.profiler.record(Hooked(memory.clone(), 0, fill), TRACING).unwrap();
    allocate(&rig.vm);
    let error = recording.stop().unwrap_err();
    assert!(matches!(error, Error::Write(cause) if cause.kind() == io::ErrorKind::StorageFull));
    recording.stop().unwrap();
    assert!(!read(&memory.bytes()).tables.complete());
}

#[test]
fn a_sink_that_panics_is_a_failed_sink() {
    let rig = Rig::new();
    let sink = Hooked(MemorySink::default(), 0, |_| panic!("in the sink"));
    let recording = rig.profiler.record(sink, TRACING).unwrap();
    allocate(&rig.vm);
    assert!(recording.stop().unwrap_err().to_string().contains("panicked"));
}

#[test]
fn a_description_that_panics_leaves_no_vm_waiting() {
    struct Broken;

    impl Describe for Broken {
        fn describe(&self, _: u32) -> Description {
            panic!("in the description")
        }
    }

    let rig = Rig::new();
    let extent = Extent { place: Place::INDEXED, length: 4, stride: 1 };
    let _code = rig.space.register_at(extent, Arc::new(Broken), 0).unwrap();
    let take = rig.record(TRACING);
    allocate(&rig.vm);
    assert!(take.recording.stop().unwrap_err().to_string().contains("panicked"));
}

#[test]
fn a_recording_cut_at_any_byte_reads_up_to_there() {
    let rig = Rig::new();
    let (code, take) = (rig.function("f"), rig.record(BY_HAND));
    for written in [10, 20, 30] {
        take.run(&rig.vm, &code, 1, 10);
        eventually(|| so_far(&take.sink.bytes()).states.interpreter.samples == written);
    }
    take.recording.stop().unwrap();
    let bytes = take.sink.bytes();
    let cuts = (0..bytes.len()).map(|cut| Profile::read(&bytes[..cut], &Default::default()));
    let mut samples = 0;
    for profile in cuts.skip_while(Result::is_err).map(Result::unwrap) {
        assert!(!profile.tables.complete() && profile.states.unattributed.is_zero());
        assert!(profile.states.interpreter.samples >= samples);
        samples = profile.states.interpreter.samples;
    }
    assert_eq!(samples, 30);
}
