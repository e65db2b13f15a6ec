//! What a VM tells about a block of code.

use std::ffi::c_char;
use std::sync::Arc;

use opscope_std::Place;

use crate::arguments::{array, optional_string, unused};
use crate::status::{Outcome, bad, free, make};

/// The text of a source file, which all the blocks from that file share.
pub struct Source(Arc<[u8]>);

/// Copies the text of a source file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opscope_source_new(
    text: *const c_char,
    length: usize,
) -> Option<Box<Source>> {
    // SAFETY: the caller vouches for the text.
    make(|| Ok(Source(unsafe { array(text.cast::<u8>(), length, "text") }?.into())))
}

/// Frees a source. Blocks that were described with it keep the text.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_source_free(source: Option<Box<Source>>) {
    free(source);
}

/// The values that a block's pc takes.
#[repr(C)]
pub struct Extent {
    /// The first: 0 for an index, or the address of the first instruction.
    pub first: usize,
    /// How many there are.
    pub length: usize,
    /// By how much the pc grows from one offset to the next, if that is more than 1.
    pub stride: u32,
    /// Whether the pc is published as it is, with no bias. It must then be an address with its top
    /// two bits clear. All blocks of a space agree on this.
    pub unbiased: bool,
    /// Room for later members. Leave it zero.
    pub reserved: [usize; 4],
}

impl Extent {
    pub(crate) fn convert(&self) -> Outcome<opscope_std::Extent> {
        unused(&self.reserved, "opscope_extent")?;
        let place = if self.unbiased { Place::At(self.first) } else { Place::Fresh(self.first) };
        Ok(opscope_std::Extent { place, length: self.length, stride: self.stride.max(1) })
    }
}

/// A place where control can go after an instruction.
#[repr(C)]
pub struct Successor {
    /// The offset of the instruction that runs next.
    pub offset: u32,
    /// The counter of the times that control went this way, if `has_counter`.
    pub counter: u32,
    /// One successor of an instruction may go without: it gets the rest of the executions.
    pub has_counter: bool,
    /// Room for later members. Leave it zero.
    pub reserved: [usize; 1],
}

impl Successor {
    fn copy(&self) -> Outcome<opscope_std::Successor> {
        unused(&self.reserved, "opscope_successor")?;
        let counter = self.has_counter.then_some(self.counter);
        Ok(opscope_std::Successor { offset: self.offset, counter })
    }
}

/// One instruction. Only its offset and opcode are needed; leave what is not known at zero.
#[repr(C)]
pub struct Instruction {
    /// Where it starts in its block. It reaches to the next instruction's offset.
    pub offset: u32,
    /// An index into the space's opcode names.
    pub opcode: u32,
    /// Its source line, from 1.
    pub line: u32,
    /// The counter of its executions, if `has_counter`.
    pub counter: u32,
    /// The counter of the executions that an error left, if `has_throws`.
    pub throws: u32,
    /// Without a counter, it ran as often as the instruction before it, less that one's throws.
    pub has_counter: bool,
    /// Whether its throws are counted.
    pub has_throws: bool,
    /// Whether control goes nowhere in this block after it, as after a return.
    pub stops: bool,
    /// Whether the choice among its successors is a branch of the source program, for coverage.
    pub branch: bool,
    /// Its operands, as a disassembly shows them after the opcode's name.
    pub text: *const c_char,
    /// Every place where control can go next, unless that is the next instruction alone.
    pub successors: *const Successor,
    /// How many those are.
    pub successor_count: usize,
    /// Room for later members. Leave it zero.
    pub reserved: [usize; 2],
}

/// A block of code. Only the instructions are needed; leave what is not known at zero.
#[repr(C)]
pub struct Description {
    /// The function's name, or null for the top level of a script.
    pub name: *const c_char,
    /// The path of its source file, or another label for where it came from.
    pub file: *const c_char,
    /// The whole text of that file.
    pub source: *const Source,
    /// The first line of its definition, from 1.
    pub line: u32,
    /// The last line of its definition; 0 for the end of the source.
    pub last_line: u32,
    /// The instructions, by rising offset.
    pub instructions: *const Instruction,
    /// How many they are.
    pub instruction_count: usize,
    /// The real path of `file` at the time of loading, with no link or relative part.
    pub path: *const c_char,
    /// Whether its text and operands are data, as those of a configuration file are. They are then
    /// not recorded by default.
    pub data: bool,
    /// Room for later members. Leave it zero.
    pub reserved: [usize; 6],
}

impl Description {
    /// # Safety
    ///
    /// Its pointers, and those of its instructions, are null or valid.
    pub(crate) unsafe fn copy(
        &self,
        extent: opscope_std::Extent,
    ) -> Outcome<opscope_std::Description> {
        unused(&self.reserved, "opscope_description")?;
        // SAFETY: the caller vouches for the pointers.
        let (name, file, path, source, instructions) = unsafe {
            let instructions = array(self.instructions, self.instruction_count, "instructions")?;
            let instructions = instructions.iter().map(|instruction| instruction.copy());
            let instructions = instructions.collect::<Outcome<Vec<_>>>()?;
            (
                optional_string(self.name),
                optional_string(self.file),
                optional_string(self.path),
                self.source.as_ref(),
                instructions,
            )
        };
        check_offsets(&instructions, extent)?;
        Ok(opscope_std::Description {
            name: name.map(Vec::from),
            file: file.map(Vec::from),
            path: path.map(Vec::from),
            data: self.data,
            line: self.line,
            last_line: self.last_line,
            source: source.map(|source| source.0.clone()),
            instructions,
            ..Default::default()
        })
    }
}

impl Instruction {
    /// # Safety
    ///
    /// Its pointers are null or valid.
    unsafe fn copy(&self) -> Outcome<opscope_std::Instruction> {
        unused(&self.reserved, "opscope_instruction")?;
        // SAFETY: the caller vouches for the pointers.
        let (text, successors) = unsafe {
            (
                optional_string(self.text),
                array(self.successors, self.successor_count, "successors")?,
            )
        };
        Ok(opscope_std::Instruction {
            offset: self.offset,
            opcode: self.opcode,
            line: self.line,
            text: text.unwrap_or_default().into(),
            successors: (self.stops || !successors.is_empty())
                .then(|| successors.iter().map(Successor::copy).collect())
                .transpose()?,
            branch: self.branch,
            counter: self.has_counter.then_some(self.counter),
            throws: self.has_throws.then_some(self.throws),
            ..Default::default()
        })
    }
}

fn check_offsets(
    instructions: &[opscope_std::Instruction],
    extent: opscope_std::Extent,
) -> Outcome {
    if !instructions.is_sorted_by(|first, second| first.offset < second.offset) {
        return Err(bad("the instructions' offsets do not rise"));
    }
    if let Some(last) = instructions.last().map(|last| last.offset)
        && u64::from(last) * u64::from(extent.stride) >= extent.length as u64
    {
        return Err(bad(format_args!("the instruction at offset {last} is outside the extent")));
    }
    let is_instruction =
        |offset| instructions.binary_search_by_key(&offset, |it| it.offset).is_ok();
    let mut successors = instructions.iter().flat_map(|it| it.successors.iter().flatten());
    match successors.find(|successor| !is_instruction(successor.offset)) {
        Some(stray) => {
            Err(bad(format_args!("the successor at offset {} is no instruction", stray.offset)))
        }
        None => Ok(()),
    }
}
