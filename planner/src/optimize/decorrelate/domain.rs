//! Decorrelation of any subquery, after Neumann and Kemper, "Unnesting Arbitrary Queries" (BTW 2015).
//!
//! The *domain* is the set of distinct values that the outer columns take. The subquery is rewritten to give its rows
//! for the whole domain at once, each *tagged* with the values that it belongs to, and the join matches on the tags.

use std::sync::Arc;

use tarn_expr::{Column, CompareOp, Expr, ExprKind, SortKey};
use tarn_types::{Type, Value, key};

use super::{Subquery, is_correlated, with_defaults};
use crate::Environment;
use crate::logical::{JoinKind, Plan, SharedId};
use crate::optimize::copy::{rename, union_of_sets};
use crate::optimize::scalar::{ColumnSet, Substitution, reads_only, substitute};
use crate::optimize::{Optimizer, bottom_up};

/// Computes the left side once, and reads it both for the join and for the domain.
pub(super) fn unnest(optimizer: &mut Optimizer, subquery: Subquery, outer: &ColumnSet) -> Arc<Plan> {
    let Subquery { kind, left, right, conjuncts } = subquery;
    let mut read: ColumnSet = right.walk().flat_map(Plan::referenced).collect();
    let left = with_distinctions(optimizer, left, &right, &mut read);

    // The rest of the plan knows the left side's columns by their ids, so those go to the reader.
    let originals: Vec<Column> = left.columns().into_iter().cloned().collect();
    let sources: Vec<Column> = originals.iter().map(|column| optimizer.copy_column(column)).collect();
    let pairs = || originals.iter().cloned().zip(sources.iter().cloned());
    let definition = rename(&left, &pairs().map(|(original, source)| (original.id, source)).collect());
    let id = optimizer.new_shared_id();
    let reader =
        Arc::new(Plan::Shared { id, columns: pairs().map(|(original, source)| (original, source.id)).collect() });

    let (correlated, sources) = pairs().filter(|(original, _)| read.contains(&original.id)).unzip();
    // A row that the join's own condition rules out must not make the subquery fail.
    let as_sources: Substitution = pairs().map(|(original, source)| (original.id, Expr::column(&source))).collect();
    let guards = conjuncts.iter().take_while(|conjunct| reads_only(conjunct, outer) && !conjunct.is_volatile());
    let guards: Vec<Expr> = guards.map(|guard| substitute(guard, &as_sources)).collect();
    let mut domain = Domain { optimizer, id, outer, correlated, sources, guards };
    let tagged = domain.tag(&right);
    let conjuncts = [same_tags(&domain.correlated, &tagged.tags), conjuncts].concat();
    Arc::new(Plan::With { id, definition, body: Plan::join(kind, reader, tagged.plan, conjuncts) })
}

/// Adds to `left`, and to what the subquery is taken to `read`, the columns that keep apart rows which must not share
/// an evaluation: the text of values that can be equal and yet differ, or for a volatile subquery, the row's number.
fn with_distinctions(optimizer: &mut Optimizer, left: Arc<Plan>, right: &Plan, read: &mut ColumnSet) -> Arc<Plan> {
    if right.walk().flat_map(Plan::exprs).any(Expr::is_volatile) {
        let number = optimizer.columns.add("row_number", Type::Int8);
        read.insert(number.id);
        return Plan::row_number(left, Vec::new(), Vec::new(), number);
    }
    let Environment { functions, context, .. } = *optimizer.environment;
    let ambiguous = left.columns().into_iter().filter(|column| {
        read.contains(&column.id) && !key::is_own_key(&column.ty) && !matches!(column.ty, Type::Char(Some(_)))
    });
    let texts = ambiguous.filter_map(|column| functions.scalar("concat", vec![Expr::column(column)], context).ok());
    let texts: Vec<_> = texts.map(|text| (optimizer.column_for(&text, "text"), text)).collect();
    read.extend(texts.iter().map(|(column, _)| column.id));
    Plan::compute(left, texts)
}

struct Domain<'a, 'b> {
    optimizer: &'a mut Optimizer<'b>,
    /// The left side.
    id: SharedId,
    outer: &'a ColumnSet,
    /// The outer columns that the subquery reads.
    correlated: Vec<Column>,
    /// The same columns, as the left side's definition knows them.
    sources: Vec<Column>,
    /// What a row of the definition must meet for its values to be in the domain.
    guards: Vec<Expr>,
}

/// A plan's rows for every value of the domain.
struct Tagged {
    plan: Arc<Plan>,
    /// The columns that stand for [`Domain::correlated`].
    tags: Vec<Column>,
}

