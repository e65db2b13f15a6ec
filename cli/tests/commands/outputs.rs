//! What the commands write, and what they leave alone.

use std::fs;

use crate::folder::{Folder, recording};

#[test]
fn a_merge_adds_up_and_keeps_the_recording_that_it_replaces() {
    let folder = Folder::new();
    folder.write("all", recording(7));
    folder.run("merge profile.opscope profile.opscope -o all");
    assert_eq!(folder.json("report all --json")["samples"]["total"], 200);
    assert_eq!(folder.read("all.old"), recording(7));
}

#[cfg(unix)]
#[test]
fn an_output_is_for_its_owner_alone_and_may_be_named_by_process() {
    use std::os::unix::fs::PermissionsExt;
    let folder = Folder::new();
    let mut merge = folder.command("merge profile.opscope -o all-%p").spawn().unwrap();
    assert!(merge.wait().unwrap().success());
    let metadata = fs::metadata(folder.path(&format!("all-{}", merge.id()))).unwrap();
    assert_eq!(metadata.permissions().mode() & 0o777, 0o600);
}

#[test]
fn an_output_replaces_no_input_and_no_file_of_another_kind() {
    let folder = Folder::new();
    let files = [("notes", b"mine".to_vec()), ("run", recording(1)), ("run.old", recording(2))];
    files.iter().for_each(|(name, bytes)| folder.write(name, bytes));
    for (line, cause) in [
        ("merge run profile.opscope -o ./run", "it is an input"),
        ("merge run.old -o run", "which is an input"),
        ("merge run -o notes", "exists and is not a recording"),
        ("export run --format folded -o run", "it is an input"),
        ("export --format folded -o run", "it holds a recording"),
        ("merge profile.opscope notes -o run", "notes: this is not an opscope recording"),
        ("merge run -o missing/all", "cannot write missing/all"),
    ] {
        assert!(folder.refusal(line).contains(cause), "{line}");
    }
    assert!(files.iter().all(|(name, bytes)| folder.read(name) == *bytes));
    assert_eq!(fs::read_dir(folder.path(".")).unwrap().count(), 4);
}

#[test]
fn a_recording_that_is_being_written_is_not_replaced() {
    let folder = Folder::new();
    folder.write("live", recording(1));
    let writer = fs::File::open(folder.path("live")).unwrap();
    writer.lock().unwrap();
    assert!(folder.refusal("merge profile.opscope -o live").contains("being recorded to"));
}
