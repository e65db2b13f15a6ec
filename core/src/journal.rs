//! A list in shared memory that one writer adds to and removes from, while one reader follows it.
//!
//! The list is both a state and its history. A reader that starts late finds all that is alive,
//! and one that has caught up finds each change at the end. To remove an item, the writer appends a
//! second link that tells of its *death*. The reader counts the deaths that it has finished with,
//! and only then does the writer take both links out and use their memory again. So the reader can
//! go on reading a dead item for as long as it needs, and neither side ever waits for the other.
//!
//! Links are named by numbers, which the caller turns into links with a function that checks them.
//! Number 0 is the start of the list.

use crate::sync::{AtomicU32, Ordering};

/// A place in a [`Journal`].
#[derive(Debug, Default)]
#[repr(C)]
pub struct Link {
    next: AtomicU32,
    /// For the writer alone.
    previous: AtomicU32,
}

/// The shared words of a list. All bits zero is an empty one.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Journal {
    start: Link,
    /// How many deaths the reader has finished with. It wraps.
    acknowledged: AtomicU32,
}

impl Journal {
    fn link<'a>(
        &'a self,
        number: u32,
        links: impl Fn(u32) -> Option<&'a Link>,
    ) -> Option<&'a Link> {
        if number == 0 { Some(&self.start) } else { links(number) }
    }
}

/// The writer's own state.
#[derive(Clone, Copy, Debug, Default)]
pub struct Writer {
    last: u32,
    /// How many of the acknowledged deaths it has acted on.
    reclaimed: u32,
}

impl Writer {
    /// Adds the link `number` at the end.
    #[inline]
    pub fn append<'a>(
        &mut self,
        journal: &'a Journal,
        links: impl Fn(u32) -> Option<&'a Link>,
        number: u32,
    ) {
        let (Some(last), Some(new)) = (journal.link(self.last, &links), links(number)) else {
            return;
        };
        new.next.store(0, Ordering::Relaxed);
        new.previous.store(core::mem::replace(&mut self.last, number), Ordering::Relaxed);
        // Release: a reader that finds the link sees its item.
        last.next.store(number, Ordering::Release);
    }

    /// Takes a link out. With a reader, it must belong to an item whose death is acknowledged.
    #[inline]
    pub fn remove<'a>(
        &mut self,
        journal: &'a Journal,
        links: impl Fn(u32) -> Option<&'a Link>,
        number: u32,
    ) {
        let Some(link) = links(number) else { return };
        let (previous, next) =
            (link.previous.load(Ordering::Relaxed), link.next.load(Ordering::Relaxed));
        if let Some(previous) = journal.link(previous, &links) {
            previous.next.store(next, Ordering::Relaxed);
        }
        match links(next).filter(|_| next != 0) {
            Some(next) => next.previous.store(previous, Ordering::Relaxed),
            None => self.last = previous,
        }
    }

    /// How many more deaths, oldest first, the reader has acknowledged since the last call.
    #[inline]
    pub fn take_acknowledged(&mut self, journal: &Journal) -> u32 {
        // Acquire: the reader has finished with those items before their memory is used again.
        let acknowledged = journal.acknowledged.load(Ordering::Acquire);
        acknowledged.wrapping_sub(core::mem::replace(&mut self.reclaimed, acknowledged))
    }

    /// Starts counting acknowledgements anew, for a reader that has come through the [`Gate`]. That one
    /// meets the deaths that are still in the list too.
    pub fn meet_reader(&mut self) {
        self.reclaimed = 0;
    }

    /// Prepares for a new reader. The list must hold no death, and have no reader now.
    pub fn restart(&mut self, journal: &Journal) {
        self.reclaimed = 0;
        journal.acknowledged.store(0, Ordering::Relaxed);
    }
}

/// A reader's place in a list. The default is its start.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reader {
    at: u32,
    deaths: u32,
    at_death: bool,
}

