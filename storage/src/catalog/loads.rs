//! What the statements that load files ask of a transaction.

use tarn_types::{Error, Privileges, Result, SqlState};

use super::lookup::TableHandle;
use super::object::Oid;
use super::transaction::Transaction;
use crate::table::split_glob;
use crate::{Candidate, FileBytes, ListedFile};

impl Transaction {
    /// The file as a table's record of loads knows it.
    pub fn candidate(&self, file: &ListedFile) -> Candidate {
        self.lake.candidate(file)
    }

    /// The rows that COPY INTO has set aside. They may show more of a file than the table does, so they are only for a
    /// `role` that may both load the table and read it.
    pub fn rejected_rows(&self, role: Oid, table: &TableHandle) -> Result<TableHandle> {
        self.require(role, table.oid, Privileges::SELECT)?;
        self.require(role, table.oid, Privileges::INSERT)?;
        let snapshot = self.lake.rejected_rows(&table.snapshot)?;
        Ok(TableHandle { oid: 0, schema: String::new(), name: "rejected_rows".to_owned(), snapshot })
    }

    /// Opens one file, if this transaction's role may read it.
    pub fn open_file(&mut self, location: &str) -> Result<FileBytes> {
        let listing = self.list_files(location)?;
        let is_one =
            |file: &ListedFile| split_glob(location).1.is_empty() && !file.url.path().starts_with(listing.root.path());
        match &listing.files[..] {
            [] => Err(Error::new(SqlState::UNDEFINED_FILE, format!("file \"{location}\" does not exist"))),
            [file] if is_one(file) => FileBytes::open(&self.lake.tables.stores.of(&file.url)?, file),
            _ => Err(Error::new(SqlState::WRONG_OBJECT_TYPE, format!("\"{location}\" is a folder or a glob"))
                .hint("COPY INTO loads many files.")),
        }
    }
}
