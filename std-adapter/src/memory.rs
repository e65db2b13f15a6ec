//! A sink that keeps the recording in memory.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use crate::system::hold;

/// Keeps a recording in memory. Give [`Profiler::record`](crate::Profiler::record) a clone.
#[derive(Clone, Debug, Default)]
pub struct MemorySink(Arc<Mutex<Vec<u8>>>);

impl MemorySink {
    /// A copy of what has been written: always a readable recording, and complete after the stop.
    pub fn bytes(&self) -> Vec<u8> {
        hold(&self.0).clone()
    }
}

impl Write for MemorySink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        hold(&self.0).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
