//! Arrays: their constructors and subscripts.

use std::sync::Arc;

use sqlparser::ast::{self, Subscript};
use tarn_expr::{Coercion, Expr, ExprKind};
use tarn_types::{Error, Result, SqlState, Type, Value, array};

use super::limit::sort_keys;
use super::literal::integer_literal;
use super::place::{Located, unnested};
use super::{Binder, Table};
use crate::Environment;
use crate::logical::Plan;

fn empty(ty: &Type) -> Expr {
    Expr::literal(array::build(std::iter::empty::<&Value>()), ty.clone())
}

/// The type of an array of values of `ty`, which is `ty` itself if that is an array.
pub(super) fn array_of(ty: &Type) -> Type {
    if matches!(ty, Type::Array(_)) { ty.clone() } else { Type::Array(ty.clone().into()) }
}

fn is_slice(subscripts: &[&Subscript]) -> bool {
    subscripts.iter().any(|subscript| matches!(subscript, Subscript::Slice { .. }))
}

fn not_subscriptable(ty: &Type) -> Error {
    let message = format!("cannot subscript type {ty} because it does not support subscripting");
    Error::new(SqlState::DATATYPE_MISMATCH, message)
}

impl<'a> Binder<'a> {
    /// Binds `ARRAY[…]`. A cast of it gives its elements their type, so they need no common one.
    pub(super) fn array(&mut self, ast: &'a ast::Expr, elements: &'a [ast::Expr], cast: Option<&Type>) -> Result<Expr> {
        let mut args = Vec::with_capacity(elements.len());
        for element in elements {
            args.push(match unnested(element) {
                ast::Expr::Array(inner) => self.descend(|binder| binder.array(element, &inner.elem, cast))?,
                _ => self.expr(element)?,
            });
        }
        let args = match cast {
            Some(ty) if args.is_empty() => return Ok(empty(&array_of(ty))),
            Some(ty) => {
                let is_nested = args.iter().any(|arg| matches!(arg.ty, Type::Array(_)));
                let ty = if is_nested { array_of(ty) } else { ty.clone() };
                let casts = args.into_iter().zip(elements).map(|(arg, element)| {
                    self.cast(arg, &ty, Coercion::Explicit).map_err(|error| self.point(error, element))
                });
                casts.collect::<Result<_>>()?
            }
            None if args.is_empty() => {
                let error = self.error(SqlState::INDETERMINATE_DATATYPE, "cannot determine type of empty array", ast);
                return Err(error.hint("Explicitly cast to the desired type, for example ARRAY[]::integer[]."));
            }
            None => self.unify_written("ARRAY", args, &elements.iter().collect::<Vec<_>>())?.1,
        };
        self.scalar("array_constructor", args).map_err(|error| self.point(error, ast))
    }

    pub(super) fn array_subquery(&mut self, query: &'a ast::Query) -> Result<Expr> {
        let array = self.aggregated_subquery(query, |_, value| Ok(("array_agg", value)))?;
        let ty = array.ty.clone();
        Ok(Expr::new(ExprKind::Coalesce, [array, empty(&ty)], ty))
    }

