//! Turns a function into Cranelift's IR, with the profiler's stores in it.
//!
//! The code takes `(machine, frame, registers, hits, pc)`, starts at the block at `pc`, and returns the
//! pc of the first instruction that it leaves to the interpreter: a call, a way out, or one that is
//! about to fail. So it is never on the stack while host code runs, and can be freed at any time.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32, I64};
use cranelift_codegen::ir::{AbiParam, Block, InstBuilder, MemFlagsData, SourceLoc, Value};
use cranelift_frontend::{FunctionBuilder, Switch};
use opscope_core::{Code, Counter, ENABLED, State, Vm};

use super::COMPILED;
use crate::{Counting, Counts, Function, Op, REGISTERS};

/// What the code is compiled for. It keeps the addresses of the VM's words and of the counters.
pub(super) struct Target<'a> {
    pub(super) function: &'a Function<'a>,
    pub(super) vm: &'a Vm<'a>,
    pub(super) code: &'a Code,
    pub(super) counts: Counts<'a>,
    /// The address of an `extern "C" fn(machine, frame, pc) -> bool` that runs one instruction.
    pub(super) helper: usize,
}

struct Translator<'a, 'b> {
    target: &'a Target<'a>,
    ir: &'a mut FunctionBuilder<'b>,
    /// The IR block for each pc that starts a basic block.
    blocks: Vec<Option<Block>>,
    exit: Block,
    machine: Value,
    frame: Value,
    registers: Value,
}

pub(super) fn translate(target: &Target<'_>, ir: &mut FunctionBuilder<'_>) {
    ir.func.signature.params = vec![AbiParam::new(I64); 5];
    ir.func.signature.returns = vec![AbiParam::new(I64)];
    let (entry, exit) = (ir.create_block(), ir.create_block());
    ir.append_block_params_for_function_params(entry);
    let exit_pc = ir.append_block_param(exit, I64);
    ir.switch_to_block(entry);
    let [machine, frame, registers, hits, pc] =
        [0, 1, 2, 3, 4].map(|at| ir.block_params(entry)[at]);
    let starts = (0..target.function.code.len()).map(|pc| target.function.starts_block(pc));
    let blocks = starts.map(|starts| starts.then(|| ir.create_block())).collect();
    let mut this = Translator { target, ir, blocks, exit, machine, frame, registers };

    let flags = target.vm.flags_address().expose_provenance();
    let saved = ENABLED.then(|| {
        let saved = this.load_flags(flags);
        let set = this.ir.ins().bor_imm_u(saved, i64::from(COMPILED.mask()));
        this.store(set, flags);
        saved
    });
    let mut switch = Switch::new();
    for (pc, block) in this.blocks.iter().enumerate() {
        block.inspect(|&block| switch.set_entry(pc as u128, block));
    }
    switch.emit(this.ir, pc, this.block(0));

    let mut hit_offsets = (0..).step_by(size_of::<Counter>());
    for (pc, &op) in target.function.code.iter().enumerate() {
        if let Some(block) = this.blocks[pc] {
            this.ir.switch_to_block(block);
        }
        this.ir.set_srcloc(SourceLoc::new(pc as u32));
        this.publish(pc, State::Jit);
        if this.blocks[pc].is_some() {
            if let Some(offset) = hit_offsets.next().filter(|_| !target.counts.counters.is_empty())
            {
                this.increment_at(hits, offset);
            }
            this.count(Counting::Blocks, pc);
        }
        this.instruction(pc, op);
    }

    this.ir.switch_to_block(exit);
    this.ir.set_srcloc(SourceLoc::default());
    // Nothing else changes a flag while this code runs, so the whole word can go back.
    saved.inspect(|&saved| this.store(saved, flags));
    this.ir.ins().return_(&[exit_pc]);
    this.ir.seal_all_blocks();
}

