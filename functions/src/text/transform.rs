//! Functions that rewrite a string.

use std::collections::HashMap;

use tarn_expr::{Context, Expr, Kernel};
use tarn_macros::{kernel, scalar};
use tarn_types::size::check_value;
use tarn_types::{Result, StringsBuilder};

use super::offset_of;
use crate::declare::boxed;

/// Converts ASCII letters to upper case.
#[kernel("upper(text) -> text", example("upper('Tarn')", "TARN"))]
fn upper(_: &Expr, _: &Context) -> Result<Box<dyn Kernel>> {
    flipping_case(b'a')
}

/// Converts ASCII letters to lower case.
#[kernel("lower(text) -> text", "casefold(text) -> text", example("lower('Tarn')", "tarn"))]
fn lower(_: &Expr, _: &Context) -> Result<Box<dyn Kernel>> {
    flipping_case(b'A')
}

fn flipping_case(a: u8) -> Result<Box<dyn Kernel>> {
    boxed(move |args, len| {
        let mut copy = StringsBuilder::with_capacity(len);
        copy.extend(args[0].strings(), 0..len);
        copy.flip_case(a);
        Ok(copy.finish().into())
    })
}

/// Replaces each occurrence of the second string in the first with the third.
#[scalar("replace(text, text, text) -> text", example("replace('banana', 'an', 'o')", "booa"))]
fn replace(text: &str, from: &str, to: &str, out: &mut String) -> Result<()> {
    let mut copied = 0;
    for (offset, _) in text.match_indices(from).take_while(|_| !from.is_empty()) {
        check_value(out.len() + to.len())?;
        out.extend([&text[copied..offset], to]);
        copied = offset + from.len();
    }
    out.push_str(&text[copied..]);
    Ok(())
}

/// Converts the first letter of each word to upper case, and the others to lower case.
#[scalar("initcap(text) -> text", example("initcap('blea TARN-side')", "Blea Tarn-Side"))]
fn initcap(text: &str, out: &mut String) {
    let mut in_word = false;
    for character in text.chars() {
        out.push(if in_word { character.to_ascii_lowercase() } else { character.to_ascii_uppercase() });
        in_word = character.is_ascii_alphanumeric();
    }
}

/// Replaces each character of the second string with its counterpart in the third, or drops it if there is none.
#[scalar("translate(text, text, text) -> text", example("translate('a-b.c', '-.', '_')", "a_bc"))]
fn translate(text: &str, from: &str, to: &str, out: &mut String) {
    /// Searching more characters than this for each of the text's costs more than a map of them.
    const SHORT: usize = 64;
    let pairs = || from.chars().zip(to.chars().map(Some).chain(std::iter::repeat(None)));
    if from.len().min(text.len()) <= SHORT {
        let translated =
            |character| pairs().find(|(listed, _)| *listed == character).map_or(Some(character), |it| it.1);
        return out.extend(text.chars().filter_map(translated));
    }
    let mut map = HashMap::new();
    pairs().for_each(|(listed, counterpart)| _ = map.entry(listed).or_insert(counterpart));
    out.extend(text.chars().filter_map(|character| map.get(&character).copied().unwrap_or(Some(character))));
}

/// Reverses the characters.
#[scalar("reverse(text) -> text", example("reverse('größe')", "eßörg"))]
fn reverse(text: &str, out: &mut String) {
    out.extend(text.chars().rev());
}

/// Repeats a string.
#[scalar("repeat(text, int4) -> text", example("repeat('ab', 3)", "ababab"))]
fn repeat(text: &str, count: i32, out: &mut String) -> Result<()> {
    let count = if text.is_empty() { 0 } else { count.max(0) as usize };
    check_value(text.len() * count)?;
    out.extend(std::iter::repeat_n(text, count));
    Ok(())
}

/// The part of `text` that fits in `length` characters, and the characters that fill the rest.
fn fit<'a>(text: &'a str, length: i32, fill: &'a str) -> Result<(&'a str, impl Iterator<Item = char>)> {
    let length = length.max(0) as usize;
    let kept = &text[..offset_of(text, length, false)];
    let missing = if fill.is_empty() { 0 } else { length - kept.chars().count() };
    let widest = fill.chars().map(char::len_utf8).max().unwrap_or(0);
    check_value(kept.len() + missing * widest)?;
    Ok((kept, fill.chars().cycle().take(missing)))
}

/// Fills on the left to a length, or cuts on the right if the string is longer.
#[scalar("lpad(text, int4) -> text", "lpad(text, int4, text) -> text", example("lpad('7', 3, '0')", "007"))]
fn lpad(text: &str, length: i32, #[default(" ")] fill: &str, out: &mut String) -> Result<()> {
    let (kept, filling) = fit(text, length, fill)?;
    out.extend(filling);
    out.push_str(kept);
    Ok(())
}

/// Fills or cuts on the right to a length.
#[scalar("rpad(text, int4) -> text", "rpad(text, int4, text) -> text", example("rpad('a', 4, '.-')", "a.-."))]
fn rpad(text: &str, length: i32, #[default(" ")] fill: &str, out: &mut String) -> Result<()> {
    let (kept, filling) = fit(text, length, fill)?;
    out.push_str(kept);
    out.extend(filling);
    Ok(())
}
