//! UNION, INTERSECT, EXCEPT and VALUES, which all give each column the common type of several sources.

use std::sync::Arc;

use sqlparser::ast::{self, SetExpr, SetOperator, SetQuantifier};
use tarn_expr::{Column, CompareOp, Expr};
use tarn_types::{Error, Result, SqlState};

use super::attachment::{Attachment, attach};
use super::place::output_place;
use super::scope::Clause;
use super::{Binder, Rows, Table, one_row};
use crate::logical::{JoinKind, Plan};

impl<'a> Binder<'a> {
    /// Binds a chain of set operations in a loop, since generated SQL has thousands of them.
    pub(super) fn set_operations(&mut self, mut first: &'a SetExpr) -> Result<Table> {
        let mut steps = Vec::new();
        while let SetExpr::SetOperation { left, op, set_quantifier, right } = first {
            let all = match set_quantifier {
                SetQuantifier::All => true,
                SetQuantifier::None | SetQuantifier::Distinct => false,
                _ => return Err(self.unsupported(format!("{op} BY NAME"), right)),
            };
            steps.push((*op, all, right));
            first = left;
        }
        let (self_references, joins) = (self.ctes.self_references.len(), self.budget.joins);
        let mut result = self.body(first)?;
        while let Some((op, all, right)) = steps.pop() {
            // A later UNION removes this one's duplicates too, so that a chain of them is one Append.
            let all = all || (op == SetOperator::Union && matches!(steps.last(), Some((SetOperator::Union, false, _))));
            let before_right = self.ctes.self_references.len();
            let rows = self.beside(joins, |binder| binder.body(right))?;
            result = self.set_operation(op, all, [result, rows], right)?.into();
            match (op, all) {
                (SetOperator::Union, _) | (SetOperator::Intersect, false) => {}
                (_, true) => self.forbid_recursion(self_references, &op.to_string())?,
                (_, false) => self.forbid_recursion(before_right, "EXCEPT")?,
            }
        }
        self.materialize(result)
    }

    fn set_operation(&mut self, op: SetOperator, all: bool, sides: [Rows; 2], right_ast: &'a SetExpr) -> Result<Table> {
        let [mut left, mut right] = sides;
        let name = op.to_string();
        if left.outputs.len() != right.outputs.len() {
            let message = format!("each {name} query must have the same number of columns");
            return Err(self.error(SqlState::SYNTAX_ERROR, message, &output_place(right_ast, 0)));
        }
        for (index, ((_, left), (_, right))) in left.outputs.iter_mut().zip(&mut right.outputs).enumerate() {
            let unified = self.unify(&name, vec![left.clone(), right.clone()]);
            let (ty, unified) = unified.map_err(|error| self.point(error, &output_place(right_ast, index)))?;
            if op != SetOperator::Union || !all {
                self.require_operator("equality", &ty, right_ast)?;
            }
            (*left, *right) = (unified[0].clone(), unified[1].clone());
        }
        let (left, right) = (self.materialize(left)?, self.materialize(right)?);
        let table = match op {
            SetOperator::Union => self.append(left, right),
            SetOperator::Intersect => self.match_rows(JoinKind::Semi, all, left, right)?,
            SetOperator::Except | SetOperator::Minus => self.match_rows(JoinKind::Anti, all, left, right)?,
        };
        Ok(if all { table } else { self.remove_duplicates(table) })
    }

    fn append(&mut self, mut left: Table, right: Table) -> Table {
        let input = |table: Table| (table.plan, table.columns.into_iter().map(|(_, column)| column).collect());
        if let Some(Plan::Append { columns, inputs }) = Arc::get_mut(&mut left.plan)
            && columns.iter().eq(left.columns.iter().map(|(_, column)| column))
        {
            inputs.push(input(right));
            return left;
        }
        let named = self.fresh_columns(&left.columns);
        let columns = named.iter().map(|(_, column)| column.clone()).collect();
        Table { plan: Arc::new(Plan::Append { columns, inputs: vec![input(left), input(right)] }), columns: named }
    }

