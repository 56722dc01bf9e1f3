//! Each verb on a watched disk, and what has to be true wherever the power fails.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use super::{Story, Watched};
use crate::config::{KeySource, StoreSpec, Stores};
use crate::format::store::{StoreFormat, Version};
use crate::os::Op;
use crate::restore::Options;
use crate::store::Urgency;
use crate::testing::tests::upkeep::{FULL, with_waste, with_waste_in};
use crate::testing::world::start_log_at;
use crate::testing::{DiskCall, Image, World, key, noise};
use crate::transfer::send;

type Outcome = Result<(), Box<dyn std::error::Error>>;

fn demand(holds: bool, fault: &str) -> Outcome {
    if holds { Ok(()) } else { Err(fault.into()) }
}

/// The store is sound, lists these versions at least, and each that it lists restores as it was saved.
fn has(world: &World, saved: &[Image], versions: &[u64]) -> Outcome {
    let state = world.store()?.state();
    let listed: Vec<Version> = state.snapshots(&world.history_id("app")).iter().map(|one| one.version).collect();
    demand(versions.iter().all(|number| listed.contains(&Version::Saved(*number))), "a snapshot is gone")?;
    for version in listed {
        if let Version::Saved(number) = version {
            demand(world.restored("app", &version.to_string())? == saved[number as usize - 1], "it restores wrongly")?;
        }
    }
    demand(world.verify()?.is_sound(), "the store is damaged")
}

fn goes_on(world: &World) -> Outcome {
    world.create("app")?;
    Ok(world.gc(FULL).map(drop)?)
}

/// A world with the source `app` and an empty store.
fn unsaved(world: World) -> World {
    world.write("app/notes", noise(1, 3000));
    world.write(".config/snapkeep/config.toml", "sources.app.root = '~/app'");
    world
}

pub(super) fn init() -> Story {
    let mut world = unsaved(World::encrypted());
    fs::remove_dir_all(world.path(".local")).unwrap();
    world.settings.store = Some(world.path("disk/new/store").into());
    world.settings.key = Some(KeySource::File(world.path(".local/keys/key")));
    let make = |world: &World| {
        world.run(|context| Stores::new(context).init(&StoreSpec::main(context)?, true, &Default::default())).map(drop)
    };
    let watched = Watched::new(world);
    make(&watched.world).unwrap();
    watched.then(move |world, ended| {
        if !ended && world.store().is_err() {
            make(world)?;
        }
        goes_on(world)
    })
}

/// The first on a machine, which also gets its label.
pub(super) fn create() -> Story {
    let mut world = unsaved(World::new());
    world.settings.host = None;
    let (saved, watched) = ([world.image("app")], Watched::new(world));
    let host = watched.world.create("app").unwrap().snapshot.source.host;
    watched.then(move |world, ended| {
        let mut labelled = world.clone();
        labelled.settings.host = Some(host.clone());
        has(&labelled, &saved, if ended { &[1] } else { &[] })?;
        demand(!ended || world.create("app")?.snapshot.source.host == host, "the host has lost its label")?;
        goes_on(world)
    })
}

/// A root that differs from its snapshot in every way.
fn edited() -> World {
    let world = unsaved(World::new());
    ["was-dir/inner", "was-file", "deep/changed"].iter().for_each(|path| world.write(format!("app/{path}"), path));
    symlink("notes", world.path("app/link")).unwrap();
    world.create("app").unwrap();
    fs::remove_dir_all(world.path("app/was-dir")).unwrap();
    ["app/was-file", "app/link"].iter().for_each(|path| fs::remove_file(world.path(path)).unwrap());
    ["was-dir", "was-file/inner", "deep/changed"].iter().for_each(|path| world.write(format!("app/{path}"), "later"));
    world
}

/// The root but for its own time, which any visitor may change.
fn root(world: &World) -> Image {
    let mut image = world.image("app");
    image.remove(Path::new(""));
    image
}

fn old_or_new(old: Image, new: Image) -> impl Fn(&World, bool) -> Outcome {
    move |world, ended| {
        world.recover_root("app")?;
        let mut found = root(world);
        found.retain(|path, _| !path.starts_with(crate::root::STAGING));
        demand(found == new || (!ended && found == old), &format!("the root is neither old nor new: {found:#?}"))?;
        if found != old {
            world.undo_restore("app")?;
            demand(root(world) == old, "undo does not give the old root")?;
        }
        Ok(world.create("app").map(drop)?)
    }
}

pub(super) fn restore() -> Story {
    let watched = Watched::new(edited());
    let old = root(&watched.world);
    watched.world.restore_in_place("app").unwrap();
    let new = root(&watched.world);
    watched.then(old_or_new(old, new))
}

pub(super) fn undo() -> Story {
    let world = edited();
    world.restore_in_place("app").unwrap();
    let (old, watched) = (root(&world), Watched::new(world));
    watched.world.undo_restore("app").unwrap();
    let new = root(&watched.world);
    watched.then(old_or_new(old, new))
}

