//! What the fuzzer needs of a recovery: the vetting of a saved config.

use toml::Table;

use super::approvals::Approvals;
use super::stores::StoreSettings;
use super::vet::{SourceVetting, is_ours_to_fill};
use crate::base::error::Result;
use crate::config::{COMMAND_KEYS, Context, PortableConfig, config_with, tables_in};
use crate::store::Store;

/// The user approves nothing. So no command may come through, and no root outside the home.
pub(crate) fn vet_unapproved(context: &Context, store: &Store, saved: &PortableConfig) -> Result<()> {
    let has_command = |table: &Table| COMMAND_KEYS.iter().any(|key| table.contains_key(*key));
    let mut refuse = |_: &_| Ok(false);
    let mut approvals = Approvals::new(&[], &mut refuse);

    let mut additions = StoreSettings::vet(context, store, saved, &mut approvals)?.additions;
    assert!(!has_command(&additions) && !tables_in(&mut additions, "remotes").any(|(_, remote)| has_command(remote)));
    config_with(context, &additions)?;

    let scratch = &context.places.cache;
    for (name, _) in saved.sources() {
        let (vetted, source) = SourceVetting { context, saved, name: &name.parse()?, scratch }.run(&mut approvals)?;
        assert!(!has_command(&vetted.place_in(context, scratch)?));
        assert!(source.each_root().all(|root| root.via.is_none() && is_ours_to_fill(context, root)));
    }
    Ok(())
}
