//! tiny-vm under the profiler, through real recordings and the report.

mod counting;
mod guide;
mod interpreter;
#[cfg(feature = "jit")]
mod jit;
mod programs;
mod sampling;
mod serial_line;

use opscope_report::Profile;
use opscope_report::counts::FunctionCounts;
use opscope_report::time::FunctionSamples;
use opscope_std::{MemorySink, Options, Profiler, Recording};
use tiny_vm::{Counting, HostFunction, Profiled, Program};

/// A host that compiles nothing unless a test asks.
fn host<'a>(
    profiler: &Profiler,
    program: Program<'a>,
    natives: &'a [HostFunction<'a>],
    counting: Counting,
) -> Profiled<'a> {
    #[allow(unused_mut)]
    let mut host = Profiled::new(profiler, program, None, natives, counting).unwrap();
    #[cfg(feature = "jit")]
    (host.compile_after = None);
    host
}

/// A profiler that is recording to memory.
struct Session {
    profiler: Profiler,
    recording: Recording,
    sink: MemorySink,
}

impl Session {
    fn new(options: Options) -> Self {
        let (profiler, sink) = (Profiler::new(), MemorySink::default());
        Self { recording: profiler.record(sink.clone(), options).unwrap(), profiler, sink }
    }

    fn by_hand() -> Self {
        Self::new(Options { by_hand: true, counts: true, gc: true, ..Options::default() })
    }

    fn finish(&self) -> Profile {
        self.recording.stop().unwrap();
        read(&self.sink.bytes())
    }
}

fn read(recording: &[u8]) -> Profile {
    let options = opscope_report::Options { heap: true, ..Default::default() };
    Profile::read(recording, &options).unwrap()
}

fn samples<'a>(profile: &'a Profile, name: &str) -> Option<&'a FunctionSamples> {
    profile.functions.iter().find(|it| profile.tables[it.function].name == name)
}

fn counts<'a>(profile: &'a Profile, name: &str) -> Option<&'a FunctionCounts> {
    let functions = &profile.counts.as_ref()?.functions;
    functions.iter().find(|it| profile.tables[it.function].name == name)
}
