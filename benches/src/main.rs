//! What opscope costs and how accurate it is.

fn main() {}
