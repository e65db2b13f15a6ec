//! Tests of the commands that read recordings, on made-up ones and on counted runs.

mod coverage;
mod diff;
mod folder;
mod gc;
mod live;
mod outputs;
mod views;
