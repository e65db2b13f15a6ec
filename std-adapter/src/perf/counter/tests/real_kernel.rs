use std::process::Command;
use std::sync::{Barrier, mpsc};
use std::{env, mem, thread};

use super::*;
use crate::{PerfEvents, Unmeasured};

fn pages_and_sleeps_are_counted() {
    let preempted = || own_usage().unwrap().ru_nivcsw as u64;
    let measurement = PerfMeasurement::new(PerfEvents::ALL);
    measurement.start();
    touch_fresh_pages(2000);
    measurement.stop();
    assert_page_faults(&measurement, 2000);
    assert!(exact(&measurement, PerfEvent::MajorPageFaults) <= STRAY_FAULTS);

    measurement.reset();
    let before = preempted();
    measurement.start();
    leave_the_cpu(50);
    measurement.stop();
    let switches = exact(&measurement, PerfEvent::ContextSwitches);
    assert!((50..=55 + preempted() - before).contains(&switches), "{switches} switches");
}

fn only_intervals_since_the_reset_are_counted() {
    let measurement = PerfMeasurement::new(PerfEvents::PAGE_FAULTS);
    touch_fresh_pages(100);
    measurement.stop();
    assert_eq!(exact(&measurement, PerfEvent::PageFaults), 0);
    for _ in 0..2 {
        measurement.start();
        touch_fresh_pages(200);
        measurement.start();
        measurement.stop();
        touch_fresh_pages(100);
        measurement.stop();
    }
    assert_page_faults(&measurement, 400);

    measurement.start();
    touch_fresh_pages(100);
    assert_page_faults(&measurement, 500);
    measurement.reset();
    touch_fresh_pages(300);
    measurement.stop();
    assert_page_faults(&measurement, 300);
}

fn another_thread_stops_and_reads_the_builders_counts() {
    let (sender, receiver) = mpsc::channel();
    let stopped = Barrier::new(2);
    thread::scope(|scope| {
        let worker =
            thread::Builder::new().name("a) 1 2 (b".to_owned()).spawn_scoped(scope, || {
                let measurement = PerfMeasurement::new(PerfEvents::ALL);
                measurement.start();
                touch_fresh_pages(700);
                leave_the_cpu(10);
                sender.send(measurement).unwrap();
                stopped.wait();
            });
        let measurement = receiver.recv().unwrap();
        touch_fresh_pages(3000);
        measurement.stop();
        stopped.wait();
        worker.unwrap().join().unwrap();
        assert_page_faults(&measurement, 700);
        assert!(exact(&measurement, PerfEvent::ContextSwitches) >= 10);
    });
}

fn moves_between_cpus_are_counted() {
    // SAFETY: a CPU set is plain bits, and the calls get its true size.
    let cpus: Vec<usize> = unsafe {
        let mut allowed: libc::cpu_set_t = mem::zeroed();
        assert_eq!(libc::sched_getaffinity(0, size_of_val(&allowed), &mut allowed), 0);
        (0..libc::CPU_SETSIZE as usize).filter(|&cpu| libc::CPU_ISSET(cpu, &allowed)).collect()
    };
    // SAFETY: as above.
    let move_to = |cpu| unsafe {
        let mut only: libc::cpu_set_t = mem::zeroed();
        libc::CPU_SET(cpu, &mut only);
        assert_eq!(libc::sched_setaffinity(0, size_of_val(&only), &only), 0);
    };
    let measurement = PerfMeasurement::new(PerfEvents::CPU_MIGRATIONS);
    if cpus.len() < 2 || measurement.events_measured().is_empty() {
        return eprintln!("migrations are not checked: one CPU, or the kernel does not tell");
    }
    move_to(cpus[0]);
    measurement.start();
    (1..=10).for_each(|step| move_to(cpus[step % 2]));
    measurement.stop();
    assert_eq!(exact(&measurement, PerfEvent::CpuMigrations), 10);
}

fn known_work_is_counted() {
    assert!(PerfMeasurement::can_measure_something());
    pages_and_sleeps_are_counted();
    only_intervals_since_the_reset_are_counted();
    another_thread_stops_and_reads_the_builders_counts();
    moves_between_cpus_are_counted();
}

fn is_root() -> bool {
    // SAFETY: it has no preconditions.
    unsafe { libc::geteuid() == 0 }
}

/// Runs `test` in a process of its own, where no other test's fork makes its pages fault again.
fn alone(test: fn()) {
    const CHILD: &str = "OPSCOPE_TEST_ALONE";
    if env::var_os(CHILD).is_some() {
        return test();
    }
    let name = thread::current().name().unwrap().to_owned();
    let mut child = Command::new(env::current_exe().unwrap());
    let output = child.args(["--exact", &name, "--nocapture"]).env(CHILD, "1").output().unwrap();
    eprint!("{}", String::from_utf8_lossy(&output.stderr));
    assert!(String::from_utf8_lossy(&output.stdout).contains(" 1 passed"));
}

#[test]
fn root_counts_known_work() {
    if !is_root() {
        return eprintln!("not checked: the tests do not run as root");
    }
    alone(known_work_is_counted);
}

#[test]
fn an_ordinary_user_counts_known_work() {
    alone(|| {
        const NOBODY: u32 = 65534;
        if is_root() {
            // SAFETY: neither call touches memory.
            assert!(unsafe { libc::setgid(NOBODY) == 0 && libc::setuid(NOBODY) == 0 });
        }
        known_work_is_counted();
    });
}

#[test]
fn a_forked_child_does_not_stop_its_parents_counters() {
    alone(|| {
        let measurement = PerfMeasurement::new(PerfEvents::PAGE_FAULTS);
        measurement.start();
        // SAFETY: the child takes no lock and allocates nothing before it exits.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                measurement.stop();
                let told = measurement.read(PerfEvent::PageFaults) == Err(Unmeasured::Forked);
                libc::_exit(i32::from(!told));
            }
            let mut status = -1;
            libc::waitpid(child, &mut status, 0);
            assert_eq!(status, 0);
        }
        touch_fresh_pages(1000);
        measurement.stop();
        assert!(exact(&measurement, PerfEvent::PageFaults) >= 1000);
    });
}

#[test]
fn the_mask_has_a_bit_for_each_event_from_the_lowest() {
    assert_eq!(PerfEvents::ALL.bits(), 0x7ff);
    assert_eq!(PerfMeasurement::NUM_MEASURABLE_EVENTS, 11);
    assert_eq!(PerfEvents::CPU_CYCLES.bits(), 0x1);
    assert_eq!(PerfEvents::from(PerfEvent::PageFaults).bits(), 0x80);
    assert_eq!(PerfEvents::CPU_MIGRATIONS.bits(), 0x400);
    assert_eq!(PerfEvents::from_bits(0x800), None);
}
