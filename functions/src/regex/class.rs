//! Bracket expressions and escapes. In the C collation, only ASCII characters have a class or a case.

use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange, Look};
use tarn_types::{Error, Result};

use super::invalid;
use super::options::Flavor;
use super::parse::Parser;

pub enum Escape {
    /// A code, which need not be a character's.
    Character(u32),
    Class(ClassUnicode),
    Look(Look),
    Backreference(usize),
}

pub fn single(code: u32) -> ClassUnicode {
    ClassUnicode::new(char::from_u32(code).map(|character| ClassUnicodeRange::new(character, character)))
}

/// The characters whose codes are in a range.
fn range(first: u32, last: u32) -> ClassUnicode {
    let first = (first..=last.min(char::MAX.into())).find_map(char::from_u32);
    let last = (0..=last.min(char::MAX.into())).rev().find_map(char::from_u32);
    ClassUnicode::new(first.zip(last).map(|(first, last)| ClassUnicodeRange::new(first, last)))
}

fn named(name: &str) -> Result<ClassUnicode> {
    let test: fn(&char) -> bool = match name {
        "alnum" => char::is_ascii_alphanumeric,
        "alpha" => char::is_ascii_alphabetic,
        "ascii" => char::is_ascii,
        "blank" => |it| matches!(it, ' ' | '\t'),
        "cntrl" => |it| it.is_control(),
        "digit" => char::is_ascii_digit,
        "graph" => char::is_ascii_graphic,
        "lower" => char::is_ascii_lowercase,
        "print" => |it| matches!(it, ' '..='~'),
        "punct" => char::is_ascii_punctuation,
        "space" => |it| matches!(it, ' ' | '\t'..='\r'),
        "upper" => char::is_ascii_uppercase,
        "word" => |it| it.is_ascii_alphanumeric() || *it == '_',
        "xdigit" => char::is_ascii_hexdigit,
        _ => return Err(invalid("invalid character class")),
    };
    Ok(ClassUnicode::new(('\0'..='\u{ff}').filter(test).map(|it| ClassUnicodeRange::new(it, it))))
}

fn bad_escape() -> Error {
    invalid("invalid escape \\ sequence")
}

fn unclosed() -> Error {
    invalid("brackets [] not balanced")
}

