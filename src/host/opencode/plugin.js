// Written by `hookrules install`, and removed by `hookrules uninstall`.
// It forwards OpenCode's events to hookrules and applies the replies. It contains no rule logic.

import { spawn } from "node:child_process";

const HOOKRULES_PROGRAM = "hookrules";
// OpenCode has no timeout for a handler. hookrules assumes this value as the host's timeout.
const TIMEOUT_MS = 600_000;
const MAX_TOOL_OUTPUT_LENGTH = 2000;
const LOADED_DIRECTORIES_KEY = Symbol.for("hookrules.directories");

/**
 * @typedef {{ refusal?: string, context?: string, systemMessage?: string, input?: object, output?: string }} HookReply
 */

/**
 * Runs the hook with `payload`, and resolves to its reply. If hookrules fails, the session continues.
 * @param {object} payload
 * @returns {Promise<HookReply>}
 */
function runHook(payload) {
  return new Promise((resolve) => {
    const env = { ...process.env, HOOKRULES_OPENCODE_HEADLESS: process.argv.includes("run") ? "1" : "" };
    const child = spawn(HOOKRULES_PROGRAM, ["hook", "--host", "opencode"], { env, stdio: ["pipe", "pipe", "ignore"] });
    /** @param {HookReply} reply */
    const finish = (reply) => {
      clearTimeout(timer);
      resolve(reply);
    };
    const timer = setTimeout(() => {
      child.kill("SIGKILL");
      finish({ systemMessage: "hookrules timed out" });
    }, TIMEOUT_MS);
    let stdout = "";
    child.on("error", () => finish({ systemMessage: `${HOOKRULES_PROGRAM} cannot be started, so no rule runs` }));
    child.stdin.on("error", () => {});
    child.stdout.setEncoding("utf8").on("data", (text) => (stdout += text));
    child.on("close", () => {
      try {
        finish(JSON.parse(stdout || "{}"));
      } catch {
        finish({ systemMessage: "hookrules returned a reply that is not valid JSON" });
      }
    });
    child.stdin.end(JSON.stringify(payload));
  });
}

/**
 * Returns `message` without the data that a transcript does not need: it omits files and truncates tool outputs.
 * @param {{ info: object, parts: import("@opencode-ai/sdk").Part[] }} message
 */
function truncateMessage({ info, parts }) {
  const retainedParts = parts.flatMap((part) => {
    if (part.type !== "tool") return part.type === "text" ? [/** @type {object} */ (part)] : [];
    const { state, tool } = part;
    const output = state.status === "completed" ? state.output : state.status === "error" ? state.error : "";
    return [{ type: "tool", tool, state: { input: state.input, output: output.slice(0, MAX_TOOL_OUTPUT_LENGTH) } }];
  });
  return { info: { ...info, summary: "summary" in info && info.summary === true }, parts: retainedParts };
}