    /// Aggregates a query's rows in their order. `choose` is given its column, and gives the aggregate and its argument.
    pub(super) fn aggregated_subquery(
        &mut self,
        query: &'a ast::Query,
        choose: impl FnOnce(&mut Self, Expr) -> Result<(&'static str, Expr)>,
    ) -> Result<Expr> {
        let (Table { plan: input, columns }, references) = self.subquery(query)?;
        let [(_, column)] = &columns[..] else {
            return Err(self.error(SqlState::SYNTAX_ERROR, "subquery must return only one column", query));
        };
        let (name, argument) = choose(self, Expr::column(column))?;
        let Environment { functions, context, .. } = self.environment;
        let mut call = functions.aggregate(name, vec![argument], context)?;
        call.order = sort_keys(&input).to_vec();
        let column = self.columns.add("array", call.ty.clone());
        let result = Expr::column(&column);
        self.attach_row(
            Arc::new(Plan::Aggregate { input, keys: Vec::new(), aggregates: vec![(column, call)] }),
            references,
        );
        Ok(result)
    }

    /// Applies a run of subscripts. If one is a slice, all are.
    pub(super) fn subscripts(&mut self, value: Expr, subscripts: &[&'a Subscript]) -> Result<Expr> {
        match &value.ty {
            Type::Array(_) | Type::Int2Vector | Type::OidVector => {
                let args = [vec![value], self.array_bounds(subscripts)?].concat();
                self.scalar(if is_slice(subscripts) { "array_slice" } else { "array_subscript" }, args)
            }
            Type::Name if subscripts.len() == 1 && !is_slice(subscripts) => {
                let args = [vec![value], self.array_bounds(subscripts)?].concat();
                self.scalar("name_subscript", args)
            }
            Type::Jsonb => {
                let (path, _) = self.json_path(subscripts)?;
                self.operator("#>", vec![value, path])
            }
            ty => Err(not_subscriptable(ty)),
        }
    }

    /// Gives `whole` with a new value at the subscripts. `part` is given that value's type.
    pub(super) fn assign_subscripts(
        &mut self,
        whole: Expr,
        subscripts: &[&'a Subscript],
        part: impl FnOnce(&mut Self, &Type) -> Result<Expr>,
    ) -> Result<Expr> {
        let ty = whole.ty.clone();
        let assigned = match &ty {
            Type::Array(element) => {
                let (name, part_type) =
                    if is_slice(subscripts) { ("array_assign_slice", &ty) } else { ("array_assign", &**element) };
                let bounds = self.array_bounds(subscripts)?;
                let args = [vec![whole, part(self, part_type)?], bounds].concat();
                self.scalar(name, args)?
            }
            Type::Jsonb => {
                let (path, is_array) = self.json_path(subscripts)?;
                let args = vec![whole, path, part(self, &ty)?, Expr::boolean(is_array)];
                self.scalar("jsonb_assign", args)?
            }
            _ => return Err(not_subscriptable(&ty)),
        };
        self.cast(assigned, &ty, Coercion::Assignment)
    }

    /// The subscripts, or for a slice the lower and upper bound of each. One that is left out is the extreme integer.
    fn array_bounds(&mut self, subscripts: &[&'a Subscript]) -> Result<Vec<Expr>> {
        if subscripts.len() > array::MAX_DIMENSIONS {
            let (count, most) = (subscripts.len(), array::MAX_DIMENSIONS);
            let message = format!("number of array dimensions ({count}) exceeds the maximum allowed ({most})");
            return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
        }
        let mut bounds = Vec::new();
        for subscript in subscripts {
            let written = match subscript {
                Subscript::Index { index } if is_slice(subscripts) => vec![(None, 1), (Some(index), 0)],
                Subscript::Index { index } => vec![(Some(index), 0)],
                Subscript::Slice { stride: Some(stride), .. } => {
                    return Err(self.source.syntax_error(stride.place().back(1)));
                }
                Subscript::Slice { lower_bound, upper_bound, stride: None } => {
                    vec![(lower_bound.as_ref(), i32::MIN), (upper_bound.as_ref(), i32::MAX)]
                }
            };
            for (ast, otherwise) in written {
                bounds.push(match ast {
                    Some(ast) => {
                        let bound = self.expr(ast)?;
                        self.argument_of("an array subscript", bound, &Type::Int4, Coercion::Assignment, ast)?
                    }
                    None => integer_literal(otherwise),
                });
            }
        }
        Ok(bounds)
    }

    /// The subscripts of a `jsonb` value, as an array of text, and whether the first is an integer.
    fn json_path(&mut self, subscripts: &[&'a Subscript]) -> Result<(Expr, bool)> {
        let (mut steps, mut starts_with_integer) = (Vec::with_capacity(subscripts.len()), None);
        for subscript in subscripts {
            let Subscript::Index { index } = subscript else {
                return Err(Error::new(SqlState::DATATYPE_MISMATCH, "jsonb subscript does not support slices"));
            };
            let step = self.expr(index)?;
            if !matches!(
                step.ty,
                Type::Unknown | Type::Int2 | Type::Int4 | Type::Text | Type::Varchar(_) | Type::Char(_)
            ) {
                let message = format!("subscript type {} is not supported", step.ty);
                let error = self.error(SqlState::DATATYPE_MISMATCH, message, index);
                return Err(error.hint("jsonb subscript must be coercible to either integer or text."));
            }
            starts_with_integer.get_or_insert(matches!(step.ty, Type::Int2 | Type::Int4));
            steps.push(self.cast(step, &Type::Text, Coercion::Explicit)?);
        }
        Ok((self.scalar("array_constructor", steps)?, starts_with_integer == Some(true)))
    }
}
