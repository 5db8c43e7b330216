"""Two mount namespaces share a home. This needs no client, only `unshare`."""

import json
import subprocess

from case import Case, format_rule


class Namespaces(Case):
    def send_stop(self, session, *wrapper):
        payload = json.dumps({"hook_event_name": "Stop", "session_id": session, "cwd": str(self.project)})
        env = {"HOME": str(self.home), "PATH": "/usr/bin:/bin"}
        command = [*wrapper, self.bin / "hookrules", "hook"]
        subprocess.run(command, input=payload, env=env, text=True, check=True, capture_output=True)

    def test_a_job_waits_rather_than_run_in_another_hooks_namespace(self):
        script = "echo $0 >> ran; until [ -e go ]; do sleep 0.05; done"
        self.write_rules(format_rule("job", "Stop", "spawn", command=["sh", "-c", script, "{{session_id}}"]))
        self.send_stop("outside")
        self.wait_until("the first job", lambda: self.read_journal("started"))
        self.send_stop("inside", "unshare", "--map-root-user", "--mount")
        self.wait_until("the notice", lambda: self.read_journal("held"))
        self.assertIn("another mount namespace", self.read_journal("held")[0]["why"])
        (self.project / "go").touch()
        self.wait_for_idle()
        self.assertEqual((self.project / "ran").read_text(), "outside\n")
