//! PostgreSQL's hash of text, with which applications name advisory locks. It is Bob Jenkins's lookup3.

use tarn_macros::scalar;

/// Gives the hash that PostgreSQL gives on a little-endian machine.
#[scalar("hashtext(text) -> int4", example("hashtext('migrations')", "331260518"))]
fn hashtext(text: &str) -> i32 {
    let mut state = [0x9e37_79b9_u32.wrapping_add(3_923_095).wrapping_add(text.len() as u32); 3];
    let (blocks, tail) = text.as_bytes().as_chunks();
    for block in blocks {
        absorb(&mut state, block);
        for (step, turn) in [4, 6, 8, 16, 19, 4].into_iter().enumerate() {
            let [own, next, last] = [step, step + 1, step + 2].map(|index| index % 3);
            state[own] = state[own].wrapping_sub(state[last]) ^ state[last].rotate_left(turn);
            state[last] = state[last].wrapping_add(state[next]);
        }
    }
    // The lowest byte of the third word is left empty.
    let mut block = [0; 12];
    tail.iter().enumerate().for_each(|(index, &byte)| block[index + usize::from(index >= 8)] = byte);
    absorb(&mut state, &block);
    for (step, turn) in [14, 11, 25, 16, 4, 14, 24].into_iter().enumerate() {
        let (own, other) = ((step + 2) % 3, state[(step + 1) % 3]);
        state[own] = (state[own] ^ other).wrapping_sub(other.rotate_left(turn));
    }
    state[2] as i32
}

fn absorb(state: &mut [u32; 3], block: &[u8; 12]) {
    for (word, bytes) in state.iter_mut().zip(block.as_chunks().0) {
        *word = word.wrapping_add(u32::from_le_bytes(*bytes));
    }
}
