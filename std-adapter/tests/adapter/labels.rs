//! Labels, with ticks by hand.

use opscope_report::Profile;

use crate::rig::{BY_HAND, Figures, Rig, figures};

/// The samples of each `key=value`.
fn samples(profile: &Profile) -> Figures {
    let rows = profile.labels.iter().filter(|it| !it.weight.is_zero());
    rows.map(|it| (format!("{}={}", it.key, it.value), it.weight.samples)).collect()
}

#[test]
fn a_guard_restores_its_own_key_and_leaves_the_others() {
    let rig = Rig::new();
    let (code, take, vm) = (rig.function("f"), rig.record(BY_HAND), &rig.vm);
    let run = |ticks| take.run(vm, &code, 0, ticks);
    run(1000);
    vm.set_label("route", "/a");
    run(1);
    let inner = vm.scoped_label("route", "/b");
    vm.set_label("user", "u");
    run(2);
    drop(inner);
    run(4);
    // It is idle here.
    take.tick(100);
    let saved = vm.clear_label("route");
    run(8);
    vm.restore_label(saved);
    run(16);
    assert_eq!(
        samples(&take.finish()),
        figures([("route=/a", 21), ("route=/b", 2), ("user=u", 30)])
    );
}

#[test]
fn labels_follow_their_coroutines_and_outlast_recordings_and_their_vm() {
    let rig = Rig::new();
    let (code, vm) = (rig.function("f"), rig.space.vm("brief"));
    let coroutines = ["a", "b"].map(|name| (vm.set_label("task", name), vm.labels()).1);
    rig.record(BY_HAND).finish();
    let take = rig.record(BY_HAND);
    for (labels, ticks) in coroutines.into_iter().zip([3, 1]).cycle().take(20) {
        vm.switch_labels(labels);
        take.run(&vm, &code, 0, ticks);
    }
    (0..7).for_each(|_| _ = vm.set_label("task", "a"));
    drop(vm);
    take.tick(200);
    let profile = take.finish();
    assert_eq!(samples(&profile), figures([("task=a", 30), ("task=b", 10)]));
    assert_eq!(Vec::from_iter(profile.labels.iter().map(|it| it.count)), [Some(7), None]);
}

#[test]
fn values_and_keys_past_the_limits_are_one_row() {
    let rig = Rig::new();
    let (code, take) = (rig.function("f"), rig.record(BY_HAND));
    for value in (0..1500).chain([7]) {
        let _label = rig.vm.scoped_label("id", value.to_string());
        take.run(&rig.vm, &code, 0, 1);
    }
    (1..20).for_each(|key| _ = rig.vm.set_label(format!("key{key}"), "x".repeat(1000)));
    take.run(&rig.vm, &code, 0, 1);
    let samples = samples(&take.finish());
    let longest = format!("key15={}", "x".repeat(256));
    let rows = ["id=7", "id=999", "id=[other]", &longest, "[other]=[other]"];
    assert_eq!((samples.len(), rows.map(|row| samples[row])), (1017, [2, 1, 500, 1, 1]));
}

#[test]
fn too_many_combinations_cost_the_key_with_most_values_and_no_other() {
    let rig = Rig::new();
    let (code, take) = (rig.function("f"), rig.record(BY_HAND));
    for user in 0..900 {
        let _user = rig.vm.scoped_label("user", user.to_string());
        for route in 0..30 {
            let _route = rig.vm.scoped_label("route", route.to_string());
            take.run(&rig.vm, &code, 0, 1);
        }
    }
    // The inner label has no room beside the outer one, which is back once it closes.
    rig.vm.set_label("user", "1");
    drop(rig.vm.scoped_label("late", "1"));
    take.run(&rig.vm, &code, 0, 5);
    let samples = samples(&take.finish());
    assert_eq!(samples["user=1"], 35);
    assert!((0..30).all(|route| samples[&format!("route={route}")] == 900), "{samples:?}");
    let users = samples.iter().filter(|(row, _)| row.starts_with("user=")).map(|(_, count)| count);
    assert_eq!((users.sum::<u64>(), samples["user=0"]), (27_005, 30));
    assert!(samples["user=[other]"] > 10_000);
}

#[test]
fn what_another_vm_has_saved_does_no_harm() {
    let rig = Rig::new();
    let (code, take, other) = (rig.function("f"), rig.record(BY_HAND), rig.space.vm("other"));
    let saved = ["a", "b", "c"].map(|value| other.set_label("key", value));
    rig.vm.switch_labels(other.labels());
    rig.vm.restore_label(saved[2]);
    take.run(&rig.vm, &code, 0, 5);
    rig.vm.set_label("own", "1");
    take.run(&rig.vm, &code, 0, 2);
    assert_eq!(samples(&take.finish()), figures([("own=1", 2)]));
}
