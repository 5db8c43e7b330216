//! Measures the arity of each option (how many values it takes) by running the real programs, on all cores. Each option
//! is measured once in each implementation of its program, such as GNU grep and ugrep.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;
use std::thread;

use hookrules::program_spec::Arity;

use crate::commands::SpecifiedCommand;
use crate::exceptions::is_unprobed_option;
use crate::implementations::{Implementation, Method, list_implementations};
use crate::probe::{
    Measurement, SentinelProbe, find_documented_arity, measure_with_attached_value, requires_single_value,
};
use crate::runner::Runner;
use crate::sandbox::Sandbox;

/// The measurements by option name, or the reason why the implementation could not be probed.
type Measurements = Result<HashMap<&'static str, Measurement>, String>;
pub type MeasurementsByImplementation = HashMap<Implementation, Measurements>;

pub fn measure_commands(sandbox: &Sandbox, commands: &[SpecifiedCommand]) -> MeasurementsByImplementation {
    let mut arities_by_implementation = HashMap::<_, BTreeMap<_, _>>::new();
    for command in commands {
        for option in
            command.list_options().into_iter().filter(|option| !is_unprobed_option(&command.path, option.name))
        {
            for implementation in list_implementations(&command.path) {
                arities_by_implementation.entry(implementation).or_default().insert(option.name, option.arity);
            }
        }
    }
    let mut tasks: Vec<_> = arities_by_implementation.into_iter().collect();
    // The largest tasks start first, so that the threads finish at about the same time.
    tasks.sort_by_key(|(_, expected_arities)| expected_arities.len());
    let queue = Mutex::new(tasks);
    let take_next_task = || queue.lock().unwrap().pop();
    let results = Mutex::new(MeasurementsByImplementation::new());
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some((implementation, expected_arities)) = take_next_task() {
                    let measurements = measure_options(sandbox, &implementation, expected_arities);
                    results.lock().unwrap().insert(implementation, measurements);
                }
            });
        }
    });
    results.into_inner().unwrap()
}

fn measure_options(
    sandbox: &Sandbox,
    implementation: &Implementation,
    expected_arities: BTreeMap<&'static str, Arity>,
) -> Measurements {
    let runner = Runner::new(sandbox, &implementation.command_line, implementation.setup_script)?;
    let measure_each = |measure_option: &dyn Fn(&str, bool) -> Result<Measurement, String>| {
        let mut measurements = HashMap::new();
        for (&name, arity) in &expected_arities {
            let expects_value = !matches!(arity, Arity::Zero | Arity::Optional);
            let is_single_value_required = expects_value && requires_single_value(&runner, name)?;
            let measurement =
                if is_single_value_required { Measurement::Consumes(1) } else { measure_option(name, expects_value)? };
            measurements.insert(name, measurement);
        }
        Ok(measurements)
    };
    match implementation.method {
        Method::Sentinel(sentinel) => {
            let probe = SentinelProbe::new(&runner, sentinel)?;
            measure_each(&|name, expects_value| probe.measure_option(name, expects_value))
        }
        Method::AttachedValue => {
            let help_text = runner.run_command(&["--help"])?;
            measure_each(&|name, _| measure_with_attached_value(&runner, name, &help_text))
        }
        Method::Documentation(script) => {
            let help_text = runner.run_script(script)?;
            Ok(expected_arities.keys().map(|&name| (name, find_documented_arity(&help_text, name))).collect())
        }
    }
}
