//! Writes made-up recordings into a folder, for the page's tests in a browser.

use std::path::PathBuf;

use opscope_format::State::{Helper, Host, Interpreter};
use opscope_format::record::{FlagName, Label, Process, Text, VmProcess};
use opscope_format::{Flags, Spot, Status};
use opscope_report::synthetic::Recording;

fn main() -> std::io::Result<()> {
    let folder = PathBuf::from(std::env::args_os().nth(1).expect("a folder is given"));
    let recordings = [
        ("server", server()),
        ("evaluator", evaluator()),
        ("tower", tower()),
        ("crowd", crowd()),
        ("daemon", daemon()),
    ];
    recordings.iter().try_for_each(|(name, it)| std::fs::write(folder.join(name), it.finish()))
}

/// Ten seconds of two VMs of one name, with flags and labels. The sampler is late in the middle.
///
/// `main` calls 25 handlers, each of which calls `escape` from its second line and is hottest on its
/// third. Two functions named `setup` are in two files named `init.lua`.
fn server() -> Recording {
    let (mut recording, mut random) = (Recording::new(1000), fastrand::Rng::with_seed(1));
    let handlers = (0..25).map(|it| format!("function h{it}()\n  escape()\n  spin({it})\nend\n"));
    recording.add_source(String::from_iter(handlers) + "function escape() read() end\nserve()\n");
    let file = "services/storefront/application/request_handlers.lua";
    let handlers = Vec::from_iter((0..25).map(|it| {
        let (name, line) = (format!("handle_request_number_{it}"), 4 * it + 1);
        recording.function(&name, file, line, &[("CALL", line + 1), ("ADD", line + 2)])
    }));
    let escape = recording.function("escape", file, 101, &[("CONCAT", 101)]).at(0);
    let main = recording.function("", file, 0, &[("CALL", 102)]).at(0);
    recording.source = None;
    let setups = ["lib/cart/init.lua", "lib/login/init.lua"]
        .map(|file| recording.function("setup", file, 1, &[("ADD", 2)]).at(0));
    let (read, gc) = (recording.native("read"), recording.helper("[gc]"));
    let labels = [("/cart", "it's me"), ("/cart", "you"), ("/login", "you")];
    for (set, (route, user)) in (1..).zip(labels) {
        recording.record(Label { set, key: Text(b"route"), value: Text(route.as_bytes()) });
        recording.record(Label { set, key: Text(b"user"), value: Text(user.as_bytes()) });
    }
    for (vm, setup) in (0..).zip(setups) {
        if vm != 0 {
            recording.add_vm("main");
        }
        recording.record(FlagName { vm, flag: 17, name: Text(b"warm up") });
        let mut time = 0;
        while time < 10_000 {
            let is_late = (4000..6000).contains(&time) && random.bool();
            recording.missed = if is_late { random.u64(1..70) } else { 0 };
            let count = random.u64(1..12).min(10_000 - time);
            time += recording.missed + count;
            recording.labels = random.u32(..=3);
            recording.flags = Flags(1 << random.u8(15..18));
            let handler = handlers[random.usize(..25)];
            let (state, status, stack) = match random.u8(..12) {
                0..4 => (Interpreter, Status::Running, vec![main, handler.at(1)]),
                4..6 => (Interpreter, Status::Running, vec![main, handler.at(0), escape]),
                6 => (Interpreter, Status::Preempted, vec![main, handler.at(1)]),
                7 => (Host, Status::Running, vec![main, handler.at(0), escape, read]),
                8 => (Host, Status::Waiting, vec![main, handler.at(0), escape, read]),
                9 => (Helper, Status::Running, vec![main, handler.at(1), gc]),
                10 => (Interpreter, Status::Running, vec![main, setup]),
                _ => (Interpreter, Status::Unknown, Vec::new()),
            };
            recording.status = status;
            match stack.is_empty() {
                true => recording.ticks(count, Spot::IDLE),
                false => recording.sample(count, state, &stack),
            };
        }
    }
    recording
}

/// Stacks that never repeat, of which there are enough for the tree to be pruned.
fn evaluator() -> Recording {
    let (mut recording, mut random) = (Recording::new(1000), fastrand::Rng::with_seed(2));
    let code =
        Vec::from_iter((1..=40).map(|line| {
            recording.function(format!("node{line}"), "eval.lua", line, &[("X", line)])
        }));
    for _ in 0..4000 {
        let stack = Vec::from_iter((0..120).map(|_| code[random.usize(..40)].at(0)));
        recording.sample(1, Interpreter, &stack);
    }
    recording
}

/// 200 stacks of 500 frames, which differ from their second frame on. All end in `leaf`.
fn tower() -> Recording {
    let mut recording = Recording::new(1000);
    let mut function = |name: &str| recording.function(name, "tower.lua", 1, &[("X", 1)]).at(0);
    let [main, step, middle, leaf] = ["main", "step", "middle", "leaf"].map(&mut function);
    let firsts = Vec::from_iter((0..200).map(|it| function(&format!("first{it}"))));
    for first in firsts {
        let stack = [&[main, first][..], &[step; 490], &[middle], &[step; 6], &[leaf]].concat();
        recording.sample(1, Interpreter, &stack);
    }
    recording
}

/// 10,000 VMs, each with a label of its own. Every 1,000th is busier.
fn crowd() -> Recording {
    let mut recording = Recording::new(1000);
    let serve = recording.function("serve", "crowd.lua", 1, &[("X", 1)]).at(0);
    for set in 1..=10_000 {
        recording.add_vm("request");
        let value = set.to_string();
        recording.record(Label { set, key: Text(b"id"), value: Text(value.as_bytes()) }).labels =
            set;
        recording.sample(if set % 1000 == 0 { 100 } else { 3 }, Interpreter, &[serve]);
    }
    recording
}

/// Two workers at a rate that is lowered. Each runs `start` for a second at 10 kHz and `serve` for three
/// at 1 kHz, under a route that it sets 100 times, and waits in `poll` for six at 20 Hz.
fn daemon() -> Recording {
    let mut recording = Recording::new(10_000);
    let code = ["start", "serve", "poll"].map(|it| recording.function(it, "d.lua", 1, &[("X", 1)]));
    recording.record(Label { set: 1, key: Text(b"route"), value: Text(b"/cart") });
    for process in 0..2 {
        let vm = if process == 0 { 0 } else { recording.add_vm("main") };
        let (pid, folder, command) = (70 + process, Text(b"/"), Text(b"lua\0worker.lua"));
        recording.record(Process { process, parent: None, pid, time: 0, folder, command });
        recording.record(VmProcess { vm, process }).label_counts(&[(1, 100)]);
        let phases = [
            (10_000, 1, Status::Running),
            (3000, 10, Status::Running),
            (120, 500, Status::Waiting),
        ];
        for (code, (count, period, status)) in code.into_iter().zip(phases) {
            (recording.period, recording.status, recording.labels) =
                (period, status, (period == 10).into());
            recording.sample(count, Interpreter, &[code.at(0)]);
        }
    }
    recording
}
