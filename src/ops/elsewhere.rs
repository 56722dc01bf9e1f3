//! Noticing state that has been moved out of the root. It is named, and never followed:
//! the agent can write the setting that moves it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::base::text::{escape, escape_path, shell_word};
use crate::config::{Machine, Source, real_path};
use crate::manifest::{Class, Elsewhere, MAX_TEXT, Rules, json_setting};
use crate::os::FileType;
use crate::root::{Detail, Found, Root, Scan};

impl Machine {
    /// A sentence for each directory outside the root that holds the source's state and that no source covers.
    pub(super) fn state_outside(&self, source: &Source, root: &dyn Root, scan: &Scan) -> Result<Vec<String>> {
        let (mut moved, mut gaps) = (Vec::new(), Vec::new());
        for Elsewhere { file, key } in source.compiled.elsewhere() {
            let read = root.read_setting(file, MAX_TEXT);
            match read.and_then(|bytes| bytes.map(|bytes| json_setting(&bytes, key, &file.to_path())).transpose()) {
                Ok(Some(Some(serde_json::Value::String(dir)))) if !dir.trim().is_empty() => {
                    moved.push((format!("{} in {file}", escape(key)), PathBuf::from(dir)));
                }
                Ok(_) => {}
                Err(error) => {
                    root.check()?;
                    gaps.push(format!("whether {} has moved state out of the root is unknown: {error}", escape(key)));
                }
            }
        }
        // People move an agent's directories with links as well. In a plain directory a link is just a link.
        let is_declared = source.compiled.rules().without_excludes() != Rules::default();
        let may_be_dir = |found: &&Found| !root.is_local() || !source.root.join(&found.name).is_file();
        for found in scan
            .root
            .children
            .iter()
            .filter(|found| is_declared && found.stat.file_type == FileType::Symlink)
            .filter(may_be_dir)
        {
            if let Detail::Special(link) = &found.detail {
                moved.push((format!("the link {}", found.name), PathBuf::from(OsStr::from_bytes(&link.target))));
            }
        }
        for (cause, dir) in moved {
            let dir = match dir.strip_prefix("~").or(dir.strip_prefix("$HOME")).or(dir.strip_prefix("${HOME}")) {
                Err(_) if dir.as_os_str().as_bytes().starts_with(b"$") => {
                    gaps.push(format!(
                        "{cause} is {}, and where that lies is unknown; spell the path out there",
                        escape_path(&dir)
                    ));
                    continue;
                }
                Ok(rest) if root.is_local() => self.places.home.join(rest),
                Ok(rest) => source.root.parent().unwrap_or(&source.root).join(rest),
                Err(_) => source.root.join(dir),
            };
            let dir = if root.is_local() { real_path(&dir) } else { without_dots(&dir) };
            if !self.is_covered(source, &dir) {
                let name = format!("{:.50}-elsewhere", source.name);
                let mut command = format!("snapkeep source add {name} {}", shell_word(dir.as_os_str().as_bytes()));
                command.extend(source.config.via.iter().map(|via| format!(" --via {}", shell_word(via))));
                let helper = source.config.helper.iter().map(|helper| shell_word(helper.as_os_str().as_bytes()));
                command.extend(helper.map(|helper| format!(" --helper {helper}")));
                gaps.push(format!(
                    "{cause} points to {}, which no source covers; add it with `{command}`",
                    escape_path(&dir)
                ));
            }
        }
        Ok(gaps)
    }

    fn is_covered(&self, source: &Source, dir: &Path) -> bool {
        let others =
            self.config.sources.keys().filter(|name| **name != source.name).filter_map(|name| self.source(name).ok());
        others.filter(|other| other.way() == source.way()).chain([source.clone()]).any(|other| {
            let inside = dir.strip_prefix(other.real_root()).ok().and_then(|inside| RelPath::typed(inside, None).ok());
            inside.is_some_and(|inside| matches!(other.compiled.classify(&inside, true), Class::Keep(_)))
        })
    }
}

fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(component);
        }
    }
    plain
}
