//! `pg_stats`: what the planner knows of each column that has been read or written. Its common values and its histogram
//! are those of the table's sample.

use tarn_expr::Context;
use tarn_storage::Kind;
use tarn_types::{Flat, Physical, Result, Type, Value, ValueRef, array, key, text};

use crate::system::scan::{Row, Scan};

/// As PostgreSQL's `default_statistics_target`.
const TARGET: usize = 100;

pub fn columns(scan: &mut Scan) -> Result<()> {
    let (objects, context) = (scan.objects, scan.context);
    let mut tables = objects.classes()?.to_vec();
    tables.retain(|it| {
        let is_wanted = scan.wants_text("tablename", &it.name) && scan.wants_text("schemaname", &it.schema);
        it.kind == Kind::Table && it.declared.is_none() && is_wanted && objects.may_read(it)
    });
    objects.read_logs(&tables)?;
    for class in tables {
        let Some(table) = objects.readable(&class) else { continue };
        let statistics = table.statistics();
        for (position, field) in table.fields().iter().enumerate() {
            let Some(column) = scan.wants_text("attname", &field.name).then(|| statistics.column(position)) else {
                continue;
            };
            let Some(distinct) = column.distinct.filter(|_| statistics.rows() > 0.0) else { continue };
            let mut row = scan.row();
            row.set("schemaname", class.schema.as_str()).set("tablename", class.name.as_str());
            row.set("attname", field.name.as_str()).set("inherited", false).set("null_frac", column.null_share);
            // A negative count is a share of the rows, for a column whose values grow with the table.
            row.set(
                "n_distinct",
                if distinct > statistics.rows() / 10.0 { -distinct / statistics.rows() } else { distinct },
            );
            if let Some(mut sample) = statistics.sample(&[position]) {
                describe(&mut row, &field.ty, &sample.columns.remove(0).into_flat(), distinct, context);
            }
        }
    }
    Ok(())
}

fn describe(row: &mut Row, ty: &Type, sample: &Flat, distinct: f64, context: &Context) {
    let mut values: Vec<ValueRef> =
        (0..sample.len()).map(|row| ValueRef::at(sample, row)).filter(|it| !it.is_null()).collect();
    let width = |value: &ValueRef| match ty.physical() {
        Physical::Bool => 1,
        Physical::I32 => 4,
        Physical::I64 | Physical::F64 => 8,
        Physical::I128 => 16,
        Physical::Bytes => value.as_bytes().map_or(0, <[u8]>::len),
    };
    row.set("avg_width", values.iter().map(width).sum::<usize>() / values.len().max(1));
    if matches!(ty, Type::Json | Type::Array(_)) {
        return;
    }
    values.sort_by(|&a, &b| key::compare(ty, a, b));
    let mut runs: Vec<&[ValueRef]> = values.chunk_by(|&a, &b| key::compare(ty, a, b).is_eq()).collect();
    runs.sort_by_key(|run| std::cmp::Reverse(run.len()));
    // If not all the values can be listed, a common one must stand out from the average by more than chance.
    let average = values.len() as f64 / distinct;
    let least = if runs.len() <= TARGET { 1.0 } else { (average + 3.0 * average.sqrt()).max(2.0) };
    let (common, others) = runs.split_at(runs.iter().take(TARGET).take_while(|run| run.len() as f64 > least).count());
    let list = |values: Vec<ValueRef>| {
        text::to_string(&Type::Array(ty.clone().into()), &array::build(values), &context.time_zone)
    };
    if !common.is_empty() {
        let share = |run: &&[ValueRef]| Value::F64((run.len() as f32 / sample.len() as f32).into());
        row.set("most_common_vals", list(common.iter().map(|run| run[0]).collect()));
        row.set("most_common_freqs", array::build(&common.iter().map(share).collect::<Vec<_>>()));
    }
    if others.len() > 1 {
        let (mut rest, buckets) = (others.concat(), TARGET.min(others.len() - 1));
        rest.sort_by(|&a, &b| key::compare(ty, a, b));
        row.set(
            "histogram_bounds",
            list((0..=buckets).map(|bound| rest[bound * (rest.len() - 1) / buckets]).collect()),
        );
    }
}
