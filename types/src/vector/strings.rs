//! Byte strings as 16-byte views, in Arrow's layout.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow_buffer::{Buffer, ScalarBuffer};

use super::{gather, prefetch};
use crate::{Error, Result, SqlState};

/// How many strings ahead of a loop their bytes are asked for.
const AHEAD: usize = 12;

/// A string of up to 12 bytes, padded with zeros, or the first four bytes of a longer one and where to find it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct View(pub u128);

impl View {
    /// The longest string that a view holds by itself.
    pub const INLINE: usize = 12;

    /// The view of `bytes`, which, unless they fit inline, lie at `offset` in buffer number `buffer`.
    #[inline]
    pub fn new(bytes: &[u8], buffer: u32, offset: u32) -> Self {
        let len = bytes.len();
        let word = |at: usize| u128::from(u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]]));
        // Overlapping loads of fixed size are several times faster than a copy of variable length.
        let payload = match len {
            0 => 0,
            1..4 => [0, len / 2, len - 1].iter().fold(0, |all, &at| all | u128::from(bytes[at]) << (8 * at)),
            4..=Self::INLINE => [0, len / 2 - 2, len - 4].iter().fold(0, |all, &at| all | word(at) << (8 * at)),
            _ => word(0) | u128::from(buffer) << 32 | u128::from(offset) << 64,
        };
        Self(payload << 32 | u128::from(len as u32))
    }

    #[inline]
    pub fn length(self) -> usize {
        self.0 as u32 as usize
    }

    #[inline]
    pub fn is_inline(self) -> bool {
        self.length() <= Self::INLINE
    }

    /// The length and the first four bytes, which equal strings share.
    #[inline]
    pub fn head(self) -> u64 {
        self.0 as u64
    }

    /// The first four bytes, as a number that sorts as they do.
    #[inline]
    pub fn prefix(self) -> u32 {
        ((self.0 >> 32) as u32).swap_bytes()
    }

    #[inline]
    fn prefetch<'a>(self, buffer: impl FnOnce(usize) -> &'a [u8]) {
        if !self.is_inline() {
            let (index, offset) = self.location();
            let bytes = buffer(index as usize);
            prefetch(bytes, offset as usize);
            prefetch(bytes, offset as usize + self.length() - 1);
        }
    }

    /// The number of the buffer that holds a string too long to be inline, and the string's offset in it.
    #[inline]
    pub fn location(self) -> (u32, u32) {
        ((self.0 >> 64) as u32, (self.0 >> 96) as u32)
    }

    #[inline]
    fn resolve<'a, B: AsRef<[u8]> + ?Sized + 'a>(slot: &'a u128, buffer: impl FnOnce(usize) -> &'a B) -> &'a [u8] {
        let view = Self(*slot);
        if view.is_inline() {
            return &bytemuck::bytes_of(slot)[4..][..view.length()];
        }
        let (index, offset) = view.location();
        &buffer(index as usize).as_ref()[offset as usize..][..view.length()]
    }
}

/// What is known of every string in a vector, from most to least.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Charset {
    #[default]
    Ascii,
    Utf8,
    Binary,
}

/// Views, and the buffers that the long ones point into.
#[derive(Clone, Debug)]
pub struct Strings {
    views: ScalarBuffer<u128>,
    buffers: Arc<[Buffer]>,
    charset: Charset,
}

impl Strings {
    /// # Safety
    ///
    /// Every string, those in the slots of NULLs too, must be of `charset`.
    pub unsafe fn from_parts(views: ScalarBuffer<u128>, buffers: Arc<[Buffer]>, charset: Charset) -> Self {
        Self { views, buffers, charset }
    }

    /// `len` empty strings.
    pub fn empty(len: usize) -> Self {
        Self { views: vec![0; len].into(), buffers: Arc::default(), charset: Charset::Ascii }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.views.len()
    }

    pub fn is_empty(&self) -> bool {
        self.views.is_empty()
    }

    pub fn views(&self) -> &ScalarBuffer<u128> {
        &self.views
    }

    pub fn buffers(&self) -> &Arc<[Buffer]> {
        &self.buffers
    }

    pub fn charset(&self) -> Charset {
        self.charset
    }

    #[inline]
    pub fn view(&self, row: usize) -> View {
        View(self.views[row])
    }

    #[inline]
    pub fn get(&self, row: usize) -> &[u8] {
        View::resolve(&self.views[row], |index| self.buffers[index].as_slice())
    }

    /// Asks the CPU for the bytes of a string that is some way after `row`, for a loop over strings that lie anywhere.
    #[inline]
    pub fn prefetch_after(&self, row: usize) {
        if let Some(&slot) = self.views.get(row + AHEAD) {
            View(slot).prefetch(|index| self.buffers[index].as_slice());
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        (0..self.len()).map(|row| self.get(row))
    }

    /// The strings as text. They are checked only if their producer did not vouch for them.
    pub fn texts(&self) -> Result<Texts<'_>> {
        if self.charset == Charset::Binary && !self.iter().all(|bytes| simdutf8::basic::from_utf8(bytes).is_ok()) {
            return Err(Error::new(
                SqlState::CHARACTER_NOT_IN_REPERTOIRE,
                "invalid byte sequence for encoding \"UTF8\"",
            ));
        }
        Ok(Texts(self))
    }

