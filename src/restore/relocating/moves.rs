//! Old absolute paths and their new ones.

use std::path::{Path, PathBuf};

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::escape_path;

/// The longest old path comes first, so that a directory's own move beats that of one around it.
#[derive(Default)]
pub(crate) struct Moves(Vec<(String, String)>);

impl Moves {
    /// Of two moves of one path, the earlier counts.
    pub fn add(&mut self, old: &Path, new: &Path) -> Result<()> {
        let text = |path: &Path| match path.components().collect::<PathBuf>().into_os_string().into_string() {
            Ok(text) if path.is_absolute() => Ok(text),
            _ => Err(Error::new(ErrorKind::Usage, format!("{} is no absolute path in UTF-8", escape_path(path)))),
        };
        // Every path lies in `/`, which is the home only of a user who has none.
        if old.parent().is_some() {
            self.0.push((text(old)?, text(new)?));
            self.0.sort_by_key(|(old, _)| std::cmp::Reverse(old.len()));
        }
        Ok(())
    }

    pub fn changes_anything(&self) -> bool {
        self.0.iter().any(|(old, new)| old != new)
    }

    pub(super) fn each(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(old, new)| (old.as_str(), new.as_str()))
    }

    /// `None` if the path has not moved.
    pub(super) fn new_path(&self, path: &str) -> Option<String> {
        for (old, new) in self.each() {
            if let Some(rest) = path.strip_prefix(old)
                && (rest.is_empty() || rest.starts_with('/'))
            {
                let new = if rest.is_empty() { new } else { new.trim_end_matches('/') };
                return Some(format!("{new}{rest}")).filter(|moved| moved != path);
            }
        }
        None
    }
}
