//! Real boundaries: ssh to another user, and bubblewrap with no network and no snapkeep inside.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::homes::{self, PLANTED, files_in};
use crate::support::proxy::{Fault, Proxy};
use crate::support::servers::setting;
use crate::support::writer::{Journal, Writer, audit};
use crate::support::{Machine, Run, image, noise};

struct Sandbox {
    host: Machine,
    /// Its home is the sandbox's, as the tests see it.
    inside: Machine,
    /// The same directory, as the sandbox sees it.
    home: PathBuf,
    via: String,
    owner: Option<String>,
}

impl Sandbox {
    fn over_ssh(server: &str) -> Self {
        let (inside, user) = (Machine::new(), setting("GUEST_USER"));
        inside.chmod("..", 0o755);
        let (config, home) = (setting("SSH_CONFIG"), inside.home.clone());
        let via = format!("ssh -F {config} ssh://{user}@{server} env HOME={}", home.display());
        Self { host: Machine::new(), inside, home, via, owner: Some(user) }
    }

    fn in_bubblewrap(options: &str) -> Self {
        let inside = Machine::new();
        let via = format!(
            "bwrap --unshare-all --die-with-parent --clearenv --setenv HOME /sandbox --setenv PATH /usr/bin:/bin \
             --ro-bind /usr /usr --tmpfs /usr/local --ro-bind /bin /bin --ro-bind /lib /lib --ro-bind-try /lib64 /lib64 \
             --proc /proc --dev /dev --bind {} /sandbox {options}",
            inside.home.display()
        );
        Self { host: Machine::new(), inside, home: "/sandbox".into(), via, owner: None }
    }

    fn both() -> [Self; 2] {
        [Self::over_ssh(&setting("SSH_SERVER")), Self::in_bubblewrap("")]
    }

    /// Gives what the test has written inside to the sandbox's user.
    fn hand_over(&self) {
        if let Some(user) = &self.owner {
            assert!(
                Command::new("chown")
                    .args(["-R", &format!("{user}:")])
                    .arg(&self.inside.home)
                    .status()
                    .unwrap()
                    .success()
            );
        }
    }

    fn add(&self, name: &str, root: &str, options: &str) {
        self.hand_over();
        self.host.ok(&format!("source add {name} {:?} --via '{}' {options}", self.home.join(root), self.via));
    }

    /// After a cut, the earlier helper may take a moment to notice and let go of the root.
    fn once_free(&self, arguments: &str) -> Run {
        let deadline = Instant::now() + Duration::from_secs(20);
        loop {
            let run = self.host.run(arguments);
            if !run.stderr.contains("is running") || Instant::now() > deadline {
                return run;
            }
        }
    }
}

