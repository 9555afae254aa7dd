//! The GROUP BY clause: its keys, and the sets of them that GROUPING SETS, ROLLUP and CUBE stand for.

use sqlparser::ast::{self, GroupByExpr};
use tarn_expr::Expr;
use tarn_types::{Error, Result, SqlState, Type};

use super::Binder;
use super::budget::check_targets;
use super::place::{Located, unnested};
use super::scope::Clause;
use super::select::Item;
use crate::parse::marker;

/// PostgreSQL's limits.
const MAX_SETS: usize = 4096;
const MAX_CUBE: usize = 12;

/// In all the sets together.
const MAX_KEYS: usize = 250_000;

const SET_FORMS: [&str; 3] = [marker::GROUPING_SETS, "rollup", "cube"];

/// Positions among the keys.
type Set = Vec<usize>;

/// Each of `left` joined with each of `right`.
fn product(left: &[Set], right: &[Set]) -> Result<Vec<Set>> {
    check_count(left.len() * right.len())?;
    let keys = |sets: &[Set]| sets.iter().map(Vec::len).sum::<usize>();
    if keys(left) * right.len() + keys(right) * left.len() > MAX_KEYS {
        let message = format!("grouping sets can have at most {MAX_KEYS} keys in all");
        return Err(Error::new(SqlState::STATEMENT_TOO_COMPLEX, message));
    }
    Ok(left.iter().flat_map(|first| right.iter().map(move |second| [&first[..], second].concat())).collect())
}

fn check_count(sets: usize) -> Result<()> {
    let message = || format!("too many grouping sets present (maximum {MAX_SETS})");
    if sets > MAX_SETS { Err(Error::new(SqlState::STATEMENT_TOO_COMPLEX, message())) } else { Ok(()) }
}

