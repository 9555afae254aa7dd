//! Arithmetic on `numeric` values whose scale is known at bind time, which is arithmetic on integers.
//!
//! A vector is computed in 64 bits, and only if that overflows, again in 128.

use tarn_expr::{Coercion, Context, Expr, Kernel, ScalarFunction, Syntax};
use tarn_types::{Error, Flat, Physical, Result, SqlState, Type, Values};

use super::lanes::{Lane, narrowed, widened};
use super::{Digits, integer_range, power_of_ten};
use crate::declare::{boxed, call, specialized};
use crate::resolve::cast;

/// With a larger scale, a result that may exceed 38 digits would have too few left before the point to be useful.
const MAX_CLAMPED_SCALE: u8 = 18;

trait Operation {
    fn wrapping(a: i64, b: i64) -> i64;

    fn narrow(a: &[i64], b: &[i64]) -> Option<Vec<i64>>;

    fn wide(a: i128, b: i128) -> Option<i128>;
}

/// Defines an operation, and its two functions: for when the precision rules out overflow, and for when it does not.
macro_rules! operation {
    ($functions:ident, $name:ident, $symbol:literal, $wrapping:ident, $narrow:ident, $wide:ident) => {
        struct $name;

        impl Operation for $name {
            #[inline]
            fn wrapping(a: i64, b: i64) -> i64 {
                a.$wrapping(b)
            }

            fn narrow(a: &[i64], b: &[i64]) -> Option<Vec<i64>> {
                Lane::$narrow(a, b)
            }

            #[inline]
            fn wide(a: i128, b: i128) -> Option<i128> {
                a.$wide(b)
            }
        }

        static $functions: [ScalarFunction; 2] = [
            specialized($symbol, Syntax::Operator, false, |call, _| binary::<$name>(call, false)),
            specialized($symbol, Syntax::Operator, true, |call, _| binary::<$name>(call, true)),
        ];
    };
}

operation!(ADD, Add, "+", wrapping_add, add, checked_add);
operation!(SUBTRACT, Subtract, "-", wrapping_sub, subtract, checked_sub);
operation!(MULTIPLY, Multiply, "*", wrapping_mul, multiply, checked_mul);

fn binary<O: Operation>(call: &Expr, can_overflow: bool) -> Result<Box<dyn Kernel>> {
    if call.ty.physical() == Physical::I64 {
        return boxed(|args, _| {
            let pairs = args[0].slots::<i64>().iter().zip(args[1].slots::<i64>());
            Ok(pairs.map(|(&a, &b)| O::wrapping(a, b)).collect::<Vec<_>>().into())
        });
    }
    let range = integer_range(&call.ty);
    boxed(move |args, _| {
        if let (Values::I64(a), Values::I64(b)) = (args[0].values(), args[1].values())
            && let Some(results) = O::narrow(a, b)
        {
            return Ok(results.into());
        }
        let (a, b) = (widened(&args[0]), widened(&args[1]));
        let results: Vec<i128> = a.iter().zip(&*b).map(|(&a, &b)| O::wide(a, b).unwrap_or(i128::MAX)).collect();
        if can_overflow && !results.iter().all(|result| range.contains(result)) {
            return Err(too_many_digits());
        }
        Ok(narrowed(results))
    })
}

#[cold]
pub fn too_many_digits() -> Error {
    Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "value overflows numeric format")
        .detail("A result computed from values of a fixed scale can have at most 38 digits.")
}

fn operands(call: &Expr) -> Option<(Digits, Digits)> {
    Digits::of(&call.args[0].ty).zip(Digits::of(&call.args[1].ty))
}

/// Whether to compute a result of this size as a decimal. Literals gain nothing by it, so they risk no overflow.
fn suits_decimal(call: &Expr, result: Digits) -> bool {
    result.fits() || (result.scale <= MAX_CLAMPED_SCALE && call.args.iter().any(|arg| arg.as_literal().is_none()))
}

fn additive(functions: &'static [ScalarFunction; 2], sum: &Expr, context: &Context) -> Result<Option<Expr>> {
    let Some((a, b)) = operands(sum) else { return Ok(None) };
    let scale = a.scale.max(b.scale);
    let result = Digits { precision: a.whole().max(b.whole()) + scale + 1, scale };
    if !suits_decimal(sum, result) {
        return Ok(None);
    }
    let align =
        |arg: &Expr, digits: Digits| cast(arg.clone(), &digits.at_scale(scale).ty(), Coercion::Implicit, context);
    let args = [align(&sum.args[0], a)?, align(&sum.args[1], b)?];
    Ok(Some(call(&functions[usize::from(!result.fits())], args, result.ty())))
}

pub fn add(sum: &Expr, context: &Context) -> Result<Option<Expr>> {
    additive(&ADD, sum, context)
}

pub fn subtract(difference: &Expr, context: &Context) -> Result<Option<Expr>> {
    additive(&SUBTRACT, difference, context)
}

