//! Type names. Every spelling becomes a [`DataType::Custom`] with the type's name in PostgreSQL's catalog.
//!
//! An interval's fields come first among its modifiers, as identifiers.

use sqlparser::ast::{ArrayElemTypeDef, DataType, Ident, ObjectName, TypeModifier};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::cursor::word;
use super::keywords;
use super::primary::{Parsed, eat, unexpected};

/// The standard's spellings. A phrase stands before any shorter one that it begins with.
const SPELLINGS: [(&str, &str); 20] = [
    ("smallint", "int2"),
    ("int", "int4"),
    ("integer", "int4"),
    ("bigint", "int8"),
    ("real", "float4"),
    ("double precision", "float8"),
    ("float", "float"),
    ("decimal", "numeric"),
    ("dec", "numeric"),
    ("boolean", "bool"),
    ("bit varying", "varbit"),
    ("character varying", "varchar"),
    ("char varying", "varchar"),
    ("nchar varying", "varchar"),
    ("national character varying", "varchar"),
    ("national char varying", "varchar"),
    ("character", "bpchar"),
    ("char", "bpchar"),
    ("nchar", "bpchar"),
    ("national character", "bpchar"),
];

const INTERVAL_FIELDS: [&str; 6] = ["year", "month", "day", "hour", "minute", "second"];

pub(super) struct TypeName {
    schema: Option<Ident>,
    name: Ident,
    modifiers: Vec<TypeModifier>,
    /// Whether this is `char` without a length, which is `char(1)` except before a literal.
    bare_char: bool,
}

impl TypeName {
    /// Reads what may follow the string of a typed literal.
    pub fn follow_literal(&mut self, parser: &mut Parser) -> Parsed<()> {
        self.bare_char = false;
        self.interval_fields(parser)
    }

    fn interval_fields(&mut self, parser: &mut Parser) -> Parsed<()> {
        if self.name.value != "interval" || !self.modifiers.is_empty() {
            return Ok(());
        }
        let Some(first) = INTERVAL_FIELDS.iter().position(|field| eat(parser, field)) else { return Ok(()) };
        let mut fields = vec![INTERVAL_FIELDS[first]];
        if eat(parser, "to") {
            let allowed = if first < 2 { &INTERVAL_FIELDS[first + 1..2] } else { &INTERVAL_FIELDS[first + 1..] };
            let Some(last) = allowed.iter().find(|field| eat(parser, field)) else { return unexpected(parser) };
            fields.push(last);
        }
        self.modifiers.extend(fields.iter().map(|&field| TypeModifier::Identifier(Ident::new(field))));
        if fields.last() == Some(&"second") {
            self.modifiers.extend(modifiers(parser)?);
        }
        Ok(())
    }
}

impl From<TypeName> for DataType {
    fn from(TypeName { schema, name, mut modifiers, bare_char }: TypeName) -> Self {
        if bare_char {
            modifiers.push(TypeModifier::Number("1".to_owned(), false));
        }
        Self::Custom(ObjectName::from(schema.into_iter().chain([name]).collect::<Vec<_>>()), modifiers)
    }
}

pub(super) fn parse(parser: &mut Parser) -> Parsed<DataType> {
    let mut name = simple(parser)?;
    name.interval_fields(parser)?;
    // PostgreSQL ignores the number of dimensions and their sizes.
    let mut is_array = eat(parser, "array");
    while parser.consume_token(&Token::LBracket) {
        parser.maybe_parse(|parser| parser.parse_literal_uint())?;
        parser.expect_token(&Token::RBracket)?;
        is_array = true;
    }
    let element = DataType::from(name);
    Ok(if is_array { DataType::Array(ArrayElemTypeDef::SquareBracket(Box::new(element), None)) } else { element })
}

/// Reads a name and its modifiers.
pub(super) fn simple(parser: &mut Parser) -> Parsed<TypeName> {
    let first = parser.peek_token_ref();
    let span = first.span;
    if !matches!(first.token, Token::Word(_)) || word(&first.token).is_some_and(keywords::is_reserved) {
        return unexpected(parser);
    }
    let standard = SPELLINGS.iter().find(|(phrase, _)| eat(parser, phrase)).map(|&(_, name)| name);
    let mut name = standard.map_or_else(|| parser.parse_identifier(), |name| Ok(Ident::with_span(span, name)))?;
    let mut schema = None;
    if standard.is_none() && parser.consume_token(&Token::Period) {
        schema = Some(std::mem::replace(&mut name, parser.parse_identifier()?));
    }
    let mut modifiers = modifiers(parser)?;
    if standard == Some("float") {
        let single = matches!(&modifiers[..], [TypeModifier::Number(bits, _)] if matches!(bits.parse(), Ok(1..=24)));
        let double = matches!(&modifiers[..], [TypeModifier::Number(bits, _)] if matches!(bits.parse(), Ok(25..=53)));
        if single || double || modifiers.is_empty() {
            name.value = if single { "float4" } else { "float8" }.to_owned();
            modifiers.clear();
        }
    } else if matches!(name.value.as_str(), "time" | "timestamp")
        && !eat(parser, "without time zone")
        && eat(parser, "with time zone")
    {
        name.value.push_str("tz");
    }
    let bare_char = standard == Some("bpchar") && modifiers.is_empty();
    Ok(TypeName { schema, name, modifiers, bare_char })
}

fn modifiers(parser: &mut Parser) -> Parsed<Vec<TypeModifier>> {
    if !parser.consume_token(&Token::LParen) {
        return Ok(Vec::new());
    }
    let modifiers = parser.parse_comma_separated(|parser| {
        let sign = if parser.consume_token(&Token::Minus) { "-" } else { "" };
        Ok(TypeModifier::Number(format!("{sign}{}", parser.parse_literal_uint()?), false))
    })?;
    parser.expect_token(&Token::RParen)?;
    Ok(modifiers)
}
