// Stands in for every agent's model on loopback, for as long as the command in its arguments runs.
//
// It answers a prompt that has `DO[[command]]` in it with one call of the agent's shell tool, and all else with "Done."
// Each request is added to the file that MODEL_LOG names.

import { spawn } from "node:child_process";
import { appendFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { text } from "node:stream/consumers";

const PORT = 8642;

/** The shell tools of the agents, each with its arguments for a command. */
const SHELLS: Record<string, (command: string) => object> = {
  bash: (command) => ({ command, description: "as asked" }),
  Bash: (command) => ({ command }),
  exec: (command) => ({ command }),
  exec_command: (cmd) => ({ cmd }),
  run_shell_command: (command) => ({ command }),
};

/** What shows, in any of the protocols, that a tool has answered. */
const TOOL_RESULT = /"role":"tool"|"function_call_output"|"type":"tool_result"|"functionResponse"/;

interface Call {
  name: string;
  input: object;
}

type Event = { type?: string } & Record<string, unknown>;

function callFor(request: string): Call | undefined {
  const quoted = /DO\[\[(.*?)\]\]/.exec(request)?.[1];
  const shell = Object.entries(SHELLS).find(([name]) => request.includes(`"name":"${name}"`));
  if (quoted === undefined || shell === undefined || TOOL_RESULT.test(request)) {
    return undefined;
  }
  return { name: shell[0], input: shell[1](JSON.parse(`"${quoted}"`) as string) };
}

function chatCompletion(call: Call | undefined): Event[] {
  const chunk = (delta: object, finish: string | null): Event => ({
    id: "chat",
    object: "chat.completion.chunk",
    choices: [{ index: 0, delta, finish_reason: finish }],
  });
  if (call === undefined) {
    return [chunk({ role: "assistant", content: "Done." }, null), chunk({}, "stop")];
  }
  const called = { name: call.name, arguments: JSON.stringify(call.input) };
  const calls = [{ index: 0, id: "call1", type: "function", function: called }];
  return [chunk({ role: "assistant", tool_calls: calls }, null), chunk({}, "tool_calls")];
}

function openAiResponse(call: Call | undefined): Event[] {
  const item = call
    ? { type: "function_call", call_id: "call1", name: call.name, arguments: JSON.stringify(call.input) }
    : { type: "message", id: "message1", role: "assistant", content: [{ type: "output_text", text: "Done." }] };
  return [
    { type: "response.output_item.done", item },
    { type: "response.completed", response: { id: "response1" } },
  ];
}

function anthropicMessage(call: Call | undefined): Event[] {
  const usage = { input_tokens: 1, output_tokens: 1 };
  const block = call ? { type: "tool_use", id: "call1", name: call.name, input: {} } : { type: "text", text: "" };
  const delta = call
    ? { type: "input_json_delta", partial_json: JSON.stringify(call.input) }
    : { type: "text_delta", text: "Done." };
  return [
    { type: "message_start", message: { id: "message1", type: "message", role: "assistant", content: [], usage } },
    { type: "content_block_start", index: 0, content_block: block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage },
    { type: "message_stop" },
  ];
}

function geminiContent(call: Call | undefined): Event[] {
  const part = call ? { functionCall: { name: call.name, args: call.input } } : { text: "Done." };
  return [{ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] }];
}

const PROTOCOLS: [string, (call: Call | undefined) => Event[]][] = [
  ["/chat/completions", chatCompletion],
  ["/responses", openAiResponse],
  ["/messages", anthropicMessage],
  [":streamGenerateContent", geminiContent],
];

async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
  const body = await text(request);
  if (process.env.MODEL_LOG !== undefined) {
    appendFileSync(process.env.MODEL_LOG, `${body}\n`);
  }
  const path = request.url?.split("?")[0] ?? "";
  const protocol = PROTOCOLS.find(([ending]) => path.endsWith(ending))?.[1];
  if (protocol === undefined) {
    response.writeHead(404).end();
    return;
  }
  response.writeHead(200, { "content-type": "text/event-stream" });
  for (const event of protocol(callFor(body))) {
    response.write(`${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
  }
  response.end(protocol === chatCompletion ? "data: [DONE]\n\n" : "");
}

const [program = "true", ...words] = process.argv.slice(2);
createServer((request, response) => void answer(request, response)).listen(PORT, "127.0.0.1", () => {
  spawn(program, words, { stdio: "inherit" }).on("exit", (code) => process.exit(code ?? 1));
});
