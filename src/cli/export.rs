//! `export`. A file appears only once the whole archive is in it, and is owner-only.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::Exit;
use super::args::SelectorArgs;
use super::report::snapshot_json;
use super::ui::Ui;
use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::path::RelPath;
use crate::base::text::{count, escape, escape_path, size, some_of};
use crate::config::{Machine, Open, User};
use crate::ops::Chosen;
use crate::snapshot::SourceRef;
use crate::transfer::{Exported, export};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  snapkeep export pi --output pi.tar.zst
  snapkeep export projects v3 --output - | ssh other tar -x -C projects")]
pub(super) struct Args {
    /// NAME or NAME@HOST
    source: SourceRef,
    #[command(flatten)]
    selector: SelectorArgs,
    /// A new file, compressed if its name ends in .zst or .gz; or - for a plain tar on standard output
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// Leave out the paths that the snapshot's rules mark as secret
    #[arg(long)]
    omit_secrets: bool,
}

pub(super) fn run(args: &Args, machine: &Machine, ui: &Ui) -> Result<Exit> {
    let is_piped = args.output == Path::new("-");
    if is_piped && (ui.json || io::stdout().is_terminal()) {
        return Err(Error::new(
            ErrorKind::Usage,
            "an archive cannot go to a terminal, or share the output with --json",
        )
        .with_hint("give --output a file, or pipe the archive into a command"));
    }
    let chosen = machine.choose(&machine.store(Open::Existing)?, &args.source, &args.selector.get())?;
    let exported = if is_piped { to_stdout(&chosen, args) } else { to_file(&chosen, args, machine).map(Some) };
    machine.system.progress.end();
    let Some(exported) = exported? else { return Ok(Exit::Done) };

    let (snapshot, say) = (&chosen.snapshot, |line: String| if is_piped { ui.note(&line) } else { ui.say(line) });
    let totals = format!("{}, {}", count(exported.files, "file"), size(exported.bytes));
    say(format!("Exported {} {}: {totals}", snapshot.source.name, snapshot.listing.version));
    let named = |paths: &[RelPath]| {
        (!paths.is_empty()).then(|| some_of(&paths.iter().map(ToString::to_string).collect::<Vec<_>>()))
    };
    named(&exported.keys_only).inspect(|paths| say(format!("Only the accepted keys are in: {paths}")));
    match named(&exported.secrets) {
        Some(paths) if args.omit_secrets => say(format!("Left out as secret: {paths}")),
        Some(paths) => ui.warn(&format!("the archive is not encrypted, and these paths in it are secret: {paths}")),
        None => {}
    }
    exported.gaps.iter().for_each(|gap| ui.warn(&format!("{}: {}", gap.path, escape(&gap.reason))));
    let mut document = json!(exported);
    document["snapshot"] = snapshot_json(&snapshot.source, &snapshot.listing);
    document["secrets_omitted"] = args.omit_secrets.into();
    ui.document(&document);
    Ok(Exit::gaps_if(!exported.gaps.is_empty()))
}

fn write_to(sink: &mut dyn Write, chosen: &Chosen, args: &Args) -> Result<Exported> {
    let write = &mut |bytes: &[u8]| sink.write_all(bytes).at("write", &args.output);
    export(&chosen.trees, &chosen.snapshot.record, args.omit_secrets, write)
}

/// `None` if the reader has closed the pipe.
fn to_stdout(chosen: &Chosen, args: &Args) -> Result<Option<Exported>> {
    let stdout = io::stdout().as_fd().try_clone_to_owned().at("write to", "standard output")?;
    let (mut sink, mut closed) = (BufWriter::with_capacity(256 << 10, std::fs::File::from(stdout)), false);
    let mut check = |outcome: io::Result<()>| {
        outcome
            .inspect_err(|cause| closed = cause.kind() == io::ErrorKind::BrokenPipe)
            .at("write to", "standard output")
    };
    let exported =
        export(&chosen.trees, &chosen.snapshot.record, args.omit_secrets, &mut |bytes| check(sink.write_all(bytes)));
    let exported = exported.and_then(|exported| check(sink.flush()).map(|()| exported));
    if closed { Ok(None) } else { exported.map(Some) }
}

fn to_file(chosen: &Chosen, args: &Args, machine: &Machine) -> Result<Exported> {
    let path = std::path::absolute(&args.output).at("find", &args.output)?;
    let (Some(parent), Some(name), Err(_)) = (path.parent(), path.file_name(), path.symlink_metadata()) else {
        return Err(Error::new(ErrorKind::Conflict, format!("{} already exists", escape_path(&path)))
            .with_hint("export never overwrites: remove it, or choose another name"));
    };
    let dir = machine.system.disk.open_dir(parent).at("write in", parent)?;
    let temporary = dir.temporary(parent).at("write in", parent)?;
    let mut file = BufWriter::with_capacity(256 << 10, temporary.file());
    let (exported, finished) = match path.extension().and_then(|extension| extension.to_str()) {
        Some("zst" | "tzst") => {
            let mut encoder = zstd::Encoder::new(&mut file, 3).at("write", &path)?;
            encoder.include_checksum(true).at("write", &path)?;
            (write_to(&mut encoder, chosen, args)?, encoder.finish().map(drop))
        }
        Some("gz" | "tgz") => {
            let mut encoder = flate2::write::GzEncoder::new(&mut file, flate2::Compression::default());
            (write_to(&mut encoder, chosen, args)?, encoder.finish().map(drop))
        }
        Some(kind @ ("xz" | "txz" | "bz2" | "tbz2" | "lz4" | "zip" | "7z")) => {
            return Err(Error::new(ErrorKind::Usage, format!("export does not write .{kind}"))
                .with_hint("end the name in .tar, .tar.zst or .tar.gz, or pipe `--output -` through another tool"));
        }
        _ => (write_to(&mut file, chosen, args)?, Ok(())),
    };
    finished.and_then(|()| file.flush()).and_then(|()| temporary.file().sync()).at("write", &path)?;
    drop(file);
    temporary.publish(&dir, name).and_then(|()| dir.sync()).at("write", &path).map(|()| exported)
}
