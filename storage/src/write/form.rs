//! How each column is written: its SQL type, paired with the Arrow type that gives the Parquet one Delta asks for.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use delta_kernel::schema::{DataType as DeltaType, PrimitiveType, StructField, StructType};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use tarn_types::{Error, Flat, Result, SqlState, Type};

use super::{Destination, nested, scalars};
use crate::delta::{FieldName, Shape, sql_columns};

/// A column, or a part of a nested one.
pub(super) struct Form {
    /// Its logical name. A list's element and a map's key and value go by that of their container.
    pub name: String,
    /// The type of its values in a batch.
    pub ty: Type,
    pub field: FieldRef,
    pub parts: Parts,
    rounded: AtomicBool,
}

pub(super) enum Parts {
    Scalar,
    List(Box<Form>),
    /// The Arrow field of an entry, and its key and value.
    Map(FieldRef, Box<[Form; 2]>),
    Struct(Vec<Form>),
    /// A Delta type, by name, of which only NULL can be written.
    Unwritable(&'static str),
}

impl Form {
    pub fn of_columns(table: Destination) -> Result<Vec<Self>> {
        let logged: StructType = serde_json::from_str(table.schema)
            .map_err(|error| Error::new(SqlState::DATA_CORRUPTED, format!("invalid Delta schema: {error}")))?;
        let columns = table.layout.schema.columns.iter().zip(sql_columns(&logged));
        let form = |(column, logged): (&crate::delta::Column, _)| {
            let form = Self::member(&column.name, &column.shape, logged)?;
            Ok(if table.is_temporary && !column.is_partition { form.lossless() } else { form })
        };
        columns.map(form).collect()
    }

    pub fn change_type() -> Self {
        let name = "_change_type";
        Self::assemble(name, Type::Text, Field::new(name, DataType::Utf8View, true), Parts::Scalar)
    }

    fn assemble(name: &str, ty: Type, field: Field, parts: Parts) -> Self {
        Self { name: name.to_owned(), ty, field: Arc::new(field), parts, rounded: AtomicBool::new(false) }
    }

    /// No other engine reads a temporary table, so what Delta's types would round or refuse is kept as text.
    fn lossless(self) -> Self {
        if !matches!(self.ty, Type::Numeric | Type::Array(_)) {
            return self;
        }
        let field = self.field.as_ref().clone().with_data_type(DataType::Utf8View);
        Self::assemble(&self.name, self.ty, field, Parts::Scalar)
    }

    fn member(name: &FieldName, shape: &Shape, logged: &StructField) -> Result<Self> {
        let id = logged.column_mapping_id().map(|id| (PARQUET_FIELD_ID_META_KEY.to_owned(), id.to_string()));
        let field = Field::new(&name.physical, DataType::Null, logged.nullable).with_metadata(HashMap::from_iter(id));
        Self::new(&name.logical, field, shape, &logged.data_type)
    }

    /// `field` has everything but its type.
    fn new(name: &str, field: Field, shape: &Shape, logged: &DeltaType) -> Result<Self> {
        let part =
            |role, nullable, shape, logged| Self::new(name, Field::new(role, DataType::Null, nullable), shape, logged);
        let (ty, parts) = match (shape, logged) {
            (_, DeltaType::Primitive(PrimitiveType::Void)) => (DataType::Null, Parts::Unwritable("void")),
            (_, DeltaType::Primitive(primitive)) => (arrow_type(primitive), Parts::Scalar),
            (Shape::Array(element), DeltaType::Array(array)) => {
                let element = part("element", array.contains_null, element, &array.element_type)?;
                (DataType::List(Arc::clone(&element.field)), Parts::List(Box::new(element)))
            }
            (Shape::Map(key, value), DeltaType::Map(map)) => {
                let key = part("key", false, key, &map.key_type)?;
                let pair = [key, part("value", map.value_contains_null, value, &map.value_type)?];
                let entry = Arc::new(Field::new("key_value", struct_type(&pair), false));
                (DataType::Map(Arc::clone(&entry), false), Parts::Map(entry, Box::new(pair)))
            }
            (Shape::Struct(members), DeltaType::Struct(logged)) => {
                let members = members.iter().zip(logged.fields());
                let members = members.map(|((name, shape), logged)| Self::member(name, shape, logged));
                let members: Vec<Self> = members.collect::<Result<_>>()?;
                (struct_type(&members), Parts::Struct(members))
            }
            // Read as jsonb, a variant no longer says which of its strings were dates or bytes.
            (_, DeltaType::Variant(_)) => {
                let parts = ["metadata", "value"].map(|name| Field::new(name, DataType::Binary, false));
                (DataType::Struct(parts.into_iter().collect()), Parts::Unwritable("variant"))
            }
            _ => return Err(Error::internal(format!("column \"{name}\" does not have the type that is logged"))),
        };
        Ok(Self::assemble(name, shape.sql_type(), field.with_data_type(ty), parts))
    }

