//! Noticing state that has been moved out of the root. It is named, and never followed:
//! the agent can write the setting that moves it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::base::error::Result;
use crate::base::path::{RelPath, without_dots};
use crate::base::text::{escape, escape_path, shell_word};
use crate::config::{HOME_SPELLINGS, Source, Sources, real_path};
use crate::manifest::{Class, Elsewhere, MAX_TEXT, Rules, json_setting};
use crate::ops::live::LiveRoot;
use crate::os::FileType;
use crate::root::{Detail, Scan};

/// How much of a source's name fits in a label before `-elsewhere`.
const NAME_CHARACTERS: usize = 50;

/// A directory that the root points to.
struct Pointer {
    /// The setting or the link, in words.
    cause: String,
    /// As it is written there.
    dir: PathBuf,
}

/// A sentence for each directory outside the root that holds the source's state and that no source covers.
pub(super) fn state_outside(live: &LiveRoot<'_>, scan: &Scan) -> Result<Vec<String>> {
    let mut sentences = Vec::new();
    let mut pointers = Vec::new();
    for Elsewhere { file, key } in live.source.compiled.elsewhere() {
        match directory_setting(live, file, key) {
            Ok(Some(dir)) => pointers.push(Pointer { cause: format!("{} in {file}", escape(key)), dir }),
            Ok(None) => {}
            Err(error) => {
                live.root().check()?;
                sentences.push(format!("whether {} has moved state out of the root is unknown: {error}", escape(key)));
            }
        }
    }
    pointers.extend(top_level_links(live, scan));

    for Pointer { cause, dir: written } in pointers {
        match locate(live, &written) {
            Some(dir) if is_covered(live, &dir) => {}
            Some(dir) => {
                let command = command_to_add(live.source, &dir);
                sentences.push(format!(
                    "{cause} points to {}, which no source covers; add it with `{command}`",
                    escape_path(&dir)
                ));
            }
            None => sentences.push(format!(
                "{cause} is {}, and where that lies is unknown; spell the path out there",
                escape_path(&written)
            )),
        }
    }
    Ok(sentences)
}

fn directory_setting(live: &LiveRoot<'_>, file: &RelPath, key: &str) -> Result<Option<PathBuf>> {
    let Some(bytes) = live.root().read_setting(file, MAX_TEXT)? else { return Ok(None) };
    match json_setting(&bytes, key, &file.to_path())? {
        Some(serde_json::Value::String(dir)) if !dir.trim().is_empty() => Ok(Some(dir.into())),
        _ => Ok(None),
    }
}

/// People move an agent's directories with links as well. In a plain directory a link is just a link.
fn top_level_links(live: &LiveRoot<'_>, scan: &Scan) -> Vec<Pointer> {
    let source = live.source;
    let mut links = Vec::new();
    if source.compiled.rules().without_excludes() == Rules::default() {
        return links;
    }
    for found in &scan.root.children {
        if found.stat.file_type == FileType::Symlink
            && let Detail::Special(link) = &found.detail
            && !(live.root().is_local() && source.root.join(&found.name).is_file())
        {
            links.push(Pointer {
                cause: format!("the link {}", found.name),
                dir: OsStr::from_bytes(&link.target).into(),
            });
        }
    }
    links
}

/// The absolute path; `None` if it starts with a variable that only the agent knows.
fn locate(live: &LiveRoot<'_>, written: &Path) -> Option<PathBuf> {
    let root = &live.source.root;
    let is_local = live.root().is_local();
    let dir = match HOME_SPELLINGS.iter().find_map(|home| written.strip_prefix(home).ok()) {
        Some(rest) if is_local => live.context.places.home.join(rest),
        // The home behind a command is unknown, and an agent's root usually lies right in it.
        Some(rest) => root.parent().unwrap_or(root).join(rest),
        None if written.as_os_str().as_bytes().starts_with(b"$") => return None,
        None => root.join(written),
    };
    Some(if is_local { real_path(&dir) } else { without_dots(&dir) })
}

fn is_covered(live: &LiveRoot<'_>, dir: &Path) -> bool {
    let source = live.source;
    let is_neighbour = |other: &Source| other.name != source.name && other.via_command() == source.via_command();
    keeps(source, dir) || Sources::new(live.context).loadable().filter(is_neighbour).any(|other| keeps(&other, dir))
}

fn keeps(source: &Source, dir: &Path) -> bool {
    let Ok(inside) = dir.strip_prefix(source.real_root()) else { return false };
    RelPath::typed(inside, None).is_ok_and(|inside| matches!(source.compiled.classify(&inside, true), Class::Keep(_)))
}

/// The sentence is stored in the snapshot, and whichever front end restores that shows it. So unlike a hint, it is the
/// same whoever makes the snapshot.
fn command_to_add(source: &Source, dir: &Path) -> String {
    let dir = shell_word(dir.as_os_str().as_bytes());
    let mut command = format!("snapkeep source add {:.NAME_CHARACTERS$}-elsewhere {dir}", source.name);
    if let Some(via) = &source.config.via {
        command += &format!(" --via {}", shell_word(via));
    }
    if let Some(helper) = &source.config.helper {
        command += &format!(" --helper {}", shell_word(helper.as_os_str().as_bytes()));
    }
    command
}
