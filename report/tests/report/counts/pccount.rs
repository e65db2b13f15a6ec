use opscope_report::counts::{PcCountError, PcCounts};
use opscope_report::export::pccount;
use serde_json::{Value, json};

use super::*;

fn parse(text: Result<String, PcCountError>) -> Value {
    serde_json::from_str(&text.unwrap()).unwrap()
}

#[test]
fn scripts_that_ran_have_a_summary_and_contents() {
    let mut recording = counting(0);
    recording.add_source("f()\ndef f\n  \"x\"\ndef g");
    let main = define(&mut recording, "", "a.x", 0, &[op(1, 0), op(1, 1)]);
    recording.function("g", "a.x", 4, &[("RETURN", 4)]);
    let f = recording.function("f", "a.x", 2, &[("RETURN", 3)]);
    set(&mut recording, main, &[1, 0]);
    set(&mut recording, f, &[6]);
    let counts = PcCounts::read(&recording.finish()).unwrap();

    assert_eq!(counts.count(), 2);
    assert_eq!(
        parse(counts.summary(0)),
        json!({"file": "a.x", "line": 0, "totals": {"interp": 1}})
    );
    assert_eq!(
        counts.summary(1).unwrap(),
        r#"{"file":"a.x","line":2,"name":"f","totals":{"interp":6}}"#
    );
    let opcodes = json!([
        {"id": 0, "line": 1, "name": "OP", "text": "", "counts": {"interp": 1}},
        {"id": 3, "line": 1, "name": "OP", "text": "", "counts": {}},
    ]);
    let text = "f()\ndef f\n  \"x\"\ndef g";
    assert_eq!(parse(counts.contents(0)), json!({"text": text, "line": 0, "opcodes": opcodes}));
    assert_eq!(parse(counts.contents(1))["text"], "def f\n  \"x\"");
    assert_eq!(counts.contents(2), Err(PcCountError::OutOfRange { index: 2, count: 2 }));

    let mut export = Vec::new();
    pccount::write(&recording.profile(), &mut export).unwrap();
    let script =
        |at| json!({"summary": parse(counts.summary(at)), "contents": parse(counts.contents(at))});
    assert_eq!(serde_json::from_slice::<Value>(&export).unwrap(), json!([script(0), script(1)]));
}

#[test]
fn a_query_without_results_is_an_error() {
    for counts in [PcCounts::default(), PcCounts::read(&Recording::new(0).finish()).unwrap()] {
        assert_eq!(counts.count(), 0);
        assert_eq!(counts.summary(0), Err(PcCountError::NoResults));
    }
}

#[test]
fn compiled_blocks_have_hits_and_successors_by_compilation() {
    let mut recording = counting(0);
    for hits in [5, 70] {
        let (space, compilation) = (0, 1);
        let code = recording.function("f", "a.x", 1, &[("LOOP", 1), ("RETURN", 1)]).code;
        for _repeated in 0..2 {
            for id in 0..2 {
                let text = Text(b"nop\nret");
                recording.record(record::JitBlock {
                    space,
                    code,
                    compilation,
                    id,
                    offset: id,
                    text,
                });
            }
            for to in [1, 0] {
                recording.record(record::JitEdge { space, code, compilation, from: 0, to });
            }
        }
        recording.record(record::Count {
            vm: 0,
            code,
            table: compilation,
            counter: 0,
            total: hits,
        });
    }
    let counts = PcCounts::read(&recording.finish()).unwrap();

    assert_eq!(parse(counts.summary(0))["totals"], json!({"interp": 0, "ion": 75}));
    let block = |compilation, id, successors: &[u32], hits| {
        json!({"id": id, "offset": id, "successors": successors, "hits": hits, "code": "nop\nret",
               "compilation": compilation})
    };
    let blocks = [
        block(1, 0, &[1, 0], 5),
        block(1, 1, &[], 0),
        block(2, 0, &[1, 0], 70),
        block(2, 1, &[], 0),
    ];
    assert_eq!(parse(counts.contents(0))["ion"], json!(blocks));
}

#[test]
fn only_the_top_level_has_a_long_line_that_many_functions_share() {
    for (functions, length, is_minified) in [(9, 1001, true), (8, 1001, false), (9, 1000, false)] {
        let (mut recording, line) = (counting(0), "x".repeat(length));
        recording.add_source(format!("{line}\nend"));
        let main = define(&mut recording, "", "a.x", 0, &[op(1, 0)]);
        set(&mut recording, main, &[1]);
        for index in 0..functions {
            let f = recording.function(format!("f{index}"), "a.x", 1, &[("RETURN", 2)]);
            set(&mut recording, f, &[1]);
        }
        let counts = PcCounts::read(&recording.finish()).unwrap();
        let text = |at| ["text", "shortened"].map(|key| parse(counts.contents(at))[key].clone());
        let whole = [json!(format!("{line}\nend")), Value::Null];
        assert_eq!(text(0), whole);
        assert_eq!(
            text(functions),
            if is_minified { [json!("\nend"), json!(true)] } else { whole }
        );
    }
}
