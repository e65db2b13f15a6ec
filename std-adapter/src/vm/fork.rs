//! What `fork` does to a profiler.
//!
//! A child has none of its parent's other threads, so a lock that one of them held would stay held
//! for ever. The parent therefore takes all locks first.
//!
//! A private region is copied with the rest of the process. The recorder's threads are not, so the
//! child is not recorded, and the parent's recording says so.
//!
//! A shared region is not copied, so the parent copies its entries before it forks. The child puts
//! new pages at the same addresses, restores the entries, and hands that region to the recorder.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::{MutexGuard, Once};

use opscope_core::Sample;

#[cfg(target_os = "linux")]
use super::inheritance::Inheritance;
use super::registry::{Control, REGISTRIES, Registry};
use super::shard::Locked;
use crate::region::SHARDS;
use crate::region::layout::{Seat, WalkRing};
use crate::system::{self, hold};

/// What the forking thread holds from before the fork until after it.
struct Prepared {
    registries: Vec<Frozen>,
    thread: u32,
    _list: MutexGuard<'static, Vec<&'static Registry>>,
}

/// A registry that nothing else can change.
struct Frozen {
    registry: &'static Registry,
    shards: [Locked; SHARDS],
    control: MutexGuard<'static, Control>,
    #[cfg(target_os = "linux")]
    inheritance: Option<Inheritance>,
}

thread_local! {
    // Without a destructor it stays usable while the thread exits.
    static PREPARED: Cell<Option<ManuallyDrop<Prepared>>> = const { Cell::new(None) };
}

/// Installs the handlers, once.
pub(crate) fn watch() {
    static ONCE: Once = Once::new();
    // SAFETY: the handlers live as long as the program, and do not unwind.
    ONCE.call_once(|| unsafe {
        _ = libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child))
    });
}

extern "C" fn before() {
    let list = hold(&REGISTRIES);
    let freeze = |&registry: &&'static Registry| {
        let control = hold(&registry.control);
        let shards = registry.lock_all();
        Frozen {
            #[cfg(target_os = "linux")]
            inheritance: Inheritance::new(registry, &control, &shards),
            registry,
            shards,
            control,
        }
    };
    let registries = list.iter().map(freeze).collect();
    PREPARED.set(Some(ManuallyDrop::new(Prepared {
        registries,
        thread: system::thread_id(),
        _list: list,
    })));
}

extern "C" fn in_parent() {
    let Some(prepared) = PREPARED.take().map(ManuallyDrop::into_inner) else { return };
    for frozen in &prepared.registries {
        #[cfg(target_os = "linux")]
        if frozen.inheritance.as_ref().is_some_and(Inheritance::reaches_recorder) {
            continue;
        }
        // A recorder that has attached looks for children itself.
        let (header, may_join) = (frozen.registry.header(), frozen.registry.is_attachable);
        if may_join { &header.announced_children } else { &header.unrecorded_children }.increment();
    }
}

extern "C" fn in_child() {
    system::count_fork();
    let Some(mut prepared) = PREPARED.take().map(ManuallyDrop::into_inner) else { return };
    for frozen in &mut prepared.registries {
        #[cfg(target_os = "linux")]
        let entrance = frozen
            .inheritance
            .take()
            .and_then(|it| it.restore(frozen.registry, &mut frozen.shards));
        frozen.forget_other_threads(prepared.thread);
        frozen.registry.end_locked(&mut frozen.shards);
        #[cfg(target_os = "linux")]
        if entrance.is_some_and(|entrance| entrance.join(frozen.registry, &mut frozen.shards)) {
            continue;
        }
        frozen.registry.header().recorder.set(0);
        // The parent's recording is not the child's to finish.
        std::mem::forget(frozen.control.at_exit.take());
        #[cfg(target_os = "linux")]
        frozen.control.door.take();
    }
    // The embedder's destructors may need threads or locks that the child lacks.
    let shards = prepared.registries.iter_mut().flat_map(|frozen| &mut frozen.shards);
    shards.for_each(|shard| std::mem::forget(std::mem::take(&mut shard.garbage)));
}

impl Frozen {
    /// Clears what the threads that are gone have left half done.
    fn forget_other_threads(&self, forking_thread: u32) {
        for shard in &self.shards {
            for (_, seat) in shard.live::<Seat>() {
                if seat.thread.get() == forking_thread {
                    seat.thread.set(system::thread_id());
                } else {
                    seat.thread.set(0);
                    seat.probe.vm_unchecked().publish(Sample::IDLE);
                }
            }
            shard.live::<WalkRing>().for_each(|(_, ring)| ring.ends.reset());
        }
    }
}
