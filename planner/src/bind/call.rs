//! Calls: how they are written, and those of scalar and set-returning functions.

use sqlparser::ast::{
    self, DuplicateTreatment, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArguments, ObjectName,
};
use tarn_expr::{Column, Expr, ExprKind, FunctionKind, TableCall};
use tarn_types::{Result, SqlState, Value};

use super::attachment::Attachment;
use super::place::Located;
use super::scope::Clause;
use super::type_name::named_type;
use super::{Binder, names};
use crate::parse::{Place, marker};

/// A call as it is written.
#[derive(Default)]
pub(super) struct Call<'a> {
    pub name: &'a str,
    pub place: Place,
    pub args: Vec<&'a ast::Expr>,
    /// The names of the last arguments, if they are given by name.
    names: Vec<&'a str>,
    /// Whether the last argument is an array that stands for its elements.
    variadic: bool,
    /// Whether the argument list is `(*)`.
    pub star: bool,
    pub distinct: bool,
    pub order_by: &'a [ast::OrderByExpr],
    pub within_group: &'a [ast::OrderByExpr],
    pub filter: Option<&'a ast::Expr>,
    pub over: Option<&'a ast::WindowType>,
}

impl<'a> Call<'a> {
    pub fn named(name: &'a str, place: Place) -> Self {
        Self { name, place, ..Self::default() }
    }
}

/// The function behind a keyword that is called without parentheses.
fn keyword_function(keyword: &str) -> &str {
    match keyword {
        "current_timestamp" => "now",
        "current_role" | "user" => "current_user",
        "current_catalog" => "current_database",
        other => other,
    }
}

impl<'a> Binder<'a> {
    pub(super) fn call(&mut self, function: &'a ast::Function) -> Result<Expr> {
        if let FunctionArguments::Subquery(query) = &function.args {
            return self.array_subquery(query);
        }
        let call = self.read_call(function)?;
        self.bind_call(&call)
    }

    pub(super) fn bind_call(&mut self, call: &Call<'a>) -> Result<Expr> {
        let Call { name, place, ref args, .. } = *call;
        let kind = self.environment.functions.kind(name);
        match (kind, call.over) {
            (_, Some(window)) => return self.window_call(call, window),
            (Some(FunctionKind::Window), None) if call.within_group.is_empty() => {
                let message = format!("window function {name} requires an OVER clause");
                return Err(self.error(SqlState::WRONG_OBJECT_TYPE, message, &place));
            }
            (Some(FunctionKind::Aggregate | FunctionKind::Window), None) => return self.aggregate_call(call),
            _ => self.check_plain(call)?,
        }
        match (name, &args[..]) {
            _ if kind == Some(FunctionKind::Table) => self.set_call(call),
            ("coalesce", [_, ..]) => self.coalesce(args),
            ("nullif", &[value, other]) => self.null_if([value, other], &place),
            ("pg_input_is_valid", &[input, type_name]) => self.input_is_valid(input, type_name),
            ("merge_action", []) => self.merge_action(place),
            ("grouping", [_, ..]) => self.grouping_call(call),
            ("current_timestamp" | "current_time" | "localtimestamp" | "localtime", &[precision]) => {
                let now = self.scalar(keyword_function(name), Vec::new())?;
                self.with_precision(now, precision)
            }
            (_, &[operand]) if kind.is_none() || named_type(name).is_some() => {
                let expr = self.expr(operand)?;
                self.call_or_notation(name, expr).map_err(|error| self.blame(error, args, &place))
            }
            _ if call.variadic => {
                let (bound, environment) = (self.exprs(args)?, self.environment);
                self.typed(environment.functions.spread(name, bound, environment.context))
                    .map_err(|error| self.blame(error, args, &place))
            }
            _ => {
                let bound = self.arguments(call)?;
                self.scalar(name, bound).map_err(|error| self.blame(error, args, &place))
            }
        }
    }

    /// Refuses what only an aggregate's call may have.
    pub(super) fn check_plain(&mut self, call: &Call<'a>) -> Result<()> {
        let star = format!("{}(*)", call.name);
        let modifiers = [
            (call.star, star.as_str()),
            (call.distinct, "DISTINCT"),
            (!call.within_group.is_empty(), "WITHIN GROUP"),
            (!call.order_by.is_empty(), "ORDER BY"),
            (call.filter.is_some(), "FILTER"),
        ];
        let Some((_, modifier)) = modifiers.iter().find(|(present, _)| *present) else { return Ok(()) };
        // An unknown name is the more useful thing to report.
        if self.environment.functions.kind(call.name).is_none() {
            self.written_call(call.name, &call.args, &call.place)?;
        }
        let message = format!("{modifier} specified, but {} is not an aggregate function", call.name);
        Err(self.error(SqlState::WRONG_OBJECT_TYPE, message, &call.place))
    }

