//! What each of the stores was made to hold, as today's code has to understand it.

use std::os::unix::ffi::OsStrExt;

use serde_json::{Value, json};

use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::config::root_of;
use crate::format::snapshot::{Form, Node, Record};
use crate::format::store::{ARRIVALS, Change, History, Listing, LogEntry, Move, State, Trigger, UnlistedMove, Version};
use crate::manifest::Secrecy;
use crate::ops::saved_config::load_config;
use crate::snapshot::{Snapshot, SnapshotRules, Trees, rules_of};
use crate::store::Store;

fn path(text: &str) -> RelPath {
    RelPath::new(text.as_bytes()).unwrap()
}

fn history<'a>(state: &'a State, name: &str) -> &'a History {
    state.histories.iter().find(|(id, _)| id.name.as_str().starts_with(name)).unwrap().1
}

fn entries(store: &Store) -> Vec<LogEntry> {
    let numbers = store.log_files().numbers_from(1).unwrap();
    numbers.into_iter().map(|number| store.log_files().read_entry(number).unwrap().unwrap().entry).collect()
}

fn features(state: &State) -> Vec<String> {
    state.fields.get(&State::NEEDED_TO_WRITE).unwrap().into_iter().collect()
}

pub(super) fn single_writer(store: &Store) -> Result<()> {
    let state = store.state();
    assert_eq!(state.single_writer().unwrap().name.as_str(), "here");
    assert_eq!(features(&state), ["single-writer"]);

    // The entries of format 1 are still there, and the last of them gave a name by adding a snapshot again.
    assert!(state.floor() >= state.fields.get(&State::UPGRADED_AT).unwrap());
    let is_naming = |change: &Change| matches!(change, Change::AddSnapshot(_, listing) if listing.name.is_some());
    assert!(entries(store).iter().flat_map(|entry| &entry.changes).any(is_naming));
    assert_eq!(history(&state, "old").snapshots[0].name.as_ref().unwrap().as_str(), "renamed");

    let trees = Trees::open(store)?;
    let diary = trees.record(&history(&state, "diary").snapshots[0].id)?;
    assert_eq!(trees.children(diary.root.tree())?.count(), 1);
    assert!(diary.fields.get(&Record::HOME).unwrap().ends_with(b"/link"));
    assert!(diary.fields.get(&Record::REAL_HOME).unwrap().ends_with(b"/here"));
    rules_and_settings(&trees, &trees.record(&history(&state, "bot").snapshots[0].id)?)?;
    several_roots(&trees, &state)?;

    let saved = load_config(&trees, &history(&state, "snapkeep.config").snapshots[0])?;
    assert_eq!(Vec::from_iter(saved.sources().map(|(name, _)| name)), ["bot", "diary"]);
    assert_eq!(Vec::from_iter(saved.files.keys()), ["bot.1.exclude", "bot.manifest.toml"]);
    assert_eq!(Vec::from_iter(saved.remote_ids.keys()), ["disk"]);
    assert!(saved.homes[0].ends_with("/link") && saved.homes[1].ends_with("/here"));
    Ok(())
}

fn rules_and_settings(trees: &Trees, record: &Record) -> Result<()> {
    let rules = rules_of(record)?;
    let excludes = &rules.excludes;
    assert!(excludes.gitignore && excludes.larger_than == Some(1000) && excludes.if_present.contains(".nobackup"));
    assert_eq!(excludes.patterns, ["*.tmp", "leak"]);
    assert_eq!(Vec::from_iter(&excludes.found), [".snapkeep-roots", "ignored", "large", "marked"]);
    let marks =
        json!({"public": ["notes"], "credentials": ["token"], "runs": ["*.sh"], "strict_json": ["strict.json"]});
    assert_eq!(serde_json::from_str::<Value>(&rules.to_json()).unwrap()["marks"], marks);

    let all_rules = SnapshotRules::load(trees, record)?;
    let secrecy = ["notes", "token", ".snapkeep-roots/skills/tea.md"].map(|one| all_rules.secrecy(&path(one), false));
    assert_eq!(secrecy, [Secrecy::Public, Secrecy::Known, Secrecy::Presumed]);

    for (file, text) in [("settings.toml", "[ui]\ntheme = \"dark\"\n"), ("lax.json", "{\n  \"theme\": \"dark\"\n}\n")] {
        let entry = trees.find(&record.root, &path(file))?.unwrap();
        let Node::File(content, Form::Keys { .. }) = entry.node else { panic!("{file} has no accepted keys") };
        assert_eq!(String::from_utf8(trees.read(&content, 100)?).unwrap(), text);
    }
    Ok(())
}

