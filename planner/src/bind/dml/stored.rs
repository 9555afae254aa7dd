//! The defaults and constraints that a table keeps as text.

use rustc_hash::FxHashSet;
use tarn_expr::{Column, Expr};
use tarn_types::{Check, Error, Result, SqlState, Type};

use super::target::Target;
use super::{case, null, number};
use crate::bind::Binder;
use crate::bind::parameters::Parameters;
use crate::bind::scope::{Clause, Namespace};
use crate::dml::spark;
use crate::parse;

impl Binder<'_> {
    pub(super) fn default(&mut self, target: &Target, column: usize) -> Result<Expr> {
        let (ty, name) = (target.ty(column), target.name(column));
        let Some(sql) = &target.table.definition.columns[column].default else { return Ok(null(ty)) };
        if let Some(bound) = target.defaults[column].get() {
            return Ok(bound.clone());
        }
        let expr = self.stored(sql, "DEFAULT expressions", Namespace::default());
        let expr = expr.map_err(|cause| refusal(target, &format!("the default of column \"{name}\""), sql, &cause))?;
        let expr = self.assignment_cast(expr, ty, name)?;
        Ok(target.defaults[column].get_or_init(|| expr).clone())
    }

    /// The errors for the table's constraints, in the order in which PostgreSQL tests them, and an expression for the
    /// position of the first that a `row` breaks where it is to be added.
    pub(super) fn constraints(
        &mut self,
        target: &Target,
        row: &[(String, Column)],
        adds: &Expr,
    ) -> Result<(Expr, Vec<Error>)> {
        let (table, definition) = (&target.table.name, &target.table.definition);
        let mut tests = Vec::new();
        for ((name, column), _) in row.iter().zip(&definition.columns).filter(|(_, column)| !column.nullable) {
            let message =
                format!("null value in column \"{name}\" of relation \"{table}\" violates not-null constraint");
            tests.push((Expr::column(column).null_test(), Error::new(SqlState::NOT_NULL_VIOLATION, message)));
        }
        let mut checks: Vec<_> = definition.checks.iter().filter(|_| !row.is_empty()).collect();
        checks.sort_by_key(|check| &check.name);
        for check @ Check { name, sql } in checks {
            let broken = self.check(check, Namespace::new(Some(table), row.to_vec()));
            let broken =
                broken.map_err(|cause| refusal(target, &format!("check constraint \"{name}\""), sql, &cause))?;
            let message = format!("new row for relation \"{table}\" violates check constraint \"{name}\"");
            tests.push((broken, Error::new(SqlState::CHECK_VIOLATION, message)));
        }
        let (tests, errors): (Vec<_>, _) = tests.into_iter().unzip();
        let none = null(&Type::Int4);
        let first = case(tests.into_iter().zip((0..).map(number)), none.clone());
        Ok((if first == none { none } else { case([(adds.clone(), first)], none) }, errors))
    }

    /// Whether a row breaks a check. NULL passes one of Tarn's, as in PostgreSQL, and fails any other, as in Delta.
    fn check(&mut self, check: &Check, row: Namespace) -> Result<Expr> {
        let is_own = spark::is_own(&check.sql);
        let names: Vec<_> = row.columns.iter().map(|column| column.name.as_str()).collect();
        let sql = if is_own { check.sql.clone() } else { spark::respell(&check.sql, &names)? };
        let holds = self.stored(&sql, "check constraints", row)?;
        let holds = self.assignment_cast(holds, &Type::Bool, &check.name)?;
        if is_own {
            return Ok(holds.negated());
        }
        spark::check_same_meaning(&holds)?;
        Ok(case([(holds, Expr::boolean(false))], Expr::boolean(true)))
    }

    /// Binds an expression that sees only `namespace`, and none of the statement's parameters or WITH queries.
    fn stored(&self, sql: &str, clause: &'static str, namespace: Namespace) -> Result<Expr> {
        let (ast, source) = parse::expression(sql)?;
        let mut binder = Binder::new(&source, &self.environment, Parameters::Given(&[]), FxHashSet::default());
        binder.in_level(Clause::Input(clause), |binder| {
            binder.level().namespace = namespace;
            let expr = binder.expr(&ast)?;
            if binder.take_attachments().is_empty() { Ok(expr) } else { Err(Error::unsupported("this expression")) }
        })
    }
}

fn refusal(target: &Target, what: &str, sql: &str, cause: &Error) -> Error {
    let message = format!("cannot write to table \"{}\" because Tarn cannot evaluate {what}", target.table.name);
    Error::new(SqlState::FEATURE_NOT_SUPPORTED, message).detail(format!("In {sql}: {}.", cause.message))
}
