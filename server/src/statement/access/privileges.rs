//! GRANT and REVOKE of privileges, and ALTER DEFAULT PRIVILEGES.

use tarn_planner::Identifier;
use tarn_planner::access::{Objects, PrivilegeChange, RoleName};
use tarn_storage::{AclChange, Amendment, Class, Securable};
use tarn_types::{Error, Result, SqlState};

use crate::statement::catalog::lake_name;
use crate::statement::ddl::step::Step;

pub fn change(
    step: &mut Step,
    objects: &Objects,
    change: &PrivilegeChange,
    granted_by: Option<RoleName>,
) -> Result<()> {
    if granted_by.map(|name| step.role(&name)).transpose()?.is_some_and(|grantor| grantor != step.work.role()) {
        return Err(Error::new(SqlState::FEATURE_NOT_SUPPORTED, "grantor must be current user"));
    }
    let (objects, change) = (securables(step, objects)?, acl_change(step, change)?);
    for object in objects {
        step.warnings.extend(step.work.change_acl(object, &change)?);
    }
    Ok(())
}

pub fn change_defaults(
    step: &mut Step,
    owners: &[RoleName],
    schemas: &[Identifier],
    on_schemas: bool,
    change: &PrivilegeChange,
) -> Result<()> {
    let (class, change) = (if on_schemas { Class::Schema } else { Class::Relation }, acl_change(step, change)?);
    let owners = if owners.is_empty() { vec![step.work.role()] } else { step.roles(owners)? };
    let scopes = if schemas.is_empty() { vec![None] } else { schemas.iter().map(|it| Some(lake_name(it))).collect() };
    for owner in owners {
        scopes.iter().try_for_each(|&schema| step.work.change_default_acl(owner, schema, class, &change))?;
    }
    Ok(())
}

fn securables<'a>(step: &mut Step, objects: &'a Objects) -> Result<Vec<Securable<'a>>> {
    Ok(match objects {
        Objects::Databases(names) => names.iter().map(|name| Securable::Database(&name.name)).collect(),
        Objects::Schemas(names) => names.iter().map(|name| Securable::Schema(lake_name(name))).collect(),
        Objects::Locations(prefixes) => prefixes.iter().map(|prefix| Securable::Location(prefix)).collect(),
        Objects::Relations(names) => {
            names.iter().map(|name| step.entry(name).map(Securable::Relation)).collect::<Result<_>>()?
        }
        Objects::RelationsIn(schemas) => {
            let lists = schemas.iter().map(|name| step.work.relations_of(lake_name(name)));
            lists.collect::<Result<Vec<_>>>()?.into_iter().flatten().map(Securable::Relation).collect()
        }
    })
}

fn acl_change(step: &mut Step, change: &PrivilegeChange) -> Result<AclChange> {
    Ok(AclChange {
        privileges: change.privileges,
        grantees: change.grantees.iter().map(|name| step.grantee(name)).collect::<Result<_>>()?,
        amendment: match change.revokes {
            true => Amendment::Revoke { only_option: change.grant_option, cascade: change.cascade },
            false => Amendment::Grant { with_option: change.grant_option },
        },
    })
}
