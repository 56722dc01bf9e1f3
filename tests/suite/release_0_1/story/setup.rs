//! Sources, profiles, stores and keys, and the errors that any command can give.

use super::{Answer, Story};

pub fn sources() -> Vec<Answer> {
    let mut story = Story::new();
    story.machine.sh("mkdir -p notes bot box .pi/agent; echo a > notes/diary; echo b > notes/run.log
                      echo '{}' > .pi/agent/settings.json; echo c > .pi/agent/auth.json
                      echo 'keep = [\"memory\"]' > bot.toml");
    story.ask("no sources", "source list");
    story.ask("add a directory", "source add notes notes --exclude '*.log' --exclude '*.tmp'");
    story.ask("add with a manifest", "source add bot bot --manifest bot.toml");
    story.ask("add with a profile", "source add codex notes-of-codex");
    story.ask("detect", "source add --detect");
    story.ask("detect nothing", "source add --detect");
    let (root, helper) = (story.machine.path("box"), story.machine.binary.clone());
    story.ask("add behind a command", &format!("source add box {root:?} --via env --helper {helper:?}"));
    story.ask("list sources", "source list");
    story.ask("explain a root", "source explain pi");
    story.ask("explain a path", "source explain notes run.log");
    story.ask("remove a source", "source remove bot");
    story.machine.configure("[sources.broken]\nmanifest = 'missing.toml'");
    story.ask("list a source without a root", "source list");

    story.ask("list profiles", "profile list");
    story.ask("show a profile", "profile show pi");
    story.ask("completions", "completions bash");
    story.ask("manual", "man");
    story.answers
}

pub fn keys() -> Vec<Answer> {
    let mut story = Story::new();
    story.ask("init a plain store", "init --store plain");
    story.ask("init an encrypted store", "init --encrypt --key-file first.key");
    let spare = story.ask("add a key file", "key add --new-key-file spare.key")["id"].clone();
    story.ask("add a password", "key add --new-password-command 'echo correct horse'");
    story.ask("list keys", "key list");
    story.ask("remove a key", &format!("key remove {spare}"));
    story.ask("a removed key", "snapshot list --key-file spare.key");
    story.ask("no new key", "key add");
    story.answers
}

pub fn errors() -> Vec<Answer> {
    let mut story = Story::new();
    story.ask("an unknown flag", "snapshot list --no-such-flag");
    story.ask("a missing argument", "snapshot create");
    story.ask("a bad value", "verify --sample most");
    story.ask("no store", "gc");
    story.ask("nothing to back up", "backup-all");
    story.ask("an unknown profile", "profile show nobody");

    story.machine.write("notes/diary", "dear diary");
    story.machine.ok("snapshot create notes --name first");
    story.ask("an unknown source", "ls nothing");
    story.ask("an unknown version", "ls notes v9");
    story.ask("an unknown path", "cat notes --path nothing");
    story.ask("an unknown remote", "push nowhere");
    story.ask("a name that is taken", "snapshot create notes --name first");
    story.ask("a store that exists", "init");
    story.ask("no policy", "forget notes");
    story.ask("nothing to undo", "undo notes --yes");
    story.ask("an archive beside the document", "export notes --output -");
    story.ask("a malformed archive", "import notes notes/diary");
    story.machine.write("notes/diary", "changed");
    story.ask("nobody to ask", "snapshot restore notes");
    story.machine.sh("rm notes/diary");
    story.ask("a root that has become empty", "snapshot create notes");
    story.machine.sh("rm -r .local/share/snapkeep/store");
    story.ask("a store that has gone", "snapshot list");
    story.machine.configure("no_such_field = 1");
    story.ask("a malformed config", "source list");
    story.answers
}
