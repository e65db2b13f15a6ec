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
            reader.add(0, &mut input, None)?;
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

/// Some recordings, and the part of each that a filter needs.
struct Inputs<'a, 'f> {
    count: usize,
    files: &'a mut Files<'f>,
    /// One for each file, or none if all are read whole.
    excerpts: Vec<Excerpt>,
}

impl Inputs<'_, '_> {
    /// Passes each file with its index to `read`.
    fn each(
        &mut self,
        mut read: impl FnMut(usize, &mut dyn File, Option<&Excerpt>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        (0..self.count).try_for_each(|index| {
            (self.files)(index, &mut |file| read(index, file, self.excerpts.get(index)))
                .map_err(|cause| Error::InFile { index, cause: cause.into() })
        })
    }

    fn pass(&mut self, pass: &mut impl Pass) -> Result<(), Error> {
        self.each(|index, file, excerpt| pass.add_file(index, file, excerpt))
    }

    fn survey(&mut self, options: &Options) -> Result<Tables, Error> {
        let mut survey = Survey::new(options);
        self.pass(&mut survey).map(|()| survey.finish())
    }

    /// Narrows later passes to the parts that the filter's window needs, if those can be found without
    /// reading the rest.
    fn find_excerpts(&mut self, options: &Options) -> Result<(), Error> {
        let mut indexes = Vec::new();
        self.each(|_, file, _| Ok(Index::new(file).map(|index| indexes.extend(index))?))?;
        if indexes.len() < self.count {
            return Ok(());
        }
        self.excerpts = indexes.iter().map(Index::last_segment).collect();
        let tables = self.survey(options)?;
        self.excerpts = match Selection::of_time(&options.filter, &tables) {
            Ok(time) if tables.runs.len() == self.count => {
                (indexes.iter().zip(&tables.runs).enumerate())
                    .map(|(at, (index, run))| index.around(time.window(RunId::at(at)), run.end()))
                    .collect()
            }
            _ => Vec::new(),
        };
        Ok(())
    }

    /// What the filter selects. If it needs all of the recordings to tell, later passes read all too.
    fn select(&mut self, options: &Options) -> Result<Selection, Error> {
        // A name means the same in every window, and may be in the segments that are left out.
        if !self.excerpts.is_empty()
            && let Ok(selection) = self.survey(options).and_then(|it| Selection::new(options, &it))
            && selection.is_certain()
        {
            return Ok(selection);
        }
        self.excerpts.clear();
        Selection::new(options, &self.survey(options)?)
    }
}

fn read_files(count: usize, files: &mut Files<'_>, options: &Options) -> Result<Profile, Error> {
    let mut inputs = Inputs { count, files, excerpts: Vec::new() };
    // A GC trace needs its whole history, and the numbers of VMs depend on all of the files before.
    if count == 1 && options.filter.has_window() && !options.heap {
        inputs.find_excerpts(options)?;
    }
    let selection =
        if options.read_twice() { inputs.select(options)? } else { Selection::plain(options) };
    let mut reader = Reader::new(options, selection);
    inputs.pass(&mut reader)?;
    reader.finish()
}
