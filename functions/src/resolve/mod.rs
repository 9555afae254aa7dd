//! PostgreSQL's type resolution, as in chapter 10 of its manual.

mod category;
mod coerce;
mod common;
mod compare;
mod missing;
mod named;
mod overload;
mod polymorphic;

use std::collections::HashMap;
use std::sync::LazyLock;

use tarn_expr::{
    AggregateCall, Coercion, CompareOp, Context, Expr, FunctionKind, Functions, TableCall, WindowCall, WindowKind,
};
use tarn_types::{Error, Field, Result, SqlState, Type};

use crate::declare::{Body, Declaration, Formal, Overload, call};
use crate::math::Digits;
pub use category::{is_comparable, require_order};
pub use coerce::{as_decimal, cast, casts};
use overload::{Match, Notation};

pub struct Registry {
    by_name: HashMap<&'static str, Vec<&'static Overload>>,
}

impl Registry {
    pub fn get() -> &'static Self {
        static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
            let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
            for overload in inventory::iter::<Declaration>.into_iter().flat_map(|declaration| declaration.overloads) {
                by_name.entry(overload.name()).or_default().push(overload);
            }
            Registry { by_name }
        });
        &REGISTRY
    }

    fn overloads(&self, name: &str) -> &[&'static Overload] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }
}

impl Functions for Registry {
    fn kind(&self, name: &str) -> Option<FunctionKind> {
        let kinds = self.overloads(name).iter().filter_map(|overload| match overload.body {
            Body::Scalar { .. } => Some(FunctionKind::Scalar),
            Body::Aggregate { .. } => Some(FunctionKind::Aggregate),
            Body::Window { .. } => Some(FunctionKind::Window),
            Body::Table { .. } => Some(FunctionKind::Table),
            Body::Cast { .. } => None,
        });
        kinds.max_by_key(|kind| *kind == FunctionKind::Window)
    }

    fn scalar(&self, name: &str, args: Vec<Expr>, context: &Context) -> Result<Expr> {
        bind_scalar(overload::choose(name, Notation::Function, &args)?, args, context)
    }

    fn spread(&self, name: &str, args: Vec<Expr>, context: &Context) -> Result<Expr> {
        let spreading = self.overloads(name).iter().find_map(|overload| match overload.body {
            Body::Scalar { spread: Some(function), .. } if overload.params.len() == args.len() => {
                Some((function, overload.params, overload.returns.exact()?))
            }
            _ => None,
        });
        // A quoted literal is sooner a plain overload's text than an array.
        let is_plain = args.last().is_some_and(|last| last.ty == Type::Unknown)
            && self.overloads(name).iter().any(|overload| !overload.variadic && overload.accepts(args.len()));
        let Some((function, params, returns)) = spreading.filter(|_| !is_plain) else {
            return self.scalar(name, args, context);
        };
        let types: Vec<Type> = args.iter().map(|arg| category::base(&arg.ty)).collect();
        let mut params: Vec<Option<Type>> = params.iter().map(Formal::exact).collect();
        match (params.last_mut(), types.last()) {
            (Some(Some(element)), _) => *element = Type::Array(element.clone().into()),
            (_, Some(Type::Array(_))) => {}
            _ => return Err(Error::new(SqlState::DATATYPE_MISMATCH, "VARIADIC argument must be an array")),
        }
        let params: Vec<Type> = params.into_iter().zip(&args).map(|(ty, arg)| ty.unwrap_or(arg.ty.clone())).collect();
        if !types.iter().zip(&params).all(|(ty, param)| coerce::is_implicit(ty, &category::base(param))) {
            return Err(overload::undefined(name, Notation::Function, &types));
        }
        Ok(call(function, coerce_all(args, &params, context)?, returns))
    }

    fn operator(&self, symbol: &str, args: Vec<Expr>, context: &Context) -> Result<Expr> {
        bind_scalar(overload::choose(symbol, Notation::Operator, &args)?, args, context)
    }

    fn compare(&self, op: CompareOp, left: Expr, right: Expr, context: &Context) -> Result<Expr> {
        compare::bind(op, left, right, context)
    }

