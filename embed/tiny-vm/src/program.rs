//! Bytecode.

use core::panic::Location;

/// How many registers a function has. Its argument arrives in register 0, and the rest hold 0.
pub const REGISTERS: usize = 8;

/// An instruction. `a`, `b` and `c` are registers, in the order of their operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// `a = number`
    Const(u8, i32),
    /// `a = b + c`
    Add(u8, u8, u8),
    /// `a = b - c`
    Sub(u8, u8, u8),
    /// `a = b * c`
    Mul(u8, u8, u8),
    /// `a = b / c`, or an error if that has no value
    Div(u8, u8, u8),
    /// `a = b < c`
    Less(u8, u8, u8),
    /// `a` = a new pair of `b` and `c`
    Pair(u8, u8, u8),
    /// `a` = the first of the pair `b`
    Head(u8, u8),
    /// `a` = the second of the pair `b`
    Tail(u8, u8),
    /// Goes to an instruction.
    Jump(u16),
    /// Goes to an instruction unless `a` is 0.
    JumpIf(u8, u16),
    /// `a = function(b)`
    Call(u8, u8, u8),
    /// `a = function(b)`, or -1 if that fails
    Try(u8, u8, u8),
    /// `a = host_function(b)`
    Host(u8, u8, u8),
    /// Returns `function(a)`, in place of this frame.
    TailCall(u8, u8),
    /// Fails with `a`.
    Throw(u8),
    /// Returns `a`.
    Return(u8),
}

/// The names of the opcodes, one to a line, by [`Op::opcode`].
pub const OPCODES: &str = "CONST\nADD\nSUB\nMUL\nDIV\nLESS\nPAIR\nHEAD\nTAIL\nJUMP\nJUMPIF\n\
    CALL\nTRY\nHOST\nTAILCALL\nTHROW\nRETURN";

impl Op {
    /// How many opcodes there are.
    pub const COUNT: usize = Self::Return(0).opcode() as usize + 1;

    /// Its number.
    pub const fn opcode(self) -> u32 {
        match self {
            Self::Const(..) => 0,
            Self::Add(..) => 1,
            Self::Sub(..) => 2,
            Self::Mul(..) => 3,
            Self::Div(..) => 4,
            Self::Less(..) => 5,
            Self::Pair(..) => 6,
            Self::Head(..) => 7,
            Self::Tail(..) => 8,
            Self::Jump(..) => 9,
            Self::JumpIf(..) => 10,
            Self::Call(..) => 11,
            Self::Try(..) => 12,
            Self::Host(..) => 13,
            Self::TailCall(..) => 14,
            Self::Throw(..) => 15,
            Self::Return(..) => 16,
        }
    }

    /// Whether it is the last of its basic block: a jump, a call or a way out.
    ///
    /// Counting starts and stops inside calls. Ending a block there keeps every block whole.
    pub const fn ends_block(self) -> bool {
        self.opcode() >= Self::Jump(0).opcode()
    }

    /// Whether the instruction after it can run next.
    pub const fn falls_through(self) -> bool {
        !matches!(self, Self::Jump(_) | Self::TailCall(..) | Self::Throw(_) | Self::Return(_))
    }
}

/// A function, which is a block of code to opscope.
#[derive(Clone, Copy, Debug)]
pub struct Function<'a> {
    /// Its name.
    pub name: &'a str,
    /// The file that it is written in.
    pub file: &'a str,
    /// Its first line. Its instructions follow, one to a line.
    pub line: u32,
    /// Its instructions. The pc is an index into them.
    pub code: &'a [Op],
}

impl<'a> Function<'a> {
    /// A function whose source is the Rust file that calls this.
    #[track_caller]
    pub const fn new(name: &'a str, code: &'a [Op]) -> Self {
        let place = Location::caller();
        Self { name, file: place.file(), line: place.line(), code }
    }

    /// Whether a basic block starts at `pc`.
    pub fn starts_block(&self, pc: usize) -> bool {
        pc < self.code.len() && (pc == 0 || self.code[pc - 1].ends_block())
    }
}

/// Why functions are not a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("function {function} runs off its end, jumps into a block or calls nothing at pc {pc}")]
pub struct Invalid {
    /// The function's number.
    pub function: usize,
    /// The instruction.
    pub pc: usize,
}

/// Functions that call one another by their numbers, and jump only to the starts of blocks.
#[derive(Clone, Copy, Debug)]
pub struct Program<'a>(&'a [Function<'a>]);

impl<'a> Program<'a> {
    /// Checks `functions`.
    pub fn new(functions: &'a [Function<'a>]) -> Result<Self, Invalid> {
        for (number, function) in functions.iter().enumerate() {
            let bad = function.code.iter().position(|op| match *op {
                Op::Jump(to) | Op::JumpIf(_, to) => !function.starts_block(to.into()),
                Op::Call(_, callee, _) | Op::Try(_, callee, _) | Op::TailCall(callee, _) => {
                    usize::from(callee) >= functions.len()
                }
                _ => false,
            });
            let open = function.code.last().is_none_or(|op| op.falls_through());
            if let Some(pc) = bad.or(open.then_some(function.code.len())) {
                return Err(Invalid { function: number, pc });
            }
        }
        Ok(Self(functions))
    }

    /// Its functions.
    pub fn functions(self) -> &'a [Function<'a>] {
        self.0
    }
}
