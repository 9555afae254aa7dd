//! Which columns a name can mean.

use std::rc::Rc;

use rustc_hash::FxHashSet;
use sqlparser::ast::Ident;
use tarn_expr::{Column, ColumnId, Expr};
use tarn_types::{Error, Result, SqlState};

use super::Binder;
use super::grouping::Grouping;
use super::names::Matching;
use super::place::Located;
use super::subquery::Attachment;
use crate::parse::Place;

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
        let table =
            table.map(|_| NamedTable { schema: None, name: label, hidden_name: None, columns: columns.clone() });
        Self { tables: table.into_iter().collect(), columns }
    }

    pub fn extend(&mut self, other: Self) {
        self.tables.extend(other.tables);
        self.columns.extend(other.columns);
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

/// The part of a query that is being bound, which decides whether it may call aggregates.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Clause {
    /// The select list, HAVING, ORDER BY or DISTINCT ON, which see groups if the query has any.
    Output,
    AggregateArgument,
    /// Any other, by the name that messages use.
    Input(&'static str),
}

/// The state of one SELECT.
pub(super) struct Level {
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
}

impl Binder<'_> {
    /// Runs `bind` in a new level.
    pub(super) fn in_level<T>(&mut self, clause: Clause, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.levels.push(Level {
            namespace: Namespace::default(),
            hidden: false,
            clause,
            references: Vec::new(),
            attachments: Vec::new(),
            grouping: Grouping::default(),
        });
        let result = bind(self);
        self.levels.pop();
        result
    }

    pub(super) fn level(&mut self) -> &mut Level {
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
        if name.quote_style == Some('\'') {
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
            None if self.find_table(&[name]).is_ok() => return Err(self.unsupported("a whole-row reference", name)),
            None => format!("column \"{}\" does not exist", name.value),
        };
        Err(self.error(SqlState::UNDEFINED_COLUMN, message, start))
    }

    /// The column's name as it is stored, which may differ in case from the reference.
    pub(super) fn column_name(&self, qualifier: &[Ident], name: &Ident) -> Option<&str> {
        self.find_column(qualifier, name).ok().map(|(_, column)| column.name.as_str())
    }

    pub(super) fn column(&mut self, qualifier: &[Ident], name: &Ident) -> Result<Expr> {
        let (depth, column) = self.find_column(qualifier, name)?;
        Ok(self.reference(depth, &column.clone(), qualifier.first().unwrap_or(name).place()))
    }

    /// Refers to a column of the level at `depth`.
    pub(super) fn reference(&mut self, depth: usize, named: &NamedColumn, place: Place) -> Expr {
        let from_subquery = depth + 1 < self.levels.len();
        let level = &mut self.levels[depth];
        level.references.push(named.column.id);
        match level.clause {
            Clause::Output => level.grouping.reference(named, from_subquery, place),
            Clause::AggregateArgument | Clause::Input(_) => Expr::column(&named.column),
        }
    }
}
