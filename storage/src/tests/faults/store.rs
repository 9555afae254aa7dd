//! A bucket in memory that fails as it is told to.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, GetResultPayload, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    ObjectStoreExt, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use parking_lot::Mutex;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The request fails and has no effect.
    Error,
    /// So do the next few.
    Throttling,
    /// A write takes effect and reports failure. A read or a listing breaks off halfway.
    LostReply,
    /// A write reports failure, and takes effect two requests later.
    Timeout,
    /// Neither this request nor any later one arrives: the process has died, or the store is down.
    Death,
    /// The same, just after this request has taken effect.
    DeathAfter,
}

impl Fault {
    pub const ALL: [Self; 6] =
        [Self::Error, Self::Throttling, Self::LostReply, Self::Timeout, Self::Death, Self::DeathAfter];
    /// To a read, each of the others is one of these.
    pub const OF_READS: [Self; 3] = [Self::Error, Self::LostReply, Self::Death];
    const THROTTLED_REQUESTS: usize = 7;
}

#[derive(Clone, Debug)]
pub struct Request {
    pub is_write: bool,
    pub path: Path,
    pub fault: Option<Fault>,
}

/// Is given the number of each request, and its path.
pub type Schedule = Box<dyn FnMut(usize, &Path) -> Option<Fault> + Send>;

#[derive(Default)]
struct State {
    /// A request that is under way takes the schedule, and must not put it back once this is over.
    is_following: bool,
    schedule: Option<Schedule>,
    requests: Vec<Request>,
    /// Requests fail up to this number.
    down_until: usize,
    /// The writes that have timed out, each with the number of the request that it lands before.
    late: Vec<(usize, Path, PutPayload, PutOptions)>,
}

/// One process's way to the files.
#[derive(Clone)]
pub struct FaultyStore {
    files: Arc<InMemory>,
    state: Arc<Mutex<State>>,
}

impl FaultyStore {
    pub fn over(files: &Arc<InMemory>) -> Self {
        Self { files: Arc::clone(files), state: Arc::default() }
    }

    /// Requests are numbered from here.
    pub fn follow(&self, schedule: impl FnMut(usize, &Path) -> Option<Fault> + Send + 'static) {
        *self.state.lock() = State { is_following: true, schedule: Some(Box::new(schedule)), ..State::default() };
    }

    /// Lets the late writes land and ends all faults. Returns the requests that there were.
    pub fn recover(&self) -> Vec<Request> {
        futures::executor::block_on(self.land_late_writes(usize::MAX));
        std::mem::take(&mut *self.state.lock()).requests
    }

    async fn land_late_writes(&self, now: usize) {
        let due: Vec<_> = self.state.lock().late.extract_if(.., |(at, ..)| *at <= now).collect();
        for (_, path, payload, options) in due {
            let _ = self.files.put_opts(&path, payload, options).await;
        }
    }

    /// Fails a request that is to have no effect, and otherwise says what is to become of it.
    async fn admit(&self, is_write: bool, path: &Path) -> Result<Option<Fault>> {
        let now = self.state.lock().requests.len();
        self.land_late_writes(now).await;
        // The schedule runs unlocked, so that it can make requests of its own.
        let mut schedule = self.state.lock().schedule.take();
        let planned = schedule.as_mut().and_then(|schedule| schedule(now, path));
        let mut state = self.state.lock();
        if !state.is_following {
            return Ok(None);
        }
        state.schedule = state.schedule.take().or(schedule);
        let fault = if now < state.down_until { Some(Fault::Error) } else { planned };
        match fault {
            Some(Fault::Throttling) => state.down_until = now + Fault::THROTTLED_REQUESTS,
            Some(Fault::Death | Fault::DeathAfter) => state.down_until = usize::MAX,
            _ => {}
        }
        state.requests.push(Request { is_write, path: path.clone(), fault });
        match fault {
            Some(Fault::Error | Fault::Throttling | Fault::Death) => Err(failure()),
            fault => Ok(fault),
        }
    }
}

fn failure() -> Error {
    Error::Generic { store: "test", source: "the request failed".into() }
}

fn reply<T>(fault: Option<Fault>, outcome: Result<T>) -> Result<T> {
    if fault.is_some() { Err(failure()) } else { outcome }
}

#[async_trait]
impl ObjectStore for FaultyStore {
    async fn put_opts(&self, path: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        let fault = self.admit(true, path).await?;
        if fault == Some(Fault::Timeout) {
            let state = &mut *self.state.lock();
            state.late.push((state.requests.len() + 1, path.clone(), payload, options));
            return Err(failure());
        }
        reply(fault, self.files.put_opts(path, payload, options).await)
    }

    async fn put_multipart_opts(&self, path: &Path, options: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        reply(self.admit(true, path).await?, self.files.put_multipart_opts(path, options).await)
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        if self.admit(false, path).await?.is_none() {
            return self.files.get_opts(path, options).await;
        }
        let mut found = self.files.get_opts(path, options.clone()).await.map_err(|_| failure())?;
        let bytes = self.files.get_opts(path, options).await?.bytes().await?;
        found.payload =
            GetResultPayload::Stream(stream::iter([Ok(bytes.slice(..bytes.len() / 2)), Err(failure())]).boxed());
        Ok(found)
    }

    fn delete_stream(&self, paths: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let store = self.clone();
        let delete = move |path: Path| {
            let store = store.clone();
            async move { reply(store.admit(true, &path).await?, store.files.delete(&path).await.map(|()| path)) }
        };
        paths.and_then(delete).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let (store, prefix) = (self.clone(), prefix.cloned().unwrap_or_default());
        let listing = async move {
            let fault = store.admit(false, &prefix).await?;
            let mut files: Vec<_> = store.files.list(Some(&prefix)).collect().await;
            if fault.is_some() {
                files.splice(files.len() / 2.., [Err(failure())]);
            }
            Ok::<_, Error>(stream::iter(files))
        };
        stream::once(listing).try_flatten().boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        let fault = self.admit(false, &prefix.cloned().unwrap_or_default()).await?;
        reply(fault, self.files.list_with_delimiter(prefix).await)
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        reply(self.admit(true, to).await?, self.files.copy_opts(from, to, options).await)
    }
}

impl fmt::Display for FaultyStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("FaultyStore")
    }
}

impl fmt::Debug for FaultyStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
