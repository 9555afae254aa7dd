//! Files that have been stored for a transaction that is still open.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use object_store::ObjectStoreExt;
use url::Url;

use super::Store;

/// Keeps VACUUM off a new file, and deletes the file if it is dropped before a commit may have named it.
pub(crate) struct Claim {
    store: Arc<Store>,
    file: Url,
    is_released: AtomicBool,
}

impl Store {
    /// To be called before the file is stored.
    pub fn claim(self: &Arc<Self>, file: &Url) -> Arc<Claim> {
        self.claimed.lock().insert(file.clone());
        Arc::new(Claim { store: Arc::clone(self), file: file.clone(), is_released: AtomicBool::new(false) })
    }

    pub fn claimed(&self) -> Vec<Url> {
        self.claimed.lock().iter().cloned().collect()
    }
}

impl Claim {
    /// Leaves the file to a commit that may yet land, and so keeps VACUUM off it for as long as this process lives.
    pub fn leave_in_doubt(&self) {
        self.is_released.store(true, SeqCst);
    }

    /// Leaves the file to the log and to VACUUM.
    pub fn release(&self) {
        self.is_released.store(true, SeqCst);
        self.store.claimed.lock().remove(&self.file);
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if *self.is_released.get_mut() {
            return;
        }
        self.release();
        if let Ok(path) = self.store.path(&self.file) {
            // If this fails, the file is only litter.
            let objects = Arc::clone(&self.store.objects);
            self.store.runtime.spawn(async move { objects.delete(&path).await });
        }
    }
}
