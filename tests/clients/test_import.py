"""A script has the same effect after `import` as when Claude Code runs it, and shared registrations work."""

import json
import re
import shutil

from case import Case, format_rule
from test_guards import build_tool_option

# Prints the table's reply for the first case that the payload names. `@` becomes a marker of that case and event.
SCRIPT = """
import json, os, re, sys
table, payload = json.load(open(sys.argv[1])), sys.stdin.read()
event = json.loads(payload)["hook_event_name"]
case = (sys.argv[2:] or re.findall(r"case_(\\w+)", payload) or [""])[0]
if event == "Stop":
    case = "" if json.loads(payload)["stop_hook_active"] else open("../case").read()
if event == "UserPromptSubmit":
    open("../case", "w").write(case)
if case in table.get(event, {}):
    open(f"ran-{event}-{case}-{os.environ['CLAUDE_PROJECT_DIR'] == os.getcwd()}", "w")
    status, reply = table[event][case]
    text = reply if isinstance(reply, str) else json.dumps(reply)
    print(text.replace("EVENT", event).replace("@", f"MARK_{event}_{case}_out"))
    print(f"MARK_{event}_{case}_err", file=sys.stderr)
    sys.exit(status)
"""


def build_hook_output(**fields):
    return {"hookSpecificOutput": {"hookEventName": "EVENT", **fields}}


def build_permission_output(decision, **fields):
    return build_hook_output(permissionDecision=decision, permissionDecisionReason="@", **fields)


COMMON_CASES = {
    "quiet": (0, ""),
    "plain": (0, "@"),
    "one": (1, "@"),
    "two": (2, "@"),
    "missing": (127, "@"),
    "message": (0, {"systemMessage": "@"}),
    "block": (0, {"decision": "block", "reason": "@"}),
    "block_one": (1, {"decision": "block", "reason": "@"}),
    "block_two": (2, {"decision": "block", "reason": "@"}),
    "message_two": (2, {"systemMessage": "@"}),
    "context": (0, build_hook_output(additionalContext="@")),
    "wrong_event": (0, {"hookSpecificOutput": {"hookEventName": "Setup", "additionalContext": "@"}}),
    "wrong_decision": (0, {"decision": "deny", "reason": "@"}),
    "torn": (0, '{"decision": "block", "reason": "@"'),
}
HALT_CASES = {"halt": (0, {"continue": False, "stopReason": "@"})}
REWRITTEN_INPUT = {"command": "touch rewritten"}
PRE_TOOL_USE_CASES = {
    "deny": (0, build_permission_output("deny")),
    "ask": (0, build_permission_output("ask")),
    "allow": (0, build_permission_output("allow")),
    "allow_two": (2, build_permission_output("allow")),
    "approve": (0, {"decision": "approve"}),
    "nameless": (0, {"hookSpecificOutput": {"permissionDecision": "deny", "permissionDecisionReason": "@"}}),
    "rewrite": (0, build_hook_output(updatedInput=REWRITTEN_INPUT)),
    "allow_rewrite": (0, build_permission_output("allow", updatedInput={"command": "touch approved"})),
}
PERMISSION_REQUEST_CASES = {
    "quiet": (0, ""),
    "two": (2, "@"),
    "block": COMMON_CASES["block"],
    "allow": (0, build_hook_output(decision={"behavior": "allow"})),
    "rewrite": (0, build_hook_output(decision={"behavior": "allow", "updatedInput": REWRITTEN_INPUT})),
    "deny": (0, build_hook_output(decision={"behavior": "deny", "message": "@"})),
    "interrupt": (0, build_hook_output(decision={"behavior": "deny", "message": "@", "interrupt": True})),
    "unreached": (0, ""),
}
TOOL_OUTPUT_CASES = {
    "output": (0, build_hook_output(updatedToolOutput={"stdout": "@", "stderr": "", "interrupted": False}))
}


