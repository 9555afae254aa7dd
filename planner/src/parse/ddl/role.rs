//! CREATE, ALTER and DROP ROLE, and the statements about what a role owns.

use tarn_types::{Error, Result, SqlState};

use super::grant;
use crate::Statement;
use crate::access::{Access, MembershipChange, Password, RoleChange, RoleName, RoleOptions};
use crate::ddl::syntax_error;
use crate::parse::cursor::Cursor;
use crate::parse::session;

/// Reads a statement about roles or privileges, or nothing if the statement is of another kind.
pub(super) fn statement(cursor: &mut Cursor) -> Result<Option<Access>> {
    let mappings = ["create user mapping for", "alter user mapping for", "drop user mapping for"];
    cursor.refuse(&mappings.map(|phrase| (phrase, "a user mapping")))?;
    Ok(Some(if cursor.eat("create user") {
        discreetly(cursor, |cursor| create(cursor, true))?
    } else if cursor.eat_any(&["create role", "create group"]) {
        discreetly(cursor, |cursor| create(cursor, false))?
    } else if cursor.eat_any(&["alter role", "alter user", "alter group"]) {
        discreetly(cursor, alter)?
    } else if cursor.eat_any(&["drop role", "drop user", "drop group"]) {
        Access::DropRoles { missing_ok: cursor.eat("if exists"), names: cursor.separated(Cursor::plain_role)? }
    } else if cursor.eat("comment on role") {
        Access::CommentOnRole { role: cursor.role()?, text: super::comment_text(cursor)? }
    } else if cursor.eat("reassign owned by") {
        let roles = cursor.roles()?;
        cursor.require("to")?;
        Access::ReassignOwned { roles, new: cursor.role()? }
    } else if cursor.eat("drop owned by") {
        Access::DropOwned { roles: cursor.roles()?, cascade: cursor.cascade() }
    } else {
        return grant::statement(cursor);
    }))
}

/// Reads all of a statement that may hold a password, which a syntax error must not repeat.
fn discreetly(cursor: &mut Cursor, read: impl FnOnce(&mut Cursor) -> Result<Access>) -> Result<Access> {
    read(cursor).and_then(|statement| cursor.finish().map(|()| statement)).map_err(|error| match error.position {
        Some(position) if error.message.starts_with("syntax error") => syntax_error("syntax error", position),
        _ => error,
    })
}

impl Cursor<'_> {
    pub(super) fn role(&mut self) -> Result<RoleName> {
        if self.eat_any(&["current_user", "current_role"]) {
            return Ok(RoleName::CurrentUser);
        }
        if self.eat("session_user") {
            return Ok(RoleName::SessionUser);
        }
        let name = self.object()?.name;
        Ok(if name == "public" { RoleName::Public } else { RoleName::Named(name) })
    }

    pub(super) fn roles(&mut self) -> Result<Vec<RoleName>> {
        self.separated(Self::role)
    }

    fn plain_role(&mut self) -> Result<String> {
        let position = self.position();
        match self.role()? {
            RoleName::Named(name) => Ok(name),
            _ => Err(Error::new(SqlState::RESERVED_NAME, "a special role specifier cannot be used here").at(position)),
        }
    }
}

fn create(cursor: &mut Cursor, is_user: bool) -> Result<Access> {
    let name = cursor.plain_role()?;
    cursor.eat("with");
    let (mut options, mut in_roles, mut members, mut admins) = (RoleOptions::default(), None, None, None);
    loop {
        let position = cursor.position();
        if cursor.eat_any(&["in role", "in group"]) {
            once(&mut in_roles, cursor.roles()?, position)?;
        } else if cursor.eat_any(&["role", "user"]) {
            once(&mut members, cursor.roles()?, position)?;
        } else if cursor.eat("admin") {
            once(&mut admins, cursor.roles()?, position)?;
        } else if !option(cursor, &mut options)? {
            break;
        }
    }
    options.login.get_or_insert(is_user);
    let [in_roles, members, admins] = [in_roles, members, admins].map(Option::unwrap_or_default);
    Ok(Access::CreateRole { name, options, in_roles, members, admins })
}

fn alter(cursor: &mut Cursor) -> Result<Access> {
    cursor.refuse(&[("all", "ALTER ROLE ALL")])?;
    let role = cursor.role()?;
    let revokes = cursor.eat("drop user");
    let change = if revokes || cursor.eat("add user") {
        let (roles, members) = (vec![role.clone()], cursor.roles()?);
        RoleChange::Members(MembershipChange { revokes, roles, members, ..MembershipChange::default() })
    } else if cursor.eat("rename to") {
        RoleChange::Rename(cursor.plain_role()?)
    } else if cursor.eat("in database") {
        // There is one database, and any name reaches it.
        cursor.object()?;
        setting(cursor)?
    } else if matches!(cursor.peek_word(), Some("set" | "reset")) {
        setting(cursor)?
    } else {
        let mut options = RoleOptions::default();
        cursor.eat("with");
        while option(cursor, &mut options)? {}
        RoleChange::Options(options)
    };
    Ok(Access::AlterRole { role, change })
}

fn setting(cursor: &mut Cursor) -> Result<RoleChange> {
    if cursor.ends_with("from current") {
        return Err(Error::unsupported("SET FROM CURRENT"));
    }
    let misplaced = cursor.error();
    match session::statement(cursor)? {
        Some(Statement::Set { name, value, local: false }) => Ok(RoleChange::Set { name, value }),
        Some(Statement::Reset(name)) => Ok(RoleChange::Set { name, value: None }),
        Some(Statement::ResetAll) => Ok(RoleChange::ResetAll),
        _ => Err(misplaced),
    }
}

/// Reads one option, if one comes next.
fn option(cursor: &mut Cursor, options: &mut RoleOptions) -> Result<bool> {
    let position = cursor.position();
    cursor.refuse(&[("unencrypted password", "UNENCRYPTED PASSWORD"), ("sysid", "SYSID")])?;
    if cursor.eat_any(&["password", "encrypted password"]) {
        let password = if cursor.eat("null") { None } else { Some(Password(cursor.string()?)) };
        once(&mut options.password, password, position)?;
    } else if cursor.eat("valid until") {
        once(&mut options.valid_until, cursor.string()?, position)?;
    } else if cursor.eat("connection limit") {
        if cursor.value()? != "-1" {
            return Err(Error::unsupported("CONNECTION LIMIT").at(position));
        }
    } else {
        let word = cursor.peek_word().unwrap_or_default();
        let switch = match word.strip_prefix("no").unwrap_or(word) {
            "superuser" => &mut options.superuser,
            "login" => &mut options.login,
            "inherit" => &mut options.inherit,
            "createrole" => &mut options.create_role,
            "createdb" => &mut options.create_db,
            "replication" => &mut options.replication,
            "bypassrls" => &mut options.bypass_rls,
            _ => return Ok(false),
        };
        cursor.advance(1);
        once(switch, !word.starts_with("no"), position)?;
    }
    Ok(true)
}

fn once<T>(option: &mut Option<T>, value: T, position: usize) -> Result<()> {
    option.replace(value).map_or(Ok(()), |_| Err(syntax_error("conflicting or redundant options", position)))
}
