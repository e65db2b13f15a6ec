//! A profiler for Lua 5.4 and for any VM that embeds it.

fn main() {}
