//! Respells the parts of PostgreSQL's grammar that sqlparser rejects or that its tree cannot hold.
//!
//! A rule changes nothing unless it finds all of its construct, so a malformed one is left for the parser to report.
//! New tokens take the place of the one that they replace.

mod from;

use rustc_hash::FxHashMap;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::parse::cursor::word;
use crate::parse::{is_reserved, marker};

pub(in crate::parse) fn rewrite(tokens: &[TokenWithSpan]) -> Vec<TokenWithSpan> {
    let mut rewriter = Rewriter {
        tokens,
        partners: partners(tokens),
        from_items: from::item_starts(tokens),
        edits: FxHashMap::default(),
    };
    for index in 0..tokens.len() {
        rewriter.apply_rules(index);
    }
    let mut rewritten = Vec::with_capacity(tokens.len());
    for (index, token) in tokens.iter().enumerate() {
        match rewriter.edits.remove(&index) {
            Some(edit) => rewritten.extend(edit.into_iter().map(|new| TokenWithSpan::new(new, token.span))),
            None => rewritten.push(token.clone()),
        }
    }
    rewritten
}

/// For each parenthesis, the index of the other of its pair.
fn partners(tokens: &[TokenWithSpan]) -> Vec<Option<usize>> {
    let (mut partners, mut open) = (vec![None; tokens.len()], Vec::new());
    for (index, token) in tokens.iter().enumerate() {
        match token.token {
            Token::LParen => open.push(index),
            Token::RParen if let Some(start) = open.pop() => {
                (partners[start], partners[index]) = (Some(index), Some(start));
            }
            _ => {}
        }
    }
    partners
}

/// The tokens of a phrase of keywords, markers, digits and punctuation.
fn spell(phrase: &[&str]) -> Vec<Token> {
    let token = |&piece: &&str| match piece {
        "(" => Token::LParen,
        ")" => Token::RParen,
        "," => Token::Comma,
        "*" => Token::Mul,
        "1" => Token::Number(piece.to_owned(), false),
        _ => Token::make_keyword(piece),
    };
    phrase.iter().map(token).collect()
}

struct Rewriter<'a> {
    tokens: &'a [TokenWithSpan],
    partners: Vec<Option<usize>>,
    /// The indexes, in order, at which an item of a FROM clause may begin.
    from_items: Vec<usize>,
    /// What stands for the token at each index, where it is not the token itself.
    edits: FxHashMap<usize, Vec<Token>>,
}