impl<'a> Binder<'a> {
    /// Binds the keys. An item that GROUP BY names by position or alias is bound here, once.
    pub(super) fn group_by(&mut self, group_by: &'a GroupByExpr, items: &mut [Item<'a>]) -> Result<()> {
        match group_by {
            GroupByExpr::Expressions(exprs, _) if exprs.is_empty() => return Ok(()),
            GroupByExpr::Expressions(exprs, modifiers) if modifiers.is_empty() => self.listed_keys(exprs, items)?,
            GroupByExpr::All(modifiers) if modifiers.is_empty() => self.all_keys(items)?,
            _ => return Err(Error::unsupported("GROUP BY with a modifier")),
        }
        let level = self.level();
        level.grouping.explicit = true;
        level.grouping.attachments.append(&mut level.attachments);
        Ok(())
    }

    /// GROUP BY ALL groups by each item that reads the input and calls no aggregate or window function.
    fn all_keys(&mut self, items: &mut [Item<'a>]) -> Result<()> {
        self.level().clause = Clause::Input("GROUP BY");
        for item in items {
            let is_key = self.on_trial(|binder| {
                let before = binder.level().references.len();
                binder.item(item).map(|_| binder.level().references.len() > before)
            });
            match is_key {
                Ok(true) => _ = self.item_key(item)?,
                Err(error) if ![SqlState::GROUPING_ERROR, SqlState::WINDOWING_ERROR].contains(&error.state) => {
                    return Err(error);
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn listed_keys(&mut self, exprs: &'a [ast::Expr], items: &mut [Item<'a>]) -> Result<()> {
        self.level().clause = Clause::Input("GROUP BY");
        let distinct = marker::of_expr(&exprs[0]) == Some(marker::DISTINCT);
        let has_sets = exprs.iter().filter_map(marker::plain_call).any(|(name, _)| SET_FORMS.contains(&name));
        if has_sets {
            for index in 0..items.len() {
                items[index].is_repeat = items[..index].iter().any(|earlier| earlier.is_same_as(&items[index]));
            }
        }
        let mut sets = vec![Set::new()];
        for ast in &exprs[usize::from(distinct)..] {
            sets = product(&sets, &self.grouping_sets(ast, items)?).map_err(|error| self.point(error, ast))?;
        }
        let mut kept = Vec::with_capacity(sets.len());
        for mut set in sets {
            set.sort_unstable();
            set.dedup();
            if !distinct || !kept.contains(&set) {
                kept.push(set);
            }
        }
        self.level().grouping.release_lone_repeats();
        if kept.len() > 1 {
            let number = self.columns.add("grouping_set", Type::Int4);
            self.level().grouping.sets = Some((kept, number));
        }
        Ok(())
    }

    fn grouping_sets(&mut self, ast: &'a ast::Expr, items: &mut [Item<'a>]) -> Result<Vec<Set>> {
        match marker::plain_call(ast) {
            _ if marker::of_expr(ast) == Some(marker::EMPTY) => Ok(vec![Set::new()]),
            Some((name, args)) if args.is_empty() && SET_FORMS.contains(&name) => {
                Err(self.error(SqlState::SYNTAX_ERROR, "syntax error at or near \")\"", ast))
            }
            Some((marker::GROUPING_SETS, args)) => {
                let mut sets = Vec::new();
                for arg in args {
                    sets.extend(self.grouping_sets(arg, items)?);
                    check_count(sets.len())?;
                }
                Ok(sets)
            }
            Some(("cube", args)) if args.len() > MAX_CUBE => {
                Err(self.error(SqlState::TOO_MANY_COLUMNS, format!("CUBE is limited to {MAX_CUBE} elements"), ast))
            }
            Some((kind @ ("rollup" | "cube"), args)) => {
                check_count(args.len())?;
                let units = args.into_iter().map(|arg| self.key_set(arg, items)).collect::<Result<Vec<_>>>()?;
                if kind == "rollup" {
                    return Ok((0..=units.len()).rev().map(|count| units[..count].concat()).collect());
                }
                units.into_iter().try_fold(vec![Set::new()], |sets, unit| product(&sets, &[unit, Set::new()]))
            }
            _ => Ok(vec![self.key_set(ast, items)?]),
        }
    }

    fn key_set(&mut self, ast: &'a ast::Expr, items: &mut [Item<'a>]) -> Result<Set> {
        let item = match unnested(ast) {
            ast::Expr::Tuple(fields) if !self.is_explicit_row(unnested(ast)) => {
                let sets = fields.iter().map(|field| self.key_set(field, items));
                return sets.collect::<Result<Vec<_>>>().map(|sets| sets.concat());
            }
            ast::Expr::Identifier(name) if self.level().namespace.has_column(name) => None,
            _ => {
                let names: Vec<_> = items.iter().map(|item| self.item_name(item)).collect();
                self.output_position("GROUP BY", ast, &names, |a, b| items[a].is_same_as(&items[b]))?
            }
        };
        Ok(vec![match item {
            Some(index) => self.item_key(&mut items[index])?,
            None => {
                let key = self.memorable(Some(ast), |binder| binder.expr(ast))?;
                self.add_key(key, self.output_name(ast), false, ast)?.0
            }
        }])
    }

    /// `ROW(a, b)` is one key, where `(a, b)` is two.
    fn is_explicit_row(&self, row: &ast::Expr) -> bool {
        self.source.spelling(row.place().back(1)).is_some_and(|word| word.eq_ignore_ascii_case("row"))
    }

    fn item_key(&mut self, item: &mut Item<'a>) -> Result<usize> {
        if let Some(position) = item.key {
            return Ok(position);
        }
        let key = self.memorable(item.written(), |binder| binder.item(item))?;
        let (position, value) = self.add_key(key, self.item_name(item), item.is_repeat, item)?;
        (item.key, item.bound) = (Some(position), Some(value));
        Ok(position)
    }

    /// Gives the key's position, and an expression by which the output can read it.
    fn add_key(&mut self, key: Expr, name: String, is_repeat: bool, node: &impl Located) -> Result<(usize, Expr)> {
        let key = self.with_known_type(key)?;
        self.require_operator("equality", &key.ty, node)?;
        let position = match self.level().grouping.position(&key).filter(|_| !is_repeat) {
            Some(position) => position,
            None => {
                let name = key.as_column().map_or(name, |id| self.columns.name(id).to_owned());
                let column = self.columns.add(name, key.ty.clone());
                let grouping = &mut self.level().grouping;
                grouping.repeats.extend(is_repeat.then_some(column.id));
                grouping.keys.push((column, key.clone()));
                check_targets(grouping.keys.len())?;
                grouping.keys.len() - 1
            }
        };
        // A constant elsewhere in the output is not taken for the key, which some grouping sets make NULL.
        let is_named_only = is_repeat || key.as_literal().is_some();
        Ok((position, if is_named_only { Expr::column(&self.level().grouping.keys[position].0) } else { key }))
    }
}
