//! Changed copies of `jsonb` values.

use tarn_macros::scalar;
use tarn_types::array::Array;
use tarn_types::jsonb::{Elements, Jsonb, JsonbBuilder, Kind, Members, Node};
use tarn_types::{Error, Result, SqlState, ValueRef};

use super::contain::is_string;
use super::document::parse_index;
use super::{Document, invalid};
use crate::array::{null_error, subscript_error};
use crate::declare::Variadic;

/// Merges two objects, where the second one's members win. Anything else is joined into an array.
#[scalar("||(jsonb, jsonb) -> jsonb", "jsonb_concat(jsonb, jsonb) -> jsonb", example("'[1]'::jsonb || '2'", "[1, 2]"))]
fn join(left: Jsonb, right: Jsonb, out: &mut JsonbBuilder) -> Result<()> {
    if let (Node::Object(left), Node::Object(right)) = (left.node(), right.node()) {
        out.object(left.iter().chain(right.iter()));
    } else {
        let itself = |side| (Jsonb::kind(side) != Kind::Array).then_some(side);
        out.array([left, right].into_iter().flat_map(|side| side.elements().chain(itself(side))));
    }
    Ok(())
}

fn without(value: Jsonb, keys: &[&str], out: &mut JsonbBuilder) -> Result<()> {
    match value.node() {
        Node::Object(members) => out.object(members.iter().filter(|(key, _)| !keys.contains(key))),
        Node::Array(elements) => out.array(elements.iter().filter(|&it| !keys.iter().any(|key| is_string(it, key)))),
        _ => return Err(invalid("cannot delete from scalar")),
    }
    Ok(())
}

/// Removes a member from an object, or every equal string from an array.
#[scalar("-(jsonb, text) -> jsonb", example(r#"'["a", "b"]'::jsonb - 'a'"#, r#"["b"]"#))]
fn delete_key(value: Jsonb, key: &str, out: &mut JsonbBuilder) -> Result<()> {
    without(value, &[key], out)
}

/// Removes several members or strings.
#[scalar("-(jsonb, text[]) -> jsonb", example(r#"'{"a": 1, "b": 2}'::jsonb - '{a,b}'::text[]"#, "{}"))]
fn delete_keys(value: Jsonb, keys: Array, out: &mut JsonbBuilder) -> Result<()> {
    without(value, &steps(keys)?.into_iter().flatten().collect::<Vec<_>>(), out)
}

/// Removes the members or strings that the other arguments name.
#[scalar("jsonb_delete(jsonb, variadic text) -> jsonb", example(r#"jsonb_delete('["a", "b"]', 'a', 'b')"#, "[]"))]
fn delete_listed(value: Jsonb, keys: Variadic, out: &mut JsonbBuilder) -> Result<()> {
    without(value, &keys.filter_map(|key| key?.value.as_str()).collect::<Vec<_>>(), out)
}

/// Removes an array's element, counting from 0, or from the end if the index is negative.
#[scalar("-(jsonb, int4) -> jsonb", "jsonb_delete(jsonb, int4) -> jsonb", example("'[1, 2, 3]'::jsonb - -1", "[1, 2]"))]
fn delete_index(value: Jsonb, index: i32, out: &mut JsonbBuilder) -> Result<()> {
    match value.node() {
        Node::Array(elements) => {
            let removed = from_start(index, elements);
            out.array(elements.iter().enumerate().filter(|&(at, _)| Some(at) != removed).map(|(_, element)| element));
            Ok(())
        }
        Node::Object(_) => Err(invalid("cannot delete from object using integer index")),
        _ => Err(invalid("cannot delete from scalar")),
    }
}

/// Removes what is at a path.
#[scalar(
    "#-(jsonb, text[]) -> jsonb",
    "jsonb_delete_path(jsonb, text[]) -> jsonb",
    example(r#"'{"a": [1, 2]}'::jsonb #- '{a,0}'"#, r#"{"a": [2]}"#)
)]
fn delete_path(value: Jsonb, path: Array, out: &mut JsonbBuilder) -> Result<()> {
    edit(value, path, Action::Delete, Jsonb::new(&[]), out)
}

/// Replaces what is at a path. If only the last step is missing, it is added, unless the fourth argument is false.
#[scalar(
    "jsonb_set(jsonb, text[], jsonb) -> jsonb",
    "jsonb_set(jsonb, text[], jsonb, bool) -> jsonb",
    example(r#"jsonb_set('[{"a": 1}]', '{0,b}', '2')"#, r#"[{"a": 1, "b": 2}]"#)
)]
fn jsonb_set(
    value: Jsonb,
    path: Array,
    new: Jsonb,
    #[default(true)] creates: bool,
    out: &mut JsonbBuilder,
) -> Result<()> {
    edit(value, path, if creates { Action::Set } else { Action::Replace }, new, out)
}

