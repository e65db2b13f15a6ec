//! The arguments of `lua`, and the variables that go with them.

use std::ffi::{CStr, CString, OsStr, OsString};
use std::io::{self, IsTerminal};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::{error, fmt};

use super::init;

/// What a `lua` command asks for.
#[derive(Debug, Default)]
pub struct CommandLine {
    /// Every argument, from the program's name on.
    pub(super) words: Vec<CString>,
    /// The script's place in `words`.
    pub(super) script: Option<usize>,
    /// What runs before the script, in order.
    pub(super) steps: Vec<Step>,
    pub(super) interactive: bool,
    pub(crate) version: bool,
    pub(super) ignore_environment: bool,
    /// Whether a script, `-e` or `-v` was given, without which standard input is run.
    pub(super) has_work: bool,
    /// The name that starts each message.
    pub(crate) program: CString,
    /// `package.path` and `package.cpath`, if they are not this Lua's own.
    pub(crate) search_paths: Option<[CString; 2]>,
}

/// Something that an option or a variable asks to run.
#[derive(Debug)]
pub(super) enum Step {
    Code(CString),
    InitCode { text: CString, name: &'static CStr },
    InitFile(CString),
    Require { global: CString, module: CString },
    Warnings,
}

/// Arguments that `lua` would refuse. It displays as the cause and the usage.
#[derive(Debug)]
pub struct UsageError {
    program: String,
    cause: String,
}

impl CommandLine {
    /// Reads `lua`'s arguments, the first of which is the name for its messages.
    ///
    /// An argument ends at its first zero byte, as it would in C.
    pub fn parse(arguments: impl IntoIterator<Item = OsString>) -> Result<Self, UsageError> {
        let words: Vec<_> = arguments.into_iter().map(|word| c_string(&word.into_vec())).collect();
        let mut parsed = Self::default();
        let outcome = parsed.read_options(&words);
        let name = words.first().filter(|name| !name.is_empty());
        parsed.program = name.map_or(c"lua", |name| name).into();
        parsed.words = words;
        if let Err(cause) = outcome {
            let program = parsed.program.to_string_lossy().into_owned();
            return Err(UsageError { program, cause });
        }
        parsed.has_work |= parsed.version || parsed.script.is_some();
        if !parsed.ignore_environment {
            parsed.steps.splice(..0, initialisation());
        }
        Ok(parsed)
    }

    fn read_options(&mut self, words: &[CString]) -> Result<(), String> {
        let mut rest = words.iter().map(|word| word.to_bytes()).enumerate().skip(1);
        while let Some((index, word)) = rest.next() {
            match word {
                b"--" => {
                    self.script = rest.next().map(|(index, _)| index);
                    break;
                }
                b"-E" => self.ignore_environment = true,
                b"-W" => self.steps.push(Step::Warnings),
                b"-v" => self.version = true,
                b"-i" => (self.interactive, self.version) = (true, true),
                [b'-', letter @ (b'e' | b'l'), attached @ ..] => {
                    let value = match attached {
                        [] => rest.next().map(|(_, value)| value).filter(|v| !v.starts_with(b"-")),
                        _ => Some(attached),
                    };
                    let value = value.ok_or(format!("'{}' needs argument", word.escape_ascii()))?;
                    self.has_work |= *letter == b'e';
                    self.steps.push(match letter {
                        b'e' => Step::Code(c_string(value)),
                        _ => require(value),
                    });
                }
                [b'-', _, ..] => {
                    return Err(format!("unrecognized option '{}'", word.escape_ascii()));
                }
                _ => {
                    self.script = Some(index);
                    break;
                }
            }
        }
        Ok(())
    }

    /// The script's file, if it has one.
    pub fn script(&self) -> Option<&Path> {
        Some(OsStr::from_bytes(self.script_path(self.script?)?.to_bytes()).as_ref())
    }

    /// Whether an option or `LUA_INIT` has something to do before the script.
    pub fn has_steps(&self) -> bool {
        !self.steps.is_empty()
    }

    /// Whether it ends in the interactive loop.
    pub fn is_interactive(&self) -> bool {
        self.interactive || !self.has_work && io::stdin().is_terminal()
    }

    /// Whether `-E` was given.
    pub fn ignores_environment(&self) -> bool {
        self.ignore_environment
    }

    /// Puts `path` at the lowest index of `arg`, where a script looks for an interpreter to start.
    /// Messages keep the earlier name.
    pub fn with_interpreter(mut self, path: &Path) -> Self {
        if let Some(first) = self.words.first_mut() {
            *first = c_string(path.as_os_str().as_bytes());
        }
        self
    }

    /// The path of the script at `index`, or `None` for standard input.
    pub(super) fn script_path(&self, index: usize) -> Option<&CStr> {
        let path = self.words[index].as_c_str();
        (path != c"-" || self.words[index - 1].as_c_str() == c"--").then_some(path)
    }
}

/// `-l global=module`, or `-l module`, whose global leaves out a version such as `-2`.
fn require(value: &[u8]) -> Step {
    let find = |mark| value.iter().position(|&byte| byte == mark);
    let (global, module) = match find(b'=') {
        Some(at) => (&value[..at], &value[at + 1..]),
        None => (&value[..find(b'-').unwrap_or(value.len())], value),
    };
    Step::Require { global: c_string(global), module: c_string(module) }
}

fn initialisation() -> Option<Step> {
    let (value, name) = init::of_user()?;
    Some(match value.as_bytes() {
        [b'@', path @ ..] => Step::InitFile(c_string(path)),
        text => Step::InitCode { text: c_string(text), name },
    })
}

fn c_string(bytes: &[u8]) -> CString {
    CString::new(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).unwrap_or_default()
}

impl fmt::Display for UsageError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { program, cause } = self;
        write!(
            formatter,
            "{program}: {cause}
usage: {program} [options] [script [args]]
  -e CODE           run CODE
  -l [NAME=]MODULE  require MODULE, and keep it in a global
  -i                read commands after the script
  -v                print Lua's version
  -E                ignore LUA_INIT, LUA_PATH and LUA_CPATH
  -W                turn warnings on
  --                take the next argument as the script
  -                 run standard input as the script"
        )
    }
}

impl error::Error for UsageError {}
