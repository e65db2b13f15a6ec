//! The adapter through its public API, judged by what `opscope-report` reads in its recordings.

#![cfg(not(feature = "off"))]

#[cfg(unix)]
mod bound;
mod child;
#[cfg(target_os = "linux")]
mod clock;
mod code;
mod counts;
mod files;
mod labels;
mod lifetime;
#[cfg(target_os = "linux")]
mod process;
#[cfg(target_os = "linux")]
mod rates;
mod rig;
mod samples;
mod sinks;
mod source;
