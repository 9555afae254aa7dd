//! Reads a path by recursive descent.

use std::cell::RefCell;

use tarn_expr::CompareOp;
use tarn_types::numeric::Numeric;
use tarn_types::{Error, Result, SqlState};

use super::methods::{CONVERSIONS, scalar};
use super::tokens::{Token, syntax_error, tokenize};
use super::tree::{Arithmetic, Method, Path, Predicate, Start, Step, Term};
use crate::json::invalid;
use crate::regex::Regex;

/// How many operators, brackets and steps may lead to any part. It bounds the stack, here and in evaluation.
const MAX_DEPTH: usize = 100;

pub fn parse(text: &str) -> Result<Path> {
    let mut tokens = tokenize(text)?;
    if tokens.is_empty() {
        let message = format!("invalid input syntax for type jsonpath: \"{text}\"");
        return Err(Error::new(SqlState::INVALID_TEXT_REPRESENTATION, message));
    }
    tokens.reverse();
    let mut parser = Parser { tokens, depth: 0, filters: 0, subscripts: 0 };
    let is_lax = parser.eat("lax") || !parser.eat("strict");
    let term = parser.disjunction()?;
    if parser.tokens.is_empty() { Ok(Path { is_lax, term }) } else { Err(unexpected()) }
}

fn unexpected() -> Error {
    syntax_error("syntax error")
}

fn predicate(term: Term) -> Result<Predicate> {
    match term.start {
        Start::Predicate(predicate) if term.steps.is_empty() => Ok(*predicate),
        _ => Err(unexpected()),
    }
}

/// Refuses a predicate.
fn value(term: Term) -> Result<Term> {
    if matches!(term.start, Start::Predicate(_)) && term.steps.is_empty() { Err(unexpected()) } else { Ok(term) }
}

struct Parser {
    /// The next one is last.
    tokens: Vec<Token>,
    depth: usize,
    /// How many filters and subscripts are open.
    filters: usize,
    subscripts: usize,
}

impl Parser {
    fn next(&mut self) -> Token {
        self.tokens.pop().unwrap_or(Token::End)
    }

