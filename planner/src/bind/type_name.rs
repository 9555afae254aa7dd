//! Type names, and casts to them.

use sqlparser::ast::{self, ArrayElemTypeDef, DataType, TypeModifier};
use tarn_expr::{Coercion, Expr};
use tarn_types::built_in::BuiltIn;
use tarn_types::text::{IntervalUnit, parse_interval};
use tarn_types::{Error, Result, SqlState, TimePrecision, Type, Value, Zone};

use super::literal::{integer_literal, quoted, signed_number};
use super::names::identifier;
use super::place::{Located, unnested};
use super::{Binder, names, view_fields};
use crate::parse::Place;
use crate::{Content, Lookup};

/// The built-in types that neither Tarn nor its `pg_type` has.
const RANGE_TYPES: &str = "datemultirange daterange int4multirange int4range int8multirange int8range nummultirange \
    numrange tsmultirange tsrange tstzmultirange tstzrange";

const MAX_LENGTH: i64 = 10 << 20;
const MAX_NUMERIC_PRECISION: i64 = 1000;
/// Times are kept in microseconds.
const FULL_PRECISION: i64 = 6;

/// The type with this name in PostgreSQL's catalog.
pub(super) fn named_type(name: &str) -> Option<Type> {
    match name.strip_prefix('_') {
        Some(element) => Type::from_oid(BuiltIn::named(element)?.array),
        None => Type::from_oid(BuiltIn::named(name)?.oid).filter(|ty| *ty != Type::Unknown),
    }
}

/// The base type of one of the domains in `information_schema`.
fn standard_domain(name: &ast::ObjectName) -> Option<Type> {
    match names::dotted(&names::parts(name)).strip_prefix("information_schema.")? {
        "sql_identifier" => Some(Type::Name),
        "character_data" => Some(Type::Varchar(None)),
        "yes_or_no" => Some(Type::Varchar(Some(3))),
        "cardinal_number" => Some(Type::Int4),
        "time_stamp" => Some(Type::TimestampTz),
        _ => None,
    }
}

/// The OID and the modifier of a type as SQL writes it. Tarn need have no values of it.
pub fn type_identity(sql: &str) -> Result<(u32, i32)> {
    identity(&crate::parse::written_type(sql).map_err(Error::without_position)?)
}

fn identity(data_type: &DataType) -> Result<(u32, i32)> {
    let listed = |name| names::built_in(name).and_then(BuiltIn::named);
    match (resolve(data_type), data_type) {
        (Ok((ty, precision)), _) => Ok((ty.oid(), ty.typmod_with(precision.as_ref()))),
        (Err(_), DataType::Custom(name, modifiers)) if let (Some(ty), []) = (listed(name), &modifiers[..]) => {
            Ok((ty.oid, -1))
        }
        (Err(_), DataType::Array(ArrayElemTypeDef::SquareBracket(element, _))) => {
            identity(element).map(|(oid, modifier)| (BuiltIn::of(oid).map_or(oid, |ty| ty.array), modifier))
        }
        (Err(error), _) => Err(error),
    }
}

/// The type, and for one that holds a time, how much of it is kept.
pub(crate) fn resolve(data_type: &DataType) -> Result<(Type, Option<TimePrecision>)> {
    let (name, modifiers) = match data_type {
        DataType::Custom(name, modifiers) => (name, modifiers),
        DataType::Array(ArrayElemTypeDef::SquareBracket(element, _)) => {
            return match resolve(element)? {
                array @ (Type::Array(_), None) => Ok(array),
                (ty, None) => Ok((Type::Array(ty.into()), None)),
                (ty, Some(_)) => Err(Error::unsupported(format!("an array of {ty} with a precision or fields"))),
            };
        }
        other => return Err(Error::unsupported(format!("type {other}"))),
    };
    let built_in = names::built_in(name).unwrap_or_default();
    let Some(ty) = named_type(built_in).or_else(|| standard_domain(name)) else {
        if built_in == "float" && !modifiers.is_empty() {
            return Err(invalid("precision for type float must be between 1 and 53 bits".to_owned()));
        }
        let is_listed = built_in != "record" && BuiltIn::named(built_in).is_some();
        if is_listed || RANGE_TYPES.split(' ').any(|other| other == built_in) {
            return Err(Error::unsupported(format!("type {built_in}")));
        }
        let message = format!("type \"{}\" does not exist", names::dotted(&names::parts(name)));
        return Err(Error::new(SqlState::UNDEFINED_OBJECT, message));
    };
    let numbers = modifiers.iter().filter_map(|modifier| match modifier {
        TypeModifier::Number(number, _) => Some(number.parse().unwrap_or(i64::MAX)),
        _ => None,
    });
    let numbers: Vec<i64> = numbers.collect();
    let ty = modified(ty, built_in, &numbers)?;
    let precision = match (&ty, &numbers[..], interval_fields(data_type).last()) {
        (Type::Time | Type::TimeTz | Type::Timestamp | Type::TimestampTz | Type::Interval, &[digits], _)
            if digits < FULL_PRECISION =>
        {
            Some(TimePrecision::Digits(digits as u8))
        }
        (.., Some(&field)) if field != "second" => Some(TimePrecision::Field(field.to_owned())),
        _ => None,
    };
    Ok((ty, precision))
}

