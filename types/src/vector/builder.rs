//! Builds a flat vector from values or from other vectors.

use arrow_buffer::NullBufferBuilder;

use super::{Flat, StringsBuilder, Values, Vector};
use crate::{Physical, Value, ValueRef};

#[derive(Debug)]
enum Slots {
    Bool(Vec<u8>),
    I32(Vec<i32>),
    I64(Vec<i64>),
    I128(Vec<i128>),
    F64(Vec<f64>),
    Bytes(StringsBuilder),
}

macro_rules! match_slots {
    ($slots:expr, $fixed:pat => $on_fixed:expr, $strings:pat => $on_strings:expr) => {
        match $slots {
            Slots::Bool($fixed) => $on_fixed,
            Slots::I32($fixed) => $on_fixed,
            Slots::I64($fixed) => $on_fixed,
            Slots::I128($fixed) => $on_fixed,
            Slots::F64($fixed) => $on_fixed,
            Slots::Bytes($strings) => $on_strings,
        }
    };
}

/// A growing column that owns all its bytes. An `I64` column widens when it is given `I128` values.
#[derive(Debug)]
pub struct FlatBuilder {
    slots: Slots,
    nulls: NullBufferBuilder,
}

impl FlatBuilder {
    pub fn new(physical: Physical) -> Self {
        Self::with_capacity(physical, 0)
    }

    pub fn with_capacity(physical: Physical, rows: usize) -> Self {
        let slots = match physical {
            Physical::Bool => Slots::Bool(Vec::with_capacity(rows)),
            Physical::I32 => Slots::I32(Vec::with_capacity(rows)),
            Physical::I64 => Slots::I64(Vec::with_capacity(rows)),
            Physical::I128 => Slots::I128(Vec::with_capacity(rows)),
            Physical::F64 => Slots::F64(Vec::with_capacity(rows)),
            Physical::Bytes => Slots::Bytes(StringsBuilder::with_capacity(rows)),
        };
        Self { slots, nulls: NullBufferBuilder::new(rows) }
    }

