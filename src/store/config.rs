//! The store's `config`: its format, its id, and whether it is encrypted. It is kept twice.

use serde::{Deserialize, Serialize};

use super::seal::Sealer;
use crate::backend::{Backend, Creation};
use crate::base::error::{Error, ErrorKind, Optional, Result};
use crate::base::text::escape;

const FORMAT: u64 = 1;
const NAME: &str = "config";

/// The names of both copies of a file that everything depends on.
pub(super) fn copies(name: &str) -> [String; 2] {
    [name.to_owned(), format!("{name}.copy")]
}

/// What every format, however new, says about itself.
#[derive(Deserialize)]
struct Requirements {
    format: u64,
    features: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Fields {
    format: u64,
    features: Vec<String>,
    #[serde(with = "hex")]
    id: [u8; 16],
    encrypted: bool,
}

pub(super) struct Config {
    pub id: [u8; 16],
    pub encrypted: bool,
    pub text: String,
}

impl Config {
    pub fn new(sealer: &Sealer) -> Self {
        let fields =
            Fields { format: FORMAT, features: Vec::new(), id: sealer.store_id, encrypted: sealer.master.is_some() };
        let json = serde_json::to_string(&fields).expect("plain fields");
        Self { id: fields.id, encrypted: fields.encrypted, text: text_of(&json, sealer) }
    }

    /// Creates the first copy, which is the moment the store comes into being, then the second.
    pub fn create(&self, backend: &dyn Backend) -> Result<Creation> {
        let [first, second] = copies(NAME);
        if backend.create(&first, self.text.as_bytes())? == Creation::Taken && read(backend, &first)? != self.text {
            return Ok(Creation::Taken);
        }
        backend.create(&second, self.text.as_bytes()).map(|_| Creation::New)
    }

    /// Reads whichever copy is whole. `None` means that neither exists.
    pub fn load(backend: &dyn Backend) -> Result<Option<Self>> {
        let mut problem = None;
        for name in copies(NAME) {
            match read(backend, &name).and_then(Self::parse).optional() {
                Ok(None) => {}
                Err(error) if error.kind() == ErrorKind::Damaged => problem = Some(error),
                other => return other,
            }
        }
        problem.map_or(Ok(None), Err)
    }

    fn parse(text: String) -> Result<Self> {
        let damaged =
            || Error::new(ErrorKind::Damaged, "the store's config is damaged, or this is not a snapkeep store");
        let summed = text.strip_suffix('\n').and_then(|lines| lines.rsplit_once('\n'));
        if summed.is_none_or(|(body, sum)| blake3::hash(body.as_bytes()).to_hex().as_str() != sum) {
            return Err(damaged());
        }
        let json = text.lines().next().unwrap_or_default();
        let needs: Requirements = serde_json::from_str(json).map_err(|_| damaged())?;
        let unknown = match needs.features.first() {
            _ if needs.format != FORMAT => Some(format!("has format version {}", needs.format)),
            feature => feature.map(|feature| format!("requires the feature \"{}\"", escape(feature))),
        };
        if let Some(unknown) = unknown {
            let message = format!("the store {unknown}, which this release does not know");
            return Err(Error::new(ErrorKind::Unsupported, message).with_hint("upgrade snapkeep"));
        }
        let Fields { id, encrypted, .. } = serde_json::from_str(json).map_err(|_| damaged())?;
        Ok(Self { id, encrypted, text })
    }

    /// Checks that whoever wrote the config held the master key.
    pub fn authenticate(&self, sealer: &Sealer) -> Result<()> {
        if text_of(self.text.lines().next().unwrap_or_default(), sealer) != self.text {
            return Err(Error::new(ErrorKind::Damaged, "the store's config was altered by someone without its key"));
        }
        Ok(())
    }

    /// The names of the copies, each with the bytes that it should hold.
    pub fn files(&self) -> [(String, Vec<u8>); 2] {
        copies(NAME).map(|name| (name, self.text.clone().into_bytes()))
    }
}

/// Three lines: the fields, their authenticator, and a checksum of those two that needs no key.
fn text_of(json: &str, sealer: &Sealer) -> String {
    let body = format!("{json}\n{}", blake3::keyed_hash(&sealer.file_key(NAME, &[0; 32]), json.as_bytes()));
    format!("{body}\n{}\n", blake3::hash(body.as_bytes()))
}

fn read(backend: &dyn Backend, name: &str) -> Result<String> {
    Ok(String::from_utf8_lossy(&backend.read(name, 0..65_536)?).into_owned())
}
