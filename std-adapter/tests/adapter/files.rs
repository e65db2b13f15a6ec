//! The file sink, and recording from the environment.

use std::fs;
use std::path::Path;

use opscope_std::{Deaths, Error, Profiler};

use crate::child;
use crate::rig::{BY_HAND, Rig, read};

fn record(path: &Path, ticks: u64) -> Result<(), Error> {
    let rig = Rig::new();
    let recording = rig.profiler.record_to_file(path, BY_HAND)?;
    (0..ticks).for_each(|_| recording.tick());
    recording.stop()
}

fn samples(path: impl AsRef<Path>) -> u64 {
    let profile = read(&fs::read(path).unwrap());
    assert!(profile.tables.complete());
    profile.states.total().samples
}

#[test]
fn the_path_gets_the_process_id_and_the_file_is_its_owners_alone() {
    let folder = tempfile::tempdir().unwrap();
    let recording = Profiler::new().record_to_file(folder.path().join("%p-%p.x"), BY_HAND).unwrap();
    let path = folder.path().join(format!("{0}-{0}.x", std::process::id()));
    assert_eq!(recording.path(), Some(&*path));
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777, 0o600);
}

#[test]
fn the_previous_recording_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.opscope");
    (1..=3).for_each(|ticks| record(&path, ticks).unwrap());
    assert_eq!((samples(&path), samples(folder.path().join("a.opscope.old"))), (3, 2));
}

#[test]
fn a_recording_in_progress_is_refused_and_unharmed() {
    let folder = tempfile::tempdir().unwrap();
    let (rig, path) = (Rig::new(), folder.path().join("a.opscope"));
    let recording = rig.profiler.record_to_file(&path, BY_HAND).unwrap();
    assert!(matches!(record(&path, 1), Err(Error::Busy(_))));
    recording.tick();
    recording.tick();
    recording.stop().unwrap();
    assert_eq!(samples(&path), 2);
}

#[test]
fn other_files_are_refused_and_unharmed() {
    let folder = tempfile::tempdir().unwrap();
    let [script, path, old] = ["a.lua", "a", "a.old"].map(|name| folder.path().join(name));
    record(&path, 1).unwrap();
    for (precious, asked) in [(&script, &script), (&old, &path)] {
        fs::write(precious, "print(1)").unwrap();
        assert!(matches!(record(asked, 2), Err(Error::NotARecording(_))));
        assert_eq!(fs::read(precious).unwrap(), b"print(1)");
    }
    assert_eq!(samples(&path), 1);
}

#[test]
fn a_bad_path_fails_at_the_start_and_leaves_the_profiler_free() {
    let (folder, profiler) = (tempfile::tempdir().unwrap(), Profiler::new());
    for path in [&folder.path().join("missing/a.opscope"), folder.path()] {
        assert!(matches!(profiler.record_to_file(path, BY_HAND), Err(Error::Create(..))));
    }
    profiler.record(std::io::sink(), BY_HAND).unwrap().stop().unwrap();
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_told_once_when_the_recording_is_dropped() {
    let errors = child::finish(&mut child::command(|| {
        drop(Profiler::new().record_to_file("/dev/full", BY_HAND).unwrap());
    }));
    assert_eq!(errors.lines().count(), 1, "{errors}");
    assert!(errors.starts_with("opscope: ") && errors.contains("No space left"), "{errors}");
}

#[test]
fn the_environment_turns_recording_on_and_sets_its_options() {
    let mut command = child::command(|| match opscope_std::from_env() {
        Ok(recording) => {
            let vm = Rig::on(Profiler::global().clone()).vm;
            let tracing = vm.start_trace(Deaths::Untraced);
            eprint!("{} {} {tracing}", recording.is_some(), vm.is_counting());
        }
        Err(error) => eprint!("{error}"),
    });
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.opscope");
    assert_eq!(child::finish(&mut command), "false false false");
    assert_eq!(child::finish(command.env("OPSCOPE", "")), "false false false");

    command.env("OPSCOPE", &path).env("OPSCOPE_HZ", "fast");
    assert!(child::finish(&mut command).starts_with(r#"OPSCOPE_HZ is "fast"; it must be"#));
    assert!(!path.exists());

    assert_eq!(child::finish(command.env("OPSCOPE_HZ", "250")), "true false false");
    assert_eq!(read(&fs::read(&path).unwrap()).heading.hz_asked, Some(250));
    command.env("OPSCOPE_COUNTS", "1").env("OPSCOPE_GC", "1");
    assert_eq!(child::finish(&mut command), "true true true");
}

#[test]
fn a_recording_from_the_environment_that_gets_no_name_lasts_until_exit() {
    let mut command = child::command(|| {
        opscope_std::from_env().unwrap();
        let rig = Rig::on(Profiler::global().clone());
        assert!(rig.vm.is_counting());
        rig.vm.counts(&rig.function("f"), 4)[0].increment();
    });
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.opscope");
    assert_eq!(child::finish(command.env("OPSCOPE", &path).env("OPSCOPE_COUNTS", "1")), "");
    let profile = read(&fs::read(&path).unwrap());
    assert!(profile.tables.complete());
    assert_eq!(profile.counts.unwrap().executed(), 1);
}

#[test]
fn a_named_recording_from_the_environment_stops_when_it_is_dropped() {
    let mut command = child::command(|| {
        let _rig = Rig::on(Profiler::global().clone());
        let recording = opscope_std::from_env().unwrap();
        std::thread::sleep(std::time::Duration::from_millis(20));
        drop(recording);
        samples("a.opscope");
    });
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(child::finish(command.env("OPSCOPE", "a.opscope").current_dir(&folder)), "");
}
