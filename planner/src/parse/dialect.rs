//! PostgreSQL's precedence and options, for sqlparser.

use std::any::TypeId;
use std::cell::Cell;

use sqlparser::ast::{BinaryOperator, DataType, Expr};
use sqlparser::dialect::{Dialect, PostgreSqlDialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::cursor::word;
use super::{Place, is_reserved, keywords, marker, primary, type_name};

/// How tightly each kind of operator binds.
pub(super) mod binds {
    pub const OR: u8 = 1;
    pub const AND: u8 = 2;
    pub const NOT: u8 = 3;
    pub const IS: u8 = 4;
    pub const COMPARISON: u8 = 5;
    pub const BETWEEN: u8 = 6;
    pub const OTHER: u8 = 7;
    pub const SUM: u8 = 8;
    pub const PRODUCT: u8 = 9;
    pub const POWER: u8 = 10;
    pub const TIME_ZONE: u8 = 11;
    pub const COLLATE: u8 = 12;
    pub const SIGN: u8 = 13;
    pub const CAST: u8 = 14;
    pub const PERIOD: u8 = 15;
}

#[derive(Debug)]
pub(super) struct TarnDialect {
    furthest: Cell<Place>,
    /// How many more operands the parser may try to read. Backtracking within backtracking takes exponential time.
    attempts: Cell<usize>,
}

impl TarnDialect {
    pub fn for_tokens(count: usize) -> Self {
        Self { furthest: Cell::default(), attempts: Cell::new(100_000 + 4 * count) }
    }

    /// The last token that the parser has reached in an expression, on any attempt.
    pub fn furthest(&self) -> Place {
        self.furthest.get()
    }

    fn reach(&self, parser: &Parser) {
        tarn_types::interrupt::checkpoint();
        self.furthest.set(self.furthest.get().max(Place::of(parser.peek_token_ref().span)));
    }
}

fn infix_precedence(parser: &Parser) -> u8 {
    let ahead = |distance| word(&parser.peek_nth_token_ref(distance).token);
    match &parser.peek_token_ref().token {
        Token::Eq | Token::Neq | Token::Lt | Token::LtEq | Token::Gt | Token::GtEq => binds::COMPARISON,
        Token::CustomBinaryOperator(_) => binds::OTHER,
        Token::Plus | Token::Minus => binds::SUM,
        Token::Mul | Token::Div | Token::Mod => binds::PRODUCT,
        Token::Caret => binds::POWER,
        Token::DoubleColon => binds::CAST,
        // An operator's word with no operand after it is a column's alias.
        _ if matches!(parser.peek_nth_token_ref(1).token, Token::Comma | Token::RParen | Token::EOF) => 0,
        _ => match (ahead(0), ahead(1)) {
            (_, Some("from")) => 0,
            (Some("or"), _) => binds::OR,
            (Some("and"), _) => binds::AND,
            (Some("is"), _) => binds::IS,
            (Some("between" | "in" | "like" | "ilike" | "overlaps"), _)
            | (Some("similar"), Some("to"))
            | (Some("not"), Some("between" | "in" | "like" | "ilike" | "similar")) => binds::BETWEEN,
            (Some("operator"), _) if parser.peek_nth_token_ref(1).token == Token::LParen => binds::OTHER,
            (Some("at"), Some("time")) => binds::TIME_ZONE,
            (Some("collate"), _) => binds::COLLATE,
            _ => 0,
        },
    }
}

/// Whether the word that the parser has just taken can be an alias without AS.
fn is_bare_alias(parser: &Parser) -> bool {
    match word(&parser.get_current_token().token) {
        Some("format") => word(&parser.peek_token_ref().token) != Some("json"),
        taken => !taken.is_some_and(|word| is_reserved(word) || word == "qualify"),
    }
}

macro_rules! options {
    ($value:literal: $($option:ident)*) => {
        $(fn $option(&self) -> bool { $value })*
    };
}

impl Dialect for TarnDialect {
    /// Some of sqlparser's grammar depends on the dialect's identity rather than on an option.
    fn dialect(&self) -> TypeId {
        TypeId::of::<PostgreSqlDialect>()
    }

    fn is_identifier_start(&self, character: char) -> bool {
        PostgreSqlDialect {}.is_identifier_start(character)
    }

    fn is_identifier_part(&self, character: char) -> bool {
        PostgreSqlDialect {}.is_identifier_part(character)
    }

    fn is_delimited_identifier_start(&self, character: char) -> bool {
        character == '"'
    }

    fn is_column_alias(&self, _: &Keyword, parser: &mut Parser) -> bool {
        is_bare_alias(parser) || word(&parser.get_current_token().token).is_some_and(keywords::is_reserved_label)
    }

    fn is_table_alias(&self, _: &Keyword, parser: &mut Parser) -> bool {
        is_bare_alias(parser)
    }

    fn supports_string_literal_column_alias(&self, _: bool) -> bool {
        false
    }

    fn supports_string_literal_table_alias(&self, _: bool) -> bool {
        false
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        self.reach(parser);
        Some(Ok(infix_precedence(parser)))
    }

    fn prec_value(&self, precedence: Precedence) -> u8 {
        match precedence {
            Precedence::Or => binds::OR,
            Precedence::And => binds::AND,
            Precedence::UnaryNot => binds::NOT,
            Precedence::Is => binds::IS,
            Precedence::Eq => binds::COMPARISON,
            Precedence::Between | Precedence::Like => binds::BETWEEN,
            Precedence::PgOther | Precedence::Xor | Precedence::Ampersand | Precedence::Pipe => binds::OTHER,
            // A subscript is a whole expression.
            Precedence::Colon => 0,
            Precedence::PlusMinus => binds::SUM,
            Precedence::MulDivModOp => binds::PRODUCT,
            Precedence::Caret => binds::POWER,
            Precedence::AtTz => binds::TIME_ZONE,
            Precedence::DoubleColon => binds::CAST,
            Precedence::Period => binds::PERIOD,
        }
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        let Some(attempts) = self.attempts.get().checked_sub(1) else {
            return Some(Err(ParserError::RecursionLimitExceeded));
        };
        self.attempts.set(attempts);
        self.reach(parser);
        primary::parse(parser)
    }

    /// Comparisons do not chain, unless the first ends in ANY or ALL.
    fn parse_infix(&self, parser: &mut Parser, left: &Expr, precedence: u8) -> Option<Result<Expr, ParserError>> {
        use BinaryOperator::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
        let compared = matches!(left, Expr::BinaryOp { op: Eq | NotEq | Lt | LtEq | Gt | GtEq, right, .. }
            if !matches!(&**right, Expr::Function(call) if marker::of_name(&call.name).is_some()));
        (compared && precedence == binds::COMPARISON).then(|| primary::unexpected(parser))
    }

    fn parse_data_type(&self, parser: &mut Parser) -> Option<Result<DataType, ParserError>> {
        Some(type_name::parse(parser))
    }

    options! { true:
        supports_comparison_in_between_low_bound
        supports_cte_materialization
        supports_empty_projections
        supports_filter_during_aggregation
        supports_geometric_types
        supports_named_fn_args_with_assignment_operator
        supports_order_by_using_operator
        supports_select_wildcard_except
        supports_table_inheritance_markers
        supports_table_versioning
    }

    options! { false: supports_left_associative_joins_without_parens }
}
