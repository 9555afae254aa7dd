//! UPDATE and DELETE.

use std::sync::Arc;

use sqlparser::ast;
use tarn_expr::Expr;
use tarn_types::{Error, Result, SqlState};

use super::assign::{Input, Slot};
use super::target::Target;
use super::{Edits, references};
use crate::bind::attachment::attach;
use crate::bind::join::check_table_names;
use crate::bind::place::{Located, unnested};
use crate::bind::scope::{Clause, Namespace};
use crate::bind::{Binder, filter};
use crate::dml::Removal;
use crate::dml::syntax::Assignment;
use crate::logical::{JoinKind, Plan};

impl<'a> Binder<'a> {
    pub(super) fn update(
        &mut self,
        target: &Target,
        assignments: &'a [Assignment],
        from: &'a [ast::TableWithJoins],
        condition: Option<&'a ast::Expr>,
    ) -> Result<Edits> {
        let removing = self.delete(target, from, condition)?;
        self.level().clause = Clause::Input("UPDATE");
        let new = Some(self.updated_row(target, assignments)?);
        let removal = if from.is_empty() { Removal::EachOnce } else { Removal::FirstMatch };
        let plan = attach(Arc::clone(&removing.plan), self.take_attachments());
        Ok(Edits { plan, new, removal, adds: Expr::boolean(true), ..removing })
    }

    /// Finds the rows to take out, and leaves all the statement's tables in scope.
    pub(super) fn delete(
        &mut self,
        target: &Target,
        using: &'a [ast::TableWithJoins],
        condition: Option<&'a ast::Expr>,
    ) -> Result<Edits> {
        let (mut plan, others) = self.with_other_tables(target, using)?;
        let mut namespace = target.namespace(target.old.clone());
        check_table_names(&namespace, &others)?;
        namespace.extend(others.clone());
        self.level().namespace = namespace;
        if let Some(condition) = condition {
            self.level().clause = Clause::Input("WHERE");
            let condition = self.condition("WHERE", condition)?;
            plan = filter(attach(plan, self.take_attachments()), &condition);
        }
        let removal = match (using, condition) {
            ([], None) => Removal::Everything,
            ([], Some(_)) => Removal::EachOnce,
            _ => Removal::FirstMatch,
        };
        Ok(Edits { plan, removal, has_old: true, new: None, adds: Expr::boolean(false), others })
    }

    /// TRUNCATE reports no count, so it reads rows only to put them in a change data feed.
    pub(super) fn truncate(&mut self, target: &Target) -> Result<Edits> {
        let all = self.delete(target, &[], None)?;
        let is_read = Expr::boolean(target.table.definition.has_change_feed());
        Ok(Edits { plan: filter(Arc::clone(&all.plan), &is_read), ..all })
    }

    fn with_other_tables(
        &mut self,
        target: &Target,
        items: &'a [ast::TableWithJoins],
    ) -> Result<(Arc<Plan>, Namespace)> {
        if items.is_empty() {
            return Ok((target.scan(), Namespace::default()));
        }
        // The target is in sight of LATERAL, so that a reference to it gets the right error.
        self.level().namespace = target.namespace(target.old.clone());
        let plan = self.from(items)?;
        let level = self.level();
        if target.old.iter().any(|(_, column)| level.references.contains(&column.id)) {
            let message = format!("invalid reference to FROM-clause entry for table \"{}\"", target.table.name);
            return Err(Error::new(SqlState::INVALID_COLUMN_REFERENCE, message));
        }
        Ok((Plan::join(JoinKind::Inner, target.scan(), plan, Vec::new()), std::mem::take(&mut level.namespace)))
    }

    pub(super) fn updated_row(&mut self, target: &Target, assignments: &'a [Assignment]) -> Result<Vec<Expr>> {
        let mut row = references(&target.old);
        let mut assigned: Vec<Slot> = Vec::new();
        for assignment in assignments {
            let (assignees, inputs) = match assignment {
                Assignment::One(assignee, given) => (std::slice::from_ref(assignee), vec![given.into()]),
                Assignment::Row(assignees, values) => (&assignees[..], self.inputs(values)?),
                Assignment::Subquery(assignees, ast) => (&assignees[..], self.subquery_inputs(ast)?),
            };
            if assignees.len() != inputs.len() {
                let place = inputs.first().map_or_else(|| assignees[0].name.place(), |first| first.place().back(1));
                let message = "number of columns does not match number of values";
                return Err(self.error(SqlState::SYNTAX_ERROR, message, &place));
            }
            for (assignee, input) in assignees.iter().zip(inputs) {
                let slot = self.slot(target, assignee)?;
                if assigned.iter().any(|earlier| earlier.overlaps(&slot)) {
                    let message = format!("multiple assignments to same column \"{}\"", target.name(slot.column));
                    return Err(Error::new(SqlState::SYNTAX_ERROR, message));
                }
                assigned.push(slot);
                row[slot.column] = self.assign(target, slot, &row[slot.column], input)?;
            }
        }
        Ok(row)
    }

    fn subquery_inputs(&mut self, ast: &'a ast::Expr) -> Result<Vec<Input<'a>>> {
        let ast::Expr::Subquery(query) = unnested(ast) else {
            let message = "source for a multiple-column UPDATE item must be a sub-SELECT or ROW() expression";
            return Err(self.error(SqlState::FEATURE_NOT_SUPPORTED, message, ast));
        };
        Ok(self.row_subquery(query)?.into_iter().map(|expr| Input::Bound(expr, query.place())).collect())
    }
}
