//! The operators and functions that take a regular expression.

use std::cell::{RefCell, RefMut};
use std::ops::Range;

use tarn_macros::{scalar, table};
use tarn_types::array::ArrayBuilder;
use tarn_types::size::check_value;
use tarn_types::{Error, Result, SqlState, ValueRef};

use super::Regex;
use super::options::Options;
use super::similar::similar_to_escape;
use crate::declare::Rows;
use crate::text::{char_count, offset_of};

/// A pattern that is compiled once its options are known, and again only if they change.
struct Pattern {
    source: String,
    compiled: RefCell<Option<(Options, Regex)>>,
}

impl Pattern {
    fn new(source: &str) -> Result<Self> {
        Ok(Self { source: source.to_owned(), compiled: RefCell::default() })
    }

    fn with(&self, options: Options) -> Result<RefMut<'_, Regex>> {
        let mut compiled = self.compiled.borrow_mut();
        if compiled.as_ref().is_none_or(|(earlier, _)| *earlier != options) {
            *compiled = Some((options, Regex::compile(&self.source, options)?));
        }
        Ok(RefMut::map(compiled, |compiled| &mut compiled.as_mut().expect("it was just compiled").1))
    }

    /// For a function that does not take the flag `g`.
    fn with_flags(&self, flags: &str, function: &str) -> Result<RefMut<'_, Regex>> {
        match Options::parse(flags)? {
            Options { is_global: true, .. } => {
                Err(invalid(format!("{function}() does not support the \"global\" option")))
            }
            options => self.with(options),
        }
    }
}

fn invalid(message: String) -> Error {
    Error::new(SqlState::INVALID_PARAMETER_VALUE, message)
}

fn at_least(least: i32, value: i32, parameter: &str) -> Result<usize> {
    if value < least {
        return Err(invalid(format!("invalid value for parameter \"{parameter}\": {value}")));
    }
    Ok(value as usize)
}

/// The byte offset of the character position `start`, which is past the end if the position is.
fn start_offset(text: &str, start: i32) -> Result<usize> {
    let skipped = at_least(1, start, "start")? - 1;
    let offset = offset_of(text, skipped, false);
    Ok(offset + usize::from(offset == text.len() && skipped > char_count(text, false)))
}

/// Tests whether the string contains a match. The flags are `i` to ignore case, `n` to go by lines, `x` to ignore
/// white space, and the others of PostgreSQL.
#[scalar(
    "~(text, text) -> bool",
    "~(bpchar, text) -> bool",
    "regexp_like(text, text) -> bool",
    "regexp_like(text, text, text) -> bool",
    example("'mountain' ~ '^m.*(ai|ia)n$'", "t")
)]
fn regexp_like(text: &str, #[prepare(Pattern::new)] pattern: &Pattern, #[default("")] flags: &str) -> Result<bool> {
    pattern.with_flags(flags, "regexp_like")?.is_match(text)
}

/// Tests whether the string contains a match, ignoring case.
#[scalar("~*(text, text) -> bool", "~*(bpchar, text) -> bool", example("'Tarn' ~* '^t'", "t"))]
fn matches_in_any_case(text: &str, #[prepare(Pattern::new)] pattern: &Pattern) -> Result<bool> {
    regexp_like(text, pattern, "i")
}

/// Tests whether the string contains no match.
#[scalar("!~(text, text) -> bool", "!~(bpchar, text) -> bool", example("'Tarn' !~ '^t'", "t"))]
fn does_not_match(text: &str, #[prepare(Pattern::new)] pattern: &Pattern) -> Result<bool> {
    Ok(!regexp_like(text, pattern, "")?)
}

/// Tests whether the string contains no match, ignoring case.
#[scalar("!~*(text, text) -> bool", "!~*(bpchar, text) -> bool", example("'Tarn' !~* '^t'", "f"))]
fn does_not_match_in_any_case(text: &str, #[prepare(Pattern::new)] pattern: &Pattern) -> Result<bool> {
    Ok(!matches_in_any_case(text, pattern)?)
}

/// Gives the first match, or its first group if the pattern has any.
#[scalar("substring(text, text) -> text", example("substring('v1.25' FROM '\\.(\\d+)')", "25"))]
fn substring<'a>(text: &'a str, #[prepare(Pattern::new)] pattern: &Pattern) -> Result<Option<&'a str>> {
    let mut regex = pattern.with(Options::default())?;
    Ok(regex.find(text, 0)?.and_then(|_| regex.reported()[0].clone()).map(|part| &text[part]))
}

/// `SUBSTRING … SIMILAR … ESCAPE`: gives the part between the escaped double quotes of a SQL pattern.
#[scalar("substring(text, text, text) -> text", example("substring('mountain', 'm%#\"t_#\"%', '#')", "ta"))]
fn substring_similar<'a>(
    text: &'a str,
    #[prepare(SimilarPattern::new)] pattern: &SimilarPattern,
    escape: &str,
) -> Result<Option<&'a str>> {
    let (mut rewritten, mut last) = (String::new(), pattern.rewritten.borrow_mut());
    similar_to_escape(&pattern.source, escape, &mut rewritten)?;
    if last.source != rewritten {
        *last = Pattern::new(&rewritten)?;
    }
    substring(text, &last)
}

