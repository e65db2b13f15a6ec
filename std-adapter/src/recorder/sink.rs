//! Writes packets to where the recording goes.

use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use opscope_format::PACKET_BYTES;

use crate::system::hold;

type Output = Box<dyn Write + Send>;

/// A sink that has failed takes everything and writes nothing, so that no VM waits for it.
pub(super) struct Sink {
    /// The embedder's sink, or why it takes no more.
    output: Mutex<io::Result<Output>>,
    abandoned: Mutex<bool>,
}

impl Sink {
    pub(super) fn new(output: Output) -> Self {
        Self { output: Mutex::new(Ok(output)), abandoned: Mutex::new(false) }
    }

    /// Writes the bytes that `take` gives. Taking them under the sink's lock keeps them in order.
    /// `progress` is called after each call of the embedder's sink, which is flushed even if there are
    /// no bytes.
    pub(super) fn write(&self, take: impl FnOnce() -> Vec<u8>, progress: impl Fn()) {
        let mut output = hold(&self.output);
        let bytes = take();
        let Ok(sink) = &mut *output else { return };
        let outcome = catch_unwind(AssertUnwindSafe(|| self.write_all(sink, &bytes, progress)));
        if let Err(error) = outcome.unwrap_or_else(|_| Err(io::Error::other("its sink panicked"))) {
            *output = Err(error);
        }
    }

    fn write_all(
        &self,
        sink: &mut Output,
        mut bytes: &[u8],
        progress: impl Fn(),
    ) -> io::Result<()> {
        loop {
            // Either this sees the flag, or the caller of `abandon` sees the progress of the call
            // before, and so knows that a further call may have begun.
            if *hold(&self.abandoned) {
                return Err(io::ErrorKind::TimedOut.into());
            }
            if bytes.is_empty() {
                return sink.flush();
            }
            match sink.write(&bytes[..bytes.len().min(PACKET_BYTES)]) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(written) => bytes = &bytes[written..],
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(error),
            }
            progress();
        }
    }

    pub(super) fn abandon(&self) {
        *hold(&self.abandoned) = true;
    }

    #[cfg(target_os = "linux")]
    pub(super) fn failure(&self) -> Option<io::Error> {
        hold(&self.output)
            .as_ref()
            .err()
            .map(|error| io::Error::new(error.kind(), error.to_string()))
    }

    /// Drops the embedder's sink, and returns its first error.
    pub(super) fn close(&self) -> io::Result<()> {
        std::mem::replace(&mut *hold(&self.output), Err(io::ErrorKind::BrokenPipe.into())).map(drop)
    }
}
