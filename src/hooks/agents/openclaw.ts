import { tell } from "./tell";

interface OpenClawEvent {
  prompt?: string;
  toolName?: string;
  params?: unknown;
}

interface OpenClawContext {
  agentId?: string;
  sessionId?: string;
  workspaceDir?: string;
}

interface OpenClaw {
  config: unknown;
  runtime: { agent: { resolveAgentWorkspaceDir(config: unknown, agentId: string): string } };
  on(name: string, handler: (event: OpenClawEvent, context: OpenClawContext) => Promise<void>): void;
}

/** The workspace of each agent's last run, which a tool call does not name. */
const workspaces = new Map<string, string>();

function workspaceOf(api: OpenClaw, { agentId = "main", workspaceDir }: OpenClawContext): string | undefined {
  if (workspaceDir !== undefined) {
    workspaces.set(agentId, workspaceDir);
  }
  try {
    return workspaces.get(agentId) ?? api.runtime.agent.resolveAgentWorkspaceDir(api.config, agentId);
  } catch {
    // A handler that throws would block the tool call.
    return undefined;
  }
}

export default {
  id: "snapkeep",
  name: "snapkeep checkpoints",
  register(api: OpenClaw): void {
    for (const name of ["before_agent_run", "before_tool_call", "agent_end"]) {
      api.on(name, (event: OpenClawEvent, context: OpenClawContext): Promise<void> =>
        tell("openclaw", {
          hook_event_name: name,
          session_id: context.sessionId,
          cwd: workspaceOf(api, context),
          prompt: event.prompt,
          tool_name: event.toolName,
          tool_input: event.params,
        }),
      );
    }
  },
};