    pub fn len(&self) -> usize {
        self.nulls.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn push(&mut self, value: &Value) {
        self.push_ref(value.into());
    }

    pub fn push_ref(&mut self, value: ValueRef) {
        self.nulls.append(!value.is_null());
        if matches!(value, ValueRef::I128(_)) {
            self.widen();
        }
        match (&mut self.slots, value) {
            (slots, ValueRef::Null) => {
                match_slots!(slots, out => out.push(Default::default()), out => out.push_str(""))
            }
            (Slots::Bool(out), ValueRef::Bool(value)) => out.push(u8::from(value)),
            (Slots::I32(out), ValueRef::I32(value)) => out.push(value),
            (Slots::I64(out), ValueRef::I64(value)) => out.push(value),
            (Slots::I128(out), ValueRef::I64(value)) => out.push(i128::from(value)),
            (Slots::I128(out), ValueRef::I128(value)) => out.push(value),
            (Slots::F64(out), ValueRef::F64(value)) => out.push(value),
            (Slots::Bytes(out), ValueRef::Bytes(bytes)) => out.push(bytes),
            _ => panic!("cannot append {value:?} to a column of another type"),
        }
    }

    /// Appends every row of `source`.
    pub fn extend(&mut self, source: &Vector) {
        match source {
            Vector::Flat(flat) => self.extend_flat(flat),
            Vector::Constant { value, len } => self.extend_flat(&value.repeat(*len)),
            Vector::Dictionary { codes, dictionary } => self.extend_rows(dictionary.values(), codes),
        }
    }

    /// Appends every row of `source`.
    pub fn extend_flat(&mut self, source: &Flat) {
        match source.nulls() {
            Some(nulls) => self.nulls.append_buffer(nulls),
            None => self.nulls.append_n_non_nulls(source.len()),
        }
        self.extend_slots(source, 0..source.len());
    }

    /// Appends the given rows of `source`.
    pub fn extend_rows(&mut self, source: &Flat, rows: &[u32]) {
        match source.nulls() {
            Some(nulls) => rows.iter().for_each(|&row| self.nulls.append(nulls.is_valid(row as usize))),
            None => self.nulls.append_n_non_nulls(rows.len()),
        }
        self.extend_slots(source, rows.iter().map(|&row| row as usize));
    }

    fn extend_slots(&mut self, source: &Flat, rows: impl ExactSizeIterator<Item = usize>) {
        fn copy<T: Copy + Into<U>, U>(out: &mut Vec<U>, slots: &[T], rows: impl Iterator<Item = usize>) {
            out.extend(rows.map(|row| slots[row].into()));
        }
        if source.physical() == Physical::I128 {
            self.widen();
        }
        match (&mut self.slots, source.values()) {
            (Slots::I128(out), Values::I64(narrow)) => copy(out, narrow, rows),
            (Slots::Bool(out), _) => copy::<u8, _>(out, source.slots(), rows),
            (Slots::I32(out), _) => copy::<i32, _>(out, source.slots(), rows),
            (Slots::I64(out), _) => copy::<i64, _>(out, source.slots(), rows),
            (Slots::I128(out), _) => copy::<i128, _>(out, source.slots(), rows),
            (Slots::F64(out), _) => copy::<f64, _>(out, source.slots(), rows),
            (Slots::Bytes(out), _) => out.extend(source.strings(), rows),
        }
    }

    fn widen(&mut self) {
        if let Slots::I64(narrow) = &self.slots {
            let mut wide = Vec::with_capacity(narrow.capacity());
            wide.extend(narrow.iter().map(|&value| i128::from(value)));
            self.slots = Slots::I128(wide);
        }
    }

    /// Clears `equal[i]` where row `rows[i]` of this column is distinct from row `other_rows[i]` of `other`, which has
    /// the same physical type. Two NULLs are not distinct.
    pub fn mark_distinct(&self, rows: &[u32], other: &Flat, other_rows: &[u32], equal: &mut [bool]) {
        fn slots_equal<T: PartialEq>(own: &[T], rows: &[u32], other: &[T], other_rows: &[u32]) -> Vec<bool> {
            rows.iter()
                .zip(other_rows)
                .map(|(&row, &other_row)| own[row as usize] == other[other_row as usize])
                .collect()
        }
        let same = match_slots!(&self.slots,
            own => slots_equal(own, rows, other.slots(), other_rows),
            own => own.equal(rows, other.strings(), other_rows)
        );
        if self.nulls.as_slice().is_none() && other.nulls().is_none() {
            return equal.iter_mut().zip(same).for_each(|(equal, same)| *equal &= same);
        }
        for ((&row, &other_row), (equal, same)) in rows.iter().zip(other_rows).zip(equal.iter_mut().zip(same)) {
            let is_null = !self.nulls.is_valid(row as usize);
            *equal &= (is_null == other.is_null(other_row as usize)) & (is_null | same);
        }
    }

    /// The memory allocated so far.
    pub fn bytes(&self) -> usize {
        fn allocated<T>(slots: &Vec<T>) -> usize {
            slots.capacity() * size_of::<T>()
        }
        self.nulls.allocated_size() + match_slots!(&self.slots, slots => allocated(slots), strings => strings.bytes())
    }

    pub fn finish(mut self) -> Flat {
        let flat: Flat = match_slots!(self.slots, slots => slots.into(), strings => strings.finish().into());
        flat.with_nulls(self.nulls.finish())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_narrow_column_widens_and_keeps_its_rows() {
        let mut builder = FlatBuilder::new(Physical::I64);
        builder.extend_flat(&vec![-1i64].into());
        builder.push(&Value::Null);
        builder.extend(&Vector::constant(&Value::I128(i128::MAX), Physical::I128, 1));
        builder.extend_rows(&vec![7i64, 8].into(), &[1]);
        let flat = builder.finish();
        let rows: Vec<Value> = (0..4).map(|row| flat.get(row)).collect();
        assert_eq!(rows, [Value::I128(-1), Value::Null, Value::I128(i128::MAX), Value::I128(8)]);
    }
}
