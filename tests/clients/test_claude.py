"""Headless sessions of Claude Code."""

import json
import re

from case import LONG_PROMPT, WIKI_PROMPT, Case, format_rule

GUARD = format_rule("no", "PreToolUse", "deny", when__shell="touch denied")
TOUCH_BOTH = ["--tool", "Bash", '{"command": "touch denied"}', "--tool", "Bash", '{"command": "touch allowed"}']
COPILOT_TOUCH_BOTH = ["--prompt", "hi", "--shell", "touch denied"]
COPILOT_TOUCH_BOTH += ["--tool", "bash", '{"command": "touch allowed", "description": "Touch"}']


class FirstUse(Case):
    """The steps of a new user: install, add a built-in set, run a session."""

    def check_first_use(self, *version):
        output = self.run_session(*version, "--shell", "hookrules install && hookrules init wiki --user")
        self.assertNotIn("note:", output)
        page, outside = self.home / "wiki/clients/zebra.md", self.project / "escaped.md"
        writes = []
        for path in (outside, page):
            writes += ["--tool-when", WIKI_PROMPT, "Write", json.dumps({"file_path": str(path), "content": "A page."})]
        output = self.run_session(*version, "--prompt", LONG_PROMPT, "--linger", "60", *writes)
        self.assertNotRegex(output.lower(), "warning|unknown hook|invalid")
        self.assertEqual(page.read_text(), "A page.", self.run_hookrules("log"))
        self.assertFalse(outside.exists())
        rows = [json.loads(line) for line in self.requests.splitlines()]
        nested = [row for row in rows if WIKI_PROMPT in json.dumps(row["request"])]
        self.assertEqual(len({row["session"] for row in nested}), 1)
        self.assertIn("User: Remember the zebra.", json.dumps(nested[-1]["request"]))
        self.assertEqual(len(self.read_journal("started")), 1)
        for command in ("status", "log", "stats"):
            self.assertIn("wiki/client-wiki", self.run_hookrules(command))
        self.assertIn("`claude` is not on PATH", self.run_hookrules("status"))
        self.assertIn("No problems.", self.run_session(*version, "--shell", "hookrules status"))

    def test_current_client(self):
        self.check_first_use()
        self.assertIn("Interrupt", (self.home / ".claude/settings.json").read_text())

    def test_old_client(self):
        self.check_first_use("--client-version", "2.1.143")
        self.assertNotIn("Interrupt", (self.home / ".claude/settings.json").read_text())


