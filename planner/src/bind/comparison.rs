//! Comparisons and tests, of single values and of rows.

use sqlparser::ast;
use tarn_expr::{Coercion, CompareOp, Expr, ExprKind};
use tarn_types::{Error, Result, SqlState, Type, Value, record};

use super::Binder;
use super::expr::comparison_op;
use super::place::{Located, unnested};
use crate::parse::Place;

pub(super) fn is_row(ast: &ast::Expr) -> bool {
    matches!(unnested(ast), ast::Expr::Tuple(_))
}

/// Whether a comparison goes field by field, as it does between row constructors. Other rows are compared as values, in
/// which NULL fields are equal.
fn by_fields<'e>(left: &ast::Expr, others: impl IntoIterator<Item = &'e ast::Expr>) -> bool {
    is_row(left) && others.into_iter().all(|other| is_row(other) || matches!(unnested(other), ast::Expr::Subquery(_)))
}

pub(super) fn is_constant(expr: &Expr) -> bool {
    !expr.walk().any(|part| matches!(part.kind, ExprKind::Column(_) | ExprKind::Parameter(_))) && !expr.is_volatile()
}

impl<'a> Binder<'a> {
    /// The fields of a row constructor. Any other expression is a row of one.
    pub(super) fn fields(&mut self, ast: &'a ast::Expr) -> Result<Vec<Expr>> {
        match unnested(ast) {
            ast::Expr::Tuple(fields) => Ok(self.expanded(fields)?.into_iter().map(|(field, _)| field).collect()),
            _ => Ok(vec![self.expr(ast)?]),
        }
    }

    /// One side of a comparison. The fields of a row may come from a subquery.
    fn operand(&mut self, ast: &'a ast::Expr, by_fields: bool) -> Result<Vec<Expr>> {
        match unnested(ast) {
            _ if !by_fields => Ok(vec![self.expr(ast)?]),
            ast::Expr::Subquery(query) => self.row_subquery(query),
            _ => self.fields(ast),
        }
    }

    pub(super) fn comparison(&mut self, op: CompareOp, left: &'a ast::Expr, right: &'a ast::Expr) -> Result<Expr> {
        let by_fields = by_fields(left, [right]);
        let fields = (self.operand(left, by_fields)?, self.operand(right, by_fields)?);
        let words = op.symbol().split(' ').count();
        self.compare_rows(op, fields.0, fields.1).map_err(|e| self.blame(e, &[left, right], &right.place().back(words)))
    }

    pub(super) fn compare_rows(&mut self, op: CompareOp, left: Vec<Expr>, right: Vec<Expr>) -> Result<Expr> {
        if left.len() != right.len() {
            return Err(Error::new(SqlState::SYNTAX_ERROR, "unequal number of entries in row expressions"));
        }
        let mut pairs: Vec<_> = left.into_iter().zip(right).collect();
        let Some((last_left, last_right)) = pairs.pop() else {
            if !op.is_strict() {
                return Ok(Expr::boolean(op == CompareOp::NotDistinct));
            }
            return Err(Error::new(SqlState::FEATURE_NOT_SUPPORTED, "cannot compare rows of zero length"));
        };
        let is_order = matches!(op, CompareOp::Less | CompareOp::LessEq | CompareOp::Greater | CompareOp::GreaterEq);
        let mut terms = Vec::new();
        for (mut left, mut right) in pairs {
            if is_order {
                // The first pair that is not known to be equal decides.
                (left, right) = (self.repeatable(left)?, self.repeatable(right)?);
                let equal = self.compare(CompareOp::Eq, left.clone(), right.clone())?;
                terms.push(Expr::compare(CompareOp::Distinct, equal, Expr::boolean(true)));
            }
            terms.push(self.compare(op, left, right)?);
        }
        terms.push(self.compare(op, last_left, last_right)?);
        Ok(match op {
            _ if is_order && terms.len() > 1 => Expr::new(ExprKind::Case, terms, Type::Bool),
            CompareOp::NotEq | CompareOp::Distinct => Expr::or(terms),
            _ => Expr::and(terms),
        })
    }

