//! Lua 5.4's instruction set.

macro_rules! opcodes {
    ($($name:ident)*) => {
        /// The opcodes, in Lua's order and spelling.
        #[allow(clippy::upper_case_acronyms)]
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub(super) enum Opcode { $($name),* }

        const OPCODES: [Opcode; 83] = [$(Opcode::$name),*];

        /// The name of each opcode, by Lua's number for it.
        pub const OPCODE_NAMES: [&str; 83] = [$(stringify!($name)),*];
    };
}

opcodes! {
    MOVE LOADI LOADF LOADK LOADKX LOADFALSE LFALSESKIP LOADTRUE LOADNIL GETUPVAL SETUPVAL
    GETTABUP GETTABLE GETI GETFIELD SETTABUP SETTABLE SETI SETFIELD NEWTABLE SELF
    ADDI ADDK SUBK MULK MODK POWK DIVK IDIVK BANDK BORK BXORK SHRI SHLI
    ADD SUB MUL MOD POW DIV IDIV BAND BOR BXOR SHL SHR MMBIN MMBINI MMBINK
    UNM BNOT NOT LEN CONCAT CLOSE TBC JMP EQ LT LE EQK EQI LTI LEI GTI GEI TEST TESTSET
    CALL TAILCALL RETURN RETURN0 RETURN1 FORLOOP FORPREP TFORPREP TFORCALL TFORLOOP
    SETLIST CLOSURE VARARG VARARGPREP EXTRAARG
}

impl Opcode {
    /// Whether it is arithmetic, which skips the `MMBIN` after it unless it needs a metamethod.
    pub fn is_arithmetic(self) -> bool {
        (Self::ADDI as u8..=Self::SHR as u8).contains(&(self as u8))
    }

    /// Whether it decides between the `JMP` after it and the instruction after that.
    pub fn is_test(self) -> bool {
        (Self::EQ as u8..=Self::TESTSET as u8).contains(&(self as u8))
    }
}

/// One instruction. Its methods are the operands, under the names that Lua gives them.
#[derive(Clone, Copy)]
pub(super) struct Instruction(pub u32);

impl Instruction {
    fn bits(self, first: u32, count: u32) -> u32 {
        (self.0 >> first) & ((1 << count) - 1)
    }

    /// A signed operand is stored with half of its range added.
    fn signed(self, first: u32, count: u32) -> i64 {
        i64::from(self.bits(first, count)) - ((1 << (count - 1)) - 1)
    }

    /// A number that is no opcode, which only a damaged chunk has, reads as `EXTRAARG`.
    pub fn opcode(self) -> Opcode {
        OPCODES.get(self.bits(0, 7) as usize).copied().unwrap_or(Opcode::EXTRAARG)
    }

    pub fn a(self) -> u32 {
        self.bits(7, 8)
    }

    pub fn k(self) -> bool {
        self.bits(15, 1) == 1
    }

    pub fn b(self) -> u32 {
        self.bits(16, 8)
    }

    pub fn c(self) -> u32 {
        self.bits(24, 8)
    }

    pub fn bx(self) -> u32 {
        self.bits(15, 17)
    }

    pub fn ax(self) -> u32 {
        self.bits(7, 25)
    }

    pub fn sb(self) -> i64 {
        self.signed(16, 8)
    }

    pub fn sc(self) -> i64 {
        self.signed(24, 8)
    }

    pub fn sbx(self) -> i64 {
        self.signed(15, 17)
    }

    pub fn sj(self) -> i64 {
        self.signed(7, 25)
    }

    /// Where it jumps from `pc`, if it is a jump or part of a `for`.
    pub fn target(self, pc: u32) -> Option<i64> {
        let (next, distance) = (i64::from(pc) + 1, i64::from(self.bx()));
        match self.opcode() {
            Opcode::JMP => Some(next + self.sj()),
            Opcode::FORPREP => Some(next + distance + 1),
            Opcode::TFORPREP => Some(next + distance),
            Opcode::FORLOOP | Opcode::TFORLOOP => Some(next - distance),
            _ => None,
        }
    }
}
