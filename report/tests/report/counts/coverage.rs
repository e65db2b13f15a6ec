use std::path::{Path, PathBuf};

use opscope_report::counts::{Coverage, Selection};

use super::*;

/// A folder that does not exist, as for a recording from another machine.
const PROJECT: &str = "/no-such-folder/tests";

fn selection(project: &str, include: &[&str], exclude: &[&str]) -> Selection {
    let owned = |patterns: &[&str]| patterns.iter().map(|&it| it.into()).collect::<Vec<String>>();
    Selection::new(Path::new(project), &owned(include), &owned(exclude), &["vendor"]).unwrap()
}

fn lcov(recording: &Recording) -> String {
    let mut out = Vec::new();
    let coverage = Coverage::new(&recording.profile(), &selection(PROJECT, &[], &[]));
    opscope_report::export::lcov::write(&coverage, &mut out).unwrap();
    String::from_utf8(out).unwrap().replace('\n', " ")
}

fn either_way(line: u32) -> [Op; 4] {
    [
        op(line + 1, 0).to(&[(1, None), (2, Some(4))]),
        op(line + 2, 1).to(&[]),
        op(line + 3, 2).to(&[]),
        op(line + 4, 3).to(&[]),
    ]
}

#[test]
fn what_never_ran_is_zero_and_what_cannot_run_is_absent() {
    let mut recording = counting(0);
    let called = define(&mut recording, "called", "a.x", 1, &either_way(1));
    define(&mut recording, "uncalled", "a.x", 10, &either_way(10));
    set(&mut recording, called, &[3, 3]);
    assert_eq!(
        lcov(&recording),
        "TN: SF:a.x FN:1,called FN:10,uncalled FNDA:3,called FNDA:0,uncalled FNF:2 FNH:1 \
         BRDA:2,0,0,3 BRDA:2,0,1,0 BRDA:11,0,0,- BRDA:11,0,1,- BRF:4 BRH:1 \
         DA:2,3 DA:3,3 DA:4,0 DA:11,0 DA:12,0 DA:13,0 LF:6 LH:2 end_of_record "
    );
}

#[test]
fn spellings_of_one_path_are_summed() {
    let mut recording = counting(0);
    for file in ["src/a.x", "./src/a.x", "spec/../src/a.x", "/no-such-folder/tests/src/a.x"] {
        let code = define(&mut recording, "f", file, 1, &either_way(1));
        set(&mut recording, code, &[3, 2, 1, 0, 1]);
    }
    assert_eq!(
        lcov(&recording),
        "TN: SF:src/a.x FN:1,f FNDA:12,f FNF:1 FNH:1 BRDA:2,0,0,8 BRDA:2,0,1,4 BRF:2 BRH:2 \
         DA:2,12 DA:3,8 DA:4,4 LF:3 LH:3 end_of_record "
    );
}

#[test]
fn a_file_that_changed_between_loads_is_not_mixed() {
    let mut recording = counting(0);
    for (source, line) in [("x\n", 1), ("\nx\n", 2)] {
        let code = define(recording.add_source(source), "", "a.x", 0, &[op(line, 0)]);
        set(&mut recording, code, &[1]);
    }
    assert!(lcov(&recording).ends_with("BRH:0 DA:2,1 LF:1 LH:1 end_of_record "));
    let coverage = Coverage::new(&recording.profile(), &selection(PROJECT, &[], &[]));
    assert_eq!(coverage.changed, [Path::new("a.x")]);
}

#[test]
fn function_names_are_plain_and_unique() {
    let mut recording = counting(0);
    let functions =
        [("f", 1), ("f", 2), ("f", 2), ("t[\"a,b\"]\nDA:1", 3), ("</script>", 4), (",", 5)];
    for (counter, (name, line)) in (0..).zip(functions) {
        define(&mut recording, name, "a.x", line, &[op(line + counter, 0)]);
    }
    let expected = "FN:1,f@1 FN:2,f@2 FN:2,f@2#2 FN:3,t_a_b_DA:1 FN:4,script FN:5,_ FNDA";
    assert!(lcov(&recording).contains(expected), "{}", lcov(&recording));
}

#[test]
fn code_that_is_in_no_file_or_was_not_counted_is_left_out() {
    let mut recording = counting(0);
    for label in ["stdin", "[string \"x = a.b\"]", "(command line)", "a\nDA:1,1.x"] {
        define(&mut recording, "", label, 0, &[op(1, 0)]);
    }
    define(&mut recording, "", "uncounted.x", 0, &[Op { counter: None, ..op(1, 0) }]);
    assert_eq!(lcov(&recording), "");
}

#[test]
fn patterns_choose_files_and_installed_libraries_need_one() {
    let files =
        ["src/a.x", "src/deep/b.x", "spec/a_spec.x", "vendor/c.x", "/usr/share/d.x", "/srv/e.x"];
    let chosen = |project, include, exclude| {
        let selection = selection(project, include, exclude);
        let paths = files.iter().filter_map(|file| selection.path(Path::new(file)));
        paths.map(|path: PathBuf| path.display().to_string()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(chosen(PROJECT, &[], &[]), "src/a.x src/deep/b.x spec/a_spec.x /srv/e.x");
    assert_eq!(chosen(PROJECT, &["./src/"], &[]), "src/a.x src/deep/b.x");
    assert_eq!(chosen(PROJECT, &["."], &["*_spec.x"]), "src/a.x src/deep/b.x vendor/c.x");
    assert_eq!(chosen(PROJECT, &["*/spec/*", "**/deep/**"], &[]), "src/deep/b.x spec/a_spec.x");
    assert_eq!(chosen(PROJECT, &["src/*.x"], &["*/deep", "*tests*"]), "src/a.x");
    assert_eq!(
        chosen(PROJECT, &["/usr/share", "/no-such-*/tests/spec"], &[]),
        "spec/a_spec.x /usr/share/d.x"
    );
    assert_eq!(chosen("/usr/share", &[], &["s*"]), "d.x /srv/e.x");
    assert!(Selection::new(Path::new(PROJECT), &["[".into()], &[], &[]).is_err());
}
