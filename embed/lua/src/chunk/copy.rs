//! The flat copy of a chunk's functions, in the order of [`Proto::walk`]. Each one is:
//!
//! ```text
//! header          10 words: three facts about the function, then how many of each part it has
//! code            a word each
//! line steps      a byte each
//! absolute lines  two words each: pc, line
//! constants       a tag, then 8 bytes or a string
//! upvalues        a string each
//! locals          two words and a string each: first pc, end pc, name
//! ```
//!
//! A word is 4 bytes in the machine's order. A string is a length byte and up to 255 bytes, which
//! is more than any view shows of a constant.

use std::slice;

use super::opcode::Instruction;
use super::proto::{Constant, Proto};

const NIL: u8 = 0;
const FALSE: u8 = 1;
const TRUE: u8 = 2;
const INTEGER: u8 = 3;
const FLOAT: u8 = 4;
const STRING: u8 = 5;

/// A line step that stands for the next absolute line.
const ABSOLUTE: u8 = 0x80;

/// Passes the bytes of one function to `put`: once to measure them and once to copy them.
#[inline(always)]
pub(super) fn write(proto: &Proto, mut put: impl FnMut(&[u8])) {
    put(bytes(&[
        proto.numparams.into(),
        proto.linedefined as u32,
        proto.lastlinedefined as u32,
        proto.children().len() as u32,
        proto.code().len() as u32,
        proto.line_steps().len() as u32,
        proto.absolute_lines().len() as u32,
        proto.constants().len() as u32,
        proto.upvalues().len() as u32,
        proto.locals().len() as u32,
    ]));
    put(bytes(proto.code()));
    put(proto.line_steps());
    put(bytes(proto.absolute_lines()));
    for value in proto.constants() {
        match value.constant() {
            Constant::Nil => put(&[NIL]),
            Constant::Boolean(value) => put(&[if value { TRUE } else { FALSE }]),
            Constant::Integer(value) => {
                put(&[INTEGER]);
                put(&value.to_ne_bytes());
            }
            Constant::Float(value) => {
                put(&[FLOAT]);
                put(&value.to_ne_bytes());
            }
            Constant::String(text) => {
                put(&[STRING]);
                write_string(text, &mut put);
            }
        }
    }
    for upvalue in proto.upvalues() {
        write_string(upvalue.name(), &mut put);
    }
    for local in proto.locals() {
        put(bytes(&[local.startpc, local.endpc]));
        write_string(local.name(), &mut put);
    }
}

#[inline(always)]
fn write_string(text: &[u8], put: &mut impl FnMut(&[u8])) {
    let length = u8::try_from(text.len()).unwrap_or(u8::MAX);
    put(&[length]);
    put(&text[..length.into()]);
}

/// Integers, which have no padding.
trait Plain {}
impl Plain for u32 {}
impl Plain for i32 {}
impl Plain for [i32; 2] {}

fn bytes<T: Plain>(items: &[T]) -> &[u8] {
    // SAFETY: every byte of a `Plain` value is initialised.
    unsafe { slice::from_raw_parts(items.as_ptr().cast(), size_of_val(items)) }
}

/// A function, read back from its copy. A binary chunk may hold anything in any of these parts.
pub(super) struct Function<'a> {
    pub parameters: u32,
    pub line: u32,
    pub last_line: u32,
    pub children: u32,
    code: &'a [[u8; 4]],
    line_steps: &'a [u8],
    absolute_lines: &'a [[u8; 4]],
    pub constants: Vec<Constant<'a>>,
    pub upvalues: Vec<&'a [u8]>,
    pub locals: Vec<Local<'a>>,
}

pub(super) struct Local<'a> {
    pub start: u32,
    pub end: u32,
    pub name: &'a [u8],
}

impl<'a> Function<'a> {
    /// Reads the function at the start of `rest`, and moves past it.
    pub fn read(rest: &mut &'a [u8]) -> Self {
        let [
            parameters,
            line,
            last_line,
            children,
            code,
            steps,
            absolute,
            constants,
            upvalues,
            locals,
        ] = [(); 10].map(|()| word(rest));
        Self {
            parameters,
            line,
            last_line,
            children,
            code: take(rest, code as usize * 4).as_chunks().0,
            line_steps: take(rest, steps as usize),
            absolute_lines: take(rest, absolute as usize * 8).as_chunks().0,
            constants: (0..constants).map(|_| constant(rest)).collect(),
            upvalues: (0..upvalues).map(|_| string(rest)).collect(),
            locals: (0..locals)
                .map(|_| Local { start: word(rest), end: word(rest), name: string(rest) })
                .collect(),
        }
    }

    pub fn length(&self) -> u32 {
        self.code.len() as u32
    }

    pub fn instruction(&self, pc: u32) -> Option<Instruction> {
        self.code.get(pc as usize).map(|word| Instruction(u32::from_ne_bytes(*word)))
    }

    /// The `EXTRAARG` operand that follows `pc`.
    pub fn extra_argument(&self, pc: u32) -> u32 {
        self.instruction(pc + 1).map_or(0, Instruction::ax)
    }

    pub fn instructions(&self) -> impl Iterator<Item = (u32, Instruction)> {
        (0..).map_while(|pc| Some((pc, self.instruction(pc)?)))
    }

    /// The line of each instruction; none if the code is stripped.
    pub fn lines(&self) -> impl Iterator<Item = u32> {
        let mut absolute = self.absolute_lines.iter().skip(1).step_by(2);
        self.line_steps.iter().scan(self.line, move |line, &step| {
            *line = match step {
                ABSOLUTE => u32::from_ne_bytes(*absolute.next()?),
                _ => line.saturating_add_signed(step.cast_signed().into()),
            };
            Some(*line)
        })
    }
}

fn take<'a>(rest: &mut &'a [u8], length: usize) -> &'a [u8] {
    rest.split_off(..length).expect("a copy holds what its header counts")
}

fn array<const N: usize>(rest: &mut &[u8]) -> [u8; N] {
    take(rest, N).as_chunks().0[0]
}

fn word(rest: &mut &[u8]) -> u32 {
    u32::from_ne_bytes(array(rest))
}

fn string<'a>(rest: &mut &'a [u8]) -> &'a [u8] {
    let [length] = array(rest);
    take(rest, length.into())
}

fn constant<'a>(rest: &mut &'a [u8]) -> Constant<'a> {
    match array(rest) {
        [FALSE] => Constant::Boolean(false),
        [TRUE] => Constant::Boolean(true),
        [INTEGER] => Constant::Integer(i64::from_ne_bytes(array(rest))),
        [FLOAT] => Constant::Float(f64::from_ne_bytes(array(rest))),
        [STRING] => Constant::String(string(rest)),
        _ => Constant::Nil,
    }
}
