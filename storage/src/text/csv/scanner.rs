//! Finds the separators and line ends that are outside quotes, 64 bytes at a time.
//!
//! [`State::after`] defines the syntax. Where every quote in a block opens or closes a field or is doubled, a byte is
//! inside quotes if an odd number of them come before it, and bit masks give the same answer at once.

/// Stands for a character that a dialect lacks, since UTF-8 never has this byte.
pub(super) const ABSENT: u8 = 0xff;
pub(super) const BLOCK: usize = 64;

/// The characters that give a file its structure. Each is ASCII, or [`ABSENT`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Dialect {
    pub separator: u8,
    pub quote: u8,
    /// Within quotes, protects a quote or itself. A doubled quote needs none.
    pub escape: u8,
    pub comment: u8,
}

/// A bit for each byte of a block.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Marks {
    pub separators: u64,
    /// LF, and a CR that no LF follows.
    pub line_ends: u64,
    /// Text after a closing quote.
    pub faults: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    RowStart,
    /// Only spaces have come, so a quote would still open the field.
    FieldStart,
    /// A quote is a character like any other.
    Unquoted,
    Quoted,
    Escaped,
    /// After a quote that closes the field, unless another follows.
    Closed,
    ClosedAndSpaced,
    Comment,
}

impl State {
    /// Also tells whether the byte is a fault.
    fn after(self, byte: u8, dialect: &Dialect) -> (Self, bool) {
        let next = match self {
            Self::Escaped => Self::Quoted,
            Self::Quoted if byte == dialect.escape => Self::Escaped,
            Self::Quoted if byte == dialect.quote => Self::Closed,
            Self::Quoted => self,
            _ if byte == b'\n' || byte == b'\r' => Self::RowStart,
            Self::Comment => self,
            Self::RowStart if byte == dialect.comment => Self::Comment,
            _ if byte == dialect.separator => Self::FieldStart,
            Self::RowStart | Self::FieldStart | Self::Closed if byte == dialect.quote => Self::Quoted,
            Self::RowStart | Self::FieldStart if byte == b' ' => Self::FieldStart,
            Self::Closed | Self::ClosedAndSpaced if byte == b' ' => Self::ClosedAndSpaced,
            Self::Closed | Self::ClosedAndSpaced => return (Self::Unquoted, true),
            _ => Self::Unquoted,
        };
        (next, false)
    }
}

pub(super) struct Scanner<'a> {
    dialect: Dialect,
    /// Begins with a row.
    text: &'a [u8],
    /// Known only after a block that was read byte by byte.
    state: Option<State>,
    /// All ones if the last byte was inside quotes.
    inside: u64,
    /// One if the last byte ended a field, and one if it closed a quote.
    after_boundary: u64,
    after_closing: u64,
    pub has_quotes: bool,
    /// Whether any field may need more than its first and last byte taken off.
    pub has_odd_quotes: bool,
}

impl<'a> Scanner<'a> {
    pub fn new(dialect: Dialect, text: &'a [u8]) -> Self {
        let (inside, after_boundary, after_closing) = (0, 1, 0);
        Self {
            dialect,
            text,
            state: None,
            inside,
            after_boundary,
            after_closing,
            has_quotes: false,
            has_odd_quotes: false,
        }
    }

    pub fn is_in_quotes(&self) -> bool {
        self.inside != 0
    }

    /// The blocks must be asked for in order.
    #[inline(always)]
    pub fn block(&mut self, at: usize) -> Marks {
        match self.text[at..].split_first_chunk() {
            Some((block, [next, ..])) => self.marks(block, *next, at),
            _ => self.last_block(at),
        }
    }

    /// A CR at the very end is no line end, since its LF may be still to come.
    #[cold]
    fn last_block(&mut self, at: usize) -> Marks {
        let (mut block, len) = ([b'\n'; BLOCK], self.text.len() - at);
        block[..len].copy_from_slice(&self.text[at..]);
        let marks = self.marks(&block, b'\n', at);
        Marks { line_ends: marks.line_ends & u64::MAX >> (BLOCK - len), ..marks }
    }

    #[inline(always)]
    fn marks(&mut self, block: &[u8; BLOCK], next: u8, at: usize) -> Marks {
        let Dialect { separator, quote, escape, comment } = self.dialect;
        let (separators, quotes) = (equal(block, separator), equal(block, quote));
        let (feeds, returns) = (equal(block, b'\n'), equal(block, b'\r'));
        let line_ends = feeds | returns & !(feeds >> 1 | u64::from(next == b'\n') << 63);
        let inside = [1, 2, 4, 8, 16, 32].iter().fold(quotes, |odd, shift| odd ^ odd << shift) ^ self.inside;
        let (boundaries, closing) = (separators | feeds | returns, quotes & !inside);
        let after_closing = closing << 1 | self.after_closing;
        let stray = quotes & inside & !(boundaries << 1 | self.after_boundary | after_closing);
        let mut odd = stray | after_closing & !(boundaries | quotes);
        if escape & comment != ABSENT {
            odd |= equal(block, escape) | equal(block, comment);
        }
        if odd != 0 || matches!(self.state, Some(State::Escaped | State::ClosedAndSpaced | State::Comment)) {
            return self.byte_by_byte(block, line_ends, at);
        }
        self.has_quotes |= quotes != 0;
        self.has_odd_quotes |= after_closing & quotes != 0;
        (self.state, self.inside) = (None, (inside.cast_signed() >> 63).cast_unsigned());
        (self.after_boundary, self.after_closing) = (boundaries >> 63, closing >> 63);
        Marks { separators: separators & !inside, line_ends: line_ends & !inside, faults: 0 }
    }

