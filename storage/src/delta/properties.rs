//! The table properties that Tarn knows: what values they take, and what they ask of it.

use std::collections::BTreeMap;
use std::time::Duration;

use tarn_types::{Error, Result, SqlState};

pub(super) const APPEND_ONLY: &str = "delta.appendOnly";
pub(super) const AUTO_COMPACT: &str = "delta.autoOptimize.autoCompact";
pub(super) const CHANGE_FEED: &str = "delta.enableChangeDataFeed";
pub(super) const CHECKPOINT_POLICY: &str = "delta.checkpointPolicy";
pub(super) const CONSTRAINT_PREFIX: &str = "delta.constraints.";
pub(super) const DELETION_VECTORS: &str = "delta.enableDeletionVectors";
pub(super) const FEATURE_PREFIX: &str = "delta.feature.";
pub(super) const IN_COMMIT_TIMESTAMPS: &str = "delta.enableInCommitTimestamps";
pub(super) const MAPPING_MODE: &str = "delta.columnMapping.mode";
pub(super) const MAX_COLUMN_ID: &str = "delta.columnMapping.maxColumnId";
pub(super) const MIN_READER_VERSION: &str = "delta.minReaderVersion";
pub(super) const MIN_WRITER_VERSION: &str = "delta.minWriterVersion";
pub(super) const OPTIMIZE_WRITE: &str = "delta.autoOptimize.optimizeWrite";
pub(super) const TYPE_WIDENING: &str = "delta.enableTypeWidening";
const CHECKPOINT_INTERVAL: &str = "delta.checkpointInterval";
const FILE_RETENTION: &str = "delta.deletedFileRetentionDuration";
const INDEXED_COLUMNS: &str = "delta.dataSkippingNumIndexedCols";
const ISOLATION_LEVEL: &str = "delta.isolationLevel";
const LOG_CLEANUP: &str = "delta.enableExpiredLogCleanup";
const LOG_RETENTION: &str = "delta.logRetentionDuration";
const TARGET_FILE_SIZE: &str = "delta.targetFileSize";

const DAY: Duration = Duration::from_hours(24);

#[derive(Clone, Copy)]
enum Kind {
    Flag,
    AtLeast(i64),
    Bytes,
    Text,
    Interval,
    OneOf(&'static [&'static str]),
    /// A switch for something that Tarn cannot do.
    OnlyOff,
}

const KNOWN: [(&str, Kind); 26] = [
    (APPEND_ONLY, Kind::Flag),
    (AUTO_COMPACT, Kind::Flag),
    (CHANGE_FEED, Kind::Flag),
    (CHECKPOINT_INTERVAL, Kind::AtLeast(1)),
    (CHECKPOINT_POLICY, Kind::OneOf(&["classic", "v2"])),
    (DELETION_VECTORS, Kind::Flag),
    (FILE_RETENTION, Kind::Interval),
    (IN_COMMIT_TIMESTAMPS, Kind::Flag),
    (INDEXED_COLUMNS, Kind::AtLeast(-1)),
    (ISOLATION_LEVEL, Kind::OneOf(&["WriteSerializable", "Serializable"])),
    (LOG_CLEANUP, Kind::Flag),
    (LOG_RETENTION, Kind::Interval),
    (MAPPING_MODE, Kind::OneOf(&["none", "name", "id"])),
    (MIN_READER_VERSION, Kind::OneOf(&["1", "2", "3"])),
    (MIN_WRITER_VERSION, Kind::OneOf(&["1", "2", "3", "4", "5", "6", "7"])),
    (OPTIMIZE_WRITE, Kind::Flag),
    (TARGET_FILE_SIZE, Kind::Bytes),
    (TYPE_WIDENING, Kind::Flag),
    ("delta.dataSkippingStatsColumns", Kind::Text),
    ("delta.checkpoint.writeStatsAsJson", Kind::Flag),
    ("delta.checkpoint.writeStatsAsStruct", Kind::Flag),
    ("delta.setTransactionRetentionDuration", Kind::Interval),
    ("delta.enableRowTracking", Kind::OnlyOff),
    ("delta.enableIcebergCompatV1", Kind::OnlyOff),
    ("delta.enableIcebergCompatV2", Kind::OnlyOff),
    ("delta.randomizeFilePrefixes", Kind::OnlyOff),
];

/// A table's properties. A value that another writer left malformed counts as absent.
#[derive(Clone, Copy)]
pub(crate) struct Properties<'a>(pub &'a BTreeMap<String, String>);

