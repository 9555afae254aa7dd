//! The SQL/JSON constructors, as calls of the functions that build JSON.

use sqlparser::ast::{self, FunctionArguments};
use tarn_expr::{Coercion, Expr};
use tarn_types::{Error, Result, SqlState, Type};

use super::Binder;
use super::call::Call;
use super::literal::quoted;
use super::scope::Clause;
use crate::parse::marker;

/// The clauses that follow a constructor's values.
struct Options {
    drops_nulls: bool,
    is_unique: bool,
    returning: Option<Type>,
}

impl Options {
    /// Whether the result is built as `jsonb`.
    fn is_binary(&self, values: &[Expr]) -> bool {
        match &self.returning {
            Some(ty) => *ty == Type::Jsonb,
            None => values.iter().any(|value| value.ty == Type::Jsonb),
        }
    }
}

pub(super) fn is_string(ty: &Type) -> bool {
    matches!(ty, Type::Unknown | Type::Text | Type::Varchar(_) | Type::Char(_))
}

fn mismatch(message: impl Into<String>) -> Error {
    Error::new(SqlState::DATATYPE_MISMATCH, message)
}

/// The arguments of a marker's call.
pub(super) fn marked<'a>(ast: &'a ast::Expr, marker: &str) -> Option<Vec<&'a ast::Expr>> {
    marker::plain_call(ast).filter(|(name, _)| *name == marker).map(|(_, args)| args)
}

/// If FORMAT JSON follows a value: the value, and whether an encoding is named.
pub(super) fn formatted(ast: &ast::Expr) -> Result<Option<(&ast::Expr, bool)>> {
    let Some(args) = marked(ast, marker::FORMAT_JSON) else { return Ok(None) };
    match args.get(1).map(|name| name.to_string().to_lowercase()).as_deref().map(|name| name.trim_matches('\'')) {
        None | Some("utf8") => Ok(Some((args[0], args.len() > 1))),
        Some(name @ ("utf16" | "utf32")) => Err(Error::unsupported(format!("JSON encoding {name}"))),
        Some(name) => Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("unrecognized JSON encoding: {name}"))),
    }
}

