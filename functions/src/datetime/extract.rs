//! `extract` and `date_part`.

use tarn_expr::{Context, Expr, Kernel, ScalarFunction, Syntax, Volatility};
use tarn_macros::{kernel, scalar};
use tarn_types::datetime::{
    self, Civil, Clock, Interval, MICROS_PER_DAY, MICROS_PER_SECOND, UNIX_EPOCH_JULIAN_DAY, ZonedTime,
};
use tarn_types::numeric::Numeric;
use tarn_types::text::IntervalUnit as Unit;
use tarn_types::{Error, Flat, FlatBuilder, Result, Type, Value, Zone};

use super::field::{Field, FieldName};
use crate::declare::{Prepared, boxed, call, specialized, sql};
use crate::math::widened;

const SECONDS_PER_DAY: i128 = 86_400;

/// Gives a field, such as `year`, `dow` or `epoch`.
#[kernel(
    "extract(text, date) -> numeric", "extract(text, time) -> numeric", "extract(text, timestamp) -> numeric",
    "extract(text, timestamptz) -> numeric", "extract(text, timetz) -> numeric", "extract(text, interval) -> numeric",
    stable, can_fail, specialize = with_literal_field, example("extract(week FROM date '2027-01-01')", "53")
)]
fn extract(call: &Expr, context: &Context) -> Result<Box<dyn Kernel>> {
    let mut reader = Reader::new(call, context);
    boxed(move |args, len| sql::Numeric::collect(len, reader.rows(args)?))
}

/// As `extract`, with a `double precision` result.
#[kernel(
    "date_part(text, time) -> float8",
    "date_part(text, timetz) -> float8",
    "date_part(text, timestamp) -> float8",
    "date_part(text, timestamptz) -> float8",
    "date_part(text, interval) -> float8",
    stable,
    can_fail,
    example("date_part('second', interval '1 min 2.5 sec')", "2.5")
)]
fn date_part(call: &Expr, context: &Context) -> Result<Box<dyn Kernel>> {
    let (mut reader, field) = (Reader::new(call, context), literal_field(call));
    boxed(move |args, len| {
        if let Some(parts) = field.and_then(|field| reader.whole_parts(field, &args[1])) {
            return Ok(parts.into_iter().map(|part| part as f64).collect::<Vec<_>>().into());
        }
        let mut part = reader.rows(args)?;
        sql::Float8::collect(len, |row| part(row)?.map(|part| part.to_f64()).transpose())
    })
}

/// As `extract` from the start of the day, with a `double precision` result.
#[scalar("date_part(text, date) -> float8", example("date_part('doy', date '2024-12-31')", "366"))]
fn date_part_of_date(#[prepare(FieldName::parse)] name: &FieldName, date: i32) -> Result<Option<f64>> {
    of_timestamp(name, datetime::date_to_timestamp(date)?, None)?.map(|part| part.to_f64()).transpose()
}

/// Reads a field from a value of any of the types.
struct Reader {
    name: Prepared<FieldName>,
    ty: Type,
    zone: Zone,
}

impl Reader {
    fn new(call: &Expr, context: &Context) -> Self {
        let name = Prepared::new(&call.args[0], FieldName::parse);
        Self { name, ty: call.args[1].ty.clone(), zone: context.time_zone.clone() }
    }

    /// The common fields of a whole vector of finite dates or timestamps, each in a loop of its own.
    fn whole_parts(&self, field: Field, values: &Flat) -> Option<Vec<i64>> {
        let offset = match self.ty {
            Type::Date => {
                let dates = values.slots::<i32>();
                let all_finite = dates.iter().fold(true, |all, &date| all & datetime::is_finite_date(date));
                return all_finite.then(|| of_dates(field, dates.iter().copied()))?;
            }
            Type::Timestamp => 0,
            Type::TimestampTz => i64::from(self.zone.fixed_offset()?) * MICROS_PER_SECOND,
            _ => return None,
        };
        let timestamps = values.slots::<i64>();
        timestamps.iter().fold(true, |all, &it| all & datetime::is_finite_timestamp(it)).then_some(())?;
        let local = timestamps.iter().map(|it| datetime::split_timestamp(it.saturating_add(offset)));
        match field {
            Field::Unit(Unit::Hour) => Some(local.map(|(_, time)| Clock::from_micros(time).hour.into()).collect()),
            Field::Unit(Unit::Minute) => Some(local.map(|(_, time)| Clock::from_micros(time).minute.into()).collect()),
            _ => of_dates(field, local.map(|(date, _)| date)),
        }
    }

