//! The processes of a run, and their CPU time.

use opscope_format::record::{self, Ending, Record};

use super::{ProcessId, RunId, Tables, VmId};
use crate::text;

/// A process in one run.
#[derive(Debug, Default)]
pub struct Process {
    /// Its run.
    pub run: RunId,
    /// Its process id, or 0 if its definition is lost.
    pub pid: u32,
    /// The process that started it, if that one is recorded.
    pub parent: Option<ProcessId>,
    /// What people call it: its program's file name, or its script's if that program is Lua. It is
    /// empty if its command is not known.
    pub name: String,
    /// Its arguments, as safe text.
    pub command: Vec<String>,
    /// Its working directory, as safe text.
    pub folder: String,
    /// How it left the run, or `None` if the recording ends first.
    pub ending: Option<Ending>,
    /// When it did, in nanoseconds since the run began.
    pub ended: Option<u64>,
    /// How many of its children, or programs that it started, are not in the recording.
    pub unrecorded: u64,
    /// The time that its VMs' threads spent on a CPU.
    pub cpu: Reading,
    /// The time that they spent in the run queue.
    pub preempted: Reading,
}

impl Process {
    /// Whether `word` is its name, or the file name of its program.
    pub(crate) fn is_called(&self, word: &str) -> bool {
        self.name == word || self.command.first().is_some_and(|it| file_name(it) == word)
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// The name of a process with this command.
fn name(command: &[String]) -> &str {
    /// The options of `lua` and of `opscope lua` that are followed by a value.
    const WITH_VALUE: [&str; 6] = ["-e", "-l", "-o", "--output", "--hz", "--keep"];
    let mut words = command.iter().map(String::as_str).peekable();
    let program = file_name(words.next().unwrap_or_default());
    // The file of `opscope lua` may have been renamed.
    let is_subcommand = words.next_if_eq(&"lua").is_some();
    if is_subcommand
        || program.trim_end_matches(|it: char| it.is_ascii_digit() || ".-".contains(it)) == "lua"
    {
        while let Some(word) = words.next().filter(|&word| word != "-") {
            if WITH_VALUE.contains(&word) {
                words.next();
            } else if !word.starts_with('-') && !word.is_empty() {
                return file_name(word);
            }
        }
    }
    program
}

/// A sum of times that the recorder read from the system.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reading {
    /// The recording has no part of it, as that of a firmware does not.
    #[default]
    Absent,
    /// The sum, in nanoseconds.
    Nanos(u64),
    /// A part could not be read, so the sum would be too low.
    Failed,
}

impl Reading {
    /// The sum, if it is known.
    pub fn nanos(self) -> Option<u64> {
        if let Self::Nanos(nanos) = self { Some(nanos) } else { None }
    }

    fn add(&mut self, part: Option<u64>) {
        *self = match (*self, part) {
            (Self::Failed, _) | (_, None) => Self::Failed,
            (sum, Some(part)) => Self::Nanos(sum.nanos().unwrap_or(0).saturating_add(part)),
        };
    }
}

impl Tables {
    /// The process that has this number in the run being read. Its definition may be yet to come.
    pub(super) fn process_id(&mut self, number: u32) -> ProcessId {
        let run = self.current_run();
        *self.numbers.processes.entry(number).or_insert_with(|| {
            self.processes.push(Process { run, ..Process::default() });
            ProcessId::at(self.processes.len() - 1)
        })
    }

    /// The name of a VM's process, or else of its run's program. It may be empty.
    pub fn program_of(&self, vm: VmId) -> &str {
        let name = self[vm].process.map(|process| &self[process].name);
        name.filter(|name| !name.is_empty()).unwrap_or(&self[self[vm].run].program)
    }

    fn process(&mut self, number: u32) -> &mut Process {
        let id = self.process_id(number);
        &mut self.processes[id.index()]
    }

    /// Takes in a record, if it is about a process.
    pub(super) fn follow_process(&mut self, record: &Record<'_>) {
        match *record {
            Record::Process(record::Process { process, parent, pid, folder, command, .. }) => {
                let parent = parent.map(|parent| self.process_id(parent));
                let known = self.process(process);
                (known.pid, known.parent, known.folder) = (pid, parent, text::name(folder.0));
                let arguments = command.0.split(|&byte| byte == 0);
                known.command =
                    arguments.filter(|_| !command.0.is_empty()).map(text::name).collect();
                known.name = name(&known.command).into();
            }
            Record::VmProcess(record::VmProcess { vm, process }) => {
                let (vm, process) = (self.vm(vm), self.process_id(process));
                self.vms[vm.index()].process = Some(process);
            }
            Record::ProcessEnd(end) => {
                let process = self.process(end.process);
                (process.ending, process.ended) = (Some(end.ending), Some(end.time));
            }
            Record::Unrecorded(more) => {
                let unrecorded = &mut self.process(more.process).unrecorded;
                *unrecorded = unrecorded.saturating_add(more.children);
            }
            Record::ThreadTime(time) => {
                let process = self.process(time.process);
                process.cpu.add(time.cpu);
                process.preempted.add(time.preempted);
                let run = process.run;
                self.runs[run.index()].cpu.add(time.cpu);
                self.runs[run.index()].preempted.add(time.preempted);
            }
            _ => {}
        }
    }
}
