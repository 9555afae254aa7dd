//! A marker for each type that a signature can name, which reads and writes the Rust type that stands for it.
//!
//! `column` runs once per vector and `get` once per row. `collect` is the loop: inlined with a function that always
//! gives a value, it has no branches left.

use std::sync::Arc;

use tarn_types::array::ArrayBuilder;
use tarn_types::buffer::{NullBuffer, NullBufferBuilder};
use tarn_types::interrupt::checkpoint;
use tarn_types::jsonb::{self, JsonText, JsonbBuilder};
use tarn_types::{Charset, datetime, numeric, size};
use tarn_types::{
    Error, Flat, FlatBuilder, Native, Physical, Reg, Result, Strings, StringsBuilder, Texts, Type, ValueRef, View,
};

use super::{Formal, Shape};

/// The mask in which the given rows, which ascend, are NULL.
fn mask(len: usize, null_rows: &[usize]) -> Option<NullBuffer> {
    let mut nulls = NullBufferBuilder::new(len);
    for &row in null_rows {
        nulls.append_n_non_nulls(row - nulls.len());
        nulls.append_null();
    }
    nulls.append_n_non_nulls(len - nulls.len());
    nulls.finish()
}

#[inline(always)]
fn collect_slots<T: Native>(len: usize, mut compute: impl FnMut(usize) -> Result<Option<T>>) -> Result<Flat> {
    let (mut slots, mut null_rows) = (vec![T::default(); len], Vec::new());
    for (row, slot) in slots.iter_mut().enumerate() {
        match compute(row)? {
            Some(value) => *slot = value,
            None => null_rows.push(row),
        }
    }
    Ok(Flat::from(slots).with_nulls(mask(len, &null_rows)))
}

/// `push` appends a row's value, or gives `None` for a NULL.
#[inline(always)]
fn collect_strings(len: usize, mut push: impl FnMut(usize, &mut StringsBuilder) -> Result<Option<()>>) -> Result<Flat> {
    let (mut strings, mut null_rows) = (StringsBuilder::with_capacity(len), Vec::new());
    for row in 0..len {
        // A value of any length may take any time.
        checkpoint();
        if push(row, &mut strings)?.is_none() {
            strings.push_str("");
            null_rows.push(row);
        }
        size::check_batch(strings.bytes())?;
    }
    Ok(Flat::from(strings.finish()).with_nulls(mask(len, &null_rows)))
}

/// Collects values of whichever type a polymorphic result has.
pub fn collect_values<'a>(
    physical: Physical,
    len: usize,
    mut compute: impl FnMut(usize) -> Result<Option<ValueRef<'a>>>,
) -> Result<Flat> {
    let mut values = FlatBuilder::with_capacity(physical, len);
    for row in 0..len {
        checkpoint();
        values.push_ref(compute(row)?.into());
        if physical == Physical::Bytes {
            size::check_batch(values.bytes())?;
        }
    }
    Ok(values.finish())
}

/// Collects the array whose elements `write` gives a builder.
pub fn write_arrays(len: usize, mut write: impl FnMut(usize, &mut ArrayBuilder) -> Result<Option<()>>) -> Result<Flat> {
    let mut builder = ArrayBuilder::new();
    collect_strings(len, |row, strings| {
        let written = write(row, &mut builder)?;
        let array = builder.finish();
        size::check_value(array.len())?;
        Ok(written.map(|()| strings.push(array)))
    })
}

macro_rules! markers {
    ($($marker:ident = $formal:expr;)*) => {$(
        pub struct $marker;

        impl $marker {
            pub const FORMAL: Formal = $formal;
        }
    )*};
}

