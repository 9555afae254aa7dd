//! Converts a column's values in their plainest spellings straight into a vector. What it leaves goes to
//! [`Spelling::read`], which gives the same for every value that it takes.

use tarn_types::datetime::Civil;
use tarn_types::{Flat, Native, Strings, Type, View, Zone};

use super::Spelling;
use super::moment::Moment;
use super::spelling::truth;
use crate::text::Chunk;
use crate::text::format::Target;

/// Where a value is in a chunk. It begins and ends between characters.
#[derive(Clone, Copy, Default)]
pub(crate) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

const POWERS_OF_TEN: [u64; 19] = {
    let (mut powers, mut at) = ([1; 19], 1);
    while at < powers.len() {
        powers[at] = powers[at - 1] * 10;
        at += 1;
    }
    powers
};

/// Gives a slot for each span, and the rows that it left. An empty span is always left.
pub(crate) fn convert_plain(
    chunk: &Chunk,
    spans: &[Span],
    spelling: &Spelling,
    target: &Target,
    zone: &Zone,
) -> (Flat, Vec<u32>) {
    let (text, ty) = (chunk.buffer.as_slice(), &target.field.ty);
    let keeps_zeros = !target.is_declared;
    let is_value = |word: &String| word.bytes().any(|byte| byte.is_ascii_digit()) || truth(word.as_bytes()).is_some();
    let whole = |span| decimal(text, span, (None, 0), keeps_zeros);
    let moment = |span: Span| {
        let moment = spelling.options.moment(&text[span.range()]);
        let moment = moment.filter(|moment: &Moment| spelling.order.is_some() || !moment.needs_order())?;
        spelling.moment_value(&moment, target, zone).ok()?.as_integer()
    };
    match *ty {
        Type::Text | Type::Varchar(None) => views(chunk, spans, spelling, 1..=u32::MAX),
        Type::Varchar(Some(most)) => views(chunk, spans, spelling, 1..=most),
        Type::Char(Some(len)) if chunk.charset == tarn_types::Charset::Ascii => {
            views(chunk, spans, spelling, len..=len)
        }
        _ if spelling.nulls.iter().any(is_value) => none(ty, spans),
        Type::Int2 => slots(spans, |span| i16::try_from(whole(span)?).ok().map(i32::from)),
        Type::Int4 => slots(spans, |span| i32::try_from(whole(span)?).ok()),
        Type::Int8 => slots(spans, whole),
        Type::Decimal { precision, scale } if scale <= Type::MAX_NARROW_PRECISION => {
            let limit = POWERS_OF_TEN[usize::from(precision.min(Type::MAX_NARROW_PRECISION))];
            let shape = (spelling.mark, scale.into());
            slots(spans, |span| decimal(text, span, shape, keeps_zeros).filter(|value| value.unsigned_abs() < limit))
        }
        Type::Float8 if spelling.mark == Some(b'.') => slots(spans, |span| float(&text[span.range()])),
        Type::Bool => slots(spans, |span| truth(&text[span.range()]).map(u8::from)),
        Type::Date if spelling.options.patterns.is_empty() => {
            slots(spans, |span| iso_date(&text[span.range()]).or_else(|| Some(moment(span)? as i32)))
        }
        Type::Date => slots(spans, |span| Some(moment(span)? as i32)),
        Type::Timestamp | Type::TimestampTz => slots(spans, |span| Some(moment(span)? as i64)),
        _ => none(ty, spans),
    }
}

fn none(ty: &Type, spans: &[Span]) -> (Flat, Vec<u32>) {
    (Flat::null(ty.narrowest(), spans.len()).with_nulls(None), (0..spans.len() as u32).collect())
}

#[inline]
fn fill<T: Default>(spans: &[Span], convert: impl Fn(Span) -> Option<T>) -> (Vec<T>, Vec<u32>) {
    let mut left = Vec::new();
    let slot = |(row, &span): (usize, &Span)| {
        convert(span).unwrap_or_else(|| {
            left.push(row as u32);
            T::default()
        })
    };
    (spans.iter().enumerate().map(slot).collect(), left)
}

#[inline]
fn slots<T: Native>(spans: &[Span], convert: impl Fn(Span) -> Option<T>) -> (Flat, Vec<u32>) {
    let (slots, left) = fill(spans, convert);
    (slots.into(), left)
}

/// The chunk's padding makes room for this at any place in its text.
#[inline]
fn load<const N: usize>(text: &[u8], at: usize) -> [u8; N] {
    *text[at..].first_chunk().expect("a chunk is padded")
}

