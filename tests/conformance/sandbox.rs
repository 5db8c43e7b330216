//! Isolates the probes (the runs of real programs that measure the arity of options) from the machine.
//!
//! A test that runs programs starts itself again under bubblewrap, in new namespaces and without capabilities.
//! It has no network, and sees no other process and no daemon's socket. Only an empty `/tmp` is writable.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, thread};

/// Names the directory that was passed to scripts/install-conformance-programs.
const PROGRAMS_VARIABLE: &str = "HOOKRULES_CONFORMANCE_PROGRAMS";
/// Restricts the check to the command paths that match this regular expression.
pub const FILTER_VARIABLE: &str = "HOOKRULES_CONFORMANCE_FILTER";
/// Set only inside the sandbox, so that the restarted test runs its body instead of starting another sandbox.
const SANDBOX_VARIABLE: &str = "HOOKRULES_CONFORMANCE_SANDBOX";
/// The path of this test binary in the sandbox.
const TEST_BINARY: &str = "/conformance";

/// Proves that the current process runs in the sandbox.
pub struct Sandbox {
    pub programs_directory: PathBuf,
}

/// Runs the current test again in the sandbox, and calls `test_body` there.
pub fn run_in_sandbox(test_body: impl FnOnce(&Sandbox)) {
    let programs_directory = env::var_os(PROGRAMS_VARIABLE)
        .and_then(|directory| Path::new(&directory).canonicalize().ok())
        .unwrap_or_else(|| panic!("set {PROGRAMS_VARIABLE} to the DIRECTORY of scripts/install-conformance-programs"));
    if env::var_os(SANDBOX_VARIABLE).is_some() {
        return test_body(&Sandbox { programs_directory });
    }
    let test_name = thread::current().name().expect("libtest names the thread after the test").to_string();
    let output = build_bubblewrap_command(&programs_directory)
        .args([TEST_BINARY, "--exact", &test_name, "--ignored", "--nocapture"])
        .stdin(Stdio::null())
        .output()
        .expect("cannot start bwrap");
    let stdout = String::from_utf8_lossy(&output.stdout);
    eprint!("{}", String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success() && stdout.contains(" 1 passed;"), "{test_name} failed in the sandbox:\n{stdout}");
}

fn build_bubblewrap_command(programs_directory: &Path) -> Command {
    let rust_sysroot = get_rust_sysroot();
    let mut command = Command::new("bwrap");
    command.args(["--unshare-all", "--unshare-user", "--cap-drop", "ALL"]);
    command.args(["--die-with-parent", "--new-session", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"]);
    for directory in ["/usr", "/etc", "/bin", "/sbin", "/lib", "/lib64"] {
        command.args(["--ro-bind-try", directory, directory]);
    }
    for directory in [programs_directory, &rust_sysroot] {
        command.arg("--ro-bind").args([directory, directory]);
    }
    command.arg("--ro-bind").arg(env::current_exe().unwrap()).arg(TEST_BINARY);
    command.args(["--remount-ro", "/", "--chdir", "/tmp"]);

    let installed_directories =
        ["npm/node_modules/.bin", "python/bin", "conda/bin"].map(|path| programs_directory.join(path));
    let system_directories = ["/usr/local/bin", "/usr/bin", "/usr/sbin"].map(PathBuf::from);
    let search_path =
        env::join_paths(installed_directories.into_iter().chain([rust_sysroot.join("bin")]).chain(system_directories))
            .unwrap();
    command.args(["--clearenv", "--setenv", SANDBOX_VARIABLE, "1", "--setenv", "PATH"]).arg(search_path);
    command.args(["--setenv", PROGRAMS_VARIABLE]).arg(programs_directory);
    if let Some(filter) = env::var_os(FILTER_VARIABLE) {
        command.args(["--setenv", FILTER_VARIABLE]).arg(filter);
    }
    command
}

fn get_rust_sysroot() -> PathBuf {
    let output = Command::new("rustc").args(["--print", "sysroot"]).output().expect("cannot start rustc");
    PathBuf::from(String::from_utf8(output.stdout).unwrap().trim_end())
}