/// As `jsonb_set`, where the fifth argument tells what a NULL for the new value does: `use_json_null`, which is the
/// default, `delete_key`, `return_target` or `raise_exception`.
#[scalar(
    "jsonb_set_lax(jsonb, text[], jsonb) -> jsonb",
    "jsonb_set_lax(jsonb, text[], jsonb, bool) -> jsonb",
    "jsonb_set_lax(jsonb, text[], jsonb, bool, text) -> jsonb",
    example("jsonb_set_lax('[1, 2]', '{0}', NULL)", "[null, 2]")
)]
fn jsonb_set_lax(
    value: Jsonb,
    path: Array,
    new: Option<Jsonb>,
    #[default(true)] creates: bool,
    #[default(Some("use_json_null"))] treatment: Option<&str>,
    out: &mut JsonbBuilder,
) -> Result<()> {
    match (new, treatment) {
        (Some(new), Some(_)) => jsonb_set(value, path, new, creates, out),
        (_, Some("use_json_null")) => jsonb_set(value, path, Jsonb::new(&[]), creates, out),
        (_, Some("delete_key")) => delete_path(value, path, out),
        (_, Some("return_target")) => {
            out.value(value);
            Ok(())
        }
        (_, Some("raise_exception")) => Err(null_error("JSON value must not be null")),
        _ => Err(invalid(
            r#"null_value_treatment must be "delete_key", "return_target", "use_json_null", or "raise_exception""#,
        )),
    }
}

/// Adds a new member at a path, or an element before the one there, or after it if the fourth argument is true.
#[scalar(
    "jsonb_insert(jsonb, text[], jsonb) -> jsonb",
    "jsonb_insert(jsonb, text[], jsonb, bool) -> jsonb",
    example("jsonb_insert('[1, 3]', '{1}', '2')", "[1, 2, 3]")
)]
fn jsonb_insert(
    value: Jsonb,
    path: Array,
    new: Jsonb,
    #[default(false)] after: bool,
    out: &mut JsonbBuilder,
) -> Result<()> {
    edit(value, path, if after { Action::InsertAfter } else { Action::InsertBefore }, new, out)
}

/// Implements `SET j[step]… = value`, which creates whatever is missing on the way. The last argument tells whether the
/// first subscript is an integer, and so whether a NULL starts as an array.
#[scalar(
    "jsonb_assign(jsonb, text[], jsonb, bool) -> jsonb",
    example("jsonb_assign(NULL, '{a,1}', '7', false)", r#"{"a": [null, 7]}"#)
)]
fn jsonb_assign(
    value: Option<Jsonb>,
    path: Array,
    new: Option<Jsonb>,
    is_array: bool,
    out: &mut JsonbBuilder,
) -> Result<()> {
    let path = steps(path)?;
    if path.contains(&None) {
        return Err(null_error("jsonb subscript in assignment must not be null"));
    }
    let empty = if is_array { Jsonb::EMPTY_ARRAY } else { Jsonb::EMPTY_OBJECT };
    let edit = Edit { path, action: Action::Assign, new: new.unwrap_or(Jsonb::new(&[])) };
    edit.descend(value.unwrap_or(empty), 0, out)
}

fn steps(path: Array<'_>) -> Result<Vec<Option<&str>>> {
    if path.dimensions().len() > 1 {
        return Err(subscript_error("wrong number of array subscripts"));
    }
    Ok(path.elements().map(ValueRef::as_str).collect())
}

/// The position that an index means, unless it counts back past the start.
fn from_start(index: i32, elements: Elements) -> Option<usize> {
    if index < 0 { elements.len().checked_add_signed(index as isize) } else { Some(index as usize) }
}

fn edit(value: Jsonb, path: Array, action: Action, new: Jsonb, out: &mut JsonbBuilder) -> Result<()> {
    let edit = Edit { path: steps(path)?, action, new };
    if value.kind().is_scalar() {
        return Err(invalid(format!(
            "cannot {} path in scalar",
            if action == Action::Delete { "delete" } else { "set" }
        )));
    }
    if !action.creates() && value.elements().next().is_none() && value.members().next().is_none() {
        out.value(value);
        return Ok(());
    }
    edit.descend(value, 0, out)
}

/// What happens at the end of a path.
#[derive(Clone, Copy, PartialEq)]
enum Action {
    Delete,
    Replace,
    /// Replaces or adds.
    Set,
    InsertBefore,
    InsertAfter,
    /// As `Set`, but it also creates the containers on the way, and pads arrays with nulls to reach an index.
    Assign,
}

