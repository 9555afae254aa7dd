//! The objects that are the same in every lake, and the row types of its relations.

use tarn_storage::{DATABASE, Oid};
use tarn_types::built_in::{BUILT_IN, BuiltIn};
use tarn_types::{Result, Type};

use super::roles::acl;
use super::routines::function;
use crate::system::scan::{Row, Scan};
use crate::system::{PG_CATALOG, SUPERUSER};

pub const HEAP: Oid = 2;
pub const BTREE: Oid = 403;
pub const INTERNAL_LANGUAGE: Oid = 12;
const DEFAULT_TABLESPACE: Oid = 1663;
const DEFAULT_COLLATION: Oid = 100;
const C_COLLATION: Oid = 950;
const RECORD: Oid = 2249;
const UTF8: i32 = 6;

/// They all compare bytes.
pub const COLLATIONS: [(Oid, &str); 4] =
    [(DEFAULT_COLLATION, "default"), (C_COLLATION, "C"), (951, "POSIX"), (962, "ucs_basic")];

/// How PostgreSQL stores a type.
pub struct Layout {
    pub len: i32,
    pub by_value: bool,
    pub align: char,
    pub storage: char,
    pub collation: Oid,
}

impl Layout {
    pub fn of(oid: Oid) -> Self {
        let (scalar, element) = (BuiltIn::of(oid), BuiltIn::element_of(oid));
        let collation = match scalar.or(element).map(|ty| ty.name) {
            Some("name") => C_COLLATION,
            Some("text" | "varchar" | "bpchar" | "pg_node_tree") => DEFAULT_COLLATION,
            _ => 0,
        };
        let (len, [_, align, storage]) = match (scalar, element) {
            (Some(ty), _) => (ty.len.into(), ty.codes),
            (_, Some(BuiltIn { codes: [_, 'd', _], .. })) => (-1, ['A', 'd', 'x']),
            _ => (-1, ['A', 'i', 'x']),
        };
        let by_value = matches!(len, 1 | 2 | 4 | 8) && scalar.is_some_and(|ty| ty.name != "macaddr8");
        Self { len, by_value, align, storage, collation }
    }
}

pub fn types(scan: &mut Scan) -> Result<()> {
    for ty in BUILT_IN {
        let is_pseudo = matches!(ty.codes[0], 'P' | 'X');
        if scan.wants("oid", ty.oid) {
            let element = match ty.name {
                "name" => Some(Type::Byte.oid()),
                _ => Type::from_oid(ty.oid).and_then(|ty| ty.element().map(Type::oid)),
            };
            let is_preferred =
                ["bool", "text", "oid", "float8", "inet", "timestamptz", "interval", "varbit"].contains(&ty.name);
            let mut row = scan.row();
            describe_built_in(&mut row, ty.oid, ty.functions, is_pseudo);
            row.set("typname", ty.name).set("typcategory", ty.codes[0]).set("typispreferred", is_preferred);
            row.set("typarray", ty.array).set("typelem", element.unwrap_or(0));
        }
        if ty.array != 0 && scan.wants("oid", ty.array) {
            let is_pseudo = ty.name == "record";
            let mut row = scan.row();
            describe_built_in(&mut row, ty.array, "array_", is_pseudo);
            row.set_with("typname", || format!("_{}", ty.name)).set("typcategory", if is_pseudo { 'P' } else { 'A' });
            row.set("typelem", ty.oid).set_with("typsubscript", || function("array_subscript_handler"));
        }
    }
    if !scan.wants_text("typtype", "c") {
        return Ok(());
    }
    let lake = scan.objects.lake()?;
    for class in scan.relations()?.iter().filter(|class| class.row_type().is_some()) {
        let mut row = scan.row();
        row.set("oid", class.oid).set("typrelid", class.oid).set("typname", class.name.as_str());
        row.set("typnamespace", class.schema_oid).set_with("typowner", || lake.rights(class.oid).owner);
        describe_type(row.set("typtype", 'c').set("typcategory", 'C'), RECORD, "record_");
    }
    Ok(())
}

fn describe_built_in(row: &mut Row, oid: Oid, functions: &str, is_pseudo: bool) {
    row.set("oid", oid).set("typnamespace", PG_CATALOG.oid).set("typowner", SUPERUSER);
    describe_type(row.set("typtype", if is_pseudo { 'p' } else { 'b' }), oid, functions);
}

