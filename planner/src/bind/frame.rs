//! The frame of a window.

use sqlparser::ast::{self, WindowFrameBound, WindowFrameUnits};
use tarn_expr::{Bound, Coercion, CompareOp, Exclusion, Expr, ExprKind, Frame, SortKey};
use tarn_types::{Error, Result, SqlState, Type, Value};

use super::Binder;
use super::literal::quoted;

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

fn has_infinity(ty: &Type) -> bool {
    matches!(ty, Type::Float8 | Type::Numeric | Type::Interval)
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
        Type::Decimal { .. } | Type::Numeric | Type::WideNumeric { .. } => (Type::Numeric, Type::Numeric),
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
            WindowFrameBound::CurrentRow => return Ok(counted(Expr::literal(Value::I64(0), Type::Int8))),
            WindowFrameBound::Preceding(Some(ast)) => (&**ast, true),
            WindowFrameBound::Following(Some(ast)) => (&**ast, false),
        };
        let offset = self.without_variables("a window frame", ast)?;
        if units == WindowFrameUnits::Range {
            let [key] = order else {
                return Err(windowing_error(
                    "RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column",
                ));
            };
            let bound = self.range_bound(key, offset, precedes, is_start);
            return bound.map_err(|error| self.point(error, ast));
        }
        let offset = self.argument_of(&units.to_string(), offset, &Type::Int8, Coercion::Assignment, ast)?;
        let offset = self.checked_offset(offset, is_start)?;
        Ok(counted(if precedes { self.operator("-", vec![offset])? } else { offset }))
    }

    /// Makes an offset fail if it is NULL, negative or NaN. A constant one does so at once.
    fn checked_offset(&mut self, offset: Expr, is_start: bool) -> Result<Expr> {
        let mut tests = vec![self.compare(CompareOp::GreaterEq, offset.clone(), quoted("0"))?];
        if has_infinity(&offset.ty) {
            tests.push(self.compare(CompareOp::LessEq, offset.clone(), quoted("infinity"))?);
        }
        let end = quoted(if is_start { "starting" } else { "ending" });
        let (check, ty) = (self.scalar("check_frame_offset", vec![end, Expr::and(tests)])?, offset.ty.clone());
        let checked = Expr::new(ExprKind::Case, [check, offset, Expr::literal(Value::Null, ty.clone())], ty.clone());
        Ok(self.constant_value(&checked)?.map_or(checked, |value| Expr::literal(value, ty)))
    }

    fn range_bound(&mut self, order: &SortKey, offset: Expr, precedes: bool, is_start: bool) -> Result<Bound> {
        // Whether the bound lies below the key, and whether it is the least value of the frame.
        let (key, below, is_least) = (&order.expr, precedes != order.descending, is_start != order.descending);
        let message =
            format!("RANGE with offset PRECEDING/FOLLOWING for column type {} and offset type {}", key.ty, offset.ty);
        let Some((offset_type, key_type)) = range_types(&key.ty, &offset.ty) else {
            return Err(Error::unsupported(message));
        };
        let offset = self.cast(offset, &offset_type, Coercion::Implicit).map_err(|error| match error.state {
            SqlState::CANNOT_COERCE => Error::unsupported(message),
            _ => error,
        })?;
        let offset = self.checked_offset(offset, is_start)?;
        if matches!(key_type, Type::Time | Type::TimeTz) {
            let limit = self.scalar("range_limit", vec![key.clone(), offset, Expr::boolean(below)])?;
            return Ok(Bound::Range { key: key.clone(), limit });
        }
        let key = self.cast(key.clone(), &key_type, Coercion::Explicit)?;
        let mut limit = self.operator(if below { "-" } else { "+" }, vec![key.clone(), offset.clone()])?;
        if let Some(is_infinite) = self.infinity_test(offset)? {
            // An infinite step from the other infinity has no result. It is taken to reach every value.
            let mut infinity = |negative| {
                self.cast(quoted(if negative { "-infinity" } else { "infinity" }), &limit.ty, Coercion::Implicit)
            };
            let (opposite, furthest) = (infinity(!below)?, infinity(is_least)?);
            let undefined = Expr::and([is_infinite, self.compare(CompareOp::Eq, key.clone(), opposite)?]);
            limit = Expr::new(ExprKind::Case, [undefined, furthest, limit.clone()], limit.ty);
        }
        match &self.compare(CompareOp::Eq, key, limit)?.args[..] {
            [key, limit] => Ok(Bound::Range { key: key.clone(), limit: limit.clone() }),
            _ => Err(Error::internal("a comparison has two sides")),
        }
    }

    /// The test for an infinite offset, unless it is known to be finite.
    fn infinity_test(&mut self, offset: Expr) -> Result<Option<Expr>> {
        if !has_infinity(&offset.ty) {
            return Ok(None);
        }
        let test = self.compare(CompareOp::Eq, offset, quoted("infinity"))?;
        Ok((self.constant_value(&test)? != Some(Value::Bool(false))).then_some(test))
    }
}
