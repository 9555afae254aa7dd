//! Numbers as people write them: with a decimal point or comma, grouped digits, and the minus signs of accountants.

/// What may stand between groups of three digits, besides whichever of point and comma is not the decimal mark.
const GROUP_MARKS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

pub(super) struct Number<'a> {
    pub sign: Sign,
    /// With the marks between its groups.
    whole: &'a str,
    pub group: Option<char>,
    pub fraction: Option<&'a str>,
    /// With its sign.
    pub exponent: Option<&'a str>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sign {
    None,
    Plus,
    Minus,
    /// `(5)` or `5-`.
    Ledger,
}

impl<'a> Number<'a> {
    /// `mark` is the decimal point or comma.
    pub fn parse(text: &'a str, mark: u8) -> Option<Self> {
        let bracketed = || text.strip_prefix('(')?.strip_suffix(')');
        let (sign, rest) = match text.as_bytes().first()? {
            b'+' => (Sign::Plus, &text[1..]),
            _ if let Some(rest) = text.strip_prefix(['-', '−']) => (Sign::Minus, rest),
            _ if let Some(rest) = text.strip_suffix('-').or_else(bracketed) => (Sign::Ledger, rest),
            _ => (Sign::None, text),
        };
        let (first, mut after) = digits(rest);
        let is_group = |c: &char| GROUP_MARKS.contains(c) || matches!(c, '.' | ',') && *c != char::from(mark);
        let group = after.chars().next().filter(is_group);
        if let Some(group) = group {
            let (mut last, mut is_regular) = (3, (1..=3).contains(&first.len()) && !first.starts_with('0'));
            while let Some((three, rest)) = after.strip_prefix(group).map(digits) {
                // In India, all groups but the last have two digits.
                is_regular &= last == 3 || last == 2 && group == ',' && first.len() < 3;
                (last, after) = (three.len(), rest);
            }
            (is_regular && last == 3).then_some(())?;
        }
        let whole = &rest[..rest.len() - after.len()];
        let (fraction, rest) = after.strip_prefix(char::from(mark)).map(digits).unzip();
        let after = rest.unwrap_or(after);
        let exponent = after.strip_prefix(['e', 'E']);
        let is_exponent =
            |text: &str| matches!(digits(text.strip_prefix(['+', '-']).unwrap_or(text)), (all, "") if !all.is_empty());
        let is_complete = exponent.map_or(after.is_empty(), is_exponent);
        let has_digits = fraction.map_or(!whole.is_empty(), |fraction| !fraction.is_empty());
        (is_complete && has_digits).then_some(Self { sign, whole, group, fraction, exponent })
    }

    pub fn whole_digits(&self) -> usize {
        if self.group.is_none() { self.whole.len() } else { self.whole.bytes().filter(u8::is_ascii_digit).count() }
    }

    pub fn is_below_one(&self) -> bool {
        matches!(self.whole, "" | "0")
    }

    pub fn scale(&self) -> usize {
        self.fraction.map_or(0, str::len)
    }

    /// Whether it would lose something as a number, as `00123`, a telephone's `+4930123456` and the id `12E45` would.
    pub fn is_code(&self) -> bool {
        const SHORTEST_TELEPHONE: usize = 7;
        let is_bare = |exponent: &str| !exponent.starts_with(['+', '-']) && self.whole.len() > 1;
        let is_telephone = self.sign == Sign::Plus && self.whole_digits() >= SHORTEST_TELEPHONE;
        self.whole.len() > 1 && self.whole.starts_with('0')
            || self.fraction.is_none() && (is_telephone || self.exponent.is_some_and(is_bare))
    }

    /// As SQL writes it.
    pub fn plain(&self) -> String {
        let mut plain = String::from(if matches!(self.sign, Sign::Minus | Sign::Ledger) { "-" } else { "" });
        plain.extend(self.whole.chars().filter(char::is_ascii_digit));
        plain.extend(self.fraction.into_iter().flat_map(|fraction| [".", fraction]));
        plain.extend(self.exponent.into_iter().flat_map(|exponent| ["e", exponent]));
        plain
    }
}

pub(super) fn is_group_mark(mark: char) -> bool {
    GROUP_MARKS.contains(&mark) || matches!(mark, '.' | ',')
}

/// Whether it is NaN or an infinity.
pub(super) fn is_special(text: &str) -> bool {
    let word = text.strip_prefix(['+', '-']).unwrap_or(text);
    ["nan", "inf", "infinity"].iter().any(|special| word.eq_ignore_ascii_case(special))
}

/// The digits at the start, and the rest.
fn digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().position(|byte| !byte.is_ascii_digit()).unwrap_or(text.len()))
}
