//! Which columns a name can mean.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use sqlparser::ast::{self, Ident};
use tarn_expr::{Column, ColumnId, Expr};
use tarn_types::{Error, Result, SqlState};

use super::Binder;
use super::attachment::Attachment;
use super::grouping::Grouping;
use super::names::{Matching, positions};
use super::place::{Located, unnested};
use super::window::Definition;
use crate::logical::Plan;
use crate::parse::{Place, marker};

#[derive(Clone)]
pub(super) struct NamedColumn {
    /// The name of the FROM item, for messages.
    pub table: Rc<str>,
    pub name: String,
    pub column: Column,
}

/// A FROM item that can qualify a column.
#[derive(Clone)]
pub(super) struct NamedTable {
    /// Present for a stored table without an alias.
    pub schema: Option<String>,
    pub name: Rc<str>,
    /// The name that an alias hides, for hints.
    pub hidden_name: Option<String>,
    pub columns: Vec<NamedColumn>,
    /// The own names of a stored table's columns that an alias renames. Its whole rows keep them.
    pub field_names: Vec<String>,
    /// Whether it is a function whose value is its one column, and not a row.
    pub is_scalar: bool,
    /// The innermost side of an outer join that holds it and may be missing from a row.
    pub outer_side: Option<Arc<Plan>>,
}

/// The names that some FROM items bring into scope.
#[derive(Clone, Default)]
pub(super) struct Namespace {
    pub tables: Vec<NamedTable>,
    /// What `*` and unqualified names see.
    pub columns: Vec<NamedColumn>,
}

impl Namespace {
    pub fn new(table: Option<&str>, columns: Vec<(String, Column)>) -> Self {
        let label: Rc<str> = table.unwrap_or("unnamed_subquery").into();
        let named = |(name, column)| NamedColumn { table: Rc::clone(&label), name, column };
        let columns: Vec<_> = columns.into_iter().map(named).collect();
        let table = table.map(|_| NamedTable {
            schema: None,
            name: label,
            hidden_name: None,
            columns: columns.clone(),
            field_names: Vec::new(),
            is_scalar: false,
            outer_side: None,
        });
        Self { tables: table.into_iter().collect(), columns }
    }

    pub fn extend(&mut self, other: Self) {
        self.tables.extend(other.tables);
        self.columns.extend(other.columns);
    }

    /// Notes that an outer join may give rows without the `side` that these are the names of.
    pub fn may_be_missing(&mut self, side: &Arc<Plan>) {
        for table in &mut self.tables {
            table.outer_side.get_or_insert_with(|| Arc::clone(side));
        }
    }

    pub fn has_column(&self, name: &Ident) -> bool {
        self.columns.iter().any(|column| Matching::IN_ORDER.iter().any(|matching| matching.accepts(name, &column.name)))
    }

    /// Every column that a name can reach.
    pub fn ids(&self) -> FxHashSet<ColumnId> {
        let qualified = self.tables.iter().flat_map(|table| &table.columns);
        self.columns.iter().chain(qualified).map(|named| named.column.id).collect()
    }
}

