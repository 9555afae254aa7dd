//! Finds the store that a location is in, which need not be the lake's.

use std::path::{Component, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tarn_types::{Error, Result, SqlState};
use url::{Position, Url};

use super::{Store, Variables, local_path, subfolder};

/// The lake's store, and the others that have been named since.
pub(crate) struct Stores {
    pub lake: Arc<Store>,
    others: Mutex<FxHashMap<String, Arc<Store>>>,
    variables: Variables,
    instance_credentials: bool,
}

impl Stores {
    pub fn new(lake: Store, variables: &Variables, instance_credentials: bool) -> Self {
        Self { lake: Arc::new(lake), others: Mutex::default(), variables: variables.clone(), instance_credentials }
    }

    /// The folder that a path or URL names, in the one spelling that tells tables apart. A relative path is in the lake.
    pub fn folder(&self, location: &str) -> Result<Url> {
        let invalid = |why: &str| Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("invalid location: {why}"));
        let mut url = if location.contains("://") || location.starts_with("file:") {
            Url::parse(location).map_err(|error| invalid(&error.to_string()))?
        } else if location.starts_with('/') {
            Url::from_directory_path(location).map_err(|()| invalid("it is not a path"))?
        } else if location.is_empty() || location.split('/').any(|name| name == "..") {
            return Err(invalid("it is empty, or a relative path with \"..\""));
        } else {
            let names = location.split('/').filter(|name| !name.is_empty());
            names.fold(self.lake.root().clone(), |folder, name| subfolder(&folder, name))
        };
        if url.password().is_some() || url.query().is_some() || url.fragment().is_some() {
            return Err(invalid("it has a password, a query or a fragment"));
        }
        if let Some(path) = local_path(&url) {
            return Url::from_directory_path(without_dots(&path)).map_err(|()| invalid("it is not a path"));
        }
        url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
        Ok(url)
    }

    pub fn of(&self, url: &Url) -> Result<Arc<Store>> {
        let site = &url[..Position::BeforePath];
        if site == &self.lake.root()[..Position::BeforePath] {
            return Ok(Arc::clone(&self.lake));
        }
        let mut others = self.others.lock();
        if let Some(store) = others.get(site) {
            return Ok(Arc::clone(store));
        }
        let runtime = self.lake.runtime().clone();
        let store = Arc::new(Store::open(&format!("{site}/"), &self.variables, self.instance_credentials, runtime)?);
        others.insert(site.to_owned(), Arc::clone(&store));
        Ok(store)
    }
}

fn without_dots(path: &std::path::Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(plain.pop()),
            _ => plain.push(component),
        }
    }
    plain
}
