//! The frame of a window.

use sqlparser::ast::{self, WindowFrameBound, WindowFrameUnits};
use tarn_expr::{Bound, Coercion, CompareOp, Exclusion, Expr, ExprKind, Frame, SortKey};
use tarn_types::{Error, Result, SqlState, Type, Value};

use super::Binder;
use super::literal::quoted;
use super::scope::Clause;

/// The order in which the kinds of bound lie in a partition.
fn position(bound: &WindowFrameBound) -> u8 {
    match bound {
        WindowFrameBound::Preceding(None) => 0,
        WindowFrameBound::Preceding(Some(_)) => 1,
        WindowFrameBound::CurrentRow => 2,
        WindowFrameBound::Following(Some(_)) => 3,
        WindowFrameBound::Following(None) => 4,
    }
}

fn windowing_error(message: &str) -> Error {
    Error::new(SqlState::WINDOWING_ERROR, message)
}

fn invalid_offset(message: &str) -> Error {
    Error::new(SqlState::INVALID_PRECEDING_OR_FOLLOWING_SIZE, message)
}

/// The types that the offset of a RANGE frame may have, by the type of its sort key, and the type in which the key can
/// be moved by any such offset without overflowing or wrapping around.
fn range_types(key: &Type, offset: &Type) -> Option<(Type, Type)> {
    let is_integer = |ty: &Type| matches!(ty, Type::Int2 | Type::Int4 | Type::Int8 | Type::Unknown);
    Some(match key {
        Type::Int2 | Type::Int4 if is_integer(offset) && *offset != Type::Int8 => (Type::Int4, Type::Int8),
        _ if is_integer(key) && is_integer(offset) => (Type::Int8, Type::Decimal { precision: 19, scale: 0 }),
        Type::Decimal { .. }
            if matches!(offset, Type::Decimal { .. }) || is_integer(offset) && *offset != Type::Unknown =>
        {
            (offset.clone(), key.clone())
        }
        Type::Decimal { .. } | Type::Numeric => (Type::Numeric, Type::Numeric),
        Type::Float4 | Type::Float8 => (Type::Float8, Type::Float8),
        Type::Date | Type::Timestamp => (Type::Interval, Type::Timestamp),
        Type::TimestampTz => (Type::Interval, Type::TimestampTz),
        Type::Time | Type::TimeTz | Type::Interval => (Type::Interval, key.clone()),
        _ => return None,
    })
}

impl<'a> Binder<'a> {
    pub(super) fn frame(
        &mut self,
        ast: &'a ast::WindowFrame,
        exclusion: Exclusion,
        order: &[SortKey],
    ) -> Result<Frame> {
        let ast::WindowFrame { units, start_bound, end_bound } = ast;
        let end_bound = end_bound.as_ref().unwrap_or(&WindowFrameBound::CurrentRow);
        let problem = match (position(start_bound), position(end_bound)) {
            (4, _) => "frame start cannot be UNBOUNDED FOLLOWING",
            (_, 0) => "frame end cannot be UNBOUNDED PRECEDING",
            (2, 1) => "frame starting from current row cannot have preceding rows",
            (3, ..=2) => "frame starting from following row cannot have preceding rows",
            _ if *units == WindowFrameUnits::Groups && order.is_empty() => "GROUPS mode requires an ORDER BY clause",
            _ => {
                let start = self.bound(*units, start_bound, true, order)?;
                return Ok(Frame { start, end: self.bound(*units, end_bound, false, order)?, exclusion });
            }
        };
        Err(windowing_error(problem))
    }

