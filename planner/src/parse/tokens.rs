//! Tokens as PostgreSQL's scanner would give them.

use std::ops::Range;

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};
use tarn_types::{Error, Result, SqlState};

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
        } else if !matches!(token, Token::Whitespace(_)) {
            push(sql, (normalize(token, &sql[range.clone()]), range), &mut lexemes)?;
        }
    }
    let (tokens, ranges): (Vec<_>, _) = lexemes.into_iter().unzip();
    let tokens = tokens.into_iter().enumerate().map(|(index, token)| TokenWithSpan::new(token, Place(index).span()));
    Ok((Source { text: sql.to_owned(), tokens: ranges }, tokens.collect()))
}

/// Runs sqlparser's tokenizer, and turns its lines and columns into bytes.
fn scan(sql: &str) -> Result<Vec<Lexeme>> {
    let mut tokens = Vec::new();
    let outcome = Tokenizer::new(&TarnDialect::default(), sql).tokenize_with_location_into_buf(&mut tokens);
    let (mut characters, mut location, mut offset) = (sql.chars(), Location::new(1, 1), 0);
    let mut lexemes = Vec::with_capacity(tokens.len());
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
    if outcome.is_ok() {
        return Ok(lexemes);
    }
    let problem = match &sql.as_bytes()[offset..] {
        [b'\'', ..] => "unterminated quoted string",
        [b'"', ..] => "unterminated quoted identifier",
        [b'$', ..] => "unterminated dollar-quoted string",
        [b'/', b'*', ..] => "unterminated /* comment",
        _ => "syntax error",
    };
    Err(scan_error(problem, sql, offset..sql.len()))
}

fn scan_error(problem: &str, sql: &str, range: Range<usize>) -> Error {
    Error::new(SqlState::SYNTAX_ERROR, format!("{problem} at or near \"{}\"", &sql[range.clone()])).at(range.start)
}

fn normalize(token: Token, spelling: &str) -> Token {
    match token {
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
        Token::EscapedStringLiteral(text) | Token::UnicodeStringLiteral(text) | Token::NationalStringLiteral(text) => {
            Token::SingleQuotedString(text)
        }
        Token::DollarQuotedString(string) => Token::SingleQuotedString(string.value),
        other => other,
    }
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
        (Some((Token::Period, _)), Token::Word(word)) => word.keyword = Keyword::NoKeyword,
        (Some((Token::SingleQuotedString(text), first)), Token::SingleQuotedString(more))
            if sql[first.end..range.start].contains('\n') && sql[range.start..].starts_with('\'') =>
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

/// Respells the parts of a query that sqlparser's tree cannot hold.
pub(super) fn rewrite(tokens: &[TokenWithSpan]) -> Vec<TokenWithSpan> {
    let mut rewritten: Vec<TokenWithSpan> = Vec::with_capacity(tokens.len());
    for (index, token) in tokens.iter().enumerate() {
        let ahead = |distance: usize| tokens.get(index + distance).map_or(&Token::EOF, |next| &next.token);
        let behind = |distance| index.checked_sub(distance).map_or(&Token::EOF, |earlier| &tokens[earlier].token);
        let previous = behind(1);
        let is_label = *previous == Token::Period || word(previous) == Some("as");
        let keyword = Token::make_keyword;
        let replacement = match word(&token.token) {
            Some("isnull") if !is_label => vec![keyword("is"), keyword("null")],
            Some("notnull") if !is_label => vec![keyword("is"), keyword("not"), keyword("null")],
            Some("table") if !is_label => vec![keyword("select"), Token::Mul, keyword("from")],
            // FETCH FIRST (expression) ROWS ONLY becomes LIMIT (expression).
            Some("fetch") if !is_label && *ahead(2) == Token::LParen => vec![keyword("limit")],
            Some("first" | "next") if word(previous) == Some("fetch") && *ahead(1) == Token::LParen => vec![],
            Some("row" | "rows") if *previous == Token::RParen && word(ahead(1)) == Some("only") => vec![],
            Some("only") if *behind(2) == Token::RParen && matches!(word(previous), Some("row" | "rows")) => vec![],
            Some(kind @ ("version" | "timestamp")) if (word(ahead(1)), word(ahead(2))) == (Some("as"), Some("of")) => {
                vec![keyword(kind)]
            }
            Some("asymmetric") if word(previous) == Some("between") => vec![],
            _ => {
                rewritten.push(token.clone());
                continue;
            }
        };
        rewritten.extend(replacement.into_iter().map(|new| TokenWithSpan::new(new, token.span)));
    }
    rewritten
}
