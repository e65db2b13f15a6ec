//! `opscope lua`, run as a user runs it.
#![cfg(unix)]

mod command_line;
mod endings;
mod module;
mod output;
mod process;
mod programs;
mod project;
mod scripts;
