//! Statistics that are gathered while encoding, and merge across entries.

use std::cmp::Ordering;

use tarn_types::Value;
use xxhash_rust::xxh3::xxh3_64;

/// Estimates for some rows of one column. To skip data, use bounds instead: long strings are left out of `max`.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub rows: u64,
    pub nulls: u64,
    pub min: Option<Value>,
    pub max: Option<Value>,
    /// Of the values that are not NULL.
    pub distinct: Sketch,
}

impl Summary {
    /// Adds other rows of the same column.
    pub fn merge(&mut self, other: &Self) {
        self.include(other.rows, other.nulls, other.min.as_ref(), other.max.as_ref());
        self.distinct.merge(&other.distinct);
    }

    pub(super) fn include(&mut self, rows: u64, nulls: u64, min: Option<&Value>, max: Option<&Value>) {
        self.rows += rows;
        self.nulls += nulls;
        for (own, other, beyond) in [(&mut self.min, min, Ordering::Less), (&mut self.max, max, Ordering::Greater)] {
            if let Some(other) = other
                && own.as_ref().is_none_or(|own| other.compare(own) == Some(beyond))
            {
                *own = Some(other.clone());
            }
        }
    }
}

/// A HyperLogLog sketch of distinct values, with a standard error of about 2%.
///
/// Library sketches spend several times longer hashing an integer than the encoder spends on everything else.
#[derive(Clone, Debug)]
pub struct Sketch {
    pub(crate) registers: Box<[u8; Self::REGISTERS]>,
}

impl Default for Sketch {
    fn default() -> Self {
        Self { registers: Box::new([0; Self::REGISTERS]) }
    }
}

impl Sketch {
    pub(super) const REGISTERS: usize = 2048;

    pub fn merge(&mut self, other: &Self) {
        self.registers.iter_mut().zip(other.registers.iter()).for_each(|(own, &other)| *own = other.max(*own));
    }

    pub fn estimate(&self) -> f64 {
        let count = Self::REGISTERS as f64;
        let empty = self.registers.iter().filter(|&&rank| rank == 0).count() as f64;
        // While many registers are empty, their number tells more than the ranks do.
        if empty > count / 16.0 {
            return count * (count / empty).ln();
        }
        let sum: f64 = self.registers.iter().map(|&rank| 1.0 / (1u64 << rank.min(63)) as f64).sum();
        count * count / (2.0 * std::f64::consts::LN_2 * sum)
    }

    #[inline]
    pub(super) fn add_integer(&mut self, value: i64) {
        let fold = |a: u64, b: u64| {
            let product = u128::from(a) * u128::from(b);
            product as u64 ^ (product >> 64) as u64
        };
        self.add_hash(fold(fold(value as u64 ^ 0x243f_6a88_85a3_08d3, 0x9e37_79b9_7f4a_7c15), 0xd1b5_4a32_d192_ed03));
    }

    #[inline]
    pub(super) fn add_bytes(&mut self, bytes: &[u8]) {
        self.add_hash(xxh3_64(bytes));
    }

    #[inline]
    fn add_hash(&mut self, hash: u64) {
        let register = &mut self.registers[hash as usize % Self::REGISTERS];
        let rank = hash.leading_zeros() as u8 + 1;
        if rank > *register {
            *register = rank;
        }
    }
}
