//! What a declaration expands to: its entry in the registry, and the parts of its loop.

mod arguments;
mod rows;
pub mod sql;

use tarn_expr::{
    AggregateFunction, Coercion, Context, Expr, ExprKind, Kernel, ScalarFunction, Syntax, TableFunction, Volatility,
    WindowFunction,
};
use tarn_types::{Field, Flat, Result, Type};

pub use arguments::{Datum, List, Nullable, Prepared, Variadic};
pub use rows::{Rows, buffered};

/// The type of a parameter or a result.
#[derive(Clone, Debug, PartialEq)]
pub enum Formal {
    /// A type without modifiers.
    Exact(Type),
    /// An array of a type without modifiers, which a constant cannot hold as [`Self::Exact`].
    ArrayOf(Type),
    /// Any type, unrelated to the other parameters.
    Any,
    /// A member of the family whose arguments must all have the same element type.
    Same(Shape),
    /// A member of the family whose arguments are cast to a common element type.
    Compatible(Shape),
}

impl Formal {
    /// The type, unless it is polymorphic.
    pub fn exact(&self) -> Option<Type> {
        match self {
            Self::Exact(ty) => Some(ty.clone()),
            Self::ArrayOf(element) => Some(Type::Array(element.clone().into())),
            Self::Any | Self::Same(_) | Self::Compatible(_) => None,
        }
    }
}

/// How a polymorphic type is related to the element type of its family.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Element,
    NonArray,
    Record,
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

/// The columns that a set-returning function gives for these arguments.
pub type Fields = fn(args: &[Expr]) -> Vec<Field>;

pub enum Body {
    Scalar {
        function: ScalarFunction,
        specialize: Option<Specialize>,
        /// The form of a variadic function that takes an array in place of its elements.
        spread: Option<&'static ScalarFunction>,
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
    Window {
        function: WindowFunction,
    },
    Table {
        function: TableFunction,
        /// The columns, if they are not just one of the declared type.
        fields: Option<Fields>,
    },
}

impl Overload {
    pub fn name(&self) -> &'static str {
        match &self.body {
            Body::Scalar { function, .. } | Body::Cast { function, .. } => function.name,
            Body::Aggregate { function, .. } => function.name,
            Body::Window { function } => function.name,
            Body::Table { function, .. } => function.name,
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

/// The kernel of a declaration whose [`Specialize`] replaces every call.
pub fn never_run(call: &Expr) -> Result<Box<dyn Kernel>> {
    Err(tarn_types::Error::internal(format!("{call:?} was not specialized")))
}

pub fn boxed(kernel: impl FnMut(&[Flat], usize) -> Result<Flat> + Send + 'static) -> Result<Box<dyn Kernel>> {
    Ok(Box::new(kernel))
}

#[cfg(test)]
mod tests {
    use tarn_expr::{Column, ColumnId};
    use tarn_types::{Physical, Value};

    use super::*;

    const TYPES: [Type; 16] = [
        Type::Bool,
        Type::Int2,
        Type::Int4,
        Type::Int8,
        Type::Float4,
        Type::Float8,
        Type::Decimal { precision: 4, scale: 2 },
        Type::Decimal { precision: 20, scale: 0 },
        Type::Decimal { precision: 38, scale: 5 },
        Type::Date,
        Type::Time,
        Type::TimeTz,
        Type::Timestamp,
        Type::TimestampTz,
        Type::Interval,
        Type::Text,
    ];

    fn extremes(physical: Physical) -> Vec<Value> {
        match physical {
            Physical::Bool => vec![Value::Bool(true)],
            Physical::I32 => [i32::MIN, i32::MIN + 1, -1, 0, 1, i32::MAX - 1, i32::MAX].map(Value::I32).into(),
            Physical::I64 => [i64::MIN, i64::MIN + 1, -1, 0, i64::MAX - 1, i64::MAX].map(Value::I64).into(),
            Physical::I128 => [i128::MIN, i64::MIN.into(), 1 << 63, -1, 0, i128::MAX].map(Value::I128).into(),
            Physical::F64 => [f64::MIN, f64::NAN, f64::INFINITY, 0.0, f64::MIN_POSITIVE].map(Value::F64).into(),
            Physical::Bytes => ["week", "epoch", "julian", "century", "Europe/Oslo"].map(Value::text).into(),
        }
    }

    /// Every way to pick one of each list.
    fn combinations<T: Clone>(lists: impl Iterator<Item = Vec<T>>) -> Vec<Vec<T>> {
        lists.fold(vec![Vec::new()], |picks, list| {
            picks
                .iter()
                .flat_map(|pick| list.iter().map(move |item| [&pick[..], &[item.clone()][..]].concat()))
                .collect()
        })
    }

    /// Every call and cast that columns of `TYPES` bind to directly.
    fn calls(context: &Context) -> Vec<Expr> {
        let column = |ty: &Type| Expr::column(&Column { id: ColumnId(0), ty: ty.clone() });
        let fitting = |param: &Formal| {
            let is_numeric = |ty: &Type| matches!((ty, param), (Type::Decimal { .. }, Formal::Exact(Type::Numeric)));
            TYPES.iter().filter(|&ty| *param == Formal::Exact(ty.clone()) || is_numeric(ty)).map(column).collect()
        };
        let mut calls = Vec::new();
        for overload in inventory::iter::<Declaration>.into_iter().flat_map(|declaration| declaration.overloads) {
            let argument_lists = combinations(overload.params.iter().map(fitting)).into_iter();
            calls.extend(argument_lists.flat_map(|args| crate::registry().scalar(overload.name(), args, context)));
        }
        for from in &TYPES {
            calls.extend(
                TYPES.iter().flat_map(|to| crate::resolve::cast(column(from), to, Coercion::Explicit, context)),
            );
        }
        calls.retain(|call| call.args.iter().all(|arg| arg.as_column().is_some()));
        calls
    }

    #[test]
    fn no_slot_makes_a_kernel_panic_or_break_its_declaration() {
        let context = Context::default();
        let calls = calls(&context);
        assert!(calls.len() > 300, "only {} calls", calls.len());
        for call in calls {
            let ExprKind::Call(function) = call.kind else { continue };
            let mut kernel = (function.kernel)(&call, &context).unwrap();
            for row in combinations(call.args.iter().map(|arg| extremes(arg.ty.physical()))) {
                let args: Vec<Flat> = row.iter().map(|value| Flat::from_value(value, Physical::Bytes)).collect();
                match kernel.call(&args, 1) {
                    Ok(result) => assert!([call.ty.narrowest(), call.ty.physical()].contains(&result.physical())),
                    Err(error) => assert!(function.can_fail, "{call:?} of {row:?}: {error}"),
                }
            }
        }
    }
}