markers! {
    Bool = Formal::Exact(Type::Bool);
    Int2 = Formal::Exact(Type::Int2);
    Int4 = Formal::Exact(Type::Int4);
    Int8 = Formal::Exact(Type::Int8);
    Float4 = Formal::Exact(Type::Float4);
    Float8 = Formal::Exact(Type::Float8);
    Numeric = Formal::Exact(Type::Numeric);
    Text = Formal::Exact(Type::Text);
    Varchar = Formal::Exact(Type::Varchar(None));
    Bpchar = Formal::Exact(Type::Char(None));
    Bytea = Formal::Exact(Type::Bytea);
    Uuid = Formal::Exact(Type::Uuid);
    Date = Formal::Exact(Type::Date);
    Time = Formal::Exact(Type::Time);
    Timetz = Formal::Exact(Type::TimeTz);
    Timestamp = Formal::Exact(Type::Timestamp);
    Timestamptz = Formal::Exact(Type::TimestampTz);
    Interval = Formal::Exact(Type::Interval);
    Json = Formal::Exact(Type::Json);
    Jsonb = Formal::Exact(Type::Jsonb);
    Name = Formal::Exact(Type::Name);
    Char = Formal::Exact(Type::Byte);
    Oid = Formal::Exact(Type::Oid);
    Regclass = Formal::Exact(Type::Reg(Reg::Class));
    Regtype = Formal::Exact(Type::Reg(Reg::Type));
    Regnamespace = Formal::Exact(Type::Reg(Reg::Namespace));
    Regrole = Formal::Exact(Type::Reg(Reg::Role));
    Regcollation = Formal::Exact(Type::Reg(Reg::Collation));
    Regproc = Formal::Exact(Type::Reg(Reg::Proc));
    Regprocedure = Formal::Exact(Type::Reg(Reg::Procedure));
    Regoper = Formal::Exact(Type::Reg(Reg::Oper));
    Regoperator = Formal::Exact(Type::Reg(Reg::Operator));
    Xid = Formal::Exact(Type::Xid);
    Oidvector = Formal::Exact(Type::OidVector);
    Pgnodetree = Formal::Exact(Type::NODE_TREE);
    AclitemArray = Formal::ArrayOf(Type::ACL_ITEM);
    NameArray = Formal::ArrayOf(Type::Name);
    Inet = Formal::Exact(Type::INET);
    Void = Formal::Exact(Type::Void);
    Any = Formal::Any;
    Anyelement = Formal::Same(Shape::Element);
    Anynonarray = Formal::Same(Shape::NonArray);
    Anyarray = Formal::Same(Shape::Array);
    Anycompatible = Formal::Compatible(Shape::Element);
    Anycompatiblearray = Formal::Compatible(Shape::Array);
    Record = Formal::Same(Shape::Record);
    Int4Array = Formal::ArrayOf(Type::Int4);
    Float8Array = Formal::ArrayOf(Type::Float8);
    TextArray = Formal::ArrayOf(Type::Text);
    IntervalArray = Formal::ArrayOf(Type::Interval);
}

macro_rules! fixed_width {
    ($($($marker:ident)+: $item:ty as $slot:ty, $read:expr, $write:expr;)*) => {$($(
        impl $marker {
            #[inline]
            pub fn column(values: &Flat, len: usize) -> Result<&[$slot]> {
                Ok(&values.slots()[..len])
            }

            #[inline(always)]
            pub fn get(column: &[$slot], row: usize) -> $item {
                $read(column[row])
            }

            #[inline(always)]
            pub fn collect(len: usize, mut compute: impl FnMut(usize) -> Result<Option<$item>>) -> Result<Flat> {
                collect_slots::<$slot>(len, |row| Ok(compute(row)?.map($write)))
            }
        }
    )+)*};
}

fixed_width! {
    Bool: bool as u8, |slot| slot != 0, u8::from;
    Int2: i16 as i32, |slot| slot as i16, i32::from;
    Int4 Date: i32 as i32, i32::from, i32::from;
    Int8 Time Timestamp Timestamptz: i64 as i64, i64::from, i64::from;
    Timetz: datetime::ZonedTime as i64, datetime::ZonedTime::unpack, datetime::ZonedTime::pack;
    Oid: u32 as i64, |slot| slot as u32, i64::from;
    Float4: f32 as f64, |slot| slot as f32, f64::from;
    Float8: f64 as f64, f64::from, f64::from;
    Interval: datetime::Interval as i128, datetime::Interval::unpack, datetime::Interval::pack;
}

