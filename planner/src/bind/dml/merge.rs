//! MERGE.
//!
//! The join keeps a side's unmatched rows only if some clause acts on them. Unless that side is the target, the ON
//! clause's conditions on the target and the source's keys therefore reach the target's scan, and rows that they skip
//! are simply not changed.

use std::sync::Arc;

use sqlparser::ast::{self, Ident};
use tarn_expr::{CompareOp, Expr};
use tarn_types::{Error, Result, SqlState, Type, Value};

use super::assign::Input;
use super::target::Target;
use super::{Edits, case, null, number};
use crate::bind::attachment::attach;
use crate::bind::from::Relation;
use crate::bind::join::Kind;
use crate::bind::names::positions;
use crate::bind::scope::{Clause, NamedColumn, Namespace};
use crate::bind::{Binder, filter};
use crate::dml::Removal;
use crate::dml::syntax::{Action, Match, When};
use crate::logical::Plan;
use crate::parse::Place;

/// The two sides of the join.
struct Sides<'t> {
    target: &'t Target,
    source: Namespace,
    /// Whether a row of the join has no source row, and whether it has no target row.
    lacks_source: Expr,
    lacks_target: Expr,
}

impl Sides<'_> {
    fn test(&self, matching: Match) -> Expr {
        match matching {
            Match::Both => Expr::and([self.lacks_source.clone().negated(), self.lacks_target.clone().negated()]),
            Match::SourceOnly => self.lacks_target.clone(),
            Match::TargetOnly => self.lacks_source.clone(),
        }
    }

    /// A clause sees only the sides that its rows have.
    fn namespace(&self, matching: Match) -> Namespace {
        let mut namespace = if matching == Match::TargetOnly { Namespace::default() } else { self.source.clone() };
        if matching != Match::SourceOnly {
            namespace.extend(self.target.namespace(self.target.old.clone()));
        }
        namespace
    }
}

impl When {
    fn acts(&self) -> bool {
        !matches!(self.action, Action::Nothing)
    }

    fn verb(&self) -> &'static str {
        match (&self.action, self.matching) {
            (Action::Delete, _) => "DELETE",
            (_, Match::SourceOnly) => "INSERT",
            _ => "UPDATE",
        }
    }
}

impl<'a> Binder<'a> {
    pub(super) fn merge(
        &mut self,
        target: &Target,
        source: &'a ast::TableWithJoins,
        on: &'a ast::Expr,
        clauses: &'a [When],
    ) -> Result<Edits> {
        check_reachable(clauses)?;
        let acts_on = |matching| clauses.iter().any(|clause| clause.matching == matching && clause.acts());
        let (plan, sides) =
            self.merge_join(target, source, on, acts_on(Match::TargetOnly), acts_on(Match::SourceOnly))?;

        let chosen = self.chosen_clause(&sides, clauses)?;
        let choice = self.columns.add("clause", Type::Int4);
        let plan = Plan::compute(attach(plan, self.take_attachments()), vec![(choice.clone(), chosen)]);
        let plan = filter(plan, &Expr::column(&choice).null_test().negated());
        let takes = |index| Expr::compare(CompareOp::Eq, Expr::column(&choice), number(index));

        let mut rows = Vec::new();
        for (index, clause) in clauses.iter().enumerate() {
            let row = self.branch(&[], Some(&takes(index)), |binder| binder.merged_row(&sides, clause))?;
            rows.extend(row.map(|row| (takes(index), row)));
        }
        let deletes = clauses.iter().any(|clause| matches!(clause.action, Action::Delete));
        let adds = if deletes { Expr::or(rows.iter().map(|(taken, _)| taken.clone())) } else { Expr::boolean(true) };
        let column = |column| merged_column(&rows, column, deletes);
        let new = (!rows.is_empty()).then(|| (0..target.old.len()).map(column).collect());

        let verb = |(index, clause): (_, &When)| (takes(index), Expr::literal(Value::text(clause.verb()), Type::Text));
        let action = self.columns.add("merge_action", Type::Text);
        let verbs = vec![(action.clone(), case(clauses.iter().enumerate().map(verb), null(&Type::Text)))];
        let plan = Plan::compute(attach(plan, self.take_attachments()), verbs);
        self.merge_action = Some(NamedColumn { table: "".into(), name: "merge_action".to_owned(), column: action });

        let removal =
            if acts_on(Match::Both) || acts_on(Match::TargetOnly) { Removal::OnlyMatch } else { Removal::Nothing };
        Ok(Edits { plan, removal, has_old: true, new, adds, others: sides.source })
    }

