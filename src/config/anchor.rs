//! Exclude patterns that start outside the root: at `/`, `~` or `$HOME`. A pattern is matched from the root, so each
//! of these is spelled again from there, or else has a reason why it cannot be.
//!
//! A link is followed only to find the root. One that leads anywhere else would make a pattern leave out a path
//! that the user never named.

use std::io::ErrorKind::InvalidInput;
use std::path::{Path, PathBuf};

use super::links::real_path;
use super::places::HOME_SPELLINGS;
use crate::base::text::escape_path;
use crate::manifest::Excludes;

/// The characters that a backslash has to make literal.
const SPECIAL: [char; 5] = ['*', '?', '[', ']', '\\'];

const WILDCARD_ABOVE: &str = "it starts outside the root, and has a wildcard above it; write it from the root";

pub(super) struct Anchor<'a> {
    root: &'a Path,
    /// `None` for a root behind a command, where neither the home nor any link is known.
    local: Option<Local>,
}

struct Local {
    real_root: PathBuf,
    home: PathBuf,
    real_home: PathBuf,
}

pub(super) enum Anchored {
    /// It means what it says.
    AsWritten,
    /// It also means this pattern, which starts at the root.
    Also(String),
    /// It is about some other directory, as a line of an exclude file that several sources share may be.
    Outside,
    /// Why it will not leave out what it seems to name.
    Ineffective(String),
}

impl<'a> Anchor<'a> {
    pub fn new(root: &'a Path, home: Option<&Path>) -> Self {
        let local = |home: &Path| Local { real_root: real_path(root), home: home.into(), real_home: real_path(home) };
        Self { root, local: home.map(local) }
    }

    /// `pattern` is without its `!`.
    pub fn anchor(&self, pattern: &str) -> Anchored {
        let in_home = HOME_SPELLINGS.iter().find_map(|home| pattern.strip_prefix(home)?.strip_prefix('/'));
        match (&self.local, in_home) {
            (None, Some(_)) => Anchored::Ineffective("the home behind `via` is unknown; spell the path out".to_owned()),
            (Some(local), Some(rest)) => self.locate_in_home(local, rest),
            (_, None) if pattern.starts_with('/') => self.locate_absolute(pattern),
            (_, None) => Anchored::AsWritten,
        }
    }

    /// A leading `/` means the root, as in `.gitignore`, but users also write whole paths of the machine.
    fn locate_absolute(&self, pattern: &str) -> Anchored {
        if let Some(inside) = self.after_root(pattern) {
            return if inside == pattern { Anchored::AsWritten } else { Anchored::Also(inside.to_owned()) };
        }
        if self.has_wildcard_above_root(pattern) {
            return Anchored::Ineffective(WILDCARD_ABOVE.to_owned());
        }
        let followed = self.local.as_ref().and_then(|local| local.follow(Path::new("/"), &pattern[1..]));
        followed.unwrap_or(Anchored::AsWritten)
    }

    fn has_wildcard_above_root(&self, absolute: &str) -> bool {
        let real_root = self.local.as_ref().map(|local| &*local.real_root);
        real_root.into_iter().chain([self.root]).any(|root| Excludes::leads_through(absolute, root))
    }

    fn locate_in_home(&self, local: &Local, rest: &str) -> Anchored {
        if let Some(home) = local.real_home.strip_prefix(&local.real_root).ok().and_then(Path::to_str) {
            return match format!("/{}/{rest}", literal(home)).replace("//", "/") {
                inside if inside == "/" => Anchored::Ineffective("it names the root itself".to_owned()),
                inside => Anchored::Also(inside),
            };
        }
        if let Some(inside) = local.home.join(rest).to_str().and_then(|absolute| self.after_root(absolute)) {
            return Anchored::Also(inside.to_owned());
        }
        if let Some(anchored) = local.follow(&local.real_home, rest) {
            return anchored;
        }
        let mut named = local.real_home.clone();
        for name in rest.split('/').filter(|name| !name.is_empty()) {
            if name.contains(SPECIAL) {
                break;
            }
            named.push(name);
        }
        if local.real_root.starts_with(named) {
            Anchored::Ineffective("it names the root, or has a wildcard above it; write it from the root".to_owned())
        } else {
            Anchored::Outside
        }
    }

    /// What follows the root in an absolute pattern that spells it as the config does.
    fn after_root<'p>(&self, absolute: &'p str) -> Option<&'p str> {
        let inside = absolute.strip_prefix(self.root.to_str()?.trim_end_matches('/'))?;
        (inside.starts_with('/') && inside.len() > 1).then_some(inside)
    }
}

impl Local {
    /// Goes down from `start`, which has no links in it, by the names in `rest`. `None` if nothing in the root is met.
    fn follow(&self, start: &Path, mut rest: &str) -> Option<Anchored> {
        let mut here = start.to_owned();
        while !rest.is_empty() {
            let name;
            (name, rest) = rest.split_once('/').unwrap_or((rest, ""));
            let step = here.join(without_escapes(name));
            // Unlike a stat, this does not ask a filesystem that is mounted there, which may hang. It fails with
            // `InvalidInput` for anything that exists and is no link.
            here = match std::fs::read_link(&step) {
                Ok(_) => real_path(&step),
                Err(cause) if cause.kind() == InvalidInput || self.real_root.starts_with(&step) => step.clone(),
                Err(_) => return None,
            };
            let Ok(inside) = here.strip_prefix(&self.real_root) else {
                // Beyond a link, a wildcard in the rest of the pattern may still lead down into the root.
                if here != step
                    && let Some(target) = here.to_str()
                    && Excludes::leads_through(&format!("{}/{rest}", literal(target)), &self.real_root)
                {
                    return Some(Anchored::Ineffective(WILDCARD_ABOVE.to_owned()));
                }
                continue;
            };
            if !inside.as_os_str().is_empty() {
                let why = format!(
                    "the link {} is not followed; write `/{}` in its place",
                    escape_path(&step),
                    escape_path(inside)
                );
                return Some(Anchored::Ineffective(why));
            }
            return if rest.is_empty() { None } else { Some(Anchored::Also(format!("/{rest}"))) };
        }
        None
    }
}

/// The first name that a shell would have replaced: `$NAME`, `${NAME}`, or `~user` at the start of a path.
pub(super) fn unexpanded_name(pattern: &str) -> Option<&str> {
    let is_variable = |name: &&str| {
        let is_upper = |rest: &str| rest.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
        name.strip_prefix('$').is_some_and(|rest| rest.starts_with('{') || (!rest.is_empty() && is_upper(rest)))
    };
    let is_user = |name: &&str| name.strip_prefix('~').is_some_and(|user| user.starts_with(char::is_alphabetic));
    let first = pattern.trim_end_matches('/').split_once('/').map(|(first, _)| first);
    first.filter(is_user).or_else(|| pattern.split('/').find(is_variable))
}

/// A pattern that matches just this path.
fn literal(path: &str) -> String {
    let mut pattern = String::new();
    for character in path.chars() {
        if SPECIAL.contains(&character) {
            pattern.push('\\');
        }
        pattern.push(character);
    }
    pattern
}

pub(super) fn without_escapes(name: &str) -> String {
    let mut plain = String::new();
    let mut characters = name.chars();
    while let Some(character) = characters.next() {
        if character == '\\'
            && let Some(escaped) = characters.next()
        {
            plain.push(escaped);
        } else {
            plain.push(character);
        }
    }
    plain
}
