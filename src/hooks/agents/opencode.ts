import { tell } from "./tell";

interface Hooks {
  "chat.message"(input: { sessionID: string }, output: { parts: { text?: string }[] }): Promise<void>;
  "tool.execute.before"(input: { sessionID: string; tool: string }, output: { args: unknown }): Promise<void>;
  event(input: { event: { type: string; properties?: { sessionID?: string } } }): Promise<void>;
}

export async function Snapkeep({ directory }: { directory: string }): Promise<Hooks> {
  return {
    "chat.message": (input, output) =>
      tell("opencode", {
        hook_event_name: "chat.message",
        session_id: input.sessionID,
        cwd: directory,
        prompt: output.parts.map((part) => part.text ?? "").join(" "),
      }),
    "tool.execute.before": (input, output) =>
      tell("opencode", {
        hook_event_name: "tool.execute.before",
        session_id: input.sessionID,
        cwd: directory,
        tool_name: input.tool,
        tool_input: output.args,
      }),
    event: async ({ event }) => {
      if (event.type === "session.idle") {
        await tell("opencode", { hook_event_name: event.type, session_id: event.properties?.sessionID, cwd: directory });
      }
    },
  };
}
