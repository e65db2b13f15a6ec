use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{c_int, c_uint, c_ulong};
use std::fs::File;
use std::io::Write;
use std::os::fd::{AsRawFd, OwnedFd};
use std::rc::Rc;

use perf_event::hooks::sys::bindings::{PERF_TYPE_HARDWARE, perf_event_attr};
use perf_event::hooks::{Hooks, set_thread_hooks};

use super::*;
use crate::PerfEvent::*;
use crate::{PerfCount, PerfEvents, Unmeasured};

/// What an interval adds to a hardware event (count, time enabled, time running), or the error
/// that opening it gives.
type Behaviour = Result<[u64; 3], c_int>;

/// A kernel that refuses software events. A counter is a pipe, with one reading put in it for the
/// start of each interval and one for the end.
struct Kernel {
    hardware: fn(PerfEvent) -> Behaviour,
    counters: HashMap<c_int, Simulated>,
    opened: Rc<RefCell<Vec<c_int>>>,
}

struct Simulated {
    readings: File,
    step: [u64; 3],
    intervals: u64,
}

impl Simulated {
    fn offer_reading(&mut self) {
        let words = self.step.map(|step| (step * self.intervals).to_ne_bytes());
        self.readings.write_all(words.as_flattened()).unwrap();
    }
}

impl Hooks for Kernel {
    unsafe fn perf_event_open(
        &mut self,
        attrs: *mut perf_event_attr,
        thread: libc::pid_t,
        cpu: c_int,
        group: c_int,
        _flags: c_ulong,
    ) -> c_int {
        assert_eq!((thread, cpu, group), (0, -1, -1));
        // SAFETY: the crate passes its builder's attributes.
        let attrs = unsafe { &*attrs };
        let behaviour = if attrs.type_ == PERF_TYPE_HARDWARE && attrs.exclude_kernel() == 1 {
            // The kernel numbers its hardware events in the order of our mask.
            (self.hardware)(PerfEvent::ALL[attrs.config as usize])
        } else {
            Err(libc::EACCES)
        };
        let step = match behaviour {
            Ok(step) => step,
            Err(errno) => {
                // SAFETY: it points to this thread's `errno`.
                unsafe { *libc::__errno_location() = errno };
                return -1;
            }
        };
        let (reader, writer) = std::io::pipe().unwrap();
        // SAFETY: the pipe is open. Like the real call's, the copy is not closed on exec.
        let descriptor = unsafe { libc::dup(reader.as_raw_fd()) };
        let mut counter = Simulated { readings: OwnedFd::from(writer).into(), step, intervals: 0 };
        counter.offer_reading();
        self.counters.insert(descriptor, counter);
        self.opened.borrow_mut().push(descriptor);
        descriptor
    }

    unsafe fn ID(&mut self, _: c_int, _: *mut u64) -> c_int {
        0
    }

    unsafe fn ENABLE(&mut self, descriptor: c_int, _: c_uint) -> c_int {
        self.counters.get_mut(&descriptor).unwrap().intervals += 1;
        0
    }

    unsafe fn DISABLE(&mut self, descriptor: c_int, _: c_uint) -> c_int {
        let counter = self.counters.get_mut(&descriptor).unwrap();
        counter.offer_reading();
        counter.offer_reading();
        0
    }
}

/// Puts the kernel under this thread, and returns the descriptors that it hands out.
fn simulate(hardware: fn(PerfEvent) -> Behaviour) -> Rc<RefCell<Vec<c_int>>> {
    let opened = Rc::default();
    let kernel = Kernel { hardware, counters: HashMap::new(), opened: Rc::clone(&opened) };
    // SAFETY: the hooks hand out descriptors that nothing else owns.
    unsafe { set_thread_hooks(Box::new(kernel)) };
    opened
}

fn measure(events: PerfEvents, intervals: usize) -> PerfMeasurement {
    let measurement = PerfMeasurement::new(events);
    for _ in 0..intervals {
        measurement.start();
        measurement.stop();
    }
    measurement
}

