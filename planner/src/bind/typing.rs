//! The binder's use of [`tarn_expr::Functions`], which decides all types.

use sqlparser::ast;
use tarn_expr::{Coercion, CompareOp, Expr, ExprKind, evaluate_constant};
use tarn_types::{Error, Result, SqlState, Type, Value};

use super::Binder;
use super::place::{Located, unnested};

impl Binder<'_> {
    pub(super) fn typed(&mut self, expr: Result<Expr>) -> Result<Expr> {
        let expr = expr?;
        self.parameters.learn(&expr)?;
        Ok(expr)
    }

    pub(super) fn cast(&mut self, expr: Expr, to: &Type, coercion: Coercion) -> Result<Expr> {
        if expr.ty == *to {
            return Ok(expr);
        }
        self.typed(self.environment.functions.cast(expr, to, coercion, self.environment.context))
    }

    pub(super) fn compare(&mut self, op: CompareOp, left: Expr, right: Expr) -> Result<Expr> {
        self.typed(self.environment.functions.compare(op, left, right, self.environment.context))
    }

    pub(super) fn operator(&mut self, symbol: &str, args: Vec<Expr>) -> Result<Expr> {
        self.typed(self.environment.functions.operator(symbol, args, self.environment.context))
    }

    pub(super) fn scalar(&mut self, name: &str, args: Vec<Expr>) -> Result<Expr> {
        let call = self.typed(self.environment.functions.scalar(name, args, self.environment.context))?;
        self.volatile_calls += usize::from(call.is_volatile());
        Ok(call)
    }

    /// Evaluates an expression, unless it reads a column or a parameter that has no value yet.
    pub(super) fn constant_value(&self, expr: &Expr) -> Result<Option<Value>> {
        if expr.walk().any(|part| matches!(part.kind, ExprKind::Column(_) | ExprKind::Parameter(_))) {
            return Ok(None);
        }
        expr.as_literal().cloned().map_or_else(|| evaluate_constant(expr, self.environment.context), Ok).map(Some)
    }

    /// What nothing has given a type is text.
    pub(super) fn with_known_type(&mut self, expr: Expr) -> Result<Expr> {
        if expr.ty == Type::Unknown { self.cast(expr, &Type::Text, Coercion::Implicit) } else { Ok(expr) }
    }

    /// Casts the argument of a construct that takes one type, as WHERE takes a boolean.
    pub(super) fn argument_of(
        &mut self,
        construct: &str,
        expr: Expr,
        ty: &Type,
        coercion: Coercion,
        ast: &ast::Expr,
    ) -> Result<Expr> {
        let found = expr.ty.clone();
        self.cast(expr, ty, coercion).map_err(|error| match error.state {
            SqlState::CANNOT_COERCE | SqlState::DATATYPE_MISMATCH => {
                let message = format!("argument of {construct} must be type {ty}, not type {found}");
                self.error(SqlState::DATATYPE_MISMATCH, message, ast)
            }
            _ => self.point(error, ast),
        })
    }

    /// Casts the branches of a construct to their common type.
    pub(super) fn unify(&mut self, construct: &str, exprs: Vec<Expr>) -> Result<(Type, Vec<Expr>)> {
        self.unify_written(construct, exprs, &[])
    }

    /// As [`Self::unify`], pointing errors at the branches as they are written.
    pub(super) fn unify_written(
        &mut self,
        construct: &str,
        exprs: Vec<Expr>,
        asts: &[&ast::Expr],
    ) -> Result<(Type, Vec<Expr>)> {
        let point = |binder: &Self, error, index: usize| match asts.get(index) {
            Some(&ast) => binder.point(error, ast),
            None => error,
        };
        let common_type = |exprs| self.environment.functions.common_type(construct, exprs);
        let ty = common_type(&exprs).map_err(|error| {
            let counts: Vec<_> = (1..=exprs.len()).collect();
            point(self, error, counts.partition_point(|&count| common_type(&exprs[..count]).is_ok()))
        })?;
        let casts = exprs.iter().enumerate().map(|(index, expr)| {
            self.cast(expr.clone(), &ty, Coercion::Implicit).map_err(|error| point(self, error, index))
        });
        let exprs = casts.collect::<Result<_>>()?;
        Ok((ty, exprs))
    }

    /// Points an error from typing a call at the quoted literal that it could not read, or else at the call.
    pub(super) fn blame(&self, error: Error, args: &[&ast::Expr], call: &impl Located) -> Error {
        let quoted = |arg: &&ast::Expr| match arg {
            ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::SingleQuotedString(text), .. }) => {
                error.message.contains(&format!("\"{text}\""))
            }
            _ => false,
        };
        match args.iter().map(|arg| unnested(arg)).find(quoted) {
            Some(literal) => self.point(error, literal),
            None => self.point(error, call),
        }
    }

    /// Checks that values of a type can be grouped (`equality`) or sorted (`ordering`).
    pub(super) fn require_operator(&self, purpose: &str, ty: &Type, node: &impl Located) -> Result<()> {
        match ty {
            Type::Json => {
                let message = format!("could not identify an {purpose} operator for type {ty}");
                Err(self.error(SqlState::UNDEFINED_FUNCTION, message, node))
            }
            Type::Array(element) => self.require_operator(purpose, element, node),
            Type::Record(fields) => fields.iter().try_for_each(|field| self.require_operator(purpose, &field.ty, node)),
            _ => Ok(()),
        }
    }
}