/// A malformed settings file is moved aside. No snapshot has its bytes.
pub(super) fn setting_aside() -> Story {
    let world = World::new();
    world.declare(&[("app", "[keys.'settings.json']\naccept.theme = { type = 'string' }")]);
    world.write("app/settings.json", r#"{"theme": "dark"}"#);
    world.create("app").unwrap();
    world.write("app/settings.json", "{ broken");
    let watched = Watched::new(world);
    watched.world.restore_into("app", "app", &Options { replace_broken: true, ..Options::default() }).unwrap();
    watched.then(|world, _| {
        world.recover_root("app")?;
        let mut contents = fs::read_dir(world.path("app"))?.filter_map(|file| fs::read(file.ok()?.path()).ok());
        demand(contents.any(|bytes| bytes == b"{ broken"), "the malformed file is gone")
    })
}

/// Picks the call that comes `skipped` matching ones after the first.
fn nth(skipped: usize, matches: impl Fn(&DiskCall) -> bool + Send + Sync) -> impl Fn(&DiskCall) -> bool + Send + Sync {
    let seen = std::sync::atomic::AtomicUsize::new(0);
    move |call| matches(call) && seen.fetch_add(1, std::sync::atomic::Ordering::Relaxed) == skipped
}

/// A restore dies with its files swapped, and the next command rolls it back.
pub(super) fn rollback() -> Story {
    let watched = Watched::new(edited());
    let old = root(&watched.world);
    watched.die_at(nth(1, |call| call.op == Op::SyncBatch));
    assert!(watched.world.restore_in_place("app").is_err());
    watched.die_at(|_| false);
    watched.world.recover_root("app").unwrap();
    watched.then(old_or_new(old.clone(), old))
}

/// A restore dies before its journal durably says that it is done, and the next command tidies up.
pub(super) fn tidying() -> Story {
    let world = edited();
    let (old, mut new) = (root(&world), world.restored("app", "v1").unwrap());
    new.remove(Path::new(""));
    let watched = Watched::new(world);
    watched
        .die_at(nth(2, |call| call.op == Op::Sync && call.path.parent().is_some_and(|dir| dir.ends_with("restores"))));
    assert!(watched.world.restore_in_place("app").is_err());
    watched.die_at(|_| false);
    watched.world.recover_root("app").unwrap();
    watched.then(old_or_new(old, new))
}

/// `--to` a new directory, and one that exists.
pub(super) fn extraction() -> Story {
    let world = edited();
    let saved = world.restored("app", "v1").unwrap();
    fs::create_dir_all(world.path("disk")).unwrap();
    let watched = Watched::new(world);
    ["disk/new", ".local"].iter().for_each(|to| drop(watched.world.extract("app", "v1", to).unwrap()));
    watched.then(move |world, ended| {
        let is_whole = |to| saved.iter().skip(1).all(|(path, line)| world.image(to).get(path) == Some(line));
        demand(
            if world.path("disk/new").exists() { is_whole("disk/new") } else { !ended },
            "the new target is not whole",
        )?;
        demand(!ended || is_whole(".local"), "the old target is not whole")
    })
}

pub(super) fn forget() -> Story {
    let (world, saved) = with_waste();
    let watched = Watched::new(world);
    watched.world.forget("app", "v2").unwrap();
    watched.then(move |world, ended| {
        has(world, &saved, &[3])?;
        demand(!ended || world.versions("app") == ["v3"], "the snapshot is back")?;
        goes_on(world)
    })
}

pub(super) fn gc() -> Story {
    let (world, saved) = with_waste();
    let watched = Watched::new(world);
    watched.world.gc(FULL).unwrap();
    watched.then(move |world, _| has(world, &saved, &[2, 3]).and_then(|()| goes_on(world)))
}

pub(super) fn repair() -> Story {
    let (world, saved) = with_waste();
    world.lose_entry(2);
    for file in ["config.copy", &world.store_files("parity")[0], &world.store_files("index")[0]] {
        fs::remove_file(world.store_path().join(file)).unwrap();
    }
    let watched = Watched::new(world);
    watched.world.repair(None).unwrap();
    watched.then(move |world, ended| {
        if !ended {
            world.repair(None)?;
        }
        has(world, &saved, &[3])?;
        demand(world.all_restored().contains(&saved[1]), "the snapshot was not salvaged")?;
        goes_on(world)
    })
}

pub(super) fn push() -> Story {
    let (world, saved) = with_waste();
    let at_remote = |world: &World| {
        let mut remote = world.clone();
        remote.settings.store = Some(world.path("disk/store").into());
        remote
    };
    let copy = move |world: &World| {
        let to = at_remote(world).store()?;
        world.run(|context| send(&Stores::new(context).main()?, &to, &world.history_id("app"), None))
    };
    at_remote(&world)
        .run(|context| Stores::new(context).init(&StoreSpec::main(context)?, false, &Default::default()))
        .unwrap();
    let watched = Watched::new(world);
    copy(&watched.world).unwrap();
    watched.then(move |world, ended| {
        has(&at_remote(world), &saved, if ended { &[2, 3] } else { &[] })?;
        copy(world)?;
        has(&at_remote(world), &saved, &[2, 3])
    })
}

fn syncs_the_log(call: &DiskCall) -> bool {
    call.op == Op::Sync && call.path.parent().is_some_and(|folder| folder.ends_with("log"))
}

/// A writer dies before it has synced its entry, and a reader then sees it.
pub(super) fn reading_after_a_death() -> Story {
    let world = unsaved(World::new());
    let (saved, watched) = ([world.image("app")], Watched::new(world));
    watched.die_at(syncs_the_log);
    assert!(watched.world.create("app").is_err());
    watched.die_at(|_| false);
    assert_eq!(watched.world.versions("app"), ["v1"]);
    watched.then(move |world, _| has(world, &saved, &[]).and_then(|()| goes_on(world)))
}

/// A writer dies before it has synced the last entry of a log folder, and another begins the next folder.
pub(super) fn work_after_a_death() -> Story {
    let world = unsaved(World::new());
    let entry = world.run(|context| start_log_at(&Stores::new(context).main()?, 998));
    entry.unwrap();
    let (saved, watched) = ([world.image("app"), world.image("app")], Watched::new(world));
    let early = watched.world.store().unwrap();
    watched.die_at(syncs_the_log);
    assert!(watched.world.create("app").is_err());
    watched.die_at(|_| false);
    early.commit(|_| Ok(vec![crate::format::store::Change::Fence(0)])).unwrap();
    watched.then(move |world, ended| has(world, &saved, if ended { &[1] } else { &[] }).and_then(|()| goes_on(world)))
}

/// One gc dies before it has synced a retirement, and another then finds those packs unlisted.
pub(super) fn gc_after_a_death() -> Story {
    let (world, saved) = with_waste();
    world
        .run(|context| Stores::new(context).main()?.commit(|_| Ok(vec![crate::format::store::Change::Fence(4)])))
        .unwrap();
    let watched = Watched::new(world);
    let early = watched.world.store().unwrap();
    watched.die_at(syncs_the_log);
    assert!(watched.world.gc(FULL).is_err());
    watched.die_at(|_| false);
    watched.world.run(|_| crate::maintain::gc(&early, FULL)).unwrap();
    watched.then(move |world, _| has(world, &saved, &[2, 3]).and_then(|()| goes_on(world)))
}

pub(super) fn upgrade() -> Story {
    let (world, saved) = with_waste_in(World::of_format(StoreFormat::One));
    let watched = Watched::new(world);
    watched.world.upgrade("2%").unwrap();
    watched.then(move |world, ended| {
        has(world, &saved, &[2, 3])?;
        if !ended {
            world.upgrade("2%")?;
        }
        demand(world.store()?.format() == StoreFormat::Two, "the format is the old one")?;
        demand(world.verify()?.unprotected_files == 0, "a file lacks its protection")?;
        goes_on(world)
    })
}

pub(super) fn rotation() -> Story {
    let (world, saved) = with_waste_in(World::encrypted());
    let spare = world.store().unwrap().keys().add(&key(b'8')).unwrap();
    let watched = Watched::new(world);
    watched.world.rotate(&[], &[spare]).unwrap();
    watched.then(move |world, ended| {
        has(world, &saved, &[2, 3])?;
        demand(!ended || world.with_key(b'8').store().is_err(), "the dropped key opens the store")?;
        goes_on(world)?;
        demand(!world.store()?.keys().is_rotating(), "gc has not finished the rotation")?;
        demand(world.restored("app", "v2")? == saved[1], "it restores wrongly afterwards")
    })
}

pub(super) fn rewrite() -> Story {
    let (world, saved) = with_waste();
    let mut rewritten = saved.clone();
    for image in &mut rewritten {
        image.remove(Path::new("changing"));
    }
    let watched = Watched::new(world);
    watched.world.rewrite("app", "changing").unwrap();
    watched.then(move |world, ended| {
        has(world, &rewritten, &[2, 3])
            .or_else(|fault| if ended { Err(fault) } else { has(world, &saved, &[2, 3]) })?;
        goes_on(world)
    })
}

/// One gc dies before it has synced a new floor, and another then deletes what is beneath that.
pub(super) fn shortening_after_a_death() -> Story {
    let (world, saved) = with_waste();
    let watched = Watched::new(world);
    let early = watched.world.store().unwrap();
    watched.die_at(nth(2, syncs_the_log));
    assert!(early.raise_floor(Urgency::Now).is_err());
    watched.die_at(|_| false);
    assert_eq!(early.refresh().unwrap().floor(), 4);
    early.delete_void_log_files(crate::store::EntriesOfFormat1::Delete).unwrap();
    watched.then(move |world, _| has(world, &saved, &[2, 3]).and_then(|()| goes_on(world)))
}
