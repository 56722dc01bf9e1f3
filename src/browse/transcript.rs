//! Reading a line of a JSONL transcript as a message. It goes by the shapes of the common chat APIs, and knows no agent.

use serde_json::Value;

/// The fields in which an event wraps its message.
const WRAPPERS: [&str; 2] = ["message", "payload"];

/// Who speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Speaker {
    /// The person.
    User,
    /// The model.
    Assistant,
    /// A tool that the model has called.
    Tool,
    /// The agent's program, which instructs the model.
    System,
}

/// A part of a message.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Part {
    /// What is said.
    Text(String),
    /// The model's reasoning.
    Thinking(String),
    /// A call of a tool.
    Call {
        /// The tool's name.
        name: String,
        /// Its arguments, one to a line.
        input: String,
    },
    /// What a tool has answered.
    Output(String),
    /// Something that is no text, by its type, such as `image`.
    Attachment(String),
}

/// One turn of a conversation.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// Who speaks.
    pub speaker: Speaker,
    /// When, if the line says so.
    pub time: Option<jiff::Timestamp>,
    /// There is at least one.
    pub parts: Vec<Part>,
}

impl Message {
    /// `None` for a line that is no JSON, or that records something other than a message.
    pub fn parse(line: &[u8]) -> Option<Self> {
        let event: Value = serde_json::from_slice(line).ok()?;
        let message = WRAPPERS.iter().map(|field| &event[field]).find(|inner| inner.is_object()).unwrap_or(&event);
        let mut parts = Vec::new();
        let speaker = match speaker_named(first_text(message, &["role", "type"])?) {
            Some(speaker) => {
                add_parts(first_of(message, &["content", "parts", "text"]), &mut parts);
                add_parts(first_of(message, &["tool_calls", "toolCalls"]), &mut parts);
                speaker
            }
            // Some APIs have a call, its output and reasoning as items beside the messages.
            None => {
                parts.push(part_of(message).filter(|part| !matches!(part, Part::Text(_) | Part::Attachment(_)))?);
                Speaker::Assistant
            }
        };
        if speaker == Speaker::Tool {
            for part in &mut parts {
                if let Part::Text(text) = part {
                    *part = Part::Output(std::mem::take(text));
                }
            }
        }
        if parts.is_empty() {
            return None;
        }
        // Some APIs send a tool's output in the user's name.
        let is_output = parts.iter().all(|part| matches!(part, Part::Output(_)));
        let time = event["timestamp"].as_str().and_then(|time| time.parse().ok());
        Some(Self { speaker: if is_output { Speaker::Tool } else { speaker }, time, parts })
    }
}

fn speaker_named(name: &str) -> Option<Speaker> {
    match name {
        "user" | "human" => Some(Speaker::User),
        "assistant" | "model" | "gemini" => Some(Speaker::Assistant),
        "tool" | "toolResult" | "function" => Some(Speaker::Tool),
        "system" | "developer" => Some(Speaker::System),
        _ => None,
    }
}

fn first_of<'a>(object: &'a Value, fields: &[&str]) -> &'a Value {
    fields.iter().map(|field| &object[field]).find(|value| !value.is_null()).unwrap_or(&Value::Null)
}

fn first_text<'a>(object: &'a Value, fields: &[&str]) -> Option<&'a str> {
    first_of(object, fields).as_str()
}

fn add_parts(content: &Value, parts: &mut Vec<Part>) {
    match content {
        Value::Array(items) => parts.extend(items.iter().filter_map(part_of)),
        other => parts.extend(part_of(other)),
    }
}

