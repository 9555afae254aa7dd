//! Which partition each row belongs to, and how a partition is spelled in the log and in paths.

use std::collections::HashMap;
use std::fmt::Write;

use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, Decimal128Type};
use rustc_hash::FxHashMap;
use tarn_types::{Batch, Error, Flat, Result, SqlState, Type, Value, ValueRef, Vector, Zone, text};

use super::form::{Form, Parts};
use super::{Plan, stats};
use crate::delta::NULL_FOLDER;

/// Readers take values from the log, so a long one can be cut to keep its folder's name within any system's limit.
const LONGEST_NAME: usize = 120;

/// One combination of values of the partition columns.
pub(super) struct Partition {
    /// By physical name. A NULL has no entry.
    pub values: HashMap<String, String>,
    /// As a relative URL: empty, or ending in a slash.
    pub folder: String,
}

impl Partition {
    /// The partition of a row.
    pub fn of(plan: &Plan, batch: &Batch, row: usize) -> Result<Self> {
        let (mut values, mut folder) = (HashMap::new(), String::new());
        for &column in &plan.partition_columns {
            let form = &plan.forms[column];
            let text = spell(form, &batch.columns[column].get(row))?;
            escape(form.field.name(), &mut folder);
            folder.push('=');
            escape(text.as_deref().unwrap_or(NULL_FOLDER), &mut folder);
            folder.push('/');
            values.extend(text.map(|text| (form.field.name().clone(), text)));
        }
        Ok(Self { values, folder })
    }
}

/// The active rows of a batch, by a key that tells their partition from others, in the order of first appearance.
pub(super) fn group(batch: &Batch, columns: &[usize]) -> Vec<(Vec<u8>, Vec<u32>)> {
    let rows = batch.positions.clone().unwrap_or_else(|| (0..batch.len as u32).collect());
    let write_key = |row: u32, key: &mut Vec<u8>| {
        for vector in columns.iter().map(|&column| &batch.columns[column]) {
            write_key(ValueRef::at(vector.base(), vector.base_index(row as usize)), key);
        }
    };
    let mut key = Vec::new();
    if columns.iter().all(|&column| matches!(batch.columns[column], Vector::Constant { .. })) {
        write_key(0, &mut key);
        return vec![(key, rows)];
    }
    let (mut groups, mut places) = (Vec::new(), FxHashMap::default());
    for row in rows {
        key.clear();
        write_key(row, &mut key);
        let place = places.get(&key).copied().unwrap_or_else(|| {
            places.insert(key.clone(), groups.len());
            groups.push((key.clone(), Vec::new()));
            groups.len() - 1
        });
        groups[place].1.push(row);
    }
    groups
}

fn write_key(value: ValueRef, key: &mut Vec<u8>) {
    let word = match value {
        ValueRef::Null => return key.push(0),
        ValueRef::Bool(value) => value.into(),
        ValueRef::I32(value) => value.into(),
        ValueRef::I64(value) => value.into(),
        ValueRef::I128(value) => value,
        ValueRef::F64(value) => value.to_bits().into(),
        ValueRef::Bytes(bytes) => bytes.len() as i128,
    };
    key.push(1);
    key.extend(word.to_le_bytes());
    if let ValueRef::Bytes(bytes) = value {
        key.extend(bytes);
    }
}

/// A value as the protocol serializes it, or `None` for NULL.
fn spell(form: &Form, value: &Value) -> Result<Option<String>> {
    let refuse = |what: &str| {
        Error::new(
            SqlState::FEATURE_NOT_SUPPORTED,
            format!("cannot store {what} in partition column \"{}\"", form.name),
        )
    };
    if !matches!(form.parts, Parts::Scalar) {
        return Err(refuse("a nested value"));
    }
    let stored = form.array(&Flat::from_value(value, form.ty.physical()))?;
    if stored.is_null(0) {
        return Ok(None);
    }
    let plain = |ty: &Type, value: &Value| text::to_string(ty, value, &Zone::default());
    let beyond_calendar = || refuse("a date outside the years 1 to 9999");
    let text = match (stored.data_type(), value) {
        (DataType::Int32 | DataType::Int64, _) if form.ty == Type::Interval => {
            return Err(refuse("one of Spark's intervals"));
        }
        (DataType::Boolean, Value::Bool(value)) => value.to_string(),
        (DataType::Int64, Value::I64(value)) => value.to_string(),
        (DataType::Date32, Value::I32(days)) => stats::date(*days).ok_or_else(beyond_calendar)?,
        (DataType::Timestamp(_, zone), Value::I64(micros)) => {
            let (date, time) = stats::date_and_time(*micros).ok_or_else(beyond_calendar)?;
            if zone.is_some() { format!("{date}T{time}Z") } else { format!("{date} {time}") }
        }
        (&DataType::Decimal128(precision, scale), _) => {
            let unscaled = stored.as_primitive::<Decimal128Type>().value(0);
            plain(&Type::Decimal { precision, scale: scale as u8 }, &Value::I128(unscaled))
        }
        (DataType::BinaryView, _) => value.as_str().ok_or_else(|| refuse("bytes that are not UTF-8"))?.to_owned(),
        _ => plain(&form.ty, value),
    };
    if text.is_empty() {
        return Err(refuse("an empty string").detail("Delta reads an empty partition value as NULL."));
    }
    Ok(Some(text))
}

/// Percent-encodes `text` to make it part of a folder's name, and that name again to make it part of a URL.
fn escape(text: &str, url: &mut String) {
    let mut length = 0;
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || b"-_.".contains(&byte) {
            url.push(byte.into());
            length += 1;
        } else {
            let _ = write!(url, "%25{byte:02X}");
            length += 3;
        }
        if length >= LONGEST_NAME {
            return;
        }
    }
}
