//! `text::jsonb -> 'a' ->> 'b'` and its kin, in one pass that checks the text and converts only the member it finds.

use std::borrow::Cow;

use tarn_expr::{Expr, ExprKind, Kernel, Syntax};
use tarn_types::array::Array;
use tarn_types::jsonb::{self, JsonText, Jsonb, Kind};
use tarn_types::{Flat, Result, Type};

use super::Document;
use super::document::parse_index;
use crate::declare::sql;

/// The kernel of a call that follows constant keys into text that is cast to JSON, if the call is one.
pub fn from_text(call: &Expr) -> Option<Box<dyn Kernel>> {
    let (mut path, mut source) = (keys(&call.args[1])?, &call.args[0]);
    loop {
        let ExprKind::Call(function) = source.kind else { return None };
        match &source.args[..] {
            [text] if function.syntax == Syntax::Cast && matches!(text.ty, Type::Text | Type::Varchar(_)) => {
                let (text, is_jsonb, result) = (text.clone(), source.ty == Type::Jsonb, call.ty.clone());
                return Some(Box::new(Lookup { text, path, is_jsonb, result }));
            }
            [object, step] if matches!(function.name, "->" | "#>") => {
                (path, source) = ([keys(step)?, path].concat(), object);
            }
            _ => return None,
        }
    }
}

/// A constant key, or a constant path that can only lead through objects. There is at least one.
fn keys(step: &Expr) -> Option<Vec<String>> {
    let constant = step.as_literal()?;
    match step.ty {
        Type::Text => Some(vec![constant.as_str()?.to_owned()]),
        Type::Array(_) => {
            let path = Some(Array::new(constant.as_bytes()?)).filter(|path| !path.is_empty())?;
            path.elements().map(|step| step.as_str().filter(|it| parse_index(it).is_none()).map(String::from)).collect()
        }
        _ => None,
    }
}

struct Lookup {
    text: Expr,
    path: Vec<String>,
    is_jsonb: bool,
    result: Type,
}

impl Lookup {
    #[inline]
    fn find<'a>(&self, text: &'a str) -> Result<Option<JsonText<'a>>> {
        let first = jsonb::find_member(text, &self.path[0], self.is_jsonb)?;
        Ok(first.and_then(|first| self.path[1..].iter().try_fold(first, |object, key| object.member(key))))
    }

    #[inline]
    fn text<'a>(&self, found: JsonText<'a>) -> Result<Option<Cow<'a, str>>> {
        // `jsonb` respaces a container, writes out an exponent, and has no negative zero.
        let is_respelled = match found.kind() {
            Kind::Number => found.as_str().starts_with("-0") || found.as_str().contains(['e', 'E']),
            kind => !kind.is_scalar(),
        };
        if self.is_jsonb && is_respelled {
            return Ok(Some(Jsonb::new(&jsonb::parse(found.as_str())?).to_string().into()));
        }
        found.sql_text()
    }
}

impl Kernel for Lookup {
    fn arguments(&self) -> Option<&[Expr]> {
        Some(std::slice::from_ref(&self.text))
    }

    fn call(&mut self, args: &[Flat], len: usize) -> Result<Flat> {
        let texts = args[0].strings().texts()?;
        let find = |row| self.find(texts.get(row));
        match self.result {
            Type::Json => sql::Json::collect(len, find),
            Type::Jsonb => sql::Jsonb::write(len, |row, out| find(row)?.map(|it| out.json(it.as_str())).transpose()),
            _ => sql::Text::write(len, |row, out| {
                let Some(found) = find(row)? else { return Ok(None) };
                Ok(self.text(found)?.map(|text| out.push_str(&text)))
            }),
        }
    }
}
