//! What two samples say of a join: how much of a fact table a filtered dimension keeps, and whether both sides have the
//! same frequent keys.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use tarn_expr::ColumnId;
use tarn_types::{Flat, Values, Vector};

use crate::TableId;

/// The values of an integer column in those rows of a sample that passed a scan's filters.
#[derive(Debug)]
pub struct Sampled {
    pub column: ColumnId,
    pub table: TableId,
    /// Whether the sample was the whole table.
    pub is_whole: bool,
    pub is_filtered: bool,
    /// Whether the table has most values several times.
    pub repeats: bool,
    pub values: Vector,
    pub rows: Option<Rc<[u32]>>,
    pub sorted: OnceCell<Vec<i64>>,
    /// For each column that this one has been compared with, the matching pairs and all the pairs.
    pub compared: RefCell<Vec<(ColumnId, (f64, f64))>>,
}

/// The values of some `rows` that are not NULL, if they are integers.
pub fn integers(values: &Vector, rows: Option<&[u32]>) -> Option<Vec<i64>> {
    let flat: Flat = rows.map_or_else(|| values.clone(), |rows| values.take(rows)).into_flat();
    let flat = flat.valid_rows().map(|valid| flat.take(&valid)).unwrap_or(flat);
    match flat.values() {
        Values::I32(slots) => Some(slots.iter().map(|&value| value.into()).collect()),
        Values::I64(slots) => Some(slots.to_vec()),
        _ => None,
    }
}

impl Sampled {
    fn len(&self) -> usize {
        self.rows.as_ref().map_or(self.values.len(), |rows| rows.len())
    }

    fn sorted(&self) -> &[i64] {
        self.sorted.get_or_init(|| {
            let mut values = integers(&self.values, self.rows.as_deref()).unwrap_or_default();
            values.sort_unstable();
            values
        })
    }

    pub fn distinct(&self) -> usize {
        self.sorted().chunk_by(i64::eq).count()
    }

    /// The chance that a value of each is the same, given a `guess` from counts and ranges.
    pub fn chance_of_match(&self, other: &Self, guess: f64) -> f64 {
        /// With fewer matches than this, two samples tell only that the chance is small.
        const TRUSTED_MATCHES: f64 = 6.0;
        /// Two samples of a table have the same rows, and a few chance matches in others prove no skew.
        const SKEWED_MATCHES: f64 = 200.0;
        let exact = [self, other].into_iter().filter(|it| it.is_whole && it.is_filtered).min_by_key(|it| it.len());
        match exact {
            Some(exact) => match exact.compare(if std::ptr::eq(exact, self) { other } else { self }) {
                (_, 0.0) => guess,
                (matches, pairs) if matches >= TRUSTED_MATCHES => matches / pairs,
                (matches, pairs) => guess.clamp(matches / pairs / 2.0, (matches + 1.0) / pairs),
            },
            None if self.repeats && other.repeats && self.table != other.table => match self.compare(other) {
                (matches, pairs) if matches >= SKEWED_MATCHES && matches / pairs > 2.0 * guess => matches / pairs,
                _ => guess,
            },
            None => guess,
        }
    }

    /// Looks up some of the other's values among all of these.
    fn compare(&self, other: &Self) -> (f64, f64) {
        const MOST_LOOKUPS: usize = 8192;
        if let Some((_, known)) = self.compared.borrow().iter().find(|(column, _)| *column == other.column) {
            return *known;
        }
        let (sorted, wanted) = (self.sorted(), integers(&other.values, other.rows.as_deref()).unwrap_or_default());
        let wanted = wanted.iter().step_by(wanted.len().div_ceil(MOST_LOOKUPS).max(1));
        let count = |&value: &i64| match &sorted[sorted.partition_point(|&own| own < value)..] {
            rest @ [first, second, ..] if *first == value && *second == value => {
                rest.partition_point(|&own| own == value)
            }
            rest => usize::from(rest.first() == Some(&value)),
        };
        let pairs = (wanted.len() * sorted.len()) as f64;
        let within = wanted.filter(|value| sorted.first() <= Some(value) && Some(*value) <= sorted.last());
        let outcome = (within.map(count).sum::<usize>() as f64, pairs);
        self.compared.borrow_mut().push((other.column, outcome));
        outcome
    }
}
