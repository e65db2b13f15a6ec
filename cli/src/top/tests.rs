//! Made-up recordings, read from a file and drawn on a test backend.

use std::fs::{self, File};
use std::io::Read;
use std::time::{Duration, SystemTime};

use opscope_format::State::{Helper, Host, Interpreter};
use opscope_format::record::{Label, Process, Text, ThreadTime, Vm, VmProcess};
use opscope_format::{Spot, Status};
use opscope_report::synthetic::Recording;
use opscope_report::time::Order;
use opscope_report::{Filter, Options, Profile};
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::KeyCode::{self, Char, Down, End, Enter, Esc, Tab};
use ratatui::style::Color;
use tempfile::TempDir;

use super::screen;
use super::tail::Tail;
use super::view::{Action, View};
use super::watcher::Watcher;

/// A server at 1 kHz with two workers, to which a test adds seconds.
struct Server {
    recording: Recording,
    /// The name of the function that the route `/cart` runs.
    cart: &'static [u8],
}

impl Server {
    fn new() -> Self {
        let mut recording = Recording::new(1000);
        recording.add_vm("main");
        Self { recording, cart: b"cart" }
    }

    /// Adds a segment. In each second, the first worker runs `cart` for 0.6 s, collects for 0.1 s,
    /// waits for 0.1 s and is idle. The second runs `login` for 0.2 s.
    fn serve(&mut self, seconds: u64) -> &mut Self {
        let it = &mut self.recording;
        if it.time() != 0 {
            it.segment();
        }
        for (vm, route) in [(0, &b"/cart"[..]), (1, b"/login")] {
            let (process, pid, command) = (vm, 100 + vm, Text(b"httpd\0-D"));
            it.record(Process { process, parent: None, pid, time: 0, folder: Text(b"/"), command });
            it.record(Vm { vm, space: 0, name: Text(b"main") }).record(VmProcess { vm, process });
            it.record(Label { set: vm + 1, key: Text(b"route"), value: Text(route) });
            it.record(ThreadTime {
                process,
                thread: pid,
                time: 0,
                cpu: Some(1),
                preempted: Some(0),
            });
        }
        let main = it.function("main", "app.lua", 1, &[("CALL", 2)]).at(0);
        let cart = it.function(self.cart, "shop/cart.lua", 3, &[("ADD", 4)]).at(0);
        let login = it.function("login", "app.lua", 5, &[("ADD", 6)]).at(0);
        let (gc, read) = (it.helper("[gc]"), it.native("read"));
        for _ in 0..seconds {
            (it.vm, it.labels, it.status) = (0, 1, Status::Running);
            it.sample(600, Interpreter, &[main, cart]).sample(100, Helper, &[main, cart, gc]);
            it.status = Status::Waiting;
            it.sample(100, Host, &[main, cart, read]).labels = 0;
            it.ticks(200, Spot::IDLE).label_counts(&[(1, 40)]);
            (it.vm, it.labels, it.status) = (1, 2, Status::Running);
            it.sample(200, Interpreter, &[main, login]).labels = 0;
            it.ticks(800, Spot::IDLE).label_counts(&[(2, 100)]).tell_time();
        }
        self
    }

    fn bytes(&self) -> Vec<u8> {
        self.recording.unfinished()
    }
}

/// The command without its threads and its terminal.
struct Top {
    folder: TempDir,
    view: View,
    watcher: Watcher,
}

fn last(seconds: u64) -> Filter {
    Filter { last: Some(Duration::from_secs(seconds)), ..Filter::default() }
}

impl Top {
    fn new() -> Self {
        let (folder, view) = (TempDir::new().unwrap(), View::new("a".into(), last(5), Order::Own));
        let watcher = Watcher::new(&folder.path().join("a"), view.request()).unwrap();
        let mut top = Self { folder, view, watcher };
        top.look(true);
        top
    }

    fn of(server: &Server) -> Self {
        let mut top = Self::new();
        top.replace(&server.bytes());
        top
    }

    /// Looks at the file, and tells whether that read it.
    fn look(&mut self, is_asked: bool) -> bool {
        let update = self.watcher.look(is_asked.then(|| self.view.request())).unwrap();
        let has_read = update.as_ref().is_some_and(|it| it.reading.is_some());
        update.into_iter().for_each(|it| self.view.update(it));
        has_read
    }

    /// Renames a new file over the recording. Its time is ahead, so a slow test sees it as fresh.
    fn replace(&mut self, bytes: &[u8]) -> &mut Self {
        let [new, path] = ["new", "a"].map(|it| self.folder.path().join(it));
        fs::write(&new, bytes).unwrap();
        fs::rename(new, path).unwrap();
        self.touch(SystemTime::now() + Duration::from_secs(600));
        self
    }

