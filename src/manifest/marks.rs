//! What a manifest says about the paths that it keeps, without deciding which those are: how secret each is, and
//! whether it can run.

use serde::{Deserialize, Serialize};

use super::input::is_default;
use super::path_set::{Membership, PathSet};
use super::pattern::{Literal, Pattern};
use crate::base::error::Result;
use crate::base::path::RelPath;

/// They are a part of `Rules`, so their serialised form is frozen.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Marks {
    /// If present, every other path is presumed to be secret.
    #[serde(skip_serializing_if = "is_default")]
    pub public: Option<Vec<Pattern>>,
    /// Known to hold keys, tokens or passwords.
    #[serde(skip_serializing_if = "is_default")]
    pub credentials: Vec<Pattern>,
    /// Code, and settings that name programs.
    #[serde(skip_serializing_if = "is_default")]
    pub runs: Vec<Pattern>,
    /// The settings files whose program reads only well-formed JSON, so that anything else in them is a mistake.
    #[serde(skip_serializing_if = "is_default")]
    pub strict_json: Vec<Literal>,
}

/// In rising order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Secrecy {
    Public,
    /// It is secret only because the manifest does not list it as public.
    Presumed,
    /// The manifest lists it as secret, or as a credential.
    Known,
}

impl Marks {
    pub fn extend(&mut self, own: Self) {
        if let Some(public) = own.public {
            self.public.get_or_insert_default().extend(public);
        }
        self.credentials.extend(own.credentials);
        self.runs.extend(own.runs);
        self.strict_json.extend(own.strict_json);
    }

    /// What has to be added to `inherited` to give these.
    pub fn beyond(&self, inherited: &Self) -> Self {
        let mut own = self.clone();
        if own.public == inherited.public {
            own.public = None;
        } else if let (Some(own), Some(inherited)) = (&mut own.public, &inherited.public) {
            own.retain(|pattern| !inherited.contains(pattern));
        }
        own.credentials.retain(|pattern| !inherited.credentials.contains(pattern));
        own.runs.retain(|pattern| !inherited.runs.contains(pattern));
        own.strict_json.retain(|file| !inherited.strict_json.contains(file));
        own
    }
}

pub(super) struct CompiledMarks {
    public: Option<PathSet>,
    credentials: PathSet,
    runs: PathSet,
}

impl CompiledMarks {
    pub fn new(marks: &Marks) -> Result<Self> {
        Ok(Self {
            public: marks.public.as_deref().map(PathSet::new).transpose()?,
            credentials: PathSet::folded(&marks.credentials)?,
            runs: PathSet::new(&marks.runs)?,
        })
    }

    /// Case never counts here, since the disk that the path came from may have ignored it.
    pub fn is_credential(&self, path: &RelPath) -> bool {
        !self.credentials.is_empty() && self.credentials.covers(&path.folded())
    }

    pub fn runs(&self, path: &RelPath) -> bool {
        self.runs.covers(path)
    }

    pub fn is_presumed_secret(&self, path: &RelPath, is_dir: bool) -> bool {
        match self.public.as_ref().map(|public| public.membership(path)) {
            None | Some(Membership::Inside) => false,
            Some(Membership::OnTheWay) => !is_dir,
            Some(Membership::Outside) => !path.is_root(),
        }
    }
}
