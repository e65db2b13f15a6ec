//! Code spaces, and the blocks of code in them.

use std::ops::{Deref, Range};
use std::sync::Arc;

use opscope_core::{Place, Refused, Registrar, Sample, Space};
use opscope_format::record::{self, Encode, Text};

use crate::registry::{Block, BlockState, Change, Registry, SpaceState, State};
use crate::{Describe, Description, Vm};

/// The code that one VM or many run. Clones are the same space, and any thread may use one.
#[derive(Clone)]
pub struct CodeSpace(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) registry: Arc<Registry>,
    pub(crate) id: u32,
    pub(crate) space: Arc<Space>,
}

/// Where a block's pc runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    /// The pc at the start of the block, and how it becomes a location.
    pub place: Place,
    /// How many values the pc takes from there.
    pub length: usize,
    /// By how much the pc grows from one offset to the next: 1, unless the pc is a pointer and
    /// offsets count units wider than a byte.
    pub stride: u32,
}

impl CodeSpace {
    pub(crate) fn new(
        registry: Arc<Registry>,
        names: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Self {
        let id = {
            let mut state = registry.lock();
            state.next_space = state.next_space.wrapping_add(1);
            state.next_space
        };
        let mut opcodes = Vec::new();
        for (opcode, name) in (0..).zip(names) {
            let name = Text::limited(name.as_ref());
            record::Opcode { space: id, opcode, name }.encode(&mut opcodes);
        }
        let opcodes: Arc<[u8]> = opcodes.into();
        let mut state = registry.lock_with_room();
        state.tell(|| Change::Space(id, opcodes.clone()));
        state.spaces.insert(id, SpaceState { opcodes, natives: Default::default() });
        drop(state);
        Self(Arc::new(Shared { registry, id, space: Arc::default() }))
    }

    /// A VM that runs this space's code. Reports tell VMs apart by number and `name`.
    pub fn vm(&self, name: impl AsRef<[u8]>) -> Vm {
        Vm::new(self.clone(), name.as_ref())
    }

    /// Registers a block whose pc is an index: the offset of one of its instructions.
    pub fn register(&self, description: Description) -> Result<Code, Refused> {
        let length = description.instructions.last().map_or(0, |last| last.offset as usize + 1);
        let extent = Extent { place: Place::INDEXED, length, stride: 1 };
        self.register_at(extent, Arc::new(description), 0)
    }

    /// Registers a block with any kind of pc, which `describe` knows as `index`.
    ///
    /// With [`Place::At`], drop the [`Code`] before its memory is used for other code.
    pub fn register_at(
        &self,
        extent: Extent,
        describe: Arc<dyn Describe>,
        index: u32,
    ) -> Result<Code, Refused> {
        let (space, length) = (self.0.id, extent.length.max(1));
        let mut state = self.0.registry.lock_with_room();
        let mut registrar = self.0.registrar();
        let code = match registrar.register(extent.place, length) {
            Err(Refused::Full) => {
                registrar.reuse(widest_gap(&state, space));
                registrar.register(extent.place, length)
            }
            result => result,
        };
        drop(registrar);
        let code = match code {
            Ok(code) => code,
            Err(refused) => {
                drop(state);
                return Err(refused);
            }
        };
        let block = Block { space, code, stride: extent.stride.max(1), describe, index };
        let lost = state.tell_or_lose(space, || Change::Register(block.clone()));
        let (patches, counts) = Default::default();
        let key = state.blocks.insert(BlockState { block, patches, counts, compilations: 0, lost });
        Ok(Code { code, space: self.clone(), key })
    }

    /// The number by which [`Frames`](crate::Frames) know the native function or helper `name`.
    ///
    /// It takes a lock, so keep the result.
    pub fn native(&self, name: impl AsRef<[u8]>) -> u32 {
        let (space, name) = (self.0.id, Text::limited(name.as_ref()));
        let mut state = self.0.registry.lock();
        let natives = &mut state.spaces.get_mut(&space).expect("a space is registered").natives;
        if let Some(&id) = natives.get(name.0) {
            return id;
        }
        let id = natives.len() as u32;
        natives.insert(name.0.into(), id);
        state.tell(|| Change::record(record::Native { space, id, name }));
        id
    }
}

/// The longest run of locations that no block of `space` has.
fn widest_gap(state: &State, space: u32) -> Range<usize> {
    let blocks = state.blocks.iter().map(|(_, live)| &live.block).filter(|b| b.space == space);
    let mut taken: Vec<_> = blocks.map(|b| (b.code.start(), b.code.length())).collect();
    taken.push((Sample::MAX_LOCATION + 1, 0));
    taken.sort_unstable();
    let mut free_from = Sample::MIN_LOCATION;
    let gaps =
        taken.into_iter().map(|(at, length)| std::mem::replace(&mut free_from, at + length)..at);
    gaps.max_by_key(Range::len).unwrap_or_default()
}

impl Shared {
    /// Call this under the registry's lock, which is what serialises changes to the space.
    fn registrar(&self) -> Registrar<'_> {
        self.space.registrar().expect("the lock admits one registrar")
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let mut state = self.registry.lock();
        state.spaces.remove(&self.id);
        state.tell(|| Change::SpaceGone(self.id));
    }
}

/// A registered block of code. Drop it to retire it, once no VM is in it.
///
/// Its samples and counts outlive it.
pub struct Code {
    code: opscope_core::Code,
    pub(crate) space: CodeSpace,
    pub(crate) key: usize,
}

impl Code {
    /// Whether it is in `space`.
    pub fn is_in(&self, space: &CodeSpace) -> bool {
        Arc::ptr_eq(&self.space.0, &space.0)
    }

    /// Says that the instruction at `offset` is about to get another opcode. Earlier samples keep
    /// the old one.
    pub fn patch(&self, offset: u32, opcode: u32) -> Result<(), Refused> {
        let shared = &self.space.0;
        let mut state = shared.registry.lock_with_room();
        let epoch = shared.registrar().advance()? as u64;
        let (space, code) = (shared.id, self.code.id() as u64);
        let patch = record::Patch { space, code, offset, opcode, epoch };
        let live = &mut state.blocks[self.key];
        live.patches.insert(offset, patch);
        if !live.lost {
            state.tell_or_lose(space, || Change::Patch(self.code, patch));
        }
        Ok(())
    }
}

impl Deref for Code {
    type Target = opscope_core::Code;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.code
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        let shared = &self.space.0;
        let mut state = shared.registry.lock();
        let retired = state.blocks.remove(self.key);
        if !retired.lost {
            let epoch = shared.space.epoch();
            state.tell(|| Change::Retire { space: shared.id, code: self.code, epoch });
        }
        // The description is the embedder's, so it is dropped outside the lock.
        drop(state);
    }
}
