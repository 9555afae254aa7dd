//! Seeded damage to text and bytes.

use fastrand::Rng;

/// Pieces that end, nest or overflow something in one of the grammars.
#[rustfmt::skip]
const PIECES: &[&str] = &[
    "0", "-", "+", ".", ",", ":", "e", "1e308", "1e-400", "2147483647", "2147483648", "9223372036854775807",
    "99999999999999999999999999999999999999999", "000000000000", "(", ")", "[", "]", "{", "}", "\"", "\\", "\\u0000",
    "\\ud800", " ", "\n", "é", "€", "𝄞", "İ", "%", "*", "?", "|", "$", "^", "@", "_", "{255}", "\\1", "null", "infinity",
    " BC", "T", "Z",
];

fn variable(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().unwrap())
}

pub fn rng() -> Rng {
    Rng::with_seed(variable("FUZZ_SEED").unwrap_or(1))
}

/// How often to do what a short run does `usual` times.
pub fn rounds(usual: usize) -> usize {
    usual * variable("FUZZ_ROUNDS").unwrap_or(1) as usize
}

pub fn pick<'a, T>(rng: &mut Rng, items: &'a [T]) -> &'a T {
    &items[rng.usize(..items.len())]
}

/// Drops, repeats, moves or replaces a few short runs of `items`. `new` gives something to put in.
pub fn sequence<T: Clone>(rng: &mut Rng, items: &[T], mut new: impl FnMut(&mut Rng) -> Vec<T>) -> Vec<T> {
    let mut items = items.to_vec();
    for _ in 0..*pick(rng, &[1, 1, 1, 2, 3]) {
        let start = rng.usize(..=items.len());
        let run = start..items.len().min(start + *pick(rng, &[1, 1, 1, 2, 4]));
        match rng.u8(..12) {
            0 => items.truncate(start),
            1..3 => drop(items.drain(run)),
            3..5 => {
                let (copy, to) = (items[run].to_vec(), if rng.bool() { start } else { rng.usize(..=items.len()) });
                items.splice(to..to, copy);
            }
            5..7 => drop(items.splice(start..start, new(rng))),
            _ => drop(items.splice(run, new(rng))),
        }
    }
    items
}

pub fn text(rng: &mut Rng, text: &str) -> String {
    sequence(rng, &text.chars().collect::<Vec<_>>(), |rng| pick(rng, PIECES).chars().collect()).into_iter().collect()
}

/// Half of the time the length is kept, so that the damage reaches past the checks of lengths.
pub fn bytes(rng: &mut Rng, bytes: &[u8]) -> Vec<u8> {
    let new = |rng: &mut Rng| match rng.u8(..4) {
        0 => vec![rng.u8(..)],
        1 => pick(rng, PIECES).as_bytes().to_vec(),
        2 => pick(rng, &[0, 1, -1, i16::MAX, i16::MIN]).to_be_bytes().to_vec(),
        _ => pick(rng, &[0, 1, -1, -2, 1 << 24, i32::MAX, i32::MIN]).to_be_bytes().to_vec(),
    };
    if rng.bool() {
        return sequence(rng, bytes, new);
    }
    let (mut bytes, start) = (bytes.to_vec(), rng.usize(..=bytes.len()));
    bytes[start..].iter_mut().zip(new(rng)).for_each(|(byte, new)| *byte = new);
    bytes
}

pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
