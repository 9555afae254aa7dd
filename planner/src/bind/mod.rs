//! From a parsed query to a logical plan, by PostgreSQL's rules for names and types.
//!
//! Expressions hold no plans. Each subquery becomes a dependent join onto the rows that its expression is evaluated
//! for, and the expression reads a column of that join. Every clause of the syntax tree is either bound or refused.

mod aggregate;
mod array;
mod attachment;
mod budget;
mod call;
mod comparison;
mod conditional;
mod cte;
pub(crate) mod dml;
mod expr;
mod file_options;
mod frame;
mod from;
mod from_function;
mod group_by;
mod grouping;
mod join;
mod json_query;
mod limit;
mod literal;
mod mentions;
mod names;
mod order;
mod parameters;
mod place;
mod quantified;
mod query;
mod recursive;
mod row;
mod sample;
mod scope;
mod select;
mod set_operation;
mod sql_json;
mod standalone;
mod stored;
mod subquery;
mod tracking;
mod type_name;
mod typing;
mod view;
mod window;

use std::fmt::Display;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tarn_expr::{Column, ColumnId, Expr};
use tarn_types::{Error, Field, Result, SqlState, Type, Value};

use self::budget::Budget;
use self::cte::Ctes;
use self::parameters::Parameters;
use self::place::Located;
use self::row::Witness;
use self::scope::{Level, NamedColumn};
pub use self::standalone::{Role, bind_argument, bind_moment, bind_row_expression};
pub(crate) use self::type_name::resolve as column_type;
pub use self::type_name::type_identity;
use self::view::Views;
pub use self::view::{define_view, view_columns, view_fields};
use crate::logical::{Columns, Plan, Query};
use crate::parse::{Place, Source};
use crate::{Environment, Origin, QueryText};

/// What a client is told about a prepared statement.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    pub parameters: Vec<Type>,
    pub fields: Vec<Field>,
    pub origins: Vec<Origin>,
}

/// Finds the types of a query's parameters and result. A parameter that is not declared, or is declared as
/// [`Type::Unknown`], takes its type from its first use.
pub fn describe(query: &QueryText, environment: &Environment, declared: &[Type]) -> Result<Description> {
    let mut binder = Binder::new(&query.source, environment, Parameters::describing(declared), FxHashSet::default());
    let Table { plan, columns } = binder.table_of(&query.ast)?;
    let fields = columns.iter().map(|(name, column)| Field::new(name, column.ty.clone())).collect();
    let origins = Query { plan: binder.ctes.define(plan), output: columns, columns: binder.columns }.origins();
    Ok(Description { parameters: binder.parameters.into_types()?, fields, origins })
}

/// Binds a query, with its parameters as literals. The calling thread needs a stack of [`crate::STACK_SIZE`].
pub fn bind(query: &QueryText, environment: &Environment, parameters: &[(Type, Value)]) -> Result<Query> {
    let (binder, result) = Binder::settled(&query.source, environment, parameters, |it| it.table_of(&query.ast))?;
    Ok(Query { plan: binder.ctes.define(result.plan), output: result.columns, columns: binder.columns })
}

/// The result of a query whose consumer may still give types to its quoted literals, as UNION does.
struct Rows {
    plan: Arc<Plan>,
    outputs: Vec<(String, Expr)>,
}

/// The result of a query, as named columns.
struct Table {
    plan: Arc<Plan>,
    columns: Vec<(String, Column)>,
}

impl From<Table> for Rows {
    fn from(Table { plan, columns }: Table) -> Self {
        Self { plan, outputs: columns.into_iter().map(|(name, column)| (name, Expr::column(&column))).collect() }
    }
}

struct Binder<'a> {
    environment: Environment<'a>,
    source: &'a Source,
    columns: Columns,
    parameters: Parameters<'a>,
    /// The query being bound, last, and those around it.
    levels: Vec<Level<'a>>,
    ctes: Ctes<'a>,
    views: Views<'a>,
    /// For each view that has been bound, by OID, those of its CTEs that are not worth sharing.
    view_ctes: FxHashMap<u32, FxHashSet<Place>>,
    /// The name of the column of each scalar subquery bound so far.
    subquery_names: FxHashMap<Place, String>,
    /// Columns with lower ids belong to queries around the one being bound.
    first_own_column: ColumnId,
    /// So do these, whatever their ids: an outer query's aggregates are made while its subquery is bound.
    outer_aggregates: FxHashSet<ColumnId>,
    /// What `merge_action()` reads, once a MERGE has reached its RETURNING clause.
    merge_action: Option<NamedColumn>,
    nesting: dml::Nesting<'a>,
    /// Columns that have names, but that `*` leaves out.
    unlisted: FxHashSet<ColumnId>,
    /// Those that whole-row references have asked for, and that no plan has yet been given.
    witnesses: Vec<Witness>,
    volatile_calls: usize,
    budget: Budget,
}

