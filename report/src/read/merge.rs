//! Joins recordings into one, whose runs each keep their own rate, or saves a window of them.

mod copy;
mod needs;

use std::io::{self, Read, Seek, Write};

use opscope_format::record::{Begin, Record, Segment};
use opscope_format::{Encoder, Scanner};

use super::Inputs;
use crate::{Error, Filter, Options};
use copy::Copying;
use needs::Marking;

/// How far into a capture that starts midway its run must repeat its beginning.
const BEGIN_WITHIN: usize = 16 << 20;

/// Appends the runs of `input` to a recording. Its sound packets are copied as they are, so what
/// is lost or cut in it shows in the result too; damaged bytes and log text are left behind.
pub fn append(input: impl Read, out: &mut dyn Write) -> Result<(), Error> {
    let mut packets = Scanner::new(input);
    let mut write = |bytes: &[u8]| out.write_all(bytes).map_err(Error::Write);
    write(&opening(&mut packets)?)?;
    while let Some(packet) = packets.next_packet()? {
        write(packet.bytes)?;
    }
    Ok(())
}

/// Saves the time that `filter` selects of `count` recordings as one, which gives the figures that
/// they give under that filter. Its other fields are ignored. `open` is as for
/// [`Profile::read_files`](crate::Profile::read_files), and must give the same bytes each time.
///
/// It returns the names of what the recordings have and a window cannot, such as `exact counts`.
pub fn save_window<F: Read + Seek>(
    count: usize,
    mut open: impl FnMut(usize) -> io::Result<F>,
    filter: &Filter,
    out: &mut dyn Write,
) -> Result<Vec<&'static str>, Error> {
    let Filter { from, to, last, .. } = filter.clone();
    let options =
        Options { filter: Filter { from, to, last, ..Filter::default() }, ..Options::default() };
    let files: &mut super::Files<'_> = &mut |index, read| read(&mut open(index)?);
    let mut inputs = Inputs { count, files, excerpts: Vec::new() };
    inputs.find_excerpts(&options)?;
    let mut marking = Marking::new(&options, inputs.select(&options)?);
    inputs.pass(&mut marking)?;
    let (needs, left_out) = marking.finish()?;
    let mut copying = Copying::new(&options, needs, out);
    inputs.pass(&mut copying)?;
    copying.finish().map_err(Error::Write)?;
    Ok(left_out)
}

/// The packets up to the first that says what the run is. A capture that starts midway gets a
/// beginning before them, or it would read as more of the run before it.
fn opening(packets: &mut Scanner<impl Read>) -> Result<Vec<u8>, Error> {
    let (mut held, mut scratch) = (Vec::new(), Vec::new());
    let (mut first_sequence, mut first_time, mut midway) = (None, None, false);
    while held.len() < BEGIN_WITHIN {
        let Some(packet) = packets.next_packet()? else { break };
        held.extend(packet.bytes);
        let sequence = *first_sequence.get_or_insert(packet.header.sequence);
        let mut payload = packet.payload(&mut scratch)?.unwrap_or_default();
        while let Ok(record) = Record::decode(&mut payload) {
            match record {
                Record::Begin(begin) if !begin.repeat && !midway => return Ok(held),
                Record::Begin(begin) => {
                    // Only packet 0 is a run's true beginning.
                    let before = if sequence > 1 { sequence - 1 } else { u16::MAX };
                    let mut opening = Encoder::midway(before);
                    let time = first_time.unwrap_or(begin.time);
                    opening.put(Begin { repeat: false, time, ..begin });
                    opening.flush();
                    return Ok([opening.take(), held].concat());
                }
                Record::Clock(clock) => first_time = first_time.or(Some(clock.time)),
                Record::Segment(Segment { number: 0, .. }) => continue,
                _ => {}
            }
            midway = true;
        }
    }
    Err(Error::NoBeginning)
}
