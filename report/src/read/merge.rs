//! Joins recordings into one, whose runs each keep their own rate.

use std::io::{Read, Write};

use opscope_format::record::{Begin, Record, Segment};
use opscope_format::{Encoder, Scanner};

use crate::Error;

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