    /// Besides the comparisons, row constructors take the operators such as `~<~`, which order text by its bytes too.
    pub(super) fn row_operator(&mut self, symbol: &str, rows: [&'a ast::Expr; 2], place: Place) -> Result<Expr> {
        let (left, right) = (self.fields(rows[0])?, self.fields(rows[1])?);
        for (left, right) in left.iter().zip(&right) {
            let pair = self.operator(symbol, vec![left.clone(), right.clone()]);
            let ty = pair.map_err(|error| self.point(error, &place))?.ty;
            if ty != Type::Bool {
                let message = format!("row comparison operator must yield type boolean, not type {ty}");
                return Err(self.error(SqlState::DATATYPE_MISMATCH, message, &place));
            }
        }
        match symbol.strip_prefix('~').and_then(|rest| comparison_op(rest.strip_suffix('~')?)) {
            Some(op) => self.compare_rows(op, left, right).map_err(|error| self.point(error, &place)),
            None => Err(self.unsupported(format!("the operator {symbol} between rows"), &place)),
        }
    }

    /// IS NULL, or IS NOT NULL. A row passes only if all its fields do.
    pub(super) fn null_test(&mut self, ast: &'a ast::Expr, is_null: bool) -> Result<Expr> {
        let mut tests = Vec::new();
        let mut fields = self.fields(ast)?;
        if let [row @ Expr { ty: Type::Record(types), .. }] = &fields[..]
            && !is_row(ast)
            && !types.is_empty()
        {
            fields = self.all_fields(row.clone())?;
        }
        for field in fields {
            // The test gives a parameter no type.
            let field = if matches!(field.kind, ExprKind::Parameter(_)) { field } else { self.with_known_type(field)? };
            tests.push(if is_null { field.null_test() } else { field.null_test().negated() });
        }
        Ok(Expr::and(tests))
    }

    /// Whether a condition is true, false or, without a `value`, unknown.
    pub(super) fn truth_test(&mut self, construct: &str, ast: &'a ast::Expr, value: Option<bool>) -> Result<Expr> {
        let expr = self.condition(construct, ast)?;
        Ok(match value {
            Some(value) => Expr::compare(CompareOp::NotDistinct, expr, Expr::boolean(value)),
            None => expr.null_test(),
        })
    }

    pub(super) fn all_repeatable(&mut self, fields: Vec<Expr>) -> Result<Vec<Expr>> {
        fields.into_iter().map(|field| self.repeatable(field)).collect()
    }

    pub(super) fn between(&mut self, ast: &'a ast::Expr, low: &'a ast::Expr, high: &'a ast::Expr) -> Result<Expr> {
        let place = low.place().back(1);
        let (symmetric, low) = match low {
            ast::Expr::Prefixed { prefix, value } if prefix.value == "symmetric" => (true, &**value),
            _ => (false, low),
        };
        let by_fields = by_fields(ast, [low, high]);
        let value = self.operand(ast, by_fields).and_then(|fields| self.all_repeatable(fields))?;
        let mut bounds = [self.operand(low, by_fields)?, self.operand(high, by_fields)?];
        if symmetric {
            let [low, high] = bounds;
            bounds = [self.all_repeatable(low)?, self.all_repeatable(high)?];
        }
        let mut within = |from: usize, to: usize| {
            let sides = [(CompareOp::GreaterEq, from), (CompareOp::LessEq, to)];
            let terms = sides.map(|(op, bound)| {
                let value = value.iter().map(|field| self.parameters.update(field.clone())).collect();
                self.compare_rows(op, value, bounds[bound].clone())
            });
            terms.into_iter().collect::<Result<Vec<_>>>().map(Expr::and)
        };
        let ranges = if symmetric { vec![within(0, 1), within(1, 0)] } else { vec![within(0, 1)] };
        let ranges = ranges.into_iter().collect::<Result<Vec<_>>>();
        ranges.map(Expr::or).map_err(|error| self.blame(error, &[ast, low, high], &place))
    }

    pub(super) fn in_list(&mut self, ast: &'a ast::Expr, list: &'a [ast::Expr]) -> Result<Expr> {
        let by_fields = by_fields(ast, list);
        let value = self.operand(ast, by_fields)?;
        let mut items = list.iter().map(|item| self.operand(item, by_fields)).collect::<Result<Vec<_>>>()?;
        if !by_fields {
            self.type_listed_parameters(&value[0], items.iter_mut().flatten())?;
        }
        if !by_fields
            && items.len() > 1
            && let Some(test) = self.constant_list(&value[0], items.iter().flatten())
        {
            return Ok(test);
        }
        let value = self.all_repeatable(value)?;
        value.iter().try_for_each(|field| self.count_copies(field, items.len()))?;
        let shortcut = if by_fields { self.constant_rows(&value, &items) } else { None };
        let place = list[0].place().back(2);
        let equalities = items.into_iter().zip(list).map(|(item, written)| {
            self.compare_rows(CompareOp::Eq, value.clone(), item).map_err(|e| self.blame(e, &[ast, written], &place))
        });
        let any = Expr::or(equalities.collect::<Result<Vec<_>>>()?);
        let Some(shortcut) = shortcut else { return Ok(any) };
        let has_null = Expr::or(value.into_iter().map(Expr::null_test));
        Ok(Expr::new(ExprKind::Case, [has_null, any, shortcut], Type::Bool))
    }

    /// The test of a row without NULLs against a set of whole rows, if there are many, all constant and without NULLs.
    fn constant_rows(&mut self, row: &[Expr], items: &[Vec<Expr>]) -> Option<Expr> {
        /// Fewer are compared field by field, from which the optimizer can derive filters that skip files.
        const FEWEST_ROWS: usize = 500;
        if items.len() < FEWEST_ROWS || items.iter().any(|item| item.len() != row.len()) {
            return None;
        }
        let (mut fields, mut columns) = (Vec::new(), Vec::new());
        for (index, field) in row.iter().enumerate() {
            let Expr { kind, args, .. } = self.constant_list(field, items.iter().map(|item| &item[index]))?;
            let ExprKind::InList(values) = kind else { return None };
            fields.push(args[0].clone());
            columns.push(Some(values).filter(|values| !values.iter().any(Value::is_null))?);
        }
        let records = (0..items.len()).map(|item| record::build(columns.iter().map(|values| &values[item])));
        Some(Expr::new(ExprKind::InList(records.collect()), [self.row(fields).ok()?], Type::Bool))
    }

    /// Parameters of unknown type take the type common to the value and the items that read no column, if those are
    /// several and have one.
    fn type_listed_parameters<'e>(&mut self, value: &Expr, items: impl Iterator<Item = &'e mut Expr>) -> Result<()> {
        let is_untyped = |item: &Expr| item.ty == Type::Unknown && matches!(item.kind, ExprKind::Parameter(_));
        let fixed: Vec<_> = items.filter(|item| item.columns().next().is_none()).collect();
        if fixed.len() < 2 || !fixed.iter().any(|item| is_untyped(item)) {
            return Ok(());
        }
        let all: Vec<_> = std::iter::once(value.clone()).chain(fixed.iter().map(|item| Expr::clone(item))).collect();
        let Ok(ty) = self.environment.functions.common_type("IN", &all) else { return Ok(()) };
        for item in fixed.into_iter().filter(|item| is_untyped(item)) {
            *item = self.cast(item.clone(), &ty, Coercion::Implicit)?;
        }
        Ok(())
    }

    /// The test against a set of values, if all items are constants with a common type. Otherwise they are compared one
    /// by one, which also raises any error where it belongs.
    pub(super) fn constant_list<'e>(&mut self, value: &Expr, items: impl Iterator<Item = &'e Expr>) -> Option<Expr> {
        let all: Vec<_> = std::iter::once(value.clone()).chain(items.cloned()).collect();
        if !all[1..].iter().all(is_constant) {
            return None;
        }
        let ty = self.environment.functions.common_type("IN", &all).ok().filter(|ty| *ty != Type::Json)?;
        let evaluate = |item: &Expr| -> Option<Value> {
            let item = self.cast(item.clone(), &ty, Coercion::Implicit).ok()?;
            self.constant_value(&item).ok()?
        };
        let values = all[1..].iter().map(evaluate).collect::<Option<_>>()?;
        let value = self.cast(value.clone(), &ty, Coercion::Implicit).ok()?;
        Some(Expr::new(ExprKind::InList(values), [value], Type::Bool))
    }
}