impl<'a> Rewriter<'a> {
    fn token(&self, index: usize) -> &'a Token {
        self.tokens.get(index).map_or(&Token::EOF, |token| &token.token)
    }

    /// The unquoted word at an index, or nothing.
    fn word(&self, index: usize) -> &'a str {
        word(self.token(index)).unwrap_or_default()
    }

    fn has(&self, start: usize, phrase: &str) -> bool {
        phrase.split(' ').zip(start..).all(|(expected, index)| self.word(index) == expected)
    }

    /// The parenthesis that closes the one at `index`, if there is one there.
    fn close(&self, index: usize) -> Option<usize> {
        (*self.token(index) == Token::LParen).then(|| self.partners[index])?
    }

    /// The indexes from `start` to the end of the enclosing parentheses, without what is in further ones.
    fn outside_parentheses(&self, start: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(start), |&index| Some(self.close(index).unwrap_or(index) + 1))
            .take_while(|&index| !matches!(self.token(index), Token::RParen | Token::EOF))
    }

    /// Replaces `count` tokens.
    fn replace(&mut self, start: usize, count: usize, phrase: &[&str]) {
        self.edits.extend((start + 1..start + count).map(|index| (index, Vec::new())));
        self.edits.insert(start, spell(phrase));
    }

    fn append(&mut self, index: usize, phrase: &[&str]) {
        let token = self.token(index);
        self.edits.entry(index).or_insert_with(|| vec![token.clone()]).extend(spell(phrase));
    }

    fn apply_rules(&mut self, index: usize) {
        let (previous, before) = (self.token(index.wrapping_sub(1)), self.word(index.wrapping_sub(1)));
        match self.token(index) {
            Token::Mul if *previous == Token::Period && !self.excepts_columns(index + 1) => {
                self.replace(index, 1, &[marker::STAR]);
            }
            // sqlparser takes a frame's offset for an interval if it begins with this kind of string.
            Token::SingleQuotedString(text) if matches!(before, "rows" | "range" | "groups" | "between" | "and") => {
                self.edits.insert(index, vec![Token::EscapedStringLiteral(text.clone())]);
            }
            Token::Word(_) if *previous != Token::Period && before != "as" => {
                self.expression(index, previous);
                _ = self.clause(index, previous);
                _ = self.special_function(index);
            }
            _ => {}
        }
    }

    fn expression(&mut self, index: usize, previous: &Token) {
        let before = word(previous).unwrap_or_default();
        match self.word(index) {
            "isnull" => self.replace(index, 1, &["is", "null"]),
            "notnull" => self.replace(index, 1, &["is", "not", "null"]),
            "asymmetric" if before == "between" => self.replace(index, 1, &[]),
            "at" if self.word(index + 1) == "local" => self.replace(index, 2, &["at", "time", "zone", marker::LOCAL]),
            // These are keywords only here.
            "at" if self.has(index + 1, "time zone") => self.replace(index, 1, &["at"]),
            kind @ ("version" | "timestamp") if self.has(index + 1, "as of") => self.replace(index, 1, &[kind]),
            "value" if before == "json" => self.replace(index, 1, &["value"]),
            quantifier @ ("any" | "some" | "all") if self.close(index + 1).is_some() && self.ends_operator(index) => {
                self.replace(index, 1, &[if quantifier == "all" { marker::ALL } else { marker::ANY }]);
            }
            _ => {}
        }
    }

    /// Whether an infix operator ends just before `index`.
    fn ends_operator(&self, index: usize) -> bool {
        use Token::{Caret, CustomBinaryOperator, Div, Eq, Gt, GtEq, Lt, LtEq, Minus, Mod, Mul, Neq, Plus};
        match self.token(index.wrapping_sub(1)) {
            Eq | Neq | Lt | LtEq | Gt | GtEq | CustomBinaryOperator(_) | Plus | Minus | Mul | Div | Mod | Caret => true,
            Token::RParen => self.partners[index - 1].is_some_and(|open| self.word(open.wrapping_sub(1)) == "operator"),
            other => matches!(word(other), Some("like" | "ilike")),
        }
    }

    fn excepts_columns(&self, index: usize) -> bool {
        self.word(index) == "except" && self.close(index + 1).is_some() && !self.starts_statement(index + 2)
    }

    fn clause(&mut self, index: usize, previous: &Token) -> Option<()> {
        let (before, after_parenthesis) = (word(previous).unwrap_or_default(), *previous == Token::RParen);
        match (self.word(index), self.word(index + 1)) {
            ("table", next) if matches!(self.token(index + 1), Token::Word(_)) && next != "from" => {
                self.replace(index, 1, &["select", "*", "from"]);
            }
            // Nothing is ever locked.
            ("for", "read") if self.word(index + 2) == "only" => self.replace(index, 3, &[]),
            ("join", _) if self.takes_condition(index) => self.nested_join(index)?,
            ("group", "by") => self.group_by(index + 2),
            ("grouping", "sets") if self.close(index + 2).is_some() => self.replace(index, 2, &[marker::GROUPING_SETS]),
            ("exclude", _) if matches!(before, "preceding" | "following" | "row") => self.exclusion(index)?,
            ("fetch", "first" | "next") => self.fetch(index)?,
            ("rows", "from") if self.starts_from_item(index) && self.close(index + 2).is_some() => {
                self.replace(index, 2, &[marker::ROWS_FROM]);
            }
            ("as", _) if after_parenthesis && self.defines_columns(index + 1) => self.append(index, &[marker::COLUMNS]),
            ("tablesample", _) => self.sample(index)?,
            ("search", "depth" | "breadth") if after_parenthesis => self.search(index)?,
            ("cycle", _) if after_parenthesis || self.word(index.wrapping_sub(2)) == "set" => self.cycle(index)?,
            _ => {}
        }
        Some(())
    }

    fn group_by(&mut self, first: usize) {
        let next = self.token(first + 1);
        let is_alone = matches!(next, Token::EOF | Token::RParen)
            || "having window qualify order limit offset fetch for union intersect except returning with on"
                .split(' ')
                .any(|clause| word(next) == Some(clause));
        match self.word(first) {
            "distinct" => self.replace(first, 1, &[marker::DISTINCT, ","]),
            "all" if !is_alone => self.replace(first, 1, &[]),
            _ => {}
        }
    }

    fn exclusion(&mut self, index: usize) -> Option<()> {
        let kinds = [
            ("current row", Some(marker::EXCLUDE_CURRENT_ROW)),
            ("group", Some(marker::EXCLUDE_GROUP)),
            ("ties", Some(marker::EXCLUDE_TIES)),
            ("no others", None),
        ];
        let (phrase, marker) = kinds.into_iter().find(|(phrase, _)| self.has(index + 1, phrase))?;
        let end = index + 1 + phrase.split(' ').count();
        let open = (*self.token(end) == Token::RParen).then(|| self.partners[end])??;
        self.replace(index, end - index, &[]);
        let is_named = !matches!(self.word(open + 1), "partition" | "order" | "rows" | "range" | "groups");
        let last = open + usize::from(is_named);
        if self.has(last + 1, "partition by") {
            self.append(last + 2, &[marker?, ","]);
        } else {
            self.append(last, &["partition", "by", marker?]);
        }
        Some(())
    }

    /// FETCH becomes LIMIT, which takes any expression.
    fn fetch(&mut self, index: usize) -> Option<()> {
        let unit =
            self.outside_parentheses(index + 2).find(|&unit| matches!(self.word(unit), "row" | "rows" | "fetch"))?;
        let count: &[&str] = if unit == index + 2 { &["1"] } else { &[] };
        if self.has(unit + 1, "with ties") {
            self.replace(index, 2, &["limit", marker::WITH_TIES, "("]);
            self.replace(unit, 3, &[count, &[")"]].concat());
        } else if self.has(unit + 1, "only") {
            self.replace(index, 2, &["limit"]);
            self.replace(unit, 2, count);
        }
        Some(())
    }

    fn starts_statement(&self, index: usize) -> bool {
        matches!(self.word(index), "select" | "values" | "with" | "table" | "insert" | "update" | "delete" | "merge")
    }

    fn defines_columns(&self, open: usize) -> bool {
        let is_word = |index| matches!(self.token(index), Token::Word(_));
        self.close(open).is_some() && is_word(open + 1) && is_word(open + 2) && !self.starts_statement(open + 1)
    }

    /// The SET after the list of names that begins at `start`, if one more name follows it.
    fn set_after_names(&self, start: usize) -> Option<usize> {
        let is_name = |index| matches!(self.token(index), Token::Word(_)) && !is_reserved(self.word(index));
        let mut names = (start..).step_by(2).take_while(|&name| is_name(name));
        let set = names.find(|name| *self.token(name + 1) != Token::Comma)? + 1;
        (self.word(set) == "set" && is_name(set + 1)).then_some(set)
    }

    fn search(&mut self, index: usize) -> Option<()> {
        let set = self.set_after_names(index + 4).filter(|_| self.has(index + 2, "first by"))?;
        let order = if self.word(index + 1) == "depth" { marker::DEPTH_FIRST } else { marker::BREADTH_FIRST };
        self.replace(index, 4, &[",", order, "("]);
        self.replace(set, 1, &[","]);
        self.append(set + 1, &[")", "as", "(", "select", ")"]);
        Some(())
    }

    fn cycle(&mut self, index: usize) -> Option<()> {
        let set = self.set_after_names(index + 1)?;
        let find = |name| self.outside_parentheses(set + 2).find(|&at| [name, "using", "set"].contains(&self.word(at)));
        let (default, using) = (find("default")?, find("using")?);
        let has_values = self.word(set + 2) == "to" && default < using;
        let path = self.token(using + 1);
        if self.word(using) != "using" || !matches!(path, Token::Word(_)) || !(has_values || using == set + 2) {
            return None;
        }
        self.replace(index, 1, &[",", marker::CYCLE, "("]);
        self.replace(set, 1, &[","]);
        self.edits.insert(set + 1, vec![self.token(set + 1).clone(), Token::Comma, path.clone()]);
        self.append(set + 1, &[")", "as", "(", "select"]);
        if has_values {
            self.replace(set + 2, 1, &[]);
            self.replace(default, 1, &[","]);
            self.replace(using, 2, &[")"]);
        } else {
            self.replace(using, 2, &["true", ",", "false", ")"]);
        }
        Some(())
    }
}
