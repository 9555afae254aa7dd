//! Tokens as PostgreSQL's scanner would give them.

mod escapes;
mod rewrite;

use std::ops::Range;

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer, Word};
use tarn_types::{Error, Result, SqlState};

pub(super) use self::rewrite::rewrite;
use super::cursor::word;
use super::dialect::TarnDialect;
use super::{Place, Source, keywords};

/// A token with its bytes in the text.
type Lexeme = (Token, Range<usize>);

/// Splits the text into tokens without whitespace, each with its [`Place`]. Unquoted words are lowercase, and every
/// form of string is a [`Token::SingleQuotedString`].
pub(super) fn tokenize(sql: &str) -> Result<(Source, Vec<TokenWithSpan>)> {
    let mut lexemes = Vec::new();
    let mut raw = scan(sql)?.into_iter().peekable();
    while let Some((token, mut range)) = raw.next() {
        if is_operator(&sql[range.clone()]) {
            while let Some((_, next)) = raw.next_if(|(_, next)| is_operator(&sql[next.clone()])) {
                range.end = next.end;
            }
            split_operators(sql, range, &mut lexemes);
        } else if let Token::NationalStringLiteral(text) = token {
            lexemes.push((Token::make_word("nchar", None), range.start..range.start + 1));
            lexemes.push((Token::SingleQuotedString(text), range.start + 1..range.end));
        } else if !matches!(token, Token::Whitespace(_)) {
            let token = normalize(token, &sql[range.clone()]).map_err(|error| error.at(range.start))?;
            push(sql, (token, range), &mut lexemes)?;
        }
    }
    let (tokens, ranges): (Vec<_>, _) = join_unicode_escapes(sql, lexemes)?.into_iter().unzip();
    let tokens = tokens.into_iter().enumerate().map(|(index, token)| TokenWithSpan::new(token, Place(index).span()));
    Ok((Source { text: sql.to_owned(), tokens: ranges }, tokens.collect()))
}

fn scan(sql: &str) -> Result<Vec<Lexeme>> {
    let mut lexemes = Vec::new();
    loop {
        let offset = scan_on(sql, &mut lexemes);
        let problem = match &sql.as_bytes()[offset..] {
            [] => return Ok(lexemes),
            // sqlparser stops at escapes that it does not know.
            [b'e' | b'E', b'\'', rest @ ..] if let Some(length) = escapes::string_length(rest) => {
                lexemes.push((Token::EscapedStringLiteral(String::new()), offset..offset + length + 3));
                continue;
            }
            [b'\'', ..] | [b'e' | b'E', b'\'', ..] => "unterminated quoted string",
            [b'"', ..] => "unterminated quoted identifier",
            [b'$', ..] => "unterminated dollar-quoted string",
            [b'/', b'*', ..] => "unterminated /* comment",
            _ => "syntax error",
        };
        return Err(scan_error(problem, sql, offset..sql.len()));
    }
}

/// Runs sqlparser's tokenizer on the rest of the text, and turns its lines and columns into bytes. Tells how far it got.
fn scan_on(sql: &str, lexemes: &mut Vec<Lexeme>) -> usize {
    let mut offset = lexemes.last().map_or(0, |(_, range)| range.end);
    let mut tokens = Vec::new();
    let outcome = Tokenizer::new(&TarnDialect::default(), &sql[offset..]).tokenize_with_location_into_buf(&mut tokens);
    let (mut characters, mut location) = (sql[offset..].chars(), Location::new(1, 1));
    lexemes.reserve(tokens.len());
    for TokenWithSpan { token, span } in tokens {
        let start = offset;
        while location < span.end
            && let Some(character) = characters.next()
        {
            offset += character.len_utf8();
            location = match character {
                '\n' => Location::new(location.line + 1, 1),
                _ => Location::new(location.line, location.column + 1),
            };
        }
        lexemes.push((token, start..offset));
    }
    if outcome.is_ok() { sql.len() } else { offset }
}

fn scan_error(problem: &str, sql: &str, range: Range<usize>) -> Error {
    Error::new(SqlState::SYNTAX_ERROR, format!("{problem} at or near \"{}\"", &sql[range.clone()])).at(range.start)
}

fn normalize(token: Token, spelling: &str) -> Result<Token> {
    Ok(match token {
        Token::Word(mut word) if word.quote_style.is_none() => {
            word.value.make_ascii_lowercase();
            if !keywords::is_keyword(&word.value) {
                word.keyword = Keyword::NoKeyword;
            }
            Token::Word(word)
        }
        Token::Number(..) | Token::HexStringLiteral(_) if !spelling.ends_with('\'') => {
            Token::Number(spelling.to_owned(), false)
        }
        Token::EscapedStringLiteral(_) => {
            Token::SingleQuotedString(escapes::backslashes(&spelling[2..spelling.len() - 1])?)
        }
        Token::DollarQuotedString(string) => Token::SingleQuotedString(string.value),
        other => other,
    })
}

