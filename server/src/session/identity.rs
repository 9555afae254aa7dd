//! Who a session is, and SET ROLE and SET SESSION AUTHORIZATION.

use std::sync::Arc;

use tarn_storage::{Actor, Oid, Roles};
use tarn_types::{Error, Result, SqlState};

use super::Session;
use crate::statement::blocking;

/// The settings that change the identity. RESET ALL leaves them alone.
pub const IDENTITY_SETTINGS: [&str; 2] = ["role", "session_authorization"];

/// A client that has been admitted.
pub struct Login {
    pub role: Oid,
    /// The name that it gave, if that is no role's.
    pub alias: Option<Arc<str>>,
    /// As they were then.
    pub roles: Roles,
}

#[derive(Clone, Default, PartialEq)]
pub struct User {
    pub oid: Oid,
    pub name: String,
    /// As of when the session became this user. It is only shown: every check asks the catalog.
    pub is_superuser: bool,
}

#[derive(Clone, Default, PartialEq)]
pub struct Identity {
    pub session_user: User,
    /// What SET ROLE chose.
    pub role: Option<User>,
}

impl User {
    pub(super) fn new(roles: &Roles, oid: Oid) -> Self {
        Self { oid, name: roles.name(oid), is_superuser: roles.is_superuser(oid) }
    }
}

impl Identity {
    pub fn current_user(&self) -> &User {
        self.role.as_ref().unwrap_or(&self.session_user)
    }

    /// The identity once one of [`IDENTITY_SETTINGS`] is reset, in a session that began with the `initial` one.
    pub(super) fn reset(&self, initial: &Self, setting: &str) -> Self {
        let keeps_user = setting == "role" && self.session_user != initial.session_user;
        if keeps_user { Self { role: None, ..self.clone() } } else { initial.clone() }
    }

    /// The identity once one of [`IDENTITY_SETTINGS`] has a `value`, in a session that logged in as `login`.
    pub(super) fn with(&self, roles: &Roles, login: Oid, setting: &str, value: &str) -> Result<Self> {
        let session_user = self.session_user.clone();
        if (setting, value) == ("role", "none") {
            return Ok(Self { session_user, role: None });
        }
        let oid =
            roles.existing(value).map_err(|error| Error::new(SqlState::INVALID_PARAMETER_VALUE, &error.message))?;
        let user = User::new(roles, oid);
        let (is_allowed, identity) = match setting {
            "role" => (roles.can_become(session_user.oid, oid), Self { session_user, role: Some(user) }),
            _ => (oid == login || roles.is_superuser(login), Self { session_user: user, role: None }),
        };
        let message = || format!("permission denied to set {} \"{value}\"", setting.replace('_', " "));
        if is_allowed { Ok(identity) } else { Err(Error::new(SqlState::INSUFFICIENT_PRIVILEGE, message())) }
    }
}

impl Session {
    pub fn identity(&self) -> &Identity {
        &self.options().identity
    }

    pub(super) fn actor(&self) -> Actor {
        Actor { role: self.identity().current_user().oid, alias: self.alias.clone() }
    }

    /// SET, or with no value RESET, of one of [`IDENTITY_SETTINGS`].
    pub async fn set_identity(&mut self, setting: &str, value: Option<&str>, local: bool) -> Result<()> {
        if local {
            self.warn_outside_block("SET LOCAL");
        }
        let (current, initial) = (self.identity().clone(), self.settings.initial_identity().clone());
        let identity = match value {
            Some(value) => {
                let work = self.statement_work();
                let roles = blocking(move || work.lock().fresh_roles()).await?;
                current.with(&roles, initial.session_user.oid, setting, value)?
            }
            None => current.reset(&initial, setting),
        };
        self.settings.set_identity(&identity, local);
        Ok(())
    }
}
