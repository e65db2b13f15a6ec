//! Tests of the reader and the views, on made-up recordings whose right answers are known.

mod annotate;
mod bounded;
mod code;
mod counts;
mod damage;
mod diff;
mod exports;
mod files;
mod filters;
mod heap;
mod labels;
mod merge;
mod names;
mod periods;
mod processes;
mod questions;
mod samples;
mod saved;
mod scale;
mod segments;
mod stacks;
mod summary;
mod view;
