//! Choosing the program that is sent inside. Whatever the inside says of itself, it is a snapkeep: the caller's, or one
//! that a release has put beside that.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use crate::base::error::{At, Error, ErrorKind, Result};
use crate::os;

/// The static builds of a release, by what `uname -sm` prints where they run.
const BUILDS: [(&str, &str); 2] =
    [("Linux x86_64", "snapkeep-linux-x86_64"), ("Linux aarch64", "snapkeep-linux-aarch64")];

/// Where they are looked for, from the directory of the caller's program.
const FOLDERS: [&str; 2] = [".", "../lib/snapkeep"];

pub(super) const INSTALL: &str =
    "install a static build of snapkeep inside, and name it with `helper` in the source's config";

/// The name under which a program is kept inside.
pub(crate) fn hash_of_program(path: &Path) -> io::Result<String> {
    let hash = blake3::Hasher::new().update_reader(File::open(path)?)?.finalize();
    Ok(format!("{:.32}", hash.to_hex()))
}

/// A program on this machine, which is sent unless the inside still has it from an earlier run.
pub(super) struct SentHelper {
    pub path: PathBuf,
    pub size: u64,
    pub hash: String,
}

impl SentHelper {
    /// `inside` is what `uname -sm` printed there. If it has no `uname`, the caller's program is simply tried.
    pub fn fitting(program: &Path, inside: &str) -> Result<Self> {
        let here = os::system_and_architecture();
        let build = BUILDS.iter().find(|(system, _)| *system == inside).map(|(_, name)| *name);
        // A static build comes first even for this system, since it runs whatever the C library inside.
        let path = match build.and_then(|name| beside(program, name)) {
            Some(path) => path,
            None if inside.is_empty() || inside == here => program.to_owned(),
            None => {
                let hint = match build {
                    Some(name) => format!("put this release's {name} beside snapkeep on this machine, or {INSTALL}"),
                    None => INSTALL.to_owned(),
                };
                let message = format!("the inside is {inside:.40}, and this program is for {here}");
                return Err(Error::new(ErrorKind::Unsupported, message).with_hint(hint));
            }
        };
        let size = path.metadata().at("read", &path)?.len();
        let hash = hash_of_program(&path).at("read", &path)?;
        Ok(Self { path, size, hash })
    }
}

fn beside(program: &Path, name: &str) -> Option<PathBuf> {
    let real = program.canonicalize().ok()?;
    let dir = real.parent()?;
    FOLDERS.iter().map(|folder| dir.join(folder).join(name)).find(|path| path.is_file())
}
