//! The folder that the drop-in Lua is unpacked in.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;

use super::RUN;
use crate::project::{Project, Running};

const HERE: &str = "chmod 755 .; export TMPDIR=$PWD";

#[test]
fn all_can_read_it_whatever_the_umask_and_it_is_written_once() {
    let project = Project::new();
    let folder = project.drop_in_folder(&format!("{HERE}; umask 077"));
    assert!(folder.starts_with(project.path("")));
    let look = || {
        [folder.join(".."), folder.clone(), folder.join("lua"), folder.join("liblua5.4.so.0")]
            .map(|path| path.metadata().unwrap())
            .map(|file| (file.mode() & 0o777, file.ino(), file.mtime_nsec()))
    };
    let first = look();
    assert_eq!(first.map(|file| file.0), [0o755, 0o755, 0o555, 0o555]);
    assert_eq!((project.drop_in_folder(HERE), look()), (folder.clone(), first));
}

#[test]
fn runs_that_start_at_once_all_get_a_working_interpreter() {
    let project = Project::new();
    project.write("a.lua", "os.execute(arg[-1] .. ' -e \"print(arg[0])\"')");
    let start = "for n in 1 2 3 4 5 6 7 8; do $0 lua --quiet -o $n.opscope a.lua & done; wait";
    let printed = project.printed(&format!("{HERE}; {start}"));
    assert_eq!(printed, format!("{}/lua\n", project.drop_in_folder(HERE).display()).repeat(8));
}

#[test]
fn a_place_that_is_unsafe_or_unusable_is_passed_over() {
    let usual = Project::new().drop_in_folder("");
    for setup in [
        "mkdir a:b; TMPDIR=$PWD/a:b",
        "mkdir 'a b'; TMPDIR=\"$PWD/a b\"",
        "TMPDIR=.",
        "TMPDIR=$PWD/missing",
        "chmod 777 .",
        "mkdir -m 777 opscope-$(id -u)",
        "mkdir other; ln -s other opscope-$(id -u)",
        "touch opscope-$(id -u)",
    ] {
        assert_eq!(Project::new().drop_in_folder(&format!("{HERE}; {setup}")), usual, "{setup}");
    }
}

#[test]
fn files_that_a_cleaner_took_come_back() {
    let project = Project::new();
    let folder = project.drop_in_folder(HERE);
    for file in ["lua", "liblua5.4.so.0", "liblua-5.4.so"].map(|name| folder.join(name)) {
        fs::remove_file(&file).unwrap();
        assert!(project.drop_in_folder(HERE) == folder && file.exists());
    }
}

#[test]
fn old_builds_go_unless_they_are_in_use() {
    let project = Project::new();
    let mut command = project.shell(&format!(
        "{HERE}; exec $0 lua --quiet -e 'print[[ready]] print(arg[0]) io.flush() io.read()'"
    ));
    let mut running = Running::ready(&mut command);
    let folder = std::path::PathBuf::from(running.line()).parent().unwrap().to_owned();
    let old = ["used", "1", "2", "3", "4"].map(|name| folder.with_file_name(name));
    fs::rename(&folder, &old[0]).unwrap();
    for (age, build) in old.iter().enumerate() {
        fs::create_dir_all(build).unwrap();
        let time = std::time::UNIX_EPOCH + std::time::Duration::from_secs(age as u64);
        File::open(build).unwrap().set_modified(time).unwrap();
    }
    assert_eq!(project.drop_in_folder(HERE), folder);
    assert_eq!(old.map(|build| build.exists()), [true, false, false, true, true]);
}

#[test]
#[ignore = "needs root and lua5.4"]
fn another_user_can_run_it_and_that_users_folder_is_never_taken() {
    let project = Project::new();
    let nobody = "setpriv --reuid nobody --regid nogroup --clear-groups";
    let printed = project.printed(&format!("{HERE}; {RUN} {nobody} lua5.4 -e \"$WORK\""));
    assert_eq!((&*printed, project.works()), ("true\n", 1));

    let squatted = format!("{HERE}; chown nobody opscope-0");
    assert_eq!(project.drop_in_folder(&squatted), project.drop_in_folder(""));
}
