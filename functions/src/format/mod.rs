//! Functions that write and read values by a template.

mod datetime_fields;
mod datetime_input;
mod datetime_output;
mod datetime_template;
mod number_input;
mod number_output;
mod number_template;
mod radix;
mod roman;
mod specifiers;

pub use datetime_output::write_timestamptz;

/// The case in which a pattern is written, which its text follows.
#[derive(Clone, Copy, PartialEq)]
enum Case {
    Upper,
    Capitalized,
    Lower,
}

impl Case {
    /// Converts the end of `out`, which was written capitalized, from `start` on.
    fn apply(self, out: &mut str, start: usize) {
        match self {
            Self::Upper => out[start..].make_ascii_uppercase(),
            Self::Capitalized => {}
            Self::Lower => out[start..].make_ascii_lowercase(),
        }
    }
}

/// The ending that makes an ordinal of the number that `digits` ends with.
fn ordinal(digits: &str, case: Case) -> &'static str {
    let endings = match digits.as_bytes() {
        [.., b'1', _] => ["TH", "th"],
        [.., b'1'] => ["ST", "st"],
        [.., b'2'] => ["ND", "nd"],
        [.., b'3'] => ["RD", "rd"],
        _ => ["TH", "th"],
    };
    endings[usize::from(case == Case::Lower)]
}

/// Takes from the start of a template the text that stands for itself: a quoted string, or else one character.
fn take_literal(template: &mut &str) -> String {
    let mut characters = template.chars();
    let mut literal = String::new();
    match characters.next() {
        Some('"') => {
            while let Some(character) = characters.next().filter(|&character| character != '"') {
                literal.push(if character == '\\' { characters.next().unwrap_or('\\') } else { character });
            }
        }
        Some('\\') if template.starts_with("\\\"") => literal.extend(characters.next()),
        first => literal.extend(first),
    }
    *template = characters.as_str();
    literal
}

/// Takes a pattern that is written all in upper or all in lower case.
fn take_pattern(template: &mut &str, upper: &str) -> Option<Case> {
    let (written, rest) = template.split_at_checked(upper.len()).filter(|(it, _)| it.eq_ignore_ascii_case(upper))?;
    let case = match written.contains(|letter: char| letter.is_ascii_uppercase()) {
        _ if written == upper => Case::Upper,
        false => Case::Lower,
        true => return None,
    };
    *template = rest;
    Some(case)
}
