//! The table that a statement changes.

use std::cell::OnceCell;
use std::sync::Arc;

use sqlparser::ast::{Ident, ObjectName};
use tarn_expr::{Column, Expr};
use tarn_types::{Privileges, Result, SqlState, Type};

use crate::Table;
use crate::bind::Binder;
use crate::bind::names::{self, positions};
use crate::bind::scope::Namespace;
use crate::logical::Plan;

pub(super) struct Target {
    pub table: Arc<Table>,
    /// Zero for a table that is being created.
    pub oid: u32,
    alias: Option<String>,
    /// The columns of a row before the change.
    pub old: Vec<(String, Column)>,
    pub row_id: Column,
    /// Each column's default, once it has been needed.
    pub defaults: Vec<OnceCell<Expr>>,
}

impl Target {
    pub fn scan(&self) -> Arc<Plan> {
        let columns = self.old.iter().map(|(_, column)| column).chain([&self.row_id]).cloned().zip(0..).collect();
        Arc::new(Plan::Scan { table: Arc::clone(&self.table), columns, filters: Vec::new() })
    }

    /// Gives the table's name, or its alias, to a version of its row.
    pub fn namespace(&self, row: Vec<(String, Column)>) -> Namespace {
        let mut namespace = Namespace::new(Some(self.alias.as_ref().unwrap_or(&self.table.name)), row);
        match self.alias {
            Some(_) => namespace.tables[0].hidden_name = Some(self.table.name.clone()),
            None => namespace.tables[0].schema = Some(self.table.schema.clone()),
        }
        namespace
    }

    pub fn ty(&self, column: usize) -> &Type {
        &self.table.fields[column].ty
    }

    pub fn name(&self, column: usize) -> &str {
        &self.table.fields[column].name
    }
}

impl Binder<'_> {
    /// A WITH query of the same name does not hide the table.
    pub(super) fn named_target(
        &mut self,
        name: &ObjectName,
        alias: Option<&Ident>,
        needs: Privileges,
    ) -> Result<Target> {
        let (oid, table) = self.target_table(name, needs)?;
        Ok(Target { oid, ..self.new_target(table, alias) })
    }

    pub(super) fn target_table(&self, name: &ObjectName, needs: Privileges) -> Result<(u32, Arc<Table>)> {
        let parts = names::parts(name);
        let (schema, table) = self.table_name(&parts)?;
        let found =
            self.environment.catalog.table(schema.map(names::identifier).as_ref(), &names::identifier(table), needs);
        let Some(table) = found.map_err(|error| self.point(error, name))? else {
            let message = format!("relation \"{}\" does not exist", names::dotted(&parts));
            return Err(self.error(SqlState::UNDEFINED_TABLE, message, name));
        };
        Ok(table)
    }

    pub(super) fn new_target(&mut self, table: Arc<Table>, alias: Option<&Ident>) -> Target {
        let old =
            table.fields.iter().map(|field| (field.name.clone(), self.columns.add(&field.name, field.ty.clone())));
        Target {
            oid: 0,
            old: old.collect(),
            row_id: self.columns.add("row_id", Type::Int8),
            alias: alias.map(|alias| alias.value.clone()),
            defaults: vec![OnceCell::new(); table.fields.len()],
            table,
        }
    }

    pub(super) fn target_column(&self, target: &Target, name: &Ident) -> Result<usize> {
        if let [column] = positions(name, target.table.fields.iter().map(|field| field.name.as_str()))[..] {
            return Ok(column);
        }
        let message = format!("column \"{}\" of relation \"{}\" does not exist", name.value, target.table.name);
        let error = self.error(SqlState::UNDEFINED_COLUMN, message, name);
        if name.value == *target.alias.as_ref().unwrap_or(&target.table.name) {
            return Err(error.hint("SET target columns cannot be qualified with the relation name."));
        }
        Err(error)
    }
}