class Differential(Case):
    home_name = "home"
    maxDiff = None

    def compare_import(self, table, *arguments, build_hooks=None):
        """Asserts that a session has the same effects before and after `import`, and returns those effects."""
        (self.root / "script.py").write_text(SCRIPT)
        (self.root / "table.json").write_text(json.dumps(table))
        self.command = f"python3 {self.root}/script.py {self.root}/table.json"
        default_groups = [{"hooks": [{"type": "command", "command": self.command}]}]
        all_hooks = build_hooks() if build_hooks else {event: default_groups for event in table}
        settings = self.home / ".claude/settings.json"
        settings.parent.mkdir()
        settings.write_text(json.dumps({"hooks": all_hooks}, indent=3))
        original = settings.read_bytes()
        direct = self.collect_effects(arguments)
        self.assertNotIn("Skipped", self.run_hookrules("import"))
        self.assertNotIn("script.py", settings.read_text())
        imported = self.collect_effects(arguments)
        self.assertEqual(
            sorted(direct - imported), sorted(imported - direct), "effects only before import, and only after import"
        )
        self.run_hookrules("uninstall")
        self.assertEqual(settings.read_bytes(), original)
        return direct

    def collect_effects(self, arguments):
        shutil.rmtree(self.project)
        self.run_session(*arguments)
        turns = [line for line in self.requests.splitlines() if json.loads(line)["request"].get("tools")]
        sent = re.findall(r"(?:MARK|case)_\w+", "".join(turns))
        return {f"{len(turns)} requests", *sent, *(f"file {path.name}" for path in self.project.iterdir())}

    def build_call_options(self, cases, suffix=""):
        return [
            argument for case in cases for argument in build_tool_option("Bash", command=f"touch case_{case}{suffix}")
        ]

    def build_prompt_options(self, cases):
        return [argument for case in cases for argument in ("--prompt", f"case_{case}")]

    def test_pre_tool_use_replies_are_equivalent(self):
        cases = COMMON_CASES | PRE_TOOL_USE_CASES | HALT_CASES | {"unreached": (0, "")}
        effects = self.compare_import({"PreToolUse": cases}, *self.build_call_options(cases))
        self.assertLessEqual({"file rewritten", "MARK_PreToolUse_two_err", "MARK_PreToolUse_deny_out"}, effects)

    def test_approvals_are_equivalent(self):
        effects = self.compare_import(
            {"PreToolUse": PRE_TOOL_USE_CASES}, "--no-approve", *self.build_call_options(PRE_TOOL_USE_CASES)
        )
        self.assertLessEqual({"file case_allow", "file approved"}, effects)

    def test_permission_request_replies_are_equivalent(self):
        turns = ["--prompt", "hi", *self.build_call_options(PERMISSION_REQUEST_CASES), "--prompt", "bye"]
        effects = self.compare_import({"PermissionRequest": PERMISSION_REQUEST_CASES}, "--no-approve", *turns)
        self.assertLessEqual({"file case_allow", "file rewritten"}, effects)

    def test_post_tool_use_replies_are_equivalent(self):
        cases = COMMON_CASES | TOOL_OUTPUT_CASES | HALT_CASES | {"unreached": (0, "")}
        self.assertIn(
            "MARK_PostToolUse_output_out", self.compare_import({"PostToolUse": cases}, *self.build_call_options(cases))
        )

    def test_post_tool_use_failure_replies_are_equivalent(self):
        effects = self.compare_import(
            {"PostToolUseFailure": COMMON_CASES}, *self.build_call_options(COMMON_CASES, "; false")
        )
        self.assertIn("MARK_PostToolUseFailure_context_out", effects)

    def test_user_prompt_submit_replies_are_equivalent(self):
        effects = self.compare_import(
            {"UserPromptSubmit": COMMON_CASES | HALT_CASES}, *self.build_prompt_options(COMMON_CASES | HALT_CASES)
        )
        self.assertIn("MARK_UserPromptSubmit_plain_out", effects)

    def test_stop_replies_are_equivalent(self):
        cases = COMMON_CASES | HALT_CASES
        self.assertIn(
            "MARK_Stop_two_err",
            self.compare_import({"UserPromptSubmit": {}, "Stop": cases}, *self.build_prompt_options(cases)),
        )

    def test_lifecycle_event_replies_are_equivalent(self):
        events = ["SessionStart", "SubagentStart", "PreCompact", "SessionEnd"]
        table = {"SessionStart": COMMON_CASES, "SubagentStart": COMMON_CASES, "SessionEnd": COMMON_CASES}
        table["PreCompact"] = {"plain": COMMON_CASES["plain"]}

        def build_hooks():
            def build_event_hooks(event):
                return [{"type": "command", "command": f"{self.command} {case}"} for case in table[event]]

            return {event: [{"hooks": build_event_hooks(event)}] for event in events}

        agent = build_tool_option("Agent", description="look", prompt="look", run_in_background=False)
        effects = self.compare_import(table, "--prompt", "hi", *agent, "--prompt", "/compact", build_hooks=build_hooks)
        self.assertLessEqual({"MARK_SessionStart_plain_out", "file ran-PreCompact-plain-True"}, effects)

    def test_matchers_arguments_and_the_environment_are_equivalent(self):
        matchers = ["Bash", "bash", "Bas", "Edit|Bash", "Edit, Bash", "Ba.", "^as", "Task", "^Task$", "*", "Read"]

        def build_hooks():
            def build_matcher_group(index, matcher):
                script = ["-c", f'cat > /dev/null; echo >> "$0/matched-{index}"', "${CLAUDE_PROJECT_DIR}"]
                return {"matcher": matcher, "hooks": [{"type": "command", "command": "sh", "args": script}]}

            def build_shell_hook(command, **keys):
                return {"type": "command", "command": command, **keys}

            exports = [build_shell_hook(f'echo "export {name}={name}" > "$CLAUDE_ENV_FILE"') for name in ("ONE", "TWO")]
            edge_case_hooks = [
                build_shell_hook("touch '{{x}}' \"$CLAUDECODE\""),
                build_shell_hook("sleep 5; touch late", timeout=1),
            ]
            return {
                "PreToolUse": [build_matcher_group(*numbered) for numbered in enumerate(matchers)],
                "SessionStart": [
                    {"matcher": "startup", "hooks": exports},
                    {"matcher": "clear", "hooks": edge_case_hooks},
                ],
                "UserPromptSubmit": [
                    {
                        "matcher": "ignored",
                        "hooks": [*edge_case_hooks, build_shell_hook("touch async", **{"async": True})],
                    }
                ],
            }

        agent = build_tool_option("Agent", description="look", prompt="look", run_in_background=False)
        effects = self.compare_import(
            {}, *build_tool_option("Bash", command="touch env-$ONE-$TWO"), *agent, build_hooks=build_hooks
        )
        self.assertLessEqual({"file env-ONE-TWO", "file matched-0", "file {{x}}", "file async"}, effects)


