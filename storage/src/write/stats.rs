//! A file's statistics for the log, drawn from those that the Parquet encoder has gathered.
//!
//! A bound that JSON or another engine could not hold truthfully is left out.

use std::sync::Arc;

use arrow::datatypes::DataType;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::statistics::Statistics;
use serde_json::Value as Json;
use tarn_types::datetime::{Civil, Clock, split_timestamp};
use tarn_types::{Type, Value, Zone, text};

use super::form::{Form, Parts};
use super::texts::LONGEST_BOUND;
use super::{Plan, TableWriter};
use crate::parquet::{ColumnDecoder, Conversion, Footer, is_textual};

const MICROS_PER_MILLI: i64 = 1000;
/// 0001-01-01 to 9999-12-31, the dates that every engine reads.
const CALENDAR: std::ops::RangeInclusive<i32> = -719_162..=2_932_896;

/// The `stats` of a file's add action.
pub(super) fn json(plan: &Plan, footer: &ParquetMetaData) -> String {
    let forms = plan.data_columns.iter().map(|&column| &plan.forms[column]);
    let mut walk = Walk { plan, footer, path: Vec::new(), leaf: 0, columns: 0 };
    whole(footer.file_metadata().num_rows() as u64, walk.objects(forms))
}

impl TableWriter {
    /// The same for a file that another writer made, whose columns may differ in order and type from the table's.
    pub(crate) fn foreign_stats(&self, footer: &Arc<Footer>) -> String {
        let (plan, mut objects) = (&self.plan, Members::default());
        for (before, &column) in plan.data_columns.iter().enumerate() {
            let (form, name) = (&plan.forms[column], &plan.layout.schema.columns[column].name);
            let is_wanted = matches!(form.parts, Parts::Scalar) && plan.options.indexed.includes(&[&form.name], before);
            let decoder = is_wanted.then(|| ColumnDecoder::find(footer, name).ok()?).flatten();
            objects.add(form, decoder.and_then(|decoder| foreign_entries(form, &decoder)).unwrap_or_default());
        }
        whole(footer.rows() as u64, objects.finish())
    }
}

fn foreign_entries(form: &Form, decoder: &ColumnDecoder) -> Option<Entries> {
    let conversion = Conversion::between(&decoder.scalar_type()?, &form.ty)?;
    let groups = decoder.bounds()?.into_iter().filter(|bounds| bounds.may_have_values);
    let (mins, maxes): (Vec<_>, Vec<_>) = groups.map(|it| conversion.bounds(it)).map(|it| (it.min, it.max)).unzip();
    let sorted = |values: Vec<Option<Value>>| {
        let mut values: Vec<Value> = values.into_iter().collect::<Option<_>>().unwrap_or_default();
        values.sort_by(|a, b| a.compare(b).unwrap_or(std::cmp::Ordering::Equal));
        values
    };
    let logged = |value: Option<&Value>, slack| {
        bound(form, value.filter(|value| value.as_str().is_none_or(|text| text.len() <= LONGEST_BOUND))?, slack)
    };
    let nulls = decoder.null_count().map(|nulls| nulls.to_string());
    Some([logged(sorted(mins).first(), 0), logged(sorted(maxes).last(), MICROS_PER_MILLI - 1), nulls])
}

fn whole(rows: u64, objects: Entries) -> String {
    let [min, max, nulls] = objects.map(|object| object.unwrap_or_else(|| "{}".into()));
    format!(r#"{{"numRecords":{rows},"minValues":{min},"maxValues":{max},"nullCount":{nulls}}}"#)
}

/// The JSON of a column's minimum, maximum and count of NULLs.
type Entries = [Option<String>; 3];

/// The members of the three objects that hold the entries of some columns.
#[derive(Default)]
struct Members([Vec<String>; 3]);

impl Members {
    fn add(&mut self, form: &Form, entries: Entries) {
        let name = Json::from(form.field.name().as_str());
        for (members, entry) in self.0.iter_mut().zip(entries) {
            members.extend(entry.map(|entry| format!("{name}:{entry}")));
        }
    }

    fn finish(self) -> Entries {
        self.0.map(|members| (!members.is_empty()).then(|| format!("{{{}}}", members.join(","))))
    }
}

struct Walk<'a> {
    plan: &'a Plan,
    footer: &'a ParquetMetaData,
    path: Vec<&'a str>,
    /// How many Parquet columns have been passed.
    leaf: usize,
    /// How many columns have been passed, as Delta counts them.
    columns: usize,
}

impl<'a> Walk<'a> {
    fn objects(&mut self, forms: impl Iterator<Item = &'a Form>) -> Entries {
        let mut objects = Members::default();
        for form in forms {
            self.path.push(&form.name);
            objects.add(form, self.entries(form));
            self.path.pop();
        }
        objects.finish()
    }

