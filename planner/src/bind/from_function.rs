//! Functions in FROM, alone or side by side in ROWS FROM. All may refer to the items on their left.

use std::sync::Arc;

use sqlparser::ast::{self, DataType, FunctionArg, FunctionArgExpr, Ident, ObjectName, TableAlias};
use tarn_expr::{Coercion, Column, Expr, ExprKind, FunctionKind, TableCall};
use tarn_types::{Error, Field, Result, SqlState, Type, Value};

use super::attachment::attach;
use super::call::Call;
use super::from::Relation;
use super::literal::integer_literal;
use super::place::Located;
use super::scope::Clause;
use super::{Binder, Table, names, one_row};
use crate::logical::Plan;
use crate::parse::marker;

/// The names and types of a column definition list.
type Definitions<'a> = Vec<(&'a Ident, &'a DataType)>;

/// One of the functions of a FROM item.
struct Listed<'a> {
    call: Call<'a>,
    definitions: Definitions<'a>,
    /// The expression itself, if it is written like a call but is none, as CAST is.
    special: Option<&'a ast::Expr>,
}

impl<'a> Listed<'a> {
    fn new(call: Call<'a>, definitions: Definitions<'a>) -> Self {
        Self { call, definitions, special: None }
    }
}

/// The calls of a FROM item so far, and the columns that they give.
#[derive(Default)]
struct Functions {
    sets: Vec<(Vec<Column>, TableCall)>,
    outputs: Vec<(String, Expr)>,
    /// Whether there is only the result of one function, and that is not a row.
    is_scalar: bool,
}

impl<'a> Binder<'a> {
    pub(super) fn function_in_from(
        &mut self,
        name: &'a ObjectName,
        args: &'a [FunctionArg],
        with_ordinality: bool,
        alias: Option<&'a TableAlias>,
    ) -> Result<Relation> {
        if let Some(table) = self.file_scan(name, args)? {
            self.refuse(&[(with_ordinality, "WITH ORDINALITY on a function that reads files")], name)?;
            return self.aliased(table, names::built_in(name), alias);
        }
        if let (Some(own @ "pg_show_all_settings"), [], false) = (names::built_in(name), args, with_ordinality) {
            let view = self.system_view("pg_settings")?;
            return self.aliased(view, Some(own), alias);
        }
        let mut calls = self.listed_calls(name, args)?;
        let defined = alias.into_iter().flat_map(|alias| &alias.columns);
        let definitions: Definitions = defined.filter_map(|it| Some((&it.name, it.data_type.as_ref()?))).collect();
        let is_defined = !definitions.is_empty();
        if is_defined && alias.is_some_and(|alias| alias.columns.len() > definitions.len()) {
            return Err(self.error(SqlState::SYNTAX_ERROR, "each column of a definition list needs a type", name));
        }
        match &mut calls[..] {
            _ if !is_defined => {}
            [Listed { definitions: own, .. }] if own.is_empty() && !with_ordinality => *own = definitions,
            _ => {
                let message =
                    "a column definition list must follow one function that has none, without WITH ORDINALITY";
                return Err(self.error(SqlState::SYNTAX_ERROR, message, name));
            }
        }
        let first = calls.first().ok_or_else(|| self.source.syntax_error(name.place()))?.call.name;
        let (mut table, is_scalar) =
            self.in_level(Clause::Input("functions in FROM"), |binder| binder.functions(&calls, with_ordinality))?;
        let alias = alias.filter(|alias| marker::of(&alias.name).is_none());
        if let Some(alias) = alias.filter(|_| is_scalar && table.columns[0].0 == first) {
            table.columns[0].0.clone_from(&alias.name.value);
        }
        let mut relation = match alias {
            Some(alias) if is_defined => self.aliased(table, Some(&alias.name.value), None)?,
            _ => self.aliased(table, Some(first), alias)?,
        };
        relation.namespace.tables[0].is_scalar = is_scalar && !with_ordinality;
        Ok(relation)
    }

