//! What the figures were measured on.

use std::fs;
use std::num::NonZero;

use crate::bench::Bench;
use crate::table::{NOTHING, Table};

pub fn cpus() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

pub fn print(bench: &Bench) {
    let field = |file, name| {
        let text = fs::read_to_string(file).ok()?;
        let (_, value) = text.lines().find(|line| line.starts_with(name))?.split_once(':')?;
        Some(value.trim().to_owned())
    };
    let first_line = |command| Some(bench.output(command).ok()?.lines().next()?.to_owned());
    let cpu = field("/proc/cpuinfo", "model name").map(|model| {
        let flags = field("/proc/cpuinfo", "flags").unwrap_or_default();
        format!(
            "{model}{}",
            if flags.contains("hypervisor") { ", in a virtual machine" } else { "" }
        )
    });
    let load = fs::read_to_string("/proc/loadavg").ok();
    let rows = [
        ("CPU", cpu),
        ("CPUs", Some(cpus().to_string())),
        ("Memory", field("/proc/meminfo", "MemTotal")),
        ("System", first_line("uname -srm")),
        ("Load at the start", load.and_then(|it| Some(it.split_once(' ')?.0.to_owned()))),
        ("Rust", first_line("rustc --version")),
        ("C", first_line("cc --version")),
        ("Baseline", first_line("{baseline} -v")),
        ("System's Lua", first_line("lua5.4 -v")),
        ("opscope", first_line("git describe --always --dirty")),
    ];
    let mut table = Table::new(["Part", "Version"]);
    for (part, value) in rows {
        let value = value.as_deref().unwrap_or(NOTHING);
        table.row([part, value.split("  Copyright").next().unwrap_or(value)]);
    }
    table.print("## Machine");
}
