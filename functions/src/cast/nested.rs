//! Casts between arrays and between records. The parts of a whole vector are gathered, and cast as vectors themselves.

use std::sync::Arc;

use tarn_expr::{Coercion, Column, ColumnId, Context, Evaluator, Expr, ExprKind, Kernel, ScalarFunction, Volatility};
use tarn_types::array::Array;
use tarn_types::{Batch, Error, Flat, FlatBuilder, Result, SqlState, Type, ValueRef, record};

use super::{RELABEL, cast_function};
use crate::declare::{MakeKernel, boxed, sql};
use crate::resolve::cast;

const PART: ColumnId = ColumnId(0);

/// The cast from one array type to another, or from one record type to another.
pub fn nested(from: &Type, to: &Type, coercion: Coercion, context: &Context) -> Result<&'static ScalarFunction> {
    const fn stable(kernel: MakeKernel) -> ScalarFunction {
        ScalarFunction { volatility: Volatility::Stable, ..cast_function(true, kernel) }
    }
    static EXPLICIT: ScalarFunction = stable(|call, context| kernel(call, Coercion::Explicit, context));
    static ASSIGNMENT: ScalarFunction = stable(|call, context| kernel(call, Coercion::Assignment, context));
    let keeps_bytes = |part: &Expr| match part.kind {
        ExprKind::Call(function) => *function == RELABEL && part.args[0].as_column().is_some(),
        _ => true,
    };
    Ok(match coercion {
        _ if part_casts(from, to, coercion, context)?.iter().all(|(_, part)| keeps_bytes(part)) => &RELABEL,
        Coercion::Explicit => &EXPLICIT,
        Coercion::Assignment | Coercion::Implicit => &ASSIGNMENT,
    })
}

/// The type and the cast of the elements, or of each field.
fn part_casts(from: &Type, to: &Type, coercion: Coercion, context: &Context) -> Result<Vec<(Type, Expr)>> {
    let part = |from: &Type, to: &Type| {
        Ok((from.clone(), cast(Expr::column(&Column { id: PART, ty: from.clone() }), to, coercion, context)?))
    };
    let refusal = || Error::new(SqlState::CANNOT_COERCE, format!("cannot cast type {from} to {to}"));
    let parts: Result<Vec<_>> = match (from, to) {
        (Type::Array(from), Type::Array(to)) => part(from, to).map(|part| vec![part]),
        (Type::Record(from), Type::Record(to)) if from.len() == to.len() => {
            from.iter().zip(to.iter()).map(|(from, to)| part(&from.ty, &to.ty)).collect()
        }
        _ => Err(refusal()),
    };
    parts.map_err(|_| refusal())
}

struct Part {
    from: Type,
    cast: Evaluator,
}

impl Part {
    fn convert<'a>(&mut self, values: impl Iterator<Item = ValueRef<'a>>) -> Result<Flat> {
        let mut gathered = FlatBuilder::new(self.from.narrowest());
        values.for_each(|value| gathered.push_ref(value));
        match gathered.len() {
            0 => Ok(gathered.finish()),
            len => Ok(self.cast.evaluate(&Batch::new(vec![gathered.finish().into()], len))?.into_flat()),
        }
    }
}

fn kernel(call: &Expr, coercion: Coercion, context: &Context) -> Result<Box<dyn Kernel>> {
    let casts = part_casts(&call.args[0].ty, &call.ty, coercion, context)?;
    let context = Arc::new(context.clone());
    let part = |(from, cast)| Part { from, cast: Evaluator::new(&cast, &[PART], &context) };
    let mut parts: Vec<Part> = casts.into_iter().map(part).collect();
    match call.ty {
        Type::Array(_) => boxed(move |args, _| cast_arrays(&mut parts[0], &args[0])),
        _ => boxed(move |args, _| cast_records(&mut parts, &args[0])),
    }
}

fn cast_arrays(part: &mut Part, arrays: &Flat) -> Result<Flat> {
    let arrays = arrays.strings();
    let converted = part.convert(arrays.iter().flat_map(|array| Array::new(array).elements()))?;
    let mut elements = (0..converted.len()).map(|index| ValueRef::at(&converted, index));
    sql::write_arrays(arrays.len(), |row, out| {
        let array = Array::new(arrays.get(row));
        elements.by_ref().take(array.len()).for_each(|element| out.push(element));
        out.shape(array.dimensions()).map(Some)
    })
}

fn cast_records(parts: &mut [Part], records: &Flat) -> Result<Flat> {
    let mut unread: Vec<_> = records.strings().iter().map(record::fields).collect();
    let columns = parts.iter_mut().map(|part| part.convert(unread.iter_mut().map(|fields| fields.next().into())));
    crate::record::assemble(&columns.collect::<Result<Vec<_>>>()?, records.len())
}
