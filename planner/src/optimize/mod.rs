//! From a logical plan to a physical one. `planner/README.md` argues why each rewrite is legal.

mod compute_tables;
mod copy;
mod decorrelate;
mod estimate;
mod lower;
mod properties;
mod rules;
mod scalar;
mod verify;

use std::sync::Arc;

use tarn_expr::{Column, ColumnId, Expr, ExprKind};
use tarn_types::Result;

pub use self::estimate::FIRST_LOOK;
use self::estimate::{STATISTICS, Scans};
use crate::logical::{self, Columns, Plan, SharedId};
use crate::{Environment, Source, Table, physical};

/// The logical rewrites, in order. Some run again once others have made new work for them.
const PASSES: &[Pass] = &[
    rules::remove_trivial::EMPTY_TABLES,
    rules::fold_constants::PASS,
    rules::unwrap_casts::PASS,
    rules::simplify_booleans::PASS,
    rules::prune_columns::PASS,
    // Decorrelation may have to materialize a subquery's outer side, which must not be a cross product by then.
    rules::push_filters::PASS,
    rules::mark_to_semi::PASS,
    rules::single_to_left::PASS,
    decorrelate::PASS,
    rules::single_to_left::PASS,
    rules::outer_to_inner::PASS,
    rules::push_filters::PASS,
    rules::fold_constants::PASS,
    rules::filter_shared::PASS,
    rules::fold_constants::PASS,
    rules::unwrap_casts::PASS,
    rules::simplify_booleans::PASS,
    rules::split_disjunctions::PASS,
    rules::transitive_filters::PASS,
    rules::remove_trivial::PASS,
    rules::push_limits::PASS,
    rules::prune_columns::PASS,
    rules::narrow_sums::PASS,
    rules::distinct_first::PASS,
    SURVEY,
    rules::inline_shared::PASS,
    rules::share_subplans::PASS,
    rules::prune_columns::PASS,
    SURVEY,
    rules::eager_aggregation::PASS,
    rules::share_aggregates::PASS,
    rules::share_expressions::PASS,
    rules::prune_columns::PASS,
];

/// Comes before the passes that compare costs.
const SURVEY: Pass = Pass {
    name: "survey",
    rewrite: Rewrite::Plan(|optimizer, plan| {
        optimizer.survey(plan);
        Arc::clone(plan)
    }),
    required: true,
};

/// A query that is ready to run or to explain.
#[derive(Clone, Debug)]
pub struct Optimized {
    pub query: physical::Query,
    /// The passes that changed the plan, in the order in which they first did.
    pub fired: Vec<&'static str>,
    /// If the rows go to a table: what is done with them, such as `Insert`, and the table's name.
    pub target: Option<(String, String)>,
    /// Whether it reads nothing from the lake and calls nothing volatile, so that it can neither wait nor sleep.
    pub is_self_contained: bool,
    pub is_volatile: bool,
    /// Whether it only reads system relations, or only computes a few values.
    pub is_light: bool,
    pub(crate) columns: Columns,
    pub(crate) tables: Vec<Arc<Table>>,
}

/// Every name that [`optimize`] can be told to leave out.
pub fn pass_names() -> Vec<&'static str> {
    let logical = PASSES.iter().filter(|pass| !pass.required).map(|pass| pass.name);
    let mut names: Vec<_> = logical.chain(lower::STEPS).chain([compute_tables::STEP, STATISTICS, FIRST_LOOK]).collect();
    names.sort_unstable();
    names.dedup();
    names
}

/// Plans a bound query, without the passes named in `disabled`. Other names in that list are ignored.
pub fn optimize(query: logical::Query, environment: &Environment, disabled: &[String]) -> Result<Optimized> {
    plan_with(PASSES, query, environment, disabled)
}

/// Plans a query that only computes from constants, which has nothing to gain from passes that would each copy it.
pub(crate) fn unoptimized(query: logical::Query, environment: &Environment) -> Result<Optimized> {
    plan_with(&[], query, environment, &[])
}

fn plan_with(
    passes: &[Pass],
    query: logical::Query,
    environment: &Environment,
    disabled: &[String],
) -> Result<Optimized> {
    let logical::Query { mut plan, output, columns } = query;
    let output: Vec<Column> = output.into_iter().map(|(_, column)| column).collect();
    let mut tables = Vec::new();
    let mut next_shared = 0;
    for node in plan.walk() {
        match node {
            Plan::Scan { table, .. } => tables.push(Arc::clone(table)),
            Plan::With { id, .. } | Plan::Recursive { id, .. } => next_shared = next_shared.max(id.0 + 1),
            _ => {}
        }
    }
    let mut optimizer = Optimizer {
        environment,
        disabled,
        columns,
        output: output.iter().map(|column| column.id).collect(),
        next_shared,
        fired: Vec::new(),
        scans: Scans::default(),
        idle: Vec::new(),
    };
    optimizer.verify(&plan, "binding")?;
    for pass in passes {
        plan = optimizer.run(pass, plan)?;
    }
    let plan = compute_tables::compute(&optimizer, plan)?;
    let root = lower::lower(&mut optimizer, &plan);
    let reads_lake = tables.iter().any(|table| matches!(table.source, Source::Snapshot));
    let is_volatile = plan.walk().flat_map(Plan::exprs).any(Expr::is_volatile);
    let sleeps = |expr: &Expr| matches!(expr.kind, ExprKind::Call(function) if function.name.starts_with("pg_sleep"));
    let may_last = (is_volatile && plan.walk().flat_map(Plan::exprs).flat_map(Expr::walk).any(sleeps))
        || (tables.is_empty() && plan.walk().any(|node| matches!(node, Plan::Unnest { .. } | Plan::Recursive { .. })));
    Ok(Optimized {
        query: physical::Query { root, output },
        fired: optimizer.fired,
        target: None,
        is_self_contained: !reads_lake && !is_volatile,
        is_volatile,
        is_light: !reads_lake && !may_last,
        columns: optimizer.columns,
        tables,
    })
}