impl<'a> Binder<'a> {
    /// Binds a constructor, a query function, or a value with FORMAT JSON. Gives `None` for any other call.
    pub(super) fn sql_json(&mut self, ast: &'a ast::Expr, function: &'a ast::Function) -> Result<Option<Expr>> {
        if let Some((value, has_encoding)) = formatted(ast)? {
            let value = self.expr(value)?;
            return self.read_json(value, has_encoding).map(Some);
        }
        if let Some(result) = self.json_query(ast)? {
            return Ok(Some(result));
        }
        let FunctionArguments::List(list) = &function.args else { return Ok(None) };
        let options = match list.args.first() {
            Some(ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(first))) => marked(first, marker::JSON_OPTIONS),
            _ => None,
        };
        let Some(options) = options else { return Ok(None) };
        let (options, mut call) = (self.json_options(&options)?, self.read_call(function)?);
        call.args.remove(0);
        let built = match call.name {
            "json" => self.parse_json(call.args[0], options.is_unique)?,
            "json_serialize" => self.serialize_json(call.args[0], &options)?,
            "json_arrayagg" | "json_objectagg" => self.json_aggregate(call, &options)?,
            _ if let Some(array) = self.json_array_of_rows(&call, &options)? => array,
            _ => self.json_container(&call, &options)?,
        };
        match &options.returning {
            None => Ok(Some(built)),
            Some(Type::Bytea) => {
                let text = self.cast(built, &Type::Text, Coercion::Explicit)?;
                self.scalar("convert_to", vec![text, quoted("UTF8")]).map(Some)
            }
            Some(ty) => self.cast(built, ty, Coercion::Assignment).map(Some),
        }
    }

    fn json_options(&mut self, options: &[&'a ast::Expr]) -> Result<Options> {
        let mut returning = None;
        if let Some(&written) = options.get(2) {
            let (null, has_encoding) = formatted(written)?.unwrap_or((written, false));
            let ty = returning.insert(self.expr(null)?.ty);
            if has_encoding && *ty != Type::Bytea {
                return Err(Error::unsupported("a JSON encoding for an output type other than bytea"));
            }
        }
        let (drops_nulls, is_unique) = (self.expr(options[0])?, self.expr(options[1])?);
        Ok(Options {
            drops_nulls: drops_nulls == Expr::boolean(true),
            is_unique: is_unique == Expr::boolean(true),
            returning,
        })
    }

    /// Decodes `bytea`, and makes any string `text`.
    fn json_source(&mut self, value: Expr, has_encoding: bool) -> Result<Expr> {
        match &value.ty {
            Type::Bytea => self.scalar("convert_from", vec![value, quoted("UTF8")]),
            _ if has_encoding => Err(mismatch("JSON ENCODING clause is only allowed for bytea input type")),
            ty if is_string(ty) => self.cast(value, &Type::Text, Coercion::Implicit),
            _ => Ok(value),
        }
    }

    /// Takes a string for the JSON that it holds.
    fn read_json(&mut self, value: Expr, has_encoding: bool) -> Result<Expr> {
        let source = self.json_source(value, has_encoding)?;
        match source.ty {
            Type::Json | Type::Jsonb => Ok(source),
            Type::Text => self.cast(source, &Type::Json, Coercion::Explicit),
            _ => Err(mismatch("cannot use non-string types with FORMAT JSON clause")),
        }
    }

    /// `JSON(value)`
    fn parse_json(&mut self, ast: &'a ast::Expr, is_unique: bool) -> Result<Expr> {
        let (value, has_encoding) = formatted(ast)?.unwrap_or((ast, false));
        let source = self.expr(value).and_then(|value| self.json_source(value, has_encoding))?;
        match source.ty {
            _ if !is_unique => self.cast(source, &Type::Json, Coercion::Explicit),
            Type::Text => self.scalar("json_with_unique_keys", vec![source]),
            _ => Err(mismatch("cannot use non-string types with WITH UNIQUE KEYS clause")),
        }
    }

    fn serialize_json(&mut self, ast: &'a ast::Expr, options: &Options) -> Result<Expr> {
        let value = self.expr(ast).and_then(|value| self.read_json(value, false))?;
        match &options.returning {
            Some(ty) if !is_string(ty) && *ty != Type::Bytea => {
                Err(mismatch(format!("cannot use type {ty} in RETURNING clause of JSON_SERIALIZE()"))
                    .hint("Try returning a string type or bytea."))
            }
            _ => self.cast(value, &Type::Text, Coercion::Explicit),
        }
    }

    fn json_container(&mut self, call: &Call<'a>, options: &Options) -> Result<Expr> {
        let values = self.exprs(&call.args)?;
        let name = if options.is_binary(&values) { call.name.replace("json", "jsonb") } else { call.name.to_owned() };
        let mut args = vec![Expr::boolean(options.drops_nulls)];
        args.extend((call.name == "json_object").then(|| Expr::boolean(options.is_unique)));
        self.scalar(&format!("{name}_constructor"), [args, values].concat())
    }

    /// `JSON_ARRAY(query)`, if that is what the call is.
    fn json_array_of_rows(&mut self, call: &Call<'a>, options: &Options) -> Result<Option<Expr>> {
        let [argument] = call.args[..] else { return Ok(None) };
        let format = formatted(argument)?;
        let ast::Expr::Function(ast::Function { name, args: FunctionArguments::Subquery(query), .. }) =
            format.map_or(argument, |(rows, _)| rows)
        else {
            return Ok(None);
        };
        if marker::of_name(name) != Some(marker::JSON_ROWS) {
            return Ok(None);
        }
        let array = self.aggregated_subquery(query, |binder, mut value| {
            if let Some((_, has_encoding)) = format {
                value = binder.read_json(value, has_encoding)?;
            }
            let is_binary = options.is_binary(std::slice::from_ref(&value));
            Ok((if is_binary { "jsonb_agg_strict" } else { "json_agg_strict" }, value))
        });
        array.map(Some)
    }

    fn json_aggregate(&mut self, mut call: Call<'a>, options: &Options) -> Result<Expr> {
        const NAMES: [[&str; 2]; 6] = [
            ["json_agg", "jsonb_agg"],
            ["json_agg_strict", "jsonb_agg_strict"],
            ["json_object_agg", "jsonb_object_agg"],
            ["json_object_agg_strict", "jsonb_object_agg_strict"],
            ["json_object_agg_unique", "jsonb_object_agg_unique"],
            ["json_object_agg_unique_strict", "jsonb_object_agg_unique_strict"],
        ];
        // The values' types choose the aggregate, which then binds them for itself.
        let clause = if call.over.is_some() { self.level().clause } else { Clause::AggregateArgument };
        let values = self.on_trial(|binder| binder.in_clause(clause, |binder| binder.exprs(&call.args)))?;
        let family = if call.name == "json_arrayagg" { 0 } else { 1 + usize::from(options.is_unique) };
        call.name = NAMES[2 * family + usize::from(options.drops_nulls)][usize::from(options.is_binary(&values))];
        self.bind_call(&call)
    }

    /// `value IS JSON kind`
    pub(super) fn is_json(&mut self, ast: &'a ast::Expr, kind: &str, is_unique: bool) -> Result<Expr> {
        let source = self.expr(ast).and_then(|value| self.json_source(value, false))?;
        if !matches!(source.ty, Type::Text | Type::Json | Type::Jsonb) {
            return Err(self.point(mismatch(format!("cannot use type {} in IS JSON predicate", source.ty)), ast));
        }
        let text = self.cast(source, &Type::Text, Coercion::Explicit)?;
        self.scalar("is_json", vec![text, quoted(kind), Expr::boolean(is_unique)])
    }
}