    fn touch(&mut self, time: SystemTime) -> bool {
        let file = File::options().write(true).open(self.folder.path().join("a"));
        file.unwrap().set_modified(time).unwrap();
        self.look(false)
    }

    fn press(&mut self, keys: &[KeyCode]) -> &mut Self {
        for &key in keys {
            if self.view.press(key.into()) == Some(Action::Read) {
                self.look(true);
            }
        }
        self
    }

    fn draw(&mut self, (width, height): (u16, u16), color: bool) -> Buffer {
        let mut terminal = ratatui::Terminal::new(TestBackend::new(width, height)).unwrap();
        terminal.draw(|frame| screen::draw(&mut self.view, color, frame)).unwrap().buffer.clone()
    }

    fn text(&mut self, size: (u16, u16)) -> String {
        let buffer = self.draw(size, true);
        let lines = buffer.content.chunks(size.0.into()).map(|line| {
            String::from_iter(line.iter().map(|cell| cell.symbol())).trim_end().to_owned() + "\n"
        });
        lines.collect()
    }

    /// Asserts that the screen has each of `parts`, where any run of spaces counts as one.
    #[track_caller]
    fn shows(&mut self, parts: &[&str]) -> &mut Self {
        let text = self.text((80, 24));
        let words = Vec::from_iter(text.split_whitespace()).join(" ");
        parts.iter().for_each(|part| assert!(words.contains(part), "no {part:?} in\n{text}"));
        self
    }
}

#[test]
fn draws_every_pane() {
    let text = Top::of(Server::new().serve(70)).text((80, 24));
    assert_eq!(text, include_str!("screen.txt"), "\n{text}");
}

#[test]
fn sorts_and_keeps_the_selected_function() {
    let mut top = Top::of(Server::new().serve(6));
    top.press(&[Char('s')]).shows(&["by total time", "> 100.0% main", "80.0% cart", "20.0% login"]);
    top.press(&[Down, Char('s')]).shows(&["by self time", "> 60.0% 80.0% 3.00 s cart"]);
    top.press(&[Down]).replace(&Server::new().serve(9).bytes()).shows(&["Callers of login"]);
}

#[test]
fn goes_to_a_caller_and_finds_by_name() {
    let mut top = Top::of(Server::new().serve(6));
    top.press(&[Tab, Enter]).shows(&["Callees of main"]);
    top.press(&[Tab, Tab, End, Enter]).shows(&["Callers of login"]);
    top.press(&[Char('/'), Char('R'), Char('e'), Char('q')]).shows(&["Find: Req_", "None"]);
    top.press(&[KeyCode::Backspace, Enter]).shows(&["with \"Re\"", "Callers of read", "Esc all"]);
    top.press(&[Esc]).shows(&["Functions by self time", "Callers of login"]);
    assert_eq!(top.view.press(Char('q').into()), Some(Action::Quit));
}

#[test]
fn switches_to_cpu_time_and_to_one_label() {
    let mut top = Top::of(Server::new().serve(6));
    top.press(&[Char('c')]).shows(&["CPU time", "CPU 90.0% GC 11.1%", "66.7% 77.8% 3.00 s cart"]);
    top.press(&[Tab, Tab, Tab, Down, Enter]);
    top.shows(&["Selected by --label route=/login", "CPU 20.0%", "100.0% 100.0% 1.00 s login"]);
    top.press(&[Esc, Char('c')]).shows(&["wall time", "CPU 90.0% GC 10.0%"]);
}

#[test]
fn a_window_reaches_into_earlier_segments() {
    let mut server = Server::new();
    server.serve(60).serve(60).cart = b"basket";
    let mut top = Top::of(server.serve(2));
    top.shows(&["last 5 s of 0:02:02", "1.80 s cart", "1.20 s basket"]);
    top.press(&[Char('+'); 4]).shows(&["last 120 s", "70.8 s cart", "1.20 s basket"]);
    top.press(&[Char('-'); 9]).shows(&["last 1 s", "600 ms basket"]);
}

#[test]
fn a_pause_holds_the_bytes_while_the_file_is_replaced() {
    let mut top = Top::of(Server::new().serve(20));
    top.press(&[Char('p')]).replace(&Server::new().serve(30).bytes());
    top.press(&[Char('+')]).shows(&["Paused wall time, last 10 s of 0:00:20"]);
    top.press(&[Char('p')]).shows(&["Live wall time, last 10 s of 0:00:30"]);
}