impl Domain<'_, '_> {
    fn tag(&mut self, plan: &Arc<Plan>) -> Tagged {
        if !is_correlated(plan, self.outer) {
            let Tagged { plan: domain, tags } = self.read();
            return Tagged { plan: Plan::join(JoinKind::Inner, Arc::clone(plan), domain, Vec::new()), tags };
        }
        match plan.as_ref() {
            Plan::Scan { table, columns, filters } => {
                let scan = Plan::Scan { table: Arc::clone(table), columns: columns.clone(), filters: Vec::new() };
                self.tag(&Plan::filter(Arc::new(scan), filters.clone()))
            }
            Plan::Values { columns, rows } => self.values(columns, rows),
            Plan::Filter { input, .. }
            | Plan::Compute { input, .. }
            | Plan::Sort { input, .. }
            | Plan::Window { input, .. }
            | Plan::Unnest { input, .. }
            | Plan::Aggregate { input, .. } => self.unary(plan, input),
            Plan::Limit { input, count, offset } => self.limit(input, *count, *offset),
            Plan::Join { kind: JoinKind::Full, left, right, conjuncts, .. } => self.full_join(left, right, conjuncts),
            Plan::Join { kind, left, right, conjuncts, dependent } => {
                let swaps = *kind == JoinKind::Inner && !dependent && !is_correlated(left, self.outer);
                let (left, right) = if swaps { (right, left) } else { (left, right) };
                self.join(kind, left, right, conjuncts, *dependent)
            }
            Plan::Append { columns, inputs } => self.append(columns, inputs),
            Plan::GroupingSets { .. } => {
                let union = union_of_sets(self.optimizer, plan);
                self.tag(&union)
            }
            Plan::Recursive { id, columns, inputs, distinct } => self.recursive(*id, columns, inputs, *distinct),
            Plan::With { .. } | Plan::Shared { .. } => unreachable!("subplans are defined outside all subqueries"),
        }
    }

    /// The domain itself.
    fn read(&mut self) -> Tagged {
        let (read, tags) = (self.new_tags(), self.new_tags());
        let keys = tags.iter().cloned().zip(read.iter().map(Expr::column)).collect();
        let mut columns: Vec<_> = read.into_iter().zip(self.sources.iter().map(|source| source.id)).collect();
        for part in self.guards.iter().flat_map(Expr::walk) {
            if let Some(source) = part.as_column().filter(|id| columns.iter().all(|(_, read)| read != id)) {
                columns.push((self.optimizer.column_for(part, "guard"), source));
            }
        }
        let as_read: Substitution = columns.iter().map(|(column, source)| (*source, Expr::column(column))).collect();
        let guards = self.guards.iter().map(|guard| substitute(guard, &as_read)).collect();
        let input = Plan::filter(Arc::new(Plan::Shared { id: self.id, columns }), guards);
        Tagged { plan: Arc::new(Plan::Aggregate { input, keys, aggregates: Vec::new() }), tags }
    }

    fn new_tags(&mut self) -> Vec<Column> {
        self.correlated.iter().map(|column| self.optimizer.copy_column(column)).collect()
    }

    fn substitution(&self, tags: &[Column]) -> Substitution {
        self.correlated.iter().map(|column| column.id).zip(tags.iter().map(Expr::column)).collect()
    }

    /// A union of one-row plans, each of which computes its values.
    fn values(&mut self, columns: &[Column], rows: &[Vec<Expr>]) -> Tagged {
        let inputs = rows.iter().map(|row| {
            let computed: Vec<Column> = columns.iter().map(|column| self.optimizer.copy_column(column)).collect();
            let unit = Arc::new(Plan::Values { columns: Vec::new(), rows: vec![Vec::new()] });
            (Plan::compute(unit, computed.iter().cloned().zip(row.iter().cloned()).collect()), computed)
        });
        let inputs: Vec<_> = inputs.collect();
        self.append(columns, &inputs)
    }

    /// Reads the tags in place of the outer columns, and keeps rows with different tags apart.
    fn unary(&mut self, plan: &Plan, input: &Arc<Plan>) -> Tagged {
        let Tagged { plan: input, mut tags } = self.tag(input);
        let substitution = self.substitution(&tags);
        let mut node = plan.map_exprs(|expr| substitute(expr, &substitution));
        let mut defaults = None;
        match &mut node {
            Plan::Window { partition, .. } => partition.extend(tags.iter().map(Expr::column)),
            Plan::Aggregate { keys, aggregates, .. } => {
                if keys.is_empty() {
                    let (renamed, restored) = with_defaults(self.optimizer, aggregates);
                    (*aggregates, defaults) = (renamed, Some(restored));
                }
                let below = std::mem::replace(&mut tags, self.new_tags());
                keys.extend(tags.iter().cloned().zip(below.iter().map(Expr::column)));
            }
            _ => {}
        }
        let plan = node.map_inputs(|_| Arc::clone(&input));
        let Some(defaults) = defaults else { return Tagged { plan, tags } };
        let domain = self.read();
        let padded = Plan::join(JoinKind::Left, domain.plan, plan, same_tags(&domain.tags, &tags));
        Tagged { plan: Plan::compute(padded, defaults), tags: domain.tags }
    }

