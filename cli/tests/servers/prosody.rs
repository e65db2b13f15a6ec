//! Prosody, which the system's interpreter runs, and which stores users' records as Lua chunks.

use std::fs;

use opscope_report::Profile;

use crate::site::{self, Site};
use crate::xmpp::Client;

const ROUTER: &str = "/usr/lib/prosody/core/stanza_router.lua";
const PASSWORD: &str = "correct-horse-battery";
const NOTE: &str = "the key is under the mat";

/// Two users log in, read and write their stored notes, and talk.
fn chat(site: &Site) {
    let [mut alice, mut bob] = ["alice", "bob"].map(|it| Client::log_in(site, it, PASSWORD));
    let note = |kind, text| {
        let query = format!("<query xmlns='jabber:iq:private'><n xmlns='n'>{text}</n></query>");
        format!("<iq type='{kind}' id='note'>{query}</iq>")
    };
    alice.send(&note("set", NOTE)).expect("type='result'");
    for number in 0..50 {
        alice.send(&note("get", "")).expect(NOTE);
        let body = format!("<body>hello {number}</body>");
        alice.send(&format!("<message to='bob@localhost/test' type='chat'>{body}</message>"));
        bob.expect(&body);
    }
}

#[test]
#[ignore = "needs prosody"]
fn the_daemon_is_recorded_without_its_users_records() {
    let site = Site::new(&[("prosody.cfg.lua", include_str!("prosody.cfg.lua"))]);
    let configuration = site.path("prosody.cfg.lua");
    let control = ["--config", configuration.to_str().unwrap()];
    // As root, prosodyctl changes to this user before it starts the server.
    if site::is_root() {
        assert!(site.command("chown").args(["prosody", "."]).status().unwrap().success());
    }
    for user in ["alice", "bob"] {
        let mut register = site.command("prosodyctl");
        let output =
            register.args(control).args(["register", user, "localhost", PASSWORD]).output();
        assert!(output.as_ref().unwrap().status.success(), "{output:?}");
    }
    site.start(site.opscope_run().arg("prosodyctl").args(control).arg("start"));
    let daemon = site.daemon().unwrap();
    assert_ne!(site::status(daemon, "Uid"), 0);

    let router = fs::read_to_string(ROUTER).unwrap();
    let routing = |it: &Profile| site::running(it, "core_process_stanza", ROUTER, &router);
    // Those samples are in the functions that load a stored record.
    let is_loading = |it: &Profile| {
        let mut files = it.functions.iter().map(|row| it.tables[row.function].place_of(0));
        files.any(|file| file.ends_with("util/datamanager.lua"))
    };
    site.load_until(|| chat(&site), |it| routing(it) == [daemon] && is_loading(it));
    assert_eq!(routing(&site.end_recording_as_told()), [daemon]);

    let stored = |name: &str| fs::read_to_string(site.path(name)).unwrap();
    assert!(stored("localhost/accounts/alice.dat").contains(PASSWORD));
    assert!(stored("localhost/private/alice.dat").contains(NOTE));
    assert!(site.has_recorded("function core_process_stanza(origin, stanza)"));
    assert!(!site.has_recorded(PASSWORD) && !site.has_recorded(NOTE));
    // The same process serves on.
    chat(&site);
    assert_eq!(site.daemon(), Some(daemon));
}
