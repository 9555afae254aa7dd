//! `OPTIMIZE`: chooses the files to rewrite, and has the engine do it.

use std::sync::Arc;

use tarn_exec::Rearrangement;
use tarn_expr::{ColumnId, Evaluator, true_rows};
use tarn_planner::Identifier;
use tarn_planner::ddl::{Expression, Name, Role, bind_row_expression};
use tarn_storage::{Bin, Edit, TableHandle, TableReader};
use tarn_types::{BATCH_ROWS, Batch, Error, FlatBuilder, Privileges, Result, SqlState, Value};

use crate::admission::Needs;
use crate::session::Session;
use crate::statement::ddl::step::{Step, column_position, step};

/// A position on the curve has 64 bits, and each column needs a few of them to be ordered at all.
const MOST_ZORDER_COLUMNS: usize = 16;

pub async fn optimize(
    session: &mut Session,
    name: Name,
    filter: Option<Expression>,
    zorder_by: Vec<Identifier>,
) -> Result<()> {
    let (use_cache, query_memory) = (session.options().use_cache, session.options().query_memory);
    let (placer, trace) = (session.placer(), session.trace().cloned());
    let (table, place, job) = step(session, move |step| {
        let table = step.table(&name, Privileges::MAINTAIN)?;
        step.work.require_outside_files(step.work.role(), &table)?;
        step.work.check_can_write(&table, "OPTIMIZE")?;
        table.snapshot.check_writable(false)?;
        let (reader, writer) = (table.snapshot.reader(use_cache), table.snapshot.writer()?);
        let zorder_by = zorder_columns(&table, &zorder_by)?;
        let mut bins = reader.partitions();
        if let Some(filter) = filter {
            bins = passing(step, &table, &reader, &bins, &filter)?;
        }
        if zorder_by.is_empty() {
            bins = bins.iter().flat_map(|partition| reader.pack(&partition.files, writer.target_size())).collect();
        }
        let (fields, context) = (table.snapshot.fields().to_vec(), Arc::clone(step.environment.context));
        let place = placer.place(Needs::of_rewrite(!zorder_by.is_empty()));
        let rows = bins.iter().map(|bin| bin.rows).sum();
        let written = trace.map(|trace| trace.record_rewrite(rows)).unwrap_or_default();
        Ok((table, place, Rearrangement { reader, writer, fields, bins, zorder_by, context, query_memory, written }))
    })
    .await?;
    let removed = job.bins.iter().flat_map(|bin| bin.files.clone()).collect();
    let added = session.database.engine.rearrange(job, place).await?;
    let edit = Edit { operation: "OPTIMIZE", added, removed, data_change: false, ..Edit::default() };
    step(session, move |step| step.work.write(&table, table.snapshot.change(edit)?)).await
}

fn is_partition_column(table: &TableHandle, column: usize) -> bool {
    table.snapshot.definition().partition_by.contains(&table.snapshot.fields()[column].name)
}

fn zorder_columns(table: &TableHandle, names: &[Identifier]) -> Result<Vec<usize>> {
    if names.len() > MOST_ZORDER_COLUMNS {
        let message = format!("cannot use more than {MOST_ZORDER_COLUMNS} columns in ZORDER BY");
        return Err(Error::new(SqlState::TOO_MANY_COLUMNS, message));
    }
    let mut columns = Vec::new();
    for name in names {
        let column = column_position(table, name)?;
        if is_partition_column(table, column) {
            let message = format!("cannot Z-order by partition column \"{}\"", name.name);
            return Err(Error::new(SqlState::INVALID_COLUMN_REFERENCE, message));
        }
        if columns.contains(&column) {
            let message = format!("column \"{}\" specified more than once", name.name);
            return Err(Error::new(SqlState::DUPLICATE_COLUMN, message));
        }
        columns.push(column);
    }
    Ok(columns)
}

/// The partitions for whose values `filter` is true.
fn passing(
    step: &Step,
    table: &TableHandle,
    reader: &TableReader,
    partitions: &[Bin],
    filter: &Expression,
) -> Result<Vec<Bin>> {
    let fields = table.snapshot.fields();
    let filter = bind_row_expression(filter, Role::Where, &table.name, fields, &step.environment)?;
    let layout: Vec<ColumnId> = filter.columns().collect();
    let values = |&ColumnId(column): &ColumnId| {
        let (column, field) = (column as usize, &fields[column as usize]);
        if !is_partition_column(table, column) {
            let message = format!("column \"{}\" is not a partition column", field.name);
            let error = Error::new(SqlState::INVALID_COLUMN_REFERENCE, message);
            return Err(error.detail("The WHERE clause of OPTIMIZE chooses whole partitions."));
        }
        let mut values = FlatBuilder::new(field.ty.narrowest());
        for partition in partitions {
            values.push(&reader.file_bounds(partition.files[0], column).min.unwrap_or(Value::Null));
        }
        Ok(values.finish().into())
    };
    let batch = Batch::new(layout.iter().map(values).collect::<Result<_>>()?, partitions.len());
    let mut evaluator = Evaluator::new(&filter, &layout, step.environment.context);
    let mut passed = Vec::new();
    for (slice, own) in batch.into_slices().zip(partitions.chunks(BATCH_ROWS)) {
        passed.extend(true_rows(&evaluator.evaluate(&slice)?).into_iter().map(|row| own[row as usize].clone()));
    }
    Ok(passed)
}