    #[cold]
    fn byte_by_byte(&mut self, block: &[u8; BLOCK], line_ends: u64, at: usize) -> Marks {
        let (mut state, mut marks) = (self.state.unwrap_or_else(|| self.state_before(at)), Marks::default());
        for (bit, &byte) in block.iter().enumerate() {
            let is_fault;
            (state, is_fault) = state.after(byte, &self.dialect);
            marks.separators |= u64::from(state == State::FieldStart && byte == self.dialect.separator) << bit;
            marks.line_ends |= u64::from(state == State::RowStart) << bit & line_ends;
            marks.faults |= u64::from(is_fault) << bit;
        }
        (self.state, self.has_quotes, self.has_odd_quotes) = (Some(state), true, true);
        self.inside = if matches!(state, State::Quoted | State::Escaped) { u64::MAX } else { 0 };
        self.after_boundary = u64::from(matches!(state, State::RowStart | State::FieldStart));
        self.after_closing = u64::from(state == State::Closed);
        marks
    }

    /// The state after blocks that were regular.
    fn state_before(&self, at: usize) -> State {
        let is_padding = |byte: u8| byte == b' ' && byte != self.dialect.separator;
        match self.text[..at].iter().rposition(|&byte| !is_padding(byte)).map(|last| self.text[last]) {
            _ if self.inside != 0 => State::Quoted,
            _ if self.after_closing == 1 => State::Closed,
            None | Some(b'\n' | b'\r') if self.after_boundary == 1 => State::RowStart,
            None | Some(b'\n' | b'\r') => State::FieldStart,
            Some(byte) if byte == self.dialect.separator => State::FieldStart,
            Some(_) => State::Unquoted,
        }
    }
}

impl Dialect {
    /// The length of the whole rows in `text`.
    pub fn cut(&self, text: &[u8]) -> usize {
        if memchr::memchr(self.quote, text).is_none() {
            let text = text.strip_suffix(b"\r").unwrap_or(text);
            return memchr::memrchr2(b'\n', b'\r', text).map_or(0, |end| end + 1);
        }
        let (mut scanner, mut len) = (Scanner::new(*self, text), 0);
        for at in (0..text.len()).step_by(BLOCK) {
            let ends = scanner.block(at).line_ends;
            len = std::hint::select_unpredictable(ends == 0, len, at + BLOCK - ends.leading_zeros() as usize);
        }
        len
    }
}

/// A bit for each byte that is `wanted`.
#[inline(always)]
fn equal(block: &[u8; BLOCK], wanted: u8) -> u64 {
    #[cfg(all(target_arch = "x86_64", target_feature = "avx2"))]
    // SAFETY: the build is for processors with AVX2, and both loads are within the block and need no alignment.
    unsafe {
        use std::arch::x86_64::{_mm256_cmpeq_epi8, _mm256_loadu_si256, _mm256_movemask_epi8, _mm256_set1_epi8};
        let wanted = _mm256_set1_epi8(wanted.cast_signed());
        let low = _mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_loadu_si256(block.as_ptr().cast()), wanted));
        let high = _mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_loadu_si256(block[32..].as_ptr().cast()), wanted));
        u64::from(low.cast_unsigned()) | u64::from(high.cast_unsigned()) << 32
    }
    #[cfg(not(all(target_arch = "x86_64", target_feature = "avx2")))]
    {
        // The product gathers the lowest bits of eight bytes in its highest byte.
        let flags = block.map(|byte| u8::from(byte == wanted));
        let gather = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        flags.as_chunks().0.iter().rev().fold(0, |bits, eight| bits << 8 | gather(eight))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_agree_with_reading_byte_by_byte() {
        let pieces = ["abc", "defghijk", ",", ",", "\n", "\r\n", ",\"x,\n\"\"y\",", "   ", "\r", "\"", "\\", "#"];
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..2000 {
            let (escape, comment) = if round % 3 == 0 { (b'\\', b'#') } else { (ABSENT, ABSENT) };
            let dialect = Dialect { separator: b',', quote: b'"', escape, comment };
            // The odd pieces are rare, so that regular blocks and others follow each other.
            let piece = |_| pieces[if random.u8(..20) == 0 { random.usize(..pieces.len()) } else { random.usize(..8) }];
            let text: String = (0..100).map(piece).collect();
            let (text, mut state) = (text.as_bytes(), State::RowStart);
            let mut scanner = Scanner::new(dialect, text);
            for at in (0..text.len()).step_by(BLOCK) {
                let mut expected = Marks::default();
                for (bit, &byte) in text[at..].iter().take(BLOCK).enumerate() {
                    let (next, is_fault) = state.after(byte, &dialect);
                    let awaits_feed = byte == b'\r' && text.get(at + bit + 1).is_none_or(|&next| next == b'\n');
                    expected.separators |= u64::from(next == State::FieldStart && byte == b',') << bit;
                    expected.line_ends |= u64::from(next == State::RowStart && !awaits_feed) << bit;
                    expected.faults |= u64::from(is_fault) << bit;
                    state = next;
                }
                assert_eq!(scanner.block(at), expected, "at {at} of {:?}", String::from_utf8_lossy(text));
            }
        }
    }
}
