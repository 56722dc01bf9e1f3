//! Whom restored files belong to. Set-id bits and capabilities survive only with their owner.

use std::collections::BTreeMap;
use std::str::FromStr;

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::escape;
use crate::format::snapshot::{Entry, Record};
use crate::os::{self, Attributes};
use crate::root::Actor;

/// The permission, set-id and sticky bits. A crafted store may have others in a mode.
const MODE_BITS: u16 = 0o7777;
const SET_UID: u16 = 0o4000;
const SET_GID: u16 = 0o2000;

/// Whom restored files are given to. It is parsed from `USER[:GROUP]`, by name or number.
#[derive(Clone, Copy, Debug)]
pub struct Owner {
    uid: u32,
    gid: u32,
}

impl FromStr for Owner {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (user, group) = text.split_once(':').unwrap_or((text, ""));
        let mut owner = find_user(user).ok_or_else(|| no_such("user", user))?;
        if !group.is_empty() {
            owner.gid = os::group_id(group).or(group.parse().ok()).ok_or_else(|| no_such("group", group))?;
        }
        Ok(owner)
    }
}

/// A user, by name or number, with their primary group. A number that no account has is its own group.
fn find_user(user: &str) -> Option<Owner> {
    if let Some((uid, gid)) = os::user_ids(user) {
        return Some(Owner { uid, gid });
    }
    let number = user.parse().ok()?;
    let (uid, gid) = os::user_name(number).and_then(|name| os::user_ids(&name)).unwrap_or((number, number));
    Some(Owner { uid, gid })
}

fn no_such(what: &str, name: &str) -> Error {
    Error::new(ErrorKind::Usage, format!("there is no {what} \"{}\"", escape(name)))
}

/// This machine's id for each recorded id whose name it knows.
fn local_ids(names: &BTreeMap<u32, String>, look_up: fn(&str) -> Option<u32>) -> BTreeMap<u32, u32> {
    names.iter().filter_map(|(recorded, name)| Some((*recorded, look_up(name)?))).collect()
}

#[derive(Clone, Debug)]
enum Rule {
    /// The user who restores, in the recorded group where they are a member of it.
    Actor,
    /// The recorded owners. An id that is in one of the maps is changed to the one that this machine has for it.
    Recorded {
        users: BTreeMap<u32, u32>,
        groups: BTreeMap<u32, u32>,
    },
    Fixed(u32, u32),
}

impl Rule {
    const AS_RECORDED: Self = Self::Recorded { users: BTreeMap::new(), groups: BTreeMap::new() };
}

/// Decides the owner, and with it the mode, of each file that one restore makes.
#[derive(Clone, Debug)]
pub(crate) struct Owners {
    rule: Rule,
    pub actor: Actor,
}

impl Owners {
    /// For a restore into a new directory. From another host, owners are matched by name where they can be.
    pub fn extracting(actor: Actor, asked: Option<Owner>, record: &Record, same_host: bool) -> Result<Self> {
        if same_host {
            return Self::new(actor, asked, Rule::AS_RECORDED);
        }
        let users = local_ids(&record.users, |name| os::user_ids(name).map(|(uid, _)| uid));
        let groups = local_ids(&record.groups, os::group_id);
        Self::new(actor, asked, Rule::Recorded { users, groups })
    }

    /// For a restore in place. Another host's ids mean nothing here, so its files go to whoever owns the root.
    pub fn in_place(actor: Actor, asked: Option<Owner>, same_host: bool) -> Result<Self> {
        let (uid, gid) = actor.root_owner;
        Self::new(actor, asked, if same_host { Rule::AS_RECORDED } else { Rule::Fixed(uid, gid) })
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
        let mut mode = meta.mode & MODE_BITS;
        // Under another owner, a set-id bit would hand out privileges that the saved file never had.
        if !matches!(self.rule, Rule::Recorded { .. }) {
            if uid != meta.uid {
                mode &= !SET_UID;
            }
            if gid != meta.gid {
                mode &= !SET_GID;
            }
        }
        let mut xattrs = meta.xattrs.clone();
        // So would a capability. Under `Rule::Actor` it is left in: an ordinary user cannot set one, and is told so.
        if matches!(self.rule, Rule::Fixed(..)) && uid != meta.uid {
            xattrs.retain(|xattr| !xattr.is_capability());
        }
        Attributes { mode, owner: Some((uid, gid)), mtime: meta.mtime, xattrs }
    }

    /// For a file that we have just made, which already has our own ids.
    pub fn attributes_of_new(&self, entry: &Entry) -> Attributes {
        let mut attributes = self.attributes(entry);
        if attributes.owner == Some((self.actor.uid, self.actor.gid)) {
            attributes.owner = None;
        }
        attributes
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
