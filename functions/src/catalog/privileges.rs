//! The functions that ask what a role may do.
//!
//! Each takes a role unless it means the current one, then an object, and last a list of which any one item will do.

use tarn_expr::{Context, Expr, Held, Kernel, Secured, SystemCatalog, Tie};
use tarn_macros::kernel;
use tarn_types::{Error, Privileges, Reg, Result, SqlState, ValueRef, built_in};

use super::routines;
use crate::declare::{boxed, sql};

/// The owner of what is built in.
const BOOTSTRAP_SUPERUSER: u32 = 10;
const TABLE: &str = "select,insert,update,delete,truncate,references,trigger,maintain";
const COLUMN: &str = "select,insert,update,references";

/// One row of a call.
struct Question<'a> {
    context: &'a Context,
    catalog: &'a dyn SystemCatalog,
    role: u32,
    /// Each part is a name or a number.
    object: &'a [ValueRef<'a>],
    /// In lowercase, each with whether the right to pass it on is meant.
    items: Vec<(String, bool)>,
}

/// `parts` is how many arguments name the object.
fn inquiry(context: &Context, parts: usize, answer: fn(&Question) -> Result<Option<bool>>) -> Result<Box<dyn Kernel>> {
    let context = context.clone();
    boxed(move |args, len| {
        let catalog = context.catalog()?;
        sql::Bool::collect(len, |row| {
            let values: Vec<_> = args.iter().map(|arg| ValueRef::at(arg, row)).collect();
            if values.iter().any(|value| value.is_null()) {
                return Ok(None);
            }
            let (role, rest) = values.split_at(values.len() - parts - 1);
            let role = match role.first() {
                None => catalog.current_role()?,
                Some(&role) => identify(role, |name| if name == "public" { Ok(0) } else { catalog.role(name) })?,
            };
            let items = rest[parts].as_str().unwrap_or_default().split(',').map(item).collect();
            answer(&Question { context: &context, catalog, role, object: &rest[..parts], items })
        })
    })
}

fn item(text: &str) -> (String, bool) {
    let text = text.trim().to_ascii_lowercase();
    let bare = [" with grant option", " with admin option"].iter().find_map(|option| text.strip_suffix(option));
    (bare.unwrap_or(&text).to_owned(), bare.is_some())
}

fn identify(value: ValueRef, by_name: impl FnOnce(&str) -> Result<u32>) -> Result<u32> {
    match value {
        ValueRef::I64(oid) => Ok(oid as u32),
        _ => by_name(value.as_str().unwrap_or_default()),
    }
}

fn unrecognized(keyword: &str) -> Error {
    Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("unrecognized privilege type: \"{keyword}\""))
}

impl Question<'_> {
    /// Only the `known` keywords suit the object.
    fn has_any(&self, known: &str, held: Option<Held>) -> Result<Option<bool>> {
        let mut found = false;
        for (keyword, to_pass_on) in &self.items {
            let privilege = Privileges::named(keyword).filter(|_| known.split(',').any(|it| it == keyword));
            let privilege = privilege.ok_or_else(|| unrecognized(keyword))?;
            found |=
                held.is_some_and(|it| (if *to_pass_on { it.grantable } else { it.privileges }).contains(privilege));
        }
        Ok(held.map(|_| found))
    }

    fn relation(&self) -> Result<u32> {
        identify(self.object[0], |name| self.catalog.find(Reg::Class, name))
    }

    fn on(&self, object: Secured, known: &str) -> Result<Option<bool>> {
        self.has_any(known, self.catalog.held(self.role, object)?)
    }

    /// Everyone may use what is built in.
    fn on_built_in(&self, kind: Reg, privileges: Privileges) -> Result<Option<bool>> {
        let oid = identify(self.object[0], |name| super::names::find(kind, name, self.context))?;
        let exists = if kind == Reg::Type {
            built_in::format_type(oid, None).is_some()
        } else {
            routines::of(kind, oid).is_some()
        };
        let is_owner = self.catalog.has_role(self.role, BOOTSTRAP_SUPERUSER, Tie::Heir)?;
        let held = Held { privileges, grantable: if is_owner { privileges } else { Privileges::NONE } };
        self.has_any(&privileges.to_string().to_lowercase(), exists.then_some(held))
    }
}

