//! The rows of a statement.

use tarn_exec::Results;
use tarn_types::{Batch, Field, FlatBuilder, Result, Type, Value, Vector};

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
        let rows: Vec<_> = rows.iter().map(|row| row.map(Value::text).to_vec()).collect();
        Self::of_values(tag, text_fields(&names), &rows)
    }

    pub(super) fn of_values(tag: &'static str, fields: Vec<Field>, rows: &[Vec<Value>]) -> Self {
        let column = |(index, field): (usize, &Field)| {
            let mut values = FlatBuilder::with_capacity(field.ty.physical(), rows.len());
            rows.iter().for_each(|row| values.push(&row[index]));
            Vector::from(values.finish())
        };
        let batch = Batch::new(fields.iter().enumerate().map(column).collect(), rows.len());
        Self::of_batches(tag.to_owned(), fields, vec![batch])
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
