//! Text files as a table.
//!
//! Each file's layout and columns are detected from its start when a statement is bound. A scan then takes its
//! bytes through decompression, decoding and cutting on tokio's blocking threads, and parses the chunks on the workers.

mod bytes;
mod columns;
mod csv;
mod encoding;
mod format;
mod json;
mod scan;
mod settings;
mod values;
mod window;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use encoding_rs::Encoding;
use tarn_types::{
    Batch, Bounds, ColumnStatistics, Declared, Error, Field, FileOptions, Result, SqlState, Statistics, Type, Value,
};

pub use self::bytes::Source as FileBytes;
pub(crate) use columns::position_of;
use columns::{Column, listed};
pub use format::{BadRow, Collector};
use format::{Detected, Format, Sampling, in_file};
pub use scan::{TextChunk, TextChunks, TextRows};
pub(crate) use settings::{Settings, parse_flag};
use window::{CHUNK_BYTES, Chunk, Window};

use crate::TableFormat;
use crate::delta::partition_value;
use crate::store::Store;
use crate::table::{ListedFile, Listing, PathColumn, PathOptions};

/// Detection reads a chunk of each file, or less of each if that would make more than this, down to a limit.
const SAMPLE_BYTES: usize = 64 << 20;
const SMALLEST_SAMPLE: usize = 64 << 10;
/// Enough to hide a bucket's latency.
const DETECTING_THREADS: usize = 16;

pub struct TextTable {
    store: Arc<Store>,
    encoding: Option<&'static Encoding>,
    fields: Vec<Field>,
    origins: Vec<Origin>,
    files: Vec<TextFile>,
    collector: Option<Collector>,
    /// Whether its columns are the declared ones, whatever else the files have.
    is_fixed: bool,
}

/// Where a column's values come from.
enum Origin {
    Rows(Column),
    /// One value for each file.
    Path(Vec<Value>),
}

struct TextFile {
    listed: ListedFile,
    detected: Detected,
    /// Estimates for all its text.
    bytes: usize,
    rows: f64,
}

impl TextTable {
    /// Blocks. With a `collector`, scans leave out bad rows rather than fail.
    pub(crate) fn detect(
        store: &Arc<Store>,
        format: TableFormat,
        listing: &Listing,
        (mut settings, paths): (Settings, &PathOptions),
        options: &FileOptions,
        collector: Option<Collector>,
    ) -> Result<Self> {
        let encoding = settings.parsed(&["encoding", "charset"], "the name of an encoding", encoding::named)?;
        let sample_size = |text: &str| text.parse().ok().or((text == "-1").then_some(u64::MAX));
        let rows = settings.parsed(&["sample_size"], "a number of rows, or -1 for all", sample_size)?.unwrap_or(0);
        let is_all_text = settings.flag(&["all_varchar"])? == Some(true);
        let is_all_text = settings.flag(&["inferSchema"])? == Some(false) || is_all_text;
        take_foreign(&mut settings)?;
        let format = with_settings(format, settings)?;
        // The folders' columns are not in the rows, so the other declared ones can go by position.
        let mut stored = options.clone();
        if options.declared != Declared::Types {
            let in_paths = paths.columns(listing, &[], &options.columns)?;
            stored.columns.retain(|field| in_paths.iter().all(|column| column.field.name != field.name));
        }
        let sampling = Sampling { rows, declared: &stored.columns, declares_all: options.declared != Declared::Types };
        let sample_bytes = (SAMPLE_BYTES / listing.files.len().max(1)).clamp(SMALLEST_SAMPLE, CHUNK_BYTES);
        let found = side_by_side(&listing.files, |file| {
            let detect = || {
                let mut window = Window::open(store, file, encoding, sample_bytes)?;
                let bytes = if window.has_ended() { window.text().len() } else { window.expected_bytes() };
                Ok((format.detect(&mut window, &sampling)?, bytes))
            };
            detect().map_err(|error| in_file(error, &file.location()))
        })?;
        let (found, sizes): (Vec<_>, Vec<_>) = found.into_iter().unzip();
        let found: Vec<_> = listing.files.iter().map(ListedFile::location).zip(found).collect();
        let mut columns = columns::unite(&found, &stored)?;
        columns.iter_mut().filter(|column| is_all_text && !column.is_declared).for_each(|column| column.ty = None);
        let files = listing.files.iter().zip(found).zip(sizes).map(|((listed, (_, detected)), bytes)| TextFile {
            listed: listed.clone(),
            rows: bytes as f64 / detected.row_bytes.max(1.0),
            bytes,
            detected,
        });
        let (store, files) = (Arc::clone(store), files.collect());
        let mut table = Self {
            store,
            encoding,
            fields: Vec::new(),
            origins: Vec::new(),
            files,
            collector,
            is_fixed: options.declared == Declared::Columns,
        };
        let names: Vec<&str> = columns.iter().map(|column| column.name.as_str()).collect();
        let in_paths = paths.columns(listing, &names, &options.columns)?;
        table.set_columns(columns, in_paths, options).map_err(|error| in_file(error, &listing.glob))?;
        Ok(table)
    }

