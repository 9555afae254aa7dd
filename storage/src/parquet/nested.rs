//! Nested columns as SQL values: an array of scalars becomes an array, and all else `jsonb`.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use tarn_types::array::ArrayBuilder;
use tarn_types::jsonb::{Jsonb, JsonbBuilder};
use tarn_types::{Flat, StringsBuilder, Type, ValueRef};

use super::shredding::Variants;
use super::{Conversion, Fault, json, scalars, surrogate};
use crate::delta::Shape;

/// The values of `array`, with the names and types that `shape` gives their parts.
pub(super) fn flat(array: &ArrayRef, shape: &Shape) -> Result<Flat, Fault> {
    let tree = Tree::new(array, shape)?;
    let mut out = StringsBuilder::with_capacity(array.len());
    let (mut elements, mut json) = (ArrayBuilder::new(), JsonbBuilder::new());
    for row in 0..array.len() {
        if tree.is_null(row) {
            out.push(&[]);
        } else if let Node::Array(offsets, element) = &tree.node
            && let Node::Scalar(_, values) = &element.node
        {
            span(offsets, row).for_each(|index| elements.push(ValueRef::at(values, index)));
            out.push(elements.finish());
        } else {
            json.clear();
            tree.write(row, &mut json)?;
            out.push(json.finish()?);
        }
    }
    Ok(Flat::from(out.finish()).with_nulls(tree.nulls))
}

/// An Arrow array matched to a shape once, so that writing a row takes no look-up or downcast.
struct Tree<'a> {
    node: Node<'a>,
    nulls: Option<NullBuffer>,
}

enum Node<'a> {
    Scalar(&'a Type, Flat),
    Array(OffsetBuffer<i32>, Box<Tree<'a>>),
    Map(OffsetBuffer<i32>, Box<[Tree<'a>; 2]>),
    /// A field that the file lacks has no tree.
    Struct(Vec<(&'a str, Option<Tree<'a>>)>),
    Variant(Box<Variants>),
    /// Parquet's type for what is always NULL.
    Null,
}

impl<'a> Tree<'a> {
    fn new(array: &ArrayRef, shape: &'a Shape) -> Result<Self, Fault> {
        let mismatch =
            || format!("values of type {} are stored where the table has {}", array.data_type(), shape.sql_type());
        let node = match shape {
            Shape::Scalar(ty) if array.data_type().is_null() => {
                Node::Scalar(ty, Flat::null(ty.physical(), array.len()))
            }
            _ if array.data_type().is_null() => Node::Null,
            Shape::Scalar(ty) => {
                let stored = scalars::sql_type(array.data_type()).ok_or_else(mismatch)?;
                let values = scalars::flat(array)?;
                let values = match Conversion::between(&stored, ty) {
                    _ if surrogate::stands_in(&stored, ty) => surrogate::restore(&values, &stored, ty)?,
                    conversion => conversion.ok_or_else(mismatch)?.apply_flat(values)?,
                };
                Node::Scalar(ty, values)
            }
            Shape::Array(element) => {
                let list = array.as_list_opt::<i32>().ok_or_else(mismatch)?;
                Node::Array(list.offsets().clone(), Box::new(Self::new(list.values(), element)?))
            }
            Shape::Map(key, value) => {
                let map = array.as_map_opt().ok_or_else(mismatch)?;
                Node::Map(
                    map.offsets().clone(),
                    Box::new([Self::new(map.keys(), key)?, Self::new(map.values(), value)?]),
                )
            }
            Shape::Struct(members) => {
                let stored = array.as_struct_opt().ok_or_else(mismatch)?;
                let names = stored.fields().iter().map(|field| {
                    let id = field.metadata().get(PARQUET_FIELD_ID_META_KEY).and_then(|id| id.parse().ok());
                    (field.name().as_str(), id)
                });
                let mut fields = Vec::new();
                for (name, shape) in members {
                    let tree = name.position(names.clone()).map(|index| Self::new(stored.column(index), shape));
                    fields.push((name.logical.as_str(), tree.transpose()?));
                }
                Node::Struct(fields)
            }
            Shape::Variant => Node::Variant(Box::new(Variants::new(array.as_struct_opt().ok_or_else(mismatch)?)?)),
        };
        Ok(Self { node, nulls: array.logical_nulls() })
    }

    fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    fn write(&self, row: usize, out: &mut JsonbBuilder) -> Result<(), Fault> {
        match &self.node {
            _ if self.is_null(row) => out.null(),
            Node::Null => out.null(),
            Node::Scalar(ty, values) => json::write(ty, ValueRef::at(values, row), out)?,
            Node::Array(offsets, element) => {
                out.begin_array();
                span(offsets, row).try_for_each(|index| element.write(index, out))?;
                out.end();
            }
            Node::Map(offsets, entries) => {
                out.begin_object();
                for index in span(offsets, row) {
                    out.key(&entries[0].key(index)?);
                    entries[1].write(index, out)?;
                }
                out.end();
            }
            Node::Struct(fields) => {
                out.begin_object();
                for (name, field) in fields {
                    out.key(name);
                    match field {
                        Some(field) => field.write(row, out)?,
                        None => out.null(),
                    }
                }
                out.end();
            }
            Node::Variant(variants) => variants.write(row, out)?,
        }
        Ok(())
    }

    /// A map's key as text. One that is itself nested is written as JSON.
    fn key(&self, row: usize) -> Result<String, Fault> {
        if let Node::Scalar(ty, values) = &self.node {
            return json::text(ty, ValueRef::at(values, row));
        }
        let (mut json, mut text) = (JsonbBuilder::new(), Vec::new());
        self.write(row, &mut json)?;
        Jsonb::new(json.finish()?).write(&mut text);
        Ok(String::from_utf8(text)?)
    }
}

pub(super) fn span(offsets: &OffsetBuffer<i32>, row: usize) -> std::ops::Range<usize> {
    offsets[row] as usize..offsets[row + 1] as usize
}
