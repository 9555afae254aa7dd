//! One SELECT, from its FROM clause to its ORDER BY.

use std::sync::Arc;

use sqlparser::ast::{self, Distinct, SelectItem, SelectItemQualifiedWildcardKind, WildcardAdditionalOptions};
use tarn_expr::Expr;
use tarn_types::{Error, Result, SqlState};

use super::order::Ordering;
use super::place::{Located, unnested};
use super::scope::{Clause, NamedColumn};
use super::subquery::{Attachment, attach};
use super::{Binder, Rows, filter, names};
use crate::logical::Plan;
use crate::parse::Place;

/// PostgreSQL's limit, which also keeps the count within the protocol's 16 bits.
const MAX_OUTPUTS: usize = 1664;

/// An entry of the select list, after `*` is expanded.
pub(super) struct Item<'a> {
    source: ItemSource<'a>,
    /// The expression, if GROUP BY has bound it.
    pub bound: Option<Expr>,
}

enum ItemSource<'a> {
    Written { expr: &'a ast::Expr, alias: Option<&'a ast::Ident> },
    Expanded { depth: usize, column: NamedColumn, place: Place },
}

impl Item<'_> {
    /// Whether two items with the same name are known, before they are bound, to be interchangeable.
    pub fn is_same_as(&self, other: &Self) -> bool {
        match (&self.source, &other.source) {
            (ItemSource::Written { expr: a, .. }, ItemSource::Written { expr: b, .. }) => a == b,
            (ItemSource::Expanded { column: a, .. }, ItemSource::Expanded { column: b, .. }) => a.column == b.column,
            _ => false,
        }
    }
}

impl<'a> Binder<'a> {
    pub(super) fn select(&mut self, select: &'a ast::Select, order_by: &'a [ast::OrderByExpr]) -> Result<Rows> {
        self.refuse_other_clauses(select)?;
        self.in_level(Clause::Input("FROM"), |binder| {
            let mut plan = binder.from(&select.from)?;
            if let Some(condition) = &select.selection {
                binder.level().clause = Clause::Input("WHERE");
                let condition = binder.condition("WHERE", condition)?;
                plan = filter(attach(plan, binder.take_attachments()), &condition);
            }
            binder.output(plan, select, order_by)
        })
    }

    fn refuse_other_clauses(&self, select: &ast::Select) -> Result<()> {
        let ast::Select {
            select_token,
            distinct: _,
            projection: _,
            from: _,
            selection: _,
            group_by: _,
            having: _,
            into,
            named_window,
            qualify,
            // Hints are comments, and the next three only record how other clauses were written.
            optimizer_hints: _,
            top_before_distinct: _,
            window_before_qualify: _,
            flavor: _,
            select_modifiers,
            top,
            exclude,
            lateral_views,
            prewhere,
            connect_by,
            cluster_by,
            distribute_by,
            sort_by,
            value_table_mode,
        } = select;
        let clauses = [
            (into.is_some(), "SELECT INTO"),
            (!named_window.is_empty(), "WINDOW"),
            (qualify.is_some(), "QUALIFY"),
            (select_modifiers.is_some() || top.is_some() || value_table_mode.is_some(), "a SELECT modifier"),
            (exclude.is_some(), "EXCLUDE"),
            (!lateral_views.is_empty(), "LATERAL VIEW"),
            (prewhere.is_some(), "PREWHERE"),
            (!connect_by.is_empty(), "CONNECT BY"),
            (!cluster_by.is_empty() || !distribute_by.is_empty() || !sort_by.is_empty(), "CLUSTER BY"),
        ];
        self.refuse(&clauses, &Place::of(select_token.0.span))
    }

