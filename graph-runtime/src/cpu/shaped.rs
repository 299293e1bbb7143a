//! Running an `unsafe` kernel, block by block.

use graph_device::abi::{Coordinates, Member};
use rayon::prelude::*;

use super::pass::{Job, PARALLEL_WORK};
use super::program::Crew;
use super::stack::Deep;
use super::team::{self, Meet};
use crate::bindings::broke;
use crate::closures::catch_panic;
use crate::{Result, kernels};
use graph_compiler::graph::{Call, Work};

pub(super) fn run(crew: &Crew, call: &Call) -> Result<()> {
    let (Work::Kernel(kernel), Some(shape)) = (call.work, &call.shape) else {
        unreachable!("only kernels have shapes")
    };
    let dimensions = crew.launch.bindings.dimensions(shape).map_err(broke(call.site))?;
    let job = Job::of_shaped(crew, call, dimensions.shared as usize)?;
    let [grid_size, block_size] = [dimensions.grid, dimensions.block].map(|axes| axes.map(|it| it as usize));
    let place = |number: usize, [x, y, _]: [usize; 3]| [number % x, number / x % y, number / (x * y)];
    let (blocks, threads): (usize, usize) = (grid_size.iter().product(), block_size.iter().product());
    let deep = Deep::of(kernel);
    let meets = deep.is_some() || kernel.body.meets();
    let run = kernels::host(kernel).run;
    let run_block = |block| {
        let mut shared = job.allocate(0);
        let slots = job.slots(&mut shared);
        let block = place(block, grid_size);
        let coordinates = |rank| Coordinates { thread: place(rank, block_size), block, block_size, grid_size };
        // SAFETY: the slots are as the kernel's parameters describe, and its author answers for the rest.
        let along_x = |count, member: &Member| unsafe { run(&slots, 0..count, member) };
        if meets {
            let thread = |rank, meet: Meet| along_x(1, &Member { rank, coordinates: coordinates(rank), meet });
            return team::run(threads, team::Exits::Freely, deep, &thread);
        }
        for rank in (0..threads).step_by(block_size[0].max(1)) {
            let meet: Meet = &|_| panic!("the kernel waits for other threads on the host, but not on a GPU");
            along_x(block_size[0], &Member { rank, coordinates: coordinates(rank), meet });
        }
        Ok(())
    };
    let each = if meets { 1 } else { PARALLEL_WORK as usize / threads.max(1) };
    let run = |first: usize| catch_panic(|| (first..blocks.min(first + each)).try_for_each(run_block)).flatten();
    if blocks <= each { run(0) } else { (0..blocks).into_par_iter().step_by(each).try_for_each(run) }
        .map_err(broke(call.site))
}
