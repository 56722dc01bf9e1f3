//! This process and its neighbours, as far as files are concerned.

use std::os::unix::fs::MetadataExt;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::text::escape;

pub(crate) fn is_superuser() -> bool {
    rustix::process::geteuid().is_root()
}

/// A walk holds one descriptor for each level, which at full depth passes the usual soft limit.
pub(crate) fn raise_open_file_limit() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum.map(|hard| hard.min(65_536)), maximum });
}

/// The other processes that we can see holding any of these files open, each as "name (pid 7)".
pub(crate) fn holders_of(identities: &[(u64, u64)]) -> Vec<((u64, u64), String)> {
    let entries = |path: &std::path::Path| std::fs::read_dir(path).into_iter().flatten().flatten();
    let mut holders = Vec::new();
    for process in entries("/proc".as_ref()) {
        let pid = process.file_name().to_str().and_then(|name| name.parse::<u32>().ok());
        let Some(pid) = pid.filter(|pid| *pid != std::process::id()) else { continue };
        let open = entries(&process.path().join("fd")).filter_map(|fd| std::fs::metadata(fd.path()).ok());
        for identity in open.map(|file| (file.dev(), file.ino())).filter(|identity| identities.contains(identity)) {
            let name = std::fs::read(process.path().join("comm")).unwrap_or_default();
            holders.push((identity, format!("{} (pid {pid})", escape(name.trim_ascii()))));
        }
    }
    holders
}
