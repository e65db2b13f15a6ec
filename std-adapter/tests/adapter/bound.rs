//! A file of bounded size.

use std::fs::{self, File};
use std::path::Path;

use opscope_report::Profile;
use opscope_std::{Code, Description, Error, MemorySink, Options, Recording};

use crate::rig::{BY_HAND, Rig, eventually, function, read};

const BOUND: u64 = 1 << 20;
const BOUNDED: Options = Options { keep: Some(BOUND), ..BY_HAND };

/// 20 kB of text that does not compress, and that follows from the function's name.
fn text(name: &str) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(xxhash_rust::xxh3::xxh3_64(name.as_bytes()));
    std::iter::repeat_with(|| random.alphanumeric() as u8).take(20_000).collect()
}

fn load(rig: &Rig, name: &str) -> Code {
    rig.space.register(Description { source: Some(text(name).into()), ..function(name) }).unwrap()
}

fn run(rig: &Rig, recording: &Recording, code: &Code) {
    let call = rig.vm.call(code);
    call.publish(0);
    (0..32).for_each(|_| recording.tick());
}

/// The names of the functions that have samples. Each must have its own text.
fn names(profile: &Profile) -> Vec<String> {
    let tables = &profile.tables;
    let name = |row: &opscope_report::time::FunctionSamples| {
        let function = &tables[row.function];
        let source = function.source.map(|it| tables[it].bytes());
        assert!(source == Some(&text(&function.name)[..]), "{} lacks its text", function.name);
        function.name.clone()
    };
    profile.functions.iter().map(name).collect()
}

fn bytes_in(folder: &Path) -> u64 {
    let files = fs::read_dir(folder).unwrap().flatten();
    files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum()
}

#[test]
fn the_newest_samples_are_kept_within_the_bound_each_with_its_name_and_text() {
    let (rig, folder) = (Rig::new(), tempfile::tempdir().unwrap());
    let path = folder.path().join("bounded.opscope");
    let recording = rig.profiler.record_to_file(&path, BOUNDED).unwrap();
    let (steady, rare) = (load(&rig, "steady"), load(&rig, "rare"));
    let mut held_open = None;
    for step in 0..300 {
        run(&rig, &recording, &load(&rig, &format!("f{step}")));
        run(&rig, &recording, if step % 37 == 3 { &rare } else { &steady });
        rig.vm.set_label("step", (step / 100).to_string());
        if step % 5 == 4 {
            let newest = format!("f{step}");
            eventually(|| names(&read(&fs::read(&path).unwrap())).contains(&newest));
            assert!(bytes_in(folder.path()) <= BOUND, "{} at {step}", bytes_in(folder.path()));
            held_open.get_or_insert_with(|| File::open(&path).unwrap());
            // Each new file is locked as the first was.
            assert!(File::open(&path).unwrap().try_lock_shared().is_err());
        }
    }
    recording.stop().unwrap();

    let profile = read(&fs::read(&path).unwrap());
    let kept = names(&profile);
    assert!(
        ["steady", "rare", "f299", "f290"].iter().all(|it| kept.contains(&it.to_string())),
        "{kept:?}"
    );
    assert!(!kept.contains(&"f200".into()) && profile.tables.runs[0].lost_packets == 0);
    assert_eq!(profile.labels[0].value, "2");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    let first = Profile::read(held_open.unwrap(), &Default::default()).unwrap();
    assert!(names(&first).contains(&"f0".into()));
}

#[test]
fn text_in_steady_use_that_outgrows_the_bound_is_left_out_with_the_reason() {
    let (rig, folder) = (Rig::new(), tempfile::tempdir().unwrap());
    let path = folder.path().join("bounded.opscope");
    let recording = rig.profiler.record_to_file(&path, BOUNDED).unwrap();
    let mut loaded = Vec::new();
    for step in 0..80 {
        let newest = format!("f{step}");
        loaded.push(load(&rig, &newest));
        loaded.iter().for_each(|code| run(&rig, &recording, code));
        if step % 4 == 3 {
            eventually(|| crate::rig::own(&read(&fs::read(&path).unwrap())).contains_key(&newest));
            assert!(bytes_in(folder.path()) <= BOUND, "{} at {step}", bytes_in(folder.path()));
        }
    }
    recording.stop().unwrap();
    let tables = read(&fs::read(&path).unwrap()).tables;
    let (with_text, without): (Vec<_>, Vec<_>) =
        tables.blocks.iter().partition(|it| it.source.is_some());
    assert!(with_text.len() >= 5 && without.len() >= 30, "{} {}", with_text.len(), without.len());
    assert!(without.iter().all(|it| it.omitted == Some(opscope_format::record::Omitted::NoRoom)));
}

#[test]
fn a_file_that_is_moved_away_stays_whole_and_the_recording_goes_on_at_its_path() {
    let (rig, folder) = (Rig::new(), tempfile::tempdir().unwrap());
    let [path, moved] = ["bounded", "moved"].map(|name| folder.path().join(name));
    let recording = rig.profiler.record_to_file(&path, BOUNDED).unwrap();
    fs::rename(&path, &moved).unwrap();
    (0..100).for_each(|step| run(&rig, &recording, &load(&rig, &format!("f{step}"))));
    recording.stop().unwrap();
    assert!(names(&read(&fs::read(moved).unwrap())).contains(&"f0".into()));
    assert!(names(&read(&fs::read(path).unwrap())).contains(&"f99".into()));
}

#[test]
fn a_bound_that_cannot_hold_is_refused() {
    let (rig, folder) = (Rig::new(), tempfile::tempdir().unwrap());
    let path = folder.path().join("bounded.opscope");
    let refusals = [
        rig.profiler.record_to_file(&path, Options { gc: true, ..BOUNDED }),
        rig.profiler.record_to_file(&path, Options { keep: Some(BOUND - 1), ..BOUNDED }),
        rig.profiler.record_to_file(folder.path(), BOUNDED),
        rig.profiler.record(MemorySink::default(), BOUNDED),
    ];
    assert!(refusals.iter().all(|it| matches!(it, Err(Error::Keep(_)))) && !path.exists());
}