    /// Numbers the rows of each tag, and filters on the number.
    fn limit(&mut self, input: &Arc<Plan>, count: Option<u64>, offset: u64) -> Tagged {
        let column = self.optimizer.columns.add("row_number", Type::Int8);
        let bound = |op, rows: u64| {
            let rows = Expr::literal(Value::I64(rows.try_into().unwrap_or(i64::MAX)), Type::Int8);
            Expr::compare(op, Expr::column(&column), rows)
        };
        let first = (offset > 0).then(|| bound(CompareOp::Greater, offset));
        let last = count.map(|count| bound(CompareOp::LessEq, offset.saturating_add(count)));
        let order = order_of(input).to_vec();
        let input = if let Plan::Sort { input, .. } = input.as_ref() { input } else { input };
        let numbered = Plan::row_number(Arc::clone(input), Vec::new(), order, column);
        self.tag(&Plan::filter(numbered, first.into_iter().chain(last).collect()))
    }

    /// Tags the left side. A right side that is correlated now depends on those tags, and is unnested in its turn.
    fn join(&mut self, kind: &JoinKind, left: &Arc<Plan>, right: &Arc<Plan>, on: &[Expr], dependent: bool) -> Tagged {
        let Tagged { plan: left, tags } = self.tag(left);
        let substitution = self.substitution(&tags);
        let retag = |node: &Plan| Arc::new(node.map_exprs(|expr| substitute(expr, &substitution)));
        let dependent = dependent || is_correlated(right, self.outer);
        let right = bottom_up(right, &mut |node| Some(retag(node)));
        Tagged { plan: retag(&Plan::Join { kind: kind.clone(), left, right, conjuncts: on.to_vec(), dependent }), tags }
    }

    fn full_join(&mut self, left: &Arc<Plan>, right: &Arc<Plan>, on: &[Expr]) -> Tagged {
        let (left, right) = (self.tag(left), self.tag(right));
        let substitution = self.substitution(&left.tags);
        let mut conjuncts = same_tags(&left.tags, &right.tags);
        conjuncts.extend(on.iter().map(|conjunct| substitute(conjunct, &substitution)));
        let either = left.tags.iter().zip(&right.tags).map(|(left, right)| {
            Expr::new(ExprKind::Coalesce, [Expr::column(left), Expr::column(right)], left.ty.clone())
        });
        let tags = self.new_tags();
        let exprs = tags.iter().cloned().zip(either).collect();
        Tagged { plan: Plan::compute(Plan::join(JoinKind::Full, left.plan, right.plan, conjuncts), exprs), tags }
    }

    fn append(&mut self, columns: &[Column], inputs: &[Input]) -> Tagged {
        let (inputs, tags) = (self.inputs(inputs), self.new_tags());
        Tagged { plan: Arc::new(Plan::Append { columns: [columns, &tags].concat(), inputs }), tags }
    }

    fn inputs(&mut self, inputs: &[Input]) -> Vec<Input> {
        let tag = |(input, fed): &Input| {
            let Tagged { plan, tags } = self.tag(input);
            (plan, [fed.as_slice(), &tags].concat())
        };
        inputs.iter().map(tag).collect()
    }

    /// The rounds of all tags run together. Each outer row reads only the latest rows that have its own tags.
    fn recursive(&mut self, id: SharedId, columns: &[Column], inputs: &[Input], distinct: bool) -> Tagged {
        let tags = self.new_tags();
        let mut inputs = inputs.to_vec();
        inputs[1].0 = bottom_up(&inputs[1].0, &mut |node| match node {
            Plan::Shared { id: read, columns } if *read == id => {
                let own = self.new_tags();
                let more = own.iter().cloned().zip(tags.iter().map(|tag| tag.id));
                let reader = Plan::Shared { id, columns: columns.iter().cloned().chain(more).collect() };
                Some(Plan::filter(Arc::new(reader), same_tags(&own, &self.correlated)))
            }
            _ => None,
        });
        let inputs = self.inputs(&inputs);
        Tagged { plan: Arc::new(Plan::Recursive { id, columns: [columns, &tags].concat(), inputs, distinct }), tags }
    }
}

/// A plan, and those of its columns that feed a union's.
type Input = (Arc<Plan>, Vec<Column>);

/// A NULL is a value of the domain like any other.
fn same_tags(a: &[Column], b: &[Column]) -> Vec<Expr> {
    a.iter().zip(b).map(|(a, b)| Expr::compare(CompareOp::NotDistinct, Expr::column(a), Expr::column(b))).collect()
}

/// The order in which a plan's rows come out.
fn order_of(plan: &Plan) -> &[SortKey] {
    match plan {
        Plan::Sort { keys, .. } => keys,
        Plan::Filter { input, .. }
        | Plan::Compute { input, .. }
        | Plan::Limit { input, .. }
        | Plan::With { body: input, .. } => order_of(input),
        _ => &[],
    }
}