    /// Binds everything after WHERE.
    fn output(&mut self, input: Arc<Plan>, select: &'a ast::Select, order_by: &'a [ast::OrderByExpr]) -> Result<Rows> {
        let mut items = self.items(&select.projection)?;
        self.group_by(&select.group_by, &mut items)?;

        self.level().clause = Clause::Output;
        let mut outputs = Vec::with_capacity(items.len());
        for item in &items {
            let expr = self.item(item)?;
            outputs.push((self.item_name(item), expr));
        }
        let mut ordering = Ordering::new(outputs);
        self.order_by(order_by, &mut ordering)?;
        match &select.distinct {
            None | Some(Distinct::All) => {}
            Some(Distinct::Distinct) => self.distinct(&mut ordering, &Place::of(select.select_token.0.span))?,
            Some(Distinct::On(exprs)) => self.distinct_on(exprs, &mut ordering)?,
        }
        let mut for_output = self.take_attachments();
        let mut having = select.having.as_ref().map(|having| self.condition("HAVING", having)).transpose()?;
        let mut for_having = self.take_attachments();

        self.level().grouping.explicit |= having.is_some();
        let attached = for_output.iter_mut().chain(&mut for_having).flat_map(Attachment::exprs_mut);
        let mut plan = self.aggregate(input, ordering.exprs_mut().chain(&mut having).chain(attached))?;
        if let Some(having) = having {
            plan = filter(attach(plan, for_having), &having);
        }
        self.apply_ordering(attach(plan, for_output), ordering)
    }

    pub(super) fn items(&self, projection: &'a [SelectItem]) -> Result<Vec<Item<'a>>> {
        let mut sources = Vec::with_capacity(projection.len());
        for item in projection {
            match item {
                SelectItem::UnnamedExpr(expr) => match unnested(expr) {
                    ast::Expr::QualifiedWildcard(table, _) => sources.extend(self.expand_table(table)?),
                    _ => sources.push(ItemSource::Written { expr, alias: None }),
                },
                SelectItem::ExprWithAlias { expr, alias } => {
                    sources.push(ItemSource::Written { expr, alias: Some(alias) });
                }
                SelectItem::Wildcard(options) => sources.extend(self.expand_all(self.plain_wildcard(options)?)?),
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(table), options) => {
                    self.plain_wildcard(options)?;
                    sources.extend(self.expand_table(table)?);
                }
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::Expr(expr), _)
                | SelectItem::ExprWithAliases { expr, .. } => return Err(self.unsupported("expanding a row", expr)),
            }
            if sources.len() > MAX_OUTPUTS {
                let message = format!("target lists can have at most {MAX_OUTPUTS} entries");
                return Err(Error::new(SqlState::TOO_MANY_COLUMNS, message));
            }
        }
        Ok(sources.into_iter().map(|source| Item { source, bound: None }).collect())
    }

    fn plain_wildcard(&self, options: &WildcardAdditionalOptions) -> Result<Place> {
        let WildcardAdditionalOptions {
            wildcard_token,
            opt_ilike,
            opt_exclude,
            opt_except,
            opt_replace,
            opt_rename,
            opt_alias,
        } = options;
        let place = Place::of(wildcard_token.0.span);
        let narrowed = opt_ilike.is_some() || opt_exclude.is_some() || opt_except.is_some();
        let changed = opt_replace.is_some() || opt_rename.is_some() || opt_alias.is_some();
        self.refuse(&[(narrowed || changed, "modifying *")], &place).map(|()| place)
    }

    fn expand_all(&self, place: Place) -> Result<Vec<ItemSource<'a>>> {
        let depth = self.levels.len() - 1;
        let namespace = &self.levels[depth].namespace;
        if namespace.tables.is_empty() && namespace.columns.is_empty() {
            return Err(self.error(SqlState::SYNTAX_ERROR, "SELECT * with no tables specified is not valid", &place));
        }
        Ok(expand(depth, &namespace.columns, place))
    }

    fn expand_table(&self, name: &ast::ObjectName) -> Result<Vec<ItemSource<'a>>> {
        let (depth, table) = self.find_table(&names::parts(name))?;
        Ok(expand(depth, &table.columns, name.place()))
    }

    pub(super) fn item(&mut self, item: &Item<'a>) -> Result<Expr> {
        match (&item.bound, &item.source) {
            (Some(bound), _) => Ok(bound.clone()),
            (None, ItemSource::Written { expr, .. }) => self.expr(expr),
            (None, ItemSource::Expanded { depth, column, place }) => Ok(self.reference(*depth, column, *place)),
        }
    }

    pub(super) fn item_name(&self, item: &Item) -> String {
        match &item.source {
            ItemSource::Written { alias: Some(alias), .. } => alias.value.clone(),
            ItemSource::Written { expr, alias: None } => self.output_name(expr),
            ItemSource::Expanded { column, .. } => column.name.clone(),
        }
    }
}

fn expand<'a>(depth: usize, columns: &[NamedColumn], place: Place) -> Vec<ItemSource<'a>> {
    columns.iter().map(|column| ItemSource::Expanded { depth, column: column.clone(), place }).collect()
}
