//! lighttpd, whose `mod_magnet` links the system's Lua.

use std::fs::{self, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::thread;

use opscope_report::Profile;

use crate::site::{self, Site};

const CONFIGURATION: &str = include_str!("lighttpd.conf");
const APP: &str = include_str!("app.lua");

fn get(site: &Site) {
    let (mut stream, mut response) = (site.connect(), String::new());
    stream.write_all(b"GET /?count=300 HTTP/1.0\r\n\r\n").unwrap();
    stream.read_to_string(&mut response).unwrap();
    assert!(response.starts_with("HTTP/1.0 200"), "{response}");
    assert_eq!(response.matches("Nuts &amp; bolts").count(), 300);
}

fn workers(profile: &Profile) -> Vec<u32> {
    site::running(profile, "render", "app.lua", APP)
}

/// Sends requests until both workers have samples in the page's code, and returns their ids.
fn load_both_workers(site: &Site) -> Vec<u32> {
    let client = || (0..50).for_each(|_| get(site));
    let load = || thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(client))));
    let profile = site.load_until(load, |it| workers(it).len() == 2);
    let workers = workers(&profile);
    workers.iter().for_each(|&pid| assert_eq!(Some(site::status(pid, "PPid")), site.daemon()));
    // Neither the idle master nor the brief processes that started it hide the workers' CPU time.
    assert!(profile.heading.cpu_nanos.is_some_and(|nanos| nanos > 0));
    assert!(profile.states.unattributed.is_zero(), "{:?}", profile.states);
    workers
}

#[test]
#[ignore = "needs lighttpd and lighttpd-modules-lua"]
fn both_workers_of_a_daemon_are_recorded_until_the_recording_is_ended() {
    let site = Site::new(&[("lighttpd.conf", CONFIGURATION), ("app.lua", APP)]);
    site.start(site.opscope_run().args(["lighttpd", "-f", "lighttpd.conf"]));
    let pids = load_both_workers(&site);
    let profile = site.end_recording_as_told();
    assert_eq!(workers(&profile), pids);
    let sources = profile.functions.iter().filter_map(|it| profile.tables[it.function].source);
    assert_eq!(std::collections::BTreeSet::from_iter(sources).len(), 1);
    // The same workers serve on.
    (0..100).for_each(|_| get(&site));
    pids.iter().for_each(|&pid| assert_eq!(Some(site::status(pid, "PPid")), site.daemon()));
}

#[test]
#[ignore = "needs lighttpd and lighttpd-modules-lua"]
fn workers_are_recorded_in_a_chroot_and_without_privileges() {
    if !site::is_root() {
        // The test harness would hide what `eprintln!` prints.
        let note = "not run: only root can have lighttpd call chroot and change its user";
        return writeln!(std::io::stderr(), "{note}").unwrap();
    }
    let confinement = r#"
        server.chroot = var.CWD
        server.username = "www-data"
        server.groupname = "www-data""#;
    let configuration = format!("{CONFIGURATION}{confinement}\n");
    let site = Site::new(&[("lighttpd.conf", &configuration), ("app.lua", APP)]);
    // A daemon's output goes to `/dev/null`, which lighttpd opens in its new root.
    fs::create_dir(site.path("dev")).unwrap();
    fs::write(site.path("dev/null"), "").unwrap();
    fs::set_permissions(site.path("dev/null"), Permissions::from_mode(0o666)).unwrap();
    site.start(site.opscope_run().args(["lighttpd", "-f", "lighttpd.conf"]).env("ROOT", "/."));
    let pids = load_both_workers(&site);
    for &pid in &pids {
        assert_ne!(site::status(pid, "Uid"), 0);
        let root = fs::read_link(format!("/proc/{pid}/root")).unwrap();
        assert_eq!(root, fs::canonicalize(site.path("")).unwrap());
    }
    // The recording ends with the last process.
    site.stop();
    let profile = site.ended_recording();
    assert_eq!(workers(&profile), pids);
    assert!(profile.tables.processes.iter().all(|it| it.unrecorded == 0));
}
