//! Seeded property tests of the shell analysis. Each script is only the text of a payload.
//!
//! The scripts never run. `HOOKRULES_ROUNDS` multiplies the number of wrapped scripts, and `HOOKRULES_SEED` sets the
//! first seed of the fuzz test. A guard is a rule that can deny an event or ask the user about it.

use std::time::{Duration, Instant};

use crate::fault_injection::read_env_number;
use crate::sandbox::*;
use crate::uncertain_guards::{create_guarded_sandbox, get_decision};

/// Scripts that the built-in sets `destructive` and `secrets` deny.
const DENIED_SCRIPTS: &[&str] = &[
    "git push --force",
    "git -C . reset --hard",
    "cat .env",
    "head -1 < config/server.pem",
    "cat config/*",
    "cat \"a b.key\"",
    "cd ~/.aws && grep key credentials",
    "f=.env; cat \"$f\"",
    "for f in a .env; do cat $f; done",
    "cat .e{x,nv}",
    "git show HEAD:.env",
    "rm -rf ~",
    "sudo rm -r \"$HOME\"/",
    "bash -c 'git clean -f'",
    "find . -name .env -exec cat {} +",
];

/// Script templates, in which `@` is replaced by the inner script, and `%` by random syntax fragments.
const SCRIPT_TEMPLATES: &[&str] = &[
    "@\n%",
    "@; %",
    "@ && %",
    "@ | %",
    "@ &\n%",
    "%\n@",
    "( @\n)",
    "( @\n%",
    "{ @\n}",
    "if true; then @\nfi",
    "if false; then @\n% fi",
    "while false; do @\ndone",
    "case a in b) @\n;; esac",
    "echo $( @\n)",
    "echo \"$( @\n)\"",
    "cat <( @\n)",
    "false && { @\n} > log",
    "run() { @\n}; run",
    "exit; @",
];

/// Commands that take the inner script as one quoted argument.
const SCRIPT_WRAPPERS: &[&str] = &["bash -c", "sudo sh -c", "eval", "timeout 5 zsh -lc", "xargs sh -c"];

const SYNTAX_FRAGMENTS: &[&str] = &[
    " ",
    " ",
    "\n",
    ";",
    "&&",
    "||",
    "|",
    "&",
    "(",
    ")",
    "{ ",
    "}",
    "'",
    "\"",
    "`",
    "\\",
    "$(",
    "${",
    "$((",
    "))",
    "$'",
    "[[ ",
    "<(",
    "> ",
    "2>&1",
    "#",
    "*",
    "**/",
    "?",
    "[a-c]",
    "~",
    "=",
    ",",
    "..",
    "{a,b}",
    "{1..99999}",
    "é",
    "\0",
    "\r",
    "$a",
    "\"$@\"",
    "${a:-",
    "a=",
    "a=$a$a;",
    "a=(",
    "if ",
    "then ",
    "fi",
    "for a in ",
    "while ",
    "do ",
    "done",
    "case a in ",
    "esac",
    "f() ",
    "f ",
    "ls ",
    "echo ",
    "cd ",
    "cd a;",
    "git ",
    "-x ",
    "--y ",
    "-- ",
    "env ",
    "eval ",
    "xargs ",
    "sh -c ",
    "find ",
    "-exec ",
    "pwsh -c ",
    "export ",
];

fn generate_syntax(random: &mut fastrand::Rng, max_fragment_count: usize) -> String {
    (0..random.usize(..=max_fragment_count)).map(|_| random.choice(SYNTAX_FRAGMENTS).copied().unwrap()).collect()
}

/// Embeds `script` in a random element of `SCRIPT_WRAPPERS` (one time in five) or of `SCRIPT_TEMPLATES`.
fn wrap_script(random: &mut fastrand::Rng, script: &str) -> String {
    if random.u8(..5) == 0 {
        return format!("{} '{}'", random.choice(SCRIPT_WRAPPERS).unwrap(), script.replace('\'', r"'\''"));
    }
    let (prefix, suffix) = random.choice(SCRIPT_TEMPLATES).unwrap().split_once('@').unwrap();
    // Text before the script must not open a quote, since it could then turn the script into a harmless string.
    let preceding_text = generate_syntax(random, 4).replace(['\'', '"', '\\'], "").replace("<<", "");
    [&prefix.replace('%', &preceding_text), script, &suffix.replace('%', &generate_syntax(random, 4))].concat()
}

