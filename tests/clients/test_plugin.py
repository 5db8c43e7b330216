"""The repository's Claude Code plugin."""

import json
import re
import shutil

from case import CLIENTS_DIRECTORY, Case

ROOT = CLIENTS_DIRECTORY.parent.parent


class Plugin(Case):
    def test_the_plugin_installs_and_its_skill_verifies_an_untrusted_rule(self):
        marketplace = self.home / "market"
        for name in (".claude-plugin", "plugin"):
            shutil.copytree(ROOT / name, marketplace / name)
        self.run_hookrules("install")
        steps = ["validate ~/market", "marketplace add ~/market", "install hookrules@hookrules"]
        output = self.run_session("--shell", " && ".join(f"claude plugin {step}" for step in steps))
        self.assertNotIn("warning", output.lower())

        skill = (ROOT / "plugin/skills/write-rule/SKILL.md").read_text()
        rule_text = re.search(r"```toml\n(.*?)```", skill, re.DOTALL)[1]
        verification_script = re.findall(r"```sh\n(.*?)```", skill, re.DOTALL)[1]
        calls = [
            ("Skill", {"skill": "hookrules:write-rule"}),
            ("Write", {"file_path": str(self.project / "rules/release.toml"), "content": rule_text}),
            ("Bash", {"command": verification_script}),
        ]
        self.write_rules('[[rule]]\nname = "count"\non = "PreToolUse"\naction = "log"')
        tools = [argument for name, arguments in calls for argument in ("--tool", name, json.dumps(arguments))]
        self.run_session("--prompt", "Stop npm publish", *tools, "--", "--allowedTools", "Skill,Write,Bash")
        for expected in ("Draft the rule, prove it", "1 passed", "release/no-publish"):
            self.assertIn(expected, self.requests)
        self.assertEqual(len(self.read_journal("logged")), len(calls), "the plugin adds no second hook")
        self.assertIn("hookrules trust", self.run_hookrules("status"))
