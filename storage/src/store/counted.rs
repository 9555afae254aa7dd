//! Counts the requests and bytes that pass to a store, delta_kernel's too.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore, PutMultipartOptions,
    PutOptions, PutPayload, PutResult, Result, UploadPart,
};

use crate::COUNTERS;

#[derive(Debug)]
pub(super) struct Counted<T>(pub T);

impl<T> Counted<T> {
    fn request(&self, bytes_written: usize) -> &T {
        count_request(bytes_written);
        &self.0
    }
}

fn count_request(bytes_written: usize) {
    COUNTERS.store_requests.fetch_add(1, Relaxed);
    COUNTERS.store_bytes_written.fetch_add(bytes_written as u64, Relaxed);
}

impl<T: fmt::Display> fmt::Display for Counted<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[async_trait]
impl ObjectStore for Counted<Arc<dyn ObjectStore>> {
    async fn put_opts(&self, path: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        self.request(payload.content_length()).put_opts(path, payload, options).await
    }

    async fn put_multipart_opts(&self, path: &Path, options: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        Ok(Box::new(Counted(self.request(0).put_multipart_opts(path, options).await?)))
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        let has_body = !options.head;
        let reply = self.request(0).get_opts(path, options).await?;
        COUNTERS.store_bytes_read.fetch_add(if has_body { reply.range.end - reply.range.start } else { 0 }, Relaxed);
        Ok(reply)
    }

    async fn get_ranges(&self, path: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let parts = self.request(0).get_ranges(path, ranges).await?;
        COUNTERS.store_bytes_read.fetch_add(parts.iter().map(|part| part.len() as u64).sum(), Relaxed);
        Ok(parts)
    }

    fn delete_stream(&self, paths: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        self.request(0).delete_stream(paths)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.request(0).list(prefix)
    }

    fn list_with_offset(&self, prefix: Option<&Path>, offset: &Path) -> BoxStream<'static, Result<ObjectMeta>> {
        self.request(0).list_with_offset(prefix, offset)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.request(0).list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.request(0).copy_opts(from, to, options).await
    }
}

#[async_trait]
impl MultipartUpload for Counted<Box<dyn MultipartUpload>> {
    fn put_part(&mut self, payload: PutPayload) -> UploadPart {
        count_request(payload.content_length());
        self.0.put_part(payload)
    }

    async fn complete(&mut self) -> Result<PutResult> {
        count_request(0);
        self.0.complete().await
    }

    async fn abort(&mut self) -> Result<()> {
        count_request(0);
        self.0.abort().await
    }
}
