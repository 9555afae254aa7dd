//! From a statement that changes rows to the query that gives its changes. [`Layout`] describes that query's columns.

mod assign;
mod copy;
mod insert;
mod long_list;
mod merge;
mod returning;
mod steps;
mod stored;
mod target;
mod update;

use std::sync::Arc;

use rustc_hash::FxHashSet;
use tarn_expr::{Column, Expr, ExprKind};
use tarn_types::{Privileges, Result, Type, Value};

use self::assign::Slot;
pub(super) use self::steps::Nesting;
use self::target::Target;
use super::parameters::Parameters;
use super::scope::{Clause, Namespace};
use super::{Binder, Rows, Table};
use crate::Environment;
use crate::dml::syntax::{Body, Statement};
use crate::dml::{Change, ChangeText, Layout, Removal, Steps, Verb};
use crate::logical::{Plan, Query};
use crate::parse::Source;

/// Finds the types of a statement's parameters. Its steps tell the columns of its rows, but cannot be run.
pub fn describe(text: &ChangeText, environment: &Environment, declared: &[Type]) -> Result<(Vec<Type>, Steps)> {
    let mut binder = Binder::new(&text.source, environment, Parameters::describing(declared), FxHashSet::default());
    let steps = binder.script(&text.ast)?;
    Ok((binder.parameters.into_types()?, steps))
}

/// Binds a statement, with its parameters as literals. The calling thread needs a stack of [`crate::STACK_SIZE`].
pub fn bind(text: &ChangeText, environment: &Environment, parameters: &[(Type, Value)]) -> Result<Steps> {
    let (_, steps) = Binder::settled(&text.source, environment, parameters, |it| it.script(&text.ast))?;
    steps::check_separable(&text.ast, &steps).map(|()| steps)
}

/// Binds the insertion of a query's rows into `table`, with the casts and constraints of an INSERT.
pub fn bind_insertion(table: Arc<crate::Table>, query: Query, environment: &Environment) -> Result<Change> {
    bind_load(table, query, &[], environment)
}

/// The same into some `columns`, with the casts of COPY INTO.
pub fn bind_load(
    table: Arc<crate::Table>,
    query: Query,
    columns: &[usize],
    environment: &Environment,
) -> Result<Change> {
    let source = Source::default();
    let mut binder = Binder::new(&source, environment, Parameters::Given(&[]), FxHashSet::default());
    binder.columns = query.columns;
    let target = binder.new_target(table, None);
    let mut rows: Rows = Table { plan: query.plan, columns: query.output }.into();
    binder.in_level(Clause::Input("VALUES"), |binder| {
        for ((_, value), ty) in rows.outputs.iter_mut().zip(columns.iter().map(|&column| target.ty(column))) {
            *value = binder.loaded_as(value.clone(), ty)?;
        }
        let slots: Vec<_> = columns.iter().copied().map(Slot::whole).collect();
        let edits = binder.insert_query(&target, &slots, rows, None)?;
        binder.conclude(&target, edits, None)
    })
}

/// What a statement does with each row of a plan.
struct Edits {
    plan: Arc<Plan>,
    removal: Removal,
    /// Whether the plan reads the target's rows.
    has_old: bool,
    /// The row to add, if the statement ever adds one.
    new: Option<Vec<Expr>>,
    /// Whether this row of the plan adds one.
    adds: Expr,
    /// The statement's other tables.
    others: Namespace,
}

impl Edits {
    fn inserting(plan: Arc<Plan>, new: Vec<Expr>) -> Self {
        let (adds, others) = (Expr::boolean(true), Namespace::default());
        Self { plan, removal: Removal::Nothing, has_old: false, new: Some(new), adds, others }
    }

    /// Whether the target's values decide anything, beyond staying as they are.
    fn reads(&self, target: &Target) -> bool {
        let new = self.new.iter().flatten().zip(references(&target.old));
        let assigned = new.filter(|(new, old)| *new != old).flat_map(|(new, _)| new.columns());
        let mut read = self.plan.walk().flat_map(Plan::referenced).chain(assigned);
        self.has_old && read.any(|id| target.old.iter().any(|(_, column)| column.id == id))
    }
}

