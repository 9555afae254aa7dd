//! CONVERT TO DELTA. The log is committed first and at once, so a conversion that stops there can be run again.

use std::sync::Arc;

use tarn_types::{Error, Field, Privileges, Result, SqlState};
use uuid::Uuid;

use super::discovery::folder_location;
use super::lookup::Entry;
use super::object::{Body, Oid, TableFormat};
use super::transaction::Transaction;
use crate::Snapshot;
use crate::table::split_glob;

impl Transaction {
    /// The location of a table of Parquet files, or `None` for a Delta table.
    pub fn parquet_location(&self, table: &Entry) -> Result<Option<String>> {
        match self.object(table.oid).map(|object| &object.body) {
            None | Some(Body::Table { format: TableFormat::Delta, .. }) => Ok(None),
            Some(Body::Table { format: TableFormat::Parquet, location, options, .. }) => match options.is_empty() {
                true => Ok(Some(self.lake.absolute(location))),
                false => Err(Error::unsupported("converting a table that has OPTIONS")),
            },
            Some(_) => {
                let message = format!("\"{}\" is not a table of Parquet files", table.name);
                Err(Error::new(SqlState::WRONG_OBJECT_TYPE, message))
            }
        }
    }

    /// The Delta table that the folder would become, or the one that it is, which has no changes.
    pub fn plan_conversion(
        &mut self,
        location: &str,
        partition_by: Option<&[Field]>,
        with_statistics: bool,
    ) -> Result<Arc<Snapshot>> {
        self.refresh()?;
        self.require_location(location, Privileges::READ_FILES)?;
        self.require_location(location, Privileges::WRITE_FILES)?;
        let refuse =
            |why: &str| Error::new(SqlState::WRONG_OBJECT_TYPE, format!("cannot convert \"{location}\": {why}"));
        if !split_glob(location).1.is_empty() {
            return Err(refuse("it is a glob, and a Delta table is a whole folder"));
        }
        let root = self.lake.tables.stores.folder(location)?;
        let converted = || self.lake.at(&folder_location(&root), std::time::Duration::ZERO);
        if let Some(table) = converted()? {
            return Ok(table);
        }
        let plan = || {
            self.check_outside_tables(&root)?;
            let listing = self.lake.list(location)?;
            if listing.files.iter().any(|file| !file.url.path().starts_with(root.path())) {
                return Err(refuse("it is a file, and a Delta table is a whole folder"));
            }
            let everything = self.lake.tables.stores.of(&root)?.files_under(&root)?;
            if everything
                .iter()
                .any(|file| file.location.parts().any(|it| ["_delta_log", "_tarn"].contains(&it.as_ref())))
            {
                return Err(refuse("it holds a Delta log or a catalog"));
            }
            self.lake.convert(&listing, partition_by, with_statistics)
        };
        // Another may have converted it meanwhile.
        plan().or_else(|error| converted()?.ok_or(error))
    }

    /// Commits what [`Self::plan_conversion`] gave. The `table` of its Parquet files becomes a Delta table.
    pub fn finish_conversion(&mut self, snapshot: &Arc<Snapshot>, table: Option<Oid>) -> Result<()> {
        self.lake.commit(snapshot, Uuid::new_v4())?;
        let folder = self.lake.relative(snapshot.location()).to_owned();
        if let Some(table) = table {
            self.update(table, |object| {
                if let Body::Table { format, location, .. } = &mut object.body {
                    (*format, *location) = (TableFormat::Delta, folder);
                }
            });
        }
        Ok(())
    }
}
