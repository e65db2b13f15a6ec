//! Reads the same recording more than once, also if it comes from a pipe or is still growing.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};

use anyhow::{Context, Result};
use opscope_report::{Options, Profile};

use crate::input::{self, Input};

/// The bytes that the first reading saw.
#[derive(Default)]
pub struct Replay {
    /// The recording itself, or a copy of what came through a pipe.
    file: Option<File>,
    length: u64,
}

impl Replay {
    /// Reads the recording, for the VM that was asked for.
    pub fn first(&mut self, input: &Input, options: Options) -> Result<Profile> {
        let path = &input.file;
        let source = input::open(path)?;
        let is_file = path != "-" && fs::metadata(path).is_ok_and(|it| it.is_file());
        let file = if is_file { File::open(path) } else { tempfile::tempfile() };
        let file = self.file.insert(file.context("cannot keep the recording to read it again")?);
        let seen = Seen { source, copy: (!is_file).then_some(file), length: &mut self.length };
        Profile::read(seen, &Options { vm: input.vm.clone(), ..options })
            .with_context(|| input::name(path))
    }

    /// Reads what [`Replay::first`] did.
    pub fn again(&mut self, options: &Options) -> Result<Profile> {
        let file = self.file.as_mut().context("the recording has not been read")?;
        file.rewind()?;
        Ok(Profile::read(file.take(self.length), options)?)
    }
}

struct Seen<'a, R> {
    source: R,
    copy: Option<&'a mut File>,
    length: &'a mut u64,
}

impl<R: Read> Read for Seen<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(buffer)?;
        *self.length += length as u64;
        if let Some(copy) = &mut self.copy {
            copy.write_all(&buffer[..length])?;
        }
        Ok(length)
    }
}
