//! Runs a set-returning function that gives all the rows of a call at once.

use tarn_expr::Generator;
use tarn_types::interrupt::checkpoint;
use tarn_types::{Flat, FlatBuilder, Result, ValueRef, record};

/// The rows of one call, which wait here until the engine has room for them.
pub struct Rows {
    /// The values, laid out like the fields of one long record.
    values: Vec<u8>,
}

impl Rows {
    /// Appends the next column's value. After the last column comes the first of the next row.
    pub fn push<'a>(&mut self, value: impl Into<ValueRef<'a>>) {
        checkpoint();
        record::push(value.into(), &mut self.values);
    }
}

/// `compute` is given one row of the arguments.
pub fn buffered(
    compute: impl FnMut(&[Flat], &mut Rows) -> Result<Option<()>> + Send + 'static,
) -> Result<Box<dyn Generator>> {
    let rows = Rows { values: Vec::new() };
    Ok(Box::new(Buffered { compute: Box::new(compute), args: Vec::new(), rows, taken: 0 }))
}

type Compute = dyn FnMut(&[Flat], &mut Rows) -> Result<Option<()>> + Send;

struct Buffered {
    compute: Box<Compute>,
    args: Vec<Flat>,
    rows: Rows,
    /// How many bytes of the rows the engine has had.
    taken: usize,
}

impl Generator for Buffered {
    fn start(&mut self, args: &[Flat], row: usize) -> Result<()> {
        self.args.clear();
        self.args.extend(args.iter().map(|arg| arg.slice(row, 1)));
        self.rows.values.clear();
        self.taken = 0;
        (self.compute)(&self.args, &mut self.rows).map(drop)
    }

    fn fill(&mut self, columns: &mut [FlatBuilder], most: usize) -> Result<usize> {
        let (mut values, mut count) = (record::fields(&self.rows.values[self.taken..]), 0);
        while count < most && !values.rest().is_empty() {
            columns.iter_mut().zip(&mut values).for_each(|(column, value)| column.push_ref(value));
            count += 1;
        }
        self.taken = self.rows.values.len() - values.rest().len();
        Ok(count)
    }
}
