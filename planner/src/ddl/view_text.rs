//! A view's query as text that means today what it meant when the view was made.

use std::convert::Infallible;
use std::ops::{ControlFlow, Range};

use sqlparser::ast::{self, Ident, SelectItem, SetExpr, TableFactor, Visit, Visitor};
use tarn_types::{Binding, Result, ViewDefinition};

use super::quote;
use crate::parse::{Place, stored_query};

/// The names of tables in a query, each with whether it has an alias, and the names of its WITH queries.
#[derive(Default)]
struct Names {
    tables: Vec<(Vec<Ident>, bool)>,
    /// Each with the place from which on it hides a table.
    ctes: Vec<(String, Place)>,
}

impl Visitor for Names {
    type Break = Infallible;

    fn pre_visit_query(&mut self, query: &ast::Query) -> ControlFlow<Infallible> {
        for (with, cte) in query.with.iter().flat_map(|with| with.cte_tables.iter().map(move |cte| (with, cte))) {
            let start = if with.recursive { cte.alias.name.span } else { cte.closing_paren_token.0.span };
            self.ctes.push((cte.alias.name.value.clone(), Place::of(start)));
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<Infallible> {
        if let TableFactor::Table { name, alias, args: None, version, .. } = factor {
            let parts = name.0.iter().filter_map(ast::ObjectNamePart::as_ident).cloned().collect();
            self.tables.push((parts, alias.is_some() || version.is_some()));
        }
        ControlFlow::Continue(())
    }
}

/// The text of the query of the view `name`. `spell` gives the name by which a source is now reached.
pub fn view_text(name: &str, view: &ViewDefinition, spell: impl Fn(&Binding) -> Result<String>) -> Result<String> {
    let (query, mut names) = (stored_query(&view.sql)?, Names::default());
    let _ = query.ast.visit(&mut names);
    let mut edits: Vec<(Range<usize>, String)> = Vec::new();
    for (parts, has_alias) in &names.tables {
        let (Some(first), Some((last, before))) = (parts.first(), parts.split_last()) else { continue };
        let is_cte = |(cte, from): &(String, Place)| *cte == last.value && *from < Place::of(last.span);
        let schema = before.last().map(|schema| &schema.value);
        let is_source = |source: &&Binding| source.schema.as_ref() == schema && source.name == last.value;
        if (schema.is_some() || !names.ctes.iter().any(is_cte))
            && let Some(source) = view.bindings.iter().find(is_source)
            && let Some(range) = query.source.range(Place::of(first.span), Place::of(last.span))
        {
            edits.push((range, reference(source, spell(source)?, *has_alias)));
        }
    }
    edits.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
    let mut text = view.sql.clone();
    edits.into_iter().for_each(|(range, spelled)| text.replace_range(range, &spelled));
    if !has_other_names(&query.ast.body, view) {
        return Ok(text);
    }
    let columns: Vec<_> = view.columns.iter().map(|column| quote(&column.name)).collect();
    Ok(format!("SELECT * FROM ({text}) AS {}({})", quote(name), columns.join(", ")))
}

/// Reads a source under the name, and with the columns, that the query knows.
fn reference(source: &Binding, current: String, has_alias: bool) -> String {
    let known = quote(&source.name);
    let alias = if has_alias { String::new() } else { format!(" {known}") };
    if source.columns.iter().any(|column| column.used && column.current.as_ref() != Some(&column.name)) {
        let columns = source
            .columns
            .iter()
            .filter_map(|column| Some(format!("{} AS {}", quote(column.current.as_ref()?), quote(&column.name))));
        return format!("(SELECT {} FROM {current}){alias}", columns.collect::<Vec<_>>().join(", "));
    }
    if current == known || current.ends_with(&format!(".{known}")) { current } else { current + &alias }
}

/// Whether the select list plainly names a column otherwise than the view does.
fn has_other_names(body: &SetExpr, view: &ViewDefinition) -> bool {
    let items = match body {
        SetExpr::Select(select) => &select.projection,
        SetExpr::SetOperation { left, .. } => return has_other_names(left, view),
        SetExpr::Query(query) => return has_other_names(&query.body, view),
        _ => return false,
    };
    let is_star = |item: &SelectItem| matches!(item, SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..));
    items.iter().take_while(|item| !is_star(item)).zip(&view.columns).any(|(item, column)| {
        let own = match item {
            SelectItem::ExprWithAlias { alias: name, .. } | SelectItem::UnnamedExpr(ast::Expr::Identifier(name)) => {
                Some(name)
            }
            SelectItem::UnnamedExpr(ast::Expr::CompoundIdentifier(parts)) => parts.last(),
            SelectItem::UnnamedExpr(ast::Expr::Function(call)) => call.name.0.last().and_then(|part| part.as_ident()),
            SelectItem::UnnamedExpr(ast::Expr::Value(_) | ast::Expr::BinaryOp { .. }) => {
                return column.name != "?column?";
            }
            _ => None,
        };
        own.is_some_and(|own| !own.value.eq_ignore_ascii_case(&column.name))
    })
}
