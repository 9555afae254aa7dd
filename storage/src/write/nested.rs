//! Lists, maps and structs, rebuilt from the SQL arrays and `jsonb` that they are read as.

use std::sync::Arc;

use arrow::array::{Array as _, ArrayRef, ListArray, MapArray, StructArray, new_null_array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::error::ArrowError;
use tarn_types::array::Array;
use tarn_types::jsonb::{self, Jsonb, Members, Node};
use tarn_types::{Error, Flat, FlatBuilder, Result, SqlState, Type, Value, Zone, text};

use super::form::{Form, Parts};
use super::scalars;

/// One part of a value, or `None` for NULL.
type Slot<'a> = Option<Jsonb<'a>>;

pub(super) fn array(form: &Form, values: &Flat) -> Result<ArrayRef> {
    let rows = (0..values.len()).map(|row| (!values.is_null(row)).then(|| values.strings().get(row)));
    match (&form.ty, &form.parts) {
        (Type::Array(_), Parts::List(element)) => from_arrays(form, element, rows),
        _ => from_json(form, &rows.map(|bytes| present(Jsonb::new(bytes?))).collect::<Vec<_>>()),
    }
}

fn from_arrays<'a>(form: &Form, element: &Form, rows: impl Iterator<Item = Option<&'a [u8]>>) -> Result<ArrayRef> {
    let (mut elements, mut lengths) = (FlatBuilder::new(element.ty.narrowest()), Vec::new());
    for array in rows.map(|bytes| bytes.map(Array::new)) {
        if let Some(array) = array {
            if array.dimensions().len() > 1 || array.dimensions().any(|dimension| dimension.lower != 1) {
                let feature = "storing an array with several dimensions, or whose subscripts do not start at 1,";
                return Err(Error::unsupported(feature).detail(format!("Column \"{}\" is a Delta array.", form.name)));
            }
            array.elements().for_each(|value| elements.push(&value.to_value()));
        }
        lengths.push(array.map(Array::len));
    }
    list(element, &lengths, element.array(&elements.finish())?)
}

fn present(value: Jsonb) -> Slot {
    (!matches!(value.node(), Node::Null)).then_some(value)
}

fn from_json(form: &Form, rows: &[Slot]) -> Result<ArrayRef> {
    match &form.parts {
        Parts::Scalar => {
            let mut values = FlatBuilder::with_capacity(form.ty.narrowest(), rows.len());
            for row in rows {
                values.push(&row.map_or(Ok(Value::Null), |value| scalar(form, value))?);
            }
            scalars::array(form, &values.finish())
        }
        Parts::List(element) => {
            let (mut elements, mut lengths) = (Vec::new(), Vec::new());
            for row in rows {
                let own = row.map(|value| match value.node() {
                    Node::Array(own) => Ok(own),
                    _ => Err(mismatch(form, value, "an array")),
                });
                let own = own.transpose()?;
                elements.extend(own.iter().flat_map(|own| own.iter().map(present)));
                lengths.push(own.map(|own| own.len()));
            }
            list(element, &lengths, required(element, &elements)?)
        }
        Parts::Map(entry, pair) => {
            let objects = objects(form, rows)?;
            let members = || objects.iter().flatten().flat_map(|object| object.iter());
            let values = required(&pair[1], &members().map(|(_, value)| present(value)).collect::<Vec<_>>())?;
            let columns = vec![keys(&pair[0], members().map(|(key, _)| key))?, values];
            let entries = structs(pair.as_slice(), columns, None)?;
            let (offsets, nulls) = spans(&objects.iter().map(|object| object.map(Members::len)).collect::<Vec<_>>());
            Ok(Arc::new(MapArray::try_new(Arc::clone(entry), offsets, entries, nulls, false).map_err(failure)?))
        }
        Parts::Struct(members) => from_objects(form, members, &objects(form, rows)?),
        Parts::Unwritable(ty) if rows.iter().any(Option::is_some) => {
            Err(Error::unsupported(format_args!("writing the Delta type \"{ty}\" of column \"{}\"", form.name)))
        }
        Parts::Unwritable(_) => Ok(new_null_array(form.field.data_type(), rows.len())),
    }
}

/// As [`from_json`], for values whose containers are not NULL.
fn required(form: &Form, rows: &[Slot]) -> Result<ArrayRef> {
    form.check_nulls(rows.iter().filter(|row| row.is_none()).count())?;
    from_json(form, rows)
}

