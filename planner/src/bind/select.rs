//! One SELECT, from its FROM clause to its ORDER BY.

use std::sync::Arc;

use sqlparser::ast::{self, Distinct, SelectItem, SelectItemQualifiedWildcardKind, WildcardAdditionalOptions};
use tarn_expr::Expr;
use tarn_types::{Field, Result, SqlState};

use super::attachment::{Attachment, attach};
use super::budget::check_targets;
use super::order::Ordering;
use super::place::Located;
use super::query::Tail;
use super::row::{Star, star};
use super::scope::{Clause, NamedColumn};
use super::{Binder, Rows, filter, names};
use crate::logical::Plan;
use crate::parse::Place;

/// An entry of the select list, after `*` is expanded.
pub(super) struct Item<'a> {
    source: ItemSource<'a>,
    /// Its position among the keys, and its expression, if GROUP BY has bound it.
    pub key: Option<usize>,
    pub bound: Option<Expr>,
    /// Whether it repeats an earlier item, from which grouping sets can tell it apart.
    pub is_repeat: bool,
}

enum ItemSource<'a> {
    Written {
        expr: &'a ast::Expr,
        alias: Option<&'a ast::Ident>,
    },
    Expanded {
        depth: usize,
        column: NamedColumn,
        place: Place,
    },
    /// One of the fields that `(row).*` stands for.
    Field {
        root: &'a ast::Expr,
        path: &'a [ast::AccessExpr],
        index: usize,
        name: String,
    },
}

impl Located for Item<'_> {
    fn place(&self) -> Place {
        match &self.source {
            ItemSource::Written { expr, .. } | ItemSource::Field { root: expr, .. } => expr.place(),
            ItemSource::Expanded { place, .. } => *place,
        }
    }
}