fn several_roots(trees: &Trees, state: &State) -> Result<()> {
    let (id, bot) = state.histories.iter().find(|(id, _)| id.name.as_str() == "bot").unwrap();
    let [saved, safety] = &bot.snapshots[..] else { panic!("{bot:?}") };
    let saved = Snapshot::load(trees, id, saved)?;
    let index = trees.root_index(&saved.record)?;
    let places = Vec::from_iter(index.iter().map(|(name, root)| (name.as_str(), &*root.root, root.files.join(" "))));
    assert_eq!(places, [("single", "~/elsewhere", "bot.json".to_owned()), ("skills", "~/skills", String::new())]);

    let (_, skills) = trees.other_roots(&saved)?.pop_last().unwrap();
    assert!(rules_of(&skills.record)?.excludes.patterns.contains(&"leak".to_owned()));
    assert!(trees.find(&skills.record.root, &path("leak"))?.is_none());
    assert!(trees.find(&skills.record.root, &path("tea.md"))?.is_some());

    let scope = trees.safety_scope(&trees.record(&safety.id)?)?.unwrap();
    assert!(["settings.toml", ".snapkeep-roots/skills/tea.md"].iter().all(|one| scope.paths.contains(&path(one))));
    Ok(())
}

pub(super) fn append_only(store: &Store) -> Result<()> {
    let state = store.state();
    assert_eq!(state.trusted_machine().unwrap().name.as_str(), "here");
    assert_eq!(features(&state), ["append-only"]);
    let (signed, unsigned): (Vec<_>, Vec<_>) =
        entries(store).into_iter().partition(|entry| entry.fields.has(&LogEntry::SIGNATURE));
    assert_eq!(signed[0].fields.get(&ARRIVALS).unwrap().len(), 2);
    assert!(signed.iter().any(|entry| entry.summary.is_some()));
    let by_clients = Vec::from_iter(unsigned.iter().flat_map(|entry| &entry.changes));
    assert!(by_clients.iter().any(|change| matches!(change, Change::AddSnapshot(..))));
    assert!(by_clients.iter().any(|change| matches!(change, Change::Forget(..))));
    let listed = Vec::from_iter(state.all_snapshots().map(|(id, listing)| format!("{id} {}", listing.version)));
    assert_eq!(listed, ["app@client v2", "app@client v3", "app@here v1"]);
    Ok(())
}

pub(super) fn unclaimed(store: &Store) -> Result<()> {
    let state = store.state();
    assert!(state.is_append_only() && state.trusted_machine().is_none() && store.role().is_client());
    assert_eq!(features(&state), ["append-only"]);
    Ok(())
}

pub(super) fn projects(store: &Store) -> Result<()> {
    let state = store.state();
    let app = history(&state, "app-");
    let steps = app.snapshots.iter().filter_map(|listing| listing.fields.get(&Listing::STEP));
    let triggers = [Trigger::Manual, Trigger::Prompt, Trigger::Tool, Trigger::TurnEnd, Trigger::Watch];
    assert_eq!(Vec::from_iter(steps.map(|step| step.trigger)), triggers);
    assert!(app.fields.get(&History::PROJECT).unwrap().is_work_tree);
    assert_eq!(app.fields.get(&History::SPARED), Some([(path("build"), 5)].into()));
    assert_eq!(app.fields.get(&History::UNDO_BARRIER), Some(1));

    let rewind = |checkpoint, paths: &[&str], continues| Move::Rewind {
        checkpoint,
        paths: paths.iter().map(|one| path(one)).collect(),
        continues,
    };
    assert_eq!(app.unlisted_moves(), [UnlistedMove { last_saved: 5, last_safety: 1, moved: rewind(3, &[], true) }]);
    let moves = app.snapshots.iter().filter_map(|listing| Some((listing.version, listing.fields.get(&Listing::MOVE)?)));
    let expected = [
        (Version::Safety(1), rewind(4, &[], false)),
        (Version::Safety(2), rewind(2, &["notes"], true)),
        (Version::Safety(3), Move::Undo { safety: 2 }),
    ];
    assert_eq!(Vec::from_iter(moves), expected);

    let gone = history(&state, "gone-");
    assert!(root_of(gone).unwrap().as_os_str().as_bytes().ends_with(b"/here/gone"));
    assert!(!gone.fields.get(&History::PROJECT).unwrap().is_work_tree);
    assert!(gone.fields.get(&History::GONE_SINCE).unwrap() >= gone.snapshots[0].created);
    Ok(())
}
