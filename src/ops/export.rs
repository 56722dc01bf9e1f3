//! Writing a snapshot as a tar archive. A file appears only once the whole archive is in it, and is owner-only.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use super::choose::Chosen;
use super::read::find_entry;
use crate::base::error::{At, Error, ErrorKind, Result};
use crate::base::remedy::Remedy;
use crate::base::text::escape_path;
use crate::config::Context;
use crate::report::{ExportReport, PathReason, SnapshotInfo};
use crate::transfer;

/// Headers are 512 bytes each, which would be too little for a write.
const BUFFER: usize = 256 << 10;

/// zstd's own default.
const ZSTD_LEVEL: i32 = 3;

/// What an archive holds.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ExportOptions {
    /// Leave out the paths that the snapshot's rules mark as secret. An archive is never encrypted.
    pub omit_secrets: bool,
    /// Only these paths and what lies beneath them. Each is relative to the root, or absolute inside it. The archive
    /// names them from the root.
    pub paths: Vec<PathBuf>,
}

/// Writes a plain tar. `name` is what an error calls the stream.
pub(crate) fn export_to_stream(
    context: &Context,
    chosen: &Chosen,
    stream: &mut dyn Write,
    name: &Path,
    options: &ExportOptions,
) -> Result<ExportReport> {
    let Chosen { trees, snapshot } = chosen;
    let mut paths = Vec::new();
    for typed in &options.paths {
        paths.push(find_entry(context, chosen, typed)?.0);
    }
    let mut stream = BufWriter::with_capacity(BUFFER, stream);
    let mut write = |bytes: &[u8]| stream.write_all(bytes).at("write", name);
    let exported = transfer::export(trees, &snapshot.record, &paths, options.omit_secrets, &mut write)?;
    stream.flush().at("write", name)?;
    Ok(ExportReport {
        files: exported.files,
        bytes: exported.bytes,
        secrets: exported.secrets,
        keys_only: exported.keys_only,
        gaps: PathReason::list(&exported.gaps),
        snapshot: SnapshotInfo::of(snapshot),
        secrets_omitted: options.omit_secrets,
    })
}

/// Writes a new file, compressed as its name says.
pub(crate) fn export_to_file(
    context: &Context,
    chosen: &Chosen,
    path: &Path,
    options: &ExportOptions,
) -> Result<ExportReport> {
    let path = &std::path::absolute(path).at("find", path)?;
    let is_free = path.symlink_metadata().is_err();
    let (Some(parent), Some(name), true) = (path.parent(), path.file_name(), is_free) else {
        return Err(Error::new(ErrorKind::Conflict, format!("{} already exists", escape_path(path)))
            .with_path(path)
            .with_hint("export never overwrites: remove it, or choose another name"));
    };
    let dir = context.system.disk.open_dir(parent).at("write in", parent)?;
    let temporary = dir.temporary(parent).at("write in", parent)?;
    let report = write_compressed(context, chosen, &mut temporary.file(), path, options)?;
    temporary.file().sync().at("write", path)?;
    temporary.publish_anywhere(&dir, name).at("write", path)?;
    dir.sync().at("write", path)?;
    Ok(report)
}

fn write_compressed(
    context: &Context,
    chosen: &Chosen,
    file: &mut dyn Write,
    path: &Path,
    options: &ExportOptions,
) -> Result<ExportReport> {
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("zst" | "tzst") => {
            let mut encoder = zstd::Encoder::new(file, ZSTD_LEVEL).at("write", path)?;
            encoder.include_checksum(true).at("write", path)?;
            let report = export_to_stream(context, chosen, &mut encoder, path, options)?;
            encoder.finish().at("write", path)?;
            Ok(report)
        }
        Some("gz" | "tgz") => {
            let mut encoder = flate2::write::GzEncoder::new(file, flate2::Compression::default());
            let report = export_to_stream(context, chosen, &mut encoder, path, options)?;
            encoder.finish().at("write", path)?;
            Ok(report)
        }
        // A plain tar under one of these names would mislead whoever unpacks it.
        Some(kind @ ("xz" | "txz" | "bz2" | "tbz2" | "lz4" | "zip" | "7z")) => {
            Err(Error::new(ErrorKind::Usage, format!("export does not write .{kind}"))
                .with_path(path)
                .with_remedy(Remedy::ChooseArchiveName))
        }
        _ => export_to_stream(context, chosen, file, path, options),
    }
}
