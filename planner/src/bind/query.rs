//! A whole query: WITH, a body, ORDER BY and LIMIT.

use sqlparser::ast::{self, LimitClause, OrderByKind, SetExpr};
use tarn_types::{Error, Result, SqlState};

use super::attachment::attach;
use super::order::Ordering;
use super::scope::{Clause, Namespace};
use super::{Binder, Rows, Table};

/// The clauses that end a query. Those after a query in parentheses belong to that query.
#[derive(Clone, Copy, Default)]
pub(super) struct Tail<'a> {
    pub order_by: &'a [ast::OrderByExpr],
    pub count: Option<&'a ast::Expr>,
    pub offset: Option<&'a ast::Expr>,
    has_with: bool,
}

impl<'a> Binder<'a> {
    /// Binds a query whose consumer has no say in its types.
    pub(super) fn table_of(&mut self, query: &'a ast::Query) -> Result<Table> {
        self.as_own_query(|binder| binder.query(query).and_then(|rows| binder.materialize(rows)))
    }

    /// Runs `bind` on a query whose result must hold no column of the queries around it.
    pub(super) fn as_own_query<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let enclosing = std::mem::replace(&mut self.first_own_column, self.columns.next_id());
        let result = bind(self);
        self.first_own_column = enclosing;
        result
    }

    pub(super) fn materialize(&mut self, Rows { plan, outputs }: Rows) -> Result<Table> {
        let typed = outputs.into_iter().map(|(name, expr)| Ok((name, self.with_known_type(expr)?)));
        let outputs = typed.collect::<Result<_>>()?;
        let plan = self.add_witnesses(plan);
        Ok(self.compute(plan, outputs))
    }

    pub(super) fn query(&mut self, query: &'a ast::Query) -> Result<Rows> {
        self.query_ending_in(query, Tail::default())
    }

    fn query_ending_in(&mut self, query: &'a ast::Query, outer: Tail<'a>) -> Result<Rows> {
        let tail = self.tail(query, outer)?;
        self.with_ctes(query.with.as_ref(), |binder| binder.body_ending_in(&query.body, tail))
    }

    fn tail(&self, query: &'a ast::Query, outer: Tail<'a>) -> Result<Tail<'a>> {
        let ast::Query {
            with,
            body: _,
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
        // A well-formed FETCH has become a LIMIT.
        if fetch.is_some() {
            return Err(self.error(SqlState::SYNTAX_ERROR, "FETCH must end in ROWS ONLY or ROWS WITH TIES", query));
        }
        let order_by = match order_by {
            None => &[][..],
            Some(ast::OrderBy { kind: OrderByKind::Expressions(exprs), interpolate: None }) => exprs,
            Some(_) => return Err(self.unsupported("this form of ORDER BY", query)),
        };
        let (count, offset) = match limit_clause {
            None => (None, None),
            Some(LimitClause::LimitOffset { limit, offset, limit_by }) if limit_by.is_empty() => {
                (limit.as_ref(), offset.as_ref().map(|ast::Offset { value, rows: _ }| value))
            }
            Some(_) => return Err(Error::new(SqlState::SYNTAX_ERROR, "LIMIT #,# syntax is not supported")),
        };
        let repeats = [
            ("WITH", with.is_some() && outer.has_with),
            ("ORDER BY", !order_by.is_empty() && !outer.order_by.is_empty()),
            ("LIMIT", count.is_some() && outer.count.is_some()),
            ("OFFSET", offset.is_some() && outer.offset.is_some()),
        ];
        if let Some((clause, _)) = repeats.iter().find(|(_, is_repeated)| *is_repeated) {
            return Err(self.error(SqlState::SYNTAX_ERROR, format!("multiple {clause} clauses not allowed"), query));
        }
        Ok(Tail {
            order_by: if order_by.is_empty() { outer.order_by } else { order_by },
            count: count.or(outer.count),
            offset: offset.or(outer.offset),
            has_with: with.is_some() || outer.has_with,
        })
    }

    pub(super) fn body(&mut self, body: &'a SetExpr) -> Result<Rows> {
        self.body_ending_in(body, Tail::default())
    }

    fn body_ending_in(&mut self, body: &'a SetExpr, tail: Tail<'a>) -> Result<Rows> {
        self.descend(|binder| match body {
            SetExpr::Select(select) => binder.select(select, tail),
            SetExpr::Query(query) => binder.query_ending_in(query, tail),
            SetExpr::Values(values) => {
                let table = binder.values(values)?;
                binder.end_table(table, Some("*VALUES*"), tail)
            }
            SetExpr::SetOperation { .. } => {
                let table = binder.set_operations(body)?;
                binder.end_table(table, None, tail)
            }
            SetExpr::Insert(_) | SetExpr::Update(_) | SetExpr::Delete(_) | SetExpr::Merge(_) | SetExpr::Table(_) => {
                Err(Error::unsupported("a data-modifying statement in a query"))
            }
        })
    }

    /// Sorts and limits the rows of VALUES, which have a `name`, or those of a set operation.
    fn end_table(&mut self, table: Table, name: Option<&str>, tail: Tail<'a>) -> Result<Rows> {
        self.in_level(Clause::Input("ORDER BY"), |binder| {
            binder.level().namespace = Namespace::new(name, table.columns.clone());
            let Rows { plan, outputs } = table.into();
            let mut ordering = Ordering::new(outputs);
            binder.order_by(tail.order_by, &mut ordering)?;
            if let Some(key) = ordering.hidden_key().filter(|_| name.is_none()) {
                let message = "invalid UNION/INTERSECT/EXCEPT ORDER BY clause";
                let error = binder.error(SqlState::FEATURE_NOT_SUPPORTED, message, &key);
                return Err(error.detail("Only result column names can be used, not expressions or functions."));
            }
            let plan = attach(plan, binder.take_attachments());
            let rows = binder.apply_ordering(plan, ordering)?;
            binder.limit(rows, tail)
        })
    }
}
