//! CPU time, and the time that a script is ready to run but has no CPU.

use serde_json::Value;

use super::rig::{HOST, SAMPLING, notes};
use crate::project::{Project, figure, row, run};

#[test]
fn the_cpu_time_is_what_the_scripts_clock_shows_at_any_rate() {
    let project = Project::with_script(
        "local start = os.clock() spin(0.3) native.sleep(1500) spin(0.2) print(start, os.clock())",
    );
    for runner in [SAMPLING, "$0 lua --quiet --hz 0"] {
        let printed = run(&mut project.under(runner, ""), "").stdout;
        let clock: Vec<f64> = printed.split_whitespace().map(|it| it.parse().unwrap()).collect();
        let report = project.report();
        let seconds = report["cpu_seconds"].as_f64().unwrap();
        println!("{runner}: {seconds} s, and {clock:?} by the clock");
        assert!(seconds > clock[1] - clock[0] - 0.02 && seconds < clock[1] + 0.02);
        assert_eq!(report["processes"][0]["cpu_seconds"], seconds);
    }
    let report = project.report();
    assert!(report["samples"]["missed"] == 0 && !notes(&report, "missed"), "{report}");
}

#[test]
fn each_process_has_its_own_cpu_time() {
    let project = Project::with_script(
        "spin(0.4) if native.fork() == 0 then spin(0.2) os.exit() end native.wait()",
    );
    assert_eq!(run(&mut project.under(SAMPLING, ""), "").end, 0);
    let report = project.report();
    let seconds = [&report["processes"][0], &report["processes"][1], &report]
        .map(|it| it["cpu_seconds"].as_f64().unwrap());
    let is_near = |(seconds, expected): (f64, f64)| (seconds - expected).abs() < 0.08;
    assert!(seconds.into_iter().zip([0.4, 0.2, 0.6]).all(is_near), "{seconds:?}");
}

#[test]
fn equal_work_on_a_crowded_cpu_has_equal_cpu_time_and_the_rest_is_preempted() {
    // In a library host, `os.clock` would count the recorder's threads too.
    let project = Project::with_script(
        "linux.pin(1)
        local function clock() local file <close> = io.open '/proc/thread-self/schedstat' return file:read 'n' / 1e9 end
        local function work() local stop = clock() + 0.7 repeat for _ = 1, 1e5 do end until clock() > stop end
        local function alone() work() end
        local function crowded() work() end
        alone()
        local rivals = {}
        for index = 1, 3 do
          rivals[index] = native.fork()
          if rivals[index] == 0 then linux.exec('sh', '-c', 'ulimit -t 30; while :; do :; done') end
        end
        crowded()
        for _, rival in ipairs(rivals) do linux.kill(rival, 9) native.wait() end",
    );
    for runner in [&format!("{SAMPLING} --hz 1000"), HOST] {
        assert_eq!(run(&mut project.under(runner, "export OPSCOPE_HZ=1000"), "").end, 0);
        let seconds = |report: &Value, name: &str| {
            row(&report["functions"], "name", name)["total_seconds"].as_f64().unwrap()
        };
        let on_cpu =
            serde_json::from_str(&project.opscope(&["report", "--cpu", "--json"])).unwrap();
        let [alone, crowded] = ["alone", "crowded"].map(|name| seconds(&on_cpu, name));
        let report = project.report();
        let wall = seconds(&report, "crowded");
        println!("{runner}: {alone} s and {crowded} s on a CPU, and the second took {wall} s");
        // With its preempted time, the second would have 2.8 seconds or more.
        let is_near = |seconds| (0.35..1.4).contains(&seconds);
        assert!(is_near(alone) && is_near(crowded) && wall > 2.0 * crowded);
        assert!(figure(&report["samples"], "preempted") > 0);
    }
}
