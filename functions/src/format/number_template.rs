//! The templates of `to_char` and `to_number` for numbers, in the C locale.

use tarn_types::{Error, Result, SqlState};

use super::{Case, take_literal, take_pattern};

#[derive(Clone, Copy, PartialEq)]
pub enum Item {
    /// `9`, or `0`, from which on leading zeros are shown.
    Digit {
        is_zero: bool,
    },
    Point,
    Separator,
    Currency,
    /// `S`, next to the digits.
    Sign,
    /// `MI`, `PL` and `SG`, which stay where they are written.
    Minus,
    Plus,
    PlusOrMinus,
    /// `PR`.
    Brackets,
    Roman(Case),
    Ordinal(Case),
    /// `V`, `EEEE`, `FM`, `B`, `C` or `SP`, which take no place of their own.
    Shift,
    Exponent,
    Trim,
    Ignored,
    Literal(char),
}

const PATTERNS: [(&str, Item); 20] = [
    ("9", Item::Digit { is_zero: false }),
    ("0", Item::Digit { is_zero: true }),
    (".", Item::Point),
    ("D", Item::Point),
    (",", Item::Separator),
    ("G", Item::Separator),
    ("L", Item::Currency),
    ("SG", Item::PlusOrMinus),
    ("SP", Item::Ignored),
    ("S", Item::Sign),
    ("MI", Item::Minus),
    ("PL", Item::Plus),
    ("PR", Item::Brackets),
    ("RN", Item::Roman(Case::Upper)),
    ("TH", Item::Ordinal(Case::Upper)),
    ("V", Item::Shift),
    ("EEEE", Item::Exponent),
    ("FM", Item::Trim),
    ("B", Item::Ignored),
    ("C", Item::Ignored),
];

/// How the sign is shown.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Sign {
    /// A minus or a space before the digits.
    #[default]
    Plain,
    Leading,
    Trailing,
    Brackets,
    /// Only where `MI` or `SG` says.
    Placed,
}

#[derive(Default)]
pub struct Template {
    pub items: Vec<Item>,
    /// The digits before the point, with those after a `V`.
    pub whole: usize,
    pub decimals: usize,
    /// The digits after a `V`.
    pub shift: usize,
    pub sign: Sign,
    pub is_trimmed: bool,
}

impl Template {
    pub fn parse(mut text: &str) -> Result<Self> {
        let mut items = Vec::new();
        while !text.is_empty() {
            match PATTERNS.into_iter().find_map(|(name, item)| Some((item, take_pattern(&mut text, name)?))) {
                Some((Item::Roman(_), case)) => items.push(Item::Roman(case)),
                Some((Item::Ordinal(_), case)) => items.push(Item::Ordinal(case)),
                Some((item, _)) => items.push(item),
                None => items.extend(take_literal(&mut text).chars().map(Item::Literal)),
            }
        }
        let mut template = Self { items, ..Self::default() };
        template.check()?;
        let (digits, decimals) = (count_digits(&template.items), template.digits_after(Item::Point));
        (template.whole, template.decimals) = (digits - decimals, decimals);
        (template.shift, template.is_trimmed) = (template.digits_after(Item::Shift), template.has(Item::Trim));
        template.sign = template.choose_sign();
        Ok(template)
    }

    pub fn has(&self, item: Item) -> bool {
        self.items.contains(&item)
    }

    pub fn is_roman(&self) -> bool {
        self.items.iter().any(|item| matches!(item, Item::Roman(_)))
    }

    /// What follows the first such item.
    fn after(&self, item: Item) -> &[Item] {
        self.items.iter().position(|&other| other == item).map_or(&[], |at| &self.items[at + 1..])
    }

    fn digits_after(&self, item: Item) -> usize {
        count_digits(self.after(item))
    }

    fn choose_sign(&self) -> Sign {
        match self.after(Item::Sign) {
            _ if self.has(Item::Brackets) => Sign::Brackets,
            _ if self.has(Item::Minus) || self.has(Item::PlusOrMinus) => Sign::Placed,
            _ if !self.has(Item::Sign) => Sign::Plain,
            after if count_digits(after) > self.decimals => Sign::Leading,
            _ => Sign::Trailing,
        }
    }

    fn check(&self) -> Result<()> {
        let is_pattern = |item: &&Item| !matches!(item, Item::Literal(_));
        let has_any = |items: &[Item]| items.iter().any(|&item| self.has(item));
        let has_placed_sign = has_any(&[Item::Minus, Item::Plus, Item::PlusOrMinus]);
        let has_sign = has_placed_sign || has_any(&[Item::Sign, Item::Brackets]);
        let romans = self.items.iter().filter(|item| matches!(item, Item::Roman(_))).count();
        let has_layout = has_sign || has_any(&[Item::Point, Item::Shift, Item::Digit { is_zero: true }]);
        let faults = [
            (self.after(Item::Exponent).iter().any(|it| is_pattern(&it)), "\"EEEE\" must be the last pattern used"),
            (self.digits_after(Item::Brackets) > 0, "digits must be ahead of \"PR\""),
            (self.after(Item::Point).contains(&Item::Point), "multiple decimal points"),
            (self.has(Item::Point) && self.has(Item::Shift), "cannot use \"V\" and decimal point together"),
            (self.after(Item::Sign).contains(&Item::Sign), "cannot use \"S\" twice"),
            (self.has(Item::Sign) && has_placed_sign, "cannot use \"S\" and \"PL\"/\"MI\"/\"SG\"/\"PR\" together"),
            (
                self.has(Item::Brackets) && (has_placed_sign || self.has(Item::Sign)),
                "cannot use \"PR\" and \"S\"/\"PL\"/\"MI\"/\"SG\" together",
            ),
            (romans > 1, "cannot use \"RN\" twice"),
            (romans > 0 && has_layout, "\"RN\" is incompatible with other formats"),
            (
                self.has(Item::Exponent) && (has_sign || romans > 0 || has_any(&[Item::Trim, Item::Shift])),
                "\"EEEE\" is incompatible with other formats",
            ),
        ];
        match faults.into_iter().find(|(is_present, _)| *is_present) {
            Some((_, message)) => Err(Error::new(SqlState::SYNTAX_ERROR, message)),
            None => Ok(()),
        }
    }
}

fn count_digits(items: &[Item]) -> usize {
    items.iter().filter(|item| matches!(item, Item::Digit { .. })).count()
}
