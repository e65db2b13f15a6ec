//! Files whose text is in the recording, left out of it, or left out of a view.

use opscope_format::record::{Counting, File, Omitted, Text};
use opscope_format::{Description, Instruction, JitBlock, Placement, Spot, State};
use opscope_report::export::html;
use opscope_report::export::pccount;
use opscope_report::synthetic::Recording;
use opscope_report::{Options, Profile, annotate};

use crate::view::{functions, page, report};

/// Loads and samples a function from a file whose hash is all `hash`.
fn load(recording: &mut Recording, number: u32, hash: u8, omitted: Option<Omitted>) {
    let text = omitted.is_none().then(|| recording.add_source("return 1").source.unwrap());
    recording.source = Some(number);
    let f = recording.function("f", "a.lua", 1, &[("RETURN", 1)]);
    let (hash, path) = (Some([hash; 16]), Some(Text(b"/srv/a.lua")));
    recording.record(File { source: number, text, hash, path, omitted }).ticks(1, f.at(0));
}

fn listing(profile: &Profile) -> String {
    page(|page| annotate::write(profile, &annotate::select(profile, None), page))
}

fn export(profile: &Profile) -> String {
    let mut out = Vec::new();
    html::write(profile, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn a_file_has_its_text_its_hash_and_its_real_path() {
    let mut recording = Recording::new(1000);
    load(&mut recording, 50, 7, None);
    let profile = recording.profile();
    let file = &profile.tables[profile.tables.blocks[0].loaded_from.unwrap()];
    assert_eq!((file.hash, file.path.as_deref()), (Some([7; 16]), Some(&b"/srv/a.lua"[..])));
    assert!(listing(&profile).contains("return 1"));
}

#[test]
fn without_text_the_hash_tells_functions_and_lines_apart() {
    let mut recording = Recording::new(1000);
    for (number, hash) in [(50, 1), (51, 2), (52, 1)] {
        load(&mut recording, number, hash, Some(Omitted::NoSource));
    }
    let profile = recording.profile();
    assert_eq!((functions(&profile), profile.lines.len()), (vec![("f", 2, 2), ("f", 1, 1)], 2));
}

#[test]
fn the_listing_and_the_page_say_why_source_is_left_out() {
    for (omitted, why) in [(Omitted::Data, "--all-source"), (Omitted::NoSource, "--no-source")] {
        let mut recording = Recording::new(1000);
        load(&mut recording, 50, 1, Some(omitted));
        let profile = recording.profile();
        assert!(listing(&profile).contains(why));
        assert!(export(&profile).contains(why));
    }
}

#[test]
fn no_source_removes_every_secret_and_keeps_the_figures() {
    let mut recording = Recording::new(1000);
    recording.add_vm("second");
    recording.record(Counting { vm: 1, on: true, time: 0 });
    for code in [1, 2] {
        let source = recording.add_source(format!("return 'secret text {code}'")).source;
        let text = b"secret operand"[..].into();
        let instructions =
            vec![Instruction { line: 1, text, counter: Some(0), ..Instruction::new(0, 0) }];
        let file = Some(b"[string \"secret label\"]".into());
        let description = Description { file, instructions, ..Description::default() };
        let at = Placement { space: 0, code, start: 10 * code, length: 1, stride: 1 };
        let compiled = [JitBlock { text: b"secret machine code".into(), ..JitBlock::default() }];
        recording.encoder().put_code(at, &description, source, true);
        recording.encoder().put_jit_blocks(0, code, 1, &compiled, true);
        recording.encoder().put_counts(1, code, 0, [(0, 1)].into_iter());
        recording.epoch = code;
        recording.ticks(code, Spot::new(State::Interpreter, at.start));
    }
    let read = |options: &Options| Profile::read(&recording.finish()[..], options).unwrap();
    for no_source in [false, true] {
        let profile = read(&Options { no_source, ..Options::default() });
        assert_eq!(functions(&profile), [("(main)", 2, 2), ("(main)", 1, 1)]);
        assert_eq!(profile.lines.len(), 2);
        let (views, mut counts) = ([export(&profile), listing(&profile), report(&profile)], vec![]);
        pccount::write(&profile, &mut counts).unwrap();
        let all = views.concat() + str::from_utf8(&counts).unwrap();
        for secret in ["text", "operand", "label", "machine code"] {
            assert_eq!(all.contains(&format!("secret {secret}")), !no_source, "{secret}");
        }
    }
}
