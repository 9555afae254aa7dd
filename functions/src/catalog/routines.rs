//! The functions and operators as `pg_proc` and `pg_operator` list them.

use std::sync::LazyLock;

use tarn_expr::{InputOrder, Syntax, Volatility};
use tarn_macros::scalar;
use tarn_types::built_in::{BUILT_IN, BuiltIn, format_type};
use tarn_types::{Reg, Type};

use crate::declare::{Body, Declaration, Formal, Overload, Shape};
use crate::resolve::is_comparable;

/// They are numbered in the order of their signatures, and stay below the OIDs of users' objects.
const FIRST_OID: u32 = 7000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RoutineKind {
    Scalar,
    SetReturning,
    Aggregate,
    OrderedSet,
    Window,
}

/// One overload. Its types are OIDs.
#[derive(Debug)]
pub struct Routine {
    pub oid: u32,
    pub name: String,
    pub kind: RoutineKind,
    pub args: Vec<u32>,
    pub variadic: bool,
    pub returns: u32,
    pub volatility: Volatility,
    pub strict: bool,
    pub description: &'static str,
    is_overloaded: bool,
}

impl Routine {
    fn new(name: impl Into<String>, args: Vec<u32>, returns: u32) -> Self {
        Self {
            oid: 0,
            name: name.into(),
            kind: RoutineKind::Scalar,
            args,
            variadic: false,
            returns,
            volatility: Volatility::Immutable,
            strict: true,
            description: "",
            is_overloaded: false,
        }
    }

    fn declared(overload: &Overload, declaration: &Declaration) -> Self {
        let (kind, volatility, strict) = match &overload.body {
            Body::Scalar { function, .. } | Body::Cast { function, .. } => {
                (RoutineKind::Scalar, function.volatility, function.strict)
            }
            Body::Aggregate { function, .. } if function.input_order == InputOrder::WithinGroup => {
                (RoutineKind::OrderedSet, Volatility::Immutable, false)
            }
            Body::Aggregate { .. } => (RoutineKind::Aggregate, Volatility::Immutable, false),
            Body::Window { .. } => (RoutineKind::Window, Volatility::Immutable, false),
            Body::Table { .. } => (RoutineKind::SetReturning, Volatility::Stable, true),
        };
        let returns = if overload.returns == Formal::Any { named("record") } else { type_oid(&overload.returns) };
        let plain = Self::new(overload.name(), overload.params.iter().map(type_oid).collect(), returns);
        Self { kind, volatility, strict, variadic: overload.variadic, description: declaration.doc.trim(), ..plain }
    }

    /// As `regproc` shows it.
    pub fn short_name(&self) -> String {
        format!("{}{}", if self.is_overloaded { "pg_catalog." } else { "" }, self.name)
    }

    /// As `regprocedure` shows it.
    pub(super) fn signature(&self) -> String {
        format!("{}({})", self.name, self.arg_names().join(","))
    }

    fn arg_names(&self) -> Vec<String> {
        self.args.iter().filter_map(|&ty| format_type(ty, None)).collect()
    }
}

fn named(name: &str) -> u32 {
    BuiltIn::named(name).map_or(0, |ty| ty.oid)
}

fn type_oid(formal: &Formal) -> u32 {
    named(match formal {
        Formal::Same(Shape::Record) | Formal::Compatible(Shape::Record) => "record",
        Formal::Same(Shape::Element) => "anyelement",
        Formal::Same(Shape::NonArray) => "anynonarray",
        Formal::Same(Shape::Array) => "anyarray",
        Formal::Compatible(Shape::Element) => "anycompatible",
        Formal::Compatible(Shape::NonArray) => "anycompatiblenonarray",
        Formal::Compatible(Shape::Array) => "anycompatiblearray",
        other => return other.exact().map_or_else(|| named("any"), |ty| ty.oid()),
    })
}

fn declared(syntax: Syntax) -> impl Iterator<Item = Routine> {
    let is_wanted = move |overload: &&Overload| match &overload.body {
        Body::Scalar { function, .. } | Body::Cast { function, .. } => function.syntax == syntax,
        _ => syntax == Syntax::Function,
    };
    inventory::iter::<Declaration>.into_iter().flat_map(move |declaration| {
        declaration.overloads.iter().filter(is_wanted).map(move |overload| Routine::declared(overload, declaration))
    })
}

