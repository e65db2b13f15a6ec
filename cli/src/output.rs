//! Where a command's result goes: the terminal, or a file that appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, Result, bail};
use opscope_report::page::Page;
use opscope_report::{Profile, Topic};

use crate::input::{name, names};

/// Whether a stream takes colours, by its kind and by `NO_COLOR` and `CLICOLOR_FORCE`.
pub fn has_color(stream: &impl anstream::stream::RawStream) -> bool {
    AutoStream::choice(stream) != ColorChoice::Never
}

/// Whether `error` only means that the reader of our output has seen enough.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

/// Writes to standard output.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    buffered(io::stdout().lock(), |out| Ok(write(out)?)).context("cannot write to standard output")
}

/// Writes a text view to standard output.
pub fn show(write: impl FnOnce(&mut Page<'_>) -> io::Result<()>) -> Result<()> {
    print(|out| write(&mut Page::new(out, has_color(&io::stdout()))))
}

/// Tells on standard error how a recording falls short, for a view that does not say so itself.
pub fn warn(paths: &[PathBuf], profile: &Profile, topics: &[Topic]) {
    for caveat in profile.caveats_about(topics) {
        let _ = writeln!(io::stderr(), "opscope: {}: {caveat}", names(paths));
    }
}

fn buffered(out: impl Write, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, out);
    write(&mut out)?;
    Ok(out.flush()?)
}

/// What a command writes, which decides what it may replace.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    /// A recording, which replaces nothing but an earlier one, and keeps that as `.old`.
    Recording,
    /// Anything else, which never replaces a recording.
    Export,
}

/// A checked output path.
pub struct Output {
    path: PathBuf,
    content: Content,
}

impl Output {
    /// Checks that writing to `path` loses nothing. `-` is standard output; `%p` is the process id.
    pub fn new(path: &Path, content: Content, inputs: &[PathBuf]) -> Result<Self> {
        // Where standard output is a file, its name under `/dev` must not get that file replaced.
        let path =
            opscope_std::expand_path(if path == "/dev/stdout" { Path::new("-") } else { path });
        let is_input = |path: &Path| {
            let real = fs::canonicalize(path).ok();
            real.is_some() && inputs.iter().any(|input| fs::canonicalize(input).ok() == real)
        };
        let real = fs::canonicalize(&path).unwrap_or_default();
        let refusal = match content {
            _ if path == Path::new("-") || !real.is_file() => return Ok(Self { path, content }),
            _ if is_input(&real) => "it is an input",
            Content::Export if is_recording(&real)? => "it holds a recording",
            Content::Recording if is_input(&real.with_added_extension("old")) => {
                "what is there would be kept as .old, which is an input"
            }
            _ => return Ok(Self { path, content }),
        };
        bail!("will not write to {}: {refusal}", name(&path))
    }

    /// Writes the output. A new file is for its owner alone, since it may hold source.
    pub fn write(&self, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        if self.path == Path::new("-") {
            return buffered(io::stdout().lock(), write);
        }
        let failure = || format!("cannot write {}", name(&self.path));
        // A device or a pipe is written to, not replaced.
        if fs::metadata(&self.path).is_ok_and(|metadata| !metadata.is_file()) {
            return buffered(File::create(&self.path).with_context(failure)?, write);
        }
        let path = fs::canonicalize(&self.path).unwrap_or_else(|_| self.path.clone());
        let folder = path.parent().unwrap_or(Path::new("."));
        let draft = tempfile::NamedTempFile::new_in(folder)
            .map_err(|error| io::Error::from(error.kind()))
            .with_context(failure)?;
        buffered(draft.as_file(), write)?;
        if self.content == Content::Recording {
            // This applies the recorder's rules to what is there, and leaves an empty file.
            opscope_std::create_file(&path)?;
        }
        draft.persist(&path).map_err(|failed| failed.error).with_context(failure)?;
        Ok(())
    }
}

/// Whether a file starts as a recording does.
pub fn is_recording(path: &Path) -> Result<bool> {
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(4).read_to_end(&mut start));
    read.with_context(|| format!("cannot tell what {} holds", name(path)))?;
    Ok(start == opscope_format::packet::MAGIC)
}