#[test]
fn follows_a_recording_through_its_life() {
    let (mut top, mut server) = (Top::new(), Server::new());
    top.shows(&["No file", "Waiting for the file"]);
    top.replace(b"").shows(&["Waiting for samples"]);
    top.replace(&server.bytes()).shows(&["Waiting for samples"]);
    top.replace(&server.serve(3).bytes()).shows(&["Live", "0:00:03"]);
    assert!(!top.touch(SystemTime::now() + Duration::from_secs(700)));
    top.shows(&["At rest", "cart"]);
    top.replace(&server.serve(1).bytes()).shows(&["At rest", "0:00:04"]);
    top.replace(&server.serve(1).bytes()).shows(&["Live", "0:00:05"]);
    assert!(!top.touch(SystemTime::now() - Duration::from_secs(60)));
    top.shows(&["Not being written", "cart"]);
    top.replace(&server.recording.finish()).shows(&["Ended", "cart"]);
    fs::remove_file(top.folder.path().join("a")).unwrap();
    top.look(false);
    top.shows(&["No file"]).replace(&Server::new().serve(1).bytes()).shows(&["Live", "0:00:01"]);
}

#[test]
fn reads_a_file_that_is_cut_anywhere_without_a_warning() {
    let (bytes, mut top) = (Server::new().serve(1).serve(1).bytes(), Top::new());
    for length in (0..bytes.len()).step_by(3) {
        let text = top.replace(&bytes[..length]).text((80, 24));
        assert!(!text.contains("Incomplete") && !text.contains("Nothing"), "{length}:\n{text}");
    }
}

#[test]
fn tells_of_lost_packets() {
    let mut server = Server::new();
    server.serve(2).recording.lose_packet();
    Top::of(server.serve(2)).shows(&["1 packet of the recording lost or damaged"]);
}

#[test]
fn the_tail_does_not_grow_with_the_recording_and_has_the_same_rows() {
    let (mut server, folder) = (Server::new(), TempDir::new().unwrap());
    let tail = |bytes: &[u8]| {
        fs::write(folder.path().join("a"), bytes).unwrap();
        let (file, mut tail) = (File::open(folder.path().join("a")).unwrap(), Vec::new());
        let found = Tail::find(&file, bytes.len() as u64, Duration::from_secs(5));
        found.unwrap().read_to_end(&mut tail).unwrap();
        tail
    };
    let early = server.serve(10).serve(10).serve(10).serve(2).bytes();
    let late = (0..200).fold(&mut server, |it, _| it.serve(10)).serve(2).bytes();
    assert!(late.len() > 128 << 10 && tail(&late).len() < tail(&early).len() * 5 / 4);
    let rows = |bytes: &[u8]| {
        let options = Options { filter: last(5), ..Options::default() };
        let Profile { functions, tables, .. } = Profile::read(bytes, &options).unwrap();
        Vec::from_iter(functions.iter().map(|it| (tables[it.function].name.clone(), it.total)))
    };
    assert_eq!(rows(&tail(&late)), rows(&late));
    // Of runs that were merged, only the last one counts.
    let short = Server::new().serve(1).bytes();
    assert_eq!(tail(&[&early[..], &short].concat()), short);
}

#[test]
fn hostile_names_stay_text() {
    let mut server = Server::new();
    server.cart = b"\x1b[2J\n\xff\xe2\x80\xae";
    let text = Top::of(server.serve(1)).text((120, 24));
    assert!(text.contains(r"Callers of \x1b[2J\x0a\xff\xe2\x80\xae"), "{text}");
}

#[test]
fn any_size_draws_and_a_small_one_shows_the_focused_pane() {
    let mut server = Server::new();
    server.cart = "購物車e\u{301}購物車購物車購物車購物車購物車購物車購物車".as_bytes();
    let mut top = Top::of(server.serve(1));
    for title in ["Functions", "Callers", "Callees", "Labels", "Processes"] {
        for width in [0, 1, 3, 12, 25, 59, 60] {
            (0..26).for_each(|height| drop(top.press(&[End]).draw((width, height), true)));
        }
        let text = top.text((30, 8));
        assert!(text.contains(title) && text.contains("q quit"), "{text}");
        top.press(&[Tab]);
    }
    let text = top.press(&[Esc]).text((30, 3));
    assert!(text.contains(">  60.0%  購") && text.contains('…'), "{text}");
}

#[test]
fn has_no_colour_unless_it_is_wanted() {
    let mut top = Top::of(Server::new().serve(1));
    let mut has_color = |color| {
        let cells = top.draw((80, 24), color).content;
        cells.iter().any(|it| (it.fg, it.bg) != (Color::Reset, Color::Reset))
    };
    assert!(has_color(true) && !has_color(false));
}
