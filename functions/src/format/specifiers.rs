//! `format`, which works like C's `sprintf`.

use tarn_expr::Context;
use tarn_macros::scalar;
use tarn_types::size::check_value;
use tarn_types::{Error, Result, SqlState};

use crate::declare::{Datum, Variadic};
use crate::text::{quote_ident, quote_literal, write_bytes};

/// Fills in a template. `%s` is a value, `%I` a quoted name and `%L` a quoted literal. After the `%` may come a
/// position, such as `2$`, and a width, such as `-10` or `*`.
#[scalar(
    "format(text, variadic any) -> text",
    stable,
    takes_nulls,
    example("format('%I = %L, %1$5s', 'Size', NULL)", "\"Size\" = NULL,  Size")
)]
fn format(template: &str, values: Variadic, context: &Context, out: &mut String) -> Result<()> {
    Formatter { rest: template, values: &values.collect::<Vec<_>>(), next: 0, context }.run(out)
}

/// Fills in a template that needs no values.
#[scalar("format(text) -> text", stable, example("format('100%%')", "100%"))]
fn format_nothing(template: &str, context: &Context, out: &mut String) -> Result<()> {
    Formatter { rest: template, values: &[], next: 0, context }.run(out)
}

struct Formatter<'a> {
    rest: &'a str,
    values: &'a [Option<Datum<'a>>],
    /// The index of the value that a specifier without a position takes.
    next: usize,
    context: &'a Context,
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(SqlState::INVALID_PARAMETER_VALUE, message)
}

fn number_out_of_range() -> Error {
    Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "number is out of range")
}

impl Formatter<'_> {
    fn run(mut self, out: &mut String) -> Result<()> {
        while let Some((before, after)) = self.rest.split_once('%') {
            out.push_str(before);
            self.rest = after;
            if self.eat('%') { out.push('%') } else { self.specifier(out)? }
        }
        out.push_str(self.rest);
        Ok(())
    }

    fn eat(&mut self, character: char) -> bool {
        self.rest.strip_prefix(character).map(|rest| self.rest = rest).is_some()
    }

    fn number(&mut self) -> Result<Option<i32>> {
        let digits;
        (digits, self.rest) = self.rest.split_at(self.rest.bytes().take_while(u8::is_ascii_digit).count());
        (!digits.is_empty()).then(|| digits.parse().map_err(|_| number_out_of_range())).transpose()
    }

    /// Reads `n$`, if that comes next, as an index.
    fn position(&mut self) -> Result<Option<usize>> {
        let before = self.rest;
        match self.number()?.filter(|_| self.eat('$')) {
            Some(0) => Err(invalid("format specifies argument 0, but arguments are numbered from 1")),
            Some(position) => Ok(Some(position as usize - 1)),
            None => {
                self.rest = before;
                Ok(None)
            }
        }
    }

    /// The text of the value at an index, or else of the next one.
    fn value(&mut self, index: Option<usize>) -> Result<Option<String>> {
        let index = index.unwrap_or(self.next);
        self.next = index + 1;
        let value = self.values.get(index).ok_or_else(|| invalid("too few arguments for format()"))?;
        Ok(value.map(|value| {
            let mut text = String::new();
            write_bytes(&mut text, |bytes| value.write(self.context, bytes));
            text
        }))
    }

    fn width(&mut self) -> Result<i32> {
        if !self.eat('*') {
            return Ok(self.number()?.unwrap_or(0));
        }
        let position = self.position()?;
        let Some(text) = self.value(position)? else { return Ok(0) };
        let width = crate::cast::parse(&tarn_types::Type::Int4, &text, self.context)?.as_integer().unwrap_or(0) as i32;
        if width == i32::MIN { Err(number_out_of_range()) } else { Ok(width) }
    }

    fn specifier(&mut self, out: &mut String) -> Result<()> {
        let position = self.position()?;
        let has_minus = self.rest.starts_with('-');
        self.rest = self.rest.trim_start_matches('-');
        let width = self.width()?;
        let Some(kind) = ['s', 'I', 'L'].into_iter().find(|&kind| self.eat(kind)) else {
            let error = invalid(match self.rest.chars().next() {
                Some(other) => format!("unrecognized format() type specifier \"{other}\""),
                None => "unterminated format() type specifier".to_owned(),
            });
            return Err(error.hint("For a single \"%\" use \"%%\"."));
        };
        let mut text = String::new();
        match (kind, self.value(position)?) {
            ('s', value) => text = value.unwrap_or_default(),
            ('I', Some(name)) => quote_ident(&name, &mut text),
            ('L', Some(literal)) => quote_literal(&literal, &mut text),
            ('L', None) => text.push_str("NULL"),
            _ => {
                let message = "null values cannot be formatted as an SQL identifier";
                return Err(Error::new(SqlState::NULL_VALUE_NOT_ALLOWED, message));
            }
        }
        let missing = (width.unsigned_abs() as usize).saturating_sub(text.chars().count());
        check_value(out.len() + text.len() + missing)?;
        let padding = " ".repeat(missing);
        out.extend(if has_minus || width < 0 { [text, padding] } else { [padding, text] });
        Ok(())
    }
}
