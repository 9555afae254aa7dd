//! The vectorized engine: scheduler, operators and memory.