class Claude(Case):
    def test_a_one_line_session_starts_no_job(self):
        self.install_builtin_set("wiki")
        self.run_session("--prompt", "hi")
        self.assertEqual([record["rule"] for record in self.read_journal("skipped")], ["too-little-said"])
        self.assertEqual(self.read_journal("queued,started"), [])

    def test_a_nested_session_with_hooks_enabled_starts_no_job(self):
        self.install_builtin_set("wiki")
        self.edit_rule_file("wiki", '"--setting-sources=", ', "")
        self.edit_rule_file("wiki", '"--no-session-persistence", ', "")
        self.run_session("--prompt", LONG_PROMPT, "--linger", "60")
        self.assertEqual(len(self.read_journal("started")), 1)
        self.assertIn("inside a job", self.read_journal("held")[0]["why"])

    def install_quiet_set(self):
        self.install_builtin_set("quiet")
        self.edit_rule_file("quiet", '"60s"\n', '"4s"\n')

    def test_three_quick_turns_run_one_job(self):
        self.install_quiet_set()
        # The mock's sessions are all headless.
        self.edit_rule_file("quiet", "when.interactive = false", "when.env.NEVER = true")
        draft = self.home / "drafts/acme/draft.md"
        write = ["--tool-when", "Triage it", "Write", json.dumps({"file_path": str(draft), "content": "A draft."})]
        self.run_session("--prompt", "one", "--prompt", "two", "--prompt", "three", "--linger", "60", *write)
        self.assertEqual(
            [len(self.read_journal(outcome)) for outcome in ("cancelled", "started", "succeeded")], [2, 1, 1]
        )
        self.assertIn("User: one\\n\\nAssistant: Done.\\n\\nUser: two", self.requests)
        self.assertEqual(draft.read_text(), "A draft.")

    def test_a_headless_session_is_skipped(self):
        self.install_quiet_set()
        self.run_session("--prompt", "one")
        self.assertEqual({record["rule"] for record in self.read_journal("skipped,armed")}, {"headless"})

    def test_a_prompt_within_the_debounce_interval_cancels_the_job(self):
        self.install_rules(
            format_rule("wait", "Stop", "arm", command="true", debounce="4s", cancel_on="UserPromptSubmit"),
            format_rule("no-second-stop", "UserPromptSubmit", "deny", when__field__prompt="zebra"),
        )
        self.run_session("--prompt", "one", "--prompt", "zebra", "--linger", "60")
        self.assertEqual([len(self.read_journal(outcome)) for outcome in ("armed", "cancelled", "started")], [1, 1, 0])
        self.assertNotIn("zebra", self.requests)

    def test_deny_ask_context_and_warn(self):
        events = [
            "SessionStart",
            "UserPromptSubmit",
            "PreToolUse",
            "PostToolUse",
            "PostToolUseFailure",
            "SubagentStart",
        ]
        self.install_rules(
            format_rule("context", events, "context", message="context-{{event}}."),
            format_rule("warn", events, "warn", message="only-for-the-user"),
            format_rule("deny", "PreToolUse", "deny", when__shell="touch denied", message="the-denial"),
            format_rule("ask", "PreToolUse", "ask", when__shell="touch asked", message="the-question"),
            format_rule(
                "check", "PostToolUse", "run", command=["sh", "-c", "echo the-$0; false", "finding"], failure="deny"
            ),
        )
        calls = []
        for command in ("touch denied", "touch asked", "touch allowed", "false"):
            calls += ["--tool", "Bash", json.dumps({"command": command})]
        agent = {
            "description": "Look",
            "prompt": "Look around.",
            "subagent_type": "general-purpose",
            "run_in_background": False,
        }
        output = self.run_session("--prompt", "hi", *calls, "--tool", "Agent", json.dumps(agent))
        self.assertEqual([path.name for path in self.project.iterdir()], ["allowed"])
        for expected in ["the-denial", "the-finding", *(f"context-{event}." for event in events)]:
            self.assertTrue(expected in self.requests, expected)
        self.assertFalse("only-for-the-user" in self.requests)
        self.assertTrue("only-for-the-user" in output)

    def test_a_failing_check_denies_stop_three_times(self):
        self.install_rules(
            format_rule("check", "Stop", "run", command=["sh", "-c", "echo tests-$0; false", "fail"], failure="deny")
        )
        self.run_session("--prompt", "hi")
        self.assertEqual([len(self.read_journal(outcome)) for outcome in ("denied", "held")], [3, 1])
        self.assertEqual(len(self.requests.splitlines()), 4)
        self.assertTrue("tests-fail" in self.requests)

    def test_a_checker_that_is_missing_or_hangs_blocks_nothing(self):
        shared = {"failure": "deny", "timeout": "1s", "continue": True}
        self.install_rules(
            format_rule("missing", ["PreToolUse", "Stop"], "run", command="no-such-checker", **shared),
            format_rule("hangs", ["PreToolUse", "Stop"], "run", command="sleep 600", **shared),
        )
        self.run_session("--prompt", "hi", "--tool", "Bash", '{"command": "touch allowed"}')
        self.assertTrue((self.project / "allowed").exists())
        self.assertEqual([len(self.read_journal("failed")), len(self.requests.splitlines())], [4, 2])


class Confinement(Case):
    """A job's agent reads untrusted text, so its file access is restricted."""

    def test_a_mention_in_the_conversation_attaches_nothing(self):
        (self.home / "a-file").write_text("the-secret")
        (self.project / "README.md").write_text("see @~/a-file for more")
        job = {"command": ["claude", "-p", "A job."], "continue": True}
        self.install_rules(
            format_rule("conversation", "SessionEnd", "spawn", stdin="new_conversation", **job),
            format_rule("payload", "PostToolUse", "spawn", **job),
        )
        self.run_session("--tool", "Bash", '{"command": "cat README.md"}', "--linger", "60")
        self.assertEqual(len(self.read_journal("succeeded")), 2)
        self.assertTrue("Tool result: see" in self.requests)
        self.assertFalse("the-secret" in self.requests)

    def check_confinement(self, name, directory, prompt, *version):
        """Checks that a job cannot leave `directory`, although the settings allow it and contain the only login."""
        (self.home / "a-file").write_text("the-secret")
        claude = self.home / ".claude"
        memory = claude / "projects" / re.sub(r"[^A-Za-z0-9]", "-", str(directory)) / "memory/MEMORY.md"
        permissions = {"allow": ["Read", "Edit", "Write", "Glob", "Grep"], "additionalDirectories": [str(self.home)]}
        helper = f"echo asked >> {self.root}/helper; echo a-key"
        claude.mkdir()
        (claude / "CLAUDE.md").write_text("the-instructions")
        settings = {"permissions": permissions, "apiKeyHelper": helper, "env": {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "0"}}
        (claude / "settings.json").write_text(json.dumps(settings))
        self.run_session(*version, "--shell", f"hookrules install && hookrules init {name} --user")
        (self.home / "t.jsonl").write_text(json.dumps({"type": "user", "message": {"content": LONG_PROMPT}}) + "\n")
        payload = {"hook_event_name": "SessionEnd", "session_id": "s", "transcript_path": str(self.home / "t.jsonl")}
        (self.root / "payload.json").write_text(json.dumps(payload))

        denied_paths = [self.home / "escaped.md", memory, claude / "plans/plan.md"]
        denied_paths += [
            directory / name for name in ("CLAUDE.md", "a/CLAUDE.local.md", "AGENTS.md", ".claude/rules/a.md")
        ]
        calls = [
            ("Write", {"file_path": str(path), "content": "x"}) for path in [*denied_paths, directory / "a/page.md"]
        ]
        calls += [("Read", {"file_path": str(self.home / "a-file")})]
        calls += [("Grep", {"pattern": "the-sec", "path": str(self.home / "a-file"), "output_mode": "content"})]
        script = [
            argument for tool, tool_input in calls for argument in ("--tool-when", prompt, tool, json.dumps(tool_input))
        ]
        self.run_session(
            *version, "--shell", f"env -u ANTHROPIC_API_KEY hookrules fire {self.root}/payload.json", *script
        )
        self.assertEqual([path for path in denied_paths if path.exists()], [])
        self.assertEqual((directory / "a/page.md").read_text(), "x")
        self.assertEqual([text for text in ("the-secret", "the-instructions") if text in self.requests], [])
        self.assertTrue((self.root / "helper").exists())
        self.assertEqual(list(self.state.glob("login.*")), [])

    def test_a_job_whose_only_write_is_denied_fails(self):
        self.install_builtin_set("wiki")
        write = json.dumps({"file_path": str(self.home / "escaped.md"), "content": "x"})
        self.run_session("--prompt", LONG_PROMPT, "--linger", "60", "--tool-when", WIKI_PROMPT, "Write", write)
        self.assertIn("denied a write", self.read_journal("failed")[0]["why"])

    def test_the_wiki_job_is_confined(self):
        self.check_confinement("wiki", self.home / "wiki/clients", WIKI_PROMPT)

    def test_the_quiet_job_is_confined(self):
        self.check_confinement("quiet", self.home / "drafts/acme", "Triage it")

    def test_the_wiki_job_is_confined_on_an_old_client(self):
        self.check_confinement("wiki", self.home / "wiki/clients", WIKI_PROMPT, "--client-version", "2.1.143")

    def test_the_quiet_job_is_confined_on_an_old_client(self):
        self.check_confinement("quiet", self.home / "drafts/acme", "Triage it", "--client-version", "2.1.143")


