//! Calls of aggregates and of GROUPING, which belong to the innermost query whose columns they read.

use sqlparser::ast;
use tarn_expr::{AggregateCall, Expr, FunctionKind, InputOrder, SortKey};
use tarn_types::{Error, Result, SqlState};

use super::Binder;
use super::call::Call;
use super::scope::Clause;

/// The result has a bit for each argument.
const MAX_GROUPING_ARGUMENTS: usize = 31;
/// Each is compared with all the others.
const MAX_AGGREGATES: usize = 10_000;

impl<'a> Binder<'a> {
    /// Adds an aggregate to the level that it belongs to, and gives its column.
    pub(super) fn aggregate_call(&mut self, call: &Call<'a>) -> Result<Expr> {
        let keys = call.order_by.iter().chain(call.within_group).map(|key| &key.expr);
        let args = call.args.iter().copied().filter(|_| call.within_group.is_empty());
        let aggregated: Vec<_> = args.chain(keys).chain(call.filter).collect();
        let depth = self.owning_level(&aggregated)?;
        if !call.within_group.is_empty() && self.innermost_read(&call.args)? > Some(depth) {
            let message = "outer-level aggregate cannot contain a lower-level variable in its direct arguments";
            return Err(self.error(SqlState::GROUPING_ERROR, message, &call.place));
        }
        self.in_owning_level(depth, |binder| {
            binder.check_sees_groups("aggregate functions", call)?;
            binder.add_aggregate(call)
        })
    }

    pub(super) fn grouping_call(&mut self, call: &Call<'a>) -> Result<Expr> {
        if call.args.len() > MAX_GROUPING_ARGUMENTS {
            let message = format!("GROUPING must have fewer than {} arguments", MAX_GROUPING_ARGUMENTS + 1);
            return Err(self.error(SqlState::TOO_MANY_ARGUMENTS, message, &call.place));
        }
        let depth = self.owning_level(&call.args)?;
        self.in_owning_level(depth, |binder| {
            binder.check_sees_groups("grouping operations", call)?;
            let args = binder.exprs(&call.args)?;
            binder.level().grouping.absent_keys(&args).ok_or_else(|| {
                let message = "arguments to GROUPING must be grouping expressions of the associated query level";
                binder.error(SqlState::GROUPING_ERROR, message, call.args[0])
            })
        })
    }

