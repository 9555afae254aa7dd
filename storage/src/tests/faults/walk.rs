//! Runs a transaction many times, each with other faults, and checks what every run leaves behind.

use object_store::memory::InMemory;
use object_store::path::Path;
use tarn_types::SqlState;

use super::store::{Fault, Request, Schedule};
use super::*;

/// Of a run of reads of data files, as in a compaction, only this many are failed in turn.
const MOST_DATA_READS: usize = 4;
const RANDOM_RUNS: u64 = 6;

/// All that the transactions change.
#[derive(Debug, PartialEq)]
struct Contents {
    /// The rows of `t` and `u`, if they exist.
    tables: [Option<Vec<i64>>; 2],
    has_schema: bool,
}

impl Contents {
    /// Reads every live file.
    fn of(lake: &Arc<Lake>) -> Result<Self> {
        let mut work = begin(lake);
        let mut rows = |name| -> Result<_> {
            let table = find_in(&mut work, None, TableName { name, exact: true })?;
            let mut rows = table.map(|table| values_of(&table.snapshot.reader(false))).transpose()?;
            rows.iter_mut().for_each(|rows| rows.sort_unstable());
            Ok(rows)
        };
        Ok(Self { tables: [rows("t")?, rows("u")?], has_schema: work.has_schema("s")? })
    }
}

struct Run {
    files: Arc<InMemory>,
    lake: Arc<Lake>,
    outcome: Result<()>,
    requests: Vec<Request>,
}

/// Returns a copy of the bucket on which the transaction has met no fault.
pub fn walk(bucket: &InMemory, transaction: impl Fn(&Arc<Lake>) -> Result<()>) -> Arc<InMemory> {
    let run = |schedule: Schedule| {
        let files = Arc::new(bucket.fork());
        let (lake, store) = server(&files);
        store.follow(schedule);
        let outcome = transaction(&lake);
        lake.flush();
        Run { requests: store.recover(), files, lake, outcome }
    };
    let before = Contents::of(&server(&Arc::new(bucket.fork())).0).unwrap();
    let clean = run(Box::new(|_, _| None));
    let after = clean.outcome.and_then(|()| Contents::of(&clean.lake)).unwrap();

    let mut data_reads = 0;
    for (step, request) in clean.requests.iter().enumerate() {
        data_reads = if !request.is_write && is_data(&request.path) { data_reads + 1 } else { 0 };
        let faults = if request.is_write { &Fault::ALL[..] } else { &Fault::OF_READS };
        for &fault in faults.iter().filter(|_| data_reads <= MOST_DATA_READS) {
            let run = run(Box::new(move |number, _| (number == step).then_some(fault)));
            let is_brief = matches!(fault, Fault::Error | Fault::LostReply | Fault::Timeout);
            assert!(!(is_brief && run.is_unknown()), "one failed request left the outcome unknown: {}", run.story());
            run.check(&before, &after);
        }
    }
    for seed in 0..RANDOM_RUNS {
        let mut random = fastrand::Rng::with_seed(seed);
        // Faults that began at the first request would seldom let the transaction get far.
        let first = random.usize(..clean.requests.len());
        let fault =
            move |number, _: &Path| random.choice(Fault::ALL).filter(|_| number >= first && random.u8(..3) == 0);
        run(Box::new(fault)).check(&before, &after);
    }
    clean.files
}

fn is_data(path: &Path) -> bool {
    path.extension() == Some("parquet") && !path.as_ref().contains("_delta_log")
}

impl Run {
    fn is_unknown(&self) -> bool {
        self.outcome.as_ref().is_err_and(|error| error.state == SqlState::TRANSACTION_RESOLUTION_UNKNOWN)
    }

    fn story(&self) -> String {
        let line = |Request { is_write, path, fault }: &Request| format!("\n{path}, write: {is_write}, {fault:?}");
        format!("{:?} after:{}", self.outcome, self.requests.iter().map(line).collect::<String>())
    }

    fn check(&self, before: &Contents, after: &Contents) {
        let story = self.story();
        let [fresh, own] = [&server(&self.files).0, &self.lake]
            .map(|lake| Contents::of(lake).unwrap_or_else(|error| panic!("{error}, having had {story}")));
        let allowed = match &self.outcome {
            Ok(()) => vec![after],
            Err(_) if self.is_unknown() => vec![before, after],
            Err(error) => {
                assert_eq!(error.state, SqlState::IO_ERROR, "{story}");
                vec![before]
            }
        };
        assert!(allowed.contains(&&fresh) && own == fresh, "{fresh:?} and {own:?}, having had {story}");
        if self.is_unknown() {
            // Only the put that decides the transaction can leave it in doubt.
            let error = &self.outcome.as_ref().unwrap_err().message;
            let decider = if before.tables[0] != after.tables[0] || before == after { "/t/" } else { "/_tarn/" };
            assert!(error.contains(decider), "{story}");
        }
    }
}
