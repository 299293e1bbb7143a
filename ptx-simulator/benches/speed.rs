//! How many thread-instructions the simulator runs in a second on one core: `cargo bench -p ptx-simulator`.

use std::time::Instant;

use ptx_simulator::{Allocation, Hardware, Kernel, Launch, Machine};

const BLOCKS: u32 = 1024;
const THREADS: u32 = 256;
/// The best of this many samples counts, each of this many launches.
const SAMPLES: usize = 5;
const LAUNCHES: usize = 4;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("millions of thread-instructions a second\n{:12}{:>12}{:>12}", "kernel", "unchecked", "races");
    for entry in ["stream", "polynomial", "reduce", "collatz", "recursion"] {
        let mut speeds = [0.0; 2];
        for (speed, checks_races) in speeds.iter_mut().zip([false, true]) {
            let mut machine = Machine::new(Hardware::H100, 0);
            machine.checks_races = checks_races;
            let mut buffer = || Allocation::zeros(4 * (BLOCKS * THREADS) as usize).map(|it| machine.map(it));
            let buffers = [buffer().ok_or("out of memory")?, buffer().ok_or("out of memory")?];
            let kernel = Kernel::load(include_str!("speed.ptx"), entry)?;
            let launch = Launch::new(kernel, BLOCKS, THREADS, buffers.map(u64::to_le_bytes).concat());
            for _ in 0..SAMPLES {
                let (start, before) = (Instant::now(), machine.thread_instructions());
                (0..LAUNCHES).try_for_each(|_| machine.run(&launch))?;
                let count = (machine.thread_instructions() - before) as f64;
                *speed = f64::max(*speed, count / start.elapsed().as_secs_f64() / 1e6);
            }
        }
        println!("{entry:12}{:12.0}{:12.0}", speeds[0], speeds[1]);
    }
    Ok(())
}
