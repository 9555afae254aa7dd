//! Queries over many batches and several files, against answers that the test works out for itself.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::support::{Home, Number, rows};

const NUMBERS: i64 = 60_000;
/// The ids in the table `few`, which reach past those of `numbers`.
const FEW: std::ops::Range<i64> = 59_700..60_100;

fn numbers() -> impl Iterator<Item = Number> {
    (0..NUMBERS).map(Number::new)
}

fn money(cents: i64) -> String {
    format!("{}.{:02}", cents / 100, cents % 100)
}

fn nullable(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "NULL".to_owned(), |value| value.to_string())
}

fn group<K: Ord>(rows: impl Iterator<Item = Number>, key: impl Fn(&Number) -> K) -> BTreeMap<K, Vec<Number>> {
    let mut groups = BTreeMap::<K, Vec<Number>>::new();
    rows.for_each(|row| groups.entry(key(&row)).or_default().push(row));
    groups
}

fn total(rows: &[Number]) -> i64 {
    rows.iter().map(|row| row.cents).sum()
}

/// Runs each query from Parquet, while the cache fills, from the cache, and with every optional step off.
async fn check(cases: &[(&str, Vec<String>)]) {
    let home = Home::new();
    for ids in [0..25_000, 25_000..25_001, 25_001..NUMBERS] {
        home.add_numbers("numbers", ids);
    }
    home.add_numbers("few", FEW);
    for modes in [["SET tarn.cache = off", "RESET ALL"], ["RESET ALL", "SET tarn.disable = 'all'"]] {
        let server = home.serve();
        let client = server.client().await;
        for mode in modes {
            rows(&client, mode).await;
            for (sql, expected) in cases {
                let actual = rows(&client, sql).await;
                let difference = actual.iter().zip(expected).find(|(actual, expected)| actual != expected);
                assert!(!expected.is_empty());
                assert_eq!((actual.len(), difference), (expected.len(), None), "{mode}; {sql}");
            }
        }
        server.stop(libc::SIGTERM);
    }
}

#[tokio::test]
async fn filters() {
    let wanted = |row: &Number| row.bucket.is_some_and(|bucket| bucket < 40) && row.label.ends_with('7');
    let either = numbers().filter(|row| row.bucket.is_none() || row.cents > 99_000).count();
    check(&[
        (
            "SELECT id, price FROM numbers WHERE bucket < 40 AND label LIKE '%7' AND id >= 24000 ORDER BY id",
            numbers().skip(24_000).filter(wanted).map(|row| format!("{}|{}", row.id, money(row.cents))).collect(),
        ),
        ("SELECT count(*) FROM numbers WHERE bucket IS NULL OR price > 990", vec![either.to_string()]),
        ("SELECT count(*), sum(price) FROM numbers WHERE id < 0", vec!["0|NULL".to_owned()]),
    ])
    .await;
}

#[tokio::test]
async fn aggregates() {
    let by_bucket = group(numbers(), |row| row.bucket).into_iter().map(|(bucket, rows)| {
        let least = rows.iter().map(|row| &row.label).min().unwrap();
        format!("{}|{}|{}|{least}", nullable(bucket), rows.len(), money(total(&rows)))
    });
    let by_label = group(numbers(), |row| row.label.clone()).into_iter().map(|(label, rows)| {
        format!("{label}|{}", rows.iter().filter_map(|row| row.bucket).collect::<BTreeSet<_>>().len())
    });
    let pairs = group(numbers(), |row| row.id / 2).into_iter().filter(|(_, rows)| total(rows) > 190_000);
    check(&[
        (
            "SELECT bucket, count(*), sum(price), min(label) FROM numbers GROUP BY 1 ORDER BY 1 NULLS FIRST",
            by_bucket.collect(),
        ),
        ("SELECT label, count(DISTINCT bucket) FROM numbers GROUP BY label ORDER BY label", by_label.collect()),
        (
            "SELECT id / 2 FROM numbers GROUP BY 1 HAVING sum(price) > 1900 ORDER BY 1",
            pairs.map(|(pair, _)| pair.to_string()).collect(),
        ),
    ])
    .await;
}

