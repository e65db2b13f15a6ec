//! The C interface of the opscope VM profiler.
