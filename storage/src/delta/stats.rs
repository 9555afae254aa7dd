//! A file's statistics in the log, and the bounds that can safely be drawn from them.

use serde::Deserialize;
use serde_json::{Map, Value as Json};
use tarn_types::{Bounds, Type, Value};

use super::{Schema, Shape, values};

/// The statistics of one add action.
pub(crate) struct FileStats {
    /// Deleted rows are counted too.
    pub rows: Option<u64>,
    pub columns: Vec<ColumnStats>,
}

/// One column's statistics as logged, which is to say roughly.
#[derive(Default)]
pub(crate) struct ColumnStats {
    pub min: Option<Value>,
    pub max: Option<Value>,
    pub nulls: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Logged {
    num_records: Option<u64>,
    min_values: Option<Map<String, Json>>,
    max_values: Option<Map<String, Json>>,
    null_count: Option<Map<String, Json>>,
}

impl FileStats {
    /// Statistics are optional, so whatever is malformed is taken as unknown.
    pub fn parse(json: Option<&str>, schema: &Schema) -> Self {
        let logged: Logged = json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        let columns = schema.columns.iter().map(|column| {
            // Writers disagree on what the NULLs of a nested column are.
            let Shape::Scalar(ty) = &column.shape else { return ColumnStats::default() };
            let [min, max, nulls] = [&logged.min_values, &logged.max_values, &logged.null_count]
                .map(|values| values.as_ref()?.get(&column.name.physical));
            let value = |json: Option<&Json>| logged_value(ty, json?);
            ColumnStats { min: value(min), max: value(max), nulls: nulls.and_then(Json::as_u64) }
        });
        Self { rows: logged.num_records, columns: columns.collect() }
    }

    pub fn bounds(&self, column: usize, ty: &Type) -> Bounds {
        let stats = &self.columns[column];
        Bounds {
            min: stats.min.as_ref().and_then(|min| lower_bound(ty, min)),
            max: stats.max.as_ref().and_then(|max| upper_bound(ty, max)),
            may_have_nulls: stats.nulls != Some(0),
            may_have_values: stats.nulls.is_none() || stats.nulls != self.rows,
        }
    }
}

fn logged_value(ty: &Type, json: &Json) -> Option<Value> {
    match (ty, json) {
        // Writers escape binary values in different ways.
        (Type::Bytea, _) => None,
        // These do not sort as the strings or decimals that stand in for them do.
        (
            Type::Char(_)
            | Type::Numeric
            | Type::WideNumeric { .. }
            | Type::Interval
            | Type::Json
            | Type::Jsonb
            | Type::Name
            | Type::Byte
            | Type::Oid
            | Type::Xid
            | Type::Time
            | Type::TimeTz
            | Type::Uuid,
            _,
        ) => None,
        (_, Json::String(text)) => values::parse(ty, text),
        (Type::Text | Type::Varchar(_), _) => None,
        (_, Json::Number(_) | Json::Bool(_)) => values::parse(ty, &json.to_string()),
        _ => None,
    }
}

/// Timestamps are cut to milliseconds.
const TIMESTAMP_SLACK: i64 = 999;

/// A decimal may have passed through a double, which keeps only its first 15 digits.
fn decimal_slack(unscaled: i128) -> i128 {
    (unscaled / 10i128.pow(14)).abs()
}

fn lower_bound(ty: &Type, min: &Value) -> Option<Value> {
    match (ty, min) {
        (Type::Timestamp | Type::TimestampTz, Value::I64(micros)) => {
            micros.checked_sub(TIMESTAMP_SLACK).map(Value::I64)
        }
        (Type::Decimal { .. }, _) => min.as_integer().map(|min| Value::decimal(min - decimal_slack(min))),
        // The digits may be those of a float, in a column that has since been widened.
        (_, Value::F64(min)) => {
            let below = (*min as f32).next_down();
            below.is_finite().then_some(Value::F64(below.into()))
        }
        _ => Some(min.clone()),
    }
}

fn upper_bound(ty: &Type, max: &Value) -> Option<Value> {
    match (ty, max) {
        (Type::Timestamp | Type::TimestampTz, Value::I64(micros)) => {
            micros.checked_add(TIMESTAMP_SLACK).map(Value::I64)
        }
        (Type::Decimal { .. }, _) => max.as_integer().map(|max| Value::decimal(max + decimal_slack(max))),
        // NaN is the greatest float, and most writers leave it out.
        (_, Value::F64(_)) => None,
        // A string may have been cut, and then given a last character that is meant to be high and is not the highest.
        (Type::Text | Type::Varchar(_), _) => {
            let prefix = max.as_str()?.trim_end_matches(['\u{7f}', '\u{fffd}', char::MAX]);
            Some(Value::Bytes([prefix.as_bytes(), &[0xff]].concat().into()))
        }
        _ => Some(max.clone()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a file whose logged minimum and maximum are both `logged` may hold `value`.
    fn admits(ty: &Type, logged: &str, value: Value) -> bool {
        let logged = logged_value(ty, &serde_json::from_str(logged).unwrap()).unwrap();
        lower_bound(ty, &logged).is_none_or(|min| min.compare(&value).unwrap().is_le())
            && upper_bound(ty, &logged).is_none_or(|max| max.compare(&value).unwrap().is_ge())
    }

    #[test]
    fn bounds_allow_for_what_writers_cut_and_no_more() {
        assert!(admits(&Type::Text, r#""abc""#, Value::text("abc\u{10ffff}z")));
        assert!(admits(&Type::Text, r#""abc\ufffd""#, Value::text("abc😀")));
        assert!(!admits(&Type::Text, r#""abc""#, Value::text("abd")));

        assert!(admits(&Type::TimestampTz, r#""1970-01-01T01:00:00.001+01:00""#, Value::I64(1999)));
        assert!(!admits(&Type::Timestamp, r#""1970-01-01T00:00:00.001""#, Value::I64(2000)));

        let wide = Type::Decimal { precision: 38, scale: 2 };
        assert!(admits(&wide, "1.2345678901234568e22", Value::I128(1234567890123456789012345)));
        assert!(admits(&wide, "0.06999999999999999", Value::I64(7)));
        assert!(!admits(&wide, "0.07", Value::I64(8)));

        assert!(admits(&Type::Float8, "0.7", Value::F64(0.7f32.into())));
        assert!(admits(&Type::Float8, "0.7", Value::F64(f64::NAN)));
        assert!(!admits(&Type::Float8, "0.7", Value::F64(0.69)));
        assert!(!admits(&Type::Int8, "9007199254740993", Value::I64(9007199254740992)));
    }
}