impl<'a> Binder<'a> {
    fn new(
        source: &'a Source,
        environment: &Environment<'a>,
        parameters: Parameters<'a>,
        inlined: FxHashSet<Place>,
    ) -> Self {
        Self {
            environment: *environment,
            source,
            columns: Columns::default(),
            parameters,
            levels: Vec::new(),
            ctes: Ctes::new(inlined),
            views: Views::None,
            subquery_names: FxHashMap::default(),
            first_own_column: ColumnId(0),
            merge_action: None,
            nesting: dml::Nesting::default(),
            outer_aggregates: FxHashSet::default(),
            unlisted: FxHashSet::default(),
            witnesses: Vec::new(),
            volatile_calls: 0,
            budget: Budget::default(),
            view_ctes: FxHashMap::default(),
        }
    }

    /// Binds a statement, and binds it again if that shows a CTE to be read too seldom to be worth sharing.
    fn settled<T>(
        source: &'a Source,
        environment: &Environment<'a>,
        parameters: &'a [(Type, Value)],
        bind: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<(Self, T)> {
        let attempt = |inlined| {
            let mut binder = Self::new(source, environment, Parameters::Given(parameters), inlined);
            bind(&mut binder).map(|bound| (binder, bound))
        };
        let (binder, bound) = attempt(FxHashSet::default())?;
        let inlined = binder.ctes.not_worth_sharing();
        if inlined.is_empty() { Ok((binder, bound)) } else { attempt(inlined) }
    }

    /// Points an error at a node, unless it already points somewhere or the node's place is not known.
    fn point(&self, error: Error, node: &impl Located) -> Error {
        match node.place() {
            Place::END => error,
            place => error.at(self.source.offset(place)),
        }
    }

    fn error(&self, state: SqlState, message: impl Into<String>, node: &impl Located) -> Error {
        self.point(Error::new(state, message), node)
    }

    fn unsupported(&self, feature: impl Display, node: &impl Located) -> Error {
        self.point(Error::unsupported(feature), node)
    }

    /// Refuses the first of these clauses that is present.
    fn refuse(&self, clauses: &[(bool, &str)], node: &impl Located) -> Result<()> {
        clauses.iter().find(|(present, _)| *present).map_or(Ok(()), |(_, name)| Err(self.unsupported(name, node)))
    }

    /// New columns with the same names and types.
    fn fresh_columns(&mut self, columns: &[(String, Column)]) -> Vec<(String, Column)> {
        columns.iter().map(|(name, column)| (name.clone(), self.columns.add(name, column.ty.clone()))).collect()
    }

    /// Gives a column for each expression, computing those that are not columns of the input already.
    fn compute(&mut self, input: Arc<Plan>, outputs: Vec<(String, Expr)>) -> Table {
        let mut exprs = Vec::new();
        let mut columns = Vec::with_capacity(outputs.len());
        for (name, expr) in outputs {
            let column = match expr.as_column() {
                Some(id) if id >= self.first_own_column && !self.outer_aggregates.contains(&id) => {
                    Column { id, ty: expr.ty }
                }
                _ => {
                    let column = self.columns.add(&name, expr.ty.clone());
                    exprs.push((column.clone(), expr));
                    column
                }
            };
            columns.push((name, column));
        }
        Table { plan: if exprs.is_empty() { input } else { Arc::new(Plan::Compute { input, exprs }) }, columns }
    }
}

fn filter(input: Arc<Plan>, condition: &Expr) -> Arc<Plan> {
    Arc::new(Plan::Filter { input, conjuncts: condition.conjuncts().to_vec() })
}

/// What a query without FROM reads.
fn one_row() -> Arc<Plan> {
    Arc::new(Plan::Values { columns: Vec::new(), rows: vec![Vec::new()] })
}
