"""Interactive sessions of Claude Code, in a real terminal."""

import json
import subprocess
import sys

from case import CLIENTS_DIRECTORY, Case, format_rule
from claude import VERSION


def format_tool_call(tool, **tool_input):
    """Returns the prompt text that makes the mock model call `tool` with `tool_input`."""
    return f"CALL {tool} {json.dumps(tool_input)}"


class TerminalCase(Case):
    home_name = "home"

    def run_driver(self, *arguments):
        command = [sys.executable, "-B", CLIENTS_DIRECTORY / "claude_tty.py", self.root, *arguments]
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)

    def start_client(self, *client_arguments):
        self.addCleanup(self.run_driver, "stop")
        path_options = ["--path", self.bin, "--cwd", self.project]
        started = self.run_driver("start", *path_options, "--", "--permission-mode", "default", *client_arguments)
        self.assertEqual(started.returncode, 0, started.stderr + self.capture_screen())

    def send_prompt(self, text):
        self.run_driver("say", text)

    def capture_screen(self):
        return self.run_driver("screen").stdout

    def wait_for_text(self, pattern):
        self.assertEqual(
            self.run_driver("wait", pattern, "40").returncode, 0, f"no {pattern!r} in:\n{self.capture_screen()}"
        )

    def read_model_requests(self):
        return (self.root / "requests.jsonl").read_text()


class Terminal(TerminalCase):
    def test_deny_ask_and_warn_messages_are_displayed(self):
        self.install_rules(
            format_rule("warn", "Stop", "warn", message="only-for-the-user"),
            format_rule("deny", "PreToolUse", "deny", when__shell="touch denied", message="the-denial"),
            format_rule("ask", "PreToolUse", "ask", when__shell="touch asked", message="the-question"),
        )
        self.start_client("--allowedTools", "Bash")
        self.send_prompt(
            format_tool_call("Bash", command="touch denied") + " " + format_tool_call("Bash", command="touch asked")
        )
        self.wait_for_text("the-question")
        self.assertEqual(list(self.project.iterdir()), [])
        self.run_driver("keys", "Enter")
        self.wait_for_text("only-for-the-user")
        self.assertIn("test/deny denied", self.capture_screen())
        self.assertEqual([path.name for path in self.project.iterdir()], ["asked"])
        self.assertIn("the-denial", self.read_model_requests())
        self.assertNotIn("only-for-the-user", self.read_model_requests())

    def test_an_allowed_command_opens_no_dialog_and_user_permission_rules_take_precedence(self):
        (self.home / ".claude").mkdir()
        permissions = {"deny": ["Bash(touch refused)"], "ask": ["Bash(touch asked)"]}
        (self.home / ".claude/settings.json").write_text(json.dumps({"permissions": permissions}))
        self.install_rules(format_rule("touch", "PreToolUse", "allow", when__shell="touch", when__writes="./**"))
        self.start_client()
        self.send_prompt(
            " ".join(format_tool_call("Bash", command=f"touch {name}") for name in ("approved", "refused", "asked"))
        )
        self.wait_for_text("Do you want")
        self.assertEqual([path.name for path in self.project.iterdir()], ["approved"])
        self.assertEqual(len(self.read_journal("allowed")), 3)

    def test_the_quiet_set_writes_a_draft_for_an_idle_session(self):
        self.install_builtin_set("quiet")
        self.edit_rule_file("quiet", '"60s"\n', '"1s"\n')
        draft = self.home / "drafts/acme/draft.md"
        write = {"name": "Write", "input": {"file_path": str(draft), "content": "A draft."}}
        (self.root / "job-call.json").write_text(json.dumps(write))
        self.start_client()
        self.send_prompt("Remember the zebra.")
        self.wait_until("the job", lambda: self.read_journal("succeeded,failed"))
        self.assertEqual(draft.read_text(), "A draft.")
        self.assertIn("User: Remember the zebra.", self.read_model_requests())

    def test_a_warning_from_each_event_is_displayed_and_not_sent_to_the_model(self):
        events = [
            "SessionStart",
            "UserPromptSubmit",
            "PreToolUse",
            "PermissionRequest",
            "Notification",
            "PostToolUse",
            "PostToolUseFailure",
            "PostToolBatch",
            "SubagentStart",
            "SubagentStop",
            "Stop",
            "Interrupt",
            "StopFailure",
            "PreCompact",
            "PostCompact",
            "SessionEnd",
        ]
        # `install` registers Interrupt only for a client version that supports that event.
        claude_stub = self.bin / "claude"
        claude_stub.write_text(f"#!/bin/sh\necho {VERSION}\n")
        claude_stub.chmod(0o755)
        self.install_rules(format_rule("warn", events, "warn", message="warned-on-{{event}}."))
        claude_stub.unlink()
        self.start_client()
        self.send_prompt(
            format_tool_call("Bash", command="touch asked")
            + " "
            + format_tool_call("Read", file_path=str(self.project / "missing"))
        )
        self.wait_for_text("Do you want")
        self.wait_for_event("Notification")
        self.run_driver("keys", "Enter")
        self.wait_for_text("warned-on-Stop")
        # The client keeps no scrollback.
        screens = self.capture_screen()
        self.send_prompt(
            format_tool_call("Agent", description="look", prompt="Look around.", subagent_type="general-purpose")
        )
        self.wait_for_event("SubagentStop")
        self.wait_for_text("warned-on-SubagentStop")
        self.send_prompt(format_tool_call("Bash", command="touch refused"))
        self.wait_for_text("Do you want")
        self.run_driver("keys", "Escape")
        self.wait_for_event("Interrupt")
        (self.root / "quota").touch()
        self.send_prompt("Out of credit.")
        self.wait_for_event("StopFailure")
        (self.root / "quota").unlink()
        self.send_prompt("Back again.")
        self.wait_for_text("warned-on-StopFailure")
        screens += self.capture_screen()
        self.send_prompt("/compact")
        self.wait_for_event("PostCompact")
        self.send_prompt("Go on.")
        self.wait_for_text("warned-on-PostCompact")
        screens += self.capture_screen()
        self.send_prompt("/clear")
        self.wait_for_text("warned-on-SessionEnd")
        screens += self.capture_screen()
        self.assertEqual([event for event in events if f"warned-on-{event}." not in screens], [], screens)
        self.assertFalse("warned-on-" in self.read_model_requests())

    def test_a_job_failure_during_a_subagent_turn_is_displayed_with_its_cause(self):
        failing = ["sh", "-c", "echo the disk is on fire; exit 3"]
        self.install_rules(format_rule("job", "SubagentStart", "spawn", command=failing))
        self.start_client("--allowedTools", "Bash")
        wait = f"until grep -q failed {self.state}/journal.jsonl; do sleep 0.1; done"
        subagent_prompt = format_tool_call("Bash", command=wait) + " " + format_tool_call("Bash", command="true")
        self.send_prompt(
            format_tool_call("Agent", description="look", prompt=subagent_prompt, subagent_type="general-purpose")
        )
        self.wait_for_text("test/job failed: exit 3.*the disk is on fire")
        self.assertFalse("disk is on fire" in self.read_model_requests())

    def list_warning_records(self, name):
        return [record for record in self.read_journal("warned") if record["event"] == name]

    def wait_for_event(self, name):
        self.wait_until(name, lambda: self.list_warning_records(name))
