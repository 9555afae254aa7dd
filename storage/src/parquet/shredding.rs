//! A variant column, of which a writer may have shredded some parts into typed columns of their own.

use arrow::array::{Array, ArrayRef, AsArray, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::DataType;
use tarn_types::jsonb::JsonbBuilder;
use tarn_types::{Flat, Type, ValueRef};

use super::nested::span;
use super::{Fault, json, scalars, variant};

const MALFORMED: &str = "a shredded variant is malformed";

pub(super) struct Variants {
    metadata: Flat,
    root: Part,
}

/// A value, or a part of one. Each row is in either column or in neither. Only an object can be split between both.
struct Part {
    encoded: Option<Flat>,
    typed: Option<(Typed, Option<NullBuffer>)>,
}

enum Typed {
    Scalar(Type, Flat),
    Array(OffsetBuffer<i32>, Box<Part>),
    Object(Vec<(String, Part)>),
}

impl Variants {
    pub fn new(stored: &StructArray) -> Result<Self, Fault> {
        let metadata = bytes(stored.column_by_name("metadata").ok_or("a variant has no metadata")?)?;
        Ok(Self { metadata, root: Part::new(stored)? })
    }

    pub fn write(&self, row: usize, out: &mut JsonbBuilder) -> Result<(), Fault> {
        self.root.write(self.metadata.strings().get(row), row, out)
    }
}

fn bytes(array: &ArrayRef) -> Result<Flat, Fault> {
    if scalars::sql_type(array.data_type()) == Some(Type::Bytea) { scalars::flat(array) } else { Err(MALFORMED.into()) }
}

impl Part {
    fn new(stored: &StructArray) -> Result<Self, Fault> {
        let typed = stored.column_by_name("typed_value");
        Ok(Self {
            encoded: stored.column_by_name("value").map(bytes).transpose()?,
            typed: typed.map(|typed| Typed::new(typed).map(|own| (own, typed.logical_nulls()))).transpose()?,
        })
    }

    fn at(&self, row: usize) -> (Option<&[u8]>, Option<&Typed>) {
        let encoded = self.encoded.as_ref().filter(|values| !values.is_null(row));
        let typed = self.typed.as_ref().filter(|(_, nulls)| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)));
        (encoded.map(|values| values.strings().get(row)), typed.map(|(typed, _)| typed))
    }

    fn write(&self, metadata: &[u8], row: usize, out: &mut JsonbBuilder) -> Result<(), Fault> {
        match self.at(row) {
            (None, None) => out.null(),
            (Some(encoded), None) => variant::write(metadata, encoded, out)?,
            (None, Some(Typed::Scalar(ty, values))) => json::write(ty, ValueRef::at(values, row), out)?,
            (None, Some(Typed::Array(offsets, element))) => {
                out.begin_array();
                span(offsets, row).try_for_each(|index| element.write(metadata, index, out))?;
                out.end();
            }
            (rest, Some(Typed::Object(members))) => {
                out.begin_object();
                rest.map_or(Ok(()), |rest| variant::write_members(metadata, rest, out))?;
                for (name, member) in members.iter().filter(|(_, member)| !matches!(member.at(row), (None, None))) {
                    out.key(name);
                    member.write(metadata, row, out)?;
                }
                out.end();
            }
            (Some(_), Some(_)) => return Err(MALFORMED.into()),
        }
        Ok(())
    }
}

impl Typed {
    fn new(array: &ArrayRef) -> Result<Self, Fault> {
        let part = |array: &ArrayRef| Part::new(array.as_struct_opt().ok_or(MALFORMED)?);
        let ty = match array.data_type() {
            DataType::List(_) => {
                let list = array.as_list::<i32>();
                return Ok(Self::Array(list.offsets().clone(), Box::new(part(list.values())?)));
            }
            DataType::Struct(fields) => {
                let members = fields.iter().zip(array.as_struct().columns());
                let members = members.map(|(field, member)| part(member).map(|part| (field.name().clone(), part)));
                return members.collect::<Result<_, _>>().map(Self::Object);
            }
            DataType::FixedSizeBinary(16) => Type::Uuid,
            DataType::Timestamp(_, Some(_)) => Type::TimestampTz,
            other => scalars::sql_type(other).ok_or(MALFORMED)?,
        };
        Ok(Self::Scalar(ty, scalars::flat(array)?))
    }
}