macro_rules! text_arguments {
    ($($marker:ident)*) => {$(
        impl $marker {
            pub fn column(values: &Flat, _: usize) -> Result<Texts<'_>> {
                values.strings().texts()
            }

            #[inline(always)]
            pub fn get(column: Texts<'_>, row: usize) -> &str {
                column.get(row)
            }
        }
    )*};
}

text_arguments!(Text Varchar Bpchar Char);

macro_rules! text_results {
    ($($marker:ident)*) => {$(
        impl $marker {
            #[inline(always)]
            pub fn collect(len: usize, mut compute: impl FnMut(usize) -> Result<Option<&'static str>>) -> Result<Flat> {
                collect_strings(len, |row, strings| Ok(compute(row)?.map(|text| strings.push_str(text))))
            }
        }
    )*};
}

text_results!(Text Varchar Bpchar);

impl Text {
    /// Collects what `write` leaves in a buffer, which it is given empty.
    #[inline(always)]
    pub fn write(len: usize, mut write: impl FnMut(usize, &mut String) -> Result<Option<()>>) -> Result<Flat> {
        let mut buffer = String::new();
        collect_strings(len, |row, strings| {
            buffer.clear();
            let written = write(row, &mut buffer)?;
            size::check_value(buffer.len()).map(|()| written.map(|()| strings.push_str(&buffer)))
        })
    }

    /// Collects a part of each string of `source`, without copying the long ones.
    #[inline(always)]
    pub fn slices<'a>(source: &'a Strings, mut slice: impl FnMut(usize) -> Result<Option<&'a str>>) -> Result<Flat> {
        let (mut views, mut null_rows) = (Vec::with_capacity(source.len()), Vec::new());
        let mut is_ascii = source.charset() == Charset::Ascii;
        for row in 0..source.len() {
            let part = slice(row)?.unwrap_or_else(|| {
                null_rows.push(row);
                ""
            });
            let view =
                if part.len() <= View::INLINE { View::new(part.as_bytes(), 0, 0) } else { share(source, row, part)? };
            is_ascii &= !view.is_inline() || view.0 & u128::from_le_bytes([0x80; 16]) == 0;
            views.push(view.0);
        }
        let charset = if is_ascii { Charset::Ascii } else { Charset::Utf8 };
        // SAFETY: each view holds or points to a `str`. If the source is ASCII, so are the parts that point into it,
        // and the inline ones were checked.
        let strings = unsafe { Strings::from_parts(views.into(), Arc::clone(source.buffers()), charset) };
        Ok(Flat::from(strings).with_nulls(mask(source.len(), &null_rows)))
    }
}

/// The view of a long `part` of a row of `source`.
#[inline]
fn share(source: &Strings, row: usize, part: &str) -> Result<View> {
    let (whole, (buffer, offset)) = (source.get(row), source.view(row).location());
    let skipped = part.as_ptr().addr().wrapping_sub(whole.as_ptr().addr());
    if skipped.saturating_add(part.len()) > whole.len() {
        return Err(Error::internal("a borrowed result is not part of the first argument"));
    }
    Ok(View::new(part.as_bytes(), buffer, offset + skipped as u32))
}

macro_rules! byte_strings {
    ($($marker:ident)*) => {$(
        impl $marker {
            pub fn column(values: &Flat, _: usize) -> Result<&Strings> {
                Ok(values.strings())
            }

            #[inline(always)]
            pub fn get(column: &Strings, row: usize) -> &[u8] {
                column.get(row)
            }

            /// Collects what `write` leaves in a buffer, which it is given empty.
            #[inline(always)]
            pub fn write(len: usize, mut write: impl FnMut(usize, &mut Vec<u8>) -> Result<Option<()>>) -> Result<Flat> {
                let mut buffer = Vec::new();
                collect_strings(len, |row, strings| {
                    buffer.clear();
                    let written = write(row, &mut buffer)?;
size::check_value(buffer.len()).map(|()| written.map(|()| strings.push(&buffer)))
                })
            }
        }
    )*};
}

