//! Narrows a listing to the files that COPY INTO names.

use glob::{MatchOptions, Pattern};
use rustc_hash::FxHashSet;
use tarn_types::{Error, Result, SqlState};

use super::Listing;
use crate::store::local_path;

/// How many globs the braces in one may stand for.
const MOST_ALTERNATIVES: usize = 1000;
const LONGEST_GLOB: usize = 4096;

impl Listing {
    /// A folder with no file may be an inbox, but one that is absent is a mistake. A bucket cannot tell them apart.
    pub fn check_exists(&self) -> Result<()> {
        let is_absent = self.files.is_empty() && local_path(&self.root).is_some_and(|root| !root.exists());
        if is_absent { Err(missing(&self.glob)) } else { Ok(()) }
    }

    /// The same folder, with none of its files.
    pub fn emptied(&self) -> Self {
        Self { glob: self.glob.clone(), root: self.root.clone(), files: Vec::new() }
    }

    /// Each name is a path within the folder, and must be there.
    pub fn keep_named(&mut self, names: &[String]) -> Result<()> {
        let mut wanted: FxHashSet<&str> = names.iter().map(|name| name.trim_start_matches("./")).collect();
        self.files.retain(|file| wanted.remove(file.name.as_str()));
        let absent = wanted.into_iter().min();
        absent.map_or(Ok(()), |name| Err(missing(&format!("{}/{name}", self.glob.trim_end_matches('/')))))
    }

    /// The glob is for paths within the folder. It may have `{a,b}` and `[^a]`, as in Databricks.
    pub fn keep_matching(&mut self, glob: &str) -> Result<()> {
        let invalid = |why: &str| Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("invalid glob: {why}"));
        if glob.len() > LONGEST_GLOB {
            return Err(invalid("it is too long"));
        }
        let (mut pending, mut patterns) = (vec![glob.replace("[^", "[!")], Vec::new());
        while let Some(glob) = pending.pop() {
            let Some((before, after)) = glob.split_once('}') else {
                let pattern = (!glob.contains('{')).then(|| Pattern::new(&glob).map_err(|error| invalid(error.msg)));
                patterns.push(pattern.ok_or_else(|| invalid("a brace is not closed"))??);
                continue;
            };
            let (before, inside) = before.rsplit_once('{').ok_or_else(|| invalid("a brace is not opened"))?;
            for choice in inside.split(',') {
                if pending.len() + patterns.len() >= MOST_ALTERNATIVES {
                    return Err(invalid("it has too many alternatives"));
                }
                pending.push(format!("{before}{choice}{after}"));
            }
        }
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        self.files.retain(|file| patterns.iter().any(|pattern| pattern.matches_with(&file.name, options)));
        Ok(())
    }
}

fn missing(path: &str) -> Error {
    Error::new(SqlState::UNDEFINED_FILE, format!("file or folder \"{path}\" does not exist"))
}
