//! What installing a hook had to make, so that removing it takes away that and nothing that the user had.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::error::{At, Result};
use crate::config::Context;
use crate::manifest::MAX_TEXT;

/// Without one, removing takes away each key that it leaves empty, and no settings file or directory.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Receipt {
    /// How many of the directories that lead to the hook's file were made.
    pub made_directories: usize,
    pub made_file: bool,
    /// The text of a settings file that had nothing but white space.
    pub blank_text: Option<String>,
    /// For each event, how many of the keys on the way to its hooks were there.
    pub existing_keys: BTreeMap<String, usize>,
}

/// `file` is the one that has the hook.
fn path(context: &Context, file: &Path) -> PathBuf {
    context.places.state.join("hooks").join(blake3::hash(file.as_os_str().as_encoded_bytes()).to_hex().as_str())
}

impl Receipt {
    /// For a hook that is about to be put into `file`.
    pub fn begin(file: &Path) -> Self {
        let made_directories = file.ancestors().skip(1).take_while(|dir| dir.symlink_metadata().is_err()).count();
        Self { made_directories, made_file: !file.exists(), ..Self::default() }
    }

    pub fn load(context: &Context, file: &Path) -> Self {
        let bytes = context.system.disk.read(&path(context, file), MAX_TEXT).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    pub fn save(&self, context: &Context, file: &Path) -> Result<()> {
        let path = path(context, file);
        context.system.disk.save(&path, &serde_json::to_vec(self).expect("plain fields")).at("write", &path)
    }

    /// Removes the directories that were made, unless something has been put in them, and then the receipt.
    pub fn settle(self, context: &Context, file: &Path) {
        for dir in file.ancestors().skip(1).take(self.made_directories) {
            let _ = std::fs::remove_dir(dir);
        }
        let _ = std::fs::remove_file(path(context, file));
    }
}
