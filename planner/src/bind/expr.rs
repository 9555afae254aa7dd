//! Scalar expressions: the dispatch on their syntax, and operators.

use sqlparser::ast::{self, BinaryOperator, CastKind, InTarget, JsonKeyUniqueness, UnaryOperator};
use tarn_expr::{Coercion, CompareOp, Expr};
use tarn_types::{Result, SqlState, Type};

use super::comparison::is_row;
use super::literal::{quoted, signed_number};
use super::place::{Located, unnested};
use super::quantified::quantifier;
use super::row::{Star, star};
use super::scope::Clause;
use super::{Binder, names};
use crate::parse::{Place, marker};

impl<'a> Binder<'a> {
    pub(super) fn expr(&mut self, ast: &'a ast::Expr) -> Result<Expr> {
        self.remembered(ast).map_or_else(|| self.descend(|binder| binder.dispatch(ast)), Ok)
    }

    pub(super) fn exprs(&mut self, asts: &[&'a ast::Expr]) -> Result<Vec<Expr>> {
        asts.iter().map(|ast| self.expr(ast)).collect()
    }

    /// Binds the boolean argument of a `construct`.
    pub(super) fn condition(&mut self, construct: &str, ast: &'a ast::Expr) -> Result<Expr> {
        let set_calls = self.level().set_calls;
        let expr = self.expr(ast)?;
        if self.level().set_calls > set_calls {
            let message = format!("argument of {construct} must not return a set");
            return Err(self.error(SqlState::DATATYPE_MISMATCH, message, ast));
        }
        self.argument_of(construct, expr, &Type::Bool, Coercion::Assignment, ast)
    }

    fn dispatch(&mut self, ast: &'a ast::Expr) -> Result<Expr> {
        use ast::Expr as Ast;
        match ast {
            Ast::CompoundIdentifier(_) | Ast::QualifiedWildcard(..) if let Some(Star::Table(name)) = star(ast) => {
                self.whole_row(&name)
            }
            Ast::CompoundFieldAccess { root, access_chain } => self.access(root, access_chain),
            Ast::Array(array) => self.array(ast, &array.elem, None),
            Ast::Tuple(_) => {
                self.fields(ast).and_then(|fields| self.row(fields)).map_err(|error| self.point(error, ast))
            }
            Ast::Identifier(name) => self.column(&[], name),
            Ast::CompoundIdentifier(parts) if let [table @ .., name] = &parts[..] => self.column(table, name),
            Ast::Value(value) => self.constant(value),
            Ast::Nested(inner) => self.expr(inner),
            Ast::UnaryOp { op: UnaryOperator::Not, expr } => self.condition("NOT", expr).map(Expr::negated),
            Ast::UnaryOp { op, expr } => match signed_number(ast) {
                Some(number) => self.number(&number),
                None => self.written_operator(&op.to_string(), &[expr], ast),
            },
            Ast::Prefixed { prefix, .. } if prefix.value == "variadic" => Err(self.source.syntax_error(prefix.place())),
            Ast::Prefixed { prefix, value } => self.written_operator(&prefix.value, &[value], ast),
            Ast::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } => self.connective(op, ast),
            Ast::BinaryOp { left, op, right } => self.binary(left, op, right),
            Ast::Cast { kind: CastKind::Cast, expr, data_type, format: None } => {
                self.explicit_cast(expr, data_type).map_err(|error| self.point(error, ast))
            }
            Ast::Cast { kind: CastKind::DoubleColon, expr, data_type, format: None } => {
                self.explicit_cast(expr, data_type).map_err(|error| self.point(error, &data_type.place().back(1)))
            }
            Ast::Cast { kind: CastKind::TryCast, expr, data_type, format: None } => {
                self.try_cast(expr, data_type).map_err(|error| self.point(error, ast))
            }
            Ast::Function(function) => match self.sql_json(ast, function).map_err(|error| self.point(error, ast))? {
                Some(json) => Ok(json),
                None => self.call(function),
            },
            Ast::AtTimeZone { timestamp, time_zone } if marker::of_expr(time_zone).is_some() => {
                self.written_call("timezone", &[timestamp], ast)
            }
            Ast::AtTimeZone { timestamp, time_zone } => self.written_call("timezone", &[time_zone, timestamp], ast),
            Ast::Collate { expr, collation } => self.collate(expr, collation),
            Ast::Case { operand, conditions, else_result, case_token: _, end_token: _ } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())
            }
            Ast::Subquery(query) => self.scalar_subquery(query),
            _ => self.predicate(ast),
        }
    }

    fn predicate(&mut self, ast: &'a ast::Expr) -> Result<Expr> {
        use ast::Expr as Ast;
        let (expr, negated) = match ast {
            Ast::IsNull(expr) => (self.null_test(expr, true), false),
            Ast::IsNotNull(expr) => (self.null_test(expr, false), false),
            Ast::IsTrue(expr) => (self.truth_test("IS TRUE", expr, Some(true)), false),
            Ast::IsNotTrue(expr) => (self.truth_test("IS NOT TRUE", expr, Some(true)), true),
            Ast::IsFalse(expr) => (self.truth_test("IS FALSE", expr, Some(false)), false),
            Ast::IsNotFalse(expr) => (self.truth_test("IS NOT FALSE", expr, Some(false)), true),
            Ast::IsUnknown(expr) => (self.truth_test("IS UNKNOWN", expr, None), false),
            Ast::IsNotUnknown(expr) => (self.truth_test("IS NOT UNKNOWN", expr, None), true),
            Ast::IsDistinctFrom(left, right) => (self.comparison(CompareOp::Distinct, left, right), false),
            Ast::IsNotDistinctFrom(left, right) => (self.comparison(CompareOp::NotDistinct, left, right), false),
            Ast::Between { expr, negated, low, high } => (self.between(expr, low, high), *negated),
            Ast::In { expr, target: InTarget::List(list), negated, global: false } => {
                (self.in_list(expr, list), *negated)
            }
            Ast::In { expr, target: InTarget::Subquery(query), negated, global: false } => {
                (self.any_row(expr, "=", query, false, query.place().back(2 + usize::from(*negated))), *negated)
            }
            Ast::Exists { subquery, negated } => (self.exists(subquery), *negated),
            Ast::Like { negated, any: false, expr, pattern, escape_char } => {
                (self.like("~~", *negated, expr, pattern, escape_char.as_deref()), false)
            }
            Ast::ILike { negated, any: false, expr, pattern, escape_char } => {
                (self.like("~~*", *negated, expr, pattern, escape_char.as_deref()), false)
            }
            Ast::SimilarTo { negated, expr, pattern, escape_char } => {
                (self.similar_to(expr, pattern, escape_char.as_deref()), *negated)
            }
            Ast::IsNormalized { expr, form, negated } => {
                let form = form.as_ref().map_or("NFC".to_owned(), ToString::to_string);
                (self.test_call("is_normalized", expr, [quoted(&form)]), *negated)
            }
            Ast::IsJson { expr, kind, unique_keys, negated } => {
                let kind = kind.as_ref().map_or("value".to_owned(), |kind| kind.to_string().to_lowercase());
                let unique = *unique_keys == Some(JsonKeyUniqueness::WithUniqueKeys);
                (self.is_json(expr, &kind, unique), *negated)
            }
            _ => return Err(self.unsupported("this kind of expression", ast)),
        };
        expr.map(|expr| if negated { expr.negated() } else { expr })
    }

    /// Binds a chain of ANDs or of ORs in a loop, since generated SQL has thousands of them.
    fn connective(&mut self, connective: &BinaryOperator, chain: &'a ast::Expr) -> Result<Expr> {
        let (name, is_and) = (connective.to_string(), *connective == BinaryOperator::And);
        // Elsewhere, an AND is split into filters, of which the optimizer runs those without subqueries first.
        let is_guarded = !is_and || self.level().clause == Clause::Output;
        let (mut pending, mut terms, mut deciding) = (vec![chain], Vec::new(), Vec::new());
        while let Some(ast) = pending.pop() {
            match ast {
                ast::Expr::BinaryOp { left, op, right } if op == connective => pending.extend([&**right, &**left]),
                term => {
                    let term = self.guarded(&deciding, None, |binder| binder.condition(&name, term))?;
                    if is_guarded && !pending.is_empty() && !term.can_fail() {
                        deciding.push(if is_and { term.clone().negated() } else { term.clone() });
                    }
                    terms.push(term);
                }
            }
        }
        Ok(if is_and { Expr::and(terms) } else { Expr::or(terms) })
    }

    fn binary(&mut self, left: &'a ast::Expr, op: &BinaryOperator, right: &'a ast::Expr) -> Result<Expr> {
        let place = right.place().back(1);
        let symbol = symbol(op);
        match comparison_op(&symbol) {
            _ if *op == BinaryOperator::Overlaps => self.overlaps([left, right], place),
            _ if let Some(quantifier) = quantifier(right) => self.quantified(left, &symbol, quantifier, place),
            Some(op) => self.comparison(op, left, right),
            None if is_row(left) && is_row(right) => self.row_operator(&symbol, [left, right], place),
            None => self.written_operator(&symbol, &[left, right], &place),
        }
    }

    fn written_operator(&mut self, symbol: &str, asts: &[&'a ast::Expr], place: &impl Located) -> Result<Expr> {
        let args = self.exprs(asts)?;
        self.operator(symbol, args).map_err(|error| self.blame(error, asts, place))
    }

    fn overlaps(&mut self, periods: [&'a ast::Expr; 2], place: Place) -> Result<Expr> {
        let mut args = Vec::new();
        for period in periods {
            let ast::Expr::Tuple(ends) = unnested(period) else { return Err(self.source.syntax_error(place)) };
            if ends.len() != 2 {
                let message = "wrong number of parameters on a side of OVERLAPS expression";
                return Err(self.error(SqlState::SYNTAX_ERROR, message, period));
            }
            args.extend(ends);
        }
        self.written_call("overlaps", &args, &place)
    }

    /// Binds an IS test that is a function of the value and of what the test's words say.
    fn test_call(&mut self, name: &str, ast: &'a ast::Expr, options: impl IntoIterator<Item = Expr>) -> Result<Expr> {
        let args = std::iter::once(self.expr(ast)?).chain(options).collect();
        self.scalar(name, args).map_err(|error| self.point(error, ast))
    }

    fn similar_to(
        &mut self,
        text: &'a ast::Expr,
        pattern: &'a ast::Expr,
        escape: Option<&'a ast::Expr>,
    ) -> Result<Expr> {
        let (place, text) = (pattern.place().back(2), self.expr(text)?);
        let asts: Vec<_> = std::iter::once(pattern).chain(escape).collect();
        let pattern = self.written_call("similar_to_escape", &asts, &place)?;
        self.operator("~", vec![text, pattern]).map_err(|error| self.point(error, &place))
    }

    fn like(
        &mut self,
        symbol: &str,
        negated: bool,
        text: &'a ast::Expr,
        pattern: &'a ast::Expr,
        escape: Option<&'a ast::Expr>,
    ) -> Result<Expr> {
        let place = pattern.place().back(1 + usize::from(negated));
        let symbol = if negated { format!("!{symbol}") } else { symbol.to_owned() };
        if let Some(quantifier) = quantifier(pattern).filter(|_| escape.is_none()) {
            return self.quantified(text, &symbol, quantifier, place);
        }
        let text = self.expr(text)?;
        let pattern = match escape {
            Some(escape) => self.written_call("like_escape", &[pattern, escape], &place)?,
            None => self.expr(pattern)?,
        };
        self.operator(&symbol, vec![text, pattern]).map_err(|error| self.point(error, &place))
    }

    /// Every string already compares by its bytes, so the collations that say so change nothing.
    fn collate(&mut self, ast: &'a ast::Expr, collation: &ast::ObjectName) -> Result<Expr> {
        let expr = self.expr(ast)?;
        if !matches!(names::built_in(collation), Some("C" | "POSIX" | "default" | "ucs_basic")) {
            return Err(self.unsupported(format!("collation {collation}"), collation));
        }
        let element = if let Type::Array(element) = &expr.ty { element } else { &expr.ty };
        if !matches!(element, Type::Unknown | Type::Text | Type::Varchar(_) | Type::Char(_) | Type::Name) {
            let message = format!("collations are not supported by type {}", expr.ty);
            return Err(self.error(SqlState::DATATYPE_MISMATCH, message, &collation.place().back(1)));
        }
        Ok(expr)
    }
}

/// The operator's symbol, also when it is written as `OPERATOR(pg_catalog.+)`.
fn symbol(op: &BinaryOperator) -> String {
    match op {
        BinaryOperator::PGCustomBinaryOperator(parts) => match &parts[..] {
            [schema, symbol] if schema == "pg_catalog" => symbol.clone(),
            _ => parts.join("."),
        },
        other => other.to_string(),
    }
}

pub(super) fn comparison_op(symbol: &str) -> Option<CompareOp> {
    use CompareOp::{Eq, Greater, GreaterEq, Less, LessEq, NotEq};
    [Eq, NotEq, Less, LessEq, Greater, GreaterEq].into_iter().find(|op| op.symbol() == symbol)
}
