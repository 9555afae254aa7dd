//! Builds position lists from masks, without a branch per row.

/// For each byte, the numbers of its set bits.
static SET_BITS: [[u8; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut byte = 0;
    while byte < 256 {
        let (mut bit, mut found) = (0, 0);
        while bit < 8 {
            if byte >> bit & 1 == 1 {
                table[byte][found] = bit as u8;
                found += 1;
            }
            bit += 1;
        }
        byte += 1;
    }
    table
};

/// The numbers of the set bits, ascending.
pub fn from_mask(mask: &[u64]) -> Vec<u32> {
    let count: usize = mask.iter().map(|word| word.count_ones() as usize).sum();
    // Eight positions are written at a time, whether or not they are all wanted.
    let mut positions: Vec<u32> = Vec::with_capacity(count + 8);
    let spare = positions.spare_capacity_mut();
    let mut written = 0;
    let sparse = count <= mask.len() * 4;
    for (index, &word) in mask.iter().enumerate() {
        let base = index as u32 * 64;
        if sparse {
            let mut rest = word;
            while rest != 0 {
                let found = rest.count_ones().min(4) as usize;
                for slot in &mut spare[written..written + 4] {
                    slot.write(base + rest.trailing_zeros());
                    rest &= rest.wrapping_sub(1);
                }
                written += found;
            }
            continue;
        }
        for (byte, base) in word.to_le_bytes().into_iter().zip((base..).step_by(8)) {
            for (slot, bit) in spare[written..written + 8].iter_mut().zip(SET_BITS[usize::from(byte)]) {
                slot.write(base + u32::from(bit));
            }
            written += byte.count_ones() as usize;
        }
    }
    // SAFETY: the loop wrote a position for each of the `count` set bits, one after another.
    unsafe { positions.set_len(count) };
    positions
}

/// Packs 64 bytes that are 0 or 1 into a word.
#[inline]
pub fn pack_word(flags: &[u8; 64]) -> u64 {
    // The multiplication moves the low bit of each of eight bytes into the top byte.
    let byte = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().enumerate().fold(0, |word, (index, eight)| word | byte(eight) << (8 * index))
}

/// Packs bytes that are 0 or 1 into bits.
pub fn pack(flags: &[u8]) -> Vec<u64> {
    let (whole, rest) = flags.as_chunks();
    let mut mask = Vec::with_capacity(whole.len() + 1);
    mask.extend(whole.iter().map(pack_word));
    if !rest.is_empty() {
        let mut padded = [0; 64];
        padded[..rest.len()].copy_from_slice(rest);
        mask.push(pack_word(&padded));
    }
    mask
}

/// The positions of the bytes that are 1, among bytes that are 0 or 1.
pub fn from_flags(flags: &[u8]) -> Vec<u32> {
    from_mask(&pack(flags))
}

/// The rows of a batch that `chosen` picks out of its `active` ones, where `None` means that all are active.
pub fn compose(active: Option<&[u32]>, chosen: Vec<u32>) -> Vec<u32> {
    match active {
        Some(active) => crate::gather(active, &chosen),
        None => chosen,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_of_any_length_and_density_give_their_positions() {
        let mut random = fastrand::Rng::with_seed(7);
        for len in [0, 1, 63, 64, 65, 1000, 2048] {
            for percent in [0, 2, 6, 50, 100] {
                let flags: Vec<u8> = (0..len).map(|_| u8::from(random.u8(..100) < percent)).collect();
                let expected: Vec<u32> = (0..len).filter(|&row| flags[row as usize] == 1).collect();
                assert_eq!(from_flags(&flags), expected);
            }
        }
    }
}