/// A SQL pattern, and the regular expression that it last stood for.
struct SimilarPattern {
    source: String,
    rewritten: RefCell<Pattern>,
}

impl SimilarPattern {
    fn new(source: &str) -> Result<Self> {
        Ok(Self { source: source.to_owned(), rewritten: Pattern::new("")?.into() })
    }
}

/// Counts the matches, from a position on and with flags.
#[scalar(
    "regexp_count(text, text) -> int4",
    "regexp_count(text, text, int4) -> int4",
    "regexp_count(text, text, int4, text) -> int4",
    example("regexp_count('banana', 'an?')", "3")
)]
fn regexp_count(
    text: &str,
    #[prepare(Pattern::new)] pattern: &Pattern,
    #[default(1)] start: i32,
    #[default("")] flags: &str,
) -> Result<i32> {
    let (mut from, mut count) = (start_offset(text, start)?, 0);
    let mut regex = pattern.with_flags(flags, "regexp_count")?;
    while regex.next(text, &mut from)?.is_some() {
        count += 1;
    }
    Ok(count)
}

/// A group of match number `n`, from the position `start` on.
fn nth_match(text: &str, regex: &mut Regex, start: i32, n: i32, group: i32) -> Result<Option<Range<usize>>> {
    let (mut from, group) = (start_offset(text, start)?, at_least(0, group, "subexpr")?);
    for _ in 0..at_least(1, n, "n")? {
        if regex.next(text, &mut from)?.is_none() {
            return Ok(None);
        }
    }
    Ok(if group == 0 { regex.group(0) } else { regex.reported().get(group - 1).cloned().flatten() })
}

/// Gives the position of a match, or 0. The optional arguments are the position to start from, the number of the
/// match, 1 for the position after it, flags, and the number of a group.
#[scalar(
    "regexp_instr(text, text) -> int4",
    "regexp_instr(text, text, int4) -> int4",
    "regexp_instr(text, text, int4, int4) -> int4",
    "regexp_instr(text, text, int4, int4, int4) -> int4",
    "regexp_instr(text, text, int4, int4, int4, text) -> int4",
    "regexp_instr(text, text, int4, int4, int4, text, int4) -> int4",
    example("regexp_instr('banana', 'an', 1, 2)", "4")
)]
fn regexp_instr(
    text: &str,
    #[prepare(Pattern::new)] pattern: &Pattern,
    #[default(1)] start: i32,
    #[default(1)] n: i32,
    #[default(0)] end_option: i32,
    #[default("")] flags: &str,
    #[default(0)] group: i32,
) -> Result<i32> {
    if !matches!(end_option, 0 | 1) {
        return Err(invalid(format!("invalid value for parameter \"endoption\": {end_option}")));
    }
    let found = nth_match(text, &mut *pattern.with_flags(flags, "regexp_instr")?, start, n, group)?;
    let offset = found.map(|found| if end_option == 0 { found.start } else { found.end });
    Ok(offset.map_or(0, |offset| char_count(&text[..offset], false) as i32 + 1))
}

/// Gives a match. The optional arguments are the position to start from, the number of the match, flags, and the
/// number of a group.
#[scalar(
    "regexp_substr(text, text) -> text",
    "regexp_substr(text, text, int4) -> text",
    "regexp_substr(text, text, int4, int4) -> text",
    "regexp_substr(text, text, int4, int4, text) -> text",
    "regexp_substr(text, text, int4, int4, text, int4) -> text",
    example("regexp_substr('a1 b22', '\\d+', 1, 2)", "22")
)]
fn regexp_substr<'a>(
    text: &'a str,
    #[prepare(Pattern::new)] pattern: &Pattern,
    #[default(1)] start: i32,
    #[default(1)] n: i32,
    #[default("")] flags: &str,
    #[default(0)] group: i32,
) -> Result<Option<&'a str>> {
    let found = nth_match(text, &mut *pattern.with_flags(flags, "regexp_substr")?, start, n, group)?;
    Ok(found.map(|found| &text[found]))
}

/// Replaces the first match, or every match with the flag `g`. In the replacement, `\1` is a group and `\&` the match.
#[scalar(
    "regexp_replace(text, text, text) -> text",
    "regexp_replace(text, text, text, text) -> text",
    example("regexp_replace('a1 b22', '(\\d+)', '<\\1>', 'g')", "a<1> b<22>")
)]
fn regexp_replace(
    text: &str,
    #[prepare(Pattern::new)] pattern: &Pattern,
    replacement: &str,
    #[default("")] flags: &str,
    out: &mut String,
) -> Result<()> {
    replace_nth(text, pattern, replacement, 1, (!flags.contains('g')).into(), flags, out)
}

