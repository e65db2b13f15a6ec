//! The first step of `docs/embedding.md`: a flat profile of the smallest VM that has a loop.

use opscope_std::{Description, Instruction, Profiler}; // opscope

const SQUARE: u8 = 0;
const DECREMENT: u8 = 1;
const LOOP: u8 = 2;
const PRINT: u8 = 3;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let bytecode = [SQUARE, DECREMENT, LOOP, PRINT];

    let _recording = opscope_std::from_env()?; // opscope
    let space = Profiler::global().code_space(["SQUARE", "DECREMENT", "LOOP", "PRINT"]); // opscope
    let describe = |(pc, opcode): (u32, u8)| Instruction::new(pc, opcode.into()); // opscope
    let instructions = (0..).zip(bytecode).map(describe).collect(); // opscope
    let code = space.register(Description { instructions, ..Description::default() })?; // opscope
    let vm = space.vm("main"); // opscope

    let (mut pc, mut counter, mut sum) = (0, 20_000_000u64, 0u64);
    let call = vm.call(&code); // opscope
    while let Some(&opcode) = bytecode.get(pc) {
        call.publish(pc); // opscope
        pc += 1;
        match opcode {
            SQUARE => sum = (sum + counter * counter) % 1_000_003,
            DECREMENT => counter -= 1,
            LOOP if counter != 0 => pc = 0,
            PRINT => {
                let _host = vm.host_call(); // opscope
                println!("{sum}");
            }
            _ => {}
        }
    }
    Ok(())
}
