//! A restore of the home leaves the way to snapkeep's own files as it is.

use crate::support::Machine;

const MOVE_LOCAL: &str = "mkdir -p .local; mv .local big; ln -s big .local";

fn with_home() -> Machine {
    let machine = Machine::new();
    machine.write("notes", "saved");
    machine.write(".local/tool", "saved");
    machine.configure("[sources.home]\nroot = '~'");
    machine
}

#[test]
fn a_link_to_the_store_is_not_replaced_by_the_directory_that_was_there() {
    let machine = with_home();
    machine.ok("create home");
    machine.sh(MOVE_LOCAL);
    machine.write("notes", "edited");

    machine.run("restore home --path .local/tool --dry-run").exits(3).tells(".local");
    machine.run("restore home --yes").exits(3).tells(".local");
    assert!(machine.path(".local").is_symlink());

    machine.ok("undo home --yes");
    assert_eq!(machine.read("notes"), "edited");
}

#[test]
fn such_a_link_is_saved_and_is_no_gap_while_it_leads_to_the_same_place() {
    let machine = with_home();
    machine.sh(MOVE_LOCAL);
    machine.ok("create home");
    machine.sh("touch -h -d 2001-01-01 .local; echo edited > notes");

    machine.ok("restore home --yes");
    machine.ok("restore home --to copy");

    assert!(machine.path("copy/.local").is_symlink());
    assert_eq!(machine.read("notes"), "saved");
}

#[test]
fn a_config_that_has_moved_among_the_dotfiles_is_not_removed() {
    let machine = with_home();
    machine.ok("create home");
    machine
        .sh("mkdir dotfiles; mv .config/snapkeep/config.toml dotfiles; ln -s ~/dotfiles/config.toml .config/snapkeep");

    machine.ok("restore home --yes").prints("dotfiles/config.toml");

    machine.ok("create home");
}

#[test]
fn a_manifest_is_not_replaced_by_the_link_that_was_there() {
    let machine = with_home();
    machine.sh("ln -s gone app.toml");
    machine.ok("create home");
    machine.sh("rm app.toml");
    machine.write("app.toml", "undeclared = 'keep'");
    machine.write("app/file", "state");
    machine.configure("[sources.home]\nroot = '~'\n[sources.app]\nroot = '~/app'\nmanifest = '~/app.toml'");

    machine.run("restore home --yes").exits(3).tells("app.toml");

    machine.ok("undo home --yes");
    machine.ok("create app");
}
