//! Several runs as one recording.

use opscope_format::record::{Bucket, Tally};
use opscope_report::synthetic::Recording;
use opscope_report::{Error, merge};
use serde_json::json;

use crate::view::{functions, json, read, report};

fn run(hz: u32, names: &[&str]) -> Recording {
    let mut recording = Recording::new(hz);
    for name in names {
        let function = recording.add_source("same").function(name, "a.lua", 1, &[("ADD", 1)]);
        recording.ticks(100, function.at(0));
    }
    recording
}

fn merged(inputs: &[Vec<u8>]) -> Result<Vec<u8>, Error> {
    let mut out = Vec::new();
    inputs.iter().try_for_each(|input| merge::append(&input[..], &mut out))?;
    Ok(out)
}

#[test]
fn each_sample_weighs_its_own_period() {
    let inputs = [run(10_000, &["fast", "both"]).finish(), run(1000, &["both", "slow"]).finish()];
    let profile = read(&merged(&inputs).unwrap()).unwrap();
    assert_eq!(functions(&profile), [("both", 200, 200), ("slow", 100, 100), ("fast", 100, 100)]);
    let millis = profile.functions.iter().map(|it| it.total.nanos / 1_000_000);
    assert_eq!(millis.collect::<Vec<_>>(), [110, 100, 10]);
    assert!(report(&profile).contains("45.5%"));
    let report = json(&profile);
    assert_eq!((&report["complete"], &report["seconds"]), (&json!(true), &json!(0.22)));
    assert_eq!(report["hz"]["asked"], json!(null));
}

#[test]
fn a_cut_run_stays_marked_and_spoils_no_other() {
    let mut cut = run(1000, &["f"]).flush().finish();
    cut.truncate(cut.len() - 3);
    let profile = read(&merged(&[cut, run(1000, &["f"]).finish()]).unwrap()).unwrap();
    assert_eq!(functions(&profile), [("f", 200, 200)]);
    assert_eq!(
        profile.tables.runs.iter().map(|run| run.complete()).collect::<Vec<_>>(),
        [false, true]
    );
    assert_eq!(profile.tables.skipped_bytes, 0);
}

#[test]
fn a_capture_that_begins_midway_is_a_run_of_its_own() {
    let mut capture = Recording::midway(10, 40);
    capture.record(Tally { vm: 0, bucket: Bucket::Idle, ticks: 5 }).flush();
    assert!(matches!(merged(&[capture.unfinished()]), Err(Error::NoBeginning)));
    let inputs = [run(1000, &["f"]).unfinished(), capture.begin(true).finish()];
    let profile = read(&merged(&inputs).unwrap()).unwrap();
    assert_eq!(profile.states.idle.nanos, 500_000_000);
    let runs = profile.tables.runs.iter().map(|run| (run.began, run.ended, run.lost_packets));
    assert_eq!(runs.collect::<Vec<_>>(), [(true, false, 0), (false, true, 0)]);
}