    fn owning_level(&mut self, asts: &[&'a ast::Expr]) -> Result<usize> {
        Ok(self.innermost_read(asts)?.unwrap_or(self.levels.len() - 1))
    }

    /// The innermost level whose columns some expressions read. Only a subquery has a choice, so only there are they
    /// bound to find out.
    fn innermost_read(&mut self, asts: &[&'a ast::Expr]) -> Result<Option<usize>> {
        if self.levels.len() == 1 {
            return Ok(None);
        }
        self.on_trial(|binder| {
            let before: Vec<_> = binder.levels.iter().map(|level| level.references.len()).collect();
            binder.in_clause(Clause::AggregateArgument, |binder| binder.exprs(asts))?;
            Ok(binder.levels.iter().zip(before).rposition(|(level, before)| level.references.len() > before))
        })
    }

    /// Binds an expression as if it stood in the level at `depth`, and reads the result from there.
    fn in_owning_level(&mut self, depth: usize, bind: impl FnOnce(&mut Self) -> Result<Expr>) -> Result<Expr> {
        let inner = self.levels.split_off(depth + 1);
        let result = bind(self);
        if let Ok(expr) = &result
            && !inner.is_empty()
        {
            self.level().references.extend(expr.columns());
            self.outer_aggregates.extend(expr.columns());
        }
        self.levels.extend(inner);
        result
    }

    fn check_sees_groups(&mut self, what: &str, call: &Call) -> Result<()> {
        let message = match self.level().clause {
            Clause::Input(clause) | Clause::Groups(clause @ "FILTER") => format!("{what} are not allowed in {clause}"),
            Clause::Output | Clause::Groups(_) => return Ok(()),
            Clause::AggregateArgument => "aggregate function calls cannot be nested".to_owned(),
        };
        Err(self.error(SqlState::GROUPING_ERROR, message, &call.place))
    }

    fn add_aggregate(&mut self, call: &Call<'a>) -> Result<Expr> {
        let attachments = self.level().attachments.len();
        let aggregate = self.in_clause(Clause::AggregateArgument, |binder| binder.resolve_aggregate(call))?;
        let level = self.level();
        level.grouping.attachments.extend(level.attachments.drain(attachments..));
        let mut direct = 0;
        if !call.within_group.is_empty() {
            // Direct arguments have one value for each group.
            let arguments = self.exprs(&call.args)?;
            let level = self.level();
            level.attachments.truncate(attachments);
            level.grouping.direct_arguments.extend(arguments);
            direct = aggregate.args.len() - call.within_group.len();
        }
        if self.level().grouping.aggregates.len() >= MAX_AGGREGATES {
            let message = format!("a query can have at most {MAX_AGGREGATES} aggregates");
            return Err(self.error(SqlState::STATEMENT_TOO_COMPLEX, message, &call.place));
        }
        let forms = self.level().grouping.forms_by_set(aggregate, direct);
        let results = forms.into_iter().map(|(form, sets)| (self.aggregate_column(call.name, form), sets)).collect();
        Ok(self.level().grouping.by_set(results))
    }

    fn aggregate_column(&mut self, name: &str, aggregate: AggregateCall) -> Expr {
        if let Some((column, _)) = self.level().grouping.aggregates.iter().find(|(_, other)| *other == aggregate) {
            return Expr::column(column);
        }
        let column = self.columns.add(name, aggregate.ty.clone());
        let result = Expr::column(&column);
        self.level().grouping.aggregates.push((column, aggregate));
        result
    }

    fn resolve_aggregate(&mut self, call: &Call<'a>) -> Result<AggregateCall> {
        let filter = self.aggregate_filter(call)?;
        let mut args = self.guarded(&[], filter.as_ref(), |binder| binder.arguments(call))?;
        let within_group = self.sort_keys(call.within_group)?;
        let direct = args.len();
        args.extend(within_group.iter().map(|key| key.expr.clone()));
        let is_hypothetical = self.environment.functions.kind(call.name) == Some(FunctionKind::Window);
        if within_group.len() > 1 && !is_hypothetical {
            let message = format!("function {} does not take several ordering columns", call.name);
            return Err(self.error(SqlState::UNDEFINED_FUNCTION, message, &call.place));
        }
        if is_hypothetical && direct == within_group.len() {
            self.match_hypothetical_row(&mut args).map_err(|error| self.blame(error, &call.args, &call.place))?;
        }
        let resolved = self.environment.functions.aggregate(call.name, args.clone(), self.environment.context);
        let mut aggregate = resolved.map_err(|error| self.blame(error, &call.args, &call.place))?;
        self.check_aggregate(call, &aggregate)?;
        if within_group.is_empty() {
            aggregate.order = self.aggregate_order(call, &args, &aggregate.args)?;
        } else {
            let sorted = aggregate.args[aggregate.args.len() - within_group.len()..].iter().cloned();
            aggregate.order = sorted.zip(within_group).map(|(expr, key)| SortKey { expr, ..key }).collect();
        }
        aggregate.filter = filter;
        aggregate.distinct = call.distinct;
        Ok(aggregate)
    }

    /// Gives each direct argument of `rank` and its kin the same type as the sort key that it is a value of.
    fn match_hypothetical_row(&mut self, args: &mut [Expr]) -> Result<()> {
        let (values, keys) = args.split_at_mut(args.len() / 2);
        for (value, key) in values.iter_mut().zip(keys) {
            let (_, unified) = self.unify("WITHIN GROUP", vec![key.clone(), value.clone()])?;
            (*key, *value) = (unified[0].clone(), unified[1].clone());
        }
        Ok(())
    }

    pub(super) fn check_aggregate(&mut self, call: &Call<'a>, aggregate: &AggregateCall) -> Result<()> {
        for arg in &aggregate.args {
            self.parameters.learn(arg)?;
            if call.distinct {
                self.require_operator("equality", &arg.ty, &call.place)?;
            }
        }
        let name = call.name;
        let message = match (aggregate.function.input_order == InputOrder::WithinGroup, call.within_group) {
            (true, []) => format!("WITHIN GROUP is required for ordered-set aggregate {name}"),
            (false, [_, ..]) => format!("{name} is not an ordered-set aggregate, so it cannot have WITHIN GROUP"),
            (false, []) if call.args.is_empty() && !call.star => {
                format!("{name}(*) must be used to call a parameterless aggregate function")
            }
            _ => return Ok(()),
        };
        Err(self.error(SqlState::WRONG_OBJECT_TYPE, message, &call.place))
    }

    /// With DISTINCT, each key is one of the arguments, as it was `written` or as it has been `cast`.
    fn aggregate_order(&mut self, call: &Call<'a>, written: &[Expr], cast: &[Expr]) -> Result<Vec<SortKey>> {
        let mut keys = self.sort_keys(call.order_by)?;
        for (key, ast) in keys.iter_mut().zip(call.order_by).filter(|_| call.distinct) {
            let Some((_, arg)) = written.iter().zip(cast).find(|(a, b)| key.expr == **a || key.expr == **b) else {
                let message = "in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list";
                return Err(self.point(Error::new(SqlState::INVALID_COLUMN_REFERENCE, message), &ast.expr));
            };
            key.expr = arg.clone();
        }
        Ok(keys)
    }

    pub(super) fn aggregate_filter(&mut self, call: &Call<'a>) -> Result<Option<Expr>> {
        let clause = if call.over.is_some() { Clause::Groups("FILTER") } else { Clause::Input("FILTER") };
        call.filter.map(|filter| self.in_clause(clause, |binder| binder.condition("FILTER", filter))).transpose()
    }
}
