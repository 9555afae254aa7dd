//! Writes SQL values as JSON text, spaced as PostgreSQL spaces it. A `jsonb` result is parsed from that text.

use std::collections::HashSet;

use tarn_types::array::Dimension;
use tarn_types::jsonb::{self, Jsonb, JsonbBuilder, Kind};
use tarn_types::{Field, Result, Type, ValueRef, Zone, record, text};

use super::invalid;
use super::validity::duplicate_key;
use crate::array::null_error;
use crate::declare::{Datum, List};

/// Which of the two types the text is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Flavor {
    Json,
    Jsonb,
}

/// Where a result of either type goes.
pub trait Output {
    const FLAVOR: Flavor;

    /// Takes the value whose text `write` appends.
    fn write(&mut self, write: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()>;
}

impl Output for Vec<u8> {
    const FLAVOR: Flavor = Flavor::Json;

    fn write(&mut self, write: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
        write(self)
    }
}

impl Output for JsonbBuilder {
    const FLAVOR: Flavor = Flavor::Jsonb;

    fn write(&mut self, write: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
        let mut json = Vec::new();
        write(&mut json)?;
        self.json(text::from_utf8(&json)?)
    }
}

#[derive(Clone, Copy, Default)]
pub struct MemberRules {
    pub drops_nulls: bool,
    /// The key of a member that is left out counts as well.
    pub is_unique: bool,
}

pub struct Writer<'a> {
    pub zone: &'a Zone,
    pub flavor: Flavor,
    pub out: &'a mut Vec<u8>,
}

/// Appends what `to_json` gives for a value.
pub fn write_json(ty: &Type, value: ValueRef, zone: &Zone, out: &mut Vec<u8>) {
    Writer { zone, flavor: Flavor::Json, out }.value(Datum { ty, value });
}

impl Writer<'_> {
    pub fn push(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
    }

    pub fn value(&mut self, datum: Datum) {
        self.value_separated(datum, ",");
    }

    /// `separator` goes between the outermost elements or fields.
    pub fn value_separated(&mut self, datum: Datum, separator: &str) {
        match (datum.value, datum.ty) {
            (ValueRef::Null, _) => self.push("null"),
            (ValueRef::Bool(value), _) => self.push(if value { "true" } else { "false" }),
            (ValueRef::Bytes(bytes), Type::Record(fields)) => self.record(fields, bytes, separator),
            (_, Type::Array(_) | Type::Int2Vector | Type::OidVector) => {
                let List { element, array } = datum.into();
                self.array(element, &array.dimensions().collect::<Vec<_>>(), &mut array.elements(), separator);
            }
            (_, Type::Json | Type::Jsonb) => text::write_value(datum.ty, datum.value, self.zone, self.out),
            (_, ty) => {
                let start = self.out.len();
                self.scalar(datum);
                // NaN and the infinities end in a letter, and are strings to JSON.
                if !is_number(ty) || !self.out.last().is_some_and(u8::is_ascii_digit) {
                    self.quote_from(start);
                }
            }
        }
    }

    /// Appends the text of a value, with timestamps in ISO 8601's form.
    fn scalar(&mut self, datum: Datum) {
        let start = self.out.len();
        text::write_value(datum.ty, datum.value, self.zone, self.out);
        if !matches!(datum.ty, Type::Timestamp | Type::TimestampTz) {
            return;
        }
        let Some(space) = (start..self.out.len()).find(|&at| self.out[at] == b' ') else { return };
        self.out[space] = b'T';
        let end = self.out.len() - if self.out.ends_with(b" BC") { 3 } else { 0 };
        if matches!(self.out[end - 3], b'+' | b'-') {
            self.out.splice(end..end, *b":00");
        }
    }

    fn quote_from(&mut self, start: usize) {
        let plain = self.out.split_off(start);
        jsonb::write_string(&String::from_utf8_lossy(&plain), self.out);
    }

    fn array(&mut self, ty: &Type, dimensions: &[Dimension], elements: &mut record::Fields, separator: &str) {
        self.push("[");
        for index in 0..dimensions.first().map_or(0, |outermost| outermost.len) {
            self.push(if index > 0 { separator } else { "" });
            match &dimensions[1..] {
                [] => self.value(Datum { ty, value: elements.next().into() }),
                inner => self.array(ty, inner, elements, ","),
            }
        }
        self.push("]");
    }

    fn record(&mut self, fields: &[Field], bytes: &[u8], separator: &str) {
        self.push("{");
        for (index, (field, value)) in fields.iter().zip(record::fields(bytes)).enumerate() {
            self.push(if index > 0 { separator } else { "" });
            jsonb::write_string(&field.name, self.out);
            self.push(":");
            self.value(Datum { ty: &field.ty, value });
        }
        self.push("}");
    }

    /// Appends a scalar as a string, and gives that.
    fn key(&mut self, key: Datum) -> Result<&[u8]> {
        let start = self.out.len();
        match (key.value, key.ty) {
            (ValueRef::Null, _) if self.flavor == Flavor::Jsonb => return Err(invalid("key must not be null")),
            (ValueRef::Null, _) => return Err(null_error("null value not allowed for object key")),
            (_, Type::Array(_) | Type::Record(_) | Type::Json | Type::Jsonb) => {
                return Err(invalid("key value must be scalar, not array, composite, or json"));
            }
            _ => self.value(key),
        }
        if self.out[start] != b'"' {
            self.quote_from(start);
        }
        Ok(&self.out[start..])
    }

    /// Appends members, without the braces around them.
    pub fn members<'v>(
        &mut self,
        members: impl Iterator<Item = (Datum<'v>, Datum<'v>)>,
        rules: MemberRules,
    ) -> Result<()> {
        let (first, mut seen) = (self.out.len(), HashSet::new());
        for (key, value) in members {
            let start = self.out.len();
            self.push(if start > first { ", " } else { "" });
            let key = self.key(key)?;
            if rules.is_unique && !seen.insert(key.to_vec()) {
                return Err(duplicate_key(&String::from_utf8_lossy(key)));
            }
            if rules.drops_nulls && self.is_null(value) {
                self.out.truncate(start);
                continue;
            }
            self.push(" : ");
            self.value(value);
        }
        Ok(())
    }

    /// PostgreSQL's `jsonb` objects also leave out a value that is JSON's null.
    fn is_null(&self, datum: Datum) -> bool {
        match (datum.value, datum.ty, self.flavor) {
            (ValueRef::Bytes(bytes), Type::Jsonb, Flavor::Jsonb) => Jsonb::new(bytes).kind() == Kind::Null,
            (ValueRef::Bytes(text), Type::Json, Flavor::Jsonb) => text.trim_ascii() == b"null",
            (value, ..) => value.is_null(),
        }
    }
}

fn is_number(ty: &Type) -> bool {
    use Type::{Decimal, Float4, Float8, Int2, Int4, Int8, Numeric, WideNumeric};
    matches!(ty, Int2 | Int4 | Int8 | Float4 | Float8 | Decimal { .. } | Numeric | WideNumeric { .. })
}
