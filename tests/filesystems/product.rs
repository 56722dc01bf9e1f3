//! Runs the binary in a throwaway home, and reads from its answer what it admits to.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

use crate::oracle::Gaps;

/// Only turns a command that hangs into a failure. One takes well under a second.
pub const TIME_LIMIT: Duration = Duration::from_secs(600);

pub const DONE: i32 = 0;
pub const FAILED: i32 = 1;
pub const DONE_WITH_GAPS: i32 = 3;

/// The home holds the store, the config and the caches, and is not on the filesystem under test.
pub struct Product {
    binary: PathBuf,
    home: TempDir,
}

impl Product {
    pub fn new(binary: &Path) -> Self {
        Self { binary: binary.to_owned(), home: tempfile::tempdir().unwrap() }
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn run(&self, arguments: &[&str]) -> Answer {
        let mut command = Command::new("timeout");
        command.args(["--signal=KILL", &TIME_LIMIT.as_secs().to_string()]).arg(&self.binary);
        command.args(arguments).arg("--json").env_clear().env("HOME", self.home()).env("PATH", "/usr/bin:/bin");
        let output = command.current_dir(self.home()).stdin(Stdio::null()).output().unwrap();
        let document: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let said = match document["error"]["message"].as_str() {
            Some(message) => message.to_owned(),
            None => String::from_utf8_lossy(&output.stderr).trim().replace('\n', "; "),
        };
        let account = format!("`{}` ended with {}: {said}", arguments.join(" "), output.status);
        Answer { code: output.status.code(), document, account }
    }

    /// Starts what a hook would, for the project at `root`.
    #[cfg(not(feature = "portable"))]
    pub fn start_watcher(&self, root: &Path) -> std::process::Child {
        let mut command = Command::new(&self.binary);
        command.args(["background", "watcher"]).arg(root).env_clear().env("HOME", self.home()).spawn().unwrap()
    }

    pub fn add_source(&self, name: &str, root: &Path) {
        let added = self.run(&["source", "add", name, text(root)]);
        assert_eq!(added.code, Some(DONE), "{}", added.account);
    }
}

pub fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

pub struct Answer {
    pub code: Option<i32>,
    pub document: Value,
    /// The command, its exit code and its messages, for a report.
    pub account: String,
}

impl Answer {
    pub fn is_done(&self) -> bool {
        matches!(self.code, Some(DONE | DONE_WITH_GAPS))
    }

    /// The selector of the snapshot that a create made.
    pub fn selector(&self) -> String {
        format!("v{}", self.document["version"])
    }

    /// The `path` of each element of a list in the document.
    pub fn paths(&self, list: &str) -> Vec<String> {
        self.list(list).iter().map(|element| element["path"].as_str().unwrap().to_owned()).collect()
    }

    /// What a create named. A warning counts only with exit code 3, since 0 says that all was saved.
    pub fn gaps_of_create(&self) -> Gaps {
        if self.code != Some(DONE_WITH_GAPS) {
            return Gaps::default();
        }
        let mut paths = self.paths("not_saved");
        for warning in self.list("warnings") {
            if let Some((path, _)) = warning.as_str().unwrap().split_once(": ") {
                paths.push(path.to_owned());
            }
        }
        Gaps(paths)
    }

    fn list(&self, name: &str) -> &[Value] {
        self.document[name].as_array().map_or(&[], Vec::as_slice)
    }
}
