//! The cache through its public face, on real files, with both kinds of I/O.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use tarn_types::{Flat, Value};
use tempfile::TempDir;

use super::*;

const ENTRY_BYTES: usize = 10_000;
const SIZE: u64 = 1 << 20;

struct Fixture {
    parent: TempDir,
    mode: IoMode,
}

impl Fixture {
    fn both() -> [Self; 2] {
        [IoMode::Ring, IoMode::Plain].map(|mode| Self { parent: TempDir::new().unwrap(), mode })
    }

    fn dir(&self) -> PathBuf {
        self.parent.path().join("cache")
    }

    fn open(&self, size: u64) -> Cache {
        Cache::open_with(&self.dir(), Some(size), self.mode).unwrap()
    }

    fn files(&self) -> impl Iterator<Item = PathBuf> {
        fs::read_dir(self.dir()).unwrap().map(|file| file.unwrap().path())
    }

    fn used(&self) -> u64 {
        self.files().map(|path| path.metadata().unwrap().len()).sum()
    }

    /// A file of the only segment.
    fn path(&self, extension: &str) -> PathBuf {
        self.files().find(|path| path.extension().is_some_and(|own| own == extension)).unwrap()
    }

    fn file(&self, extension: &str) -> fs::File {
        fs::File::options().write(true).open(self.path(extension)).unwrap()
    }
}

fn value(key: Key, len: usize) -> Buffer {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(key as u64).fill(&mut bytes);
    Buffer::from_vec(bytes)
}

fn fill(cache: &Cache, keys: std::ops::Range<Key>) {
    for key in keys {
        cache.insert(key, value(key, ENTRY_BYTES));
    }
    cache.flush();
}

#[test]
fn a_segment_goes_once_the_families_in_it_have() {
    let [fixture, _] = Fixture::both();
    let (cache, family) = (fixture.open(SIZE), Family::new(1 << 64));
    family.live_in(&cache);
    family.set_kept(false);
    fill(&cache, family.key(0)..family.key(30));
    assert!(fixture.used() > 30 * ENTRY_BYTES as u64);
    drop(family);
    fill(&cache, 0..1);
    assert!(cache.fullness().entries == 1 && fixture.used() < 10 * ENTRY_BYTES as u64);
}

fn find(cache: &Cache, keys: &[Key]) -> Found {
    match cache.lookup(keys) {
        Lookup::Ready(found) => found,
        Lookup::Reading(reading) => futures::executor::block_on(reading),
    }
}

/// The keys that hit, each of which must give the right bytes.
fn hits(cache: &Cache, keys: std::ops::Range<Key>) -> Vec<Key> {
    let keys: Vec<Key> = keys.collect();
    let check = |(key, entry): (Key, Option<Arc<Entry>>)| {
        assert!(*entry?.bytes() == value(key, ENTRY_BYTES));
        Some(key)
    };
    keys.iter().copied().zip(find(cache, &keys)).filter_map(check).collect()
}

#[test]
fn entries_are_served_at_once_and_after_a_restart() {
    for fixture in Fixture::both() {
        let cache = fixture.open(1 << 30);
        let lens = [0, 1, 4096, 20 << 20, 3 << 20].into_iter().chain([100; 200]);
        let values: Vec<Buffer> = lens.enumerate().map(|(key, len)| value(key as Key, len)).collect();
        let keys: Vec<Key> = (0..values.len() as Key).collect();
        for &key in &keys {
            cache.insert(key, values[key as usize].clone());
            assert!(matches!(cache.lookup(&[key]), Lookup::Ready(found) if found[0].is_some()));
        }
        drop(cache);

        let cache = fixture.open(1 << 30);
        assert!(matches!(cache.lookup(&[2]), Lookup::Reading(_)), "an unverified entry must be read first");
        assert!(find(&cache, &keys).iter().zip(&values).all(|(entry, value)| entry.as_ref().unwrap().bytes() == value));
        assert!(matches!(cache.lookup(&[2, 999]), Lookup::Ready(found) if found[0].is_some() && found[1].is_none()));
    }
}

