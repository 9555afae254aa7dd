//! The functions that give the rows of system relations.

mod built_in;
mod classes;
mod constraints;
mod links;
mod monitoring;
mod roles;
mod routines;
mod sessions;
mod statistics;

use tarn_types::Result;

pub use self::built_in::COLLATIONS;
use super::scan::Scan;

pub struct Provider {
    pub relation: &'static str,
    pub rows: fn(&mut Scan) -> Result<()>,
    /// The column with the OID of the schema or relation that a row is about, if rows come from the lake.
    pub key: Option<&'static str>,
    pub logs: Logs,
}

/// When tables' logs must be read.
#[derive(Clone, Copy)]
pub enum Logs {
    Always,
    /// If the query reads one of these columns.
    For(&'static [&'static str]),
}

const NEVER: Logs = Logs::For(&[]);

/// A relation whose rows are all at hand.
const fn at_hand(relation: &'static str, rows: fn(&mut Scan) -> Result<()>) -> Provider {
    Provider { relation, rows, key: None, logs: NEVER }
}

const fn from_lake(
    relation: &'static str,
    key: &'static str,
    logs: Logs,
    rows: fn(&mut Scan) -> Result<()>,
) -> Provider {
    Provider { relation, rows, key: Some(key), logs }
}

pub static PROVIDERS: &[Provider] = &[
    at_hand("location_privileges", roles::location_privileges),
    at_hand("pg_aggregate", routines::aggregates),
    at_hand("pg_am", built_in::access_methods),
    from_lake("pg_attrdef", "adrelid", Logs::Always, classes::defaults),
    from_lake("pg_attribute", "attrelid", Logs::Always, classes::attributes),
    at_hand("pg_auth_members", roles::memberships),
    at_hand("pg_authid", roles::private_records),
    at_hand("pg_cast", routines::casts),
    from_lake("pg_class", "oid", Logs::For(&["relchecks", "relnatts", "reltuples"]), classes::classes),
    at_hand("pg_collation", built_in::collations),
    from_lake("pg_constraint", "conrelid", Logs::Always, constraints::constraints),
    at_hand("pg_cursors", sessions::cursors),
    at_hand("pg_database", built_in::databases),
    at_hand("pg_db_role_setting", roles::role_settings),
    at_hand("pg_default_acl", roles::default_privileges),
    from_lake("pg_depend", "objid", NEVER, links::dependencies),
    from_lake("pg_description", "objoid", Logs::Always, links::descriptions),
    from_lake("pg_index", "indrelid", Logs::For(constraints::INDEX_KEY_COLUMNS), constraints::indexes),
    at_hand("pg_language", built_in::languages),
    at_hand("pg_locks", sessions::locks),
    from_lake("pg_namespace", "oid", NEVER, classes::namespaces),
    at_hand("pg_opclass", built_in::operator_classes),
    at_hand("pg_operator", routines::operators),
    at_hand("pg_opfamily", built_in::operator_families),
    at_hand("pg_prepared_statements", sessions::prepared_statements),
    at_hand("pg_proc", routines::functions),
    from_lake("pg_rewrite", "ev_class", NEVER, links::rules),
    at_hand("pg_roles", roles::public_records),
    at_hand("pg_settings", sessions::settings),
    at_hand("pg_shdescription", roles::comments),
    at_hand("pg_stat_activity", sessions::activity),
    at_hand("pg_stats", statistics::columns),
    at_hand("pg_tablespace", built_in::tablespaces),
    at_hand("pg_timezone_abbrevs", sessions::zone_abbreviations),
    at_hand("pg_timezone_names", sessions::time_zones),
    from_lake("pg_type", "oid", NEVER, built_in::types),
    at_hand("tarn.advice", monitoring::all_advice),
    at_hand("tarn.cache", monitoring::cache),
    at_hand("tarn.query_history", monitoring::history),
    at_hand("tarn.running_queries", monitoring::running),
    at_hand("tarn.tables", monitoring::tables),
    at_hand("tarn.warehouses", monitoring::warehouses),
];
