//! Where a node of the syntax tree begins.
//!
//! sqlparser's own `span` visits the whole node, which overflows the stack on long chains. This only goes down the
//! left edge, and counts back over the tokens that have no span.

use sqlparser::ast::{self, DataType, Expr, SetExpr};

use crate::parse::Place;

pub(super) trait Located {
    fn place(&self) -> Place;
}

impl Located for Place {
    fn place(&self) -> Place {
        *self
    }
}

impl<T: Located> Located for Box<T> {
    fn place(&self) -> Place {
        self.as_ref().place()
    }
}

impl Located for ast::Ident {
    fn place(&self) -> Place {
        Place::of(self.span)
    }
}

impl Located for ast::ObjectName {
    fn place(&self) -> Place {
        self.0.first().and_then(ast::ObjectNamePart::as_ident).map_or(Place::END, Located::place)
    }
}

impl Located for DataType {
    fn place(&self) -> Place {
        match self {
            Self::Custom(name, _) => name.place(),
            Self::Array(ast::ArrayElemTypeDef::SquareBracket(element, _)) => element.place(),
            _ => Place::END,
        }
    }
}

impl Located for ast::Query {
    fn place(&self) -> Place {
        self.with.as_ref().map_or_else(|| self.body.place(), |with| Place::of(with.with_token.0.span))
    }
}

impl Located for SetExpr {
    fn place(&self) -> Place {
        let mut first = self;
        while let Self::SetOperation { left, .. } = first {
            first = left;
        }
        match first {
            Self::Select(select) => Place::of(select.select_token.0.span),
            Self::Query(query) => query.place().back(1),
            Self::Values(values) => {
                values.rows.first().map_or(Place::END, |row| Place::of(row.opening_token.0.span).back(1))
            }
            _ => Place::END,
        }
    }
}

impl Located for Expr {
    fn place(&self) -> Place {
        let (mut expr, mut before) = (self, 0);
        let place = loop {
            let (first, tokens): (&Self, _) = match expr {
                Self::Identifier(ident) | Self::Prefixed { prefix: ident, .. } => break ident.place(),
                Self::CompoundIdentifier(parts) if let Some(first) = parts.first() => break first.place(),
                Self::QualifiedWildcard(name, _) => break name.place(),
                Self::Function(function) => break function.name.place(),
                Self::Value(value) => break Place::of(value.span),
                Self::Case { case_token, .. } => break Place::of(case_token.0.span),
                Self::Subquery(query) => break query.place().back(1),
                Self::Exists { subquery, .. } => break subquery.place().back(2),
                Self::Cast { kind: ast::CastKind::Cast | ast::CastKind::TryCast, expr, .. } => (expr, 2),
                Self::Cast { expr, data_type, .. } if matches!(**expr, Self::Value(_)) => {
                    break expr.place().min(data_type.place());
                }
                Self::Array(array) if let Some(first) = array.elem.first() => (first, 2),
                Self::Tuple(fields) if let Some(first) = fields.first() => (first, 1),
                Self::Nested(expr) | Self::UnaryOp { expr, .. } => (expr, 1),
                Self::BinaryOp { left, .. } => (left, 0),
                Self::IsDistinctFrom(left, _) | Self::IsNotDistinctFrom(left, _) => (left, 0),
                Self::IsNull(expr) | Self::IsTrue(expr) | Self::IsFalse(expr) | Self::IsUnknown(expr) => (expr, 0),
                Self::IsNotNull(expr) | Self::IsNotTrue(expr) | Self::IsNotFalse(expr) => (expr, 0),
                Self::IsNotUnknown(expr) | Self::In { expr, .. } | Self::Between { expr, .. } => (expr, 0),
                Self::Like { expr, .. } | Self::ILike { expr, .. } | Self::SimilarTo { expr, .. } => (expr, 0),
                Self::Cast { expr, .. } | Self::Collate { expr, .. } => (expr, 0),
                Self::IsJson { expr, .. } | Self::IsNormalized { expr, .. } => (expr, 0),
                Self::AtTimeZone { timestamp: expr, .. } | Self::CompoundFieldAccess { root: expr, .. } => (expr, 0),
                _ => break Place::END,
            };
            (expr, before) = (first, before + tokens);
        };
        place.back(before)
    }
}

/// Where a query gives its output column with this index, or failing that, where it begins.
pub(super) fn output_place(query: &SetExpr, index: usize) -> Place {
    use ast::SelectItem::{ExprWithAlias, UnnamedExpr};
    match query {
        SetExpr::Select(select)
            if let Some(UnnamedExpr(expr) | ExprWithAlias { expr, .. }) = select.projection.get(index) =>
        {
            expr.place()
        }
        _ => query.place(),
    }
}

/// The expression inside any parentheses, which PostgreSQL's own tree does not keep.
pub(super) fn unnested(mut expr: &Expr) -> &Expr {
    while let Expr::Nested(inner) = expr {
        expr = inner;
    }
    expr
}
