//! Casts to and from the two forms of `numeric`. An integer is treated as a decimal of scale 0.

use tarn_expr::{Context, Expr, Kernel, ScalarFunction};
use tarn_macros::{kernel, scalar};
use tarn_types::numeric::Numeric;
use tarn_types::{Error, Flat, Physical, Result, Type, Value, Values, Zone, text};

use super::{RELABEL, cast_function};
use crate::declare::{boxed, sql};
use crate::math::{
    Digits, Integer, Lane, as_i64, decimal_literal, drop_digits, half_away_from_zero, integer_range, out_of_range,
    power_of_ten, store, widened,
};

pub static DECIMAL_TO_NUMERIC: ScalarFunction = cast_function(false, to_numeric);

#[kernel("cast(int2) -> numeric", "cast(int4) -> numeric", "cast(int8) -> numeric", implicit)]
fn to_numeric(call: &Expr, _: &Context) -> Result<Box<dyn Kernel>> {
    let scale = Digits::scale_of(&call.args[0].ty);
    boxed(move |args, len| {
        let slots = widened(&args[0]);
        sql::Numeric::collect(len, |row| Ok(Some(Numeric::new(slots[row], scale))))
    })
}

pub static NUMERIC_TO_DECIMAL: ScalarFunction = cast_function(true, |call, _| {
    let (ty, Digits { precision, scale }) = (call.ty.clone(), digits_of(&call.ty)?);
    boxed(move |args, _| {
        let slots = args[0].strings().iter().map(|bytes| Numeric::decode(bytes).to_decimal(precision, scale));
        Ok(store(slots.collect::<Result<_>>()?, &ty))
    })
});

pub static FIT_NUMERIC: ScalarFunction = cast_function(true, |call, _| {
    let Type::WideNumeric { precision, scale } = call.ty else {
        return Err(Error::internal(format!("{} has no digits to fit", call.ty)));
    };
    boxed(move |args, len| {
        let fit = |row| Numeric::decode(args[0].strings().get(row)).fit(precision.into(), scale.into());
        sql::Numeric::collect(len, |row| fit(row).map(Some))
    })
});

/// A stored `numeric` as a decimal literal, if a decimal can hold it.
pub fn numeric_as_decimal(bytes: &[u8]) -> Option<Expr> {
    let (unscaled, scale) = Numeric::decode(bytes).parts()?;
    let fits = unscaled.unsigned_abs() < power_of_ten(Type::MAX_PRECISION).unsigned_abs();
    (fits && scale <= Type::MAX_PRECISION.into()).then(|| decimal_literal(unscaled, scale as u8))
}

#[scalar(
    "cast(numeric) -> int2",
    "cast(numeric) -> int4",
    "cast(numeric) -> int8",
    assignment,
    example("(5 / 2.0)::int4", "3")
)]
fn numeric_to_integer<T: Integer>(value: Numeric) -> Result<T> {
    value.to_integer(T::NAME)
}

#[scalar("cast(float4) -> numeric", assignment, example("0.1::float4::numeric", "0.1"))]
fn float4_to_numeric(value: f32) -> Numeric {
    Numeric::from_f32(value)
}

#[scalar("cast(float8) -> numeric", assignment, example("(1 / 3::float8)::numeric(4, 3)", "0.333"))]
fn float8_to_numeric(value: f64) -> Numeric {
    Numeric::from_f64(value)
}

/// Goes through text, since going through `float8` would round twice.
pub fn numeric_to_float4(value: &Numeric) -> Result<f32> {
    match text::parse(&Type::Float4, &value.to_string(), &Zone::default())? {
        Value::F64(float) => Ok(float as f32),
        _ => Err(Error::internal("a float4 was not read as a float")),
    }
}

/// Takes either form.
#[kernel("cast(numeric) -> float4", "cast(numeric) -> float8", implicit, can_fail, example("1.10::float8", "1.1"))]
fn to_float(call: &Expr, _: &Context) -> Result<Box<dyn Kernel>> {
    let (scale, is_float4) = (Digits::scale_of(&call.args[0].ty), call.ty == Type::Float4);
    let convert =
        move |value: Numeric| Ok(Some(if is_float4 { numeric_to_float4(&value)?.into() } else { value.to_f64()? }));
    boxed(move |args, len| match args[0].values() {
        Values::Bytes(strings) => sql::Float8::collect(len, |row| convert(Numeric::decode(strings.get(row)))),
        _ => {
            let slots = widened(&args[0]);
            sql::Float8::collect(len, |row| convert(Numeric::new(slots[row], scale)))
        }
    })
}

fn digits_of(ty: &Type) -> Result<Digits> {
    Digits::of(ty).ok_or_else(|| Error::internal(format!("{ty} has no fixed scale")))
}

/// The cast between two types of fixed scale, of which at least one is a decimal.
pub fn rescale(from: Digits, to: Digits, source: &Type, target: &Type) -> &'static ScalarFunction {
    static RESCALE_CHECKED: ScalarFunction = cast_function(true, |call, _| rescale_kernel(call, true));
    // An integer type does not hold every number of as many digits as its greatest has.
    let room = to.precision - u8::from(!matches!(target, Type::Decimal { .. }));
    match from.at_scale(to.scale).precision <= room {
        true if from.scale == to.scale && source.narrowest() == target.narrowest() => &RELABEL,
        true => &RESCALE_SATURATING,
        false => &RESCALE_CHECKED,
    }
}

/// For when every value fits, and for comparisons: a value too large for any decimal stays beyond them all.
pub static RESCALE_SATURATING: ScalarFunction = cast_function(false, |call, _| rescale_kernel(call, false));

fn rescale_kernel(call: &Expr, is_checked: bool) -> Result<Box<dyn Kernel>> {
    let (from, to, ty) = (digits_of(&call.args[0].ty)?, digits_of(&call.ty)?, call.ty.clone());
    let range = integer_range(&ty);
    let factor = power_of_ten(to.scale.saturating_sub(from.scale));
    boxed(move |args, _| {
        if from.scale <= to.scale
            && let Some(scaled) = scale_up_narrow(&args[0], factor, &ty, *range.end())
        {
            return Ok(scaled);
        }
        let source = widened(&args[0]);
        let slots: Vec<i128> = match from.scale.saturating_sub(to.scale) {
            0 => source.iter().map(|slot| slot.saturating_mul(factor)).collect(),
            dropped => drop_digits(&source, dropped, half_away_from_zero),
        };
        match slots.iter().position(|slot| !range.contains(slot)) {
            Some(row) if is_checked => Err(overflow(Numeric::new(source[row], from.scale), &ty)),
            _ => Ok(store(slots, &ty)),
        }
    })
}

/// Multiplies in 64 bits, if the magnitudes show that no result can exceed them or `limit`.
fn scale_up_narrow(values: &Flat, factor: i128, ty: &Type, limit: i128) -> Option<Flat> {
    if values.physical() == Physical::I128 || ty.physical() == Physical::I32 {
        return None;
    }
    let (slots, narrow_factor) = (as_i64(values), i64::try_from(factor).ok()?);
    let fits = factor << i64::magnitude_bits(&slots) <= limit.min(i64::MAX.into());
    fits.then(|| slots.iter().map(|slot| slot * narrow_factor).collect::<Vec<_>>().into())
}

#[cold]
fn overflow(value: Numeric, ty: &Type) -> Error {
    let field_overflow = match *ty {
        Type::Decimal { precision, scale } => value.to_decimal(precision, scale).err(),
        _ => None,
    };
    field_overflow.unwrap_or_else(|| out_of_range(ty))
}
