//! The views in the schema `tarn` that show statements, tables, the cache and warehouses.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tarn_planner::Advice;
use tarn_storage::{COUNTERS, Kind, Warehouse};
use tarn_types::{Result, Value, jsonb};

use crate::monitor::{Origin, Phase, Record, advice, milliseconds};
use crate::system::objects::Class;
use crate::system::scan::{Row, Scan};

/// Tells which statements the reader may see. Two users who take the same role do not see each other's.
fn visibility(scan: &Scan) -> Result<impl Fn(&Origin) -> bool + use<>> {
    let lake = scan.objects.lake()?;
    let (role, user) = (lake.role(), scan.objects.session.settings.lock().options().identity.session_user.oid);
    let sees_all = lake.roles().is_superuser(role);
    Ok(move |origin: &Origin| sees_all || origin.user == role || (origin.user, origin.role) == (user, role))
}

fn visible_records(scan: &Scan) -> Result<Vec<Arc<Record>>> {
    let (is_visible, mut records) = (visibility(scan)?, scan.objects.session.database.monitor.history.records());
    records.retain(|record| is_visible(&record.origin));
    Ok(records)
}

fn set_origin(row: &mut Row, origin: &Origin) {
    row.set("query_id", origin.id).set("pid", origin.pid).set("user_name", origin.user_name.as_str());
    row.set("application_name", origin.application_name.as_str()).set("warehouse", origin.warehouse.as_str());
    row.set("started_at", origin.started_at);
}

fn document(json: Option<&str>) -> Option<Value> {
    Some(Value::Bytes(jsonb::parse(json?).ok()?.into()))
}

pub fn history(scan: &mut Scan) -> Result<()> {
    for record in visible_records(scan)? {
        let Record { origin, queue_ms, plan_ms, run_ms, .. } = &*record;
        if !scan.wants_integer("query_id", origin.id) {
            continue;
        }
        let mut row = scan.row();
        set_origin(&mut row, origin);
        row.set("query", record.query.as_str()).set("status", record.status()).set("rows", record.rows);
        row.set("queue_ms", *queue_ms).set("plan_ms", *plan_ms).set("run_ms", *run_ms);
        row.set("total_ms", ((queue_ms + plan_ms + run_ms) * 1e3).round() / 1e3);
        row.set("cache_bytes", record.cache_bytes).set("store_bytes", record.store_bytes);
        row.set("memory_bytes", record.memory_bytes).set("spilled_bytes", record.spilled_bytes);
        row.set("sqlstate", record.sqlstate.as_deref()).set("error", record.error.as_deref());
        row.set_with("profile", || document(record.profile.as_deref()));
    }
    Ok(())
}

pub fn running(scan: &mut Scan) -> Result<()> {
    let is_visible = visibility(scan)?;
    for trace in scan.objects.session.database.monitor.running().iter().filter(|trace| is_visible(&trace.origin)) {
        let state = match trace.phase() {
            Phase::Queued => "queued",
            Phase::Planning => "planning",
            Phase::Running => "running",
        };
        let (mut row, (progress, rows_read)) = (scan.row(), trace.progress());
        set_origin(&mut row, &trace.origin);
        row.set("state", state).set("elapsed_ms", milliseconds(trace.times().total()));
        row.set("progress", progress).set("rows_read", rows_read);
        row.set_with("query", || trace.shown().text.as_str());
        row.set_with("profile", || document(trace.profile().as_deref()));
    }
    Ok(())
}

