//! Noticing state that has been moved out of the root. It is named, and never followed:
//! the agent can write the setting that moves it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::base::error::{At, Error, Result};
use crate::base::path::{RelPath, without_dots};
use crate::base::text::{count, escape, escape_path, shell_word};
use crate::config::{HOME_SPELLINGS, Source, Sources, real_path};
use crate::manifest::{Elsewhere, MAX_TEXT, Rules, paths_in_setting};
use crate::ops::live::LiveRoot;
use crate::os::FileType;
use crate::root::{Detail, Scan};

/// How much of a source's name fits in a label before `-elsewhere`.
const NAME_CHARACTERS: usize = 50;

/// Each sentence is stored in the snapshot, and there may be a link for every file.
const MAX_SENTENCES: usize = 100;

/// What a link deep in a root leads to in these is the system's, such as an interpreter, and no agent's state.
const SYSTEM_DIRECTORIES: [&str; 9] = ["/bin", "/dev", "/lib", "/lib64", "/proc", "/run", "/sbin", "/sys", "/usr"];

/// The links in directories of these names were made by an installer, and lead to what it can install again.
const INSTALLS: [&str; 3] = ["node_modules", ".venv", "venv"];

/// A place that the root points to.
struct Pointer {
    /// The setting, the variable or the link, in words.
    cause: String,
    /// As it is written there, or from the root if that is relative to a link.
    written: PathBuf,
    /// It is a link below the top of the root. Many of those have nothing to do with where an agent keeps its state.
    is_deep_link: bool,
}

/// State that no source covers.
pub(super) struct Outside {
    pub sentence: String,
    /// Where it is, if it could become one of the source's roots.
    pub coverable: Option<PathBuf>,
}

/// Each place that holds some of the source's state and that no source covers. `live` is one of the source's roots.
pub(super) fn state_outside(source: &Source, live: &LiveRoot<'_>, scan: &Scan) -> Result<Vec<Outside>> {
    let mut found = Vec::new();
    let mut unknown = |sentence| found.push(Outside { sentence, coverable: None });
    let mut pointers = Vec::new();
    let mut unreadable = BTreeSet::new();
    let mut files = BTreeMap::new();
    for Elsewhere { file, key } in live.source.compiled.elsewhere() {
        let bytes = files.entry(file).or_insert_with(|| read_settings(live, file));
        match bytes.as_ref().map_err(Error::clone).and_then(|bytes| places_in_setting(live, file, bytes, key)) {
            Ok(places) => {
                let cause = format!("{} in {file}", escape(key));
                pointers.extend(places.into_iter().map(|written| Pointer::new(&cause, written)));
            }
            Err(error) if unreadable.insert(file) => {
                live.root().check()?;
                unknown(format!("whether {} has moved state out of the root is unknown: {error}", escape(key)));
            }
            Err(_) => {}
        }
    }
    for name in live.source.manifest.elsewhere_env.iter().filter(|_| live.root().is_local()) {
        pointers.extend(live.context.variables.get(name).map(|value| Pointer::new(&escape(name), value)));
    }
    // People move an agent's state with links as well. In a plain directory a link is just a link.
    if source.manifest.rules != Rules::default() || !live.source.files.is_empty() {
        pointers.extend(links(scan));
    }
    if pointers.is_empty() {
        return Ok(found);
    }

    let mut sources = vec![source.clone()];
    let is_neighbour = |other: &Source| other.name != source.name && other.via_command() == source.via_command();
    sources.extend(Sources::new(live.context).loadable().filter(is_neighbour));
    let mut seen = BTreeSet::new();
    for Pointer { cause, written, is_deep_link } in pointers {
        let Some(place) = locate(live, &written) else {
            let written = escape_path(&written);
            let sentence = format!("{cause} is {written}, and where that lies is unknown; spell the path out there");
            found.push(Outside { sentence, coverable: None });
            continue;
        };
        let is_file = live.root().is_local() && place.is_file();
        let is_covered = sources.iter().flat_map(Source::each_root).any(|root| root.keeps(&place, is_file));
        if !is_covered && (!is_deep_link || may_be_state(live, &place)) && seen.insert(place.clone()) {
            found.push(describe(source, &cause, place));
        }
    }
    if found.len() > MAX_SENTENCES {
        let more = count(found.split_off(MAX_SENTENCES).len(), "more link");
        found.push(Outside { sentence: format!("what no source covers is the target of {more}"), coverable: None });
    }
    Ok(found)
}