    fn bound(
        &mut self,
        units: WindowFrameUnits,
        bound: &'a WindowFrameBound,
        is_start: bool,
        order: &[SortKey],
    ) -> Result<Bound> {
        let counted = if units == WindowFrameUnits::Rows { Bound::Rows } else { Bound::Groups };
        let (ast, precedes) = match bound {
            WindowFrameBound::Preceding(None) | WindowFrameBound::Following(None) => return Ok(Bound::Unbounded),
            WindowFrameBound::CurrentRow => return Ok(counted(0)),
            WindowFrameBound::Preceding(Some(ast)) => (&**ast, true),
            WindowFrameBound::Following(Some(ast)) => (&**ast, false),
        };
        let offset = self.frame_offset(units, ast)?;
        let end = if is_start { "starting" } else { "ending" };
        let is_null = || Error::new(SqlState::NULL_VALUE_NOT_ALLOWED, format!("frame {end} offset must not be null"));
        if units == WindowFrameUnits::Range {
            let [key] = order else {
                return Err(windowing_error(
                    "RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column",
                ));
            };
            if self.constant_value(&offset)? == Some(Value::Null) {
                return Err(is_null());
            }
            let bound = self.range_bound(&key.expr, offset, precedes != key.descending, is_start != key.descending);
            return bound.map_err(|error| self.point(error, ast));
        }
        let offset = self.argument_of(&units.to_string(), offset, &Type::Int8, Coercion::Assignment, ast)?;
        match self.constant_value(&offset)?.unwrap_or(Value::I64(0)) {
            Value::I64(count @ 0..) => Ok(counted(if precedes { -count } else { count })),
            Value::Null => Err(is_null()),
            _ => Err(invalid_offset(&format!("frame {end} offset must not be negative"))),
        }
    }

    fn frame_offset(&mut self, units: WindowFrameUnits, ast: &'a ast::Expr) -> Result<Expr> {
        let before = self.level().references.len();
        let offset = self.in_clause(Clause::Input("window frames"), |binder| binder.expr(ast))?;
        if self.level().references.len() > before {
            let message = format!("argument of {units} must not contain variables");
            return Err(self.error(SqlState::INVALID_COLUMN_REFERENCE, message, ast));
        }
        let varies = offset.columns().next().is_some();
        self.refuse(&[(varies, "a subquery or outer column in a frame's offset")], ast).map(|()| offset)
    }

    /// The bound that lies `offset` `below` the key or above it, and `is_least` or greatest value of the frame.
    fn range_bound(&mut self, key: &Expr, offset: Expr, below: bool, is_least: bool) -> Result<Bound> {
        let message =
            format!("RANGE with offset PRECEDING/FOLLOWING for column type {} and offset type {}", key.ty, offset.ty);
        let Some((offset_type, key_type)) = range_types(&key.ty, &offset.ty) else {
            return Err(Error::unsupported(message));
        };
        let offset = self.cast(offset, &offset_type, Coercion::Implicit).map_err(|error| match error.state {
            SqlState::CANNOT_COERCE => Error::unsupported(message),
            _ => error,
        })?;
        let Some(value) = self.constant_value(&offset)? else { return Ok(Bound::Unbounded) };
        let offset = Expr::literal(value, offset_type);
        if matches!(key_type, Type::Time | Type::TimeTz) {
            let limit = self.scalar("range_limit", vec![key.clone(), offset, Expr::boolean(below)])?;
            return Ok(Bound::Range { key: key.clone(), limit });
        }
        let is_infinite = self.check_range_offset(&offset)?;
        let key = self.cast(key.clone(), &key_type, Coercion::Explicit)?;
        let mut limit = self.operator(if below { "-" } else { "+" }, vec![key.clone(), offset])?;
        if is_infinite {
            // An infinite step from the other infinity has no result. It is taken to reach every value.
            let mut infinity = |negative| {
                self.cast(quoted(if negative { "-infinity" } else { "infinity" }), &limit.ty, Coercion::Implicit)
            };
            let (opposite, furthest) = (infinity(!below)?, infinity(is_least)?);
            let undefined = self.compare(CompareOp::Eq, key.clone(), opposite)?;
            limit = Expr::new(ExprKind::Case, [undefined, furthest, limit.clone()], limit.ty);
        }
        match &self.compare(CompareOp::Eq, key, limit)?.args[..] {
            [key, limit] => Ok(Bound::Range { key: key.clone(), limit: limit.clone() }),
            _ => Err(Error::internal("a comparison has two sides")),
        }
    }

    /// Refuses a negative offset and NaN, and tells whether the offset is infinite.
    fn check_range_offset(&mut self, offset: &Expr) -> Result<bool> {
        let mut is = |op, text| -> Result<bool> {
            let test = self.compare(op, offset.clone(), quoted(text))?;
            Ok(self.constant_value(&test)? == Some(Value::Bool(true)))
        };
        let has_infinity = matches!(offset.ty, Type::Float8 | Type::Numeric | Type::Interval);
        if is(CompareOp::Less, "0")? || (has_infinity && is(CompareOp::Greater, "infinity")?) {
            return Err(invalid_offset("invalid preceding or following size in window function"));
        }
        Ok(has_infinity && is(CompareOp::Eq, "infinity")?)
    }
}
