//! The server's sessions, and the settings, cursors and prepared statements of the one that asks.

use tarn_expr::LockKey;
use tarn_storage::{DATABASE, READ_ALL_STATS};
use tarn_types::array::ArrayBuilder;
use tarn_types::datetime::{Interval, MICROS_PER_SECOND};
use tarn_types::{Result, Type, Value, Zone, reg};

use crate::monitor::secrets;
use crate::session::{Definition, Rule, Status};
use crate::system::scan::Scan;

/// Others see only who is connected.
pub fn activity(scan: &mut Scan) -> Result<()> {
    let (objects, lake) = (scan.objects, scan.objects.lake()?);
    let (roles, viewer) = (lake.roles(), lake.role());
    for backend in objects.session.database.backends.all() {
        let (activity, user) = (backend.activity.lock().clone(), &backend.user);
        let mut row = scan.row();
        row.set("datid", DATABASE).set("datname", backend.database_name.as_str()).set("pid", backend.id);
        row.set("usesysid", user.oid).set("usename", user.name.as_str());
        row.set("application_name", activity.application_name);
        if ![user.oid, READ_ALL_STATS].iter().any(|&role| roles.has_privileges_of(viewer, role)) {
            row.set("query", "<insufficient privilege>");
            continue;
        }
        let state = match activity.idle {
            None => "active",
            Some(Status::Idle) => "idle",
            Some(Status::InBlock) => "idle in transaction",
            Some(Status::Failed) => "idle in transaction (aborted)",
        };
        let wait = activity.wait.or_else(|| backend.ticket.wait_event());
        let (wait_type, wait) = activity.idle.map(|_| ("Client", "ClientRead")).or(wait).unzip();
        let (query, query_start) = activity.query.unzip();
        let client = backend.client.address;
        row.set("client_addr", client.ip().to_string()).set("client_port", i32::from(client.port()));
        row.set("backend_start", backend.start).set("xact_start", activity.transaction_start);
        row.set("query_start", query_start).set("state_change", activity.state_change).set("state", state);
        row.set("wait_event_type", wait_type).set("wait_event", wait).set("backend_type", "client backend");
        row.set("backend_xid", activity.transaction_id.map(|id| id as u32));
        row.set_with("query", || secrets::show(query.as_deref().unwrap_or_default()).text);
    }
    Ok(())
}

pub fn locks(scan: &mut Scan) -> Result<()> {
    for (key, hold, granted) in scan.objects.session.database.backends.locks() {
        let (high, low, parts) = match key {
            LockKey::One(key) => ((key >> 32) as u32, key as u32, 1),
            LockKey::Two(first, second) => (first as u32, second as u32, 2),
        };
        let mut row = scan.row();
        row.set("locktype", "advisory").set("database", DATABASE).set("pid", hold.session);
        row.set("classid", high).set("objid", low).set("objsubid", parts).set("granted", granted);
        row.set("mode", if hold.shared { "ShareLock" } else { "ExclusiveLock" }).set("fastpath", false);
    }
    Ok(())
}

pub fn settings(scan: &mut Scan) -> Result<()> {
    /// PostgreSQL shows these only by name.
    const UNLISTED: [&str; 3] = ["is_superuser", "role", "session_authorization"];
    let settings = scan.objects.session.settings.lock().clone();
    for (definition, value, initial) in settings.definitions().filter(|(it, ..)| !UNLISTED.contains(&it.name)) {
        let Definition { name, default, rule, description, .. } = definition;
        let (kind, unit, range) = match *rule {
            Rule::Choice { .. } => ("enum", None, None),
            Rule::Time(_) => ("integer", Some("ms"), Some((0, i32::MAX))),
            Rule::Memory => ("integer", Some("kB"), Some((64, i32::MAX))),
            Rule::Integer(least, greatest) => ("integer", None, Some((least, greatest))),
            _ if ["on", "off"].contains(default) => ("bool", None, None),
            _ if default.parse::<i32>().is_ok() => ("integer", None, None),
            _ => ("string", None, None),
        };
        let source = match (value == initial, initial == *default) {
            (true, true) => "default",
            (true, false) => "client",
            (false, _) => "session",
        };
        let mut row = scan.row();
        row.set("name", *name).set("short_desc", *description).set("vartype", kind).set("unit", unit);
        for (column, text) in [("setting", value), ("reset_val", initial), ("boot_val", default)] {
            row.set(column, definition.in_least_unit(text));
        }
        row.set("category", if name.starts_with("tarn.") { "Tarn" } else { "Client Connection Defaults" });
        row.set("context", if matches!(rule, Rule::Fixed) { "internal" } else { "user" }).set("source", source);
        row.set("min_val", range.map(|range| range.0.to_string()))
            .set("max_val", range.map(|range| range.1.to_string()));
        row.set("pending_restart", false);
        if let Rule::Choice { honoured, .. } = rule {
            row.set("enumvals", array(honoured.iter().map(|choice| Value::text(choice))));
        }
    }
    Ok(())
}

fn array(elements: impl Iterator<Item = Value>) -> Value {
    let mut builder = ArrayBuilder::new();
    elements.for_each(|element| builder.push(&element));
    Value::Bytes(builder.finish().into())
}

pub fn cursors(scan: &mut Scan) -> Result<()> {
    for portal in scan.objects.session.backend.portals.all() {
        let mut row = scan.row();
        row.set("name", portal.name.as_str()).set("statement", secrets::show(&portal.prepared.sql).text);
        row.set("is_holdable", portal.options.hold).set("is_binary", portal.options.binary);
        row.set("is_scrollable", portal.options.scroll == Some(true)).set("creation_time", portal.created);
    }
    Ok(())
}

pub fn prepared_statements(scan: &mut Scan) -> Result<()> {
    let regtype = |ty: &Type| reg::build(ty.oid(), &ty.to_string());
    let all = scan.objects.session.backend.prepared.lock().clone();
    for (name, prepared) in all.into_iter().filter(|(name, _)| !name.is_empty()) {
        let results = prepared.heading.as_ref().map(|heading| array(heading.fields.iter().map(|it| regtype(&it.ty))));
        let mut row = scan.row();
        row.set("name", name).set("statement", secrets::show(&prepared.sql).text).set("prepare_time", prepared.created);
        row.set("parameter_types", array(prepared.parameters.iter().map(regtype))).set("result_types", results);
        row.set("from_sql", prepared.from_sql);
    }
    Ok(())
}

fn offset(zone: &Zone, now: i64) -> Value {
    Value::I128(Interval { micros: i64::from(zone.offset_at(now)) * MICROS_PER_SECOND, ..Interval::default() }.pack())
}

pub fn time_zones(scan: &mut Scan) -> Result<()> {
    let now = scan.context.transaction_start;
    for zone in Zone::all() {
        let mut row = scan.row();
        row.set("name", zone.name()).set("abbrev", zone.abbreviation_at(now));
        row.set("utc_offset", offset(&zone, now)).set("is_dst", zone.is_daylight_saving_at(now));
    }
    Ok(())
}

pub fn zone_abbreviations(scan: &mut Scan) -> Result<()> {
    let now = scan.context.transaction_start;
    for (name, zone) in Zone::abbreviations() {
        scan.row()
            .set("abbrev", name)
            .set("utc_offset", offset(&zone, now))
            .set("is_dst", zone.is_daylight_saving_at(now));
    }
    Ok(())
}
