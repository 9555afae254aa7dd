//! Scalar functions as the planner and evaluator see them, and the trait through which the binder finds them.

use std::fmt;
use std::hash::{Hash, Hasher};

use tarn_types::{Flat, Result, Type};

use crate::{AggregateCall, CompareOp, Context, Expr, TableCall, WindowCall};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Volatility {
    Immutable,
    /// Depends on the [`Context`], so it is constant within a statement.
    Stable,
    Volatile,
}

/// How a call is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Function,
    Operator,
    Cast,
}

/// The loop of one call site, on one thread.
pub trait Kernel: Send {
    /// Computes `len` rows. Each argument has `len` rows.
    ///
    /// A strict function's kernel ignores validity masks. If any of its arguments is stored as bytes, it is never given
    /// a NULL. Otherwise it may be given the arbitrary slots of NULLs or of inactive rows, and if it then fails, it is
    /// called again without them.
    fn call(&mut self, args: &[Flat], len: usize) -> Result<Flat>;

    /// What it takes in place of the call's arguments, if it does some of their work itself.
    fn arguments(&self) -> Option<&[Expr]> {
        None
    }
}

impl<F: FnMut(&[Flat], usize) -> Result<Flat> + Send> Kernel for F {
    fn call(&mut self, args: &[Flat], len: usize) -> Result<Flat> {
        self(args, len)
    }
}

/// One overload of a scalar function, operator or cast. Each is a `static`, and is identified by its address.
pub struct ScalarFunction {
    pub name: &'static str,
    pub syntax: Syntax,
    pub volatility: Volatility,
    /// Whether a NULL argument makes the result NULL without a call.
    pub strict: bool,
    pub can_fail: bool,
    /// Makes the kernel for a call, whose types and literal arguments it may specialize on. An error is raised only
    /// once a row reaches the call.
    pub kernel: fn(call: &Expr, context: &Context) -> Result<Box<dyn Kernel>>,
}

/// Gives a registered function the identity of its `static`.
macro_rules! identified_by_address {
    ($function:ty) => {
        impl PartialEq for $function {
            fn eq(&self, other: &Self) -> bool {
                std::ptr::eq(self, other)
            }
        }

        impl Eq for $function {}

        impl Hash for $function {
            fn hash<H: Hasher>(&self, state: &mut H) {
                self.name.hash(state);
            }
        }

        impl fmt::Debug for $function {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self.name)
            }
        }
    };
}

identified_by_address!(ScalarFunction);
identified_by_address!(crate::AggregateFunction);
identified_by_address!(crate::TableFunction);
identified_by_address!(crate::WindowFunction);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionKind {
    Scalar,
    Aggregate,
    /// Needs OVER. An aggregate that needs WITHIN GROUP may have the same name.
    Window,
    /// Set-returning.
    Table,
}

/// Where a cast is asked for, from the strictest place to the most lenient.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coercion {
    Implicit,
    Assignment,
    Explicit,
}

/// PostgreSQL's rules for types: which overload a call means, and which casts its arguments need.
///
/// Arguments of [`Type::Unknown`] take the type that their context gives them: a quoted literal is parsed, and a
/// parameter keeps its node and changes its type.
pub trait Functions: Send + Sync {
    fn kind(&self, name: &str) -> Option<FunctionKind>;

    fn scalar(&self, name: &str, args: Vec<Expr>, context: &Context) -> Result<Expr>;

    /// As [`Self::scalar`], where the last argument is written `VARIADIC`: an array that stands for its elements.
    fn spread(&self, name: &str, args: Vec<Expr>, context: &Context) -> Result<Expr>;

    /// A prefix or infix operator other than a comparison, by PostgreSQL's symbol for it: `~~` for LIKE.
    fn operator(&self, symbol: &str, args: Vec<Expr>, context: &Context) -> Result<Expr>;

    fn compare(&self, op: CompareOp, left: Expr, right: Expr, context: &Context) -> Result<Expr>;

    /// An aggregate with no DISTINCT, FILTER or ORDER BY. `count(*)` is `count` with no arguments. The
    /// expressions of WITHIN GROUP follow the direct arguments.
    fn aggregate(&self, name: &str, args: Vec<Expr>, context: &Context) -> Result<AggregateCall>;

    /// A window function or an aggregate, with the default frame.
    fn window(&self, name: &str, args: Vec<Expr>, context: &Context) -> Result<WindowCall>;

    fn table(&self, name: &str, args: Vec<Expr>, context: &Context) -> Result<TableCall>;

    fn cast(&self, expr: Expr, to: &Type, coercion: Coercion, context: &Context) -> Result<Expr>;

    /// Puts the arguments of a call in the order of its parameters, where the last of them have these `names`.
    fn arrange(&self, name: &str, args: &[Expr], names: &[&str]) -> Result<Vec<Expr>>;

    /// The type that the branches of a `construct`, such as CASE or UNION, are all cast to.
    fn common_type(&self, construct: &str, exprs: &[Expr]) -> Result<Type>;
}
