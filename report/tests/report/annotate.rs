//! Source and disassembly.

use opscope_report::synthetic::Recording;
use opscope_report::{Profile, annotate};

use crate::summary::example;
use crate::view::{page, report};

fn listing(profile: &Profile, wanted: Option<&str>) -> String {
    page(|page| annotate::write(profile, &annotate::select(profile, wanted), page))
}

#[test]
fn samples_stand_beside_their_lines_and_instructions() {
    assert_eq!(listing(&example().profile(), None), include_str!("annotate.txt"));
}

#[test]
fn stripped_code_has_no_line_information() {
    let mut recording = Recording::new(1000);
    let f = recording.function("f", "?", 0, &[("ADD", 0)]);
    let profile = recording.ticks(3, f.at(0)).profile();
    for shown in [listing(&profile, None), report(&profile)] {
        assert!(shown.contains("no line information") && shown.contains("ADD"), "{shown}");
    }
}

#[test]
fn functions_are_found_by_name_line_or_file() {
    let mut recording = Recording::new(1000);
    recording.function("parse", "lib/json.lua", 1, &[("RETURN", 30)]);
    let inner = recording.function("parse_list", "lib/json.lua", 10, &[("RETURN", 20)]);
    recording.function("encode", "myjson.lua", 1, &[("RETURN", 30)]);
    let profile = recording.ticks(1, inner.at(0)).profile();
    for (wanted, expected) in [
        ("parse", &["parse"][..]),
        ("pars", &["parse_list", "parse"]),
        ("json.lua", &["parse_list", "parse"]),
        ("json.lua:15", &["parse_list"]),
        ("lib/json.lua:25", &["parse"]),
        ("decode", &[]),
    ] {
        let found = annotate::select(&profile, Some(wanted));
        assert_eq!(
            found.into_iter().map(|id| &profile.tables[id].name).collect::<Vec<_>>(),
            expected
        );
    }
}
