//! `docs/schema.json` is generated from the types in `report/`. With `UPDATE_SCHEMA=1`, this test writes it.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};

use crate::report::*;
use crate::{Label, RelPath};

impl JsonSchema for Label {
    fn schema_name() -> Cow<'static, str> {
        "Label".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "description": "The name of a source, a host, a remote or a snapshot.", "type": "string" })
    }
}

impl JsonSchema for RelPath {
    fn schema_name() -> Cow<'static, str> {
        "RelPath".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let description = "A path relative to a root, which is itself the empty string. \
                           One that is not UTF-8 has escapes such as `\\xff`.";
        json_schema!({ "description": description, "type": "string" })
    }
}

/// What each command prints unless it fails outright. A space in its name is written as `-`.
fn commands(of: &mut SchemaGenerator) -> Vec<(&'static str, Vec<Schema>)> {
    vec![
        ("setup", vec![of.subschema_for::<SetupReport>(), of.subschema_for::<SetupPlan>()]),
        ("recover", vec![of.subschema_for::<RecoverReport>()]),
        (
            "snapshot-create",
            vec![
                of.subschema_for::<CreateReport>(),
                of.subschema_for::<CreatePreview>(),
                of.subschema_for::<SeveralCreated>(),
                of.subschema_for::<Vec<CreatePreview>>(),
            ],
        ),
        ("snapshot-list", vec![of.subschema_for::<SnapshotList>()]),
        ("snapshot-restore", vec![of.subschema_for::<RestoreReport>(), of.subschema_for::<ExtractReport>()]),
        ("snapshot-show", vec![of.subschema_for::<SnapshotDetails>()]),
        ("snapshot-edit", vec![of.subschema_for::<SnapshotInfo>()]),
        ("undo", vec![of.subschema_for::<RestoreReport>()]),
        ("checkpoint", vec![of.subschema_for::<CheckpointReport>()]),
        ("timeline", vec![of.subschema_for::<Timeline>(), of.subschema_for::<Projects>()]),
        ("rewind", vec![of.subschema_for::<RestoreReport>()]),
        ("watch", vec![of.subschema_for::<Vec<CheckpointReport>>()]),
        ("hook-install", vec![of.subschema_for::<Vec<HookInfo>>()]),
        ("hook-remove", vec![of.subschema_for::<Vec<HookInfo>>()]),
        ("hook-list", vec![of.subschema_for::<Vec<HookInfo>>()]),
        ("ls", vec![of.subschema_for::<Vec<EntryInfo>>()]),
        ("cat", vec![of.subschema_for::<FileText>()]),
        ("diff", vec![of.subschema_for::<Diff>()]),
        ("history", vec![of.subschema_for::<History>()]),
        ("grep", vec![of.subschema_for::<GrepReport>()]),
        ("find", vec![of.subschema_for::<FindReport>()]),
        ("du", vec![of.subschema_for::<Usage>()]),
        ("ui", vec![of.subschema_for::<AddressDocument>()]),
        ("mount", vec![of.subschema_for::<Mounted>()]),
        ("backup-all", vec![of.subschema_for::<BackupReport>(), of.subschema_for::<CheckReport>()]),
        ("schedule-install", vec![of.subschema_for::<Schedule>()]),
        ("schedule-show", vec![of.subschema_for::<Schedule>()]),
        ("schedule-remove", vec![of.subschema_for::<ScheduleRemoved>()]),
        ("status", vec![of.subschema_for::<Status>()]),
        ("forget", vec![of.subschema_for::<ForgetReport>()]),
        ("unforget", vec![of.subschema_for::<UnforgetReport>()]),
        ("store-take-over", vec![of.subschema_for::<WritersInfo>()]),
        ("store-share", vec![of.subschema_for::<WritersInfo>()]),
        ("store-append-only", vec![of.subschema_for::<WritersInfo>()]),
        ("store-review", vec![of.subschema_for::<ReviewReport>()]),
        ("store-maintain", vec![of.subschema_for::<MaintenanceReport>()]),
        ("rewrite", vec![of.subschema_for::<RewriteReport>()]),
        ("gc", vec![of.subschema_for::<GcReport>()]),
        ("verify", vec![of.subschema_for::<VerifyReport>()]),
        ("repair", vec![of.subschema_for::<RepairReport>()]),
        ("export", vec![of.subschema_for::<ExportReport>()]),
        ("import", vec![of.subschema_for::<CreateReport>()]),
        ("source-add", vec![of.subschema_for::<SourceInfo>(), of.subschema_for::<Vec<SourceInfo>>()]),
        ("source-edit", vec![of.subschema_for::<SourceInfo>()]),
        ("source-list", vec![of.subschema_for::<Vec<SourceInfo>>()]),
        ("source-remove", vec![of.subschema_for::<Removed>()]),
        ("source-explain", vec![of.subschema_for::<Vec<Explanation>>()]),
        ("profile-list", vec![of.subschema_for::<Vec<ProfileInfo>>()]),
        ("profile-show", vec![of.subschema_for::<ProfileText>()]),
        ("remote-add", vec![of.subschema_for::<AddedRemote>()]),
        ("remote-list", vec![of.subschema_for::<Vec<RemoteInfo>>()]),
        ("remote-remove", vec![of.subschema_for::<Removed>()]),
        ("push", vec![of.subschema_for::<CopyReport>()]),
        ("pull", vec![of.subschema_for::<CopyReport>()]),
        ("init", vec![of.subschema_for::<InitReport>()]),
        ("upgrade", vec![of.subschema_for::<UpgradeReport>()]),
        ("key-add", vec![of.subschema_for::<AddedKey>()]),
        ("key-list", vec![of.subschema_for::<Vec<KeyInfo>>()]),
        ("key-remove", vec![of.subschema_for::<Removed>()]),
        ("key-rotate", vec![of.subschema_for::<RotateReport>()]),
        ("completions", vec![of.subschema_for::<TextDocument>()]),
        ("man", vec![of.subschema_for::<TextDocument>()]),
    ]
}

fn generate() -> String {
    let mut generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    let mut any_document = vec![generator.subschema_for::<ErrorDocument>().to_value()];
    let mut definitions = Map::new();
    for (command, documents) in commands(&mut generator) {
        definitions.insert(command.to_owned(), json!({ "anyOf": documents }));
        any_document.push(json!({ "$ref": format!("#/$defs/{command}") }));
    }
    definitions.extend(generator.take_definitions(true));
    let schema: Value = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "What snapkeep prints with --json",
        "description": "Each command has a definition in lower case. One that fails prints an ErrorDocument instead.",
        "anyOf": any_document,
        "$defs": definitions,
    });
    format!("{schema:#}\n")
}

#[test]
fn the_checked_in_schema_is_that_of_the_types() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/schema.json");
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(path, generate()).unwrap();
    }
    let is_current = std::fs::read_to_string(path).unwrap() == generate();
    assert!(is_current, "docs/schema.json is out of date; run `UPDATE_SCHEMA=1 cargo test --lib schema`");
}