impl Parser<'_> {
    /// Adds the other case of each letter, if case is ignored.
    pub fn in_any_case(&self, mut class: ClassUnicode) -> ClassUnicode {
        if self.options.ignores_case {
            let letters = ('A'..='Z').chain('a'..='z').filter(|&letter| contains(&class, letter));
            let others = letters.map(|letter| char::from(letter as u8 ^ 0x20));
            class.union(&ClassUnicode::new(others.map(|other| ClassUnicodeRange::new(other, other))));
        }
        class
    }

    pub fn all_but(&self, mut class: ClassUnicode) -> ClassUnicode {
        if self.options.stops_at_newline {
            class.union(&single('\n'.into()));
        }
        class.negate();
        class
    }

    /// Reads what follows a `[`.
    pub fn bracket(&mut self) -> Result<ClassUnicode> {
        let is_negated = self.eat("^");
        let mut class = self.bracket_item()?;
        while !self.eat("]") {
            if self.at_range_dash() {
                return Err(invalid("invalid character range"));
            }
            class.union(&self.bracket_item()?);
        }
        let class = self.in_any_case(class);
        Ok(if is_negated { self.all_but(class) } else { class })
    }

    fn at_range_dash(&self) -> bool {
        self.rest.starts_with('-') && !self.rest.starts_with("-]")
    }

    fn bracket_item(&mut self) -> Result<ClassUnicode> {
        match self.bracket_element()? {
            Escape::Class(class) => Ok(class),
            Escape::Character(first) if self.at_range_dash() && self.eat("-") => match self.bracket_element()? {
                Escape::Character(last) if first <= last => Ok(range(first, last)),
                _ => Err(invalid("invalid character range")),
            },
            Escape::Character(code) => Ok(single(code)),
            Escape::Look(_) | Escape::Backreference(_) => Err(bad_escape()),
        }
    }

    fn bracket_element(&mut self) -> Result<Escape> {
        let marks = [("[:", ":]"), ("[.", ".]"), ("[=", "=]")];
        let Some((_, close)) = marks.into_iter().find(|(open, _)| self.eat(open)) else {
            return match self.next().ok_or_else(unclosed)? {
                '\\' if self.options.flavor == Flavor::Advanced => self.escape(),
                character => Ok(Escape::Character(character.into())),
            };
        };
        let name;
        (name, self.rest) = self.rest.split_once(close).ok_or_else(unclosed)?;
        match name.parse::<char>() {
            _ if close == ":]" => named(name).map(Escape::Class),
            Ok(character) => Ok(Escape::Character(character.into())),
            Err(_) if name.is_empty() => Err(invalid("invalid collating element")),
            Err(_) => Err(Error::unsupported("a named collating element in a regular expression")),
        }
    }

    /// Reads what follows a backslash.
    pub fn escape(&mut self) -> Result<Escape> {
        if self.options.flavor == Flavor::Advanced && self.rest.starts_with(|it: char| it.is_ascii_digit()) {
            return self.numbered_escape();
        }
        Ok(match (self.options.flavor, self.next().ok_or_else(bad_escape)?) {
            (Flavor::Advanced, letter) if letter.is_ascii_alphabetic() => self.lettered_escape(letter)?,
            (Flavor::Basic, '<') => Escape::Look(Look::WordStartAscii),
            (Flavor::Basic, '>') => Escape::Look(Look::WordEndAscii),
            (Flavor::Basic, digit @ '1'..='9') => Escape::Backreference(digit as usize - '0' as usize),
            (_, character) => Escape::Character(character.into()),
        })
    }

    fn lettered_escape(&mut self, letter: char) -> Result<Escape> {
        let shorthand = |name| {
            let mut class = named(name)?;
            if letter.is_ascii_uppercase() {
                class.negate();
            }
            Ok(Escape::Class(class))
        };
        Ok(match letter {
            'd' | 'D' => return shorthand("digit"),
            's' | 'S' => return shorthand("space"),
            'w' | 'W' => return shorthand("word"),
            'A' => Escape::Look(Look::Start),
            'Z' => Escape::Look(Look::End),
            'm' => Escape::Look(Look::WordStartAscii),
            'M' => Escape::Look(Look::WordEndAscii),
            'y' => Escape::Look(Look::WordAscii),
            'Y' => Escape::Look(Look::WordAsciiNegate),
            'c' => Escape::Character(u32::from(self.next().ok_or_else(bad_escape)?) & 0x1f),
            'u' => self.hexadecimal(4, 4)?,
            'U' => self.hexadecimal(8, 8)?,
            'x' => self.hexadecimal(1, usize::MAX)?,
            _ => Escape::Character(
                b"\x07\x08\\\x1b\x0c\n\r\t\x0b"["abBefnrtv".find(letter).ok_or_else(bad_escape)?].into(),
            ),
        })
    }

    fn hexadecimal(&mut self, least: usize, most: usize) -> Result<Escape> {
        let digits = self.take(most, u8::is_ascii_hexdigit);
        let code = u32::from_str_radix(digits, 16).ok().filter(|&code| digits.len() >= least && code < i32::MAX as u32);
        code.map(Escape::Character).ok_or_else(bad_escape)
    }

    /// Several digits are a back reference if there are that many groups so far, and otherwise an octal code.
    fn numbered_escape(&mut self) -> Result<Escape> {
        let before = self.rest;
        let digits = self.take(usize::MAX, u8::is_ascii_digit);
        if let Ok(number) = digits.parse()
            && !digits.starts_with('0')
            && (digits.len() == 1 || number <= self.groups.len())
        {
            return Ok(Escape::Backreference(number));
        }
        self.rest = before;
        let octal = self.take(if digits < "4" { 3 } else { 2 }, |digit| matches!(digit, b'0'..=b'7'));
        u32::from_str_radix(octal, 8).map(Escape::Character).map_err(|_| bad_escape())
    }
}

pub fn contains(class: &ClassUnicode, character: char) -> bool {
    class.ranges().iter().find(|range| range.end() >= character).is_some_and(|range| range.start() <= character)
}