/// Makes one token of `U&'…'` or `U&"…"` and its UESCAPE, which have been scanned as several.
fn join_unicode_escapes(sql: &str, lexemes: Vec<Lexeme>) -> Result<Vec<Lexeme>> {
    let mut joined: Vec<Lexeme> = Vec::with_capacity(lexemes.len());
    let mut rest = lexemes.into_iter().peekable();
    while let Some((mut token, mut range)) = rest.next() {
        if let [.., (_, letter), _] = &joined[..]
            && matches!(sql.as_bytes().get(letter.start..=range.start), Some([b'u' | b'U', b'&', b'\'' | b'"']))
            && let Token::SingleQuotedString(text) | Token::Word(Word { value: text, .. }) = &mut token
        {
            range.start = letter.start;
            let escape = match rest.next_if(|(next, _)| word(next) == Some("uescape")).map(|_| rest.next()) {
                None => "\\".to_owned(),
                Some(Some((Token::SingleQuotedString(escape), last))) => {
                    range.end = last.end;
                    escape
                }
                Some(_) => return Err(scan_error("UESCAPE must be followed by a simple string literal", sql, range)),
            };
            *text = escapes::unicode(text, &escape).map_err(|error| error.at(range.start))?;
            joined.truncate(joined.len() - 2);
        }
        joined.push((token, range));
    }
    Ok(joined)
}

/// Adds a token, with the rules that depend on the one before it.
fn push(sql: &str, (mut token, range): Lexeme, lexemes: &mut Vec<Lexeme>) -> Result<()> {
    match (lexemes.last_mut(), &mut token) {
        (_, Token::Word(word)) if word.value.is_empty() => {
            return Err(scan_error("zero-length delimited identifier", sql, range));
        }
        (Some((Token::Number(..), number)), Token::Word(word))
            if number.end == range.start && word.quote_style.is_none() =>
        {
            return Err(scan_error("trailing junk after numeric literal", sql, number.start..range.end));
        }
        (_, Token::Placeholder(name))
            if name.starts_with('$') && !name[1..].bytes().all(|byte| byte.is_ascii_digit()) =>
        {
            return Err(scan_error("trailing junk after parameter", sql, range));
        }
        (Some((Token::Period, _)), Token::Word(word)) => word.keyword = Keyword::NoKeyword,
        (Some((Token::SingleQuotedString(text), first)), Token::SingleQuotedString(more))
            if continues_string(&sql[first.end..range.start]) && sql[range.start..].starts_with('\'') =>
        {
            text.push_str(more);
            first.end = range.end;
            return Ok(());
        }
        _ => {}
    }
    lexemes.push((token, range));
    Ok(())
}

/// Whether what lies between two strings makes them one: a line break, and no block comment.
fn continues_string(gap: &str) -> bool {
    gap.contains('\n') && !gap.lines().any(|line| line.trim_start().starts_with("/*"))
}

fn is_operator(text: &str) -> bool {
    let is_comment = text.starts_with("--") || text.starts_with("/*");
    !is_comment && !text.is_empty() && text.bytes().all(|byte| b"+-*/<>=~!@#%^&|`?".contains(&byte))
}

/// A run of operator characters is one operator, except that one made only of standard SQL's characters leaves its
/// trailing signs to the operand, as in `a<-1`.
fn split_operators(sql: &str, run: Range<usize>, lexemes: &mut Vec<Lexeme>) {
    let text = &sql[run.clone()];
    let standard = text.bytes().all(|byte| b"+-*/<>=".contains(&byte));
    let length = if standard { text.trim_end_matches(['+', '-']).len().max(1) } else { text.len() };
    let end = run.start + length;
    let ranges = std::iter::once(run.start..end).chain((end..run.end).map(|sign| sign..sign + 1));
    lexemes.extend(ranges.map(|range| (operator(&sql[range.clone()]), range)));
}

fn operator(symbol: &str) -> Token {
    match symbol {
        "+" => Token::Plus,
        "-" => Token::Minus,
        "*" => Token::Mul,
        "/" => Token::Div,
        "%" => Token::Mod,
        "^" => Token::Caret,
        "<" => Token::Lt,
        ">" => Token::Gt,
        "=" => Token::Eq,
        "<=" => Token::LtEq,
        ">=" => Token::GtEq,
        "<>" | "!=" => Token::Neq,
        "=>" => Token::RArrow,
        other => Token::CustomBinaryOperator(other.to_owned()),
    }
}
