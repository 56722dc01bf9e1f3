//! This machine's sources and stores: config, local state and guards. A verb runs as: recover, guard, act.

pub(crate) mod command;
mod config;
mod contract;
mod create;
mod edit;
mod elsewhere;
mod enter;
mod guards;
mod import;
mod look;
mod machine;
mod places;
mod register;
mod remotes;
mod restore;
mod stores;

pub(crate) use config::{Hook, Rate, RemoteConfig, SourceConfig};
#[cfg(test)]
pub(crate) use create::latest_root;
pub(crate) use create::{CreateOptions, Created, Survey, missing_root};
pub(crate) use import::{ImportOptions, Input};
pub(crate) use machine::{Machine, Settings, Source, User};
pub(crate) use places::Places;
pub(crate) use register::NewSource;
pub(crate) use remotes::NewRemote;
pub(crate) use restore::{Chosen, ExtractOptions};
pub(crate) use stores::{KeySetting, Need, StoreSpec};
