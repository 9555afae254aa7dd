//! A disk that is full, and a system that refuses io_uring.

use std::fs::{self, File};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use tokio_postgres::error::SqlState;

use crate::support::{Home, Server, error, eventually, rows};

const QUERY: &str = "SELECT sum(id), count(bucket), max(label) FROM numbers";
const ANSWER: [&str; 1] = ["199990000|18181|étiquette numéro 9"];
const LARGE_INSERT: &str = "INSERT INTO notes SELECT id, md5(id::text) FROM generate_series(1, 9000) id";

/// A server for which alone the folder `small` is a file system of 1 MiB. `setup` is a shell command to run there first.
fn serve_with_small_disk(home: &Home, setup: &str, variable: &str) -> (Server, PathBuf) {
    let (plain, small) = (home.command(), home.path("small"));
    fs::create_dir(&small).unwrap();
    let script = format!(r#"mount -t tmpfs -o size=1m tmpfs "$1" && cd "$1" && {setup}; exec "$0" serve 2>>log"#);
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", &script]).arg(plain.get_program()).arg(&small);
    command.env_clear().envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.env("PATH", std::env::var_os("PATH").unwrap()).env("TARN_LOG", "tarn=info");
    let server = Server::start(command.env(variable, small.join("own")));
    let inside = PathBuf::from(format!("/proc/{}/cwd", server.process_id()));
    (server, inside)
}

fn fill(disk: &std::path::Path) {
    let full = io::copy(&mut io::repeat(1), &mut File::create(disk.join("ballast")).unwrap());
    assert_eq!(full.unwrap_err().kind(), io::ErrorKind::StorageFull);
}

#[tokio::test]
async fn a_full_disk_under_the_cache_and_the_log_changes_no_answer() {
    // The first disk has no room for a byte, and the second none for the cache's folder either.
    for setup in ["touch log", "touch log; mount -o remount,nr_inodes=3 .; touch ballast"] {
        let home = Home::with_numbers(20_000);
        let setup = format!("{setup}; cat /dev/zero >ballast 2>/dev/null");
        let (server, _) = serve_with_small_disk(&home, &setup, "TARN_CACHE_DIR");
        let client = server.client().await;
        for _ in 0..3 {
            assert_eq!(rows(&client, QUERY).await, ANSWER);
        }
        server.stop(libc::SIGTERM);
    }
}

#[tokio::test]
async fn a_full_disk_under_the_lake_fails_only_writes_until_there_is_room() {
    let home = Home::new();
    let (server, disk) = serve_with_small_disk(&home, "true", "TARN_LAKE");
    let client = server.client().await;
    rows(&client, "CREATE TABLE notes AS SELECT 0 AS id, 'first' AS text UNION ALL SELECT -1, 'second'").await;
    let statements = [
        "INSERT INTO notes VALUES (-2, 'third')",
        LARGE_INSERT,
        "DELETE FROM notes WHERE id = -1",
        "CREATE TABLE copy AS TABLE notes",
        "CREATE VIEW seen AS TABLE notes; DELETE FROM notes WHERE id = -2",
    ];
    fill(&disk);
    for sql in statements {
        assert_eq!(error(&client, sql).await.code(), &SqlState::DISK_FULL, "{sql}");
        assert_eq!(rows(&client, "SELECT id FROM notes ORDER BY id").await, ["-1", "0"]);
    }
    fs::remove_file(disk.join("ballast")).unwrap();
    for sql in statements {
        rows(&client, sql).await;
    }
    assert_eq!(rows(&client, "SELECT (SELECT count(*) FROM seen), count(*) FROM copy").await, ["9001|9002"]);
}

#[tokio::test]
async fn a_limit_on_file_sizes_is_like_a_full_disk() {
    let home = Home::with_numbers(20_000);
    let mut command = home.command();
    let limit = libc::rlimit { rlim_cur: 20_000, rlim_max: 20_000 };
    // SAFETY: the closure makes one system call, with a valid pointer.
    unsafe { command.pre_exec(move || checked(libc::setrlimit(libc::RLIMIT_FSIZE, &limit))) };
    let server = Server::start(&mut command);
    let client = server.client().await;
    rows(&client, "CREATE TABLE notes (id int, text text)").await;
    assert_eq!(rows(&client, QUERY).await, ANSWER);
    assert!(error(&client, LARGE_INSERT).await.message().contains("too large"));
    assert_eq!(rows(&client, QUERY).await, ANSWER);
    assert_eq!(rows(&client, "SELECT count(*) FROM notes").await, ["0"]);
    server.stop(libc::SIGTERM);
}

#[tokio::test]
async fn the_cache_works_where_io_uring_is_blocked() {
    for call in [libc::SYS_io_uring_setup, libc::SYS_io_uring_enter] {
        let home = Home::with_numbers(20_000);
        let mut command = home.command();
        // SAFETY: the closure only makes system calls.
        unsafe { command.env("TARN_LOG", "tarn=info").pre_exec(move || block(call)) };
        for has_data_file in [true, false] {
            let server = Server::start(command.stderr(File::create(home.path("log")).unwrap()));
            assert_eq!(rows(&server.client().await, QUERY).await, ANSWER);
            let reports = || fs::read_to_string(home.path("log")).unwrap().matches("io_uring is not available").count();
            eventually("the fallback is reported", || reports() > 0);
            server.stop(libc::SIGTERM);
            assert_eq!(reports(), 1);
            assert_eq!(fs::remove_file(home.path("lake/numbers/part-0.parquet")).is_ok(), has_data_file);
        }
    }
}

/// Makes a system call fail for this process from now on, as a container's seccomp profile does.
fn block(call: libc::c_long) -> io::Result<()> {
    let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 1, call as u32),
        step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32),
        step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    // SAFETY: the program and its steps outlive the call, which copies them.
    unsafe {
        checked(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1u64, 0u64, 0u64, 0u64))?;
        checked(libc::prctl(libc::PR_SET_SECCOMP, u64::from(libc::SECCOMP_MODE_FILTER), &raw const program))
    }
}

fn checked(result: libc::c_int) -> io::Result<()> {
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
