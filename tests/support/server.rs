//! A running `tarn` process.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use tokio_postgres::{Client, Config, NoTls};

use super::{Raw, eventually};

/// The binary, on loopback ports of the system's choosing, and with nothing from the environment of the tests.
pub fn tarn(subcommand: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tarn"));
    command.arg(subcommand).env_clear().envs([
        ("TARN_LISTEN", "127.0.0.1:0"),
        ("TARN_HTTP", "127.0.0.1:0"),
        ("TARN_THREADS", "2"),
        ("TARN_CACHE_SIZE", "256MB"),
        ("TARN_LOG", "tarn=error"),
    ]);
    command
}

/// Dropping the server kills it.
pub struct Server {
    process: Child,
    output: BufReader<ChildStdout>,
    pub address: SocketAddr,
    pub http: SocketAddr,
}

impl Server {
    pub fn start(command: &mut Command) -> Self {
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(process.stdout.take().unwrap());
        let address = line_after(&mut output, "listening on ").parse().unwrap();
        let http = line_after(&mut output, "http://").parse().unwrap();
        Self { process, output, address, http }
    }

    pub fn process_id(&self) -> u32 {
        self.process.id()
    }

    /// The rest of the next line of standard output that holds `marker`.
    pub fn output_after(&mut self, marker: &str) -> String {
        line_after(&mut self.output, marker)
    }

    pub async fn client(&self) -> Client {
        self.connect(Config::new().user("tester")).await.unwrap()
    }

    pub async fn connect(&self, config: &mut Config) -> Result<Client, tokio_postgres::Error> {
        let (client, connection) = config.hostaddr(self.address.ip()).port(self.address.port()).connect(NoTls).await?;
        tokio::spawn(connection);
        Ok(client)
    }

    /// A session over a bare socket, ready for its first query.
    pub fn raw(&self) -> Raw {
        let mut raw = Raw::connect(self.address);
        raw.startup(0, &[("user", "tester")]);
        raw.until_ready();
        raw
    }

    /// The whole response to a GET.
    pub fn get(&self, path: &str) -> String {
        let mut stream = TcpStream::connect(self.http).unwrap();
        write!(stream, "GET {path} HTTP/1.1\r\nHost: {}\r\n\r\n", self.http).unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        response
    }

    pub fn metric(&self, name: &str) -> u64 {
        let metrics = self.get("/metrics");
        metrics.lines().find_map(|line| line.strip_prefix(&format!("tarn_{name} "))).unwrap().parse().unwrap()
    }

    /// Waits until none of the process's threads has work.
    pub fn wait_until_idle(&self) {
        eventually("the server is idle", || {
            (0..10).all(|_| {
                std::thread::sleep(Duration::from_millis(10));
                !self.is_running_a_thread()
            })
        });
    }

    fn is_running_a_thread(&self) -> bool {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.process.id())).unwrap();
        let mut states = threads.filter_map(|thread| std::fs::read_to_string(thread.ok()?.path().join("status")).ok());
        states.any(|status| status.contains("State:\tR"))
    }

    /// How many of its open files have been unlinked.
    pub fn unnamed_files(&self) -> usize {
        let open = std::fs::read_dir(format!("/proc/{}/fd", self.process.id())).unwrap();
        // The first three are the test's own, which may be unlinked too.
        let paths = open.skip(3).filter_map(|entry| std::fs::read_link(entry.ok()?.path()).ok());
        paths.filter(|path| path.to_string_lossy().ends_with(" (deleted)")).count()
    }

    pub fn peak_memory_megabytes(&self) -> u64 {
        let status = std::fs::read(format!("/proc/{}/status", self.process.id())).unwrap();
        line_after(&mut &status[..], "VmHWM:").trim_end_matches(" kB").parse::<u64>().unwrap() / 1024
    }

    pub fn signal(&self, signal: i32) {
        // SAFETY: kill has no preconditions, and the id is that of a child which has not been waited for.
        assert_eq!(unsafe { libc::kill(self.process.id() as i32, signal) }, 0);
    }

    /// Sends a signal, and checks that the server exits by itself and without a fault.
    pub fn stop(self, signal: i32) {
        self.signal(signal);
        self.await_exit();
    }

    pub fn await_exit(mut self) {
        eventually("the server has exited", || self.process.try_wait().unwrap().is_some());
        assert!(self.process.wait().unwrap().success());
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

fn line_after(output: &mut impl BufRead, marker: &str) -> String {
    let rest = output.lines().find_map(|line| Some(line.unwrap().split_once(marker)?.1.trim().to_owned()));
    rest.unwrap_or_else(|| panic!("the output ended before {marker:?}"))
}