    fn aggregate(&self, name: &str, args: Vec<Expr>, context: &Context) -> Result<AggregateCall> {
        let Match { overload, params, returns } = overload::choose(name, Notation::Function, &args)?;
        let Body::Aggregate { function, specialize } = &overload.body else {
            return Err(Error::new(SqlState::WRONG_OBJECT_TYPE, format!("{name} is not an aggregate function")));
        };
        if let (Some(result_type), [argument], Type::Numeric) = (specialize, &args[..], &returns)
            && Digits::of(&argument.ty).is_some()
        {
            let ty = result_type(&argument.ty);
            return Ok(AggregateCall::new(function, args, ty));
        }
        Ok(AggregateCall::new(function, coerce_all(args, &params, context)?, returns))
    }

    fn window(&self, name: &str, args: Vec<Expr>, context: &Context) -> Result<WindowCall> {
        let Match { overload, params, returns } = overload::choose(name, Notation::Function, &args)?;
        Ok(WindowCall::new(match &overload.body {
            Body::Window { function } => {
                WindowKind::Function { function, args: coerce_all(args, &params, context)?, ty: returns }
            }
            Body::Aggregate { .. } => WindowKind::Aggregate(self.aggregate(name, args, context)?),
            _ => {
                let message = format!("OVER specified, but {name} is not a window function nor an aggregate function");
                return Err(Error::new(SqlState::WRONG_OBJECT_TYPE, message));
            }
        }))
    }

    fn table(&self, name: &str, args: Vec<Expr>, context: &Context) -> Result<TableCall> {
        let Match { overload, params, returns } = overload::choose(name, Notation::Function, &args)?;
        let Body::Table { function, fields } = &overload.body else {
            return Err(Error::new(SqlState::WRONG_OBJECT_TYPE, format!("{name} does not return a set")));
        };
        let args = coerce_all(args, &params, context)?;
        let fields = fields.map_or_else(|| vec![Field::new(name, returns)], |fields| fields(&args));
        Ok(TableCall { function, args, fields })
    }

    fn cast(&self, expr: Expr, to: &Type, coercion: Coercion, context: &Context) -> Result<Expr> {
        // A written `::numeric` asks for no particular form, so it gets the faster one.
        if (coercion, to) == (Coercion::Explicit, &Type::Numeric)
            && let Some(decimal) = as_decimal(&expr, context)?
        {
            return Ok(decimal);
        }
        cast(expr, to, coercion, context)
    }

    fn arrange(&self, name: &str, args: &[Expr], names: &[&str]) -> Result<Vec<Expr>> {
        named::arrange(name, args, names)
    }

    fn common_type(&self, construct: &str, exprs: &[Expr]) -> Result<Type> {
        common::common_type(construct, &exprs.iter().map(common::Branch::of).collect::<Vec<_>>())
    }
}

fn bind_scalar(Match { overload, params, returns }: Match, args: Vec<Expr>, context: &Context) -> Result<Expr> {
    let Body::Scalar { function, specialize, .. } = &overload.body else {
        return Err(Error::new(SqlState::WRONG_OBJECT_TYPE, format!("{} is not a scalar function", overload.name())));
    };
    if let Some(specialize) = specialize {
        let preferring_decimals = args.iter().zip(&params).map(|(arg, param)| {
            let decimal = if *param == Type::Numeric { as_decimal(arg, context)? } else { None };
            decimal.map_or_else(|| coerce_argument(arg.clone(), param, context), Ok)
        });
        let tentative = call(function, preferring_decimals.collect::<Result<Vec<_>>>()?, returns.clone());
        if let Some(specialized) = specialize(&tentative, context)? {
            return Ok(specialized);
        }
    }
    Ok(call(function, coerce_all(args, &params, context)?, returns))
}

fn coerce_all(args: Vec<Expr>, params: &[Type], context: &Context) -> Result<Vec<Expr>> {
    args.into_iter().zip(params).map(|(arg, param)| coerce_argument(arg, param, context)).collect()
}

fn coerce_argument(arg: Expr, param: &Type, context: &Context) -> Result<Expr> {
    match (&arg.ty, param) {
        // No kernel can tell these apart, and an uncast column is one that a scan can filter on.
        (Type::Varchar(_) | Type::Name | Type::Byte, Type::Text) | (Type::Char(_), Type::Char(None)) => Ok(arg),
        _ => cast(arg, param, Coercion::Implicit, context),
    }
}
