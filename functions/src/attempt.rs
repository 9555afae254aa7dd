//! Casts whose failure is not an error.

use std::sync::Arc;

use tarn_expr::{Coercion, Column, ColumnId, Context, Evaluator, Expr, Kernel, ScalarFunction, Syntax, Volatility};
use tarn_macros::kernel;
use tarn_types::{Batch, Flat, FlatBuilder, Result, Type, Value};

use crate::declare::{MakeKernel, boxed, call, never_run, specialized};
use crate::resolve::cast;

/// `TRY_CAST(value AS type)`: casts, and gives NULL for a value that cannot be cast. The second argument is a NULL of
/// the type.
#[kernel("try_cast(any, any) -> text", specialize = with_target, example("coalesce(\"try_cast\"('1x', NULL::int4), -1)", "-1"))]
fn try_cast(call: &Expr, _: &Context) -> Result<Box<dyn Kernel>> {
    never_run(call)
}

fn with_target(general: &Expr, context: &Context) -> Result<Option<Expr>> {
    static TRY_CAST: ScalarFunction = stable("try_cast", |call, context| {
        let mut conversion = Conversion::new(&call.args[0].ty, &call.ty, context)?;
        boxed(move |args, _| Ok(conversion.run(&args[0])))
    });
    let (operand, to) = (&general.args[0], &general.args[1].ty);
    let operand = if operand.ty == Type::Unknown {
        cast(operand.clone(), &Type::Text, Coercion::Implicit, context)?
    } else {
        operand.clone()
    };
    Conversion::new(&operand.ty, to, context)?;
    Ok(Some(call(&TRY_CAST, [operand], to.clone())))
}

const fn stable(name: &'static str, kernel: MakeKernel) -> ScalarFunction {
    ScalarFunction { volatility: Volatility::Stable, ..specialized(name, Syntax::Function, false, kernel) }
}

/// Tests whether text is valid input for a type, which is named by a string constant.
#[kernel("pg_input_is_valid(text, any) -> bool", specialize = with_type, example("pg_input_is_valid('70000', 'int2')", "f"))]
fn pg_input_is_valid(call: &Expr, _: &Context) -> Result<Box<dyn Kernel>> {
    never_run(call)
}

/// The binder has put a NULL of the type in place of its name.
fn with_type(general: &Expr, _: &Context) -> Result<Option<Expr>> {
    static IS_VALID: ScalarFunction = ScalarFunction {
        strict: false,
        ..stable("pg_input_is_valid", |call, context| {
            let (ty, context) = (call.args[1].ty.clone(), context.clone());
            boxed(move |args, len| {
                let texts = args[0].strings().texts()?;
                let is_valid = |row| crate::cast::parse(&ty, texts.get(row), &context).is_ok();
                crate::declare::sql::Bool::collect(len, |row| Ok((!args[0].is_null(row)).then(|| is_valid(row))))
            })
        })
    };
    Ok(Some(call(&IS_VALID, general.args.to_vec(), Type::Bool)))
}

struct Conversion {
    evaluator: Evaluator,
    ty: Type,
}

impl Conversion {
    fn new(from: &Type, to: &Type, context: &Context) -> Result<Self> {
        let operand = Column { id: ColumnId(0), ty: from.clone() };
        let steps = cast(Expr::column(&operand), to, Coercion::Explicit, context)?;
        Ok(Self { evaluator: Evaluator::new(&steps, &[operand.id], &Arc::new(context.clone())), ty: to.clone() })
    }

    /// Casts a whole vector, or if that fails, each of its rows.
    fn run(&mut self, values: &Flat) -> Flat {
        self.attempt(values.clone()).unwrap_or_else(|| {
            let mut results = FlatBuilder::with_capacity(self.ty.narrowest(), values.len());
            for row in 0..values.len() {
                results.push(&self.attempt(values.slice(row, 1)).map_or(Value::Null, |result| result.get(0)));
            }
            results.finish()
        })
    }

    fn attempt(&mut self, values: Flat) -> Option<Flat> {
        let len = values.len();
        Some(self.evaluator.evaluate(&Batch::new(vec![values.into()], len)).ok()?.into_flat())
    }
}
