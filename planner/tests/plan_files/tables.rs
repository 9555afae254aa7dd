//! Tables that exist only as statistics, declared like this:
//!
//! ```text
//! table sales rows=1000
//! id int8 min=1 max=1000 distinct=1000
//! channel text sample=web,web,phone
//! ```

use std::collections::HashMap;
use std::sync::Arc;

use tarn_planner::{Catalog, Lookup, Relation, Table, TableId, Usage};
use tarn_types::{AsOf, Batch, ColumnStatistics, Field, FlatBuilder, Result, Statistics, Type, Vector, Zone, text};

#[derive(Clone, Default)]
pub struct Tables(Vec<Arc<Table>>);

struct Declared {
    rows: f64,
    columns: Vec<(ColumnStatistics, Option<Vector>)>,
}

impl Tables {
    pub fn declare(&mut self, declaration: &str) {
        let mut lines = declaration.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
        let header = lines.next().expect("a declaration has a first line");
        let (fields, columns) = lines.map(|words| column(&words)).unzip();
        let statistics = Arc::new(Declared { rows: options(&header)["rows"].parse().unwrap(), columns });
        let (id, name) = (TableId(self.0.len()), header[1].to_owned());
        self.0.push(Arc::new(Table {
            id,
            schema: "public".to_owned(),
            name,
            fields,
            source: tarn_planner::Source::Snapshot,
            definition: Arc::default(),
            statistics,
        }));
    }
}

/// The words of the form `key=value`.
pub fn options<'a>(words: &[&'a str]) -> HashMap<&'a str, &'a str> {
    words.iter().filter_map(|word| word.split_once('=')).collect()
}

fn column(words: &[&str]) -> (Field, (ColumnStatistics, Option<Vector>)) {
    let ty = match words[1] {
        "bool" => Type::Bool,
        "int4" => Type::Int4,
        "int8" => Type::Int8,
        "money" => Type::Decimal { precision: 15, scale: 2 },
        "date" => Type::Date,
        "text" => Type::Text,
        other => panic!("unknown type {other}"),
    };
    let options = options(words);
    let value = |text: &str| text::parse(&ty, text, &Zone::default()).unwrap();
    let statistics = ColumnStatistics {
        distinct: options.get("distinct").map(|count| count.parse().unwrap()),
        null_share: None,
        min: options.get("min").map(|text| value(text)),
        max: options.get("max").map(|text| value(text)),
    };
    let sample = options.get("sample").map(|values| {
        let mut builder = FlatBuilder::new(ty.physical());
        values.split(',').for_each(|text| builder.push(&value(text)));
        builder.finish().into()
    });
    (Field::new(words[0], ty), (statistics, sample))
}

impl Catalog for Tables {
    fn find(&self, lookup: Lookup, _: Option<AsOf>, _: Usage) -> Result<Option<Relation>> {
        let Lookup::Name(_, name) = lookup else { return Ok(None) };
        Ok(self.0.iter().find(|table| table.name == name.name).cloned().map(Relation::from))
    }
}

impl Statistics for Declared {
    fn rows(&self) -> f64 {
        self.rows
    }

    fn column(&self, column: usize) -> ColumnStatistics {
        self.columns[column].0.clone()
    }

    fn sample(&self, columns: &[usize]) -> Option<Batch> {
        let vectors: Vec<Vector> = columns.iter().map(|&it| self.columns[it].1.clone()).collect::<Option<_>>()?;
        let len = vectors.first()?.len();
        Some(Batch::new(vectors, len))
    }
}
