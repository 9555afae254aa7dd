//! LIMIT, OFFSET and FETCH.

use std::sync::Arc;

use sqlparser::ast;
use tarn_expr::{Coercion, CompareOp, Expr, ExprKind, SortKey};
use tarn_types::{Error, Result, SqlState, Type, Value};

use super::attachment::attach;
use super::literal::quoted;
use super::query::Tail;
use super::scope::Clause;
use super::{Binder, Rows, Table, filter};
use crate::logical::Plan;
use crate::parse::marker;

/// The keys by which a query's ORDER BY has sorted its rows, if it has one.
pub(super) fn sort_keys(plan: &Plan) -> &[SortKey] {
    match plan {
        Plan::Sort { keys, .. } => keys,
        Plan::Limit { input, .. } | Plan::Compute { input, .. } | Plan::Filter { input, .. } => sort_keys(input),
        _ => &[],
    }
}

impl<'a> Binder<'a> {
    /// Ends the current level with its limit, if it has one.
    pub(super) fn limit(&mut self, rows: Rows, Tail { order_by, mut count, offset, .. }: Tail<'a>) -> Result<Rows> {
        if count.is_none() && offset.is_none() {
            return Ok(rows);
        }
        let tied =
            count.and_then(marker::plain_call).filter(|(name, args)| *name == marker::WITH_TIES && args.len() == 1);
        if let Some((_, args)) = &tied {
            count = Some(args[0]);
            if order_by.is_empty() {
                return Err(Error::new(
                    SqlState::SYNTAX_ERROR,
                    "WITH TIES cannot be specified without ORDER BY clause",
                ));
            }
            if matches!(args[0], ast::Expr::Value(value) if value.value == ast::Value::Null) {
                let message = "row count cannot be null in FETCH FIRST ... WITH TIES clause";
                return Err(self.error(SqlState::INVALID_ROW_COUNT_IN_LIMIT_CLAUSE, message, args[0]));
            }
        }
        let Table { plan: input, columns } = self.materialize(rows)?;
        let (count, offset) = (self.row_count("LIMIT", count)?, self.row_count("OFFSET", offset)?);
        let plan = match (count.as_literal(), offset.as_literal()) {
            (Some(count), Some(offset)) if tied.is_none() => {
                match [count, offset].map(|value| value.as_integer().map(|value| value as u64)) {
                    [None, None] => input,
                    [count, offset] => Arc::new(Plan::Limit { input, count, offset: offset.unwrap_or(0) }),
                }
            }
            _ => self.limit_by_number(input, count, offset, tied.is_some())?,
        };
        Ok(Table { plan, columns }.into())
    }

    /// Binds a count, as a literal if it is constant. NULL means the same as leaving the clause out.
    fn row_count(&mut self, clause: &'static str, ast: Option<&'a ast::Expr>) -> Result<Expr> {
        let Some(ast) = ast else { return Ok(Expr::literal(Value::Null, Type::Int8)) };
        let count = self.without_variables(clause, ast)?;
        let count = self.argument_of(clause, count, &Type::Int8, Coercion::Assignment, ast)?;
        let count = self.scalar("row_count", vec![quoted(clause), count])?;
        Ok(self.constant_value(&count)?.map_or(count, |value| Expr::literal(value, Type::Int8)))
    }

    /// Binds the argument of a clause that has one value for all the rows of this level.
    pub(super) fn without_variables(&mut self, clause: &'static str, ast: &'a ast::Expr) -> Result<Expr> {
        let before = self.level().references.len();
        let expr = self.in_clause(Clause::Input(clause), |binder| binder.expr(ast))?;
        if self.level().references.len() > before {
            let message = format!("argument of {clause} must not contain variables");
            return Err(self.error(SqlState::INVALID_COLUMN_REFERENCE, message, ast));
        }
        Ok(expr)
    }

    /// Numbers the rows and filters them, for a limit that has ties or is not known until the query runs.
    fn limit_by_number(&mut self, input: Arc<Plan>, count: Expr, offset: Expr, with_ties: bool) -> Result<Arc<Plan>> {
        let keys = sort_keys(&input).to_vec();
        let (mut plan, number) = self.number_rows(input, Vec::new(), keys.clone());
        let mut place = number.clone();
        if with_ties {
            let call = self.environment.functions.window("rank", Vec::new(), self.environment.context)?;
            let rank = self.columns.add("rank", Type::Int8);
            place = Expr::column(&rank);
            let mut window = Plan::clone(&plan);
            if let Plan::Window { calls, .. } = &mut window {
                calls.push((rank, call));
            }
            plan = Arc::new(window);
        }
        let offset = Expr::new(ExprKind::Coalesce, [offset, Expr::literal(Value::I64(0), Type::Int8)], Type::Int8);
        let taken = self.operator("-", vec![place, offset.clone()])?;
        let zero = Expr::literal(Value::I64(0), Type::Int8);
        let beyond = Expr::or([
            Expr::compare(CompareOp::Greater, taken, count.clone()),
            Expr::compare(CompareOp::Eq, count, zero),
        ]);
        let within = Expr::compare(CompareOp::Distinct, beyond, Expr::boolean(true));
        let kept = Expr::and([Expr::compare(CompareOp::Greater, number, offset), within]);
        let input = filter(attach(plan, self.take_attachments()), &kept);
        Ok(if keys.is_empty() { input } else { Arc::new(Plan::Sort { input, keys }) })
    }
}
