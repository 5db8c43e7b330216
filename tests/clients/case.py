"""The base class of the tests that use real clients: a temporary home directory, and helpers that run commands."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

CLIENTS_DIRECTORY = Path(__file__).resolve().parent
LONG_PROMPT = "Remember the zebra. " + "We decided something. " * 5000
WIKI_PROMPT = "This directory is a wiki"


def format_rule(name, on, action, **keys):
    lines = [f"{key.replace('__', '.')} = {json.dumps(value)}" for key, value in keys.items()]
    return "\n".join(["[[rule]]", f'name = "{name}"', f"on = {json.dumps(on)}", f'action = "{action}"', *lines, ""])


class Case(unittest.TestCase):
    host = "claude"
    home_name = "it's my home"

    def setUp(self):
        self.root = Path(tempfile.mkdtemp()).resolve()
        self.addCleanup(shutil.rmtree, self.root, ignore_errors=True)
        self.home, self.bin = self.root / self.home_name, self.root / "b in"
        self.project = self.home / "clients/acme"
        self.rules = self.home / ".config/hookrules/rules"
        self.state = self.home / ".local/state/hookrules"
        for directory in (self.project, self.bin):
            directory.mkdir(parents=True)
        shutil.copy(os.environ["HOOKRULES_BINARY"], self.bin / "hookrules")

    def run_hookrules(self, *arguments):
        env = {"HOME": str(self.home), "PATH": str(self.bin)}
        result = subprocess.run(
            ["hookrules", *arguments], env=env, cwd=self.project, capture_output=True, text=True, check=False
        )
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return result.stdout

    def run_session(self, *arguments):
        """Runs the host's driver and returns its output. Stores the requests to the model in `self.requests`."""
        log = self.root / "requests.jsonl"
        path_options = ["--home", self.home, "--cwd", self.project, "--path", self.bin, "--requests", log]
        command = [sys.executable, "-B", CLIENTS_DIRECTORY / f"{self.host}.py", *path_options, *arguments]
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, 0, result.stdout[-3000:] + result.stderr[-3000:])
        self.requests = log.read_text()
        return result.stdout + result.stderr

    def write_rules(self, *rules):
        self.rules.mkdir(parents=True, exist_ok=True)
        (self.rules / "test.toml").write_text("\n".join(rules))
        self.run_hookrules("check")

    def install_rules(self, *rules):
        self.write_rules(*rules)
        self.run_hookrules("install", "--host", self.host)

    def read_journal(self, outcome):
        return [json.loads(line) for line in self.run_hookrules("log", "--json", "--outcome", outcome).splitlines()]

    def wait_for_idle(self):
        self.wait_until("the worker to go idle", lambda: not (self.state / "worker.sock").exists())

    def wait_until(self, description, condition):
        deadline = time.monotonic() + 60
        while not condition():
            self.assertLess(time.monotonic(), deadline, f"timed out after 60 s waiting for {description}")
            time.sleep(0.05)

    def install_builtin_set(self, name):
        self.run_hookrules("install")
        self.run_hookrules("init", name, "--user")

    def edit_rule_file(self, name, old, new):
        path = self.rules / f"{name}.toml"
        self.assertIn(old, path.read_text())
        path.write_text(path.read_text().replace(old, new))
