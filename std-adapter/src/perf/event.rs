//! The events that can be measured, one by one and as a mask.

macro_rules! events {
    ($($(#[doc = $doc:literal])* $variant:ident $flag:ident $name:literal,)*) => {
        /// Something that the processor or the kernel counts.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum PerfEvent {
            $($(#[doc = $doc])* $variant,)*
        }

        impl PerfEvent {
            /// Every event, in the order of its bit in [`PerfEvents`].
            pub const ALL: [Self; 11] = [$(Self::$variant),*];

            /// Its name in scripts and reports, such as `page_faults`.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }

        bitflags::bitflags! {
            /// A set of [`PerfEvent`]s, as mask bits from `0x1` up.
            #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
            pub struct PerfEvents: u32 {
                $($(#[doc = $doc])* const $flag = 1 << PerfEvent::$variant as u32;)*
                /// Every event.
                const ALL = (1 << PerfEvent::ALL.len()) - 1;
            }
        }
    };
}

events! {
    /// Processor cycles.
    CpuCycles CPU_CYCLES "cpu_cycles",
    /// Machine instructions retired.
    Instructions INSTRUCTIONS "instructions",
    /// Accesses to a cache, on most processors the last level.
    CacheReferences CACHE_REFERENCES "cache_references",
    /// Those of them that missed.
    CacheMisses CACHE_MISSES "cache_misses",
    /// Branches retired.
    BranchInstructions BRANCH_INSTRUCTIONS "branch_instructions",
    /// Those of them that were mispredicted.
    BranchMisses BRANCH_MISSES "branch_misses",
    /// Bus cycles.
    BusCycles BUS_CYCLES "bus_cycles",
    /// Page faults, minor and major.
    PageFaults PAGE_FAULTS "page_faults",
    /// Page faults that waited for a disk.
    MajorPageFaults MAJOR_PAGE_FAULTS "major_page_faults",
    /// The times that the thread left its CPU, willingly or not.
    ContextSwitches CONTEXT_SWITCHES "context_switches",
    /// The times that the thread moved to another CPU.
    CpuMigrations CPU_MIGRATIONS "cpu_migrations",
}

impl From<PerfEvent> for PerfEvents {
    fn from(event: PerfEvent) -> Self {
        Self::from_bits_retain(1 << event as u32)
    }
}
