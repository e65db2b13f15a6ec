//! Looks at the command's processes while they run, ever less often.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{env, fs};

use opscope_std::children_of;
use rustix::time::{ClockId, clock_gettime};

use super::Program;
use crate::drop_in;

/// The pause between two looks is an eighth of the run so far, within these bounds.
const PAUSES: [Duration; 2] = [Duration::from_millis(2), Duration::from_secs(5)];
/// A pause is also a multiple of the CPU time of the look before it, so that a large tree costs no
/// more. The multiple grows by 10 a second, within these bounds.
const MULTIPLES: [u32; 2] = [10, 1000];
const MOST_PROGRAMS: usize = 500;
const MOST_LIBRARIES: usize = 500;

/// A thread that notes which programs run below a process.
pub struct Watch {
    stop: Sender<()>,
    thread: Option<JoinHandle<Vec<Program>>>,
}

impl Watch {
    /// Watches the descendants of `root`. The thread inherits this one's blocked signals.
    pub fn start(root: i32) -> Self {
        let (stop, stopped) = mpsc::channel();
        let watch = move || {
            let (mut programs, start) = (Vec::new(), Instant::now());
            let mut pause = PAUSES[0];
            while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let before = cpu_time();
                note_descendants(root, &mut programs);
                pause = (start.elapsed() / 8).clamp(PAUSES[0], PAUSES[1]);
                let multiple = (start.elapsed().as_secs_f32() * 10.0) as u32;
                let cost = cpu_time().saturating_sub(before);
                pause = pause.max(cost * multiple.clamp(MULTIPLES[0], MULTIPLES[1]));
            }
            programs
        };
        Self { stop, thread: thread::Builder::new().spawn(watch).ok() }
    }

    pub(super) fn finish(self) -> Vec<Program> {
        drop(self.stop);
        self.thread.and_then(|thread| thread.join().ok()).unwrap_or_default()
    }
}

fn cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

fn note_descendants(root: i32, programs: &mut Vec<Program>) {
    let own = env::current_exe().ok();
    let mut waiting = children_of(root as u32);
    while let Some(process) = waiting.pop() {
        waiting.extend(children_of(process));
        // Between `fork` and `exec`, the command is still opscope.
        let Some(program) = look_at(process).filter(|it| Some(&it.executable) != own.as_ref())
        else {
            continue;
        };
        let is_same =
            |other: &Program| other.executable == program.executable && other.lost == program.lost;
        if let Some(index) = programs.iter().position(is_same) {
            let known = &mut programs[index];
            let room = MOST_LIBRARIES.saturating_sub(known.libraries.len());
            let new: Vec<_> = program.libraries.difference(&known.libraries).cloned().collect();
            known.libraries.extend(new.into_iter().take(room));
        } else if programs.len() < MOST_PROGRAMS {
            programs.push(program);
        }
    }
}

/// `None` for a process that is ending, or is in the middle of `exec`.
fn look_at(process: u32) -> Option<Program> {
    let folder = PathBuf::from(format!("/proc/{process}"));
    let read = |name| fs::read(folder.join(name));
    let executable = fs::read_link(folder.join("exe"));
    let maps = read("maps");
    let command = read("cmdline").ok()?;
    let words = command.strip_suffix(b"\0")?.split(|&byte| byte == 0);
    let words: Vec<_> = words.map(|word| OsStr::from_bytes(word).to_owned()).collect();
    let (Ok(executable), Ok(maps)) = (executable, maps) else {
        // A setuid process shows only its arguments.
        let executable = which::which(words.first()?).ok()?.canonicalize().ok()?;
        return Some(Program { executable, words, ..Program::default() });
    };
    let environment = read("environ").ok()?;
    let libraries = maps.split(|&byte| byte == b'\n').filter_map(mapped_code);
    let libraries = libraries.filter(|path| *path != executable).map(PathBuf::from).collect();
    // The kernel maps the vDSO after it has set up the program, and an ended process has no maps.
    let is_settled = memchr::memmem::find(&maps, b"[vdso]").is_some()
        && read("cmdline").is_ok_and(|again| again == command)
        && fs::read_link(folder.join("exe")).is_ok_and(|again| again == executable);
    let lost = drop_in::lost_variables(&environment);
    is_settled.then_some(Program { executable, words, libraries, lost })
}

/// The file in a line of `maps`, if it is mapped as code.
fn mapped_code(line: &[u8]) -> Option<&Path> {
    let is_code = line.split(|&byte| byte == b' ').nth(1)?.contains(&b'x');
    let path = &line[line.iter().position(|&byte| byte == b'/')?..];
    is_code.then(|| OsStr::from_bytes(path).as_ref())
}
