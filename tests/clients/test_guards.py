"""Guards apply to every tool, and in every worktree."""

import json
import re
import subprocess

from case import Case, format_rule


def build_tool_option(name, /, **tool_input):
    return ["--tool", name, json.dumps(tool_input)]


class RepositoryCase(Case):
    home_name = "home"

    def run_git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        env = {"HOME": str(self.home), "PATH": "/usr/bin:/bin"}
        subprocess.run(["git", *identity, *arguments], cwd=self.project, env=env, check=True, capture_output=True)

    def setUp(self):
        super().setUp()
        (self.project / "README").write_text("A project.\n")
        self.run_git("init")
        self.commit_all()
        self.run_hookrules("install")

    def commit_all(self):
        self.run_git("add", "-A")
        self.run_git("commit", "-m", "work")

    def write_project_rules(self, *rules):
        (self.project / "rules").mkdir(exist_ok=True)
        (self.project / "rules/own.toml").write_text("\n".join(rules))
        self.run_hookrules("trust")


class Worktrees(RepositoryCase):
    def test_a_path_guard_and_the_tests_set_apply_to_the_current_worktree(self):
        self.write_project_rules(
            format_rule("frozen", "PreToolUse", "deny", when__file="migrations/**", message="frozen")
        )
        (self.project / "Cargo.toml").write_text("")
        self.run_hookrules("init", "tests")
        self.commit_all()
        (self.bin / "cargo").write_text('#!/bin/sh\necho "tested $PWD"\n[ ! -e broken ]\n')
        (self.bin / "cargo").chmod(0o755)
        worktree = self.project / ".claude/worktrees/try"
        writes = [
            build_tool_option("Write", file_path=str(worktree / name), content="x")
            for name in ("migrations/1.sql", "broken")
        ]
        self.run_session("--prompt", "hi", *build_tool_option("EnterWorktree", name="try"), *writes[0], *writes[1])
        self.assertEqual([(worktree / name).exists() for name in ("migrations", "broken")], [False, True])
        self.assertTrue(f"tested {worktree}" in self.requests, self.run_hookrules("log"))

    def test_a_guard_applies_after_its_file_is_deleted(self):
        self.write_project_rules(format_rule("no", "PreToolUse", "deny", when__shell="touch", message="the-denial"))
        self.run_session("--prompt", "hi", *build_tool_option("Bash", command="touch made"), "--", "--worktree", "try")
        self.assertTrue((self.project / ".claude/worktrees/try/README").exists())
        self.assertTrue("the-denial" in self.requests)
        self.run_session(
            "--prompt",
            "hi",
            *build_tool_option("Bash", command="git stash -u"),
            *build_tool_option("Bash", command="touch made"),
        )
        self.assertFalse((self.project / "rules").exists())
        self.assertEqual((list(self.project.rglob("made")), len(self.read_journal("denied"))), ([], 2))


class DelegateOutput(Case):
    def create_delegate_rule(self, event, output):
        """Returns a delegate rule whose command prints `output`."""
        (self.root / "output.json").write_text(json.dumps(output))
        return format_rule("delegate", event, "delegate", command=["/bin/cat", str(self.root / "output.json")])

    def test_no_output_weakens_a_denial_or_an_ask(self):
        outputs = [
            {"async": True},
            {"terminalSequence": None},
            {"continue": False, "stopReason": 1},
            {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "defer"}},
        ]
        for action in ("deny", "ask"):
            for output in outputs:
                with self.subTest(action=action, output=output):
                    (self.project / "made").unlink(missing_ok=True)
                    guard = format_rule("guard", "PreToolUse", action, when__shell="touch", message="the-reason")
                    self.install_rules(self.create_delegate_rule("PreToolUse", output), guard)
                    client_output = self.run_session("--prompt", "hi", *build_tool_option("Bash", command="touch made"))
                    self.assertFalse((self.project / "made").exists())
                    self.assertIn("the-reason", client_output)

    def test_a_halt_does_not_cancel_the_denial_of_a_stop(self):
        guard = format_rule("guard", "Stop", "deny", message="the-reason", once=True)
        self.install_rules(self.create_delegate_rule("Stop", {"continue": False}), guard)
        self.run_session("--prompt", "hi")
        self.assertIn("the-reason", self.requests)


