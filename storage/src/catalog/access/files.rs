//! Which paths and URLs a role may reach.

use std::path::{Path, PathBuf};

use glob::Pattern;
use object_store::path::Path as StorePath;
use tarn_types::{Error, Privileges, Result};
use url::{Position, Url};

use super::{Class, SUPERUSER, denied};
use crate::catalog::object::{Body, Object, Oid, Origin, TableFormat};
use crate::catalog::{TableHandle, Transaction};
use crate::store::{local_names, local_path};
use crate::table::split_glob;

/// The prefixes on which a role has some privilege, each as [`real_path`] gives it.
struct Reach(Vec<PathBuf>);

impl Transaction {
    /// Refuses unless this transaction's role may use the file or folder at `location`, and all that is in it.
    pub fn require_location(&mut self, location: &str, needed: Privileges) -> Result<()> {
        self.refresh_for(self.role())?;
        self.require_files(self.role(), TableFormat::Delta, location, needed)
    }

    /// Nothing in the catalog limits `tarn`, so it need not wait for the latest.
    pub(in crate::catalog) fn refresh_for(&mut self, role: Oid) -> Result<()> {
        if role == SUPERUSER { Ok(()) } else { self.refresh() }
    }

    /// Comes before anything at `location` is opened, so that no error tells what is there.
    pub(in crate::catalog) fn require_files(
        &self,
        role: Oid,
        format: TableFormat,
        location: &str,
        needed: Privileges,
    ) -> Result<()> {
        let Some(reach) = self.reach(role, needed) else { return Ok(()) };
        let (folder, pattern) = if format == TableFormat::Delta { (location, "") } else { split_glob(location) };
        let folder = self.lake.tables.stores.folder(folder)?;
        let Some(real) = real_path(&folder).filter(|real| reach.covers(real)) else {
            return Err(out_of_reach(location, needed));
        };
        let levels = pattern.split('/').take_while(|level| !level.is_empty() && *level != "**");
        let levels: Vec<_> = levels.map_while(|level| Pattern::new(level).ok()).collect();
        if local_path(&folder).is_some() && !reach.covers_links(&real, &levels, &mut Vec::new())? {
            return Err(out_of_reach(location, needed).detail("A symbolic link there leads out of what is granted."));
        }
        Ok(())
    }

    /// A table that was made under a grant of its location works only while its owner has that grant.
    pub(in crate::catalog) fn require_owners_files(&self, table: Oid, needed: Privileges) -> Result<()> {
        match self.object(table) {
            Some(Object { owner, body: Body::Table { origin: Origin::Granted, format, location, .. }, .. }) => {
                self.require_files(*owner, *format, &self.lake.absolute(location), needed)
            }
            _ => Ok(()),
        }
    }

    /// The right to a table is no right to the files elsewhere that its log may name.
    pub fn require_outside_files(&self, role: Oid, table: &TableHandle) -> Result<()> {
        if self.roles().is_superuser(role) {
            return Ok(());
        }
        let outside = table.snapshot.outside_files()?;
        let Some(reach) = outside.first().and_then(|_| self.reach(role, Privileges::READ_FILES)) else { return Ok(()) };
        if outside.iter().all(|file| real_path(file).is_some_and(|real| reach.covers(&real))) {
            return Ok(());
        }
        Err(denied(format!("permission denied for table {}", table.name))
            .detail("Its log names files outside its folder.")
            .hint("Reading them takes GRANT READ FILES ON LOCATION."))
    }

    /// The prefixes that have grants, as a statement would name them.
    pub fn locations(&self) -> impl Iterator<Item = (Oid, String)> {
        self.catalog.objects().filter_map(|object| match &object.body {
            Body::Location { location } => Some((object.oid, self.lake.absolute(location))),
            _ => None,
        })
    }

    /// `None` for a superuser, who reaches everything.
    fn reach(&self, role: Oid, needed: Privileges) -> Option<Reach> {
        let roles = self.roles();
        let is_granted = |oid| {
            self.catalog.get(oid).is_some_and(|it| roles.privileges(role, &it.rights(Class::Location)).contains(needed))
        };
        (!roles.is_superuser(role)).then(|| {
            let granted = self.locations().filter(|(oid, _)| is_granted(*oid));
            Reach(granted.filter_map(|(_, prefix)| real_path(&self.lake.tables.stores.folder(&prefix).ok()?)).collect())
        })
    }
}

impl Reach {
    /// No grant reaches a catalog, which holds the grants and the password verifiers.
    fn covers(&self, path: &Path) -> bool {
        self.0.iter().any(|prefix| path.starts_with(prefix)) && path.iter().all(|name| name != "_tarn")
    }

    /// Whether the links under a local folder stay within reach. Its first levels count only where they match `levels`.
    fn covers_links(&self, folder: &Path, levels: &[Pattern], followed: &mut Vec<(PathBuf, usize)>) -> Result<bool> {
        let deeper = levels.get(1..).unwrap_or_default();
        for name in local_names(folder)?.iter().filter(|name| levels.first().is_none_or(|level| level.matches(name))) {
            let mut path = folder.join(name);
            if path.is_symlink() {
                let Some(target) = path.canonicalize().ok().filter(|target| self.covers(target)) else {
                    return Ok(false);
                };
                let visit = (target.clone(), deeper.len());
                if followed.contains(&visit) {
                    continue;
                }
                followed.push(visit);
                path = target;
            }
            if path.is_dir() && !self.covers_links(&path, deeper, followed)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Where a URL leads, with no link or escape left in it. For a bucket, the path is relative and starts with the store.
fn real_path(url: &Url) -> Option<PathBuf> {
    let names = StorePath::from_url_path(url.path()).ok()?;
    let Some(local) = local_path(url) else {
        return Some(Path::new(&url[..Position::BeforePath]).join(names.as_ref()));
    };
    // Without its final slash, the name of a link that leads nowhere is still found.
    let local: PathBuf = local.components().collect();
    let existing = local.ancestors().find(|path| path.symlink_metadata().is_ok())?;
    Some(existing.canonicalize().ok()?.components().chain(local.strip_prefix(existing).ok()?.components()).collect())
}

fn out_of_reach(location: &str, needed: Privileges) -> Error {
    denied(format!("permission denied for location \"{location}\""))
        .hint(format!("It takes a superuser, or GRANT {needed} ON LOCATION."))
}