    #[inline]
    pub fn equal(&self, row: usize, other: &Self, other_row: usize) -> bool {
        let (a, b) = (self.view(row), other.view(other_row));
        if a.is_inline() { a == b } else { a.head() == b.head() && self.get(row) == other.get(other_row) }
    }

    #[inline]
    pub fn compare(&self, row: usize, other: &Self, other_row: usize) -> Ordering {
        let by_prefix = self.view(row).prefix().cmp(&other.view(other_row).prefix());
        by_prefix.then_with(|| self.get(row).cmp(other.get(other_row)))
    }

    pub fn take(&self, rows: &[u32]) -> Self {
        self.with_views(gather(&self.views, rows).into())
    }

    pub fn slice(&self, offset: usize, len: usize) -> Self {
        self.with_views(self.views.slice(offset, len))
    }

    pub(super) fn repeat(&self, len: usize) -> Self {
        self.with_views(vec![self.views[0]; len].into())
    }

    fn with_views(&self, views: ScalarBuffer<u128>) -> Self {
        Self { views, buffers: Arc::clone(&self.buffers), charset: self.charset }
    }

    /// The size of the views and of the bytes that they point to.
    pub fn bytes(&self) -> usize {
        let long = |&slot: &u128| if View(slot).is_inline() { 0 } else { View(slot).length() };
        self.views.inner().len() + self.views.iter().map(long).sum::<usize>()
    }
}

/// [`Strings`] that are known to be UTF-8.
#[derive(Clone, Copy)]
pub struct Texts<'a>(&'a Strings);

impl<'a> Texts<'a> {
    #[inline]
    pub fn get(self, row: usize) -> &'a str {
        // SAFETY: `Strings::texts` makes a `Texts` only of strings that are UTF-8.
        unsafe { std::str::from_utf8_unchecked(self.0.get(row)) }
    }

    pub fn is_ascii(self) -> bool {
        self.0.charset == Charset::Ascii
    }
}

/// Copies strings into buffers of its own.
#[derive(Debug, Default)]
pub struct StringsBuilder {
    views: Vec<u128>,
    buffers: Vec<Vec<u8>>,
    heap_bytes: usize,
    /// Whether anything was pushed that may not be UTF-8.
    binary: bool,
}

impl StringsBuilder {
    /// Buffers double in size up to this, and are never reallocated.
    const LARGEST_BUFFER: usize = 1 << 21;