fn invalid(message: String) -> Error {
    Error::new(SqlState::INVALID_PARAMETER_VALUE, message)
}

fn modified(ty: Type, name: &str, modifiers: &[i64]) -> Result<Type> {
    match (&ty, modifiers) {
        (_, []) => Ok(ty),
        (Type::Numeric, &[precision]) => decimal(precision, 0),
        (Type::Numeric, &[precision, scale]) => decimal(precision, scale),
        (Type::Varchar(_), &[length]) => checked_length("varchar", length).map(Type::Varchar),
        (Type::Char(_), &[length]) => checked_length("char", length).map(Type::Char),
        (Type::Time | Type::TimeTz | Type::Timestamp | Type::TimestampTz | Type::Interval, &[digits])
            if digits >= 0 =>
        {
            Ok(ty)
        }
        (
            Type::Numeric
            | Type::Varchar(_)
            | Type::Char(_)
            | Type::Time
            | Type::TimeTz
            | Type::Timestamp
            | Type::TimestampTz
            | Type::Interval,
            _,
        ) => Err(invalid("invalid type modifier".to_owned())),
        _ => Err(Error::new(SqlState::SYNTAX_ERROR, format!("type modifier is not allowed for type \"{name}\""))),
    }
}

fn decimal(precision: i64, scale: i64) -> Result<Type> {
    if !(1..=MAX_NUMERIC_PRECISION).contains(&precision) {
        return Err(invalid(format!("NUMERIC precision {precision} must be between 1 and {MAX_NUMERIC_PRECISION}")));
    }
    if !(-MAX_NUMERIC_PRECISION..=MAX_NUMERIC_PRECISION).contains(&scale) {
        let limit = MAX_NUMERIC_PRECISION;
        return Err(invalid(format!("NUMERIC scale {scale} must be between -{limit} and {limit}")));
    }
    if precision > Type::MAX_PRECISION.into() || !(0..=precision).contains(&scale) {
        return Ok(Type::WideNumeric { precision: precision as u16, scale: scale as i16 });
    }
    Ok(Type::Decimal { precision: precision as u8, scale: scale as u8 })
}

fn checked_length(name: &str, length: i64) -> Result<Option<u32>> {
    match length {
        ..1 => Err(invalid(format!("length for type {name} must be at least 1"))),
        1..=MAX_LENGTH => Ok(Some(length as u32)),
        _ => Err(invalid(format!("length for type {name} cannot exceed {MAX_LENGTH}"))),
    }
}

/// The one or two fields of a type such as `interval day to hour`.
fn interval_fields(data_type: &DataType) -> Vec<&str> {
    let DataType::Custom(_, modifiers) = data_type else { return Vec::new() };
    let fields = modifiers.iter().filter_map(|modifier| match modifier {
        TypeModifier::Identifier(field) => Some(field.value.as_str()),
        _ => None,
    });
    fields.collect()
}

/// Reads an interval literal whose type has fields, which say what a bare number counts.
fn interval_literal(text: &str, fields: &[&str], zone: &Zone) -> Result<Expr> {
    let unit = |field: Option<&&str>| field.and_then(|it| IntervalUnit::from_name(it)).unwrap_or(IntervalUnit::Second);
    let interval = parse_interval(text, unit(fields.first()), unit(fields.last()), zone.style.intervals)?;
    Ok(Expr::literal(Value::I128(interval.pack()), Type::Interval))
}

impl<'a> Binder<'a> {
    /// As [`resolve`], where the name of a table also means the type of its rows.
    fn declared(&self, data_type: &DataType) -> Result<(Type, Option<TimePrecision>)> {
        let resolved = resolve(data_type).or_else(|error| match data_type {
            _ if error.state != SqlState::UNDEFINED_OBJECT => Err(error),
            DataType::Array(ArrayElemTypeDef::SquareBracket(element, _)) => {
                Ok((Type::Array(self.type_of(element)?.into()), None))
            }
            DataType::Custom(name, _) => Ok((self.row_type(name)?.ok_or(error)?, None)),
            _ => Err(error),
        });
        resolved.map_err(|error| self.point(error, data_type))
    }

