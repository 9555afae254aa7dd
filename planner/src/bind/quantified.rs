//! ANY and ALL, over the rows of a subquery or the elements of an array.
//!
//! ALL holds where the operator gives the opposite for none, so both become an ANY.

use std::sync::Arc;

use sqlparser::ast;
use tarn_expr::{Coercion, CompareOp, Expr, ExprKind};
use tarn_types::array::Array;
use tarn_types::{Error, Result, SqlState, Type, Value};

use super::array::array_of;
use super::attachment::Attachment;
use super::comparison::is_constant;
use super::expr::comparison_op;
use super::literal::quoted;
use super::parameters::without_modifiers;
use super::place::{Located, unnested};
use super::{Binder, Table, one_row};
use crate::logical::Plan;
use crate::parse::{Place, marker};

/// If the right side of an operator is ANY or ALL: whether it is ALL, and what it ranges over.
pub(super) fn quantifier(right: &ast::Expr) -> Option<(bool, &ast::Expr)> {
    match marker::plain_call(right)? {
        (name @ (marker::ANY | marker::ALL), args) => Some((name == marker::ALL, args.first()?)),
        _ => None,
    }
}

impl<'a> Binder<'a> {
    /// `left symbol ANY (right)`, or ALL, where the operator is at `place`.
    pub(super) fn quantified(
        &mut self,
        left: &'a ast::Expr,
        symbol: &str,
        (all, right): (bool, &'a ast::Expr),
        place: Place,
    ) -> Result<Expr> {
        let any = match unnested(right) {
            ast::Expr::Subquery(query) => self.any_row(left, symbol, query, all, place)?,
            ast::Expr::Tuple(fields) if matches!(right, ast::Expr::Tuple(_)) && fields.len() > 1 => {
                return Err(self.source.syntax_error(fields[1].place().back(1)));
            }
            _ => {
                let (value, array) = (self.expr(left)?, self.expr(right)?);
                self.any_element(value, symbol, array, all)
                    .map_err(|error| self.blame(error, &[left, right], &place))?
            }
        };
        Ok(if all { any.negated() } else { any })
    }

    /// Whether the operator holds for any row of a subquery, or with `opposite`, fails for any.
    pub(super) fn any_row(
        &mut self,
        left: &'a ast::Expr,
        symbol: &str,
        query: &'a ast::Query,
        opposite: bool,
        place: Place,
    ) -> Result<Expr> {
        let left = self.fields(left)?;
        // The test runs for each pair of rows, but the left side has one value for all of them.
        let left = self.all_repeatable(left)?;
        let (Table { plan, columns }, references) = self.subquery(query)?;
        if left.len() != columns.len() {
            let amount = if columns.len() > left.len() { "many" } else { "few" };
            return Err(self.error(SqlState::SYNTAX_ERROR, format!("subquery has too {amount} columns"), &place));
        }
        let right: Vec<_> = columns.iter().map(|(_, column)| Expr::column(column)).collect();
        let test = match (comparison_op(symbol), &left[..], &right[..]) {
            (Some(op), ..) => self.compare_rows(if opposite { op.negate() } else { op }, left, right),
            (None, [left], [right]) => self.test(symbol, left.clone(), right.clone(), opposite),
            (None, ..) => Err(Error::unsupported(format!("the operator {symbol} between rows"))),
        };
        let test = test.map_err(|error| self.point(error, &place))?;
        Ok(self.mark("any", plan, references, Some(test)))
    }

    /// Whether the operator holds for any element, or with `opposite`, fails for any.
    pub(super) fn any_element(&mut self, value: Expr, symbol: &str, array: Expr, opposite: bool) -> Result<Expr> {
        let array = match array.ty.element().map(array_of) {
            Some(ty) => self.cast(array, &ty, Coercion::Implicit)?,
            None => array,
        };
        let element = match &array.ty {
            Type::Array(element) => Type::clone(element),
            Type::Unknown => Type::Unknown,
            _ => {
                return Err(Error::new(SqlState::WRONG_OBJECT_TYPE, "op ANY/ALL (array) requires array on right side"));
            }
        };
        let value = self.repeatable(value)?;
        // The operator decides the types, so it is first applied to a stand-in for an element.
        let stand_in = match element {
            Type::Unknown => Expr::literal(Value::Null, Type::Unknown),
            _ => Expr::column(&self.columns.add("element", element.clone())),
        };
        let trial = self.test(symbol, value.clone(), stand_in, opposite)?;
        let array = match element {
            Type::Unknown => {
                let operands = if trial.kind == ExprKind::Not { &trial.args[0].args } else { &trial.args };
                let ty = operands.last().map_or(Type::Text, |right| without_modifiers(&right.ty));
                self.cast(array, &array_of(&ty), Coercion::Implicit)?
            }
            _ => array,
        };
        let op = comparison_op(symbol).map(|op| if opposite { op.negate() } else { op });
        match (self.listed_elements(&array), op) {
            (Some(items), _) if items.is_empty() => Ok(Expr::boolean(false)),
            (Some(items), Some(CompareOp::Eq)) if let Some(test) = self.constant_list(&value, items.iter()) => Ok(test),
            (Some(items), _) => {
                self.count_copies(&value, items.len())?;
                let tests = items.into_iter().map(|item| self.test(symbol, value.clone(), item, opposite));
                tests.collect::<Result<Vec<_>>>().map(Expr::or)
            }
            (None, Some(op)) if let Some(test) = self.compare_elements(op, &value, &array) => Ok(test),
            (None, _) => self.join_elements(value, symbol, array, opposite),
        }
    }

    /// The elements of an array that is a constant or a list.
    fn listed_elements(&self, array: &Expr) -> Option<Vec<Expr>> {
        let Type::Array(element) = &array.ty else { return None };
        if matches!(array.kind, ExprKind::Call(function) if function.name == "array_constructor")
            && array.args.iter().all(|arg| arg.ty == **element)
        {
            return Some(array.args.to_vec());
        }
        let value = Some(array).filter(|array| is_constant(array))?;
        let value = self.constant_value(value).ok()??;
        let elements = Array::new(value.as_bytes()?).elements();
        Some(elements.map(|value| Expr::literal(value.to_value(), Type::clone(element))).collect())
    }

    /// A comparison in one loop over the elements, if the two sides have a type in common that loses nothing.
    fn compare_elements(&mut self, op: CompareOp, value: &Expr, array: &Expr) -> Option<Expr> {
        let is_real = |ty: &Type| *ty == Type::Float4 || *ty == array_of(&Type::Float4);
        let args = vec![value.clone(), array.clone(), quoted(op.symbol())];
        (is_real(&value.ty) == is_real(&array.ty)).then(|| self.scalar("compare_any", args).ok())?
    }

    fn join_elements(&mut self, value: Expr, symbol: &str, array: Expr, opposite: bool) -> Result<Expr> {
        self.count_join()?;
        let array = self.repeatable(array)?;
        // Unlike a subquery's, these references are not yet to a grouped query's keys, so they go through a column.
        let holder = self.columns.add("array", array.ty.clone());
        let held = Expr::column(&holder);
        let references = vec![holder.id];
        self.level().attachments.push(Attachment::Value(holder, array));
        let (columns, call) = self.set_function("unnest", vec![held.clone()])?;
        let test = self.test(symbol, value, Expr::column(&columns[0]), opposite)?;
        let plan = Arc::new(Plan::Unnest { input: one_row(), calls: vec![(columns, call)], ordinality: None });
        let found = self.mark("any", plan, references, Some(test));
        Ok(Expr::new(ExprKind::Case, [held.null_test(), Expr::literal(Value::Null, Type::Bool), found], Type::Bool))
    }

    /// Applies the operator of an ANY or ALL, or gives the `opposite` of its result.
    fn test(&mut self, symbol: &str, left: Expr, right: Expr, opposite: bool) -> Result<Expr> {
        if let Some(op) = comparison_op(symbol) {
            return self.compare(if opposite { op.negate() } else { op }, left, right);
        }
        let test = self.operator(symbol, vec![left, right])?;
        if test.ty != Type::Bool {
            return Err(Error::new(SqlState::WRONG_OBJECT_TYPE, "op ANY/ALL requires operator to yield boolean"));
        }
        Ok(if opposite { test.negated() } else { test })
    }
}
