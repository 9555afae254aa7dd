//! The arguments that are more than a plain value.

use tarn_expr::{Context, Expr};
use tarn_types::{Flat, Result, Type, text};

/// A value of any type.
#[derive(Clone, Copy)]
pub struct Datum<'a> {
    pub ty: &'a Type,
    pub values: &'a Flat,
    pub row: usize,
}

impl Datum<'_> {
    /// Appends the value's text form.
    pub fn write(self, context: &Context, out: &mut Vec<u8>) {
        text::write(self.ty, self.values, self.row, &context.time_zone, out);
    }
}

/// The arguments of a variadic parameter, in one row. A NULL is `None`.
pub struct Variadic<'a> {
    columns: std::iter::Zip<std::slice::Iter<'a, Expr>, std::slice::Iter<'a, Flat>>,
    row: usize,
}

impl<'a> Variadic<'a> {
    pub fn new(exprs: &'a [Expr], columns: &'a [Flat], row: usize) -> Self {
        Self { columns: exprs.iter().zip(columns), row }
    }
}

impl<'a> Iterator for Variadic<'a> {
    type Item = Option<Datum<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        let (expr, values) = self.columns.next()?;
        Some((!values.is_null(self.row)).then_some(Datum { ty: &expr.ty, values, row: self.row }))
    }
}

/// A text argument in compiled form, such as a pattern. It is compiled again only when it changes.
pub struct Prepared<T> {
    prepare: fn(&str) -> Result<T>,
    is_literal: bool,
    last: Option<(String, T)>,
}

impl<T> Prepared<T> {
    pub fn new(argument: &Expr, prepare: fn(&str) -> Result<T>) -> Self {
        Self { prepare, is_literal: argument.as_literal().is_some(), last: None }
    }

    #[inline]
    pub fn get(&mut self, text: &str) -> Result<&T> {
        if !self.is_literal && self.last.as_ref().is_some_and(|(source, _)| source != text) {
            self.last = None;
        }
        match &mut self.last {
            Some((_, prepared)) => Ok(prepared),
            empty => Ok(&empty.insert((text.to_owned(), (self.prepare)(text)?)).1),
        }
    }
}
