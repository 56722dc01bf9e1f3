//! Reading one profile from `~/.aws/config` or `~/.aws/credentials`. They look like INI, but have nested blocks.

use std::collections::HashMap;
use std::path::Path;

use crate::base::error::{At, Error, ErrorKind, Optional, Result};
use crate::base::text::escape_path;
use crate::os::Disk;

/// Far more than any real file has. It guards against a path that leads to something endless.
const MAX_FILE_SIZE: u64 = 16 << 20;

const BYTE_ORDER_MARK: char = '\u{feff}';

/// A key with no value, such as `s3 =`, opens a block of further-indented settings for that service alone.
struct ServiceBlock {
    /// The indent of the line that opened it.
    indent: usize,
    is_s3: bool,
}

/// The settings under `[name]` or `[profile name]`, with their keys in lower case. A missing file has none.
pub(super) fn read_profile(disk: &Disk, path: &Path, name: &str) -> Result<HashMap<String, String>> {
    let bytes = disk.read(path, MAX_FILE_SIZE).optional().at("read", path)?.unwrap_or_default();
    let Ok(text) = str::from_utf8(&bytes) else {
        let message = format!("{} is not UTF-8 text", escape_path(path));
        return Err(Error::new(ErrorKind::Invalid, message).with_path(path));
    };
    Ok(parse_profile(text.trim_start_matches(BYTE_ORDER_MARK), name))
}

fn parse_profile(text: &str, name: &str) -> HashMap<String, String> {
    let mut settings = HashMap::new();
    let mut in_profile = false;
    let mut block: Option<ServiceBlock> = None;
    for line in text.lines() {
        let indent = line.len() - line.trim_start().len();
        let line = line.trim();
        if let Some(section) = section_name(line) {
            in_profile = section == name;
            block = None;
            continue;
        }
        if !in_profile || line.starts_with(['#', ';']) {
            continue;
        }
        let Some((key, value)) = line.split_once('=') else { continue };
        let key = key.trim().to_ascii_lowercase();
        let value = value.trim();
        if block.as_ref().is_some_and(|block| indent <= block.indent) {
            block = None;
        }
        if value.is_empty() {
            if block.is_none() {
                block = Some(ServiceBlock { indent, is_s3: key == "s3" });
            }
        } else if block.as_ref().is_none_or(|block| block.is_s3) {
            settings.insert(key, value.to_owned());
        }
    }
    settings
}

/// The profile that `line` begins, if it is a section's header.
fn section_name(line: &str) -> Option<&str> {
    let (header, _) = line.strip_prefix('[')?.split_once(']')?;
    Some(header.trim().strip_prefix("profile ").unwrap_or(header).trim())
}
