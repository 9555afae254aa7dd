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

/// Raises the error for the `starting` or `ending` offset of a window frame, unless it is known to be valid.
#[scalar("check_frame_offset(text, bool) -> bool", example("check_frame_offset('ending', 1 >= 0)", "t"))]
fn check_frame_offset(end: &str, is_valid: Option<bool>) -> Result<bool> {
    let (state, problem) = match is_valid {
        Some(true) => return Ok(true),
        Some(false) => (SqlState::INVALID_PRECEDING_OR_FOLLOWING_SIZE, "negative"),
        None => (SqlState::NULL_VALUE_NOT_ALLOWED, "null"),
    };
    Err(Error::new(state, format!("frame {end} offset must not be {problem}")))
}

/// Checks the percentage of a `TABLESAMPLE`, and gives it as a share of 1.
#[scalar("sample_share(float8) -> float8", example("sample_share(50)", "0.5"))]
fn sample_share(percent: Option<f64>) -> Result<f64> {
    let message = match percent {
        Some(percent @ 0.0..=100.0) => return Ok(percent / 100.0),
        Some(_) => "sample percentage must be between 0 and 100",
        None => "TABLESAMPLE parameter cannot be null",
    };
    Err(Error::new(SqlState::INVALID_TABLESAMPLE_ARGUMENT, message))
}

/// Checks the seed of a `TABLESAMPLE`.
#[scalar("sample_seed(float8) -> float8", example("sample_seed(1)", "1"))]
fn sample_seed(seed: Option<f64>) -> Result<f64> {
    let message = "TABLESAMPLE REPEATABLE parameter cannot be null";
    seed.ok_or_else(|| Error::new(SqlState::INVALID_TABLESAMPLE_REPEAT, message))
}

/// Gives the byte of a `name` at a subscript, which counts from 0.
#[scalar("name_subscript(text, int4) -> char", example("('tarn'::name)[1]", "a"))]
fn name_subscript(name: &str, index: i32, out: &mut String) -> Option<()> {
    let byte = name.as_bytes().get(usize::try_from(index).ok()?).copied().unwrap_or(0);
    out.push_str(&tarn_types::text::byte_text(byte));
    Some(())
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
