//! One function of a packed chunk, read from bytes that may hold anything.

use super::layout::{ABSOLUTE, Constant, HEADER_WORDS, tag};
use super::opcode::Instruction;

/// Its parts are whole, but need not agree with each other: an operand may be out of range.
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
    /// Reads the function at the start of `rest`, and moves past it. No room is reserved for what
    /// the header claims, so memory follows the bytes that are there.
    pub fn read(rest: &mut &'a [u8]) -> Option<Self> {
        let header = words::<HEADER_WORDS>(rest)?;
        let [parameters, line, last_line, children, lengths @ ..] = header;
        let [code, steps, absolute, constants, upvalues, locals] = lengths;
        Some(Self {
            parameters,
            line,
            last_line,
            children,
            code: take(rest, code.checked_mul(4)?)?.as_chunks().0,
            line_steps: take(rest, steps)?,
            absolute_lines: take(rest, absolute.checked_mul(8)?)?.as_chunks().0,
            constants: (0..constants).map(|_| constant(rest)).collect::<Option<_>>()?,
            upvalues: (0..upvalues).map(|_| string(rest)).collect::<Option<_>>()?,
            locals: (0..locals).map(|_| local(rest)).collect::<Option<_>>()?,
        })
    }

    /// Whether it has a jump that goes backwards.
    pub fn has_loop(&self) -> bool {
        self.instructions().any(|(pc, it)| it.target(pc).is_some_and(|target| target <= pc.into()))
    }

    /// How many instructions it has: under 2^30, so that their counters' numbers fit in 32 bits.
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

/// Takes bytes from the start of `rest`.
pub(super) fn take<'a>(rest: &mut &'a [u8], length: u32) -> Option<&'a [u8]> {
    rest.split_off(..length as usize)
}

/// Takes words from the start of `rest`.
pub(super) fn words<const N: usize>(rest: &mut &[u8]) -> Option<[u32; N]> {
    let words = rest.split_off(..4 * N)?.as_chunks().0.first_chunk()?;
    Some(words.map(u32::from_ne_bytes))
}

fn string<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = *rest.split_off_first()?;
    take(rest, length.into())
}

fn local<'a>(rest: &mut &'a [u8]) -> Option<Local<'a>> {
    let [start, end] = words(rest)?;
    Some(Local { start, end, name: string(rest)? })
}

fn constant<'a>(rest: &mut &'a [u8]) -> Option<Constant<'a>> {
    Some(match *rest.split_off_first()? {
        tag::NIL => Constant::Nil,
        tag::FALSE => Constant::Boolean(false),
        tag::TRUE => Constant::Boolean(true),
        tag::INTEGER => Constant::Integer(i64::from_ne_bytes(*take(rest, 8)?.first_chunk()?)),
        tag::FLOAT => Constant::Float(f64::from_ne_bytes(*take(rest, 8)?.first_chunk()?)),
        tag::STRING => Constant::String(string(rest)?),
        _ => return None,
    })
}
