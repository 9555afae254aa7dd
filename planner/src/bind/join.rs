//! Joins in a FROM clause.

use std::sync::Arc;

use sqlparser::ast::{self, Ident, JoinConstraint, JoinOperator, ObjectName};
use tarn_expr::{CompareOp, Expr, ExprKind};
use tarn_types::{Error, Result, SqlState};

use super::attachment::attach;
use super::from::Relation;
use super::names::{self, positions};
use super::scope::{Clause, NamedColumn, Namespace};
use super::{Binder, Table, filter};
use crate::logical::{JoinKind, Plan};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Inner,
    Left,
    Right,
    Full,
}

/// A join that still needs its condition.
struct Sides {
    kind: Kind,
    left: Arc<Plan>,
    right: Arc<Plan>,
    /// Whether the right side refers to the left.
    lateral: bool,
}

impl Sides {
    fn join(self, condition: Option<&Expr>) -> Arc<Plan> {
        let (kind, left, right) = match self.kind {
            Kind::Inner => (JoinKind::Inner, self.left, self.right),
            Kind::Left => (JoinKind::Left, self.left, self.right),
            Kind::Right => (JoinKind::Left, self.right, self.left),
            Kind::Full => (JoinKind::Full, self.left, self.right),
        };
        let conjuncts = condition.map(|condition| condition.conjuncts().to_vec()).unwrap_or_default();
        Arc::new(Plan::Join { kind, left, right, conjuncts, dependent: self.lateral })
    }
}

impl<'a> Binder<'a> {
    pub(super) fn joined(&mut self, item: &'a ast::TableWithJoins) -> Result<Relation> {
        let ast::TableWithJoins { relation, joins } = item;
        let self_references = self.ctes.self_references.len();
        let first = self.table_factor(relation)?;
        joins.iter().try_fold(first, |left, join| {
            if matches!(
                join.join_operator,
                JoinOperator::Right(_) | JoinOperator::RightOuter(_) | JoinOperator::FullOuter(_)
            ) {
                self.forbid_recursion(self_references, "an outer join")?;
            }
            self.join(left, join)
        })
    }

    /// Joins items that a comma separates.
    pub(super) fn cross_join(&mut self, left: Relation, right: &'a ast::TableWithJoins) -> Result<Relation> {
        let (sides, mut namespace, right) = self.sides(Kind::Inner, left, |binder| binder.joined(right))?;
        namespace.extend(right);
        Ok(Relation { plan: sides.join(None), namespace })
    }

    /// Joins two relations that cannot see each other.
    pub(super) fn join_relations(
        &mut self,
        kind: Kind,
        left: Relation,
        right: Relation,
        on: &'a ast::Expr,
    ) -> Result<Relation> {
        let (sides, left, right) = self.sides(kind, left, |_| Ok(right))?;
        self.join_on(sides, left, right, on)
    }

    fn join(&mut self, left: Relation, join: &'a ast::Join) -> Result<Relation> {
        let (kind, constraint) = match join {
            ast::Join { global: false, join_operator, relation: _ } => match join_operator {
                JoinOperator::Join(on) | JoinOperator::Inner(on) | JoinOperator::CrossJoin(on) => (Kind::Inner, on),
                JoinOperator::Left(on) | JoinOperator::LeftOuter(on) => (Kind::Left, on),
                JoinOperator::Right(on) | JoinOperator::RightOuter(on) => (Kind::Right, on),
                JoinOperator::FullOuter(on) => (Kind::Full, on),
                _ => return Err(Error::unsupported("this kind of join")),
            },
            ast::Join { global: true, .. } => return Err(Error::unsupported("GLOBAL JOIN")),
        };
        let (sides, mut left, right) = self.sides(kind, left, |binder| binder.table_factor(&join.relation))?;
        match constraint {
            JoinConstraint::On(condition) => self.join_on(sides, left, right, condition),
            JoinConstraint::Using(names) => {
                let pairs = self.using_pairs(names, &left, &right)?;
                self.join_using(sides, left, right, &pairs, None)
            }
            JoinConstraint::UsingAlias(names, alias) => {
                let pairs = self.using_pairs(names, &left, &right)?;
                self.join_using(sides, left, right, &pairs, Some(alias))
            }
            JoinConstraint::Natural => {
                let listed = self.listed(&left.columns);
                let common = listed.iter().filter(|l| right.columns.iter().any(|r| r.name == l.name));
                let names: Vec<ObjectName> = common.map(|column| Ident::with_quote('"', &column.name).into()).collect();
                let pairs = self.using_pairs(&names, &left, &right)?;
                self.join_using(sides, left, right, &pairs, None)
            }
            JoinConstraint::None if matches!(join.join_operator, JoinOperator::CrossJoin(_)) => {
                left.extend(right);
                Ok(Relation { plan: sides.join(None), namespace: left })
            }
            JoinConstraint::None => Err(Error::new(SqlState::SYNTAX_ERROR, "JOIN needs an ON or USING clause")),
        }
    }

