import { spawn } from "node:child_process";

const SNAPKEEP = "/path/to/snapkeep";

/** What a hook is told, in the shape that the agents with command hooks use. */
interface Payload {
  hook_event_name: string;
  session_id: string | undefined;
  cwd: string | undefined;
  prompt?: string;
  tool_name?: string;
  tool_input?: unknown;
}

/** Asks for a checkpoint, and waits for it. It never fails: snapkeep keeps its own account of what went wrong. */
export function tell(agent: string, payload: Payload): Promise<void> {
  return new Promise<void>((resolve) => {
    const done = (): void => resolve();
    try {
      // The project's directory may be gone, and a program cannot be started there then.
      const hook = spawn(SNAPKEEP, ["hook", "run", agent], { cwd: "/", stdio: ["pipe", "ignore", "ignore"] });
      hook.on("error", done);
      hook.on("exit", done);
      hook.stdin.on("error", (): void => undefined);
      hook.stdin.end(JSON.stringify(payload));
    } catch {
      done();
    }
  });
}
