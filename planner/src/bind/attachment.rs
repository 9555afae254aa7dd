//! The parts of an expression that are plan nodes: subqueries, window functions and set-returning functions.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use tarn_expr::{Column, ColumnId, Expr, SortKey, TableCall, WindowCall};

use crate::logical::{JoinKind, Plan};

/// Something that must be put on an expression's input, to provide a column that the expression reads.
pub(super) enum Attachment {
    Subquery {
        kind: JoinKind,
        plan: Arc<Plan>,
        /// The columns of the enclosing level that the plan refers to.
        references: Vec<ColumnId>,
        /// The rows that reach the subquery, where not all do.
        guard: Option<Expr>,
    },
    /// A volatile value that is used more than once.
    Value(Column, Expr),
    Window(Window),
    /// The condition of QUALIFY, which waits for every window.
    Qualify(Expr),
    Set(Vec<Column>, TableCall),
}

/// All the calls over one window.
pub(super) struct Window {
    pub partition: Vec<Expr>,
    pub order: Vec<SortKey>,
    pub calls: Vec<(Column, WindowCall)>,
}

/// When an attachment may be put on.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// As soon as what it reads is there.
    Any,
    Windows,
    Qualify,
    Sets,
}

impl Attachment {
    fn stage(&self) -> Stage {
        match self {
            Self::Subquery { .. } | Self::Value(..) => Stage::Any,
            Self::Window(_) => Stage::Windows,
            Self::Qualify(_) => Stage::Qualify,
            Self::Set(..) => Stage::Sets,
        }
    }

    /// The expressions that belong to the enclosing level.
    pub fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Self::Subquery { kind: JoinKind::Mark { test, .. }, guard, .. } => test.iter_mut().chain(guard).collect(),
            Self::Subquery { guard, .. } => guard.iter_mut().collect(),
            Self::Value(_, expr) | Self::Qualify(expr) => vec![expr],
            Self::Window(Window { partition, order, calls }) => {
                let keys = partition.iter_mut().chain(order.iter_mut().map(|key| &mut key.expr));
                keys.chain(calls.iter_mut().flat_map(|(_, call)| call.exprs_mut())).collect()
            }
            Self::Set(_, call) => call.args.iter_mut().collect(),
        }
    }

    pub fn reads_any(&mut self, columns: &FxHashSet<ColumnId>) -> bool {
        matches!(self, Self::Subquery { references, .. } if references.iter().any(|id| columns.contains(id)))
            || self.exprs_mut().iter().flat_map(|expr| expr.columns()).any(|id| columns.contains(&id))
    }

    pub fn provided(&self) -> FxHashSet<ColumnId> {
        match self {
            Self::Subquery { kind: JoinKind::Mark { column, .. }, .. } | Self::Value(column, _) => {
                FxHashSet::from_iter([column.id])
            }
            Self::Subquery { plan, .. } => plan.column_ids(),
            Self::Window(window) => window.calls.iter().map(|(column, _)| column.id).collect(),
            Self::Qualify(_) => FxHashSet::default(),
            Self::Set(columns, _) => columns.iter().map(|column| column.id).collect(),
        }
    }

    fn put_on(self, input: Arc<Plan>) -> Arc<Plan> {
        Arc::new(match self {
            Self::Subquery { kind, plan, guard, .. } => {
                Plan::Join { kind, left: input, right: plan, conjuncts: guard.into_iter().collect(), dependent: true }
            }
            Self::Value(column, expr) => Plan::Compute { input, exprs: vec![(column, expr)] },
            Self::Window(Window { partition, order, calls }) => Plan::Window { input, partition, order, calls },
            Self::Qualify(condition) => Plan::Filter { input, conjuncts: condition.conjuncts().to_vec() },
            Self::Set(columns, call) => Plan::Unnest { input, calls: vec![(columns, call)], ordinality: None },
        })
    }
}

/// The columns of set-returning functions, and of the attachments that read those.
pub(super) fn from_sets(attachments: &mut [Attachment]) -> FxHashSet<ColumnId> {
    let mut columns = FxHashSet::default();
    for attachment in attachments {
        if attachment.stage() == Stage::Sets || (!columns.is_empty() && attachment.reads_any(&columns)) {
            columns.extend(attachment.provided());
        }
    }
    columns
}

/// Takes out what windows read, directly or not, if a set-returning function is among that.
fn take_sets_below_windows(pending: &mut Vec<Attachment>) -> Vec<Attachment> {
    let repeating = from_sets(pending);
    if !pending.iter_mut().any(|it| it.stage() == Stage::Windows && it.reads_any(&repeating)) {
        return Vec::new();
    }
    let mut is_reader: Vec<bool> = pending.iter().map(|it| it.stage() == Stage::Windows).collect();
    for index in (0..pending.len()).rev() {
        let provided = pending[index].provided();
        let mut readers = pending.iter_mut().zip(&is_reader).filter(|(_, is_reader)| **is_reader);
        let is_read = readers.any(|(reader, _)| reader.reads_any(&provided));
        is_reader[index] |= is_read;
    }
    let mut is_reader = is_reader.into_iter();
    pending.extract_if(.., |it| is_reader.next() == Some(true) && it.stage() != Stage::Windows).collect()
}

/// Puts the attachments on `input`, each after those that it reads.
///
/// Windows see every row, so they come before QUALIFY removes any and set-returning functions repeat any, unless
/// those are their keys. Of those functions, all that are nested equally deep run side by side.
pub(super) fn attach(mut input: Arc<Plan>, mut pending: Vec<Attachment>) -> Arc<Plan> {
    let below_windows = take_sets_below_windows(&mut pending);
    if !below_windows.is_empty() {
        input = attach(input, below_windows);
    }
    let mut missing: FxHashSet<ColumnId> = pending.iter().flat_map(Attachment::provided).collect();
    for stage in [Stage::Windows, Stage::Qualify].into_iter().chain(std::iter::repeat(Stage::Sets)) {
        let mut calls = Vec::new();
        for turn in [Stage::Any, stage] {
            for mut attachment in std::mem::take(&mut pending) {
                if attachment.stage() != turn || attachment.reads_any(&missing) {
                    pending.push(attachment);
                } else if let Attachment::Set(columns, call) = attachment {
                    calls.push((columns, call));
                } else {
                    attachment.provided().iter().for_each(|id| _ = missing.remove(id));
                    input = attachment.put_on(input);
                }
            }
        }
        if !calls.is_empty() {
            calls.iter().flat_map(|(columns, _)| columns).for_each(|column| _ = missing.remove(&column.id));
            input = Arc::new(Plan::Unnest { input, calls, ordinality: None });
        } else if stage == Stage::Sets {
            break;
        }
    }
    input
}
