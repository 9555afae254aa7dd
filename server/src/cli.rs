//! The command line. Every flag is also a `TARN_*` variable.

use std::net::{SocketAddr, ToSocketAddrs};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use clap::error::ErrorKind;
use clap::{Args, Parser, ValueEnum};

/// An analytic database that serves Delta Lake tables to PostgreSQL clients.
#[derive(Parser)]
#[command(name = "tarn", version)]
pub enum Command {
    /// Serve the Delta tables in a folder or a bucket
    Serve {
        /// A folder, created if absent, or an s3://, az:// or gs:// URL
        #[arg(long, env = "TARN_LAKE", default_value = "./lake", value_name = "DIR|URL", hide_env_values = true)]
        lake: String,
        #[command(flatten)]
        server: ServerFlags,
    },
    /// Generate a small TPC-H lake in a temporary folder, and serve it
    Demo {
        /// The TPC-H scale factor: 1 is six million line items
        #[arg(long, env = "TARN_SCALE", default_value = "0.1", value_parser = scale)]
        scale: f64,
        #[command(flatten)]
        server: ServerFlags,
    },
}

/// The flags that `serve` and `demo` share.
#[derive(Args)]
#[command(
    after_help = "Set TARN_PASSWORD to require a password for the user \"tarn\", and TARN_LOG to filter the log."
)]
pub struct ServerFlags {
    /// Where PostgreSQL clients connect; any address but loopback needs TARN_PASSWORD
    #[arg(long, env = "TARN_LISTEN", value_name = "HOST:PORT", value_parser = address)]
    #[arg(default_value = "127.0.0.1:5432")]
    pub listen: SocketAddr,
    /// Where the cache is kept [default: "tarn" in the user's cache folder]
    #[arg(long, env = "TARN_CACHE_DIR", value_name = "DIR")]
    pub cache_dir: Option<PathBuf>,
    /// The most disk that the cache takes, such as 20GB [default: a third of the free space]
    #[arg(long, env = "TARN_CACHE_SIZE", value_name = "SIZE", value_parser = size)]
    pub cache_size: Option<u64>,
    /// The most memory that the server takes, beyond which queries spill [default: 70% of the machine's or its cgroup's]
    #[arg(long, env = "TARN_MEMORY_LIMIT", value_name = "SIZE", value_parser = size)]
    pub memory_limit: Option<u64>,
    /// Where queries keep the rows that do not fit in memory [default: the cache's folder]
    #[arg(long, env = "TARN_SPILL_DIR", value_name = "DIR")]
    pub spill_dir: Option<PathBuf>,
    /// Threads that run queries [default: the cores of the machine or its cgroup]
    #[arg(long, env = "TARN_THREADS", value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// The most sessions that may be open at once
    #[arg(long, env = "TARN_MAX_CONNECTIONS", default_value = "1000", value_name = "N")]
    pub max_connections: NonZeroUsize,
    /// Serve the console, /health and /metrics here [default: off, and 127.0.0.1:8432 in the demo]
    #[arg(long, env = "TARN_HTTP", value_name = "HOST:PORT", value_parser = address)]
    pub http: Option<SocketAddr>,
    /// Exit once no session has been in a statement or a transaction for so long, such as 10m
    #[arg(long, env = "TARN_AUTO_STOP", value_name = "TIME", value_parser = positive_time)]
    pub auto_stop: Option<Duration>,
    /// How long statements and transactions may go on after SIGTERM
    #[arg(long, env = "TARN_DRAIN_TIMEOUT", value_name = "TIME", value_parser = time, default_value = "20s")]
    pub drain_timeout: Duration,
    /// Offer TLS with this PEM certificate chain
    #[arg(long, env = "TARN_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, env = "TARN_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// Without keys in the environment, ask the cloud's instance-metadata service for credentials
    #[arg(long, env = "TARN_INSTANCE_CREDENTIALS", value_parser = BoolishValueParser::new())]
    pub instance_credentials: bool,
    /// Where the query history is kept
    #[arg(long, env = "TARN_HISTORY", value_enum, default_value = "lake")]
    pub history: HistoryPlace,
    /// Log each statement that takes at least this long, such as 500ms or 1s
    #[arg(long, env = "TARN_SLOW_QUERY", value_name = "TIME", value_parser = time)]
    pub slow_query: Option<Duration>,
    /// The form of the log's lines
    #[arg(long, env = "TARN_LOG_FORMAT", value_enum, default_value = "text")]
    pub log_format: LogFormat,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum HistoryPlace {
    Lake,
    Memory,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// Reads the arguments, or says what is wrong with them. Exits after printing help or the version.
pub fn parse() -> Result<Command, String> {
    Command::try_parse().map_err(|error| {
        if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
            error.exit();
        }
        let text = error.to_string();
        let cause = text.split("\n\n").next().unwrap_or_default();
        format!("{} (see tarn --help)", cause.trim_start_matches("error: "))
    })
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let addresses = text.to_socket_addrs().map_err(|error| format!("{error}; expected the form 127.0.0.1:5432"))?;
    addresses.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| "the host has no address".to_owned())
}

fn scale(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|scale| (0.001..=100.0).contains(scale)).ok_or("expected a number from 0.001 to 100")
}

/// A length of time such as `30s` or `1.5h`, of up to a year.
fn time(text: &str) -> Result<Duration, &'static str> {
    const EXPECTED: &str = "expected a time such as 30s, 10m or 2h";
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let seconds = match unit {
        "ms" => 0.001,
        "" | "s" => 1.0,
        "m" | "min" => 60.0,
        "h" => 3600.0,
        "d" => 86_400.0,
        _ => return Err(EXPECTED),
    } * number.trim().parse::<f64>().map_err(|_| EXPECTED)?;
    if (0.0..=366.0 * 86_400.0).contains(&seconds) { Ok(Duration::from_secs_f64(seconds)) } else { Err(EXPECTED) }
}

fn positive_time(text: &str) -> Result<Duration, &'static str> {
    Some(time(text)?).filter(|time| !time.is_zero()).ok_or("expected a time above zero")
}

/// Bytes, from a size such as `512MB` or `1.5GB`. Units are powers of 1024, as in PostgreSQL.
pub fn size(text: &str) -> Result<u64, &'static str> {
    const EXPECTED: &str = "expected a size such as 512MB or 20GB";
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let power = match unit.to_ascii_lowercase().as_str() {
        "" | "b" => 0,
        "k" | "kb" | "kib" => 1,
        "m" | "mb" | "mib" => 2,
        "g" | "gb" | "gib" => 3,
        "t" | "tb" | "tib" => 4,
        _ => return Err(EXPECTED),
    };
    let bytes = number.trim().parse::<f64>().map_err(|_| EXPECTED)? * 1024f64.powi(power);
    if (1.0..i64::MAX as f64).contains(&bytes) { Ok(bytes as u64) } else { Err(EXPECTED) }
}

#[cfg(test)]
mod tests {
    use super::size;

    #[test]
    fn sizes_take_units_and_fractions() {
        assert_eq!(size("20GB"), Ok(20 << 30));
        assert_eq!(size("1.5 mib"), Ok(3 << 19));
        assert_eq!(size("4096"), Ok(4096));
    }

    #[test]
    fn sizes_are_positive_and_finite() {
        for text in ["", "GB", "0", "-1GB", "inf", "5 parsecs", "99999999999TB"] {
            assert!(size(text).is_err(), "{text}");
        }
    }
}
