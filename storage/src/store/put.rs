//! Writes data files. Their names are never reused, so no write needs a condition.

use bytes::Bytes;
use futures::stream::FuturesUnordered;
use futures::{Stream, StreamExt};
use object_store::{MultipartUpload, ObjectStoreExt};
use tarn_types::Result;
use url::Url;

use super::Store;

/// What comes next in a file that is written in parts.
pub(crate) enum Piece {
    Part(Bytes),
    End,
}

impl Store {
    /// Completes once the file is durable.
    pub async fn put_whole(&self, file: &Url, bytes: Bytes) -> Result<()> {
        let path = self.path(file)?;
        let _permit = self.reads.acquire().await;
        self.objects.put(&path, bytes.into()).await.map(drop).map_err(|error| self.write_error(file, &error))
    }

    /// Sends parts as they come, several at once. If they stop short of [`Piece::End`], nothing is left behind.
    pub async fn put_in_parts(&self, file: &Url, pieces: impl Stream<Item = Piece> + Unpin) -> Result<()> {
        let fail = |error| self.write_error(file, &error);
        let mut upload = self.objects.put_multipart(&self.path(file)?).await.map_err(fail)?;
        let outcome = send(upload.as_mut(), pieces).await;
        if !matches!(outcome, Ok(true)) {
            let _ = upload.abort().await;
        }
        outcome.map(drop).map_err(fail)
    }
}

/// Returns whether the file was completed.
async fn send(
    upload: &mut dyn MultipartUpload,
    pieces: impl Stream<Item = Piece> + Unpin,
) -> object_store::Result<bool> {
    let (mut pieces, mut sending) = (pieces.fuse(), FuturesUnordered::new());
    loop {
        tokio::select! {
            Some(sent) = sending.next() => sent?,
            piece = pieces.next() => match piece {
                Some(Piece::Part(bytes)) => sending.push(upload.put_part(bytes.into())),
                Some(Piece::End) => break,
                None => return Ok(false),
            },
        }
    }
    while let Some(sent) = sending.next().await {
        sent?;
    }
    upload.complete().await.map(|_| true)
}
