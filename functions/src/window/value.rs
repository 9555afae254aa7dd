//! Functions that give the value of another row.

use tarn_expr::{Spans, WindowRows};
use tarn_macros::window;
use tarn_types::buffer::NullBuffer;
use tarn_types::{Error, Flat, Result, SqlState, Vector};

/// For each row, the value of the row that `source` names, or NULL.
fn pick(values: &Flat, len: usize, source: impl FnMut(usize) -> Result<Option<u32>>) -> Result<Flat> {
    let sources: Vec<Option<u32>> = (0..len).map(source).collect::<Result<_>>()?;
    let found: NullBuffer = sources.iter().map(Option::is_some).collect();
    let sources: Vec<u32> = sources.into_iter().map(Option::unwrap_or_default).collect();
    Ok(values.take(&sources).with_more_nulls(Some(&found)))
}

fn integer(values: &Flat, row: usize) -> Option<i64> {
    (!values.is_null(row)).then(|| values.slots::<i32>()[row].into())
}

fn shift(rows: &WindowRows, args: &[Flat], direction: i64) -> Result<Flat> {
    let (len, default) = (args[0].len(), args.get(2));
    // The defaults follow the values, so that one gather serves both.
    let values = default.map(|default| Vector::concat(&[&args[0].clone().into(), &default.clone().into()]).into_flat());
    pick(values.as_ref().unwrap_or(&args[0]), len, |row| {
        let Some(offset) = args.get(1).map_or(Some(1), |offsets| integer(offsets, row)) else { return Ok(None) };
        let other = u32::try_from(row as i64 + offset * direction)
            .ok()
            .filter(|other| rows.partitions.get(row).contains(other));
        Ok(other.or(default.map(|_| (len + row) as u32)))
    })
}

/// The value one row, or so many rows, earlier in the partition. Where there is none, the default, or NULL.
#[window(
    "lag(anyelement) -> anyelement",
    "lag(anyelement, int4) -> anyelement",
    "lag(anycompatible, int4, anycompatible) -> anycompatible",
    earlier,
    example("lag(5, 1, 0) OVER ()", "0")
)]
fn lag(rows: &WindowRows, args: &[Flat]) -> Result<Flat> {
    shift(rows, args, -1)
}

/// As `lag`, but later in the partition.
#[window(
    "lead(anyelement) -> anyelement",
    "lead(anyelement, int4) -> anyelement",
    "lead(anycompatible, int4, anycompatible) -> anycompatible",
    later,
    example("lead(5, 0) OVER ()", "5")
)]
fn lead(rows: &WindowRows, args: &[Flat]) -> Result<Flat> {
    shift(rows, args, 1)
}

/// The row that is `skipped` rows into the frame of `row`.
fn nth(frames: &[Spans], row: usize, mut skipped: usize) -> Option<u32> {
    frames.iter().find_map(|piece| {
        let found = piece.get(row).nth(skipped);
        skipped = skipped.saturating_sub(piece.get(row).len());
        found
    })
}

/// The value of the frame's first row.
#[window("first_value(anyelement) -> anyelement", framed, example("first_value(5) OVER ()", "5"))]
fn first_value(rows: &WindowRows, args: &[Flat]) -> Result<Flat> {
    let frames = (rows.frames)();
    pick(&args[0], args[0].len(), |row| Ok(nth(&frames, row, 0)))
}

/// The value of the frame's last row.
#[window("last_value(anyelement) -> anyelement", framed, example("last_value(5) OVER ()", "5"))]
fn last_value(rows: &WindowRows, args: &[Flat]) -> Result<Flat> {
    let frames = (rows.frames)();
    pick(&args[0], args[0].len(), |row| Ok(frames.iter().rev().find_map(|piece| piece.get(row).next_back())))
}

/// The value of the frame's n-th row, counting from 1.
#[window("nth_value(anyelement, int4) -> anyelement", framed, example("nth_value(5, 1) OVER ()", "5"))]
fn nth_value(rows: &WindowRows, args: &[Flat]) -> Result<Flat> {
    let frames = (rows.frames)();
    pick(&args[0], args[0].len(), |row| match integer(&args[1], row) {
        Some(..=0) => {
            Err(Error::new(SqlState::INVALID_ARGUMENT_FOR_NTH_VALUE, "argument of nth_value must be greater than zero"))
        }
        place => Ok(place.and_then(|place| nth(&frames, row, place as usize - 1))),
    })
}