    fn merge_join<'t>(
        &mut self,
        target: &'t Target,
        source: &'a ast::TableWithJoins,
        on: &'a ast::Expr,
        keeps_target: bool,
        keeps_source: bool,
    ) -> Result<(Arc<Plan>, Sides<'t>)> {
        let mut source = self.joined(source)?;
        let mut sides = Sides {
            target,
            source: source.namespace.clone(),
            lacks_source: Expr::boolean(false),
            lacks_target: if keeps_source { Expr::column(&target.row_id).null_test() } else { Expr::boolean(false) },
        };
        if keeps_target {
            let present = self.columns.add("in_source", Type::Bool);
            sides.lacks_source = Expr::column(&present).null_test();
            source.plan = Plan::compute(source.plan, vec![(present, Expr::boolean(true))]);
        }
        let kind = match (keeps_target, keeps_source) {
            (false, false) => Kind::Inner,
            (true, false) => Kind::Left,
            (false, true) => Kind::Right,
            (true, true) => Kind::Full,
        };
        let scan = Relation { plan: target.scan(), namespace: target.namespace(target.old.clone()) };
        Ok((self.join_relations(kind, scan, source, on)?.plan, sides))
    }

    /// The position of the first clause that fits a row, or NULL if that does nothing or none fits.
    fn chosen_clause(&mut self, sides: &Sides, clauses: &'a [When]) -> Result<Expr> {
        self.level().clause = Clause::Input("MERGE WHEN conditions");
        let mut tests = Vec::with_capacity(clauses.len());
        for When { matching, condition, .. } in clauses {
            self.level().namespace = sides.namespace(*matching);
            let fits = sides.test(*matching);
            let test = match condition {
                None => fits,
                Some(ast) => {
                    let condition = self.branch(&tests, Some(&fits), |binder| binder.condition("WHEN", ast))?;
                    case([(fits, condition)], Expr::boolean(false))
                }
            };
            tests.push(test);
        }
        let choice = |(index, clause): (_, &When)| if clause.acts() { number(index) } else { null(&Type::Int4) };
        Ok(case(tests.into_iter().zip(clauses.iter().enumerate().map(choice)), null(&Type::Int4)))
    }

    /// The row that a clause adds.
    fn merged_row(&mut self, sides: &Sides, clause: &'a When) -> Result<Option<Vec<Expr>>> {
        let level = self.level();
        level.namespace = sides.namespace(clause.matching);
        level.clause = Clause::Input(if clause.matching == Match::SourceOnly { "VALUES" } else { "UPDATE" });
        let row = match &clause.action {
            Action::Nothing | Action::Delete => return Ok(None),
            Action::Update(assignments) => self.updated_row(sides.target, assignments),
            Action::Insert(columns, values) => {
                let (slots, inputs) = (self.listed_slots(sides.target, columns)?, self.inputs(values)?);
                self.new_row(sides.target, &slots, inputs)
            }
            Action::Copy(star) => {
                let namesakes = sides.target.old.iter().map(|(name, _)| self.namesake(&sides.source, name, *star));
                let inputs = namesakes.collect::<Result<_>>()?;
                self.new_row(sides.target, &[], inputs)
            }
        };
        row.map(Some)
    }

    fn namesake(&self, source: &Namespace, name: &str, star: Place) -> Result<Input<'a>> {
        let (state, problem) = match positions(&Ident::new(name), source.columns.iter().map(|it| it.name.as_str()))[..]
        {
            [found] => return Ok(Input::Bound(Expr::column(&source.columns[found].column), star)),
            [] => (SqlState::UNDEFINED_COLUMN, "does not exist"),
            _ => (SqlState::AMBIGUOUS_COLUMN, "is ambiguous"),
        };
        Err(self.error(state, format!("column \"{name}\" {problem} in the source of MERGE"), &star))
    }

    /// A call of `merge_action()`, which may stand in a subquery of the RETURNING clause.
    pub(in crate::bind) fn merge_action(&mut self, place: Place) -> Result<Expr> {
        let Some(column) = self.merge_action.clone() else {
            let message = "MERGE_ACTION() can only be used in the RETURNING list of a MERGE command";
            return Err(self.error(SqlState::SYNTAX_ERROR, message, &place));
        };
        Ok(self.reference(0, &column, place))
    }
}

fn check_reachable(clauses: &[When]) -> Result<()> {
    for (index, clause) in clauses.iter().enumerate() {
        if clauses[..index].iter().any(|earlier| earlier.matching == clause.matching && earlier.condition.is_none()) {
            let message = "unreachable WHEN clause specified after unconditional WHEN clause";
            return Err(Error::new(SqlState::SYNTAX_ERROR, message));
        }
    }
    Ok(())
}

/// One column of the row to add, from whichever of the clauses' `rows` is taken. A deleted row has NULL there.
fn merged_column(rows: &[(Expr, Vec<Expr>)], column: usize, deletes: bool) -> Expr {
    let last = &rows[rows.len() - 1].1[column];
    let otherwise = if deletes { null(&last.ty) } else { last.clone() };
    let differing = rows.iter().filter(|(_, row)| row[column] != otherwise);
    case(differing.map(|(taken, row)| (taken.clone(), row[column].clone())), otherwise.clone())
}