fn describe_type(row: &mut Row, stored_as: Oid, functions: &str) {
    let Layout { len, by_value, align, storage, collation } = Layout::of(stored_as);
    row.set("typisdefined", true).set("typdelim", ',').set("typtypmod", -1);
    row.set("typlen", len).set("typbyval", by_value).set("typalign", align).set("typstorage", storage);
    row.set("typcollation", collation);
    for (column, suffix) in [("typinput", "in"), ("typoutput", "out"), ("typreceive", "recv"), ("typsend", "send")] {
        row.set_with(column, || function(&format!("{functions}{suffix}")));
    }
}

/// The OID of the operator class, and of the family, by which an index would order a type.
pub fn operator_class(ty: Oid) -> Oid {
    const FIRST: Oid = 10_000;
    FIRST + if BuiltIn::of(ty).is_some() { ty } else { BuiltIn::named("anyarray").map_or(0, |array| array.oid) }
}

fn ordered_types() -> impl Iterator<Item = &'static BuiltIn> {
    let is_ordered = |ty: &&BuiltIn| Type::from_oid(ty.oid).is_some_and(|ty| tarn_functions::is_comparable(&ty));
    BUILT_IN.iter().filter(is_ordered).chain(BuiltIn::named("anyarray"))
}

pub fn operator_classes(scan: &mut Scan) -> Result<()> {
    for ty in ordered_types() {
        let (mut row, oid) = (scan.row(), operator_class(ty.oid));
        row.set("oid", oid).set("opcname", format!("{}_ops", ty.name)).set("opcmethod", BTREE).set("opcfamily", oid);
        row.set("opcnamespace", PG_CATALOG.oid)
            .set("opcowner", SUPERUSER)
            .set("opcintype", ty.oid)
            .set("opcdefault", true);
    }
    Ok(())
}

pub fn operator_families(scan: &mut Scan) -> Result<()> {
    for ty in ordered_types() {
        let mut row = scan.row();
        row.set("oid", operator_class(ty.oid)).set("opfname", format!("{}_ops", ty.name)).set("opfmethod", BTREE);
        row.set("opfnamespace", PG_CATALOG.oid).set("opfowner", SUPERUSER);
    }
    Ok(())
}

/// Tables and indexes pass for PostgreSQL's usual kinds, so that tools write no `USING` for them.
pub fn access_methods(scan: &mut Scan) -> Result<()> {
    for (oid, name, handler, kind) in [(HEAP, "heap", "heap_tableam_handler", 't'), (BTREE, "btree", "bthandler", 'i')]
    {
        scan.row().set("oid", oid).set("amname", name).set_with("amhandler", || function(handler)).set("amtype", kind);
    }
    Ok(())
}

pub fn collations(scan: &mut Scan) -> Result<()> {
    for (oid, name) in COLLATIONS {
        let (mut row, locale) = (scan.row(), (oid != DEFAULT_COLLATION).then_some("C"));
        row.set("oid", oid).set("collname", name).set("collnamespace", PG_CATALOG.oid).set("collowner", SUPERUSER);
        row.set("collprovider", if locale.is_some() { 'c' } else { 'd' }).set("collisdeterministic", true);
        row.set("collencoding", -1).set("collcollate", locale).set("collctype", locale);
    }
    Ok(())
}

/// The one database has whatever name the client asked for.
pub fn databases(scan: &mut Scan) -> Result<()> {
    let (name, lake) = (scan.context.database.clone(), scan.objects.lake()?);
    let mut row = scan.row();
    row.set("oid", DATABASE).set("datname", name).set("datdba", SUPERUSER).set("dattablespace", DEFAULT_TABLESPACE);
    row.set("encoding", UTF8).set("datlocprovider", 'c').set("datcollate", "C").set("datctype", "C");
    row.set("datallowconn", true).set("datconnlimit", -1).set("datacl", acl(&lake.roles(), &lake.rights(DATABASE)));
    Ok(())
}

pub fn tablespaces(scan: &mut Scan) -> Result<()> {
    scan.row().set("oid", DEFAULT_TABLESPACE).set("spcname", "pg_default").set("spcowner", SUPERUSER);
    Ok(())
}

pub fn languages(scan: &mut Scan) -> Result<()> {
    scan.row().set("oid", INTERNAL_LANGUAGE).set("lanname", "internal").set("lanowner", SUPERUSER);
    Ok(())
}
