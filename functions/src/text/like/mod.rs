//! LIKE and ILIKE.

mod bytes;
mod infix;
mod pattern;
mod vector;

use tarn_expr::{Context, Expr, ExprKind, Kernel, ScalarFunction, Syntax};
use tarn_macros::scalar;
use tarn_types::{Error, Result, SqlState, Value};

use crate::declare::{boxed, call, specialized};
use pattern::Pattern;

/// `LIKE`: tests whether the whole string matches a pattern, in which `%` is any string and `_` is any character.
#[scalar(
    "~~(text, text) -> bool", "~~(bpchar, text) -> bool",
    specialize = with_literal_pattern, example("'mountain' LIKE 'm_u%n'", "t")
)]
fn like(text: &str, #[prepare(Pattern::compile)] pattern: &Pattern) -> Result<bool> {
    pattern.try_match(text.as_bytes())
}

/// `NOT LIKE`.
#[scalar(
    "!~~(text, text) -> bool", "!~~(bpchar, text) -> bool",
    specialize = with_literal_pattern, example("'mountain' NOT LIKE '%tarn%'", "t")
)]
fn not_like(text: &str, #[prepare(Pattern::compile)] pattern: &Pattern) -> Result<bool> {
    Ok(!like(text, pattern)?)
}

/// `ILIKE`: as `LIKE`, ignoring the case of ASCII letters.
#[scalar(
    "~~*(text, text) -> bool", "~~*(bpchar, text) -> bool",
    specialize = with_literal_pattern, example("'Tarn' ILIKE 'tA%'", "t")
)]
fn ilike(text: &str, #[prepare(compile_folded)] pattern: &Pattern) -> Result<bool> {
    like(&text.to_ascii_lowercase(), pattern)
}

/// `NOT ILIKE`.
#[scalar(
    "!~~*(text, text) -> bool", "!~~*(bpchar, text) -> bool",
    specialize = with_literal_pattern, example("'Tarn' NOT ILIKE 'tA%'", "f")
)]
fn not_ilike(text: &str, #[prepare(compile_folded)] pattern: &Pattern) -> Result<bool> {
    Ok(!ilike(text, pattern)?)
}

fn compile_folded(pattern: &str) -> Result<Pattern> {
    Pattern::compile(&pattern.to_ascii_lowercase())
}

/// `ESCAPE`: rewrites a pattern with the given escape character, or with none, to one that uses the backslash.
#[scalar("like_escape(text, text) -> text", specialize = fold_literals, example("'5%' LIKE '_!%' ESCAPE '!'", "t"))]
fn like_escape(pattern: &str, escape: &str, out: &mut String) -> Result<()> {
    let escape = escape_character(escape)?;
    let mut is_escaped = false;
    for character in pattern.chars() {
        let escapes_next = !is_escaped && Some(character) == escape;
        match character {
            _ if escapes_next => out.push('\\'),
            '\\' if !is_escaped => out.push_str("\\\\"),
            _ => out.push(character),
        }
        is_escaped = escapes_next;
    }
    Ok(())
}

/// Reads what follows `ESCAPE`.
pub fn escape_character(escape: &str) -> Result<Option<char>> {
    let mut characters = escape.chars();
    match (characters.next(), characters.next()) {
        (escape, None) => Ok(escape),
        _ => Err(Error::new(SqlState::INVALID_ESCAPE_SEQUENCE, "invalid escape string")
            .hint("Escape string must be empty or one character.")),
    }
}

fn literal_text(expr: &Expr) -> Option<&str> {
    expr.as_literal()?.as_str()
}

/// Keeps a literal pattern literal, so that the LIKE around it can specialize.
fn fold_literals(general: &Expr, _: &Context) -> Result<Option<Expr>> {
    let Some((pattern, escape)) = literal_text(&general.args[0]).zip(literal_text(&general.args[1])) else {
        return Ok(None);
    };
    let mut rewritten = String::new();
    like_escape(pattern, escape, &mut rewritten)?;
    Ok(Some(Expr::literal(Value::text(&rewritten), general.ty.clone())))
}

/// A valid literal pattern cannot fail, and is matched against whole vectors.
fn with_literal_pattern(general: &Expr, _: &Context) -> Result<Option<Expr>> {
    static FUNCTIONS: [ScalarFunction; 4] = [
        specialized("~~", Syntax::Operator, false, |call, _| literal_kernel(call, false, false)),
        specialized("!~~", Syntax::Operator, false, |call, _| literal_kernel(call, false, true)),
        specialized("~~*", Syntax::Operator, false, |call, _| literal_kernel(call, true, false)),
        specialized("!~~*", Syntax::Operator, false, |call, _| literal_kernel(call, true, true)),
    ];
    let is_valid =
        literal_text(&general.args[1]).is_some_and(|pattern| Pattern::compile(pattern).is_ok_and(|it| !it.can_fail()));
    let is_same = |function: &&ScalarFunction| matches!(general.kind, ExprKind::Call(it) if it.name == function.name);
    let function = FUNCTIONS.iter().find(is_same).filter(|_| is_valid);
    Ok(function.map(|function| call(function, general.args.to_vec(), general.ty.clone())))
}

fn literal_kernel(call: &Expr, folds_case: bool, negated: bool) -> Result<Box<dyn Kernel>> {
    let source = literal_text(&call.args[1]).ok_or_else(|| Error::internal("the LIKE pattern is not a literal"))?;
    let pattern = if folds_case { compile_folded(source)? } else { Pattern::compile(source)? };
    let mut matcher = vector::Matcher::new(pattern, folds_case);
    boxed(move |args, _| {
        let mut results = matcher.matches(args[0].strings());
        results.iter_mut().for_each(|result| *result ^= u8::from(negated));
        Ok(results.into())
    })
}
