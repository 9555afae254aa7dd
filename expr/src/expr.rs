//! The expression tree.

use std::fmt;
use std::sync::Arc;

use tarn_types::interrupt::checkpoint;
use tarn_types::{Type, Value};

use crate::{ScalarFunction, Volatility};

/// Names a column throughout a plan, wherever it stands in a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ColumnId(pub u32);

impl fmt::Display for ColumnId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", self.0)
    }
}

/// A column that a plan node produces.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Column {
    pub id: ColumnId,
    pub ty: Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CompareOp {
    Eq,
    NotEq,
    Less,
    LessEq,
    Greater,
    GreaterEq,
    /// `IS DISTINCT FROM`, which is never NULL.
    Distinct,
    /// `IS NOT DISTINCT FROM`, which is never NULL.
    NotDistinct,
}

impl CompareOp {
    /// The operator that gives the same result with its sides exchanged.
    pub fn flip(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::LessEq => Self::GreaterEq,
            Self::Greater => Self::Less,
            Self::GreaterEq => Self::LessEq,
            symmetric => symmetric,
        }
    }

    /// The operator that gives the opposite result.
    pub fn negate(self) -> Self {
        match self {
            Self::Eq => Self::NotEq,
            Self::NotEq => Self::Eq,
            Self::Less => Self::GreaterEq,
            Self::LessEq => Self::Greater,
            Self::Greater => Self::LessEq,
            Self::GreaterEq => Self::Less,
            Self::Distinct => Self::NotDistinct,
            Self::NotDistinct => Self::Distinct,
        }
    }

    /// Whether a NULL on either side makes the result NULL.
    pub fn is_strict(self) -> bool {
        !matches!(self, Self::Distinct | Self::NotDistinct)
    }

    pub fn symbol(self) -> &'static str {
        match self {
            Self::Eq => "=",
            Self::NotEq => "<>",
            Self::Less => "<",
            Self::LessEq => "<=",
            Self::Greater => ">",
            Self::GreaterEq => ">=",
            Self::Distinct => "IS DISTINCT FROM",
            Self::NotDistinct => "IS NOT DISTINCT FROM",
        }
    }
}

/// What an [`Expr`] does with its arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ExprKind {
    Column(ColumnId),
    Literal(Value),
    /// `$n`, counted from 0, in a statement that is only being described. It never reaches the evaluator.
    Parameter(usize),
    Call(&'static ScalarFunction),
    /// Two arguments of one type, apart from modifiers that do not change what a value means, such as a precision.
    Compare(CompareOp),
    And,
    Or,
    Not,
    IsNull,
    /// Whether the one argument equals any of these values of its type, in three-valued logic.
    InList(Arc<[Value]>),
    /// Conditions and results in turn, then the result for when no condition holds.
    Case,
    Coalesce,
}

/// A typed expression. Cloning shares the subtrees.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expr {
    pub kind: ExprKind,
    pub args: Arc<[Expr]>,
    pub ty: Type,
}

impl Expr {
    pub fn new(kind: ExprKind, args: impl Into<Arc<[Self]>>, ty: Type) -> Self {
        Self { kind, args: args.into(), ty }
    }

    fn leaf(kind: ExprKind, ty: Type) -> Self {
        Self { kind, args: Arc::default(), ty }
    }

    pub fn column(column: &Column) -> Self {
        Self::leaf(ExprKind::Column(column.id), column.ty.clone())
    }

    pub fn literal(value: Value, ty: Type) -> Self {
        Self::leaf(ExprKind::Literal(value), ty)
    }

    pub fn boolean(value: bool) -> Self {
        Self::literal(Value::Bool(value), Type::Bool)
    }

    pub fn compare(op: CompareOp, left: Self, right: Self) -> Self {
        Self::new(ExprKind::Compare(op), [left, right], Type::Bool)
    }

    /// The conjunction of any number of terms, flattened.
    pub fn and(terms: impl IntoIterator<Item = Self>) -> Self {
        Self::connect(ExprKind::And, terms, true)
    }

    /// The disjunction of any number of terms, flattened.
    pub fn or(terms: impl IntoIterator<Item = Self>) -> Self {
        Self::connect(ExprKind::Or, terms, false)
    }

    fn connect(kind: ExprKind, terms: impl IntoIterator<Item = Self>, identity: bool) -> Self {
        let mut flat = Vec::new();
        for term in terms {
            if term.kind == kind { flat.extend_from_slice(&term.args) } else { flat.push(term) }
        }
        if flat.len() > 1 { Self::new(kind, flat, Type::Bool) } else { flat.pop().unwrap_or(Self::boolean(identity)) }
    }

    pub fn negated(self) -> Self {
        Self::new(ExprKind::Not, [self], Type::Bool)
    }

    pub fn null_test(self) -> Self {
        Self::new(ExprKind::IsNull, [self], Type::Bool)
    }

    pub fn as_column(&self) -> Option<ColumnId> {
        if let ExprKind::Column(id) = self.kind { Some(id) } else { None }
    }

    pub fn as_literal(&self) -> Option<&Value> {
        if let ExprKind::Literal(value) = &self.kind { Some(value) } else { None }
    }

    /// The terms of an AND, or the expression itself.
    pub fn conjuncts(&self) -> &[Self] {
        if self.kind == ExprKind::And { &self.args } else { std::slice::from_ref(self) }
    }

    /// The expression and all below it, parents first.
    pub fn walk(&self) -> impl Iterator<Item = &Self> {
        // Nearly every loop of the planner comes through here.
        checkpoint();
        // A leaf, which most expressions are, needs no stack.
        let (mut upcoming, mut pending) = (Some(self), Vec::new());
        std::iter::from_fn(move || {
            let next = upcoming.take().or_else(|| pending.pop())?;
            if let Some((first, others)) = next.args.split_first() {
                upcoming = Some(first);
                pending.extend(others.iter().rev());
            }
            Some(next)
        })
    }

    /// Every column reference, repeats included.
    pub fn columns(&self) -> impl Iterator<Item = ColumnId> {
        self.walk().filter_map(Self::as_column)
    }

    /// Replaces each subtree for which `replace` gives a replacement, outermost first.
    pub fn replace(&self, replace: &mut dyn FnMut(&Self) -> Option<Self>) -> Self {
        replace(self).unwrap_or_else(|| match self.args.is_empty() {
            true => self.clone(),
            false => self.with_args(self.args.iter().map(|arg| arg.replace(replace))),
        })
    }

    pub fn with_args(&self, args: impl IntoIterator<Item = Self>) -> Self {
        checkpoint();
        Self { kind: self.kind.clone(), args: args.into_iter().collect(), ty: self.ty.clone() }
    }

    fn functions(&self) -> impl Iterator<Item = &'static ScalarFunction> {
        self.walk().filter_map(|expr| if let ExprKind::Call(function) = expr.kind { Some(function) } else { None })
    }

    /// Whether some row could make the expression raise an error.
    pub fn can_fail(&self) -> bool {
        self.functions().any(|function| function.can_fail)
    }

    /// Whether two evaluations of the same row may differ.
    pub fn is_volatile(&self) -> bool {
        self.functions().any(|function| function.volatility == Volatility::Volatile)
    }
}
