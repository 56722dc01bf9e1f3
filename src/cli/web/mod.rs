//! The web page of `snapkeep ui`. Like the command line, it only calls the library and shows what that returns.
//!
//! The server renders each page, and its address has all of its state. All text goes through `maud`, which escapes it.
//! Every page lies directly beneath the secret, so links are relative and no page knows it.

mod browser;
mod charts;
mod download;
mod guard;
mod jobs;
mod layout;
mod link;
mod pages;
mod parts;
mod routes;
mod server;
mod treemap;
mod visit;

pub(crate) use browser::open_in_browser;
pub(crate) use server::Server;
