//! Matches one pattern against a vector, ruling out most rows without looking at them one by one.

use tarn_types::{Strings, View};

use super::infix::Infix;
use super::pattern::Pattern;

/// A buffer is searched as a whole only if the vector's strings make up at least one part in this many of the span.
const MAX_SPARSENESS: usize = 4;

pub struct Matcher {
    pattern: Pattern,
    infix: Option<Infix>,
    /// Present if case is ignored, when the pattern is in lower case. It is room for a string in the same.
    folded: Option<Vec<u8>>,
}

impl Matcher {
    pub fn new(pattern: Pattern, folds_case: bool) -> Self {
        let infix = pattern.infix().map(|needle| Infix::new(needle, folds_case));
        Self { pattern, infix, folded: folds_case.then(Vec::new) }
    }

    pub fn matches(&mut self, strings: &Strings) -> Vec<u8> {
        let Self { pattern, infix, folded } = self;
        let prefix = if folded.is_some() { &[] } else { pattern.prefix() };
        let mut is_match = |text: &[u8]| match folded {
            None => pattern.matches(text),
            Some(folded) => {
                folded.clear();
                folded.extend(text.iter().map(u8::to_ascii_lowercase));
                pattern.matches(folded)
            }
        };
        if let (Some(infix), []) = (&*infix, prefix)
            && let Some(results) = search(infix, pattern.is_only_infix(), strings, &mut is_match)
        {
            return results;
        }
        // The first bytes lie in the views.
        let head = &prefix[..prefix.len().min(4)];
        let (expected, mask) = (View::new(head, 0, 0).prefix(), View::new(&[0xff; 4][..head.len()], 0, 0).prefix());
        let test = |row| u8::from(strings.view(row).prefix() & mask == expected && is_match(strings.get(row)));
        (0..strings.len()).map(test).collect()
    }
}

/// Strings are too short for SIMD search to get up to speed, but they usually lie in order in one buffer. So one
/// search runs on from string to string, and only those in which it stops are looked at. Containing the infix may be
/// `enough` for a match.
fn search(infix: &Infix, enough: bool, strings: &Strings, is_match: &mut impl FnMut(&[u8]) -> bool) -> Option<Vec<u8>> {
    let views = || strings.views().iter().map(|&view| View(view));
    let (buffer, span) = dense_span(views().filter(|view| !view.is_inline()))?;
    let bytes = &strings.buffers()[buffer as usize][..span.end];
    let mut results = vec![0; strings.len()];
    for (row, _) in views().enumerate().filter(|(_, view)| (infix.needle.len()..=View::INLINE).contains(&view.length()))
    {
        results[row] = u8::from(is_match(strings.get(row)));
    }
    let places = views().map(|view| (view.is_inline(), view.location().1 as usize, view.length()));
    let (mut rows, mut next) = (places.enumerate(), infix.candidate(bytes, span.start));
    while let Some(at) = next {
        let (row, (_, start, len)) = rows.find(|&(_, (is_inline, start, len))| !is_inline && start + len > at)?;
        let is_found = enough && at >= start && bytes[at..start + len].starts_with(&infix.needle);
        results[row] = u8::from(is_found || is_match(&bytes[start..start + len]));
        next = infix.candidate(bytes, start + len);
    }
    Some(results)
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
        let [in_order, upper] = [str::to_owned, str::to_ascii_uppercase].map(|case| {
            let mut builder = tarn_types::StringsBuilder::with_capacity(4 * owned.len());
            owned.iter().for_each(|text| builder.push_str(&case(text)));
            builder.finish()
        });
        assert_eq!(in_order.buffers().len(), 1);
        let reversed = in_order.take(&(0..150).rev().collect::<Vec<_>>());
        for _ in 0..1000 {
            let source = random(&['a', 'b', 'é', '%', '%', '_'], 7);
            let compile = || Pattern::compile(&String::from_iter(&source)).unwrap();
            let mut expected: Vec<u8> = texts.iter().map(|text| u8::from(backtrack(text, &source))).collect();
            let mut matcher = Matcher::new(compile(), false);
            assert_eq!(matcher.matches(&in_order), expected, "{source:?}");
            assert_eq!(Matcher::new(compile(), true).matches(&upper), expected, "{source:?}");
            expected.reverse();
            assert_eq!(matcher.matches(&reversed), expected, "{source:?}");
        }
    }
}