#[tokio::test]
async fn sorts() {
    let mut sorted: Vec<Number> = numbers().collect();
    sorted.sort_by_cached_key(|row| (row.label.clone(), row.bucket.map(Reverse), row.id));
    let ids: Vec<String> = sorted.iter().map(|row| row.id.to_string()).collect();
    check(&[
        ("SELECT id FROM numbers ORDER BY label, bucket DESC, id LIMIT 20 OFFSET 3000", ids[3000..3020].to_vec()),
        ("SELECT id FROM numbers ORDER BY label, bucket DESC, id", ids),
    ])
    .await;
}

#[tokio::test]
async fn joins() {
    let buckets = group(numbers(), |row| row.bucket);
    let matches = FEW.map(Number::new).filter(|few| few.bucket.is_some()).filter_map(|few| {
        let rows = buckets.get(&few.bucket)?;
        Some(format!("{}|{}|{}", few.id, rows.len(), money(total(rows))))
    });
    let outer = FEW.map(|id| format!("{id}|{}", nullable((id < NUMBERS).then(|| Number::new(id).label))));
    let linked = numbers().filter(|row| row.cents < NUMBERS).map(|row| Number::new(row.cents).cents).sum();
    check(&[
        (
            "SELECT f.id, count(*), sum(n.price) FROM few f JOIN numbers n USING (bucket) GROUP BY 1 ORDER BY 1",
            matches.collect(),
        ),
        ("SELECT f.id, n.label FROM few f LEFT JOIN numbers n ON n.id = f.id ORDER BY 1", outer.collect()),
        ("SELECT count(*) FROM few FULL JOIN numbers USING (id)", vec![FEW.end.to_string()]),
        ("SELECT sum(b.price) FROM numbers a JOIN numbers b ON b.id = (a.price * 100)::int8", vec![money(linked)]),
    ])
    .await;
}

#[tokio::test]
async fn subqueries() {
    let labels = group(numbers(), |row| row.label.clone());
    let dearest: BTreeMap<_, _> =
        labels.iter().map(|(label, rows)| (label, rows.iter().map(|row| row.cents).max().unwrap())).collect();
    let dearest_ids = numbers().filter(|row| row.cents == dearest[&row.label]).map(|row| row.id.to_string());
    let few_buckets: BTreeSet<i32> = FEW.filter_map(|id| Number::new(id).bucket).collect();
    let unmatched = numbers().filter(|row| !row.bucket.is_some_and(|bucket| few_buckets.contains(&bucket))).count();
    check(&[
        (
            "SELECT id FROM numbers a WHERE price = (SELECT max(price) FROM numbers WHERE label = a.label) ORDER BY 1",
            dearest_ids.collect(),
        ),
        (
            "SELECT count(*) FROM numbers n WHERE NOT EXISTS (SELECT 1 FROM few WHERE bucket = n.bucket)",
            vec![unmatched.to_string()],
        ),
        ("SELECT count(*) FROM numbers WHERE bucket NOT IN (SELECT bucket FROM few)", vec!["0".to_owned()]),
    ])
    .await;
}

#[tokio::test]
async fn explain_shows_the_plan_that_the_settings_lead_to() {
    let home = Home::with_numbers(10);
    let server = home.serve();
    let client = server.client().await;
    let explain = "EXPLAIN SELECT label FROM (SELECT * FROM numbers) n WHERE id > 5 ORDER BY id LIMIT 1";
    let optimized = rows(&client, explain).await;
    assert!(optimized.iter().any(|line| line.contains("Scan") && line.contains("numbers")), "{optimized:?}");
    assert_ne!(rows(&client, &format!("SET tarn.disable = 'all'; {explain}")).await, optimized);
}
