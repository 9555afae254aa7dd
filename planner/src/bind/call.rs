//! Calls of scalar and aggregate functions.

use sqlparser::ast::{
    self, DuplicateTreatment, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArgumentList,
    FunctionArguments,
};
use tarn_expr::{AggregateCall, Coercion, Expr, FunctionKind};
use tarn_types::{Result, SqlState};

use super::place::Located;
use super::scope::Clause;
use super::type_name::named_type;
use super::{Binder, names};
use crate::parse::Place;

/// A call as it is written.
struct Call<'a> {
    name: &'a str,
    place: Place,
    args: Vec<&'a ast::Expr>,
    /// Whether the argument list is `(*)`.
    star: bool,
    distinct: bool,
    filter: Option<&'a ast::Expr>,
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
        let call = self.read_call(function)?;
        let kind = self.environment.functions.kind(call.name);
        if kind == Some(FunctionKind::Aggregate) {
            return self.aggregate_call(&call);
        }
        let Call { name, place, ref args, .. } = call;
        let star = format!("{name}(*)");
        let modifiers = [(call.star, star.as_str()), (call.distinct, "DISTINCT"), (call.filter.is_some(), "FILTER")];
        if let Some((_, modifier)) = modifiers.iter().find(|(present, _)| *present) {
            // An unknown name is the more useful thing to report.
            if kind.is_none() {
                self.written_call(name, args, &place)?;
            }
            let message = format!("{modifier} specified, but {name} is not an aggregate function");
            return Err(self.error(SqlState::WRONG_OBJECT_TYPE, message, &place));
        }
        match (name, &args[..]) {
            ("merge_action", []) => self.merge_action(place),
            ("coalesce", [_, ..]) => self.coalesce(args),
            ("nullif", &[value, other]) => self.null_if([value, other], &place),
            ("grouping", _) => Err(self.unsupported("GROUPING", &place)),
            (_, &[operand]) if let (None, Some(ty)) = (kind, named_type(name)) => {
                let expr = self.expr(operand)?;
                self.cast(expr, &ty, Coercion::Explicit).map_err(|error| self.blame(error, args, &place))
            }
            _ => self.written_call(name, args, &place),
        }
    }

    pub(super) fn written_call(&mut self, name: &str, asts: &[&'a ast::Expr], call: &impl Located) -> Result<Expr> {
        let args = self.exprs(asts)?;
        self.scalar(name, args).map_err(|error| self.blame(error, asts, call))
    }

    fn read_call(&self, function: &'a ast::Function) -> Result<Call<'a>> {
        let ast::Function { name, uses_odbc_syntax, parameters, args, within_group, filter, null_treatment, over } =
            function;
        let foreign = *uses_odbc_syntax || !matches!(parameters, FunctionArguments::None) || null_treatment.is_some();
        let clauses = [
            (over.is_some(), "a window function"),
            (!within_group.is_empty(), "WITHIN GROUP"),
            (foreign, "this form of function call"),
        ];
        self.refuse(&clauses, name)?;
        let place = name.place();
        let Some(name) = names::built_in(name) else {
            let message = format!("function {} does not exist", names::dotted(&names::parts(name)));
            return Err(self.error(SqlState::UNDEFINED_FUNCTION, message, &place));
        };
        let mut call = Call { name, place, args: Vec::new(), star: false, distinct: false, filter: filter.as_deref() };
        match args {
            FunctionArguments::None => call.name = keyword_function(name),
            FunctionArguments::Subquery(_) => return Err(self.unsupported("ARRAY over a subquery", &place)),
            FunctionArguments::List(list) => self.read_arguments(list, &mut call)?,
        }
        Ok(call)
    }

    fn read_arguments(&self, list: &'a FunctionArgumentList, call: &mut Call<'a>) -> Result<()> {
        let FunctionArgumentList { duplicate_treatment, args, clauses } = list;
        let ordered = clauses.iter().any(|clause| matches!(clause, FunctionArgumentClause::OrderBy(_)));
        let refused = [(ordered, "ORDER BY in an aggregate"), (!clauses.is_empty(), "this clause in a function call")];
        self.refuse(&refused, &call.place)?;
        call.distinct = *duplicate_treatment == Some(DuplicateTreatment::Distinct);
        for arg in args {
            match arg {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => call.args.push(expr),
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if args.len() == 1 && !call.distinct => {
                    call.star = true
                }
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) => {
                    return Err(self.error(SqlState::SYNTAX_ERROR, "syntax error at or near \"*\"", &call.place));
                }
                FunctionArg::Unnamed(_) => return Err(self.unsupported("a whole-row reference", &call.place)),
                _ => return Err(self.unsupported("a named argument", &call.place)),
            }
        }
        Ok(())
    }

    /// Adds an aggregate to the current level, and gives its column.
    fn aggregate_call(&mut self, call: &Call<'a>) -> Result<Expr> {
        let all_references = self.reference_count();
        let level = self.level();
        let (own_references, attachments) = (level.references.len(), level.attachments.len());
        let clause = std::mem::replace(&mut level.clause, Clause::AggregateArgument);
        let aggregate = self.resolve_aggregate(call)?;
        // An aggregate belongs to the innermost level whose columns it reads.
        if self.level().references.len() == own_references && self.reference_count() > all_references {
            return Err(self.unsupported("an aggregate over only an outer query's columns", &call.place));
        }
        let misplaced = match clause {
            Clause::Output => None,
            Clause::AggregateArgument => Some("aggregate function calls cannot be nested".to_owned()),
            Clause::Input(clause) => Some(format!("aggregate functions are not allowed in {clause}")),
        };
        if let Some(message) = misplaced {
            return Err(self.error(SqlState::GROUPING_ERROR, message, &call.place));
        }
        let level = self.level();
        level.clause = clause;
        level.grouping.attachments.extend(level.attachments.drain(attachments..));
        if let Some((column, _)) = level.grouping.aggregates.iter().find(|(_, other)| *other == aggregate) {
            return Ok(Expr::column(column));
        }
        let column = self.columns.add(call.name, aggregate.ty.clone());
        let result = Expr::column(&column);
        self.level().grouping.aggregates.push((column, aggregate));
        Ok(result)
    }

    fn resolve_aggregate(&mut self, call: &Call<'a>) -> Result<AggregateCall> {
        let args = self.exprs(&call.args)?;
        let resolved = self.environment.functions.aggregate(call.name, args, self.environment.context);
        let mut aggregate = resolved.map_err(|error| self.blame(error, &call.args, &call.place))?;
        if call.args.is_empty() && !call.star {
            let message = format!("{}(*) must be used to call a parameterless aggregate function", call.name);
            return Err(self.error(SqlState::WRONG_OBJECT_TYPE, message, &call.place));
        }
        for arg in &aggregate.args {
            self.parameters.learn(arg)?;
            if call.distinct {
                self.require_operator("equality", &arg.ty, &call.place)?;
            }
        }
        self.level().clause = Clause::Input("FILTER");
        aggregate.filter = call.filter.map(|filter| self.condition("FILTER", filter)).transpose()?;
        aggregate.distinct = call.distinct;
        Ok(aggregate)
    }
}
