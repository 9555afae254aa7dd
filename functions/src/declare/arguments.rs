//! The arguments that are more than a plain value.

use tarn_expr::{Context, Expr};
use tarn_types::array::Array;
use tarn_types::{Flat, Result, Type, ValueRef, record, text};

/// A value of any type.
#[derive(Clone, Copy)]
pub struct Datum<'a> {
    pub ty: &'a Type,
    pub value: ValueRef<'a>,
}

impl<'a> Datum<'a> {
    #[inline]
    pub fn at(argument: &'a Expr, values: &'a Flat, row: usize) -> Self {
        Self { ty: &argument.ty, value: ValueRef::at(values, row) }
    }

    /// Appends the value's text form.
    pub fn write(self, context: &Context, out: &mut Vec<u8>) {
        text::write_value(self.ty, self.value, &context.time_zone, out);
    }
}

impl<'a> From<Datum<'a>> for ValueRef<'a> {
    fn from(datum: Datum<'a>) -> Self {
        datum.value
    }
}

/// A [`Datum`] whose value may be NULL, for a function that needs its type all the same.
#[derive(Clone, Copy)]
pub struct Nullable<'a>(pub Datum<'a>);

impl<'a> From<Datum<'a>> for Nullable<'a> {
    fn from(datum: Datum<'a>) -> Self {
        Self(datum)
    }
}

/// A NULL reads as an empty array.
impl<'a> From<Datum<'a>> for Array<'a> {
    fn from(datum: Datum<'a>) -> Self {
        Self::new(datum.value.as_bytes().unwrap_or_default())
    }
}

/// An array, and the type of its elements.
#[derive(Clone, Copy)]
pub struct List<'a> {
    pub element: &'a Type,
    pub array: Array<'a>,
}

impl<'a> List<'a> {
    pub fn data(self) -> impl Iterator<Item = Datum<'a>> {
        self.array.elements().map(move |value| Datum { ty: self.element, value })
    }
}

impl<'a> From<Datum<'a>> for List<'a> {
    fn from(datum: Datum<'a>) -> Self {
        Self { element: datum.ty.element().unwrap_or(datum.ty), array: datum.into() }
    }
}

/// The arguments of a variadic parameter, in one row. A NULL is `None`.
#[derive(Clone)]
pub enum Variadic<'a> {
    Listed { columns: std::iter::Zip<std::slice::Iter<'a, Expr>, std::slice::Iter<'a, Flat>>, row: usize },
    Spread { ty: &'a Type, elements: record::Fields<'a> },
}

impl<'a> Variadic<'a> {
    pub fn new(exprs: &'a [Expr], columns: &'a [Flat], row: usize) -> Self {
        Self::Listed { columns: exprs.iter().zip(columns), row }
    }

    pub fn none() -> Self {
        Self::new(&[], &[], 0)
    }

    pub fn spread(array: Datum<'a>) -> Self {
        let List { element, array } = array.into();
        Self::Spread { ty: element, elements: array.elements() }
    }
}

impl<'a> Iterator for Variadic<'a> {
    type Item = Option<Datum<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        let datum = match self {
            Self::Listed { columns, row } => columns.next().map(|(expr, values)| Datum::at(expr, values, *row))?,
            Self::Spread { ty, elements } => Datum { ty, value: elements.next()? },
        };
        Some((!datum.value.is_null()).then_some(datum))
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
