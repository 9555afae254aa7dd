//! One exported file, from its first rows to its place in the store.

use std::sync::Arc;

use arrow::array::RecordBatch;
use bytes::Bytes;
use parquet::file::metadata::KeyValue;
use tarn_types::{Error, Result};
use url::Url;

use super::codec::Compressor;
use super::{Encoding, Output};
use crate::parquet::{TYPES_KEY, describe_types};
use crate::scan::Fetch;
use crate::store::Store;
use crate::write::encoder::failure;
use crate::write::groups::Groups;
use crate::write::upload::{Backlog, PART_BYTES, Upload};

/// If it is dropped unclosed, it never appears.
pub(super) struct File {
    body: Body,
    store: Arc<Store>,
    url: Url,
    backlog: Arc<Backlog>,
    upload: Option<Upload>,
    sent: usize,
}

enum Body {
    Parquet(Box<Groups>),
    Bytes(Box<Compressor>),
}

impl File {
    pub fn open(output: &Output, url: Url, sample: Option<&RecordBatch>) -> Result<Self> {
        let body = match &output.encoding {
            Encoding::Parquet(table) => {
                let empty = RecordBatch::new_empty(Arc::clone(&table.plan.file_schema));
                let mut groups = Groups::new(sample.unwrap_or(&empty), output.codec.for_pages(), super::BUFFER.bytes())
                    .map_err(failure)?;
                let types = describe_types(&table.plan.layout.schema.fields);
                groups.file.append_key_value_metadata(KeyValue::new(TYPES_KEY.to_owned(), types));
                Body::Parquet(groups.into())
            }
            Encoding::Rows(format) => {
                let mut bytes = Compressor::new(output.codec).map_err(not_compressed)?;
                bytes.write(&format.header).map_err(not_compressed)?;
                Body::Bytes(bytes.into())
            }
        };
        let (store, backlog) = (Arc::clone(&output.store), Arc::clone(&output.backlog));
        Ok(Self { body, store, url, backlog, upload: None, sent: 0 })
    }

    pub fn write_arrays(&mut self, rows: &RecordBatch) -> Result<()> {
        let Body::Parquet(groups) = &mut self.body else { return Err(failure("the file is of another format")) };
        groups.write(rows).map_err(failure)?;
        self.send_parts(PART_BYTES);
        Ok(())
    }

    pub fn write_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        let Body::Bytes(compressor) = &mut self.body else { return Err(failure("it was given bytes")) };
        compressor.write(bytes).map_err(not_compressed)?;
        self.send_parts(PART_BYTES);
        Ok(())
    }

    pub fn sent(&self) -> usize {
        self.sent
    }

    pub fn memory(&self) -> usize {
        match &self.body {
            Body::Parquet(groups) => groups.memory(),
            Body::Bytes(compressor) => compressor.memory(),
        }
    }

    /// What is encoded and not yet sent.
    fn buffer(&mut self) -> &mut Vec<u8> {
        match &mut self.body {
            Body::Parquet(groups) => groups.file.inner_mut(),
            Body::Bytes(compressor) => compressor.buffer(),
        }
    }

    /// Uploads parts for as long as `least` bytes are waiting.
    fn send_parts(&mut self, least: usize) {
        if self.buffer().len() < least {
            return;
        }
        let mut waiting = Bytes::from(std::mem::take(self.buffer()));
        let upload = self.upload.get_or_insert_with(|| Upload::start(&self.store, self.url.clone()));
        while waiting.len() >= least {
            let part = waiting.split_to(PART_BYTES.min(waiting.len()));
            self.sent += part.len();
            upload.send(self.backlog.track(part));
        }
        self.buffer().extend_from_slice(&waiting);
    }

    /// Completes once the file is durable.
    pub fn close(mut self) -> Result<Fetch<()>> {
        match &mut self.body {
            Body::Parquet(groups) => drop(groups.finish().map_err(failure)?),
            Body::Bytes(compressor) => compressor.finish().map_err(not_compressed)?,
        }
        if self.upload.is_some() {
            self.send_parts(1);
        }
        if let Some(upload) = self.upload {
            return Ok(upload.finish());
        }
        let bytes = Bytes::from(std::mem::take(self.buffer()));
        let (bytes, store, url) = (self.backlog.track(bytes), Arc::clone(&self.store), self.url);
        Ok(Fetch::spawn(self.store.runtime(), async move { store.put_whole(&url, bytes).await }))
    }
}

fn not_compressed(error: std::io::Error) -> Error {
    Error::internal(format!("could not compress a file: {error}"))
}
