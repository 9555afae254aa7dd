//! A Parquet file's footer.

use std::ops::Range;

use parquet::file::metadata::{ColumnChunkMetaData, FooterTail, ParquetMetaData, ParquetMetaDataReader};
use tarn_types::Result;
use url::Url;

use super::{Fault, decoding, dremio, thrift};

/// Reading a schema recurses, and an overflow of the stack would end the process.
const MAX_SCHEMA_DEPTH: usize = 100;

/// A footer whose row counts and byte ranges have been checked.
pub(crate) struct Footer {
    pub(super) url: Url,
    pub(super) metadata: ParquetMetaData,
    /// The position in the file of each row group's first row, and then the number of rows.
    starts: Vec<usize>,
}

impl Footer {
    /// Where the footer is in a file of `size` bytes that ends with `tail`.
    pub fn locate(url: &Url, size: u64, tail: &[u8]) -> Result<Range<u64>> {
        decoding(url, || {
            let tail = FooterTail::try_new(tail.last_chunk().ok_or("it is too short to have a footer")?)?;
            if tail.is_encrypted_footer() {
                return Err("its footer is encrypted".into());
            }
            let end = size - parquet::file::FOOTER_SIZE as u64;
            Ok(end.checked_sub(tail.metadata_length() as u64).ok_or("its footer is longer than the file")?..end)
        })
    }

    pub fn parse(url: &Url, size: u64, bytes: &[u8]) -> Result<Self> {
        decoding(url, || {
            if thrift::schema_depth(bytes) > MAX_SCHEMA_DEPTH {
                return Err(format!("its schema nests more than {MAX_SCHEMA_DEPTH} deep").into());
            }
            let decode = ParquetMetaDataReader::decode_metadata;
            let metadata = decode(bytes).or_else(|error| decode(&dremio::mend(bytes).ok_or(error)?))?;
            let metadata = without_zero_offsets(metadata)?;
            let mut starts = vec![0];
            for group in metadata.row_groups() {
                let rows = u32::try_from(group.num_rows()).map_err(|_| "a row group has an impossible row count")?;
                group.columns().iter().try_for_each(|chunk| check(chunk, rows.into(), size))?;
                starts.push(starts[starts.len() - 1] + rows as usize);
            }
            Ok(Self { url: url.clone(), metadata, starts })
        })
    }

    pub fn groups(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn rows(&self) -> usize {
        self.starts[self.groups()]
    }

    /// The positions in the file of a row group's rows.
    pub fn group_rows(&self, group: usize) -> Range<usize> {
        self.starts[group]..self.starts[group + 1]
    }
}

/// Some writers give a chunk that has no dictionary one at offset 0, where no page can be.
fn without_zero_offsets(metadata: ParquetMetaData) -> Result<ParquetMetaData, Fault> {
    let mut builder = metadata.into_builder();
    let mut groups = builder.take_row_groups();
    let chunks = groups.iter_mut().flat_map(|group| group.columns_mut());
    for chunk in chunks.filter(|chunk| chunk.dictionary_page_offset() == Some(0)) {
        *chunk = chunk.clone().into_builder().set_dictionary_page_offset(None).build()?;
    }
    Ok(builder.set_row_groups(groups).build())
}

fn check(chunk: &ColumnChunkMetaData, rows: i64, file_size: u64) -> Result<(), Fault> {
    let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
    if start < 0 || chunk.compressed_size() < 0 || start as u64 + chunk.compressed_size() as u64 > file_size {
        return Err(format!("column {} lies outside the file", chunk.column_path()).into());
    }
    let repeats = chunk.column_descr().max_rep_level() > 0;
    if chunk.num_values() < rows || (!repeats && chunk.num_values() > rows) {
        return Err(format!("column {} has {} values for {rows} rows", chunk.column_path(), chunk.num_values()).into());
    }
    Ok(())
}
