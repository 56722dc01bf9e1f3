//! Which root a snapshot goes back into. A store never names a path to write to.

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::config::{Context, NewSource, Registry, Source, SourceConfig, Sources, host_for_reading, usual_root};
use crate::manifest::profile;
use crate::snapshot::{Snapshot, SourceRef, rules_of};

pub(super) struct Target {
    pub source: Source,
    /// What has to be added to the config, if the source is a new one.
    pub new: Option<NewSource>,
}

impl Target {
    /// The source that the user named to restore into.
    pub fn named(context: &Context, into: &SourceRef) -> Result<Self> {
        if let Some(host) = &into.host
            && *host != host_for_reading(context)?
        {
            return Err(Error::new(ErrorKind::Usage, format!("{into} is another host's, and its root is not here"))
                .with_remedy(Remedy::ChooseLocalSource));
        }
        Ok(Self { source: Sources::new(context).get(&into.name)?, new: None })
    }

    /// The source of the snapshot's name. Without one, the snapshot can only suggest a built-in profile, whose usual
    /// root on this machine is then used.
    pub fn of(context: &Context, snapshot: &Snapshot) -> Result<Self> {
        let sources = Sources::new(context);
        let name = &snapshot.source.name;
        if sources.contains(name) {
            return Ok(Self { source: sources.get(name)?, new: None });
        }
        let rules = rules_of(&snapshot.record)?;
        let manifest = rules.profile.as_ref().and_then(|name| profile::load(name).ok());
        let Some(root) = manifest.and_then(|manifest| usual_root(context, &manifest)) else {
            let remedy = Remedy::SayWhereItBelongs { name: name.to_string(), history: snapshot.source.to_string() };
            return Err(sources.not_found(name).with_remedy(remedy));
        };
        if let Some(existing) = sources.with_root(&root) {
            return Ok(Self { source: sources.get(&existing)?, new: None });
        }
        let registry = Registry::new(context);
        let mut new = NewSource::from(SourceConfig { root: Some(root), ..SourceConfig::default() });
        registry.adopt_rules(name, &rules, &mut new.config)?;
        Ok(Self { source: registry.draft(name, &new)?, new: Some(new) })
    }
}
