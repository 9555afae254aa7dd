//! The rows of a statement.

use futures::TryStreamExt;
use futures::stream::BoxStream;
use tarn_exec::Results;
use tarn_planner::Origin;
use tarn_types::{Batch, Field, FlatBuilder, Result, SqlState, Type, Value, Vector};

/// What a client is told about the columns of a result.
#[derive(Clone)]
pub struct Heading {
    pub fields: Vec<Field>,
    /// One for each field.
    pub origins: Vec<Origin>,
}

impl From<Vec<Field>> for Heading {
    fn from(fields: Vec<Field>) -> Self {
        Self { origins: fields.iter().map(|field| Origin::of_type(&field.ty)).collect(), fields }
    }
}

/// Dropping the rows stops the query that makes them.
pub struct Rows {
    pub heading: Heading,
    /// Whether they come from a BINARY cursor.
    pub binary: bool,
    tag: Tag,
    source: Source,
}

enum Tag {
    /// A word that the number of rows sent follows.
    Counting(&'static str),
    Whole(&'static str),
}

enum Source {
    Query {
        results: Results,
        /// Whether running it again could do no harm.
        is_repeatable: bool,
        /// The first outcome, if that has been awaited already.
        first: Option<Result<Option<Batch>>>,
    },
    Fetch(BoxStream<'static, Result<Batch>>),
    Ready(std::vec::IntoIter<Batch>),
}

impl Rows {
    pub(super) fn of_query(heading: Heading, results: Results, is_repeatable: bool) -> Self {
        let source = Source::Query { results, is_repeatable, first: None };
        Self { heading, binary: false, tag: Tag::Counting("SELECT"), source }
    }

    pub(super) fn of_fetch(heading: Heading, binary: bool, batches: BoxStream<'static, Result<Batch>>) -> Self {
        Self { heading, binary, tag: Tag::Counting("FETCH"), source: Source::Fetch(batches) }
    }

    pub(super) fn of_text<const N: usize>(tag: &'static str, names: [&str; N], rows: &[[&str; N]]) -> Self {
        let rows: Vec<_> = rows.iter().map(|row| row.map(Value::text).to_vec()).collect();
        Self::of_values(tag, text_fields(&names), &rows)
    }

    pub(super) fn of_values(tag: &'static str, fields: Vec<Field>, rows: &[Vec<Value>]) -> Self {
        let batches = vec![batch(&fields, rows)];
        Self { tag: Tag::Whole(tag), ..Self::of_batches(tag, fields.into(), batches) }
    }

    /// The one row of a query.
    pub(super) fn of_row(heading: Heading, row: Vec<Value>) -> Self {
        let batches = vec![batch(&heading.fields, &[row])];
        Self::of_batches("SELECT", heading, batches)
    }

    /// The batches have no position lists. The number of rows follows the `tag`.
    pub(super) fn of_batches(tag: &'static str, heading: Heading, batches: Vec<Batch>) -> Self {
        Self { heading, binary: false, tag: Tag::Counting(tag), source: Source::Ready(batches.into_iter()) }
    }

    pub fn fields(&self) -> &[Field] {
        &self.heading.fields
    }

    /// Whether the rows are still being computed, which may fail.
    pub(super) fn is_running(&self) -> bool {
        !matches!(self.source, Source::Ready(_))
    }

    pub(super) fn is_fetch(&self) -> bool {
        matches!(self.source, Source::Fetch(_))
    }

    /// Fails if a query that could be run again runs out of memory before its first row. Any other outcome is kept.
    pub(super) async fn check_memory(&mut self) -> Result<()> {
        if let Source::Query { results, is_repeatable: true, first } = &mut self.source {
            match results.next().await {
                Err(error) if error.state == SqlState::OUT_OF_MEMORY => return Err(error),
                outcome => *first = Some(outcome),
            }
        }
        Ok(())
    }

    /// The next batch, which has no position list. After the last there is always `None`.
    pub async fn next(&mut self) -> Result<Option<Batch>> {
        let batch = match &mut self.source {
            Source::Query { results, first, .. } => match first.take() {
                Some(first) => first?,
                None => results.next().await?,
            },
            Source::Fetch(batches) => batches.try_next().await?,
            Source::Ready(batches) => batches.next(),
        };
        if batch.is_none() {
            self.source = Source::Ready(Default::default());
        }
        Ok(batch)
    }

    /// The command tag, after `count` rows.
    pub fn tag(&self, count: u64) -> String {
        match &self.tag {
            Tag::Counting(word) => format!("{word} {count}"),
            Tag::Whole(tag) => (*tag).to_owned(),
        }
    }
}

pub(super) fn batch(fields: &[Field], rows: &[Vec<Value>]) -> Batch {
    let column = |(index, field): (usize, &Field)| {
        let mut values = FlatBuilder::with_capacity(field.ty.physical(), rows.len());
        rows.iter().for_each(|row| values.push(&row[index]));
        Vector::from(values.finish())
    };
    Batch::new(fields.iter().enumerate().map(column).collect(), rows.len())
}

pub(super) fn text_fields(names: &[&str]) -> Vec<Field> {
    names.iter().map(|name| Field::new(*name, Type::Text)).collect()
}
