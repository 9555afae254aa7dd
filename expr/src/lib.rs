//! Typed expressions, their vectorized evaluator, and the traits that functions implement.
