//! Constraints and indexes. A key constraint and its index have one OID, each in its own catalog.

use tarn_storage::{KeyHandle, KeyKind, Oid};
use tarn_types::{Result, Value, array, text};

use super::built_in::{Layout, operator_class};
use crate::system::constraints::{Rule, is_index, is_unique};
use crate::system::objects::Class;
use crate::system::scan::{Row, Scan};

/// The columns of `pg_index` that depend on the table's.
pub const INDEX_KEY_COLUMNS: &[&str] = &["indkey", "indclass", "indcollation", "indexprs"];

fn numbers(numbers: &[i32]) -> Value {
    array::build(&numbers.iter().copied().map(Value::I32).collect::<Vec<_>>())
}

fn describe(row: &mut Row, oid: Oid, name: &str, kind: char, table: &Class) {
    let action = if kind == 'f' { 'a' } else { ' ' };
    row.set("oid", oid).set("conname", name).set("contype", kind);
    row.set("conrelid", table.oid).set("connamespace", table.schema_oid);
    row.set("conenforced", matches!(kind, 'c' | 'n')).set("connoinherit", !matches!(kind, 'c' | 'n'));
    row.set("convalidated", true).set("conislocal", true);
    row.set("confupdtype", action).set("confdeltype", action).set("confmatchtype", if kind == 'f' { 's' } else { ' ' });
}

pub fn constraints(scan: &mut Scan) -> Result<()> {
    let objects = scan.objects;
    for (table, handle) in objects.keys()?.iter().filter(|(_, handle)| handle.key.is_constraint()) {
        if scan.wants("conrelid", *table)
            && let Some(table) = objects.class(*table)?
        {
            key_constraint(scan, &table, handle)?;
        }
    }
    if !scan.wants_text("contype", "c") && !scan.wants_text("contype", "n") {
        return Ok(());
    }
    for table in scan.relations()? {
        for (oid, constraint) in objects.derived_constraints(&table) {
            let condition = if let Rule::Check { condition } = &constraint.rule { Some(condition) } else { None };
            let mut row = scan.row();
            describe(&mut row, oid, &constraint.name, if condition.is_some() { 'c' } else { 'n' }, &table);
            row.set_with("conkey", || (!constraint.columns.is_empty()).then(|| numbers(&constraint.columns)));
            row.set_with("conbin", || condition.map(|condition| format!("({condition})")));
        }
    }
    Ok(())
}

fn key_constraint(scan: &mut Scan, table: &Class, handle: &KeyHandle) -> Result<()> {
    let (objects, mut row) = (scan.objects, scan.row());
    row.set_with("conkey", || numbers(&objects.column_numbers(table, &handle.key.columns)));
    let KeyKind::ForeignKey { references, referenced_columns } = &handle.key.kind else {
        let kind = if handle.key.kind == KeyKind::PrimaryKey { 'p' } else { 'u' };
        describe(row.set("conindid", handle.oid), handle.oid, &handle.name, kind, table);
        return Ok(());
    };
    let is_target = |(of, index): &&(Oid, KeyHandle)| {
        let columns = &index.key.columns;
        let is_same =
            columns.len() == referenced_columns.len() && columns.iter().all(|it| referenced_columns.contains(it));
        of == references && is_unique(index) && is_same
    };
    describe(&mut row, handle.oid, &handle.name, 'f', table);
    row.set("confrelid", *references)
        .set("conindid", objects.keys()?.iter().find(is_target).map_or(0, |(_, it)| it.oid));
    let referenced = objects.class(*references)?;
    row.set_with("confkey", || referenced.map(|table| numbers(&objects.column_numbers(&table, referenced_columns))));
    Ok(())
}

pub fn indexes(scan: &mut Scan) -> Result<()> {
    let (objects, reads_types) = (scan.objects, scan.reads("indclass") || scan.reads("indcollation"));
    for (table, index) in objects.keys()?.iter().filter(|(_, handle)| is_index(handle)) {
        if !scan.wants("indrelid", *table) || !scan.wants("indexrelid", index.oid) {
            continue;
        }
        let Some((table, class)) = objects.class(*table)?.zip(objects.class(index.oid)?) else { continue };
        let columns = if reads_types { objects.columns(&class, scan.context)? } else { Vec::new() };
        let by_type = |of: fn(Oid) -> Oid| text::vector(columns.iter().map(|it| Value::I64(of(it.ty.oid()).into())));
        let (mut row, keys) = (scan.row(), &index.key.columns);
        row.set("indexrelid", index.oid).set("indrelid", table.oid);
        row.set("indnatts", keys.len()).set("indnkeyatts", keys.len());
        row.set("indisunique", is_unique(index)).set("indisprimary", index.key.kind == KeyKind::PrimaryKey);
        row.set("indimmediate", true).set("indisvalid", true).set("indisready", true).set("indislive", true);
        row.set_with("indkey", || text::vector(objects.column_numbers(&table, keys).into_iter().map(Value::I32)));
        row.set_with("indclass", || by_type(operator_class));
        row.set_with("indcollation", || by_type(|ty| Layout::of(ty).collation));
        row.set_with("indoption", || text::vector(keys.iter().map(|_| Value::I32(0))));
        row.set_with("indexprs", || {
            let expressions = objects.index_keys(&table, index).into_iter().filter(|(_, is_expression)| *is_expression);
            expressions.map(|(text, _)| text).reduce(|list, text| format!("{list}, {text}"))
        });
    }
    Ok(())
}
