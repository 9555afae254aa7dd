//! The columns of a Parquet file that no log describes.

use arrow::datatypes::{DataType, Field};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::{LogicalType, Repetition};
use parquet::schema::types::Type as ParquetType;
use tarn_types::{Error, Result, Type};

use super::{Footer, decoding, scalars};
use crate::delta::{FieldName, Shape, annotation};

/// The key in an exported file's metadata that holds the SQL types which its columns stand in for.
pub(crate) const TYPES_KEY: &str = "tarn.types";

/// The value for [`TYPES_KEY`]. A limit on length is left out, since other files of the table need not keep to it.
pub(crate) fn describe_types(fields: &[tarn_types::Field]) -> String {
    let is_limited = |ty: &Type| matches!(ty.element().unwrap_or(ty), Type::Varchar(_) | Type::Char(_));
    let fields = fields.iter().filter(|field| !is_limited(&field.ty));
    let types = fields.filter_map(|field| Some((field.name.clone(), annotation(&field.ty)?.into())));
    serde_json::Value::Object(types.collect()).to_string()
}

impl Footer {
    /// The name and type of each top-level column.
    pub fn columns(&self) -> Result<Vec<(String, Shape)>> {
        let mut pairs = self.metadata.file_metadata().key_value_metadata().into_iter().flatten();
        let types = pairs.find(|pair| pair.key == TYPES_KEY).and_then(|pair| pair.value.as_deref());
        let types: serde_json::Value = types.and_then(|types| serde_json::from_str(types).ok()).unwrap_or_default();
        let restore = |(name, shape): (String, Shape)| {
            let restored = types[&name].as_str().and_then(|annotation| Shape::annotated(annotation, &shape.stored()?));
            (name, restored.unwrap_or(shape))
        };
        Ok(self.stored_columns()?.into_iter().map(restore).collect())
    }

    /// The same, with the types that other engines see.
    pub fn stored_columns(&self) -> Result<Vec<(String, Shape)>> {
        let schema = self.metadata.file_metadata().schema_descr();
        decoding(&self.url, || {
            let fields = parquet_to_arrow_schema(schema, None)?.fields;
            let roots = schema.root_schema().get_fields();
            let column = |field: &Field| {
                let root = roots.iter().find(|root| root.name() == field.name());
                Ok((field.name().clone(), root.and_then(|root| annotated(root)).map_or_else(|| shape(field), Ok)?))
            };
            Ok(fields.iter().map(|field| column(field)).collect::<Result<_>>()?)
        })
    }
}

/// The types that are lost on the way to Arrow.
fn annotated(column: &ParquetType) -> Option<Shape> {
    let info = column.get_basic_info();
    if info.has_repetition() && info.repetition() == Repetition::REPEATED {
        return None;
    }
    match info.logical_type_ref() {
        Some(LogicalType::Uuid) => Some(Shape::Scalar(Type::Uuid)),
        Some(LogicalType::Variant { .. }) => Some(Shape::Variant),
        _ => None,
    }
}

fn shape(field: &Field) -> Result<Shape> {
    Ok(match field.data_type() {
        DataType::List(element) => Shape::Array(Box::new(shape(element)?)),
        DataType::Map(entry, _)
            if let DataType::Struct(pair) = entry.data_type()
                && let [key, value] = &pair[..] =>
        {
            Shape::Map(Box::new(shape(key)?), Box::new(shape(value)?))
        }
        DataType::Struct(members) => {
            let members = members.iter().map(|member| Ok((FieldName::plain(member.name()), shape(member)?)));
            Shape::Struct(members.collect::<Result<_>>()?)
        }
        DataType::Null => Shape::Scalar(Type::Text),
        DataType::Timestamp(_, Some(_)) => Shape::Scalar(Type::TimestampTz),
        other => Shape::Scalar(
            scalars::sql_type(other)
                .ok_or_else(|| Error::unsupported(format_args!("the type {other} of column \"{}\"", field.name())))?,
        ),
    })
}

impl FieldName {
    /// A name that files store as it is.
    pub fn plain(name: &str) -> Self {
        Self { logical: name.to_owned(), physical: name.to_owned(), id: None }
    }
}
