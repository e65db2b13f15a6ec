//! Compiles hot functions to machine code.

mod translate;

use std::cell::{Cell, RefCell};
use std::fmt::Write;
use std::mem::ManuallyDrop;

use cranelift_codegen::Context;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};
use opscope_core::{Counter, Flag};
use opscope_std::JitBlock;

use crate::{Frame, Function, Hooks, Machine, Op, Profiled};
use translate::{Target, translate};

/// The flag that is set while machine code runs.
pub const COMPILED: Flag = Flag::new(17).unwrap();

type Entry = unsafe extern "C" fn(
    &Machine<Profiled>,
    &Frame,
    *const Cell<i32>,
    *const Counter,
    usize,
) -> usize;

/// What the JIT knows of one function.
#[derive(Default)]
pub(crate) struct Tier {
    /// How many of its blocks the interpreter has entered.
    heat: Cell<u32>,
    compiled: RefCell<Option<Compiled>>,
}

struct Compiled {
    module: ManuallyDrop<JITModule>,
    entry: Entry,
    /// The hits of its basic blocks, if it was compiled while the VM counted.
    hits: Option<opscope_std::Counts>,
}

impl Tier {
    pub(crate) fn discard(&self) {
        self.heat.set(0);
        self.compiled.take();
    }

    /// Runs the function of `frame` as machine code, once `hot` of its blocks have been entered.
    pub(crate) fn run(&self, hot: u32, machine: &Machine<Profiled>, frame: &Frame) -> bool {
        if self.heat.get() < hot {
            self.heat.update(|heat| heat + 1);
            return false;
        }
        let mut compiled = self.compiled.borrow_mut();
        let compiled = compiled.get_or_insert_with(|| compile(machine.host, frame.function));
        let hits = compiled.hits.as_deref().unwrap_or_default().as_ptr();
        let (registers, pc) = (frame.registers.as_ptr(), frame.pc.get());
        // SAFETY: the code writes only the registers, the hits, and the words and counters of the
        // `Profiled` that owns it, which lie on the heap for as long as that lives.
        frame.pc.set(unsafe { (compiled.entry)(machine, frame, registers, hits, pc) });
        true
    }
}

impl Drop for Compiled {
    fn drop(&mut self) {
        // SAFETY: the code is borrowed while it runs, and `entry` goes with it.
        unsafe { ManuallyDrop::take(&mut self.module).free_memory() };
    }
}

extern "C" fn helper(machine: &Machine<Profiled>, frame: &Frame, pc: usize) -> bool {
    frame.pc.set(pc);
    machine.step(frame, machine.program.functions()[frame.function].code[pc]).is_ok()
}

fn compile(host: &Profiled, number: usize) -> Compiled {
    let (function, code) = (&host.program.functions()[number], &host.functions[number].code);
    let (vm, counts) = (host.vm(), host.counters(number));
    let helper = (helper as *const ()).expose_provenance();
    let builder = JITBuilder::new(default_libcall_names()).expect("Cranelift knows this machine");
    let mut module = JITModule::new(builder);
    let (mut context, mut scratch) = (module.make_context(), FunctionBuilderContext::new());
    let mut ir = FunctionBuilder::new(&mut context.func, &mut scratch);
    translate(&Target { function, vm, code, counts, helper }, &mut ir);
    ir.finalize(module.target_config());
    let id = module.declare_anonymous_function(&context.func.signature).expect("it is the first");
    module.define_function(id, &mut context).expect("the IR is well formed");
    module.finalize_definitions().expect("memory can be made executable");
    // SAFETY: `translate` gives the function this signature, in the platform's convention.
    let entry =
        unsafe { std::mem::transmute::<*const u8, Entry>(module.get_finalized_function(id)) };
    let counting = !counts.counters.is_empty();
    let hits = counting.then(|| host.vm.jit_counts(code, describe(function, &context)));
    Compiled { module: ManuallyDrop::new(module), entry, hits }
}

/// The basic blocks of `function`, each with the bytes of its instructions.
fn describe(function: &Function, context: &Context) -> Vec<JitBlock> {
    let starts: Vec<_> = (0..function.code.len()).filter(|&pc| function.starts_block(pc)).collect();
    let block_of = |pc| starts.partition_point(|&start| start <= pc) - 1;
    let mut texts = vec![String::new(); starts.len()];
    let compiled = context.compiled_code().expect("it has been compiled");
    for range in compiled.buffer.get_srclocs_sorted().iter().filter(|it| !it.loc.is_default()) {
        let (pc, bytes) = (range.loc.bits() as usize, range.start as usize..range.end as usize);
        let hex = compiled.code_buffer()[bytes].iter().map(|byte| format!(" {byte:02x}"));
        let _ = writeln!(texts[block_of(pc)], "{pc}:{}", String::from_iter(hex));
    }
    let ends = function.code.iter().enumerate().filter(|(_, op)| op.ends_block());
    let blocks = starts.iter().zip(ends).zip(texts).map(|((&start, (end, &op)), text)| {
        let target = match op {
            Op::Jump(to) | Op::JumpIf(_, to) => Some(to.into()),
            _ => None,
        };
        let successors = target.into_iter().chain(op.falls_through().then_some(end + 1));
        let successors = successors.map(|pc| block_of(pc) as u32).collect();
        JitBlock { offset: start as u32, successors, text: text.into(), ..JitBlock::default() }
    });
    blocks.collect()
}
