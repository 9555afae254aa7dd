//! What values mean: their text and binary forms, their order and their arithmetic.
//!
//! The expected results in tables are PostgreSQL 18's, in the time zone `America/New_York`.

mod binary;
mod datetime;
mod keys;
mod nested;
mod numeric;
mod text;

use tarn_types::{Field, Result, Type, Value, Zone};

fn new_york() -> Zone {
    Zone::parse("America/New_York").unwrap()
}

fn parse(ty: &Type, text: &str) -> Result<Value> {
    tarn_types::text::parse(ty, text, &new_york())
}

fn show(ty: &Type, value: &Value) -> String {
    tarn_types::text::to_string(ty, value, &new_york())
}

/// A result as the tables write it.
fn outcome(result: Result<impl ToString>) -> String {
    result.map_or_else(|error| format!("error {}", error.state.code()), |value| value.to_string())
}

fn array_of(element: Type) -> Type {
    Type::Array(element.into())
}

fn record_of<const N: usize>(types: [Type; N]) -> Type {
    Type::Record(types.map(|ty| Field::new("f", ty)).into())
}
