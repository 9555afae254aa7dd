//! Warehouses: named shares of each server's processors and memory. `docs/workloads.md` gives the rules.

use serde::{Deserialize, Serialize};
use tarn_types::{Error, Result, SqlState};

use super::Transaction;
use super::access::Roles;
use super::object::{Body, Object, Oid};

/// The parent of warehouses. It is no object.
pub(super) const WAREHOUSES: Oid = 1213;
/// The warehouse that every catalog has. It has a record only once it has been altered.
pub const DEFAULT_WAREHOUSE: &str = "default";
const DEFAULT_OID: Oid = 1663;
/// The setting that chooses a session's warehouse.
pub const WAREHOUSE_SETTING: &str = "tarn.warehouse";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct WarehouseLimits {
    pub cpu_weight: u32,
    /// In bytes.
    pub memory: Option<u64>,
    pub max_concurrency: Option<u32>,
}

impl Default for WarehouseLimits {
    fn default() -> Self {
        Self { cpu_weight: 100, memory: None, max_concurrency: None }
    }
}

#[derive(Clone)]
pub struct Warehouse {
    pub oid: Oid,
    pub name: String,
    pub limits: WarehouseLimits,
}

impl Default for Warehouse {
    fn default() -> Self {
        Self { oid: DEFAULT_OID, name: DEFAULT_WAREHOUSE.to_owned(), limits: WarehouseLimits::default() }
    }
}

impl Warehouse {
    fn of(object: &Object) -> Option<Self> {
        let Body::Warehouse(limits) = object.body else { return None };
        Some(Self { oid: object.oid, name: object.name().to_owned(), limits })
    }
}

impl Roles {
    /// The warehouses in the same version of the catalog.
    pub fn warehouses(&self) -> impl Iterator<Item = Warehouse> {
        let unrecorded = self.catalog.get(DEFAULT_OID).is_none().then(Warehouse::default);
        unrecorded.into_iter().chain(self.catalog.children(WAREHOUSES).filter_map(Warehouse::of))
    }

    pub fn warehouse(&self, name: &str) -> Result<Warehouse> {
        let missing = || Error::new(SqlState::UNDEFINED_OBJECT, format!("warehouse \"{name}\" does not exist"));
        self.warehouses().find(|warehouse| warehouse.name == name).ok_or_else(missing)
    }
}

impl Transaction {
    pub fn create_warehouse(&mut self, name: &str, limits: WarehouseLimits) -> Result<()> {
        if self.manage_warehouses("create")?.warehouse(name).is_ok() {
            return Err(Error::new(SqlState::DUPLICATE_OBJECT, format!("warehouse \"{name}\" already exists")));
        }
        self.add(WAREHOUSES, name, Body::Warehouse(limits));
        Ok(())
    }

    pub fn alter_warehouse(
        &mut self,
        name: &str,
        change: impl FnOnce(WarehouseLimits) -> Result<WarehouseLimits>,
    ) -> Result<()> {
        let Warehouse { oid, limits, .. } = self.manage_warehouses("alter")?.warehouse(name)?;
        self.put(Object::named(oid, WAREHOUSES, name, Body::Warehouse(change(limits)?)));
        Ok(())
    }

    pub fn drop_warehouse(&mut self, name: &str) -> Result<()> {
        let roles = self.manage_warehouses("drop")?;
        let oid = roles.warehouse(name)?.oid;
        let refusal = |reason| {
            let message = format!("cannot drop warehouse {name} because {reason}");
            Error::new(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message)
        };
        if oid == DEFAULT_OID {
            return Err(refusal("it is required by the database system"));
        }
        let mut users =
            roles.all().filter(|(_, role)| role.settings.get(WAREHOUSE_SETTING).is_some_and(|it| it == name));
        if let Some((user, _)) = users.next() {
            return Err(refusal("other objects depend on it")
                .detail(format!("The sessions of role {} start in it.", roles.name(user)))
                .hint(format!("Use ALTER ROLE ... RESET {WAREHOUSE_SETTING} first.")));
        }
        self.remove(oid);
        Ok(())
    }

    /// The catalog as it is now, if this transaction's role may `verb` a warehouse.
    fn manage_warehouses(&mut self, verb: &str) -> Result<Roles> {
        let roles = self.fresh_roles()?;
        if !roles.is_superuser(self.role()) {
            return Err(Error::new(SqlState::INSUFFICIENT_PRIVILEGE, format!("permission denied to {verb} warehouse"))
                .detail(format!("Only roles with the SUPERUSER attribute may {verb} warehouses.")));
        }
        Ok(roles)
    }
}
