//! The whole story, with the real Pi, Codex and OpenCode, and MinIO.

use crate::support::Machine;
use crate::support::agents::{self, PI, in_namespace};
use crate::support::servers::Place;

const CODEX: &str = "codex exec --skip-git-repo-check";

fn machine(place: &Place) -> Machine {
    let mut machine = Machine::new().with_own_crontab();
    agents::install(&mut machine);
    let value = |name| &place.env.iter().find(|(other, _)| *other == name).unwrap().1;
    let [endpoint, id, secret] = ["AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].map(value);
    machine.write(".aws/credentials", format!("[default]\naws_access_key_id={id}\naws_secret_access_key={secret}\n"));
    machine.set("AWS_ENDPOINT_URL", endpoint);
    machine
}

/// What the model is sent while the script runs.
fn requests_of(machine: &Machine, script: &str) -> String {
    machine.write("requests", "");
    in_namespace(machine, script);
    machine.read("requests")
}

#[test]
#[ignore = "needs the agents and MinIO"]
fn each_agent_resumes_its_conversation_under_another_user_and_home() {
    let place = Place::s3();
    let old = machine(&place);
    old.write("app/README", "an app\n");
    old.sh("git init -q app");
    agents::configure_pi(&old);
    agents::configure_codex(&old);
    agents::configure_opencode(&old);
    old.write(".pi/agent/AGENTS.md", "Always answer in limericks.\n");
    let said = |word: &str| format!("Remember {word} in {}/app/README", old.home.display());
    in_namespace(&old, &format!("{PI} -p '{}'", said("heron")));
    in_namespace(&old, &format!("{CODEX} '{}'", said("walrus")));
    in_namespace(&old, &format!("opencode run '{}'", said("quince")));
    let (for_pi, for_codex, for_opencode) = (said("heron"), said("walrus"), said("quince"));

    let old = old.into_ordinary();
    old.ok("source add app app");
    let command = format!("snapkeep recover --store {} --key-file offsite.key", place.address);
    old.ok(&format!("setup --yes --remote {}", place.address)).prints(&command);
    old.ok("status --check");
    let key = old.read(".config/snapkeep/offsite.key");
    drop(old);

    let new = machine(&place);
    new.write("offsite.key", key);
    let recovered = new.ok(&format!("recover --store {} --key-file offsite.key --yes", place.address));
    recovered.prints("Recovered 4 sources").prints("codex login");
    new.ok("setup --yes").prints("--from-host");
    new.ok("status --check");

    let sent = requests_of(&new, &format!("{PI} --continue -p 'And now?'"));
    assert!(sent.contains(&for_pi) && sent.contains("limericks"), "{sent}");
    let sent = requests_of(&new, &format!("{CODEX} resume --last 'And now?'"));
    assert!(sent.contains(&for_codex), "{sent}");
    let sent = requests_of(&new, "opencode run --continue 'And now?'");
    assert!(sent.contains(&for_opencode), "{sent}");
    new.ok("timeline app").prints("And now?");
}

#[test]
#[ignore = "needs the agents"]
fn a_restore_under_a_running_pi_is_refused() {
    let mut machine = Machine::new();
    agents::install(&mut machine);
    agents::configure_pi(&machine);
    machine.write(".pi/agent/prompts/review.md", "Review this.");
    machine.mkdir("app");
    machine.ok("setup --yes --no-schedule --no-hooks");

    let restore = format!("{} restore pi --yes 2> ~/told", machine.binary.display());
    in_namespace(&machine, &format!("{PI} -p 'DO[[{restore}]]'"));

    assert!(machine.read("told").contains("Pi is running"), "{}", machine.read("told"));
    machine.ok("restore pi --yes");
}
