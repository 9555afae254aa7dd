//! What the engine scans: a text file's chunks, which are read ahead, and each chunk's batches.

use std::sync::Arc;

use tarn_types::{Batch, Error, Result, SqlState, Vector, Zone};
use tokio::sync::mpsc;

use super::bytes::Source;
use super::format::{Parser, Request, Target, in_file};
use super::{CHUNK_BYTES, Chunk, Origin, TextTable, Window};
use crate::table::ListedFile;

const CHUNKS_AHEAD: usize = 2;

/// A scan of some columns of one file.
struct FileScan {
    table: Arc<TextTable>,
    file: usize,
    columns: Vec<usize>,
    request: Arc<Request>,
}

/// The chunks of one file, in order. Dropping it stops the reading.
pub struct TextChunks {
    scan: Arc<FileScan>,
    chunks: mpsc::Receiver<Result<Chunk>>,
    has_ended: bool,
}

pub struct TextChunk {
    scan: Arc<FileScan>,
    chunk: Chunk,
}

/// The batches of one chunk.
pub struct TextRows {
    scan: Arc<FileScan>,
    parser: Box<dyn Parser>,
}

impl TextTable {
    /// About how many chunks a file has.
    pub fn chunk_count(&self, file: usize) -> usize {
        self.files[file].bytes.div_ceil(CHUNK_BYTES).max(1)
    }

    /// About the most memory that a file's [`TextChunks`] hold.
    pub fn memory_ahead(&self, file: usize) -> usize {
        let file = &self.files[file];
        Source::memory(&file.listed) + file.bytes.min((CHUNKS_AHEAD + 1) * CHUNK_BYTES)
    }

    /// Starts to read a file, for these of the table's columns.
    pub fn chunks(self: &Arc<Self>, file: usize, columns: &[usize], zone: &Zone) -> TextChunks {
        let targets = columns.iter().filter_map(|&at| match &self.origins[at] {
            Origin::Path(_) => None,
            Origin::Rows(column) => {
                let (source, is_declared) = (column.sources[file], column.is_declared);
                Some(Target { field: self.fields[at].clone(), source, is_declared })
            }
        });
        let (targets, in_rows): (Vec<_>, _) =
            (targets.collect(), self.origins.iter().filter(|it| matches!(it, Origin::Rows(_))));
        let wants_every_key = !self.is_fixed && targets.len() >= in_rows.count();
        let request = Arc::new(Request { targets, zone: zone.clone(), wants_every_key });
        let scan = Arc::new(FileScan { table: Arc::clone(self), file, columns: columns.to_vec(), request });
        let (sender, chunks) = mpsc::channel(CHUNKS_AHEAD);
        self.store.runtime().spawn(Arc::clone(&scan).read_ahead(sender));
        TextChunks { scan, chunks, has_ended: false }
    }
}

impl FileScan {
    fn listed(&self) -> &ListedFile {
        &self.table.files[self.file].listed
    }

    fn blame(&self, error: Error) -> Error {
        in_file(error, &self.listed().location())
    }

    /// Holds a thread only while there is room for a chunk, and not while a slow client keeps the scan waiting.
    async fn read_ahead(self: Arc<Self>, sender: mpsc::Sender<Result<Chunk>>) {
        let mut window = None;
        while let Ok(room) = sender.reserve().await {
            let scan = Arc::clone(&self);
            let Ok(read) = tokio::task::spawn_blocking(move || scan.read(window)).await else { return };
            match read {
                Ok((chunk, rest)) if !chunk.is_last => {
                    room.send(Ok(chunk));
                    window = Some(rest);
                }
                last => return room.send(last.map(|(chunk, _)| chunk).map_err(|error| self.blame(error))),
            }
        }
    }

    fn read(&self, window: Option<Window>) -> Result<(Chunk, Window)> {
        let (table, is_first) = (&self.table, window.is_none());
        let layout = &table.files[self.file].detected.layout;
        let open = || -> Result<Window> {
            let mut window = Window::open(&table.store, self.listed(), table.encoding, CHUNK_BYTES)?;
            window.skip(layout.start()).map(|()| window)
        };
        let mut window = window.map_or_else(open, Ok)?;
        let chunk = window.next_chunk(&|text| layout.cut(text))?.ok_or_else(interrupted)?;
        if is_first || chunk.is_last {
            self.check_unchanged()?;
        }
        Ok((chunk, window))
    }

    /// What was detected of one content says nothing of another.
    fn check_unchanged(&self) -> Result<()> {
        let then = self.listed();
        let now = self.table.store.head(&then.url)?.map(|now| ListedFile::new(then.url.clone(), String::new(), &now));
        if now.is_some_and(|now| (now.size, now.version) == (then.size, then.version)) {
            return Ok(());
        }
        Err(Error::new(SqlState::SERIALIZATION_FAILURE, "the file changed while it was being read")
            .hint("Run the statement again once the file is complete."))
    }
}

fn interrupted() -> Error {
    Error::internal("the reading of a file was interrupted")
}

impl TextChunks {
    /// Can be awaited on any executor.
    pub async fn next(&mut self) -> Result<Option<TextChunk>> {
        if self.has_ended {
            return Ok(None);
        }
        let received = self.chunks.recv().await;
        self.has_ended = !matches!(received, Some(Ok(Chunk { is_last: false, .. })));
        Ok(Some(TextChunk { scan: Arc::clone(&self.scan), chunk: received.ok_or_else(interrupted)?? }))
    }
}

impl TextChunk {
    pub fn bytes(&self) -> usize {
        self.chunk.buffer.capacity()
    }

    pub fn rows(self) -> Result<TextRows> {
        let Self { scan, chunk } = self;
        let layout = Arc::clone(&scan.table.files[scan.file].detected.layout);
        Ok(TextRows { parser: layout.parser(chunk, &scan.request).map_err(|error| scan.blame(error))?, scan })
    }
}

impl TextRows {
    /// The batch may be empty.
    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        let FileScan { table, file, columns, .. } = &*self.scan;
        let mut bad = Vec::new();
        let batch = self.parser.next(&mut bad).map_err(|error| self.scan.blame(error))?;
        for row in bad {
            let location = self.scan.listed().location();
            match &table.collector {
                Some(collect) => collect(&location, row)?,
                None => return Err(row.into_error(&location)),
            }
        }
        let Some(mut batch) = batch else { return Ok(None) };
        for (slot, &column) in columns.iter().enumerate() {
            if let Origin::Path(values) = &table.origins[column] {
                let physical = table.fields[column].ty.narrowest();
                batch.columns.insert(slot, Vector::constant(&values[*file], physical, batch.len));
            }
        }
        Ok(Some(batch))
    }
}