    fn set_columns(&mut self, in_rows: Vec<Column>, in_paths: Vec<PathColumn>, options: &FileOptions) -> Result<()> {
        if in_rows.is_empty() && options.declared != Declared::Target {
            return Err(Error::new(SqlState::BAD_COPY_FILE_FORMAT, "cannot tell the columns of an empty file")
                .hint("Declare them, as in columns => 'id bigint, name text'."));
        }
        let field = |column: &Column| Field::new(&column.name, column.ty.clone().unwrap_or(Type::Text));
        let mut all: Vec<_> = in_rows.into_iter().map(|column| (field(&column), Origin::Rows(column))).collect();
        for PathColumn { field, texts } in in_paths {
            let values = texts.iter().map(|text| partition_value(&field, Some(text))).collect::<Result<_>>()?;
            all.push((field, Origin::Path(values)));
        }
        let names = all.iter().map(|(field, _)| field.name.as_str());
        let unknown = options.columns.iter().find(|field| position_of(names.clone(), &field.name).is_none());
        if let Some(Field { name, .. }) = unknown.filter(|_| options.declared == Declared::Types) {
            return Err(Error::new(SqlState::UNDEFINED_COLUMN, format!("column \"{name}\" does not exist"))
                .detail(format!("The columns are {}.", listed(names))));
        }
        if options.declared == Declared::Columns {
            let place = |field: &Field| options.columns.iter().position(|declared| declared.name == field.name);
            all.sort_by_key(|(field, _)| place(field).unwrap_or(usize::MAX));
        }
        (self.fields, self.origins) = all.into_iter().unzip();
        Ok(())
    }

    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    pub fn file_count(&self) -> usize {
        self.files.len()
    }

    /// The size of the files as they are stored.
    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.listed.size).sum()
    }

    pub(crate) fn has_column(&self, file: usize, column: usize) -> bool {
        !matches!(&self.origins[column], Origin::Rows(column) if column.sources[file].is_none())
    }

    /// What a file's path says of a column.
    pub fn file_bounds(&self, file: usize, column: usize) -> Bounds {
        match self.origins.get(column) {
            Some(Origin::Path(values)) => Bounds::exactly(&values[file]),
            _ => Bounds::UNKNOWN,
        }
    }

    /// How a column's values are spelled, and how the files that have it are laid out: each way, in a list.
    pub fn describe(&self, column: usize) -> [Option<String>; 2] {
        let Origin::Rows(column) = &self.origins[column] else { return [Some("from the path".to_owned()), None] };
        let (mut notes, mut layouts) = (Vec::new(), Vec::new());
        for (file, source) in self.files.iter().zip(&column.sources) {
            let Some(source) = *source else { continue };
            notes.extend(file.detected.columns[source].note.as_deref().filter(|note| !notes.contains(note)));
            layouts.extend(Some(file.detected.description.as_str()).filter(|layout| !layouts.contains(layout)));
        }
        [notes, layouts].map(|ways| (!ways.is_empty()).then(|| ways.join("; ")))
    }
}

impl Statistics for TextTable {
    fn rows(&self) -> f64 {
        self.files.iter().fold(0.0, |rows, file| rows + file.rows).ceil()
    }

    fn column(&self, _: usize) -> ColumnStatistics {
        ColumnStatistics::default()
    }

    fn sample(&self, _: &[usize]) -> Option<Batch> {
        None
    }
}

/// The format takes the options that are left.
fn with_settings(format: TableFormat, settings: Settings) -> Result<Box<dyn Format>> {
    Ok(if format == TableFormat::Json {
        Box::new(json::Json::new(settings)?)
    } else {
        Box::new(csv::Csv::new(settings)?)
    })
}

/// Takes the options with which other engines are told to do what Tarn always does.
fn take_foreign(settings: &mut Settings) -> Result<()> {
    const SET_ASIDE: &str = "COPY INTO can set bad rows aside.";
    let kinds = ["auto", "auto_detect", "none", "gzip", "zstd"];
    settings.require(&["compression", "codec"], &kinds, "Gzip and zstd are told by a file's first bytes.")?;
    settings.require(&["auto_detect"], &["true"], "What no option settles is always detected.")?;
    settings.require(&["ignore_errors"], &["false"], SET_ASIDE)?;
    settings.require(&["mode"], &["failfast"], SET_ASIDE)
}

/// The results of `job` for each of `files`, in order, or the error of the first that fails.
fn side_by_side<T: Send>(files: &[ListedFile], job: impl Fn(&ListedFile) -> Result<T> + Sync) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let work = || {
        let mut results = Vec::new();
        while let index = next.fetch_add(1, Ordering::Relaxed)
            && index < files.len()
        {
            results.push((index, job(&files[index]).inspect_err(|_| next.store(files.len(), Ordering::Relaxed))));
        }
        results
    };
    let mut results = std::thread::scope(|scope| {
        // The work of a thread that cannot start is left to the others.
        let start = |_| std::thread::Builder::new().spawn_scoped(scope, work).ok();
        let others: Vec<_> = (1..files.len().min(DETECTING_THREADS)).filter_map(start).collect();
        let mut results = work();
        for other in others {
            results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
