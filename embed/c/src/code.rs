//! Code spaces, and registering, patching and retiring blocks of code.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::sync::Arc;

use opscope_std::{Code, CodeSpace, Describe, Profiler, Sample, State};

use crate::arguments::{array, given, string};
use crate::description::{Description, Extent};
use crate::status::{Outcome, Status, ask, bad, failed, free, guard, make};

/// A space for code whose `count` opcodes have these names, from opcode 0 up.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opscope_space_new(
    profiler: Option<&Profiler>,
    opcodes: *const *const c_char,
    count: usize,
) -> Option<Box<CodeSpace>> {
    make(|| {
        // SAFETY: the caller vouches for the array and its strings.
        let names: Outcome<Vec<_>> = unsafe {
            array(opcodes, count, "opcodes")?
                .iter()
                .map(|&name| string(name, "an opcode's name"))
                .collect()
        };
        Ok(given(profiler, "profiler")?.code_space(names?))
    })
}

/// Frees a space's handle. Its VMs and code go on working.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_space_free(space: Option<Box<CodeSpace>>) {
    free(space);
}

/// Gives the frame for `opscope_walk` that stands for the native function `name`. For the runtime's
/// own work, such as "[gc]", put it in the state `OPSCOPE_HELPER`. It takes a lock, so keep the result.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opscope_native(
    space: Option<&CodeSpace>,
    name: *const c_char,
    frame: Option<&mut MaybeUninit<Sample>>,
) -> Status {
    guard(|| {
        // SAFETY: the caller vouches for the string.
        let (name, frame) = (unsafe { string(name, "name") }?, given(frame, "frame")?);
        let id = given(space, "space")?.native(name);
        frame.write(Sample::from_word(id as usize).with_state(State::Host));
        Ok(())
    })
}

/// Registers a block of code, with a copy of its description.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opscope_register(
    space: Option<&CodeSpace>,
    extent: Option<&Extent>,
    description: Option<&Description>,
) -> Option<Box<Code>> {
    make(|| {
        let (space, extent) = (given(space, "space")?, given(extent, "extent")?.convert()?);
        // SAFETY: the caller vouches for the description.
        let description = unsafe { given(description, "description")?.copy(extent) }?;
        space.register_at(extent, Arc::new(description), 0).map_err(failed)
    })
}

/// Takes the description that `opscope_register_lazily` asks for.
pub struct Describer {
    extent: opscope_std::Extent,
    description: opscope_std::Description,
}

/// The embedder's context, which is released when this is dropped.
struct Context {
    pointer: *mut c_void,
    release: Option<unsafe extern "C" fn(*mut c_void)>,
}

// SAFETY: `opscope_register_lazily` says that the callbacks are called from any thread.
unsafe impl Send for Context {}
// SAFETY: it also says that `describe` may run on two at once.
unsafe impl Sync for Context {}

impl Drop for Context {
    fn drop(&mut self) {
        if let Some(release) = self.release {
            // SAFETY: the embedder vouches for the callback, and this is the context's last use.
            unsafe { release(self.pointer) }
        }
    }
}

struct Lazy {
    extent: opscope_std::Extent,
    describe: unsafe extern "C" fn(*mut c_void, &mut Describer),
    context: Context,
}

impl Describe for Lazy {
    fn describe(&self, _: u32) -> opscope_std::Description {
        let mut describer = Describer { extent: self.extent, description: Default::default() };
        // SAFETY: the embedder vouches for the callback and its context.
        unsafe { (self.describe)(self.context.pointer, &mut describer) };
        describer.description
    }
}

/// Registers a block that is described only if a recording needs it, which most never are.
///
/// `describe` answers with `opscope_describe`. It runs on any thread, maybe on two at once, and maybe
/// after the block is retired, so `context` holds a copy of what it needs. `release`, unless it is
/// null, is called once on any thread when `context` is needed no more, also if this call fails.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opscope_register_lazily(
    space: Option<&CodeSpace>,
    extent: Option<&Extent>,
    describe: Option<unsafe extern "C" fn(context: *mut c_void, describer: &mut Describer)>,
    release: Option<unsafe extern "C" fn(context: *mut c_void)>,
    context: *mut c_void,
) -> Option<Box<Code>> {
    make(|| {
        let context = Context { pointer: context, release };
        let (space, extent) = (given(space, "space")?, given(extent, "extent")?.convert()?);
        let lazy = Lazy { extent, describe: given(describe, "describe")?, context };
        space.register_at(extent, Arc::new(lazy), 0).map_err(failed)
    })
}

/// Gives `describer` a copy of `description`. Without one, the block has no name or instructions.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opscope_describe(
    describer: Option<&mut Describer>,
    description: Option<&Description>,
) -> Status {
    guard(|| {
        let (describer, description) =
            (given(describer, "describer")?, given(description, "description")?);
        // SAFETY: the caller vouches for the description.
        describer.description = unsafe { description.copy(describer.extent) }?;
        Ok(())
    })
}

/// What to add to a pc in `code` to make its sample. Keep it beside the block.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_bias(code: Option<&Code>) -> usize {
    ask(|| Ok(given(code, "code")?.sample(0).word()))
}

/// Says that the instruction at `offset` is about to get another opcode. Earlier samples keep the
/// old one.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_patch(code: Option<&Code>, offset: u32, opcode: u32) -> Status {
    guard(|| {
        let code = given(code, "code")?;
        if offset as usize >= code.length() {
            return Err(bad(format_args!("offset {offset} is outside the block")));
        }
        code.patch(offset, opcode).map_err(failed)
    })
}

/// Frees a block once no VM is in it, and before its memory holds other code. Its samples and counts
/// outlive it.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_retire(code: Option<Box<Code>>) {
    free(code);
}