/// Advice on a query lasts until it runs again, which shows whether it still applies.
pub fn all_advice(scan: &mut Scan) -> Result<()> {
    let (records, mut seen) = (visible_records(scan)?, HashSet::new());
    let wanted_queries = scan.oids("query_id").is_some();
    let is_latest = |record: &&Arc<Record>| seen.insert((record.origin.user, record.query.clone()));
    for record in records.iter().rev().filter(is_latest) {
        record.advice.iter().for_each(|piece| add_advice(scan, Some(record.origin.id), piece));
    }
    let (objects, lists) = (scan.objects, scan.wants_text("kind", "vacuum"));
    let check_retention = objects.session.settings.lock().options().retention_check;
    for class in if wanted_queries { Vec::new() } else { readable_tables(scan, |_| true)? } {
        let Ok(table) = objects.table(&class) else { continue };
        let waste = lists.then(|| advice::vacuum(&objects.session.database.lake, &table, check_retention)).flatten();
        advice::small_files(&table).iter().chain(&waste).for_each(|piece| add_advice(scan, None, piece));
    }
    Ok(())
}

fn add_advice(scan: &mut Scan, query: Option<i64>, advice: &Advice) {
    let mut row = scan.row();
    row.set("query_id", query).set("kind", advice.kind.as_str()).set("table_name", advice.table.as_deref());
    row.set("evidence", advice.evidence.as_str()).set("remedy", advice.remedy.as_str());
    row.set("statement", advice.statement.as_deref());
}

/// Their logs have been read.
fn readable_tables(scan: &Scan, is_wanted: impl Fn(&Class) -> bool) -> Result<Vec<Arc<Class>>> {
    let (objects, lake) = (scan.objects, scan.objects.lake()?);
    let mut classes = objects.classes()?.to_vec();
    classes.retain(|class| class.kind == Kind::Table && class.declared.is_none() && is_wanted(class));
    classes.retain(|class| lake.may_use(&class.schema) && objects.may_read(class));
    objects.read_logs(&classes)?;
    Ok(classes)
}

pub fn tables(scan: &mut Scan) -> Result<()> {
    let is_wanted = |it: &Class| scan.wants_text("schema_name", &it.schema) && scan.wants_text("table_name", &it.name);
    for class in readable_tables(scan, is_wanted)? {
        let table = scan.objects.table(&class);
        let mut row = scan.row();
        row.set("schema_name", class.schema.as_str()).set("table_name", class.name.as_str());
        match table {
            Ok(table) => {
                let (snapshot, is_delta) = (&table.snapshot, table.snapshot.has_log());
                let other = if table.is_temporary() { "temporary" } else { "files" };
                row.set("format", if is_delta { "delta" } else { other });
                row.set("location", Some(snapshot.location()).filter(|location| !location.is_empty()));
                row.set("version", is_delta.then(|| snapshot.version())).set("files", snapshot.file_count());
                row.set("bytes", snapshot.bytes()).set_with("rows", || snapshot.statistics().rows() as u64);
                row.set_with("cached_share", || snapshot.cached_share());
            }
            Err(error) => _ = row.set("error", error.message.as_str()),
        }
    }
    Ok(())
}

pub fn cache(scan: &mut Scan) -> Result<()> {
    let (lake, cache) = (scan.objects.lake()?, scan.objects.session.database.lake.cache_fullness());
    let mut row = scan.row();
    row.set("directory", lake.roles().is_superuser(lake.role()).then(|| cache.folder.display().to_string()));
    row.set("bytes", cache.bytes).set("capacity_bytes", cache.capacity).set("entries", cache.entries);
    row.set("hits", COUNTERS.cache_hits.load(Relaxed)).set("misses", COUNTERS.cache_misses.load(Relaxed));
    Ok(())
}

pub fn warehouses(scan: &mut Scan) -> Result<()> {
    let (roles, admission) = (scan.objects.lake()?.roles(), &scan.objects.session.database.admission);
    for Warehouse { oid, name, limits } in roles.warehouses() {
        let (mut row, usage) = (scan.row(), admission.usage(oid));
        row.set("name", name.as_str()).set("cpu_weight", limits.cpu_weight).set("memory", limits.memory);
        row.set("max_concurrency", limits.max_concurrency).set("memory_used", usage.memory);
        row.set("running", usage.running).set("queued", usage.queued);
    }
    Ok(())
}
