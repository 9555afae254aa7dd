//! Tokens as PostgreSQL's scanner would give them, in sqlparser's types.

mod escapes;
mod long_rows;
mod rewrite;
mod scanner;

use std::ops::Range;

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan, Word};
use tarn_types::{Error, Result, SqlState, size};

pub(crate) use self::long_rows::pieces;
pub(super) use self::rewrite::rewrite;
use self::scanner::{Kind, Lexeme, Prefix, Scanner};
use super::cursor::word;
use super::{Place, Source, keywords, marker};

/// The most tokens under any memory limit, and under the lowest.
const MAX_TOKENS: usize = 4_000_000;
const ALWAYS_ALLOWED: usize = 1_000_000;
/// About what a token comes to by the time that its statement is planned, all outside the memory pool.
const TOKEN_BYTES: usize = 512;
/// The node of a query is as large as those of this many other tokens.
const QUERY_TOKENS: usize = 30;

/// Splits the text into tokens without whitespace, each with its [`Place`]. Unquoted words are lowercase, and every
/// form of string is a [`Token::SingleQuotedString`].
pub(super) fn tokenize(sql: &str) -> Result<(Source, Vec<TokenWithSpan>)> {
    let (mut scanner, mut tokens, mut ranges) = (Scanner::new(sql), Vec::<TokenWithSpan>::new(), Vec::new());
    // Whether this is an INSERT that has not yet reached its query.
    let mut awaits_rows = false;
    let (most, mut counted) = ((size::memory_limit() / TOKEN_BYTES).clamp(ALWAYS_ALLOWED, MAX_TOKENS), 0);
    while let Some((kind, mut range)) = scanner.scan()? {
        let previous = tokens.last().map_or(&Token::SemiColon, |last| &last.token);
        let token = match kind {
            Kind::Word if matches!(sql.as_bytes()[range.start..], [b'n' | b'N', b'\'', ..]) => {
                unquoted("nchar", previous)
            }
            Kind::Word => unquoted(&sql[range.clone()], previous),
            Kind::UnicodeWord | Kind::String(Prefix::Unicode) => unicode(&mut scanner, kind, &mut range)?,
            _ => other(&scanner, (kind, range.clone())).map_err(|error| error.at(range.start))?,
        };
        counted += if matches!(word(&token), Some("select" | "table" | "values")) { QUERY_TOKENS } else { 1 };
        if counted > most {
            return Err(too_long(most));
        }
        let mut rows = None;
        match word(&token) {
            first if *previous == Token::SemiColon => {
                awaits_rows = first == Some("insert") && sql.len() > long_rows::PIECE_BYTES;
            }
            Some("values") if std::mem::take(&mut awaits_rows) => rows = long_rows::skip(&mut scanner),
            Some("select" | "table" | "with") => awaits_rows = false,
            _ => {}
        }
        let rows = rows.map(|rows| (Token::make_word(marker::LONG_ROWS, None), rows));
        for (token, range) in std::iter::once((token, range)).chain(rows) {
            tokens.push(TokenWithSpan::new(token, Place(ranges.len()).span()));
            ranges.push(range);
        }
    }
    Ok((Source { text: sql.to_owned(), tokens: ranges }, tokens))
}

fn too_long(most: usize) -> Error {
    Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "statement is too long")
        .detail(format!("A query string may have {most} tokens, besides the constant rows of a long INSERT."))
        .hint("Send it in several parts, or load the values with COPY.")
}

fn unquoted(spelling: &str, previous: &Token) -> Token {
    let value = spelling.to_ascii_lowercase();
    if *previous != Token::Period && keywords::is_keyword(&value) {
        return Token::make_keyword(&value);
    }
    Token::Word(Word { value, quote_style: None, keyword: Keyword::NoKeyword })
}

/// What stands between the quotes of a string or a name, with no escape undone but a doubled quote.
fn contents(kind: Kind, spelling: &str) -> String {
    let undouble = |part: &str| if part.contains('\'') { part.replace("''", "'") } else { part.to_owned() };
    match kind {
        Kind::String(prefix) => scanner::parts(spelling, prefix).map(undouble).collect(),
        Kind::DollarString(tag) => spelling[tag..spelling.len() - tag].to_owned(),
        _ => spelling[if kind == Kind::UnicodeWord { 3 } else { 1 }..spelling.len() - 1].replace("\"\"", "\""),
    }
}

/// Makes one token of `U&'…'` or `U&"…"` and its UESCAPE.
fn unicode(scanner: &mut Scanner, kind: Kind, range: &mut Range<usize>) -> Result<Token> {
    let (text, mut escape) = (contents(kind, scanner.spelling(range.clone())), "\\".to_owned());
    if scanner.eat("uescape") {
        let Some((kind @ (Kind::String(Prefix::None) | Kind::DollarString(_)), last)) = scanner.scan()? else {
            return Err(scanner.error("UESCAPE must be followed by a simple string literal", range.clone()));
        };
        range.end = last.end;
        escape = contents(kind, scanner.spelling(last));
    }
    let text = escapes::unicode(&text, &escape).map_err(|error| error.at(range.start))?;
    Ok(if kind == Kind::UnicodeWord { Token::make_word(&text, Some('"')) } else { Token::SingleQuotedString(text) })
}

/// A token whose meaning depends on none of its neighbours.
fn other(scanner: &Scanner, (kind, range): Lexeme) -> Result<Token> {
    let spelling = scanner.spelling(range);
    Ok(match kind {
        Kind::Punctuation => punctuation(spelling),
        Kind::Operator => operator(spelling),
        Kind::Number => Token::Number(spelling.to_owned(), false),
        Kind::Parameter => Token::Placeholder(spelling.to_owned()),
        Kind::QuotedWord => Token::make_word(&contents(kind, spelling), Some('"')),
        Kind::String(Prefix::Bits) => Token::SingleQuotedByteStringLiteral(contents(kind, spelling)),
        Kind::String(Prefix::Hex) => Token::HexStringLiteral(contents(kind, spelling)),
        Kind::String(Prefix::Escape) => {
            Token::SingleQuotedString(escapes::backslashes(scanner::parts(spelling, Prefix::Escape))?)
        }
        _ => Token::SingleQuotedString(contents(kind, spelling)),
    })
}

fn punctuation(symbol: &str) -> Token {
    match symbol {
        "," => Token::Comma,
        "(" => Token::LParen,
        ")" => Token::RParen,
        "[" => Token::LBracket,
        "]" => Token::RBracket,
        "{" => Token::LBrace,
        "}" => Token::RBrace,
        "." => Token::Period,
        ";" => Token::SemiColon,
        ":" => Token::Colon,
        "::" => Token::DoubleColon,
        ":=" => Token::Assignment,
        // No rule of the grammar takes these.
        _ => Token::Char(symbol.chars().next().unwrap_or_default()),
    }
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
