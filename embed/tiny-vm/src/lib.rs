//! A small bytecode VM that shows how to embed opscope.
