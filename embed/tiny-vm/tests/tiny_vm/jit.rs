//! Machine code under the profiler.

use opscope_report::counts::PcCounts;
use opscope_std::{Options, Profiler};
use serde_json::{Value, json};
use tiny_vm::Op::*;
use tiny_vm::{COMPILED, Counting, Function, HostFunction, Machine, Program};

use crate::{Session, counts, host, samples};

#[rustfmt::skip]
const LOOP: &[Function] = &[Function::new("loop", &[
    Const(1, 1),
    Jump(2),
    Pair(2, 0, 0),
    Sub(0, 0, 1),
    JumpIf(0, 2),
    Host(0, 0, 0),
    Return(0),
])];

#[test]
fn a_run_has_samples_in_all_four_states() {
    // How a busy machine spreads the ticks is not known, so this goes on until each state has one.
    let seen = (0..300).any(|_| {
        let session = Session::new(Options { hz: Some(5000), ..Options::default() });
        let natives: [HostFunction; _] = [("nap", &|vm, _| {
            assert!(!vm.flags().contains(COMPILED));
            std::thread::sleep(std::time::Duration::from_millis(5));
            Ok(0)
        })];
        let (program, pairs) = (Program::new(LOOP).unwrap(), vec![Default::default(); 100]);
        let mut host = host(&session.profiler, program, &natives, Counting::Blocks);
        host.compile_after = Some(20_000);
        Machine::new(program, &pairs, &host).run(0, 400_000).unwrap();
        let profile = session.finish();
        let states = profile.states;
        // A tick that straddles a registration is unattributed.
        assert!(states.unattributed.samples <= 2);
        let in_helpers = profile.opcodes.iter().filter(|it| !it.helper.is_zero());
        assert!(in_helpers.into_iter().all(|it| it.name == "PAIR"));
        [states.interpreter, states.jit, states.helper, states.host].iter().all(|it| !it.is_zero())
            && profile.flags.iter().any(|flag| flag.name.as_deref() == Some("compiled"))
            && samples(&profile, "[gc]").is_some()
    });
    assert!(seen);
}

#[test]
fn compiled_blocks_have_their_hits_and_successors() {
    let natives: [HostFunction; _] = [("nothing", &|_, _| Ok(0))];
    let (program, pairs) = (Program::new(LOOP).unwrap(), vec![Default::default(); 4]);
    let mut host = host(&Profiler::new(), program, &natives, Counting::Blocks);
    host.compile_after = Some(11);
    host.handle().start_counting();
    Machine::new(program, &pairs, &host).run(0, 100).unwrap();
    host.handle().stop_counting();
    let results = PcCounts::read(&host.handle().count_results().unwrap()).unwrap();
    let [summary, contents] = [results.summary(0), results.contents(0)]
        .map(|text| serde_json::from_str::<Value>(&text.unwrap()).unwrap());
    // The interpreter runs the first block and ten turns of the loop.
    assert_eq!(summary["totals"], json!({"interp": 304, "ion": 92}));
    let blocks = contents["ion"].as_array().unwrap();
    let shape = |it: &Value| json!([it["id"], it["offset"], it["successors"], it["hits"]]);
    assert_eq!(
        Value::from_iter(blocks.iter().map(shape)),
        json!([[0, 0, [1], 0], [1, 2, [1, 2], 90], [2, 5, [3], 1], [3, 6, [], 1]])
    );
    assert!(blocks[1]["code"].as_str().unwrap().contains("3: "));
}

#[test]
fn start_and_stop_discard_machine_code() {
    let natives: [HostFunction; _] = [("nothing", &|_, _| Ok(0))];
    let (program, pairs) = (Program::new(LOOP).unwrap(), vec![Default::default(); 4]);
    let mut host = host(&Profiler::new(), program, &natives, Counting::Instructions);
    host.compile_after = Some(0);
    let machine = Machine::new(program, &pairs, &host);
    for (compilation, turns) in [(1, 7), (2, 9)] {
        machine.run(0, 1000).unwrap();
        host.handle().start_counting();
        machine.run(0, turns).unwrap();
        host.handle().stop_counting();
        let profile = crate::read(&host.handle().count_results().unwrap());
        let counts = counts(&profile, "loop").unwrap();
        let hits = counts.jit.iter().filter(|block| block.hits != 0 && block.offset == 2);
        let hits = Vec::from_iter(hits.map(|block| (block.compilation, block.hits)));
        assert_eq!((hits, counts.executions[2]), (vec![(compilation, turns as u64)], turns as u64));
    }
}
