//! A region of joins as relations and the conditions between them, and which of its parts may be joined.
//!
//! The inputs of inner joins can be joined in any order. The right side of any other join is *attached*: it stays whole,
//! and joins, as a right side and on its own conjuncts, with any part that has the relations that those conjuncts read.

use rustc_hash::FxHashMap;
use tarn_expr::{ColumnId, CompareOp, Expr, ExprKind};

use super::tree::Tree;
use crate::logical::{JoinKind, Plan};
use crate::optimize::estimate::Key;
use crate::optimize::properties::{is_pinned, node_may_raise};
use crate::optimize::scalar::equal_columns;

/// A set of relations, a bit for each.
pub(super) type Relations = u128;

pub(super) struct Graph<'a> {
    pub relations: Vec<Relation<'a>>,
    pub may_swap_sides: bool,
    pub may_filter: bool,
    /// Whether joins may search by their inequalities.
    pub may_search: bool,
    owners: FxHashMap<ColumnId, Relations>,
    /// Sets of columns that are all equal, so that any two of their relations can be joined.
    classes: Vec<Class<'a>>,
    /// The other conjuncts of inner joins and filters, in the order in which they were written.
    predicates: Vec<Predicate<'a>>,
    /// The sets that the plan joined before it was reordered.
    written: Vec<Relations>,
}

pub(super) struct Relation<'a> {
    pub plan: &'a Plan,
    attachment: Option<Attachment<'a>>,
}

struct Attachment<'a> {
    kind: &'a JoinKind,
    conjuncts: &'a [Expr],
    requires: Relations,
}

struct Class<'a> {
    /// At most one column of each relation.
    members: Vec<(Relations, &'a Expr)>,
    relations: Relations,
}

struct Predicate<'a> {
    expr: &'a Expr,
    requires: Relations,
}

/// How two parts are joined.
pub(super) struct Step<'a> {
    pub kind: &'a JoinKind,
    pub keys: Vec<Key<'a>>,
    pub residual: Vec<&'a Expr>,
    /// Those of the residual that order one side against the other.
    pub inequalities: Vec<Key<'a>>,
    /// Conjuncts for the rows that come out.
    pub after: Vec<&'a Expr>,
    /// Whether this is a mark join whose test serves as its only key.
    pub is_test_the_key: bool,
}

impl Step<'_> {
    pub fn is_cross_product(&self) -> bool {
        *self.kind == JoinKind::Inner && self.keys.is_empty() && self.residual.is_empty()
    }
}

/// Whether a node's work may be done at another place in a region. A volatile conjunct must see each row once.
pub(super) fn is_movable(plan: &Plan) -> bool {
    let is_join_or_filter = match plan {
        Plan::Join { kind, .. } => *kind != JoinKind::Full,
        Plan::Filter { input, .. } => is_movable(input),
        _ => false,
    };
    is_join_or_filter && !plan.exprs().into_iter().any(Expr::is_volatile)
}

impl<'a> Graph<'a> {
    /// The region that starts at `plan`. Unless it may be reordered, that is one join.
    pub fn new(plan: &'a Plan, may_reorder: bool) -> Self {
        let mut graph = Self {
            relations: Vec::new(),
            may_swap_sides: true,
            may_filter: true,
            may_search: true,
            owners: FxHashMap::default(),
            classes: Vec::new(),
            predicates: Vec::new(),
            written: Vec::new(),
        };
        let mut spare = if may_reorder && is_movable(plan) { Relations::BITS as usize - 2 } else { 0 };
        graph.open(plan, &mut spare);
        graph
    }

    /// Adds the parts of a join, or of a filter above one. There is room for `spare` more joins.
    fn open(&mut self, plan: &'a Plan, spare: &mut usize) -> Relations {
        let (scope, conjuncts): (Relations, &[Expr]) = match plan {
            Plan::Filter { input, conjuncts } => (self.open(input, spare), conjuncts),
            Plan::Join { kind: JoinKind::Inner, left, right, conjuncts, .. } => {
                (self.add(left, spare) | self.add(right, spare), conjuncts)
            }
            Plan::Join { kind, left, right, conjuncts, .. } => {
                let left = self.add(left, spare);
                let read = plan.exprs().into_iter().fold(0, |read, expr| read | self.read_by(expr));
                let requires = if read == 0 || node_may_raise(plan) { left } else { read };
                let right = self.add_relation(right, Some(Attachment { kind, conjuncts, requires }));
                self.owners.extend(plan.defined().into_iter().map(|mark| (mark.id, right)));
                (left | right, &[])
            }
            _ => unreachable!("only joins and filters are movable"),
        };
        conjuncts.iter().for_each(|conjunct| self.add_conjunct(conjunct, scope));
        self.written.push(scope);
        scope
    }

