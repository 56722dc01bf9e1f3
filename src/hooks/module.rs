//! A hook as a TypeScript module that the agent loads. A file of that name that is not ours is never touched.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::hook::Hook;
use super::receipt::Receipt;
use crate::base::error::{At, Error, ErrorKind, Optional, Result};
use crate::base::text::escape_path;
use crate::config::{Context, link_target};
use crate::manifest::MAX_TEXT;
use crate::report::HookState;

const SOURCES: [(&str, &str); 3] = [
    ("openclaw.ts", include_str!("agents/openclaw.ts")),
    ("opencode.ts", include_str!("agents/opencode.ts")),
    ("pi.ts", include_str!("agents/pi.ts")),
];

/// What the modules share, and the line by which they ask for it. An agent gets one file, with the text in its place.
const SHARED: &str = include_str!("agents/tell.ts");
const IMPORT_OF_SHARED: &str = "import { tell } from \"./tell\";\n";

/// The string in the shared text that stands for the snapkeep command.
const PROGRAM: &str = "\"/path/to/snapkeep\"";

/// The first line of an installed module, by which it is known as ours.
const MARK: &str = "// Written by `snapkeep hook install`, and removed by `snapkeep hook remove`.\n";

pub(super) struct ModuleHook<'a> {
    pub context: &'a Context,
    pub file: &'a Path,
    pub source: &'a str,
    /// The texts of further files in its directory, by their names.
    pub beside: &'a BTreeMap<String, String>,
}

impl ModuleHook<'_> {
    /// Each file with its text. The module comes first.
    fn files(&self, program: &str) -> Vec<(PathBuf, String)> {
        let source = SOURCES.iter().find(|(name, _)| *name == self.source).map_or("", |(_, text)| text);
        let shared = SHARED.replace("export ", "").replace(PROGRAM, &serde_json::Value::from(program).to_string());
        let mut files = vec![(self.file.to_owned(), format!("{MARK}{}", source.replace(IMPORT_OF_SHARED, &shared)))];
        files.extend(self.beside.iter().map(|(name, text)| (self.file.with_file_name(name), text.clone())));
        files
    }

    fn read(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        self.context.system.disk.read(path, MAX_TEXT).optional().at("read", path)
    }
}

impl Hook for ModuleHook<'_> {
    fn state(&self, program: &str) -> Result<HookState> {
        let Some(present) = self.read(self.file)? else {
            for (path, text) in self.files(program) {
                if self.read(&path)?.is_some_and(|other| other != text.as_bytes()) {
                    return Err(in_the_way(&path));
                }
            }
            return Ok(HookState::Absent);
        };
        if !String::from_utf8_lossy(&present).contains(MARK.trim_end()) {
            return Err(in_the_way(self.file));
        }
        for (path, text) in self.files(program) {
            if self.read(&path)?.as_deref() != Some(text.as_bytes()) {
                return Ok(HookState::Outdated);
            }
        }
        Ok(HookState::Installed)
    }

    fn install(&self, program: &str, before: HookState) -> Result<()> {
        if before == HookState::Absent {
            Receipt::begin(self.file).save(self.context, self.file)?;
        }
        for (path, text) in self.files(program) {
            self.context.system.disk.save_keeping_access(&link_target(&path), text.as_bytes()).at("write", &path)?;
        }
        Ok(())
    }

    fn remove(&self) -> Result<()> {
        for (path, _) in self.files("").iter().rev() {
            std::fs::remove_file(path).optional().at("remove", path)?;
        }
        Receipt::load(self.context, self.file).settle(self.context, self.file);
        Ok(())
    }
}

fn in_the_way(path: &Path) -> Error {
    let message = format!("{} is in the way, and was not written by snapkeep", escape_path(path));
    Error::new(ErrorKind::Conflict, message).with_path(path).with_hint("give it another name")
}
