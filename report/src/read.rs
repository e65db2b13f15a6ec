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
use crate::model::tables::RunId;
use crate::{Error, Options, Profile};
use index::{Excerpt, Index};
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
    let (mut excerpt, mut selection) = (None, Selection::plain(options));
    if options.read_twice() {
        // A GC trace needs its whole history.
        if count == 1 && options.filter.has_window() && !options.heap {
            each(&mut |file| find_excerpt(file, options).map(|found| excerpt = found))?;
        }
        let mut survey = |excerpt: Option<&Excerpt>| {
            let mut survey = Survey::new(options);
            each(&mut |file| survey.add_file(file, excerpt))?;
            Selection::new(options, &survey.finish())
        };
        // A name means the same in every window, and may be in the segments that are left out.
        let in_excerpt = excerpt.as_ref().and_then(|it| survey(Some(it)).ok());
        selection = match in_excerpt.filter(Selection::is_certain) {
            Some(selection) => selection,
            None => {
                excerpt = None;
                survey(None)?
            }
        };
    }
    let mut reader = Reader::new(options, selection);
    each(&mut |file| reader.add_file(file, excerpt.as_ref()))?;
    reader.finish()
}

/// The part of a file that the filter's window needs, if that can be found without reading the rest.
fn find_excerpt(file: &mut dyn File, options: &Options) -> Result<Option<Excerpt>, Error> {
    let Some(index) = Index::new(file)? else { return Ok(None) };
    let mut survey = Survey::new(options);
    survey.add_file(file, Some(&index.last_segment()))?;
    let tables = survey.finish();
    let ([run], Ok(time)) = (&tables.runs[..], Selection::of_time(&options.filter, &tables)) else {
        return Ok(None);
    };
    Ok(Some(index.around(time.window(RunId::at(0)), run.end())))
}