    fn add(&mut self, plan: &'a Plan, spare: &mut usize) -> Relations {
        if *spare == 0 || !is_movable(plan) {
            return self.add_relation(plan, None);
        }
        *spare -= 1;
        self.open(plan, spare)
    }

    fn add_relation(&mut self, plan: &'a Plan, attachment: Option<Attachment<'a>>) -> Relations {
        let relation = 1 << self.relations.len();
        self.owners.extend(plan.columns().into_iter().map(|column| (column.id, relation)));
        self.relations.push(Relation { plan, attachment });
        relation
    }

    /// Adds a conjunct that was written above the relations in `scope`.
    fn add_conjunct(&mut self, expr: &'a Expr, scope: Relations) {
        let read = self.read_by(expr);
        let attached = members(read).filter_map(|relation| self.attachment(relation));
        let prerequisites = attached.fold(0, |all, attachment| all | attachment.requires);
        if prerequisites == 0 && read.count_ones() == 2 && equal_columns(expr).is_some() && self.equate(&expr.args) {
            return;
        }
        let requires = read | prerequisites;
        let is_equality = expr.kind == ExprKind::Compare(CompareOp::Eq);
        let waits = requires.count_ones() < 2 || (is_pinned(expr) && !is_equality);
        self.predicates.push(Predicate { expr, requires: if waits { scope } else { requires } });
    }

    /// Puts two columns in one class, unless that would have two columns of one relation.
    fn equate(&mut self, columns: &'a [Expr]) -> bool {
        let [a, b] = [&columns[0], &columns[1]].map(|column| {
            self.class_of(column).unwrap_or_else(|| {
                let relation = self.read_by(column);
                self.classes.push(Class { members: vec![(relation, column)], relations: relation });
                self.classes.len() - 1
            })
        });
        if a != b && self.classes[a].relations & self.classes[b].relations == 0 {
            let Class { members, relations } = self.classes.remove(a.max(b));
            self.classes[a.min(b)].members.extend(members);
            self.classes[a.min(b)].relations |= relations;
            return true;
        }
        a == b
    }

    pub fn class_of(&self, column: &Expr) -> Option<usize> {
        self.classes.iter().position(|class| class.members.iter().any(|(_, member)| *member == column))
    }

    /// The columns that are equal to `column`, itself included, each with its relation.
    pub fn equals_of(&self, column: &'a Expr) -> Vec<(Relations, &'a Expr)> {
        self.class_of(column).map_or(vec![(self.read_by(column), column)], |class| self.classes[class].members.clone())
    }

    /// The attached relations that are joined on one of these columns, so that a filter on it narrows them too.
    pub fn attached_to(&self, columns: &[(Relations, &Expr)]) -> Relations {
        let is_on_them =
            |it: &Expr| equal_columns(it).is_some() && columns.iter().any(|(_, column)| it.args.contains(column));
        let attachments =
            self.relations.iter().enumerate().filter_map(|(index, it)| Some((index, it.attachment.as_ref()?)));
        attachments.filter(|(_, it)| it.conjuncts.iter().any(is_on_them)).fold(0, |all, (index, _)| all | 1 << index)
    }

    fn read_by(&self, expr: &Expr) -> Relations {
        expr.columns().filter_map(|id| self.owners.get(&id)).fold(0, |read, owner| read | owner)
    }

