//! TABLESAMPLE.
//!
//! Each row, or for SYSTEM each run of rows, draws a number from its row id and the seed. So a sample is the same
//! whatever the order in which the rows are read, for as long as the table's files are.

use std::sync::Arc;

use sqlparser::ast;
use tarn_expr::{Coercion, CompareOp, Expr, SortKey};
use tarn_types::{Error, Result, SqlState, Type, Value};

use super::place::Located;
use super::scope::Clause;
use super::{Binder, filter};
use crate::logical::Plan;
use crate::parse::marker;

/// How many neighbouring rows SYSTEM takes or leaves together.
const RUN: i64 = 64;

fn invalid(message: &str) -> Error {
    Error::new(SqlState::INVALID_TABLESAMPLE_ARGUMENT, message)
}

impl<'a> Binder<'a> {
    /// Samples a table by the clause that the parser has put in the place of its `hints`.
    pub(super) fn sample(&mut self, plan: &Plan, hints: &'a [ast::Expr]) -> Result<Arc<Plan>> {
        let (method, seed) = match hints {
            [first, method, seed @ ..] if marker::of_expr(first) == Some(marker::SAMPLE) => (method, seed.first()),
            _ => return Err(self.source.syntax_error(hints[0].place().back(2))),
        };
        let Plan::Scan { table, columns, filters } = plan else {
            return Err(self.unsupported("TABLESAMPLE on anything but a table", &hints[0]));
        };
        let row_id = self.columns.add("row_id", Type::Int8);
        let id = Expr::column(&row_id);
        let columns = columns.iter().cloned().chain([(row_id, table.fields.len())]).collect();
        let scan = Arc::new(Plan::Scan { table: Arc::clone(table), columns, filters: filters.clone() });
        self.sample_rows(scan, id, method, seed).map_err(|error| self.point(error, method))
    }

    fn sample_rows(
        &mut self,
        input: Arc<Plan>,
        mut id: Expr,
        method: &'a ast::Expr,
        seed: Option<&'a ast::Expr>,
    ) -> Result<Arc<Plan>> {
        let (name, args) = marker::plain_call(method).ok_or_else(|| self.source.syntax_error(method.place()))?;
        if !matches!(name, "system" | "bernoulli" | marker::SAMPLE_ROWS) {
            return Err(Error::new(SqlState::UNDEFINED_OBJECT, format!("tablesample method {name} does not exist")));
        }
        let [amount] = args[..] else { return Err(invalid("a tablesample method requires 1 argument")) };
        if name == "system" {
            id = self.operator("/", vec![id, Expr::literal(Value::I64(RUN), Type::Int8)])?;
        }
        let seed = self.sample_seed(seed)?;
        let draw = self.scalar("sample_draw", vec![id, Expr::literal(seed, Type::Float8)])?;
        let ty = if name == marker::SAMPLE_ROWS { Type::Int8 } else { Type::Float8 };
        match self.sample_parameter(amount, &ty)? {
            None => Ok(input),
            Some(Value::I64(count @ 0..)) => {
                let input = Arc::new(Plan::Sort { input, keys: vec![SortKey::ascending(draw)] });
                Ok(Arc::new(Plan::Limit { input, count: Some(count as u64), offset: 0 }))
            }
            Some(Value::F64(percent @ 0.0..=100.0)) => {
                let share = Expr::literal(Value::F64(percent / 100.0), Type::Float8);
                Ok(filter(input, &Expr::compare(CompareOp::Less, draw, share)))
            }
            Some(Value::Null) => Err(invalid("TABLESAMPLE parameter cannot be null")),
            Some(Value::I64(_)) => Err(invalid("sample size must not be negative")),
            Some(_) => Err(invalid("sample percentage must be between 0 and 100")),
        }
    }

    fn sample_seed(&mut self, ast: Option<&'a ast::Expr>) -> Result<Value> {
        let seed = match ast {
            Some(ast) => self.sample_parameter(ast, &Type::Float8)?,
            None => self.scalar("random", Vec::new()).and_then(|random| self.constant_value(&random))?,
        };
        let message = "TABLESAMPLE REPEATABLE parameter cannot be null";
        match seed {
            Some(Value::Null) => Err(Error::new(SqlState::INVALID_TABLESAMPLE_REPEAT, message)),
            seed => Ok(seed.unwrap_or(Value::F64(0.0))),
        }
    }

    fn sample_parameter(&mut self, ast: &'a ast::Expr, ty: &Type) -> Result<Option<Value>> {
        let expr = self.in_level(Clause::Input("TABLESAMPLE"), |binder| binder.expr(ast))?;
        let expr = self.argument_of("TABLESAMPLE", expr, ty, Coercion::Assignment, ast)?;
        self.refuse(&[(expr.columns().next().is_some(), "a subquery or column in TABLESAMPLE")], ast)?;
        self.constant_value(&expr)
    }
}
