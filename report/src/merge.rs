//! Joins recordings into one, whose runs each keep their own rate.

use std::io::{Read, Write};

use opscope_core::format::record::{Begin, Encode, Record};

use crate::Error;
use crate::frames::{self, Frames};

/// How far into a capture that starts midway its run must repeat its beginning.
const BEGIN_WITHIN: usize = 16 << 20;

/// Appends the runs of `input` to a recording. Its sound frames are copied as they are, so what
/// is lost or cut in it shows in the result too; damaged bytes and log text are left behind.
pub fn append(input: impl Read, out: &mut dyn Write) -> Result<(), Error> {
    let mut frames = Frames::new(input);
    let mut write = |bytes: &[u8]| out.write_all(bytes).map_err(Error::Write);
    write(&opening(&mut frames)?)?;
    while let Some(frame) = frames.next()? {
        write(frame.bytes)?;
    }
    Ok(())
}

/// The frames up to the first that says what the run is. A capture that starts midway gets a
/// beginning before them, or it would read as more of the run before it.
fn opening(frames: &mut Frames<impl Read>) -> Result<Vec<u8>, Error> {
    let (mut held, mut scratch) = (Vec::new(), Vec::new());
    let (mut first_sequence, mut first_time, mut midway) = (None, None, false);
    while held.len() < BEGIN_WITHIN {
        let Some(frame) = frames.next()? else { break };
        held.extend(frame.bytes);
        let sequence = *first_sequence.get_or_insert(frame.header.sequence);
        let mut payload = frame.payload(&mut scratch)?.unwrap_or_default();
        while let Ok(record) = Record::decode(&mut payload) {
            match record {
                Record::Begin(begin) if !begin.repeat && !midway => return Ok(held),
                Record::Begin(begin) => {
                    let (mut records, mut opening) = (Vec::new(), Vec::new());
                    let time = first_time.unwrap_or(begin.time);
                    Begin { repeat: false, time, ..begin }.encode(&mut records);
                    // Only frame 0 is a run's true beginning.
                    let before = if sequence > 1 { sequence - 1 } else { u16::MAX };
                    frames::write(&mut opening, before, false, &records);
                    opening.append(&mut held);
                    return Ok(opening);
                }
                Record::Clock(clock) => first_time = first_time.or(Some(clock.time)),
                _ => {}
            }
            midway = true;
        }
    }
    Err(Error::NoBeginning)
}
