//! CREATE, ALTER and DROP ROLE, and GRANT and REVOKE of roles.

use tarn_planner::access::{MembershipChange, Password, RoleChange, RoleName, RoleOptions};
use tarn_storage::{Attributes, MembershipOptions, Oid};
use tarn_types::{Error, Result, SqlState, Type, text};

use crate::statement::ddl::step::Step;
use crate::verifier::Verifier;

pub fn create(
    step: &mut Step,
    name: String,
    options: RoleOptions,
    in_roles: Vec<RoleName>,
    members: Vec<RoleName>,
    admins: Vec<RoleName>,
) -> Result<()> {
    let attributes = attributes(step, Attributes::default(), options)?;
    step.work.create_role(&name, attributes)?;
    let new = || vec![RoleName::Named(name.clone())];
    [(in_roles, new(), None), (new(), members, None), (new(), admins, Some(true))].into_iter().try_for_each(
        |(roles, members, admin)| {
            change_membership(step, &MembershipChange { roles, members, admin, ..Default::default() })
        },
    )
}

pub fn alter(step: &mut Step, name: &RoleName, change: RoleChange) -> Result<()> {
    let role = step.role(name)?;
    match change {
        RoleChange::Options(options) => {
            let old = step.work.roles().get(role).map(|role| role.attributes.clone()).unwrap_or_default();
            let new = attributes(step, old, options)?;
            step.work.alter_role(role, new)
        }
        RoleChange::Rename(name) => {
            check_not_in_use(step, role, SqlState::FEATURE_NOT_SUPPORTED, "renamed")?;
            step.work.rename_role(role, &name)
        }
        RoleChange::Set { name, value } => step.work.change_role_settings(role, |settings| {
            settings.remove(&name);
            settings.extend(value.map(|value| (name, value)));
        }),
        RoleChange::ResetAll => step.work.change_role_settings(role, |settings| settings.clear()),
        RoleChange::Members(change) => change_membership(step, &change),
    }
}

pub fn drop(step: &mut Step, name: &str, missing_ok: bool) -> Result<()> {
    match step.work.fresh_roles()?.existing(name) {
        Ok(role) => {
            check_not_in_use(step, role, SqlState::OBJECT_IN_USE, "dropped")?;
            step.work.drop_role(role)
        }
        Err(missing) => step.skip_if(missing_ok, missing),
    }
}

pub fn change_membership(step: &mut Step, change: &MembershipChange) -> Result<()> {
    let options = MembershipOptions { admin: change.admin, inherit: change.inherit, set: change.set };
    let grantor = change.granted_by.as_ref().map(|name| step.role(name)).transpose()?;
    let members = step.roles(&change.members)?;
    for role in step.roles(&change.roles)? {
        for &member in &members {
            if change.revokes {
                step.warnings.extend(step.work.revoke_role(role, member, options, grantor, change.cascade)?);
            } else {
                step.notices.extend(step.work.grant_role(role, member, options, grantor)?);
            }
        }
    }
    Ok(())
}

fn check_not_in_use(step: &Step, role: Oid, state: SqlState, fate: &str) -> Result<()> {
    let users = [("current", step.work.role()), ("session", step.identity.session_user.oid)];
    let user = users.into_iter().find(|(_, user)| *user == role);
    user.map_or(Ok(()), |(which, _)| Err(Error::new(state, format!("{which} user cannot be {fate}"))))
}

fn attributes(step: &mut Step, old: Attributes, options: RoleOptions) -> Result<Attributes> {
    let context = step.environment.context;
    let moment = |it: String| text::parse_at(&Type::TimestampTz, &it, &context.time_zone, context.transaction_start);
    let valid_until = options.valid_until.map(moment).transpose()?.and_then(|value| value.as_integer());
    Ok(Attributes {
        superuser: options.superuser.unwrap_or(old.superuser),
        login: options.login.unwrap_or(old.login),
        inherit: options.inherit.unwrap_or(old.inherit),
        create_role: options.create_role.unwrap_or(old.create_role),
        create_db: options.create_db.unwrap_or(old.create_db),
        replication: options.replication.unwrap_or(old.replication),
        bypass_rls: options.bypass_rls.unwrap_or(old.bypass_rls),
        verifier: match options.password {
            None => old.verifier,
            Some(None) => None,
            Some(Some(password)) => verifier(step, &password)?,
        },
        valid_until: valid_until.map(|time| time as i64).or(old.valid_until),
    })
}

fn verifier(step: &mut Step, Password(text): &Password) -> Result<Option<String>> {
    if text.is_empty() {
        step.notice("empty string is not a valid password, clearing password");
        return Ok(None);
    }
    if text.strip_prefix("md5").is_some_and(|hash| hash.len() == 32 && hash.bytes().all(|it| it.is_ascii_hexdigit())) {
        return Err(Error::unsupported("an MD5 password").hint("Give the password, or a SCRAM-SHA-256 verifier."));
    }
    Ok(Some(Verifier::parse(text).map_or_else(|| Verifier::of(text), Ok)?.to_string()))
}
