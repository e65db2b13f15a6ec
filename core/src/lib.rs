//! The lock-free no_std core of the opscope VM profiler.
