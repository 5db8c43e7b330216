//! Measures the arity of an option from the error messages of the program's parser.

use regex::regex;

use crate::runner::Runner;

/// The default sentinel: an option that no program has, so that a parser rejects it unless it is consumed as a value.
pub const SENTINEL: &str = "--zzsentinel";

/// What an implementation does with the arguments after an option.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Measurement {
    /// The option consumes this many of the following arguments.
    Consumes(usize),
    /// The following argument is neither rejected nor used as a value, as after `--version`.
    EndsParsing,
    /// The option is rejected unless it is written as `--name=VALUE`.
    RequiresAttachedValue,
    /// The implementation does not have the option.
    Rejected,
}

/// Measures options by whether the parser still rejects an unknown option that follows them.
pub struct SentinelProbe<'a> {
    runner: &'a Runner<'a>,
    sentinel: &'static str,
    /// The output for the sentinel alone.
    baseline_output: String,
    /// The line of `baseline_output` that rejects the sentinel: an error, a usage line, or the echo of `git rev-parse`.
    rejection_line: String,
}

impl<'a> SentinelProbe<'a> {
    pub fn new(runner: &'a Runner<'a>, sentinel: &'static str) -> Result<Self, String> {
        let baseline_output = runner.run_command(&[sentinel])?;
        let rejection_line = baseline_output
            .lines()
            .find(|line| is_unknown_option_error(line))
            .or_else(|| baseline_output.lines().find(|line| *line == sentinel || regex!(r"(?i)^usage:").is_match(line)))
            .ok_or_else(|| format!("{sentinel} is not rejected: {baseline_output:.300}"))?
            .to_string();
        Ok(Self { runner, sentinel, baseline_output, rejection_line })
    }

    /// Measures the arity of `option`. `expects_value` is true if the spec gives `option` a required value. It disables
    /// the fast path for flags, which is incorrect if the option parses its value as options, as `env -S` does.
    pub fn measure_option(&self, option: &str, expects_value: bool) -> Result<Measurement, String> {
        let sentinel_output = self.run_with_sentinels(option, 1)?;
        let sentinel_name = self.sentinel.trim_start_matches('-');
        // Fast path: if the output equals the baseline, the parser rejected the sentinel, so `option` consumed no
        // argument.
        if !expects_value && self.rejection_line.contains(sentinel_name) && sentinel_output == self.baseline_output {
            return Ok(Measurement::Consumes(0));
        }
        let output = self.run_with_sentinels(option, 0)?;
        if is_missing_value_error(&output) {
            // A parser that refuses a value with a leading `-` reports the error for any number of sentinels.
            let needs_second_value =
                sentinel_output == output && !is_missing_value_error(&self.run_with_sentinels(option, 2)?);
            return Ok(Measurement::Consumes(1 + usize::from(needs_second_value)));
        }
        let rejects_sentinel = self.is_rejection(&sentinel_output, self.sentinel);
        if is_unknown_option_error(&output) || rejects_sentinel && self.is_rejection(&output, option) {
            return self.measure_rejected_option(option);
        }
        if rejects_sentinel {
            return Ok(Measurement::Consumes(0));
        }
        // The option may be valid without a value as the last argument, as `git branch --contains` is.
        let consumes_sentinel = sentinel_output.contains(sentinel_name)
            || self.is_rejection(&self.run_with_sentinels(option, 2)?, self.sentinel);
        Ok(if consumes_sentinel { Measurement::Consumes(1) } else { Measurement::EndsParsing })
    }

    /// Measures an `option` that the parser rejects when it has no value, by retrying it as `OPTION=1`.
    fn measure_rejected_option(&self, option: &str) -> Result<Measurement, String> {
        let argument = format!("{option}=1");
        let is_accepted =
            option.starts_with("--") && !self.is_rejection(&self.runner.run_command(&[&argument])?, &argument);
        Ok(if is_accepted { Measurement::RequiresAttachedValue } else { Measurement::Rejected })
    }

    fn run_with_sentinels(&self, option: &str, sentinel_count: usize) -> Result<String, String> {
        self.runner.run_command(&[option, self.sentinel, self.sentinel][..=sentinel_count])
    }

