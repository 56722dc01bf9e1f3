import { tell } from "./tell";

interface PiEvent {
  prompt?: string;
  toolName?: string;
  input?: unknown;
}

interface PiContext {
  cwd: string;
  sessionManager?: { getSessionId(): string };
}

interface Pi {
  on(name: string, handler: (event: PiEvent, context: PiContext) => Promise<void>): void;
}

export default function snapkeep(pi: Pi): void {
  for (const name of ["before_agent_start", "tool_call", "agent_end"]) {
    pi.on(name, (event: PiEvent, context: PiContext): Promise<void> =>
      tell("pi", {
        hook_event_name: name,
        session_id: context.sessionManager?.getSessionId(),
        cwd: context.cwd,
        prompt: event.prompt,
        tool_name: event.toolName,
        tool_input: event.input,
      }),
    );
  }
}