impl Pointer {
    fn new(cause: &str, written: impl Into<PathBuf>) -> Self {
        Self { cause: cause.to_owned(), written: written.into(), is_deep_link: false }
    }
}

fn read_settings(live: &LiveRoot<'_>, file: &RelPath) -> Result<Vec<u8>> {
    let full_path = live.source.root.join(file.to_path());
    // A dotfile manager makes the file a link. Only the places that it names are taken from it.
    if live.root().is_local() && full_path.is_file() {
        return live.context.system.disk.read(&full_path, MAX_TEXT).at("read", &full_path);
    }
    Ok(live.root().read_setting(file, MAX_TEXT)?.unwrap_or_default())
}

fn places_in_setting(live: &LiveRoot<'_>, file: &RelPath, bytes: &[u8], key: &str) -> Result<Vec<String>> {
    let last_name = key.rsplit('.').next().unwrap_or(key).to_lowercase();
    let lacks_name = || std::str::from_utf8(bytes).is_ok_and(|text| !text.to_lowercase().contains(&last_name));
    match paths_in_setting(bytes, key, &file.to_path()) {
        Ok(places) => Ok(places.into_iter().filter(|place| !place.trim().is_empty()).collect()),
        // A malformed file that does not even have the setting's name in it has moved nothing.
        Err(_) if !live.source.manifest.rules.is_strict_json(file) && lacks_name() => Ok(Vec::new()),
        Err(error) => Err(error),
    }
}

fn links(scan: &Scan) -> Vec<Pointer> {
    let mut links = Vec::new();
    scan.each(&mut |dir, found| {
        if found.stat.file_type == FileType::Symlink
            && let Detail::Special(link) = &found.detail
            && !dir.names().any(|name| INSTALLS.iter().any(|install| name.as_bytes() == install.as_bytes()))
        {
            links.push(Pointer {
                cause: format!("the link {}", dir.join(&found.name)),
                written: Path::new(".").join(dir.to_path()).join(OsStr::from_bytes(&link.target)),
                is_deep_link: !dir.is_root(),
            });
        }
    });
    links
}

/// For what a deep link leads to.
fn may_be_state(live: &LiveRoot<'_>, place: &Path) -> bool {
    let is_file_or_directory = !live.root().is_local() || place.is_file() || place.is_dir();
    let is_the_systems =
        SYSTEM_DIRECTORIES.iter().any(|dir| place.starts_with(dir)) && !place.starts_with("/run/media");
    is_file_or_directory && !is_the_systems && !place.starts_with(live.source.real_root())
}

/// The sentence is stored in the snapshot, and whichever front end restores that shows it. So unlike a hint, it is the
/// same whoever makes the snapshot.
fn describe(source: &Source, cause: &str, place: PathBuf) -> Outside {
    let overlaps = |root: &Source| {
        let real = root.real_root();
        real.starts_with(&place) || (root.files.is_empty() && place.starts_with(&real))
    };
    let is_coverable = source.via.is_none() && place.exists() && !source.each_root().any(overlaps);
    let word = shell_word(place.as_os_str().as_bytes());
    let command = if is_coverable {
        format!("snapkeep source edit {} --add-root {word}", source.name)
    } else {
        command_to_add(source, &word)
    };
    let sentence =
        format!("{cause} points to {}, which no source covers; add it with `{command}`", escape_path(&place));
    Outside { sentence, coverable: is_coverable.then_some(place) }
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

fn command_to_add(source: &Source, dir: &str) -> String {
    let mut command = format!("snapkeep source add {:.NAME_CHARACTERS$}-elsewhere {dir}", source.name);
    if let Some(via) = &source.config.via {
        command += &format!(" --via {}", shell_word(via));
    }
    if let Some(helper) = &source.config.helper {
        command += &format!(" --helper {}", shell_word(helper.as_os_str().as_bytes()));
    }
    command
}
