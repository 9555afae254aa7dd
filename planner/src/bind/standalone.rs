//! The expressions of statements other than queries: defaults, conditions on a table's rows, and versions.

use rustc_hash::FxHashSet;
use tarn_expr::{Coercion, Column, ColumnId, Expr};
use tarn_types::{AsOf, Error, Field, Result, SqlState, Type};

use super::Binder;
use super::parameters::Parameters;
use super::scope::{Clause, Namespace};
use crate::Environment;
use crate::ddl::{Expression, Moment};

/// Where an expression stands, which decides its type and how errors speak of it.
#[derive(Clone, Copy)]
pub enum Role<'a> {
    Check,
    Where,
    IndexKey,
    /// The value of a column that is not given one.
    Default(&'a Field),
    /// The new value of a column whose type changes.
    Conversion(&'a Field),
}

impl Role<'_> {
    fn name(self) -> &'static str {
        match self {
            Self::Check => "check constraints",
            Self::Where => "WHERE",
            Self::IndexKey => "index expressions",
            Self::Default(_) => "DEFAULT expressions",
            Self::Conversion(_) => "transform expressions",
        }
    }
}

fn binder<'a>(expression: &'a Expression, environment: &Environment<'a>) -> Binder<'a> {
    Binder::new(&expression.source, environment, Parameters::Given(&[]), FxHashSet::default())
}

/// Binds an expression over one row of a table. Each column's id is its position among the `fields`.
pub fn bind_row_expression(
    expression: &Expression,
    role: Role,
    table: &str,
    fields: &[Field],
    environment: &Environment,
) -> Result<Expr> {
    let (mut binder, ast) = (binder(expression, environment), &*expression.ast);
    if matches!(role, Role::Default(_)) && !expression.columns().is_empty() {
        return Err(binder.error(
            SqlState::FEATURE_NOT_SUPPORTED,
            "cannot use column reference in DEFAULT expression",
            ast,
        ));
    }
    let columns = fields.iter().map(|field| (field.name.clone(), binder.columns.add(&field.name, field.ty.clone())));
    let columns: Vec<(String, Column)> = columns.collect();
    let expr = binder.in_level(Clause::Input(role.name()), |binder| {
        binder.level().namespace = Namespace::new(Some(table), columns);
        match role {
            Role::Check => binder.condition("CHECK", ast),
            Role::Where => binder.condition("WHERE", ast),
            Role::IndexKey | Role::Default(_) | Role::Conversion(_) => binder.expr(ast),
        }
    })?;
    if expr.columns().any(|id| id >= ColumnId(fields.len() as u32)) {
        return Err(binder.error(
            SqlState::FEATURE_NOT_SUPPORTED,
            format!("cannot use subquery in {}", role.name()),
            ast,
        ));
    }
    let (Role::Default(target) | Role::Conversion(target)) = role else { return Ok(expr) };
    let found = expr.ty.clone();
    binder.cast(expr, &target.ty, Coercion::Assignment).map_err(|error| {
        let Field { name, ty } = target;
        let mismatch = |message: String, hint: &str| Error::new(SqlState::DATATYPE_MISMATCH, message).hint(hint);
        match role {
            _ if ![SqlState::CANNOT_COERCE, SqlState::DATATYPE_MISMATCH].contains(&error.state) => {
                binder.point(error, ast)
            }
            Role::Default(_) => mismatch(
                format!("column \"{name}\" is of type {ty} but default expression is of type {found}"),
                "You will need to rewrite or cast the expression.",
            ),
            _ => mismatch(
                format!("column \"{name}\" cannot be cast automatically to type {ty}"),
                "You might need to specify USING with an explicit cast.",
            ),
        }
    })
}

/// Binds what EXECUTE gives for the parameter with this `number`. It may use the `parameters` of the EXECUTE itself.
pub fn bind_argument(
    expression: &Expression,
    (number, ty): (usize, &Type),
    environment: &Environment,
    parameters: &[(Type, tarn_types::Value)],
) -> Result<Expr> {
    let (mut binder, ast) = (binder(expression, environment), &*expression.ast);
    binder.parameters = Parameters::Given(parameters);
    let expr = binder.in_level(Clause::Input("EXECUTE parameters"), |binder| binder.expr(ast))?;
    if expr.columns().next().is_some() {
        return Err(binder.error(SqlState::FEATURE_NOT_SUPPORTED, "cannot use subquery in EXECUTE parameter", ast));
    }
    let found = expr.ty.clone();
    binder.cast(expr, ty, Coercion::Assignment).map_err(|error| match error.state {
        SqlState::CANNOT_COERCE | SqlState::DATATYPE_MISMATCH => {
            let message = format!("parameter ${number} of type {found} cannot be coerced to the expected type {ty}");
            binder
                .error(SqlState::DATATYPE_MISMATCH, message, ast)
                .hint("You will need to rewrite or cast the expression.")
        }
        _ => binder.point(error, ast),
    })
}

pub fn bind_moment(moment: &Moment, environment: &Environment) -> Result<AsOf> {
    let as_of = match moment {
        Moment::Version(version) => binder(version, environment).version(&version.ast),
        Moment::Timestamp(time) => binder(time, environment).timestamp(&time.ast),
    };
    as_of?.ok_or_else(|| Error::internal("a version has no value"))
}
