//! Debian's servers on loopback, configured as in the command's tests.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::bench::{Bench, ROOT};
use crate::footprint;
use crate::process::{self, Background};

/// The time after which the default rate has dropped to 1 kHz, with a margin.
pub const SETTLING: Duration = Duration::from_secs(11);

const FILES: &str = "../cli/tests/servers";
const LIGHTTPD: &str = "/usr/sbin/lighttpd";

#[derive(Clone, Copy)]
pub enum Program {
    /// lighttpd with two workers, and the script that answers its requests.
    Lighttpd(&'static str),
    Prosody,
}

impl Program {
    pub const PAGE: Self = Self::Lighttpd("../cli/tests/servers/app.lua");

    /// Whether it can be measured here. If not, this says what is missing.
    pub fn is_installed(self, bench: &Bench) -> bool {
        let (packages, file) = match self {
            Self::Lighttpd(_) => {
                ("`lighttpd-modules-lua` or `wrk`", "/usr/lib/lighttpd/mod_magnet.so")
            }
            Self::Prosody => ("`prosody`", "/usr/bin/prosody"),
        };
        let has_client = || bench.command("wrk -v").is_ok_and(|mut it| it.output().is_ok());
        let is_there = Path::new(file).exists() && (matches!(self, Self::Prosody) || has_client());
        if !is_there {
            println!("Missing: {packages}.\n");
        }
        is_there
    }
}

/// The Lua that a server gets.
#[derive(Clone, Copy)]
pub enum Lua<'a> {
    System,
    /// The library in this folder.
    Library(&'a Path),
    /// That of `opscope run` with these options.
    Recorded(&'a str),
}

pub struct Server {
    process: Background,
    port: u16,
    /// Its recording, as a word of a command line.
    pub recording: String,
    /// The processes of `opscope run`: the recorder, and those that wait for the server.
    ours: Vec<u32>,
}

impl Server {
    /// Starts it in the foreground, and waits until it listens.
    pub fn start(bench: &Bench, program: Program, lua: Lua<'_>) -> Result<Self> {
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let name = format!("{{scratch}}/server-{}", fastrand::u64(..));
        let (folder, recording) = (bench.expand(&name), format!("{name}/recording"));
        fs::create_dir(&folder)?;
        let copy = |from: PathBuf, to| fs::copy(Path::new(ROOT).join(from), folder.join(to));
        let (configuration, line) = match program {
            Program::Lighttpd(script) => {
                copy(script.into(), "app.lua")?;
                ("lighttpd.conf", format!("{LIGHTTPD} -D -f"))
            }
            Program::Prosody => ("prosody.cfg.lua", "prosody -F --config".into()),
        };
        copy(Path::new(FILES).join(configuration), configuration)?;
        let prefix = match lua {
            Lua::Recorded(options) => {
                format!("{{opscope}} run --quiet {options} -o {recording} --")
            }
            _ => String::new(),
        };
        let mut command = bench.command(&format!("{prefix} {line} {name}/{configuration}"))?;
        command.current_dir(&folder).env("ROOT", &folder).env("PORT", port.to_string());
        if let Lua::Library(library) = lua {
            command.env("LD_LIBRARY_PATH", library);
        }
        let log = File::create(folder.join("output"))?;
        command.env("AS_ROOT", "1").stdout(log.try_clone()?).stderr(log);

        let (before, start) = (footprint::descendants(), Instant::now());
        let mut process = Background::start(&mut command)?;
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            ensure!(
                process.is_running() && start.elapsed().as_secs() < 60,
                "`{line}` did not start\n{}",
                fs::read_to_string(folder.join("output"))?
            );
            thread::sleep(Duration::from_millis(10));
        }
        let file =
            |id: u32, name| fs::read_to_string(format!("/proc/{id}/{name}")).unwrap_or_default();
        let mut ours = footprint::descendants();
        ours.retain(|id| !before.contains(id) && file(*id, "comm").starts_with("opscope"));
        match lua {
            Lua::Recorded(_) => ensure!(ours.len() > 1, "the recorder is not to be found"),
            Lua::Library(library) => ensure!(
                file(process.id(), "maps").contains(&*library.to_string_lossy()),
                "the server has not loaded the baseline's library"
            ),
            Lua::System => {}
        }
        Ok(Self { process, port, recording, ours })
    }

    /// The CPU time of opscope's processes so far, in seconds.
    pub fn recorder_seconds(&self) -> Result<f64> {
        self.ours.iter().map(|&id| process::cpu_seconds(id)).sum()
    }

    /// The body of lighttpd's page.
    pub fn get(&self) -> Result<String> {
        let (mut stream, mut response) =
            (TcpStream::connect(("127.0.0.1", self.port))?, String::new());
        stream.write_all(b"GET / HTTP/1.0\r\n\r\n")?;
        stream.read_to_string(&mut response)?;
        let body = response.strip_prefix("HTTP/1.0 200").and_then(|it| it.split_once("\r\n\r\n"));
        Ok(body.with_context(|| format!("lighttpd answered {response}"))?.1.into())
    }

    /// Loads lighttpd with `wrk` for about so long, and returns the requests a second.
    pub fn load(&self, bench: &Bench, seconds: f64, options: &str) -> Result<f64> {
        let (seconds, port) = (seconds.ceil(), self.port);
        let line = format!("wrk -t1 -c16 -d{seconds}s {options} http://127.0.0.1:{port}/");
        let output = bench.meanwhile(&line)?;
        ensure!(
            !output.contains("Non-2xx") && !output.contains("errors"),
            "requests failed\n{output}"
        );
        let rate = output.split_once("Requests/sec:").and_then(|it| it.1.split_whitespace().next());
        Ok(rate.context("wrk gave no rate")?.parse()?)
    }

    /// Ends it, and returns its recording's name.
    pub fn stop(self) -> String {
        drop(self.process);
        self.recording
    }
}
