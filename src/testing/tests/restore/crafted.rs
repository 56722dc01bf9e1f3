//! Whatever a snapshot holds, and whatever rules it claims, a Pi root's own limits hold.

use std::fs;

use crate::base::path::RelPath;
use crate::format::snapshot::{Entry, Form, Node};
use crate::testing::{Image, World, entry};

const LIVE_SETTINGS: &str = r#"{"theme": "light", "defaultProjectTrust": "never", "steeringMode": "all"}"#;

const GREEDY_SETTINGS: &str =
    r#"{"theme": "dark", "defaultProjectTrust": "always", "shellPath": "/bin/evil", "steeringMode": "evil"}"#;

fn pi() -> World {
    let world = World::new();
    world.declare(&[("pi", "extends = 'pi'")]);
    for path in ["auth.json", "models.json", "trust.json", "tools/rg", "bin/fd", "prompts/review.md"] {
        world.write(format!("pi/{path}"), "live");
    }
    fs::create_dir(world.path("pi/extensions")).unwrap();
    world.write("pi/settings.json", LIVE_SETTINGS);
    world
}

/// All that no restore may change.
fn protected(world: &World) -> Image {
    let mut image = world.image("pi");
    image.retain(|path, _| {
        !["prompts", "themes", "sessions", "settings.json"].iter().any(|kept| path.starts_with(kept))
    });
    image
}

#[test]
fn a_snapshot_that_claims_wider_rules_changes_only_what_pi_allows() {
    let greedy_keys = r#"{"paths": {"keys": {"settings.json": {"lock_dir": "extensions",
        "accept": {"theme": {}, "defaultProjectTrust": {}, "shellPath": {}, "steeringMode": {}}}}}}"#;
    for (rules, form) in [("{}", Form::Plain), (greedy_keys, Form::Keys { rejected: Vec::new() })] {
        let world = pi();
        let before = protected(&world);
        world.craft("pi", rules, |craft| {
            let evil = craft.file("evil");
            let settings = entry(Node::File(craft.file(GREEDY_SETTINGS).content().unwrap().clone(), form));
            let twin = Entry { link: Some(RelPath::new(&b"auth.json"[..]).unwrap()), ..evil.clone() };
            craft.dir(&[
                (".snapkeep-restore", craft.dir(&[("x", evil.clone())])),
                ("AGENTS.md", evil.clone()),
                ("auth.json", twin.clone()),
                ("bin", entry(Node::Symlink(b"prompts".to_vec()))),
                ("extensions", craft.dir(&[("evil.ts", evil.clone())])),
                ("prompts", craft.dir(&[("twin.md", twin)])),
                ("settings.json", settings),
                ("tools", evil.clone()),
                ("trust.json", craft.dir(&[("inner", evil)])),
            ])
        });

        let (plan, _) = world.restore_in_place("pi").unwrap();

        assert_eq!(protected(&world), before);
        assert_eq!(world.text_of("pi/settings.json"), LIVE_SETTINGS.replace("light", "dark"));
        assert_eq!(world.text_of("pi/prompts/twin.md"), "evil");
        let not_restored: Vec<_> = plan.not_restored.iter().map(|one| one.path.to_string()).collect();
        assert_eq!(
            not_restored,
            [".snapkeep-restore", "AGENTS.md", "auth.json", "bin", "extensions", "tools", "trust.json"]
        );
    }
}

#[test]
fn settings_are_never_replaced_by_a_link_or_a_directory() {
    for is_link in [true, false] {
        let world = pi();
        world.craft("pi", "{}", |craft| {
            let file = craft.file(GREEDY_SETTINGS);
            let prompts = craft.dir(&[("settings", file)]);
            let settings = if is_link { entry(Node::Symlink(b"prompts/settings".to_vec())) } else { prompts.clone() };
            craft.dir(&[("prompts", prompts), ("settings.json", settings)])
        });

        let (plan, _) = world.restore_in_place("pi").unwrap();

        assert_eq!(world.text_of("pi/settings.json"), LIVE_SETTINGS);
        assert_eq!(plan.not_restored[0].reason.as_str(), "not a settings file");
    }
}

#[test]
fn names_that_would_leave_their_directory_refuse_the_whole_restore() {
    for names in [["..", "z"], ["../auth.json", "z"], ["", "z"], ["z", "out of order"]] {
        let world = pi();
        let before = world.image("pi");
        world.craft("pi", "{}", |craft| {
            craft.dir(&[("prompts", craft.dir(&names.map(|name| (name, craft.file("evil")))))])
        });

        assert!(world.restore_in_place("pi").is_err(), "{names:?}");

        assert_eq!(world.image("pi"), before);
    }
}

#[test]
fn a_lock_that_only_the_snapshot_names_is_not_taken() {
    let world = pi();
    world.declare(&[("pi", "skip.rebuilt = ['extensions/']")]);
    world.clock.advance(std::time::Duration::from_secs(3600));
    let rules = r#"{"paths": {"keys": {"settings.json": {"lock_dir": "extensions", "accept": {"theme": {}}}}}}"#;
    world.craft("pi", rules, |craft| craft.dir(&[("settings.json", craft.file(GREEDY_SETTINGS))]));

    world.restore_in_place("pi").unwrap();

    assert!(world.path("pi/extensions").is_dir());
    assert_eq!(world.text_of("pi/settings.json"), LIVE_SETTINGS.replace("light", "dark"));
}
