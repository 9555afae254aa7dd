//! The rows of a long INSERT. Each piece of the text is parsed, bound and evaluated to a batch before the next is read.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use tarn_expr::{Column, Expr, evaluate_constant};
use tarn_types::{Batch, Error, FlatBuilder, Result, SqlState};

use super::assign::Slot;
use super::insert::RowList;
use super::target::Target;
use crate::bind::Binder;
use crate::bind::attachment::Attachment;
use crate::bind::parameters::Parameters;
use crate::bind::scope::Clause;
use crate::dml::Listed;
use crate::logical::{Plan, SharedId};
use crate::parse::{Place, pieces, written_rows};

/// The most values that stay expressions, as all do from the first volatile one on.
const MAX_EXPRESSIONS: usize = 4_000_000;

impl Binder<'_> {
    pub(super) fn long_list(&mut self, target: &Target, slots: &[Slot], place: Place) -> Result<RowList> {
        let (start, text) = (self.source.offset(place), self.source.spelling(place).unwrap_or_default());
        // The rows have no parameters, so they add nothing to a description.
        let most = if matches!(self.parameters, Parameters::Describing { .. }) { 1 } else { usize::MAX };
        let (mut list, mut is_constant) = (RowList::default(), true);
        for piece in pieces(text).take(most) {
            self.list_piece(target, slots, &text[piece.clone()], &mut list).map_err(|error| match error.position {
                Some(position) => error.without_position().at(start + piece.start + position),
                None => error,
            })?;
            match if is_constant { self.evaluate(&list)? } else { None } {
                Some(batch) => {
                    list.batches.push(batch);
                    (list.rows, list.attachments) = Default::default();
                }
                None if list.rows.len() * list.rows[0].len() > MAX_EXPRESSIONS => return Err(too_many_expressions()),
                None => is_constant = false,
            }
        }
        Ok(list)
    }

    fn list_piece(&mut self, target: &Target, slots: &[Slot], text: &str, list: &mut RowList) -> Result<()> {
        let (source, written) = written_rows(text)?;
        let mut inner = Binder::new(&source, &self.environment, Parameters::Given(&[]), FxHashSet::default());
        (inner.columns, inner.budget.joins) = (std::mem::take(&mut self.columns), self.budget.joins);
        let outcome = inner.in_level(Clause::Input("VALUES"), |inner| inner.list_rows(target, slots, &written, list));
        (self.columns, self.budget.joins) = (inner.columns, inner.budget.joins);
        outcome
    }

    /// The values of the rows, unless some must be left for the engine.
    fn evaluate(&self, RowList { rows, attachments, .. }: &RowList) -> Result<Option<Batch>> {
        if attachments.iter().any(|needed| !needed.is_empty()) || rows.iter().flatten().any(Expr::is_volatile) {
            return Ok(None);
        }
        let columns = rows[0].iter().enumerate().map(|(index, first)| {
            let mut values = FlatBuilder::with_capacity(first.ty.narrowest(), rows.len());
            for row in rows {
                values.push(&evaluate_constant(&row[index], self.environment.context)?);
            }
            Ok(values.finish().into())
        });
        Ok(Some(Batch::new(columns.collect::<Result<_>>()?, rows.len())))
    }

    /// The plan that reads the `batches`, which are handed to the engine with it, and then the `rows`.
    pub(super) fn batches_then_rows(
        &mut self,
        columns: Vec<Column>,
        batches: Vec<Batch>,
        rows: Vec<Vec<Expr>>,
        attachments: Vec<Vec<Attachment>>,
    ) -> Plan {
        let mut copies = || -> Vec<Column> {
            let copy = |column: &Column| self.columns.add(self.columns.name(column.id).to_owned(), column.ty.clone());
            columns.iter().map(copy).collect()
        };
        let (id, given, first, rest) = (SharedId::given(0), copies(), copies(), copies());
        let reads = first.iter().cloned().zip(given.iter().map(|column| column.id)).collect();
        self.nesting.listed = Some(Listed { id, columns: given, batches });
        let others = self.rows_of_values(rest.clone(), rows, attachments);
        let inputs = vec![(Arc::new(Plan::Shared { id, columns: reads }), first), (Arc::new(others), rest)];
        Plan::Append { columns, inputs }
    }
}

fn too_many_expressions() -> Error {
    Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "VALUES list is too long")
        .detail(format!("A list that calls a volatile function may have {MAX_EXPRESSIONS} values."))
        .hint("Send it in several parts, or load the values with COPY.")
}
