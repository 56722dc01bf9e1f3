//! Writing rules out as a manifest, for a source that is made from a snapshot. Parsing that text gives the same rules,
//! excludes aside.

use serde::Serialize;

use super::input::is_default;
use super::marks::Marks;
use super::rules::{Layer, LinkPolicy, Rules, Undeclared};
use super::stored::profile_with_paths;

/// The fields of a manifest file. `None` is not written, so that what the profile says holds.
#[derive(Serialize)]
struct WrittenManifest<'a> {
    extends: Option<&'a str>,
    undeclared: Option<Undeclared>,
    links: Option<LinkPolicy>,
    advice: Option<&'a str>,
    hint: Option<&'a str>,
    note: Option<&'a str>,
    #[serde(flatten)]
    marks: Marks,
    #[serde(flatten)]
    paths: Option<&'a Layer>,
    base: Option<&'a Layer>,
}

impl Rules {
    /// A manifest with these rules, excludes aside. If a profile of this release still has the same paths as the one
    /// that they came from, the manifest extends it, so that the profile's guards apply too.
    pub fn to_manifest_text(&self) -> String {
        let has_two_layers = !is_default(&self.base);
        let inherited = profile_with_paths(self.lowest_layer()).unwrap_or_default();
        let extends = inherited.profile.as_deref();
        // The lowest layer is spelled out only if no profile provides it.
        let (paths, base) = match (extends, has_two_layers) {
            (Some(_), false) => (None, None),
            (Some(_), true) | (None, false) => (Some(&self.paths), None),
            (None, true) => (Some(&self.paths), Some(&self.base)),
        };
        let manifest = WrittenManifest {
            extends,
            undeclared: unless_inherited(self.undeclared, inherited.undeclared),
            links: unless_inherited(self.links, inherited.links),
            advice: text_unless_inherited(&self.advice, &inherited.advice),
            hint: text_unless_inherited(&self.hint, &inherited.hint),
            note: text_unless_inherited(&self.note, &inherited.note),
            marks: self.marks.beyond(&inherited.marks),
            paths,
            base,
        };
        toml::to_string(&manifest).expect("rules hold only what TOML can spell")
    }
}

fn unless_inherited<T: PartialEq>(own: T, inherited: T) -> Option<T> {
    if own == inherited { None } else { Some(own) }
}

/// An empty text is how a manifest drops the profile's.
fn text_unless_inherited<'a>(own: &'a Option<String>, inherited: &Option<String>) -> Option<&'a str> {
    if own == inherited { None } else { Some(own.as_deref().unwrap_or_default()) }
}
