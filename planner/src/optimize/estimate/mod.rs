//! How many rows a plan gives, and what its columns look like.
//!
//! Conjuncts are taken as independent, except where a table's sample can be asked.

mod join;
mod sampled;
mod scan;
mod selectivity;

use std::rc::Rc;

use rustc_hash::FxHashMap;
use tarn_expr::{Column, ColumnId, Expr, ExprKind};
use tarn_types::{Type, Value};

pub(super) use join::{Key, shared_domain};
use sampled::Sampled;
pub use scan::FIRST_LOOK;
pub(super) use scan::{STATISTICS, Scans};

#[derive(Clone, Debug)]
pub(super) struct Estimate {
    pub rows: f64,
    columns: FxHashMap<ColumnId, Distribution>,
}

/// The values of one column.
#[derive(Clone, Debug)]
pub(super) struct Distribution {
    /// How many values the column's are drawn from. A filter on another column leaves this alone, which makes a join's
    /// selectivity the same wherever the join is placed.
    pub domain: f64,
    /// How many of those are still present.
    pub distinct: f64,
    /// Whether the counts go back to a sketch. If not, they are upper bounds.
    pub is_measured: bool,
    pub null_share: f64,
    pub range: Option<(f64, f64)>,
    /// Whether the values are a stretch of the range, at a place that is not known.
    is_stretch: bool,
    pub source: Option<Source>,
    /// For a join key: the values that it had in those rows of its table's sample that passed the scan.
    sampled: Option<Rc<Sampled>>,
    /// Whether a join filter on the column would reach a scan.
    pub is_filterable: bool,
}

/// The scan that a column comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Source {
    /// Tells two scans of one table apart.
    first_column: ColumnId,
    rows: f64,
    /// The rows that pass its filters.
    kept: f64,
}

impl Distribution {
    fn at_most(values: f64) -> Self {
        let values = values.max(1.0);
        Self {
            domain: values,
            distinct: values,
            is_measured: false,
            null_share: 0.0,
            range: None,
            is_stretch: false,
            source: None,
            sampled: None,
            is_filterable: false,
        }
    }

    /// With no more than so many values present.
    pub fn within(self, values: f64) -> Self {
        Self { distinct: self.distinct.min(values), ..self }
    }

    /// How many values remain when a random `share` of `rows` rows does.
    pub fn distinct_after(&self, rows: f64, share: f64) -> f64 {
        let (repeats, share) = (rows / self.distinct, share.min(1.0));
        let kept = match repeats {
            ..=1.0 => share,
            // The power below is costly, and would be all but 0.
            _ if repeats * share > 8.0 => 1.0,
            _ => 1.0 - (1.0 - share).powf(repeats),
        };
        (self.distinct * kept).max(1.0)
    }
}

impl Estimate {
    /// Rows of which nothing else is known.
    pub fn of_rows(rows: f64) -> Self {
        Self { rows: rows.max(1.0), columns: FxHashMap::default() }
    }

    pub fn distribution(&self, expr: &Expr) -> Distribution {
        if let Some(id) = expr.as_column() {
            return self.column(id);
        }
        if let (ExprKind::Call(function), [value, offset]) = (&expr.kind, &*expr.args)
            && matches!(function.name, "+" | "-")
            && value.ty == expr.ty
            && let Some(offset) = offset.as_literal().and_then(|literal| position(literal, &offset.ty))
        {
            let (value, shift) = (self.distribution(value), if function.name == "+" { offset } else { -offset });
            let range = value.range.map(|(min, max)| (min + shift, max + shift));
            return Distribution { range, sampled: None, is_filterable: false, ..value };
        }
        let combinations: f64 = expr.columns().map(|id| self.column(id).distinct).product();
        let most = if expr.ty == Type::Bool { 2.0 } else { self.rows };
        Distribution::at_most(if expr.is_volatile() { most } else { combinations.min(most) })
    }

    fn column(&self, id: ColumnId) -> Distribution {
        self.columns.get(&id).cloned().unwrap_or_else(|| Distribution::at_most(self.rows))
    }

    /// Keeps a `share` of the rows, at random.
    pub fn sampled(mut self, share: f64) -> Self {
        for column in self.columns.values_mut().filter(|_| share < 1.0) {
            column.distinct = column.distinct_after(self.rows, share);
        }
        self.rows = (self.rows * share).max(1.0);
        self
    }

    /// For a node that join filters cannot pass.
    pub fn sealed(mut self) -> Self {
        self.columns.values_mut().for_each(|column| column.is_filterable = false);
        self
    }

    pub fn computed(mut self, exprs: &[(Column, Expr)]) -> Self {
        for (column, expr) in exprs {
            self.columns.insert(column.id, self.distribution(expr));
        }
        self
    }

    /// The same rows, with each column under a new id.
    pub fn renamed(&self, columns: impl Iterator<Item = (ColumnId, ColumnId)>) -> Self {
        Self { rows: self.rows, columns: columns.map(|(new, old)| (new, self.column(old))).collect() }
    }

    pub fn grouped(&self, keys: &[(Column, Expr)]) -> Self {
        let keys: Vec<_> = keys.iter().map(|(column, key)| (column.id, self.distribution(key))).collect();
        let mut combinations = 1.0;
        let mut seen = Vec::new();
        for (_, key) in &keys {
            match key.source {
                None => combinations *= key.distinct,
                Some(source) if seen.contains(&source) => {}
                // The keys from one table have no more combinations than it has rows.
                Some(source) => {
                    let siblings = keys.iter().filter(|(_, other)| other.source == key.source);
                    combinations *= siblings.map(|(_, other)| other.distinct).product::<f64>().min(source.kept);
                    seen.push(source);
                }
            }
        }
        // Rows fall on the combinations of several tables' keys at random, so some of those stay empty.
        let filled = if seen.len() > 1 { -(-self.rows / combinations).exp_m1() } else { 1.0 };
        let columns = keys.into_iter().map(|(id, key)| (id, Distribution { sampled: None, ..key })).collect();
        Self { rows: (combinations * filled).min(self.rows).max(1.0), columns }
    }

    /// The rows of both, which have the same columns and are taken to draw on the same values.
    pub fn appended(mut self, other: Self) -> Self {
        self.rows += other.rows;
        for (id, column) in &mut self.columns {
            let other = other.column(*id);
            column.domain = column.domain.max(other.domain);
            column.distinct = (column.distinct + other.distinct).min(column.domain);
            column.range = column.range.zip(other.range).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1)));
            column.is_filterable |= other.is_filterable;
            (column.source, column.sampled) = (None, None);
        }
        self
    }
}

/// A value's place on the number line, if it has one.
fn position(value: &Value, ty: &Type) -> Option<f64> {
    match value {
        _ if *ty == Type::Interval => None,
        Value::F64(value) => value.is_finite().then_some(*value),
        _ => value.as_integer().map(|value| value as f64),
    }
}
