//! Blocks of code that C describes.

use core::ffi::c_char;
use core::ptr::NonNull;

use opscope_core::link::{Block, Instruction, Outline, Successor};
use opscope_core::{Code, Counter, Place};

use crate::run::with_run;
use crate::text;

const NONE: u32 = u32::MAX;
const _: () = assert!(size_of::<Code>() == size_of::<[usize; 4]>(), "the header reserves 4 words");

/// `opscope_bare_instruction`
#[repr(C)]
struct CInstruction {
    offset: u32,
    opcode: u32,
    line: u32,
    counter: u32,
    throws: u32,
    target: u32,
    taken: u32,
    stops: bool,
}

/// `opscope_bare_block`
#[repr(C)]
struct CBlock {
    name: *const c_char,
    file: *const c_char,
    line: u32,
    first_pc: usize,
    length: usize,
    instructions: u32,
    describe: Option<unsafe extern "C" fn(*const CBlock, u32, &mut CInstruction)>,
    counters: Option<NonNull<Counter>>,
    counter_count: usize,
    bias: usize,
    code: Code,
}

pub(crate) struct Registered(NonNull<CBlock>);

impl Registered {
    fn get(&self) -> &CBlock {
        // SAFETY: the header has a block stay in place until it is retired.
        unsafe { self.0.as_ref() }
    }
}

impl Block for Registered {
    fn outline(&self) -> Outline<'_> {
        let &CBlock { name, file, line, instructions, .. } = self.get();
        // SAFETY: what a block points to stays too.
        let (name, file) = unsafe { (text(name), text(file)) };
        Outline { instructions, name, file, line, ..Outline::default() }
    }

    fn instruction(&self, index: u32) -> Option<Instruction<'_>> {
        let it = self.describe(index)?;
        let some = |number| (number != NONE).then_some(number);
        let successors = (it.stops || it.target != NONE).then(|| {
            let next = (!it.stops).then(|| self.describe(index + 1)).flatten();
            [
                some(it.target).map(|offset| Successor { offset, counter: some(it.taken) }),
                next.map(|next| Successor { offset: next.offset, counter: None }),
            ]
        });
        let (counter, throws) = (some(it.counter), some(it.throws));
        let CInstruction { offset, opcode, line, .. } = it;
        Some(Instruction {
            offset,
            opcode,
            line,
            successors,
            counter,
            throws,
            ..Instruction::default()
        })
    }

    fn counters(&self) -> &[Counter] {
        let &CBlock { counters, counter_count, .. } = self.get();
        // SAFETY: `opscope_counter` has the layout of `Counter`, and the block has so many.
        counters
            .map_or(&[], |at| unsafe { NonNull::slice_from_raw_parts(at, counter_count).as_ref() })
    }
}

impl Registered {
    fn describe(&self, index: u32) -> Option<CInstruction> {
        let describe = self.get().describe.filter(|_| index < self.get().instructions)?;
        let [counter, throws, target, taken] = [NONE; 4];
        let (offset, opcode, line, stops) = (0, 0, 0, false);
        let mut it = CInstruction { offset, opcode, line, counter, throws, target, taken, stops };
        // SAFETY: the callback gets its own block, and an index that the block has.
        unsafe { describe(self.0.as_ptr(), index, &mut it) };
        Some(it)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn opscope_bare_register(block: Option<NonNull<CBlock>>) -> bool {
    with_run(|run| {
        let registered = Registered(block?);
        let &CBlock { first_pc, length, describe: Some(_), .. } = registered.get() else {
            return None;
        };
        let code = run.table().register(Place::Fresh(first_pc), length, registered).ok()?;
        // SAFETY: the table holds only a pointer to it.
        let block = unsafe { block?.as_mut() };
        (block.code, block.bias) = (code, code.sample(0).word());
        Some(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn opscope_bare_patch(block: Option<&CBlock>, offset: u32, opcode: u32) -> bool {
    with_run(|run| {
        let code = &block.filter(|block| (offset as usize) < block.code.length())?.code;
        run.table().patch(code, offset, opcode).ok()
    })
}

#[unsafe(no_mangle)]
extern "C" fn opscope_bare_retire(block: Option<&CBlock>) -> bool {
    with_run(|run| run.table().retire(&block?.code).map(drop))
}
