//! Whom restored files belong to. Set-id bits and capabilities survive only with their owner.

use std::collections::BTreeMap;
use std::str::FromStr;

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::escape;
use crate::os::{self, Attributes};
use crate::root::Actor;
use crate::snapshot::{Entry, Record};

/// Whom restored files are given to. It is parsed from `USER[:GROUP]`, by name or number.
#[derive(Clone, Copy, Debug)]
pub struct Owner {
    uid: u32,
    gid: u32,
}

impl FromStr for Owner {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let unknown =
            |what, name: &str| Error::new(ErrorKind::Usage, format!("there is no {what} \"{}\"", escape(name)));
        let (user, group) = text.split_once(':').unwrap_or((text, ""));
        let by_number = |uid| os::user_name(uid).and_then(|name| os::user_ids(&name)).unwrap_or((uid, uid));
        let (uid, gid) =
            os::user_ids(user).or_else(|| user.parse().ok().map(by_number)).ok_or_else(|| unknown("user", user))?;
        let gid = match group {
            "" => gid,
            _ => os::group_id(group).or(group.parse().ok()).ok_or_else(|| unknown("group", group))?,
        };
        Ok(Self { uid, gid })
    }
}

#[derive(Clone, Debug)]
enum Rule {
    /// The user who restores, in the recorded group where they are a member of it.
    Actor,
    /// The recorded owners, but for the ids that this machine has for their names.
    Recorded {
        users: BTreeMap<u32, u32>,
        groups: BTreeMap<u32, u32>,
    },
    Fixed(u32, u32),
}

#[derive(Clone, Debug)]
pub(crate) struct Owners {
    rule: Rule,
    pub actor: Actor,
}

impl Owners {
    /// For a restore into a new directory. From another host, owners are matched by name where they can be.
    pub fn extracting(actor: Actor, asked: Option<Owner>, record: &Record, same_host: bool) -> Result<Self> {
        let ids = |names: &BTreeMap<u32, String>, id: fn(&str) -> Option<u32>| {
            names.iter().filter(|_| !same_host).filter_map(|(recorded, name)| Some((*recorded, id(name)?))).collect()
        };
        let users = ids(&record.users, |name| os::user_ids(name).map(|(uid, _)| uid));
        Self::new(actor, asked, Rule::Recorded { users, groups: ids(&record.groups, os::group_id) })
    }

    pub fn in_place(actor: Actor, asked: Option<Owner>, same_host: bool) -> Result<Self> {
        let (uid, gid) = actor.root_owner;
        let recorded = Rule::Recorded { users: BTreeMap::new(), groups: BTreeMap::new() };
        Self::new(actor, asked, if same_host { recorded } else { Rule::Fixed(uid, gid) })
    }

    fn new(actor: Actor, asked: Option<Owner>, for_superuser: Rule) -> Result<Self> {
        let rule = match asked {
            Some(Owner { uid, gid }) if actor.uid == 0 || (uid == actor.uid && actor.is_in(gid)) => {
                Rule::Fixed(uid, gid)
            }
            Some(_) => {
                return Err(Error::new(ErrorKind::Refused, "only the superuser can give files to another owner"));
            }
            None if actor.uid == 0 => for_superuser,
            None => Rule::Actor,
        };
        Ok(Self { rule, actor })
    }

    pub fn attributes(&self, entry: &Entry) -> Attributes {
        let meta = &entry.meta;
        let mapped = |ids: &BTreeMap<u32, u32>, id| ids.get(&id).copied().unwrap_or(id);
        let (uid, gid) = match &self.rule {
            Rule::Actor => (self.actor.uid, if self.actor.is_in(meta.gid) { meta.gid } else { self.actor.gid }),
            Rule::Recorded { users, groups } => (mapped(users, meta.uid), mapped(groups, meta.gid)),
            Rule::Fixed(uid, gid) => (*uid, *gid),
        };
        let mut mode = meta.mode & 0o7777;
        if !matches!(self.rule, Rule::Recorded { .. }) {
            mode &= !(if uid == meta.uid { 0 } else { 0o4000 } | if gid == meta.gid { 0 } else { 0o2000 });
        }
        let mut xattrs = meta.xattrs.clone();
        // An ordinary user cannot set a capability at all, and is told so.
        if matches!(self.rule, Rule::Fixed(..)) && uid != meta.uid {
            xattrs.retain(|xattr| !xattr.is_capability());
        }
        Attributes { mode, owner: Some((uid, gid)), mtime: meta.mtime, xattrs }
    }

    /// For a file that we have just made, which already has our own ids.
    pub fn attributes_of_new(&self, entry: &Entry) -> Attributes {
        let attributes = self.attributes(entry);
        Attributes { owner: attributes.owner.filter(|owner| *owner != (self.actor.uid, self.actor.gid)), ..attributes }
    }

    /// Whom the files will belong to, in words.
    pub fn describe(&self) -> String {
        match self.rule {
            Rule::Actor => format!("the user who restores (uid {})", self.actor.uid),
            Rule::Recorded { .. } => "the recorded owners".to_owned(),
            Rule::Fixed(uid, gid) => format!("uid {uid}, gid {gid}"),
        }
    }
}