macro_rules! written_as_text {
    ($($marker:ident)*) => {$(
        impl $marker {
            pub fn write(len: usize, write: impl FnMut(usize, &mut String) -> Result<Option<()>>) -> Result<Flat> {
                Text::write(len, write)
            }
        }
    )*};
}

written_as_text!(Name Char Inet);

impl Void {
    pub fn collect(len: usize, mut call: impl FnMut(usize) -> Result<Option<()>>) -> Result<Flat> {
        Text::write(len, |row, _| call(row))
    }
}

impl Xid {
    pub fn column(values: &Flat, len: usize) -> Result<&[i64]> {
        Oid::column(values, len)
    }

    pub fn get(column: &[i64], row: usize) -> u32 {
        Oid::get(column, row)
    }
}

impl Oidvector {
    pub fn column(values: &Flat, len: usize) -> Result<&Strings> {
        Bytea::column(values, len)
    }

    pub fn get(column: &Strings, row: usize) -> &[u8] {
        column.get(row)
    }
}

impl Regclass {
    pub fn column(values: &Flat, _: usize) -> Result<&Strings> {
        Ok(values.strings())
    }

    pub fn get(column: &Strings, row: usize) -> u32 {
        tarn_types::reg::split(column.get(row)).0
    }
}

impl Record {
    /// Collects the fields that `write` pushes to a buffer, which it is given empty.
    pub fn write(len: usize, write: impl FnMut(usize, &mut Vec<u8>) -> Result<Option<()>>) -> Result<Flat> {
        Bytea::write(len, write)
    }
}

impl Json {
    pub fn column(values: &Flat, _: usize) -> Result<Texts<'_>> {
        values.strings().texts()
    }

    #[inline]
    pub fn get(column: Texts<'_>, row: usize) -> JsonText<'_> {
        JsonText::new(column.get(row))
    }

    #[inline(always)]
    pub fn collect<'a>(len: usize, mut compute: impl FnMut(usize) -> Result<Option<JsonText<'a>>>) -> Result<Flat> {
        collect_strings(len, |row, strings| Ok(compute(row)?.map(|value| strings.push_str(value.as_str()))))
    }

    /// Collects the text that `write` leaves in a buffer, which it is given empty.
    #[inline(always)]
    pub fn write(len: usize, write: impl FnMut(usize, &mut Vec<u8>) -> Result<Option<()>>) -> Result<Flat> {
        Bytea::write(len, write)
    }
}
byte_strings!(Bytea Uuid);

impl Jsonb {
    pub fn column(values: &Flat, _: usize) -> Result<&Strings> {
        Ok(values.strings())
    }

    #[inline]
    pub fn get(column: &Strings, row: usize) -> jsonb::Jsonb<'_> {
        jsonb::Jsonb::new(column.get(row))
    }

    #[inline(always)]
    pub fn collect<'a>(len: usize, mut compute: impl FnMut(usize) -> Result<Option<jsonb::Jsonb<'a>>>) -> Result<Flat> {
        collect_strings(len, |row, strings| Ok(compute(row)?.map(|value| strings.push(value.as_bytes()))))
    }

    /// Collects the value that `write` gives a builder.
    #[inline(always)]
    pub fn write(len: usize, mut write: impl FnMut(usize, &mut JsonbBuilder) -> Result<Option<()>>) -> Result<Flat> {
        let mut builder = JsonbBuilder::new();
        collect_strings(len, |row, strings| {
            builder.clear();
            write(row, &mut builder)?.map(|()| builder.finish().map(|bytes| strings.push(bytes))).transpose()
        })
    }
}

impl Numeric {
    pub fn column(values: &Flat, _: usize) -> Result<&Strings> {
        Ok(values.strings())
    }

    #[inline(always)]
    pub fn get(column: &Strings, row: usize) -> numeric::Numeric {
        numeric::Numeric::at(column, row)
    }

    #[inline(always)]
    pub fn collect(len: usize, mut compute: impl FnMut(usize) -> Result<Option<numeric::Numeric>>) -> Result<Flat> {
        collect_strings(len, |row, strings| Ok(compute(row)?.map(|value| value.push_to(strings))))
    }
}