    /// The attachment of a part that is just one attached relation.
    fn attachment(&self, part: Relations) -> Option<&Attachment<'a>> {
        self.relations[part.trailing_zeros() as usize].attachment.as_ref().filter(|_| part.is_power_of_two())
    }

    pub fn was_written(&self, relations: Relations) -> bool {
        self.written.contains(&relations)
    }

    /// The columns that the region's own conditions read.
    pub fn columns_read(&self) -> impl Iterator<Item = ColumnId> {
        let attachments = self.relations.iter().filter_map(|relation| relation.attachment.as_ref());
        let attached = attachments.flat_map(|attachment| attachment.conjuncts.iter().chain(attachment.kind.test()));
        let equal = self.classes.iter().flat_map(|class| &class.members).map(|(_, column)| *column);
        attached.chain(equal).chain(self.predicates.iter().map(|predicate| predicate.expr)).flat_map(Expr::columns)
    }

    /// How to join two disjoint parts, with `left` as the left side, if that is legal.
    pub fn step(&self, left: &Tree, right: &Tree) -> Option<Step<'a>> {
        let attachment = self.attachment(right.relations);
        let is_ready = attachment.is_none_or(|attachment| contains(left.relations, attachment.requires));
        if !is_ready || self.attachment(left.relations).is_some() {
            return None;
        }
        let due = self.predicates.iter().filter(|Predicate { requires, .. }| {
            contains(left.relations | right.relations, *requires)
                && !contains(left.relations, *requires)
                && !contains(right.relations, *requires)
        });
        let due: Vec<&Expr> = due.map(|predicate| predicate.expr).collect();
        let (kind, mut keys, on, after) = match attachment {
            Some(Attachment { kind, conjuncts, .. }) => (*kind, Vec::new(), conjuncts.iter().collect(), due),
            None => (&JoinKind::Inner, self.class_keys(left, right), due, Vec::new()),
        };
        let test = kind.test().filter(|test| on.is_empty() && test.kind == ExprKind::Compare(CompareOp::Eq));
        let test_key = test.and_then(|test| self.key(test, left.relations, right.relations));
        keys.extend(test_key);
        let (mut residual, mut inequalities) = (Vec::new(), Vec::new());
        for conjunct in on {
            match self.key(conjunct, left.relations, right.relations) {
                Some(key @ Key { op: CompareOp::Eq | CompareOp::NotDistinct, .. }) => keys.push(key),
                inequality => {
                    residual.push(conjunct);
                    inequalities.extend(inequality.filter(|_| self.may_search));
                }
            }
        }
        Some(Step { kind, keys, residual, inequalities, after, is_test_the_key: test_key.is_some() })
    }

    /// Reads a conjunct as an equality or an ordering between the two sides.
    fn key(&self, conjunct: &'a Expr, left: Relations, right: Relations) -> Option<Key<'a>> {
        let ExprKind::Compare(op) = conjunct.kind else { return None };
        let (a, b) = (&conjunct.args[0], &conjunct.args[1]);
        let belongs = |expr, side| self.read_by(expr) != 0 && contains(side, self.read_by(expr));
        let ways = [Key { left: a, op, right: b }, Key { left: b, op: op.flip(), right: a }];
        let key = ways.into_iter().find(|key| belongs(key.left, left) && belongs(key.right, right))?;
        (!matches!(op, CompareOp::NotEq | CompareOp::Distinct) && !conjunct.is_volatile()).then_some(key)
    }

    /// A key for each class that has columns on both sides.
    fn class_keys(&self, left: &Tree, right: &Tree) -> Vec<Key<'a>> {
        let is_crossing =
            |class: &&Class| class.relations & left.relations != 0 && class.relations & right.relations != 0;
        let crossing: Vec<&Class<'a>> = self.classes.iter().filter(is_crossing).collect();
        // Columns of one relation are preferred, so that a key of several columns is estimated as one.
        let representative = |class: &Class<'a>, side: &Tree| {
            let rank = |&(relation, column): &(Relations, &Expr)| {
                let lacks = crossing.iter().filter(|class| class.relations & relation == 0).count();
                (lacks, side.estimate.distribution(column).distinct as u64)
            };
            let present = class.members.iter().copied().filter(|(relation, _)| relation & side.relations != 0);
            present.min_by_key(rank).map(|(_, column)| column)
        };
        let key = |class: &&Class<'a>| {
            Some(Key { left: representative(class, left)?, op: CompareOp::Eq, right: representative(class, right)? })
        };
        crossing.iter().filter_map(key).collect()
    }
}

fn contains(set: Relations, subset: Relations) -> bool {
    subset & !set == 0
}

/// Each relation of a set, as a set of its own.
fn members(set: Relations) -> impl Iterator<Item = Relations> {
    (0..Relations::BITS - set.leading_zeros()).map(|index| 1 << index).filter(move |relation| set & relation != 0)
}
