//! TABLESAMPLE.
//!
//! Each row, or for SYSTEM each run of rows, draws a number from its row id and the seed. So a sample is the same
//! whatever the order in which the rows are read, for as long as the table's files are.

use std::sync::Arc;

use sqlparser::ast;
use tarn_expr::{Coercion, CompareOp, Expr, SortKey};
use tarn_types::{Error, Result, SqlState, Type, Value};

use super::attachment::attach;
use super::place::Located;
use super::scope::Clause;
use super::{Binder, filter};
use crate::Source;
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
        self.refuse(&[(!matches!(table.source, Source::Snapshot), "TABLESAMPLE on a system relation")], &hints[0])?;
        let row_id = self.columns.add("row_id", Type::Int8);
        let id = Expr::column(&row_id);
        let columns = columns.iter().cloned().chain([(row_id, table.fields.len())]).collect();
        let scan = Arc::new(Plan::Scan { table: Arc::clone(table), columns, filters: filters.clone() });
        // Its arguments may read the queries around this one, but not the FROM items beside it.
        self.level().hidden = true;
        let sample = self.in_level(Clause::Input("TABLESAMPLE"), |binder| binder.sample_rows(scan, id, method, seed));
        self.level().hidden = false;
        sample.map_err(|error| self.point(error, method))
    }

    fn sample_rows(
        &mut self,
        input: Arc<Plan>,
        mut id: Expr,
        method: &'a ast::Expr,
        seed: Option<&'a ast::Expr>,
    ) -> Result<Arc<Plan>> {
        let ast::Expr::Function(function) = method else { return Err(self.source.syntax_error(method.place())) };
        let (name, args) = match marker::plain_call(method) {
            Some(call) => call,
            None => self.read_call(function).map(|call| (call.name, call.args))?,
        };
        if !matches!(name, "system" | "bernoulli" | marker::SAMPLE_ROWS) {
            return Err(Error::new(SqlState::UNDEFINED_OBJECT, format!("tablesample method {name} does not exist")));
        }
        let [amount] = args[..] else { return Err(invalid("a tablesample method requires 1 argument")) };
        if name == "system" {
            id = self.operator("/", vec![id, Expr::literal(Value::I64(RUN), Type::Int8)])?;
        }
        let seed = match seed {
            Some(seed) => self.sample_argument(seed, &Type::Float8)?,
            None => self.scalar("random", Vec::new())?,
        };
        let seed = self.checked_by("sample_seed", seed)?;
        let draw = self.scalar("sample_draw", vec![id, seed])?;
        if name == marker::SAMPLE_ROWS {
            let count = self.sample_size(amount)?;
            let input = attach(input, self.take_attachments());
            let input = Arc::new(Plan::Sort { input, keys: vec![SortKey::ascending(draw)] });
            return Ok(Arc::new(Plan::Limit { input, count, offset: 0 }));
        }
        let percent = self.sample_argument(amount, &Type::Float8)?;
        let share = self.checked_by("sample_share", percent)?;
        Ok(filter(attach(input, self.take_attachments()), &Expr::compare(CompareOp::Less, draw, share)))
    }

    fn sample_argument(&mut self, ast: &'a ast::Expr, ty: &Type) -> Result<Expr> {
        let expr = self.expr(ast)?;
        self.argument_of("TABLESAMPLE", expr, ty, Coercion::Assignment, ast)
    }

    /// Passes an argument through a function, at once if it can, so that `random()` is drawn only once.
    fn checked_by(&mut self, function: &str, argument: Expr) -> Result<Expr> {
        let checked = self.scalar(function, vec![argument])?;
        Ok(self.constant_value(&checked)?.map_or(checked, |value| Expr::literal(value, Type::Float8)))
    }

    /// Gives `None` for a parameter that has no value yet.
    fn sample_size(&mut self, ast: &'a ast::Expr) -> Result<Option<u64>> {
        let count = self.sample_argument(ast, &Type::Int8)?;
        self.refuse(&[(count.columns().next().is_some(), "a subquery or column as the rows of a sample")], ast)?;
        match self.constant_value(&count)? {
            None => Ok(None),
            Some(Value::I64(count @ 0..)) => Ok(Some(count as u64)),
            Some(_) => Err(invalid("sample size must not be negative or null")),
        }
    }
}
