//! What COPY INTO asks of a table: which files it has loaded, and a place for the rows that it sets aside.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tarn_types::{ColumnDefinition, Error, Field, FileOptions, Result, SqlState, TableDefinition, Type};
use url::{Position, Url};
use uuid::Uuid;

use super::marks::{LOADED, Marks, REJECTED};
use super::pending::Effect;
use super::{ListedFile, Listing};
use crate::delta::now_millis;
use crate::scan::key_of;
use crate::store::{Claim, local_path, show, subfolder};
use crate::{Export, ExportFormat, ExportPlan, Lake, Snapshot, TableFormat};

/// Other engines' VACUUM passes over a folder whose name begins with an underscore.
pub(super) const REJECTED_FOLDER: &str = "_tarn_rejected";

/// A file that might be loaded.
#[derive(Clone)]
pub struct Candidate {
    id: String,
    /// In milliseconds.
    modified: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LoadState {
    New,
    Loaded,
    /// It was loaded, and has been written to since.
    Modified,
}

/// A file of rows that were set aside. It is deleted unless a commit comes to name it.
pub struct RejectedFile {
    path: String,
    claim: Arc<Claim>,
}

/// The columns of the rows that are set aside.
pub fn rejected_fields() -> Vec<Field> {
    use Type::{Int8, Text, TimestampTz};
    let columns = [
        ("loaded_at", TimestampTz),
        ("file", Text),
        ("line", Int8),
        ("column_name", Text),
        ("value", Text),
        ("error", Text),
        ("content", Text),
    ];
    columns.map(|(name, ty)| Field::new(name, ty)).into()
}

impl Lake {
    /// Every spelling of a file gives the same id: links are followed, and a file in the lake moves with it.
    pub(crate) fn candidate(&self, file: &ListedFile) -> Candidate {
        let spell = |url: &Url| match local_path(url) {
            Some(path) => path.canonicalize().unwrap_or(path).display().to_string(),
            None => {
                let scheme = match url.scheme() {
                    "s3a" => "s3",
                    "azure" | "abfs" | "abfss" => "az",
                    other => other,
                };
                let path = percent_encoding::percent_decode_str(url.path()).decode_utf8_lossy();
                format!("{scheme}{}{}", &url[Position::AfterScheme..Position::BeforePath], path.trim_end_matches('/'))
            }
        };
        let (modified, file, lake) = (file.modified, spell(&file.url), spell(self.store.root()));
        let location = file.strip_prefix(&lake).and_then(|rest| rest.strip_prefix('/')).unwrap_or(&file);
        Candidate { id: format!("{LOADED}{location}"), modified }
    }

    /// Starts a file for rows of [`rejected_fields`] in a table's folder.
    pub fn start_rejected(&self, table: &Snapshot) -> Result<(Export, RejectedFile)> {
        table.table.check_log("setting rows aside")?;
        let path = format!("{REJECTED_FOLDER}/{}-{}.parquet", now_millis(), Uuid::new_v4());
        let url = table.layout.url(&path)?;
        let plan = ExportPlan {
            location: show(&url),
            is_folder: false,
            appends: false,
            keys: Vec::new(),
            format: ExportFormat::Parquet(rejected_fields()),
            compression: None,
        };
        let claim = table.table.store.claim(&url);
        Ok((Export::new(self, url, plan)?, RejectedFile { path, claim }))
    }

    /// The rows that are set aside for a table. Blocks.
    pub(crate) fn rejected_rows(&self, table: &Snapshot) -> Result<Arc<Snapshot>> {
        let (store, wanted) = (&table.table.store, table.rejected_files(i128::MAX)?);
        if wanted.is_empty() {
            let columns = rejected_fields().into_iter().map(|it| ColumnDefinition::new(it.name, it.ty)).collect();
            return self.draft(None, &TableDefinition { columns, ..TableDefinition::default() });
        }
        let root = subfolder(&table.table.root, REJECTED_FOLDER);
        let found = store.files_under(&root)?;
        let found: FxHashMap<_, _> = found.iter().map(|object| (&object.location, object)).collect();
        let listed = |url: Url| match found.get(&store.path(&url)?) {
            Some(object) => Ok(ListedFile::new(url, String::new(), object)),
            None => Err(Error::new(SqlState::UNDEFINED_FILE, format!("file \"{}\" does not exist", show(&url)))),
        };
        let files = wanted.into_iter().map(listed).collect::<Result<_>>()?;
        self.plain(TableFormat::Parquet, &Listing { glob: show(&root), root, files }, &FileOptions::default(), None)
    }
}

impl Snapshot {
    /// A number for each of a table's plain files, which is the same for those that are alike: Parquet files in all
    /// their columns and types, and text files in which of `columns` they have. Blocks.
    pub fn file_kinds(&self, columns: &[usize]) -> Result<Vec<u128>> {
        if let Some(text) = &self.reader.text {
            let kind = |file| key_of(Vec::from_iter(columns.iter().map(|&column| text.has_column(file, column))));
            return Ok((0..text.file_count()).map(kind).collect());
        }
        self.reader.footers()?.iter().map(|footer| footer.columns().map(key_of)).collect()
    }

    /// Of several names for one file, only the first is new. Blocks.
    pub fn load_states(&self, files: &[Candidate]) -> Result<Vec<LoadState>> {
        let (marks, mut seen) = (self.marks()?, FxHashSet::default());
        marks.check_format()?;
        let state = |Candidate { id, modified }: &Candidate| match marks.time(id) {
            Some(loaded) if *modified > loaded => LoadState::Modified,
            None if seen.insert(id.clone()) => LoadState::New,
            _ => LoadState::Loaded,
        };
        Ok(files.iter().map(state).collect())
    }

    /// Records that `files` have been loaded. The commit then conflicts with any other that records one of them. Blocks.
    pub fn record_load(self: &Arc<Self>, files: &[Candidate], rejected: Option<RejectedFile>) -> Result<Arc<Self>> {
        let now = now_millis();
        // The store's clock may be ahead of this one.
        let loaded = files.iter().map(|file| (file.id.clone(), now.max(file.modified)));
        let marks =
            self.marks()?.setting(loaded.chain(rejected.iter().map(|it| (format!("{REJECTED}{}", it.path), now))));
        let claims = rejected.into_iter().map(|file| file.claim).collect();
        self.derive(self.contents(), Effect { marks, claims, ..Effect::of("COPY INTO") })
    }

    /// Lets every file be loaded again, and drops the rows that were set aside. Blocks.
    pub fn forget_loads(self: &Arc<Self>) -> Result<Arc<Self>> {
        let marks = self.marks()?.becoming(&Marks::default());
        if marks.is_empty() {
            return Ok(Arc::clone(self));
        }
        self.derive(self.contents(), Effect { marks, ..Effect::of("TRUNCATE") })
    }

    /// The files of rows that are set aside, or were until after `since`, oldest first. Blocks.
    pub(crate) fn rejected_files(&self, since: i128) -> Result<Vec<Url>> {
        let marks = self.marks()?;
        // Whoever can write the log must not thereby reach other files.
        let is_inside = |path: &str| {
            let name = path.strip_prefix(REJECTED_FOLDER).and_then(|rest| rest.strip_prefix('/'));
            name.is_some_and(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c)))
        };
        let kept = marks.with_prefix(REJECTED).filter(|&(_, version)| version > 0 || -i128::from(version) > since);
        kept.filter(|(path, _)| is_inside(path)).map(|(path, _)| self.layout.url(path)).collect()
    }
}
