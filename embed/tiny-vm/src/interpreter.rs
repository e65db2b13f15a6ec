//! Runs bytecode.

use core::cell::Cell;
use core::iter::successors;

use crate::heap::{Heap, Pair};
use crate::{Hooks, Op, Program, REGISTERS};

/// Why a function failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The program or its host threw this.
    #[error("the program threw {0}")]
    Thrown(i32),
    /// A division was by zero, or overflowed.
    #[error("a division has no value")]
    Division,
    /// A value was used as a pair, and is none.
    #[error("a value is not a pair")]
    NotAPair,
    /// The host has no function with this number.
    #[error("there is no host function {0}")]
    NoHostFunction(u8),
    /// Every pair is in use.
    #[error("the heap is full")]
    OutOfMemory,
    /// Calls are nested deeper than [`Host::MAX_DEPTH`].
    #[error("calls are nested too deeply")]
    StackOverflow,
}

/// The program that a [`Machine`] runs in.
pub trait Host: Hooks + Sized {
    /// How deep calls may nest. Each takes a frame of the native stack.
    const MAX_DEPTH: usize;

    /// Runs a host function.
    fn call(&self, function: u8, argument: i32) -> Result<i32, Error>;

    /// Runs machine code from the block at the pc of `frame`, and returns whether there is any.
    /// It leaves the pc at an instruction for the interpreter, in a block that it has counted.
    fn run_compiled(&self, _machine: &Machine<'_, Self>, _frame: &Frame<'_>) -> bool {
        false
    }
}

/// A running function.
#[derive(Debug)]
pub struct Frame<'a> {
    pub(crate) function: usize,
    pub(crate) pc: Cell<usize>,
    pub(crate) registers: [Cell<i32>; REGISTERS],
    caller: Option<&'a Frame<'a>>,
    depth: usize,
}

impl Frame<'_> {
    /// This frame and its callers.
    pub(crate) fn stack(&self) -> impl Iterator<Item = &Frame<'_>> {
        successors(Some(self), |frame| frame.caller)
    }
}

/// Where control goes after an instruction.
pub(crate) enum Flow {
    Next,
    /// To the start of a block.
    Block(usize),
    /// To the start of a block, by a branch that could have gone on.
    Taken(usize),
    Leave(Exit),
}

pub(crate) enum Exit {
    Return(i32),
    TailCall(u8, i32),
}

/// A program and its heap.
#[derive(Debug)]
pub struct Machine<'a, H> {
    pub(crate) program: Program<'a>,
    pub(crate) heap: Heap<'a>,
    pub(crate) host: &'a H,
}

impl<'a, H: Host> Machine<'a, H> {
    /// A machine that keeps its pairs in `pairs`.
    pub fn new(program: Program<'a>, pairs: &'a [Pair], host: &'a H) -> Self {
        Self { program, heap: Heap::new(pairs), host }
    }

    /// Calls the function with this number. It panics if there is none.
    pub fn run(&self, function: u8, argument: i32) -> Result<i32, Error> {
        self.census(); // opscope
        self.call(None, function, argument)
    }

    fn call(&self, caller: Option<&Frame>, mut callee: u8, mut value: i32) -> Result<i32, Error> {
        let depth = caller.map_or(0, |caller| caller.depth + 1);
        if depth == H::MAX_DEPTH {
            return Err(Error::StackOverflow);
        }
        loop {
            let (function, pc, registers) = (callee.into(), Cell::new(0), Default::default());
            let frame = Frame { function, pc, registers, caller, depth };
            frame.registers[0].set(value);
            self.host.answer(caller, None); // opscope
            let exit = self.interpret(&frame);
            self.host.answer(Some(&frame), None); // opscope
            match exit? {
                Exit::Return(result) => return Ok(result),
                Exit::TailCall(function, argument) => (callee, value) = (function, argument),
            }
        }
    }

    fn interpret(&self, frame: &Frame) -> Result<Exit, Error> {
        let code = self.program.functions()[frame.function].code;
        let call = self.host.vm().call(self.host.code(frame.function)); // opscope
        loop {
            call.publish(frame.pc.get()); // opscope
            let counts = self.host.counts(frame.function); // opscope
            if !self.host.run_compiled(self, frame) {
                counts.block(frame.pc.get()); // opscope
            }
            let next_block = loop {
                let pc = frame.pc.get();
                call.publish(pc); // opscope
                counts.instruction(pc); // opscope
                match self.step(frame, code[pc]) {
                    Ok(Flow::Next) => frame.pc.set(pc + 1),
                    Ok(Flow::Block(to)) => break to,
                    Ok(Flow::Taken(to)) => {
                        counts.taken(pc); // opscope
                        break to;
                    }
                    Ok(Flow::Leave(exit)) => return Ok(exit),
                    Err(error) => {
                        counts.throw(pc); // opscope
                        return Err(error);
                    }
                }
            };
            frame.pc.set(next_block);
        }
    }

    #[inline(always)]
    pub(crate) fn step(&self, frame: &Frame, op: Op) -> Result<Flow, Error> {
        let register = |number: u8| &frame.registers[usize::from(number) % REGISTERS];
        let get = |number| register(number).get();
        let (target, value) = match op {
            Op::Const(a, number) => (a, number),
            Op::Add(a, b, c) => (a, get(b).wrapping_add(get(c))),
            Op::Sub(a, b, c) => (a, get(b).wrapping_sub(get(c))),
            Op::Mul(a, b, c) => (a, get(b).wrapping_mul(get(c))),
            Op::Div(a, b, c) => (a, get(b).checked_div(get(c)).ok_or(Error::Division)?),
            Op::Less(a, b, c) => (a, i32::from(get(b) < get(c))),
            Op::Pair(a, b, c) => (a, self.allocate(frame, [get(b), get(c)])?),
            Op::Head(a, b) => (a, self.heap.read(get(b))?[0]),
            Op::Tail(a, b) => (a, self.heap.read(get(b))?[1]),
            Op::Jump(to) => return Ok(Flow::Block(to.into())),
            Op::JumpIf(a, to) if get(a) != 0 => return Ok(Flow::Taken(to.into())),
            Op::JumpIf(..) => return Ok(Flow::Block(frame.pc.get() + 1)),
            Op::Call(a, callee, b) => (a, self.call(Some(frame), callee, get(b))?),
            Op::Try(a, callee, b) => (a, self.call(Some(frame), callee, get(b)).unwrap_or(-1)),
            Op::Host(a, callee, b) => (a, self.call_host(frame, callee, get(b))?),
            Op::TailCall(callee, a) => return Ok(Flow::Leave(Exit::TailCall(callee, get(a)))),
            Op::Throw(a) => return Err(Error::Thrown(get(a))),
            Op::Return(a) => return Ok(Flow::Leave(Exit::Return(get(a)))),
        };
        register(target).set(value);
        Ok(if op.ends_block() { Flow::Block(frame.pc.get() + 1) } else { Flow::Next })
    }

    fn call_host(&self, frame: &Frame, function: u8, argument: i32) -> Result<i32, Error> {
        let _stack = self.host.enter(frame, crate::Leaf::Host(function)); // opscope
        let _host = self.host.vm().host_call(); // opscope
        self.host.call(function, argument)
    }
}
