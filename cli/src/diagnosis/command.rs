//! Works out which program a command runs, through `PATH`, `#!` lines, `env` and shells.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use opscope_lua::standalone::init;

use super::{Program, binary};
use crate::drop_in::VARIABLES;

/// Linux follows four `#!` lines, and each may name `env`.
const MOST_STEPS: usize = 10;
const SHELLS: [&str; 6] = ["sh", "dash", "bash", "ksh", "zsh", "busybox"];

pub fn resolve(command: &[OsString]) -> Option<Program> {
    let mut program = Program { words: command.to_vec(), ..Program::default() };
    for _ in 0..MOST_STEPS {
        let path = which::which(program.words.first()?).ok()?;
        if let Some(interpreter) = shebang(&binary::head(&path).unwrap_or_default()) {
            program.words.splice(..1, interpreter.into_iter().chain([path.into()]));
        } else if path.ends_with("env") {
            skip_env(&mut program)?;
        } else {
            program.executable = path.canonicalize().ok()?;
            return Some(program);
        }
    }
    None
}

/// The Lua interpreters in the text that `program` runs, if it is a shell.
pub fn named_by_shell(program: &Program) -> Vec<Program> {
    let is_shell = SHELLS.iter().any(|shell| program.executable.ends_with(shell));
    let mut operands = program.words.iter().skip(1).filter(|it| !it.as_bytes().starts_with(b"-"));
    let Some(operand) = operands.next().filter(|_| is_shell) else { return Vec::new() };
    let text = binary::head(operand.as_ref()).unwrap_or_else(|| operand.as_bytes().into());
    let is_lua = |word: &str| init::is_interpreter(Path::new(word)) || word.ends_with("luajit");
    let text = String::from_utf8_lossy(&text);
    let code = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let commands = code.flat_map(|line| line.split([';', '&', '|', '(', ')', '`']));
    let interpreter = |command: &str| {
        let words = command.split_whitespace().map(|word| word.trim_matches(['"', '\'']));
        resolve(&words.skip_while(|word| !is_lua(word)).map(OsString::from).collect::<Vec<_>>())
    };
    commands.filter_map(interpreter).collect()
}

/// The words of a `#!` line. The kernel passes all after the first as one, which `env -S` splits.
fn shebang(head: &[u8]) -> Option<Vec<OsString>> {
    let line = head.strip_prefix(b"#!")?.split(|&byte| byte == b'\n').next()?;
    let words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    Some(words.map(|word| OsStr::from_bytes(word).into()).collect())
}

/// Takes `env` and its options off the front. An option that changes which file a name means gives
/// `None`.
fn skip_env(program: &mut Program) -> Option<()> {
    let mut words = std::mem::take(&mut program.words).into_iter().skip(1).peekable();
    let is_for_env =
        |word: &OsString| word.as_bytes().starts_with(b"-") || word.as_bytes().contains(&b'=');
    while let Some(word) = words.next_if(is_for_env) {
        let word = word.to_string_lossy();
        let changed = match word.split_once('=') {
            Some(("PATH" | "--chdir", _)) => return None,
            Some(("--unset", name)) => name.to_owned(),
            Some((name, _)) => name.to_owned(),
            None => match &*word {
                "-" | "-i" | "--ignore-environment" => {
                    program.lost = VARIABLES.to_vec();
                    continue;
                }
                "-S" | "--" => continue,
                "-u" | "--unset" => words.next()?.to_string_lossy().into(),
                other => other.strip_prefix("-u")?.to_owned(),
            },
        };
        program.lost.extend(VARIABLES.iter().filter(|&&name| name == changed));
    }
    program.words = words.collect();
    Some(())
}
