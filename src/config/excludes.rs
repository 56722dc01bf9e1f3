//! A source's exclude patterns, from its files and its config. One that cannot match what it names is reported.

use std::path::Path;

use super::anchor::{Anchor, Anchored, unexpanded_name, without_escapes};
use super::context::Context;
use super::file::SourceConfig;
use super::links::{link_chain, real_path};
use super::root_patterns::RootPlace;
use super::source::{Source, WrittenExcludes};
use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::notice::Topic;
use crate::base::path::{Name, RelPath};
use crate::base::text::{escape, escape_path};
use crate::manifest::{Excludes, MAX_TEXT};
use crate::os::FileType;
use crate::root::Scan;

/// The lines of the source's exclude files, and then its own patterns.
pub(super) fn read_excludes(context: &Context, config: &SourceConfig, root: &Path) -> Result<WrittenExcludes> {
    let mut written = WrittenExcludes::default();
    for path in &config.exclude_file {
        let path = context.places.resolve(path);
        match context.system.disk.read(&path, MAX_TEXT).at("read", &path) {
            Ok(bytes) => written.patterns.extend(Excludes::lines(&bytes, &path)?),
            Err(error) if error.kind() == ErrorKind::NotFound && config.via.is_none() && lies_in(&path, root) => {
                written.lost_file = Some(path);
            }
            Err(error) => return Err(error),
        }
    }
    written.patterns.extend(config.exclude.iter().cloned());
    Ok(written)
}

/// Whether a path, or any link that it leads through, is in the root.
fn lies_in(path: &Path, root: &Path) -> bool {
    let real_root = real_path(root);
    link_chain(path).iter().any(|step| step.starts_with(root) || step.starts_with(&real_root))
}

/// Patterns that have to work, each after its spellings from the top of a snapshot. One that cannot match what it seems
/// to name is refused. `home` is that of the root's machine, if it is known.
pub(crate) fn anchored_or_refused(
    written: &[String],
    root: &Path,
    others: &[RootPlace],
    home: Option<&Path>,
) -> Result<Vec<String>> {
    let anchor = Anchor::new(root, home);
    let mut patterns = Vec::new();
    for pattern in written {
        let in_others = in_other_roots(others, pattern, home);
        let why = match anchor.anchor(pattern) {
            Anchored::Outside if !in_others.is_empty() => None,
            Anchored::Outside => Some(format!("it lies outside {}", escape_path(root))),
            Anchored::Ineffective(why) => Some(why),
            Anchored::Also(inside) => {
                let why = obstacle(&inside, None);
                patterns.push(inside);
                why
            }
            Anchored::AsWritten => obstacle(pattern, None),
        };
        if let Some(why) = why.or_else(|| others.iter().find_map(|other| other.obstacle_to(pattern, home))) {
            return Err(may_match_nothing(pattern, &why));
        }
        patterns.extend(in_others);
        patterns.push(pattern.clone());
    }
    Ok(patterns)
}

/// Refuses a pattern that would not keep a restore from what it seems to name.
pub(crate) fn check_effective(source: &Source, patterns: &[String], home: Option<&Path>) -> Result<()> {
    for pattern in patterns {
        if let Some(why) = source.each_root().find_map(|root| root.place().obstacle_to(pattern, home)) {
            return Err(may_match_nothing(pattern, &why));
        }
    }
    Ok(())
}

fn may_match_nothing(pattern: &str, why: &str) -> Error {
    Error::new(ErrorKind::Usage, format!("`{}` may match nothing: {why}", escape(pattern)))
}

fn in_other_roots(others: &[RootPlace], pattern: &str, home: Option<&Path>) -> Vec<String> {
    others.iter().flat_map(|other| other.patterns_from_top(&[pattern.to_owned()], home)).collect()
}

/// Names the patterns that cannot match what they seem to name. Links in the root are known only from a walk.
pub(crate) fn report_ineffective_excludes(context: &Context, source: &Source, scan: Option<&Scan>) {
    let home = source.home(&context.places);
    let anchor = Anchor::new(&source.root, home);
    let others: Vec<RootPlace> = source.others.iter().map(Source::place).collect();
    for pattern in &source.written_excludes.patterns {
        let (_, path) = Excludes::split_negation(pattern);
        let message =
            |why: &str| format!("the exclude `{}` of {} may match nothing: {why}", escape(pattern), source.name);
        let why = match anchor.anchor(path) {
            Anchored::Outside if !in_other_roots(&others, path, home).is_empty() => continue,
            Anchored::Outside => {
                context.note(Topic::Exclude, message(&format!("it lies outside {}", escape_path(&source.root))));
                continue;
            }
            Anchored::Ineffective(why) => Some(why),
            Anchored::Also(inside) => obstacle(&inside, scan),
            Anchored::AsWritten => obstacle(path, scan),
        };
        if let Some(why) = why {
            context.warn(Topic::Exclude, message(&why));
        }
    }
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
    if !pattern.trim_end_matches('/').contains('/') {
        return None;
    }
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
