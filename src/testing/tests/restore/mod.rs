//! Restores in place: on a disk that fails, against random trees, and from snapshots that no create would make.

mod crafted;
mod faults;
mod model;
mod races;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::base::error::Result;
use crate::config::{Sources, Stores};
use crate::ops::choose::{choose, choose_undo};
use crate::ops::live::recover;
use crate::ops::restore::{Mode, restore_in_place};
use crate::os::Op;
use crate::restore::{Applied, Options, Plan};
use crate::testing::{DiskCall, World, label};

type Restored = (Plan, Option<Applied>);

impl World {
    /// Configures sources, each with a manifest and with the home's directory of its name as its root.
    pub(super) fn declare(&self, sources: &[(&str, &str)]) {
        let mut config = String::new();
        for (name, manifest) in sources {
            let file = self.path(format!(".config/snapkeep/{name}.toml"));
            self.write(&file, manifest);
            config += &format!("[sources.{name}]\nroot = {:?}\nmanifest = {file:?}\n", self.path(name));
        }
        self.write(".config/snapkeep/config.toml", config);
    }

    /// Restores the latest snapshot of one source into another, or into itself.
    pub(super) fn restore_into(&self, from: &str, into: &str, options: &Options) -> Result<Restored> {
        self.run(|context| {
            let chosen = choose(context, &Stores::new(context).main()?, &from.parse()?, &"latest".parse()?)?;
            restore_in_place(
                context,
                &chosen,
                &Sources::new(context).get(&label(into))?,
                options,
                Mode::Apply(&mut |_| Ok(())),
            )
        })
    }

    pub(super) fn restore_in_place(&self, name: &str) -> Result<Restored> {
        self.restore_into(name, name, &Options::default())
    }

    pub(super) fn undo_restore(&self, name: &str) -> Result<Restored> {
        self.run(|context| {
            let (store, source) = (Stores::new(context).main()?, Sources::new(context).get(&label(name))?);
            recover(context, &source, Some(&store))?;
            let chosen = choose_undo(context, &store, &name.parse()?, None)?;
            restore_in_place(context, &chosen, &source, &Options::default(), Mode::Apply(&mut |_| Ok(())))
        })
    }

    /// What any command on the source does first.
    pub(super) fn recover_root(&self, name: &str) -> Result<()> {
        self.run(|context| {
            recover(context, &Sources::new(context).get(&label(name))?, Some(&Stores::new(context).main()?))
        })
    }

    pub(super) fn text_of(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_else(|cause| panic!("{path}: {cause}"))
    }

    fn set_mode(&self, path: &str, mode: u32) {
        fs::set_permissions(self.path(path), fs::Permissions::from_mode(mode)).unwrap();
    }

    pub(super) fn write_database(&self, path: &str, row: &str) {
        let connection = rusqlite::Connection::open(self.path(path)).unwrap();
        let sql = format!("CREATE TABLE IF NOT EXISTS rows(text); INSERT INTO rows VALUES ('{row}')");
        connection.execute_batch(&sql).unwrap();
    }
}

/// The sync that ends the staging, or the one that ends the swap.
fn syncs_the_root(call: &DiskCall, root: &str) -> bool {
    call.op == Op::SyncBatch && call.path.ends_with(root)
}
