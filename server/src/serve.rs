//! Starts the server, accepts connections, and stops on a signal or when nobody needs it.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use tarn_exec::{Engine, Pool};
use tarn_storage::{CacheConfig, Lake, LakeConfig};
use tarn_types::{Error, Result, SqlState};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;
use tokio::signal::unix::{SignalKind, signal};

use crate::admission::Admission;
use crate::cli::{HistoryPlace, ServerFlags};
use crate::database::Database;
use crate::http::Site;
use crate::lifecycle::{self, Lifecycle};
use crate::metrics::Metrics;
use crate::monitor::Monitor;
use crate::session::Backends;
use crate::statement::Reruns;
use crate::wire::{Access, Endpoint};
use crate::{allocator, failed, machine};

/// Serves `lake` until it is told to stop. Once it listens, it prints its addresses and then the `greeting`.
pub fn run(lake: &str, flags: ServerFlags, greeting: impl FnOnce(SocketAddr) -> String) -> Result<()> {
    let access = Access::new(flags.listen, flags.tls_cert.as_deref().zip(flags.tls_key.as_deref()))?;
    let threads = flags.threads.unwrap_or_else(machine::threads).get();
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    allocator::economize(&mut builder, 2 * threads + 4);
    let runtime = builder
        .worker_threads(threads)
        .thread_name("tarn-io")
        // Blocking threads plan statements, and any thread may drop one, which recurses as deeply.
        .thread_stack_size(tarn_planner::STACK_SIZE)
        .thread_keep_alive(lifecycle::THREAD_KEEP_ALIVE)
        .enable_all()
        .build()
        .map_err(|error| failed("start threads", error))?;
    let database = Arc::new(open(lake, &flags, threads, runtime.handle())?);
    runtime.block_on(listen(&flags, access, &database, greeting))?;
    // A blocking thread may still be waiting for an object store, on behalf of a session that has ended.
    runtime.shutdown_background();
    Ok(())
}

fn open(lake: &str, flags: &ServerFlags, threads: usize, runtime: &Handle) -> Result<Database> {
    let dir = flags.cache_dir.clone().or_else(machine::cache_dir).ok_or_else(|| {
        Error::new(SqlState::CONFIG_FILE_ERROR, "cannot find the user's cache folder").hint("Pass --cache-dir.")
    })?;
    let spill_dir = flags.spill_dir.clone().unwrap_or_else(|| dir.clone());
    let config = LakeConfig {
        location: lake.to_owned(),
        cache: Some(CacheConfig { dir, size: flags.cache_size }),
        instance_credentials: flags.instance_credentials,
    };
    let lake = Arc::new(Lake::open(config, runtime.clone())?);
    let memory_limit = flags.memory_limit.unwrap_or_else(machine::memory_limit);
    tarn_types::size::set_memory_limit(memory_limit as usize);
    tracing::debug!("queries have {threads} threads and {} MB", memory_limit >> 20);
    let pool = Pool::new(memory_limit as usize, spill_dir).watched(machine::trim_memory);
    Ok(Database {
        monitor: Monitor::start((flags.history == HistoryPlace::Lake).then(|| Arc::clone(&lake)), flags.slow_query)?,
        lake,
        engine: Engine::new(threads, Arc::clone(&pool)),
        admission: Admission::new(pool),
        reruns: Reruns::default(),
        lifecycle: Lifecycle::new(),
        metrics: Metrics::default(),
        backends: Backends::new(),
        max_connections: machine::connections(flags.max_connections.get()),
    })
}

async fn listen(
    flags: &ServerFlags,
    access: Access,
    database: &Arc<Database>,
    greeting: impl FnOnce(SocketAddr) -> String,
) -> Result<()> {
    let watch = |kind| signal(kind).map_err(|error| failed("watch for signals", error));
    let (mut interrupt, mut terminate) = (watch(SignalKind::interrupt())?, watch(SignalKind::terminate())?);

    let endpoint = Arc::new(Endpoint::new(Arc::clone(database), access));
    let (listener, address) = bind(flags.listen, "--listen").await?;
    let mut banner = format!("Tarn is listening on {address}\n");
    if let Some(http) = flags.http {
        let (listener, address) = bind(http, "--http").await?;
        let site = Arc::new(Site::new(Arc::clone(database), Arc::clone(&endpoint)));
        banner.push_str(&format!("The console is at {}\n", site.url(address)));
        tokio::spawn(accept(listener, move |stream| Arc::clone(&site).serve(stream)));
    }
    banner.push_str(&greeting(address));
    // A server whose standard output is closed can still serve.
    let _ = io::stdout().write_all(banner.as_bytes());

    let clients = Arc::clone(&endpoint);
    tokio::spawn(accept(listener, move |stream| Arc::clone(&clients).serve(stream)));
    tokio::spawn(Arc::clone(&database.admission).supervise(Arc::clone(&database.lake)));
    tokio::spawn(lifecycle::give_memory_back(Arc::clone(database)));
    let unneeded = OptionFuture::from(flags.auto_stop.map(|time| database.lifecycle.unneeded_for(time)));
    let (cause, patience) = tokio::select! {
        _ = interrupt.recv() => ("SIGINT", Duration::ZERO),
        _ = terminate.recv() => ("SIGTERM", flags.drain_timeout),
        Some(()) = unneeded => ("--auto-stop", flags.drain_timeout),
    };
    tracing::info!("shutting down because of {cause}");
    tokio::select! {
        () = shut_down(database, &endpoint, patience) => return Ok(()),
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    endpoint.shut_down().await;
    Ok(())
}

/// The port stays open meanwhile, for cancel requests.
async fn shut_down(database: &Database, endpoint: &Endpoint, patience: Duration) {
    let _ = tokio::time::timeout(patience, database.lifecycle.drain()).await;
    endpoint.shut_down().await;
    let (history, lake) = (Arc::clone(&database.monitor.history), Arc::clone(&database.lake));
    let flush = move || {
        history.flush();
        lake.flush();
    };
    let _ = tokio::task::spawn_blocking(flush).await;
}

/// The listener, and its address with the port that the system chose if it was 0.
async fn bind(address: SocketAddr, flag: &str) -> Result<(TcpListener, SocketAddr)> {
    let bound = TcpListener::bind(address).await.and_then(|listener| Ok((listener.local_addr()?, listener)));
    let (address, listener) = bound.map_err(|error| {
        failed(&format!("listen on {address}"), error).hint(format!("Choose another address with {flag}."))
    })?;
    Ok((listener, address))
}

/// Starts a task for each connection, for ever.
async fn accept<F: Future<Output = ()> + Send + 'static>(listener: TcpListener, serve: impl Fn(TcpStream) -> F) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(serve(stream))),
            Err(error) => {
                // Most likely there are too many open files, which only time can mend.
                tracing::warn!("could not accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}
