//! Parsing and binding: what a client sees before any row. Answers are checked in `sqllogictest/`.

mod errors;
mod limits;
mod names;
mod parameters;
mod statements;

use std::sync::Arc;

use tarn_planner::{
    Catalog, Description, Environment, Lookup, QueryText, Relation, Statement, Table, TableId, Usage, logical,
};
use tarn_types::{AsOf, Batch, ColumnStatistics, Field, Result, Statistics, Type, Value};

/// The empty tables `t(a, b, c, d)` and `u(a, "Mixed")`.
struct Tables;

impl Catalog for Tables {
    fn find(&self, lookup: Lookup, _: Option<AsOf>, _: Usage) -> Result<Option<Relation>> {
        let Lookup::Name(_, name) = lookup else { return Ok(None) };
        let money = Type::Decimal { precision: 10, scale: 2 };
        let (id, fields) = match name.name.as_str() {
            "t" => (0, vec![("a", Type::Int4), ("b", Type::Text), ("c", money), ("d", Type::Date)]),
            "u" => (1, vec![("a", Type::Int8), ("Mixed", Type::Text)]),
            _ => return Ok(None),
        };
        let table = Table {
            id: TableId(id),
            schema: "public".to_owned(),
            name: name.name.clone(),
            fields: fields.into_iter().map(|(name, ty)| Field::new(name, ty)).collect(),
            source: tarn_planner::Source::Snapshot,
            definition: Arc::default(),
            statistics: Arc::new(Self),
        };
        Ok(Some(Arc::new(table).into()))
    }
}

impl Statistics for Tables {
    fn rows(&self) -> f64 {
        0.0
    }

    fn column(&self, _: usize) -> ColumnStatistics {
        ColumnStatistics::default()
    }

    fn sample(&self, _: &[usize]) -> Option<Batch> {
        None
    }
}

fn with_query<T>(sql: &str, step: impl FnOnce(&QueryText, &Environment) -> Result<T>) -> Result<T> {
    let environment = Environment { catalog: &Tables, functions: tarn_functions::registry(), context: &Arc::default() };
    match tarn_planner::parse(sql)?.remove(0) {
        Statement::Query(query) => step(&query, &environment),
        Statement::Unsupported(error) => Err(error),
        other => panic!("{other:?} is not a query"),
    }
}

fn describe(sql: &str, declared: &[Type]) -> Result<Description> {
    with_query(sql, |query, environment| tarn_planner::describe(query, environment, declared))
}

fn bind(sql: &str, parameters: &[(Type, Value)]) -> Result<logical::Query> {
    with_query(sql, |query, environment| tarn_planner::bind(query, environment, parameters))
}
