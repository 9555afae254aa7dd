//! Identifiers, and the names that result columns get when they have no alias.

use sqlparser::ast::{self, DataType, Expr, Ident, ObjectName};
use tarn_types::{Result, SqlState};

use super::Binder;
use super::place::{Located, unnested};
use super::row::{Star, star};
use crate::Identifier;
use crate::parse::is_reserved;

/// How an identifier is compared with a name. Every search tries these in order.
#[derive(Clone, Copy)]
pub(super) enum Matching {
    Exact,
    /// Only for an unquoted identifier.
    IgnoringCase,
}

impl Matching {
    pub const IN_ORDER: [Self; 2] = [Self::Exact, Self::IgnoringCase];

    pub fn accepts(self, ident: &Ident, name: &str) -> bool {
        match self {
            Self::Exact => ident.value == name,
            Self::IgnoringCase => {
                let folded = |text: &str| text.to_lowercase();
                ident.quote_style.is_none() && folded(&ident.value) == folded(name)
            }
        }
    }
}

/// The positions of the names that an identifier means.
pub(super) fn positions<'n>(ident: &Ident, names: impl Iterator<Item = &'n str> + Clone) -> Vec<usize> {
    let found = Matching::IN_ORDER.into_iter().map(|matching| -> Vec<usize> {
        names.clone().enumerate().filter(|(_, name)| matching.accepts(ident, name)).map(|(index, _)| index).collect()
    });
    found.into_iter().find(|found| !found.is_empty()).unwrap_or_default()
}

pub(super) fn identifier(ident: &Ident) -> Identifier {
    Identifier { name: ident.value.clone(), quoted: ident.quote_style.is_some() }
}

pub(super) fn parts(name: &ObjectName) -> Vec<&Ident> {
    name.0.iter().filter_map(ast::ObjectNamePart::as_ident).collect()
}

pub(super) fn dotted(parts: &[&Ident]) -> String {
    parts.iter().map(|part| part.value.as_str()).collect::<Vec<_>>().join(".")
}

/// The name of a function, type or collation, if it is unqualified or in `pg_catalog`.
pub(super) fn built_in(name: &ObjectName) -> Option<&str> {
    match parts(name)[..] {
        [name] => Some(&name.value),
        [schema, name] | [_, schema, name] if schema.value == "pg_catalog" => Some(&name.value),
        _ => None,
    }
}

/// The name of one of the functions in `information_schema`.
pub(super) fn standard_helper(name: &ObjectName) -> Option<&str> {
    match parts(name)[..] {
        [schema, name] if schema.value == "information_schema" && name.value.starts_with("_pg_") => Some(&name.value),
        _ => None,
    }
}

impl Binder<'_> {
    /// sqlparser takes any word or string as the name of a table or alias.
    pub(super) fn check_name(&self, ident: &Ident) -> Result<()> {
        match ident.quote_style {
            Some('"') => Ok(()),
            None if !is_reserved(&ident.value) => Ok(()),
            _ => Err(self.source.syntax_error(ident.place())),
        }
    }

    /// Splits the name of a table into its schema and itself. There is one database, and any name reaches it.
    pub(super) fn table_name<'n>(&self, parts: &[&'n Ident]) -> Result<(Option<&'n Ident>, &'n Ident)> {
        match *parts {
            [table] => Ok((None, table)),
            [schema, table] | [_, schema, table] => Ok((Some(schema), table)),
            _ => {
                let message = format!("improper qualified name (too many dotted names): {}", dotted(parts));
                Err(self.error(SqlState::SYNTAX_ERROR, message, parts[0]))
            }
        }
    }

    pub(super) fn output_name(&self, expr: &Expr) -> String {
        let subscripted = if let Expr::CompoundFieldAccess { root, .. } = unnested(expr) { root } else { expr };
        let fallback = match unnested(subscripted) {
            Expr::Cast { data_type, .. } => type_label(data_type),
            Expr::Case { .. } => Some("case"),
            _ => None,
        };
        self.own_name(expr).or(fallback).unwrap_or("?column?").to_owned()
    }

    /// The name that an expression keeps through a cast or an ELSE.
    fn own_name<'n>(&'n self, expr: &'n Expr) -> Option<&'n str> {
        match expr {
            Expr::Identifier(name) => self.column_name(&[], name).or(Some(&name.value)),
            _ if let Some(Star::Table(name)) = star(expr) => name.last().map(|name| name.value.as_str()),
            Expr::CompoundIdentifier(parts) => {
                parts.split_last().map(|(name, table)| self.column_name(table, name).unwrap_or(&name.value))
            }
            Expr::Function(function) => parts(&function.name).pop().map(|name| name.value.as_str()),
            Expr::Nested(expr) | Expr::Cast { expr, .. } | Expr::Collate { expr, .. } => self.own_name(expr),
            Expr::Case { else_result, .. } => self.own_name(else_result.as_ref()?),
            Expr::Subquery(query) => self.subquery_names.get(&query.place()).map(String::as_str),
            Expr::CompoundFieldAccess { root, access_chain } => {
                let field = access_chain.iter().rev().find_map(|step| match step {
                    ast::AccessExpr::Dot(Expr::Identifier(name)) => Some(name.value.as_str()),
                    _ => None,
                });
                field.or_else(|| self.own_name(root))
            }
            Expr::Array(_) => Some("array"),
            Expr::Tuple(_) => Some("row"),
            Expr::BinaryOp { op: ast::BinaryOperator::Overlaps, .. } => Some("overlaps"),
            Expr::IsNormalized { negated: false, .. } => Some("is_normalized"),
            Expr::Exists { .. } => Some("exists"),
            Expr::AtTimeZone { .. } => Some("timezone"),
            _ => None,
        }
    }
}

pub(super) fn type_label(data_type: &DataType) -> Option<&str> {
    match data_type {
        DataType::Custom(name, _) => built_in(name),
        DataType::Array(ast::ArrayElemTypeDef::SquareBracket(element, _)) => type_label(element),
        _ => None,
    }
}
