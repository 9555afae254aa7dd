//! What a declaration expands to: its entry in the registry, and the parts of its loop.

mod arguments;
pub mod sql;

use tarn_expr::{AggregateFunction, Coercion, Context, Expr, ExprKind, Kernel, ScalarFunction, Syntax, Volatility};
use tarn_types::{Flat, Result, Type};

pub use arguments::{Prepared, Variadic};

/// The type of a parameter or a result.
#[derive(Clone, Debug, PartialEq)]
pub enum Formal {
    /// A type without modifiers.
    Exact(Type),
    /// Any type, unrelated to the other parameters.
    Any,
    /// A member of the family whose arguments must all have the same element type.
    Same(Shape),
    /// A member of the family whose arguments are cast to a common element type.
    Compatible(Shape),
}

/// How a polymorphic type is related to the element type of its family.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Element,
    NonArray,
    Array,
}

/// One Rust function, and the SQL overloads that it implements.
pub struct Declaration {
    pub overloads: &'static [Overload],
    pub module: &'static str,
    pub doc: &'static str,
    /// What to select, and the text of its result.
    pub examples: &'static [(&'static str, &'static str)],
}

inventory::collect!(Declaration);

pub struct Overload {
    pub params: &'static [Formal],
    /// Whether the last parameter stands for one or more arguments.
    pub variadic: bool,
    pub returns: Formal,
    pub body: Body,
}

/// May replace a call with one that suits its arguments better. It sees a `numeric` as a decimal wherever it can.
pub type Specialize = fn(call: &Expr, context: &Context) -> Result<Option<Expr>>;

pub enum Body {
    Scalar {
        function: ScalarFunction,
        specialize: Option<Specialize>,
    },
    Cast {
        function: ScalarFunction,
        /// The strictest place that allows it.
        coercion: Coercion,
    },
    Aggregate {
        function: AggregateFunction,
        /// If present, the accumulator takes a decimal as it is, and this chooses the form of a `numeric` result from
        /// the type of an integer or decimal argument.
        specialize: Option<fn(argument: &Type) -> Type>,
    },
}

impl Overload {
    pub fn name(&self) -> &'static str {
        match &self.body {
            Body::Scalar { function, .. } | Body::Cast { function, .. } => function.name,
            Body::Aggregate { function, .. } => function.name,
        }
    }

    pub fn accepts(&self, arguments: usize) -> bool {
        arguments == self.params.len() || (self.variadic && arguments > self.params.len())
    }

    /// The parameter that takes the argument at `position`.
    pub fn param(&self, position: usize) -> &'static Formal {
        &self.params[position.min(self.params.len() - 1)]
    }
}

pub type MakeKernel = fn(&Expr, &Context) -> Result<Box<dyn Kernel>>;

/// A strict, immutable function that has no signature, since only a [`Specialize`] or a cast chooses it.
pub const fn specialized(name: &'static str, syntax: Syntax, can_fail: bool, kernel: MakeKernel) -> ScalarFunction {
    ScalarFunction { name, syntax, volatility: Volatility::Immutable, strict: true, can_fail, kernel }
}

pub fn call(function: &'static ScalarFunction, args: impl IntoIterator<Item = Expr>, ty: Type) -> Expr {
    Expr { kind: ExprKind::Call(function), args: args.into_iter().collect(), ty }
}

pub fn boxed(kernel: impl FnMut(&[Flat], usize) -> Result<Flat> + Send + 'static) -> Result<Box<dyn Kernel>> {
    Ok(Box::new(kernel))
}
