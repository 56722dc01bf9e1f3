//! Declaring a source, asking what it keeps, and being told of mistakes.

use serde_json::{Value, json};

use crate::support::homes::{self, files_in};
use crate::support::{Machine, image};

const MANIFEST: &str = "undeclared = 'report'\nkeep = ['notes/', 'cache/pinned']\nskip.rebuilt = ['cache/']\n";

fn notebot() -> Machine {
    let machine = Machine::new();
    machine.write("bot.toml", MANIFEST);
    for path in ["notes/a.md", "notes/a.tmp", "cache/pinned", "cache/other", "new.txt"] {
        machine.write(format!("bot/{path}"), path);
    }
    machine
}

fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|one| one[field].clone()).collect()
}

#[test]
fn a_manifest_decides_what_is_saved_and_explain_names_the_rule() {
    let machine = notebot();
    machine.ok("source add bot bot --manifest bot.toml --exclude *.tmp");

    let explained = machine.json("source explain bot");
    assert_eq!(column(&explained, "path"), json!(["cache", "cache/other", "new.txt", "notes", "notes/a.tmp"]));
    assert_eq!(
        column(&explained, "verdict"),
        json!(["kept in part", "left out: rebuilt", "left out: undeclared", "kept", "left out: excluded"])
    );
    machine.ok("source explain bot notes/unborn.md").prints("keep \"notes/\"");
    machine.ok(&format!("source explain bot {}", machine.path("bot/cache/x").display())).prints("skip.rebuilt");

    assert_eq!(
        column(&machine.json("snapshot create bot")["left_out"], "reason"),
        json!(["rebuilt", "undeclared", "excluded"])
    );
    machine.ok("snapshot restore bot --to out");
    assert_eq!(files_in(machine.path("out")), ["cache/pinned", "notes/a.md"]);
}

#[test]
fn a_dry_run_shows_what_a_create_would_and_registers_and_stores_nothing() {
    let machine = Machine::new();
    let home = homes::pi(&machine);
    let before = home.image(&machine);

    let planned = machine.json("snapshot create pi --dry-run");

    assert_eq!((&planned["paths"], home.image(&machine)), (&json!(home.kept), before));
    assert!(!machine.exists(".config/snapkeep/config.toml") && !machine.default_store().exists());
    assert_eq!(machine.json("snapshot create pi")["left_out"], planned["left_out"]);
}

#[test]
fn a_profiles_root_comes_from_its_variable_once_and_a_directory_is_known_by_its_place() {
    let mut machine = Machine::new();
    homes::pi(&machine);
    machine.write("elsewhere/config.toml", "");
    let elsewhere = machine.path("elsewhere");
    machine.set("CODEX_HOME", &elsewhere).ok("source add mine --profile codex");
    machine.env.clear();
    machine.ok("snapshot create .pi/agent").tells("by profile pi.");

    let sources = machine.json("source list");
    assert_eq!(column(&sources, "profile"), json!(["pi", "codex"]));
    assert_eq!(sources[1]["root"], json!(elsewhere));
    machine.run("source add mine .pi").exits(1).tells("already a source named mine");
    machine.run("source add other").exits(2).tells("needs a directory");
}

#[test]
fn detect_adds_each_installed_agent_once() {
    let machine = Machine::new();
    homes::pi(&machine);
    homes::openclaw_workspace(&machine);
    machine.mkdir(".codex");
    assert_eq!(column(&machine.json("source add --detect"), "name"), json!(["pi", "openclaw", "codex"]));
    machine.ok("source add --detect").prints("Found no agent");
}

#[test]
fn from_takes_a_snapshots_rules_and_excludes_but_none_of_its_guards() {
    let machine = notebot();
    machine.write("bot.toml", format!("{MANIFEST}[[guard]]\nexists = 'busy'"));
    machine.ok("source add bot bot --manifest bot.toml --exclude *.tmp");
    let original = machine.json("snapshot create bot");
    machine.sh("cp -r bot twin; rm bot.toml");

    machine.ok("source add twin twin --from bot");

    assert_eq!(machine.json("snapshot create twin")["left_out"], original["left_out"]);
    machine.write("twin/busy", "");
    machine.ok("snapshot create twin");
    homes::pi(&machine);
    machine.ok("snapshot create pi");
    assert_eq!(machine.json("source add second twin --from pi")["profile"], "pi");
}

