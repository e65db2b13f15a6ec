//! A journal's reader sees whole items, and the writer uses an item's memory again only after that.

use loom::thread;
use modelled::journal::{Gate, Journal, Link, Published, Reader, Settings, Writer};

use crate::{Plain, shared};

/// Two items. Item `n` is born as link `2 * n + 1`, and dies as the link after that.
struct Memory {
    journal: Journal,
    links: [Link; 4],
    items: [&'static Plain; 2],
}

impl Memory {
    fn new() -> &'static Self {
        let (journal, links) = Default::default();
        shared(Self { journal, links, items: [Plain::shared(), Plain::shared()] })
    }

    fn link(&self, number: u32) -> Option<&Link> {
        self.links.get((number as usize).checked_sub(1)?)
    }

    fn append(&self, writer: &mut Writer, number: u32) {
        writer.append(&self.journal, |number| self.link(number), number);
    }

    /// Reads all links so far, and the item of each.
    fn read(&self, reader: &mut Reader) -> Vec<(u32, u32)> {
        let next =
            || reader.next(&self.journal, |number| self.link(number), |number| number % 2 == 0);
        std::iter::from_fn(next)
            .map(|link| (link, self.items[(link as usize - 1) / 2].get()))
            .collect()
    }
}

/// Catches a relaxed store or load of a link.
#[test]
fn a_reader_finds_whole_items_in_order() {
    loom::model(|| {
        let memory = Memory::new();
        let writer = thread::spawn(move || {
            let mut writer = Writer::default();
            for (item, link) in [(0, 1), (1, 3)] {
                memory.items[item].set(10 * link);
                memory.append(&mut writer, link);
            }
        });
        let reader = thread::spawn(move || memory.read(&mut Reader::default()));
        assert!([(1, 10), (3, 30)].starts_with(&reader.join().unwrap()));
        writer.join().unwrap();
    });
}

/// Catches a relaxed store or load of the acknowledgement, and an acknowledgement of the death
/// through which the reader has yet to find the next link.
#[test]
fn an_item_is_used_again_only_after_the_reader_has_left_it() {
    loom::model(|| {
        let (memory, mut writer) = (Memory::new(), Writer::default());
        memory.items[0].set(10);
        memory.append(&mut writer, 1);
        memory.append(&mut writer, 2);
        let reader = thread::spawn(move || {
            let (mut reader, mut seen) = (Reader::default(), Vec::new());
            for _ in 0..2 {
                seen.extend(memory.read(&mut reader));
                reader.acknowledge(&memory.journal, 0);
            }
            (reader, seen)
        });
        let mut expected = vec![(1, 10), (2, 10), (3, 30)];
        let mut reuse = |writer: &mut Writer| {
            if writer.take_acknowledged(&memory.journal) == 1 {
                [2, 1]
                    .into_iter()
                    .for_each(|link| writer.remove(&memory.journal, |it| memory.link(it), link));
                memory.items[0].set(11);
                memory.append(writer, 1);
                expected.push((1, 11));
            }
        };
        reuse(&mut writer);
        memory.items[1].set(30);
        memory.append(&mut writer, 3);
        thread::yield_now();
        reuse(&mut writer);
        let (mut reader, mut seen) = reader.join().unwrap();
        seen.extend(memory.read(&mut reader));
        assert_eq!(seen, expected);
        // A reader that starts late finds the entries that have not been taken out.
        let alive = if expected.len() == 4 { &expected[2..] } else { &expected[..] };
        assert_eq!(memory.read(&mut Reader::default()), alive);
    });
}

/// Catches a relaxed access to the gate, from either side.
#[test]
fn a_reader_that_enters_unannounced_meets_no_item_that_is_being_used_again() {
    for has_had_reader in [false, true] {
        loom::model(move || {
            let (memory, gate, mut writer) =
                (Memory::new(), shared(Gate::default()), Writer::default());
            memory.items[0].set(10);
            memory.items[1].set(30);
            [1, 2, 3].into_iter().for_each(|link| memory.append(&mut writer, link));
            if has_had_reader {
                // It has acknowledged the death, and the writer has yet to act on that.
                let mut earlier = Reader::default();
                memory.read(&mut earlier);
                earlier.acknowledge(&memory.journal, 0);
            }
            let writer = thread::spawn(move || {
                let has_reader = gate.shut() != 0;
                if has_reader {
                    writer.meet_reader();
                }
                if !has_reader || writer.take_acknowledged(&memory.journal) != 0 {
                    [2, 1].into_iter().for_each(|link| {
                        writer.remove(&memory.journal, |it| memory.link(it), link)
                    });
                    memory.items[0].set(11);
                }
                gate.open();
            });
            let reader = thread::spawn(move || {
                if gate.enter([&memory.journal, &Journal::default()]) {
                    let seen = memory.read(&mut Reader::default());
                    assert!(seen == [(1, 10), (2, 10), (3, 30)] || seen == [(3, 30)], "{seen:?}");
                }
            });
            [writer, reader].into_iter().for_each(|thread| thread.join().unwrap());
        });
    }
}

/// Catches a relaxed store or load of the serial number.
#[test]
fn a_vm_that_notices_new_settings_sees_what_was_set_up_for_them() {
    loom::model(|| {
        let (settings, began) = (shared(Settings::default()), Plain::shared());
        let controller = thread::spawn(|| {
            began.set(7);
            settings.change(5);
        });
        let vm = thread::spawn(|| {
            if let (1, bits) = settings.read() {
                assert_eq!((bits, began.get()), (5, 7));
            }
        });
        [controller, vm].into_iter().for_each(|thread| thread.join().unwrap());
    });
}

/// Catches a relaxed store or load of a published number.
#[test]
fn whoever_gets_a_published_number_sees_what_it_stands_for() {
    loom::model(|| {
        let (place, ring) = (shared(Published::default()), Plain::shared());
        let maker = thread::spawn(|| {
            ring.set(7);
            place.set(64);
        });
        let user = thread::spawn(|| assert!(place.get() == 0 || ring.get() == 7));
        [maker, user].into_iter().for_each(|thread| thread.join().unwrap());
    });
}
