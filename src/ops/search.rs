//! Searching all versions, for text and for names.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::choose::choose_history;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::text::escape;
use crate::browse::{
    self, FileHits, Matcher, MatcherOptions, PathGlob, Place, Unread, VersionSet, VersionWalk, Versions,
};
use crate::config::{Context, Sources, Stores, root_of};
use crate::format::HistoryId;
use crate::format::store::Listing;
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
    let mut is_any_covered = false;
    let not_searched = each_history(context, options.source.as_ref(), |trees, history| {
        let mut globs = Vec::new();
        for typed in &options.paths {
            globs.push(history.glob(context, typed, false)?);
        }
        let outcome =
            browse::grep(trees, &history.versions.listings, &matcher, &globs, &mut |FileHits { path, hits }| {
                if !options.names_only {
                    for hit in hits {
                        visit(history.hit(&path, hit))?;
                    }
                    return Ok(());
                }
                let versions = VersionSet::union(hits.iter().map(|hit| &hit.versions));
                visit(Hit { file: history.occurrence(&path, &versions), line: None, cell: None, excerpt: None })
            })?;
        is_any_covered |= outcome.is_any_covered;
        Ok(outcome.unread)
    })?;
    // A mistyped path must not read as "no hit".
    if !options.paths.is_empty() && !is_any_covered && not_searched.is_empty() {
        let message = format!("no version has a path that matches {}", escape(options.paths.join(" or ")));
        return Err(Error::new(ErrorKind::NotFound, message));
    }
    Ok(not_searched)
}

/// Hands each path that matches to `visit`, and returns what could not be searched.
pub(crate) fn find(
    context: &Context,
    typed: &str,
    options: &FindOptions,
    visit: &mut dyn FnMut(FoundPath) -> Result<()>,
) -> Result<Vec<NotSearched>> {
    // In a project, git's own files would drown the names that matter.
    let hides_git = context.is_about_checkpoints() && !typed.contains(".git");
    each_history(context, options.source.as_ref(), |trees, history| {
        let glob = history.glob(context, typed, options.ignore_case)?;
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
                let versions = VersionSet::union(saved.map(|variant| &variant.versions));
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
        let searched =
            Searched { id: id.clone(), project: root_of(history), versions: Versions::new(&history.snapshots) };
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
    /// A glob with a slash starts where a path does in every other verb. An absolute one that lies outside the root is
    /// taken from the root, as in a `.gitignore`.
    fn glob(&self, context: &Context, typed: &str, ignore_case: bool) -> Result<PathGlob> {
        let path = Path::new(typed);
        let trimmed = typed.trim_end_matches('/');
        let is_name = !trimmed.contains('/') && trimmed != ".";
        let inside = match &self.project {
            _ if is_name => None,
            Some(root) if context.project().is_none() => RelPath::typed(path, Some(root)).ok(),
            _ => Sources::new(context).relative_path(&self.id.name, path).ok(),
        };
        match inside {
            Some(inside) if inside.is_root() => PathGlob::new("**", ignore_case),
            Some(inside) => PathGlob::new(&format!("/{}", inside.to_path().display()), ignore_case),
            None => PathGlob::new(typed, ignore_case),
        }
    }

    fn occurrence(&self, path: &RelPath, set: &VersionSet) -> Occurrence {
        let mut versions = Vec::new();
        for (first, last) in self.versions.runs(set) {
            versions.push(self.range(first, last));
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

    fn range(&self, first: &Listing, last: &Listing) -> VersionRange {
        let first = SnapshotInfo::new(&self.id, first);
        let last = SnapshotInfo::new(&self.id, last);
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
            Place::Cell(browse::Cell { table, rowid, column, .. }) => {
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
