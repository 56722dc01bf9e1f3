//! The documents that a front end makes itself.

use serde::Serialize;

use crate::base::error::Error;

/// What stands in place of a result when a call fails.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ErrorDocument {
    /// Why it failed.
    pub error: Error,
}

/// A mount that is ready to be read.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Mounted {
    /// Its absolute path, with escapes if that is not UTF-8.
    pub mount_point: String,
}

/// A manual page or a completion script.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TextDocument {
    /// All of it.
    pub text: String,
}

/// Where the web page is served.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct AddressDocument {
    /// Its address, with the secret in it.
    pub address: String,
}
