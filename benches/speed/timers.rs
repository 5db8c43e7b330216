//! The firing latency of 1,000 timers, and the worker's memory and CPU use while they are pending.

use std::collections::BTreeMap;
use std::process::Command;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::harness::{self, Harness, Stdin, compute_percentile};

const TIMER_COUNT: usize = 1000;
const RULES: &str = r#"
[[rule]]
name = "timer"
on = "Stop"
action = "arm"
debounce = "30s"
lock = "{{session_id}}"
command = ["perl", "-MTime::HiRes=time", "-e", "print time * 1000"]
"#;

pub fn measure_timers(harness: &Harness) {
    let home = harness.create_home(RULES);
    for session in 0..TIMER_COUNT {
        harness::time_command(
            home.build_hook_command(),
            &Stdin::Socket(home.build_payload("Stop.plain", json!({"session_id": session.to_string()}))),
        );
        std::thread::sleep(Duration::from_millis(15));
    }
    let status: Value = serde_json::from_str(&home.run_hookrules(&["status", "--json"])).unwrap();
    let get_due_ms = |row: &Value| row["at"].as_str().unwrap().parse::<Timestamp>().unwrap().as_millisecond() as f64;
    let due_times: BTreeMap<&str, f64> =
        status["timers"].as_array().unwrap().iter().map(|row| (row["id"].as_str().unwrap(), get_due_ms(row))).collect();
    assert_eq!(due_times.len(), TIMER_COUNT);

    std::thread::sleep(Duration::from_secs(2));
    let (pid, kilobytes) = find_worker(home.path.to_str().unwrap());
    let cpu_before_ms = read_cpu_ms(&pid);
    std::thread::sleep(Duration::from_secs(10));
    let cpu_time =
        read_cpu_ms(&pid).zip(cpu_before_ms).map_or("an unmeasured time".into(), |(cpu_after_ms, cpu_before_ms)| {
            format!("{:.1} ms", cpu_after_ms - cpu_before_ms)
        });
    println!(
        "With {TIMER_COUNT} timers armed the worker uses {:.1} MB of memory, and {cpu_time} of CPU in 10 s.",
        kilobytes * 1024.0 / 1e6
    );

    home.wait_for_idle();
    let read_start_ms = |id: &str| {
        std::fs::read_to_string(home.get_state_path(&format!("output/{id}.log"))).unwrap().parse::<f64>().unwrap()
    };
    let delays_ms: Vec<f64> = due_times.iter().map(|(id, due_ms)| read_start_ms(id) - due_ms).collect();
    let [median, p99, maximum] = [0.5, 0.99, 1.0].map(|fraction| compute_percentile(delays_ms.clone(), fraction));
    println!(
        "From due time to the job's own clock reading: median {median:.1} ms, p99 {p99:.1} ms, maximum {maximum:.1} ms."
    );
}

/// Returns the process ID and the resident kilobytes of the worker for the directory `home`.
fn find_worker(home: &str) -> (String, f64) {
    let listing =
        String::from_utf8(Command::new("ps").args(["-axww", "-o", "pid=,rss=,args="]).output().unwrap().stdout)
            .unwrap();
    let mut fields = listing.lines().find(|line| line.contains(&format!("worker {home}"))).unwrap().split_whitespace();
    (fields.next().unwrap().into(), fields.next().unwrap().parse().unwrap())
}

/// Returns the CPU time of process `pid` in milliseconds. Only Linux reports it at this resolution.
fn read_cpu_ms(pid: &str) -> Option<f64> {
    Some(std::fs::read_to_string(format!("/proc/{pid}/schedstat")).ok()?.split(' ').next()?.parse::<f64>().ok()? / 1e6)
}
