//! Making snapshots, looking into them and putting them back.

use super::{Answer, Story};

const NOT_UTF8: &[u8] = b"caf\xe9";

/// An agent with a required file, a secret, a settings file and a setting that can move its state.
const MANIFEST: &str = r#"
undeclared = "report"
advice = "Stop the bot first."
required = ["persona"]
secret = ["chats"]
elsewhere = [{ file = "settings.json", key = "data" }]

[keys."settings.json".accept]
theme = { type = "string" }
quiet = { type = "boolean" }
width = { type = "integer" }
"#;

/// The source `notes`, with files, a directory, a link, an excluded file and a name that is not UTF-8.
fn with_notes() -> Story {
    let story = Story::new();
    story.machine.sh(r#"mkdir -p notes/old; cd notes
                        echo one > diary; echo two > old/letter; echo three > run.log; echo four > private
                        echo five > "$(printf 'caf\351')"; printf '\377\000' > photo; ln -s diary link"#);
    story.machine.ok("source add notes notes --exclude '*.log'");
    story
}

fn with_bot() -> Story {
    let story = Story::new();
    story.machine.write("bot.toml", MANIFEST);
    story.machine.sh("mkdir bot; cd bot; echo brief > persona; echo hello > chats; echo stray > undeclared");
    story.machine.write("bot/settings.json", r#"{"theme": "dark", "quiet": true, "token": "secret"}"#);
    story.machine.ok("source add bot bot --manifest bot.toml");
    story
}

/// An archive with a device, which an ordinary user cannot restore.
fn archive_with_device() -> Vec<u8> {
    let mut header = tar::Header::new_ustar();
    header.set_entry_type(tar::EntryType::Char);
    header.set_device_major(1).unwrap();
    header.set_device_minor(3).unwrap();
    header.set_mode(0o600);
    header.set_uid(0);
    header.set_gid(0);
    header.set_size(0);
    let mut archive = tar::Builder::new(Vec::new());
    archive.append_data(&mut header, "device", std::io::empty()).unwrap();
    archive.into_inner().unwrap()
}

pub fn saving() -> Vec<Answer> {
    let mut story = with_notes();
    story.ask("no snapshots", "snapshot list");
    story.ask("preview", "snapshot create notes --dry-run");
    story.ask("create", "snapshot create notes");
    story.ask("create with a name", "snapshot create notes --name second");
    story.ask("export", "export notes --output notes.tar.zst");
    story.ask("import an archive", "import copy notes.tar.zst --name imported --time 2026-01-10");
    story.ask("import a directory", "import notes notes");

    story.machine.chmod("notes/old", 0);
    story.ask("preview with a gap", "snapshot create notes --dry-run");
    story.ask("create with an unreadable directory", "snapshot create notes");
    story.ask("create with a gap", "snapshot create notes --allow-partial");
    story.ask("export with a gap", "export notes --output partial.tar");
    story.ask("list", "snapshot list");
    story.answers
}

pub fn browsing() -> Vec<Answer> {
    let mut story = with_notes();
    story.machine.ok("snapshot create notes --name first");
    story.machine.sh(r#"cd notes; echo more >> diary; echo more >> "$(printf 'caf\351')"; printf '\376' >> photo
                        rm -r old; echo new > added; ln -sf added link; chmod 0 private"#);
    story.ask("diff with the root", "diff notes");
    story.machine.run("snapshot create notes --allow-partial").exits(3);
    story.machine.chmod("notes/private", 0o600);
    story.machine.ok("snapshot create notes --name third");

    story.ask("ls", "ls notes v2");
    story.ask("cat", "cat notes --path diary");
    story.ask_with("cat a name that is not UTF-8", "cat notes --path", &[NOT_UTF8]);
    story.ask("cat what is not text", "cat notes --path photo");
    story.ask("cat a link", "cat notes --path link");
    story.ask("diff without changes", "diff notes");
    story.ask("diff with patches", "diff notes v1 v3 --patch");
    story.ask("diff from a gap", "diff notes v2 v3");
    story.ask("history of a removed file", "history notes --path old/letter");
    story.ask("history of a link", "history notes --path link");
    story.ask("history with a gap", "history notes --path private");
    story.ask_with("history of a name that is not UTF-8", "history notes --path", &[NOT_UTF8]);
    story.answers
}

pub fn restoring() -> Vec<Answer> {
    let mut story = with_notes();
    story.machine.ok("snapshot create notes --name first");
    story.ask("plan for a directory", "snapshot restore notes --to out --dry-run");
    story.ask("restore to a directory", "snapshot restore notes --to out");
    story.ask("restore to a directory that is taken", "snapshot restore notes --to out");
    story.ask("nothing to change", "snapshot restore notes --yes");

    story.machine.sh(r#"cd notes; echo more >> diary; rm "$(printf 'caf\351')"; echo new > added; chmod 700 photo"#);
    story.ask("plan", "snapshot restore notes --dry-run");
    story.ask("restore", "snapshot restore notes --yes");
    story.ask("list with safety snapshots", "snapshot list notes --all");
    story.ask("plan to undo", "undo notes --dry-run");
    story.ask("undo", "undo notes --yes");
    story.ask("restore and delete nothing", "snapshot restore notes --yes --no-delete --no-undo");

    story.machine.chmod("notes/private", 0);
    story.machine.run("snapshot create notes --allow-partial").exits(3);
    story.machine.chmod("notes/private", 0o600);
    story.machine.write("notes/diary", "changed");
    story.ask("restore a gap to a directory", "snapshot restore notes --to partial");
    story.ask("restore a gap", "snapshot restore notes --yes");

    story.machine.mkdir("strict");
    story.machine.ok("source add strict strict --exclude diary");
    story.ask("restore under other rules", "snapshot restore notes v1 --into strict --yes");

    story.machine.write("device.tar", archive_with_device());
    story.machine.ok("import notes device.tar");
    story.ask("restore a device to a directory", "snapshot restore notes --to devices");
    story.ask("restore a device", "snapshot restore notes --yes");
    story.answers
}

pub fn settings() -> Vec<Answer> {
    let mut story = with_bot();
    story.ask("create with items", "snapshot create bot");
    story.ask("import with items", "import bot bot");
    story.ask("cat accepted keys", "cat bot --path settings.json");
    story.ask("export secrets", "export bot --output all.tar");
    story.ask("export without secrets", "export bot --output some.tar --omit-secrets");

    story.machine.write("bot/settings.json", r#"{"theme": "light", "width": 80}"#);
    story.ask("diff of keys", "diff bot --patch");
    story.ask("plan for keys", "snapshot restore bot --dry-run");
    story.ask("restore keys", "snapshot restore bot --yes");
    story.ask("undo keys", "undo bot --yes");

    story.machine.write("bot/settings.json", "{ broken");
    story.ask("restore over broken settings", "snapshot restore bot --yes");
    story.ask("replace broken settings", "snapshot restore bot --yes --replace-broken");

    story.machine.mkdir("moved");
    story.machine.write("bot/settings.json", r#"{"theme": 7, "data": "~/moved"}"#);
    story.ask("preview with state elsewhere", "snapshot create bot --dry-run");
    story.ask("create with a rejected key and state elsewhere", "snapshot create bot");
    story.machine.sh("rm bot/persona");
    story.ask("create without a required file", "snapshot create bot");
    story.answers
}
