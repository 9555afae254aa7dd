//! The grammar of advanced, extended and basic regular expressions.

use std::sync::Arc;

use regex_syntax::hir::{ClassUnicode, Look};
use tarn_types::Result;

use super::class::{self, Escape};
use super::options::{Flavor, Options};
use super::tree::{Kind, MAX_DEPTH, Node, Preference, Repeat};
use super::{invalid, too_complex};

const MAX_COUNT: u32 = 255;

/// The tree, and the number of its groups.
pub fn parse(pattern: &str, options: Options) -> Result<(Node, usize)> {
    let mut parser = Parser { rest: pattern, options, groups: Vec::new(), depth: 0, in_lookaround: false };
    parser.read_options()?;
    let tree = parser.alternatives()?;
    Ok((tree, parser.groups.len()))
}

pub struct Parser<'a> {
    pub rest: &'a str,
    pub options: Options,
    /// The body of each group that has begun, once it has ended.
    pub groups: Vec<Option<Arc<Node>>>,
    depth: usize,
    in_lookaround: bool,
}

impl<'a> Parser<'a> {
    pub fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    pub fn next(&mut self) -> Option<char> {
        self.rest.chars().next().inspect(|first| self.rest = &self.rest[first.len_utf8()..])
    }

    /// Takes at most `most` leading ASCII characters that pass a test.
    pub fn take(&mut self, most: usize, accept: fn(&u8) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.bytes().take(most).take_while(accept).count());
        taken
    }

    fn is(&self, flavor: Flavor) -> bool {
        self.options.flavor == flavor
    }

    /// Eats a bracket, which a basic expression writes after a backslash.
    fn eat_bracket(&mut self, escaped: &str) -> bool {
        self.eat(if self.is(Flavor::Basic) { escaped } else { &escaped[1..] })
    }

    fn read_options(&mut self) -> Result<()> {
        if self.is(Flavor::Literal) || self.eat("***=") {
            self.options.flavor = Flavor::Literal;
        } else if self.eat("***:") {
            self.options.flavor = Flavor::Advanced;
        }
        if self.is(Flavor::Advanced) && matches!(self.rest.as_bytes(), [b'(', b'?', b'a'..=b'z' | b'A'..=b'Z', ..]) {
            self.eat("(?");
            let letters = self.take(usize::MAX, u8::is_ascii_alphabetic);
            if !letters.chars().all(|letter| self.options.set(letter).is_some()) || !self.eat(")") {
                return Err(invalid("invalid embedded option"));
            }
        }
        Ok(())
    }

    fn skip_comments(&mut self) {
        while !self.is(Flavor::Literal) {
            if self.options.is_expanded {
                self.rest = self.rest.trim_start_matches([' ', '\t', '\n', '\x0b', '\x0c', '\r']);
            }
            let end = match self.options.is_expanded && self.eat("#") {
                true => '\n',
                false if self.is(Flavor::Advanced) && self.eat("(?#") => ')',
                false => return,
            };
            self.rest = self.rest.split_once(end).map_or("", |(_, rest)| rest);
        }
    }

    fn alternatives(&mut self) -> Result<Node> {
        let mut branches = vec![self.sequence()?];
        while self.eat("|") {
            branches.push(self.sequence()?);
        }
        if branches.len() == 1 { Ok(branches.remove(0)) } else { Node::new(Kind::Alternatives(branches)) }
    }

    fn sequence(&mut self) -> Result<Node> {
        let mut parts = Vec::new();
        while !self.at_branch_end() {
            let atom = Node::new(self.atom(&parts)?)?;
            let is_constraint = matches!(atom.kind, Kind::Look(_) | Kind::Lookaround { .. });
            parts.push(if is_constraint || self.is(Flavor::Literal) { atom } else { self.quantified(atom)? });
        }
        Node::new(Kind::Sequence(parts))
    }

    fn at_branch_end(&mut self) -> bool {
        self.skip_comments();
        self.rest.is_empty()
            || match self.options.flavor {
                Flavor::Literal => false,
                Flavor::Basic => self.depth > 0 && self.rest.starts_with("\\)"),
                _ => self.rest.starts_with('|') || (self.depth > 0 && self.rest.starts_with(')')),
            }
    }

    fn atom(&mut self, before: &[Node]) -> Result<Kind> {
        if self.is(Flavor::Literal) {
            let character = self.next().unwrap_or_default();
            return Ok(self.class(class::single(character.into())));
        }
        let is_basic = self.is(Flavor::Basic);
        let leads = matches!(before, [] | [Node { kind: Kind::Look(Look::Start | Look::StartLF), .. }]);
        if !(is_basic && leads && self.rest.starts_with('*')) && self.bounds()?.is_some() {
            return Err(invalid("quantifier operand invalid"));
        }
        if self.eat_bracket("\\(") {
            return self.parenthesized();
        }
        if !self.is(Flavor::Extended) && self.eat_bracket("\\)") {
            return Err(invalid("parentheses () not balanced"));
        }
        let by_line = self.options.anchors_lines;
        Ok(match self.next().unwrap_or_default() {
            '^' if !is_basic || before.is_empty() => Kind::Look(if by_line { Look::StartLF } else { Look::Start }),
            '$' if !is_basic || self.at_branch_end() => Kind::Look(if by_line { Look::EndLF } else { Look::End }),
            '.' => Kind::Class(self.all_but(ClassUnicode::empty())),
            '[' if self.eat("[:<:]]") => Kind::Look(Look::WordStartAscii),
            '[' if self.eat("[:>:]]") => Kind::Look(Look::WordEndAscii),
            '[' => Kind::Class(self.bracket()?),
            '\\' => match self.escape()? {
                Escape::Character(code) => self.class(class::single(code)),
                Escape::Class(class) => Kind::Class(class),
                Escape::Look(look) => Kind::Look(look),
                Escape::Backreference(number) => {
                    let body = self.groups.get(number - 1).cloned().flatten().filter(|_| !self.in_lookaround);
                    let body = body.ok_or_else(|| invalid("invalid backreference number"))?;
                    Kind::Backreference { number, body, ignores_case: self.options.ignores_case }
                }
            },
            character => self.class(class::single(character.into())),
        })
    }

    fn class(&self, class: ClassUnicode) -> Kind {
        Kind::Class(self.in_any_case(class))
    }

    fn parenthesized(&mut self) -> Result<Kind> {
        let mut marks = ["?:", "?=", "?!", "?<=", "?<!"].into_iter();
        let mark = if self.is(Flavor::Advanced) { marks.find(|mark| self.eat(mark)) } else { None };
        let number = (mark.is_none() && !self.in_lookaround).then(|| {
            self.groups.push(None);
            self.groups.len()
        });
        let (lookaround, was_in_lookaround) = (mark.filter(|&mark| mark != "?:"), self.in_lookaround);
        if self.depth == MAX_DEPTH {
            return Err(too_complex());
        }
        (self.depth, self.in_lookaround) = (self.depth + 1, was_in_lookaround || lookaround.is_some());
        let body = self.alternatives()?;
        (self.depth, self.in_lookaround) = (self.depth - 1, was_in_lookaround);
        if !self.eat_bracket("\\)") {
            return Err(invalid("parentheses () not balanced"));
        }
        Ok(match (number, lookaround) {
            (Some(number), _) => Kind::Group(number, Arc::clone(self.groups[number - 1].insert(body.into()))),
            (_, Some(mark)) => {
                Kind::Lookaround { body: body.into(), is_behind: mark.contains('<'), is_negated: mark.contains('!') }
            }
            (None, None) => body.kind,
        })
    }

    fn quantified(&mut self, body: Node) -> Result<Node> {
        self.skip_comments();
        let Some(Bounds { min, max, is_range }) = self.bounds()? else { return Ok(body) };
        let is_lazy = self.is(Flavor::Advanced) && self.eat("?");
        let preference = is_range.then_some(if is_lazy { Preference::Shortest } else { Preference::Longest });
        Node::new(match max {
            Some(0) => Kind::Sequence(Vec::new()),
            _ => Kind::Repeat(Repeat { body, min, max, preference }.into()),
        })
    }

    fn bounds(&mut self) -> Result<Option<Bounds>> {
        let symbols = [("*", 0, None), ("+", 1, None), ("?", 0, Some(1))];
        let mut symbols = symbols.into_iter().take(if self.is(Flavor::Basic) { 1 } else { symbols.len() });
        if let Some((_, min, max)) = symbols.find(|(symbol, ..)| self.eat(symbol)) {
            return Ok(Some(Bounds { min, max, is_range: true }));
        }
        let before = self.rest;
        if !self.eat_bracket("\\{") {
            return Ok(None);
        }
        let Some(min) = self.count() else {
            self.rest = before;
            return Ok(None);
        };
        let is_range = self.eat(",");
        let max = if is_range { self.count() } else { Some(min) };
        if self.rest.is_empty() {
            return Err(invalid("braces {} not balanced"));
        }
        if !self.eat_bracket("\\}") || !(min..=MAX_COUNT).contains(&max.unwrap_or(min)) {
            return Err(invalid("invalid repetition count(s)"));
        }
        Ok(Some(Bounds { min, max, is_range }))
    }

    fn count(&mut self) -> Option<u32> {
        self.skip_comments();
        let digits = self.take(usize::MAX, u8::is_ascii_digit);
        self.skip_comments();
        (!digits.is_empty()).then(|| digits.parse().unwrap_or(u32::MAX))
    }
}

struct Bounds {
    min: u32,
    max: Option<u32>,
    /// Whether it is other than a single count.
    is_range: bool,
}