#[test]
fn a_missing_event_does_not_take_the_others_with_it() {
    simulate(|event| match event {
        CacheReferences => Err(libc::ENOENT),
        BusCycles => Err(libc::EOPNOTSUPP),
        _ => Ok([100 + event as u64, 7, 7]),
    });
    let measurement = measure(PerfEvents::from_bits(0x7e).unwrap(), 3);
    assert_eq!(measurement.events_measured().bits(), 0x3a);
    assert_eq!(measurement.read(CpuCycles), Err(Unmeasured::NotAsked));
    assert_eq!(measurement.read(CacheReferences), Err(Unmeasured::Missing));
    assert_eq!(measurement.read(BusCycles), Err(Unmeasured::Missing));
    assert_eq!(exact(&measurement, Instructions), 303);
    assert_eq!(exact(&measurement, BranchMisses), 315);
}

#[test]
fn refused_events_name_the_remedy_and_the_kernels_accounts_still_count() {
    simulate(|_| Err(libc::EACCES));
    let measurement = PerfMeasurement::new(PerfEvents::ALL);
    measurement.start();
    touch_fresh_pages(500);
    leave_the_cpu(5);
    measurement.stop();
    let reason = measurement.read(Instructions).unwrap_err();
    assert!(reason.to_string().contains("perf_event_paranoid"), "{reason}");
    assert!(!measurement.events_measured().contains(PerfEvents::INSTRUCTIONS));
    assert!(exact(&measurement, PageFaults) >= 500);
    assert!(exact(&measurement, ContextSwitches) >= 5);
}

#[test]
fn a_multiplexed_event_is_scaled_and_marked() {
    simulate(|event| if event == CpuCycles { Ok([1 << 50, 4 << 40, 1 << 40]) } else { Ok([9; 3]) });
    let measurement = measure(PerfEvents::ALL, 2);
    assert_eq!(measurement.read(CpuCycles), Ok(PerfCount { value: 8 << 50, scaled: true }));
    assert_eq!(measurement.read(Instructions), Ok(PerfCount { value: 18, scaled: false }));
    measurement.reset();
    assert_eq!(measurement.read(CpuCycles), Ok(PerfCount { value: 0, scaled: false }));
}

#[test]
fn an_event_that_never_got_a_counter_is_not_zero() {
    simulate(|_| Ok([0, 1000, 0]));
    assert_eq!(measure(PerfEvents::ALL, 1).read(CacheMisses), Err(Unmeasured::NeverScheduled));
}

#[test]
fn more_time_running_than_enabled_is_no_panic() {
    simulate(|_| Ok([42, 1000, 1001]));
    assert_eq!(exact(&measure(PerfEvents::ALL, 1), CpuCycles), 42);
}

#[test]
fn descriptors_are_closed_on_exec() {
    let opened = simulate(|_| Ok([0; 3]));
    let _measurement = PerfMeasurement::new(PerfEvents::ALL);
    assert_eq!(opened.borrow().len(), 7);
    for &descriptor in opened.borrow().iter() {
        // SAFETY: it only reads the descriptor's flags.
        assert_eq!(unsafe { libc::fcntl(descriptor, libc::F_GETFD) }, libc::FD_CLOEXEC);
    }
}

#[test]
fn a_thread_that_ended_without_privilege_gives_the_reason() {
    let worker = thread::spawn(|| {
        simulate(|_| Err(libc::EACCES));
        let measurement = PerfMeasurement::new(PerfEvents::PAGE_FAULTS);
        measurement.start();
        measurement
    });
    let measurement = worker.join().unwrap();
    // A join can return a moment before the kernel forgets the thread.
    while measurement.read(PageFaults).is_ok() {
        thread::sleep(Duration::from_millis(1));
    }
    measurement.stop();
    assert_eq!(measurement.read(PageFaults), Err(Unmeasured::ThreadEnded));
}
