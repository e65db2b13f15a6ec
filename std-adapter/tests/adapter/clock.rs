//! The sampling thread on the real clock. Each test waits for its samples, however long they take.

use std::io::{Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use opscope_report::Profile;
use opscope_report::time::{Charge, States};
use opscope_std::Options;

use crate::child;
use crate::rig::{BY_HAND, Rig, Take, eventually, so_far};

fn states(take: &Take) -> States {
    so_far(&take.sink.bytes()).states
}

fn line(profile: &Profile, line: u32) -> Charge {
    profile.lines.iter().find(|row| row.line == line).map(|row| row.charge).unwrap_or_default()
}

/// Line 1 is the VM's work, line 2 calls native work, and line 3 calls a native sleep.
fn tell_waiting_from_work() {
    let rig = Rig::new();
    let (code, take) =
        (rig.function("f"), rig.record(Options { hz: Some(1000), ..Options::default() }));
    let (vm, done) = (rig.vm, &AtomicBool::new(false));
    let spin = || {
        let start = std::time::Instant::now();
        while start.elapsed() < Duration::from_millis(10) {}
    };
    thread::scope(|scope| {
        // Not the thread that made the VM.
        scope.spawn(move || {
            let call = vm.call(&code);
            while !done.load(Ordering::Relaxed) {
                call.publish(0);
                spin();
                call.publish(1);
                let host = vm.host_call();
                spin();
                drop(host);
                call.publish(2);
                let _host = vm.host_call();
                thread::sleep(Duration::from_millis(30));
            }
        });
        eventually(|| {
            let profile = so_far(&take.sink.bytes());
            (1..=3).all(|number| line(&profile, number).all.samples >= 60)
        });
        done.store(true, Ordering::Relaxed);
    });
    let profile = take.finish();
    let [script, work, sleep] = [1, 2, 3].map(|number| line(&profile, number));
    // A sampler that is preempted in the middle of a tick reads the status late.
    assert!(script.host.is_zero() && script.waiting.share(script.all) < 0.1, "{script:?}");
    assert!(work.waiting.share(work.host) < 0.25, "{work:?}");
    assert!(sleep.waiting.share(sleep.host) > 0.6, "{sleep:?}");
}

#[test]
fn waiting_is_apart_from_work_at_the_calling_line() {
    tell_waiting_from_work();
}

#[test]
fn a_single_cpu_gets_a_lower_rate_and_still_tells_waiting() {
    child::finish(&mut child::command(|| {
        // SAFETY: all bits zero is an empty set, and the call gets its true size.
        unsafe {
            let mut cpus: libc::cpu_set_t = std::mem::zeroed();
            libc::CPU_SET(libc::sched_getcpu() as usize, &mut cpus);
            assert_eq!(libc::sched_setaffinity(0, size_of_val(&cpus), &cpus), 0);
        }
        assert_eq!(Rig::new().record(Options::default()).finish().heading.hz_asked, Some(1000));
        tell_waiting_from_work();
    }));
}

#[test]
fn blocking_calls_are_never_interrupted() {
    let rig = Rig::new();
    let take = rig.record(Options::default());
    let (mut reader, mut writer) = std::io::pipe().unwrap();
    let _host = rig.vm.host_call();
    thread::scope(|scope| {
        scope.spawn(|| {
            eventually(|| states(&take).host.samples >= 200);
            writer.write_all(b"x").unwrap();
        });
        // SAFETY: an empty list is valid. No handler's flags restart this call.
        assert_eq!(unsafe { libc::poll(std::ptr::null_mut(), 0, 100) }, 0);
        assert_eq!(reader.read(&mut [0]).unwrap(), 1);
    });
}

#[test]
fn a_sampler_that_has_parked_wakes_for_a_resume_and_for_a_new_vm() {
    let rig = Rig::new();
    rig.vm.pause();
    let take = rig.record(Options { hz: Some(1000), ..Options::default() });
    thread::sleep(Duration::from_millis(300));
    rig.vm.resume();
    eventually(|| states(&take).idle.samples > 0);
    drop(rig.vm);
    thread::sleep(Duration::from_millis(300));
    let vm = rig.space.vm("late");
    let _host = vm.host_call();
    eventually(|| states(&take).host.samples > 0);
}

#[test]
fn ticks_by_hand_do_not_add_to_a_timed_recording() {
    let rig = Rig::new();
    let take = rig.record(Options { hz: Some(1), ..Options::default() });
    take.tick(1000);
    assert!(take.finish().states.total().samples < 100);
}

#[test]
fn every_tick_of_a_vms_life_is_taken_or_missed() {
    let rig = Rig::new();
    // So high a rate loses ticks while the thread starts and stops, on any machine.
    let take = rig.record(Options { hz: Some(100_000), ..Options::default() });
    let start = std::time::Instant::now();
    thread::sleep(Duration::from_micros(500));
    let due = start.elapsed().as_micros() as f64 / 10.0;
    let states = take.finish().states;
    let told = (states.total().samples + states.missed) as f64;
    assert!(told > due * 0.9 - 12.0, "{told} of {due}");
}

#[test]
fn ticks_by_hand_weigh_the_time_that_passed_unless_their_rate_is_declared() {
    for hz in [None, Some(50)] {
        let (rig, start) = (Rig::new(), std::time::Instant::now());
        let take = rig.record(Options { hz, ..BY_HAND });
        for _ in 0..20 {
            thread::sleep(Duration::from_millis(10));
            take.tick(1);
        }
        let nanos = u128::from(take.finish().states.idle.nanos);
        let expected =
            hz.map_or(200_000_000..=start.elapsed().as_nanos(), |_| 400_000_000..=400_000_000);
        assert!(expected.contains(&nanos), "{nanos} at {hz:?}");
    }
}

/// Uses this much of the calling thread's CPU time.
fn burn(milliseconds: u64) {
    let cpu = || {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the call writes only `time`.
        unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    };
    let end = cpu() + Duration::from_millis(milliseconds);
    while cpu() < end {}
}

#[test]
fn the_cpu_time_of_brief_threads_is_recorded_without_any_tick_and_none_is_missed() {
    let profiler = opscope_std::Profiler::new();
    let (space, sink) = (profiler.code_space(["NOP"]), opscope_std::MemorySink::default());
    let recording =
        profiler.record(sink.clone(), Options { hz: Some(0), ..Options::default() }).unwrap();
    for _ in 0..10 {
        let run = || {
            let _vm = space.vm("brief");
            burn(10);
            thread::sleep(Duration::from_millis(100));
        };
        thread::scope(|scope| _ = scope.spawn(run));
    }
    recording.stop().unwrap();
    let profile = so_far(&sink.bytes());
    let cpu = profile.heading.cpu_nanos.unwrap();
    assert!((100_000_000..130_000_000).contains(&cpu), "{cpu}");
    assert_eq!((profile.states.missed, profile.caveats()), (0, Vec::new()));
}

#[test]
fn a_vm_that_blocks_without_a_mark_is_waiting_too() {
    let rig = Rig::new();
    let (code, take) =
        (rig.function("f"), rig.record(Options { hz: Some(1000), ..Options::default() }));
    let call = rig.vm.call(&code);
    call.publish(0);
    thread::sleep(Duration::from_millis(300));
    drop(call);
    let slept = line(&take.finish(), 1);
    assert!(slept.host.is_zero() && slept.waiting.share(slept.all) > 0.6, "{slept:?}");
}

#[test]
fn a_vm_that_moves_without_saying_so_shows_no_false_waiting_or_cpu_time() {
    let rig = Rig::new();
    let (code, take) =
        (rig.function("f"), rig.record(Options { hz: Some(1000), ..Options::default() }));
    let vm = rig.vm;
    let run = move || {
        for pc in (0..4).cycle().take(100) {
            vm.publish(vm.enter(&code).sample(pc));
            burn(5);
        }
    };
    thread::spawn(run).join().unwrap();
    let profile = take.finish();
    assert_eq!(profile.heading.cpu_nanos, None);
    let waiting = profile.states.waiting.unwrap_or_default();
    assert!(waiting.share(profile.states.interpreter) < 0.1, "{:?}", profile.states);
}

#[test]
fn nested_vms_that_poll_and_sleep_keep_their_waiting_and_their_cpu_time() {
    child::finish(&mut child::command(|| {
        let mut sleeper = std::process::Command::new("sleep").arg("60").spawn().unwrap();
        let rig = Rig::new();
        let (code, inner, take) =
            (rig.function("f"), rig.space.vm("inner"), rig.record(Options::default()));
        let (outer, _host) = (rig.vm.call(&code), rig.vm.host_call());
        let call = inner.call(&code);
        for _ in 0..500 {
            // This shows the thread as sleeping for an instant, while it keeps its CPU.
            call.publish(1);
            let host = inner.host_call();
            (0..1000).for_each(|_| _ = sleeper.try_wait());
            drop(host);
            call.publish(2);
            let _host = inner.host_call();
            thread::sleep(Duration::from_micros(500));
        }
        drop((call, outer));
        let profile = take.finish();
        let _ = (sleeper.kill(), sleeper.wait());
        let [polling, sleeping] = [2, 3].map(|number| line(&profile, number));
        assert!(profile.heading.cpu_nanos.is_some());
        assert!(
            polling.waiting.share(polling.all) < 0.4 && !sleeping.waiting.is_zero(),
            "{polling:?} {sleeping:?}"
        );
    }));
}
