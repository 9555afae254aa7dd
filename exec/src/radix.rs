//! Partitioning, which joins, grouping and sorts all use to split large state into pieces that fit the CPU's cache.

use tarn_types::interrupt::{STRETCH, checkpoint};

/// Groups rows by their partition, which is below `count`, keeping their order within each.
///
/// Gives the row numbers, and where each partition starts among them, with one more offset for the end.
pub fn partition(partitions: impl ExactSizeIterator<Item = usize> + Clone, count: usize) -> (Vec<u32>, Vec<u32>) {
    let mut offsets = vec![0u32; count + 1];
    partitions.clone().for_each(|partition| offsets[partition + 1] += 1);
    // Each element becomes the start of the partition before it, and the scatter below advances it to that one's end.
    let mut start = 0;
    offsets.iter_mut().for_each(|offset| start += std::mem::replace(offset, start));
    let mut rows = vec![0; partitions.len()];
    for (row, partition) in partitions.enumerate() {
        let cursor = &mut offsets[partition + 1];
        rows[*cursor as usize] = row as u32;
        *cursor += 1;
    }
    (rows, offsets)
}

/// An array of zeros, for types such as atomics that cannot be cloned.
pub fn zeroed<T: Default>(len: usize) -> Vec<T> {
    let mut zeros = Vec::with_capacity(len);
    while zeros.len() < len {
        checkpoint();
        zeros.resize_with(len.min(zeros.len() + STRETCH), T::default);
    }
    zeros
}

#[cfg(test)]
mod tests {
    #[test]
    fn rows_keep_their_order_within_a_partition() {
        assert_eq!(super::partition([2, 0, 2, 0].into_iter(), 3), (vec![1, 3, 0, 2], vec![0, 2, 2, 4]));
    }
}