class CodexDirectories(RepositoryCase):
    host = "codex"

    def test_project_rules_apply_regardless_of_the_workdir_of_a_call(self):
        self.write_project_rules(format_rule("no", "PreToolUse", "deny", when__shell="touch", message="the-denial"))
        self.run_hookrules("install", "--host", "codex")
        self.run_session("--prompt", "hi", *build_tool_option("exec_command", cmd="touch made", workdir=str(self.root)))
        self.assertFalse((self.root / "made").exists())
        self.assertTrue("the-denial" in self.requests)

    def test_status_reports_whether_codex_has_approved_the_hook(self):
        self.run_hookrules("install", "--host", "codex")
        self.assertIn("/hooks in codex", self.run_hookrules("status"))
        self.run_session("--prompt", "hi")
        self.assertNotIn("/hooks in codex", self.run_hookrules("status"))


class Monitor(Case):
    def test_monitor_is_denied_as_a_shell_call(self):
        self.install_rules(
            format_rule("no", "PreToolUse", "deny", when__tool="Bash", when__shell="touch", message="no-touch")
        )
        self.run_session(
            "--prompt", "hi", *build_tool_option("Monitor", command="touch made", description="x", timeout_ms=1000)
        )
        self.assertEqual((list(self.project.iterdir()), len(self.read_journal("denied"))), ([], 1))
        self.assertTrue("no-touch" in self.requests)


def list_declared_tools(value):
    """Yields the names of the tools that the model request `value` declares, in any of the three API formats."""
    if isinstance(value, list):
        for item in value:
            yield from list_declared_tools(item)
    elif isinstance(value, dict):
        is_tool = value.keys() & {"input_schema", "parameters", "parametersJsonSchema", "format"}
        if is_tool and "name" in value:
            yield value["name"]
            # In code mode, Codex declares its other tools in the description of one tool.
            yield from re.findall(r"declare const tools: \{ (\w+)\(", value.get("description", ""))
        else:
            for item in value.values():
                yield from list_declared_tools(item)


class Tools(Case):
    def check_tools_are_classified(self, host, *arguments):
        self.host = host
        self.run_session("--prompt", "hi", *arguments)
        declared_tools = set(list_declared_tools([json.loads(line) for line in self.requests.splitlines()]))
        self.assertGreater(len(declared_tools), 4, declared_tools)
        unknown = []
        for name in sorted([*declared_tools, "NextYearsTool"]):
            payload = self.root / "payload.json"
            event = "BeforeTool" if host == "gemini" else "PreToolUse"
            payload.write_text(json.dumps({"hook_event_name": event, "tool_name": name, "tool_input": {}}))
            if not json.loads(self.run_hookrules("explain", payload, "--host", host, "--json"))["tool"]["known"]:
                unknown.append(name)
        self.assertEqual(unknown, ["NextYearsTool"], f"classify these tools in src/host/{host}")

    def test_claude_tools_are_classified(self):
        self.check_tools_are_classified("claude", "--env", "ENABLE_TOOL_SEARCH=false")

    def test_older_claude_tools_are_classified(self):
        self.check_tools_are_classified("claude", "--env", "ENABLE_TOOL_SEARCH=false", "--client-version", "2.1.143")

    def test_codex_tools_are_classified(self):
        self.check_tools_are_classified("codex")

    def test_gemini_tools_are_classified(self):
        self.check_tools_are_classified("gemini")


class Writes(Case):
    def test_one_rule_denies_an_edit_sed_and_a_patch(self):
        protected_file = self.project / "db/1.sql"
        protected_file.parent.mkdir()
        protected_file.write_text("old\n")
        self.install_rules(format_rule("final", "PreToolUse", "deny", when__writes="db/**", message="final"))
        edit = build_tool_option("Edit", file_path=str(protected_file), old_string="old", new_string="new")
        sed = build_tool_option("Bash", command="cd db && sed -i s/old/new/ 1.sql")
        self.run_session("--prompt", "hi", *build_tool_option("Read", file_path=str(protected_file)), *edit, *sed)
        self.host = "codex"
        self.run_hookrules("install", "--host", "codex")
        patch = "*** Begin Patch\n*** Update File: db/1.sql\n@@\n-old\n+new\n*** End Patch"
        self.run_session("--prompt", "hi", "--tool", "apply_patch", patch)
        self.assertEqual((protected_file.read_text(), len(self.read_journal("denied"))), ("old\n", 3))
