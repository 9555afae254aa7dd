//! The dictionaries and string buffers that kept batches keep alive. Each is paid for once, and whole, since one row may
//! be all that holds a row group's strings in memory.

use rustc_hash::FxHashSet;
use tarn_types::{Batch, Flat, FlatBuilder, Values, Vector};

use crate::spill::slot_width;

/// A copy that keeps nothing else alive.
pub fn detached(column: &Vector) -> Vector {
    let mut copy = FlatBuilder::with_capacity(column.base().physical(), column.len());
    copy.extend(column);
    copy.finish().into()
}

#[derive(Default)]
pub struct Pins {
    addresses: FxHashSet<usize>,
    bytes: usize,
    /// The bytes of long strings that rows refer to.
    used: usize,
}

/// What keeping one more batch would add.
#[derive(Default)]
pub struct Claim {
    addresses: FxHashSet<usize>,
    pub bytes: usize,
    used: usize,
    /// The columns that add anything.
    pub columns: Vec<usize>,
}

impl Pins {
    /// The batch's rows refer to `used` bytes of long strings.
    pub fn claim(&self, batch: &Batch, used: usize) -> Claim {
        let mut claim = Claim { used, ..Claim::default() };
        for (index, column) in batch.columns.iter().enumerate() {
            let mut is_new = |address: usize| !self.addresses.contains(&address) && claim.addresses.insert(address);
            let (base, mut bytes) = (column.base(), 0);
            if matches!(column, Vector::Dictionary { .. }) && is_new(std::ptr::from_ref::<Flat>(base).addr()) {
                bytes += base.len() * slot_width(base.physical());
            }
            if let Values::Bytes(strings) = base.values()
                && !strings.buffers().is_empty()
                && is_new(strings.buffers().as_ptr().addr())
            {
                let new = strings.buffers().iter().filter(|buffer| is_new(buffer.as_ptr().addr()));
                bytes += new.map(|buffer| buffer.len()).sum::<usize>();
            }
            claim.bytes += bytes;
            claim.columns.extend((bytes > 0).then_some(index));
        }
        claim
    }

    /// Whether so little of what would be kept is used that the claim's columns are better copied.
    pub fn is_wasteful(&self, claim: &Claim, tolerated: impl FnOnce() -> usize) -> bool {
        claim.bytes > 2 * claim.used && self.bytes + claim.bytes > 2 * (self.used + claim.used) + tolerated()
    }

    pub fn add(&mut self, claim: Claim) {
        self.addresses.extend(claim.addresses);
        self.bytes += claim.bytes;
        self.used += claim.used;
    }
}
