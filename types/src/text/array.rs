//! Arrays as text.

use std::num::{IntErrorKind, ParseIntError};

use super::number::write_integer;
use super::{Setting, is_space, parse_in, quote_from, trim, write_value};
use crate::array::{Array, ArrayBuilder, Dimension, check_dimension_count, element_count};
use crate::{Error, Result, SqlState, Type, Value, Zone};

pub(super) fn parse(element: &Type, text: &str, setting: Setting) -> Result<Value> {
    let mut parser =
        Parser { element, setting, text, rest: text, lengths: Vec::new(), rank: None, builder: ArrayBuilder::new() };
    let declared = parser.bounds()?;
    if !parser.eat('{') {
        return Err(parser.malformed("Array value must start with \"{\" or dimension information."));
    }
    parser.level(0)?;
    if !trim(parser.rest).is_empty() {
        return Err(parser.malformed("Junk after closing right brace."));
    }
    let found: Vec<Dimension> = parser.lengths.iter().flatten().copied().map(Dimension::new).collect();
    if !declared.is_empty() && !declared.iter().map(|d| d.len).eq(found.iter().map(|d| d.len)) {
        return Err(parser.malformed("Specified array dimensions do not match array contents."));
    }
    parser.builder.shape(if declared.is_empty() { found } else { declared })?;
    Ok(Value::Bytes(parser.builder.finish().into()))
}

struct Parser<'a> {
    element: &'a Type,
    setting: Setting<'a>,
    text: &'a str,
    rest: &'a str,
    /// The length of each level of braces, once one has closed.
    lengths: Vec<Option<usize>>,
    /// The level that holds elements, once one has been seen.
    rank: Option<usize>,
    builder: ArrayBuilder,
}

impl Parser<'_> {
    /// Skips white space, and then `symbol` if it is next.
    fn eat(&mut self, symbol: char) -> bool {
        self.rest = self.rest.trim_start_matches(is_space);
        self.rest.strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    /// Reads `[1:2][0:3]=`, if it is there.
    fn bounds(&mut self) -> Result<Vec<Dimension>> {
        let mut dimensions = Vec::new();
        while self.eat('[') {
            check_dimension_count(dimensions.len() + 1)?;
            let (range, rest) =
                self.rest.split_once(']').ok_or_else(|| self.malformed("Missing \"]\" after array dimensions."))?;
            let (lower, upper) = range.split_once(':').unwrap_or(("1", range));
            let (lower, upper) = (self.bound(lower)?, self.bound(upper)?);
            if upper < lower {
                return Err(Error::new(SqlState::ARRAY_SUBSCRIPT_ERROR, "upper bound cannot be less than lower bound"));
            }
            dimensions.push(Dimension { len: upper.abs_diff(lower) as usize + 1, lower });
            element_count(&dimensions)?;
            self.rest = rest;
        }
        if !dimensions.is_empty() && !self.eat('=') {
            return Err(self.malformed("Missing \"=\" after array dimensions."));
        }
        Ok(dimensions)
    }

    fn bound(&self, text: &str) -> Result<i32> {
        text.parse().map_err(|error: ParseIntError| match error.kind() {
            IntErrorKind::PosOverflow | IntErrorKind::NegOverflow => {
                Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "array bound is out of integer range")
            }
            _ => self.malformed("\"[\" must introduce explicitly-specified array dimensions."),
        })
    }

    /// Reads from just after an opening brace to just after its match.
    fn level(&mut self, depth: usize) -> Result<()> {
        check_dimension_count(depth + 1)?;
        self.lengths.resize(self.lengths.len().max(depth + 1), None);
        let mut len = 0;
        while !self.eat('}') {
            if len > 0 && !self.eat(',') {
                return Err(self.unexpected());
            }
            if self.eat('{') {
                self.level(depth + 1)?
            } else {
                self.element(depth)?
            }
            len += 1;
        }
        let even = self.rank.is_none_or(|rank| rank + 1 == self.lengths.len());
        if even && *self.lengths[depth].get_or_insert(len) == len { Ok(()) } else { Err(self.ragged()) }
    }

    fn element(&mut self, depth: usize) -> Result<()> {
        let quoted = self.eat('"');
        // Unquoted white space at the end is dropped, so `kept` ends at the last character that is not.
        let (mut content, mut kept, mut escaped) = (String::new(), 0, false);
        loop {
            let mut chars = self.rest.chars();
            let next = chars.next();
            match next {
                Some('"') if quoted => break self.rest = chars.as_str(),
                Some(',' | '}') if !quoted && kept > 0 => break,
                Some('"' | '{' | ',' | '}') if !quoted => return Err(self.unexpected()),
                Some('\\') => content.extend(chars.next().inspect(|_| escaped = true)),
                Some(c) => content.push(c),
                None => return Err(self.unexpected()),
            }
            if quoted || !next.is_some_and(is_space) {
                kept = content.len();
            }
            self.rest = chars.as_str();
        }
        if *self.rank.get_or_insert(depth) != depth {
            return Err(self.ragged());
        }
        let is_null = !quoted && !escaped && content[..kept].eq_ignore_ascii_case("null");
        let value = if is_null { Value::Null } else { parse_in(self.element, &content[..kept], self.setting)? };
        self.builder.push(&value);
        Ok(())
    }

    fn unexpected(&self) -> Error {
        match self.rest.chars().next() {
            None => self.malformed("Unexpected end of input."),
            Some(c @ ('{' | '}' | ',')) => self.malformed(&format!("Unexpected \"{c}\" character.")),
            Some(_) => self.malformed("Incorrectly quoted array element."),
        }
    }

    fn ragged(&self) -> Error {
        self.malformed("Multidimensional arrays must have sub-arrays with matching dimensions.")
    }

    fn malformed(&self, detail: &str) -> Error {
        Error::new(SqlState::INVALID_TEXT_REPRESENTATION, format!("malformed array literal: \"{}\"", self.text))
            .detail(detail)
    }
}

pub(super) fn write(element: &Type, array: Array, zone: &Zone, out: &mut Vec<u8>) {
    if array.is_empty() {
        return out.extend_from_slice(b"{}");
    }
    if array.dimensions().any(|dimension| dimension.lower != 1) {
        write_bounds(array, out);
    }
    // How many levels of braces have a boundary before the element at `position`.
    let boundaries = |position: usize| {
        let sizes =
            array.dimensions().scan(array.len(), |size, level| Some(std::mem::replace(size, *size / level.len)));
        sizes.filter(|&size| position.is_multiple_of(size)).count()
    };
    for (position, value) in array.elements().enumerate() {
        out.extend((position > 0).then_some(b','));
        out.resize(out.len() + boundaries(position), b'{');
        let start = out.len();
        write_value(element, value, zone, out);
        let looks_null = !value.is_null() && out[start..].eq_ignore_ascii_case(b"null");
        quote_from(start, looks_null, *b"{}", |_| b'\\', out);
        out.resize(out.len() + boundaries(position + 1), b'}');
    }
}

fn write_bounds(array: Array, out: &mut Vec<u8>) {
    for dimension in array.dimensions() {
        out.push(b'[');
        write_integer(dimension.lower, out);
        out.push(b':');
        write_integer(dimension.upper(), out);
        out.push(b']');
    }
    out.push(b'=');
}