    /// Binds the right side of a join, with the left side in sight of its LATERAL subqueries.
    fn sides(
        &mut self,
        kind: Kind,
        left: Relation,
        right: impl FnOnce(&mut Self) -> Result<Relation>,
    ) -> Result<(Sides, Namespace, Namespace)> {
        self.count_join()?;
        let level = self.level();
        let before = (level.namespace.tables.len(), level.namespace.columns.len(), level.references.len());
        level.namespace.extend(left.namespace);
        let self_references = self.ctes.self_references.len();
        let mut right = right(self)?;
        let level = self.level();
        let (tables, columns) =
            (level.namespace.tables.split_off(before.0), level.namespace.columns.split_off(before.1));
        let mut names = Namespace { tables, columns };
        let referenced = &level.references[before.2..];
        let lateral = !referenced.is_empty() && names.ids().iter().any(|id| referenced.contains(id));
        if lateral && matches!(kind, Kind::Right | Kind::Full) {
            return Err(Error::new(SqlState::INVALID_COLUMN_REFERENCE, "invalid reference to FROM-clause entry")
                .detail("The combining JOIN type must be INNER or LEFT for a LATERAL reference."));
        }
        check_table_names(&names, &right.namespace)?;
        if matches!(kind, Kind::Left | Kind::Full) {
            self.forbid_recursion(self_references, "an outer join")?;
            right.namespace.may_be_missing(&right.plan);
        }
        if matches!(kind, Kind::Right | Kind::Full) {
            names.may_be_missing(&left.plan);
        }
        Ok((Sides { kind, left: left.plan, right: right.plan, lateral }, names, right.namespace))
    }

    fn join_on(
        &mut self,
        mut sides: Sides,
        mut names: Namespace,
        right: Namespace,
        on: &'a ast::Expr,
    ) -> Result<Relation> {
        let (mut left_columns, mut right_columns) = (names.ids(), right.ids());
        names.extend(right);
        let level = self.level();
        let earlier_items = std::mem::replace(&mut level.namespace, names);
        level.clause = Clause::Input("JOIN conditions");
        let condition = self.condition("JOIN/ON", on)?;
        let namespace = std::mem::replace(&mut self.level().namespace, earlier_items);

        left_columns.extend(self.witnesses_in(&sides.left));
        right_columns.extend(self.witnesses_in(&sides.right));
        let mut for_pairs = Vec::new();
        for mut attachment in self.take_attachments() {
            let (side, columns) = match (attachment.reads_any(&left_columns), attachment.reads_any(&right_columns)) {
                (false, _) if for_pairs.is_empty() => (&mut sides.right, &mut right_columns),
                (true, false) if for_pairs.is_empty() => (&mut sides.left, &mut left_columns),
                _ => {
                    for_pairs.push(attachment);
                    continue;
                }
            };
            columns.extend(attachment.provided());
            *side = attach(Arc::clone(side), vec![attachment]);
        }
        // A subquery that needs pairs of rows takes the whole condition to where pairs exist.
        let plan = match sides.kind {
            _ if for_pairs.is_empty() => sides.join(Some(&condition)),
            Kind::Inner => filter(attach(sides.join(None), for_pairs), &condition),
            Kind::Left => {
                let right = filter(attach(sides.right, for_pairs), &condition);
                Sides { right, lateral: true, ..sides }.join(None)
            }
            Kind::Right => {
                let right = filter(attach(sides.left, for_pairs), &condition);
                Sides { kind: Kind::Left, left: sides.right, right, lateral: true }.join(None)
            }
            Kind::Full => return Err(self.unsupported("a subquery that refers to both sides of a FULL JOIN", on)),
        };
        Ok(Relation { plan, namespace })
    }

