//! JSON_EXISTS, JSON_VALUE and JSON_QUERY, as calls of the functions that follow a path.

use sqlparser::ast;
use tarn_expr::{Coercion, CompareOp, Expr, ExprKind};
use tarn_types::{Error, Result, SqlState, Type, Value};

use super::Binder;
use super::literal::{integer_literal, quoted};
use super::sql_json::{formatted, is_string, marked};
use crate::parse::marker;

impl<'a> Binder<'a> {
    /// Gives `None` for any other call.
    pub(super) fn json_query(&mut self, ast: &'a ast::Expr) -> Result<Option<Expr>> {
        let Some((name, args)) = marker::plain_call(ast) else { return Ok(None) };
        let [options, document, path, ref variables @ ..] = args[..] else { return Ok(None) };
        let Some(&[returning, form, on_empty, on_error]) = marked(options, marker::JSON_PATH_OPTIONS).as_deref() else {
            return Ok(None);
        };
        let search = self.path_search(document, path, variables)?;
        if name == "json_exists" {
            return self.json_exists(search, on_error).map(Some);
        }
        let ty = match self.expr(formatted(returning)?.map_or(returning, |(null, _)| null))?.ty {
            Type::Unknown if name == "json_value" => Type::Text,
            Type::Unknown => Type::Jsonb,
            ty @ (Type::Array(_) | Type::Record(_) | Type::Bytea) => {
                return Err(Error::unsupported(format!("{} RETURNING {ty}", name.to_uppercase())));
            }
            ty => ty,
        };
        let is_quoted = name == "json_value" && matches!(ty, Type::Json | Type::Jsonb);
        let form = if is_quoted { quoted("quoted scalar") } else { self.expr(form)? };
        let behaviours = [self.behaviour(on_empty, &ty)?, self.behaviour(on_error, &ty)?];
        self.json_result([search, vec![form]].concat(), &ty, behaviours).map(Some)
    }

    /// The document, the path, and an object of the variables.
    fn path_search(
        &mut self,
        document: &'a ast::Expr,
        path: &'a ast::Expr,
        named: &[&'a ast::Expr],
    ) -> Result<Vec<Expr>> {
        let document = self.expr(document).and_then(|value| self.cast(value, &Type::Jsonb, Coercion::Explicit))?;
        let path = self.expr(path).and_then(|path| self.cast(path, &Type::Text, Coercion::Implicit))?;
        let variables = match self.exprs(named)? {
            named if named.is_empty() => self.cast(quoted("{}"), &Type::Jsonb, Coercion::Implicit)?,
            named => self.scalar("jsonb_build_object", named)?,
        };
        self.all_repeatable(vec![document, path, variables])
    }

    /// The value to give when the path finds nothing or fails, or `None` if that is an error.
    fn behaviour(&mut self, ast: &'a ast::Expr, ty: &Type) -> Result<Option<Expr>> {
        if marker::of_expr(ast) == Some(marker::RAISE) {
            return Ok(None);
        }
        let value = self.expr(ast)?;
        if value.columns().next().is_some() {
            let message = "DEFAULT expression must not contain column references";
            return Err(self.error(SqlState::DATATYPE_MISMATCH, message, ast));
        }
        self.cast(value, ty, coercion_to(ty)).map(Some)
    }

    fn json_exists(&mut self, search: Vec<Expr>, on_error: &'a ast::Expr) -> Result<Expr> {
        let Some(on_error) = self.behaviour(on_error, &Type::Bool)? else {
            return self.scalar("jsonb_path_exists", search);
        };
        let is_null = Expr::or(search[..2].iter().cloned().map(Expr::null_test));
        let found = self.scalar("jsonb_path_exists", [search, vec![Expr::boolean(true)]].concat())?;
        let answer = Expr::new(ExprKind::Coalesce, [found, on_error], Type::Bool);
        Ok(Expr::new(ExprKind::Case, [is_null, Expr::literal(Value::Null, Type::Bool), answer], Type::Bool))
    }

    fn json_result(&mut self, search: Vec<Expr>, ty: &Type, [on_empty, on_error]: [Option<Expr>; 2]) -> Result<Expr> {
        let (text, null) = (self.scalar("json_path_text", search.clone())?, Expr::literal(Value::Null, ty.clone()));
        let mut value = self.cast(text.clone(), ty, coercion_to(ty))?;
        if let Some(on_error) = on_error.clone().filter(|_| *ty != Type::Text) {
            let is_valid = self.scalar("pg_input_is_valid", vec![text, null.clone()])?;
            value = Expr::new(ExprKind::Case, [is_valid.negated(), on_error, value], ty.clone());
        }
        if [&on_empty, &on_error].iter().all(|behaviour| behaviour.as_ref() == Some(&null)) {
            return Ok(value);
        }
        let raises = vec![Expr::boolean(on_empty.is_none()), Expr::boolean(on_error.is_none())];
        let outcome = self.scalar("json_path_outcome", [search, raises].concat())?;
        let branches = [(1, on_empty), (2, on_error)].into_iter().flat_map(|(number, behaviour)| {
            let is_outcome = Expr::compare(CompareOp::Eq, outcome.clone(), integer_literal(number));
            [is_outcome, behaviour.unwrap_or_else(|| null.clone())]
        });
        Ok(Expr::new(ExprKind::Case, branches.chain([value]).collect::<Vec<_>>(), ty.clone()))
    }
}

/// A string that is too long for its type is an error, and is not cut off.
fn coercion_to(ty: &Type) -> Coercion {
    if is_string(ty) { Coercion::Assignment } else { Coercion::Explicit }
}