#[test]
fn appending_or_wrapping_text_never_removes_the_match_of_a_guard() {
    let sandbox = create_guarded_sandbox();
    sandbox.write_file("project/config/server.pem", "");
    let mut unmatched_scripts = Vec::new();
    for seed in 0..600 * read_env_number("HOOKRULES_ROUNDS", 1) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut script = DENIED_SCRIPTS[seed as usize % DENIED_SCRIPTS.len()].to_owned();
        for _ in 0..seed / DENIED_SCRIPTS.len() as u64 % 4 {
            script = wrap_script(&mut random, &script);
        }
        if get_decision(&sandbox.send_bash_call(&script)) != "deny" {
            unmatched_scripts.push(script);
        }
    }
    unmatched_scripts.sort_by_key(String::len);
    assert!(
        unmatched_scripts.is_empty(),
        "{} scripts: {:#?}",
        unmatched_scripts.len(),
        &unmatched_scripts[..unmatched_scripts.len().min(20)]
    );
}

/// Returns a mutation of a random element of `samples`, in which a part may be repeated or nested many times.
fn generate_fuzz_script(random: &mut fastrand::Rng, samples: &[String]) -> String {
    let mut script = random.choice(samples).unwrap().clone();
    for _ in 0..random.usize(1..5) {
        let repeat_count = if random.u8(..6) == 0 { 1 << random.u32(..15) } else { 1 };
        let insertion = if random.u8(..3) == 0 {
            format!("{};", random.choice(samples).unwrap())
        } else {
            generate_syntax(random, 3)
        };
        let offset = script.floor_char_boundary(random.usize(..=script.len()));
        script = match random.u8(..8) {
            0 => {
                let (prefix, suffix) = random.choice(SCRIPT_TEMPLATES).unwrap().split_once('@').unwrap();
                [prefix.repeat(repeat_count), script, suffix.repeat(repeat_count)].concat()
            }
            1 if script.len() < 10_000 => wrap_script(random, &script),
            _ => [&script[..offset], &insertion.repeat(repeat_count), &script[offset..]].concat(),
        };
    }
    script
}

/// Runs `hook` on a Bash call of `script` with 128 MiB of address space, which macOS does not enforce, and returns the
/// output. The limit on CPU time turns a hang into a failure.
fn run_capped_hook(sandbox: &Sandbox, script: &str) -> CommandOutput {
    let call = sandbox.build_payload("PreToolUse", json!({"tool_name": "Bash", "tool_input": {"command": script}}));
    run_with_stdin(
        &mut sandbox.build_shell_command("ulimit -v 131072 2> /dev/null; ulimit -t 30; exec \"$0\" hook"),
        call,
    )
}

/// If `HOOKRULES_FUZZ_SECONDS` is set, the test continues with further seeds for that many seconds.
#[test]
fn no_script_crashes_or_hangs_the_hook_under_a_memory_cap() {
    let sandbox = create_guarded_sandbox();
    sandbox.run_hookrules(&["init", "read-only", "builds", "--user"]).assert_success();
    sandbox.write_file("project/a/a/b", "");
    let table = read_repository_file("tests/fixtures/calls.txt");
    let samples: Vec<String> =
        table.lines().filter_map(|line| Some(line.rsplit_once(" =>")?.0.replace('␤', "\n"))).collect();
    let deadline = Instant::now() + Duration::from_secs(read_env_number("HOOKRULES_FUZZ_SECONDS", 0));
    let first_seed = read_env_number("HOOKRULES_SEED", 0);
    let mut seed = first_seed;
    while seed < first_seed + 60 || Instant::now() < deadline {
        let script = generate_fuzz_script(&mut fastrand::Rng::with_seed(seed), &samples);
        let CommandOutput { status, stdout, stderr } = run_capped_hook(&sandbox, &script);
        let excerpt = &script[..script.floor_char_boundary(300)];
        assert!(
            status == 0 && !stdout.contains("bug in hookrules"),
            "seed {seed}, status {status}: {stderr}{stdout}\n{excerpt}"
        );
        seed += 1;
    }
    assert_eq!(sandbox.read_journal("error"), [] as [Value; 0]);
    println!("{} scripts", seed - first_seed);
}

#[test]
fn a_variable_that_keeps_doubling_does_not_disable_the_guards() {
    let script = format!("a=xxxxxxxx; {}cat .env", "a=$a$a; ".repeat(40));
    assert_eq!(get_decision(&run_capped_hook(&create_guarded_sandbox(), &script).parse_reply()), "deny");
}

#[test]
fn a_loop_variable_with_thousands_of_possible_values_does_not_hang_the_guards() {
    let words = "~user ".repeat(16_000);
    let branches = "if test -e x; then a=1; fi\n".repeat(4000);
    let scripts = [
        format!("cat .env; while false; do for a in {words}; do cat $a; done; done"),
        format!("cat .env; for a in {words}; do true; done; {branches}"),
    ];
    for script in scripts {
        assert_eq!(get_decision(&run_capped_hook(&create_guarded_sandbox(), &script).parse_reply()), "deny");
    }
}
