//! A root that a profile adds must not stop a backup that has worked so far.

use super::missing::Earlier;
use crate::base::error::Result;
use crate::base::notice::Topic;
use crate::base::path::RelPath;
use crate::base::remedy::Remedy;
use crate::base::text::escape_path;
use crate::capture::takes_secrets;
use crate::config::{Context, Source, StoreSpec, Stores};
use crate::manifest::Secrecy;
use crate::ops::live::LiveRoot;
use crate::snapshot::latest;
use crate::store::Store;

/// Whether one of the manifest's roots stays out of the snapshot, with a warning. That is so if the history has done
/// without it until now, and goes to an unencrypted store that would refuse the whole snapshot for a credential in it.
pub(super) fn stays_out(source: &Source, live: &LiveRoot<'_>, earlier: Earlier<'_>) -> Result<bool> {
    let (context, root) = (live.context, live.source);
    let is_unasked = root.root_name.as_ref().is_some_and(|name| !source.config.roots.contains_key(name));
    if !is_unasked
        || !reaches_plain_server(context, earlier.store)
        || latest(earlier.store.state().snapshots(earlier.history)).is_none()
        || earlier.had_content(root, &RelPath::root())
    {
        return Ok(false);
    }
    let Some(credential) = first_credential(live)? else { return Ok(false) };
    let message = format!(
        "{} is secret, and {} goes to an unencrypted store, so its root {} is left out; {}",
        escape_path(&root.root.join(credential.to_path())),
        source.name,
        root.root_name.as_ref().map(ToString::to_string).unwrap_or_default(),
        context.advise(Remedy::UseEncryptedRemote)
    );
    context.warn(Topic::Source, message);
    Ok(true)
}

fn reaches_plain_server(context: &Context, main: &Store) -> bool {
    let is_plain_server = |name| {
        StoreSpec::remote(context, name).is_ok_and(|spec| spec.address.local_path().is_none())
            && Stores::new(context).last_seen_of(name).is_some_and(|pin| !pin.encrypted)
    };
    !takes_secrets(main) || context.config.remotes.keys().any(is_plain_server)
}

fn first_credential(live: &LiveRoot<'_>) -> Result<Option<RelPath>> {
    let Some(scan) = live.filter()?.scan(live.root())? else { return Ok(None) };
    let mut first = None;
    scan.each(&mut |dir, found| {
        let path = dir.join(&found.name);
        if !found.stat.is_dir() && live.source.compiled.secrecy(&path, false) == Secrecy::Known {
            first.get_or_insert(path);
        }
    });
    Ok(first)
}
