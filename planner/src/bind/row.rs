//! Row values: their constructors, whole-row references, and the selection of fields.

use std::sync::Arc;

use sqlparser::ast::{self, AccessExpr, Ident};
use tarn_expr::{Coercion, Column, ColumnId, Expr, ExprKind};
use tarn_types::{Error, Field, Result, SqlState, Type, Value};

use super::Binder;
use super::literal::integer_literal;
use super::names::{self, positions};
use super::place::{Located, unnested};
use super::scope::{NamedColumn, NamedTable};
use super::type_name::named_type;
use crate::logical::Plan;
use crate::parse::{Place, marker};

/// Code that reads a value recurses on its type.
const MAX_NESTING: usize = 16;
/// PostgreSQL's limit.
const MAX_FIELDS: usize = 1664;

/// What `.*` is applied to.
pub(super) enum Star<'a> {
    Table(Vec<&'a Ident>),
    Value(&'a ast::Expr, &'a [AccessExpr]),
}

pub(super) fn star(ast: &ast::Expr) -> Option<Star<'_>> {
    match unnested(ast) {
        ast::Expr::QualifiedWildcard(name, _) => Some(Star::Table(names::parts(name))),
        ast::Expr::CompoundIdentifier(parts) if let [table @ .., last] = &parts[..] => {
            marker::of(last).map(|_| Star::Table(table.iter().collect()))
        }
        ast::Expr::CompoundFieldAccess { root, access_chain }
            if let [path @ .., AccessExpr::Dot(last)] = &access_chain[..] =>
        {
            marker::of_expr(last).map(|_| Star::Value(root, path))
        }
        _ => None,
    }
}

/// A side of an outer join, with a column that is NULL only in the rows that the join made up for it.
pub(super) struct Witness {
    side: Arc<Plan>,
    column: Column,
}

impl Witness {
    fn is_in(&self, plan: &Plan) -> bool {
        plan.walk().any(|node| std::ptr::eq(node, Arc::as_ptr(&self.side)))
    }
}

fn nesting(ty: &Type) -> usize {
    match ty {
        Type::Array(element) => 1 + nesting(element),
        Type::Record(fields) => 1 + fields.iter().map(|field| nesting(&field.ty)).max().unwrap_or(0),
        _ => 0,
    }
}

/// How many types a type is made of. Records of records can double it at each level.
fn size(ty: &Type) -> usize {
    match ty {
        Type::Array(element) => size(element),
        Type::Record(fields) => 1 + fields.iter().map(|field| size(&field.ty)).sum::<usize>(),
        _ => 1,
    }
}

impl<'a> Binder<'a> {
    /// The values of a list in which `.*` stands for several, each with the expression that it comes from.
    pub(super) fn expanded(&mut self, asts: &'a [ast::Expr]) -> Result<Vec<(Expr, &'a ast::Expr)>> {
        let mut values = Vec::with_capacity(asts.len());
        for ast in asts {
            match star(ast) {
                Some(star) => values.extend(self.expand(star, ast.place())?.into_iter().map(|value| (value, ast))),
                None => values.push((self.expr(ast)?, ast)),
            }
        }
        Ok(values)
    }

    pub(super) fn expand(&mut self, star: Star<'a>, place: Place) -> Result<Vec<Expr>> {
        match star {
            Star::Table(name) => {
                let (depth, table) = self.find_table(&name)?;
                Ok(self.listed(&table.columns).iter().map(|column| self.reference(depth, column, place)).collect())
            }
            Star::Value(root, path) => {
                let row = self.access(root, path)?;
                self.all_fields(row).map_err(|error| self.point(error, &place))
            }
        }
    }

    pub(super) fn record_fields(ty: &Type) -> Result<Arc<[Field]>> {
        let Type::Record(fields) = ty else {
            return Err(Error::new(SqlState::WRONG_OBJECT_TYPE, format!("type {ty} is not composite")));
        };
        Ok(Arc::clone(fields))
    }

