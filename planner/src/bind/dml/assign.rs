//! Giving values to the columns of a row.

use sqlparser::ast;
use tarn_expr::{Coercion, CompareOp, Expr};
use tarn_types::{Error, Result, SqlState, Type, text};

use super::target::Target;
use crate::bind::Binder;
use crate::bind::literal::signed_number;
use crate::bind::place::Located;
use crate::bind::row::{star, subscripts};
use crate::dml::syntax::{Assignee, Given};
use crate::parse::Place;

/// A column, or the part of it that `path` leads to.
#[derive(Clone, Copy)]
pub(super) struct Slot<'a> {
    pub column: usize,
    pub path: &'a [ast::AccessExpr],
    pub place: Place,
}

impl Slot<'_> {
    pub fn whole(column: usize) -> Self {
        Self { column, path: &[], place: Place::END }
    }

    /// Several parts of a column may be given values, but not a part and the whole.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.column == other.column && (self.path.is_empty() || other.path.is_empty())
    }
}

/// A value for a slot.
pub(super) enum Input<'a> {
    Written(&'a ast::Expr),
    Bound(Expr, Place),
    Default(Place),
}

impl<'a> From<&'a Given> for Input<'a> {
    fn from(given: &'a Given) -> Self {
        match given {
            Given::Expr(ast) => Self::Written(ast),
            Given::Default(place) => Self::Default(*place),
        }
    }
}

impl Located for Input<'_> {
    fn place(&self) -> Place {
        match self {
            Self::Written(ast) => ast.place(),
            Self::Bound(_, place) | Self::Default(place) => *place,
        }
    }
}

impl<'a> Binder<'a> {
    pub(super) fn slot(&self, target: &Target, Assignee { name, path }: &'a Assignee) -> Result<Slot<'a>> {
        Ok(Slot { column: self.target_column(target, name)?, path, place: name.place() })
    }

    /// The values of a row, in which `t.*` stands for the columns of `t`.
    pub(super) fn inputs(&mut self, row: &'a [Given]) -> Result<Vec<Input<'a>>> {
        let mut inputs = Vec::with_capacity(row.len());
        for given in row {
            if let Given::Expr(ast) = given
                && let Some(star) = star(ast)
            {
                inputs
                    .extend(self.expand(star, ast.place())?.into_iter().map(|value| Input::Bound(value, ast.place())));
            } else {
                inputs.push(given.into());
            }
        }
        Ok(inputs)
    }

    /// The value of a column once `input` is put in a slot of it. Its value so far is `current`.
    pub(super) fn assign(&mut self, target: &Target, slot: Slot<'a>, current: &Expr, input: Input<'a>) -> Result<Expr> {
        if !slot.path.is_empty() {
            return self.assign_part(target, slot, current, input);
        }
        let (ty, place) = (target.ty(slot.column), input.place());
        let expr = match input {
            Input::Default(_) => return self.default(target, slot.column),
            Input::Bound(expr, _) => expr,
            Input::Written(ast) => match self.number_of_type(ast, ty) {
                Some(number) => number,
                None => self.expr(ast)?,
            },
        };
        self.assignment_cast(expr, ty, target.name(slot.column)).map_err(|error| self.point(error, &place))
    }

    /// No column holds a row, so only subscripts lead to a part of one.
    fn assign_part(&mut self, target: &Target, slot: Slot<'a>, current: &Expr, input: Input<'a>) -> Result<Expr> {
        let (name, subscripts) = (target.name(slot.column), subscripts(slot.path));
        if subscripts.len() < slot.path.len() {
            let message = format!("cannot assign to a field of column \"{name}\" because its type is not composite");
            return Err(self.error(SqlState::DATATYPE_MISMATCH, message, &slot.place));
        }
        let assigned = self.assign_subscripts(current.clone(), &subscripts, |binder, ty| {
            let part = match input {
                Input::Default(_) => return Err(Error::unsupported("setting a part of a column to DEFAULT")),
                Input::Bound(expr, _) => expr,
                Input::Written(ast) => binder.expr(ast)?,
            };
            binder.assignment_cast(part, ty, name)
        });
        assigned.map_err(|error| self.point(error, &slot.place))
    }

    pub(super) fn assignment_cast(&mut self, expr: Expr, ty: &Type, column: &str) -> Result<Expr> {
        let found = expr.ty.clone();
        self.cast(expr, ty, Coercion::Assignment).map_err(|error| match error.state {
            SqlState::CANNOT_COERCE | SqlState::DATATYPE_MISMATCH => {
                let message = format!("column \"{column}\" is of type {ty} but expression is of type {found}");
                Error::new(SqlState::DATATYPE_MISMATCH, message)
                    .hint("You will need to rewrite or cast the expression.")
            }
            _ => error,
        })
    }

    /// Makes those of COPY INTO's casts that differ from an assignment's.
    pub(super) fn loaded_as(&mut self, value: Expr, ty: &Type) -> Result<Expr> {
        use Type::{Char, Decimal, Float4, Float8, Int2, Int4, Int8, Numeric, Text, Varchar};
        let mut cast = |value: &Expr, ty: &Type| self.cast(value.clone(), ty, Coercion::Explicit);
        match (&value.ty, ty) {
            // Files store many types as text. But an explicit cast would cut a string short.
            (Text, _) if !matches!(ty.element().unwrap_or(ty), Varchar(_) | Char(_)) => cast(&value, ty),
            // A fraction fails as it would in a text file, rather than being rounded.
            (Float4 | Float8 | Numeric | Decimal { scale: 1.., .. }, Int2 | Int4 | Int8) => {
                let (rounded, text) = (cast(&value, ty)?, cast(&value, &Text)?);
                let is_whole = Expr::compare(CompareOp::Eq, cast(&rounded, &value.ty)?, value.clone());
                Ok(super::case([(is_whole, rounded)], cast(&text, ty)?))
            }
            _ => Ok(value),
        }
    }

    /// Reads a number straight as the type that it is bound for, which spares a long list of rows a cast for each.
    fn number_of_type(&self, ast: &ast::Expr, ty: &Type) -> Option<Expr> {
        use Type::{Decimal, Float4, Float8, Int2, Int4, Int8, Numeric};
        let digits = signed_number(ast)?;
        let is_same_as_cast = match ty {
            Int2 | Int4 | Int8 | Decimal { .. } | Numeric => true,
            // A constant has no negative zero.
            Float4 | Float8 => !digits.starts_with("-0") && !digits.starts_with("-."),
            _ => false,
        };
        let value = is_same_as_cast.then(|| text::parse(ty, &digits, &self.environment.context.time_zone))?.ok()?;
        Some(Expr::literal(value, ty.clone()))
    }
}