    fn row_type(&self, name: &ast::ObjectName) -> Result<Option<Type>> {
        if names::built_in(name) == Some("record") {
            return Ok(Some(Type::Record([].into())));
        }
        let (schema, table) = self.table_name(&names::parts(name))?;
        let found = self.environment.catalog.find(
            Lookup::Name(schema.map(identifier).as_ref(), &identifier(table)),
            None,
            crate::Usage::default(),
        )?;
        match found.map(|relation| (relation.oid, relation.content)) {
            Some((_, Content::Table(table))) => Ok(Some(Type::Record(table.fields.iter().cloned().collect()))),
            Some((oid, Content::View(view))) => {
                Ok(Some(Type::Record(view_fields(oid, &view, &self.environment)?.into())))
            }
            None => Ok(None),
        }
    }

    pub(super) fn type_of(&self, data_type: &DataType) -> Result<Type> {
        match self.declared(data_type)? {
            (ty, None) => Ok(ty),
            (ty, Some(_)) => Err(self.unsupported(format!("a precision for type {ty} here"), data_type)),
        }
    }

    pub(super) fn explicit_cast(&mut self, operand: &'a ast::Expr, data_type: &DataType) -> Result<Expr> {
        let (ty, precision) = self.declared(data_type)?;
        let fields = interval_fields(data_type);
        let mut expr = match (unnested(operand), &ty) {
            (ast::Expr::Array(array), Type::Array(element)) if !is_any_record(element) => {
                self.array(operand, &array.elem, Some(element))?
            }
            _ => self.expr(operand)?,
        };
        if is_any_record(&ty) && expr.ty.oid() == ty.oid() {
            return Ok(expr);
        }
        let literal = expr.as_literal().filter(|_| expr.ty == Type::Unknown).and_then(|value| value.as_str());
        let place = if literal.is_some() { unnested(operand).place() } else { Place::END };
        self.refuse(&[(literal.is_some() && is_any_record(&ty), "input of anonymous composite types")], &place)?;
        if let Some(text) = literal.filter(|_| ty == Type::Interval && !fields.is_empty()) {
            expr = interval_literal(text, &fields, &self.environment.context.time_zone)
                .map_err(|error| self.point(error, &place))?;
        }
        let cast = self.cast(expr, &ty, Coercion::Explicit).map_err(|error| self.point(error, &place))?;
        self.limit_precision(cast, precision.as_ref())
    }

    /// A cast that gives NULL for a value that it cannot convert.
    pub(super) fn try_cast(&mut self, operand: &'a ast::Expr, data_type: &DataType) -> Result<Expr> {
        let (ty, precision) = self.declared(data_type)?;
        let value = self.expr(operand).and_then(|value| self.with_known_type(value))?;
        let cast = self.scalar("try_cast", vec![value, Expr::literal(Value::Null, ty)])?;
        self.limit_precision(cast, precision.as_ref())
    }

    /// `pg_input_is_valid`, whose second argument names a type.
    pub(super) fn input_is_valid(&mut self, input: &'a ast::Expr, type_name: &'a ast::Expr) -> Result<Expr> {
        let (input, name) = (self.expr(input)?, self.expr(type_name)?);
        let Some(name) = name.as_literal().and_then(Value::as_str) else {
            return Err(self.unsupported("a type name that is not a constant", type_name));
        };
        let (ty, _) = resolve(&crate::parse::written_type(name)?)?;
        self.scalar("pg_input_is_valid", vec![input, Expr::literal(Value::Null, ty)])
    }

    pub(super) fn limit_precision(&mut self, value: Expr, precision: Option<&TimePrecision>) -> Result<Expr> {
        match precision {
            None => Ok(value),
            Some(&TimePrecision::Digits(digits)) => {
                self.scalar("round_seconds", vec![value, integer_literal(digits.into())])
            }
            Some(TimePrecision::Field(field)) => self.scalar("date_trunc", vec![quoted(field), value]),
        }
    }

    /// Applies the precision of `CURRENT_TIMESTAMP(digits)` and its kin.
    pub(super) fn with_precision(&mut self, now: Expr, ast: &ast::Expr) -> Result<Expr> {
        let digits = signed_number(ast).and_then(|digits| digits.parse::<u32>().ok());
        let digits = digits.ok_or_else(|| self.source.syntax_error(ast.place()))?;
        self.limit_precision(now, Some(&TimePrecision::Digits(digits.min(FULL_PRECISION as u32) as u8)))
    }
}

/// Whether a type is `record` or an array of it, which stand for rows of any fields.
fn is_any_record(ty: &Type) -> bool {
    match ty {
        Type::Record(fields) => fields.is_empty(),
        Type::Array(element) => is_any_record(element),
        _ => false,
    }
}
