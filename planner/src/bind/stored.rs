//! FROM items that the catalog provides: tables, their past versions, and files.

use std::sync::Arc;

use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, Ident, ObjectName, TableVersion};
use tarn_expr::{Coercion, ExprKind, evaluate_constant};
use tarn_types::{AsOf, Error, FileOptions, Result, SqlState, Type, Value};

use super::names::{self, identifier};
use super::scope::Clause;
use super::{Binder, Table};
use crate::ddl::Format;
use crate::logical::Plan;
use crate::{Content, Lookup, Relation, Source};

/// The rows of a table or view, and the names that may qualify their columns.
pub(super) struct Stored {
    pub table: Table,
    pub schema: String,
    pub name: String,
}

impl<'a> Binder<'a> {
    /// Reads the table or view of this name.
    pub(super) fn stored_rows(&mut self, name: &ObjectName, version: Option<&'a TableVersion>) -> Result<Stored> {
        let as_of = match version {
            None => None,
            Some(TableVersion::VersionAsOf(version)) => self.version(version)?,
            Some(TableVersion::TimestampAsOf(time) | TableVersion::ForSystemTimeAsOf(time)) => self.timestamp(time)?,
            Some(_) => return Err(self.unsupported("this form of time travel", name)),
        };
        let parts = names::parts(name);
        let stored = match self.views.source(&parts) {
            Some(source) => self.view_source(source, as_of),
            None => self.stored_by_name(&parts, as_of),
        };
        stored.map_err(|error| self.point(error, name))
    }

    fn stored_by_name(&mut self, parts: &[&Ident], as_of: Option<AsOf>) -> Result<Stored> {
        let (schema, name) = self.table_name(parts)?;
        let (schema, name) = (schema.map(identifier), identifier(name));
        let Some(relation) =
            self.environment.catalog.find(Lookup::Name(schema.as_ref(), &name), as_of, self.views.reading())?
        else {
            let message = format!("relation \"{}\" does not exist", names::dotted(parts));
            return Err(Error::new(SqlState::UNDEFINED_TABLE, message));
        };
        let table = self.rows_of(&relation)?;
        self.columns.owners.add(&relation, &table.columns);
        self.views.record(parts, &relation, &table);
        Ok(Stored { table, schema: relation.schema, name: relation.name })
    }

    /// Reads a view in `pg_catalog`, for the function that gives its rows in PostgreSQL.
    pub(super) fn system_view(&mut self, name: &str) -> Result<Table> {
        let [schema, name] = ["pg_catalog", name].map(|name| crate::Identifier { name: name.to_owned(), quoted: true });
        let found = self.environment.catalog.find(Lookup::Name(Some(&schema), &name), None, crate::Usage::default())?;
        self.rows_of(&found.ok_or_else(|| Error::internal(format!("there is no system view \"{}\"", name.name)))?)
    }

    pub(super) fn rows_of(&mut self, relation: &Relation) -> Result<Table> {
        let table = match &relation.content {
            Content::Table(table) => table,
            Content::View(view) => return self.expand_view(relation.oid, view),
        };
        let named =
            table.fields.iter().map(|field| (field.name.clone(), self.columns.add(&field.name, field.ty.clone())));
        let columns: Vec<_> = named.collect();
        if let Source::Computed(computed) = &table.source {
            self.unlisted.extend(columns[computed.listed_columns()..].iter().map(|(_, column)| column.id));
        }
        let scanned = columns.iter().enumerate().map(|(position, (_, column))| (column.clone(), position)).collect();
        let plan = Arc::new(Plan::Scan { table: Arc::clone(table), columns: scanned, filters: Vec::new() });
        Ok(Table { plan, columns })
    }

