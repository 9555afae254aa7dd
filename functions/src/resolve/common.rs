//! The one type that several values are cast to, as in CASE and UNION.

use tarn_expr::Expr;
use tarn_types::{Error, Field, Result, SqlState, Type, Value};

use super::category::{Category, base, is_preferred};
use super::coerce::is_implicit;
use crate::math::Digits;

/// What matters about one of the values.
pub struct Branch<'a> {
    pub ty: &'a Type,
    /// A NULL literal fits any modifiers.
    pub is_null: bool,
}

impl<'a> Branch<'a> {
    pub fn of(expr: &'a Expr) -> Self {
        Self { ty: &expr.ty, is_null: expr.as_literal().is_some_and(Value::is_null) }
    }
}

pub fn common_type(construct: &str, branches: &[Branch]) -> Result<Type> {
    let common = common_base(construct, branches.iter().map(|branch| branch.ty))?;
    let types: Vec<&Type> = branches.iter().filter(|branch| !branch.is_null).map(|branch| branch.ty).collect();
    Ok(match types[..] {
        [first, ..] if base(first) == common && types.iter().all(|ty| *ty == first) => first.clone(),
        _ if common == Type::Numeric => common_decimal(&types).unwrap_or(common),
        _ => common,
    })
}

/// Each value keeps its own scale, so they can share a decimal only if their scales agree.
fn common_decimal(types: &[&Type]) -> Option<Type> {
    let all: Vec<Digits> = types.iter().map(|ty| Digits::of(ty)).collect::<Option<_>>()?;
    let widest = all.iter().max_by_key(|digits| digits.precision)?;
    all.iter().all(|digits| digits.scale == widest.scale).then(|| widest.ty())
}

/// The common type without modifiers.
pub fn common_base<'a>(construct: &str, types: impl IntoIterator<Item = &'a Type>) -> Result<Type> {
    let known: Vec<Type> = types.into_iter().filter(|ty| **ty != Type::Unknown).map(base).collect();
    let Some(mut common) = known.first() else { return Ok(Type::Text) };
    if known.iter().any(|ty| ty != common)
        && let Some(nested) = common_nested(construct, &known)?
    {
        return Ok(nested);
    }
    for ty in &known {
        if Category::of(ty) != Category::of(common) {
            let message = format!("{construct} types {common} and {ty} cannot be matched");
            return Err(Error::new(SqlState::DATATYPE_MISMATCH, message));
        }
        if !is_preferred(common) && is_implicit(common, ty) && !is_implicit(ty, common) {
            common = ty;
        }
    }
    match known.iter().find(|ty| !is_implicit(ty, common)) {
        Some(ty) => {
            Err(Error::new(SqlState::CANNOT_COERCE, format!("{construct} could not convert type {ty} to {common}")))
        }
        None => Ok(common.clone()),
    }
}

/// The common type of records, or of arrays of them, which is found field by field and has the first one's names.
fn common_nested(construct: &str, types: &[Type]) -> Result<Option<Type>> {
    let element = |ty: &Type| match ty {
        Type::Array(element) if matches!(**element, Type::Record(_)) => Some(Type::clone(element)),
        _ => None,
    };
    if let Some(elements) = types.iter().map(element).collect::<Option<Vec<_>>>() {
        return Ok(Some(Type::Array(common_base(construct, &elements)?.into())));
    }
    let records = types.iter().map(|ty| if let Type::Record(fields) = ty { Some(fields) } else { None });
    let Some(records) = records.collect::<Option<Vec<_>>>() else { return Ok(None) };
    if records.iter().any(|fields| fields.len() != records[0].len()) {
        let message = format!("{construct} records have different numbers of columns");
        return Err(Error::new(SqlState::DATATYPE_MISMATCH, message));
    }
    let fields = records[0].iter().enumerate().map(|(index, first)| {
        Ok(Field::new(&first.name, common_base(construct, records.iter().map(|fields| &fields[index].ty))?))
    });
    Ok(Some(Type::Record(fields.collect::<Result<_>>()?)))
}
