//! A ring hands over each item once or counts it as lost, whoever holds its ends.

use loom::thread;
use modelled::{Flags, Probe, Sample, Tick, Ticker};

use crate::{Plain, read_ticks, ring, shared};

fn tick(n: usize) -> Tick {
    let (sample, flags) = (Sample::from_word(n + 10), Flags(n as u32 + 20));
    Tick { sample, epoch: n + 30, flags, waiting: n == 1, missed: n, period: n + 40 }
}

/// Catches a relaxed store or load of the head.
#[test]
fn every_tick_is_read_whole_or_counted_as_lost() {
    loom::model(|| {
        let log = ring(8);
        let mut ticker = Ticker::new(shared(Probe::new()), log.producer().unwrap(), false);
        let mut reader = log.consumer().unwrap();
        let reading = thread::spawn(move || (read_ticks(&mut reader), reader.take_lost(), reader));
        (1..=3).for_each(|n| ticker.log(tick(n)));
        let (mut ticks, mut lost, mut reader) = reading.join().unwrap();
        ticks.extend(read_ticks(&mut reader));
        lost += reader.take_lost();

        assert!(ticks.iter().all(|&read| read == tick(read.missed)), "{ticks:?}");
        assert!(ticks.is_sorted_by(|a, b| a.period < b.period), "{ticks:?}");
        let read: usize = ticks.iter().map(|tick| 1 + tick.missed).sum();
        assert_eq!(read + lost, 2 + 3 + 4);
    });
}

/// Catches a relaxed store or load of the tail.
///
/// Loom never lets a load see a later store, so plain memory stands in for the word.
#[test]
fn a_word_is_read_before_it_is_written_again() {
    loom::model(|| {
        let (log, word) = (ring(1), Plain::shared());
        let (mut writer, mut reader) = (log.producer().unwrap(), log.consumer().unwrap());
        let writing = thread::spawn(move || {
            for value in 1..=2 {
                if let Some(mut grant) = writer.grant(1) {
                    word.set(value);
                    grant.put(value as usize);
                    grant.commit();
                }
            }
        });
        for _ in 0..2 {
            let mut message = reader.read();
            if let Some(value) = message.next() {
                assert_eq!(word.get() as usize, value);
            }
        }
        writing.join().unwrap();
    });
}

/// Catches a relaxed claim or release of a role.
#[test]
fn a_new_writer_goes_on_where_the_last_one_stopped() {
    loom::model(|| {
        let log = ring(2);
        let write = move |word| {
            let mut writer = log.producer()?;
            let mut grant = writer.grant(1).unwrap();
            grant.put(word);
            grant.commit();
            Some(word)
        };
        let other = thread::spawn(move || write(1));
        let mut written = Vec::from_iter(write(2));
        written.extend(other.join().unwrap());
        let mut read: Vec<usize> = log.consumer().unwrap().read().collect();
        read.sort_by(|a, b| b.cmp(a));
        assert!(!written.is_empty());
        assert_eq!(read, written);
    });
}

/// Catches a reader that keeps the count of reported losses to itself.
#[test]
fn a_new_reader_repeats_neither_words_nor_losses() {
    loom::model(|| {
        let log = ring(8);
        let mut ticker = Ticker::new(shared(Probe::new()), log.producer().unwrap(), false);
        (0..2).for_each(|_| ticker.log(tick(0)));
        let read = move || match log.consumer() {
            Some(mut reader) => read_ticks(&mut reader).len() + reader.take_lost(),
            None => 0,
        };
        let other = thread::spawn(read);
        assert_eq!(read() + other.join().unwrap(), 2);
    });
}
