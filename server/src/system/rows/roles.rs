//! Roles, their memberships and settings, and the grants that belong to no schema or relation.

use tarn_storage::{Class, EVERYONE, Grant, Oid, Rights, Role, Roles};
use tarn_types::{Result, Value, array};

use crate::system::Declared;
use crate::system::constraints::derived_oid;
use crate::system::scan::{Row, Scan};

/// An object's list as `aclitem[]`, or NULL if it has the default.
pub fn acl(roles: &Roles, rights: &Rights) -> Option<Value> {
    let item = |&Grant { grantee, grantor, privileges, grantable }: &Grant| {
        let grantee = if grantee == EVERYONE { String::new() } else { roles.name(grantee) };
        tarn_functions::acl_item(&grantee, &roles.name(grantor), privileges, grantable)
    };
    Some(texts(rights.acl.as_ref()?.iter().map(item)))
}

fn texts(items: impl Iterator<Item = String>) -> Value {
    array::build(items.collect::<Vec<_>>().iter().map(String::as_str))
}

fn settings(role: &Role) -> Option<Value> {
    (!role.settings.is_empty()).then(|| texts(role.settings.iter().map(|(name, value)| format!("{name}={value}"))))
}

fn describe(row: &mut Row, roles: &Roles, oid: Oid, Role { attributes: it, .. }: &Role) {
    row.set("oid", oid).set("rolname", roles.name(oid)).set("rolconnlimit", -1).set("rolvaliduntil", it.valid_until);
    row.set("rolsuper", it.superuser).set("rolinherit", it.inherit).set("rolcanlogin", it.login);
    row.set("rolcreaterole", it.create_role).set("rolcreatedb", it.create_db);
    row.set("rolreplication", it.replication).set("rolbypassrls", it.bypass_rls);
}

pub fn public_records(scan: &mut Scan) -> Result<()> {
    let roles = scan.objects.roles()?;
    for (oid, role) in roles.all() {
        describe(scan.row().set("rolpassword", "********").set("rolconfig", settings(role)), &roles, oid, role);
    }
    Ok(())
}

pub fn private_records(scan: &mut Scan) -> Result<()> {
    let roles = scan.objects.roles()?;
    for (oid, role) in roles.all() {
        describe(scan.row().set("rolpassword", role.attributes.verifier.as_deref()), &roles, oid, role);
    }
    Ok(())
}

pub fn memberships(scan: &mut Scan) -> Result<()> {
    for (member, role) in scan.objects.roles()?.all() {
        for it in &role.member_of {
            let mut row = scan.row();
            row.set("oid", derived_oid(member, &format!("{} {}", it.role, it.grantor)));
            row.set("roleid", it.role).set("member", member).set("grantor", it.grantor);
            row.set("admin_option", it.admin).set("inherit_option", it.inherit).set("set_option", it.set);
        }
    }
    Ok(())
}

pub fn role_settings(scan: &mut Scan) -> Result<()> {
    for (oid, role) in scan.objects.roles()?.all().filter(|(_, role)| !role.settings.is_empty()) {
        scan.row().set("setrole", oid).set("setconfig", settings(role));
    }
    Ok(())
}

pub fn comments(scan: &mut Scan) -> Result<()> {
    let (roles, class) = (scan.objects.roles()?, Declared::oid_of("pg_authid"));
    for (oid, comment) in roles.all().filter_map(|(oid, _)| Some((oid, roles.comment(oid)?))) {
        scan.row().set("objoid", oid).set("classoid", class).set("description", comment);
    }
    Ok(())
}

pub fn default_privileges(scan: &mut Scan) -> Result<()> {
    let lake = scan.objects.lake()?;
    for (oid, schema, rights) in lake.default_acls() {
        let mut row = scan.row();
        row.set("oid", oid).set("defaclrole", rights.owner).set("defaclnamespace", schema);
        row.set("defaclobjtype", if rights.class == Class::Schema { 'n' } else { 'r' });
        row.set("defaclacl", acl(&lake.roles(), &rights));
    }
    Ok(())
}

/// Only the grants to or by a role whose privileges the user has.
pub fn location_privileges(scan: &mut Scan) -> Result<()> {
    let (lake, roles) = (scan.objects.lake()?, scan.objects.roles()?);
    let is_own = |role| role == EVERYONE || roles.has_privileges_of(lake.role(), role);
    for (oid, location) in lake.locations() {
        let grants = lake.rights(oid).grants().into_iter().filter(|it| it.grantee != it.grantor);
        for grant in grants.filter(|it| is_own(it.grantee) || is_own(it.grantor)) {
            let grantee = if grant.grantee == EVERYONE { "PUBLIC".to_owned() } else { roles.name(grant.grantee) };
            for (privilege, _, keyword) in grant.privileges.members() {
                let mut row = scan.row();
                row.set("grantor", roles.name(grant.grantor)).set("grantee", grantee.as_str());
                row.set("location", location.as_str()).set("privilege_type", keyword);
                row.set("is_grantable", if grant.grantable.contains(privilege) { "YES" } else { "NO" });
            }
        }
    }
    Ok(())
}