impl Translator<'_, '_> {
    fn instruction(&mut self, pc: usize, op: Op) {
        match op {
            Op::Const(a, number) => {
                let value = self.ir.ins().iconst(I32, i64::from(number as u32));
                self.set(a, value);
            }
            Op::Add(a, b, c) | Op::Sub(a, b, c) | Op::Mul(a, b, c) | Op::Less(a, b, c) => {
                let (b, c) = (self.get(b), self.get(c));
                let value = match op {
                    Op::Add(..) => self.ir.ins().iadd(b, c),
                    Op::Sub(..) => self.ir.ins().isub(b, c),
                    Op::Mul(..) => self.ir.ins().imul(b, c),
                    _ => {
                        let less = self.ir.ins().icmp(IntCC::SignedLessThan, b, c);
                        self.ir.ins().uextend(I32, less)
                    }
                };
                self.set(a, value);
            }
            Op::Div(..) | Op::Pair(..) | Op::Head(..) | Op::Tail(..) => self.call_helper(pc),
            Op::Jump(to) => {
                self.count(Counting::Instructions, pc);
                return self.jump(to.into());
            }
            Op::JumpIf(a, to) => {
                self.count(Counting::Instructions, pc);
                let (condition, taken) = (self.get(a), self.ir.create_block());
                let next = self.block(pc + 1);
                self.ir.ins().brif(condition, taken, &[], next, &[]);
                self.ir.switch_to_block(taken);
                self.increment(self.target.counts.counters.get(Counts::departures(pc)));
                return self.jump(to.into());
            }
            _ => {
                let pc = self.ir.ins().iconst(I64, pc as i64);
                self.ir.ins().jump(self.exit, &[pc.into()]);
                return;
            }
        }
        self.count(Counting::Instructions, pc);
    }

    /// Has the runtime do the instruction. If that fails, the interpreter does it again and throws.
    fn call_helper(&mut self, pc: usize) {
        let mut signature = self.ir.func.signature.clone();
        signature.params.truncate(3);
        signature.returns = vec![AbiParam::new(I8)];
        let signature = self.ir.import_signature(signature);
        let helper = self.ir.ins().iconst(I64, self.target.helper as i64);
        let at = self.ir.ins().iconst(I64, pc as i64);
        self.publish(pc, State::Helper);
        let call = self.ir.ins().call_indirect(signature, helper, &[self.machine, self.frame, at]);
        self.publish(pc, State::Jit);
        let (done, next) = (self.ir.inst_results(call)[0], self.ir.create_block());
        self.ir.ins().brif(done, next, &[], self.exit, &[at.into()]);
        self.ir.switch_to_block(next);
    }

    fn publish(&mut self, pc: usize, state: State) {
        if ENABLED {
            let word = self.target.code.sample(pc).with_state(state).word();
            let word = self.ir.ins().iconst(I64, word as i64);
            self.store(word, self.target.vm.slot_address().expose_provenance());
        }
    }

    fn count(&mut self, counting: Counting, pc: usize) {
        if self.target.counts.counting == counting {
            self.increment(self.target.counts.counters.get(Counts::executions(pc)));
        }
    }

    fn increment(&mut self, counter: Option<&Counter>) {
        if let Some(counter) = counter {
            let address = core::ptr::from_ref(counter).expose_provenance();
            let address = self.ir.ins().iconst(I64, address as i64);
            self.increment_at(address, 0);
        }
    }

    fn increment_at(&mut self, base: Value, offset: i32) {
        let count = self.ir.ins().load(I64, MemFlagsData::trusted(), base, offset);
        let count = self.ir.ins().iadd_imm_u(count, 1);
        self.ir.ins().store(MemFlagsData::trusted(), count, base, offset);
    }

    fn block(&self, pc: usize) -> Block {
        self.blocks[pc].expect("a program jumps only to the starts of blocks")
    }

    fn jump(&mut self, to: usize) {
        let block = self.block(to);
        self.ir.ins().jump(block, &[]);
    }

    fn get(&mut self, register: u8) -> Value {
        self.ir.ins().load(I32, MemFlagsData::trusted(), self.registers, offset(register))
    }

    fn set(&mut self, register: u8, value: Value) {
        self.ir.ins().store(MemFlagsData::trusted(), value, self.registers, offset(register));
    }

    fn load_flags(&mut self, address: usize) -> Value {
        let address = self.ir.ins().iconst(I64, address as i64);
        self.ir.ins().load(I32, MemFlagsData::trusted(), address, 0)
    }

    fn store(&mut self, value: Value, address: usize) {
        let address = self.ir.ins().iconst(I64, address as i64);
        self.ir.ins().store(MemFlagsData::trusted(), value, address, 0);
    }
}

fn offset(register: u8) -> i32 {
    (usize::from(register) % REGISTERS * size_of::<i32>()) as i32
}
