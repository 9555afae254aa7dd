//! Whether Tarn may write to a table: only if it keeps every rule that the table sets its writers.

use tarn_types::{Error, Result, SqlState};

use super::Header;
use super::header::{INVARIANT, invariant};
use super::schema::with_nested;

/// The writer features that Tarn honours. Generated and identity columns pass here, and are refused where used.
pub(super) const HONOURED: [&str; 19] = [
    "allowColumnDefaults",
    "appendOnly",
    "changeDataFeed",
    "checkConstraints",
    // Writers may leave files unclustered.
    "clustering",
    "columnMapping",
    "deletionVectors",
    "domainMetadata",
    "generatedColumns",
    "identityColumns",
    "inCommitTimestamp",
    "invariants",
    "timestampNtz",
    "typeWidening",
    "typeWidening-preview",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",
    "variantType-preview",
];

impl Header {
    /// What any writer must pass, even one that only changes properties or tidies up.
    pub fn check_protocol(&self) -> Result<()> {
        if self.protocol.min_writer_version > 7 {
            return Err(refusal(&format!("Delta writer version {}", self.protocol.min_writer_version)));
        }
        match self.protocol.features().into_iter().find(|feature| !HONOURED.contains(feature)) {
            Some(feature) => Err(refusal(&format!("the Delta writer feature \"{feature}\""))),
            None => Ok(()),
        }
    }

    /// `changes_rows` is for a write that updates or deletes rows.
    pub fn check_writable(&self, changes_rows: bool) -> Result<()> {
        self.check_protocol()?;
        for column in self.configuration.logical_schema().fields() {
            let checked = usize::from(invariant(column).is_some());
            let keys = || with_nested(column).into_iter().flat_map(|field| field.metadata.keys());
            let feature = if keys().any(|key| key == "delta.generationExpression") {
                "generatedColumns"
            } else if keys().any(|key| key.starts_with("delta.identity.")) {
                "identityColumns"
            } else if keys().filter(|&key| key == INVARIANT).count() > checked {
                "invariants"
            } else {
                continue;
            };
            return Err(refusal(&format!("the Delta writer feature \"{feature}\" on column \"{}\"", column.name)));
        }
        if changes_rows && self.is_append_only() {
            let message = "cannot update or delete the rows of an append-only table";
            return Err(Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, message)
                .detail("The table property \"delta.appendOnly\" is true."));
        }
        Ok(())
    }
}

fn refusal(what: &str) -> Error {
    Error::unsupported(format_args!("writing to a table with {what}"))
}
