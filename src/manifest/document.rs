//! A manifest file: its fields, and how it builds on the profile that it extends.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Deserializer, Serialize};

use super::guard::Guard;
use super::input::{Input, checked, is_default, parse_toml, toml_text};
use super::keys::KeyRules;
use super::pattern::{Literal, Pattern};
use super::profile;
use super::rules::{Elsewhere, Layer, Links, Rules, Undeclared};
use crate::base::error::Result;
use crate::base::text::escape_path;

/// A program's declared state. The default keeps everything.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Manifest {
    /// The usual root: absolute, or starting with `~/`.
    pub root: Option<String>,
    /// The variable that names another root.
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
    links: Option<Links>,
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

/// In TOML, a line that is added at the end of a file lands in the last table.
fn reasons<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, Vec<Pattern>>, D::Error> {
    checked(from, "a table of reasons", |skip: BTreeMap<String, Vec<Pattern>>| {
        let field =
            ["keep", "required", "optional", "secret", "host_only"].into_iter().find(|field| skip.contains_key(*field));
        field.map_or(Ok(skip), |field| Err(format!("`{field}` stands below [skip], so its paths would be left out; move it above, or choose another word for the reason")))
    })
}

fn profile_name<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    checked(from, "the name of a profile", |name: String| {
        if profile::text(&name).is_ok() {
            return Ok(Some(name));
        }
        Err(format!("unknown profile `{name}`, expected one of `{}`", Vec::from_iter(profile::names()).join("`, `")))
    })
}

fn root<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    checked(from, "a path", |root: String| {
        if root.starts_with('/') || root.starts_with("~/") {
            return Ok(Some(root));
        }
        Err(format!("the root `{root}` must be an absolute path or start with `~/`"))
    })
}

impl Manifest {
    pub fn parse(bytes: &[u8], origin: &Path) -> Result<Self> {
        let file: Document = parse_toml(bytes, origin)?;
        let Self { root, root_env, mut guards, rules: inherited } = match (&file.extends, file.base) {
            (Some(_), Some(base)) => {
                let input = Input { text: &toml_text(bytes, origin)?, origin };
                return Err(input.invalid(base.span().start, "a manifest cannot have both `extends` and `base`"));
            }
            (Some(name), None) => profile::load(name)?,
            (None, base) => {
                let paths = base.map(toml::Spanned::into_inner).unwrap_or_default();
                Self { rules: Rules { paths, ..Rules::default() }, ..Self::default() }
            }
        };
        let Document { keep, required, optional, secret, host_only, together, needs, elsewhere, skip, keys, .. } = file;
        let mut paths = Layer { keep, required, optional, secret, host_only, together, needs, elsewhere, skip, keys };
        for (path, own) in &mut paths.keys {
            if let Some(base) = inherited.paths.keys.get(path) {
                own.inherit(base).map_err(|error| error.within(escape_path(origin)))?;
            }
        }

        let mut rules = inherited.clone();
        rules.undeclared = file.undeclared.unwrap_or(rules.undeclared);
        rules.links = file.links.unwrap_or(rules.links);
        for (text, own) in
            [(&mut rules.advice, file.advice), (&mut rules.hint, file.hint), (&mut rules.note, file.note)]
        {
            *text = own.or(text.take()).filter(|text| !text.is_empty());
        }
        if !is_default(&paths) {
            rules.base = std::mem::replace(&mut rules.paths, paths);
        }
        if rules != inherited {
            rules.profile = None;
        }

        guards.extend(file.guard);
        // The profile's variable would override a root that this manifest chose.
        let root_env = file.root_env.or(root_env.filter(|_| file.root.is_none()));
        Ok(Self { root: file.root.or(root), root_env, guards, rules })
    }
}

impl Rules {
    /// A manifest with these rules, excludes aside. It extends a profile whose paths are still the
    /// same in this release, so that the profile's guards apply too.
    pub fn to_manifest_text(&self) -> String {
        #[derive(Serialize)]
        struct Written<'a> {
            extends: Option<&'a str>,
            undeclared: Option<Undeclared>,
            links: Option<Links>,
            advice: Option<&'a str>,
            hint: Option<&'a str>,
            note: Option<&'a str>,
            #[serde(flatten)]
            paths: Option<&'a Layer>,
            base: Option<&'a Layer>,
        }

        fn changed<'a>(own: &'a Option<String>, inherited: &Option<String>) -> Option<&'a str> {
            (own != inherited).then(|| own.as_deref().unwrap_or_default())
        }

        let layered = !is_default(&self.base);
        let lowest = if layered { &self.base } else { &self.paths };
        let inherited = profile::names()
            .filter_map(|name| Some(profile::load(name).ok()?.rules))
            .find(|rules| rules.paths == *lowest)
            .unwrap_or_default();
        let extends = inherited.profile.as_deref();
        toml::to_string(&Written {
            extends,
            undeclared: (self.undeclared != inherited.undeclared).then_some(self.undeclared),
            links: (self.links != inherited.links).then_some(self.links),
            advice: changed(&self.advice, &inherited.advice),
            hint: changed(&self.hint, &inherited.hint),
            note: changed(&self.note, &inherited.note),
            paths: (layered || extends.is_none()).then_some(&self.paths),
            base: (layered && extends.is_none()).then_some(&self.base),
        })
        .expect("rules hold only what TOML can spell")
    }
}
