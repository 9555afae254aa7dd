//! Chooses the overload that a call means.

use tarn_expr::Expr;
use tarn_types::{Error, Result, SqlState, Type};

use super::category::{Category, base, is_preferred};
use super::coerce::is_implicit;
use super::{Registry, polymorphic};
use crate::declare::{Body, Formal, Overload};

#[derive(Clone, Copy, PartialEq)]
pub enum Notation {
    Function,
    Operator,
}

/// An overload, with the actual type of each argument and of the result.
pub struct Match {
    pub overload: &'static Overload,
    pub params: Vec<Type>,
    pub returns: Type,
}

type Candidates = Vec<&'static Overload>;

pub fn choose(name: &str, notation: Notation, args: &[Expr]) -> Result<Match> {
    let types: Vec<Type> = args.iter().map(|arg| base(&arg.ty)).collect();
    let mut candidates: Candidates = Registry::get().overloads(name).to_vec();
    candidates.retain(|overload| overload.accepts(args.len()) && !matches!(overload.body, Body::Cast { .. }));
    // GREATEST and its kin are not overloaded, and report arguments that do not match as CASE does.
    if let [only @ Overload { params: [Formal::Compatible(_)], variadic: true, .. }] = candidates[..] {
        return polymorphic::instantiate(only, args);
    }
    if let Some(exact) = exact_match(&candidates, notation, &types) {
        return polymorphic::instantiate(exact, args);
    }
    candidates.retain(|overload| is_viable(overload, &types));
    if candidates.is_empty() {
        return Err(undefined(name, notation, &types));
    }
    let best = best_match(candidates, &types).ok_or_else(|| ambiguous(name, notation, &types))?;
    polymorphic::instantiate(best, args)
}

fn exact_match(candidates: &Candidates, notation: Notation, types: &[Type]) -> Option<&'static Overload> {
    let types = match (notation, types) {
        (Notation::Operator, [Type::Unknown, known] | [known, Type::Unknown]) => &[known.clone(), known.clone()],
        _ => types,
    };
    candidates.iter().copied().find(|overload| count_params(overload, types, |param, ty| param == ty) == types.len())
}

fn is_viable(overload: &Overload, types: &[Type]) -> bool {
    let fits = |(position, ty)| overload.param(position).exact().is_none_or(|param| is_implicit(ty, &param));
    types.iter().enumerate().all(fits) && polymorphic::is_consistent(overload, types)
}

/// The number of exact parameters that pass `test` with their argument's type.
fn count_params(overload: &Overload, types: &[Type], test: impl Fn(&Type, &Type) -> bool) -> usize {
    let passes = |&(position, ty): &(usize, &Type)| overload.param(position).exact().is_some_and(|it| test(&it, ty));
    types.iter().enumerate().filter(passes).count()
}

fn keep_highest(candidates: &mut Candidates, score: impl Fn(&Overload) -> usize) {
    let highest = candidates.iter().map(|overload| score(overload)).max();
    candidates.retain(|overload| Some(score(overload)) == highest);
}

fn best_match(mut candidates: Candidates, types: &[Type]) -> Option<&'static Overload> {
    let suits =
        |param: &Type, ty: &Type| param == ty || (is_preferred(param) && Category::of(param) == Category::of(ty));
    keep_highest(&mut candidates, |overload| count_params(overload, types, |param, ty| param == ty));
    keep_highest(&mut candidates, |overload| count_params(overload, types, suits));
    if candidates.len() > 1 && types.contains(&Type::Unknown) {
        narrow_by_category(&mut candidates, types);
        if candidates.len() > 1 {
            narrow_by_known_type(&mut candidates, types);
        }
    }
    if let [only] = candidates[..] { Some(only) } else { None }
}

/// A parameter's category, and whether it is that category's preferred type.
fn rank(param: &Formal) -> (Category, bool) {
    param.exact().map_or((Category::Pseudo, false), |ty| (Category::of(&ty), is_preferred(&ty)))
}

/// Takes each unknown argument for a string if any candidate does, or else for the one category that they all take.
fn narrow_by_category(candidates: &mut Candidates, types: &[Type]) {
    let mut narrowed = candidates.clone();
    for position in (0..types.len()).filter(|&position| types[position] == Type::Unknown) {
        let ranks: Vec<_> = candidates.iter().map(|overload| rank(overload.param(position))).collect();
        let category = match ranks[0].0 {
            _ if ranks.iter().any(|(category, _)| *category == Category::String) => Category::String,
            first if ranks.iter().all(|(category, _)| *category == first) => first,
            _ => return,
        };
        let wanted = (category, ranks.contains(&(category, true)));
        narrowed.retain(|overload| rank(overload.param(position)) == wanted);
    }
    if !narrowed.is_empty() {
        *candidates = narrowed;
    }
}

/// If the known arguments are all of one type, takes the unknown ones for that type too.
fn narrow_by_known_type(candidates: &mut Candidates, types: &[Type]) {
    let mut known = types.iter().filter(|ty| **ty != Type::Unknown);
    if let Some(first) = known.next()
        && known.all(|ty| ty == first)
    {
        let assumed = vec![first.clone(); types.len()];
        candidates.retain(|overload| is_viable(overload, &assumed));
    }
}

fn describe(name: &str, notation: Notation, types: &[Type]) -> String {
    let mut words: Vec<String> = types.iter().map(Type::to_string).collect();
    if notation == Notation::Function {
        return format!("{name}({})", words.join(", "));
    }
    words.insert(words.len().saturating_sub(1), name.to_owned());
    words.join(" ")
}

pub fn undefined(name: &str, notation: Notation, types: &[Type]) -> Error {
    if Registry::get().overloads(name).is_empty() && super::missing::is_missing(name) {
        return Error::unsupported(format_args!("function {name}"));
    }
    let call = describe(name, notation, types);
    let (message, noun) = match notation {
        Notation::Function => (format!("function {call} does not exist"), "function"),
        Notation::Operator => (format!("operator does not exist: {call}"), "operator"),
    };
    Error::new(SqlState::UNDEFINED_FUNCTION, message).hint(format!(
        "No {noun} matches the given name and argument types. You might need to add explicit type casts."
    ))
}

fn ambiguous(name: &str, notation: Notation, types: &[Type]) -> Error {
    let call = describe(name, notation, types);
    let (message, noun) = match notation {
        Notation::Function => (format!("function {call} is not unique"), "function"),
        Notation::Operator => (format!("operator is not unique: {call}"), "operator"),
    };
    Error::new(SqlState::AMBIGUOUS_FUNCTION, message)
        .hint(format!("Could not choose a best candidate {noun}. You might need to add explicit type casts."))
}
