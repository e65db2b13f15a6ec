//! Once the pass in progress is over, the rings have all that a controller waits for.

use loom::thread;
use modelled::{Place, Probe, Space, Switch, Ticker};

use crate::{Plain, read_ticks, ring, shared};

fn wait_for_the_tick(switch: &Switch) {
    let pass = switch.current_pass();
    while !pass.is_over() {
        thread::yield_now();
    }
}

/// Catches a relaxed store or load of the switch.
#[test]
fn a_tick_sees_what_was_set_up_before_the_start() {
    loom::model(|| {
        let (switch, setting) = (shared(Switch::new()), Plain::shared());
        let sampler = thread::spawn(|| switch.pass(|| assert_eq!(setting.get(), 1)));
        setting.set(1);
        switch.set(true);
        sampler.join().unwrap();
    });
}

/// Catches either side without its fence, and any relaxed store or load of the passes.
#[test]
fn no_tick_is_lost_at_stop() {
    loom::model(|| {
        let (switch, log) = (shared(Switch::new()), ring(16));
        let (space, probe) = (shared(Space::new()), shared(Probe::new()));
        let mut ticker = Ticker::new(probe, log.producer().unwrap(), false);
        let mut reader = log.consumer().unwrap();
        switch.set(true);
        let sampler = thread::spawn(move || {
            (0..2).filter(|_| switch.pass(|| ticker.log(probe.tick(space)))).count()
        });
        let controller = thread::spawn(move || {
            switch.set(false);
            wait_for_the_tick(switch);
            read_ticks(&mut reader).len()
        });
        assert_eq!(controller.join().unwrap(), sampler.join().unwrap());
    });
}

/// Catches either side without its fence.
#[test]
fn a_retired_block_gets_no_tick_after_the_pass_is_over() {
    loom::model(|| {
        let (switch, log) = (shared(Switch::new()), ring(16));
        let (space, probe) = (shared(Space::new()), shared(Probe::new()));
        let code = space.registrar().unwrap().register(Place::INDEXED, 1).unwrap();
        let mut ticker = Ticker::new(probe, log.producer().unwrap(), false);
        let (vm, mut reader) = (probe.vm().unwrap(), log.consumer().unwrap());
        switch.set(true);
        let call = vm.call(&code);
        call.publish(0);
        let sampler = thread::spawn(move || {
            for _ in 0..2 {
                switch.pass(|| ticker.log(probe.tick(space)));
            }
        });
        drop(call);
        wait_for_the_tick(switch);
        read_ticks(&mut reader);
        sampler.join().unwrap();
        assert!(read_ticks(&mut reader).iter().all(|late| late.sample != code.sample(0)));
    });
}
