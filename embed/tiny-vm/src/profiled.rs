//! A host with an operating system, which gives the profiler everything.

use std::cell::{Cell, OnceCell};
use std::sync::Arc;

use opscope_core::link::Block;
use opscope_std::{Deaths, Description, Event, Frames, Instruction, Profiler, Vm};

use crate::{Counting, Counts, Described, Error, Function, Hooks, Host, Leaf, OPCODES, Program};

/// A host function's name, and what it does.
pub type HostFunction<'a> = (&'a str, &'a dyn Fn(&Vm, i32) -> Result<i32, Error>);

pub(crate) struct Registered {
    #[cfg(feature = "jit")]
    tier: crate::jit::Tier,
    counters: OnceCell<opscope_std::Counts>,
    pub(crate) code: opscope_std::Code,
}

/// A [`Host`] for one program, whose VM belongs to a [`Profiler`].
pub struct Profiled<'a> {
    /// How many of a function's blocks the interpreter enters before it is compiled, if ever.
    #[cfg(feature = "jit")]
    pub compile_after: Option<u32>,
    pub(crate) program: Program<'a>,
    pub(crate) functions: Vec<Registered>,
    host_functions: &'a [HostFunction<'a>],
    natives: Vec<u32>,
    collector: u32,
    counting: Counting,
    is_counting: Cell<bool>,
    pub(crate) vm: Vm,
}

impl<'a> Profiled<'a> {
    /// Registers `program`, whose functions are all written in `source` if that is given.
    pub fn new(
        profiler: &Profiler,
        program: Program<'a>,
        source: Option<&str>,
        host_functions: &'a [HostFunction<'a>],
        counting: Counting,
    ) -> Result<Self, opscope_std::Refused> {
        let space = profiler.code_space(OPCODES.lines());
        let source = source.map(|text| Arc::from(text.as_bytes()));
        let register = |function| {
            Ok(Registered {
                #[cfg(feature = "jit")]
                tier: Default::default(),
                counters: OnceCell::new(),
                code: space.register(description(function, counting, source.clone()))?,
            })
        };
        let vm = space.vm("tiny-vm");
        #[cfg(feature = "jit")]
        vm.name_flag(crate::COMPILED, "compiled");
        Ok(Self {
            #[cfg(feature = "jit")]
            compile_after: Some(1000),
            program,
            functions: program.functions().iter().map(register).collect::<Result<_, _>>()?,
            host_functions,
            natives: host_functions.iter().map(|(name, _)| space.native(name)).collect(),
            collector: space.native("[gc]"),
            counting,
            is_counting: Cell::new(false),
            vm,
        })
    }

    /// The VM's handle, to set flags and to start and stop counting with.
    pub fn handle(&self) -> &Vm {
        &self.vm
    }

    /// The function's counters, if the VM was counting at the start of this block.
    pub(crate) fn counters(&self, function: usize) -> Counts<'_> {
        if !self.is_counting.get() {
            return Counts::OFF;
        }
        let Registered { code, counters, .. } = &self.functions[function];
        let needed = Counts::needed(self.program.functions()[function].code.len());
        let counters = counters.get_or_init(|| self.vm.counts(code, needed));
        Counts { counting: self.counting, counters }
    }
}

fn description(function: &Function, counting: Counting, source: Option<Arc<[u8]>>) -> Description {
    let block = Described { function, counts: Counts { counting, counters: &[] } };
    let instructions = (0..).map_while(|index| block.instruction(index)).zip(function.code);
    let instructions = instructions.map(|(it, op)| {
        let text = format!("{op:?}");
        let operands = text.trim_start_matches(char::is_alphabetic).trim_matches(['(', ')']);
        let branch = matches!(it.successors, Some([Some(_), Some(_)]));
        let owned = it.map(|_| operands.as_bytes().into(), |to| to.into_iter().flatten().collect());
        Instruction { branch, ..owned }
    });
    Description {
        name: Some(function.name.into()),
        file: Some(function.file.into()),
        line: function.line,
        last_line: block.outline().last_line,
        source,
        instructions: instructions.collect(),
        ..Description::default()
    }
}

impl Hooks for Profiled<'_> {
    #[inline]
    fn vm(&self) -> &opscope_core::Vm<'_> {
        &self.vm
    }

    #[inline]
    fn code(&self, function: usize) -> &opscope_core::Code {
        &self.functions[function].code
    }

    fn walk(&self, frames: impl FnOnce(&mut Frames<'_>)) {
        self.vm.walk(frames);
    }

    fn native(&self, leaf: Leaf) -> u32 {
        match leaf {
            Leaf::Host(number) => self.natives.get(usize::from(number)).map_or(u32::MAX, |&id| id),
            Leaf::Collector => self.collector,
        }
    }

    #[inline]
    fn counts(&self, function: usize) -> Counts<'_> {
        if self.vm.take_counting_change() {
            self.is_counting.set(self.vm.is_counting());
            #[cfg(feature = "jit")]
            self.functions.iter().for_each(|function| function.tier.discard());
        }
        self.counters(function)
    }

    fn start_trace(&self) -> bool {
        self.vm.start_trace(Deaths::Explicit)
    }

    #[inline(always)]
    fn trace(&self, event: Event<'_>) {
        self.vm.trace(event);
    }

    fn trace_time(&self) -> Option<u64> {
        self.vm.is_tracing().then(|| self.vm.now())
    }
}

impl Host for Profiled<'_> {
    const MAX_DEPTH: usize = 600;

    fn call(&self, function: u8, argument: i32) -> Result<i32, Error> {
        self.vm.bind_thread();
        let found = self.host_functions.get(usize::from(function));
        found.ok_or(Error::NoHostFunction(function))?.1(&self.vm, argument)
    }

    #[cfg(feature = "jit")]
    #[inline]
    fn run_compiled(&self, machine: &crate::Machine<'_, Self>, frame: &crate::Frame<'_>) -> bool {
        let tier = &self.functions[frame.function].tier;
        std::ptr::eq(self, machine.host)
            && self.compile_after.is_some_and(|hot| tier.run(hot, machine, frame))
    }
}
