//! A transcript, as the conversation that it records.

use maud::{Markup, html};
use snapkeep::report::{Line, Message, Part, Speaker};
use snapkeep::text::{count, escape, escape_lines, size};

use crate::cli::web::parts::{inert, start_of};
use crate::cli::web::visit::Visit;

/// So many characters of a part are shown, and so many in the summary of one that is folded.
const SHOWN: usize = 50_000;
const SUMMARY: usize = 110;

/// `messages` has an item for each line. The lines that are no messages are folded away, and none is dropped.
pub(super) fn conversation(visit: &Visit, lines: &[Line], messages: &[Option<Message>]) -> Markup {
    let pairs: Vec<(&Line, &Option<Message>)> = lines.iter().zip(messages).collect();
    html! {
        div.conversation {
            @for run in pairs.chunk_by(|a, b| a.1.is_none() && b.1.is_none()) {
                @if let [(line, Some(message))] = run {
                    (turn(visit, line.number, message))
                } @else {
                    details.other {
                        summary { (count(run.len(), "other record")) }
                        @for (line, _) in run {
                            pre id={ "L" (line.number) } { (escape_lines(&line.bytes[..line.bytes.len().min(SHOWN)])) }
                        }
                    }
                }
            }
        }
    }
}

fn turn(visit: &Visit, line: u64, message: &Message) -> Markup {
    let (class, name) = match message.speaker {
        Speaker::User => ("user", "You"),
        Speaker::Assistant => ("assistant", "Assistant"),
        Speaker::Tool => ("tool", "Tool"),
        _ => ("system", "Instructions"),
    };
    html! {
        article class={ "turn " (class) } id={ "L" (line) } {
            @if matches!(message.speaker, Speaker::User | Speaker::Assistant) {
                header { strong { (name) } @if let Some(time) = message.time { time.muted { (visit.time(time)) } } }
            }
            @for part in &message.parts {
                @match part {
                    Part::Text(text) if message.speaker == Speaker::System => (folded(name, text)),
                    Part::Text(text) => div.said { (shown(text)) },
                    Part::Thinking(text) => (folded("Thinking", text)),
                    Part::Call { name, input } => (folded(&escape(name), input)),
                    Part::Output(text) => (folded("Output", text)),
                    Part::Attachment(kind) => span.badge { (escape(kind)) },
                    _ => {}
                }
            }
        }
    }
}

fn folded(label: &str, text: &str) -> Markup {
    let first_line = text.trim_start().lines().next().unwrap_or_default();
    html! {
        details {
            summary { strong { (label) } " " span.muted { (inert(start_of(first_line, SUMMARY).0)) } }
            pre { (shown(text)) }
        }
    }
}

fn shown(text: &str) -> Markup {
    let (start, left_out) = start_of(text, SHOWN);
    html! { (inert(start)) @if left_out > 0 { span.badge { (size(left_out as u64)) " more in the download" } } }
}