pub fn multiply(product: &Expr, _: &Context) -> Result<Option<Expr>> {
    let result =
        operands(product).map(|(a, b)| Digits { precision: a.precision + b.precision, scale: a.scale + b.scale });
    let result = result.filter(|&result| suits_decimal(product, result));
    Ok(result.map(|result| call(&MULTIPLY[usize::from(!result.fits())], product.args.to_vec(), result.ty())))
}

/// Changes the sign of some slots, which overflows 64 bits only for the least `i64`.
fn map_signs(values: &Flat, narrow: impl Fn(i64) -> i64, wide: impl Fn(i128) -> i128, ty: &Type) -> Flat {
    if let Values::I64(slots) = values.values()
        && (ty.physical() == Physical::I64 || !slots.contains(&i64::MIN))
    {
        return slots.iter().map(|&slot| narrow(slot)).collect::<Vec<_>>().into();
    }
    narrowed(widened(values).iter().map(|&slot| wide(slot)).collect())
}

/// A call that keeps the type of its one argument, if that is a decimal.
fn unary(function: &'static ScalarFunction, general: &Expr) -> Result<Option<Expr>> {
    let argument = &general.args[0];
    Ok(Digits::of(&argument.ty).map(|_| call(function, [argument.clone()], argument.ty.clone())))
}

pub fn negate(general: &Expr, _: &Context) -> Result<Option<Expr>> {
    static NEGATE: ScalarFunction = specialized("-", Syntax::Operator, false, |call, _| {
        let ty = call.ty.clone();
        boxed(move |args, _| Ok(map_signs(&args[0], i64::wrapping_neg, i128::wrapping_neg, &ty)))
    });
    unary(&NEGATE, general)
}

pub fn abs(general: &Expr, _: &Context) -> Result<Option<Expr>> {
    static ABS: ScalarFunction = specialized("abs", Syntax::Function, false, |call, _| {
        let ty = call.ty.clone();
        boxed(move |args, _| Ok(map_signs(&args[0], i64::wrapping_abs, i128::wrapping_abs, &ty)))
    });
    unary(&ABS, general)
}

/// How to round: what to add to a quotient, given the remainder and the divisor.
pub type Adjust = fn(remainder: i128, divisor: i128) -> i128;

pub fn half_away_from_zero(remainder: i128, divisor: i128) -> i128 {
    if remainder.abs() >= divisor / 2 { remainder.signum() } else { 0 }
}

/// Drops the last `digits` digits, of which there is at least one.
#[inline]
pub fn drop_digits(slots: &[i128], digits: u8, adjust: Adjust) -> Vec<i128> {
    let divisor = power_of_ten(digits);
    let divide = |slot: i128| match (i64::try_from(slot), i64::try_from(divisor)) {
        (Ok(slot), Ok(divisor)) => ((slot / divisor).into(), (slot % divisor).into()),
        _ => (slot / divisor, slot % divisor),
    };
    slots.iter().map(|&slot| divide(slot)).map(|(quotient, remainder)| quotient + adjust(remainder, divisor)).collect()
}

fn rounding_kernel(call: &Expr, adjust: Adjust) -> Result<Box<dyn Kernel>> {
    let digits = Digits::scale_of(&call.args[0].ty) - Digits::scale_of(&call.ty);
    let ty = call.ty.clone();
    boxed(move |args, _| Ok(store(drop_digits(&widened(&args[0]), digits, adjust), &ty)))
}

/// The vector of an integer or decimal type that holds `slots`.
pub fn store(slots: Vec<i128>, ty: &Type) -> Flat {
    match ty.physical() {
        Physical::I32 => slots.iter().map(|&slot| slot as i32).collect::<Vec<_>>().into(),
        Physical::I64 => slots.iter().map(|&slot| slot as i64).collect::<Vec<_>>().into(),
        _ => narrowed(slots),
    }
}

/// Rounds to the scale that the second argument gives, if that is a literal, or without one, to a whole number.
fn to_scale(function: &'static ScalarFunction, general: &Expr, context: &Context) -> Result<Option<Expr>> {
    let argument = &general.args[0];
    let scale = general.args.get(1).map_or(Some(0), |scale| u8::try_from(scale.as_literal()?.as_integer()?).ok());
    let scale = scale.filter(|&scale| scale <= Type::MAX_PRECISION);
    let Some((digits, scale)) = Digits::of(&argument.ty).zip(scale) else { return Ok(None) };
    let result = digits.at_scale(scale);
    if scale < digits.scale {
        return Ok(Some(call(function, general.args.to_vec(), result.ty())));
    }
    result.fits().then(|| cast(argument.clone(), &result.ty(), Coercion::Implicit, context)).transpose()
}

macro_rules! rounding {
    ($name:ident, $adjust:expr) => {
        pub fn $name(general: &Expr, context: &Context) -> Result<Option<Expr>> {
            static FUNCTION: ScalarFunction =
                specialized(stringify!($name), Syntax::Function, false, |call, _| rounding_kernel(call, $adjust));
            to_scale(&FUNCTION, general, context)
        }
    };
}

rounding!(round, half_away_from_zero);
rounding!(trunc, |_, _| 0);
rounding!(floor, |remainder, _| -i128::from(remainder < 0));
rounding!(ceil, |remainder, _| i128::from(remainder > 0));
