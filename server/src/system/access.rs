//! Answers the functions about roles and privileges, and says who may read the system relations.

use std::sync::Arc;

use tarn_expr::{AccessCatalog, Held, Secured, Tie};
use tarn_storage::{
    self as storage, DATABASE, EVERYONE, Grant, Kind, Oid, Relation, Rights, Roles, SUPERUSER, Snapshot, TableHandle,
};
use tarn_types::{Error, Privileges, Result, SqlState};

use super::objects::{Class, Objects};
use super::relations::Declared;
use crate::session::Work;

/// They hold verifiers, or in PostgreSQL, samples of any table.
const PRIVATE: [&str; 4] = ["pg_authid", "pg_shadow", "pg_statistic", "pg_statistic_ext_data"];

impl Declared {
    fn rights(&self) -> Rights {
        let class = storage::Class::Relation;
        let mut acl = class.initial_acl(SUPERUSER);
        acl.extend((!PRIVATE.contains(&self.name)).then(|| Grant::new(EVERYONE, SUPERUSER, Privileges::SELECT)));
        Rights { class, owner: SUPERUSER, acl: Some(acl) }
    }

    /// Not even `pg_read_all_data` opens a private one.
    fn is_closed_to(&self, role: Oid, roles: &Roles) -> bool {
        PRIVATE.contains(&self.name) && !roles.is_superuser(role)
    }

    /// Refuses unless the user, or the owner of the `view` that names the relation, may read it.
    pub fn require_reader(&self, work: &Work, view: Option<Oid>) -> Result<()> {
        if !PRIVATE.contains(&self.name) {
            return Ok(());
        }
        let mut work = work.lock();
        let roles = work.fresh_roles()?;
        if !self.is_closed_to(work.reader(view), &roles) {
            return Ok(());
        }
        let message = format!("permission denied for {} {}", if self.is_view { "view" } else { "table" }, self.name);
        Err(Error::new(SqlState::INSUFFICIENT_PRIVILEGE, message))
    }
}

impl Objects {
    pub fn roles(&self) -> Result<Roles> {
        Ok(self.lake()?.roles())
    }

    pub fn may_read(&self, class: &Class) -> bool {
        self.lake().is_ok_and(|lake| lake.require(lake.role(), class.oid, Privileges::SELECT).is_ok())
    }

    /// A table that the user could query, and so may see the statistics of.
    pub fn readable(&self, class: &Class) -> Option<Arc<Snapshot>> {
        let is_open = class.kind == Kind::Table && class.declared.is_none() && self.may_read(class);
        is_open.then(|| self.table(class).ok()).flatten().map(|table| table.snapshot)
    }

    /// Opens a table that the user has the right to read, or says why it cannot be read.
    pub fn table(&self, class: &Class) -> Result<TableHandle> {
        let lake = self.lake()?;
        match lake.open(class.entry())? {
            Relation::Table(table) => lake.require_outside_files(lake.role(), &table).map(|()| table),
            Relation::View(_) => Err(Error::internal("a view was taken for a table")),
        }
    }
}

impl AccessCatalog for Objects {
    fn current_role(&self) -> Result<Oid> {
        Ok(self.lake()?.role())
    }

    fn role(&self, name: &str) -> Result<Oid> {
        self.roles()?.existing(name)
    }

    fn role_name(&self, role: Oid) -> Result<String> {
        Ok(self.roles()?.name(role))
    }

    fn has_role(&self, member: Oid, role: Oid, tie: Tie) -> Result<bool> {
        let roles = self.roles()?;
        Ok(match tie {
            Tie::Member => roles.is_member(member, role),
            Tie::Heir => roles.has_privileges_of(member, role),
            Tie::CanBecome => roles.can_become(member, role),
            Tie::Admin => roles.is_admin(member, role),
        })
    }

    fn held(&self, role: Oid, object: Secured) -> Result<Option<Held>> {
        let (lake, roles) = (self.lake()?, self.roles()?);
        let held =
            |rights| Held { privileges: roles.privileges(role, &rights), grantable: roles.grantable(role, &rights) };
        Ok(match object {
            Secured::Database => Some(held(lake.rights(DATABASE))),
            Secured::Schema(oid) => self.schemas(Some(&[oid]))?.iter().find(|(own, _)| *own == oid).map(|(_, name)| {
                Held { privileges: lake.schema_privileges(role, name), ..held(lake.schema_rights(name)) }
            }),
            Secured::Relation(oid) => self.class(oid)?.map(|class| match class.declared {
                Some(it) if it.is_closed_to(role, &roles) => {
                    Held { privileges: Privileges::NONE, grantable: Privileges::NONE }
                }
                Some(it) => held(it.rights()),
                None => held(lake.rights(oid)),
            }),
        })
    }

    fn column_names(&self, relation: Oid) -> Result<Vec<String>> {
        let Some(class) = self.class(relation)? else { return Ok(Vec::new()) };
        Ok(match self.view(&class) {
            Some(view) => view.columns.into_iter().map(|column| column.name).collect(),
            None => self.table_columns(&class).into_iter().map(|column| column.name).collect(),
        })
    }
}