class Teams(Case):
    home_name = "home"

    def test_a_command_runs_once_with_a_shared_and_a_user_registration(self):
        log_command = ["/bin/sh", "-c", "echo {{event}} >> ran"]
        events = ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"]
        self.install_rules(
            format_rule("count", events, "run", command=log_command),
            format_rule("no", "PreToolUse", "deny", when__shell="touch", message="the-denial"),
        )
        self.run_hookrules("install", "--shared")
        self.assertIn("No problems", self.run_hookrules("status"))
        self.run_session(
            "--prompt",
            "hi",
            *build_tool_option("Bash", command="true"),
            *build_tool_option("Bash", command="touch made"),
        )
        self.assertEqual((self.project / "ran").read_text().split(), events)
        self.assertEqual(((self.project / "made").exists(), len(self.read_journal("denied"))), (False, 2))

    def test_a_teammate_without_hookrules_is_notified_and_not_blocked(self):
        self.run_hookrules("install", "--shared")
        (self.bin / "hookrules").unlink()
        output = self.run_session("--prompt", "hi", *build_tool_option("Bash", command="touch claude"))
        self.assertIn("hookrules is not on PATH", output)
        self.host = "copilot"
        self.run_session("--prompt", "hi", "--shell", "touch copilot")
        self.assertEqual([(self.project / name).exists() for name in ("claude", "copilot")], [True, True])
