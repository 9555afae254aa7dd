//! The functions behind clauses and tests that have a syntax of their own.

use tarn_macros::scalar;
use tarn_types::{Error, Result, SqlState};

/// Checks the count of a `LIMIT` or `OFFSET`.
#[scalar("row_count(text, int8) -> int8", example("row_count('LIMIT', 3)", "3"))]
fn row_count(clause: &str, count: i64) -> Result<i64> {
    let state = match clause {
        _ if count >= 0 => return Ok(count),
        "OFFSET" => SqlState::INVALID_ROW_COUNT_IN_RESULT_OFFSET_CLAUSE,
        _ => SqlState::INVALID_ROW_COUNT_IN_LIMIT_CLAUSE,
    };
    Err(Error::new(state, format!("{clause} must not be negative")))
}

/// Implements `TABLESAMPLE`: a number from 0 up to 1 that looks random, but depends only on a row's id and a seed.
#[scalar("sample_draw(int8, float8) -> float8", example("sample_draw(7, 1) = sample_draw(7, 1)", "t"))]
fn sample_draw(id: i64, seed: f64) -> f64 {
    // The output function of SplitMix64.
    let mix = |mut bits: u64| {
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        bits ^ (bits >> 31)
    };
    let state = (id as u64).wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15).wrapping_add(mix(seed.to_bits()));
    (mix(state) >> 11) as f64 / (1_u64 << 53) as f64
}
