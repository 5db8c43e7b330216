//! Time to count and render a large transcript, compared with jq.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::harness::TranscriptContent::{CapturedRows, MostlyToolResults};
use crate::harness::{self, Harness, Stdin, compute_percentile, measure_median_ms};

const JQ_COUNT_PROMPTS: &str = r#"reduce (inputs | select(.type == "user" and (.isMeta or .isCompactSummary or .isSidechain | not))
    | select(.origin.kind == "human" or .promptSource == "sdk")) as $row (0; . + 1)"#;
const JQ_RENDER_TEXT: &str = r#"select(.type == "user" or .type == "assistant") | .type as $who | .message.content
    | if type == "string" then "\($who): \(.)" else .[] | "\($who): \(.text // (.input // .content | tostring | .[:300]))" end"#;

pub fn time_transcripts(harness: &Harness) {
    println!(
        "| 200 MB transcript | task | hookrules, ms | jq, ms | times faster | peak MB |\n|---|---|--:|--:|--:|--:|"
    );
    for (kind, content) in [("captured rows", CapturedRows), ("mostly tool results", MostlyToolResults)] {
        let path = harness.write_file("200.jsonl", harness::generate_transcript(200_000_000, content));
        let time_jq = |arguments: &[&str]| {
            let mut stdout = Vec::new();
            let elapsed_ms = measure_median_ms(1, || {
                stdout = harness
                    .create_home("")
                    .build_command(Path::new("jq"))
                    .args(arguments)
                    .arg(&path)
                    .output()
                    .unwrap()
                    .stdout
            });
            (elapsed_ms, String::from_utf8(stdout).unwrap())
        };
        let (jq_count_ms, prompt_count) = time_jq(&["-n", JQ_COUNT_PROMPTS]);
        let home = harness.create_home(&format!(
            "[[rule]]\nname = 'n'\non = 'Stop'\nwhen.prompts = {prompt_count}\naction = 'warn'\nmessage = 'agrees'"
        ));
        let payload =
            harness.write_file("stop.json", home.build_payload("Stop.plain", json!({"transcript_path": path})));
        let time_count = |is_cold_cache: bool| {
            is_cold_cache.then(|| fs::remove_dir_all(home.get_state_path("cache")));
            let (elapsed_ms, stdout) = harness::time_command(home.build_hook_command(), &Stdin::File(payload.clone()));
            assert!(stdout.contains("agrees"), "the count differs from jq's");
            elapsed_ms
        };
        let [cold_ms, cached_ms] = [true, false]
            .map(|is_cold_cache| compute_percentile((0..5).map(|_| time_count(is_cold_cache)).collect(), 0.5));
        fs::remove_dir_all(home.get_state_path("cache")).unwrap();
        let peak_megabytes = harness.measure_peak_megabytes(&home, &["hook"], &payload);
        println!(
            "| {kind} | count prompts | {cold_ms:.0} | {jq_count_ms:.0} | {:.0} | {peak_megabytes:.1} |",
            jq_count_ms / cold_ms
        );
        println!("| {kind} | count prompts on the next turn | {cached_ms:.2} | | | |");

        let (render_ms, (jq_render_ms, _)) =
            (measure_median_ms(5, || render_and_check_count(&path, &prompt_count)), time_jq(&["-r", JQ_RENDER_TEXT]));
        println!(
            "| {kind} | render the transcript | {render_ms:.0} | {jq_render_ms:.0} | {:.0} | |",
            jq_render_ms / render_ms
        );
    }
}

fn render_and_check_count(path: &Path, prompt_count: &str) {
    assert_eq!(hookrules::render_entire_transcript(path.to_str().unwrap()).unwrap().to_string(), prompt_count.trim());
}

/// Replays 200 and then 2,000 sessions of equal size, to show that the cost is linear in the session count.
pub fn time_history_replay(harness: &Harness) {
    println!("| history | events | hookrules, ms | jq, ms | times faster | peak MB |\n|---|--:|--:|--:|--:|--:|");
    let home = harness.create_home("");
    for name in ["wiki", "recipes/destructive", "recipes/secrets"] {
        let rule_file_path =
            home.get_state_path("../../../.config/hookrules/rules").join(format!("{}.toml", name.replace('/', "-")));
        fs::create_dir_all(rule_file_path.parent().unwrap()).unwrap();
        fs::copy(format!("{}/rules/{name}.toml", harness::ROOT), rule_file_path).unwrap();
    }
    let directory = home.get_state_path("../../../.claude/projects/bench");
    fs::create_dir_all(&directory).unwrap();
    let unit = harness::build_transcript_unit(CapturedRows);
    let mut paths = Vec::new();
    for file_count in [200, 2000] {
        for number in paths.len()..file_count {
            paths.push(directory.join(format!("{number}.jsonl")));
            let session_text = harness::renumber_rows(&unit, number)
                .replace("\"sessionId\":\"", &format!("\"sessionId\":\"{number}-"));
            let day = (jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * (1 + number as i64 % 28)))
                .strftime("\"timestamp\":\"%F")
                .to_string();
            fs::write(&paths[number], session_text.replace("\"timestamp\":\"2027-01-02", &day)).unwrap();
        }
        let arguments = ["replay", "--history", "--all", "--json"];
        let mut stdout = String::new();
        let elapsed_ms = measure_median_ms(3, || stdout = home.run_hookrules(&arguments));
        let summary: serde_json::Value = serde_json::from_str(&stdout).unwrap();
        assert_eq!(summary["sessions"], file_count);
        let jq_ms = measure_median_ms(1, || {
            assert!(home.build_command(Path::new("jq")).arg("empty").args(&paths).status().unwrap().success())
        });
        let peak_megabytes = harness.measure_peak_megabytes(&home, &arguments, &paths[0]);
        let megabytes = unit.len() * file_count / 1_000_000;
        println!(
            "| {megabytes} MB in {file_count} files | {} | {elapsed_ms:.0} | {jq_ms:.0} | {:.0} | {peak_megabytes:.1} |",
            summary["events"],
            jq_ms / elapsed_ms
        );
    }
}
