//! A snapshot of a stream, such as a database's dump. Its bytes go from memory straight into the store.

use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

use super::account::Saved;
use super::loose::LooseFiles;
use super::options::CreateOptions;
use super::save::avoid_lost_packs;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::Name;
use crate::base::remedy::Remedy;
use crate::base::threads::lock;
use crate::capture::{CaptureFailure, Cut, SnapshotWriter};
use crate::config::{Context, Sources, Stores, host_for_writing};
use crate::format::snapshot::{Content, Entry};
use crate::manifest::Rules;
use crate::os::Program;
use crate::report::CreateReport;
use crate::root::Readable;
use crate::snapshot::{CONFIG_HISTORY, SourceRef, Trees, check_name_is_free, previous_root};

/// Where the bytes of a snapshot's one file come from.
#[non_exhaustive]
pub enum StreamFrom<'a> {
    /// What this shell command prints. Unless it exits with 0, no snapshot is made.
    Command(&'a str),
    /// A stream, which is read to its end.
    Reader(&'a mut (dyn Read + Send)),
}

pub(crate) fn create_from_stream(
    context: &Context,
    source: &SourceRef,
    file_name: &str,
    from: StreamFrom<'_>,
    options: &CreateOptions,
) -> Result<CreateReport> {
    if Sources::new(context).contains(&source.name) || source.name.as_str() == CONFIG_HISTORY {
        return Err(Error::new(ErrorKind::Conflict, format!("{} has snapshots of files", source.name))
            .with_hint("give the stream a name of its own"));
    }
    let name = Name::new(file_name.as_bytes()).map_err(|error| error.with_kind(ErrorKind::Usage))?;
    let id = source.on(&host_for_writing(context)?);
    let store = Stores::new(context).main_for_writing()?;
    let snapshot_name = options.name.clone().map(|name| name.0);
    check_name_is_free(&store.state(), &id, snapshot_name.as_ref())?;
    options.annotations().check(&store)?;
    if !store.is_slow() {
        avoid_lost_packs(context, &store)?;
    }

    let trees = Trees::open(&store)?;
    let writer = SnapshotWriter::new(&trees)?;
    let previous = previous_root(&trees, &id)?.and_then(|root| trees.children(root.tree()).ok()?.seek(&name).ok()?);
    let previous = previous.as_ref().and_then(Entry::content);
    let content = match from {
        StreamFrom::Reader(reader) => store_stream(&writer, reader, previous)?,
        StreamFrom::Command(command) => {
            let program = Program::new(&["sh", "-c", command]).shown_as("the command");
            program.stream_output(&context.system, |output| store_stream(&writer, output, previous))?
        }
    };
    if content.size() == 0 && !options.allow_empty {
        return Err(Error::new(ErrorKind::Refused, "the stream is empty").with_remedy(Remedy::AllowEmptyStream));
    }

    let files = LooseFiles { files: [(file_name.to_owned(), content)].into(), are_secret: false };
    let same = if options.skips_if_unchanged() { files.latest_if_alike(&writer, &id)? } else { None };
    let is_unchanged = same.is_some();
    let snapshot = match same {
        Some(latest) => latest,
        None => files.commit(context, writer, &id, snapshot_name, options.annotations())?,
    };
    let saved = Saved { snapshot, left_out: Vec::new(), problems: Vec::new(), items: Vec::new(), is_unchanged };
    Ok(saved.report(context, &Rules::default()))
}

fn store_stream(
    writer: &SnapshotWriter<'_>,
    stream: &mut (dyn Read + Send),
    previous: Option<&Content>,
) -> Result<Content> {
    match writer.store_chunks(&FrontToBack(Mutex::new(stream)), u64::MAX, Cut::ByContent, previous) {
        Ok(extents) => writer.store_content(extents, previous),
        Err(CaptureFailure::Store(error)) => Err(error),
        Err(CaptureFailure::Read(cause)) => {
            writer.trees.system().check_interrupt()?;
            Err(Error::io("read", Path::new("the stream"), &cause))
        }
    }
}

/// A stream cannot seek, which does no harm since the chunker reads each byte once, in order.
struct FrontToBack<'a>(Mutex<&'a mut (dyn Read + Send)>);

impl Readable for FrontToBack<'_> {
    fn read_into(&self, range: Range<u64>, buffer: &mut Vec<u8>) -> io::Result<usize> {
        let mut stream = lock(&self.0);
        Read::take(&mut **stream, range.end - range.start).read_to_end(buffer)
    }
}
