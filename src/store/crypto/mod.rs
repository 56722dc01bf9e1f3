//! The store's cryptography: sealing files, the config that vouches for the store, and the keys that open it.

pub(super) mod config;
mod keys;
mod rotation;
mod seal;
mod secret;
pub(super) mod slots;

pub(crate) use keys::Keys;
pub(super) use seal::{Key, Seal, Sealer};
pub use secret::Secret;