/// A named rewrite of the logical plan.
struct Pass {
    name: &'static str,
    rewrite: Rewrite,
    /// Whether the engine could not run the plan without it.
    required: bool,
}

enum Rewrite {
    /// Offered each node, inputs first. Gives `None` where it does not apply.
    Node(fn(&mut Optimizer, &Plan) -> Option<Arc<Plan>>),
    /// Offered each expression, arguments first. Gives `None` where it does not apply.
    Expr(fn(&Environment, &Expr) -> Option<Expr>),
    /// Walks the whole plan in its own way.
    Plan(fn(&mut Optimizer, &Arc<Plan>) -> Arc<Plan>),
}

impl Pass {
    const fn new(name: &'static str, rewrite: Rewrite) -> Self {
        Self { name, rewrite, required: false }
    }
}

/// What the passes of one query share.
struct Optimizer<'a> {
    environment: &'a Environment<'a>,
    disabled: &'a [String],
    columns: Columns,
    output: Vec<ColumnId>,
    next_shared: u32,
    scans: Scans,
    /// The passes that found nothing to do in the plan as it now is.
    idle: Vec<&'static str>,
    fired: Vec<&'static str>,
}

impl Optimizer<'_> {
    fn run(&mut self, pass: &Pass, plan: Arc<Plan>) -> Result<Arc<Plan>> {
        if !pass.required && (!self.is_enabled(pass.name) || self.idle.contains(&pass.name)) {
            return Ok(plan);
        }
        let rewritten = match pass.rewrite {
            Rewrite::Node(rule) => bottom_up(&plan, &mut |node| rule(self, node)),
            Rewrite::Expr(rule) => bottom_up(&plan, &mut |node| {
                let rewrite = |expr| scalar::bottom_up(expr, &|expr| rule(self.environment, expr));
                let exprs: Vec<Option<Expr>> = node.exprs().into_iter().map(rewrite).collect();
                let mut exprs = exprs.iter().any(Option::is_some).then(|| exprs.into_iter())?;
                Some(Arc::new(node.map_exprs(|own| exprs.next().flatten().unwrap_or_else(|| own.clone()))))
            }),
            Rewrite::Plan(rewrite) => rewrite(self, &plan),
        };
        if verify::are_alike(&plan, &rewritten) {
            self.idle.push(pass.name);
        } else {
            self.idle.clear();
            self.record(pass.name);
            self.verify(&rewritten, pass.name)?;
        }
        Ok(rewritten)
    }

    fn survey(&mut self, plan: &Plan) {
        self.scans.survey(plan, self.is_enabled(STATISTICS), self.is_enabled(FIRST_LOOK));
    }

    fn is_enabled(&self, name: &str) -> bool {
        !self.disabled.iter().any(|disabled| disabled == name)
    }

    fn record(&mut self, name: &'static str) {
        if !self.fired.contains(&name) {
            self.fired.push(name);
        }
    }

    fn verify(&self, plan: &Plan, after: &str) -> Result<()> {
        if cfg!(debug_assertions) { verify::verify(plan, &self.output, &self.columns, after) } else { Ok(()) }
    }

    /// A new column with the name and type of `column`.
    fn copy_column(&mut self, column: &Column) -> Column {
        let name = self.columns.name(column.id).to_owned();
        self.columns.add(name, column.ty.clone())
    }

    /// A new column for the value of `expr`, named after it if it is a column.
    fn column_for(&mut self, expr: &Expr, name: &str) -> Column {
        let name = expr.as_column().map_or(name, |id| self.columns.name(id)).to_owned();
        self.columns.add(name, expr.ty.clone())
    }

    fn new_shared_id(&mut self) -> SharedId {
        self.next_shared += 1;
        SharedId(self.next_shared - 1)
    }
}

/// Replaces each node for which `rule` gives a replacement, inputs first.
fn bottom_up(plan: &Arc<Plan>, rule: &mut dyn FnMut(&Plan) -> Option<Arc<Plan>>) -> Arc<Plan> {
    let node = plan.share_inputs(|input| bottom_up(input, rule));
    rule(&node).unwrap_or(node)
}
