//! Series in which each value is the one before it plus a step.

use std::cmp::Ordering;

use tarn_expr::{Context, Generator, TableCall};
use tarn_macros::table;
use tarn_types::datetime::{self, Interval};
use tarn_types::numeric::Numeric;
use tarn_types::{Flat, FlatBuilder, Result, Type, Value, ValueRef, Zone};

use super::invalid;

/// The numbers from the first argument to the second, in steps of the third, or of 1.
#[table(
    "generate_series(numeric, numeric) -> numeric",
    "generate_series(numeric, numeric, numeric) -> numeric",
    example("max(x) FROM generate_series(1, 2, 0.4) x", "1.8")
)]
fn numbers(_: &TableCall, _: &Context) -> Result<Box<dyn Generator>> {
    generator(|args, row| {
        let number = |index: usize, name: &str| match args
            .get(index)
            .map_or(Numeric::ONE, |arg| Numeric::decode(arg.strings().get(row)))
        {
            number if number.is_nan() => Err(invalid(format!("{name} cannot be NaN"))),
            number if number.is_infinite() => Err(invalid(format!("{name} cannot be infinity"))),
            number => Ok(number),
        };
        let (first, last, step) = (number(0, "start value")?, number(1, "stop value")?, number(2, "step size")?);
        // A sum that no `numeric` holds lies beyond the last value.
        let beyond = if step.is_negative() { Numeric::NEG_INFINITY } else { Numeric::INFINITY };
        let direction = step.cmp(&Numeric::ZERO);
        series(first, last, direction, move |value| value.add(&step).or_else(|_| Ok(beyond.clone())), Numeric::to_value)
    })
}

/// The times from the first argument to the second, in steps of the third. Days and months are those of the session's
/// time zone, or of the one that the fourth argument names.
#[table(
    "generate_series(timestamp, timestamp, interval) -> timestamp",
    "generate_series(timestamptz, timestamptz, interval) -> timestamptz",
    "generate_series(timestamptz, timestamptz, interval, text) -> timestamptz",
    example("max(x) FROM generate_series(timestamp '2026-01-31', '2026-04-01', '1 month') x", "2026-03-28 00:00:00")
)]
fn times(call: &TableCall, context: &Context) -> Result<Box<dyn Generator>> {
    let session_zone = if call.fields[0].ty == Type::Timestamp { Zone::default() } else { context.time_zone.clone() };
    generator(move |args, row| {
        let name = args.get(3).and_then(|name| ValueRef::at(name, row).as_str());
        let zone = name.map_or_else(|| Ok(session_zone.clone()), Zone::lookup)?;
        let step = Interval::unpack(args[2].slots()[row]);
        if !step.is_finite() {
            return Err(invalid("step size cannot be infinite"));
        }
        let advance = move |&time: &i64| datetime::add_interval_in(time, step, &zone);
        series(args[0].slots()[row], args[1].slots()[row], step.span().cmp(&0), advance, |&time| Value::I64(time))
    })
}

type Series = Box<dyn Iterator<Item = Result<Value>> + Send>;

/// `direction` is the sign of the step.
fn series<T: Ord + Send + 'static>(
    first: T,
    last: T,
    direction: Ordering,
    advance: impl Fn(&T) -> Result<T> + Send + 'static,
    value: fn(&T) -> Value,
) -> Result<Series> {
    if direction.is_eq() {
        return Err(invalid("step size cannot equal zero"));
    }
    let mut next = first;
    Ok(Box::new(std::iter::from_fn(move || {
        (next.cmp(&last) != direction).then(|| advance(&next).map(|after| value(&std::mem::replace(&mut next, after))))
    })))
}

/// `begin` is given arguments that are not NULL.
fn generator(begin: impl Fn(&[Flat], usize) -> Result<Series> + Send + 'static) -> Result<Box<dyn Generator>> {
    Ok(Box::new(Steps { begin, series: None }))
}

struct Steps<F> {
    begin: F,
    series: Option<Series>,
}

impl<F: Fn(&[Flat], usize) -> Result<Series> + Send> Generator for Steps<F> {
    fn start(&mut self, args: &[Flat], row: usize) -> Result<()> {
        self.series = args.iter().all(|arg| !arg.is_null(row)).then(|| (self.begin)(args, row)).transpose()?;
        Ok(())
    }

    fn fill(&mut self, columns: &mut [FlatBuilder], most: usize) -> Result<usize> {
        let before = columns[0].len();
        for value in self.series.iter_mut().flatten().take(most) {
            columns[0].push(&value?);
        }
        Ok(columns[0].len() - before)
    }
}
