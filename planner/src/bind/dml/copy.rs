//! COPY FROM: an INSERT of rows that arrive while it runs.

use std::sync::Arc;

use sqlparser::ast;
use tarn_expr::{Column, Expr};
use tarn_types::{Result, SqlState, Type};

use super::target::Target;
use super::{Edits, case, references};
use crate::bind::scope::Clause;
use crate::bind::{Binder, Table, filter};
use crate::copy::Input;
use crate::dml::Change;
use crate::dml::syntax::Assignee;
use crate::logical::{Plan, SharedId};

impl<'a> Binder<'a> {
    pub(super) fn copy(
        &mut self,
        target: &Target,
        listed: &'a [Assignee],
        has_defaults: bool,
        condition: Option<&'a ast::Expr>,
    ) -> Result<Change> {
        let table = &target.table;
        let copied: Vec<usize> = match listed {
            [] => (0..table.fields.len()).collect(),
            _ => self.listed_slots(target, listed)?.iter().map(|slot| slot.column).collect(),
        };
        let fields: Vec<_> = copied.iter().map(|&column| table.fields[column].clone()).collect();
        let flags = fields.iter().filter(|_| has_defaults).map(|_| ("is_default", Type::Bool));
        let named = fields.iter().map(|field| (field.name.as_str(), field.ty.clone())).chain(flags);
        let read: Vec<Column> =
            named.chain([("line", Type::Int8)]).map(|(name, ty)| self.columns.add(name, ty)).collect();
        let fed: Vec<Column> = read.iter().map(|column| self.columns.add("fed", column.ty.clone())).collect();

        let value = |column: usize| match copied.iter().position(|&copied| copied == column) {
            None => self.default(target, column),
            Some(index) if has_defaults => {
                let is_default = Expr::column(&read[copied.len() + index]);
                Ok(case([(is_default, self.default(target, column)?)], Expr::column(&read[index])))
            }
            Some(index) => Ok(Expr::column(&read[index])),
        };
        let row = table.fields.iter().enumerate().map(|(column, field)| Ok((field.name.clone(), value(column)?)));
        let row = row.collect::<Result<_>>()?;
        let columns = read.iter().cloned().zip(fed.iter().map(|column| column.id)).collect();
        let Table { mut plan, columns: row } = self.compute(Arc::new(Plan::Shared { id: SharedId::FED, columns }), row);
        let new = references(&row);
        if let Some(ast) = condition {
            self.level().namespace = target.namespace(row);
            self.level().clause = Clause::Input("COPY FROM WHERE conditions");
            plan = filter(plan, &self.condition("WHERE", ast)?);
            if !self.take_attachments().is_empty() {
                let message = "cannot use subquery in COPY FROM WHERE condition";
                return Err(self.error(SqlState::FEATURE_NOT_SUPPORTED, message, ast));
            }
        }

        let mut change = self.conclude(target, Edits::inserting(plan, new), None)?;
        change.query.output.extend(read.last().map(|line| ("line".to_owned(), line.clone())));
        let has_default = copied.iter().map(|&column| table.definition.columns[column].default.is_some()).collect();
        change.layout.input = Some(Arc::new(Input { table: table.name.clone(), fields, has_default, columns: fed }));
        Ok(change)
    }
}
