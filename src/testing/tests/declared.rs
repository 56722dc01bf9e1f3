//! What a manifest promises, checked where the command line cannot see: in packs, and in the middle of a capture.

use std::fs;
use std::time::Duration;

use crate::ErrorKind;
use crate::format::Folder;
use crate::os::Op;
use crate::store::Reader;
use crate::testing::World;

fn world_with(source: &str) -> World {
    let world = World::new();
    world.write(".config/snapkeep/config.toml", format!("[sources.app]\nroot = '~/app'\n{source}"));
    world.write("app/sessions/one.jsonl", "a transcript");
    world
}

/// Every object of every pack, reachable or not, and then every file of the store as it lies.
fn all_of_the_store(world: &World) -> String {
    let store = world.store().unwrap();
    let (reader, mut all) = (Reader::open(&store).unwrap(), Vec::new());
    for path in world.store_files("") {
        let bytes = fs::read(world.store_path().join(&path)).unwrap();
        if let Some(name) = Folder::Packs.parse(&path) {
            let rows = store.pack_rows(&name, bytes.len() as u64, 0).unwrap();
            rows.iter().for_each(|row| all.extend(reader.get(&row.id).unwrap()));
        }
        all.extend(bytes);
    }
    String::from_utf8_lossy(&all).into_owned()
}

#[test]
fn no_credential_routing_trust_or_code_of_pi_is_anywhere_in_a_store() {
    const FORBIDDEN: &str = "auth.json mcp-auth.json oauth.json trust.json models.json models-store.json tools/rg \
        bin/fd npm/a/index.js git/a/HEAD extensions/a.ts tmp/a debug.log crashes.json skills/a.md settings.json.bak";
    let world = world_with("profile = 'pi'");
    for night in 0..3 {
        FORBIDDEN.split(' ').for_each(|path| world.write(format!("app/{path}"), format!("PLANTED {night}")));
        world.write(
            "app/settings.json",
            format!(
                r#"{{ // PLANTED in a comment
                "theme": /* PLANTED */ "night-{night}", "defaultModel": "PLANTED", "PLANTED": 1, "shellPath": "PLANTED",
                "steeringMode": "PLANTED", "hideThinkingBlock": {{"PLANTED": true}}, "packages": ["PLANTED"],
                "notices": {{"cacheMisses": true, "cacheWarming": "PLANTED", "hook": "PLANTED"}}}}"#
            ),
        );
        let _ = std::os::unix::fs::symlink("../auth.json", world.path("app/sessions/link"));
        world.create("app").unwrap();
    }

    let all = all_of_the_store(&world);
    assert!(["a transcript", "night-0", "night-2", "cacheMisses"].iter().all(|kept| all.contains(kept)));
    assert!(["PLANTED", "defaultModel", "shellPath"].iter().all(|planted| !all.contains(planted)));
}

#[test]
fn a_skipped_directory_is_never_touched() {
    let world = world_with("profile = 'pi'\nexclude = ['old/']");
    ["npm/a/b", "skills/a/b", "sessions/old/a/b"].iter().for_each(|path| world.write(format!("app/{path}"), ""));
    let calls = world.disk.calls_of(|| drop(world.create("app").unwrap()));
    for dir in ["app/npm", "app/skills", "app/sessions/old"].map(|dir| world.path(dir)) {
        let touched = Vec::from_iter(calls.iter().filter(|call| call.path.starts_with(&dir)).map(|call| call.op));
        assert_eq!(touched, [] as [Op; 0], "{}", dir.display());
    }
}

#[test]
fn a_guard_that_comes_to_block_during_the_work_stops_the_commit() {
    let tests =
        ["exists = '~/flag'", "file = '~/flag'\nkey = 'up'\nequals = true", "command = ['sh', '-c', '! test -e FLAG']"];
    for test in tests {
        let world = World::new();
        let test = test.replace("FLAG", world.path("flag").to_str().unwrap());
        world.write(
            ".config/snapkeep/config.toml",
            format!("sources.app.root = '~/app'\n[[sources.app.guard]]\n{test}"),
        );
        world.write("app/notes", "text");
        let other = world.other_process();
        let reads = |call: &crate::testing::DiskCall| call.op == Op::Read && call.path.ends_with("notes");
        world.disk.before(reads, move || other.write("flag", r#"{"up": true}"#));

        assert_eq!(world.create("app").err().map(|error| error.kind()), Some(ErrorKind::Guard), "{test}");
        assert!(world.versions("app").is_empty() && world.store_files("packs").is_empty());
    }
}

#[test]
fn settings_are_read_under_the_programs_lock_and_again_if_half_written() {
    let world = world_with("profile = 'pi'");
    world.write("app/settings.json", r#"{"theme": "da"#);
    let (other, reads) = (world.other_process(), std::sync::Mutex::new(0..));
    world.disk.hook(move |call| {
        if call.op == Op::Open && call.path.ends_with("settings.json") {
            assert!(other.path("app/settings.json.lock").is_dir());
            if reads.lock().unwrap().next() == Some(1) {
                other.write("app/settings.json", r#"{"theme": "dark"}"#);
            }
        }
        Ok(())
    });
    world.create("app").unwrap();
    assert!(all_of_the_store(&world).contains(r#""dark""#) && !world.path("app/settings.json.lock").exists());
}

#[test]
fn a_lock_directory_is_waited_for_until_it_is_stale() {
    use crate::os::Clock;

    let world = world_with("profile = 'pi'");
    world.write("app/settings.json", "{}");
    fs::create_dir(world.path("app/settings.json.lock")).unwrap();
    let made = crate::os::Disk::default().open_dir(&world.path("app")).unwrap().stat("settings.json.lock");
    let made = made.unwrap().mtime.timestamp();
    world.create("app").unwrap();
    assert!(world.clock.now() >= made + Duration::from_secs(10) && !world.path("app/settings.json.lock").exists());
}

#[test]
fn narrower_rules_bring_nothing_wider_along_from_the_stat_cache() {
    let world = world_with("");
    world.write("app/settings.json", r#"{"theme": "dark", "shellPath": "/bin/sh"}"#);
    world.write("app/auth.json", "token");
    world.clock.advance(Duration::from_secs(60));
    world.create("app").unwrap();
    world.write(".config/snapkeep/config.toml", "sources.app = { root = '~/app', profile = 'pi' }");

    assert_eq!(world.create("app").unwrap().snapshot.record.files, 2);
    world.extract("app", "v2", "out").unwrap();
    assert_eq!(fs::read_to_string(world.path("out/settings.json")).unwrap(), "{\n  \"theme\": \"dark\"\n}\n");
}