    fn rows(&mut self, args: &[Flat]) -> Result<impl FnMut(usize) -> Result<Option<Numeric>>> {
        let (names, slots) = (args[0].strings().texts()?, widened(&args[1]));
        Ok(move |row: usize| {
            let (name, slot) = (self.name.get(names.get(row))?, slots[row]);
            match self.ty {
                Type::Date => of_date(name, slot as i32),
                Type::Time => of_time(name, slot as i64).map(Some),
                Type::TimeTz => of_zoned_time(name, ZonedTime::unpack(slot as i64)).map(Some),
                Type::Timestamp => of_timestamp(name, slot as i64, None),
                Type::TimestampTz => of_timestamp(name, slot as i64, Some(&self.zone)),
                _ => of_interval(name, Interval::unpack(slot)),
            }
        })
    }
}

/// A literal field has a known scale, so the result can be a decimal, unless it can be infinite. The year of a date is
/// a decimal all the same: it is too common a key to give up the speed for.
fn with_literal_field(general: &Expr, _: &Context) -> Result<Option<Expr>> {
    static EXTRACT: ScalarFunction =
        ScalarFunction { volatility: Volatility::Stable, ..specialized("extract", Syntax::Function, true, as_decimal) };
    let source = &general.args[1];
    let (precision, scale) = match literal_field(general) {
        _ if source.as_literal().is_some() => return Ok(None),
        None => return Ok(None),
        Some(Field::Unit(Unit::Year)) if source.ty == Type::Date => (10, 0),
        Some(Field::Epoch) if source.ty == Type::Time => (11, 6),
        Some(field) if grows(field, &source.ty) => return Ok(None),
        Some(Field::Unit(Unit::Second)) => (8, 6),
        Some(Field::Unit(Unit::Millisecond)) => (8, 3),
        Some(_) => (10, 0),
    };
    Ok(Some(call(&EXTRACT, general.args.to_vec(), Type::Decimal { precision, scale })))
}

fn literal_field(call: &Expr) -> Option<Field> {
    FieldName::parse(call.args[0].as_literal()?.as_str()?).ok()?.field(&call.args[1].ty).ok()
}

fn as_decimal(call: &Expr, context: &Context) -> Result<Box<dyn Kernel>> {
    let (mut reader, field, ty) = (Reader::new(call, context), literal_field(call), call.ty.clone());
    boxed(move |args, len| {
        if let Some(parts) = field.and_then(|field| reader.whole_parts(field, &args[1])) {
            return Ok(parts.into());
        }
        let (mut part, mut parts) = (reader.rows(args)?, FlatBuilder::with_capacity(ty.narrowest(), len));
        for row in 0..len {
            parts.push(&match part(row)?.map(|part| part.parts()) {
                Some(Some((unscaled, _))) => Value::decimal(unscaled),
                Some(None) => return Err(infinite_decimal()),
                None => Value::Null,
            });
        }
        Ok(parts.finish())
    })
}

#[cold]
fn infinite_decimal() -> Error {
    Error::unsupported("extracting the year of an infinite date from a column")
        .hint("Use date_part, which can give infinity.")
}

