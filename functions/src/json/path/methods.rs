//! The methods that turn a scalar into another.

use tarn_types::jsonb::{Jsonb, JsonbBuilder, Node};
use tarn_types::numeric::Numeric;
use tarn_types::{Error, Result, SqlState, Type, Value, ValueRef, Zone, text};

use super::tree::Method;
use crate::json::Document;

pub const CONVERSIONS: [&str; 10] =
    ["abs", "floor", "ceiling", "double", "integer", "bigint", "number", "decimal", "boolean", "string"];

/// The stored form of the one value that `write` gives a builder.
pub fn scalar(write: impl FnOnce(&mut JsonbBuilder)) -> Result<Vec<u8>> {
    let mut builder = JsonbBuilder::new();
    write(&mut builder);
    builder.finish().map(<[u8]>::to_vec)
}

fn read(ty: &Type, text: &str) -> Option<Value> {
    text::parse(ty, text, &Zone::default()).ok()
}

impl Method {
    pub fn apply(&self, item: Jsonb) -> Result<Vec<u8>> {
        let converted = match (self.name, item.node()) {
            (_, Node::Null | Node::Array(_) | Node::Object(_)) => None,
            ("string", _) => item.unquoted().ok().map(|text| scalar(|out| out.string(&text))),
            ("boolean", node) => truth(node).map(|value| scalar(|out| out.bool(value))),
            (_, node) => self.number(node).filter(Numeric::is_finite).map(|value| scalar(|out| out.number(&value))),
        };
        converted.unwrap_or_else(|| {
            let message = format!("jsonpath item method .{}() cannot be applied to {item}", self.name);
            Err(Error::new(SqlState::NON_NUMERIC_SQL_JSON_ITEM, message))
        })
    }

    fn number(&self, node: Node) -> Option<Numeric> {
        let fit = |number: Numeric| match self.digits {
            Some((precision, scale)) => number.fit(precision, scale).ok(),
            None => Some(number),
        };
        let integer = |ty, text| read(ty, text)?.as_integer().map(|value| Numeric::new(value, 0));
        match (self.name, node) {
            ("abs", Node::Number(number)) => Some(number.abs()),
            ("floor", Node::Number(number)) => number.floor().ok(),
            ("ceiling", Node::Number(number)) => number.ceil().ok(),
            ("double", Node::Number(number)) => number.to_f64().is_ok().then_some(number),
            ("double", Node::String(text)) => {
                ValueRef::from(&read(&Type::Float8, text)?).as_f64().map(Numeric::from_f64)
            }
            ("integer", Node::Number(number)) => number.to_integer::<i32>(self.name).ok().map(Numeric::from),
            ("integer", Node::String(text)) => integer(&Type::Int4, text),
            ("bigint", Node::Number(number)) => number.to_integer::<i64>(self.name).ok().map(Numeric::from),
            ("bigint", Node::String(text)) => integer(&Type::Int8, text),
            ("number" | "decimal", Node::Number(number)) => fit(number),
            ("number" | "decimal", Node::String(text)) => fit(Numeric::parse(text).ok()?),
            _ => None,
        }
    }
}

fn truth(node: Node) -> Option<bool> {
    match node {
        Node::Bool(value) => Some(value),
        Node::Number(number) => number.to_string().parse::<i32>().ok().map(|integer| integer != 0),
        Node::String(text) if text == text.trim() => read(&Type::Bool, text).map(|value| value == Value::Bool(true)),
        _ => None,
    }
}