    /// Binds a call of a function that reads files, if `name` is one.
    pub(super) fn file_scan(&mut self, name: &ObjectName, args: &'a [FunctionArg]) -> Result<Option<Table>> {
        let format = match names::built_in(name) {
            Some("delta_scan") => Format::Delta,
            Some("read_parquet") => Format::Parquet,
            Some("read_csv" | "read_csv_auto") => Format::Csv,
            Some("read_json" | "read_json_auto" | "read_ndjson") => Format::Json,
            Some("rejected_rows") => return self.rejected_rows(name, args).map(Some),
            _ => return Ok(None),
        };
        let mut options = FileOptions::default();
        let (path, as_of) = match (format, args) {
            (_, [FunctionArg::Unnamed(FunctionArgExpr::Expr(path))]) => (path, None),
            (Format::Delta, [FunctionArg::Unnamed(FunctionArgExpr::Expr(path)), option])
                if let FunctionArg::Named { name: option, arg: FunctionArgExpr::Expr(value), .. } = option
                    && matches!(option.value.as_str(), "version" | "timestamp") =>
            {
                (path, if option.value == "version" { self.version(value)? } else { self.timestamp(value)? })
            }
            (_, [FunctionArg::Unnamed(FunctionArgExpr::Expr(path)), rest @ ..]) if format != Format::Delta => {
                options = self.file_options(name, rest)?;
                (path, None)
            }
            _ => {
                let option = if format == Format::Delta { "version => n or timestamp => t" } else { "name => value" };
                let error = self.error(SqlState::UNDEFINED_FUNCTION, format!("invalid arguments to {name}"), name);
                return Err(error.hint(format!("It takes a path, and optionally {option}.")));
            }
        };
        let value = self.fixed_value("a path", path, &Type::Text)?;
        let Some(location) = value.as_ref().and_then(Value::as_str) else {
            return Err(self.unsupported("a parameter as a path", path));
        };
        let found =
            self.environment.catalog.find(Lookup::Path(format, location, &options), as_of, self.views.reading());
        let Some(relation) = found.map_err(|error| self.point(error, name))? else {
            return Err(self.error(
                SqlState::UNDEFINED_TABLE,
                format!("there is no Delta table at \"{location}\""),
                path,
            ));
        };
        self.rows_of(&relation).inspect(|table| self.columns.owners.add(&relation, &table.columns)).map(Some)
    }

    fn rejected_rows(&mut self, function: &ObjectName, args: &'a [FunctionArg]) -> Result<Table> {
        let [FunctionArg::Unnamed(FunctionArgExpr::Expr(ast))] = args else {
            let error = self.error(SqlState::UNDEFINED_FUNCTION, "invalid arguments to rejected_rows", function);
            return Err(error.hint("It takes the name of a table, as a string."));
        };
        let value = self.fixed_value("a table's name", ast, &Type::Text)?;
        let Some(text) = value.as_ref().and_then(Value::as_str) else {
            return Err(self.unsupported("a parameter as a table's name", ast));
        };
        let name = crate::parse::written_relation(text).map_err(|error| self.point(error.without_position(), ast))?;
        let found = self.environment.catalog.find(Lookup::Rejected(&name), None, self.views.reading());
        let missing = || self.error(SqlState::UNDEFINED_TABLE, format!("table \"{name}\" does not exist"), ast);
        let relation = found.map_err(|error| self.point(error, ast))?.ok_or_else(missing)?;
        self.rows_of(&relation)
    }

    pub(super) fn version(&mut self, ast: &'a ast::Expr) -> Result<Option<AsOf>> {
        let version = self.fixed_value("VERSION AS OF", ast, &Type::Int8)?.and_then(|value| value.as_integer());
        let negative = |_| self.error(SqlState::INVALID_PARAMETER_VALUE, "a version must not be negative", ast);
        version.map(|version| u64::try_from(version).map(AsOf::Version).map_err(negative)).transpose()
    }

    pub(super) fn timestamp(&mut self, ast: &'a ast::Expr) -> Result<Option<AsOf>> {
        let time = self.fixed_value("TIMESTAMP AS OF", ast, &Type::TimestampTz)?.and_then(|value| value.as_integer());
        Ok(time.map(|time| AsOf::Timestamp(time as i64)))
    }

    /// Evaluates what decides which table is read. While a statement is described, a parameter has no value yet.
    pub(super) fn fixed_value(&mut self, clause: &'static str, ast: &'a ast::Expr, ty: &Type) -> Result<Option<Value>> {
        let expr = self.in_level(Clause::Input(clause), |binder| binder.expr(ast))?;
        let expr = self.argument_of(clause, expr, ty, Coercion::Assignment, ast)?;
        if expr.columns().next().is_some() {
            return Err(self.unsupported(format!("a subquery or column in {clause}"), ast));
        }
        if expr.walk().any(|part| matches!(part.kind, ExprKind::Parameter(_))) {
            return Ok(None);
        }
        match evaluate_constant(&expr, self.environment.context)? {
            Value::Null => Err(self.error(SqlState::NULL_VALUE_NOT_ALLOWED, format!("{clause} must not be null"), ast)),
            value => Ok(Some(value)),
        }
    }
}