#[test]
fn every_profile_is_listed_and_shown_as_a_manifest_that_can_be_used() {
    let machine = Machine::new();
    let names = column(&machine.json("profile list"), "name");
    assert_eq!(names.as_array().unwrap().len(), 13);
    for name in names.as_array().unwrap().iter().map(|name| name.as_str().unwrap()) {
        machine.write(name, machine.ok(&format!("profile show {name}")).stdout);
        let copy = machine.json(&format!("source add my-{name} --manifest {name}"));
        assert_eq!(copy["root"], machine.json(&format!("source add {name}"))["root"]);
    }
    machine.run("profile show netclow").exits(1).tells("did you mean `netclaw`?");
}

#[test]
fn a_mistake_in_a_manifest_has_its_line_its_column_and_the_nearest_spelling() {
    let machine = notebot();
    for (text, position, advice) in [
        ("keep = []\n  requierd = []", "bot.toml:2:3:", "did you mean `required`?"),
        ("extends = 'pi-ful'", "bot.toml:1:11:", "did you mean `pi-full`?"),
        ("", "bot.toml is empty", "to keep everything"),
        ("links = 'refuze'", "bot.toml:1:9:", "did you mean `refuse`?"),
        ("[keys.a]\naccept.b = { type = 'bolean' }", "bot.toml:2:21:", "did you mean `boolean`?"),
        ("[[guard]]\nexist = 'a'", "bot.toml:2:1:", "did you mean `exists`?"),
        ("keep = ['a', '../b']", "bot.toml:1:14:", "../b"),
    ] {
        machine.write("bot.toml", text);
        machine.run("source add bot bot --manifest bot.toml").exits(1).tells(position).tells(advice);
    }
    machine.write("bot/rules.toml", MANIFEST);
    machine.run("source add bot bot --manifest bot/rules.toml").exits(1).tells("lies inside the root");
    assert_eq!(machine.json("source list"), json!([]));
}

#[test]
fn a_mistake_in_the_config_has_its_line_its_column_and_the_nearest_spelling() {
    let machine = notebot();
    for (line, position, advice) in [
        ("exlude = []", "config.toml:3:1:", "did you mean `exclude`?"),
        ("keep = { dayly = 3 }", "config.toml:3:10:", "did you mean `daily`?"),
        ("profile = 'codx'", "config.toml:3:11:", "did you mean `codex`?"),
        ("exclude = ['a', '[b']", "config.toml:3:17:", "not a valid exclude pattern"),
        ("profile = 'pi'\nmanifest = 'a'", "config.toml:4:12:", "has both"),
    ] {
        machine.configure(&format!("[sources.bot]\nroot = '~/bot'\n{line}\n"));
        machine.run("snapshot create bot").exits(1).tells(position).tells(advice);
    }
}

#[test]
fn files_saved_on_windows_mean_the_same() {
    let machine = notebot();
    let windows = |text: &str| format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n"));
    machine.write("bot.toml", windows(MANIFEST));
    machine.write("ignore", windows("*.tmp\n# caches\npinned"));
    machine.configure(&windows("[sources.bot]\nroot = '~/bot'\nmanifest = '~/bot.toml'\nexclude_file = ['~/ignore']"));
    assert_eq!(machine.json("snapshot create bot --dry-run")["paths"], json!(["notes/a.md"]));
    machine.write("ignore", "# from an old Mac\r*.tmp\rpinned\r");
    assert_eq!(machine.json("snapshot create bot --dry-run")["paths"], json!(["notes/a.md"]));
}

#[test]
fn settings_give_the_same_snapshot_however_they_were_saved() {
    let machine = Machine::new();
    for (number, text) in [
        r#"{"theme":"café","notices":{"cacheMisses":true}}"#,
        "\u{feff}{\r\n\t\"notices\": {\"cacheMisses\": true},\r\n\t\"theme\": \"café\"\r\n}",
        "// mine\n{\"theme\": \"café\", /* why */ \"big\": 1e999, \"notices\": {\"cacheMisses\": true,},}\n\n",
    ]
    .iter()
    .enumerate()
    {
        machine.write(".pi/agent/settings.json", text);
        machine.ok("snapshot create pi");
        machine.ok(&format!("snapshot restore pi --to {number}"));
        let stored = machine.read(format!("{number}/settings.json"));
        assert_eq!(stored, "{\n  \"notices\": {\n    \"cacheMisses\": true\n  },\n  \"theme\": \"café\"\n}\n");
    }
}

