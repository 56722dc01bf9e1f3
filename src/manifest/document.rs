//! A manifest file: its fields, and how it builds on the profile that it extends.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Deserializer};

use super::built_in;
use super::guard::Guard;
use super::input::{TextInput, checked, is_default, parse_toml, toml_text};
use super::keys::KeyRules;
use super::pattern::{Literal, Pattern, is_host_path};
use super::rules::{Elsewhere, Layer, LinkPolicy, Rules, Undeclared};
use crate::base::error::Result;
use crate::base::text::escape_path;

/// A program's declared state. The default keeps everything.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Manifest {
    /// The usual root: absolute, or starting with `~/`.
    pub root: Option<String>,
    /// The environment variable with which the program is given another root.
    pub root_env: Option<String>,
    pub guards: Vec<Guard>,
    pub rules: Rules,
}

/// The file as it is written. The fields of a [`Layer`] are repeated here because serde can neither
/// refuse unknown fields nor keep positions in a flattened struct.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Document {
    #[serde(deserialize_with = "profile_name")]
    extends: Option<String>,
    #[serde(deserialize_with = "root")]
    root: Option<String>,
    root_env: Option<String>,
    undeclared: Option<Undeclared>,
    links: Option<LinkPolicy>,
    advice: Option<String>,
    hint: Option<String>,
    note: Option<String>,
    keep: Vec<Pattern>,
    required: Vec<Literal>,
    optional: Vec<Pattern>,
    secret: Vec<Pattern>,
    host_only: Vec<Pattern>,
    together: Vec<Vec<Literal>>,
    needs: BTreeMap<Literal, Literal>,
    elsewhere: Vec<Elsewhere>,
    #[serde(deserialize_with = "reasons")]
    skip: BTreeMap<String, Vec<Pattern>>,
    keys: BTreeMap<Literal, KeyRules>,
    base: Option<toml::Spanned<Layer>>,
    guard: Vec<Guard>,
}

/// The fields that keep paths. In TOML, a line that is added at the end of a file lands in the last table. If that is
/// `[skip]`, such a field would be taken for a reason, and would silently leave out what it was meant to keep.
const KEEPING_FIELDS: [&str; 5] = ["keep", "required", "optional", "secret", "host_only"];

fn reasons<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, Vec<Pattern>>, D::Error> {
    checked(from, "a table of reasons", |skip: BTreeMap<String, Vec<Pattern>>| {
        match KEEPING_FIELDS.into_iter().find(|field| skip.contains_key(*field)) {
            Some(field) => Err(format!(
                "`{field}` stands below [skip], so its paths would be left out; move it above, or choose another \
                 word for the reason"
            )),
            None => Ok(skip),
        }
    })
}

fn profile_name<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    checked(from, "the name of a profile", |name: String| {
        let known: Vec<&str> = built_in::names().collect();
        if known.contains(&name.as_str()) {
            return Ok(Some(name));
        }
        Err(format!("unknown profile `{name}`, expected one of `{}`", known.join("`, `")))
    })
}

fn root<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    checked(from, "a path", |root: String| {
        if is_host_path(&root) {
            return Ok(Some(root));
        }
        Err(format!("the root `{root}` must be an absolute path or start with `~/`"))
    })
}

/// The built-in profile of this name.
pub(crate) fn load_profile(name: &str) -> Result<Manifest> {
    let mut manifest = Manifest::parse(built_in::text(name)?.as_bytes(), Path::new(name))?;
    manifest.rules.profile = Some(name.to_owned());
    Ok(manifest)
}

impl Manifest {
    /// `origin` is the name that errors give the file.
    pub fn parse(bytes: &[u8], origin: &Path) -> Result<Self> {
        let mut file: Document = parse_toml(bytes, origin)?;
        let inherited = match (&file.extends, file.base.take()) {
            (Some(_), Some(base)) => {
                let input = TextInput { text: &toml_text(bytes, origin)?, origin };
                return Err(input.invalid(base.span().start, "a manifest cannot have both `extends` and `base`"));
            }
            (Some(name), None) => load_profile(name)?,
            // `base` spells out a profile's paths, for rules from a release in which that profile was different.
            (None, Some(base)) => {
                Self { rules: Rules { paths: base.into_inner(), ..Rules::default() }, ..Self::default() }
            }
            (None, None) => Self::default(),
        };
        file.on_top_of(inherited).map_err(|error| error.within(escape_path(origin)).with_path(origin))
    }
}

impl Document {
    /// The manifest that has what this file says, and what `inherited` says wherever the file is silent.
    fn on_top_of(self, inherited: Manifest) -> Result<Manifest> {
        let Self { keep, required, optional, secret, host_only, together, needs, elsewhere, skip, keys, .. } = self;
        let mut paths = Layer { keep, required, optional, secret, host_only, together, needs, elsewhere, skip, keys };
        for (path, own_keys) in &mut paths.keys {
            if let Some(inherited_keys) = inherited.rules.paths.keys.get(path) {
                own_keys.inherit(inherited_keys)?;
            }
        }

        let mut rules = inherited.rules.clone();
        rules.undeclared = self.undeclared.unwrap_or(rules.undeclared);
        rules.links = self.links.unwrap_or(rules.links);
        rules.advice = own_or_inherited(self.advice, rules.advice);
        rules.hint = own_or_inherited(self.hint, rules.hint);
        rules.note = own_or_inherited(self.note, rules.note);
        if !is_default(&paths) {
            rules.base = rules.paths;
            rules.paths = paths;
        }
        if rules != inherited.rules {
            rules.profile = None;
        }

        let mut guards = inherited.guards;
        guards.extend(self.guard);
        // The profile's variable would override a root that this manifest chose, so it is not inherited then.
        let root_env = if self.root.is_some() { self.root_env } else { self.root_env.or(inherited.root_env) };
        Ok(Manifest { root: self.root.or(inherited.root), root_env, guards, rules })
    }
}

/// An empty text is how a manifest drops the profile's.
fn own_or_inherited(own: Option<String>, inherited: Option<String>) -> Option<String> {
    own.or(inherited).filter(|text| !text.is_empty())
}