    pub(super) fn written_call(&mut self, name: &str, asts: &[&'a ast::Expr], call: &impl Located) -> Result<Expr> {
        let args = self.exprs(asts)?;
        self.scalar(name, args).map_err(|error| self.blame(error, asts, call))
    }

    pub(super) fn read_call(&self, function: &'a ast::Function) -> Result<Call<'a>> {
        let ast::Function { name, uses_odbc_syntax, parameters, args, within_group, filter, null_treatment, over } =
            function;
        let foreign = *uses_odbc_syntax || !matches!(parameters, FunctionArguments::None) || null_treatment.is_some();
        self.refuse(&[(foreign, "this form of function call")], name)?;
        let FunctionArguments::List(list) = args else {
            return self.simple_call(name, &[]).map(|call| Call { name: keyword_function(call.name), ..call });
        };
        let order_by = match &list.clauses[..] {
            [] => &[][..],
            [FunctionArgumentClause::OrderBy(keys)] => keys,
            _ => return Err(self.unsupported("this clause in a function call", name)),
        };
        let distinct = list.duplicate_treatment == Some(DuplicateTreatment::Distinct);
        let call = self.simple_call(name, &list.args)?;
        let problem = match (distinct, within_group.is_empty()) {
            (true, _) if call.star => "syntax error at or near \"*\"",
            (true, false) => "cannot use DISTINCT with WITHIN GROUP",
            (_, false) if !order_by.is_empty() => "cannot use multiple ORDER BY clauses with WITHIN GROUP",
            _ => {
                return Ok(Call {
                    distinct,
                    order_by,
                    within_group,
                    filter: filter.as_deref(),
                    over: over.as_ref(),
                    ..call
                });
            }
        };
        Err(self.error(SqlState::SYNTAX_ERROR, problem, name))
    }

    /// Reads a call that has only a name and arguments.
    pub(super) fn simple_call(&self, name: &'a ObjectName, args: &'a [FunctionArg]) -> Result<Call<'a>> {
        let place = name.place();
        if marker::of_name(name).is_some() {
            return Err(self.source.syntax_error(place));
        }
        let Some(name) = names::built_in(name).or_else(|| names::standard_helper(name)) else {
            let message = format!("function {} does not exist", names::dotted(&names::parts(name)));
            return Err(self.error(SqlState::UNDEFINED_FUNCTION, message, &place));
        };
        let mut call = Call::named(name, place);
        for (index, arg) in args.iter().enumerate() {
            match arg {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) if !call.names.is_empty() => {
                    let message = "positional argument cannot follow named argument";
                    return Err(self.error(SqlState::SYNTAX_ERROR, message, expr));
                }
                FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::Prefixed { prefix, value }))
                    if prefix.value == "variadic" && index + 1 == args.len() =>
                {
                    call.args.push(value);
                    call.variadic = true;
                }
                FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => call.args.push(expr),
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if args.len() == 1 => call.star = true,
                FunctionArg::Named { name, arg: FunctionArgExpr::Expr(expr), .. } => {
                    if call.names.contains(&name.value.as_str()) {
                        let message = format!("argument name \"{}\" used more than once", name.value);
                        return Err(self.error(SqlState::SYNTAX_ERROR, message, name));
                    }
                    call.names.push(&name.value);
                    call.args.push(expr);
                }
                _ => return Err(self.error(SqlState::SYNTAX_ERROR, "syntax error at or near \"*\"", &place)),
            }
        }
        Ok(call)
    }

    /// Binds the arguments, and puts them in the order of the function's parameters.
    pub(super) fn arguments(&mut self, call: &Call<'a>) -> Result<Vec<Expr>> {
        self.refuse(&[(call.variadic, "VARIADIC in a call of this function")], &call.place)?;
        let args = self.exprs(&call.args)?;
        if call.names.is_empty() {
            return Ok(args);
        }
        self.environment
            .functions
            .arrange(call.name, &args, &call.names)
            .map_err(|error| self.point(error, &call.place))
    }

    /// Resolves a call of a set-returning function, and gives it columns.
    pub(super) fn set_function(&mut self, name: &str, args: Vec<Expr>) -> Result<(Vec<Column>, TableCall)> {
        let call = self.environment.functions.table(name, args, self.environment.context)?;
        call.args.iter().try_for_each(|arg| self.parameters.learn(arg))?;
        Ok((call.fields.iter().map(|field| self.columns.add(&field.name, field.ty.clone())).collect(), call))
    }

    /// Binds a set-returning function outside FROM, where it repeats the row that it is called for.
    fn set_call(&mut self, call: &Call<'a>) -> Result<Expr> {
        let misplaced = match self.level().clause {
            Clause::Output | Clause::Groups("window definitions") => None,
            Clause::Input("GROUP BY" | "ORDER BY" | "VALUES") => None,
            Clause::AggregateArgument => Some("aggregate function calls"),
            Clause::Groups(clause) | Clause::Input(clause) => Some(clause),
        };
        if let Some(clause) = misplaced {
            let message = format!("set-returning functions are not allowed in {clause}");
            return Err(self.error(SqlState::FEATURE_NOT_SUPPORTED, message, &call.place));
        }
        let args = self.arguments(call)?;
        let resolved = self.set_function(call.name, args);
        let (mut columns, resolved) = resolved.map_err(|error| self.blame(error, &call.args, &call.place))?;
        let names: Vec<_> = resolved.fields.iter().map(|field| field.name.clone()).collect();
        let level = self.level();
        level.set_calls += 1;
        let earlier = level.attachments.iter().find_map(|attachment| match attachment {
            Attachment::Set(columns, other) if *other == resolved => Some(columns),
            _ => None,
        });
        match earlier {
            Some(earlier) => columns.clone_from(earlier),
            None => {
                level.attachments.push(Attachment::Set(columns.clone(), resolved));
                self.count_join()?;
            }
        }
        match &columns[..] {
            [column] => Ok(Expr::column(column)),
            _ => {
                // Beside a longer set, the padding is NULL and not a row of NULLs.
                let is_padding = Expr::and(columns.iter().map(|column| Expr::column(column).null_test()));
                let row = self.record(names.into_iter().zip(columns.iter().map(Expr::column)).collect())?;
                let ty = row.ty.clone();
                Ok(Expr::new(ExprKind::Case, [is_padding, Expr::literal(Value::Null, ty.clone()), row], ty))
            }
        }
    }
}
