//! The sizes of tables.

use tarn_expr::Context;
use tarn_macros::scalar;
use tarn_types::numeric::Numeric;
use tarn_types::{Error, Result, SqlState};

const UNITS: [&str; 6] = ["bytes", "kB", "MB", "GB", "TB", "PB"];

/// Gives the bytes in the data files of a table's current version. Its other forks are empty.
#[scalar(
    "pg_relation_size(regclass) -> int8",
    "pg_relation_size(regclass, text) -> int8",
    "pg_table_size(regclass) -> int8",
    "pg_total_relation_size(regclass) -> int8",
    stable,
    example("pg_table_size('pg_tables')", "0")
)]
fn relation_size(relation: u32, #[default("main")] fork: &str, context: &Context) -> Result<Option<i64>> {
    let size = context.catalog()?.size(relation)?;
    match fork {
        "main" => Ok(size),
        "fsm" | "vm" | "init" => Ok(size.map(|_| 0)),
        _ => Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, "invalid fork name")),
    }
}

/// 0 for any relation that exists, since no index is built.
#[scalar("pg_indexes_size(regclass) -> int8", stable, example("pg_indexes_size('pg_class')", "0"))]
fn indexes_size(relation: u32, context: &Context) -> Result<Option<i64>> {
    Ok(context.catalog()?.kind(relation)?.map(|_| 0))
}

/// Gives the bytes in the data files of all tables. Any name or OID means the one database or tablespace.
#[scalar(
    "pg_database_size(oid) -> int8",
    "pg_database_size(text) -> int8",
    "pg_tablespace_size(oid) -> int8",
    "pg_tablespace_size(text) -> int8",
    stable,
    example("pg_database_size(current_database()) >= 0", "t")
)]
fn total_size<T>(_: T, context: &Context) -> Result<i64> {
    context.catalog()?.total_size()
}

fn write_size(bytes: i128, out: &mut String) {
    const LIMIT: u128 = 10 << 10;
    let in_unit = |unit: usize| (bytes.unsigned_abs() + (1 << (10 * unit) >> 1)) >> (10 * unit);
    let unit = (0..UNITS.len()).find(|&unit| in_unit(unit) < LIMIT).unwrap_or(UNITS.len() - 1);
    out.push_str(&format!("{}{} {}", if bytes < 0 { "-" } else { "" }, in_unit(unit), UNITS[unit]));
}

/// Writes a number of bytes in a unit that keeps it short.
#[scalar("pg_size_pretty(int8) -> text", example("pg_size_pretty(123456789::int8)", "118 MB"))]
fn size_pretty(bytes: i64, out: &mut String) {
    write_size(bytes.into(), out);
}

/// The same, for a whole number of bytes.
#[scalar("pg_size_pretty(numeric) -> text", example("pg_size_pretty(10240.0)", "10 kB"))]
fn numeric_size_pretty(bytes: Numeric, out: &mut String) -> Result<()> {
    bytes.to_decimal(38, 0).map(|bytes| write_size(bytes, out))
}

/// Reads a size that may have a unit.
#[scalar("pg_size_bytes(text) -> int8", example("pg_size_bytes('1.5 kB')", "1536"))]
fn size_bytes(text: &str) -> Result<i64> {
    let invalid = || Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("invalid size: \"{text}\""));
    let number = text.trim().trim_end_matches(char::is_alphabetic);
    let unit = match &text.trim()[number.len()..] {
        "" | "b" | "B" => 0,
        unit => UNITS.iter().position(|known| known.eq_ignore_ascii_case(unit)).ok_or_else(invalid)?,
    };
    let bytes = (number.trim().parse::<f64>().map_err(|_| invalid())? * (1_u64 << (10 * unit)) as f64).round();
    if bytes.abs() >= i64::MAX as f64 {
        return Err(Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "bigint out of range"));
    }
    Ok(bytes as i64)
}
