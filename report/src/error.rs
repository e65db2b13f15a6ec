//! Why a recording is refused.

use opscope_format::ScanError;
use opscope_format::packet::BadHeader;

use crate::Filter;

/// Why a recording cannot be read. Damage is no error: what is left is read, and marked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Reading failed.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// Writing a merged recording failed.
    #[error("cannot write the merged recording")]
    Write(#[source] std::io::Error),
    /// A recording to merge has no record of what its run is.
    #[error("this capture is too short to merge: it does not tell its sampling rate")]
    NoBeginning,
    /// A run to save a window of has no segments.
    #[error(
        "a window cannot be saved from firmware or from format version 1, which have no segments; \
         merge all of it, and give the window to the command that reads it"
    )]
    NoSegments,
    /// There is not a single byte.
    #[error("this is empty, not an opscope recording")]
    Empty,
    /// There are bytes, but no sound packet among the first of them.
    #[error("this is not an opscope recording: its first {0} bytes hold no sound packet")]
    NotARecording(u64),
    /// A packet is from a later release, or over the size limit.
    #[error(transparent)]
    Packet(#[from] BadHeader),
    /// One of several recordings cannot be read.
    #[error("cannot read recording {}", index + 1)]
    InFile {
        /// Which one, from 0.
        index: usize,
        /// Why.
        #[source]
        cause: Box<Error>,
    },
    /// The filter leaves nothing of the recording.
    #[error("{filter} selects nothing: {why}")]
    NothingSelected {
        /// The filter, as text.
        filter: String,
        /// What the recording has instead.
        why: String,
    },
    /// The recording lacks what the filter goes by.
    #[error("the recording cannot answer {filter}: {why}")]
    CannotAnswer {
        /// The filter, as text.
        filter: String,
        /// What the recording lacks.
        why: &'static str,
    },
    /// [`Filter::vm`] names none of the recording's VMs.
    #[error("the recording has no VM {wanted}; it has {known}")]
    NoSuchVm {
        /// What was asked for.
        wanted: String,
        /// The VMs that there are, as text.
        known: String,
    },
    /// A profile has no label with the key that was asked for.
    #[error("the {part} has no label with the key {wanted}; its keys are: {known}")]
    NoSuchKey {
        /// What was asked for.
        wanted: String,
        /// Whether that is true of the recording, or only of the selection.
        part: &'static str,
        /// The keys that there are, as text.
        known: String,
    },
}

impl Error {
    pub(crate) fn nothing_selected(filter: &Filter, why: String) -> Self {
        Self::NothingSelected { filter: filter.to_string(), why }
    }

    pub(crate) fn cannot_answer(filter: &Filter, why: &'static str) -> Self {
        Self::CannotAnswer { filter: filter.to_string(), why }
    }
}

impl From<ScanError> for Error {
    fn from(error: ScanError) -> Self {
        match error {
            ScanError::Io(error) => Self::Io(error),
            ScanError::Empty => Self::Empty,
            ScanError::NotARecording(bytes) => Self::NotARecording(bytes),
            ScanError::Packet(header) => Self::Packet(header),
        }
    }
}
