//! A join in terms of positions in batches.

use tarn_expr::{Column, ColumnId, Expr};
use tarn_planner::physical::{Band, Join, JoinKind, Side};

use crate::project::{inputs, intern, references};

/// Where a column of a join's output comes from.
#[derive(Clone)]
pub enum Source {
    /// The index is into the probe side's batches, and the column is kept for the layout of its NULLs.
    Probe(usize, Column),
    Build(usize),
    Mark,
}

/// The columns that each side must supply, gathered as the join's expressions ask for them.
struct Layouts<'a> {
    join: &'a Join,
    build_side: Vec<&'a Column>,
    probe: Vec<Column>,
    build: Vec<Column>,
}

impl Layouts<'_> {
    fn sources(&mut self, columns: &[Column]) -> Vec<Source> {
        let source = |column: &Column| match &self.join.kind {
            JoinKind::Mark { column: mark, .. } if mark.id == column.id => Source::Mark,
            _ if self.build_side.iter().any(|other| other.id == column.id) => {
                Source::Build(intern(&mut self.build, column))
            }
            _ => Source::Probe(intern(&mut self.probe, column), column.clone()),
        };
        columns.iter().map(source).collect()
    }
}

/// A column for the values of a key that were computed and kept, under an id that no plan reaches.
pub fn computed_column(place: usize, key: &Expr) -> Column {
    Column { id: ColumnId(u32::MAX - place as u32), ty: key.ty.clone() }
}

#[derive(Clone)]
pub struct Shape {
    pub kind: JoinKind,
    pub probe_layout: Vec<Column>,
    pub probe_keys: Vec<Expr>,
    pub residual: Vec<Expr>,
    pub band: Band,
    /// The columns that the residual and the mark's test need, and where they come from.
    pub pair_layout: Vec<Column>,
    pub pair_sources: Vec<Source>,
    pub output: Vec<Source>,
    /// For each column that the build side keeps, whether it is among the join's `grouped` ones.
    pub grouped: Vec<bool>,
}

impl Shape {
    /// Also gives the columns that the build side must keep.
    pub fn new(join: &Join, wanted: &[Column]) -> (Self, Vec<Column>) {
        let probe_keys: Vec<Expr> = join.keys.iter().map(|key| key.probe.clone()).collect();
        let mut layouts =
            Layouts { join, build_side: join.build.columns(), probe: inputs(&probe_keys), build: Vec::new() };
        let pair_layout = inputs(join.residual.iter().chain(mark_test(&join.kind)));
        let (pair_sources, output) = (layouts.sources(&pair_layout), layouts.sources(wanted));
        let grouped = layouts.build.iter().map(|column| join.grouped.contains(&column.id)).collect();
        let (kind, residual, band) = (join.kind.clone(), join.residual.clone(), join.band.clone());
        (
            Self {
                kind,
                probe_layout: layouts.probe,
                probe_keys,
                residual,
                band,
                pair_layout,
                pair_sources,
                output,
                grouped,
            },
            layouts.build,
        )
    }

    /// The same join for probe rows that have their keys among their columns. Also gives how to make such rows from
    /// this one's, and where the keys are in them.
    pub fn with_keys_as_columns(&self) -> (Self, Vec<Expr>, Vec<usize>) {
        let (mut shape, mut exprs) = (self.clone(), references(&self.probe_layout));
        let places: Vec<usize> = self.probe_keys.iter().map(|key| intern(&mut exprs, key)).collect();
        let computed = exprs.iter().enumerate().skip(self.probe_layout.len());
        shape.probe_layout.extend(computed.map(|(place, key)| computed_column(place, key)));
        shape.probe_keys = places.iter().map(|&place| Expr::column(&shape.probe_layout[place])).collect();
        (shape, exprs, places)
    }

    /// Whether probe rows come out by themselves, according to whether they found a match.
    pub fn tracks_probe(&self) -> bool {
        self.keeps_unmatched_probe_rows() || !(self.gives_pairs() || self.tracks_build())
    }

    /// Whether build rows come out after the probe, according to whether they found a match.
    pub fn tracks_build(&self) -> bool {
        use JoinKind::{Anti, Full, Mark, Outer, Semi};
        matches!(
            self.kind,
            Full | Outer(Side::Build) | Semi(Side::Build) | Anti(Side::Build) | Mark { side: Side::Build, .. }
        )
    }

    /// Whether a probe row with no match comes out.
    pub fn keeps_unmatched_probe_rows(&self) -> bool {
        use JoinKind::{Anti, Full, Mark, Outer, Single};
        matches!(self.kind, Full | Single | Outer(Side::Probe) | Anti(Side::Probe) | Mark { side: Side::Probe, .. })
    }

    /// Whether matching pairs come out, rather than the rows of one side.
    pub fn gives_pairs(&self) -> bool {
        matches!(self.kind, JoinKind::Inner | JoinKind::Outer(_) | JoinKind::Full | JoinKind::Single)
    }
}

pub fn mark_test(kind: &JoinKind) -> Option<&Expr> {
    if let JoinKind::Mark { test, .. } = kind { test.as_ref() } else { None }
}
