//! Where a program keeps its state, given its environment.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::manifest::Manifest;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct UsualRoot {
    /// As `root` and `root_env` in a manifest.
    root: Option<String>,
    variables: Vec<String>,
}

impl UsualRoot {
    pub fn of(manifest: &Manifest) -> Self {
        Self { root: manifest.root.clone(), variables: manifest.root_env.clone() }
    }

    /// It may be relative, if a variable is.
    pub fn locate<'a>(&self, home: &Path, variable: impl Fn(&str) -> Option<&'a OsStr>) -> Option<PathBuf> {
        let mut root = self.root.as_ref().map(PathBuf::from);
        for written in &self.variables {
            let (name, beneath) = written.split_once('/').unwrap_or((written, ""));
            if let Some(value) = variable(name) {
                root = Some(Path::new(value).join(beneath));
                break;
            }
        }
        let root = root?;
        Some(root.strip_prefix("~").map(|rest| home.join(rest)).unwrap_or(root))
    }
}
