//! Tests of the commands that read recordings, on made-up ones.

mod folder;
mod outputs;
mod views;