/// Each of the common fields has a loop of its own, from which the compiler drops what only the others need.
fn of_dates(field: Field, dates: impl Iterator<Item = i32>) -> Option<Vec<i64>> {
    use Field::{DayOfWeek, IsoDayOfWeek, Quarter};
    macro_rules! loops {
        ($($common:expr),*) => {$(
            if field == $common {
                return Some(dates.map(|date| calendar_field($common, date).unwrap_or_default()).collect());
            }
        )*};
    }
    loops!(Field::Unit(Unit::Year), Quarter, Field::Unit(Unit::Month), Field::Unit(Unit::Day), DayOfWeek, IsoDayOfWeek);
    None
}

/// The year as it is written, with no year 0 between BC and AD.
#[inline]
fn era_year(year: i32) -> i64 {
    i64::from(year) - i64::from(year <= 0)
}

#[inline(always)]
fn calendar_field(field: Field, date: i32) -> Option<i64> {
    let civil = Civil::from_days(date);
    let ordinal_span = |years: i64| {
        let year = era_year(civil.year);
        (year + year.signum() * (years - 1)) / years
    };
    Some(match field {
        Field::Unit(Unit::Day) => civil.day.into(),
        Field::Unit(Unit::Week) => datetime::iso_week(date).1,
        Field::Unit(Unit::Month) => civil.month.into(),
        Field::Quarter => civil.month.div_ceil(3).into(),
        Field::Unit(Unit::Year) => era_year(civil.year),
        Field::Unit(Unit::Decade) => civil.year.div_euclid(10).into(),
        Field::Unit(Unit::Century) => ordinal_span(100),
        Field::Unit(Unit::Millennium) => ordinal_span(1000),
        Field::DayOfWeek => datetime::weekday(date).into(),
        Field::IsoDayOfWeek => ((datetime::weekday(date) + 6) % 7 + 1).into(),
        Field::DayOfYear => i64::from(date) - Civil { month: 1, day: 1, ..civil }.to_days() + 1,
        Field::IsoYear => era_year(datetime::iso_week(date).0),
        Field::Julian => i64::from(date) + i64::from(UNIX_EPOCH_JULIAN_DAY),
        _ => return None,
    })
}

/// The fields of a time of day, or of an interval's time, whose sign they take.
fn clock_field(field: Field, micros: i64) -> Option<Numeric> {
    let clock = Clock::from_micros(micros);
    let seconds = clock.second * MICROS_PER_SECOND as u32 + clock.micros;
    let (unscaled, scale) = match field {
        Field::Unit(Unit::Hour) => (clock.hour, 0),
        Field::Unit(Unit::Minute) => (clock.minute, 0),
        Field::Unit(Unit::Second) => (seconds, 6),
        Field::Unit(Unit::Millisecond) => (seconds, 3),
        Field::Unit(Unit::Microsecond) => (seconds, 0),
        _ => return None,
    };
    Some(Numeric::new(i128::from(unscaled) * i128::from(micros.signum()), scale))
}

/// Whether a field only ever grows, rather than cycles.
fn grows(field: Field, ty: &Type) -> bool {
    match field {
        // An interval's hours and days never carry into a larger unit.
        Field::Unit(Unit::Hour | Unit::Day) => *ty == Type::Interval,
        Field::Unit(unit) => unit >= Unit::Year,
        _ => matches!(field, Field::IsoYear | Field::Epoch | Field::Julian),
    }
}

/// A field of an infinite value is infinite if it grows, and otherwise NULL.
fn of_infinity(field: Field, ty: &Type, is_negative: bool) -> Option<Numeric> {
    grows(field, ty).then_some(if is_negative { Numeric::NEG_INFINITY } else { Numeric::INFINITY })
}

fn of_date(name: &FieldName, date: i32) -> Result<Option<Numeric>> {
    let field = name.field(&Type::Date)?;
    let part = match field {
        Field::Epoch => i128::from(date) * SECONDS_PER_DAY,
        _ => calendar_field(field, date).ok_or_else(|| name.unsupported(&Type::Date))?.into(),
    };
    Ok(if datetime::is_finite_date(date) {
        Some(Numeric::new(part, 0))
    } else {
        of_infinity(field, &Type::Date, date < 0)
    })
}

