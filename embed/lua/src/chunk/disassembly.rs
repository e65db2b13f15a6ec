//! An instruction's operands as text: the numbers that `luac -l` shows, then what they stand for.

use opscope_std::Operands;

use super::function::Function;
use super::layout::Constant;
use super::opcode::Instruction;
use super::opcode::Opcode::*;

/// The most bytes of a string constant that are shown.
const LONGEST_STRING: usize = 40;

/// The events of `MMBIN`, from number 6 on.
const EVENTS: [&str; 12] = [
    "__add", "__sub", "__mul", "__mod", "__pow", "__div", "__idiv", "__band", "__bor", "__bxor",
    "__shl", "__shr",
];

/// What an operand stands for.
#[derive(Clone, Copy)]
enum Note<'a> {
    Nothing,
    Name(&'a [u8]),
    Literal(Constant<'a>),
    /// A number of values plus one, or zero for all that there are, and which way they go.
    Values(u32, &'static str),
    Target(i64),
}

/// `children` are the names of the functions that `function` contains.
pub(super) fn text(
    function: &Function,
    pc: u32,
    instruction: Instruction,
    children: &[&[u8]],
) -> Operands {
    let mut text = Operands::new();
    write_operands(&mut text, instruction);
    let mut separator: &[u8] = b" ; ";
    for note in notes(function, pc, instruction, children) {
        if !matches!(note, Note::Nothing | Note::Name([])) {
            text.extend_from_slice(std::mem::replace(&mut separator, b" "));
            write_note(&mut text, note);
        }
    }
    text
}

fn write_numbers(text: &mut Operands, numbers: &[i64]) {
    for (index, &number) in numbers.iter().enumerate() {
        if index > 0 {
            text.push(b' ');
        }
        itoa::Buffer::new().format(number).bytes().for_each(|digit| text.push(digit));
    }
}

fn write_operands(text: &mut Operands, instruction: Instruction) {
    let [a, b, c, bx] = [instruction.a(), instruction.b(), instruction.c(), instruction.bx()];
    let [a, b, c, bx, k] = [a, b, c, bx, instruction.k().into()].map(i64::from);
    let numbers: &[i64] = match instruction.opcode() {
        RETURN0 => &[],
        LOADKX | LOADFALSE | LFALSESKIP | LOADTRUE | CLOSE | TBC | RETURN1 | VARARGPREP => &[a],
        MOVE | LOADNIL | GETUPVAL | SETUPVAL | UNM | BNOT | NOT | LEN | CONCAT => &[a, b],
        LOADI | LOADF => &[a, instruction.sbx()],
        LOADK | FORLOOP | FORPREP | TFORPREP | TFORLOOP | CLOSURE => &[a, bx],
        ADDI | SHRI | SHLI => &[a, b, instruction.sc()],
        MMBINI => &[a, instruction.sb(), c, k],
        MMBINK => &[a, b, c, k],
        EQ | LT | LE | EQK | TESTSET => &[a, b, k],
        EQI | LTI | LEI | GTI | GEI => &[a, instruction.sb(), k],
        TEST => &[a, k],
        TFORCALL | VARARG => &[a, c],
        JMP => &[instruction.sj()],
        EXTRAARG => &[instruction.ax().into()],
        _ => {
            write_numbers(text, &[a, b, c]);
            return text.extend(instruction.k().then_some(b'k'));
        }
    };
    write_numbers(text, numbers);
}

fn notes<'a>(
    function: &Function<'a>,
    pc: u32,
    instruction: Instruction,
    children: &[&'a [u8]],
) -> [Note<'a>; 3] {
    use Note::{Literal, Name, Nothing, Target, Values};
    let (a, b, c) = (instruction.a(), instruction.b(), instruction.c());
    let named = |names: &[&'a [u8]], at: u32| names.get(at as usize).copied().map_or(Nothing, Name);
    let upvalue = |index| named(&function.upvalues, index);
    let constant = |at: u32| function.constants.get(at as usize).copied().map_or(Nothing, Literal);
    let value = || if instruction.k() { constant(c) } else { Nothing };
    let event =
        || EVENTS.get((c as usize).wrapping_sub(6)).map_or(Nothing, |it| Name(it.as_bytes()));
    let only = |note| [note, Nothing, Nothing];
    match instruction.opcode() {
        LOADK => only(constant(instruction.bx())),
        LOADKX => only(constant(function.extra_argument(pc))),
        GETUPVAL | SETUPVAL => only(upvalue(b)),
        GETTABUP => [upvalue(b), constant(c), Nothing],
        SETTABUP => [upvalue(a), constant(b), value()],
        SETFIELD => [constant(b), value(), Nothing],
        SETTABLE | SETI | SELF => only(value()),
        GETFIELD | ADDK | SUBK | MULK | MODK | POWK | DIVK | IDIVK | BANDK | BORK | BXORK => {
            only(constant(c))
        }
        MMBIN | MMBINI => only(event()),
        MMBINK => [event(), constant(b), Nothing],
        EQK => only(constant(b)),
        CALL => [Values(b, " in"), Values(c, " out"), Nothing],
        TAILCALL => only(Values(b, " in")),
        RETURN => only(Values(b, " out")),
        VARARG => only(Values(c, " out")),
        CLOSURE => only(named(children, instruction.bx())),
        _ => only(instruction.target(pc).map_or(Nothing, Target)),
    }
}

fn write_note(text: &mut Operands, note: Note) {
    match note {
        Note::Nothing => {}
        Note::Name(name) => text.extend_from_slice(name),
        Note::Literal(constant) => write_literal(text, constant),
        Note::Values(0, way) => text.extend("all".bytes().chain(way.bytes())),
        Note::Values(stored, way) => {
            write_numbers(text, &[(stored - 1).into()]);
            text.extend(way.bytes());
        }
        Note::Target(target) => {
            text.extend(*b"to ");
            write_numbers(text, &[target]);
        }
    }
}

/// A constant as Lua source would spell it, on one line.
pub(super) fn literal(constant: &Constant) -> Vec<u8> {
    let mut text = Operands::new();
    write_literal(&mut text, *constant);
    text.into_vec()
}

fn write_literal(text: &mut Operands, constant: Constant) {
    match constant {
        Constant::Nil => text.extend(*b"nil"),
        Constant::Boolean(value) => text.extend(value.to_string().bytes()),
        Constant::Integer(value) => write_numbers(text, &[value]),
        Constant::Float(value) => text.extend(format!("{value:?}").bytes()),
        Constant::String(bytes) => {
            let shown = &bytes[..bytes.len().min(LONGEST_STRING)];
            text.push(b'"');
            for piece in shown.utf8_chunks() {
                for character in piece.valid().chars() {
                    match character {
                        ' '..='~' if !matches!(character, '"' | '\\') => text.push(character as u8),
                        _ => text.extend(character.escape_debug().to_string().bytes()),
                    }
                }
                text.extend(piece.invalid().escape_ascii());
            }
            text.extend(if shown.len() < bytes.len() { "\"..." } else { "\"" }.bytes());
        }
    }
}
