//! The defaults that come from the machine, or from the cgroup that the process is in.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// The cores that the process may use, after its affinity mask and its cgroup's quota.
pub fn threads() -> NonZeroUsize {
    std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN)
}

/// What queries may take. The rest is left to the page cache, which holds the resident part of Tarn's cache.
pub fn memory_limit() -> u64 {
    // SAFETY: sysconf has no preconditions.
    let (pages, page_size) = unsafe { (libc::sysconf(libc::_SC_PHYS_PAGES), libc::sysconf(libc::_SC_PAGESIZE)) };
    let physical = (pages as u64).saturating_mul(page_size as u64);
    let membership = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limit = cgroup_memory(Path::new("/sys/fs/cgroup"), &membership);
    limit.map_or(physical, |limit| limit.min(physical)) / 10 * 7
}

/// How many of the `wanted` sessions there is room for. As many clients again may be logging in, and together they get
/// half of the files that the process may open, so that a crowd never fails a commit.
pub fn connections(wanted: usize) -> usize {
    let most = wanted.min(allow_open_files() / 4).max(1);
    if most < wanted {
        tracing::warn!("the limit on open files (ulimit -n) leaves room for only {most} connections");
    }
    most
}

/// Raises the limit on open files as far as the process may, since the usual one is only 1,024, and gives it.
fn allow_open_files() -> usize {
    let mut limit = libc::rlimit { rlim_cur: 1024, rlim_max: 1024 };
    // SAFETY: the call writes only to `limit`.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    let raised = libc::rlimit { rlim_cur: limit.rlim_max, ..limit };
    // SAFETY: the call only reads `raised`.
    let is_raised = unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &raised) } == 0;
    (if is_raised { raised } else { limit }).rlim_cur as usize
}

/// The lowest memory limit of the process's cgroup and those above it, in either version of the hierarchy.
fn cgroup_memory(root: &Path, membership: &str) -> Option<u64> {
    let limit = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (mount, file) = match controllers {
            "" => (root.to_owned(), "memory.max"),
            "memory" => (root.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        let read = |group: &Path| fs::read_to_string(mount.join(group).join(file)).ok()?.trim().parse::<u64>().ok();
        Path::new(group.trim_start_matches('/')).ancestors().filter_map(read).min()
    };
    membership.lines().filter_map(limit).min()
}

/// The allocator keeps freed memory for some seconds, which spares page faults. Near `limit`, it must not.
pub fn trim_memory(limit: usize) {
    if own_memory().is_some_and(|bytes| bytes > limit / 8 * 7) {
        crate::allocator::release();
    }
}

/// What is resident, without mapped files.
fn own_memory() -> Option<usize> {
    let figures = fs::read_to_string("/proc/self/statm").ok()?;
    let mut pages = figures.split(' ').skip(1).map(str::parse::<usize>);
    let (resident, of_files) = (pages.next()?.ok()?, pages.next()?.ok()?);
    // SAFETY: sysconf has no preconditions.
    Some(resident.saturating_sub(of_files) * unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize)
}

/// Tarn's folder in the user's cache folder.
pub fn cache_dir() -> Option<PathBuf> {
    let configured = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let under_home = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
    Some(configured.or_else(|| Some(env::home_dir()?.join(under_home)))?.join("tarn"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_above_the_process_counts() {
        let root = tempfile::tempdir().unwrap();
        let files = [("a/memory.max", "1000\n"), ("a/b/memory.max", "max\n"), ("memory/memory.limit_in_bytes", "700")];
        for (path, limit) in files {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, limit).unwrap();
        }
        assert_eq!(cgroup_memory(root.path(), "0::/a/b\n"), Some(1000));
        assert_eq!(cgroup_memory(root.path(), "5:cpu:/a\n4:memory:/docker/x\n"), Some(700));
        assert_eq!(cgroup_memory(root.path(), "0::/other\n"), None);
    }
}
