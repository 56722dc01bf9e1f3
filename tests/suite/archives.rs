//! `export` and `import`, beside GNU tar, bsdtar and Python's tarfile.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};

use serde_json::json;

use crate::support::homes::{self, PLANTED, files_in};
use crate::support::writer::{Journal, Writer, audit};
use crate::support::{Machine, STRAY_BYTE, image, noise};

/// A machine with one snapshot of `odd`, which has all that a plain tar header cannot hold.
fn with_odd_files() -> Machine {
    let mut machine = Machine::new();
    machine.write("odd/large", noise(1, 1_000_001));
    machine.set("STRAY", OsStr::from_bytes(STRAY_BYTE));
    machine.sh(r#"cd odd; long=$(printf 'n%.0s' $(seq 200)); mkdir -p $long/$long empty
        echo deep > $long/$long/file; ln $long/$long/file twin; ln -s $long/$long/file link; mkfifo fifo; : > none
        echo odd > "caf$STRAY$(printf '\nline')"; echo odder > "$long$STRAY"; echo old > old; chmod 4710 old
        touch -d '1960-01-01 00:00:00.25' old"#);
    rustix::fs::setxattr(machine.path("odd/large"), "user.a=b", b"two\nlines\0", rustix::fs::XattrFlags::empty())
        .unwrap();
    machine.ok("snapshot create odd");
    machine
}

/// Makes `made.tar` with Python. `add(name, type, data, target)` appends a member.
fn craft(machine: &Machine, members: &str) {
    let script = format!(
        "import io, tarfile\nfrom tarfile import DIRTYPE, LNKTYPE, REGTYPE, SYMTYPE, TarInfo\ntar = tarfile.open('made.tar', 'w')\n\
         def add(name, type=REGTYPE, data=b'', target=''):\n  \
           member = TarInfo(name); member.type, member.size, member.linkname = type, len(data), target\n  \
           tar.addfile(member, io.BytesIO(data))\n{members}\ntar.close()"
    );
    machine.write("craft.py", script);
    machine.sh("python3 craft.py");
}

/// A machine whose `holes` has files with holes at the start, at the end, all over and throughout.
fn with_sparse_files() -> Machine {
    const MIB: u64 = 1 << 20;
    let machine = Machine::new();
    machine.write("holes/plain", "between the sparse ones");
    let long_name = "long".repeat(40);
    // The map of `many` takes several blocks in every format.
    let many = Vec::from_iter((0..70).map(|number| number * MIB / 8));
    for (name, size, offsets) in [
        ("only-hole", 2 * MIB, &[][..]),
        ("head", 2 * MIB + 1, &[0]),
        ("tail", 2 * MIB + 5000, &[2 * MIB]),
        ("many", 9 * MIB, &many),
        (&long_name, 2 * MIB, &[MIB]),
    ] {
        let file = File::create(machine.path("holes").join(name)).unwrap();
        file.set_len(size).unwrap();
        for &offset in offsets {
            file.write_all_at(&noise(offset, 5000), offset).unwrap();
        }
    }
    machine.sh("ln holes/tail holes/twin; touch -d 2026-01-01 holes/* holes");
    machine
}

/// `command` writes an archive of `holes` to standard output.
fn assert_imports_with_holes(machine: &Machine, command: &str) {
    machine.sh(&format!("rm -rf back; {command} -C holes . > made.tar; [ $(stat -c %s made.tar) -lt 2000000 ]"));
    machine.ok("import made made.tar");
    machine.ok("snapshot restore made --to back");
    assert_eq!(image(machine.path("back")), image(machine.path("holes")), "{command}");
    let restored = fs::metadata(machine.path("back/many")).unwrap();
    assert!(restored.blocks() * 512 < restored.len() / 4, "{command}");
}

#[test]
fn gnu_tar_and_python_unpack_an_export_exactly() {
    let machine = with_odd_files();
    machine.ok("export odd --output odd.tar");
    machine.sh("[ $(stat -c %a odd.tar) = 600 ]; mkdir gnu; tar -xpf odd.tar --xattrs -C gnu");
    assert_eq!(image(machine.path("gnu")), image(machine.path("odd")));

    // tarfile keeps times as floats, and sets neither attributes nor a link's time.
    machine.sh("python3 -c \"import tarfile; tar = tarfile.open('odd.tar'); tar.extraction_filter = lambda member, _: member; tar.extractall('python')\"");
    let without_times = |dir| {
        let strip = |line: &str| {
            line.rsplit_once(" {")
                .unwrap()
                .0
                .split(' ')
                .enumerate()
                .filter(|(at, _)| *at != 2)
                .map(|(_, word)| word)
                .collect::<String>()
        };
        image(machine.path(dir)).into_iter().map(|(path, line)| (path, strip(&line))).collect::<Vec<_>>()
    };
    assert_eq!(without_times("python"), without_times("odd"));
    machine.run("export odd --output odd.tar").exits(1).tells("already exists");
}

#[test]
fn an_export_imports_as_the_same_files_and_adds_none_of_their_bytes() {
    let machine = with_odd_files();
    let pipe = format!("{0:?} export odd -o - | {0:?} import piped -", machine.binary);
    machine.sh(&format!("{pipe}; tar --format=posix --xattrs -czf gnu.tgz -C odd ."));
    machine.ok("export odd -o odd.tar.zst");
    machine.ok("export odd -o odd.tar.gz");
    machine.run("export odd -o odd.tar.xz").exits(2).tells("does not write .xz");
    assert!(!machine.exists("odd.tar.xz"));
    for file in ["odd.tar.zst", "odd.tar.gz", "gnu.tgz"] {
        assert!(machine.json(&format!("import {file} {file}"))["added_bytes"].as_u64().unwrap() < 5000);
    }
    for source in ["piped", "odd.tar.zst", "odd.tar.gz", "gnu.tgz"] {
        machine.ok(&format!("snapshot restore {source} --to back/{source}"));
        assert_eq!(image(machine.path(format!("back/{source}"))), image(machine.path("odd")), "{source}");
    }
}

#[test]
fn gnu_and_ustar_archives_import_as_tar_unpacks_them() {
    let machine = with_odd_files();
    for (format, paths) in [("gnu", "."), ("ustar", "--no-recursion large empty none .")] {
        machine.sh(&format!(
            "tar --format={format} -cf {format}.tar -C odd {paths}; mkdir {format}; tar -xpf {format}.tar -C {format}"
        ));
        machine.ok(&format!("import old {format}.tar"));
        machine.ok(&format!("snapshot restore old --to back/{format}"));
        assert_eq!(image(machine.path(format!("back/{format}"))), image(machine.path(format)));
    }
}

#[test]
#[ignore = "needs bsdtar"]
fn bsdtar_unpacks_names_that_are_not_utf8_without_complaint() {
    let machine = with_odd_files();
    machine.sh(r#"cd odd; long=$(printf 'n%.0s' $(seq 200)); bad=$STRAY
        echo short > é; ln -s $long$bad long-link; ln -s $bad short-link; ln $long$bad z-twin
        touch -d 2026-01-01 old"#);
    machine.ok("snapshot create odd");
    machine.ok("export odd --output odd.tar");
    for locale in ["C", "C.UTF-8"] {
        machine.sh(&format!("mkdir {locale}; LC_ALL={locale} bsdtar -xpf odd.tar -C {locale}"));
        let contents = |dir| machine.sh(&format!("cd {dir}; find . -printf '%p %y %s %n %l\\n' | sort | od -c")).stdout;
        assert_eq!(contents(locale), contents("odd"));
    }
}

#[test]
fn sparse_members_keep_their_holes_in_each_format_of_gnu_tar() {
    let machine = with_sparse_files();
    for format in ["oldgnu", "gnu", "posix --sparse-version=0.0", "posix --sparse-version=0.1", "posix"] {
        assert_imports_with_holes(&machine, &format!("tar -cS --format={format}"));
    }
}

#[test]
#[ignore = "needs bsdtar"]
fn what_bsdtar_writes_by_default_is_imported() {
    assert_imports_with_holes(&with_sparse_files(), "bsdtar -cf -");

    let machine = with_odd_files();
    machine.sh("find odd -exec touch -hd 2026-01-01 {} +; bsdtar -cf odd.tar -C odd .");
    machine.ok("import made odd.tar");
    machine.ok("snapshot restore made --to back");
    assert_eq!(image(machine.path("back")), image(machine.path("odd")));
}

#[test]
fn a_sparse_map_that_does_not_fit_its_member_is_refused() {
    let machine = Machine::new();
    for (map, complaint) in [
        ("0,2,1,2", "overlap or are out of order"),
        ("98,4", "beyond the end of the file"),
        ("18446744073709551615,4", "beyond the end of the file"),
        ("0,3", "does not add up"),
        ("0,4,8", "malformed"),
    ] {
        let member = format!(
            "member = TarInfo('a'); member.size = 4\n\
             member.pax_headers = {{'GNU.sparse.size': '100', 'GNU.sparse.map': '{map}'}}\n\
             tar.addfile(member, io.BytesIO(b'data'))"
        );
        craft(&machine, &member);
        machine.run("import made made.tar").exits(1).tells("\"a\" in the archive has a sparse map").tells(complaint);
    }
}

#[test]
fn numeric_fields_may_be_padded_with_spaces_or_blank() {
    let machine = Machine::new();
    machine.sh("mkdir plain; echo text > plain/a; chmod 640 plain/a; touch -d @1000000 plain/a");
    machine.sh("tar --format=ustar -cf plain.tar -C plain a");
    let mut archive = fs::read(machine.path("plain.tar")).unwrap();
    archive[100..156].copy_from_slice(b"   640 \0               \0          5 3641100             ");
    let checksum: u32 = archive[..512].iter().map(|byte| u32::from(*byte)).sum();
    archive[148..156].copy_from_slice(format!("{checksum:6o}\0 ").as_bytes());
    machine.write("padded.tar", archive);

    machine.ok("import padded padded.tar");

    machine.ok("snapshot restore padded --to back");
    assert_eq!(machine.sh("cat back/a; stat -c '%a %Y' back/a").stdout, "text\n640 1000000\n");
}

#[test]
fn an_archive_that_ends_between_members_is_imported_on_request_with_a_gap() {
    let machine = Machine::new();
    machine.sh("mkdir d; echo one > d/a; echo two > d/b; tar -b1 -cf whole.tar -C d a b");
    for script in ["head -c -1024 whole.tar", "head -c -512 whole.tar", "head -c -1024 whole.tar | gzip"] {
        machine.sh(&format!("rm -rf back; {script} > made.tar"));
        machine.run("import made made.tar").exits(1).tells("--allow-partial");
        machine.run("import made made.tar --allow-partial").exits(3).tells("no end mark after \"b\"");
        machine.run("snapshot restore made --to back").exits(3).tells("no end mark");
        machine.run("export made --output -").exits(3).tells("no end mark");
        assert_eq!(machine.read("back/a") + &machine.read("back/b"), "one\ntwo\n");
    }
    for inside_a_member in ["head -c 1100 whole.tar", "head -c 1538 whole.tar"] {
        machine.sh(&format!("{inside_a_member} > made.tar"));
        machine.run("import made made.tar --allow-partial").exits(1).tells("cut short");
    }
    machine.ok("import made whole.tar --allow-partial");
}

#[test]
#[ignore = "needs bsdtar"]
fn what_bsdtar_compresses_into_a_pipe_is_imported() {
    let machine = Machine::new();
    machine.write("d/file", "content");
    for flag in ["gzip", "zstd"] {
        machine.sh(&format!("bsdtar --{flag} -cf - -C d . | cat > made"));
        machine.ok("import made made");
        machine.ok(&format!("snapshot restore made --to {flag}"));
        assert_eq!(machine.read(format!("{flag}/file")), "content");
    }
}

#[test]
fn only_zeros_may_follow_the_last_whole_member_or_frame() {
    let machine = Machine::new();
    machine.write("d/file", noise(1, 100_000));
    machine.ok("snapshot create d");
    for kind in ["gz", "zst"] {
        machine.ok(&format!("export d --output whole.{kind}"));
        let import = |script: &str| {
            machine.sh(&format!("zeros() {{ head -c $1 /dev/zero; }}; whole=whole.{kind}; ({script}) > made"));
            machine.run("import made made")
        };
        import("cat $whole; zeros 1").exits(0);
        import("cat $whole; zeros 300000").exits(0);
        import("cat $whole; zeros 300000; echo").exits(1).tells("more data follows");
        import("cat $whole; zeros 512; cat $whole").exits(1).tells("more data follows");
        import("cat $whole $whole").exits(1).tells("more data follows");
        import("cat $whole; echo rubbish").exits(1);
        import("head -c -8 $whole").exits(1).tells("cut short");
        import("head -c -8 $whole; zeros 10240").exits(1);
    }
}

#[test]
fn an_archive_may_be_compressed_in_several_pieces() {
    let machine = Machine::new();
    machine.write("d/file", noise(1, 100_000));
    machine.sh("tar -cf whole.tar -C d file");
    let tar = fs::read(machine.path("whole.tar")).unwrap();
    let skippable = b"\x50\x2a\x4d\x18\x02\0\0\0no".to_vec();
    let frame = |piece| [skippable.clone(), zstd::encode_all(piece, 1).unwrap()].concat();
    machine.write("made.zst", tar.chunks(30_000).flat_map(frame).chain([0; 100]).collect::<Vec<_>>());
    machine.sh("(split -b 30000 --filter gzip whole.tar; head -c 100 /dev/zero) > made.gz");
    for kind in ["gz", "zst"] {
        machine.ok(&format!("import made made.{kind}"));
        machine.ok(&format!("snapshot restore made --to {kind}"));
        machine.sh(&format!("cmp d/file {kind}/file"));
    }
}

#[test]
fn members_come_in_any_order_without_parents_and_a_later_one_wins() {
    let machine = Machine::new();
    craft(
        &machine,
        "add('/top/z/b', data=b'one'); add('top/a', LNKTYPE, target='/top/z/b'); add('./top//z/b', data=b'two'); add('top/z', DIRTYPE)",
    );
    machine.ok("import made made.tar --strip-components 1");
    machine.ok("snapshot restore made --to back");
    machine.chmod("back/z", 0o700);
    assert_eq!((machine.read("back/a"), machine.read("back/z/b")), ("one".into(), "two".into()));
}

#[test]
fn an_archive_that_cannot_be_read_exactly_is_refused_whole() {
    let machine = with_odd_files();
    let before = files_in(machine.default_store());
    let refused = |complaint: &str| {
        machine.run("import made made.tar").exits(1).tells(complaint);
        assert_eq!(files_in(machine.default_store()), before);
    };
    for (members, complaint) in [
        ("add('a/../../b')", "\"a/../../b\" in the archive has `..`"),
        ("add('a', SYMTYPE, target='/etc'); add('a/passwd')", "\"a/passwd\" in the archive lies beneath a link"),
        ("add('a/passwd'); add('a', SYMTYPE, target='/etc')", "has entries beneath it"),
        ("add('a', LNKTYPE, target='b')", "is a hard link to no file"),
        ("add('a', b'M')", "multi-volume"),
        ("add('d/' * 1100 + 'a')", "limit of 1024"),
        ("add('n' * (17 << 20))", "limit of 16 MiB"),
    ] {
        craft(&machine, &format!("add('fine', data=b'fine')\n{members}"));
        refused(complaint);
    }
    machine.sh("tar -b1 -cf whole.tar -C odd large");
    for (script, complaint) in [
        ("head -c 500000 whole.tar", "cut short, in or after \"large\""),
        ("head -c -1024 whole.tar", "cut short"),
        ("gzip < whole.tar | head -c -4", "cut short"),
        ("cat whole.tar whole.tar", "more data follows its end"),
        ("cat odd/large", "import reads tar"),
        (":", "is no tar or is cut short, at its start"),
    ] {
        machine.sh(&format!("({script}) > made.tar"));
        refused(complaint);
    }
}

#[test]
fn an_import_goes_through_the_manifest_and_an_export_names_what_is_secret() {
    let machine = Machine::new();
    let home = homes::pi(&machine);
    machine.sh("tar -cf pi.tar .pi/agent");
    machine.run("import pi pi.tar").exits(1).tells("--strip-components");
    machine.ok("import pi pi.tar --strip-components 2").prints("credential: auth.json");

    machine.ok("export pi -o all.tar").tells("secret: sessions").prints("Only the accepted keys are in: settings.json");
    assert_eq!(machine.json("export pi -o some.tar --omit-secrets")["secrets"], json!(["sessions"]));

    machine.sh("mkdir all some; tar -xf all.tar -C all; tar -xf some.tar -C some");
    assert_eq!(files_in(machine.path("all")), home.kept);
    assert!(!machine.read("all.tar").contains(PLANTED));
    assert_eq!(files_in(machine.path("some")), ["prompts/review.md", "settings.json", "themes/dusk.json"]);
    machine.sh("ln .pi/agent/auth.json .pi/agent/prompts/copy; tar -cf linked.tar -C .pi/agent auth.json prompts");
    machine.run("import pi linked.tar").exits(1).tells("\"prompts/copy\" in the archive is a hard link");
}

#[test]
fn an_old_backup_keeps_the_time_in_its_name_and_does_not_become_the_latest() {
    let machine = Machine::new();
    let home = homes::openclaw_workspace(&machine);
    machine.sh("cp -a .openclaw/workspace 20260320-120000; echo older > 20260320-120000/SOUL.md");
    machine.ok("snapshot create openclaw-workspace");

    machine.ok("import openclaw-workspace 20260320-120000").prints("8 items").prints("dated 2026-03-20T12:00:00");

    machine.ok("snapshot restore openclaw-workspace --dry-run").prints("v1").prints("Nothing to change");
    machine.ok("snapshot restore openclaw-workspace 20260320-120000 --yes");
    assert_eq!(machine.read(home.at("SOUL.md")), "older\n");
    machine.sh("tar -cf lacking-2026-01-05.tar -C 20260320-120000 --exclude USER.md .");
    machine.run("import openclaw-workspace lacking-2026-01-05.tar").exits(1).tells("USER.md is missing");
    machine.ok("import other lacking-2026-01-05.tar").prints("dated 2026-01-05T00:00:00");
}

#[test]
fn a_database_comes_back_with_the_rows_that_were_only_in_its_journal() {
    let machine = Machine::new();
    let mut writer = Writer::start(machine.path("app/state.db"), Journal::Wal);
    writer.commit(30);
    writer.crash();
    machine.sh("tar -cf app.tar -C app .");
    for (from, to) in [("app.tar", "one"), ("app", "two")] {
        machine.ok(&format!("import app {from}"));
        machine.ok(&format!("snapshot restore app --to {to}"));
        assert_eq!(audit(machine.path(to).join("state.db")), 30);
    }
}

#[test]
fn a_directory_that_cannot_all_be_read_is_imported_on_request_with_a_gap() {
    let machine = Machine::ordinary();
    machine.write("old/open", "content");
    machine.write("old/closed", "content");
    machine.chmod("old/closed", 0);
    machine.run("import old old").exits(1).tells("closed");
    machine.run("import old old --allow-partial").exits(3).tells("closed");
}

#[test]
fn a_link_with_the_mode_of_another_system_is_no_change_once_it_is_restored() {
    let machine = Machine::new();
    craft(&machine, "add('link', SYMTYPE, target='anywhere')");
    machine.mkdir("app");
    machine.configure("[sources.app]\nroot = '~/app'");
    machine.ok("import app made.tar");
    machine.ok("restore app --yes");

    assert_eq!(machine.json("restore app --dry-run")["changes"], json!([]));
    assert_eq!(machine.json("diff app")["changes"], json!([]));
}
