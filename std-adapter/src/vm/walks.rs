//! Answers ticks with the VM's stack.
//!
//! The rings of walks belong to the region and not to a VM, so that a VM costs no memory for them.
//! A thread claims a ring for one walk, and tries the next if that one is taken.

use opscope_core::ring::{Producer, Word};
use opscope_core::{ENABLED, Frames};

use super::handle::Vm;
use super::registry::Registry;
use super::shard::{Shard, Tier};
use crate::region::layout::{self, WalkRing, Wants, walker};
use crate::region::{Offset, SHARDS};

impl Vm {
    /// Answers the ticks since the last walk with the frames that `walk` gives, innermost first.
    ///
    /// Call it when [`walk_requested`](opscope_core::Vm::walk_requested), which is to be checked
    /// before each change to the stack. A recording's start and stop raise a request too, and so
    /// does a sampler that lowers its rate, to learn when the VM is back at work.
    #[cold]
    pub fn walk(&self, walk: impl FnOnce(&mut Frames<'_>)) {
        if !ENABLED {
            return;
        }
        let requests = self.take_requests();
        self.wake_sampler();
        self.poll();
        self.bind_thread();
        if !self.wants.get().contains(Wants::STACKS) || requests.0 == requests.1 {
            return;
        }
        let (arena, shards) = (self.entry.shard.arena, &self.space.registry.shards);
        let home = Registry::home_shard();
        let logged = (0..SHARDS)
            .find_map(|step| claim_ring(&shards[(home + step) % SHARDS]))
            .is_some_and(|mut log| {
                let free = log.free();
                if free < WalkRing::WORDS / 2 {
                    self.header.bell.ring();
                }
                self.answer(
                    requests,
                    walker(arena.shard, self.entry.at),
                    self.space.core,
                    &mut log,
                    walk,
                )
            });
        if !logged {
            arena.entry::<layout::Vm>(self.entry.at).inspect(|vm| vm.lost_walks.increment());
        }
    }
}

/// The writing end of a shard's ring, unless another thread has it.
#[inline]
fn claim_ring(shard: &'static Shard) -> Option<Producer<'static>> {
    let arena = shard.arena;
    let at = match Offset(shard.header().walk_rings[arena.shard].get()) {
        Offset::NONE => add_ring(shard)?,
        at => at,
    };
    arena.entry::<WalkRing>(at)?.ends.producer(arena.tail::<WalkRing, Word>(at)?)
}

#[cold]
fn add_ring(shard: &'static Shard) -> Option<Offset> {
    let (mut locked, published) = (shard.lock(), &shard.header().walk_rings[shard.arena.shard]);
    if Offset(published.get()) == Offset::NONE {
        let bytes = WalkRing::WORDS * size_of::<Word>();
        published.set(locked.try_add(Tier::Vms, [Offset::NONE; 2], bytes, |_: &WalkRing, _| {})?.0);
    }
    Some(Offset(published.get()))
}