    pub fn with_capacity(rows: usize) -> Self {
        Self { views: Vec::with_capacity(rows), ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.views.len()
    }

    pub fn is_empty(&self) -> bool {
        self.views.is_empty()
    }

    #[inline]
    pub fn push(&mut self, bytes: &[u8]) {
        self.binary = true;
        self.store(bytes);
    }

    /// As [`Self::push`], but takes the bytes away if they are too many to be worth copying.
    pub fn push_taking(&mut self, bytes: &mut Vec<u8>) {
        if !(Self::LARGEST_BUFFER..=i32::MAX as usize).contains(&bytes.len()) {
            return self.push(bytes);
        }
        self.binary = true;
        self.views.push(View::new(bytes, self.buffers.len() as u32, 0).0);
        self.heap_bytes += bytes.capacity();
        self.buffers.push(std::mem::take(bytes));
    }

    /// Appends the `len` low bytes of a word, which are few enough to be inline.
    #[inline]
    pub(crate) fn push_inline(&mut self, bytes: u128, len: usize) {
        assert!(len <= View::INLINE);
        self.binary = true;
        self.views.push((bytes & ((1 << (8 * len)) - 1)) << 32 | len as u128);
    }

    #[inline]
    pub fn push_str(&mut self, text: &str) {
        self.store(text.as_bytes());
    }

    /// Appends the given rows of `source`.
    pub fn extend(&mut self, source: &Strings, rows: impl ExactSizeIterator<Item = usize>) {
        self.binary |= source.charset == Charset::Binary;
        self.views.reserve(rows.len());
        for row in rows {
            match source.view(row) {
                view if view.is_inline() => self.views.push(view.0),
                _ => {
                    source.prefetch_after(row);
                    self.store(source.get(row));
                }
            }
        }
    }

    /// Gives the other case to the ASCII letters of the case that `a` has, a whole buffer at a time.
    pub fn flip_case(&mut self, a: u8) {
        assert!(a.eq_ignore_ascii_case(&b'a'));
        let flip = |byte: u8| byte ^ (u8::from(byte.wrapping_sub(a) < 26) << 5);
        self.buffers.iter_mut().for_each(|buffer| buffer.iter_mut().for_each(|byte| *byte = flip(*byte)));
        for slot in &mut self.views {
            let text = if View(*slot).is_inline() { u128::MAX } else { u32::MAX.into() } << 32;
            *slot = *slot & !text | u128::from_le_bytes(slot.to_le_bytes().map(flip)) & text;
        }
    }

    #[inline]
    fn store(&mut self, bytes: &[u8]) {
        if bytes.len() <= View::INLINE {
            return self.views.push(View::new(bytes, 0, 0).0);
        }
        if self.buffers.last().is_none_or(|last| last.capacity() - last.len() < bytes.len()) {
            self.add_buffer(bytes.len());
        }
        let index = self.buffers.len() - 1;
        let buffer = &mut self.buffers[index];
        self.views.push(View::new(bytes, index as u32, buffer.len() as u32).0);
        buffer.extend_from_slice(bytes);
    }

    #[cold]
    fn add_buffer(&mut self, at_least: usize) {
        assert!(at_least <= i32::MAX as usize, "a string of {at_least} bytes is too long");
        let expected = (self.views.capacity() - self.views.len()).saturating_mul(at_least);
        let capacity = self.heap_bytes.max(expected).min(Self::LARGEST_BUFFER).max(at_least);
        self.heap_bytes += capacity;
        self.buffers.push(Vec::with_capacity(capacity));
    }

    #[inline]
    pub fn get(&self, row: usize) -> &[u8] {
        View::resolve(&self.views[row], |index| &self.buffers[index])
    }

    /// Whether each of the `rows` that were pushed equals the string of `other` at the same place in `other_rows`.
    ///
    /// The views are gathered first, and the bytes asked for ahead, so that many cache misses overlap.
    pub fn equal(&self, rows: &[u32], other: &Strings, other_rows: &[u32]) -> Vec<bool> {
        let (own_buffer, other_buffer) = (|at: usize| &self.buffers[at][..], |at: usize| other.buffers[at].as_slice());
        let (own, others) = (gather(&self.views, rows), gather(&other.views, other_rows));
        if self.buffers.is_empty() {
            return own.iter().zip(&others).map(|(a, b)| a == b).collect();
        }
        let equal = |place: usize| {
            let (a, b) = (&own[place], &others[place]);
            if let Some((&a, &b)) = own.get(place + AHEAD).zip(others.get(place + AHEAD)) {
                View(a).prefetch(own_buffer);
                View(b).prefetch(other_buffer);
            }
            if View(*a).is_inline() {
                return a == b;
            }
            View(*a).head() == View(*b).head() && View::resolve(a, own_buffer) == View::resolve(b, other_buffer)
        };
        (0..own.len()).map(equal).collect()
    }

    /// The memory allocated so far.
    pub fn bytes(&self) -> usize {
        self.views.capacity() * size_of::<u128>() + self.heap_bytes
    }

    pub fn finish(self) -> Strings {
        const HIGH_BITS: u128 = u128::from_le_bytes([0x80; 16]) << 32;
        let inline_bits = self.views.iter().fold(0, |all, &slot| all | if View(slot).is_inline() { slot } else { 0 });
        let charset = if inline_bits & HIGH_BITS == 0 && self.buffers.iter().all(|buffer| buffer.is_ascii()) {
            Charset::Ascii
        } else if self.binary {
            Charset::Binary
        } else {
            Charset::Utf8
        };
        Strings { views: self.views.into(), buffers: self.buffers.into_iter().map(Buffer::from_vec).collect(), charset }
    }
}

impl<'a> FromIterator<&'a str> for Strings {
    fn from_iter<I: IntoIterator<Item = &'a str>>(texts: I) -> Self {
        let mut builder = StringsBuilder::default();
        texts.into_iter().for_each(|text| builder.push_str(text));
        builder.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_of_every_length_come_back_and_sort_as_bytes() {
        let texts: Vec<&str> = (0..=26).map(|len| &"abcdefghijklmnopqrstuvwxyz"[..len]).collect();
        let strings: Strings = texts.iter().copied().collect();
        assert_eq!(strings.charset(), Charset::Ascii);
        for (i, a) in texts.iter().enumerate() {
            assert_eq!(strings.get(i), a.as_bytes());
            for (j, b) in texts.iter().enumerate() {
                assert_eq!(strings.compare(i, &strings, j), a.cmp(b));
                assert_eq!(strings.equal(i, &strings, j), i == j);
            }
        }
    }

    #[test]
    fn bytes_that_are_not_utf8_are_refused_as_text() {
        assert_eq!(Strings::from_iter(["größe"]).charset(), Charset::Utf8);
        let mut builder = StringsBuilder::default();
        builder.push(b"\xff");
        assert_eq!(
            builder.finish().texts().err().map(|error| error.state),
            Some(SqlState::CHARACTER_NOT_IN_REPERTOIRE)
        );
    }
}
