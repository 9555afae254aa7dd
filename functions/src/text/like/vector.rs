//! Matches one pattern against a vector, ruling out most rows without looking at them one by one.

use memchr::memmem::Finder;
use tarn_types::{Strings, View};

use super::pattern::Pattern;

/// A buffer is searched as a whole only if the vector's strings make up at least one part in this many of the span.
const MAX_SPARSENESS: usize = 4;

pub fn matches(pattern: &Pattern, strings: &Strings) -> Vec<u8> {
    let candidates = match (pattern.prefix(), pattern.infix()) {
        ([], Some(infix)) => may_contain(infix, strings),
        (prefix, _) => may_start_with(prefix, strings),
    };
    let confirm = |(row, is_candidate)| u8::from(is_candidate && pattern.matches(strings.get(row)));
    candidates.into_iter().enumerate().map(confirm).collect()
}

/// As [`matches`], for a pattern in lower case and strings in any.
pub fn matches_folded(pattern: &Pattern, strings: &Strings) -> Vec<u8> {
    let mut folded = Vec::new();
    let matches = |text: &[u8]| {
        folded.clear();
        folded.extend(text.iter().map(u8::to_ascii_lowercase));
        u8::from(pattern.matches(&folded))
    };
    strings.iter().map(matches).collect()
}

/// Tests the first bytes, which lie in the views.
fn may_start_with(prefix: &[u8], strings: &Strings) -> Vec<bool> {
    let head = &prefix[..prefix.len().min(4)];
    let (expected, mask) = (View::new(head, 0, 0).prefix(), View::new(&[0xff; 4][..head.len()], 0, 0).prefix());
    strings.views().iter().map(|&view| View(view).prefix() & mask == expected).collect()
}

/// Strings are too short for SIMD search to get up to speed, but they usually lie in order in one buffer. So one
/// search runs on from string to string, and a string that ends before its next find cannot contain the bytes.
fn may_contain(infix: &Finder, strings: &Strings) -> Vec<bool> {
    let long = strings.views().iter().map(|&view| View(view)).filter(|view| !view.is_inline());
    let Some((buffer, span)) = dense_span(long) else { return vec![true; strings.len()] };
    let bytes = &strings.buffers()[buffer as usize][..span.end];
    let find_from = |start: usize| infix.find(&bytes[start..]).map_or(span.end, |offset| start + offset);
    let mut next_find = find_from(span.start);
    let may_contain = |&view: &u128| {
        let view = View(view);
        if view.is_inline() {
            return true;
        }
        let start = view.location().1 as usize;
        if next_find < start {
            next_find = find_from(start);
        }
        next_find < start + view.length()
    };
    strings.views().iter().map(may_contain).collect()
}

/// The buffer and the range of it that the strings lie in, if they are in order and fill enough of it.
fn dense_span(mut views: impl Iterator<Item = View> + Clone) -> Option<(u32, std::ops::Range<usize>)> {
    let (buffer, start) = views.clone().next()?.location();
    let (end, total) = views.try_fold((0, 0), |(end, total), view| {
        let (own_buffer, offset) = view.location();
        let follows = own_buffer == buffer && offset as usize >= end;
        follows.then_some((offset as usize + view.length(), total + view.length()))
    })?;
    let span = start as usize..end;
    (span.len() <= total * MAX_SPARSENESS).then_some((buffer, span))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// LIKE by its definition.
    fn backtrack(text: &[char], pattern: &[char]) -> bool {
        match pattern {
            [] => text.is_empty(),
            ['%', rest @ ..] => (0..=text.len()).any(|skipped| backtrack(&text[skipped..], rest)),
            [first, rest @ ..] => {
                text.first().is_some_and(|it| it == first || *first == '_') && backtrack(&text[1..], rest)
            }
        }
    }

    #[test]
    fn compiled_patterns_agree_with_the_definition() {
        let mut rng = fastrand::Rng::with_seed(7);
        let mut random = |alphabet: &[char], longest: usize| -> Vec<char> {
            (0..rng.usize(..=longest)).map(|_| alphabet[rng.usize(..alphabet.len())]).collect()
        };
        let texts: Vec<Vec<char>> = (0..150).map(|_| random(&['a', 'b', 'c', 'é', '€'], 14)).collect();
        let owned: Vec<String> = texts.iter().map(String::from_iter).collect();
        let mut builder = tarn_types::StringsBuilder::with_capacity(4 * owned.len());
        owned.iter().for_each(|text| builder.push_str(text));
        let in_order = builder.finish();
        assert_eq!(in_order.buffers().len(), 1);
        let reversed = in_order.take(&(0..150).rev().collect::<Vec<_>>());
        for _ in 0..1000 {
            let source = random(&['a', 'b', 'é', '%', '%', '_'], 7);
            let pattern = Pattern::compile(&String::from_iter(&source)).unwrap();
            let mut expected: Vec<u8> = texts.iter().map(|text| u8::from(backtrack(text, &source))).collect();
            assert_eq!(matches(&pattern, &in_order), expected, "{source:?}");
            expected.reverse();
            assert_eq!(matches(&pattern, &reversed), expected, "{source:?}");
        }
    }
}
