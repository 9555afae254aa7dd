//! Constants.

use sqlparser::ast::{self, UnaryOperator};
use tarn_expr::{Coercion, Expr};
use tarn_types::{Result, Type, Value};

use super::Binder;
use super::place::unnested;
use crate::parse::Place;

/// The text of a number with any minus signs before it. They are part of the constant, so -2147483648 is an `int4`.
pub(super) fn signed_number(mut expr: &ast::Expr) -> Option<String> {
    let mut negative = false;
    loop {
        match unnested(expr) {
            ast::Expr::UnaryOp { op: UnaryOperator::Minus, expr: operand } => (expr, negative) = (operand, !negative),
            ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. }) => {
                return Some(format!("{}{}", if negative { "-" } else { "" }, digits.replace('_', "")));
            }
            _ => return None,
        }
    }
}

pub(super) fn quoted(text: &str) -> Expr {
    Expr::literal(Value::text(text), Type::Unknown)
}

pub(super) fn integer_literal(value: i32) -> Expr {
    Expr::literal(Value::I32(value), Type::Int4)
}

pub(super) fn null() -> Expr {
    Expr::literal(Value::Null, Type::Unknown)
}

fn integer(text: &str) -> Option<Expr> {
    let digits = text.trim_start_matches('-');
    let magnitude = match digits.get(..2) {
        Some("0x" | "0X") => i128::from_str_radix(&digits[2..], 16),
        Some("0o" | "0O") => i128::from_str_radix(&digits[2..], 8),
        Some("0b" | "0B") => i128::from_str_radix(&digits[2..], 2),
        _ => digits.parse(),
    };
    let value = magnitude.ok()? * if digits.len() < text.len() { -1 } else { 1 };
    match (i32::try_from(value), i64::try_from(value)) {
        (Ok(value), _) => Some(integer_literal(value)),
        (_, Ok(value)) => Some(Expr::literal(Value::I64(value), Type::Int8)),
        _ => scaled(value, 0),
    }
}

fn decimal(text: &str) -> Option<Expr> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let unscaled: i128 = format!("{whole}{fraction}").parse().ok()?;
    let scale = i32::try_from(fraction.len()).ok()?.checked_sub(exponent.parse().ok()?)?;
    match u8::try_from(scale) {
        Ok(scale) => scaled(unscaled, scale),
        Err(_) => scaled(unscaled.checked_mul(10_i128.checked_pow(scale.unsigned_abs())?)?, 0),
    }
}

fn scaled(unscaled: i128, scale: u8) -> Option<Expr> {
    let digits = unscaled.unsigned_abs().checked_ilog10().unwrap_or(0) as u8 + 1;
    let precision = digits.max(scale);
    (precision <= Type::MAX_PRECISION)
        .then(|| Expr::literal(Value::decimal(unscaled), Type::Decimal { precision, scale }))
}

impl Binder<'_> {
    /// Gives a number the narrowest of `int4`, `int8` and `numeric` that holds it.
    pub(super) fn number(&mut self, text: &str) -> Result<Expr> {
        match integer(text).or_else(|| decimal(text)) {
            Some(number) => Ok(number),
            None => self.cast(quoted(text), &Type::Numeric, Coercion::Explicit),
        }
    }

    pub(super) fn constant(&mut self, constant: &ast::ValueWithSpan) -> Result<Expr> {
        let place = Place::of(constant.span);
        let result = match &constant.value {
            ast::Value::Null => Ok(null()),
            ast::Value::Boolean(value) => Ok(Expr::boolean(*value)),
            ast::Value::Number(digits, _) => self.number(&digits.replace('_', "")),
            ast::Value::SingleQuotedString(text) => Ok(quoted(text)),
            ast::Value::NationalStringLiteral(text) => Ok(Expr::literal(Value::text(text), Type::Char(None))),
            ast::Value::Placeholder(name)
                if let Some(number) = name.strip_prefix('$')
                    && number.starts_with(|first: char| first.is_ascii_digit()) =>
            {
                self.parameters.reference(number).and_then(|value| self.looked_up(value))
            }
            ast::Value::HexStringLiteral(_) | ast::Value::SingleQuotedByteStringLiteral(_) => {
                Err(self.unsupported("type bit", &place))
            }
            _ => Err(self.source.syntax_error(place)),
        };
        result.map_err(|error| self.point(error, &place))
    }

    /// The value of a parameter of an OID alias type is only a name or only a number, until the catalog completes it.
    fn looked_up(&mut self, parameter: Expr) -> Result<Expr> {
        let ty = parameter.ty.clone();
        if parameter.as_literal().is_none() || !matches!(ty.element().unwrap_or(&ty), Type::Reg(_)) {
            return Ok(parameter);
        }
        let text = self.cast(parameter, &Type::Text, Coercion::Explicit)?;
        self.cast(text, &ty, Coercion::Explicit)
    }
}
