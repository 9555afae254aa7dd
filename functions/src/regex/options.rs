//! The letters that change how a pattern is read.

use tarn_types::{Error, Result, SqlState};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Flavor {
    #[default]
    Advanced,
    Extended,
    Basic,
    Literal,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Options {
    pub flavor: Flavor,
    pub ignores_case: bool,
    /// Whether `.` and `[^…]` do not match a newline.
    pub stops_at_newline: bool,
    /// Whether `^` and `$` match at a newline.
    pub anchors_lines: bool,
    /// Whether white space and `#` comments are ignored.
    pub is_expanded: bool,
    /// Whether the caller asked for every match.
    pub is_global: bool,
}

impl Options {
    /// Reads the `flags` argument of a function.
    pub fn parse(flags: &str) -> Result<Self> {
        let mut options = Self { is_global: flags.contains('g'), ..Self::default() };
        for letter in flags.chars().filter(|&letter| letter != 'g') {
            // Whatever its manual says, PostgreSQL reads `e` as `b` here.
            options.set(if letter == 'e' { 'b' } else { letter }).ok_or_else(|| {
                let message = format!("invalid regular expression option: \"{letter}\"");
                Error::new(SqlState::INVALID_PARAMETER_VALUE, message)
            })?;
        }
        Ok(options)
    }

    /// Applies a letter, if it is one of the options.
    pub fn set(&mut self, letter: char) -> Option<()> {
        match letter {
            'b' => self.flavor = Flavor::Basic,
            'e' => self.flavor = Flavor::Extended,
            'q' => self.flavor = Flavor::Literal,
            'c' | 'i' => self.ignores_case = letter == 'i',
            't' | 'x' => self.is_expanded = letter == 'x',
            'm' | 'n' | 'p' | 's' | 'w' => {
                (self.stops_at_newline, self.anchors_lines) = ("mnp".contains(letter), "mnw".contains(letter));
            }
            _ => return None,
        }
        Some(())
    }
}
