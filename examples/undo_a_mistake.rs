//! Saves a directory, spoils it, looks at what changed, and puts it back. It works in a temporary home of its own.
//!
//! Run it with `cargo run --example undo_a_mistake`.

use std::error::Error;
use std::fs;
use std::io::Read;

use snapkeep::options::{CreateOptions, CreateTarget, DiffOptions, RestoreOptions, UndoOptions};
use snapkeep::report::Action;
use snapkeep::{Client, Selector, SourceRef};

fn main() -> Result<(), Box<dyn Error>> {
    let home = tempfile::tempdir()?;
    let project = home.path().join("project");
    fs::create_dir(&project)?;
    fs::write(project.join("plan.md"), "Water the tomatoes.\n")?;

    // `Client::from_environment()` would use the user's own config and stores instead.
    let call = Client::new(home.path())?.call().on_notice(|notice| eprintln!("{notice}"));
    let created = call.create(&CreateTarget::Directory(project.clone()), &CreateOptions::default())?;
    assert!(created.is_complete(), "{:?}", created.warnings);
    let source = SourceRef::from(created.snapshot.source.clone());
    println!("saved {source} {}", created.snapshot.version_text());

    fs::write(project.join("plan.md"), "Pull up the tomatoes.\n")?;
    fs::write(project.join("stray.txt"), "")?;
    for change in call.diff(&source, &DiffOptions::default())?.changes {
        println!("{} {}", change.change, change.path);
    }

    let mut saved_text = String::new();
    call.open(&source, &Selector::latest())?.file("plan.md")?.read_to_string(&mut saved_text)?;
    print!("the snapshot says: {saved_text}");

    // The last argument sees the plan first. An error from it would leave everything as it is.
    call.restore(&source, &Selector::latest(), &RestoreOptions::default(), |plan| {
        for change in plan.changes.iter().filter(|change| change.action == Action::Remove) {
            println!("the restore removes {}", change.path);
        }
        Ok(())
    })?;
    assert_eq!(fs::read_to_string(project.join("plan.md"))?, saved_text);
    assert!(!project.join("stray.txt").exists());

    call.undo(&source, &UndoOptions::default(), |_| Ok(()))?;
    assert!(project.join("stray.txt").exists());
    println!("restored, and undone again");
    Ok(())
}