/** @type {import("@opencode-ai/plugin").Plugin} */
export const Hookrules = async ({ client, directory }) => {
  // If the plugin is installed for both the user and the project, each event would be delivered twice.
  const loaded = /** @type {Record<symbol, Set<string>>} */ (globalThis);
  const directories = (loaded[LOADED_DIRECTORIES_KEY] ??= new Set());
  if (directories.has(directory)) return {};
  directories.add(directory);

  /** @type {Map<string, string | undefined>} */
  const parents = new Map();
  const [createdSessions, startedSessions, stopDeniedSessions, displayedErrors] = [new Set(), new Set(), new Set(), new Set()];
  /** @type {Set<Promise<unknown>>} */
  const pending = new Set();

  /**
   * @param {string} id
   * @returns {Promise<string>}
   */
  const findMainSession = async (id) => {
    if (!parents.has(id)) parents.set(id, (await client.session.get({ path: { id } }).catch(() => null))?.data?.parentID);
    const parent = parents.get(id);
    return parent ? findMainSession(parent) : id;
  };

  /** @param {string} id */
  const fetchMessages = async (id) => (await client.session.messages({ path: { id } }).catch(() => null))?.data?.map(truncateMessage);

  /**
   * @param {string} hook
   * @param {string} session
   * @param {object} fields
   */
  const sendEvent = async (hook, session, fields) => {
    const reply = await runHook({ hook, directory, session, main_session: await findMainSession(session), ...fields });
    const message = reply.systemMessage;
    if (message && !displayedErrors.has(message)) {
      if (message.startsWith(HOOKRULES_PROGRAM + " ")) displayedErrors.add(message);
      client.tui.showToast({ body: { message, variant: "warning" } }).catch(() => {});
    }
    return reply;
  };

  /** @param {string} id */
  const handleIdleSession = async (id) => {
    const { refusal } = await sendEvent("session.idle", id, { sent_back: stopDeniedSessions.delete(id), messages: await fetchMessages(id) });
    if (!refusal) return;
    stopDeniedSessions.add(id);
    await client.session.promptAsync({ path: { id }, body: { parts: [{ type: "text", text: refusal, synthetic: true }] } });
  };

  return {
    "chat.message": async (input, output) => {
      const { sessionID } = input;
      const replies = [];
      // A resumed session emits no other start event.
      if (!startedSessions.has(sessionID)) {
        startedSessions.add(sessionID);
        replies.push(await sendEvent("session.start", sessionID, { is_new: createdSessions.has(sessionID) }));
      }
      const textParts = output.parts.flatMap((part) => (part.type === "text" ? [part] : []));
      replies.push(await sendEvent("chat.message", sessionID, { input, output: { parts: textParts } }));
      for (const { refusal, context } of replies) {
        if (refusal) throw new Error(refusal);
        const id = `${output.parts.at(-1)?.id ?? "prt_"}h`;
        if (context) output.parts.push({ id, sessionID, messageID: output.message.id, type: "text", text: context, synthetic: true });
      }
    },

    "tool.execute.before": async (input, output) => {
      const reply = await sendEvent("tool.execute.before", input.sessionID, { input, output });
      if (reply.refusal) throw new Error(reply.refusal);
      if (!reply.input) return;
      // OpenCode retains a reference to `output.args`, so the object is modified in place.
      for (const key of Object.keys(output.args)) delete output.args[key];
      Object.assign(output.args, reply.input);
    },

    "tool.execute.after": async (input, output) => {
      const reply = await sendEvent("tool.execute.after", input.sessionID, { input, output });
      const added = [reply.refusal, reply.context].filter((text) => text !== undefined);
      // The result of an MCP tool is a list of blocks.
      if ("content" in output && Array.isArray(output.content)) {
        const replaced = reply.output === undefined ? [] : [reply.output];
        if (replaced.length) output.content.length = 0;
        output.content.push(...[...replaced, ...added].map((text) => ({ type: "text", text })));
      } else {
        output.output = [reply.output ?? output.output, ...added].join("\n\n");
      }
    },

    "experimental.session.compacting": async (input) => {
      await sendEvent("experimental.session.compacting", input.sessionID, { input, messages: await fetchMessages(input.sessionID) });
    },

    event: async ({ event }) => {
      /** @type {Promise<unknown> | undefined} */
      let task;
      if (event.type === "session.created") {
        createdSessions.add(event.properties.info.id);
        parents.set(event.properties.info.id, event.properties.info.parentID);
      } else if (event.type === "session.idle" && startedSessions.has(event.properties.sessionID)) {
        task = handleIdleSession(event.properties.sessionID);
      } else if (String(event.type) === "permission.asked" && "sessionID" in event.properties) {
        task = sendEvent("permission.asked", String(event.properties.sessionID), { input: { event } });
      }
      // `opencode run` awaits `dispose`, but not this handler.
      if (task) {
        const settled = task.catch(() => {}).finally(() => pending.delete(settled));
        pending.add(settled);
      }
    },

    dispose: async () => {
      directories.delete(directory);
      await Promise.all(pending);
      await Promise.all([...startedSessions].map((id) => sendEvent("dispose", id, {})));
    },
  };
};
