//! Calls a kernel, sparing it constants, dictionaries and NULLs.

use tarn_types::buffer::NullBuffer;
use tarn_types::interrupt::checkpoint;
use tarn_types::{Flat, Physical, Result, Value, Values, Vector, View, size};

use super::{Rows, Step};
use crate::Kernel;

const FEW_ARGUMENTS: usize = 4;

/// How a kernel meets NULL arguments.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Nulls {
    /// It looks at the validity masks itself.
    Pass,
    /// It is strict, and safe on whatever a NULL's slot holds.
    Mask,
    /// It is strict, and a NULL's slot may make it fail.
    Skip,
}

pub(super) struct Call {
    kernel: Box<dyn Kernel>,
    args: Vec<Argument>,
    nulls: Nulls,
    result: Physical,
    is_volatile: bool,
}

struct Argument {
    step: Box<dyn Step>,
    /// The last constant that the argument gave, and a run of it, which later batches reuse.
    repeated: Option<(Value, Flat)>,
}

impl Argument {
    fn flatten(&mut self, vector: Vector) -> Flat {
        let Vector::Constant { value, len } = vector else { return vector.into_flat() };
        let constant = value.get(0);
        match &self.repeated {
            Some((last, run)) if *last == constant && run.len() >= len => run.slice(0, len),
            _ => self.repeated.insert((constant, value.repeat(len))).1.clone(),
        }
    }
}

impl Call {
    pub fn new(kernel: Box<dyn Kernel>, args: Vec<Box<dyn Step>>, nulls: Nulls, result: Physical) -> Self {
        let args = args.into_iter().map(|step| Argument { step, repeated: None }).collect();
        Self { kernel, args, nulls, result, is_volatile: false }
    }

    /// Makes the call run for every row, even when its arguments are constant.
    pub fn volatile(self) -> Self {
        Self { is_volatile: true, ..self }
    }

    fn call(&mut self, args: &[Flat], len: usize) -> Result<Flat> {
        checkpoint();
        // A function of many strings mostly joins them, and its own check comes once it has.
        if args.len() > FEW_ARGUMENTS && self.result == Physical::Bytes {
            size::check_value(args.iter().map(longest_string).sum())?;
        }
        if self.nulls == Nulls::Pass {
            return self.kernel.call(args, len);
        }
        let nulls = args.iter().fold(None, |all, arg| NullBuffer::union(all.as_ref(), arg.nulls()));
        let Some(nulls) = nulls else { return self.kernel.call(args, len) };
        if nulls.null_count() == len {
            return Ok(Flat::null(self.result, len));
        }
        // A volatile function may act on what it is given, so it must not be given a NULL's slot.
        if !self.is_volatile
            && (self.nulls == Nulls::Mask || args.iter().all(|arg| arg.physical() != Physical::Bytes))
            && let Ok(all) = self.kernel.call(args, len)
        {
            return Ok(all.with_more_nulls(Some(&nulls)));
        }
        let valid: Vec<u32> = nulls.inner().set_indices_u32().collect();
        let args: Vec<Flat> = args.iter().map(|arg| arg.take(&valid)).collect();
        Ok(self.kernel.call(&args, valid.len())?.spread(&valid, len))
    }
}

fn longest_string(values: &Flat) -> usize {
    let Values::Bytes(strings) = values.values() else { return 0 };
    strings.views().iter().map(|&view| View(view).length()).max().unwrap_or(0)
}

impl Step for Call {
    fn evaluate(&mut self, rows: Rows) -> Result<Vector> {
        let args: Vec<Vector> = self.args.iter_mut().map(|arg| arg.step.evaluate(rows)).collect::<Result<_>>()?;
        if !self.is_volatile && args.iter().all(|arg| matches!(arg, Vector::Constant { .. })) {
            let args: Vec<Flat> = args.iter().map(|arg| arg.base().clone()).collect();
            return Ok(Vector::Constant { value: self.call(&args, 1)?, len: rows.len });
        }
        let args: Vec<Flat> = self.args.iter_mut().zip(args).map(|(arg, vector)| arg.flatten(vector)).collect();
        Ok(self.call(&args, rows.len)?.into())
    }
}
