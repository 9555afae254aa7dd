//! The rows of a long INSERT stay text until they are bound, a few at a time. As tokens and a syntax tree they would
//! take a hundred times the memory.

use std::ops::Range;

use tarn_types::BATCH_ROWS;

use super::scanner::{Kind, Scanner};

/// A list of more than this many bytes is long, and is bound in pieces of about this size.
pub(super) const PIECE_BYTES: usize = 64 << 10;

/// Moves past the rows after VALUES and gives their bytes, if they are long, need nothing from the rest of the
/// statement, and are its whole query.
pub(super) fn skip(scanner: &mut Scanner) -> Option<Range<usize>> {
    let mut ahead = scanner.clone();
    let mut rows = row(&mut ahead)?;
    while ahead.eat(",") {
        rows.end = row(&mut ahead)?.end;
    }
    let is_whole = matches!(ahead.clone().scan(), Ok(None))
        || [";", "returning", "on"].iter().any(|follower| ahead.clone().eat(follower));
    (is_whole && rows.len() > PIECE_BYTES).then(|| {
        *scanner = ahead;
        rows
    })
}

/// Cuts a list that [`skip`] has found into shorter ones, each of at most a batch of rows.
pub(crate) fn pieces(list: &str) -> impl Iterator<Item = Range<usize>> {
    let mut scanner = Scanner::new(list);
    std::iter::from_fn(move || {
        let (mut piece, mut rows) = (row(&mut scanner)?, 1);
        while scanner.eat(",") && piece.len() < PIECE_BYTES && rows < BATCH_ROWS {
            (piece.end, rows) = (row(&mut scanner)?.end, rows + 1);
        }
        Some(piece)
    })
}

/// Reads a pair of parentheses that holds no parameter and no subquery.
fn row(scanner: &mut Scanner) -> Option<Range<usize>> {
    let (_, first) = scanner.scan().ok()?.filter(|(_, range)| scanner.spelling(range.clone()) == "(")?;
    let mut open = 1usize;
    loop {
        let (kind, range) = scanner.scan().ok()??;
        match (kind, scanner.spelling(range.clone())) {
            (Kind::Punctuation, "(") => open += 1,
            (Kind::Punctuation, ")") if open == 1 => return Some(first.start..range.end),
            (Kind::Punctuation, ")") => open -= 1,
            (Kind::Parameter, _) => return None,
            (Kind::Word, word) if ["select", "table"].iter().any(|start| word.eq_ignore_ascii_case(start)) => {
                return None;
            }
            _ => {}
        }
    }
}
