//! The defaults and constraints that a table keeps as text.

use tarn_expr::{Column, Expr};
use tarn_types::{Check, Error, Result, SqlState, Subject, Type};

use super::target::Target;
use super::{case, null, number};
use crate::bind::Binder;
use crate::ddl::{Expression, Role, bind_row_expression};
use crate::dml::bind_check;

impl Binder<'_> {
    pub(super) fn default(&self, target: &Target, column: usize) -> Result<Expr> {
        let (table, field) = (&target.table.name, &target.table.fields[column]);
        let Some(sql) = &target.table.definition.columns[column].default else { return Ok(null(&field.ty)) };
        if let Some(bound) = target.defaults[column].get() {
            return Ok(bound.clone());
        }
        let expr = Expression::parse(sql)
            .and_then(|default| bind_row_expression(&default, Role::Default(field), table, &[], &self.environment))
            .map_err(|cause| refusal(table, &format!("the default of column \"{}\"", field.name), sql, &cause))?;
        Ok(target.defaults[column].get_or_init(|| expr).clone())
    }

    /// The errors for the table's constraints, in the order in which PostgreSQL tests them, and an expression for the
    /// position of the first that a `row` breaks where it is to be added.
    pub(super) fn constraints(
        &self,
        target: &Target,
        row: &[(String, Column)],
        adds: &Expr,
    ) -> Result<(Expr, Vec<Error>)> {
        let (table, definition) = (&target.table.name, &target.table.definition);
        let violation = |state, message| {
            Error::new(state, message).about(Subject::Schema, &target.table.schema).about(Subject::Table, table)
        };
        let mut tests = Vec::new();
        for ((name, column), _) in row.iter().zip(&definition.columns).filter(|(_, column)| !column.nullable) {
            let message =
                format!("null value in column \"{name}\" of relation \"{table}\" violates not-null constraint");
            tests.push((
                Expr::column(column).null_test(),
                violation(SqlState::NOT_NULL_VIOLATION, message).about(Subject::Column, name),
            ));
        }
        let mut checks: Vec<_> = definition.checks.iter().filter(|_| !row.is_empty()).collect();
        checks.sort_by_key(|check| &check.name);
        for Check { name, sql } in checks {
            let passes = bind_check(sql, table, &target.table.fields, &self.environment)
                .map_err(|cause| refusal(table, &format!("check constraint \"{name}\""), sql, &cause))?;
            let passes = passes.replace(&mut |part| part.as_column().map(|id| Expr::column(&row[id.0 as usize].1)));
            let message = format!("new row for relation \"{table}\" violates check constraint \"{name}\"");
            tests.push((
                passes.negated(),
                violation(SqlState::CHECK_VIOLATION, message).about(Subject::Constraint, name),
            ));
        }
        let (tests, errors): (Vec<_>, _) = tests.into_iter().unzip();
        let none = null(&Type::Int4);
        let first = case(tests.into_iter().zip((0..).map(number)), none.clone());
        Ok((if first == none { none } else { case([(adds.clone(), first)], none) }, errors))
    }
}

fn refusal(table: &str, what: &str, sql: &str, cause: &Error) -> Error {
    let message = format!("cannot write to table \"{table}\" because Tarn cannot evaluate {what}");
    Error::new(SqlState::FEATURE_NOT_SUPPORTED, message).detail(format!("In {sql}: {}.", cause.message))
}
