//! A manifest file: its fields, and how it builds on the profile that it extends.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Deserializer};

use super::built_in;
use super::guard::Guard;
use super::input::{TextInput, checked, is_default, parse_toml, toml_text};
use super::keys::KeyRules;
use super::marks::Marks;
use super::pattern::{Literal, Pattern, is_host_path};
use super::relocate::Relocate;
use super::rules::{Elsewhere, Layer, LinkPolicy, Rules, Undeclared};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::escape_path;
use crate::format::Label;

/// A program's declared state. The default keeps everything.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Manifest {
    /// The usual root: absolute, or starting with `~/`.
    pub root: Option<String>,
    /// The environment variables with which the program is given another root. The first that is set counts. Each may
    /// be followed by a path beneath it, as in `XDG_DATA_HOME/app`.
    pub root_env: Vec<String>,
    /// The program's other roots, by their names.
    pub roots: BTreeMap<Label, Manifest>,
    /// For one of those, the names in it that are the program's, if not all are.
    pub files: Vec<String>,
    /// How the names of the directories start that lie beside the usual root and belong to further instances.
    pub instances: Option<String>,
    /// The environment variables that can move state out of the root.
    pub elsewhere_env: Vec<String>,
    pub relocate: Relocate,
    /// What the user has to know before any restore in place.
    pub warning: Option<String>,
    /// What is left to do on a new machine, because no snapshot has it.
    pub sign_in: Option<String>,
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
    root_env: Option<OneOrMore>,
    roots: BTreeMap<Label, Document>,
    files: Vec<String>,
    instances: Option<String>,
    elsewhere_env: Vec<String>,
    relocate: Relocate,
    warning: Option<String>,
    sign_in: Option<String>,
    public: Option<Vec<Pattern>>,
    credentials: Vec<Pattern>,
    runs: Vec<Pattern>,
    strict_json: Vec<Literal>,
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

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string, or a list of strings")]
enum OneOrMore {
    One(String),
    More(Vec<String>),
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
    /// For a root that the user has added to a source with this manifest. It keeps everything.
    pub fn for_root_beside(manifest: &Self) -> Self {
        let mut rules = Rules::default();
        if manifest.rules.marks.public.is_some() {
            // Nothing is known of what it holds.
            rules.marks.public = Some(Vec::new());
        }
        Self { rules, ..Self::default() }
    }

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
        if !file.files.is_empty() {
            let message = format!("{}: `files` belongs in one of `roots`", escape_path(origin));
            return Err(Error::new(ErrorKind::Invalid, message).with_path(origin));
        }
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
        let Self { public, credentials, runs, strict_json, .. } = self;
        rules.marks.extend(Marks { public, credentials, runs, strict_json });
        if !is_default(&paths) {
            rules.base = rules.paths;
            rules.paths = paths;
        }
        if rules != inherited.rules {
            rules.profile = None;
        }

        let mut guards = inherited.guards;
        guards.extend(self.guard);
        let mut relocate = inherited.relocate;
        relocate.extend(self.relocate);
        // The profile's variable would override a root that this manifest chose, and its other roots are those of the
        // usual one. So neither is inherited then.
        let (mut root_env, mut roots) =
            if self.root.is_some() { Default::default() } else { (inherited.root_env, inherited.roots) };
        match self.root_env {
            Some(OneOrMore::One(variable)) => root_env = vec![variable],
            Some(OneOrMore::More(variables)) => root_env = variables,
            None => {}
        }
        for (name, other) in self.roots {
            let other = other.into_other_root().map_err(|error| error.within(format!("roots.{name}")))?;
            roots.insert(name, other);
        }
        Ok(Manifest {
            root: self.root.or(inherited.root),
            root_env,
            roots,
            files: self.files,
            instances: self.instances.or(inherited.instances),
            elsewhere_env: [inherited.elsewhere_env, self.elsewhere_env].concat(),
            relocate,
            warning: own_or_inherited(self.warning, inherited.warning),
            sign_in: own_or_inherited(self.sign_in, inherited.sign_in),
            guards,
            rules,
        })
    }

    fn into_other_root(self) -> Result<Manifest> {
        if self.root.is_none() || !self.roots.is_empty() || self.extends.is_some() || self.base.is_some() {
            return Err(Error::new(ErrorKind::Invalid, "it needs `root`, and takes no `roots`, `extends` or `base`"));
        }
        self.on_top_of(Manifest::default())
    }
}

/// An empty text is how a manifest drops the profile's.
fn own_or_inherited(own: Option<String>, inherited: Option<String>) -> Option<String> {
    own.or(inherited).filter(|text| !text.is_empty())
}
