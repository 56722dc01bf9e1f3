//! Saying what a source keeps or leaves out, and by which rule.

use std::path::Path;

use super::live::LiveRoot;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::text::{escape, escape_path};
use crate::config::{Context, Sources, report_ineffective_excludes};
use crate::format::Label;
use crate::manifest::{Class, CompiledRules, LeftOut};
use crate::report::Explanation;
use crate::root::{Detail, Scan};

/// Explains one path, which need not exist, or else the top of the root and all that is left out.
pub(crate) fn explain(context: &Context, name: &Label, typed: Option<&Path>) -> Result<Vec<Explanation>> {
    let source = Sources::new(context).get(name)?;
    let live = LiveRoot::open(context, &source)?;
    let mut filter = live.filter()?;
    let scan = filter.scan(live.root())?;
    report_ineffective_excludes(context, &source, scan.as_ref());
    let paths = match (typed, &scan) {
        (Some(typed), _) => vec![source.relative_path(typed)?],
        (None, Some(scan)) => overview(scan),
        (None, None) => {
            let message = format!("{} does not exist", escape_path(&source.root));
            return Err(Error::new(ErrorKind::NotFound, message).with_path(&source.root));
        }
    };
    let typed_as_dir = typed.is_some_and(|path| path.as_os_str().as_encoded_bytes().ends_with(b"/"));
    let mut explanations = Vec::new();
    for path in paths {
        let is_dir = live.root().stat(&path)?.map_or(typed_as_dir, |stat| stat.is_dir());
        explanations.push(explain_path(&filter.compiled, scan.as_ref(), path, is_dir));
    }
    Ok(explanations)
}

fn overview(scan: &Scan) -> Vec<RelPath> {
    let mut paths: Vec<RelPath> = scan.root.children.iter().map(|found| RelPath::root().join(&found.name)).collect();
    paths.extend(scan.left_out.iter().map(|left_out| left_out.path.clone()));
    paths.sort();
    paths
}

fn explain_path(compiled: &CompiledRules, scan: Option<&Scan>, path: RelPath, is_dir: bool) -> Explanation {
    let class = compiled.classify(&path, is_dir);
    let mut rule = compiled.explain(&path, is_dir);
    let was_entered =
        scan.and_then(|scan| scan.find(&path)).is_some_and(|found| matches!(found.detail, Detail::Dir(_)));
    let (kept, verdict) = if let Some(reason) = class.reason() {
        if was_entered { (true, "kept in part".to_owned()) } else { (false, format!("left out: {}", escape(reason))) }
    } else if let Some(left_out) = scan.and_then(|scan| left_out_by_walk(scan, &path)) {
        // The rules would keep it, so none of them is the cause: it is a socket, say, or in a cache directory.
        rule.clear();
        (false, format!("left out: {}", escape(&left_out.reason)))
    } else {
        (true, how_it_is_kept(class))
    };
    Explanation { path, kept, verdict, rule, is_dir }
}

/// The path or its nearest ancestor, among what the walk left out.
fn left_out_by_walk<'a>(scan: &'a Scan, path: &RelPath) -> Option<&'a LeftOut> {
    let position = |path: RelPath| scan.left_out.binary_search_by(|left_out| left_out.path.cmp(&path)).ok();
    path.ancestors().find_map(position).map(|at| &scan.left_out[at])
}

fn how_it_is_kept(class: Class<'_>) -> String {
    let Class::Keep(traits) = class else { return "accepted keys only".to_owned() };
    let mut words = String::from("kept");
    for (applies, word) in [(traits.secret, "secret"), (traits.optional, "optional"), (traits.host_only, "host only")] {
        if applies {
            words += ", ";
            words += word;
        }
    }
    words
}
