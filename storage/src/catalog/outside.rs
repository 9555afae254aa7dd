//! Statements that write files at a path of the user's choosing, which must harm no table and no catalog.

use std::path::Path;

use tarn_types::{Error, Privileges, Result, SqlState};
use url::Url;

use super::discovery::folder_location;
use super::folders::is_managed;
use super::transaction::Transaction;
use crate::delta::LogState;
use crate::store::{local_path, show};
use crate::{Export, ExportPlan};

impl Transaction {
    /// Starts to write the files of a COPY TO, if the role may write there.
    pub fn export(&mut self, plan: ExportPlan) -> Result<Export> {
        self.refresh()?;
        self.require_location(&plan.location, Privileges::WRITE_FILES)?;
        let target = self.lake.tables.stores.folder(&plan.location)?;
        self.check_outside_tables(&target)?;
        let name = folder_location(&target);
        // A file is replaced by a rename, which would do away with a device or a pipe.
        let is_misfit = |found: std::fs::Metadata| if plan.is_folder { !found.is_dir() } else { !found.is_file() };
        if local_path(&target).is_some() && Path::new(&name).metadata().is_ok_and(is_misfit) {
            let kind = if plan.is_folder { "folder" } else { "regular file" };
            return Err(Error::new(SqlState::WRONG_OBJECT_TYPE, format!("\"{name}\" is not a {kind}"))
                .hint("A path means a folder if it ends with a slash, or with PARTITION_BY."));
        }
        if plan.is_folder && !plan.appends && !self.lake.tables.stores.of(&target)?.files_under(&target)?.is_empty() {
            return Err(Error::new(SqlState::DUPLICATE_FILE, format!("folder \"{name}\" is not empty"))
                .hint("Choose another, or use the option APPEND to add files to it."));
        }
        Export::new(&self.lake, target, plan)
    }

    /// Refuses a place that is, or lies in, a Delta table or a catalog, by whatever links it is reached.
    pub(super) fn check_outside_tables(&self, target: &Url) -> Result<()> {
        let store = self.lake.tables.stores.of(target)?;
        let real = local_path(target).and_then(|path| path.ancestors().filter_map(|it| it.canonicalize().ok()).next());
        let link_owner = local_path(target).and_then(|path| path.parent()?.canonicalize().ok());
        let real = [real, link_owner].into_iter().flatten().filter_map(|path| Url::from_directory_path(path).ok());
        let parent = |folder: &Url| folder.join("..").ok().filter(|parent| parent != folder);
        for folder in real.chain([target.clone()]).flat_map(|url| std::iter::successors(Some(url), parent)) {
            let name = folder.path().trim_end_matches('/').rsplit('/').next().unwrap_or_default();
            let name = percent_encoding::percent_decode_str(name).decode_utf8_lossy();
            let has_log = || match LogState::probe(&store, &folder, None) {
                // Credentials for a prefix need not allow a look above it.
                Err(error) if error.state == SqlState::INSUFFICIENT_PRIVILEGE => Ok(false),
                state => state.map(|state| !matches!(state, LogState::Absent)),
            };
            let what = if name == "_tarn" {
                "a lake's catalog"
            } else if name == "_delta_log" || is_managed(&name, &self.catalog) || has_log()? {
                "a Delta table"
            } else {
                continue;
            };
            let message = format!("cannot write to \"{}\", which is inside {what}", folder_location(target));
            return Err(Error::new(SqlState::INSUFFICIENT_PRIVILEGE, message)
                .detail(format!("Its folder is \"{}\".", show(&folder))));
        }
        Ok(())
    }
}
