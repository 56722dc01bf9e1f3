//! `import`.

use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use super::Exit;
use super::report::created;
use super::ui::Ui;
use crate::base::error::{At, Error, ErrorKind, Result};
use crate::config::{Machine, Open, User};
use crate::ops::{ImportOptions, Input};
use crate::snapshot::{Moment, SnapshotName, SourceRef};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep import pi pi.tar.zst
  snapkeep import openclaw-workspace ~/.nemoclaw/backups/20260320-120000
  xz -dc old.tar.xz | snapkeep import projects - --time 2025-11-02 --strip-components 1")]
pub(super) struct Args {
    /// The source whose next snapshot it becomes: NAME or NAME@HOST
    source: SourceRef,
    /// A tar (plain, gzip or zstd), a directory, or - for a tar on standard input
    #[arg(value_name = "FILE|DIR|-")]
    from: PathBuf,
    /// A name to find the snapshot by
    #[arg(long)]
    name: Option<SnapshotName>,
    /// When the data is from [default: the timestamp that its name ends in, or else now]
    #[arg(long, value_name = "TIMESTAMP")]
    time: Option<Moment>,
    /// Keep what this built-in profile declares, whatever the source's rules are
    #[arg(long, conflicts_with = "manifest")]
    profile: Option<String>,
    /// Keep what this manifest declares, whatever the source's rules are
    #[arg(long, value_name = "FILE")]
    manifest: Option<PathBuf>,
    /// Drop this many names from the start of each path in the archive
    #[arg(long, value_name = "N", default_value_t = 0)]
    strip_components: usize,
    /// Take an archive that lacks its end mark, or what can be read of a directory, and name the gaps
    #[arg(long)]
    allow_partial: bool,
}

pub(super) fn run(args: Args, machine: &Machine, ui: &Ui) -> Result<Exit> {
    let Args { source, from, name, time, profile, manifest, strip_components, allow_partial } = args;
    let mut archive: Option<Box<dyn Read + Send>> = match from.to_str() {
        Some("-") if io::stdin().is_terminal() => return Err(Error::new(ErrorKind::Usage, "no archive is piped in")),
        Some("-") => Some(Box::new(io::stdin())),
        _ if !from.is_dir() => Some(Box::new(std::fs::File::open(&from).at("open", &from)?)),
        _ if strip_components == 0 => None,
        _ => return Err(Error::new(ErrorKind::Usage, "--strip-components is for archives; name the inner directory")),
    };
    let dated = time.or_else(|| moment_in(&from)).and_then(|moment| moment.start(&machine.zone));
    let created = dated.unwrap_or_else(|| machine.system.clock.now()).into();
    let (source, name) = (source.on(&machine.host()?), name.map(|name| name.0));
    let options = ImportOptions { source, from, name, created, profile, manifest, allow_partial };
    let source = machine.import_source(&options)?;
    let input = archive.as_mut().map_or(Input::Directory, |archive| Input::Archive(archive, strip_components));
    let created = machine.import(&machine.store(Open::ToWrite)?, &source, input, &options)?;

    let listing = &created.snapshot.listing;
    let time = machine.zone.to_datetime(listing.created.timestamp());
    ui.say(format!("{}, dated {time:.0}", created::summary(&created)));
    if listing.backdated {
        ui.say("It is older than the latest snapshot, which stays the latest.");
    }
    created::account(&source, &created.left_out).iter().for_each(|line| ui.say(line));
    created::warnings(&created).iter().for_each(|warning| ui.warn(warning));
    ui.document(&created::to_json(&created));
    Ok(Exit::gaps_if(created.has_gaps()))
}

/// The timestamp, of a day at least, that a name ends in before any archive's extension.
fn moment_in(path: &Path) -> Option<Moment> {
    let name = std::path::absolute(path).ok()?.file_name()?.to_str()?.to_owned();
    let stem = [".zst", ".gz", ".tzst", ".tgz", ".tar"].iter().fold(&*name, |name, end| name.trim_end_matches(end));
    let starts = std::iter::once(0).chain(stem.match_indices(['-', '_', '.', ' ']).map(|(at, _)| at + 1));
    let endings =
        starts.map(|start| &stem[start..]).filter(|text| text.bytes().filter(u8::is_ascii_digit).count() >= 8);
    endings.into_iter().find_map(|text| text.parse().ok())
}
