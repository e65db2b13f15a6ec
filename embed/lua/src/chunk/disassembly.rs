//! An instruction's operands as text: the numbers that `luac -l` shows, then what they stand for.

use super::copy::Function;
use super::opcode::Instruction;
use super::opcode::Opcode::*;
use super::proto::Constant;

/// The most bytes of a string constant that are shown.
const LONGEST_STRING: usize = 40;

/// The events of `MMBIN`, from number 6 on.
const EVENTS: [&str; 12] = [
    "__add", "__sub", "__mul", "__mod", "__pow", "__div", "__idiv", "__band", "__bor", "__bxor",
    "__shl", "__shr",
];

/// `children` are the names of the functions that `function` contains.
pub(super) fn text(
    function: &Function,
    pc: u32,
    instruction: Instruction,
    children: &[&[u8]],
) -> Vec<u8> {
    let mut text = operands(instruction).into_bytes();
    let mut separator: &[u8] = b" ; ";
    for note in notes(function, pc, instruction, children).iter().filter(|note| !note.is_empty()) {
        text.extend(separator);
        text.extend(note);
        separator = b" ";
    }
    text
}

fn operands(instruction: Instruction) -> String {
    let (a, b, c, k) =
        (instruction.a(), instruction.b(), instruction.c(), u8::from(instruction.k()));
    let suffix = if instruction.k() { "k" } else { "" };
    match instruction.opcode() {
        RETURN0 => String::new(),
        LOADKX | LOADFALSE | LFALSESKIP | LOADTRUE | CLOSE | TBC | RETURN1 | VARARGPREP => {
            a.to_string()
        }
        MOVE | LOADNIL | GETUPVAL | SETUPVAL | UNM | BNOT | NOT | LEN | CONCAT => {
            format!("{a} {b}")
        }
        LOADI | LOADF => format!("{a} {}", instruction.sbx()),
        LOADK | FORLOOP | FORPREP | TFORPREP | TFORLOOP | CLOSURE => {
            format!("{a} {}", instruction.bx())
        }
        ADDI | SHRI | SHLI => format!("{a} {b} {}", instruction.sc()),
        MMBINI => format!("{a} {} {c} {k}", instruction.sb()),
        MMBINK => format!("{a} {b} {c} {k}"),
        EQ | LT | LE | EQK | TESTSET => format!("{a} {b} {k}"),
        EQI | LTI | LEI | GTI | GEI => format!("{a} {} {k}", instruction.sb()),
        TEST => format!("{a} {k}"),
        TFORCALL | VARARG => format!("{a} {c}"),
        JMP => instruction.sj().to_string(),
        EXTRAARG => instruction.ax().to_string(),
        _ => format!("{a} {b} {c}{suffix}"),
    }
}

fn notes(
    function: &Function,
    pc: u32,
    instruction: Instruction,
    children: &[&[u8]],
) -> Vec<Vec<u8>> {
    let (a, b, c) = (instruction.a(), instruction.b(), instruction.c());
    let named = |names: &[&[u8]], index: u32| {
        names.get(index as usize).map_or(Vec::new(), |name| name.to_vec())
    };
    let upvalue = |index| named(&function.upvalues, index);
    let constant = |index: u32| function.constants.get(index as usize).map_or(Vec::new(), literal);
    let value = || {
        if instruction.k() { constant(c) } else { Vec::new() }
    };
    let event = || EVENTS.get((c as usize).wrapping_sub(6)).map_or(Vec::new(), |&name| name.into());
    // A count is stored plus one, and zero stands for all that there are.
    let count = |stored: u32, way| match stored {
        0 => format!("all {way}").into_bytes(),
        _ => format!("{} {way}", stored - 1).into_bytes(),
    };
    match instruction.opcode() {
        LOADK => vec![constant(instruction.bx())],
        LOADKX => vec![constant(function.extra_argument(pc))],
        GETUPVAL | SETUPVAL => vec![upvalue(b)],
        GETTABUP => vec![upvalue(b), constant(c)],
        SETTABUP => vec![upvalue(a), constant(b), value()],
        SETFIELD => vec![constant(b), value()],
        SETTABLE | SETI | SELF => vec![value()],
        GETFIELD | ADDK | SUBK | MULK | MODK | POWK | DIVK | IDIVK | BANDK | BORK | BXORK => {
            vec![constant(c)]
        }
        MMBIN | MMBINI => vec![event()],
        MMBINK => vec![event(), constant(b)],
        EQK => vec![constant(b)],
        CALL => vec![count(b, "in"), count(c, "out")],
        TAILCALL => vec![count(b, "in")],
        RETURN => vec![count(b, "out")],
        VARARG => vec![count(c, "out")],
        CLOSURE => vec![named(children, instruction.bx())],
        _ => {
            Vec::from_iter(instruction.target(pc).map(|target| format!("to {target}").into_bytes()))
        }
    }
}

/// A constant as Lua source would spell it, on one line.
pub(super) fn literal(constant: &Constant) -> Vec<u8> {
    let text = match *constant {
        Constant::Nil => "nil".to_owned(),
        Constant::Boolean(value) => value.to_string(),
        Constant::Integer(value) => value.to_string(),
        Constant::Float(value) => format!("{value:?}"),
        Constant::String(bytes) => {
            let shown = &bytes[..bytes.len().min(LONGEST_STRING)];
            let mut text = String::from('"');
            for piece in shown.utf8_chunks() {
                for character in piece.valid().chars() {
                    match character {
                        '\'' => text.push(character),
                        _ => text.extend(character.escape_debug()),
                    }
                }
                text.push_str(&piece.invalid().escape_ascii().to_string());
            }
            text + if shown.len() < bytes.len() { "\"..." } else { "\"" }
        }
    };
    text.into_bytes()
}
