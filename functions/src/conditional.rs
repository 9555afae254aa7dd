//! Functions that choose among their arguments.

use std::cmp::Ordering;

use tarn_expr::{Context, Expr, Kernel};
use tarn_macros::{kernel, scalar};
use tarn_types::{Error, Flat, FlatBuilder, Result, SqlState, Type, Values, key};

use crate::declare::{Variadic, boxed};

/// Gives the greatest of the arguments that are not NULL.
#[kernel("greatest(variadic anycompatible) -> anycompatible", takes_nulls, example("greatest(1, NULL, 2.5)", "2.5"))]
fn greatest(call: &Expr, _: &Context) -> Result<Box<dyn Kernel>> {
    extreme(call, Ordering::Greater)
}

/// Gives the least of the arguments that are not NULL.
#[kernel("least(variadic anycompatible) -> anycompatible", takes_nulls, example("least('pear', 'fig')", "fig"))]
fn least(call: &Expr, _: &Context) -> Result<Box<dyn Kernel>> {
    extreme(call, Ordering::Less)
}

fn extreme(call: &Expr, wins: Ordering) -> Result<Box<dyn Kernel>> {
    let ty = call.ty.clone();
    if ty == Type::Json {
        return Err(Error::new(SqlState::UNDEFINED_FUNCTION, "could not identify a comparison function for type json"));
    }
    boxed(move |args, len| {
        // With the arguments end to end, a choice is an index, and all the keys have one width.
        let mut all = FlatBuilder::with_capacity(args[0].physical(), len * args.len());
        args.iter().for_each(|arg| all.extend_flat(arg));
        let all = all.finish();
        let keys = key::keys(&ty, &all);
        let best = |row: usize| {
            let candidates = (row..all.len()).step_by(len).filter(|&index| !all.is_null(index));
            candidates.reduce(|best, next| if compare(&keys, next, best) == wins { next } else { best }).unwrap_or(row)
        };
        Ok(all.take(&(0..len).map(|row| best(row) as u32).collect::<Vec<_>>()))
    })
}

fn compare(keys: &Flat, a: usize, b: usize) -> Ordering {
    match keys.values() {
        Values::Bytes(strings) => strings.compare(a, strings, b),
        _ => keys.get(a).compare(&keys.get(b)).unwrap_or(Ordering::Equal),
    }
}

/// Counts the arguments that are NULL.
#[scalar("num_nulls(variadic any) -> int4", example("num_nulls(1, NULL, 'a')", "1"))]
fn num_nulls(values: Variadic) -> i32 {
    values.filter(Option::is_none).count() as i32
}

/// Counts the arguments that are not NULL.
#[scalar("num_nonnulls(variadic any) -> int4", example("num_nonnulls(1, NULL, 'a')", "2"))]
fn num_nonnulls(values: Variadic) -> i32 {
    values.flatten().count() as i32
}