    /// The position of each USING column on the left and on the right.
    fn using_pairs(&self, using: &[ObjectName], left: &Namespace, right: &Namespace) -> Result<Vec<(usize, usize)>> {
        let mut pairs = Vec::with_capacity(using.len());
        for name in using {
            let [name] = names::parts(name)[..] else {
                return Err(self.error(SqlState::SYNTAX_ERROR, "a column in USING cannot be qualified", name));
            };
            let pair = (using_column(name, left, "left")?, using_column(name, right, "right")?);
            if pairs.contains(&pair) {
                let message = format!("column name \"{}\" appears more than once in USING clause", name.value);
                return Err(Error::new(SqlState::DUPLICATE_COLUMN, message));
            }
            pairs.push(pair);
        }
        Ok(pairs)
    }

    /// Each pair of columns is merged into one, and these come first.
    fn join_using(
        &mut self,
        sides: Sides,
        mut left: Namespace,
        right: Namespace,
        pairs: &[(usize, usize)],
        alias: Option<&Ident>,
    ) -> Result<Relation> {
        let (mut equalities, mut merged) = (Vec::new(), Vec::new());
        for &(l, r) in pairs {
            let both = [Expr::column(&left.columns[l].column), Expr::column(&right.columns[r].column)];
            equalities.push(self.compare(CompareOp::Eq, both[0].clone(), both[1].clone())?);
            let (ty, mut unified) = self.unify("JOIN/USING", both.to_vec())?;
            let value = match sides.kind {
                // The two are equal, but may print differently. PostgreSQL shows the one that needs no cast.
                Kind::Inner if both[0].ty.oid() != ty.oid() && both[1].ty.oid() == ty.oid() => unified.swap_remove(1),
                Kind::Inner | Kind::Left => unified.swap_remove(0),
                Kind::Right => unified.swap_remove(1),
                Kind::Full => Expr::new(ExprKind::Coalesce, unified, ty),
            };
            merged.push((left.columns[l].name.clone(), value));
        }
        let Table { plan, columns } = self.compute(sides.join(Some(&Expr::and(equalities))), merged.clone());
        let definitions = columns.iter().zip(merged).map(|((_, column), (_, value))| (column.id, value));
        self.level().grouping.merged.extend(definitions.filter(|(_, value)| value.as_column().is_none()));
        let mut namespace = Namespace::new(alias.map(|alias| alias.value.as_str()), columns);
        for (column, &(l, _)) in namespace.columns.iter_mut().zip(pairs) {
            column.table.clone_from(&left.columns[l].table);
        }
        let unmerged = |columns: Vec<NamedColumn>, side: fn(&(usize, usize)) -> usize| {
            let kept =
                columns.into_iter().enumerate().filter(move |(index, _)| pairs.iter().all(|p| side(p) != *index));
            kept.map(|(_, column)| column)
        };
        left.columns = unmerged(left.columns, |pair| pair.0).chain(unmerged(right.columns, |pair| pair.1)).collect();
        left.tables.extend(right.tables);
        check_table_names(&namespace, &left)?;
        namespace.extend(left);
        Ok(Relation { plan, namespace })
    }
}

fn using_column(name: &Ident, namespace: &Namespace, side: &str) -> Result<usize> {
    match positions(name, namespace.columns.iter().map(|column| column.name.as_str()))[..] {
        [position] => Ok(position),
        [] => {
            let message = format!("column \"{}\" specified in USING clause does not exist in {side} table", name.value);
            Err(Error::new(SqlState::UNDEFINED_COLUMN, message))
        }
        _ => {
            let message = format!("common column name \"{}\" appears more than once in {side} table", name.value);
            Err(Error::new(SqlState::AMBIGUOUS_COLUMN, message))
        }
    }
}

/// Two items may share a name only if they are tables of different schemas.
pub(super) fn check_table_names(left: &Namespace, right: &Namespace) -> Result<()> {
    for table in &right.tables {
        let distinguishable =
            |schema: &Option<String>| schema.is_some() && table.schema.is_some() && *schema != table.schema;
        if left.tables.iter().any(|other| other.name == table.name && !distinguishable(&other.schema)) {
            let message = format!("table name \"{}\" specified more than once", table.name);
            return Err(Error::new(SqlState::DUPLICATE_ALIAS, message));
        }
    }
    Ok(())
}