fn from_objects(form: &Form, members: &[Form], objects: &[Option<Members>]) -> Result<ArrayRef> {
    let mut names = objects.iter().flatten().flat_map(|object| object.iter().map(|(name, _)| name));
    if let Some(name) = names.find(|name| members.iter().all(|member| member.name != *name)) {
        return Err(Error::new(
            SqlState::DATATYPE_MISMATCH,
            format!("struct \"{}\" has no field \"{name}\"", form.name),
        ));
    }
    let nulls = NullBuffer::from_iter(objects.iter().map(Option::is_some));
    let column = |member: &Form| {
        let rows: Vec<Slot> = objects.iter().map(|object| present((*object)?.get(&member.name)?)).collect();
        member.check_nulls(rows.iter().filter(|row| row.is_none()).count() - nulls.null_count())?;
        from_json(member, &rows)
    };
    let columns = members.iter().map(column).collect::<Result<_>>()?;
    Ok(Arc::new(structs(members, columns, Some(nulls))?))
}

fn objects<'a>(form: &Form, rows: &[Slot<'a>]) -> Result<Vec<Option<Members<'a>>>> {
    let object = |value: Jsonb<'a>| match value.node() {
        Node::Object(members) => Ok(members),
        _ => Err(mismatch(form, value, "an object")),
    };
    rows.iter().map(|row| row.map(object).transpose()).collect()
}

/// A map's keys, from their text. One that is itself nested was written as JSON.
fn keys<'a>(form: &Form, texts: impl Iterator<Item = &'a str>) -> Result<ArrayRef> {
    if let Parts::Scalar = form.parts {
        let mut keys = FlatBuilder::new(form.ty.narrowest());
        for key in texts {
            keys.push(&text::parse(&form.ty, key, &Zone::default())?);
        }
        return scalars::array(form, &keys.finish());
    }
    let parsed: Vec<_> = texts.map(jsonb::parse).collect::<Result<_>>()?;
    required(form, &parsed.iter().map(|bytes| present(Jsonb::new(bytes))).collect::<Vec<_>>())
}

fn scalar(form: &Form, value: Jsonb) -> Result<Value> {
    let parse = |text: &str| text::parse(&form.ty, text, &Zone::default());
    match value.node() {
        Node::String(text) => parse(text),
        Node::Bool(value) if form.ty == Type::Bool => Ok(Value::Bool(value)),
        Node::Number(number) if form.field.data_type().is_numeric() => {
            let mut digits = Vec::new();
            number.trim_scale().write(&mut digits);
            parse(&String::from_utf8_lossy(&digits))
        }
        _ => Err(mismatch(form, value, &format!("a value of type {}", form.ty))),
    }
}

/// The offsets and NULLs of lists that have these lengths.
fn spans(lengths: &[Option<usize>]) -> (OffsetBuffer<i32>, Option<NullBuffer>) {
    let offsets = OffsetBuffer::from_lengths(lengths.iter().map(|length| length.unwrap_or(0)));
    (offsets, Some(lengths.iter().map(Option::is_some).collect()))
}

fn list(element: &Form, lengths: &[Option<usize>], elements: ArrayRef) -> Result<ArrayRef> {
    let (offsets, nulls) = spans(lengths);
    Ok(Arc::new(ListArray::try_new(Arc::clone(&element.field), offsets, elements, nulls).map_err(failure)?))
}

fn structs(members: &[Form], columns: Vec<ArrayRef>, nulls: Option<NullBuffer>) -> Result<StructArray> {
    let len = columns.first().map_or_else(|| nulls.as_ref().map_or(0, NullBuffer::len), |column| column.len());
    let fields = members.iter().map(|member| Arc::clone(&member.field)).collect();
    StructArray::try_new_with_length(fields, columns, nulls, len).map_err(failure)
}

fn mismatch(form: &Form, value: Jsonb, wanted: &str) -> Error {
    let message = format!("cannot store a JSON {} in \"{}\", which takes {wanted}", value.kind().name(), form.name);
    Error::new(SqlState::DATATYPE_MISMATCH, message)
}

fn failure(error: ArrowError) -> Error {
    Error::internal(format!("could not assemble a nested column: {error}"))
}
