"""One rule file on each host that can run here. docs/hosts.md describes the rules that a host does not support."""

import json
import os
import sys
import tempfile
from pathlib import Path

from case import CLIENTS_DIRECTORY, Case, format_rule
from test_guards import build_tool_option, list_declared_tools

# A hook script in Claude Code's format.
CLAUDE_HOOK_SCRIPT = """
import json, sys
tool_input = json.load(sys.stdin)["tool_input"]
if tool_input.get("file_path", "").endswith("/acme/kept"):
    print("the-script-refuses", file=sys.stderr)
    sys.exit(2)
if tool_input.get("command") == "touch old":
    reply = {"hookEventName": "PreToolUse", "updatedInput": tool_input | {"command": "touch new"}}
    print(json.dumps({"hookSpecificOutput": reply}))
"""

# A job that saves its stdin and starts a client. With GITHUB_SHA set, Gemini strips unknown variables from its hooks.
JOB_SCRIPT = """
import os, subprocess, sys
open("input", "a").write(sys.stdin.read())
passed = [f"--env={name}={value}" for name, value in os.environ.items() if "HOOKRULES_JOB" in name]
os.environ["HOME"] = "/nonexistent"  # the drivers refuse to use the home that they are started in
marks = ["--env=GITHUB_SHA=1", "--env=GEMINI_CLI_NESTED=1"]  # Gemini keeps names that start so
subprocess.run([*sys.argv[1:], *passed, *marks, "--prompt", "nested"], check=True)
"""


def get_clients_directory():
    return os.environ.get("HOOKRULES_CLIENTS") or Path(tempfile.gettempdir(), f"hookrules-clients-{os.getuid()}")


class EveryHost:
    denied_stop_count = 3

    def setUp(self):
        super().setUp()
        (self.root / "old.py").write_text(CLAUDE_HOOK_SCRIPT)
        (self.root / "job.py").write_text(JOB_SCRIPT)
        client = [sys.executable, "-B", str(CLIENTS_DIRECTORY / f"{self.host}.py"), "--home", str(self.home)]
        job = [sys.executable, str(self.root / "job.py"), *client, "--cwd", str(self.project)]
        self.install_rules(
            format_rule("context", ["SessionStart", "UserPromptSubmit"], "context", message="context-{{event}}."),
            format_rule("after", "PostToolUse", "context", message="context-after-{{tool_name}}."),
            format_rule("beside-a-denial", "PreToolUse", "context", message="beside"),
            format_rule("warn", "PreToolUse", "warn", message="only-for-the-user"),
            format_rule("old", "PreToolUse", "delegate", command=[sys.executable, str(self.root / "old.py")]),
            format_rule("shell", "PreToolUse", "deny", when__shell="touch denied", message="the-denial"),
            format_rule("file", "PreToolUse", "deny", when__file="guarded", message="the-file-guard"),
            format_rule("ask", "PreToolUse", "ask", when__writes="asked", message="the-question"),
            format_rule("again", "Stop", "deny", when__env__DENY_STOP=True, message="go-on"),
            format_rule(
                "quiet", "Stop", "arm", when__env__ARM=True, command=job, debounce="2s", stdin="conversation", dir="~"
            ),
            format_rule("nested", "Stop", "arm", when__env__GEMINI_CLI_NESTED=True, command="/bin/true", debounce="1s"),
        )

    def list_project_files(self):
        return sorted(path.name for path in self.project.iterdir() if not path.name.startswith("."))

    def build_shell_option(self, command):
        return ["--shell", command]

    def test_deny_ask_and_context_rules_apply(self):
        writes = [argument for name in ("guarded", "asked", "allowed") for argument in self.build_write_option(name)]
        self.run_session("--prompt", "hi", *self.build_shell_option("touch denied"), *writes)
        self.assertEqual(self.list_project_files(), ["allowed"])
        for expected in ("the-denial", "the-file-guard", "context-SessionStart.", "context-UserPromptSubmit."):
            self.assertTrue(expected in self.requests, expected)
        self.assertRegex(self.requests, "context-after-(Write|Edit)")
        self.assertIn("test/ask", self.run_hookrules("log", "--outcome", "asked,denied"))
        self.assertFalse("only-for-the-user" in self.requests)

    def test_a_claude_code_script_denies_and_rewrites(self):
        self.run_session(
            "--prompt",
            "hi",
            *self.build_shell_option("touch old"),
            *self.build_write_option("kept"),
            *self.build_write_option("other"),
        )
        self.assertEqual(self.list_project_files(), ["new", "other"])
        self.assertTrue("the-script-refuses" in self.requests)

    def test_stop_denials_end_at_the_consecutive_limit(self):
        self.run_session("--prompt", "hi", "--env", "DENY_STOP=1")
        self.assertEqual(len(self.read_journal("denied")), self.denied_stop_count, self.run_hookrules("log"))
        self.assertEqual("go-on" in self.requests, self.denied_stop_count > 0)
        self.assertIn("test/again", self.run_hookrules("log", "--outcome", "held,dropped"))

    def test_a_debounced_job_reads_the_conversation_and_its_nested_client_starts_no_job(self):
        variables = ["--env", "ARM=1", "--env", f"HOOKRULES_CLIENTS={get_clients_directory()}"]
        self.run_session("--prompt", "Remember the zebra.", *variables)
        self.wait_for_idle()
        self.assertEqual((self.home / "input").read_text(), "User: Remember the zebra.\n\nAssistant: Done.\n\n")
        counts = [len(self.read_journal(outcome)) for outcome in ("started", "succeeded")]
        self.assertEqual(counts, [1, 1], self.run_hookrules("log"))
        self.assertIn("test/nested: inside a job", self.run_hookrules("log", "--outcome", "held"))

    def test_a_removed_binary_denies_nothing(self):
        (self.bin / "hookrules").unlink()
        self.run_session("--prompt", "hi", *self.build_shell_option("touch allowed"))
        self.assertTrue((self.project / "allowed").exists())


