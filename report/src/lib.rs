//! Tables and exports from opscope recordings.