/// What `pg_type` and `pg_am` refer to. SQL cannot call them, but drivers tell types apart by their names.
fn support_functions() -> impl Iterator<Item = Routine> {
    let (cstring, internal, bytea) = (named("cstring"), named("internal"), named("bytea"));
    let types = BUILT_IN.iter().filter(|ty| ty.name != "refcursor").map(|ty| (ty.functions, ty.oid));
    let forms = types.chain([("array_", named("anyarray"))]).flat_map(move |(stem, ty)| {
        // An array is read with the type and the modifier of its elements.
        let args = move |from| match stem {
            "array_" if from != ty => vec![from, named("oid"), named("int4")],
            _ => vec![from],
        };
        [("in", cstring, ty), ("out", ty, cstring), ("recv", internal, ty), ("send", ty, bytea)]
            .map(|(suffix, from, to)| Routine::new(format!("{stem}{suffix}"), args(from), to))
    });
    let handlers = ["array_subscript_handler", "raw_array_subscript_handler", "heap_tableam_handler", "bthandler"];
    forms.chain(handlers.map(|name| Routine::new(name, vec![internal], internal)))
}

/// The planner has these itself, so they have no declarations.
fn comparisons() -> impl Iterator<Item = Routine> {
    let types = BUILT_IN.iter().filter_map(|ty| Type::from_oid(ty.oid));
    let has_own = |ty: &Type| is_comparable(ty) && !matches!(ty, Type::Unknown | Type::Varchar(_) | Type::Reg(_));
    let oids = types.filter(has_own).map(|ty| ty.oid()).chain([named("anyarray"), named("record")]);
    oids.flat_map(|ty| ["=", "<>", "<", "<=", ">", ">="].map(|op| Routine::new(op, vec![ty, ty], Type::Bool.oid())))
}

fn numbered(mut routines: Vec<Routine>) -> Vec<Routine> {
    routines.sort_by(|a, b| (&a.name, &a.args).cmp(&(&b.name, &b.args)));
    routines.iter_mut().zip(FIRST_OID..).for_each(|(routine, oid)| routine.oid = oid);
    for namesakes in routines.chunk_by_mut(|a, b| a.name == b.name).filter(|namesakes| namesakes.len() > 1) {
        namesakes.iter_mut().for_each(|routine| routine.is_overloaded = true);
    }
    routines
}

/// Every function, in the order of their names.
pub fn routines() -> &'static [Routine] {
    static ALL: LazyLock<Vec<Routine>> =
        LazyLock::new(|| numbered(declared(Syntax::Function).chain(support_functions()).collect()));
    &ALL
}

pub fn operators() -> &'static [Routine] {
    static ALL: LazyLock<Vec<Routine>> =
        LazyLock::new(|| numbered(declared(Syntax::Operator).chain(comparisons()).collect()));
    &ALL
}

pub(super) fn all(kind: Reg) -> &'static [Routine] {
    if matches!(kind, Reg::Oper | Reg::Operator) { operators() } else { routines() }
}

pub(super) fn of(kind: Reg, oid: u32) -> Option<&'static Routine> {
    all(kind).get(oid.checked_sub(FIRST_OID)? as usize)
}

/// Writes the types of a function's arguments.
#[scalar(
    "pg_get_function_arguments(oid) -> text",
    "pg_get_function_identity_arguments(oid) -> text",
    example("pg_get_function_arguments('make_date'::regproc)", "integer, integer, integer")
)]
fn function_arguments(oid: u32, out: &mut String) -> Option<()> {
    let routine = of(Reg::Proc, oid)?;
    let mut names = routine.arg_names();
    if let Some(last) = names.last_mut().filter(|_| routine.variadic) {
        last.insert_str(0, "VARIADIC ");
    }
    out.push_str(&names.join(", "));
    Some(())
}

/// Writes the type of a function's result.
#[scalar("pg_get_function_result(oid) -> text", example("pg_get_function_result('make_date'::regproc)", "date"))]
fn function_result(oid: u32, out: &mut String) -> Option<()> {
    let routine = of(Reg::Proc, oid)?;
    out.extend((routine.kind == RoutineKind::SetReturning).then_some("SETOF "));
    format_type(routine.returns, None).map(|name| out.push_str(&name))
}

/// Tests whether a function can be named without its schema, as all can.
#[scalar("pg_function_is_visible(oid) -> bool", example("pg_function_is_visible('make_date'::regproc)", "t"))]
fn function_is_visible(oid: u32) -> Option<bool> {
    of(Reg::Proc, oid).map(|_| true)
}

/// Tests whether an operator can be named without its schema, as all can.
#[scalar("pg_operator_is_visible(oid) -> bool", example("pg_operator_is_visible('+(int4,int4)'::regoperator)", "t"))]
fn operator_is_visible(oid: u32) -> Option<bool> {
    of(Reg::Oper, oid).map(|_| true)
}
