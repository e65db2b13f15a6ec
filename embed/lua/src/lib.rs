//! Lua 5.4 with the hooks of the opscope profiler.