    /// A column of a batch in its stored form.
    pub fn array(&self, values: &Flat) -> Result<ArrayRef> {
        let array = match self.parts {
            Parts::Scalar => scalars::array(self, values)?,
            _ => nested::array(self, values)?,
        };
        self.check_nulls(array.null_count())?;
        Ok(array)
    }

    pub fn check_nulls(&self, nulls: usize) -> Result<()> {
        if nulls == 0 || self.field.is_nullable() {
            return Ok(());
        }
        let message = format!("null value in column \"{}\" violates not-null constraint", self.name);
        Err(Error::new(SqlState::NOT_NULL_VIOLATION, message))
    }

    pub fn note_rounding(&self) {
        self.rounded.store(true, Relaxed);
    }

    pub fn has_rounded(&self) -> bool {
        self.rounded.load(Relaxed) || self.children().iter().any(Self::has_rounded)
    }

    /// How many Parquet columns it takes.
    pub fn leaves(&self) -> usize {
        match self.field.data_type() {
            DataType::Struct(fields) if self.children().is_empty() => fields.len(),
            _ => self.children().iter().map(Self::leaves).sum::<usize>().max(1),
        }
    }

    fn children(&self) -> &[Self] {
        match &self.parts {
            Parts::Scalar | Parts::Unwritable(_) => &[],
            Parts::List(element) => std::slice::from_ref(element),
            Parts::Map(_, pair) => pair.as_slice(),
            Parts::Struct(members) => members,
        }
    }
}

fn struct_type(members: &[Form]) -> DataType {
    DataType::Struct(members.iter().map(|member| Arc::clone(&member.field)).collect())
}

fn arrow_type(primitive: &PrimitiveType) -> DataType {
    match primitive {
        PrimitiveType::Boolean => DataType::Boolean,
        PrimitiveType::Byte => DataType::Int8,
        PrimitiveType::Short => DataType::Int16,
        PrimitiveType::Integer | PrimitiveType::IntervalYearMonth => DataType::Int32,
        PrimitiveType::Long | PrimitiveType::IntervalDayTime => DataType::Int64,
        PrimitiveType::Float => DataType::Float32,
        PrimitiveType::Double => DataType::Float64,
        PrimitiveType::Decimal(decimal) if decimal.precision() <= Type::MAX_NARROW_PRECISION => {
            DataType::Decimal64(decimal.precision(), decimal.scale() as i8)
        }
        PrimitiveType::Decimal(decimal) => DataType::Decimal128(decimal.precision(), decimal.scale() as i8),
        PrimitiveType::String => DataType::Utf8View,
        PrimitiveType::Binary => DataType::BinaryView,
        PrimitiveType::Date => DataType::Date32,
        PrimitiveType::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        PrimitiveType::TimestampNtz => DataType::Timestamp(TimeUnit::Microsecond, None),
        PrimitiveType::Void => DataType::Null,
    }
}
