//! Reads recordings into a [`Profile`], packet by packet and run by run.
//!
//! Some filters depend on names and times that only the whole recording tells. It is then read twice,
//! first for those alone.

mod backlog;
mod index;
mod join;
pub mod merge;
mod reader;
mod refusals;
mod sampling;
mod shared;
mod tallies;

use std::io::{self, Cursor, Read, Seek};

use crate::model::selection::Selection;
use crate::model::tables::{RunId, Tables};
use crate::{Error, Options, Profile};
use index::{Index, Tail};
use reader::{Pass, Reader, Survey};

impl Profile {
    /// Reads a recording to its end. `input` needs no buffer of its own.
    ///
    /// If the options [read it twice](Options::read_twice), all of it is held in memory meanwhile,
    /// which [`Profile::read_files`] avoids.
    pub fn read(mut input: impl Read, options: &Options) -> Result<Self, Error> {
        if !options.read_twice() {
            let mut reader = Reader::new(options, Selection::plain(options));
            reader.add(&mut input, None)?;
            return reader.finish();
        }
        let mut bytes = Vec::new();
        input.read_to_end(&mut bytes)?;
        Self::read_files(1, |_| Ok(Cursor::new(&bytes)), options).map_err(|error| match error {
            Error::InFile { cause, .. } => *cause,
            error => error,
        })
    }

    /// Reads `count` recordings as one that has all their runs.
    ///
    /// `open` gives the recording with an index, from its start. Unless the options
    /// [read it twice](Options::read_twice), it is called once for each, and nothing seeks.
    pub fn read_files<F: Read + Seek>(
        count: usize,
        mut open: impl FnMut(usize) -> io::Result<F>,
        options: &Options,
    ) -> Result<Self, Error> {
        read_files(count, &mut |index, read| read(&mut open(index)?), options)
    }
}

trait File: Read + Seek {}

impl<F: Read + Seek> File for F {}

/// Opens the recording with an index, and passes it to a function.
type Files<'a> =
    dyn FnMut(usize, &mut dyn FnMut(&mut dyn File) -> Result<(), Error>) -> Result<(), Error> + 'a;

fn read_files(count: usize, files: &mut Files<'_>, options: &Options) -> Result<Profile, Error> {
    let mut each = |read: &mut dyn FnMut(&mut dyn File) -> Result<(), Error>| {
        (0..count).try_for_each(|index| {
            files(index, read).map_err(|cause| Error::InFile { index, cause: cause.into() })
        })
    };
    let (mut tail, mut selection) = (None, Selection::plain(options));
    if options.read_twice() {
        let mut survey = Survey::new(options);
        each(&mut |file| {
            tail = if count == 1 { needed_tail(file, options)? } else { None };
            index::read(file, tail.as_ref(), |input, start| survey.add(input, start))
        })?;
        selection = Selection::new(options, &survey.finish())?;
    }
    let mut reader = Reader::new(options, selection);
    each(&mut |file| index::read(file, tail.as_ref(), |input, start| reader.add(input, start)))?;
    reader.finish()
}

/// The part of a long run that a window needs, if that can be found without reading the rest. A GC
/// trace needs its whole history.
fn needed_tail(file: &mut dyn File, options: &Options) -> Result<Option<Tail>, Error> {
    let filter = &options.filter;
    if options.heap || filter.from.is_none() && filter.last.is_none() {
        return Ok(None);
    }
    let index = Index::new(file)?;
    file.rewind()?;
    let Some(index) = index else { return Ok(None) };
    let mut survey = Survey::new(options);
    index::read(file, Some(&index.last_segment()), |input, start| survey.add(input, start))?;
    file.rewind()?;
    let end: Tables = survey.finish();
    let from = Selection::of_time(filter, &end).ok().map(|it| it.window(RunId::at(0)).from);
    Ok(from.filter(|_| end.runs.len() == 1).and_then(|from| index.tail_from(from)))
}
