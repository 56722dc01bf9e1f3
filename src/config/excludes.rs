//! A source's exclude patterns, from its files and its config. One that cannot match what it names is reported.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::anchor::{Anchor, Anchored, unexpanded_name, without_escapes};
use super::places::link_chain;
use super::{Machine, Source, SourceConfig, real_path};
use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::path::{Name, RelPath};
use crate::base::text::{escape, escape_path};
use crate::manifest::{Excludes, MAX_TEXT};
use crate::os::FileType;
use crate::root::Scan;

/// The patterns as the user wrote them.
#[derive(Clone, Default)]
pub(super) struct Written {
    pub patterns: Vec<String>,
    /// An exclude file that lay in the root and is gone. Only a restore, which may bring it back, does without it.
    lost_file: Option<PathBuf>,
}

impl Source {
    /// Fails if some of the excludes are unknown, so that what they are there to keep out is never read.
    pub fn check_exclude_files(&self) -> Result<()> {
        let Some(path) = &self.written.lost_file else { return Ok(()) };
        Err(Error::io("read", path, &rustix::io::Errno::NOENT.into())
            .with_hint("restore it, make it again, or take it out of `exclude_file` in the config"))
    }

    pub fn lost_exclude_file(&self) -> Option<&Path> {
        self.written.lost_file.as_deref()
    }

    /// The source with these patterns in place of those of its lost exclude file.
    pub fn with_stand_in(&self, patterns: Vec<String>) -> Result<Self> {
        let mut rules = self.compiled.rules().clone();
        rules.excludes.patterns.splice(0..0, patterns);
        let written = Written { lost_file: None, ..self.written.clone() };
        Ok(Self { compiled: Arc::new(rules.compile()?), written, ..self.clone() })
    }
}

impl Machine {
    pub(super) fn written_excludes(&self, config: &SourceConfig, root: &Path) -> Result<Written> {
        let lies_in_root = |path: &Path| {
            let real_root = real_path(root);
            config.via.is_none()
                && link_chain(path).iter().any(|step| step.starts_with(root) || step.starts_with(&real_root))
        };
        let mut written = Written::default();
        for path in config.exclude_file.iter().map(|path| self.places.resolve(path)) {
            match self.system.disk.read(&path, MAX_TEXT).at("read", &path) {
                Err(error) if error.kind() == ErrorKind::NotFound && lies_in_root(&path) => {
                    written.lost_file = Some(path)
                }
                bytes => written.patterns.extend(Excludes::lines(&bytes?, &path)?),
            }
        }
        written.patterns.extend(config.exclude.iter().cloned());
        Ok(written)
    }

    fn anchor_at<'a>(&self, config: &SourceConfig, root: &'a Path) -> Anchor<'a> {
        Anchor::new(root, config.via.is_none().then_some(&*self.places.home))
    }

    /// The patterns to match with: those written, each after its spelling from the root if it has another.
    pub(super) fn anchored_excludes(&self, written: &Written, config: &SourceConfig, root: &Path) -> Vec<String> {
        let anchor = self.anchor_at(config, root);
        let mut patterns = Vec::new();
        for pattern in &written.patterns {
            let (negation, path) = split_negation(pattern);
            if let Anchored::Also(inside) = anchor.anchor(path) {
                patterns.push(format!("{negation}{inside}"));
            }
            patterns.push(pattern.clone());
        }
        patterns
    }

    /// Names the patterns that cannot match what they seem to name. Links in the root are known only from a walk.
    pub fn report_ineffective_excludes(&self, source: &Source, scan: Option<&Scan>) {
        let anchor = self.anchor_at(&source.config, &source.root);
        for pattern in &source.written.patterns {
            let path = split_negation(pattern).1;
            let says =
                |why: &str| format!("the exclude `{}` of {} may match nothing: {why}", escape(pattern), source.name);
            let why = match anchor.anchor(path) {
                Anchored::Outside => {
                    self.user.note(&says(&format!("it lies outside {}", escape_path(&source.root))));
                    continue;
                }
                Anchored::Ineffective(why) => Some(why),
                Anchored::Also(inside) => obstacle(&inside, scan),
                Anchored::AsWritten => obstacle(path, scan),
            };
            if let Some(why) = why {
                self.user.warn(&says(&why));
            }
        }
    }
}

fn split_negation(pattern: &str) -> (&str, &str) {
    pattern.split_at(usize::from(pattern.starts_with('!')))
}

/// What keeps a pattern that is matched from the root from reaching its path.
fn obstacle(pattern: &str, scan: Option<&Scan>) -> Option<String> {
    if let Some(name) = unexpanded_name(pattern).map(escape) {
        return Some(format!(
            "`{name}` is not expanded; spell the path out, or write `\\{name}` for a file of that name"
        ));
    }
    let link = link_on_the_way(pattern, scan?)?;
    Some(format!("{link} is a link, which is saved as one and not followed; name the path that it leads to"))
}

/// The link, if any, that stands where the pattern needs a directory.
fn link_on_the_way(pattern: &str, scan: &Scan) -> Option<RelPath> {
    // A lone name matches at any depth, whatever the one at the top is.
    pattern.trim_end_matches('/').find('/')?;
    let (directories, _) = pattern.rsplit_once('/')?;
    let mut path = RelPath::root();
    for name in directories.split('/').filter(|name| !matches!(*name, "" | ".")) {
        path = path.join(&Name::new(without_escapes(name).as_bytes()).ok()?);
        if scan.find(&path)?.stat.file_type == FileType::Symlink {
            return Some(path);
        }
    }
    None
}