impl Reader {
    /// Moves on to the next link, if there is one yet, and returns its number.
    #[inline]
    pub fn next<'a>(
        &mut self,
        journal: &'a Journal,
        links: impl Fn(u32) -> Option<&'a Link>,
        is_death: impl FnOnce(u32) -> bool,
    ) -> Option<u32> {
        // Acquire: pairs with `Writer::append`.
        let next = journal.link(self.at, links)?.next.load(Ordering::Acquire);
        if next == 0 {
            return None;
        }
        (self.at, self.at_death) = (next, is_death(next));
        self.deaths = self.deaths.wrapping_add(u32::from(self.at_death));
        Some(next)
    }

    /// Tells the writer that the reader has finished with all deaths but the `latest`.
    ///
    /// A death that is the last link read stays too, since the next link is found through it.
    pub fn acknowledge(&self, journal: &Journal, latest: u32) {
        let kept = latest.max(u32::from(self.at_death));
        // Release: pairs with `Writer::take_acknowledged`.
        journal.acknowledged.store(self.deaths.wrapping_sub(kept), Ordering::Release);
    }
}

/// Lets a reader start on journals at any time, without the help of their writer.
///
/// A writer that has no reader takes links out at once, so a reader cannot just begin. The writer
/// therefore shuts the gate while it works, and learns then of any reader that has entered. Only a
/// reader ever waits. All bits zero is an open gate that nobody has entered.
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct Gate(AtomicU32);

#[cfg(target_has_atomic = "32")]
impl Gate {
    const SHUT: u32 = 1;
    const READER: u32 = 2;

    /// For the writer: shuts it, and returns a number that changes with each reader that has entered.
    #[inline]
    pub fn shut(&self) -> u32 {
        // Acquire: the writer finds that reader's acknowledgements, and not those of the one before.
        self.0.fetch_or(Self::SHUT, Ordering::Acquire) & !Self::SHUT
    }

    /// For the writer: opens it again.
    #[inline]
    pub fn open(&self) {
        // Release: a reader that enters later finds no link that has been taken out.
        self.0.fetch_and(!Self::SHUT, Ordering::Release);
    }

    /// Makes the caller the reader of `journals` from their start, unless the gate is shut. Any earlier
    /// reader must have finished.
    pub fn enter(&self, journals: [&Journal; 2]) -> bool {
        journals.iter().for_each(|journal| journal.acknowledged.store(0, Ordering::Relaxed));
        let open = self.0.load(Ordering::Relaxed) & !Self::SHUT;
        let entered = open.wrapping_add(Self::READER);
        // AcqRel: pairs with `Gate::open`, and with `Gate::shut`.
        self.0.compare_exchange(open, entered, Ordering::AcqRel, Ordering::Relaxed).is_ok()
    }
}

/// What a recording asks of the VMs, and a serial number by which they notice that it has changed.
/// All bits zero asks for nothing.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Settings {
    serial: AtomicU32,
    bits: AtomicU32,
}

impl Settings {
    /// Sets the bits under a new serial number. One thread at a time may.
    pub fn change(&self, bits: u32) {
        self.bits.store(bits, Ordering::Relaxed);
        // Release: a VM that sees the number sees the bits, and all else that was set up before.
        self.serial.store(self.serial().wrapping_add(1), Ordering::Release);
    }

    /// The serial number: one load, to compare with the last that [`Settings::read`] gave.
    #[inline]
    pub fn serial(&self) -> u32 {
        self.serial.load(Ordering::Relaxed)
    }

    /// The serial number, and bits that are no older than it.
    pub fn read(&self) -> (u32, u32) {
        // Acquire: pairs with `Settings::change`.
        let serial = self.serial.load(Ordering::Acquire);
        (serial, self.bits.load(Ordering::Relaxed))
    }
}

/// A number that tells its reader that something is ready, such as the place of a new ring. All
/// bits zero is 0.
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct Published(AtomicU32);

impl Published {
    /// Sets the number.
    pub fn set(&self, number: u32) {
        // Release: whoever gets the number sees what it stands for.
        self.0.store(number, Ordering::Release);
    }

    /// The number.
    #[inline]
    pub fn get(&self) -> u32 {
        // Acquire: pairs with `Published::set`.
        self.0.load(Ordering::Acquire)
    }
}