    /// Takes a symbol or a keyword, if it is next.
    fn eat(&mut self, text: &str) -> bool {
        let is_wanted = |token: &mut Token| match token {
            Token::Symbol(symbol) => *symbol == text,
            Token::Word(word) => word.eq_ignore_ascii_case(text),
            _ => false,
        };
        self.tokens.pop_if(is_wanted).is_some()
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(unexpected()) }
    }

    fn deepen(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            let detail = format!("A JSON path can nest at most {MAX_DEPTH} levels deep.");
            return Err(Error::new(SqlState::STATEMENT_TOO_COMPLEX, "stack depth limit exceeded").detail(detail));
        }
        Ok(())
    }

    fn disjunction(&mut self) -> Result<Term> {
        self.connected("||", Predicate::Or, |parser| parser.connected("&&", Predicate::And, Self::test))
    }

    fn connected(
        &mut self,
        symbol: &str,
        connect: fn(Box<[Predicate; 2]>) -> Predicate,
        operand: fn(&mut Self) -> Result<Term>,
    ) -> Result<Term> {
        let mut term = operand(self)?;
        let depth = self.depth;
        while self.eat(symbol) {
            self.deepen()?;
            term = connect([predicate(term)?, predicate(operand(self)?)?].into()).into();
        }
        self.depth = depth;
        Ok(term)
    }

    fn parenthesized(&mut self) -> Result<Term> {
        self.expect("(")?;
        self.deepen()?;
        let term = self.disjunction()?;
        self.depth -= 1;
        self.expect(")").map(|()| term)
    }

    fn exists(&mut self) -> Result<Option<Predicate>> {
        self.eat("exists").then(|| Ok(Predicate::Exists(value(self.parenthesized()?)?))).transpose()
    }

    fn test(&mut self) -> Result<Term> {
        use CompareOp::{Eq, Greater, GreaterEq, Less, LessEq, NotEq};
        if self.eat("!") {
            let operand = self.exists()?.map_or_else(|| predicate(self.parenthesized()?), Ok)?;
            return Ok(Predicate::Not(operand.into()).into());
        }
        if let Some(exists) = self.exists()? {
            return Ok(exists.into());
        }
        let left = self.sum()?;
        let comparisons =
            [("==", Eq), ("!=", NotEq), ("<>", NotEq), ("<", Less), ("<=", LessEq), (">", Greater), (">=", GreaterEq)];
        Ok(Term::from(if let Some((_, op)) = comparisons.into_iter().find(|(symbol, _)| self.eat(symbol)) {
            Predicate::Compare(op, value(left)?, value(self.sum()?)?)
        } else if self.eat("is") {
            self.expect("unknown")?;
            Predicate::IsUnknown(predicate(left)?.into())
        } else if self.eat("starts") {
            self.expect("with")?;
            if !matches!(self.tokens.last(), Some(Token::String(_) | Token::Variable(_))) {
                return Err(unexpected());
            }
            Predicate::StartsWith(value(left)?, self.primary()?)
        } else if self.eat("like_regex") {
            Predicate::Matches(value(left)?, RefCell::new(self.pattern()?).into())
        } else {
            return Ok(left);
        }))
    }

    fn string(&mut self) -> Result<String> {
        if let Token::String(text) = self.next() { Ok(text) } else { Err(unexpected()) }
    }

    /// The flags are XQuery's.
    fn pattern(&mut self) -> Result<Regex> {
        let (pattern, flags) = (self.string()?, if self.eat("flag") { self.string()? } else { String::new() });
        let mode = match ['q', 'x', 's', 'm'].map(|flag| flags.contains(flag)) {
            _ if flags.contains(|flag| !"ismxq".contains(flag)) => return Err(syntax_error("unrecognized flag")),
            [true, ..] => 'q',
            [_, true, ..] => return Err(Error::unsupported("the flag \"x\" of like_regex")),
            [.., true, true] => 'w',
            [.., true, false] => 's',
            [.., false, true] => 'n',
            [.., false, false] => 'p',
        };
        Regex::with_flags(&pattern, &String::from_iter([mode, if flags.contains('i') { 'i' } else { 'c' }]))
    }

    fn sum(&mut self) -> Result<Term> {
        self.arithmetic(&[("+", Numeric::add), ("-", Numeric::sub)], |parser| {
            parser.arithmetic(&[("*", Numeric::mul), ("/", Numeric::div), ("%", Numeric::rem)], Self::signed)
        })
    }

    fn arithmetic(
        &mut self,
        operators: &[(&'static str, Arithmetic)],
        operand: fn(&mut Self) -> Result<Term>,
    ) -> Result<Term> {
        let mut term = operand(self)?;
        let depth = self.depth;
        while let Some(&(symbol, apply)) = operators.iter().find(|(symbol, _)| self.eat(symbol)) {
            self.deepen()?;
            term = Start::Arithmetic { symbol, apply, operands: [value(term)?, value(operand(self)?)?].into() }.into();
        }
        self.depth = depth;
        Ok(term)
    }

    fn signed(&mut self) -> Result<Term> {
        let (depth, is_negated) = (self.depth, self.eat("-"));
        let mut term = if is_negated || self.eat("+") {
            self.deepen()?;
            Start::Signed { is_negated, operand: value(self.signed()?)?.into() }.into()
        } else {
            self.primary()?
        };
        self.depth += term.steps.len();
        while let Some(step) = self.step()? {
            term.steps.push(step);
        }
        self.depth = depth;
        Ok(term)
    }

    fn primary(&mut self) -> Result<Term> {
        if self.tokens.last() == Some(&Token::Symbol("(")) {
            return self.parenthesized();
        }
        Ok(Term::from(match self.next() {
            Token::Symbol("$") => Start::Root,
            Token::Symbol("@") if self.filters > 0 => Start::Current,
            Token::Variable(name) => Start::Variable(name),
            Token::String(text) => Start::Constant(scalar(|out| out.string(&text))?),
            Token::Number(number) => Start::Constant(scalar(|out| out.number(&number))?),
            Token::Word(word) => match word.as_str() {
                "null" => Start::Constant(scalar(|out| out.null())?),
                "true" | "false" => Start::Constant(scalar(|out| out.bool(word == "true"))?),
                _ if word.eq_ignore_ascii_case("last") && self.subscripts > 0 => Start::Last,
                _ => return Err(unexpected()),
            },
            _ => return Err(unexpected()),
        }))
    }

    fn step(&mut self) -> Result<Option<Step>> {
        let Some(opener) = ["?", "[", "."].into_iter().find(|symbol| self.eat(symbol)) else { return Ok(None) };
        self.deepen()?;
        Ok(Some(match opener {
            "?" => {
                self.filters += 1;
                let filter = predicate(self.parenthesized()?)?;
                self.filters -= 1;
                Step::Filter(filter)
            }
            "[" => {
                let step = if self.eat("*") { Step::AllElements } else { self.subscripts()? };
                self.expect("]").map(|()| step)?
            }
            _ => match self.next() {
                Token::Symbol("*") => Step::AllMembers,
                Token::Symbol("**") => self.levels()?,
                Token::Word(name) if self.eat("(") => self.method(&name.to_ascii_lowercase())?,
                Token::Word(key) | Token::String(key) => Step::Member(key),
                _ => return Err(unexpected()),
            },
        }))
    }

    fn subscripts(&mut self) -> Result<Step> {
        self.subscripts += 1;
        let mut ranges = Vec::new();
        while ranges.is_empty() || self.eat(",") {
            ranges.push((value(self.sum()?)?, self.eat("to").then(|| value(self.sum()?)).transpose()?));
        }
        self.subscripts -= 1;
        Ok(Step::Elements(ranges))
    }

    fn integer(&mut self) -> Result<i32> {
        let sign = if !self.eat("+") && self.eat("-") { -1 } else { 1 };
        match self.next() {
            Token::Number(number) if number.scale() == Some(0) => Ok(sign * number.to_integer::<i32>("integer")?),
            _ => Err(unexpected()),
        }
    }

    fn level(&mut self) -> Result<u32> {
        if self.eat("last") { Ok(Step::DEEPEST) } else { self.integer()?.try_into().map_err(|_| unexpected()) }
    }

    fn levels(&mut self) -> Result<Step> {
        if !self.eat("{") {
            return Ok(Step::Descendants { first: 0, last: Step::DEEPEST });
        }
        let first = self.level()?;
        let last = if self.eat("to") { self.level()? } else { first };
        self.expect("}").map(|()| Step::Descendants { first, last })
    }

    /// Reads on from after the opening parenthesis.
    fn method(&mut self, name: &str) -> Result<Step> {
        let step = match name {
            "type" => Step::Type,
            "size" => Step::Size,
            "keyvalue" | "datetime" | "date" | "time" | "time_tz" | "timestamp" | "timestamp_tz" => {
                return Err(Error::unsupported(format_args!("the jsonpath method .{name}()")));
            }
            _ => {
                let name = CONVERSIONS.into_iter().find(|known| *known == name).ok_or_else(unexpected)?;
                let has_digits = name == "decimal" && self.tokens.last() != Some(&Token::Symbol(")"));
                Step::Convert(Method { name, digits: has_digits.then(|| self.digits()).transpose()? })
            }
        };
        self.expect(")").map(|()| step)
    }

    fn digits(&mut self) -> Result<(u32, i32)> {
        match (self.integer()?, if self.eat(",") { self.integer()? } else { 0 }) {
            (precision @ 1..=1000, scale @ -1000..=1000) => Ok((precision as u32, scale)),
            (precision, scale) => Err(invalid(format!("NUMERIC({precision},{scale}) is out of range"))),
        }
    }
}