/// Strings stay where they are. Those that begin as a word for NULL does and are as long are left.
fn views(
    chunk: &Chunk,
    spans: &[Span],
    spelling: &Spelling,
    lengths: std::ops::RangeInclusive<u32>,
) -> (Flat, Vec<u32>) {
    const INLINE_MASKS: [u128; View::INLINE + 1] = {
        let (mut masks, mut len) = ([0; View::INLINE + 1], 1);
        while len < masks.len() {
            masks[len] = (1 << (8 * len)) - 1;
            len += 1;
        }
        masks
    };
    let text = chunk.buffer.as_slice();
    let nulls: Vec<u64> = spelling.text_nulls.iter().map(|word| View::new(word.as_bytes(), 0, 0).head()).collect();
    // Few values are as long as any such word, which spares the others the search.
    let null_lengths = nulls.iter().fold(0u64, |all, &head| all | 1 << (head % 64));
    let (views, left) = fill(spans, |Span { start, end }| {
        let (len, bytes) = (end - start, u128::from_le_bytes(load(text, start as usize)));
        let inline = bytes & INLINE_MASKS[View::INLINE.min(len as usize)];
        let long = u128::from(bytes as u32) | u128::from(start) << 64;
        let view = std::hint::select_unpredictable(len as usize <= View::INLINE, inline, long) << 32 | u128::from(len);
        let may_be_null = null_lengths >> (len % 64) & 1 == 1 && nulls.contains(&View(view).head());
        (lengths.contains(&len) && !may_be_null).then_some(view)
    });
    // SAFETY: the chunk's text is of its charset, and each view is empty or a span of whole characters in it.
    let strings = unsafe { Strings::from_parts(views.into(), [chunk.buffer.clone()].into(), chunk.charset) };
    (strings.into(), left)
}

/// One to eight digits, all at once.
#[inline(always)]
fn eight_digits(text: &[u8], at: usize, len: usize) -> Option<u64> {
    const EACH: u64 = 0x0101_0101_0101_0101;
    let digits = (u64::from_le_bytes(load(text, at)) ^ (0x30 * EACH)) << (64 - 8 * len);
    let pairs = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
    let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
    ((digits.wrapping_add(0x76 * EACH) | digits) & (0x80 * EACH) == 0)
        .then_some(fours.wrapping_mul(10_000 << 32 | 1) >> 32)
}

#[inline(always)]
fn digits(text: &[u8], start: usize, end: usize) -> Option<u64> {
    match end.wrapping_sub(start) {
        len @ 1..=8 => eight_digits(text, start, len),
        len @ 9..=16 => Some(eight_digits(text, start, len - 8)? * POWERS_OF_TEN[8] + eight_digits(text, end - 8, 8)?),
        _ => None,
    }
}

/// A number with no more places than `scale`, times ten to that power.
#[inline(always)]
fn decimal(text: &[u8], span: Span, (mark, scale): (Option<u8>, usize), keeps_zeros: bool) -> Option<i64> {
    let is_negative = text[span.start as usize] == b'-';
    let (start, end) = (span.start as usize + usize::from(is_negative), span.end as usize);
    let point = match mark {
        Some(mark) if end > start + scale && text[end - scale - 1] == mark => end - scale - 1,
        Some(mark) => text.get(start..end)?.iter().position(|&byte| byte == mark).map_or(end, |at| start + at),
        None => end,
    };
    let mut value = digits(text, start, point)?.checked_mul(POWERS_OF_TEN[scale])?;
    if point < end {
        value =
            value.checked_add(digits(text, point + 1, end)? * POWERS_OF_TEN[scale.checked_sub(end - point - 1)?])?;
    }
    let value = i64::try_from(value).ok()?;
    let is_code = keeps_zeros & (text[start] == b'0') & (point - start > 1);
    (!is_code).then_some(if is_negative { -value } else { value })
}

fn float(text: &[u8]) -> Option<f64> {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    let whole = unsigned.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let is_plain = match &unsigned[whole..] {
        [b'.', b'0'..=b'9', ..] | [] => whole == 1 || whole > 1 && unsigned[0] != b'0',
        _ => whole == 1 && unsigned[1] != b'.',
    };
    // Zero may be an underflow, which is an error.
    std::str::from_utf8(text).ok().filter(|_| is_plain)?.parse().ok().filter(|value: &f64| value.is_normal())
}

#[inline]
fn iso_date(text: &[u8]) -> Option<i32> {
    let &[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1] = text else { return None };
    let number = eight_digits(&[y0, y1, y2, y3, m0, m1, d0, d1], 0, 8)? as u32;
    let year = number / 10_000;
    Civil::new(year as i32, number / 100 % 100, number % 100).filter(|_| year > 0).map(|date| date.to_days() as i32)
}
