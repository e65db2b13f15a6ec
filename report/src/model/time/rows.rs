//! The rows that views draw.

use std::collections::BTreeMap;

use super::{Charge, States, Total, Weight};
use crate::model::counts::OpcodeCounts;
use crate::model::tables::{FunctionId, VmId};

/// The samples of one VM.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VmSamples {
    /// The VM.
    pub vm: VmId,
    /// Its samples by state.
    pub states: States,
    /// Its samples by highest flag.
    pub flags: Vec<FlagSamples>,
    /// Whether it gave call stacks.
    pub stacks: bool,
}

/// The samples in one opcode.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OpcodeSamples {
    /// Its name.
    pub name: String,
    /// Its samples: interpreted, compiled and in helpers.
    pub all: Weight,
    /// The part in helpers.
    pub helper: Weight,
    /// Its exact counts, or `None` if the profile has none.
    pub counts: Option<OpcodeCounts>,
}

/// What functions are ranked by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// Their self time.
    #[default]
    Own,
    /// Their total time.
    Total,
}

/// The samples in one function.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FunctionSamples {
    /// The function.
    pub function: FunctionId,
    /// Its self time: the samples whose stack ends in it.
    pub own: Charge,
    /// The samples that have it anywhere on their stack, each once.
    pub total: Weight,
    /// The part of `total` that was neither waiting nor preempted.
    pub total_on_cpu: Weight,
    /// The samples at each instruction of its [block](crate::tables::Function::block), with host
    /// and helper samples at the calling one. It is empty if there are none.
    pub instructions: Vec<Charge>,
    /// The samples that have each of its lines anywhere on their stack: the line's time with that of
    /// all it calls.
    pub line_totals: BTreeMap<u32, Weight>,
}

/// The samples at one line of one source text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LineSamples {
    /// A function with samples on the line, which has its file and source.
    pub function: FunctionId,
    /// The line, from 1.
    pub line: u32,
    /// Its samples.
    pub charge: Charge,
}

/// The samples in which one function was called directly by another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    /// The function that called.
    pub caller: FunctionId,
    /// The line of the caller that made most of these calls by time, or 0.
    pub line: u32,
    /// The function that was called.
    pub callee: FunctionId,
    /// The samples that have this call anywhere on their stack, each once.
    pub total: Total,
}

/// The samples under one flag.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FlagSamples {
    /// The highest flag that was set, or 0 for none.
    pub flag: u8,
    /// Its name.
    pub name: Option<String>,
    /// Its samples.
    pub weight: Weight,
}
