//! Comparison kernels. Except where it says otherwise, their arguments are keys, so they compare physically.

use std::cmp::Ordering;

use rustc_hash::FxHashSet;
use tarn_types::buffer::NullBuffer;
use tarn_types::numeric::Numeric;
use tarn_types::{Flat, FlatBuilder, Physical, Type, Value, Values, key, match_values};

use crate::{CompareOp, Kernel};

/// Every comparison is one of these two, perhaps with its sides exchanged or its result inverted.
#[derive(Clone, Copy)]
enum Test {
    Equal,
    Less,
}

fn test(test: Test, left: &Flat, right: &Flat, invert: bool) -> Vec<u8> {
    fn fixed<T: PartialOrd>(test: Test, left: &[T], right: &[T], invert: bool) -> Vec<u8> {
        let pairs = left.iter().zip(right);
        match test {
            Test::Equal => pairs.map(|(a, b)| u8::from((a == b) != invert)).collect(),
            Test::Less => pairs.map(|(a, b)| u8::from((a < b) != invert)).collect(),
        }
    }
    if left.physical() != right.physical() {
        return fixed::<i128>(test, left.widen().slots(), right.widen().slots(), invert);
    }
    match_values!(left.values(),
        slots => fixed(test, slots, right.slots(), invert),
        strings => {
            let (rows, other) = (0..strings.len(), right.strings());
            match test {
                Test::Equal => rows.map(|row| u8::from(strings.equal(row, other, row) != invert)).collect(),
                Test::Less => rows.map(|row| u8::from(strings.compare(row, other, row).is_lt() != invert)).collect(),
            }
        }
    )
}

/// The test, which side is its first, and whether its result is inverted.
fn as_test(op: CompareOp) -> (Test, usize, bool) {
    match op {
        CompareOp::Eq | CompareOp::NotDistinct => (Test::Equal, 0, false),
        CompareOp::NotEq | CompareOp::Distinct => (Test::Equal, 0, true),
        CompareOp::Less => (Test::Less, 0, false),
        CompareOp::GreaterEq => (Test::Less, 0, true),
        CompareOp::Greater => (Test::Less, 1, false),
        CompareOp::LessEq => (Test::Less, 1, true),
    }
}

/// `=`, `<>`, `<`, `<=`, `>` and `>=`.
pub(super) fn ordering(op: CompareOp) -> Box<dyn Kernel> {
    let (kind, first, invert) = as_test(op);
    Box::new(move |args: &[Flat], _| Ok(test(kind, &args[first], &args[1 - first], invert).into()))
}

/// The same for the values of `numeric`s, which are compared sooner than their keys are made.
pub(super) fn numeric_ordering(op: CompareOp) -> Box<dyn Kernel> {
    let (kind, first, invert) = as_test(op);
    let wanted = match kind {
        Test::Equal => Ordering::Equal,
        Test::Less => Ordering::Less,
    };
    Box::new(move |args: &[Flat], _| {
        let (left, right) = (args[first].strings(), args[1 - first].strings());
        let holds = |row| u8::from((Numeric::at(left, row).cmp(&Numeric::at(right, row)) == wanted) != invert);
        Ok((0..left.len()).map(holds).collect::<Vec<_>>().into())
    })
}

/// `IS [NOT] DISTINCT FROM`.
pub(super) fn distinctness(op: CompareOp) -> Box<dyn Kernel> {
    let invert = op == CompareOp::Distinct;
    Box::new(move |args: &[Flat], _| Ok(same(&args[0], &args[1], invert).into()))
}

/// A 1 for each row in which two columns of keys are equal or both NULL, and a 0 for the others.
pub fn not_distinct(left: &Flat, right: &Flat) -> Vec<u8> {
    same(left, right, false)
}

fn same(left: &Flat, right: &Flat, invert: bool) -> Vec<u8> {
    let mut flags = test(Test::Equal, left, right, invert);
    if let Some(nulls) = NullBuffer::union(left.nulls(), right.nulls()) {
        for row in (!nulls.inner()).set_indices() {
            flags[row] = u8::from((left.is_null(row) == right.is_null(row)) != invert);
        }
    }
    flags
}

/// `IN`, for a list of `values` of type `ty`.
pub(super) fn membership(ty: &Type, values: &[Value]) -> Box<dyn Kernel> {
    let mut list = FlatBuilder::with_capacity(ty.narrowest(), values.len());
    values.iter().filter(|value| !value.is_null()).for_each(|value| list.push(value));
    let has_null = list.len() < values.len();
    let list = List::new(key::keys(ty, &list.finish()).into_owned());
    Box::new(move |args: &[Flat], _| {
        let found = list.contains(&args[0]);
        let nulls = has_null.then(|| found.iter().map(|&found| found == 1).collect());
        Ok(Flat::from(found).with_nulls(nulls))
    })
}

struct List {
    keys: Flat,
    integers: FxHashSet<i128>,
    strings: FxHashSet<Box<[u8]>>,
}

impl List {
    /// Up to so many values, a vectorized pass for each beats a hash lookup.
    const SHORT: usize = 12;

    fn new(keys: Flat) -> Self {
        let values = || (0..keys.len()).map(|row| keys.get(row));
        let integers = values().filter_map(|value| value.as_integer()).collect();
        let strings = values().filter_map(|value| value.as_bytes().map(Box::from)).collect();
        Self { keys, integers, strings }
    }

    fn contains(&self, values: &Flat) -> Vec<u8> {
        fn scan<T: PartialEq>(values: &[T], list: &[T]) -> Vec<u8> {
            let mut found = vec![0; values.len()];
            for item in list {
                found.iter_mut().zip(values).for_each(|(found, value)| *found |= u8::from(value == item));
            }
            found
        }
        fn look_up<T: Copy + Into<i128>>(values: &[T], set: &FxHashSet<i128>) -> Vec<u8> {
            values.iter().map(|&value| u8::from(set.contains(&value.into()))).collect()
        }
        let short = self.keys.len() <= Self::SHORT && self.keys.physical() == values.physical();
        match values.values() {
            Values::I32(slots) if !short => look_up(slots, &self.integers),
            Values::I64(slots) if !short => look_up(slots, &self.integers),
            Values::I128(slots) if !short => look_up(slots, &self.integers),
            other => match_values!(other,
                slots => scan(slots, self.keys.slots()),
                strings => if short && self.all_inline() {
                    scan(strings.views(), self.keys.strings().views())
                } else {
                    strings.iter().map(|bytes| u8::from(self.strings.contains(bytes))).collect()
                }
            ),
        }
    }

    /// Whether the list is of strings that equal another exactly when their views are equal.
    fn all_inline(&self) -> bool {
        self.keys.physical() == Physical::Bytes
            && (0..self.keys.len()).all(|row| self.keys.strings().view(row).is_inline())
    }
}