    pub(super) fn all_fields(&mut self, row: Expr) -> Result<Vec<Expr>> {
        let (count, row) = (Self::record_fields(&row.ty)?.len(), self.repeatable(row)?);
        self.count_copies(&row, count)?;
        (0..count).map(|index| self.field(row.clone(), index)).collect()
    }

    pub(super) fn field(&mut self, row: Expr, index: usize) -> Result<Expr> {
        match row.kind {
            ExprKind::Call(function) if function.name == "row_constructor" => Ok(row.args[index].clone()),
            _ => self.scalar("record_field", vec![row, integer_literal(index as i32)]),
        }
    }

    /// A row of these values, whose fields are named f1, f2 and so on.
    pub(super) fn row(&mut self, values: impl IntoIterator<Item = Expr>) -> Result<Expr> {
        self.record((1..).map(|number| format!("f{number}")).zip(values).collect())
    }

    pub(super) fn record(&mut self, named: Vec<(String, Expr)>) -> Result<Expr> {
        if named.len() > MAX_FIELDS {
            let message = format!("ROW expressions can have at most {MAX_FIELDS} entries");
            return Err(Error::new(SqlState::TOO_MANY_COLUMNS, message));
        }
        let (names, values): (Vec<_>, _) = named.into_iter().unzip();
        let row = self.scalar("row_constructor", values)?;
        let ty = Type::Record(
            names.into_iter().zip(row.args.iter()).map(|(name, arg)| Field::new(name, arg.ty.clone())).collect(),
        );
        if nesting(&ty) > MAX_NESTING || size(&ty) > MAX_NESTING * MAX_FIELDS {
            let message =
                format!("a row value may nest {MAX_NESTING} deep and hold {} values", MAX_NESTING * MAX_FIELDS);
            return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
        }
        Ok(Expr { ty, ..row })
    }

    /// The current row of a FROM item, which is NULL where an outer join found none.
    pub(super) fn whole_row(&mut self, name: &[&Ident]) -> Result<Expr> {
        let own_names = self.find_table(name)?.1.field_names.clone();
        self.current_row(name, own_names)
    }

    /// `names` replace those of the leading columns.
    fn current_row(&mut self, name: &[&Ident], names: Vec<String>) -> Result<Expr> {
        let (depth, table) = self.find_table(name)?;
        let NamedTable { name: table, columns, is_scalar, outer_side, .. } = table.clone();
        let place = name[0].place();
        if is_scalar {
            return Ok(self.reference(depth, &columns[0], place));
        }
        let mut columns = self.listed(&columns);
        columns.iter_mut().zip(names).for_each(|(column, name)| column.name = name);
        let fields = columns.iter().map(|column| (column.name.clone(), self.reference(depth, column, place))).collect();
        let row = self.record(fields).map_err(|error| self.point(error, &place))?;
        let Some(side) = outer_side else { return Ok(row) };
        let known = self.witnesses.iter().find(|witness| Arc::ptr_eq(&witness.side, &side));
        let column = known.map(|witness| witness.column.clone()).unwrap_or_else(|| {
            let column = self.columns.add("present", Type::Bool);
            self.witnesses.push(Witness { side, column: column.clone() });
            column
        });
        let present = self.reference(depth, &NamedColumn { table, name: "*".to_owned(), column }, place);
        let ty = row.ty.clone();
        Ok(Expr::new(ExprKind::Case, [present, row, Expr::literal(Value::Null, ty.clone())], ty))
    }

    pub(super) fn witnesses_in(&self, plan: &Plan) -> impl Iterator<Item = ColumnId> {
        self.witnesses.iter().filter(|witness| witness.is_in(plan)).map(|witness| witness.column.id)
    }

    /// Gives the sides of outer joins in a plan the witnesses that they have been found to need.
    pub(super) fn add_witnesses(&mut self, plan: Arc<Plan>) -> Arc<Plan> {
        let (found, others): (Vec<_>, _) =
            std::mem::take(&mut self.witnesses).into_iter().partition(|it| it.is_in(&plan));
        self.witnesses = others;
        if found.is_empty() { plan } else { with_witnesses(&plan, &found) }
    }

