//! Secrets and prompts do not leak to the state directory, to other jobs or through file mentions.
//!
//! A file mention is `@path` in a prompt, which makes a coding agent read the file. An agent job is a job that runs a
//! coding agent.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::sandbox::*;

fn has_text_in_state_directory(sandbox: &Sandbox, text: &str) -> bool {
    list_files(sandbox.get_state_path(""))
        .iter()
        .any(|path| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).contains(text))
}

#[test]
fn each_job_gets_the_environment_of_its_hook_and_no_secret_is_stored() {
    let script =
        "echo $SECRET $COPY $ONLY_A $(umask) $CLAUDECODE $CLAUDE_CONFIG_DIR ${CLAUDE_PROJECT_DIR##*/} > $SESSION";
    let extra_keys = "env.COPY = '{{env.SECRET}}'\nkey = '{{env.SECRET}}'\nlock = '{{env.SECRET}}'\nwhen.env.SECRET = true\ndebounce = '1h'\nflush_on = 'SessionEnd'";
    let sandbox = Sandbox::with_rules(&build_script_rule("Stop", "arm", script, extra_keys));
    sandbox.write_rules("fails", build_rule("fails", "Stop", "spawn", "command = '{{env.SECRET}}'"));
    sandbox.run_hookrules(&["record"]).assert_success();
    let send_event = |event, session, setup_script: &str| {
        let mut hook = sandbox.build_shell_command(&format!(
            "export CLAUDECODE=1 SECRET=hush-{session}; {setup_script}; exec \"$0\" hook"
        ));
        run_with_stdin(&mut hook, sandbox.build_payload(event, json!({"session_id": session}))).parse_reply();
    };
    send_event("Stop", "a", "umask 027; export ONLY_A=a CLAUDE_CONFIG_DIR=kept");
    send_event("Stop", "b", "umask 002");
    sandbox.wait_for_records(2, "failed");
    assert!(!has_text_in_state_directory(&sandbox, "hush-"));
    for session in ["b", "a"] {
        send_event("SessionEnd", session, "export ONLY_A=flusher");
    }
    sandbox.wait_for_file("a", "hush-a hush-a a 0027 kept project\n");
    sandbox.wait_for_file("b", "hush-b hush-b 0002 project\n");
    assert!(!has_text_in_state_directory(&sandbox, "hush-"));
}

#[test]
fn a_stored_prompt_has_private_permissions_and_is_deleted_after_its_job_succeeds() {
    let sandbox = Sandbox::with_rules(&build_script_rule(
        "UserPromptSubmit",
        "arm",
        "true",
        "debounce = '1h'\ncollect = '{{prompt}}'\nflush_on = 'Stop'",
    ));
    sandbox.write_rules("skip", build_rule("skip", "UserPromptSubmit", "skip", "when.regex.prompt = 'words'"));
    sandbox.write_rules("run", build_rule("run", "UserPromptSubmit", "run", "command = 'cat'\nsuccess = 'deny'"));
    fs::create_dir_all(sandbox.get_state_path("")).unwrap();
    sandbox.run_hook("UserPromptSubmit", json!({"prompt": "private words"}));
    wait_until("the payload to be stored", || has_text_in_state_directory(&sandbox, "private words"));
    for path in list_files(sandbox.get_state_path(""))
        .iter()
        .filter(|path| path.is_file())
        .flat_map(|path| [path.as_path(), path.parent().unwrap()])
    {
        assert!(!fs::metadata(path).is_ok_and(|file| file.permissions().mode() & 0o077 != 0), "{path:?}");
    }
    sandbox.send_event("Stop", "s1");
    sandbox.wait_for_records(1, "succeeded");
    sandbox.wait_for_idle();
    assert!(!has_text_in_state_directory(&sandbox, "private words"));
}

#[test]
fn file_mentions_in_session_text_are_escaped_for_an_agent_job() {
    let prompt = "see @~/a, x@.env, @\"b c\", \\@d and @ e";
    let escaped_prompt = "see \\@~/a, x\\@.env, \\@\"b c\", \\@d and @ e";
    let get_job_input = |keys: &str| {
        let sandbox = Sandbox::with_rules(&build_rule("r", "UserPromptSubmit", "spawn", &format!("dir = '~'\n{keys}")));
        for program in ["claude", "other"] {
            sandbox.write_stub(program, "{ printf %s \"$1\"; cat; } > given");
        }
        sandbox.write_file("t.jsonl", build_prompt_line(prompt));
        sandbox.run_fire_subcommand("UserPromptSubmit", json!({"prompt": prompt})).assert_success();
        sandbox.read_file("given")
    };
    assert_eq!(get_job_input("command = 'other'\nstdin = 'conversation'"), format!("User: {escaped_prompt}\n\n"));
    assert_eq!(
        get_job_input("command = ['claude', '@own {{prompt}}']\nstdin = 'none'"),
        format!("@own {escaped_prompt}")
    );
    assert_eq!(get_job_input("command = ['other', '{{prompt}}']\nstdin = 'none'"), prompt);
    let payload = get_job_input("command = 'env claude'");
    assert!(!payload.contains('@'), "{payload}");
    assert_eq!(serde_json::from_str::<Value>(&payload).unwrap()["prompt"], prompt);
}
