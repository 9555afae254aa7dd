//! POSIX regular expressions, in PostgreSQL's dialect and with its choice among matches.
//!
//! A pattern is parsed into a [`tree`]. The library's [`automaton`] says whether it matches and where the match begins.
//! The library then picks the first way to match, as Perl does, where PostgreSQL picks the longest or the shortest. So
//! its end and groups are used only for patterns in which the two agree, which most do. For the others, and for back
//! references and lookaround, [`exact`] follows PostgreSQL's rules.

mod automaton;
mod class;
mod exact;
mod functions;
mod options;
mod parse;
mod similar;
mod spans;
mod tree;

use std::ops::Range;

use tarn_types::interrupt::checkpoint;
use tarn_types::{Error, Result, SqlState};

use automaton::Automaton;
use options::Options;
use tree::Node;

/// The bytes of the whole match and of each group, if it took part.
type Groups = Vec<Option<Range<usize>>>;

/// A compiled pattern, and the groups of its last match.
pub struct Regex {
    tree: Node,
    automaton: Option<Automaton>,
    groups: Groups,
}

impl Regex {
    fn compile(pattern: &str, options: Options) -> Result<Self> {
        let (tree, group_count) = parse::parse(pattern, options)?;
        let groups = vec![None; group_count + 1];
        Ok(Self { automaton: Automaton::build(&tree, groups.len()), tree, groups })
    }

    pub fn with_flags(pattern: &str, flags: &str) -> Result<Self> {
        Self::compile(pattern, Options::parse(flags)?)
    }

    pub fn is_match(&mut self, text: &str) -> Result<bool> {
        checkpoint();
        match &mut self.automaton {
            Some(automaton) => Ok(automaton.is_match(text)),
            None => Ok(self.find(text, 0)?.is_some()),
        }
    }

    /// The first match that begins at or after the byte offset `from`.
    fn find(&mut self, text: &str, mut from: usize) -> Result<Option<Range<usize>>> {
        checkpoint();
        if let Some(automaton) = &mut self.automaton {
            match automaton.find(text, from, &mut self.groups) {
                Some(found) if !automaton.is_exact() => from = found.start,
                found => return Ok(found),
            }
        }
        exact::find(&self.tree, text, from, &mut self.groups)
    }

    /// The next of the matches that do not overlap. `from` is where to go on, and may pass the end of the text.
    fn next(&mut self, text: &str, from: &mut usize) -> Result<Option<Range<usize>>> {
        let found = if *from > text.len() { None } else { self.find(text, *from)? };
        Ok(found.inspect(|found| *from = if found.is_empty() { after_character(text, found.end) } else { found.end }))
    }

    /// A group of the last match, where 0 is all of it.
    fn group(&self, number: usize) -> Option<Range<usize>> {
        self.groups.get(number)?.clone()
    }

    /// What a match gives: its groups, or all of it if the pattern has none.
    fn reported(&self) -> &[Option<Range<usize>>] {
        &self.groups[usize::from(self.groups.len() > 1)..]
    }
}

fn after_character(text: &str, offset: usize) -> usize {
    offset + text[offset..].chars().next().map_or(1, char::len_utf8)
}

#[cold]
fn invalid(problem: &str) -> Error {
    Error::new(SqlState::INVALID_REGULAR_EXPRESSION, format!("invalid regular expression: {problem}"))
}

fn too_complex() -> Error {
    invalid("regular expression is too complex")
}