    /// Binds an operand with its subscripts and field selections.
    pub(super) fn access(&mut self, root: &'a ast::Expr, mut path: &'a [AccessExpr]) -> Result<Expr> {
        let mut value = match root {
            // Without parentheses, the leading names are all part of a column's.
            ast::Expr::Identifier(first) => {
                let (mut qualifier, mut name) = (Vec::new(), first);
                while let [AccessExpr::Dot(ast::Expr::Identifier(next)), rest @ ..] = path {
                    qualifier.push(std::mem::replace(&mut name, next).clone());
                    path = rest;
                }
                self.column(&qualifier, name)?
            }
            // `(t).c` selects by the same names as `t.c`.
            _ if let ast::Expr::Identifier(table) = unnested(root)
                && self.column_name(&[], table).is_none()
                && self.find_table(&[table]).is_ok() =>
            {
                self.current_row(&[table], Vec::new())?
            }
            _ => self.expr(root)?,
        };
        for steps in path.chunk_by(|a, b| matches!((a, b), (AccessExpr::Subscript(_), AccessExpr::Subscript(_)))) {
            let stepped = match steps {
                [AccessExpr::Dot(ast::Expr::Identifier(name))] => self.named_field(value, name),
                [AccessExpr::Dot(other)] => return Err(self.source.syntax_error(other.place())),
                _ => self.subscripts(value, &subscripts(steps)),
            };
            value = stepped.map_err(|error| self.point(error, root))?;
        }
        Ok(value)
    }

    /// `name(value)` is a call, or failing that, a row's field, or a cast to the type of that name.
    pub(super) fn call_or_notation(&mut self, name: &str, value: Expr) -> Result<Expr> {
        let field = Self::record_fields(&value.ty).map(|fields| fields.iter().position(|field| field.name == name));
        self.scalar(name, vec![value.clone()]).or_else(|undefined| match (field, named_type(name)) {
            (Ok(Some(index)), _) => self.field(value, index),
            (Err(_), Some(ty)) => {
                let cast = self.cast(value, &ty, Coercion::Explicit);
                cast.map_err(|error| if error.state == SqlState::CANNOT_COERCE { undefined } else { error })
            }
            _ => Err(undefined),
        })
    }

    /// `(value).name` is a field, or failing that, the call `name(value)`.
    fn named_field(&mut self, value: Expr, name: &Ident) -> Result<Expr> {
        if marker::of(name).is_some() {
            return Err(Error::unsupported("row expansion via \"*\" here"));
        }
        let (state, message) = match &value.ty {
            Type::Record(fields) => match positions(name, fields.iter().map(|field| field.name.as_str()))[..] {
                [index] => return self.field(value, index),
                [] => (
                    SqlState::UNDEFINED_COLUMN,
                    format!("could not identify column \"{}\" in record data type", name.value),
                ),
                _ => (SqlState::AMBIGUOUS_COLUMN, format!("column reference \"{}\" is ambiguous", name.value)),
            },
            ty => {
                let message =
                    format!("column notation .{} applied to type {ty}, which is not a composite type", name.value);
                (SqlState::WRONG_OBJECT_TYPE, message)
            }
        };
        self.call_or_notation(&name.value, value).map_err(|_| Error::new(state, message))
    }
}

/// The subscripts among some steps.
pub(super) fn subscripts(steps: &[AccessExpr]) -> Vec<&ast::Subscript> {
    steps
        .iter()
        .filter_map(|step| if let AccessExpr::Subscript(subscript) = step { Some(subscript) } else { None })
        .collect()
}

fn with_witnesses(plan: &Arc<Plan>, witnesses: &[Witness]) -> Arc<Plan> {
    let own = witnesses.iter().filter(|witness| Arc::ptr_eq(&witness.side, plan));
    let exprs = own.map(|witness| (witness.column.clone(), Expr::boolean(true))).collect();
    Plan::compute(plan.map_inputs(|input| with_witnesses(input, witnesses)), exprs)
}