#[test]
fn a_column_is_opened_once_and_outlives_its_cache() {
    for fixture in Fixture::both() {
        let cache = fixture.open(SIZE);
        cache.insert(1, crate::encoding::encode(&Flat::from(vec![5i64, 7]).into()).unwrap());
        cache.flush();
        let chunk = || find(&cache, &[1])[0].as_ref().unwrap().chunk().unwrap();
        let (first, second) = (chunk(), chunk());
        assert!(Arc::ptr_eq(&first, &second));
        drop(cache);
        fs::remove_dir_all(fixture.dir()).unwrap();
        assert_eq!(first.decode(0, None).get(1), Value::I64(7));
    }
}

#[test]
fn damage_is_a_miss_and_can_be_refilled() {
    type Damage = fn(&Fixture) -> std::io::Result<()>;
    let cases: [(Damage, &[Key]); 6] = [
        (|fixture| fixture.file("data").write_all_at(b"oops", 15_000), &[0, 2]),
        (|fixture| fixture.file("data").set_len(25_000), &[0, 1]),
        (|fixture| fixture.file("data").set_len(0), &[]),
        (|fixture| fixture.file("index").set_len(60), &[0]),
        (|fixture| fixture.file("index").write_all_at(&[0xff; 24], 16), &[1, 2]),
        // The record of key 1 now claims to be that of key 0.
        (|fixture| fixture.file("index").write_all_at(&[0], 40), &[2]),
    ];
    for (damage, survivors) in cases {
        for fixture in Fixture::both() {
            fill(&fixture.open(SIZE), 0..3);
            damage(&fixture).unwrap();
            let cache = fixture.open(SIZE);
            assert_eq!(hits(&cache, 0..3), survivors);
            fill(&cache, 0..3);
            drop(cache);
            assert_eq!(hits(&fixture.open(SIZE), 0..3), [0, 1, 2]);
        }
    }
}

#[test]
fn files_that_are_damaged_at_random_give_misses() {
    let [fixture, _] = Fixture::both();
    fill(&fixture.open(SIZE), 0..5);
    let files =
        ["data", "index"].map(|extension| (fixture.path(extension), fs::read(fixture.path(extension)).unwrap()));
    let mut misses = 0;
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut files = files.clone();
        crate::tests::mutations::mutate(&mut files[seed as usize % 2].1, &mut random);
        files.iter().for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
        misses += 5 - hits(&fixture.open(SIZE), 0..5).len();
    }
    assert!(misses > 100);
}

#[test]
fn a_file_that_changes_before_a_lookup_gives_misses_and_fails_no_watch() {
    type Damage = fn(fs::File) -> std::io::Result<()>;
    for damage in [|file| file.write_all_at(b"oops", 15_000), |file| file.set_len(12_288)] as [Damage; 2] {
        for fixture in Fixture::both() {
            let cache = fixture.open(SIZE);
            fill(&cache, 0..3);
            assert_eq!(hits(&cache, 0..3).len(), 3);
            damage(fixture.file("data")).unwrap();
            let watch = cache.watch();
            fill(&cache, 3..4);
            assert_eq!(hits(&cache, 0..4), [3]);
            fill(&cache, 0..3);
            assert!(hits(&cache, 0..4).len() == 4 && watch.is_clear());
        }
    }
}

#[test]
fn a_file_that_is_truncated_while_it_is_read_fails_the_watch_and_not_the_process() {
    let [fixture, _] = Fixture::both();
    let cache = fixture.open(SIZE);
    fill(&cache, 0..3);
    let watch = cache.watch();
    let entry = find(&cache, &[2]).remove(0).unwrap();
    assert!(watch.is_clear());
    let (file, before) = (fixture.file("data"), fixture.path("data").metadata().unwrap());
    file.set_len(0).unwrap();
    assert!(entry.bytes().iter().all(|&byte| byte == 0));
    // Now only the signal tells, as when the disk cannot read a page.
    file.set_len(before.len()).and_then(|()| file.set_modified(before.modified().unwrap())).unwrap();
    drop((entry, cache));
    assert_eq!(watch.pass(Ok(())).unwrap_err().state, SqlState::SERIALIZATION_FAILURE);
}