fn part_of(item: &Value) -> Option<Part> {
    if let Some(text) = item.as_str().or(item["text"].as_str()) {
        return if text.trim().is_empty() { None } else { Some(Part::Text(text.to_owned())) };
    }
    let call = [&item["function"], &item["functionCall"]].into_iter().find(|call| call.is_object()).unwrap_or(item);
    if let Some(name) = call["name"].as_str()
        && let input = first_of(call, &["input", "arguments", "args"])
        && !input.is_null()
    {
        return Some(Part::Call { name: name.to_owned(), input: arguments(input) });
    }
    match item["type"].as_str()? {
        "thinking" | "reasoning" => {
            let text = text_in(first_of(item, &["thinking", "summary", "content"]));
            if text.is_empty() { None } else { Some(Part::Thinking(text)) }
        }
        kind if kind == "tool_result" || kind.ends_with("_call_output") => {
            Some(Part::Output(text_in(first_of(item, &["content", "output"]))))
        }
        kind => Some(Part::Attachment(kind.to_owned())),
    }
}

fn text_in(content: &Value) -> String {
    match content {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(text_in).collect::<Vec<_>>().join("\n"),
        other => match (other["text"].as_str(), other["type"].as_str()) {
            (Some(text), _) => text.to_owned(),
            (None, Some(kind)) => format!("({kind})"),
            (None, None) => other.to_string(),
        },
    }
}

/// Some APIs give them as an object, and some as the JSON text of one.
fn arguments(input: &Value) -> String {
    let parsed = input.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
    let Some(fields) = parsed.as_ref().unwrap_or(input).as_object() else { return text_in(input) };
    let line = |(name, value): (&String, &Value)| match value {
        Value::String(text) => format!("{name}: {text}"),
        other => format!("{name}: {other}"),
    };
    fields.iter().map(line).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Option<(Speaker, Vec<Part>)> {
        Message::parse(line.as_bytes()).map(|message| (message.speaker, message.parts))
    }

    #[test]
    fn what_is_said_is_found_in_each_shape() {
        for line in [
            r#"{"role":"user","content":"hi"}"#,
            r#"{"type":"user","message":{"role":"user","content":[{"type":"text","text":"hi"}]}}"#,
            r#"{"type":"response_item","payload":{"type":"message","role":"user","content":[{"type":"input_text","text":"hi"}]}}"#,
            r#"{"type":"user","content":[{"text":"hi"}]}"#,
            r#"{"role":"user","parts":[{"text":"hi"}]}"#,
        ] {
            assert_eq!(read(line), Some((Speaker::User, vec![Part::Text("hi".into())])), "{line}");
        }
    }

    #[test]
    fn a_call_and_its_output_are_found_in_each_shape() {
        let call = Part::Call { name: "sh".into(), input: "command: ls".into() };
        for line in [
            r#"{"message":{"role":"assistant","content":[{"type":"tool_use","name":"sh","input":{"command":"ls"}}]}}"#,
            r#"{"message":{"role":"assistant","content":[{"type":"toolCall","name":"sh","arguments":{"command":"ls"}}]}}"#,
            r#"{"payload":{"type":"function_call","name":"sh","arguments":"{\"command\":\"ls\"}"}}"#,
            r#"{"role":"assistant","content":null,"tool_calls":[{"function":{"name":"sh","arguments":"{\"command\":\"ls\"}"}}]}"#,
        ] {
            assert_eq!(read(line), Some((Speaker::Assistant, vec![call.clone()])), "{line}");
        }
        for line in [
            r#"{"message":{"role":"user","content":[{"type":"tool_result","content":[{"type":"text","text":"a"}]}]}}"#,
            r#"{"message":{"role":"toolResult","content":[{"type":"text","text":"a"}]}}"#,
            r#"{"payload":{"type":"function_call_output","output":"a"}}"#,
        ] {
            assert_eq!(read(line), Some((Speaker::Tool, vec![Part::Output("a".into())])), "{line}");
        }
    }

    #[test]
    fn other_records_are_no_messages() {
        for line in
            [r#"{"type":"session","id":1}"#, r#"{"payload":{"type":"user_message","message":"hi"}}"#, "[1]", "{", ""]
        {
            assert_eq!(read(line), None, "{line}");
        }
    }
}
