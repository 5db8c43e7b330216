//! Translates PowerShell to POSIX shell syntax and commands, so that one `deny` or `ask` rule applies to both
//! languages.

/// A cmdlet (a built-in PowerShell command) that has an equivalent POSIX program.
struct CmdletSpec {
    /// The name and the aliases, in lower case.
    names: &'static [&'static str],
    posix_program: &'static str,
    /// Switch parameters, each with the equivalent option of `posix_program`.
    switches: &'static [(&'static str, &'static str)],
    /// The parameters whose values are not paths.
    text_parameters: &'static [&'static str],
    /// The number of leading operands that are paths, or `usize::MAX` if all operands are.
    path_count: usize,
}

const CMDLETS: &[CmdletSpec] = &[
    CmdletSpec {
        names: &["remove-item", "ri", "rm", "rmdir", "rd", "del", "erase"],
        posix_program: "rm",
        switches: &[("-recurse", "-r"), ("-force", "-f")],
        text_parameters: &["-exclude", "-erroraction"],
        path_count: usize::MAX,
    },
    CmdletSpec {
        names: &["get-content", "gc", "cat", "type"],
        posix_program: "cat",
        switches: &[],
        text_parameters: &["-totalcount", "-head", "-tail", "-encoding", "-delimiter", "-exclude", "-erroraction"],
        path_count: usize::MAX,
    },
    CmdletSpec {
        names: &["set-content", "sc", "add-content", "ac", "clear-content", "clc", "out-file"],
        posix_program: "tee",
        switches: &[],
        text_parameters: &["-value", "-inputobject", "-encoding", "-exclude", "-erroraction"],
        path_count: 1,
    },
    CmdletSpec {
        names: &["get-childitem", "gci", "ls", "dir", "test-path"],
        posix_program: "ls",
        switches: &[],
        text_parameters: &[],
        path_count: usize::MAX,
    },
    CmdletSpec {
        names: &["set-location", "sl", "cd", "chdir", "push-location"],
        posix_program: "cd",
        switches: &[],
        text_parameters: &["-erroraction"],
        path_count: 1,
    },
];

/// Returns `script` with the path separators, the variables and the line continuations of a POSIX shell. A redirection
/// starts a new token list, so that its target is not treated as an operand.
pub fn normalize_script(script: &str) -> String {
    let mut normalized_script = script.replace("`\r\n", " ").replace("`\n", " ").replace('\\', "/").replace('>', ";");
    for (variable, replacement) in [("$env:userprofile", "$HOME"), ("$home", "$HOME"), ("$pwd", "$PWD"), ("$env:", "$")]
    {
        let lowercase_script = normalized_script.to_ascii_lowercase();
        let mut replaced_script = String::new();
        let mut copied_length = 0;
        for (offset, _) in lowercase_script.match_indices(variable) {
            replaced_script.extend([&normalized_script[copied_length..offset], replacement]);
            copied_length = offset + variable.len();
        }
        normalized_script = replaced_script + &normalized_script[copied_length..];
    }
    normalized_script.replace(['{', '}'], ";")
}

/// Returns the equivalent POSIX command if the first of `tokens` is a cmdlet that has a spec.
pub fn translate_cmdlet<'a>(tokens: &[&'a str]) -> Option<Vec<&'a str>> {
    let spec = CMDLETS.iter().find(|spec| spec.names.iter().any(|name| name.eq_ignore_ascii_case(tokens[0])))?;
    let (mut command, mut paths) = (vec![spec.posix_program], Vec::new());
    let mut remaining_tokens = tokens[1..].iter().copied();
    while let Some(token) = remaining_tokens.next() {
        if !token.starts_with('-') {
            paths.push(token);
            continue;
        }
        // A parameter may be abbreviated, and may have its value after a colon.
        let (name, value) = token.split_once(':').map_or((token, None), |(name, value)| (name, Some(value)));
        let name = name.to_ascii_lowercase();
        if let Some((_, option)) = spec.switches.iter().find(|(switch, _)| switch.starts_with(&name)) {
            command.push(option);
        } else if spec.text_parameters.iter().any(|parameter| parameter.starts_with(&name)) {
            value.or_else(|| remaining_tokens.next());
        } else if ["-path", "-literalpath", "-filepath"].iter().any(|parameter| parameter.starts_with(&name)) {
            paths.splice(..0, value.or_else(|| remaining_tokens.next()));
        }
    }
    command.push("--");
    command.extend(paths.into_iter().take(spec.path_count).flat_map(|list| list.split(',')));
    Some(command)
}
