//! The bytecode, which stays in flash. `heavy` does three times the work of `light`.

use tiny_vm::Function;
use tiny_vm::Op::*;

/// The names of flags 1 and 2. The host function sets the one that it is given, or none for 0.
pub const FLAGS: &[u8] = b"heavy phase\nlight phase";

#[rustfmt::skip]
pub static FUNCTIONS: [Function; 3] = [
    Function::new("round", &[
        Const(1, 1),
        Host(2, 0, 1),
        Call(2, 1, 0),
        Const(1, 2),
        Host(3, 0, 1),
        Call(3, 2, 0),
        Host(4, 0, 0),
        Pair(4, 2, 3),
        Return(2),
    ]),
    Function::new("heavy", &[
        Const(0, 300),
        Const(1, 1),
        Jump(3),
        Add(2, 2, 0),
        Sub(0, 0, 1),
        JumpIf(0, 3),
        Return(2),
    ]),
    Function::new("light", &[
        Const(0, 99),
        Const(1, 1),
        Jump(3),
        Add(2, 2, 0),
        Sub(0, 0, 1),
        JumpIf(0, 3),
        Return(2),
    ]),
];
