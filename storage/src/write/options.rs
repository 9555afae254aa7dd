//! The table properties that shape data files. One that is malformed is taken as unset.

use std::collections::BTreeMap;

use crate::delta::Properties;

const DEFAULT_TARGET_SIZE: usize = 128 << 20;
const DEFAULT_INDEXED_COLUMNS: usize = 32;

pub(super) struct Options {
    pub target_size: usize,
    pub optimizes_writes: bool,
    pub indexed: Indexed,
}

/// Which columns have statistics in the log. Each field of a struct counts as a column.
#[derive(Debug, PartialEq)]
pub(crate) enum Indexed {
    First(usize),
    /// Paths of lowercase names. A struct's path stands for all its fields.
    Named(Vec<Vec<String>>),
}

impl Options {
    pub fn of(properties: &BTreeMap<String, String>) -> Self {
        Self {
            target_size: Properties(properties).target_file_size().unwrap_or(DEFAULT_TARGET_SIZE),
            optimizes_writes: Properties(properties).wants_optimized_writes(),
            indexed: Indexed::of(properties),
        }
    }
}

impl Indexed {
    pub const COUNT: &str = "delta.dataSkippingNumIndexedCols";
    pub const NAMED: &str = "delta.dataSkippingStatsColumns";

    pub fn of(properties: &BTreeMap<String, String>) -> Self {
        let get = |name: &str| properties.get(name).map(|value| value.trim());
        let count = get(Self::COUNT).and_then(|count| count.parse::<i64>().ok());
        let count = count.map_or(DEFAULT_INDEXED_COLUMNS, |count| count.try_into().unwrap_or(usize::MAX));
        get(Self::NAMED).map_or(Self::First(count), |list| Self::Named(column_paths(list)))
    }

    /// Whether the column at `path`, which has `before` others before it, is one of them.
    pub fn includes(&self, path: &[&str], before: usize) -> bool {
        match self {
            Self::First(count) => before < *count,
            Self::Named(paths) => paths.iter().any(|named| {
                named.len() <= path.len() && named.iter().zip(path).all(|(named, own)| *named == own.to_lowercase())
            }),
        }
    }
}

/// Reads ``a, b.c, `d, e` ``.
fn column_paths(list: &str) -> Vec<Vec<String>> {
    let (mut paths, mut path, mut name) = (Vec::new(), Vec::new(), String::new());
    let mut is_quoted = false;
    let mut characters = list.chars().chain([',']).peekable();
    while let Some(c) = characters.next() {
        match c {
            '`' if is_quoted && characters.next_if_eq(&'`').is_some() => name.push(c),
            '`' => is_quoted = !is_quoted,
            '.' | ',' if !is_quoted => {
                path.push(std::mem::take(&mut name).to_lowercase());
                if c == ',' {
                    paths.push(std::mem::take(&mut path));
                }
            }
            _ if is_quoted || !c.is_whitespace() => name.push(c),
            _ => {}
        }
    }
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_a_unit() {
        let sizes = ["4096", "100mb", "2 G", "0", "many", "1xb"]
            .map(|size| Properties(&[("delta.targetFileSize".into(), size.into())].into()).target_file_size());
        assert_eq!(sizes, [Some(4096), Some(100 << 20), Some(2 << 30), None, None, None]);
    }

    #[test]
    fn named_columns_may_be_quoted_or_nested() {
        let indexed = Indexed::Named(column_paths("Id, point.x, `a, ``b`, whole"));
        for path in [&["id"][..], &["Point", "X"], &["a, `b"], &["whole", "part"]] {
            assert!(indexed.includes(path, 99), "{path:?}");
        }
        assert!(!indexed.includes(&["point", "y"], 0));
    }
}
