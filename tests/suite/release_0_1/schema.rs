//! The documents that the command really prints fit `docs/schema.json`, and have no field that it lacks.

use boon::{Compiler, Schemas};
use serde_json::Value;

use super::story::Answer;

const NAME: &str = "file:///schema.json";

pub struct Schema {
    compiler: Compiler,
    compiled: Schemas,
    /// The names of its definitions.
    defined: Vec<String>,
}

impl Schema {
    pub fn load() -> Self {
        let mut schema: Value = serde_json::from_str(include_str!("../../../docs/schema.json")).unwrap();
        let definitions = schema["$defs"].as_object_mut().unwrap();
        // The published schema leaves room for the fields of later releases. Today's documents need none.
        for definition in definitions.values_mut().filter(|definition| definition.get("properties").is_some()) {
            definition["additionalProperties"] = false.into();
        }
        let defined = definitions.keys().cloned().collect();
        let mut compiler = Compiler::new();
        compiler.add_resource(NAME, schema).unwrap();
        Self { compiler, compiled: Schemas::new(), defined }
    }

    /// What is wrong with the answer's document, if anything is.
    pub fn misfit(&mut self, answer: &Answer) -> Option<String> {
        let is_failure =
            answer.code != 0 && answer.document.as_object().is_some_and(|fields| fields.keys().eq(["error"]));
        let names = [answer.words[..answer.words.len().min(2)].join("-"), answer.words[0].clone()];
        let command = names.iter().find(|name| self.defined.contains(name));
        let definition = if is_failure { "ErrorDocument" } else { command.expect("the schema has every command") };
        let index = self.compiler.compile(&format!("{NAME}#/$defs/{definition}"), &mut self.compiled).unwrap();
        self.compiled.validate(&answer.document, index).err().map(|error| format!("{error:#}"))
    }
}

#[test]
fn a_missing_a_mistyped_and_an_unknown_field_each_misfit() {
    let mut schema = Schema::load();
    let mut fits = |document: &str| {
        let words = vec!["key".to_owned(), "add".to_owned()];
        schema
            .misfit(&Answer { label: "", words, code: 0, document: serde_json::from_str(document).unwrap() })
            .is_none()
    };

    let documents = [r#"{"id": "0f"}"#, "{}", r#"{"id": 1}"#, r#"{"id": "0f", "more": 1}"#];

    assert_eq!(documents.map(&mut fits), [true, false, false, false]);
}
