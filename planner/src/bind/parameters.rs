//! `$n`, and the inference of its type.

use tarn_expr::{Expr, ExprKind};
use tarn_types::{Error, Field, Result, SqlState, Type, Value};

/// The protocol counts parameters in 16 bits.
const MAX_PARAMETERS: usize = u16::MAX as usize;

pub(super) enum Parameters<'a> {
    Given(&'a [(Type, Value)]),
    Describing {
        types: Vec<Type>,
        /// Whether any reference has been made before its type was known.
        inferring: bool,
    },
}

impl Parameters<'_> {
    pub fn describing(declared: &[Type]) -> Self {
        Self::Describing { types: declared.iter().map(without_modifiers).collect(), inferring: false }
    }

    /// The expression for the parameter with this number, counted from 1.
    pub fn reference(&mut self, number: &str) -> Result<Expr> {
        let missing = || Error::new(SqlState::UNDEFINED_PARAMETER, format!("there is no parameter ${number}"));
        let index = number.parse().ok().filter(|number| (1..=MAX_PARAMETERS).contains(number)).ok_or_else(missing)? - 1;
        match self {
            Self::Given(values) => {
                values.get(index).map(|(ty, value)| Expr::literal(value.clone(), ty.clone())).ok_or_else(missing)
            }
            Self::Describing { types, inferring } => {
                types.resize(types.len().max(index + 1), Type::Unknown);
                *inferring |= types[index] == Type::Unknown;
                Ok(Expr::new(ExprKind::Parameter(index), [], types[index].clone()))
            }
        }
    }

    /// Gives a reference that is used more than once the type that an earlier use has found for it.
    pub fn update(&self, reference: Expr) -> Expr {
        match (self, &reference.kind, &reference.ty) {
            (Self::Describing { types, .. }, ExprKind::Parameter(index), Type::Unknown) => {
                Expr { ty: types[*index].clone(), ..reference }
            }
            _ => reference,
        }
    }

    /// Records the types that parameters have been given in an expression.
    pub fn learn(&mut self, expr: &Expr) -> Result<()> {
        let Self::Describing { types, inferring: true } = self else { return Ok(()) };
        for part in expr.walk().filter(|part| part.ty != Type::Unknown) {
            let ExprKind::Parameter(index) = part.kind else { continue };
            let (known, found) = (&mut types[index], without_modifiers(&part.ty));
            if *known == Type::Unknown {
                *known = found;
            } else if without_modifiers(known) != found {
                let message = format!("inconsistent types deduced for parameter ${}", index + 1);
                return Err(
                    Error::new(SqlState::AMBIGUOUS_PARAMETER, message).detail(format!("{known} versus {found}"))
                );
            }
        }
        Ok(())
    }

    pub fn into_types(self) -> Result<Vec<Type>> {
        let types = match self {
            Self::Given(values) => values.iter().map(|(ty, _)| ty.clone()).collect(),
            Self::Describing { types, .. } => types,
        };
        match types.iter().position(|ty| *ty == Type::Unknown) {
            None => Ok(types),
            Some(index) => {
                let message = format!("could not determine data type of parameter ${}", index + 1);
                Err(Error::new(SqlState::INDETERMINATE_DATATYPE, message))
            }
        }
    }
}

/// A parameter takes any value of its type, whatever the length or scale of the column that it is compared with.
pub(super) fn without_modifiers(ty: &Type) -> Type {
    match ty {
        Type::Decimal { .. } | Type::WideNumeric { .. } => Type::Numeric,
        Type::Varchar(_) => Type::Varchar(None),
        Type::Char(_) => Type::Char(None),
        Type::Array(element) => Type::Array(without_modifiers(element).into()),
        Type::Record(fields) => {
            Type::Record(fields.iter().map(|field| Field::new(&field.name, without_modifiers(&field.ty))).collect())
        }
        other => other.clone(),
    }
}
