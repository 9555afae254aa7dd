//! CASE, COALESCE and NULLIF.

use sqlparser::ast::{self, CaseWhen};
use tarn_expr::{Coercion, CompareOp, Expr, ExprKind};
use tarn_types::{Result, Type, Value};

use super::Binder;
use super::literal::null;
use super::place::Located;

impl<'a> Binder<'a> {
    pub(super) fn case(
        &mut self,
        operand: Option<&'a ast::Expr>,
        whens: &'a [CaseWhen],
        otherwise: Option<&'a ast::Expr>,
    ) -> Result<Expr> {
        let operand = operand.map(|operand| self.branch(&[], None, |it| it.case_operand(operand))).transpose()?;
        operand.iter().try_for_each(|operand| self.count_copies(operand, whens.len()))?;
        let (mut tests, mut results) = (Vec::new(), Vec::new());
        for CaseWhen { condition, result } in whens {
            let test = self.branch(&tests, None, |binder| binder.case_test(operand.as_ref(), condition))?;
            results.push(self.branch(&tests, Some(&test), |binder| binder.expr(result))?);
            tests.push(test);
        }
        let fallback = self.branch(&tests, None, |binder| otherwise.map_or(Ok(null()), |ast| binder.expr(ast)))?;
        // PostgreSQL weighs the type of ELSE first.
        results.insert(0, fallback);
        let written = whens.iter().map(|when| &when.result);
        let asts: Vec<_> = std::iter::once(otherwise.unwrap_or(&whens[0].result)).chain(written).collect();
        let (ty, mut results) = self.unify_written("CASE", results, &asts)?;
        let fallback = results.remove(0);
        let pairs = tests.into_iter().zip(results).flat_map(|(test, result)| [test, result]);
        Ok(Expr::new(ExprKind::Case, pairs.chain([fallback]).collect::<Vec<_>>(), ty))
    }

    fn case_operand(&mut self, ast: &'a ast::Expr) -> Result<Expr> {
        let operand = self.expr(ast)?;
        let operand = self.with_known_type(operand)?;
        self.repeatable(operand)
    }

    fn case_test(&mut self, operand: Option<&Expr>, ast: &'a ast::Expr) -> Result<Expr> {
        let Some(operand) = operand else { return self.condition("CASE/WHEN", ast) };
        let value = self.expr(ast)?;
        let test = self.compare(CompareOp::Eq, operand.clone(), value);
        test.map_err(|error| self.blame(error, &[ast], &ast.place().back(1)))
    }

    pub(super) fn coalesce(&mut self, asts: &[&'a ast::Expr]) -> Result<Expr> {
        let (mut args, mut found) = (Vec::new(), Vec::new());
        for ast in asts {
            let arg = self.branch(&found, None, |binder| binder.expr(ast))?;
            found.push(match arg.as_literal() {
                Some(value) => Expr::boolean(!value.is_null()),
                None => arg.clone().null_test().negated(),
            });
            args.push(arg);
        }
        let (ty, args) = self.unify_written("COALESCE", args, asts)?;
        Ok(Expr::new(ExprKind::Coalesce, args, ty))
    }

    pub(super) fn null_if(&mut self, asts: [&'a ast::Expr; 2], call: &impl Located) -> Result<Expr> {
        let value = self.expr(asts[0]).and_then(|value| self.repeatable(value))?;
        let other = self.expr(asts[1])?;
        let is_exact = |ty: &Type| is_integer(ty) || is_numeric(ty) || *ty == Type::Unknown;
        let as_numeric =
            [&value.ty, &other.ty].into_iter().any(is_numeric) && is_exact(&value.ty) && is_exact(&other.ty);
        let equal = self.compare(CompareOp::Eq, value.clone(), other).map_err(|e| self.blame(e, &asts, call))?;
        // The result has the type that `=` takes on its left. Within a family of types, `=` takes any mix as it is.
        let compared = equal.args.first().filter(|_| matches!(equal.kind, ExprKind::Compare(_)));
        let value = match compared {
            // The comparison may have changed the scale, which the result keeps.
            _ if as_numeric => self.cast(value, &Type::Numeric, Coercion::Explicit)?,
            Some(Expr { ty: Type::Varchar(_), .. }) => self.cast(value, &Type::Text, Coercion::Implicit)?,
            Some(compared) if !same_family(&value.ty, &compared.ty) => compared.clone(),
            _ => value,
        };
        let ty = value.ty.clone();
        Ok(Expr::new(ExprKind::Case, [equal, Expr::literal(Value::Null, ty.clone()), value], ty))
    }
}

fn is_integer(ty: &Type) -> bool {
    matches!(ty, Type::Int2 | Type::Int4 | Type::Int8)
}

fn is_numeric(ty: &Type) -> bool {
    matches!(ty, Type::Decimal { .. } | Type::Numeric | Type::WideNumeric { .. })
}

fn same_family(a: &Type, b: &Type) -> bool {
    let families: [fn(&Type) -> bool; 3] = [
        is_integer,
        |ty| matches!(ty, Type::Float4 | Type::Float8),
        |ty| matches!(ty, Type::Date | Type::Timestamp | Type::TimestampTz),
    ];
    families.iter().any(|family| family(a) && family(b))
}
