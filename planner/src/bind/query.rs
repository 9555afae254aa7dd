//! A whole query: WITH, a body, ORDER BY and LIMIT.

use sqlparser::ast::{self, OrderByKind, SetExpr};
use tarn_types::{Error, Result, SqlState};

use super::attachment::attach;
use super::order::Ordering;
use super::scope::{Clause, Namespace};
use super::{Binder, Rows, Table};

fn is_sorted(query: &ast::Query) -> bool {
    query.order_by.is_some() || matches!(&*query.body, SetExpr::Query(inner) if is_sorted(inner))
}

impl<'a> Binder<'a> {
    /// Binds a query whose consumer has no say in its types.
    pub(super) fn table_of(&mut self, query: &'a ast::Query) -> Result<Table> {
        self.as_own_query(|binder| binder.query(query, &[]).and_then(|rows| binder.materialize(rows)))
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
        // A well-formed FETCH has become a LIMIT.
        if fetch.is_some() {
            return Err(self.error(SqlState::SYNTAX_ERROR, "FETCH must end in ROWS ONLY or ROWS WITH TIES", query));
        }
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
            match limit_clause {
                Some(limit) => binder.limit(rows, limit, is_sorted(query)),
                None => Ok(rows),
            }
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
}