    /// Keeps the left rows that do, or do not, appear on the right. For the ALL forms, equal rows are numbered on each
    /// side, so that the nth copy on the left can match only the nth on the right.
    fn match_rows(&mut self, kind: JoinKind, all: bool, left: Table, right: Table) -> Result<Table> {
        self.count_join()?;
        let mut keyed = |table: &Table| {
            let mut keys: Vec<_> = table.columns.iter().map(|(_, column)| Expr::column(column)).collect();
            if !all {
                return (Arc::clone(&table.plan), keys);
            }
            let (plan, number) = self.number_rows(Arc::clone(&table.plan), keys.clone(), Vec::new());
            keys.push(number);
            (plan, keys)
        };
        let ((left_plan, left_keys), (right, right_keys)) = (keyed(&left), keyed(&right));
        let pairs = left_keys.into_iter().zip(right_keys);
        let conjuncts = pairs.map(|(left, right)| Expr::compare(CompareOp::NotDistinct, left, right)).collect();
        let plan = Arc::new(Plan::Join { kind, left: left_plan, right, conjuncts, dependent: false });
        Ok(Table { plan, columns: left.columns })
    }

    pub(super) fn values(&mut self, values: &'a ast::Values) -> Result<Table> {
        let ast::Values { rows: written, explicit_row, value_keyword } = values;
        if *explicit_row || *value_keyword {
            return Err(Error::unsupported("VALUES ROW"));
        }
        let mut by_column = Vec::new();
        let attachments = self.in_level(Clause::Input("VALUES lists"), |binder| {
            written.iter().map(|row| binder.values_row(&row.content, &mut by_column)).collect::<Result<Vec<_>>>()
        })?;
        let mut rows = vec![Vec::with_capacity(by_column.len()); written.len()];
        let mut named = Vec::with_capacity(by_column.len());
        for (index, values) in by_column.into_iter().enumerate() {
            let (exprs, asts): (_, Vec<_>) = values.into_iter().unzip();
            let (ty, exprs) = self.unify_written("VALUES", exprs, &asts)?;
            rows.iter_mut().zip(exprs).for_each(|(row, expr)| row.push(expr));
            let name = format!("column{}", index + 1);
            named.push((name.clone(), self.columns.add(name, ty)));
        }
        let columns = named.iter().map(|(_, column)| column.clone()).collect();
        Ok(Table { plan: Arc::new(self.rows_of_values(columns, rows, attachments)), columns: named })
    }

    /// Each of the `rows` comes with what its expressions need attached.
    pub(super) fn rows_of_values(
        &mut self,
        columns: Vec<Column>,
        rows: Vec<Vec<Expr>>,
        attachments: Vec<Vec<Attachment>>,
    ) -> Plan {
        if attachments.iter().all(Vec::is_empty) {
            return Plan::Values { columns, rows };
        }
        let named: Vec<_> = columns.iter().map(|it| (self.columns.name(it.id).to_owned(), it.clone())).collect();
        let own = |named: Vec<(String, Column)>| named.into_iter().map(|(_, column)| column).collect::<Vec<_>>();
        let (mut rest, mut inputs) = (rows.into_iter().zip(attachments).peekable(), Vec::new());
        while let Some((row, attachments)) = rest.next() {
            if attachments.is_empty() {
                let plain = std::iter::from_fn(|| rest.next_if(|(_, needed)| needed.is_empty()));
                let rows = std::iter::once(row).chain(plain.map(|(row, _)| row)).collect();
                let columns = own(self.fresh_columns(&named));
                inputs.push((Arc::new(Plan::Values { columns: columns.clone(), rows }), columns));
            } else {
                let outputs = named.iter().map(|(name, _)| name.clone()).zip(row).collect();
                let Table { plan, columns } = self.compute(attach(one_row(), attachments), outputs);
                inputs.push((plan, own(columns)));
            }
        }
        Plan::Append { columns, inputs }
    }

    fn values_row(
        &mut self,
        row: &'a [ast::Expr],
        by_column: &mut Vec<Vec<(Expr, &'a ast::Expr)>>,
    ) -> Result<Vec<Attachment>> {
        let values = self.expanded(row)?;
        if by_column.is_empty() {
            by_column.resize(values.len(), Vec::new());
        } else if values.len() != by_column.len() {
            return Err(self.error(SqlState::SYNTAX_ERROR, "VALUES lists must all be the same length", &row[0]));
        }
        by_column.iter_mut().zip(values).for_each(|(column, value)| column.push(value));
        Ok(self.take_attachments())
    }
}
