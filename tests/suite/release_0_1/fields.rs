//! Each step of the story exits as it did in release 0.1, and gives every field that it gave, with the same types.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::schema::Schema;
use super::story::{self, Answer};
use super::{flags, is_recording, load, save};

/// Any error may have a hint or none, so gaining or losing one changes no type.
const HINT: &str = ".hint";
const TYPES_OF_HINT: [&str; 3] = ["null", "string", "null|string"];

#[derive(Serialize, Deserialize)]
struct Shape {
    exit: i32,
    /// From a path such as `$.failed[].source` to its types, such as `null|string`.
    fields: BTreeMap<String, String>,
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "APFS takes no such names")]
fn every_exit_code_and_json_field_is_as_it_was_and_fits_the_schema() {
    let mut schema = Schema::load();
    let (mut changes, mut asked) = (Vec::new(), Vec::new());
    for (chapter, tell) in story::CHAPTERS {
        let (record, answers) = (format!("json/{chapter}.json"), tell());
        let today: BTreeMap<&str, Shape> = answers.iter().map(|answer| (answer.label, shape(answer))).collect();
        assert_eq!(today.len(), answers.len(), "two steps of {chapter} have one label");
        if is_recording() {
            save(&record, &today);
        }

        let recorded: BTreeMap<String, Shape> = load(&record);
        assert!(recorded.keys().eq(today.keys()), "the steps of {chapter} are not the recorded ones");
        for answer in &answers {
            let command = answer.words.join(" ");
            let mut found = differences(&recorded[answer.label], &today[answer.label]);
            found.extend(schema.misfit(answer));
            if !found.is_empty() {
                changes.push(format!("{} (`{command}`): {}\n{}", answer.label, found.join("; "), answer.document));
            }
            if answer.code == 0 {
                asked.push(command);
            }
        }
    }
    assert!(changes.is_empty(), "{}", changes.join("\n\n"));
    for verb in flags::recorded_verbs() {
        assert!(asked.iter().any(|command| command.starts_with(&verb)), "`{verb}` succeeds nowhere in the story");
    }
}

#[test]
fn a_new_field_is_allowed_but_no_lost_field_other_type_or_other_exit_code() {
    let of = |code, document| shape(&Answer { label: "", words: Vec::new(), code, document });
    let then = of(0, json!({ "all": [{ "size": 1 }] }));
    assert!(differences(&then, &of(0, json!({ "all": [{ "size": 2, "more": true }] }))).is_empty());
    for (code, document, expected) in [
        (0, json!({ "all": [{}] }), "$.all[].size is gone"),
        (0, json!({ "all": [{ "size": 1.5 }] }), "$.all[].size was integer and is number"),
        (0, json!({ "all": [{ "size": 1 }, { "size": null }] }), "$.all[].size was integer and is integer|null"),
        (3, json!({ "all": [{ "size": 1 }] }), "the exit code was 0 and is 3"),
    ] {
        assert_eq!(differences(&then, &of(code, document)), [expected]);
    }
}

fn differences(then: &Shape, now: &Shape) -> Vec<String> {
    let mut found = Vec::new();
    if then.exit != now.exit {
        found.push(format!("the exit code was {} and is {}", then.exit, now.exit));
    }
    for (path, old) in &then.fields {
        match now.fields.get(path) {
            None => found.push(format!("{path} is gone")),
            Some(new) if new == old => {}
            Some(new) if path.ends_with(HINT) && TYPES_OF_HINT.contains(&new.as_str()) => {}
            Some(new) => found.push(format!("{path} was {old} and is {new}")),
        }
    }
    found
}

fn shape(answer: &Answer) -> Shape {
    let mut types = BTreeMap::new();
    collect_types("$", &answer.document, &mut types);
    let fields = types.into_iter().map(|(path, types)| (path, Vec::from_iter(types).join("|"))).collect();
    Shape { exit: answer.code, fields }
}

fn collect_types(path: &str, value: &Value, types: &mut BTreeMap<String, BTreeSet<&'static str>>) {
    let name = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(items) => {
            for item in items {
                collect_types(&format!("{path}[]"), item, types);
            }
            "array"
        }
        Value::Object(members) => {
            for (key, member) in members {
                collect_types(&format!("{path}.{key}"), member, types);
            }
            "object"
        }
    };
    types.entry(path.to_owned()).or_default().insert(name);
}
