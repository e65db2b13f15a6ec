//! Loom models of the core's concurrent protocols.