/// Tests whether a role has a privilege on a table or view.
#[kernel(
    "has_table_privilege(text, text) -> bool",
    "has_table_privilege(oid, text) -> bool",
    "has_table_privilege(name, text, text) -> bool",
    "has_table_privilege(name, oid, text) -> bool",
    "has_table_privilege(oid, text, text) -> bool",
    "has_table_privilege(oid, oid, text) -> bool",
    stable,
    can_fail,
    example("has_table_privilege('public', 'pg_authid', 'select')", "f")
)]
fn has_table_privilege(_: &Expr, context: &Context) -> Result<Box<dyn Kernel>> {
    inquiry(context, 1, |question| question.on(Secured::Relation(question.relation()?), TABLE))
}

/// Tests whether a role has a privilege on a table's columns, which all have those of the table.
#[kernel(
    "has_any_column_privilege(text, text) -> bool",
    "has_any_column_privilege(oid, text) -> bool",
    "has_any_column_privilege(name, text, text) -> bool",
    "has_any_column_privilege(name, oid, text) -> bool",
    "has_any_column_privilege(oid, text, text) -> bool",
    "has_any_column_privilege(oid, oid, text) -> bool",
    stable,
    can_fail,
    example("has_any_column_privilege('pg_class', 'select')", "t")
)]
fn has_any_column_privilege(_: &Expr, context: &Context) -> Result<Box<dyn Kernel>> {
    inquiry(context, 1, |question| question.on(Secured::Relation(question.relation()?), COLUMN))
}

/// The same for one column, by its name or number.
#[kernel(
    "has_column_privilege(text, text, text) -> bool",
    "has_column_privilege(text, int2, text) -> bool",
    "has_column_privilege(oid, text, text) -> bool",
    "has_column_privilege(oid, int2, text) -> bool",
    "has_column_privilege(name, text, text, text) -> bool",
    "has_column_privilege(name, text, int2, text) -> bool",
    "has_column_privilege(name, oid, text, text) -> bool",
    "has_column_privilege(name, oid, int2, text) -> bool",
    "has_column_privilege(oid, text, text, text) -> bool",
    "has_column_privilege(oid, text, int2, text) -> bool",
    "has_column_privilege(oid, oid, text, text) -> bool",
    "has_column_privilege(oid, oid, int2, text) -> bool",
    stable,
    can_fail,
    example("has_column_privilege('pg_class', 'relname', 'select')", "t")
)]
fn has_column_privilege(_: &Expr, context: &Context) -> Result<Box<dyn Kernel>> {
    inquiry(context, 2, |question| {
        let relation = question.relation()?;
        let (answer, names) =
            (question.on(Secured::Relation(relation), COLUMN)?, question.catalog.column_names(relation)?);
        match question.object[1] {
            ValueRef::I32(number) => Ok(answer.filter(|_| (1..=names.len() as i32).contains(&number))),
            column => match column.as_str().filter(|name| answer.is_some() && names.iter().all(|it| it != name)) {
                Some(name) => Err(Error::new(SqlState::UNDEFINED_COLUMN, format!("column \"{name}\" does not exist"))),
                None => Ok(answer),
            },
        }
    })
}

/// Tests whether a role has a privilege on a schema.
#[kernel(
    "has_schema_privilege(text, text) -> bool",
    "has_schema_privilege(oid, text) -> bool",
    "has_schema_privilege(name, text, text) -> bool",
    "has_schema_privilege(name, oid, text) -> bool",
    "has_schema_privilege(oid, text, text) -> bool",
    "has_schema_privilege(oid, oid, text) -> bool",
    stable,
    can_fail,
    example("has_schema_privilege('public', 'public', 'create')", "f")
)]
fn has_schema_privilege(_: &Expr, context: &Context) -> Result<Box<dyn Kernel>> {
    inquiry(context, 1, |question| {
        let exactly = |name: &str| question.catalog.find(Reg::Namespace, &format!("\"{}\"", name.replace('"', "\"\"")));
        question.on(Secured::Schema(identify(question.object[0], exactly)?), "usage,create")
    })
}

