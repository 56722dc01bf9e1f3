//! Tests that need the crate's inside: a simulated disk, clock and randomness, or a crafted store.

mod append_only;
mod checkpoints;
mod commits;
mod crafted_trees;
mod crafted_views;
mod create_faults;
mod crowd;
mod damage;
mod databases;
mod declared;
mod floor;
mod format;
mod frozen;
mod frozen_0_2;
mod histories;
mod in_place;
mod layout;
mod moving_files;
mod power;
mod restore;
mod schema;
mod sectors;
mod single_writer;
mod upkeep;
