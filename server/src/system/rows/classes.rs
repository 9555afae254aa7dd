//! Schemas, relations and their columns.

use std::collections::HashSet;

use tarn_storage::{KeyKind, Kind, Oid};
use tarn_types::{Result, Type};

use super::built_in::{BTREE, HEAP, Layout};
use super::roles::acl;
use crate::system::columns::default_text;
use crate::system::constraints::{derived_oid, is_index};
use crate::system::scan::Scan;

pub fn namespaces(scan: &mut Scan) -> Result<()> {
    let lake = scan.objects.lake()?;
    for (oid, name) in scan.objects.schemas(scan.oids("oid").as_deref())? {
        let (mut row, rights) = (scan.row(), lake.schema_rights(&name));
        row.set("oid", oid).set("nspname", name).set("nspowner", rights.owner);
        row.set_with("nspacl", || acl(&lake.roles(), &rights));
    }
    Ok(())
}

pub fn classes(scan: &mut Scan) -> Result<()> {
    let (objects, context) = (scan.objects, scan.context);
    let (mut indexed, mut related) = (HashSet::new(), HashSet::new());
    for (table, handle) in objects.keys()? {
        indexed.extend(is_index(handle).then_some(*table));
        if let KeyKind::ForeignKey { references, .. } = handle.key.kind {
            related.extend([*table, references]);
        }
    }
    let lake = objects.lake()?;
    let (temporary, counts_columns) = (lake.temporary_schema(), scan.reads("relnatts"));
    for class in scan.relations()? {
        let columns = if counts_columns { objects.columns(&class, context)?.len() } else { 0 };
        let (method, file): (Oid, Oid) = match class.kind {
            Kind::Table => (HEAP, class.oid),
            Kind::Index => (BTREE, class.oid),
            Kind::View => (0, 0),
        };
        let mut row = scan.row();
        row.set("oid", class.oid).set("relname", class.name.as_str()).set("relnamespace", class.schema_oid);
        row.set_with("relowner", || lake.rights(class.oid).owner);
        row.set_with("relacl", || acl(&lake.roles(), &lake.rights(class.oid)));
        row.set("reltype", class.row_type().unwrap_or(0));
        row.set("relkind", class.kind_code()).set("relam", method).set("relfilenode", file).set("relispopulated", true);
        row.set("relpersistence", if Some(class.schema_oid) == temporary { 't' } else { 'p' });
        row.set("relreplident", if class.kind == Kind::Table { 'd' } else { 'n' });
        row.set("relhasindex", indexed.contains(&class.oid)).set("relhasrules", class.kind == Kind::View);
        // PostgreSQL's foreign keys are triggers, so some clients look for none unless this is set.
        row.set("relhastriggers", related.contains(&class.oid)).set("relnatts", columns);
        row.set_with("relchecks", || objects.snapshot(&class).map_or(0, |table| table.definition().checks.len()));
        row.set_with("reltuples", || objects.readable(&class).map_or(-1.0, |table| table.statistics().rows()));
    }
    Ok(())
}

pub fn attributes(scan: &mut Scan) -> Result<()> {
    for class in scan.relations()? {
        for (column, number) in scan.objects.columns(&class, scan.context)?.iter().zip(1_i32..) {
            let (mut row, ty) = (scan.row(), column.ty.oid());
            let Layout { len, by_value, align, storage, collation } = Layout::of(ty);
            row.set("attrelid", class.oid).set("attname", column.name.as_str()).set("attnum", number);
            row.set("atttypid", ty).set("atttypmod", column.ty.typmod_with(column.precision.as_ref()));
            row.set("attndims", i32::from(matches!(column.ty, Type::Array(_)))).set("attcollation", collation);
            row.set("attlen", len).set("attbyval", by_value).set("attalign", align).set("attstorage", storage);
            row.set("attnotnull", !column.nullable).set("atthasdef", column.default.is_some()).set("attislocal", true);
        }
    }
    Ok(())
}

pub fn defaults(scan: &mut Scan) -> Result<()> {
    for class in scan.relations()? {
        let Some(table) = scan.objects.snapshot(&class) else { continue };
        for (position, column) in table.definition().columns.iter().enumerate() {
            if let Some(text) = default_text(column) {
                let mut row = scan.row();
                row.set("oid", derived_oid(class.oid, &column.name)).set("adrelid", class.oid);
                row.set("adnum", position + 1).set("adbin", text);
            }
        }
    }
    Ok(())
}
