//! The command line: it parses, calls the library, and prints. `commands/` has one file for each command, and
//! `show/` the words that several share.

mod app;
mod args;
mod commands;
mod exit;
mod fuse;
mod global;
mod helper;
mod hints;
mod logging;
mod manual;
mod mutex;
mod progress;
mod run;
mod shared_args;
mod show;
mod signals;
mod ui;
mod unattended;
mod web;

pub(crate) use run::main;