impl<'a> Binder<'a> {
    fn change(&mut self, statement: &'a Statement) -> Result<Change> {
        self.with_ctes(statement.with.as_ref(), |binder| {
            let target = binder.named_target(&statement.table, statement.alias.as_ref(), statement.body.needs())?;
            binder.in_level(Clause::Input("FROM"), |binder| {
                let edits = match &statement.body {
                    Body::Insert { columns, rows } => binder.insert(&target, columns, rows)?,
                    Body::Update { assignments, from, condition } => {
                        binder.update(&target, assignments, from, condition.as_ref())?
                    }
                    Body::Delete { using, condition } => binder.delete(&target, using, condition.as_ref())?,
                    Body::Copy { columns, has_defaults, condition } => {
                        return binder.copy(&target, columns, *has_defaults, condition.as_deref());
                    }
                    Body::Truncate => binder.truncate(&target)?,
                    Body::Merge { source, on, clauses } => binder.merge(&target, source, on, clauses)?,
                };
                let shows_rows = match binder.target_table(&statement.table, Privileges::SELECT) {
                    Err(error) if statement.returning.is_some() || edits.reads(&target) => return Err(error),
                    readable => readable.is_ok(),
                };
                let mut change = binder.conclude(&target, edits, Some(statement))?;
                change.layout.shows_rows = shows_rows;
                Ok(change)
            })
        })
    }

    /// Adds the constraints and RETURNING, and lays out the query's columns.
    fn conclude(&mut self, target: &Target, mut edits: Edits, statement: Option<&'a Statement>) -> Result<Change> {
        let names = target.table.fields.iter().map(|field| field.name.clone());
        let new = edits.new.take().into_iter().flatten().zip(&target.table.definition.columns);
        let new = new.map(|(value, column)| self.limit_precision(value, column.precision.as_ref()));
        let new = new.collect::<Result<Vec<_>>>()?;
        let Table { plan, columns: new } = self.compute(Arc::clone(&edits.plan), names.zip(new).collect());
        edits.plan = plan;
        let (violation, violations) = self.constraints(target, &new, &edits.adds)?;
        let row_id = match edits.removal {
            Removal::Nothing | Removal::Everything => null(&Type::Int8),
            Removal::EachOnce | Removal::FirstMatch | Removal::OnlyMatch => Expr::column(&target.row_id),
        };
        let controls = [("row_id", row_id), ("adds", edits.adds.clone()), ("violation", violation)];
        let mut outputs: Vec<_> = controls.map(|(name, expr)| (name.to_owned(), expr)).into();
        let old = if target.table.definition.has_change_feed() && edits.removal != Removal::Nothing {
            &target.old[..]
        } else {
            &[]
        };
        outputs.extend(new.iter().chain(old).map(|(name, column)| (name.clone(), Expr::column(column))));
        let layout = Layout {
            removal: edits.removal,
            new_width: new.len(),
            old_width: old.len(),
            violations,
            shows_rows: true,
            input: None,
        };

        let mut plan = Arc::clone(&edits.plan);
        let verb = statement.map_or(Verb::Insert, |statement| statement.body.verb());
        if let Some(returning) = statement.and_then(|statement| statement.returning.as_ref()) {
            let returned = self.returning(target, edits, new, returning, verb == Verb::Merge)?;
            plan = returned.plan;
            outputs.extend(returned.outputs);
        }
        self.merge_action = None;
        let table = self.materialize(Rows { plan, outputs })?;
        let (query, listed) = (self.whole_query(table), self.nesting.listed.take());
        Ok(Change { verb, table: Arc::clone(&target.table), layout, query, listed, shared_as: None })
    }
}

fn null(ty: &Type) -> Expr {
    Expr::literal(Value::Null, ty.clone())
}

fn number(value: usize) -> Expr {
    Expr::literal(Value::I32(value as i32), Type::Int4)
}

/// The result of the first branch whose condition holds.
fn case(branches: impl IntoIterator<Item = (Expr, Expr)>, otherwise: Expr) -> Expr {
    let mut args: Vec<_> = branches.into_iter().flat_map(<[Expr; 2]>::from).collect();
    if args.is_empty() {
        return otherwise;
    }
    let ty = otherwise.ty.clone();
    args.push(otherwise);
    Expr::new(ExprKind::Case, args, ty)
}

fn references(columns: &[(String, Column)]) -> Vec<Expr> {
    columns.iter().map(|(_, column)| Expr::column(column)).collect()
}
