//! Window functions, and the windows that they are called over.

use sqlparser::ast::{self, Ident, NamedWindowDefinition, NamedWindowExpr, WindowSpec, WindowType};
use tarn_expr::{Exclusion, Expr, Frame, SortKey, WindowCall, WindowKind};
use tarn_types::{Result, SqlState};

use super::Binder;
use super::attachment::{Attachment, Window};
use super::call::Call;
use super::place::Located;
use super::scope::Clause;
use crate::parse::marker;

/// A window as it is written, with what it takes from the one that it names.
#[derive(Clone, Copy)]
pub(super) struct Definition<'a> {
    partition_by: &'a [ast::Expr],
    order_by: &'a [ast::OrderByExpr],
    frame: Option<&'a ast::WindowFrame>,
    exclusion: Exclusion,
}

impl<'a> Definition<'a> {
    fn new(spec: &'a WindowSpec) -> Self {
        let exclusion = match spec.partition_by.first().and_then(marker::of_expr) {
            Some(marker::EXCLUDE_CURRENT_ROW) => Exclusion::CurrentRow,
            Some(marker::EXCLUDE_GROUP) => Exclusion::Group,
            Some(marker::EXCLUDE_TIES) => Exclusion::Ties,
            _ => Exclusion::NoOthers,
        };
        let partition_by = &spec.partition_by[usize::from(exclusion != Exclusion::NoOthers)..];
        Self { partition_by, order_by: &spec.order_by, frame: spec.window_frame.as_ref(), exclusion }
    }
}

impl<'a> Binder<'a> {
    /// Brings the windows of a WINDOW clause into scope, and checks them, since they may have no use.
    pub(super) fn define_windows(&mut self, windows: &'a [NamedWindowDefinition]) -> Result<()> {
        for NamedWindowDefinition(name, window) in windows {
            let NamedWindowExpr::WindowSpec(spec) = window else { return Err(self.source.syntax_error(name.place())) };
            if self.named_window(name).is_ok() {
                let message = format!("window \"{}\" is already defined", name.value);
                return Err(self.error(SqlState::WINDOWING_ERROR, message, name));
            }
            let definition = self.window_definition(spec)?;
            self.on_trial(|binder| binder.window(definition))?;
            self.level().windows.push((&name.value, definition));
        }
        Ok(())
    }

    fn named_window(&mut self, name: &Ident) -> Result<Definition<'a>> {
        let found = self.level().windows.iter().find(|(own, _)| *own == name.value).map(|&(_, window)| window);
        let message = || format!("window \"{}\" does not exist", name.value);
        found.ok_or_else(|| self.error(SqlState::UNDEFINED_OBJECT, message(), name))
    }

    fn window_definition(&mut self, spec: &'a WindowSpec) -> Result<Definition<'a>> {
        let own = Definition::new(spec);
        let Some(name) = &spec.window_name else { return Ok(own) };
        let base = self.named_window(name)?;
        let message = if !own.partition_by.is_empty() {
            format!("cannot override PARTITION BY clause of window \"{}\"", name.value)
        } else if !own.order_by.is_empty() && !base.order_by.is_empty() {
            format!("cannot override ORDER BY clause of window \"{}\"", name.value)
        } else if base.frame.is_some() {
            format!("cannot copy window \"{}\" because it has a frame clause", name.value)
        } else {
            let order_by = if own.order_by.is_empty() { base.order_by } else { own.order_by };
            return Ok(Definition { partition_by: base.partition_by, order_by, ..own });
        };
        Err(self.error(SqlState::WINDOWING_ERROR, message, name))
    }

    fn window(&mut self, definition: Definition<'a>) -> Result<(Vec<Expr>, Vec<SortKey>, Option<Frame>)> {
        self.in_clause(Clause::Groups("window definitions"), |binder| {
            let mut partition = Vec::with_capacity(definition.partition_by.len());
            for ast in definition.partition_by {
                let key = binder.expr(ast).and_then(|key| binder.with_known_type(key))?;
                binder.require_operator("equality", &key.ty, ast)?;
                partition.push(key);
            }
            let order = binder.sort_keys(definition.order_by)?;
            let frame = definition.frame.map(|frame| binder.frame(frame, definition.exclusion, &order));
            Ok((partition, order, frame.transpose()?))
        })
    }

    pub(super) fn window_call(&mut self, call: &Call<'a>, window: &'a WindowType) -> Result<Expr> {
        self.check_window_allowed(call)?;
        self.level().window_calls += 1;
        let mut resolved = self.resolve_window_call(call)?;
        let definition = match window {
            WindowType::NamedWindow(name) => self.named_window(name)?,
            WindowType::WindowSpec(spec) => self.window_definition(spec)?,
        };
        let (partition, order, frame) = self.window(definition).map_err(|error| self.point(error, &call.place))?;
        if let Some(frame) = frame {
            resolved.frame = frame;
        }
        let column = self.columns.add(call.name, resolved.ty().clone());
        let result = Expr::column(&column);
        let same = self.level().attachments.iter_mut().find_map(|attachment| match attachment {
            Attachment::Window(window) if window.partition == partition && window.order == order => Some(window),
            _ => None,
        });
        match same {
            Some(window) => match window.calls.iter().find(|(_, other)| *other == resolved) {
                Some((earlier, _)) => return Ok(Expr::column(earlier)),
                None => window.calls.push((column, resolved)),
            },
            None => {
                self.count_join()?;
                let window = Window { partition, order, calls: vec![(column, resolved)] };
                self.level().attachments.push(Attachment::Window(window));
            }
        }
        Ok(result)
    }

    fn check_window_allowed(&mut self, call: &Call) -> Result<()> {
        let (state, message) = match self.level().clause {
            Clause::Output | Clause::Input("ORDER BY") => return Ok(()),
            Clause::AggregateArgument => {
                (SqlState::GROUPING_ERROR, "aggregate function calls cannot contain window function calls".to_owned())
            }
            Clause::Groups(clause) | Clause::Input(clause) => {
                (SqlState::WINDOWING_ERROR, format!("window functions are not allowed in {clause}"))
            }
        };
        Err(self.error(state, message, &call.place))
    }

    fn resolve_window_call(&mut self, call: &Call<'a>) -> Result<WindowCall> {
        let clauses = [
            (call.distinct, "DISTINCT in a window function"),
            (!call.order_by.is_empty(), "ORDER BY among the arguments of a window function"),
            (!call.within_group.is_empty(), "OVER for an ordered-set aggregate"),
        ];
        self.refuse(&clauses, &call.place)?;
        let args = self.in_clause(Clause::Groups("window function calls"), |binder| binder.arguments(call))?;
        let resolved = self.environment.functions.window(call.name, args, self.environment.context);
        let mut resolved = resolved.map_err(|error| self.blame(error, &call.args, &call.place))?;
        match &mut resolved.kind {
            WindowKind::Aggregate(aggregate) => {
                self.check_aggregate(call, aggregate)?;
                aggregate.filter = self.aggregate_filter(call)?;
            }
            WindowKind::Function { args, .. } => {
                self.refuse(
                    &[(call.filter.is_some(), "FILTER on a window function that is no aggregate")],
                    &call.place,
                )?;
                args.iter().try_for_each(|arg| self.parameters.learn(arg))?;
            }
        }
        Ok(resolved)
    }
}
