//! `opscope lua`, run as a user runs it.
#![cfg(unix)]

mod command_line;
mod endings;
#[cfg(target_os = "linux")]
mod linux;
mod module;
mod output;
mod process;
mod programs;
mod project;
mod scripts;
mod source;