    fn entries(&mut self, form: &'a Form) -> Entries {
        if let Parts::Struct(members) = &form.parts {
            return self.objects(members.iter());
        }
        let (leaf, is_indexed) = (self.leaf, self.plan.options.indexed.includes(&self.path, self.columns));
        self.leaf += form.leaves();
        self.columns += 1;
        let entries = (is_indexed && matches!(form.parts, Parts::Scalar)).then(|| self.scalar(form, leaf));
        entries.flatten().unwrap_or_default()
    }

    fn scalar(&self, form: &Form, leaf: usize) -> Option<Entries> {
        let (mut nulls, mut has_nan, mut extremes) = (0, false, Vec::new());
        for group in self.footer.row_groups() {
            let stats = group.column(leaf).statistics()?;
            nulls += stats.null_count_opt()?;
            if stats.null_count_opt()? < group.num_rows() as u64 {
                has_nan |= form.field.data_type().is_floating() && stats.nan_count_opt() != Some(0);
                extremes.extend(bounds(stats, form.field.data_type()).map_or([None, None], |both| both.map(Some)));
            }
        }
        let mut extremes: Vec<Value> = extremes.into_iter().collect::<Option<_>>().unwrap_or_default();
        extremes.sort_by(|a, b| a.compare(b).unwrap_or(std::cmp::Ordering::Equal));
        let min = extremes.first().and_then(|min| bound(form, min, 0));
        // NaN is the greatest float.
        let max = extremes.last().filter(|_| !has_nan).and_then(|max| bound(form, max, MICROS_PER_MILLI - 1));
        Some([min, max, Some(nulls.to_string())])
    }
}

/// The encoder has already cut long strings, and raised a maximum that it cut.
fn bounds(stats: &Statistics, ty: &DataType) -> Option<[Value; 2]> {
    Some(match stats {
        Statistics::Boolean(own) => [*own.min_opt()?, *own.max_opt()?].map(Value::Bool),
        Statistics::Int32(own) => [*own.min_opt()?, *own.max_opt()?].map(Value::I32),
        Statistics::Int64(own) => [*own.min_opt()?, *own.max_opt()?].map(Value::I64),
        Statistics::Float(own) => [*own.min_opt()?, *own.max_opt()?].map(|float| Value::F64(float.into())),
        Statistics::Double(own) => [*own.min_opt()?, *own.max_opt()?].map(Value::F64),
        Statistics::ByteArray(own) => [own.min_opt()?, own.max_opt()?].map(|bytes| Value::Bytes(bytes.data().into())),
        Statistics::FixedLenByteArray(own) if matches!(ty, DataType::Decimal128(..)) => {
            [own.min_opt()?, own.max_opt()?].map(|bytes| Value::I128(big_endian(bytes.data())))
        }
        _ => return None,
    })
}

fn big_endian(bytes: &[u8]) -> i128 {
    let sign = if bytes.first().is_some_and(|&first| first >= 0x80) { -1 } else { 0 };
    bytes.iter().fold(sign, |value, &byte| value << 8 | i128::from(byte))
}

/// A bound as JSON. A timestamp has `slack` added before it is cut to milliseconds.
fn bound(form: &Form, value: &Value, slack: i64) -> Option<String> {
    Some(match (form.field.data_type(), value) {
        (DataType::Utf8View, _) if is_textual(&form.ty) => Json::from(value.as_str()?).to_string(),
        _ if form.ty == Type::Interval => return None,
        (_, Value::Bytes(_)) => return None,
        (_, Value::Bool(value)) => value.to_string(),
        (_, Value::F64(value)) => serde_json::Number::from_f64(*value)?.to_string(),
        (DataType::Date32, Value::I32(days)) => format!("\"{}\"", date(*days)?),
        (DataType::Timestamp(_, zone), Value::I64(micros)) => {
            let (date, time) = date_and_time(micros.checked_add(slack)?)?;
            format!("\"{date}T{}{}\"", &time[..time.len() - 3], if zone.is_some() { "Z" } else { "" })
        }
        (&DataType::Decimal64(precision, scale) | &DataType::Decimal128(precision, scale), _) => {
            let ty = Type::Decimal { precision, scale: scale as u8 };
            text::to_string(&ty, &Value::decimal(value.as_integer()?), &Zone::default())
        }
        _ => value.as_integer()?.to_string(),
    })
}

pub(super) fn date(days: i32) -> Option<String> {
    let Civil { year, month, day } = CALENDAR.contains(&days).then(|| Civil::from_days(days))?;
    Some(format!("{year:04}-{month:02}-{day:02}"))
}

/// The time has six decimals.
pub(super) fn date_and_time(timestamp: i64) -> Option<(String, String)> {
    let (days, time) = split_timestamp(timestamp);
    let Clock { hour, minute, second, micros } = Clock::from_micros(time);
    Some((date(days)?, format!("{hour:02}:{minute:02}:{second:02}.{micros:06}")))
}
