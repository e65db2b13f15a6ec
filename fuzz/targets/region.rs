//! A program overwrites its region, Lua's packed code included, while the recorder reads it. The
//! recorder must end, in bounded memory, with a recording that reads.

#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use opscope_lua::{FORM, pack_unloaded};
use opscope_report::{Options, Profile};
use opscope_std::Form;
use opscope_std::fuzzing::Hostile;

const SCRIPT: &[u8] =
    b"local t = {} function t.f(x) for i = 1, x do t[i] = 'a' .. i end end return t";

static FORMS: [&Form; 1] = [&FORM];
static HOSTILE: LazyLock<Hostile> = LazyLock::new(|| {
    Hostile::new(&FORMS, &pack_unloaded(SCRIPT, b"@a.lua", false).unwrap(), SCRIPT)
});

fuzz_target!(|input: &[u8]| {
    let recording = HOSTILE.record(input);
    let profile = Profile::read(&recording[..], &Options::default()).expect("the recording reads");
    assert!(profile.tables.complete());
});
