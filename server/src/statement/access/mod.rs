//! Runs the statements about roles and privileges. The catalog decides who may.

mod privileges;
mod roles;

use tarn_planner::access::{Access, RoleChange, RoleName};
use tarn_storage::{EVERYONE, Oid, WAREHOUSE_SETTING};
use tarn_types::{Error, Result, SqlState};

use super::Outcome;
use super::ddl::step::{Step, step};
use crate::session::Session;

pub async fn execute(session: &mut Session, mut statement: Access) -> Result<Outcome> {
    let tag = tag(&statement);
    session.work().lock().check_not_read_only(tag)?;
    if let Access::AlterRole { change: RoleChange::Set { name, value }, .. } = &mut statement {
        *name = session.settings.check_default(name, value.as_deref())?;
        if let Some(warehouse) = value.as_ref().filter(|_| name == WAREHOUSE_SETTING) {
            session.check_warehouse(warehouse).await?;
        }
    }
    step(session, move |step| run(step, statement)).await?;
    Ok(Outcome::Done(tag))
}

fn tag(statement: &Access) -> &'static str {
    match statement {
        Access::CreateRole { .. } => "CREATE ROLE",
        Access::AlterRole { .. } => "ALTER ROLE",
        Access::CommentOnRole { .. } => "COMMENT",
        Access::DropRoles { .. } => "DROP ROLE",
        Access::Membership(change) if change.revokes => "REVOKE ROLE",
        Access::Membership(_) => "GRANT ROLE",
        Access::Privileges { change, .. } if change.revokes => "REVOKE",
        Access::Privileges { .. } => "GRANT",
        Access::DefaultPrivileges { .. } => "ALTER DEFAULT PRIVILEGES",
        Access::ReassignOwned { .. } => "REASSIGN OWNED",
        Access::DropOwned { .. } => "DROP OWNED",
    }
}

fn run(step: &mut Step, statement: Access) -> Result<()> {
    match statement {
        Access::CreateRole { name, options, in_roles, members, admins } => {
            roles::create(step, name, options, in_roles, members, admins)
        }
        Access::AlterRole { role, change } => roles::alter(step, &role, change),
        Access::CommentOnRole { role, text } => step.role(&role).and_then(|role| step.work.comment_on_role(role, text)),
        Access::DropRoles { names, missing_ok } => {
            names.iter().try_for_each(|name| roles::drop(step, name, missing_ok))
        }
        Access::Membership(change) => roles::change_membership(step, &change),
        Access::Privileges { objects, change, granted_by } => privileges::change(step, &objects, &change, granted_by),
        Access::DefaultPrivileges { owners, schemas, on_schemas, change } => {
            privileges::change_defaults(step, &owners, &schemas, on_schemas, &change)
        }
        Access::ReassignOwned { roles, new } => {
            let new = step.role(&new)?;
            step.roles(&roles)?.into_iter().try_for_each(|old| step.work.reassign_owned(old, new))
        }
        Access::DropOwned { roles, cascade } => {
            for role in step.roles(&roles)? {
                step.notices.extend(step.work.drop_owned(role, cascade)?);
            }
            Ok(())
        }
    }
}

impl Step<'_> {
    /// A role, which PUBLIC is not.
    pub fn role(&mut self, name: &RoleName) -> Result<Oid> {
        match self.grantee(name)? {
            EVERYONE => Err(Error::new(SqlState::UNDEFINED_OBJECT, "role \"public\" does not exist")),
            role => Ok(role),
        }
    }

    fn roles(&mut self, names: &[RoleName]) -> Result<Vec<Oid>> {
        names.iter().map(|name| self.role(name)).collect()
    }

    fn grantee(&mut self, name: &RoleName) -> Result<Oid> {
        let roles = self.work.fresh_roles()?;
        match name {
            RoleName::Named(name) => roles.existing(name),
            RoleName::CurrentUser => Ok(self.work.role()),
            RoleName::SessionUser => Ok(self.identity.session_user.oid),
            RoleName::Public => Ok(EVERYONE),
        }
    }
}