#[test]
fn a_file_that_another_program_has_open_is_not_appended_to() {
    let [fixture, _] = Fixture::both();
    let cache = fixture.open(SIZE);
    fill(&cache, 0..1);
    let held = fixture.file("data");
    fill(&cache, 1..2);
    assert_eq!((held.metadata().unwrap().len(), hits(&cache, 0..2)), (ENTRY_BYTES as u64, vec![0, 1]));
}

#[test]
fn pages_that_are_still_in_memory_are_not_read_again() {
    let [fixture, _] = Fixture::both();
    let cache = fixture.open(SIZE);
    fill(&cache, 0..1);
    find(&cache, &[0]).iter().flatten().for_each(|entry| entry.forget_residency());
    assert!(matches!(cache.lookup(&[0]), Lookup::Ready(found) if found[0].is_some()));
}

#[test]
fn a_large_scan_stays_within_the_size_and_spares_what_is_in_use() {
    for fixture in Fixture::both() {
        let cache = fixture.open(SIZE);
        fill(&cache, 0..30);
        assert_eq!(hits(&cache, 0..30).len(), 30);
        for start in (100..600).step_by(20) {
            fill(&cache, start..start + 20);
            assert!(fixture.used() <= SIZE);
        }
        assert_eq!(hits(&cache, 0..30).len(), 30);
        assert_eq!((hits(&cache, 200..400).len(), hits(&cache, 580..600).len()), (0, 20));

        cache.insert(1000, value(1000, SIZE as usize));
        assert!(find(&cache, &[1000])[0].is_none());
        drop(cache);
        let cache = fixture.open(SIZE / 4);
        assert!(fixture.used() <= SIZE / 4);
        assert_eq!(hits(&cache, 590..600).len(), 10);
    }
}

#[test]
fn a_new_working_set_displaces_an_old_one() {
    let [fixture, _] = Fixture::both();
    let cache = fixture.open(SIZE);
    for keys in [0..70, 100..170] {
        for _ in 0..6 {
            hits(&cache, keys.clone());
            fill(&cache, keys.clone());
        }
        assert_eq!(hits(&cache, keys).len(), 70);
    }
}

#[test]
fn a_second_cache_gets_a_subfolder() {
    let [fixture, _] = Fixture::both();
    let first = fixture.open(SIZE);
    fill(&first, 0..1);
    let second = fixture.open(SIZE);
    fill(&second, 1..2);
    assert_eq!((hits(&first, 0..2), hits(&second, 0..2)), (vec![0], vec![1]));
    assert!(fixture.dir().join("server-2").is_dir());
}

#[test]
fn a_deleted_folder_is_made_again_and_an_unusable_one_stops_only_filling() {
    for fixture in Fixture::both() {
        let cache = fixture.open(SIZE);
        fill(&cache, 0..2);
        fs::remove_dir_all(fixture.dir()).unwrap();
        fill(&cache, 2..4);
        assert!(fixture.used() > 0);

        fs::remove_dir_all(fixture.dir()).unwrap();
        fs::write(fixture.dir(), "in the way").unwrap();
        fill(&cache, 4..6);
        assert_eq!(hits(&cache, 0..6), [0, 1, 2, 3]);
        let error = Cache::open(&fixture.dir(), None).err().unwrap();
        assert!(error.message.starts_with("could not open cache folder"));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_reported_by_both_kinds_of_io() {
    let full = fs::File::options().write(true).open("/dev/full").unwrap();
    for mode in [IoMode::Ring, IoMode::Plain] {
        let outcomes = disk::Disk::new(mode).run(vec![disk::Transfer::write(&full, 0, b"entry")]);
        assert_eq!(outcomes[0].as_ref().unwrap_err().kind(), std::io::ErrorKind::StorageFull);
    }
}

#[test]
fn other_versions_are_deleted_and_other_files_are_not() {
    let [fixture, _] = Fixture::both();
    fs::create_dir(fixture.dir()).unwrap();
    let [old, foreign] = ["tarn-segment-v0-00000000.data", "notes.data"].map(|name| fixture.dir().join(name));
    [&old, &foreign].iter().for_each(|path| fs::write(path, "bytes").unwrap());
    Cache::open(&fixture.dir(), None).unwrap();
    assert_eq!((old.exists(), foreign.exists()), (false, true));
}
