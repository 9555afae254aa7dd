//! The functions behind clauses and tests that have a syntax of their own.

use tarn_macros::scalar;
use tarn_types::jsonb::{self, JsonText, Jsonb};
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

/// Implements `IS JSON`, for a kind that is `value`, `scalar`, `array` or `object`, and optionally with unique keys.
#[scalar("is_json(text, text, bool) -> bool", example(r#"is_json('{"a": 1, "a": 2}', 'object', true)"#, "f"))]
fn is_json(text: &str, kind: &str, unique_keys: bool) -> bool {
    let own_kind = match text.trim_start().as_bytes() {
        [b'{', ..] => "object",
        [b'[', ..] => "array",
        _ => "scalar",
    };
    // `jsonb` keeps one member for each key.
    let keeps_members =
        || jsonb::parse(text).is_ok_and(|stored| members(&written(Jsonb::new(&stored))) == members(text));
    (kind == "value" || kind == own_kind) && jsonb::validate(text).is_ok() && (!unique_keys || keeps_members())
}

/// Implements `IS JSON` for a value that is known to be JSON.
#[scalar("is_json(json, text, bool) -> bool", example("is_json('[]'::json, 'array', false)", "t"))]
fn json_is_json(value: JsonText, kind: &str, unique_keys: bool) -> bool {
    is_json(value.as_str(), kind, unique_keys)
}

/// Implements `IS JSON` for a value that is known to be JSON, and whose keys are unique.
#[scalar("is_json(jsonb, text, bool) -> bool", example("is_json('[]'::jsonb, 'scalar', false)", "f"))]
fn jsonb_is_json(value: Jsonb, kind: &str, _unique_keys: bool) -> bool {
    let own_kind = Some(value.kind().name()).filter(|name| matches!(*name, "object" | "array"));
    kind == "value" || kind == own_kind.unwrap_or("scalar")
}

fn written(value: Jsonb) -> String {
    let mut text = Vec::new();
    value.write(&mut text);
    String::from_utf8_lossy(&text).into_owned()
}

/// How many members all the objects in valid JSON have, which is the number of colons outside strings.
fn members(json: &str) -> usize {
    let unescaped = json.replace(r"\\", "").replace(r#"\""#, "");
    unescaped.split('"').step_by(2).map(|outside| outside.matches(':').count()).sum()
}
