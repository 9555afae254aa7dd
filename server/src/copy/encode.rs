//! Writes rows as lines of text or CSV.

use tarn_planner::copy::{Format, Header, Options};
use tarn_types::{Batch, Field, Result, ValueRef, Zone, text};

use super::choose;

pub struct Encoder {
    options: Options,
    force_quote: Vec<bool>,
    /// The bytes that a value cannot hold as they are.
    is_special: [bool; 256],
    scratch: Vec<u8>,
    spells_booleans: bool,
}

impl Encoder {
    pub fn new(options: Options, fields: &[Field]) -> Result<Self> {
        let specials: &[u8] = match options.format {
            Format::Csv => &[options.delimiter, options.quote, b'\n', b'\r'],
            _ => &[options.delimiter, b'\\', 8, 9, 10, 11, 12, 13],
        };
        let is_special = std::array::from_fn(|byte| specials.contains(&(byte as u8)));
        let force_quote = choose("FORCE_QUOTE", &options.force_quote, &options, fields)?;
        Ok(Self { options, force_quote, is_special, scratch: Vec::new(), spells_booleans: false })
    }

    /// Other programs take `t` and `f` in a CSV file for text, while PostgreSQL reads `true` and `false` as well.
    pub fn for_file(self) -> Self {
        Self { spells_booleans: self.options.format == Format::Csv, ..self }
    }

    /// A binary row is laid out as the wire's own rows are, so it is not written here.
    pub fn is_binary(&self) -> bool {
        self.options.format == Format::Binary
    }

    pub fn has_header(&self) -> bool {
        self.options.header != Header::Absent
    }

    pub fn write_header(&mut self, fields: &[Field], out: &mut Vec<u8>) {
        for (index, field) in fields.iter().enumerate() {
            out.extend((index > 0).then_some(self.options.delimiter));
            let start = out.len();
            out.extend_from_slice(field.name.as_bytes());
            self.protect(out, start, false);
        }
        out.push(b'\n');
    }

    pub fn write_row(&mut self, fields: &[Field], batch: &Batch, row: usize, zone: &Zone, out: &mut Vec<u8>) {
        for (index, (column, field)) in batch.columns.iter().zip(fields).enumerate() {
            out.extend((index > 0).then_some(self.options.delimiter));
            let (values, row, start) = (column.base(), column.base_index(row), out.len());
            if values.is_null(row) {
                out.extend_from_slice(self.options.null.as_bytes());
            } else {
                match ValueRef::at(values, row) {
                    ValueRef::Bool(value) if self.spells_booleans => {
                        out.extend(if value { &b"true"[..] } else { b"false" })
                    }
                    value => text::write_value(&field.ty, value, zone, out),
                }
                self.protect(out, start, self.force_quote[index]);
            }
        }
        out.push(b'\n');
    }

    /// Quotes or escapes the value at `out[start..]`, if it would not be read back as it is.
    fn protect(&mut self, out: &mut Vec<u8>, start: usize, force: bool) {
        let (value, Options { format, quote, escape, null, .. }) = (&out[start..], &self.options);
        let is_csv = *format == Format::Csv;
        let is_marker = is_csv && (value == null.as_bytes() || (value == b"\\." && self.force_quote.len() == 1));
        if !force && !is_marker && !value.iter().any(|&byte| self.is_special[usize::from(byte)]) {
            return;
        }
        self.scratch.clear();
        self.scratch.extend(out.drain(start..));
        out.extend(is_csv.then_some(*quote));
        for &byte in &self.scratch {
            match byte {
                _ if is_csv && (byte == *quote || byte == *escape) => out.extend([*escape, byte]),
                _ if is_csv || !self.is_special[usize::from(byte)] => out.push(byte),
                8..=13 => out.extend([b'\\', b"btnvfr"[usize::from(byte - 8)]]),
                _ => out.extend([b'\\', byte]),
            }
        }
        out.extend(is_csv.then_some(*quote));
    }
}
