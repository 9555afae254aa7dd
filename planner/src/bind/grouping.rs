//! GROUP BY, and the rule that what comes after it sees only keys and aggregates.

use std::sync::Arc;

use sqlparser::ast::{self, GroupByExpr};
use tarn_expr::{AggregateCall, Column, Expr};
use tarn_types::{Error, Result, SqlState};

use super::Binder;
use super::place::unnested;
use super::scope::{Clause, NamedColumn};
use super::select::Item;
use super::subquery::{Attachment, attach};
use crate::logical::Plan;
use crate::parse::Place;

/// What a level knows about its groups. It is not known to have any until all its output is bound.
#[derive(Default)]
pub(super) struct Grouping {
    /// Whether there is a GROUP BY or a HAVING.
    pub explicit: bool,
    keys: Vec<(Column, Expr)>,
    pub aggregates: Vec<(Column, AggregateCall)>,
    /// What the keys and the aggregates' arguments need joined to the input.
    pub attachments: Vec<Attachment>,
    /// The references from the output to input columns that are not keys.
    loose: Vec<LooseReference>,
}

struct LooseReference {
    column: NamedColumn,
    from_subquery: bool,
    place: Place,
}

impl Grouping {
    fn key(&self, expr: &Expr) -> Option<Expr> {
        self.keys.iter().find(|(_, key)| key == expr).map(|(column, _)| Expr::column(column))
    }

    /// A reference from the output to an input column. The level's own expressions are matched with the keys later,
    /// whole. A subquery is a plan by then, so its references must be to keys from the start.
    pub fn reference(&mut self, named: &NamedColumn, from_subquery: bool, place: Place) -> Expr {
        let expr = Expr::column(&named.column);
        match self.key(&expr) {
            Some(key) if from_subquery => return key,
            Some(_) => {}
            None => self.loose.push(LooseReference { column: named.clone(), from_subquery, place }),
        }
        expr
    }
}

impl<'a> Binder<'a> {
    /// Binds the keys. An item that GROUP BY names by position or alias is bound here, once.
    pub(super) fn group_by(&mut self, group_by: &'a GroupByExpr, items: &mut [Item<'a>]) -> Result<()> {
        let exprs = match group_by {
            GroupByExpr::Expressions(exprs, modifiers) if modifiers.is_empty() => exprs,
            GroupByExpr::Expressions(..) => return Err(Error::unsupported("GROUP BY with a modifier")),
            GroupByExpr::All(_) => return Err(Error::unsupported("GROUP BY ALL")),
        };
        self.level().clause = Clause::Input("GROUP BY");
        for expr in exprs {
            self.group_key(expr, items)?;
        }
        let level = self.level();
        level.grouping.explicit = !exprs.is_empty();
        level.grouping.attachments.append(&mut level.attachments);
        Ok(())
    }

    fn group_key(&mut self, ast: &'a ast::Expr, items: &mut [Item<'a>]) -> Result<()> {
        let item = match unnested(ast) {
            ast::Expr::Tuple(fields) => return fields.iter().try_for_each(|field| self.group_key(field, items)),
            ast::Expr::Identifier(name) if self.level().namespace.has_column(name) => None,
            _ => {
                let names: Vec<_> = items.iter().map(|item| self.item_name(item)).collect();
                self.output_position("GROUP BY", ast, &names, |a, b| items[a].is_same_as(&items[b]))?
            }
        };
        let key = match item {
            Some(index) => self.item(&items[index])?,
            None => self.expr(ast)?,
        };
        let key = self.with_known_type(key)?;
        self.require_operator("equality", &key.ty, ast)?;
        if self.level().grouping.key(&key).is_none() {
            let name = match (key.as_column(), item) {
                (Some(id), _) => self.columns.name(id).to_owned(),
                (None, Some(index)) => self.item_name(&items[index]),
                (None, None) => self.output_name(ast),
            };
            let column = self.columns.add(name, key.ty.clone());
            self.level().grouping.keys.push((column, key.clone()));
        }
        if let Some(index) = item {
            items[index].bound = Some(key);
        }
        Ok(())
    }

    /// If the level has groups, puts their aggregation on `input`, and makes `output` read from it.
    pub(super) fn aggregate<'e>(
        &mut self,
        input: Arc<Plan>,
        output: impl Iterator<Item = &'e mut Expr>,
    ) -> Result<Arc<Plan>> {
        let grouping = std::mem::take(&mut self.level().grouping);
        if !grouping.explicit && grouping.aggregates.is_empty() {
            return Ok(input);
        }
        let mut offender = grouping.loose.iter().find(|loose| loose.from_subquery);
        for expr in output {
            *expr = expr.replace(&mut |part| grouping.key(part));
            let loose = |id| grouping.loose.iter().find(|loose| loose.column.column.id == id);
            offender = offender.or_else(|| expr.columns().find_map(loose));
        }
        if let Some(LooseReference { column: NamedColumn { table, name, .. }, from_subquery, place }) = offender {
            let message = if *from_subquery {
                format!("subquery uses ungrouped column \"{table}.{name}\" from outer query")
            } else {
                format!(
                    "column \"{table}.{name}\" must appear in the GROUP BY clause or be used in an aggregate function"
                )
            };
            return Err(self.error(SqlState::GROUPING_ERROR, message, place));
        }
        let Grouping { keys, aggregates, attachments, .. } = grouping;
        if keys.is_empty() && aggregates.is_empty() {
            return Ok(super::one_row());
        }
        Ok(Arc::new(Plan::Aggregate { input: attach(input, attachments), keys, aggregates }))
    }
}