class Claude(EveryHost, Case):
    def build_shell_option(self, command):
        return build_tool_option("Bash", command=command)

    def build_write_option(self, name):
        return build_tool_option("Write", file_path=str(self.project / name), content="x")


class Codex(EveryHost, Case):
    host = "codex"

    def build_write_option(self, name):
        return ["--tool", "apply_patch", f"*** Begin Patch\n*** Add File: {name}\n+x\n*** End Patch\n"]

    def test_codex_exec_is_headless(self):
        self.write_rules(format_rule("headless", "Stop", "skip", when__interactive=False))
        self.run_session("--prompt", "hi")
        self.assertEqual(len(self.read_journal("skipped")), 1)


class Gemini(EveryHost, Case):
    host = "gemini"

    def build_write_option(self, name):
        return build_tool_option("write_file", file_path=name, content="x")


class NewerHost(EveryHost):
    def test_a_subagent_turn_is_not_a_session_turn_and_its_calls_are_guarded(self):
        events = ["SessionStart", "UserPromptSubmit", "SubagentStart", "SubagentStop", "Stop", "SessionEnd"]
        self.write_rules(
            format_rule("log", events, "log", when__interactive=False, message="{{event}}"),
            format_rule("no", "PreToolUse", "deny", when__shell="touch", when__field__agent_id=True),
        )
        self.run_hookrules("install", "--host", self.host)
        self.run_session(
            "--prompt", "hi", *self.subagent, *build_tool_option("bash", command="touch made", description="x")
        )
        logged = self.read_journal("logged")
        self.assertEqual([record["why"] for record in logged], events)
        self.assertEqual(len({record["session"] for record in logged}), 1)
        self.assertEqual((self.list_project_files(), len(self.read_journal("denied"))), ([], 1))

    def test_every_tool_is_classified(self):
        self.run_session("--prompt", "hi")
        declared_tools = set(list_declared_tools([json.loads(line) for line in self.requests.splitlines()]))
        self.assertGreater(len(declared_tools), 4)
        for name in declared_tools:
            explanation = self.run_hookrules(
                "explain", "--host", self.host, "--event", "PreToolUse", "--tool", name, "--json"
            )
            self.assertTrue(json.loads(explanation)["tool"]["known"], name)


class Copilot(NewerHost, Case):
    host = "copilot"
    subagent = build_tool_option(
        "task", name="look", description="look", prompt="look", agent_type="general-purpose", mode="sync"
    )

    def build_write_option(self, name):
        return build_tool_option("create", path=str(self.project / name), file_text="x")

    def test_a_patch_is_guarded_and_a_warning_waits_in_status(self):
        patch = build_tool_option("apply_patch", input="*** Begin Patch\n*** Add File: guarded\n+x\n*** End Patch\n")
        self.run_session("--prompt", "hi", *patch, "--env", "COPILOT_PROVIDER_MODEL_ID=gpt-5.4")
        self.assertTrue("the-file-guard" in self.requests)
        self.assertIn("only-for-the-user", self.run_hookrules("status"))

    def test_the_reason_of_a_stop_denial_is_not_a_user_prompt(self):
        capture_command = ["/bin/sh", "-c", "cat > input"]
        self.write_rules(
            format_rule("again", "Stop", "deny", once=True, message="go-on"),
            format_rule("keep", "SessionEnd", "run", command=capture_command, stdin="conversation"),
        )
        self.run_session("--prompt", "hi")
        self.assertEqual((self.project / "input").read_text(), "User: hi\n\n" + "Assistant: Done.\n\n" * 2)

    def test_each_event_counts_once_when_also_registered_in_claude_settings(self):
        self.run_hookrules("install", "--project")
        self.test_a_subagent_turn_is_not_a_session_turn_and_its_calls_are_guarded()


class CopilotThroughClaude(EveryHost, Case):
    host = "copilot"
    build_write_option = Copilot.build_write_option

    def setUp(self):
        super().setUp()
        self.run_hookrules("uninstall", "--host", "copilot")
        self.run_hookrules("install", "--project")


class OpenCode(NewerHost, Case):
    host = "opencode"
    subagent = build_tool_option("task", description="look", prompt="look", subagent_type="general")
    # `opencode run` ends with its first turn.
    denied_stop_count = 0

    def build_write_option(self, name):
        return build_tool_option("write", filePath=name, content="x")

    def test_in_a_terminal_a_denied_stop_continues_the_turn_and_a_warning_is_displayed(self):
        self.run_session("--prompt", "hi", "--env", "DENY_STOP=1", "--env", "UNTIL_SHOWN=consecutive denials")
        self.assertEqual(len(self.read_journal("denied")), 3)
        self.assertEqual(self.run_hookrules("log", "--outcome", "context").count("UserPromptSubmit."), 1)
        self.assertTrue("go-on" in self.requests)