/// Replaces match number `n` from the position `start` on, or every match if `n` is 0.
#[scalar(
    "regexp_replace(text, text, text, int4) -> text",
    "regexp_replace(text, text, text, int4, int4) -> text",
    "regexp_replace(text, text, text, int4, int4, text) -> text",
    example("regexp_replace('banana', 'a', 'o', 3, 2)", "banano")
)]
fn replace_nth(
    text: &str,
    #[prepare(Pattern::new)] pattern: &Pattern,
    replacement: &str,
    start: i32,
    #[default(1)] n: i32,
    #[default("")] flags: &str,
    out: &mut String,
) -> Result<()> {
    let (mut from, n) = (start_offset(text, start)?, at_least(0, n, "n")?);
    let (mut regex, mut copied, mut count) = (pattern.with(Options::parse(flags)?)?, 0, 0);
    while (n == 0 || count < n)
        && let Some(found) = regex.next(text, &mut from)?
    {
        count += 1;
        if count >= n {
            out.push_str(&text[copied..found.start]);
            expand(replacement, text, &regex, out)?;
            copied = found.end;
        }
    }
    out.push_str(&text[copied..]);
    Ok(())
}

fn expand(mut replacement: &str, text: &str, regex: &Regex, out: &mut String) -> Result<()> {
    while let Some((before, after)) = replacement.split_once('\\') {
        let group = |number: u8| regex.group(number.into()).map_or("", |group| &text[group]);
        let inserted;
        (inserted, replacement) = match after.as_bytes().first() {
            Some(digit @ b'1'..=b'9') => (group(digit - b'0'), &after[1..]),
            Some(b'&') => (group(0), &after[1..]),
            Some(b'\\') => after.split_at(1),
            _ => ("\\", after),
        };
        out.extend([before, inserted]);
        check_value(out.len())?;
    }
    out.push_str(replacement);
    check_value(out.len())
}

fn push_groups(text: &str, regex: &Regex, out: &mut ArrayBuilder) {
    regex.reported().iter().for_each(|group| out.push(group.clone().map(|group| &text[group])));
}

/// Gives the groups of the first match, or the match itself if the pattern has none.
#[scalar(
    "regexp_match(text, text) -> text[]",
    "regexp_match(text, text, text) -> text[]",
    example("regexp_match('2024-05', '(\\d+)-(\\d+)(x)?')", "{2024,05,NULL}")
)]
fn regexp_match(
    text: &str,
    #[prepare(Pattern::new)] pattern: &Pattern,
    #[default("")] flags: &str,
    out: &mut ArrayBuilder,
) -> Result<Option<()>> {
    let mut regex = pattern.with_flags(flags, "regexp_match")?;
    Ok(regex.find(text, 0)?.map(|_| push_groups(text, &regex, out)))
}

/// As `regexp_match`, with a row for the first match, or for every match with the flag `g`.
#[table(
    "regexp_matches(text, text) -> text[]",
    "regexp_matches(text, text, text) -> text[]",
    example("count(*) FROM regexp_matches('banana', 'a', 'g')", "3")
)]
fn regexp_matches(
    text: &str,
    #[prepare(Pattern::new)] pattern: &Pattern,
    #[default("")] flags: &str,
    out: &mut Rows,
) -> Result<()> {
    let options = Options::parse(flags)?;
    let (mut regex, mut from) = (pattern.with(options)?, 0);
    while (from == 0 || options.is_global) && regex.next(text, &mut from)?.is_some() {
        let mut groups = ArrayBuilder::new();
        push_groups(text, &regex, &mut groups);
        out.push(ValueRef::Bytes(groups.finish()));
    }
    Ok(())
}

/// An empty match does not split at either end of the text, or right after another match.
fn split(text: &str, regex: &mut Regex, mut push: impl FnMut(&str)) -> Result<()> {
    let (mut from, mut part_start, mut last_end) = (0, 0, 0);
    while let Some(found) = regex.next(text, &mut from)? {
        if found.start < text.len() && found.end > last_end {
            push(&text[part_start..found.start]);
            part_start = found.end;
        }
        last_end = found.end;
    }
    push(&text[part_start..]);
    Ok(())
}

/// Splits at each match.
#[scalar(
    "regexp_split_to_array(text, text) -> text[]",
    "regexp_split_to_array(text, text, text) -> text[]",
    example("regexp_split_to_array('a, b;c', '[,;] *')", "{a,b,c}")
)]
fn regexp_split_to_array(
    text: &str,
    #[prepare(Pattern::new)] pattern: &Pattern,
    #[default("")] flags: &str,
    out: &mut ArrayBuilder,
) -> Result<()> {
    split(text, &mut *pattern.with_flags(flags, "regexp_split_to_array")?, |part| out.push(part))
}

/// Splits at each match, with a row for each part.
#[table(
    "regexp_split_to_table(text, text) -> text",
    "regexp_split_to_table(text, text, text) -> text",
    example("count(*) FROM regexp_split_to_table('tarn', '')", "4")
)]
fn regexp_split_to_table(
    text: &str,
    #[prepare(Pattern::new)] pattern: &Pattern,
    #[default("")] flags: &str,
    out: &mut Rows,
) -> Result<()> {
    split(text, &mut *pattern.with_flags(flags, "regexp_split_to_table")?, |part| out.push(part))
}
