//! What the user has set up: the config file, the settings that override it, and the sources, stores and secrets
//! that they name. Nothing here reads or changes a root.

mod anchor;
mod context;
mod edit;
mod excludes;
mod file;
mod host;
mod links;
mod one_time;
mod places;
mod project;
mod register;
mod remotes;
mod secrets;
mod settings;
mod size;
mod source;
mod sources;
mod store_spec;
mod stores;
mod usual_roots;

pub(crate) use context::{Context, Listener, PasswordPrompt, Wording, Zone};
pub(crate) use excludes::{anchored_or_refused, report_ineffective_excludes};
pub use file::Rate;
pub(crate) use file::{Config, Hook, RemoteConfig, SourceConfig};
pub(crate) use host::{host_for_reading, host_for_writing};
pub(crate) use links::{link_target, real_path};
pub(crate) use one_time::{check_lasting, check_lasting_command, is_one_time, lasting_program};
pub(crate) use places::{HOME_SPELLINGS, Places};
pub(crate) use project::{Project, Subject};
pub(crate) use register::{NewSource, Registry};
pub use remotes::RemoteOptions;
pub(crate) use remotes::{add_remote, remove_remote};
pub(crate) use secrets::{new_secret, read_secret, save_key_setting};
pub use settings::KeySource;
pub(crate) use settings::{Settings, Variables};
pub(crate) use source::Source;
pub(crate) use sources::Sources;
pub(crate) use store_spec::{StoreSpec, own_files, retention_of};
pub(crate) use stores::Stores;
pub(crate) use usual_roots::{installed_agents, name_for_directory, usual_root};