impl<'a> Item<'a> {
    pub fn written(&self) -> Option<&'a ast::Expr> {
        if let ItemSource::Written { expr, .. } = self.source { Some(expr) } else { None }
    }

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
    pub(super) fn select(&mut self, select: &'a ast::Select, tail: Tail<'a>) -> Result<Rows> {
        self.refuse_other_clauses(select)?;
        self.in_level(Clause::Input("FROM"), |binder| {
            let mut plan = binder.from(&select.from)?;
            if let Some(condition) = &select.selection {
                binder.level().clause = Clause::Input("WHERE");
                let condition = binder.condition("WHERE", condition)?;
                plan = filter(attach(plan, binder.take_attachments()), &condition);
            }
            let rows = binder.output(plan, select, tail.order_by)?;
            binder.limit(rows, tail)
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
            named_window: _,
            qualify: _,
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
        let keys = self.level().memory.len();
        self.define_windows(&select.named_window)?;
        let outputs = self.outputs(&items)?;
        if let Some(condition) = &select.qualify {
            self.qualify(condition, &outputs)?;
        }
        let mut ordering = Ordering::new(outputs);
        self.order_by(order_by, &mut ordering)?;
        let place = Place::of(select.select_token.0.span);
        match &select.distinct {
            None | Some(Distinct::All) => {}
            Some(Distinct::On(exprs)) if exprs.is_empty() => {
                return Err(self.error(SqlState::SYNTAX_ERROR, "DISTINCT ON needs an expression", &place));
            }
            Some(_) if select.projection.is_empty() => {
                return Err(self.error(SqlState::SYNTAX_ERROR, "SELECT DISTINCT needs a select list", &place));
            }
            Some(Distinct::Distinct) => self.distinct(&mut ordering, &place)?,
            Some(Distinct::On(exprs)) => self.distinct_on(exprs, &mut ordering)?,
        }
        let mut for_output = self.take_attachments();
        let level = self.level();
        level.clause = Clause::Groups("HAVING");
        // HAVING is applied before the output's attachments are.
        level.memory.truncate(keys);
        let mut having = select.having.as_ref().map(|having| self.condition("HAVING", having)).transpose()?;
        let mut for_having = self.take_attachments();

        self.level().grouping.explicit |= having.is_some();
        let attached = for_output.iter_mut().chain(&mut for_having).flat_map(Attachment::exprs_mut);
        let mut plan = self.aggregate(input, ordering.exprs_mut().chain(&mut having).chain(attached))?;
        if let Some(having) = having {
            plan = filter(attach(plan, for_having), &having);
        }
        self.attach_and_order(plan, for_output, ordering)
    }

    fn outputs(&mut self, items: &[Item<'a>]) -> Result<Vec<(String, Expr)>> {
        let (mut outputs, mut memory) = (Vec::with_capacity(items.len()), Vec::new());
        let keys = self.level().memory.len();
        for item in items {
            let expr = self.memorable(item.written(), |binder| binder.item(item))?;
            outputs.push((self.item_name(item), expr));
            // Two outputs that are written alike are still evaluated apart.
            memory.extend(self.level().memory.drain(keys..));
        }
        self.level().memory.extend(memory);
        Ok(outputs)
    }

    fn qualify(&mut self, ast: &'a ast::Expr, outputs: &[(String, Expr)]) -> Result<()> {
        self.level().outputs = outputs.to_vec();
        let condition = self.condition("QUALIFY", ast)?;
        let level = self.level();
        level.outputs.clear();
        let is_set = |attachment: &&Attachment| matches!(attachment, Attachment::Set(..));
        let reads = |set: &Attachment| condition.columns().any(|id| set.provided().contains(&id));
        if level.attachments.iter().filter(is_set).any(reads) {
            return Err(self.unsupported("a set-returning function in QUALIFY", ast));
        }
        level.attachments.push(Attachment::Qualify(condition));
        Ok(())
    }

    pub(super) fn items(&mut self, projection: &'a [SelectItem]) -> Result<Vec<Item<'a>>> {
        let mut sources = Vec::with_capacity(projection.len());
        for item in projection {
            match item {
                SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. }
                    if let Some(star) = star(expr) =>
                {
                    sources.extend(self.expand_star(star, expr.place())?);
                }
                SelectItem::UnnamedExpr(expr) => sources.push(ItemSource::Written { expr, alias: None }),
                SelectItem::ExprWithAlias { expr, alias } => {
                    sources.push(ItemSource::Written { expr, alias: Some(alias) });
                }
                SelectItem::Wildcard(options) => {
                    let all = self.expand_all(Place::of(options.wildcard_token.0.span))?;
                    sources.extend(self.narrow(all, options)?);
                }
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(table), options) => {
                    let all = self.expand_star(Star::Table(names::parts(table)), table.place())?;
                    sources.extend(self.narrow(all, options)?);
                }
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::Expr(expr), _)
                | SelectItem::ExprWithAliases { expr, .. } => return Err(self.source.syntax_error(expr.place())),
            }
            check_targets(sources.len())?;
        }
        Ok(sources.into_iter().map(|source| Item { source, key: None, bound: None, is_repeat: false }).collect())
    }

    /// Leaves out the columns of `* EXCEPT (…)`.
    fn narrow(&self, mut all: Vec<ItemSource<'a>>, options: &WildcardAdditionalOptions) -> Result<Vec<ItemSource<'a>>> {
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
        let narrowed = opt_ilike.is_some() || opt_exclude.is_some();
        let changed = opt_replace.is_some() || opt_rename.is_some() || opt_alias.is_some();
        self.refuse(&[(narrowed || changed, "modifying *")], &place)?;
        for name in
            opt_except.iter().flat_map(|list| std::iter::once(&list.first_element).chain(&list.additional_elements))
        {
            let names = all.iter().map(|source| match source {
                ItemSource::Expanded { column, .. } => column.name.as_str(),
                _ => "",
            });
            let (state, problem) = match names::positions(name, names)[..] {
                [position] => {
                    all.remove(position);
                    continue;
                }
                [] => (SqlState::UNDEFINED_COLUMN, "is not among those of *"),
                _ => (SqlState::AMBIGUOUS_COLUMN, "is ambiguous"),
            };
            return Err(self.error(state, format!("column \"{}\" in EXCEPT {problem}", name.value), name));
        }
        Ok(all)
    }

    fn expand_all(&self, place: Place) -> Result<Vec<ItemSource<'a>>> {
        let depth = self.levels.len() - 1;
        let namespace = &self.levels[depth].namespace;
        if namespace.tables.is_empty() && namespace.columns.is_empty() {
            return Err(self.error(SqlState::SYNTAX_ERROR, "SELECT * with no tables specified is not valid", &place));
        }
        Ok(expand(depth, self.listed(&namespace.columns), place))
    }

    fn expand_star(&mut self, star: Star<'a>, place: Place) -> Result<Vec<ItemSource<'a>>> {
        match star {
            Star::Table(name) => {
                let (depth, table) = self.find_table(&name)?;
                Ok(expand(depth, self.listed(&table.columns), place))
            }
            Star::Value(root, path) => {
                let row =
                    self.on_trial(|binder| binder.in_clause(Clause::Output, |binder| binder.access(root, path)))?;
                let fields = Self::record_fields(&row.ty).map_err(|error| self.point(error, &place))?;
                let field =
                    |(index, field): (usize, &Field)| ItemSource::Field { root, path, index, name: field.name.clone() };
                Ok(fields.iter().enumerate().map(field).collect())
            }
        }
    }

    pub(super) fn item(&mut self, item: &Item<'a>) -> Result<Expr> {
        match (&item.bound, &item.source) {
            (Some(bound), _) => Ok(bound.clone()),
            (None, ItemSource::Written { expr, .. }) => self.expr(expr),
            (None, ItemSource::Expanded { depth, column, place }) => Ok(self.reference(*depth, column, *place)),
            (None, ItemSource::Field { root, path, index, .. }) => {
                let row = self.access(root, path)?;
                self.field(row, *index)
            }
        }
    }

    pub(super) fn item_name(&self, item: &Item) -> String {
        match &item.source {
            ItemSource::Written { alias: Some(alias), .. } => alias.value.clone(),
            ItemSource::Written { expr, alias: None } => self.output_name(expr),
            ItemSource::Expanded { column, .. } => column.name.clone(),
            ItemSource::Field { name, .. } => name.clone(),
        }
    }
}

fn expand<'a>(depth: usize, columns: Vec<NamedColumn>, place: Place) -> Vec<ItemSource<'a>> {
    columns.into_iter().map(|column| ItemSource::Expanded { depth, column, place }).collect()
}
