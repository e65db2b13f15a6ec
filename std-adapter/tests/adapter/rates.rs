//! The rate falls after ten seconds and while VMs rest, and each moment keeps its weight.

use std::thread;
use std::time::{Duration, Instant};

use opscope_report::time::Weight;
use opscope_report::{Filter, Profile, Time};
use opscope_std::Options;

use crate::rig::{Rig, eventually, so_far};

const FAST: Options = Options { hz: Some(10_000), ..Options::DEFAULT };

fn total(profile: &Profile, function: &str) -> Weight {
    let mut rows = profile.functions.iter();
    rows.find(|it| profile.tables[it.function].name == function).map_or(Weight::ZERO, |it| it.total)
}

/// Asserts that `weight` is as long as `time`. A busy machine can only cost ticks, which are told as missed.
#[track_caller]
fn assert_lasts(weight: Weight, time: Duration, profile: &Profile) {
    let (found, time) = (weight.nanos as f64, time.as_nanos() as f64);
    let doubt = 0.03 * time + profile.states.missed as f64 * 100_000.0;
    assert!((found - time).abs() <= doubt, "{weight:?} of {time}, {:?}", profile.states);
}

#[test]
fn a_blocked_vm_takes_few_ticks_and_keeps_its_time_and_its_stack_for_each_rest() {
    let rig = Rig::new();
    let (code, _idle, take) = (rig.function("f"), rig.space.vm("idle"), rig.record(FAST));
    let call = rig.vm.call(&code);
    let times = [("first", 2500), ("second", 700), ("third", 1500)].map(|(name, milliseconds)| {
        let (native, start) = (rig.space.native(name), Instant::now());
        call.publish(2);
        let _host = rig.vm.host_call();
        thread::sleep(Duration::from_millis(milliseconds));
        rig.vm.walk(|frames| _ = frames.native(native) && frames.code(code.sample(2)));
        (name, start.elapsed())
    });
    drop(call);
    let profile = take.finish();
    for (name, time) in times {
        assert_lasts(total(&profile, name), time, &profile);
    }
    let whole = times.iter().map(|it| it.1).sum();
    assert_lasts(profile.vms[1].states.idle, whole, &profile);
    // The full rate would give 94,000.
    assert!(profile.states.total().samples < 30_000, "{:?}", profile.states);
}

#[test]
fn a_vm_without_safepoints_is_found_at_work_after_a_rest() {
    let rig = Rig::new();
    let (code, take) = (rig.function("f"), rig.record(FAST));
    thread::sleep(Duration::from_millis(1500));
    let (call, mut pc) = (rig.vm.call(&code), 0);
    eventually(|| {
        pc = (pc + 1) % 4;
        call.publish(pc);
        // The resting rate would need minutes for so many.
        so_far(&take.sink.bytes()).states.interpreter.samples > 3000
    });
}

#[test]
fn a_recording_at_rest_grows_by_few_bytes() {
    let rig = Rig::new();
    let take = rig.record(FAST);
    let length = || take.sink.bytes().len();
    let (mut known, mut since) = (0, Instant::now());
    eventually(|| {
        if std::mem::replace(&mut known, length()) != known {
            since = Instant::now();
        }
        known != 0 && since.elapsed() > Duration::from_secs(2)
    });
    // It does go on, so that a reader sees how long the rest has lasted.
    eventually(|| length() != known);
    assert!(length() - known < 200, "{}", length() - known);
    assert!(so_far(&take.sink.bytes()).states.idle.nanos > 4_000_000_000);
}

#[test]
fn without_a_rate_each_tick_after_ten_seconds_stands_for_a_millisecond() {
    let rig = Rig::new();
    let (code, take, start) = (rig.function("f"), rig.record(Options::DEFAULT), Instant::now());
    let call = rig.vm.call(&code);
    for pc in (0..4).cycle().take_while(|_| start.elapsed() < Duration::from_secs(13)) {
        call.publish(pc);
        thread::sleep(Duration::from_millis(5));
    }
    take.recording.stop().unwrap();
    let window = |from, to| {
        let [from, to] = [from, to].map(|it| Some(Time::SinceStart(Duration::from_secs(it))));
        let filter = Filter { from, to, ..Filter::default() };
        let options = opscope_report::Options { filter, ..Default::default() };
        Profile::read(&take.sink.bytes()[..], &options).unwrap()
    };
    let (early, late) = (window(1, 9), window(11, 13));
    assert_lasts(early.states.total(), Duration::from_secs(8), &early);
    let late = late.states.total();
    assert!(late.samples > 0 && late.nanos >= late.samples * 1_000_000, "{late:?}");
    if early.heading.hz_asked == Some(10_000) {
        assert!(early.states.total().samples + early.states.missed > 40_000, "{:?}", early.states);
    }
}
