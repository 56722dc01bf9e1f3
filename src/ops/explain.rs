//! Saying what a source keeps or leaves out, and by which rule.

use std::path::Path;

use super::create::undeclared;
use super::live::LiveRoot;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::text::{escape, escape_path};
use crate::config::{Context, Source, Sources, report_ineffective_excludes};
use crate::format::Label;
use crate::manifest::{Class, CompiledRules, LeftOut, Secrecy};
use crate::report::Explanation;
use crate::root::{Detail, Scan};
use crate::snapshot::{in_other_root, in_snapshot};

/// Explains one path, which need not exist, or else the top of the root and all that is left out.
pub(crate) fn explain(context: &Context, name: &Label, typed: Option<&Path>) -> Result<Vec<Explanation>> {
    let source = Sources::new(context).get(name)?;
    let typed_as_dir = typed.is_some_and(|path| path.as_os_str().as_encoded_bytes().ends_with(b"/"));
    let path = typed.map(|typed| source.relative_path(typed)).transpose()?;
    let mut explanations = Vec::new();
    for other in &source.others {
        let inside = path.as_ref().zip(other.root_name.as_ref()).and_then(|(path, name)| in_other_root(name, path));
        if inside.is_some() {
            return explain_root(context, other, inside, typed_as_dir);
        }
        if path.is_none() && other.root.exists() {
            explanations.extend(explain_root(context, other, None, false)?);
        }
    }
    explanations.splice(0..0, explain_root(context, &source, path, typed_as_dir)?);
    Ok(explanations)
}

fn explain_root(context: &Context, source: &Source, path: Option<RelPath>, as_dir: bool) -> Result<Vec<Explanation>> {
    let live = LiveRoot::open(context, source)?;
    let mut filter = live.filter()?;
    let scan = filter.scan(live.root())?;
    if source.root_name.is_none() {
        report_ineffective_excludes(context, source, scan.as_ref());
    }
    let paths = match (path, &scan) {
        (Some(path), _) => vec![path],
        (None, Some(scan)) => overview(scan).into_iter().filter(|path| source.concerns(path)).collect(),
        (None, None) => {
            let message = format!("{} does not exist", escape_path(&source.root));
            return Err(Error::new(ErrorKind::NotFound, message).with_path(&source.root));
        }
    };
    let mut explanations = Vec::new();
    for path in paths {
        let is_dir = live.root().stat(&path)?.map_or(as_dir, |stat| stat.is_dir());
        let mut explanation = explain_path(&filter.compiled, scan.as_ref(), path, is_dir);
        explanation.path = in_snapshot(source.root_name.as_ref(), &explanation.path);
        explanations.push(explanation);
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
        (true, how_it_is_kept(class, compiled.secrecy(&path, is_dir)))
    };
    Explanation { path, kept, verdict, rule, is_dir }
}

/// The path or its nearest ancestor, among what the walk left out.
fn left_out_by_walk<'a>(scan: &'a Scan, path: &RelPath) -> Option<&'a LeftOut> {
    let position = |path: RelPath| scan.left_out.binary_search_by(|left_out| left_out.path.cmp(&path)).ok();
    path.ancestors().find_map(position).map(|at| &scan.left_out[at])
}

fn how_it_is_kept(class: Class<'_>, secrecy: Secrecy) -> String {
    let Class::Keep(traits) = class else { return "accepted keys only".to_owned() };
    let mut words = String::from("kept");
    let is_secret = secrecy != Secrecy::Public;
    for (applies, word) in [(is_secret, "secret"), (traits.optional, "optional"), (traits.host_only, "host only")] {
        if applies {
            words += ", ";
            words += word;
        }
    }
    words
}

/// The paths in a source's root that its manifest does not know of, and therefore leaves out.
pub(crate) fn undeclared_paths(live: &LiveRoot<'_>) -> Result<Vec<RelPath>> {
    if !live.source.manifest.rules.leaves_out_undeclared() {
        return Ok(Vec::new());
    }
    Ok(live.filter()?.scan(live.root())?.map(|scan| undeclared(&scan.left_out)).unwrap_or_default())
}