#[test]
fn a_value_that_is_not_accepted_is_named_and_broken_settings_fail_with_their_position() {
    let machine = Machine::new();
    machine.write(".pi/agent/settings.json", format!(r#"{{"theme": "{}", "quietStartup": true}}"#, "x".repeat(129)));
    machine.ok("snapshot create pi").tells("the key theme was left out");
    machine.ok("snapshot restore pi --to out");
    assert_eq!(machine.read("out/settings.json"), "{\n  \"quietStartup\": true\n}\n");

    let store = image(machine.default_store().join("log"));
    machine.write(".pi/agent/settings.json", "{\n  \"theme\": dark\n}");
    machine.run("snapshot create pi").exits(1).tells("settings.json:2:12:");
    assert_eq!(image(machine.default_store().join("log")), store);
}

#[test]
fn a_transcript_is_stored_byte_for_byte_with_all_that_looks_like_a_token() {
    let machine = Machine::new();
    let transcript = "{\"text\": \"export API_KEY=sk-0123456789abcdef\\nAuthorization: Bearer abc.def\"}\r\n";
    machine.write(".pi/agent/sessions/a.jsonl", transcript);
    machine.ok("snapshot create pi");
    machine.ok("snapshot restore pi --to out");
    assert_eq!(machine.read("out/sessions/a.jsonl"), transcript);
}

#[test]
fn an_unreadable_path_matters_only_if_it_is_declared() {
    let machine = Machine::ordinary();
    let home = homes::pi(&machine);
    ["auth.json", "npm", "skills"].iter().for_each(|path| machine.chmod(home.at(path), 0));
    machine.ok("snapshot create pi");
    machine.chmod(home.at("themes/dusk.json"), 0);
    machine.run("snapshot create pi").exits(1).tells("themes/dusk.json").tells("--allow-partial");
    assert_eq!(machine.versions("pi"), [1]);
    machine.run("snapshot create pi --allow-partial").exits(3).tells("themes/dusk.json: not saved");
}

#[test]
fn a_line_that_lands_below_skip_is_not_taken_for_a_reason() {
    let machine = Machine::new();
    machine.write("app/a", "state");
    machine.write("app.toml", "[skip]\nrebuilt = ['b']\nkeep = ['a']\n");
    machine.run("source add app app --manifest app.toml").exits(1).tells("`keep` stands below [skip]");
}

#[test]
fn state_behind_a_link_or_a_variable_is_a_gap() {
    let machine = Machine::new();
    let _ = (crate::support::homes::pi(&machine), crate::support::homes::netclaw(&machine));
    machine.sh("mv .pi/agent/sessions moved; ln -s ~/moved .pi/agent/sessions");
    machine.run("snapshot create pi").exits(3).tells("the link sessions points to");
    machine.run("snapshot restore pi --to out").exits(3).tells("when it was saved, the link sessions");
    machine.run("snapshot restore pi --yes").exits(3).tells("when it was saved, the link sessions");
    for (spelling, warning) in [("$HOME/ws", "home/ws, which no source covers"), ("$DATA/ws", "is unknown")] {
        machine.write(".netclaw/config/netclaw.json", format!(r#"{{"Workspaces": {{"Directory": "{spelling}"}}}}"#));
        machine.run("snapshot create netclaw").exits(3).tells(warning);
    }
}

#[test]
fn a_blank_settings_file_has_no_keys() {
    const SETTINGS: &str = ".pi/agent/settings.json";
    for blank in ["", " \r\n\t", "\u{feff}", "\u{feff}\n"] {
        let machine = Machine::new();
        machine.write(SETTINGS, r#"{"theme": "dark"}"#);
        machine.ok("snapshot create pi");
        machine.write(SETTINGS, blank);

        machine.ok("snapshot create pi");
        assert_eq!(machine.ok("cat pi v2 --path settings.json").stdout, "{}\n");
        machine.ok("diff pi v1 --patch").prints("theme: \"dark\" -> (unset)");
        machine.ok("snapshot restore pi v2 --yes").prints("Nothing to change");

        machine.ok("snapshot restore pi v1 --yes");
        assert_eq!(machine.read(SETTINGS).trim_start_matches('\u{feff}'), "{\n  \"theme\": \"dark\"\n}\n");
        machine.ok("undo pi --yes");
        assert_eq!(machine.read(SETTINGS), blank);
        machine.sh("tar -cf pi.tar -C .pi/agent .");
        machine.ok("import pi pi.tar");
    }
}

#[test]
fn a_large_value_is_shown_in_part_and_is_whole_in_json() {
    let machine = Machine::new();
    machine.write("app.toml", "keys.'s.json'.accept.list = {}");
    machine.write("app/s.json", "{}");
    machine.ok("source add app app --manifest app.toml");
    machine.ok("snapshot create app");
    let list = vec![0; 50_000];
    machine.write("app/s.json", format!("{{\"list\": {list:?}}}"));

    machine.ok("diff app --patch").prints("--json has the whole value");

    assert_eq!(machine.json("diff app")["changes"][0]["keys"][0]["new"], serde_json::json!(list));
    assert_eq!(machine.json("snapshot restore app --yes")["changes"][0]["keys"][0]["old"], serde_json::json!(list));
}
