//! Sharing a snapshot out among a source's roots. A root that the snapshot lacks gets no share, and is not touched.

use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::base::text::escape;
use crate::config::{Places, Source, real_path};
use crate::manifest::LeftOut;
use crate::ops::choose::Chosen;
use crate::restore::{Options, Plan, expand_globs, select_paths};
use crate::snapshot::{Snapshot, in_other_root, in_snapshot, other_roots_path};

/// What one root gets, as if it were the only one.
pub(super) struct Share<'a> {
    pub source: &'a Source,
    pub snapshot: Snapshot,
    pub options: Options,
}

/// The snapshot's roots that have no place on this machine.
#[derive(Default)]
pub(super) struct Homeless {
    /// The source does without them on purpose.
    declined: Vec<LeftOut>,
    unknown: Vec<LeftOut>,
}

impl Homeless {
    pub fn add_to(&self, plan: &mut Plan) {
        plan.not_restored.extend_from_slice(&self.declined);
        plan.gaps.extend_from_slice(&self.unknown);
    }
}

/// The first root always has a share, and comes first.
pub(super) fn share_out<'a>(
    places: &Places,
    chosen: &Chosen,
    target: &'a Source,
    options: &Options,
) -> Result<(Vec<Share<'a>>, Homeless)> {
    let Chosen { trees, snapshot } = chosen;
    let index = trees.root_index(&snapshot.record)?;
    let paths = expand_globs(trees, &snapshot.record.root, &options.paths)?;
    let is_whole = paths.is_empty();
    let (in_others, in_first): (Vec<_>, Vec<_>) =
        paths.into_iter().partition(|path| !index.is_empty() && path.starts_with(&other_roots_path()));
    if !snapshot.listing.version.is_safety() {
        // This names a path that is in none of them.
        select_paths(trees, &snapshot.record.root, &in_others, &[])?;
    }

    let passes_over_root = !is_whole && in_first.is_empty();
    let first_options = Options { paths: in_first, passes_over_root, ..options.clone() };
    let mut shares = vec![Share { source: target, snapshot: snapshot.clone(), options: first_options }];
    let mut homeless = Homeless::default();
    for (name, snapshot) in trees.other_roots(snapshot)? {
        let mut paths: Vec<RelPath> = in_others.iter().filter_map(|path| in_other_root(&name, path)).collect();
        if is_whole || in_others.contains(&other_roots_path()) || paths.iter().any(RelPath::is_root) {
            paths.clear();
        } else if paths.is_empty() {
            continue;
        }
        let place = index.get(&name).map(|root| root.root.as_str()).unwrap_or_default();
        // A manifest's root is the same wherever it lies. The name of any other may since have gone to another directory.
        let is_this_root = |other: &&Source| {
            other.root_name.as_ref() == Some(&name)
                && (target.manifest.roots.contains_key(&name) || other.real_root() == real_path(&places.resolve(place)))
        };
        if let Some(source) = target.others.iter().find(is_this_root) {
            shares.push(Share { source, snapshot, options: Options { paths, ..options.clone() } });
            continue;
        }
        let reason = format!("it was saved from {}, which is no root of {} here", escape(place), target.name);
        let left_out = LeftOut::new(in_snapshot(Some(&name), &RelPath::root()), reason);
        let is_skipped = target.config.skip_roots.contains(&name);
        let is_declined = if options.is_recovery {
            is_skipped && options.has_lost_rules
        } else {
            is_skipped || target.manifest.roots.contains_key(&name)
        };
        if is_declined {
            homeless.declined.push(left_out);
        } else {
            homeless.unknown.push(left_out);
        }
    }
    Ok((shares, homeless))
}
