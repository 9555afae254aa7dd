//! The text of check constraints, which other engines read and write too.

use tarn_types::{Check, Result};

use super::{Expression, quote};
use crate::Identifier;
use crate::dml::check::{OWN_MARK, own_check, respell};

/// A check, parsed in whichever dialect it is in.
pub struct Condition {
    expression: Expression,
    is_own: bool,
}

impl Condition {
    pub fn new(expression: Expression) -> Self {
        Self { expression, is_own: true }
    }

    /// Reads a check of a table with these columns.
    pub fn of(check: &Check, columns: &[&str]) -> Result<Self> {
        let is_own = check.sql.ends_with(OWN_MARK);
        let sql = if is_own { check.sql.clone() } else { respell(&check.sql, columns)? };
        Ok(Self { expression: Expression::parse(&sql)?, is_own })
    }

    /// Its text in PostgreSQL's dialect.
    pub fn sql(&self) -> &str {
        self.expression.text()
    }

    /// The positions of the columns that it reads, each once.
    pub fn reads(&self, columns: &[&str]) -> Vec<usize> {
        let mut positions: Vec<_> =
            self.expression.columns().iter().filter_map(|name| name.position(columns)).collect();
        positions.sort_unstable();
        positions.dedup();
        positions
    }

    /// The text to store, with the table's `columns` called by their new `names`, and none qualified by the table's.
    pub fn text(&self, columns: &[&str], names: &[&str]) -> String {
        let spell = |column: &Identifier| column.position(columns).map(|position| self.spell(names[position]));
        let text = self.expression.respelled(spell);
        if self.is_own { own_check(&text) } else { text }
    }

    /// A name without quotes matches in any case in every dialect, and no two columns differ only in case.
    fn spell(&self, name: &str) -> String {
        let lowercase = name.to_ascii_lowercase();
        match self.is_own {
            _ if quote(&lowercase) == lowercase => name.to_owned(),
            true => quote(name),
            false => format!("`{}`", name.replace('`', "``")),
        }
    }
}
