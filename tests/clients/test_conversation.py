"""The conversation that a job receives, rendered from the transcripts of the real clients."""

import json

from case import Case, format_rule
from test_guards import RepositoryCase, build_tool_option
from test_terminal import TerminalCase, format_tool_call


def format_capture_rule(on, **keys):
    action = "arm" if "debounce" in keys else "spawn"
    return format_rule(
        "keep", on, action, command=["sh", "-c", "cat >> given"], stdin="new_conversation", dir="~", **keys
    )


def read_delivered_prompts(case):
    """Returns the user prompts in the input of all jobs."""
    case.wait_for_idle()
    lines = (case.home / "given").read_text().splitlines()
    return [line.removeprefix("User: ") for line in lines if line.startswith("User: ")]


class InteractiveInput(TerminalCase):
    def test_a_prompt_during_a_call_a_slash_command_and_three_answers_reach_the_job(self):
        (self.home / ".claude/commands").mkdir(parents=True)
        (self.home / ".claude/commands/fix.md").write_text("Fix this: $ARGUMENTS")
        self.install_rules(format_capture_rule("Stop"), format_rule("call", "PreToolUse", "log"))
        self.start_client("--allowedTools", "Bash")
        self.send_prompt(format_tool_call("Bash", command="until [ -e go ]; do sleep 0.1; done"))
        self.wait_until("the call", lambda: self.read_journal("logged"))
        self.send_prompt("Use tabs too.")
        self.wait_for_text("Use tabs too")
        (self.project / "go").touch()
        self.wait_until("the first job", lambda: len(self.read_journal("succeeded")) == 1)
        self.send_prompt("/fix the total is rounded twice")
        self.wait_until("the second job", lambda: len(self.read_journal("succeeded")) == 2)
        options = [[{"label": f"{kind}-{n}", "description": "x"} for kind in ("first", "other")] for n in range(3)]
        questions = [
            {"question": f"Question {n}, {'at length ' * 5}?", "header": f"H{n}", "options": o, "multiSelect": False}
            for n, o in enumerate(options)
        ]
        self.send_prompt(format_tool_call("AskUserQuestion", questions=questions))
        for expected_text in ("1. first-0", "1. first-1", "1. first-2", "Submit answers"):
            self.wait_for_text(expected_text)
            self.run_driver("keys", "Enter")
        self.wait_until("the third job", lambda: len(self.read_journal("succeeded")) == 3)
        prompts = [text for text in read_delivered_prompts(self) if "CALL" not in text]
        self.assertEqual(prompts, ["Use tabs too.", "/fix the total is rounded twice", "first-0", "first-1", "first-2"])

    def test_a_rewound_turn_is_omitted(self):
        self.install_rules(format_capture_rule("SessionEnd"), format_rule("stop", "Stop", "log"))
        self.start_client()
        for turn_count, text in enumerate(("one", "withdrawn"), 1):
            self.send_prompt(text)
            self.wait_until("the turn", lambda turn_count=turn_count: len(self.read_journal("logged")) == turn_count)
        self.send_prompt("/rewind")
        self.wait_for_text("(?i)restore the code")
        self.run_driver("keys", "Up", "Enter")
        self.wait_for_text("Restore conversation")
        self.run_driver("keys", "Enter")
        self.wait_until("the prompt to come back", lambda: "Restore conversation" not in self.capture_screen())
        self.run_driver("keys", "C-u")
        self.send_prompt("two")
        self.wait_until("the turn", lambda: len(self.read_journal("logged")) == 3)
        self.send_prompt("/exit")
        self.wait_until("the job", lambda: self.read_journal("succeeded"))
        self.assertEqual(read_delivered_prompts(self), ["one", "two"])


class RelocatedTranscript(RepositoryCase):
    def test_a_fork_delivers_no_turn_twice(self):
        self.install_rules(format_capture_rule("SessionEnd"))
        first = self.run_session("--prompt", "one")
        session = next(json.loads(line)["session_id"] for line in first.splitlines() if "session_id" in line)
        self.run_session("--prompt", "in the fork", "--", "--continue", "--fork-session")
        self.run_session("--prompt", "two", "--", "--resume", session)
        self.assertEqual(read_delivered_prompts(self), ["one", "in the fork", "two"])

    def test_each_turn_is_delivered_once_across_entering_and_exiting_a_worktree(self):
        self.install_rules(format_capture_rule("Stop"))
        enter, leave = build_tool_option("EnterWorktree", name="try"), build_tool_option("ExitWorktree", action="keep")
        prompts = ["--prompt", "one", "--prompt", "two", *enter, "--prompt", "three", *leave, "--prompt", "four"]
        self.run_session("--pause", "1", *prompts)
        self.assertEqual(read_delivered_prompts(self), ["one", "two", "three", "four"])
        self.assertEqual((self.home / "given").read_text().count("Assistant: "), 4)

    def test_a_timer_finds_a_transcript_that_moved_after_arming(self):
        self.install_rules(format_capture_rule("PreToolUse", debounce="3s"))
        self.run_session(
            "--prompt", "one", "--prompt", "two", *build_tool_option("EnterWorktree", name="try"), "--pause", "1"
        )
        self.assertEqual(read_delivered_prompts(self), ["one", "two"])


class SlashCommand(Case):
    def test_a_slash_command_is_delivered_when_headless_and_on_an_older_client(self):
        (self.home / ".claude/commands").mkdir(parents=True)
        (self.home / ".claude/commands/fix.md").write_text("Fix this: $ARGUMENTS")
        self.install_rules(format_capture_rule("Stop"))
        self.run_session("--prompt", "/fix one")
        self.run_session("--prompt", "/fix two", "--client-version", "2.1.143")
        self.assertEqual(read_delivered_prompts(self), ["/fix one", "/fix two"])


class FileAttachment(Case):
    host = "gemini"

    def test_attached_file_content_is_not_part_of_the_prompt(self):
        (self.project / "notes.txt").write_text("the file's own text")
        self.install_rules(format_capture_rule("Stop"))
        self.run_session("--prompt", "explain @notes.txt")
        self.assertEqual(read_delivered_prompts(self), ["explain \\@notes.txt"])
