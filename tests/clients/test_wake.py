"""A job's result wakes an idle session of Claude Code."""

import time

from case import Case, format_rule
from test_terminal import TerminalCase, format_tool_call

BLOCKING_COMMAND = ["sh", "-c", "until [ -e go ]; do sleep 0.05; done; echo the-tests-are-red; exit 1"]


class Wake(TerminalCase):
    def list_wake_records(self):
        return [record for record in self.read_journal("context") if "woke" in record["why"]]

    def start_with_job(self, on):
        self.install_rules(
            format_rule("tests", on, "spawn", command=BLOCKING_COMMAND, failure="wake"),
            format_rule("stop", "Stop", "log"),
        )
        self.start_client()

    def trigger_job_failure(self):
        (self.project / "go").touch()
        self.wait_until("the failure", lambda: self.read_journal("failed"))
        self.wait_for_idle()

    def test_a_failure_wakes_the_session_with_its_output_at_most_three_times(self):
        self.start_with_job("Stop")
        self.send_prompt("Hello.")
        self.wait_until("the job", lambda: self.read_journal("started"))
        self.assertFalse("the-tests-are-red" in self.read_model_requests())
        (self.project / "go").touch()
        self.wait_for_text("a background job has reported")
        self.wait_until("the last wake", lambda: self.read_journal("held,dropped"))
        self.assertTrue("the-tests-are-red" in self.read_model_requests())
        self.assertEqual(len(self.list_wake_records()), 3, self.run_hookrules("log"))

    def test_an_interrupted_session_is_not_woken(self):
        self.start_with_job("UserPromptSubmit")
        self.send_prompt("Hello.")
        self.wait_until("the first turn", lambda: self.read_journal("logged"))
        self.send_prompt(format_tool_call("Bash", command="touch asked"))
        self.wait_for_text("Do you want")
        self.run_driver("keys", "Escape")
        self.wait_for_text("Interrupted")
        self.trigger_job_failure()
        self.assertEqual(self.list_wake_records(), [])
        self.send_prompt("And now?")
        self.wait_until("the context", lambda: "the-tests-are-red" in self.read_model_requests())

    def test_a_cleared_session_is_not_woken(self):
        self.start_with_job("Stop")
        self.send_prompt("Hello.")
        self.wait_until("the job", lambda: self.read_journal("started"))
        self.send_prompt("/clear")
        self.wait_until("the new session", lambda: "SessionStart" in (self.state / "last-event.json").read_text())
        self.trigger_job_failure()
        self.write_rules(format_rule("stop", "Stop", "log"))
        self.send_prompt("Anew.")
        self.wait_until("the new turn", lambda: "Anew." in self.read_model_requests())
        self.assertEqual(self.list_wake_records(), [])
        self.assertFalse("the-tests-are-red" in self.read_model_requests())


class Headless(Case):
    def test_a_headless_session_exits_without_waiting_for_the_job(self):
        self.install_rules(format_rule("tests", "UserPromptSubmit", "spawn", command=["sleep", "60"], failure="wake"))
        self.assertIn("asyncRewake", (self.home / ".claude/settings.json").read_text())
        started = time.monotonic()
        self.run_session("--prompt", "hi", "--linger", "0")
        self.assertLess(time.monotonic() - started, 50)
        self.assertEqual((len(self.read_journal("started")), self.read_journal("succeeded")), (1, []))
        self.run_hookrules("cancel", "--all")