/// The part of a query that is being bound, which decides what it may call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Clause {
    /// The select list, ORDER BY, DISTINCT ON or QUALIFY, which see groups if the query has any.
    Output,
    /// One that sees groups too, but may call no window or set-returning function, by the name that messages use.
    Groups(&'static str),
    AggregateArgument,
    /// Any other, by the name that messages use.
    Input(&'static str),
}

/// The state of one SELECT.
pub(super) struct Level<'a> {
    /// While FROM is being bound, the items to the left.
    pub namespace: Namespace,
    /// Set while binding a subquery in FROM that is not LATERAL.
    pub hidden: bool,
    pub clause: Clause,
    /// Each reference so far to one of this level's columns, from here or from a subquery.
    pub references: Vec<ColumnId>,
    /// What the expressions bound so far need joined to their input.
    pub attachments: Vec<Attachment>,
    pub grouping: Grouping,
    pub windows: Vec<(&'a str, Definition<'a>)>,
    /// Keys and outputs that have attachments. Binding one again would give other columns, so a later clause that
    /// repeats it is known by its syntax.
    pub memory: Vec<(&'a ast::Expr, Expr)>,
    /// While QUALIFY is bound, the outputs, which it may name.
    pub outputs: Vec<(String, Expr)>,
    pub set_calls: usize,
    pub window_calls: usize,
    /// Where FROM reads the recursive query that this is a term of.
    pub working_table: Option<Place>,
}

impl<'a> Binder<'a> {
    /// Runs `bind` in a new level.
    pub(super) fn in_level<T>(&mut self, clause: Clause, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.levels.push(Level {
            namespace: Namespace::default(),
            hidden: false,
            clause,
            references: Vec::new(),
            attachments: Vec::new(),
            grouping: Grouping::default(),
            windows: Vec::new(),
            memory: Vec::new(),
            outputs: Vec::new(),
            set_calls: 0,
            window_calls: 0,
            working_table: None,
        });
        let result = bind(self);
        self.levels.pop();
        result
    }

    /// Runs `bind` in another clause of the current level.
    pub(super) fn in_clause<T>(&mut self, clause: Clause, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let enclosing = std::mem::replace(&mut self.level().clause, clause);
        let result = bind(self);
        self.level().clause = enclosing;
        result
    }

    /// Runs `bind` only for what it finds out, and forgets the references and attachments that it makes.
    pub(super) fn on_trial<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let counts = |level: &Level| (level.references.len(), level.attachments.len(), level.grouping.loose.len());
        let before: Vec<_> = self.levels.iter().map(counts).collect();
        let result = bind(self);
        for (level, (references, attachments, loose)) in self.levels.iter_mut().zip(before) {
            level.references.truncate(references);
            level.attachments.truncate(attachments);
            level.grouping.loose.truncate(loose);
        }
        result
    }

    /// Runs `bind` on an expression that later clauses may repeat.
    pub(super) fn memorable(
        &mut self,
        ast: Option<&'a ast::Expr>,
        bind: impl FnOnce(&mut Self) -> Result<Expr>,
    ) -> Result<Expr> {
        let before = self.level().attachments.len();
        let expr = bind(self)?;
        let level = self.level();
        if let Some(ast) = ast.filter(|_| level.attachments.len() > before) {
            level.memory.push((unnested(ast), expr.clone()));
        }
        Ok(expr)
    }

    pub(super) fn remembered(&mut self, ast: &ast::Expr) -> Option<Expr> {
        let level = self.level();
        let is_in_reach = matches!(level.clause, Clause::Output | Clause::Groups(_) | Clause::Input("GROUP BY"));
        let (earlier, expr) = level.memory.iter().find(|(earlier, _)| is_in_reach && *earlier == ast)?.clone();
        if let (ast::Expr::Subquery(earlier), ast::Expr::Subquery(query)) = (earlier, ast)
            && let Some(name) = self.subquery_names.get(&earlier.place()).cloned()
        {
            self.subquery_names.insert(query.place(), name);
        }
        Some(expr)
    }

    /// The columns that `*` stands for.
    pub(super) fn listed(&self, columns: &[NamedColumn]) -> Vec<NamedColumn> {
        columns.iter().filter(|named| !self.unlisted.contains(&named.column.id)).cloned().collect()
    }

    pub(super) fn level(&mut self) -> &mut Level<'a> {
        self.levels.last_mut().expect("expressions and FROM items are bound inside a level")
    }

    /// How many references there have been to the columns of all open levels.
    pub(super) fn reference_count(&self) -> usize {
        self.levels.iter().map(|level| level.references.len()).sum()
    }

    /// The namespaces in sight with their levels, innermost first, once for each way of matching.
    fn searches(&self) -> impl Iterator<Item = (Matching, usize, &Namespace)> {
        Matching::IN_ORDER.into_iter().flat_map(|matching| {
            let visible = self.levels.iter().enumerate().rev().filter(|(_, level)| !level.hidden);
            visible.map(move |(depth, level)| (matching, depth, &level.namespace))
        })
    }

    pub(super) fn find_table(&self, qualifier: &[&Ident]) -> Result<(usize, &NamedTable)> {
        let (schema, name) = self.table_name(qualifier)?;
        for (matching, depth, namespace) in self.searches() {
            let in_schema = |table: &NamedTable| {
                schema.is_none_or(|schema| table.schema.as_ref().is_some_and(|own| matching.accepts(schema, own)))
            };
            let mut found = namespace.tables.iter().filter(|t| matching.accepts(name, &t.name) && in_schema(t));
            match (found.next(), found.next()) {
                (Some(table), None) => return Ok((depth, table)),
                (Some(_), Some(_)) => {
                    let message = format!("table reference \"{}\" is ambiguous", name.value);
                    return Err(self.error(SqlState::AMBIGUOUS_ALIAS, message, qualifier[0]));
                }
                (None, _) => {}
            }
        }
        Err(self.point(self.missing_table(&name.value), qualifier[0]))
    }

    fn missing_table(&self, name: &str) -> Error {
        let error = |problem| Error::new(SqlState::UNDEFINED_TABLE, format!("{problem} for table \"{name}\""));
        let tables = || self.levels.iter().flat_map(|level| level.namespace.tables.iter().map(move |t| (level, t)));
        if let Some((_, aliased)) = tables().find(|(_, table)| table.hidden_name.as_deref() == Some(name)) {
            error("invalid reference to FROM-clause entry")
                .hint(format!("Perhaps you meant to reference the table alias \"{}\".", aliased.name))
        } else if tables().any(|(level, table)| level.hidden && *table.name == *name) {
            error("invalid reference to FROM-clause entry")
                .hint("To reference that table, you must mark this subquery with LATERAL.")
        } else {
            error("missing FROM-clause entry")
        }
    }

    fn find_column(&self, qualifier: &[Ident], name: &Ident) -> Result<(usize, &NamedColumn)> {
        if name.quote_style == Some('\'') || marker::of(name).is_some() {
            return Err(self.source.syntax_error(name.place()));
        }
        let start = qualifier.first().unwrap_or(name);
        let searches: Vec<_> = if qualifier.is_empty() {
            self.searches().map(|(matching, depth, namespace)| (matching, depth, &namespace.columns)).collect()
        } else {
            let (depth, table) = self.find_table(&qualifier.iter().collect::<Vec<_>>())?;
            Matching::IN_ORDER.map(|matching| (matching, depth, &table.columns)).into()
        };
        for (matching, depth, columns) in searches {
            let mut found = columns.iter().filter(|column| matching.accepts(name, &column.name));
            match (found.next(), found.next()) {
                (Some(column), None) => return Ok((depth, column)),
                (Some(_), Some(_)) => {
                    let message = format!("column reference \"{}\" is ambiguous", name.value);
                    return Err(self.error(SqlState::AMBIGUOUS_COLUMN, message, start));
                }
                (None, _) => {}
            }
        }
        let message = match qualifier.last() {
            Some(table) => format!("column {}.{} does not exist", table.value, name.value),
            None => format!("column \"{}\" does not exist", name.value),
        };
        Err(self.error(SqlState::UNDEFINED_COLUMN, message, start))
    }

    /// The column's name as it is stored, which may differ in case from the reference.
    pub(super) fn column_name(&self, qualifier: &[Ident], name: &Ident) -> Option<&str> {
        self.find_column(qualifier, name).ok().map(|(_, column)| column.name.as_str())
    }

    pub(super) fn column(&mut self, qualifier: &[Ident], name: &Ident) -> Result<Expr> {
        let missing = match self.find_column(qualifier, name) {
            Ok((depth, column)) => {
                return Ok(self.reference(depth, &column.clone(), qualifier.first().unwrap_or(name).place()));
            }
            Err(error) if error.state == SqlState::UNDEFINED_COLUMN && qualifier.is_empty() => error,
            Err(error) if error.state == SqlState::UNDEFINED_COLUMN => {
                // `t.f` is also the call `f(t)`.
                let row = self.whole_row(&qualifier.iter().collect::<Vec<_>>());
                return row.and_then(|row| self.scalar(&name.value, vec![row])).map_err(|_| error);
            }
            Err(error) => return Err(error),
        };
        let level = self.level();
        let outputs = if level.clause == Clause::Output { &level.outputs[..] } else { &[] };
        match positions(name, outputs.iter().map(|(name, _)| name.as_str()))[..] {
            [position] => Ok(outputs[position].1.clone()),
            _ if self.find_table(&[name]).is_ok() => self.whole_row(&[name]),
            _ => Err(missing),
        }
    }

    /// Refers to a column of the level at `depth`.
    pub(super) fn reference(&mut self, depth: usize, named: &NamedColumn, place: Place) -> Expr {
        let from_subquery = depth + 1 < self.levels.len();
        let level = &mut self.levels[depth];
        level.references.push(named.column.id);
        match level.clause {
            Clause::Output | Clause::Groups(_) => level.grouping.reference(named, from_subquery, place),
            Clause::AggregateArgument | Clause::Input(_) => Expr::column(&named.column),
        }
    }
}
