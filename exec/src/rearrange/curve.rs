//! A Z-order curve through some columns: the bits of each value's rank in a sample, interleaved.
//!
//! Ranks are spread evenly whatever the values are, so a skewed or strided column gets its fair share of the bits.

use tarn_types::{Flat, Type, ValueRef, Vector, key};

/// The bits of a rank, if the curve has room for them.
const RANK_BITS: u32 = 12;

pub struct Curve(Vec<Axis>);

struct Axis {
    ty: Type,
    steps: Steps,
    /// For each step, then for anything greater, and then for NULL: its rank, with the bits in their places.
    places: Vec<u64>,
}

/// Keys from the sample, distinct and ascending.
enum Steps {
    Integers(Vec<i128>),
    Bytes(Vec<Box<[u8]>>),
}

impl Curve {
    /// `sample` has a vector for each of the `types`, of which there are at most 64.
    pub fn new(types: &[Type], sample: &[Vector]) -> Self {
        let count = types.len() as u32;
        let bits = RANK_BITS.min(u64::BITS / count);
        let axis = |(index, (ty, sample)): (u32, (&Type, &Vector))| {
            let spread = |rank: u64| (0..bits).map(|bit| (rank >> bit & 1) << (bit * count + count - 1 - index)).sum();
            let (steps, ranks) = Steps::of(&key::keys(ty, &sample.flat()), 1 << bits);
            Axis { ty: ty.clone(), steps, places: ranks.into_iter().map(spread).collect() }
        };
        Self((0..).zip(types.iter().zip(sample)).map(axis).collect())
    }

    /// The position on the curve of each row.
    pub fn positions<'a>(&self, columns: impl IntoIterator<Item = &'a Vector>, len: usize) -> Vec<u64> {
        let mut positions = vec![0; len];
        for (axis, column) in self.0.iter().zip(columns) {
            let values = column.flat();
            let keys = key::keys(&axis.ty, &values);
            for (row, position) in positions.iter_mut().enumerate() {
                *position |= axis.places[axis.steps.find(ValueRef::at(&keys, row)).unwrap_or(axis.places.len() - 1)];
            }
        }
        positions
    }
}

impl Steps {
    /// The steps of a sample, and the ranks, below `levels`, that [`Axis::places`] is made from.
    fn of(keys: &Flat, levels: usize) -> (Self, Vec<u64>) {
        let values = (0..keys.len()).map(|row| ValueRef::at(keys, row));
        if keys.physical() == tarn_types::Physical::Bytes {
            let bytes = values.filter_map(|value| if let ValueRef::Bytes(bytes) = value { Some(bytes) } else { None });
            let (steps, ranks) = quantiles(bytes.collect(), keys.len(), levels);
            return (Self::Bytes(steps.into_iter().map(Box::from).collect()), ranks);
        }
        let (steps, ranks) = quantiles(values.filter_map(integer).collect(), keys.len(), levels);
        (Self::Integers(steps), ranks)
    }

    /// The first step that is not below a key, or `None` for NULL.
    fn find(&self, key: ValueRef) -> Option<usize> {
        match (self, key) {
            (Self::Bytes(steps), ValueRef::Bytes(key)) => Some(steps.partition_point(|step| **step < *key)),
            (Self::Integers(steps), _) => integer(key).map(|key| steps.partition_point(|&step| step < key)),
            _ => None,
        }
    }
}

fn integer(key: ValueRef) -> Option<i128> {
    match key {
        ValueRef::Bool(key) => Some(key.into()),
        ValueRef::I32(key) => Some(key.into()),
        ValueRef::I64(key) => Some(key.into()),
        ValueRef::I128(key) => Some(key),
        _ => None,
    }
}

/// Divides a sample of `rows` rows, of which `values` are not NULL, into at most `levels` steps.
///
/// A common value ranks at the middle of its stretch, so that two of them differ in a high bit.
fn quantiles<T: Ord + Copy>(mut values: Vec<T>, rows: usize, levels: usize) -> (Vec<T>, Vec<u64>) {
    values.sort_unstable();
    let rank = |start: usize, end: usize| ((start + end) * levels / 2 / rows.max(1)).min(levels - 1) as u64;
    let (mut steps, mut ranks, mut start) = (Vec::new(), Vec::new(), 0);
    for run in values.chunk_by(|a, b| a == b) {
        let own = rank(start, start + run.len());
        if ranks.pop_if(|last| *last == own).is_some() {
            steps.pop();
        }
        steps.push(run[0]);
        ranks.push(own);
        start += run.len();
    }
    ranks.extend([rank(start, start), rank(start, rows)]);
    (steps, ranks)
}

#[cfg(test)]
mod tests {
    use tarn_types::{FlatBuilder, Value};

    use super::*;

    /// For each row of a 4 by 4 grid, its place in the order of the curve.
    fn places(ty: Type, xs: [Value; 4], ys: [i64; 4]) -> Vec<usize> {
        let mut x = FlatBuilder::new(ty.physical());
        (0..16).for_each(|row| x.push(&xs[row / 4]));
        let columns = [x.finish().into(), Flat::from(ys.repeat(4)).into()];
        let positions = Curve::new(&[ty, Type::Int8], &columns).positions(&columns, 16);
        positions.iter().map(|own| positions.iter().filter(|&other| other < own).count()).collect()
    }

    #[test]
    fn the_curve_depends_only_on_the_order_of_the_values() {
        let z = [0, 1, 4, 5, 2, 3, 6, 7, 8, 9, 12, 13, 10, 11, 14, 15];
        assert_eq!(places(Type::Int4, [0, 1, 2, 3].map(Value::I32), [0, 1, 2, 3]), z);
        assert_eq!(places(Type::Float8, [-1e300, -0.5, 7.0, f64::NAN].map(Value::F64), [i64::MIN, 5, 6, 1 << 40]), z);
        let [a, b, c] = ["a common prefix 1", "a common prefix 2", "b"].map(Value::text);
        assert_eq!(places(Type::Text, [a, b, c, Value::Null], [0, 1000, 2000, 3000]), z);
    }
}
