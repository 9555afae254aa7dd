//! What a role may do with an object.

use std::fmt;
use std::ops::{BitAnd, BitOr, Sub};

use serde::{Deserialize, Serialize};

/// A set of privileges. The catalog stores it as the letters of PostgreSQL's access control lists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Privileges(u16);

macro_rules! privileges {
    ($($letter:literal $name:ident $keyword:literal)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Bit { $($name),* }

        impl Privileges {
            $(pub const $name: Self = Self(1 << Bit::$name as u16);)*
            const EACH: &[(Self, char, &str)] = &[$((Self::$name, $letter, $keyword)),*];
        }
    };
}

// In the order in which PostgreSQL prints them.
privileges! {
    'a' INSERT "INSERT"
    'r' SELECT "SELECT"
    'w' UPDATE "UPDATE"
    'd' DELETE "DELETE"
    'D' TRUNCATE "TRUNCATE"
    'x' REFERENCES "REFERENCES"
    't' TRIGGER "TRIGGER"
    'X' EXECUTE "EXECUTE"
    'U' USAGE "USAGE"
    'C' CREATE "CREATE"
    'T' TEMPORARY "TEMPORARY"
    'c' CONNECT "CONNECT"
    'm' MAINTAIN "MAINTAIN"
    'R' READ_FILES "READ FILES"
    'W' WRITE_FILES "WRITE FILES"
}

impl Privileges {
    pub const NONE: Self = Self(0);

    /// The privilege that SQL calls so, in any case.
    pub fn named(keyword: &str) -> Option<Self> {
        let keyword = if keyword.eq_ignore_ascii_case("temp") { "temporary" } else { keyword };
        Self::EACH.iter().find(|(.., own)| own.eq_ignore_ascii_case(keyword)).map(|(privilege, ..)| *privilege)
    }

    fn lettered(letter: char) -> Option<Self> {
        Self::EACH.iter().find(|(_, own, _)| *own == letter).map(|(privilege, ..)| *privilege)
    }

    /// Each member, with its letter and its keyword.
    pub fn members(self) -> impl Iterator<Item = (Self, char, &'static str)> {
        Self::EACH.iter().copied().filter(move |(privilege, ..)| self.contains(*privilege))
    }

    pub fn contains(self, other: Self) -> bool {
        self & other == other
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }
}

impl BitOr for Privileges {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Privileges {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for Privileges {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl FromIterator<Self> for Privileges {
    fn from_iter<I: IntoIterator<Item = Self>>(sets: I) -> Self {
        sets.into_iter().fold(Self::NONE, BitOr::bitor)
    }
}

/// The keywords.
impl fmt::Display for Privileges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.members().map(|(.., keyword)| keyword).collect::<Vec<_>>().join(", "))
    }
}

impl From<Privileges> for String {
    fn from(privileges: Privileges) -> Self {
        privileges.members().map(|(_, letter, _)| letter).collect()
    }
}

impl TryFrom<String> for Privileges {
    type Error = String;

    fn try_from(letters: String) -> Result<Self, String> {
        letters.chars().map(|letter| Self::lettered(letter).ok_or(format!("unknown privilege \"{letter}\""))).collect()
    }
}