#[test]
#[ignore = "needs .ci/servers"]
fn pi_outlives_its_sandbox_and_the_new_one_keeps_its_own_credentials() {
    for sandbox in Sandbox::both() {
        let Sandbox { host, inside, .. } = &sandbox;
        let home = homes::pi(inside);
        sandbox.add("pi", home.root, "--shields box");
        let sessions = image(inside.path(home.at("sessions")));
        host.write(".nemoclaw/state/shields-box.json", r#"{"shieldsDown": false}"#);
        host.run("snapshot create pi").exits(1).tells("nemoclaw box shields down");
        host.write(".nemoclaw/state/shields-box.json", r#"{"shieldsDown": true}"#);
        host.ok("snapshot create pi --name before-rebuild").prints("5 files");

        inside.sh("rm -r .pi .cache");
        inside.write(home.at("auth.json"), "new token");
        inside.write(home.at("models.json"), "new routes");
        inside.write(home.at("settings.json"), r#"{"defaultModel": "new", "theme": "light"}"#);
        sandbox.hand_over();
        let rebuilt = home.image(inside);
        host.ok("snapshot restore pi before-rebuild --yes");

        let mut expected = [home.kept, &["auth.json", "models.json"]].concat();
        expected.sort();
        assert_eq!(files_in(inside.path(home.root)), expected);
        assert_eq!(image(inside.path(home.at("sessions"))), sessions);
        assert_eq!(
            [home.at("auth.json"), home.at("models.json")].map(|path| inside.read(path)),
            ["new token", "new routes"]
        );
        let settings = inside.read(home.at("settings.json"));
        let keys: Value = serde_json::from_str(&settings).unwrap();
        assert!(keys["theme"] == "dark" && keys["defaultModel"] == "new" && !settings.contains(PLANTED), "{settings}");

        host.ok("undo pi --yes");
        assert!(
            home.image(inside).keys().eq(rebuilt.keys()) && inside.read(home.at("settings.json")).contains("light")
        );
    }
}

#[test]
#[ignore = "needs .ci/servers"]
fn a_live_database_crosses_whole() {
    for sandbox in Sandbox::both() {
        for (name, journal) in [("wal", Journal::Wal), ("rollback", Journal::Rollback)] {
            let database = sandbox.inside.path(name).join("db");
            let mut writer = Writer::start(&database, journal);
            writer.sql("PRAGMA wal_autocheckpoint = 50");
            writer.commit(2000);
            sandbox.add(name, name, "");
            sandbox.host.ok(&format!("snapshot create {name}"));
            let before = writer.keep_writing();
            sandbox.host.ok(&format!("snapshot create {name}"));
            let after = writer.commit(1);
            writer.close();

            sandbox.host.ok(&format!("snapshot restore {name} --yes"));

            assert!((before..after).contains(&audit(&database)), "{name} via {}", sandbox.via);
        }
    }
}

#[test]
#[ignore = "needs .ci/servers"]
fn an_ssh_connection_that_is_cut_at_many_points_leaves_no_snapshot_and_no_half_restore() {
    let proxy = Proxy::tcp(setting("SSH_SERVER").parse().unwrap());
    let sandbox = Sandbox::over_ssh(&proxy.address.to_string());
    let Sandbox { host, inside, .. } = &sandbox;
    let fill = |seed: u64| (0..8).for_each(|at| inside.write(format!("app/{at}/file"), noise(seed + at, 1000)));
    let bytes_of = |arguments| {
        proxy.traffic();
        host.ok(arguments);
        let traffic = proxy.traffic();
        traffic.sent + traffic.received
    };
    fill(0);
    sandbox.add("app", "app", "");
    inside.sh("rm -r .cache");
    proxy.break_after(1 << 20, Fault::Reset);
    host.run("snapshot create app").exits(1).tells("cannot start the helper through");
    host.ok("snapshot create app");
    let saved = image(inside.path("app"));

    let whole = bytes_of("snapshot create app --reread");
    let mut versions = 2;
    for tenth in 1..10 {
        proxy.break_after(whole * tenth / 10, Fault::Reset);
        match host.run("snapshot create app --reread") {
            // The last bytes are only ssh taking its leave.
            run if tenth > 6 && run.code == Some(0) => versions += 1,
            run => drop(run.exits(1).tells("through `ssh")),
        }
        proxy.break_after(usize::MAX, Fault::Reset);
        sandbox.once_free("snapshot create app --dry-run").exits(0);
    }
    assert_eq!(host.versions("app").len(), versions);

    fill(100);
    let live = image(inside.path("app"));
    sandbox.once_free("snapshot create app --dry-run").exits(0);
    let whole = bytes_of("snapshot restore app --yes");
    host.ok("undo app --yes");
    for step in 1..16 {
        proxy.break_after(whole * step / 16, Fault::Reset);
        let run = host.run("snapshot restore app --yes");
        proxy.break_after(usize::MAX, Fault::Reset);
        sandbox.once_free("snapshot create app --dry-run").exits(0);
        assert_eq!(&image(inside.path("app")), if run.code == Some(1) { &live } else { &saved }, "{run:?}");
        if run.code != Some(1) {
            host.ok("undo app --yes");
        }
    }
}

#[test]
#[ignore = "needs .ci/servers"]
fn an_image_that_lacks_a_library_or_is_read_only_gets_advice() {
    let libraries = Machine::new().sh(&format!("ldd {}", env!("CARGO_BIN_EXE_snapkeep"))).stdout;
    let library = libraries.split(' ').find(|word| word.contains("/libgcc_s")).unwrap();
    let real = std::fs::canonicalize(library).unwrap();
    for (options, complaint, advice) in [
        (format!("--ro-bind /dev/null {library} --ro-bind /dev/null {}", real.display()), "libgcc_s", "static build"),
        ("--remount-ro /sandbox --remount-ro /dev --remount-ro /".to_owned(), "allows programs to run", "`helper`"),
    ] {
        let sandbox = Sandbox::in_bubblewrap(&options);
        sandbox
            .host
            .run(&format!("source add app /sandbox/app --via '{}'", sandbox.via))
            .exits(1)
            .tells(complaint)
            .tells(advice);
    }
}
