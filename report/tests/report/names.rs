//! A VM's names stay plain text, and stay apart.

use std::collections::BTreeSet;

use opscope_format::State::Host;
use opscope_report::diff::{self, Diff, Measure};
use opscope_report::synthetic::Recording;
use opscope_report::{annotate, summary, text};

use crate::view::{json, page};

pub const NAMES: [&[u8]; 11] = [
    b"caf\xe9",
    b"caf\xe8",
    b"caf\\xe9",
    "café".as_bytes(),
    b"\x1b[2Jwipe",
    b"two\nlines\r",
    b"\xc2\x9bcsi",
    "\u{202e}mirror".as_bytes(),
    b"a;b 12",
    b"</script>",
    b"=1+1",
];

#[test]
fn awkward_names_are_separate_rows_of_plain_text() {
    let mut recording = Recording::new(1000);
    for name in NAMES {
        recording.add_vm(name);
        let f = recording.add_source(name).function(
            name,
            name,
            1,
            &[(&String::from_utf8_lossy(name), 1)],
        );
        let native = recording.native(name);
        recording.ticks(1, f.at(0)).sample(1, Host, &[f.at(0), native]);
    }
    let profile = recording.profile();
    let report = json(&profile);
    let rows = report["functions"].as_array().unwrap().iter().filter(|it| it["kind"] == "code");
    assert_eq!(rows.map(|it| it["name"].as_str()).collect::<BTreeSet<_>>().len(), NAMES.len());
    assert_eq!(report["lines"].as_array().unwrap().len(), NAMES.len());
    let shown = page(|page| {
        summary::write(&profile, 100, page)?;
        annotate::write(&profile, &annotate::select(&profile, None), page)?;
        diff::write(&Diff::new(&profile, &profile, Measure::Cpu), 100, page)
    });
    assert!(!shown.contains(|it: char| it.is_control() && it != '\n' || it == '\u{202e}'));
    assert!(shown.contains(r"two\x0alines\x0d") && shown.contains(r"caf\x5cxe9"));
}

#[test]
fn different_bytes_never_give_the_same_text() {
    let alphabet = b"\\x0a\n\xc3\xa9";
    let mut all = vec![Vec::new()];
    for at in 0..(0..5).map(|length| alphabet.len().pow(length)).sum() {
        all.extend(alphabet.map(|byte| [&all[at][..], &[byte]].concat()));
    }
    assert_eq!(all.iter().map(|bytes| text::name(bytes)).collect::<BTreeSet<_>>().len(), all.len());
    assert_eq!(text::name(br"C:\users\x.lua"), r"C:\users\x.lua");
}

#[test]
fn figures_take_the_unit_that_suits_them() {
    let times = [0.0, 12.0, 999.6, 12_345.0, -2.5e6, 99.96e9].map(text::duration);
    assert_eq!(times, ["0 s", "12.0 ns", "1.00 µs", "12.3 µs", "-2.50 ms", "100 s"]);
    assert_eq!([0, 999, 1000, 1_234_567].map(text::count), ["0", "999", "1,000", "1,234,567"]);
}
