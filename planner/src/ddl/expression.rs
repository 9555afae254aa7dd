//! An expression that stands outside any query, and is stored or passed on as text.

use std::fmt;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use sqlparser::ast::{self, visit_expressions};
use tarn_types::Result;

use crate::Identifier;
use crate::parse::{Place, Source};

#[derive(Clone)]
pub struct Expression {
    pub(crate) ast: Arc<ast::Expr>,
    pub(crate) source: Arc<Source>,
    /// Its bytes in the source.
    pub(crate) range: Range<usize>,
}

impl Expression {
    /// Parses the text of a stored expression. The calling thread needs a stack of [`crate::STACK_SIZE`].
    pub fn parse(sql: &str) -> Result<Self> {
        crate::parse::stored_expression(sql)
    }

    pub fn text(&self) -> &str {
        self.source.slice(self.range.clone())
    }

    /// Whether it is the bare word NULL, which as a default is the same as none.
    pub fn is_null(&self) -> bool {
        matches!(&*self.ast, ast::Expr::Value(value) if value.value == ast::Value::Null)
    }

    /// The column that it is, if it is nothing more.
    pub fn as_column(&self) -> Option<Identifier> {
        if let ast::Expr::Identifier(name) = &*self.ast { Some(identifier(name)) } else { None }
    }

    /// The names that it reads as columns, in the order of the text.
    pub fn columns(&self) -> Vec<Identifier> {
        self.references().into_iter().map(|(name, _)| name).collect()
    }

    /// The text, with each reference to a column, qualifier and all, replaced by what `spell` gives for it.
    pub fn respelled(&self, spell: impl Fn(&Identifier) -> Option<String>) -> String {
        let (mut text, mut copied) = (String::new(), self.range.start);
        for (name, range) in self.references() {
            let Some(spelling) = spell(&name) else { continue };
            text.extend([self.source.slice(copied..range.start), &spelling]);
            copied = range.end;
        }
        text + self.source.slice(copied..self.range.end)
    }

    fn references(&self) -> Vec<(Identifier, Range<usize>)> {
        let mut references = Vec::new();
        let _: ControlFlow<()> = visit_expressions(&*self.ast, |expr| {
            let parts = match expr {
                ast::Expr::Identifier(name) => std::slice::from_ref(name),
                ast::Expr::CompoundIdentifier(parts) => parts,
                _ => &[],
            };
            if let (Some(first), Some(last)) = (parts.first(), parts.last())
                && let Some(range) = self.source.range(Place::of(first.span), Place::of(last.span))
            {
                references.push((identifier(last), range));
            }
            ControlFlow::Continue(())
        });
        references.sort_by_key(|(_, range)| range.start);
        references.dedup_by_key(|(_, range)| range.start);
        references
    }
}

fn identifier(name: &ast::Ident) -> Identifier {
    Identifier { name: name.value.clone(), quoted: name.quote_style.is_some() }
}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text())
    }
}
