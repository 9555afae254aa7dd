//! One key of each group. While all its values come from one dictionary, as a join's build side gives them, only their
//! codes are kept, compared and passed on.

use std::borrow::Cow;
use std::sync::Arc;

use tarn_expr::not_distinct;
use tarn_types::{Dictionary, FlatBuilder, Vector, gather, key};

use crate::keys::KeyForm;

pub struct KeyColumn {
    pub form: KeyForm,
    /// If there are any codes, there are no `keys`.
    coded: Option<(Arc<Dictionary>, Vec<u32>)>,
    keys: FlatBuilder,
    /// The value that each group was first seen with, for a type whose values are not their own keys.
    values: Option<FlatBuilder>,
}

impl KeyColumn {
    pub fn new(form: &KeyForm) -> Self {
        let values = (!key::is_own_key(&form.ty)).then(|| FlatBuilder::new(form.ty.physical()));
        Self { form: form.clone(), coded: None, keys: FlatBuilder::new(form.physical), values }
    }

    pub fn bytes(&self) -> usize {
        let codes = self.coded.as_ref().map_or(0, |(_, codes)| codes.capacity() * size_of::<u32>());
        codes + self.keys.bytes() + self.values.as_ref().map_or(0, FlatBuilder::bytes)
    }

    /// The groups' values. None are left.
    pub fn take(&mut self) -> Vector {
        match std::mem::replace(self, Self::new(&self.form)) {
            Self { coded: Some((dictionary, codes)), .. } => Vector::Dictionary { codes: codes.into(), dictionary },
            Self { keys, values, .. } => values.unwrap_or(keys).finish().into(),
        }
    }

    pub fn append(&mut self, keys: &Vector, values: &Vector, rows: &[u32]) {
        if let (Vector::Dictionary { dictionary, .. }, true) = (keys, self.keys.is_empty() && self.values.is_none()) {
            self.coded.get_or_insert_with(|| (Arc::clone(dictionary), Vec::new()));
        }
        if let Some((own, codes)) = self.codes_for(keys) {
            return own.extend(rows.iter().map(|&row| codes[row as usize]));
        }
        self.keys.extend_rows(keys.base(), &base_rows(keys, rows));
        if let Some(column) = &mut self.values {
            column.extend_rows(values.base(), &base_rows(values, rows));
        }
    }

    /// Clears `equal[row]` where the row's key is not that of its group. `all` lists the rows.
    pub fn mark_distinct(&mut self, groups: &[u32], keys: &Vector, all: &[u32], equal: &mut [bool]) {
        let Some((own, codes)) = self.codes_for(keys) else {
            return self.keys.mark_distinct(groups, keys.base(), &base_rows(keys, all), equal);
        };
        let own = gather(own, groups);
        if own != codes {
            // A dictionary may have a value twice.
            let unsure: Vec<u32> =
                all.iter().copied().filter(|&row| own[row as usize] != codes[row as usize]).collect();
            let [own, other] = [&own, codes].map(|codes| keys.base().take(&gather(codes, &unsure)));
            unsure.iter().zip(not_distinct(&own, &other)).for_each(|(&row, same)| equal[row as usize] &= same == 1);
        }
    }

    /// The groups' codes and those of `keys`, if they are into one dictionary. If not, the groups' are decoded.
    fn codes_for<'a>(&mut self, keys: &'a Vector) -> Option<(&mut Vec<u32>, &'a [u32])> {
        match (keys, self.coded.take()?) {
            (Vector::Dictionary { codes, dictionary }, own) if own.0.id() == dictionary.id() => {
                Some((&mut self.coded.insert(own).1, codes))
            }
            (_, (dictionary, codes)) => {
                self.keys.extend_rows(dictionary.values(), &codes);
                None
            }
        }
    }
}

/// Where in its base the values of some rows of `vector` are.
fn base_rows<'a>(vector: &Vector, rows: &'a [u32]) -> Cow<'a, [u32]> {
    match vector {
        Vector::Flat(_) => rows.into(),
        Vector::Constant { .. } => vec![0; rows.len()].into(),
        Vector::Dictionary { codes, .. } => gather(codes, rows).into(),
    }
}
