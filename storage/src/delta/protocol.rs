//! A table's protocol: the features that its readers and writers must know.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// The features that a writer version below 7 implies, each with the version that brought it.
const LEGACY: [(&str, i32); 7] = [
    ("appendOnly", 2),
    ("invariants", 2),
    ("checkConstraints", 3),
    ("changeDataFeed", 4),
    ("generatedColumns", 4),
    ("columnMapping", 5),
    ("identityColumns", 6),
];

/// The features that readers must know too, of those that Tarn gives to a table.
const FOR_READERS: [&str; 7] = [
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Protocol {
    pub min_reader_version: i32,
    pub min_writer_version: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reader_features: Option<BTreeSet<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writer_features: Option<BTreeSet<String>>,
}

impl Protocol {
    /// What a plain table has.
    pub const BASIC: Self =
        Self { min_reader_version: 1, min_writer_version: 2, reader_features: None, writer_features: None };

    /// Those that it lists, or that its writer version implies.
    pub fn features(&self) -> BTreeSet<&str> {
        match &self.writer_features {
            Some(listed) => listed.iter().map(String::as_str).collect(),
            None => {
                LEGACY.iter().filter(|(_, since)| *since <= self.min_writer_version).map(|(name, _)| *name).collect()
            }
        }
    }

    pub fn supports(&self, feature: &str) -> bool {
        self.features().contains(feature)
    }

    /// The lowest protocol that has this one's features and those `needed`.
    ///
    /// Writer versions 3 to 6 are passed over: they imply features that many writers lack, even if unused.
    pub fn with(&self, needed: &BTreeSet<&str>) -> Self {
        let present = self.features();
        if needed.is_subset(&present) {
            return self.clone();
        }
        if self.writer_features.is_none() && needed.is_subset(&Self::BASIC.features()) {
            return Self { min_writer_version: 2, ..self.clone() };
        }
        let all: BTreeSet<String> = present.union(needed).map(|&feature| feature.to_owned()).collect();
        let mut readers = self.reader_features.clone().unwrap_or_default();
        readers.extend(all.iter().filter(|feature| FOR_READERS.contains(&feature.as_str())).cloned());
        let min_reader_version = match readers.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            [] => 1,
            ["columnMapping"] => 2,
            _ => 3,
        }
        .max(self.min_reader_version);
        let reader_features = (min_reader_version == 3).then_some(readers);
        Self { min_reader_version, min_writer_version: 7, reader_features, writer_features: Some(all) }
    }
}