fn of_time(name: &FieldName, time: i64) -> Result<Numeric> {
    match name.field(&Type::Time)? {
        Field::Epoch => Ok(Numeric::new(time.into(), 6)),
        field => clock_field(field, time).ok_or_else(|| name.unsupported(&Type::Time)),
    }
}

fn offset_field(field: Field, seconds: i32) -> Option<Numeric> {
    match field {
        Field::Offset => Some(seconds.into()),
        Field::OffsetHour => Some((seconds / 3600).into()),
        Field::OffsetMinute => Some((seconds / 60 % 60).into()),
        _ => None,
    }
}

fn of_zoned_time(name: &FieldName, zoned: ZonedTime) -> Result<Numeric> {
    let part = match name.field(&Type::TimeTz)? {
        Field::Epoch => Some(Numeric::new(zoned.utc().into(), 6)),
        field => clock_field(field, zoned.time).or_else(|| offset_field(field, zoned.offset)),
    };
    part.ok_or_else(|| name.unsupported(&Type::TimeTz))
}

/// With a zone, the timestamp is a `timestamptz`.
fn of_timestamp(name: &FieldName, timestamp: i64, zone: Option<&Zone>) -> Result<Option<Numeric>> {
    let ty = if zone.is_some() { &Type::TimestampTz } else { &Type::Timestamp };
    let field = name.field(ty)?;
    if !datetime::is_finite_timestamp(timestamp) {
        return Ok(of_infinity(field, ty, timestamp < 0));
    }
    let offset = zone.map(|zone| zone.offset_at(timestamp));
    let local = timestamp.saturating_add(i64::from(offset.unwrap_or(0)) * MICROS_PER_SECOND);
    let (date, time) = datetime::split_timestamp(local);
    let part = match field {
        Field::Epoch => Some(Numeric::new(timestamp.into(), 6)),
        Field::Julian => {
            let fraction = Numeric::from(time).div(&MICROS_PER_DAY.into())?;
            Some(fraction.add(&(date + UNIX_EPOCH_JULIAN_DAY).into())?)
        }
        Field::Offset | Field::OffsetHour | Field::OffsetMinute => offset.and_then(|it| offset_field(field, it)),
        _ => clock_field(field, time).or_else(|| calendar_field(field, date).map(Numeric::from)),
    };
    part.map(Some).ok_or_else(|| name.unsupported(ty))
}

fn of_interval(name: &FieldName, interval: Interval) -> Result<Option<Numeric>> {
    let field = name.field(&Type::Interval)?;
    let (years, months) = (interval.months / 12, interval.months % 12);
    let part = match field {
        Field::Unit(Unit::Day) => interval.days.into(),
        Field::Unit(Unit::Week) => (interval.days / 7).into(),
        Field::Unit(Unit::Month) => months.into(),
        Field::Quarter => ((months.abs() / 3 + 1) * if interval.months < 0 { -1 } else { 1 }).into(),
        Field::Unit(Unit::Year) => years.into(),
        Field::Unit(Unit::Decade) => (years / 10).into(),
        Field::Unit(Unit::Century) => (years / 100).into(),
        Field::Unit(Unit::Millennium) => (years / 1000).into(),
        Field::Epoch => {
            // A year counts as 365.25 days.
            let days = i128::from(months * Interval::DAYS_PER_MONTH) + i128::from(interval.days);
            let quarter_days = i128::from(years) * 1461 + days * 4;
            Numeric::new(quarter_days * i128::from(MICROS_PER_DAY / 4) + i128::from(interval.micros), 6)
        }
        _ => clock_field(field, interval.micros).ok_or_else(|| name.unsupported(&Type::Interval))?,
    };
    Ok(if interval.is_finite() { Some(part) } else { of_infinity(field, &Type::Interval, interval.months < 0) })
}
