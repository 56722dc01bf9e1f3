//! Searching all versions, for text and for names.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::choose::choose_history;
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::browse::{
    self, FileHits, Matcher, MatcherOptions, PathGlob, Place, Unread, VersionSet, VersionWalk, Versions,
};
use crate::config::{Context, Sources, Stores};
use crate::format::HistoryId;
use crate::format::store::History;
use crate::report::{Cell, EntryInfo, Excerpt, FoundPath, Hit, NotSearched, Occurrence, SnapshotInfo, VersionRange};
use crate::root::is_in_git;
use crate::snapshot::{Next, SourceRef, Trees, is_config_history};

/// Where text is searched for, and how.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct GrepOptions {
    /// Only this source's snapshots. By default, those of every source and host in the store.
    pub source: Option<SourceRef>,
    /// Only what matches one of these globs, and what lies beneath it. One without a slash matches a name anywhere.
    pub paths: Vec<String>,
    /// Match letters of either case.
    pub ignore_case: bool,
    /// The pattern is plain text, and no regular expression.
    pub fixed: bool,
    /// Give one hit for each file, with the versions that have any match, and no excerpt.
    pub names_only: bool,
}

/// Where names are searched for, and how.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FindOptions {
    /// Only this source's snapshots. By default, those of every source and host in the store.
    pub source: Option<SourceRef>,
    /// Match letters of either case.
    pub ignore_case: bool,
    /// Only the paths that the latest snapshot lacks.
    pub deleted: bool,
}

/// Hands each hit to `visit`, and returns what could not be searched.
pub(crate) fn grep(
    context: &Context,
    pattern: &str,
    options: &GrepOptions,
    visit: &mut dyn FnMut(Hit) -> Result<()>,
) -> Result<Vec<NotSearched>> {
    let how =
        MatcherOptions { ignore_case: options.ignore_case, is_fixed: options.fixed, first_only: options.names_only };
    let matcher = Matcher::new(pattern, how)?;
    let mut globs = Vec::new();
    for typed in &options.paths {
        globs.push(glob(context, options.source.as_ref(), typed, false)?);
    }
    each_history(context, options.source.as_ref(), |trees, history| {
        browse::grep(trees, &history.versions.listings, &matcher, &globs, &mut |FileHits { path, hits }| {
            if !options.names_only {
                for hit in hits {
                    visit(history.hit(&path, hit))?;
                }
                return Ok(());
            }
            let mut versions = VersionSet::default();
            for hit in &hits {
                versions.add(&hit.versions);
            }
            visit(Hit { file: history.occurrence(&path, &versions), line: None, cell: None, excerpt: None })
        })
    })
}

/// Hands each path that matches to `visit`, and returns what could not be searched.
pub(crate) fn find(
    context: &Context,
    typed: &str,
    options: &FindOptions,
    visit: &mut dyn FnMut(FoundPath) -> Result<()>,
) -> Result<Vec<NotSearched>> {
    let glob = glob(context, options.source.as_ref(), typed, options.ignore_case)?;
    // In a project, git's own files would drown the names that matter.
    let hides_git = context.is_about_checkpoints() && !typed.contains(".git");
    each_history(context, options.source.as_ref(), |trees, history| {
        let mut walk = VersionWalk::new(trees);
        walk.visit_all(&history.versions.listings, &mut |path, variants| {
            if hides_git && is_in_git(path) {
                return Ok(Next::Skip);
            }
            // A gap has the name, and nothing that could be brought back.
            let saved = variants.iter().filter(|variant| !variant.entry.is_gap());
            if glob.matches(path)
                && let Some(last) = saved.clone().max_by_key(|variant| variant.versions.last())
            {
                let mut versions = VersionSet::default();
                for variant in saved {
                    versions.add(&variant.versions);
                }
                let EntryInfo { entry_type, size, .. } = EntryInfo::new(path, &last.entry);
                if !options.deleted || !history.versions.has_latest(&versions) {
                    visit(FoundPath { occurrence: history.occurrence(path, &versions), entry_type, size })?;
                }
            }
            Ok(if glob.may_match_beneath(path) { Next::Descend } else { Next::Skip })
        })?;
        Ok(walk.unread)
    })
}