impl Action {
    fn creates(self) -> bool {
        !matches!(self, Self::Delete | Self::Replace)
    }
}

struct Edit<'a> {
    path: Vec<Option<&'a str>>,
    action: Action,
    new: Jsonb<'a>,
}

impl Edit<'_> {
    /// Writes `value`, which the steps before `level` lead to, with the edit applied.
    fn descend(&self, value: Jsonb, level: usize, out: &mut JsonbBuilder) -> Result<()> {
        match (self.path.get(level), value.node()) {
            (Some(None), _) => Err(null_error(format!("path element at position {} is null", level + 1))),
            (Some(Some(key)), Node::Object(members)) => self.object(members, key, level, out),
            (Some(Some(step)), Node::Array(elements)) => self.array(elements, step, level, out),
            (Some(_), _) if self.action == Action::Assign => Err(invalid("cannot replace existing key")
                .detail("The path assumes key is a composite object, but it is a scalar value.")),
            _ => {
                out.value(value);
                Ok(())
            }
        }
    }

    fn is_last(&self, level: usize) -> bool {
        level + 1 == self.path.len()
    }

    /// Whether a step that leads to nothing is added.
    fn adds(&self, level: usize) -> bool {
        self.action == Action::Assign || (self.action.creates() && self.is_last(level))
    }

    fn object(&self, members: Members, key: &str, level: usize, out: &mut JsonbBuilder) -> Result<()> {
        out.begin_object();
        for (other, value) in members.iter().filter(|&(other, _)| other != key) {
            out.key(other);
            out.value(value);
        }
        match (members.get(key), self.action) {
            (Some(old), _) if !self.is_last(level) => {
                out.key(key);
                self.descend(old, level + 1, out)?;
            }
            (Some(_), Action::InsertBefore | Action::InsertAfter) => {
                return Err(invalid("cannot replace existing key")
                    .hint("Try using the function jsonb_set to replace key value."));
            }
            (old, action) if self.adds(level) || (old.is_some() && action == Action::Replace) => {
                out.key(key);
                self.create(level + 1, out)?;
            }
            _ => {}
        }
        out.end();
        Ok(())
    }

    fn array(&self, elements: Elements, step: &str, level: usize, out: &mut JsonbBuilder) -> Result<()> {
        let problem = |what: &str| format!("path element at position {} is {what}", level + 1);
        let index = parse_index(step).ok_or_else(|| {
            Error::new(SqlState::INVALID_TEXT_REPRESENTATION, problem(&format!("not an integer: \"{step}\"")))
        })?;
        let position = from_start(index, elements);
        if position.is_none() && self.action == Action::Assign {
            return Err(invalid(problem(&format!("out of range: {index}"))));
        }
        out.begin_array();
        if position.is_none() && self.adds(level) {
            out.value(self.new);
        }
        for (at, element) in elements.iter().enumerate() {
            match self.action {
                _ if Some(at) != position => out.value(element),
                _ if !self.is_last(level) => self.descend(element, level + 1, out)?,
                Action::Delete => {}
                Action::InsertBefore => [self.new, element].into_iter().for_each(|value| out.value(value)),
                Action::InsertAfter => [element, self.new].into_iter().for_each(|value| out.value(value)),
                Action::Replace | Action::Set | Action::Assign => out.value(self.new),
            }
        }
        if let Some(gap) = position.and_then(|at| at.checked_sub(elements.len())).filter(|_| self.adds(level)) {
            pad(if self.action == Action::Assign { gap } else { 0 }, out)?;
            self.create(level + 1, out)?;
        }
        out.end();
        Ok(())
    }

    /// Writes the new value inside a container for each step from `level` on.
    fn create(&self, level: usize, out: &mut JsonbBuilder) -> Result<()> {
        let steps = &self.path[level..];
        for step in steps.iter().flatten() {
            if let Some(index) = parse_index(step) {
                out.begin_array();
                pad(index.max(0) as usize, out)?;
            } else {
                out.begin_object();
                out.key(step);
            }
        }
        out.value(self.new);
        steps.iter().flatten().for_each(|_| out.end());
        Ok(())
    }
}

fn pad(nulls: usize, out: &mut JsonbBuilder) -> Result<()> {
    /// Far fewer than fit in a value, since the builder needs more memory for each than the value does.
    const MOST: usize = 1 << 22;
    if nulls > MOST {
        let message = format!("cannot extend a jsonb array by more than {MOST} elements");
        return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
    }
    (0..nulls).for_each(|_| out.null());
    Ok(())
}
