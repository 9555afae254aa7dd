//! Set-returning functions that count.

mod steps;

use tarn_expr::{Context, Generator, TableCall};
use tarn_macros::table;
use tarn_types::{Error, Flat, FlatBuilder, Result, SqlState, Type};

fn invalid(message: impl Into<String>) -> Error {
    Error::new(SqlState::INVALID_PARAMETER_VALUE, message)
}

/// The integers from the first argument to the second, in steps of the third, or of 1.
#[table(
    "generate_series(int4, int4) -> int4",
    "generate_series(int4, int4, int4) -> int4",
    "generate_series(int8, int8) -> int8",
    "generate_series(int8, int8, int8) -> int8",
    example("* FROM generate_series(5, 6, 2)", "5")
)]
fn integers(call: &TableCall, _: &Context) -> Result<Box<dyn Generator>> {
    Ok(Box::new(Integers { is_int4: call.fields[0].ty == Type::Int4, next: 0, step: 1, remaining: 0 }))
}

struct Integers {
    is_int4: bool,
    next: i128,
    step: i128,
    remaining: i128,
}

impl Generator for Integers {
    fn start(&mut self, args: &[Flat], row: usize) -> Result<()> {
        self.remaining = 0;
        let arg = |index: usize| args.get(index).map_or(Some(1), |arg| arg.get(row).as_integer());
        let (Some(first), Some(last), Some(step)) = (arg(0), arg(1), arg(2)) else { return Ok(()) };
        if step == 0 {
            return Err(invalid("step size cannot equal zero"));
        }
        (self.next, self.step, self.remaining) = (first, step, ((last - first + step) / step).max(0));
        Ok(())
    }

    fn fill(&mut self, columns: &mut [FlatBuilder], most: usize) -> Result<usize> {
        let count = self.remaining.min(most as i128);
        let (first, step) = (self.next as i64, self.step as i64);
        let values = (0..count as i64).map(|index| first.wrapping_add(step.wrapping_mul(index)));
        columns[0].extend_flat(&match self.is_int4 {
            true => values.map(|value| value as i32).collect::<Vec<_>>().into(),
            false => values.collect::<Vec<_>>().into(),
        });
        self.next += self.step * count;
        self.remaining -= count;
        Ok(count as usize)
    }
}