/// An absolute path inside the source's root means what it does in every other verb.
fn glob(context: &Context, source: Option<&SourceRef>, typed: &str, ignore_case: bool) -> Result<PathGlob> {
    if let Some(source) = source
        && typed.starts_with('/')
        && let Ok(inside) = Sources::new(context).relative_path(&source.name, Path::new(typed))
    {
        let anchored = if inside.is_root() { ".".to_owned() } else { format!("/{}", inside.to_path().display()) };
        return PathGlob::new(&anchored, ignore_case);
    }
    PathGlob::new(typed, ignore_case)
}

fn each_history(
    context: &Context,
    source: Option<&SourceRef>,
    mut search: impl FnMut(&Arc<Trees>, &Searched) -> Result<Vec<Unread>>,
) -> Result<Vec<NotSearched>> {
    let store = Stores::new(context).main()?;
    let wanted = source.map(|source| choose_history(context, &store, source)).transpose()?;
    let trees = Arc::new(Trees::open(&store)?);
    let mut not_searched = Vec::new();
    for (id, history) in &store.state().histories {
        if wanted.as_ref().map_or(is_config_history(id), |wanted| wanted != id) {
            continue;
        }
        let searched = Searched {
            id: id.clone(),
            project: history.fields.get(&History::PROJECT).map(|root| OsStr::from_bytes(&root.path).into()),
            versions: Versions::new(&history.snapshots),
        };
        for Unread { path, versions, error } in search(&trees, &searched)? {
            not_searched
                .push(NotSearched { occurrence: searched.occurrence(&path, &versions), reason: error.to_string() });
        }
    }
    Ok(not_searched)
}

/// One history that is searched.
struct Searched {
    id: HistoryId,
    project: Option<PathBuf>,
    versions: Versions,
}

impl Searched {
    fn occurrence(&self, path: &RelPath, set: &VersionSet) -> Occurrence {
        let mut versions = Vec::new();
        for range in set.ranges() {
            // Safety snapshots come after the saved ones, and do not continue them.
            let first_safety = self.versions.saved.clamp(range.start, range.end);
            for part in [range.start..first_safety, first_safety..range.end] {
                if let (Some(first), Some(last)) = (part.clone().next(), part.clone().next_back()) {
                    versions.push(self.range(first, last));
                }
            }
        }
        Occurrence {
            source: self.id.name.clone(),
            host: self.id.host.clone(),
            project: self.project.clone(),
            path: path.clone(),
            path_hex: EntryInfo::hex_unless_text(path),
            versions,
            in_latest: self.versions.has_latest(set),
        }
    }

    fn range(&self, first: usize, last: usize) -> VersionRange {
        let first = SnapshotInfo::new(&self.id, &self.versions.listings[first]);
        let last = SnapshotInfo::new(&self.id, &self.versions.listings[last]);
        VersionRange {
            first: first.selector_text(),
            last: last.selector_text(),
            first_created: first.created,
            last_created: last.created,
        }
    }

    fn hit(&self, path: &RelPath, found: browse::Hit) -> Hit {
        let mut hit = Hit { file: self.occurrence(path, &found.versions), line: None, cell: None, excerpt: None };
        match found.place {
            Place::Line(line) => hit.line = Some(line),
            Place::Cell(browse::Cell { table, rowid, column }) => {
                hit.cell = Some(Cell { table: table.to_string(), column: column.to_string(), rowid });
            }
            Place::Binary => {}
        }
        let excerpt = found.excerpt;
        if !excerpt.is_binary {
            let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
            hit.excerpt = Some(Excerpt {
                before: text(&excerpt.text[..excerpt.matched.start]),
                matched: text(&excerpt.text[excerpt.matched.clone()]),
                after: text(&excerpt.text[excerpt.matched.end..]),
                cut_before: excerpt.is_cut_before,
                cut_after: excerpt.is_cut_after,
            });
        }
        hit
    }
}
