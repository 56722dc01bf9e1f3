//! Conversions for a caller that spells each step's number as a path when it stages files.

use super::plan::StepNumber;
use super::stage::{Destination, Put};
use super::unmet::Unmet;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::path::RelPath;

pub(in crate::root) fn numbered<'a>(batch: &[(RelPath, Put<'a>)]) -> Result<Vec<(StepNumber, Put<'a, StepNumber>)>> {
    let mut numbered = Vec::with_capacity(batch.len());
    for (path, put) in batch {
        let put = match put.clone() {
            Put::Dir => Put::Dir,
            Put::File(bytes, attributes) => Put::File(bytes, attributes),
            Put::Blank(size) => Put::Blank(size),
            Put::Part(offset, bytes) => Put::Part(offset, bytes),
            Put::Finish(attributes) => Put::Finish(attributes),
            Put::Symlink(target, attributes) => Put::Symlink(target, attributes),
            Put::Special(file_type, device, attributes) => Put::Special(file_type, device, attributes),
            Put::Link(first, attributes) => Put::Link(number_of(&first)?, attributes),
            Put::Discard => Put::Discard,
        };
        numbered.push((number_of(path)?, put));
    }
    Ok(numbered)
}

pub(in crate::root) fn spelled(unmet: Unmet<StepNumber>) -> Unmet {
    Unmet { path: unmet.path.staged_path().into_owned(), what: unmet.what }
}

fn number_of(path: &RelPath) -> Result<StepNumber> {
    match str::from_utf8(&path.bytes()).map(str::parse) {
        Ok(Ok(number)) => Ok(StepNumber(number)),
        _ => Err(Error::new(ErrorKind::Usage, format!("{path} is not the number of a step"))),
    }
}