    fn listed_calls(&self, name: &'a ObjectName, args: &'a [FunctionArg]) -> Result<Vec<Listed<'a>>> {
        if marker::of_name(name) != Some(marker::ROWS_FROM) {
            return Ok(vec![Listed::new(self.simple_call(name, args)?, Vec::new())]);
        }
        let calls = args.iter().map(|arg| match arg {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::Function(call))) => {
                Ok(Listed::new(self.read_call(call)?, Vec::new()))
            }
            FunctionArg::Unnamed(FunctionArgExpr::Expr(cast @ ast::Expr::Cast { data_type, .. })) => {
                let call = Call::named(names::type_label(data_type).unwrap_or("cast"), cast.place());
                Ok(Listed { call, definitions: Vec::new(), special: Some(cast) })
            }
            FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::Struct { values, fields }))
                if let [ast::Expr::Function(call)] = &values[..] =>
            {
                let definitions =
                    fields.iter().filter_map(|field| Some((field.field_name.as_ref()?, &field.field_type)));
                Ok(Listed::new(self.read_call(call)?, definitions.collect()))
            }
            _ => Err(self.error(SqlState::SYNTAX_ERROR, "ROWS FROM takes only calls of functions", name)),
        });
        calls.collect()
    }

    fn functions(&mut self, calls: &[Listed<'a>], with_ordinality: bool) -> Result<(Table, bool)> {
        let mut all = Functions::default();
        let is_alone = calls.len() == 1 && !with_ordinality;
        for listed @ Listed { call, .. } in calls {
            let results = self.function_results(listed, is_alone, &mut all.sets);
            for (name, value) in results.map_err(|error| self.blame(error, &call.args, &call.place))? {
                all.is_scalar = all.outputs.is_empty() && !matches!(value.ty, Type::Record(_));
                match &value.ty {
                    Type::Record(fields) => {
                        let names: Vec<_> = fields.iter().map(|field| field.name.clone()).collect();
                        all.outputs.extend(names.into_iter().zip(self.all_fields(value)?));
                    }
                    _ => all.outputs.push((name, value)),
                }
            }
        }
        let ordinality = with_ordinality.then(|| self.columns.add("ordinality", Type::Int8));
        all.outputs.extend(ordinality.iter().map(|column| ("ordinality".to_owned(), Expr::column(column))));
        let mut plan = attach(one_row(), self.take_attachments());
        if !all.sets.is_empty() {
            plan = Arc::new(Plan::Unnest { input: plan, calls: all.sets, ordinality });
        }
        // A scalar function may give one of its arguments, which belongs to another FROM item.
        let own = plan.column_ids();
        let mut exprs = Vec::new();
        let columns = all.outputs.into_iter().map(|(name, expr)| match expr.as_column() {
            Some(id) if own.contains(&id) => (name, Column { id, ty: expr.ty }),
            _ => {
                let column = self.columns.add(&name, expr.ty.clone());
                exprs.push((column.clone(), expr));
                (name, column)
            }
        });
        let columns = columns.collect();
        Ok((Table { plan: Plan::compute(plan, exprs), columns }, all.is_scalar))
    }

    /// The values that a call gives, by name. Those that need one add their set-returning call to `sets`.
    fn function_results(
        &mut self,
        Listed { call, definitions, special }: &Listed<'a>,
        is_alone: bool,
        sets: &mut Vec<(Vec<Column>, TableCall)>,
    ) -> Result<Vec<(String, Expr)>> {
        let row_type = self.defined_row(definitions)?;
        if self.environment.functions.kind(call.name) != Some(FunctionKind::Table) {
            let value = match self.populating_call(call, row_type.as_ref())? {
                Some((name, args)) => self.scalar(&name, args)?,
                None if let Some(special) = special => self.expr(special)?,
                None => self.bind_call(call)?,
            };
            let value = self.as_defined(value, row_type.as_ref())?;
            let value = if is_alone { value } else { self.in_first_row(value, sets)? };
            return Ok(vec![(call.name.to_owned(), value)]);
        }
        self.check_plain(call)?;
        let calls = match self.populating_call(call, row_type.as_ref())? {
            Some(call) => vec![call],
            None if call.name == "unnest" && call.args.len() > 1 => {
                self.arguments(call)?.into_iter().map(|array| (call.name.to_owned(), vec![array])).collect()
            }
            None => vec![(call.name.to_owned(), self.arguments(call)?)],
        };
        let mut results = Vec::new();
        for (name, args) in calls {
            let (columns, resolved) = self.set_function(&name, args)?;
            for (field, column) in resolved.fields.iter().zip(&columns) {
                let defined = row_type.as_ref().filter(|_| !name.contains("_populate_") || columns.len() == 1);
                results.push((field.name.clone(), self.as_defined(Expr::column(column), defined)?));
            }
            sets.push((columns, resolved));
        }
        Ok(results)
    }

    /// Makes a single value a set of one, which is padded beside longer sets as they are.
    fn in_first_row(&mut self, value: Expr, sets: &mut Vec<(Vec<Column>, TableCall)>) -> Result<Expr> {
        let (columns, once) = self.set_function("generate_series", vec![integer_literal(1), integer_literal(1)])?;
        let (is_padding, ty) = (Expr::column(&columns[0]).null_test(), value.ty.clone());
        sets.push((columns, once));
        Ok(Expr::new(ExprKind::Case, [is_padding, Expr::literal(Value::Null, ty.clone()), value], ty))
    }

    fn defined_row(&self, definitions: &Definitions) -> Result<Option<Type>> {
        let mut fields: Vec<Field> = Vec::with_capacity(definitions.len());
        for &(name, data_type) in definitions {
            if fields.iter().any(|field| field.name == name.value) {
                let message = format!("column name \"{}\" specified more than once", name.value);
                return Err(self.error(SqlState::DUPLICATE_COLUMN, message, name));
            }
            fields.push(Field::new(&name.value, self.type_of(data_type)?));
        }
        Ok((!fields.is_empty()).then(|| Type::Record(fields.into())))
    }

    /// The functions that turn JSON into rows learn the rows' type from a first argument, which a column definition list
    /// provides or retypes.
    fn populating_call(&mut self, call: &Call<'a>, row_type: Option<&Type>) -> Result<Option<(String, Vec<Expr>)>> {
        let name = call.name.replacen("_to_", "_populate_", 1);
        let is_populating = |kind| {
            name.strip_prefix(kind).is_some_and(|rest| matches!(rest, "_populate_record" | "_populate_recordset"))
        };
        if !is_populating("json") && !is_populating("jsonb") {
            return Ok(None);
        }
        let mut args = self.arguments(call)?;
        match (row_type, args.first_mut()) {
            (Some(ty), _) if name != call.name => args.insert(0, Expr::literal(Value::Null, ty.clone())),
            (Some(ty), Some(base)) if base.as_literal() == Some(&Value::Null) => base.ty = ty.clone(),
            (Some(_), Some(base)) => *base = self.as_defined(base.clone(), row_type)?,
            (None, _) if name != call.name => {
                let message = "a column definition list is required for functions returning \"record\"";
                return Err(Error::new(SqlState::SYNTAX_ERROR, message));
            }
            _ => {}
        }
        Ok(Some((name, args)))
    }

    /// Gives a row the names of a column definition list, whose types it must have.
    fn as_defined(&mut self, value: Expr, row_type: Option<&Type>) -> Result<Expr> {
        let Some(ty @ Type::Record(defined)) = row_type else { return Ok(value) };
        let Type::Record(fields) = &value.ty else {
            let message = "a column definition list is only allowed for functions returning \"record\"";
            return Err(Error::new(SqlState::SYNTAX_ERROR, message));
        };
        if !fields.iter().map(|field| field.ty.oid()).eq(defined.iter().map(|field| field.ty.oid())) {
            let message = "function return row and query-specified return row do not match";
            return Err(Error::new(SqlState::DATATYPE_MISMATCH, message));
        }
        self.cast(value, ty, Coercion::Assignment)
    }
}
