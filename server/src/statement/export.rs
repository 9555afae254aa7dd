//! COPY TO a file or a folder.

use std::collections::HashSet;

use tarn_planner::copy::{File, Format, Options};
use tarn_storage::{Export, ExportFormat, ExportPlan, RowEncoder, RowFormat};
use tarn_types::{Batch, Error, Field, Result, SqlState, ValueRef, Zone, binary, jsonb};

use super::{Outcome, Rows, blocking};
use crate::copy::{Encoder, HEADER, TRAILER};
use crate::session::Session;

/// Batches go to the thread that encodes them in lots of about this size.
const LOT_BYTES: usize = 4 << 20;
const LOT_BATCHES: usize = 32;

/// The query runs ahead while its earlier rows are encoded, and those while still earlier ones are uploaded.
pub async fn execute(session: &mut Session, mut rows: Rows, file: &File, options: &Options) -> Result<Outcome> {
    let order = column_order(rows.fields(), file)?;
    let mut fields: Vec<_> = order.iter().map(|&column| rows.fields()[column].clone()).collect();
    let keys = fields.split_off(fields.len() - file.partition_by.len());
    let plan = ExportPlan {
        location: file.location.clone(),
        is_folder: file.is_folder,
        appends: file.appends,
        keys,
        format: format(fields, options, session.options().time_zone.clone())?,
        compression: file.compression.clone(),
    };
    let mut work = session.work().lock().clone();
    let mut export = blocking(move || work.export(plan)).await?;
    let (mut lot, mut bytes, mut count) = (Vec::new(), 0, 0);
    while let Some(batch) = rows.next().await? {
        (bytes, count) = (bytes + batch.bytes(), count + batch.len as u64);
        lot.push(Batch::new(order.iter().map(|&column| batch.columns[column].clone()).collect(), batch.len));
        if bytes >= LOT_BYTES || lot.len() == LOT_BATCHES {
            (export, bytes) = (write(export, std::mem::take(&mut lot)).await?, 0);
        }
    }
    let export = write(export, lot).await?;
    for message in blocking(move || export.finish()).await? {
        session.notice(Error::new(SqlState::SUCCESSFUL_COMPLETION, message));
    }
    Ok(Outcome::Counted("COPY", count))
}

async fn write(mut export: Export, lot: Vec<Batch>) -> Result<Export> {
    blocking(move || lot.iter().try_for_each(|batch| export.write(batch)).map(|()| export)).await
}

/// The positions of the columns that go into the files, and then of those that name their folders.
fn column_order(fields: &[Field], file: &File) -> Result<Vec<usize>> {
    let names: Vec<_> = fields.iter().map(|field| field.name.as_str()).collect();
    let keys = file.partition_by.iter().map(|key| {
        let message = format!("column \"{}\" named in partition key does not exist", key.name);
        key.position(&names).ok_or_else(|| Error::new(SqlState::UNDEFINED_COLUMN, message))
    });
    let keys = keys.collect::<Result<Vec<_>>>()?;
    let others: Vec<_> = (0..fields.len()).filter(|column| !keys.contains(column)).collect();
    if others.is_empty() && !keys.is_empty() {
        return Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, "cannot partition by every column"));
    }
    Ok([others, keys].concat())
}

fn format(fields: Vec<Field>, options: &Options, zone: Zone) -> Result<ExportFormat> {
    let (extension, header, trailer, write): (_, _, &[u8], _) = match options.format {
        Format::Parquet => return Ok(ExportFormat::Parquet(fields)),
        Format::Json => ("json", Vec::new(), &[], json_lines(fields, zone)?),
        Format::Binary => ("bin", HEADER.to_vec(), TRAILER, binary_rows(fields)),
        Format::Text | Format::Csv => {
            let (mut encoder, mut header) = (Encoder::new(options.clone(), &fields)?.for_file(), Vec::new());
            if encoder.has_header() {
                encoder.write_header(&fields, &mut header);
            }
            let write: RowEncoder = Box::new(move |batch, out| {
                (0..batch.len).for_each(|row| encoder.write_row(&fields, batch, row, &zone, out));
            });
            (if options.format == Format::Csv { "csv" } else { "txt" }, header, &[], write)
        }
    };
    Ok(ExportFormat::Rows(RowFormat { extension, header, trailer, write }))
}

/// Each row is what `row_to_json` gives, on one line.
fn json_lines(fields: Vec<Field>, zone: Zone) -> Result<RowEncoder> {
    let mut seen = HashSet::new();
    if let Some(Field { name, .. }) = fields.iter().find(|field| !seen.insert(&field.name)) {
        return Err(Error::new(SqlState::DUPLICATE_COLUMN, format!("column \"{name}\" specified more than once")));
    }
    Ok(Box::new(move |batch, out| {
        for row in 0..batch.len {
            let start = out.len();
            out.push(b'{');
            for (index, (field, column)) in fields.iter().zip(&batch.columns).enumerate() {
                out.extend((index > 0).then_some(b','));
                jsonb::write_string(&field.name, out);
                out.push(b':');
                tarn_functions::write_json(&field.ty, ValueRef::at(column.base(), column.base_index(row)), &zone, out);
            }
            // A `json` value keeps its own line breaks, which can only be white space.
            out[start..].iter_mut().filter(|byte| matches!(byte, b'\n' | b'\r')).for_each(|byte| *byte = b' ');
            out.extend(b"}\n");
        }
    }))
}

fn binary_rows(fields: Vec<Field>) -> RowEncoder {
    Box::new(move |batch, out| {
        for row in 0..batch.len {
            out.extend((fields.len() as u16).to_be_bytes());
            for (field, column) in fields.iter().zip(&batch.columns) {
                let (value, start) = (ValueRef::at(column.base(), column.base_index(row)), out.len() + 4);
                out.extend([0; 4]);
                binary::write_value(&field.ty, value, out);
                let length = if value.is_null() { -1 } else { (out.len() - start) as i32 };
                out[start - 4..start].copy_from_slice(&length.to_be_bytes());
            }
        }
    })
}
