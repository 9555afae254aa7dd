//! A whole query: WITH, a body, ORDER BY and LIMIT.

use std::sync::Arc;

use sqlparser::ast::{self, LimitClause, OrderByKind, SetExpr};
use tarn_expr::{Coercion, ExprKind, evaluate_constant};
use tarn_types::{Error, Result, SqlState, Type};

use super::order::Ordering;
use super::scope::{Clause, Namespace};
use super::subquery::attach;
use super::{Binder, Rows, Table};
use crate::logical::Plan;

impl<'a> Binder<'a> {
    /// Binds a query whose consumer has no say in its types.
    pub(super) fn table_of(&mut self, query: &'a ast::Query) -> Result<Table> {
        let enclosing = std::mem::replace(&mut self.first_own_column, self.columns.next_id());
        let table = self.query(query, &[]).and_then(|rows| self.materialize(rows));
        self.first_own_column = enclosing;
        table
    }

    pub(super) fn materialize(&mut self, Rows { plan, outputs }: Rows) -> Result<Table> {
        let typed = outputs.into_iter().map(|(name, expr)| Ok((name, self.with_known_type(expr)?)));
        let outputs = typed.collect::<Result<_>>()?;
        Ok(self.compute(plan, outputs))
    }

    /// An ORDER BY after a query in parentheses, `outer_order`, belongs to that query.
    pub(super) fn query(&mut self, query: &'a ast::Query, outer_order: &'a [ast::OrderByExpr]) -> Result<Rows> {
        let ast::Query {
            with,
            body,
            order_by,
            limit_clause,
            fetch,
            locks,
            for_clause,
            settings,
            format_clause,
            pipe_operators,
        } = query;
        let foreign = for_clause.is_some() || settings.is_some() || format_clause.is_some();
        let clauses = [
            (!locks.is_empty(), "locking rows with FOR UPDATE or FOR SHARE"),
            (foreign || !pipe_operators.is_empty(), "this clause after a query"),
        ];
        self.refuse(&clauses, query)?;
        let order_by = match order_by {
            None => outer_order,
            Some(_) if let [first, ..] = outer_order => {
                return Err(self.error(SqlState::SYNTAX_ERROR, "multiple ORDER BY clauses not allowed", &first.expr));
            }
            Some(ast::OrderBy { kind: OrderByKind::Expressions(exprs), interpolate: None }) => exprs,
            Some(_) => return Err(self.unsupported("this form of ORDER BY", query)),
        };
        self.with_ctes(with.as_ref(), |binder| {
            let rows = binder.body(body, order_by)?;
            binder.limit(rows, limit_clause.as_ref(), fetch.as_ref())
        })
    }

    pub(super) fn body(&mut self, body: &'a SetExpr, order_by: &'a [ast::OrderByExpr]) -> Result<Rows> {
        self.descend(|binder| match body {
            SetExpr::Select(select) => binder.select(select, order_by),
            SetExpr::Query(query) => binder.query(query, order_by),
            SetExpr::Values(values) => {
                let table = binder.values(values)?;
                binder.sort_table(table, order_by, true)
            }
            SetExpr::SetOperation { .. } => {
                let table = binder.set_operations(body)?;
                binder.sort_table(table, order_by, false)
            }
            SetExpr::Insert(_) | SetExpr::Update(_) | SetExpr::Delete(_) | SetExpr::Merge(_) | SetExpr::Table(_) => {
                Err(Error::unsupported("a data-modifying statement in a query"))
            }
        })
    }

    fn sort_table(&mut self, table: Table, order_by: &'a [ast::OrderByExpr], by_expressions: bool) -> Result<Rows> {
        self.in_level(Clause::Input("ORDER BY"), |binder| {
            binder.level().namespace = Namespace::new(None, table.columns.clone());
            let Rows { plan, outputs } = table.into();
            let mut ordering = Ordering::new(outputs);
            binder.order_by(order_by, &mut ordering)?;
            if let Some(key) = ordering.hidden_key().filter(|_| !by_expressions) {
                let message = "invalid UNION/INTERSECT/EXCEPT ORDER BY clause";
                let error = binder.error(SqlState::FEATURE_NOT_SUPPORTED, message, &key);
                return Err(error.detail("Only result column names can be used, not expressions or functions."));
            }
            let plan = attach(plan, binder.take_attachments());
            binder.apply_ordering(plan, ordering)
        })
    }

    fn limit(&mut self, rows: Rows, limit: Option<&'a LimitClause>, fetch: Option<&'a ast::Fetch>) -> Result<Rows> {
        let (limit, offset) = match limit {
            None => (None, None),
            Some(LimitClause::LimitOffset { limit, offset, limit_by }) if limit_by.is_empty() => {
                (limit.as_ref(), offset.as_ref().map(|ast::Offset { value, rows: _ }| value))
            }
            Some(_) => return Err(Error::new(SqlState::SYNTAX_ERROR, "LIMIT #,# syntax is not supported")),
        };
        let count = match (limit, fetch) {
            (limit, None) => self.row_count("LIMIT", limit, SqlState::INVALID_ROW_COUNT_IN_LIMIT_CLAUSE)?,
            (Some(limit), Some(_)) => {
                return Err(self.error(SqlState::SYNTAX_ERROR, "multiple LIMIT clauses not allowed", limit));
            }
            (None, Some(ast::Fetch { with_ties: true, .. })) => return Err(Error::unsupported("FETCH WITH TIES")),
            (None, Some(ast::Fetch { percent: true, .. })) => return Err(Error::unsupported("FETCH PERCENT")),
            (None, Some(ast::Fetch { quantity: None, .. })) => Some(1),
            (None, Some(ast::Fetch { quantity, with_ties: false, percent: false })) => {
                self.row_count("LIMIT", quantity.as_ref(), SqlState::INVALID_ROW_COUNT_IN_LIMIT_CLAUSE)?
            }
        };
        let offset = self.row_count("OFFSET", offset, SqlState::INVALID_ROW_COUNT_IN_RESULT_OFFSET_CLAUSE)?;
        if count.is_none() && offset.is_none() {
            return Ok(rows);
        }
        let Table { plan: input, columns } = self.materialize(rows)?;
        Ok(Table { plan: Arc::new(Plan::Limit { input, count, offset: offset.unwrap_or(0) }), columns }.into())
    }

    /// Evaluates a count. NULL means the same as leaving the clause out.
    fn row_count(&mut self, clause: &'static str, ast: Option<&'a ast::Expr>, state: SqlState) -> Result<Option<u64>> {
        let Some(ast) = ast else { return Ok(None) };
        let expr = self.in_level(Clause::Input(clause), |binder| binder.expr(ast))?;
        let expr = self.argument_of(clause, expr, &Type::Int8, Coercion::Assignment, ast)?;
        if expr.columns().next().is_some() {
            return Err(self.unsupported(format!("a subquery or column in {clause}"), ast));
        }
        if expr.walk().any(|part| matches!(part.kind, ExprKind::Parameter(_))) {
            return Ok(None);
        }
        let count = evaluate_constant(&expr, self.environment.context)?.as_integer();
        count.map(u64::try_from).transpose().map_err(|_| Error::new(state, format!("{clause} must not be negative")))
    }
}
