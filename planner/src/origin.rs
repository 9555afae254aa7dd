//! Where the columns of a result come from, which clients use to find their constraints and to edit rows.

use rustc_hash::FxHashMap;
use tarn_expr::{Column, ColumnId, Expr, ExprKind, Syntax};
use tarn_types::Type;

use crate::logical::{Plan, Query};
use crate::{Content, Relation, Source, TableId};

/// What a client is told about a column of a result, beyond its name and type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    /// The OID of the table or view whose column it is, or 0.
    pub relation: u32,
    /// Its position there, from 1, or 0.
    pub number: i16,
    /// The type's modifiers, or -1 unless they were declared.
    pub typmod: i32,
}

impl Origin {
    /// For a value that no relation holds.
    pub fn of_type(ty: &Type) -> Self {
        Self { relation: 0, number: 0, typmod: ty.typmod() }
    }
}

/// Which of a plan's columns are those of tables and views.
#[derive(Clone, Debug, Default)]
pub(crate) struct Owners {
    /// The relation's OID and the column's number. A view takes over the columns that it passes on.
    places: FxHashMap<ColumnId, (u32, i16)>,
    /// As tables declare them.
    typmods: FxHashMap<ColumnId, i32>,
}

impl Owners {
    /// Notes that these are all the columns of a relation.
    pub fn add(&mut self, relation: &Relation, columns: &[(String, Column)]) {
        for ((_, column), number) in columns.iter().zip(1..=i16::MAX).filter(|_| relation.oid != 0) {
            // A view may show one column twice, and then its id does not tell which is meant.
            let is_repeated = self.places.get(&column.id).is_some_and(|(oid, _)| [0, relation.oid].contains(oid));
            self.places.insert(column.id, if is_repeated { (0, 0) } else { (relation.oid, number) });
        }
        if let Content::Table(table) = &relation.content {
            let declared = columns.iter().zip(&table.definition.columns);
            self.typmods.extend(declared.map(|((_, it), own)| (it.id, it.ty.typmod_with(own.precision.as_ref()))));
        }
    }
}

/// How a node defines a column that it does not compute from many rows.
enum Definition<'a> {
    Copy(ColumnId),
    Expr(&'a Expr),
}

impl Query {
    fn definitions(&self) -> FxHashMap<ColumnId, Definition<'_>> {
        let mut definitions = FxHashMap::default();
        for node in self.plan.walk() {
            match node {
                Plan::Compute { exprs, .. }
                | Plan::Aggregate { keys: exprs, .. }
                | Plan::GroupingSets { keys: exprs, .. } => definitions.extend(exprs.iter().map(|(column, expr)| {
                    (column.id, expr.as_column().map_or(Definition::Expr(expr), Definition::Copy))
                })),
                Plan::Shared { columns, .. } => {
                    definitions.extend(columns.iter().map(|(column, source)| (column.id, Definition::Copy(*source))));
                }
                _ => {}
            }
        }
        definitions
    }

    /// For each of the output's columns that is only a table's column, the table and the position there.
    pub fn scanned_columns(&self) -> Vec<Option<(TableId, usize)>> {
        let (definitions, mut scanned) = (self.definitions(), FxHashMap::default());
        for node in self.plan.walk() {
            if let Plan::Scan { table, columns, .. } = node
                && matches!(table.source, Source::Snapshot)
            {
                scanned.extend(columns.iter().map(|(column, position)| (column.id, (table.id, *position))));
            }
        }
        let place = |column: &Column| sources(&definitions, column.id).find_map(|id| scanned.get(&id).copied());
        self.output.iter().map(|(_, column)| place(column)).collect()
    }

    /// The origin of each of the output's columns.
    pub fn origins(&self) -> Vec<Origin> {
        let definitions = self.definitions();
        let Owners { places, typmods } = &self.columns.owners;
        let origin = |Column { id, ty }: &Column| {
            let sources = sources(&definitions, *id);
            let (relation, number) = sources.clone().find_map(|id| places.get(&id).copied()).unwrap_or_default();
            let typmod = sources.clone().find_map(|id| typmods.get(&id).copied()).unwrap_or_else(|| {
                match sources.last().and_then(|id| definitions.get(&id)) {
                    Some(Definition::Expr(expr)) if declares_type(expr) => ty.typmod(),
                    // Tarn tracks the digits of sums and products, which PostgreSQL reports as plain `numeric`.
                    _ if matches!(ty, Type::Decimal { .. }) => Type::Numeric.typmod(),
                    _ => ty.typmod(),
                }
            });
            Origin { relation, number, typmod }
        };
        self.output.iter().map(|(_, column)| origin(column)).collect()
    }
}

/// A column, and the ones that it is a copy of.
fn sources<'a>(
    definitions: &'a FxHashMap<ColumnId, Definition<'a>>,
    id: ColumnId,
) -> impl Iterator<Item = ColumnId> + Clone {
    std::iter::successors(Some(id), |id| match definitions.get(id) {
        Some(Definition::Copy(source)) => Some(*source),
        _ => None,
    })
}

/// Whether an expression is a cast, or what a cast made of a constant: one with more digits than its value needs.
fn declares_type(expr: &Expr) -> bool {
    match (&expr.kind, &expr.ty) {
        (ExprKind::Call(function), _) => function.syntax == Syntax::Cast,
        (ExprKind::Literal(value), Type::Decimal { precision, scale }) => {
            let digits = value.as_integer().map(|unscaled| unscaled.unsigned_abs().checked_ilog10().unwrap_or(0) + 1);
            digits.is_none_or(|digits| u32::from(*precision) > digits.max(u32::from(*scale) + 1))
        }
        _ => false,
    }
}
