//! The rows of a statement.

use tarn_exec::Results;
use tarn_types::{Batch, Field, Flat, Result, StringsBuilder, Type, Vector};

/// Dropping the rows stops the query that makes them.
pub struct Rows {
    fields: Vec<Field>,
    /// The command tag, unless it is a query's, which counts the rows that were sent.
    tag: Option<String>,
    source: Source,
}

enum Source {
    Query(Results),
    Ready(std::vec::IntoIter<Batch>),
}

impl Rows {
    pub(super) fn of_query(fields: Vec<Field>, results: Results) -> Self {
        Self { fields, tag: None, source: Source::Query(results) }
    }

    pub(super) fn of_text<const N: usize>(tag: &'static str, names: [&str; N], rows: &[[&str; N]]) -> Self {
        let column = |index: usize| {
            let mut strings = StringsBuilder::with_capacity(rows.len());
            rows.iter().for_each(|row| strings.push_str(row[index]));
            Vector::from(Flat::from(strings.finish()))
        };
        let batch = Batch::new((0..N).map(column).collect(), rows.len());
        Self::of_batches(tag.to_owned(), text_fields(&names), vec![batch])
    }

    /// The batches have no position lists.
    pub(super) fn of_batches(tag: String, fields: Vec<Field>, batches: Vec<Batch>) -> Self {
        Self { fields, tag: Some(tag), source: Source::Ready(batches.into_iter()) }
    }

    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// Whether the rows are still being computed, which may fail.
    pub(super) fn is_running(&self) -> bool {
        matches!(self.source, Source::Query(_))
    }

    /// The next batch, which has no position list. After the last there is always `None`.
    pub async fn next(&mut self) -> Result<Option<Batch>> {
        let batch = match &mut self.source {
            Source::Query(results) => results.next().await?,
            Source::Ready(batches) => batches.next(),
        };
        if batch.is_none() {
            self.source = Source::Ready(Default::default());
        }
        Ok(batch)
    }

    /// The command tag, after `count` rows.
    pub fn tag(&self, count: usize) -> String {
        self.tag.clone().unwrap_or_else(|| format!("SELECT {count}"))
    }
}

pub(super) fn text_fields(names: &[&str]) -> Vec<Field> {
    names.iter().map(|name| Field::new(*name, Type::Text)).collect()
}
