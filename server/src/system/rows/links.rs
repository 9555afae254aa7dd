//! What refers to other objects: comments, views' rules and dependencies. A view's rule has the view's OID.

use tarn_storage::{KeyKind, Kind, Oid};
use tarn_types::{Binding, Result};

use crate::system::Declared;
use crate::system::objects::Class;
use crate::system::scan::Scan;

pub fn descriptions(scan: &mut Scan) -> Result<()> {
    let (objects, lake) = (scan.objects, scan.objects.lake()?);
    let (of_class, of_schema) = (Declared::oid_of("pg_class"), Declared::oid_of("pg_namespace"));
    for (oid, _) in lake.recorded_schemas() {
        if let Some(comment) = lake.comment_of(oid) {
            scan.row().set("objoid", oid).set("classoid", of_schema).set("description", comment);
        }
    }
    if !scan.wants("classoid", of_class) {
        return Ok(());
    }
    for class in scan.relations()? {
        let columns: Vec<_> = match objects.snapshot(&class) {
            Some(table) => table.definition().columns.iter().map(|column| column.comment.clone()).collect(),
            None => objects.view(&class).into_iter().flat_map(|view| view.columns).map(|it| it.comment).collect(),
        };
        for (column, comment) in std::iter::once(objects.class_comment(&class, 0)?).chain(columns).enumerate() {
            if comment.is_some() {
                let mut row = scan.row();
                row.set("objoid", class.oid)
                    .set("classoid", of_class)
                    .set("objsubid", column)
                    .set("description", comment);
            }
        }
    }
    Ok(())
}

pub fn rules(scan: &mut Scan) -> Result<()> {
    for view in scan.relations()?.iter().filter(|class| class.kind == Kind::View) {
        let query = if scan.reads("ev_action") { scan.objects.view_sql(view)? } else { None };
        let mut row = scan.row();
        row.set("oid", view.oid).set("ev_class", view.oid).set("rulename", "_RETURN").set("is_instead", true);
        row.set("ev_type", '1').set("ev_enabled", 'O').set("ev_qual", "<>").set("ev_action", query.unwrap_or_default());
    }
    Ok(())
}

/// An object, by its catalog table and its OID there.
type Object = (&'static str, Oid);

fn depend(scan: &mut Scan, (class, oid): Object, (on_class, on): Object, column: usize, kind: char) {
    let mut row = scan.row();
    row.set("classid", Declared::oid_of(class)).set("objid", oid).set("deptype", kind);
    row.set("refclassid", Declared::oid_of(on_class)).set("refobjid", on).set("refobjsubid", column);
}

pub fn dependencies(scan: &mut Scan) -> Result<()> {
    let objects = scan.objects;
    for class in scan.relations()?.iter().filter(|class| class.declared.is_none() && class.kind != Kind::Index) {
        depend(scan, ("pg_class", class.oid), ("pg_namespace", class.schema_oid), 0, 'n');
        if let Some(view) = objects.view(class) {
            depend(scan, ("pg_rewrite", class.oid), ("pg_class", class.oid), 0, 'i');
            view.bindings.iter().try_for_each(|source| depend_on_source(scan, class, source))?;
        }
    }
    for (table, handle) in objects.keys()? {
        let (constraint, index) = (("pg_constraint", handle.oid), ("pg_class", handle.oid));
        depend(scan, if handle.key.is_constraint() { constraint } else { index }, ("pg_class", *table), 0, 'a');
        if let KeyKind::ForeignKey { references, .. } = handle.key.kind {
            depend(scan, constraint, ("pg_class", references), 0, 'n');
        } else if handle.key.is_constraint() {
            depend(scan, index, constraint, 0, 'i');
        }
    }
    Ok(())
}

/// A view depends on each column that it reads, or if it reads none, on the whole relation.
fn depend_on_source(scan: &mut Scan, view: &Class, source: &Binding) -> Result<()> {
    let class = if scan.reads("refobjsubid") { scan.objects.class(source.oid)? } else { None };
    let columns = class.map(|class| scan.objects.columns(&class, scan.context)).transpose()?.unwrap_or_default();
    let used = source.columns.iter().filter(|column| column.used);
    let number = |name| columns.iter().position(|column| Some(&column.name) == name).map_or(0, |at| at + 1);
    let mut numbers: Vec<_> = used.map(|column| number(column.current.as_ref())).collect();
    numbers.resize(numbers.len().max(1), 0);
    numbers
        .into_iter()
        .for_each(|column| depend(scan, ("pg_rewrite", view.oid), ("pg_class", source.oid), column, 'n'));
    Ok(())
}