impl Properties<'_> {
    pub fn checkpoint_interval(self) -> u64 {
        self.parsed(CHECKPOINT_INTERVAL, |text| text.parse().ok().filter(|&commits| commits > 0)).unwrap_or(100)
    }

    /// How long a file must stay after it has left the table.
    pub fn file_retention(self) -> Duration {
        self.parsed(FILE_RETENTION, interval).unwrap_or(7 * DAY)
    }

    /// How long commits are kept. `None` if for ever.
    pub fn log_retention(self) -> Option<Duration> {
        let retention = self.0.get(LOG_RETENTION).map_or(Some(30 * DAY), |text| interval(text));
        retention.filter(|_| self.parsed(LOG_CLEANUP, flag).unwrap_or(true))
    }

    pub fn target_file_size(self) -> Option<usize> {
        self.parsed(TARGET_FILE_SIZE, bytes)
    }

    pub fn wants_compaction(self) -> bool {
        self.is_on(AUTO_COMPACT)
    }

    pub fn wants_optimized_writes(self) -> bool {
        self.is_on(OPTIMIZE_WRITE)
    }

    pub fn is_serializable(self) -> bool {
        self.0.get(ISOLATION_LEVEL).is_some_and(|level| level.eq_ignore_ascii_case("Serializable"))
    }

    pub(super) fn is_on(self, key: &str) -> bool {
        self.parsed(key, flag).unwrap_or(false)
    }

    fn parsed<T>(self, key: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        parse(self.0.get(key)?)
    }
}

/// Checks a property that a user sets, and spells it as other engines expect. Only `delta.` names have rules.
pub(super) fn validate(key: &str, value: &str) -> Result<(String, String)> {
    let folded = key.to_lowercase();
    if !folded.starts_with("delta.") {
        return Ok((key.to_owned(), value.to_owned()));
    }
    let (key, kind) = match KNOWN.iter().find(|(known, _)| known.eq_ignore_ascii_case(key)) {
        Some(&known) => known,
        None if key.starts_with(FEATURE_PREFIX) => (key, Kind::OneOf(&["supported", "enabled"])),
        None if folded.starts_with(CONSTRAINT_PREFIX) => {
            return Err(Error::unsupported("setting a constraint as a table property")
                .hint("Use ALTER TABLE ... ADD CONSTRAINT."));
        }
        None => return Err(Error::unsupported(format_args!("the table property \"{key}\""))),
    };
    let (spelled, expected) = match kind {
        Kind::Text => return Ok((key.to_owned(), value.to_owned())),
        Kind::OnlyOff if flag(value) == Some(true) => {
            return Err(Error::unsupported(format_args!("turning on the table property \"{key}\"")));
        }
        Kind::Flag | Kind::OnlyOff => (flag(value).map(|on| on.to_string()), "true or false".to_owned()),
        Kind::AtLeast(least) => {
            let number = value.parse::<i32>().ok().filter(|&number| i64::from(number) >= least);
            (number.map(|number| number.to_string()), format!("an integer of at least {least}"))
        }
        Kind::Bytes => (bytes(value).map(|size| size.to_string()), "a size, such as 33554432 or 32mb".to_owned()),
        Kind::Interval => {
            let words = value.trim().to_lowercase();
            let spelled = format!("interval {}", words.trim_start_matches("interval").trim_start());
            (interval(value).map(|_| spelled), "an interval, such as \"interval 7 days\"".to_owned())
        }
        Kind::OneOf(choices) => {
            let choice = choices.iter().find(|choice| choice.eq_ignore_ascii_case(value));
            (choice.map(|&choice| choice.to_owned()), format!("one of {}", choices.join(", ")))
        }
    };
    spelled.map(|value| (key.to_owned(), value)).ok_or_else(|| {
        Error::new(
            SqlState::INVALID_PARAMETER_VALUE,
            format!("invalid value for table property \"{key}\": \"{value}\""),
        )
        .detail(format!("The value must be {expected}."))
    })
}

fn flag(text: &str) -> Option<bool> {
    text.to_ascii_lowercase().parse().ok()
}

/// Reads `104857600` or `100mb`.
fn bytes(text: &str) -> Option<usize> {
    let text = text.to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let power = ["", "k", "m", "g", "t"].iter().position(|&prefix| prefix == unit.trim().trim_end_matches('b'))?;
    number.parse::<usize>().ok()?.checked_mul(1 << (10 * power)).filter(|&size| size > 0)
}

/// Reads `interval 1 week 2 days`. Months and years have no fixed length, so Delta does not allow them.
fn interval(text: &str) -> Option<Duration> {
    let text = text.to_ascii_lowercase();
    let words: Vec<&str> = text.split_whitespace().skip_while(|&word| word == "interval").collect();
    let terms = words.chunks(2).map(|term| {
        let unit = match term.get(1)?.trim_end_matches('s') {
            "week" => 7 * DAY,
            "day" => DAY,
            "hour" => Duration::from_hours(1),
            "minute" => Duration::from_mins(1),
            "second" => Duration::from_secs(1),
            "millisecond" => Duration::from_millis(1),
            _ => return None,
        };
        unit.checked_mul(term[0].parse().ok()?)
    });
    terms.reduce(|sum, term| sum?.checked_add(term?))?
}
