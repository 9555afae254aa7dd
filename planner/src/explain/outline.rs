//! A plan with the names that it takes to show it.

use std::sync::Arc;

use super::pipelines::Pipelines;
use super::text::Describer;
use crate::logical::Columns;
use crate::physical::{self, Actual, Node, Operator, Scan};
use crate::{Optimized, TableId};

/// Unlike an [`Optimized`], it keeps no version of any table alive, so it may outlive its statement.
pub struct Outline {
    /// Shared with the engine.
    pub query: Arc<physical::Query>,
    /// As [`Optimized::target`].
    pub(super) target: Option<(String, String)>,
    pub(super) columns: Columns,
    tables: Vec<TableName>,
}

pub(super) struct TableName {
    id: TableId,
    pub schema: String,
    pub name: String,
}

impl Outline {
    pub fn new(Optimized { query, target, columns, tables, .. }: Optimized) -> Arc<Self> {
        let tables = tables.iter().map(|it| TableName { id: it.id, schema: it.schema.clone(), name: it.name.clone() });
        Arc::new(Self { query: Arc::new(query), target, columns, tables: tables.collect() })
    }

    pub(super) fn table(&self, scan: &Scan) -> Option<&TableName> {
        self.tables.iter().find(|table| table.id == scan.table)
    }

    /// Whether the rows of a source stream into a LIMIT that has got all that it wants.
    pub fn has_filled_limit(&self, source: &Node, actual: &[Actual]) -> bool {
        let is_filled = |node: &&Node| match (&node.operator, &actual[node.id]) {
            (Operator::Limit { count: Some(count), .. }, own) => own.rows >= count.saturating_mul(own.runs),
            _ => false,
        };
        let pipelines = Pipelines::of(&self.query.root).all;
        pipelines.iter().any(|nodes| nodes[0].id == source.id && nodes.iter().any(is_filled))
    }

    /// How the node's line of EXPLAIN starts.
    pub fn name(&self, node: &Node) -> String {
        Describer::new(self).name(&node.operator)
    }

    /// The node's line of EXPLAIN.
    pub fn describe(&self, node: &Node) -> String {
        Describer::new(self).describe(&node.operator)
    }
}
