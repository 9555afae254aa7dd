//! A Delta schema in Tarn's terms: SQL types, and the names under which files store each field.

use std::sync::Arc;

use delta_kernel::schema::{ArrayType, DataType, MapType, MetadataValue, StructField, StructType};
use delta_kernel::table_configuration::TableConfiguration;
use delta_kernel::table_features::ColumnMappingMode;
use tarn_types::{Field, Type};

use super::sql_types::{SQL_TYPE, annotated, annotation, delta_type, scalar_type};

/// Data files need a column. A table that has none for them gets one of this name, which is always NULL and which SQL
/// does not see. The name is also a key in that field's metadata, to tell it from a column that a user has named so.
pub(crate) const PLACEHOLDER: &str = "_tarn_placeholder";

/// The columns of one version of a table.
#[derive(Debug, PartialEq)]
pub(crate) struct Schema {
    pub fields: Vec<Field>,
    /// How each of `fields` is stored.
    pub columns: Vec<Column>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Column {
    pub name: FieldName,
    /// Its leaves have the types that SQL sees, even where files hold another in their stead.
    pub shape: Shape,
    /// Whether its values are in the log, one for each file.
    pub is_partition: bool,
}

/// What a column or a struct's field is called.
#[derive(Debug, PartialEq, Hash)]
pub(crate) struct FieldName {
    pub logical: String,
    /// Its name in data files, statistics and partition values.
    pub physical: String,
    /// Its Parquet field id, if the table maps columns by id.
    pub id: Option<i64>,
}

/// A Delta type, with SQL types at its leaves.
#[derive(Debug, PartialEq, Hash)]
pub(crate) enum Shape {
    Scalar(Type),
    Array(Box<Shape>),
    Map(Box<Shape>, Box<Shape>),
    Struct(Vec<(FieldName, Shape)>),
    Variant,
}

impl Schema {
    pub fn of(configuration: &TableConfiguration) -> Self {
        let mode = configuration.column_mapping_mode();
        let column = |field: &StructField| Column {
            name: FieldName::of(field, mode),
            shape: Shape::of_column(field, mode),
            is_partition: configuration.logical_partition_columns().contains(&field.name),
        };
        Self::new(sql_columns(&configuration.logical_schema()).map(column).collect())
    }

    pub fn new(columns: Vec<Column>) -> Self {
        let fields = columns.iter().map(|column| Field::new(&column.name.logical, column.shape.sql_type())).collect();
        Self { fields, columns }
    }
}

impl FieldName {
    fn of(field: &StructField, mode: ColumnMappingMode) -> Self {
        let id = field.column_mapping_id().filter(|_| mode == ColumnMappingMode::Id);
        Self { logical: field.name.clone(), physical: field.physical_name(mode).to_owned(), id }
    }

    /// Finds the field among those that a file stores, given their names and ids.
    pub fn position<'a>(&self, mut stored: impl Iterator<Item = (&'a str, Option<i64>)> + Clone) -> Option<usize> {
        if self.id.is_some() && stored.clone().any(|(_, id)| id.is_some()) {
            return stored.position(|(_, id)| id == self.id);
        }
        let exact = stored.clone().position(|(name, _)| name == self.physical);
        exact.or_else(|| stored.position(|(name, _)| name.to_lowercase() == self.physical.to_lowercase()))
    }
}

impl Shape {
    pub(super) fn of_column(field: &StructField, mode: ColumnMappingMode) -> Self {
        let annotated = text_of(field, SQL_TYPE).and_then(|annotation| Self::annotated(annotation, &field.data_type));
        annotated.unwrap_or_else(|| Self::of(&field.data_type, mode))
    }

    /// That of the SQL type which an annotation names, if `stored` stands in for it.
    pub fn annotated(annotation: &str, stored: &DataType) -> Option<Self> {
        Some(match annotated(annotation, stored)? {
            Type::Array(element) => Self::Array(Box::new(Self::Scalar(element.as_ref().clone()))),
            ty => Self::Scalar(ty),
        })
    }

    /// The Delta type, unless some part has none of its own and would need a stand-in.
    pub fn stored(&self) -> Option<DataType> {
        Some(match self {
            Self::Scalar(ty) => delta_type(ty).ok().filter(|_| annotation(ty).is_none())?,
            Self::Array(element) => ArrayType::new(element.stored()?, true).into(),
            Self::Map(key, value) => MapType::new(key.stored()?, value.stored()?, true).into(),
            Self::Struct(members) => {
                let members = members.iter().map(|(name, it)| Some(StructField::nullable(&name.logical, it.stored()?)));
                StructType::try_new(members.collect::<Option<Vec<_>>>()?).ok()?.into()
            }
            Self::Variant => return None,
        })
    }

    fn of(ty: &DataType, mode: ColumnMappingMode) -> Self {
        let boxed = |ty| Box::new(Self::of(ty, mode));
        match ty {
            DataType::Primitive(primitive) => Self::Scalar(scalar_type(primitive)),
            DataType::Array(array) => Self::Array(boxed(&array.element_type)),
            DataType::Map(map) => Self::Map(boxed(&map.key_type), boxed(&map.value_type)),
            DataType::Struct(fields) => {
                let member = |field| (FieldName::of(field, mode), Self::of(&field.data_type, mode));
                Self::Struct(fields.fields().map(member).collect())
            }
            DataType::Variant(_) => Self::Variant,
        }
    }

    pub fn sql_type(&self) -> Type {
        match self {
            Self::Scalar(ty) => ty.clone(),
            Self::Array(element) if let Self::Scalar(ty) = element.as_ref() => Type::Array(Arc::new(ty.clone())),
            _ => Type::Jsonb,
        }
    }
}

/// The fields that SQL sees.
pub(crate) fn sql_columns(schema: &StructType) -> impl Iterator<Item = &StructField> {
    schema.fields().filter(|field| !field.metadata.contains_key(PLACEHOLDER))
}

/// A string in a field's metadata.
pub(super) fn text_of<'a>(field: &'a StructField, key: &str) -> Option<&'a str> {
    match field.metadata.get(key)? {
        MetadataValue::String(text) => Some(text),
        _ => None,
    }
}

/// A field and all those within it.
pub(super) fn with_nested(field: &StructField) -> Vec<&StructField> {
    let (mut fields, mut types) = (vec![field], vec![&field.data_type]);
    while let Some(ty) = types.pop() {
        match ty {
            DataType::Array(array) => types.push(&array.element_type),
            DataType::Map(map) => types.extend([&map.key_type, &map.value_type]),
            DataType::Struct(members) => {
                fields.extend(members.fields());
                types.extend(members.fields().map(|member| &member.data_type));
            }
            DataType::Primitive(_) | DataType::Variant(_) => {}
        }
    }
    fields
}