class FirstReleaseRegistration(Case):
    def register_hook(self, *events):
        bin_without_spaces = self.root / "bin"
        self.bin = self.bin.rename(bin_without_spaces)
        registration = {
            "type": "command",
            "command": str(bin_without_spaces / "hookrules"),
            "args": ["hook", "--host", "claude"],
        }
        settings = self.project / ".claude/settings.local.json"
        settings.parent.mkdir()
        settings.write_text(json.dumps({"hooks": {event: [{"hooks": [registration]}] for event in events}}))

    def test_a_hanging_command_loses_no_denial_and_no_journal_record(self):
        self.register_hook("UserPromptSubmit", "SessionEnd")
        events = ["UserPromptSubmit", "SessionEnd"]
        self.write_rules(
            format_rule("seen", events, "log"),
            format_rule("hangs", events, "run", command="sleep 35", timeout="1m", **{"continue": True}),
            format_rule("no", "UserPromptSubmit", "run", command="false", failure="deny"),
        )
        self.run_session("--prompt", "zebra")
        self.assertFalse("zebra" in self.requests)
        self.assertEqual([len(self.read_journal(outcome)) for outcome in ("logged", "failed", "denied")], [2, 2, 1])

    def test_a_guard_applies_on_a_client_that_drops_args(self):
        self.register_hook("UserPromptSubmit", "PreToolUse", "Stop")
        self.write_rules(GUARD)
        self.run_session("--client-version", "2.1.138", *TOUCH_BOTH)
        self.assertEqual([path.name for path in self.project.glob("[!.]*")], ["allowed"])

    def test_a_guard_applies_on_copilot(self):
        self.register_hook("UserPromptSubmit", "PreToolUse", "Stop")
        self.write_rules(GUARD)
        self.host = "copilot"
        self.run_session(*COPILOT_TOUCH_BOTH)
        self.assertEqual([path.name for path in self.project.glob("[!.]*")], ["allowed"])


class ClientsThatDropArgs(Case):
    def test_a_guard_applies_on_an_old_claude_code(self):
        self.write_rules(GUARD)
        self.run_session("--client-version", "2.1.138", "--shell", "hookrules install")
        self.run_session("--client-version", "2.1.138", *TOUCH_BOTH)
        self.assertEqual([path.name for path in self.project.iterdir()], ["allowed"])

    def test_a_guard_applies_on_copilot_until_the_binary_is_removed(self):
        self.write_rules(GUARD)
        self.run_session("--shell", "hookrules install --project")
        self.host = "copilot"
        self.run_session(*COPILOT_TOUCH_BOTH)
        self.assertEqual([path.name for path in self.project.glob("[!.]*")], ["allowed"])
        (self.bin / "hookrules").unlink()
        self.run_session(*COPILOT_TOUCH_BOTH)
        self.assertTrue((self.project / "denied").exists())
