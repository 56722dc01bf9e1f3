//! How each of the stores is made.

use std::fs;
use std::path::PathBuf;

use crate::base::error::Result;
use crate::checkpoints::{self, Request, RewindOptions, new_step};
use crate::config::{Project, StoreSpec, Stores, Subject};
use crate::format::store::{Change, StoreFormat, Trigger};
use crate::maintain::edit;
use crate::ops::restore::UndoOptions;
use crate::ops::saved_config::save_config;
use crate::ops::writers::{self, Verdict};
use crate::restore::Options;
use crate::store::NewStore;
use crate::testing::tests::upkeep::FULL;
use crate::testing::{World, label, noise};

const CONFIG: &str = "
[sources.bot]
root = '~/bot'
manifest = 'bot.toml'
roots.single = { root = '~/elsewhere', files = ['bot.json'] }
exclude_file = ['bot.exclude']
gitignore = true
exclude_larger_than = '1kB'
exclude_if_present = ['.nobackup']

[sources.diary]
root = '~/elsewhere'
files = ['diary']

[remotes.disk]
store = '~/disk'
";

const MANIFEST: &str = "
root = '~/bot'
public = ['notes']
credentials = ['token']
runs = ['*.sh']
strict_json = ['strict.json']
keys.'strict.json'.accept.theme = {}
keys.'lax.json'.accept.theme = {}
keys.'settings.toml'.accept.'ui.theme' = {}
roots.skills = { root = '~/skills', public = [] }
";

const FILES: [(&str, &str); 16] = [
    (".config/snapkeep/config.toml", CONFIG),
    (".config/snapkeep/bot.toml", MANIFEST),
    (".config/snapkeep/bot.exclude", "*.tmp\n"),
    ("bot/notes", "public"),
    ("bot/token", "a credential"),
    ("bot/strict.json", r#"{"theme": "dark"}"#),
    ("bot/lax.json", "{theme: 'dark'}"),
    ("bot/settings.toml", "[ui]\ntheme = 'dark'\nother = 1\n"),
    ("bot/draft.tmp", "excluded"),
    ("bot/.gitignore", "ignored\n"),
    ("bot/ignored", "ignored"),
    ("bot/marked/.nobackup", ""),
    ("skills/tea.md", "boil water"),
    ("skills/leak", "taken out"),
    ("elsewhere/bot.json", "{}"),
    ("elsewhere/diary", "a single file"),
];

/// A store of format 1 that its writer has taken over, with all that a source and a saved config can have.
pub(super) fn single_writer() -> Result<World> {
    let mut world = World::of_format(StoreFormat::One);
    world.write("old/note", "from format 1");
    let first = world.create("old")?.snapshot.listing.id;
    world.create("old")?;
    edit(&world.store()?, &world.history_id("old"), first, |name, _| *name = Some(label("renamed")))?;
    world.run(|context| writers::take_over(context, &mut |_| Ok(())))?;

    let link = world.home.with_file_name("link");
    std::os::unix::fs::symlink(&world.home, &link).unwrap();
    world.home = link;
    for (path, text) in FILES {
        world.write(path, text);
    }
    world.write("bot/large", noise(1, 2000));
    world.create("diary")?;
    world.create("bot")?;
    world.write("skills/tea.md", "spoiled");
    world.write("bot/settings.toml", "ui.theme = 'light'");
    world.restore_into("bot", "bot", &Options::default())?;
    world.rewrite("bot", "leak")?;
    world.run(|context| {
        let stores = Stores::new(context);
        stores.init(&StoreSpec::remote(context, &label("disk"))?, false, &NewStore::default())?;
        save_config(context, &stores.main()?)
    })?;
    Ok(world)
}

/// Its log has a floor with arrivals, a client's addition, a finding, and the entry that accepts it.
pub(super) fn append_only() -> Result<World> {
    let trusted = World::encrypted();
    trusted.run(writers::make_append_only)?;
    let client = trusted.neighbour("client");
    client.write("app/notes", "the first night");
    let first = client.create("app")?.snapshot.listing.id;
    trusted.write("app/notes", "the trusted machine's");
    trusted.create("app")?;
    trusted.gc(FULL)?;

    client.write("app/notes", "the second night");
    client.create("app")?;
    client.append(&client.store()?, vec![Change::Forget(client.history_id("app"), first)], |_| {});
    trusted.review(Verdict::Accept)?;
    client.create("app")?;
    trusted.store()?;
    Ok(trusted)
}

/// An append-only store that has no trusted machine yet.
pub(super) fn unclaimed() -> Result<World> {
    let world = World::new();
    world.store()?.commit(|state| Ok(state.naming_trusted(None)))?;
    world.write("app/notes", "a client's");
    world.create("app")?;
    Ok(world)
}

fn checkpoint(world: &World, project: &str, trigger: Trigger, text: &str) -> Result<()> {
    world.write(format!("{project}/notes"), text);
    world.run(|context| {
        let step = new_step(context, trigger, "agent", "session", text);
        checkpoints::take(context, &world.path(project), &Request { step, is_late: &|| false }).map(drop)
    })
}

fn rewind(world: &World, options: &RewindOptions) -> Result<()> {
    world.run(|context| checkpoints::rewind(context, &world.path("app"), options, &mut |_| Ok(())).map(drop))
}

/// A work tree with each trigger and each kind of move, and a plain directory that has gone.
pub(super) fn projects() -> Result<World> {
    let mut world = World::new();
    world.write("app/.git/HEAD", "ref: refs/heads/main\n");
    world.write("app/.gitignore", "build/\n");
    world.write("app/build/out", "ignored");
    for trigger in [Trigger::Manual, Trigger::Prompt, Trigger::Tool, Trigger::TurnEnd, Trigger::Watch] {
        checkpoint(&world, "app", trigger, &format!("{trigger:?}"))?;
    }
    rewind(&world, &RewindOptions::default())?;
    rewind(&world, &RewindOptions { no_undo: true, ..RewindOptions::default() })?;
    rewind(&world, &RewindOptions { paths: vec![PathBuf::from("notes")], ..RewindOptions::default() })?;
    world.run(|context| {
        let project = Project::new(&world.path("app"), &world.path("app"))?;
        let context = &context.about(Subject::Project(project.clone()));
        checkpoints::undo(context, &project, &UndoOptions::default(), &mut |_| Ok(()))
    })?;

    checkpoint(&world, "gone", Trigger::Manual, "left behind")?;
    fs::remove_dir_all(world.path("gone")).unwrap();
    world.run(|context| checkpoints::thin(context, &Default::default()))?;
    world.settings.store = Some(world.path(".local/share/snapkeep/checkpoints/store").into());
    Ok(world)
}
