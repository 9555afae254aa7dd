//! Gives polymorphic parameters and results their actual types.

use std::cell::LazyCell;

use tarn_expr::Expr;
use tarn_types::{Error, Result, SqlState, Type};

use super::common::{Branch, common_base, common_type};
use super::overload::Match;
use crate::declare::{Formal, Overload, Shape};

/// The element type that an argument implies, or `None` if it has the wrong shape.
fn element(shape: Shape, ty: &Type) -> Option<&Type> {
    match (shape, ty) {
        (Shape::Array, _) if let Some(element) = ty.element() => Some(element),
        (_, Type::Unknown) | (Shape::Record, Type::Record(_)) => Some(ty),
        (Shape::Array | Shape::Record, _) | (Shape::NonArray, Type::Array(_)) => None,
        _ => Some(ty),
    }
}

/// Whether arguments of these base types agree on the element type of each family.
pub fn is_consistent(overload: &Overload, types: &[Type]) -> bool {
    let (mut same, mut compatible) = (Vec::new(), Vec::new());
    for (position, ty) in types.iter().enumerate().filter(|(_, ty)| **ty != Type::Unknown) {
        let (family, shape) = match *overload.param(position) {
            Formal::Same(shape) => (&mut same, shape),
            Formal::Compatible(shape) => (&mut compatible, shape),
            Formal::Exact(_) | Formal::ArrayOf(_) | Formal::Any => continue,
        };
        let Some(element) = element(shape, ty) else { return false };
        family.push(element);
    }
    // There are no arrays of arrays.
    let has_elements = |formal: Formal| overload.params.contains(&formal);
    let is_array = |ty: &&Type| matches!(ty, Type::Array(_));
    if (has_elements(Formal::Same(Shape::Array)) && same.iter().any(is_array))
        || (has_elements(Formal::Compatible(Shape::Array)) && compatible.iter().any(is_array))
    {
        return false;
    }
    same.iter().all(|ty| *ty == same[0] || matches!((ty, same[0]), (Type::Record(_), Type::Record(_))))
        && common_base(overload.name(), compatible).is_ok()
}

pub fn instantiate(overload: &'static Overload, args: &[Expr]) -> Result<Match> {
    let (mut same, mut compatible) = (Vec::new(), Vec::new());
    for (position, arg) in args.iter().enumerate() {
        let (family, shape) = match *overload.param(position) {
            Formal::Same(shape) => (&mut same, shape),
            Formal::Compatible(shape) => (&mut compatible, shape),
            _ => continue,
        };
        // A NULL row is passed for its type, modifiers included.
        let is_null = Branch::of(arg).is_null && shape != Shape::Record;
        family.extend(element(shape, &arg.ty).map(|ty| Branch { ty, is_null }));
    }
    // A variadic call may have thousands of arguments, so each family's type is found once.
    let common = |family: &[Branch]| common_type(&overload.name().to_uppercase(), family);
    let elements = (LazyCell::new(|| common(&same)), LazyCell::new(|| common(&compatible)));
    let actual = |formal: &Formal, given: &Type| {
        let (element, shape) = match *formal {
            Formal::Exact(_) | Formal::ArrayOf(_) | Formal::Any => {
                return Ok(formal.exact().unwrap_or_else(|| given.clone()));
            }
            Formal::Same(_) if same.iter().all(|branch| *branch.ty == Type::Unknown) => return Err(indeterminate()),
            Formal::Same(shape) => (&*elements.0, shape),
            Formal::Compatible(shape) => (&*elements.1, shape),
        };
        match (shape, element.clone()?) {
            (Shape::Array, element @ Type::Array(_)) => Err(Error::new(
                SqlState::UNDEFINED_OBJECT,
                format!("could not find array type for data type {element}"),
            )),
            (Shape::Array, element) => Ok(Type::Array(element.into())),
            (_, element) => Ok(element),
        }
    };
    let params = args.iter().enumerate().map(|(position, arg)| actual(overload.param(position), own_type(arg)));
    Ok(Match { overload, params: params.collect::<Result<_>>()?, returns: actual(&overload.returns, &Type::Unknown)? })
}

/// The type that an argument has where any will do. Only a literal can stay unknown.
fn own_type(arg: &Expr) -> &Type {
    if arg.ty == Type::Unknown && arg.as_literal().is_none() { &Type::Text } else { &arg.ty }
}

fn indeterminate() -> Error {
    Error::new(SqlState::DATATYPE_MISMATCH, "could not determine polymorphic type because input has type unknown")
}
