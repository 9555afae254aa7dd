//! INSERT.

use std::sync::Arc;

use sqlparser::ast;
use tarn_expr::Expr;
use tarn_types::{Batch, Result, SqlState};

use super::assign::{Input, Slot};
use super::target::Target;
use super::{Edits, null};
use crate::bind::attachment::{Attachment, attach};
use crate::bind::place::{Located, output_place};
use crate::bind::scope::Clause;
use crate::bind::{Binder, Rows};
use crate::dml::syntax::{Assignee, Given, NewRows};
use crate::parse::Place;

/// The columns of a row that have been given values.
type Partial = Vec<Option<Expr>>;

/// The rows of VALUES that have been bound.
#[derive(Default)]
pub(super) struct RowList {
    /// The values of the first rows of a long list.
    pub batches: Vec<Batch>,
    /// The other rows, and what each needs attached.
    pub rows: Vec<Vec<Expr>>,
    pub attachments: Vec<Vec<Attachment>>,
    last: Partial,
    width: Option<usize>,
}

impl<'a> Binder<'a> {
    pub(super) fn insert(&mut self, target: &Target, columns: &'a [Assignee], rows: &'a NewRows) -> Result<Edits> {
        self.level().clause = Clause::Input("VALUES");
        let slots = self.listed_slots(target, columns)?;
        match rows {
            NewRows::Values(rows) => {
                let mut list = RowList::default();
                self.list_rows(target, &slots, rows, &mut list)?;
                self.insert_list(target, list)
            }
            NewRows::Long(place) => {
                let list = self.long_list(target, &slots, *place)?;
                self.insert_list(target, list)
            }
            NewRows::Query(query) => {
                let rows = self.query(query)?;
                self.insert_query(target, &slots, rows, Some(query))
            }
        }
    }

    pub(super) fn insert_query(
        &mut self,
        target: &Target,
        slots: &[Slot<'a>],
        Rows { plan, outputs }: Rows,
        ast: Option<&ast::Query>,
    ) -> Result<Edits> {
        let place = |index| ast.map_or(Place::END, |query| output_place(&query.body, index));
        let inputs = outputs.into_iter().enumerate().map(|(index, (_, expr))| Input::Bound(expr, place(index)));
        let new = self.new_row(target, slots, inputs.collect())?;
        Ok(Edits::inserting(attach(plan, self.take_attachments()), new))
    }

    /// Adds `written` to the rows so far.
    pub(super) fn list_rows(
        &mut self,
        target: &Target,
        slots: &[Slot<'a>],
        written: &'a [Vec<Given>],
        list: &mut RowList,
    ) -> Result<()> {
        for row in written {
            let inputs = self.inputs(row)?;
            if inputs.len() != *list.width.get_or_insert(inputs.len()) {
                let place = inputs.first().map_or(Place::END, Located::place);
                return Err(self.error(SqlState::SYNTAX_ERROR, "VALUES lists must all be the same length", &place));
            }
            list.last = self.partial_row(target, slots, inputs)?;
            list.rows.push(list.last.iter().flatten().cloned().collect());
            list.attachments.push(self.take_attachments());
        }
        Ok(())
    }

    fn insert_list(&mut self, target: &Target, list: RowList) -> Result<Edits> {
        let RowList { batches, rows, attachments, last: mut given, .. } = list;
        // Every row gives the same columns. The others get their defaults afterwards, for all rows at once.
        let mut columns = Vec::new();
        for (expr, field) in given.iter_mut().zip(&target.table.fields) {
            if let Some(expr) = expr {
                let column = self.columns.add(&field.name, field.ty.clone());
                *expr = Expr::column(&column);
                columns.push(column);
            }
        }
        let plan = match batches.is_empty() {
            true => self.rows_of_values(columns, rows, attachments),
            false => self.batches_then_rows(columns, batches, rows, attachments),
        };
        Ok(Edits::inserting(Arc::new(plan), self.with_defaults(target, given)?))
    }

    pub(super) fn listed_slots(&self, target: &Target, columns: &'a [Assignee]) -> Result<Vec<Slot<'a>>> {
        let mut slots: Vec<Slot> = Vec::with_capacity(columns.len());
        for assignee in columns {
            let slot = self.slot(target, assignee)?;
            if slots.iter().any(|earlier| earlier.overlaps(&slot)) {
                let message = format!("column \"{}\" specified more than once", target.name(slot.column));
                return Err(self.error(SqlState::DUPLICATE_COLUMN, message, &slot.place));
            }
            slots.push(slot);
        }
        Ok(slots)
    }

    /// A row with the `inputs` in the `listed` slots, or without a list, in its leading columns.
    pub(super) fn new_row(
        &mut self,
        target: &Target,
        listed: &[Slot<'a>],
        inputs: Vec<Input<'a>>,
    ) -> Result<Vec<Expr>> {
        let given = self.partial_row(target, listed, inputs)?;
        self.with_defaults(target, given)
    }

    fn partial_row(&mut self, target: &Target, listed: &[Slot<'a>], inputs: Vec<Input<'a>>) -> Result<Partial> {
        let width = target.old.len();
        if let Some(extra) = inputs.get(if listed.is_empty() { width } else { listed.len() }) {
            return Err(self.error(SqlState::SYNTAX_ERROR, "INSERT has more expressions than target columns", extra));
        }
        if let Some(extra) = listed.get(inputs.len()) {
            let message = "INSERT has more target columns than expressions";
            return Err(self.error(SqlState::SYNTAX_ERROR, message, &extra.place));
        }
        let mut row = vec![None; width];
        for (index, input) in inputs.into_iter().enumerate() {
            let slot = listed.get(index).copied().unwrap_or(Slot::whole(index));
            let current = row[slot.column].take().unwrap_or_else(|| null(target.ty(slot.column)));
            row[slot.column] = Some(self.assign(target, slot, &current, input)?);
        }
        Ok(row)
    }

    fn with_defaults(&mut self, target: &Target, row: Partial) -> Result<Vec<Expr>> {
        let columns = row.into_iter().enumerate();
        columns.map(|(column, given)| given.map_or_else(|| self.default(target, column), Ok)).collect()
    }
}
