//! GRANT, REVOKE and ALTER DEFAULT PRIVILEGES.

use sqlparser::tokenizer::Token;
use tarn_types::{Error, Privileges, Result};

use crate::access::{Access, MembershipChange, Objects, PrivilegeChange, RoleName};
use crate::ddl::syntax_error;
use crate::parse::cursor::{Cursor, word};

/// The objects that have privileges in PostgreSQL, and that Tarn lacks.
const OTHER_OBJECTS: &str = "all functions,all procedures,all routines,all sequences,domain,foreign data wrapper,\
    foreign server,function,language,large object,parameter,procedure,routine,sequence,tablespace,type";
const OTHER_CLASSES: &str = "functions,large objects,routines,sequences,types";

pub(super) fn statement(cursor: &mut Cursor) -> Result<Option<Access>> {
    if cursor.eat("alter default privileges") {
        return default_privileges(cursor).map(Some);
    }
    let Some(revokes) = verb(cursor) else { return Ok(None) };
    if !cursor.rest().iter().any(|token| word(&token.token) == Some("on")) {
        return membership(cursor, revokes).map(|change| Some(Access::Membership(change)));
    }
    let (objects, mut change) = privilege_change(cursor, revokes, objects)?;
    let granted_by = granted_by(cursor)?;
    change.cascade = revokes && cursor.cascade();
    Ok(Some(Access::Privileges { objects, change, granted_by }))
}

/// Whether it is REVOKE rather than GRANT, if it is either.
fn verb(cursor: &mut Cursor) -> Option<bool> {
    let revokes = cursor.eat("revoke");
    (revokes || cursor.eat("grant")).then_some(revokes)
}

fn granted_by(cursor: &mut Cursor) -> Result<Option<RoleName>> {
    cursor.eat("granted by").then(|| cursor.role()).transpose()
}

fn grantees(cursor: &mut Cursor, revokes: bool) -> Result<Vec<RoleName>> {
    cursor.require(if revokes { "from" } else { "to" })?;
    cursor.separated(|cursor| {
        cursor.eat("group");
        cursor.role()
    })
}

/// Reads up to GRANTED BY. `on` reads what follows ON.
fn privilege_change<T>(
    cursor: &mut Cursor,
    revokes: bool,
    on: impl FnOnce(&mut Cursor) -> Result<T>,
) -> Result<(T, PrivilegeChange)> {
    let only_option = revokes && cursor.eat("grant option for");
    let is_all = cursor.eat_any(&["all privileges", "all"]);
    let privileges = if is_all { None } else { Some(cursor.separated(privilege)?.into_iter().collect()) };
    if *cursor.peek() == Token::LParen {
        return Err(Error::unsupported("a privilege on columns").hint("Grant a view of those columns instead."));
    }
    cursor.require("on")?;
    let (objects, grantees) = (on(cursor)?, grantees(cursor, revokes)?);
    let grant_option = only_option || (!revokes && cursor.eat("with grant option"));
    Ok((objects, PrivilegeChange { revokes, privileges, grantees, grant_option, cascade: false }))
}

fn privilege(cursor: &mut Cursor) -> Result<Privileges> {
    cursor.refuse(&[("set", "a privilege on a parameter"), ("alter system", "a privilege on a parameter")])?;
    let (position, mut keyword) = (cursor.position(), cursor.name()?);
    if cursor.eat("files") {
        keyword.push_str(" files");
    }
    Privileges::named(&keyword)
        .ok_or_else(|| syntax_error(format!("unrecognized privilege type \"{keyword}\""), position))
}

fn objects(cursor: &mut Cursor) -> Result<Objects> {
    // Most of the words that name a kind of object can also name a table.
    let is_name = cursor.rest().get(1).is_some_and(|next| {
        matches!(next.token, Token::Comma | Token::Period) || matches!(word(&next.token), Some("to" | "from"))
    });
    if !is_name {
        refuse_objects(cursor, OTHER_OBJECTS)?;
        if cursor.eat("all tables in schema") {
            return cursor.separated(Cursor::object).map(Objects::RelationsIn);
        } else if cursor.eat("schema") {
            return cursor.separated(Cursor::object).map(Objects::Schemas);
        } else if cursor.eat("database") {
            return cursor.separated(Cursor::object).map(Objects::Databases);
        } else if cursor.eat_any(&["location", "external location"]) {
            return cursor.separated(Cursor::string).map(Objects::Locations);
        }
        cursor.eat_any(&["table", "view"]);
    }
    cursor.separated(Cursor::relation).map(Objects::Relations)
}

fn refuse_objects(cursor: &mut Cursor, kinds: &str) -> Result<()> {
    let found = kinds.split(',').find(|kind| cursor.eat(kind));
    found.map_or(Ok(()), |kind| Err(Error::unsupported(format!("a privilege ON {}", kind.to_uppercase()))))
}

fn default_privileges(cursor: &mut Cursor) -> Result<Access> {
    let (mut owners, mut schemas) = (Vec::new(), Vec::new());
    loop {
        if owners.is_empty() && cursor.eat_any(&["for role", "for user"]) {
            owners = cursor.roles()?;
        } else if schemas.is_empty() && cursor.eat("in schema") {
            schemas = cursor.separated(Cursor::object)?;
        } else {
            break;
        }
    }
    let revokes = verb(cursor).ok_or_else(|| cursor.error())?;
    let (on_schemas, mut change) = privilege_change(cursor, revokes, |cursor| {
        refuse_objects(cursor, OTHER_CLASSES)?;
        if cursor.eat("schemas") { Ok(true) } else { cursor.require("tables").map(|()| false) }
    })?;
    change.cascade = revokes && cursor.cascade();
    Ok(Access::DefaultPrivileges { owners, schemas, on_schemas, change })
}

fn membership(cursor: &mut Cursor, revokes: bool) -> Result<MembershipChange> {
    let mut change = MembershipChange { revokes, ..MembershipChange::default() };
    if revokes && cursor.rest().get(1).is_some_and(|next| word(&next.token) == Some("option")) {
        *membership_option(cursor, &mut change)? = Some(false);
        cursor.require("option for")?;
    }
    (change.roles, change.members) = (cursor.roles()?, grantees(cursor, revokes)?);
    if !revokes && cursor.eat("with") {
        cursor.separated(|cursor| {
            let option = membership_option(cursor, &mut change)?;
            let is_on = cursor.eat_any(&["option", "true"]);
            *option = Some(is_on);
            if is_on { Ok(()) } else { cursor.require("false") }
        })?;
    }
    change.granted_by = granted_by(cursor)?;
    change.cascade = revokes && cursor.cascade();
    Ok(change)
}

fn membership_option<'c>(cursor: &mut Cursor, change: &'c mut MembershipChange) -> Result<&'c mut Option<bool>> {
    let (position, name) = (cursor.position(), cursor.name()?);
    match name.as_str() {
        "admin" => Ok(&mut change.admin),
        "inherit" => Ok(&mut change.inherit),
        "set" => Ok(&mut change.set),
        _ => Err(syntax_error(format!("unrecognized role option \"{name}\""), position)),
    }
}
