//! The bytes of a packed chunk. They hold no address, so equal chunks have equal bytes.
//!
//! ```text
//! origin     4 words: flags, the loader's line, the length of the name, the length of the path
//! name       the chunk's name; if it is UNNAMED, that of the chunk that loaded it, or nothing
//! path       the real path of the chunk's file, or nothing
//! functions  the main function first, and each before those that it contains
//! ```
//!
//! A function is:
//!
//! ```text
//! header          10 words: parameters, first line, last line, children, and the length of each part
//! code            a word each
//! line steps      a byte each
//! absolute lines  two words each: pc, line
//! constants       a tag, then 8 bytes for a number, or a string
//! upvalues        a string each
//! locals          two words and a string each: first pc, end pc, name
//! ```
//!
//! A word is 4 bytes in the machine's order. A string is a length byte and up to 255 bytes, which
//! is more than any view shows of a constant. The chunk's source text is kept apart.

/// The flag of a chunk that the user gave to the standalone interpreter to run.
pub(super) const MAIN_SCRIPT: u32 = 1;
/// The flag of a chunk whose name is, or may be, its own text.
pub(super) const UNNAMED: u32 = 2;

/// The most bytes of a chunk's name or path, which is Linux's limit for a path.
pub(super) const LONGEST_PATH: usize = 4096;

pub(super) const HEADER_WORDS: usize = 10;

/// A line step that stands for the next absolute line.
pub(super) const ABSOLUTE: u8 = 0x80;

/// The tags of constants.
pub(super) mod tag {
    pub const NIL: u8 = 0;
    pub const FALSE: u8 = 1;
    pub const TRUE: u8 = 2;
    pub const INTEGER: u8 = 3;
    pub const FLOAT: u8 = 4;
    pub const STRING: u8 = 5;
}

/// A constant of a function.
#[derive(Clone, Copy)]
pub(super) enum Constant<'a> {
    Nil,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    String(&'a [u8]),
}