/// Tests whether a role has a privilege on the database, whatever it is called.
#[kernel(
    "has_database_privilege(text, text) -> bool",
    "has_database_privilege(oid, text) -> bool",
    "has_database_privilege(name, text, text) -> bool",
    "has_database_privilege(name, oid, text) -> bool",
    "has_database_privilege(oid, text, text) -> bool",
    "has_database_privilege(oid, oid, text) -> bool",
    stable,
    can_fail,
    example("has_database_privilege(current_database(), 'connect')", "t")
)]
fn has_database_privilege(_: &Expr, context: &Context) -> Result<Box<dyn Kernel>> {
    inquiry(context, 1, |question| question.on(Secured::Database, "create,connect,temporary,temp"))
}

/// Tests whether a role may call a function, as all may.
#[kernel(
    "has_function_privilege(text, text) -> bool",
    "has_function_privilege(oid, text) -> bool",
    "has_function_privilege(name, text, text) -> bool",
    "has_function_privilege(name, oid, text) -> bool",
    "has_function_privilege(oid, text, text) -> bool",
    "has_function_privilege(oid, oid, text) -> bool",
    stable,
    can_fail,
    example("has_function_privilege('pi()', 'execute')", "t")
)]
fn has_function_privilege(_: &Expr, context: &Context) -> Result<Box<dyn Kernel>> {
    inquiry(context, 1, |question| question.on_built_in(Reg::Procedure, Privileges::EXECUTE))
}

/// Tests whether a role may use a type, as all may.
#[kernel(
    "has_type_privilege(text, text) -> bool",
    "has_type_privilege(oid, text) -> bool",
    "has_type_privilege(name, text, text) -> bool",
    "has_type_privilege(name, oid, text) -> bool",
    "has_type_privilege(oid, text, text) -> bool",
    "has_type_privilege(oid, oid, text) -> bool",
    stable,
    can_fail,
    example("has_type_privilege('int4', 'usage')", "t")
)]
fn has_type_privilege(_: &Expr, context: &Context) -> Result<Box<dyn Kernel>> {
    inquiry(context, 1, |question| question.on_built_in(Reg::Type, Privileges::USAGE))
}

/// NULL: there are no such objects.
#[kernel(
    "has_sequence_privilege(oid, text) -> bool",
    "has_sequence_privilege(name, oid, text) -> bool",
    "has_server_privilege(oid, text) -> bool",
    "has_server_privilege(name, oid, text) -> bool",
    "has_foreign_data_wrapper_privilege(oid, text) -> bool",
    "has_foreign_data_wrapper_privilege(name, oid, text) -> bool",
    stable,
    can_fail,
    example("has_sequence_privilege(1, 'usage') IS NULL", "t")
)]
fn has_no_privilege(_: &Expr, context: &Context) -> Result<Box<dyn Kernel>> {
    inquiry(context, 1, |_| Ok(None))
}

/// Tests whether a role is a `MEMBER` of another, has the `USAGE` of its privileges, or may `SET` itself to it.
#[kernel(
    "pg_has_role(name, text) -> bool",
    "pg_has_role(oid, text) -> bool",
    "pg_has_role(name, name, text) -> bool",
    "pg_has_role(name, oid, text) -> bool",
    "pg_has_role(oid, name, text) -> bool",
    "pg_has_role(oid, oid, text) -> bool",
    stable,
    can_fail,
    example("pg_has_role('pg_maintain', 'pg_read_all_data', 'member')", "f")
)]
fn pg_has_role(_: &Expr, context: &Context) -> Result<Box<dyn Kernel>> {
    inquiry(context, 1, |Question { catalog, role: member, object, items, .. }| {
        let (role, mut found) = (identify(object[0], |name| catalog.role(name))?, false);
        for (keyword, to_pass_on) in items {
            let tie = match keyword.as_str() {
                "member" => Tie::Member,
                "usage" => Tie::Heir,
                "set" => Tie::CanBecome,
                _ => return Err(unrecognized(keyword)),
            };
            found |= catalog.has_role(*member, role, if *to_pass_on { Tie::Admin } else { tie })?;
        }
        Ok(Some(found))
    })
}