    /// Returns true if `output` has a recognized error for an unknown option, or has `rejection_line` with `argument`
    /// in place of the sentinel.
    fn is_rejection(&self, output: &str, argument: &str) -> bool {
        let expected_line = self.rejection_line.replace(self.sentinel, argument);
        is_unknown_option_error(output) || output.lines().any(|line| line == expected_line)
    }
}

/// Returns true if the parser reports that `option` takes exactly one value. This check runs the program once, whereas
/// the sentinel and attached-value probes need at least two runs for such an option.
pub fn requires_single_value(runner: &Runner, option: &str) -> Result<bool, String> {
    let pattern = regex!(r"flag needs an argument|requires an argument|expected one argument|^Value for .* required");
    Ok(iter_leading_lines(&runner.run_command(&[option])?).any(|line| pattern.is_match(line)))
}

/// Measures an option by whether the parser rejects `OPTION=VALUE`.
///
/// The parsers clap and argparse never consume an argument that starts with `-`, so a sentinel does not reveal the
/// arity. They also accept an optional value in the next argument without any message, and only `help_text` shows those
/// options.
pub fn measure_with_attached_value(runner: &Runner, option: &str, help_text: &str) -> Result<Measurement, String> {
    let attached_output = runner.run_command(&[&format!("{option}=zzvalue"), SENTINEL])?;
    let unexpected_value =
        regex!(r"no more were expected|unexpected argument '-='|ignored explicit argument|invalid boolean value");
    if unexpected_value.is_match(&attached_output) {
        return Ok(Measurement::Consumes(0));
    }
    let output = runner.run_command(&[option])?;
    if is_missing_value_error(&output) {
        let needs_second_value = regex!(r"2 values required|expected 2 arguments").is_match(&attached_output);
        return Ok(Measurement::Consumes(1 + usize::from(needs_second_value)));
    }
    if is_unknown_option_error(&output) {
        return Ok(Measurement::Rejected);
    }
    Ok(find_documented_arity(help_text, option))
}

/// Returns the arity of `option` in a help text with lines such as `  -p, --package [<SPEC>]  Description`.
pub fn find_documented_arity(help_text: &str, option: &str) -> Measurement {
    for captures in regex!(r"(?m)^\s*(-\S+(?: \S+)*)").captures_iter(help_text) {
        let words: Vec<_> = captures[1].split(' ').collect();
        if words.iter().any(|word| word.split([',', '[', '=', '.']).next() == Some(option)) {
            let has_separate_value = words.iter().any(|word| regex!(r"^[<\[]|\w=<").is_match(word));
            return Measurement::Consumes(usize::from(has_separate_value));
        }
    }
    Measurement::Rejected
}

/// Returns the first three lines of `output` that are neither empty nor indented, so that a help text which mentions an
/// error does not match as an error message.
fn iter_leading_lines(output: &str) -> impl Iterator<Item = &str> {
    output.lines().filter(|line| !line.starts_with([' ', '\t']) && !line.is_empty()).take(3)
}

fn is_missing_value_error(output: &str) -> bool {
    let pattern = regex!(
        r"(?ix)
        (requires|needs|expects|expected|takes)\ (an?|one|two|at\ least\ one|\d)\ (\w+\ )?(argument|value|parameter)
        | requires\ parameter | (argument|value|string)\ (is\ )?(expected|required) | missing\ (\S+\ )?argument
        | needs\ argument | missing\ \S+\ option\ value | Not\ enough\ arguments\ to\ option
        | ^Value\ for\ .*\ required | values\ required"
    );
    iter_leading_lines(output).any(|line| pattern.is_match(line))
}

fn is_unknown_option_error(output: &str) -> bool {
    let pattern = regex!(
        r"(?ix)
        (unknown|unrecogni[sz]ed|invalid|illegal|bad|unsupported|no\ such|not\ an)
          \ (\w+\ ){0,2}(option|flag|switch|predicate)
        | (unknown|unrecognized|unexpected)\ argument | is\ unknown | provided\ but\ not\ defined
        | Invalid\ argument\ `-[^']*'\. | There\ is\ no\ .*\ option | option\ .*\ does\ not\ exist | is\ ambiguous"
    );
    iter_leading_lines(output).any(|line| pattern.is_match(line))
}
