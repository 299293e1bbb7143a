//! Every figure that planning chooses by. None of them changes a result.
//!
//! Each has one of four origins. *Hardware*: CUDA's documentation gives it. *Measured*: a time or a rate on an H100.
//! *Tuned*: it is the value with which the benchmark ran best there. *Bound*: it keeps something from growing without
//! limit, and has not been tuned.

// Times are in nanoseconds.

/// Measured: a kernel node in a chain.
pub const NODE: f64 = 950.0;
/// Measured: a copy engine's node in a chain of kernels.
pub const COPY_NODE: f64 = 2400.0;
/// Measured: a node's share of the time to start many at once.
pub const PARALLEL_NODE: f64 = 300.0;
/// Measured: a conditional node, with the kernel that sets it.
pub const CONDITIONAL: f64 = 5500.0;
/// Measured.
pub const GRID_BARRIER: f64 = 1250.0;
pub const BLOCK_BARRIER: f64 = 100.0;
/// Measured: a light barrier in a cluster, with the load after it; what it takes besides to publish all writes; and starting and ending a cluster.
pub const CLUSTER_BARRIER: f64 = 600.0;
pub const CLUSTER_RELEASE: f64 = 650.0;
pub const CLUSTER_START: f64 = 800.0;
/// Measured: combining the results of a reduction's blocks.
pub const COMBINING_BLOCKS: f64 = 250.0;
/// Hardware: the instructions that find a value in the shared memory of a cluster.
pub const CLUSTER_ACCESS_INSTRUCTIONS: f64 = 6.0;
/// Measured: a load from the cache, and an instruction that waits for the one before it.
pub const LOAD: f64 = 300.0;
pub const DEPENDENT_INSTRUCTION: f64 = 1.5;
/// Tuned: how much longer the work of a pass takes in a kernel that it shares, where it has no say in the registers or the shape.
pub const RESIDENT_MARGIN: f64 = 1.1;
/// Measured: the part of the cache whose data is still there when it is used again.
pub const CACHE_SHARE: f64 = 0.458;
/// Measured: what one processor moves in a nanosecond, and the part of its memory's peak that the whole GPU reaches.
pub const PROCESSOR_BYTES: f64 = 100.0;
pub const BANDWIDTH_SHARE: f64 = 0.895;
/// Tuned: how much more slowly a processor gets its bytes while all others are loading too.
pub const MEMORY_SLOWDOWN: f64 = 2.6;
/// Measured: the PTX instructions that one processor runs in a nanosecond, counting each thread's.
pub const PROCESSOR_INSTRUCTIONS: f64 = 200.0;
/// Tuned: the part of its instructions that an element runs, where the choice of a scope turns on that.
pub const RUN_SHARE: f64 = 0.6;
/// Tuned: how many iterations a loop is taken to make.
pub const ITERATIONS: f64 = 20.0;
/// Bound: the most that a loop in a body is taken to make, since its argument may only be a limit.
pub const MOST_ITERATIONS: f64 = 4096.0;
/// Tuned: the most bytes that a thread is taken to read from a slice.
pub const SLICE_BYTES_PER_THREAD: u64 = 1024;
/// Bound: how long a loop's kernel is meant to run under a display's watchdog, which strikes after about two seconds. The
/// rest is for what the estimate cannot see, such as the loops inside a body.
pub const WATCHED_TIME: f64 = 2e6;
/// Bound: a thread that moves this many bytes takes long enough for `explain()` to remark on it.
pub const LONG_THREAD_BYTES: f64 = 2048.0;
/// Bound: this much local memory is no array, and not worth a remark.
pub const TRIVIAL_LOCAL_BYTES: u64 = 16;

// Unrolling the loops that would be WHILE nodes.

/// Bound: the vertices of a loop that is unrolled wholly, of the body of one that is not, and of all copies together.
pub const WHOLLY_UNROLLED_VERTICES: u64 = 512;
pub const UNROLLED_BODY_VERTICES: u64 = 128;
pub const ALL_UNROLLED_VERTICES: u64 = 4096;

// Fusing calls into passes.

/// Bound: what a pass can hold and stay in registers.
pub const PASS_CALLS: usize = 256;
pub const PASS_VIEWS: usize = 16;
pub const PASS_REDUCTIONS: usize = 8;
pub const PASS_INSTRUCTIONS: usize = 2000;
/// Tuned: a large pass of this many instructions hardly waits for memory, and more code only makes it slower.
pub const LARGE_PASS_ELEMENTS: u64 = 1 << 19;
pub const LARGE_PASS_INSTRUCTIONS: usize = 900;
/// Tuned: calls that share no data with a pass join it only if they move less than this, which takes as long as a node.
pub const UNRELATED_BYTES: f64 = 2.85e6;
/// Tuned: what part of its time a pass of long bodies loses in the few, large blocks that a reduction needs.
pub const REDUCING_LOSS: f64 = 0.1;
/// Bound: how many passes after its last dependency a call tries to join, and how many steps ahead a pass looks for one.
pub const CANDIDATE_PASSES: usize = 4;
pub const POSTPONED_STEPS: usize = 8;
/// Bound: how many vertices after a temporary's zeros are searched for the calls that overwrite them.
pub const ZEROS_LOOKAHEAD: usize = 64;
/// Bound: calls of one run-time length are planned for the greatest of their capacities that is within this factor.
pub const CAPACITY_FACTOR: u64 = 4;
/// Bound: a join of more stages than this stays a stage, so that edges do not multiply.
pub const WIDEST_JOIN: usize = 8;
/// Tuned: kernels reach pinned memory themselves up to this many bytes, which saves a node.
pub const LARGEST_DIRECT_TRANSFER: u64 = 1 << 20;

// Grouping stages into kernels.

/// Bound: what a kernel can hold and be quick to compile.
pub const KERNEL_INSTRUCTIONS: usize = 16_000;
/// Tuned: small passes between large ones share a kernel up to this size. One more node then costs a microsecond, and the
/// driver compiles it side by side.
pub const MERGED_INSTRUCTIONS: usize = 3000;
/// Measured: the driver takes half a second for bodies this long, if they check many bounds.
pub const QUICK_INSTRUCTIONS: usize = 2000;
/// Bound: the driver's time to compile a kernel is cubic in its reductions.
pub const KERNEL_REDUCTIONS: usize = 96;
/// Bound: the `Shared` memory of the teams in a kernel of several passes.
pub const KERNEL_TEAM_MEMORY: u64 = 16 << 10;
/// Bound: the threads, times their groups, whose partial results one warp has to combine.
pub const MOST_PARTIAL_THREADS: u64 = 8192;
/// Tuned: what a step adds to a kernel beyond its bodies, and what a pass spends on each of its views.
pub const STEP_INSTRUCTIONS: usize = 30;
pub const VIEW_INSTRUCTIONS: usize = 20;
/// Tuned: the most threads, and the most time, of a pass that one block should do alone.
pub const SMALL_THREADS: u64 = 4096;
pub const SMALL_TIME: f64 = 1500.0;
/// Bound: a kernel is no cluster if one of its passes would then take longer than this.
pub const CLUSTER_PASS_TIME: f64 = 8000.0;
/// Tuned: a pass that every block repeats touches at most this much, runs at most this often on a processor, and then
/// takes at most this long.
pub const REPEATED_BYTES: f64 = 49_152.0;
pub const REPEATED_BLOCKS: u64 = 4;
pub const REPEATED_TIME: f64 = 2.0 * NODE;
/// Bound: the longest run of steps that is rerolled, and the fewest iterations that make a loop, unless the
/// kernel is slow to compile.
pub const LONGEST_ROLLED_BODY: usize = 32;
pub const FEWEST_ROLLED_ITERATIONS: usize = 3;

// Shaping a kernel.

/// Hardware: the most threads of a block, and the most bytes in one access.
pub const BLOCK_THREADS: u64 = 1024;
pub const VECTOR_BYTES: u64 = 16;
/// Tuned: the threads of a usual block; of one in a kernel that has at most that many for each processor; and of one whose threads gather,
/// or keep to the lanes of a reduction, while they stay resident.
pub const USUAL_THREADS: u64 = 256;
pub const FEW_THREADS: u64 = 128;
pub const RESIDENT_THREADS: u64 = 512;
/// Tuned: a body with more loads than this would spill them in the largest blocks, whose threads have as many registers.
pub const MANY_LOADS: u64 = 64;
/// Tuned: how many elements a thread has in flight when it waits for memory.
pub const IN_FLIGHT: u64 = 4;
/// Tuned: a loop in a body takes its iterations in batches if it makes this many. For fewer, the registers are better spent.
pub const BATCHED_ITERATIONS: f64 = 8.0;
/// Tuned: the most bytes that a thread loads for its next round while it is busy with this one.
pub const AHEAD_BYTES: u64 = 32;
/// Tuned: the fewest that it keeps from one iteration of a loop to the next.
pub const LEAST_KEPT_BYTES: u64 = 16;
/// Tuned: a block of a cooperative kernel takes at least this many elements of a pass, if it takes any.
pub const LEAST_SHARE: u64 = 64;
/// Tuned: a thread that streams at most this much of its rows does well in the largest blocks.
pub const SHORT_ROW_BYTES: f64 = 64.0;
/// Tuned: threads that each have this much of their rows in flight keep memory busy if a processor has this many of them.
pub const BATCH_BYTES: u64 = 64;
pub const BATCHING_THREADS: u64 = 512;
/// Tuned: the blocks for each processor of a kernel with tallies, and of one whose length is known only as it runs.
pub const TALLYING_BLOCKS: u64 = 2;
pub const OPEN_ENDED_BLOCKS: u64 = 16;
/// Tuned: a kernel with work for fewer large blocks than this does better in small ones.
pub const FEWEST_TALLYING_BLOCKS: u64 = 8;
/// Tuned: a meeting kernel gets blocks until each one's share of a pass takes this long.
pub const BLOCK_TIME: f64 = SMALL_TIME / 4.0;
/// Bound: the most blocks that exchange partial results, and the most blocks of any kernel.
pub const MOST_MEETING_BLOCKS: u64 = 256;
pub const MOST_BLOCKS: u64 = 1 << 24;
/// Bound: a kernel with more blocks than this for each processor has too many for their placement to matter.
pub const EVENED_BLOCKS: u64 = 4;
/// Tuned: a kernel that keeps each processor busy for this long overlaps no other, unless its blocks are sure to be spread
/// evenly. Warps have more to gain from overlapping, and the estimate of their time is closer.
pub const UNEVEN_TIME: f64 = 900.0;
pub const UNEVEN_WARP_TIME: f64 = 2000.0;
/// Tuned: a kernel with rows of this size, which are not in the cache, keeps memory busy while it waits. With larger ones it is
/// still loading when it runs, and its successor has to be there by then.
pub const BUSY_ROW_BYTES: std::ops::Range<f64> = 2e6..6e6;
/// Tuned: a thread takes at most this many elements at a time, and only while their bodies stay within this many
/// instructions and their values within this many bytes.
pub const MOST_UNROLLED: u64 = 8;
pub const UNROLLED_INSTRUCTIONS: u64 = 1600;
pub const UNROLLED_BYTES: u64 = 128;
/// Tuned: every thread combines up to this many of a block's partial results by itself.
pub const FEW_PARTS: u64 = 8;
/// Tuned: a thread of the first warp does so with up to this many bytes of them, which is sooner done than the shuffles.
pub const FEW_PART_BYTES: u64 = 128;
/// Tuned: for the same reason, only this many threads of a block wait for the results of a cluster.
pub const CLUSTER_LISTENERS: u64 = 4;
/// Bound: the most reductions that wait for one barrier.
pub const PENDING_REDUCTIONS: usize = 8;

// Keeping data on the chip.

/// Tuned: the registers that held elements may take. In a block, that is a third of a processor's.
pub const HELD_BLOCK_REGISTERS: u64 = 22 << 10;
pub const HELD_THREAD_REGISTERS: u64 = 96;
/// Tuned: outside a loop, a buffer is held from this many passes on, and moves to shared memory from this many.
pub const HOLDING_PASSES: usize = 3;
pub const SHARING_PASSES: usize = 4;
/// Tuned: buffers, and fetches, may take this part of a processor's shared memory. The rest is for teams, reductions, the
/// cache and an overlapping kernel.
pub const SHARED_FRACTION: u64 = 2;
/// Bound: a block of a cluster can have this much of a buffer, even if that is more than twice its share.
pub const SMALL_CHUNK_BYTES: u64 = 4 << 10;
/// Tuned: a kernel is no cluster if a call gathers each value of a buffer more often than this. Each of those loads would
/// go to another block by itself, with no cache between them.
pub const MOST_REMOTE_GATHERS: u64 = 24;
/// Bound: the largest tally, and the shared memory past which a kernel gets no more of them.
pub const TALLY_BYTES: u64 = 16 << 10;
pub const TALLYING_SHARED_BYTES: u64 = 32 << 10;
/// Tuned: a block tallies only if it has this many times as many elements as counts to hand on, or this few counts for
/// each thread.
pub const ELEMENTS_PER_COUNT: u64 = 2;
pub const COUNTS_PER_THREAD: u64 = 4;
/// Tuned: rows are evicted first where a block of nodes touches this many times what the cache holds.
pub const EVICTING_CACHES: f64 = 4.0;
/// Hardware: the bytes of a processor's registers. Tuned: preloaded values take at most half of a thread's.
pub const REGISTER_BYTES: u64 = 256 << 10;
pub const PRELOADED_FRACTION: u64 = 2;
/// Bound: what a thread may keep of a view from one call to the next. That is half of its registers in the largest block.
pub const KEPT_BYTES: u64 = 128;
/// Tuned: a kernel that could preload its rows does so if copies of them would take more of a processor than this.
pub const STAGED_ROW_BYTES: u64 = 48 << 10;
/// Tuned: the most that a block copies of what its threads all read, once it has waited.
pub const LARGEST_REUSED_COPY: u64 = 32 << 10;
/// Bound: the most that all blocks together ask the cache for, if each needs all of it.
pub const LARGEST_HINT: u64 = 4 << 20;
/// Tuned: the most that a kernel asks for while its predecessor runs. More is pushed out before it is used.
pub const LARGEST_EARLY_HINT: u64 = 12 << 20;
/// Bound: temporaries get fresh space until they take this much.
pub const FRESH_ARENA_BYTES: u64 = 16 << 20;

// Tiling.

/// Hardware: the registers of a processor and of a thread, the blocks that any processor can run at once, and its schedulers.
pub const PROCESSOR_REGISTERS: u64 = 64 << 10;
pub const THREAD_REGISTERS: u64 = 255;
pub const MOST_PROCESSOR_BLOCKS: u64 = 16;
pub const SCHEDULERS: f64 = 4.0;
/// Measured: the time in which a scheduler issues an instruction of a tile; and how many warps it takes to keep it busy.
pub const ISSUE: f64 = 0.62;
pub const LEAST_BUSY_WARPS: f64 = 2.25;
/// Measured: a tile's first loads and last stores; an exchange between its warps; and a reduction's part in a barrier.
pub const TILE_START: f64 = 1000.0;
pub const TILE_WAIT: f64 = 70.0;
pub const LANDING: f64 = 90.0;
/// Measured: what a processor moves of its tiles in a nanosecond, and the part of that time that other work can hide.
pub const TILE_BYTES: f64 = 45.0;
pub const TILE_OVERLAP: f64 = 0.35;
/// Tuned: the instructions of a tile besides its bodies. They are for the tile, for a step, for each word that it loads
/// or stores, for each shuffle or access to shared memory, and for each cell of a call that has an edge to test for.
pub const TILE_START_INSTRUCTIONS: f64 = 100.0;
pub const TILE_STEP_INSTRUCTIONS: f64 = 6.0;
pub const MOVING_INSTRUCTIONS: f64 = 2.0;
pub const EXCHANGE_INSTRUCTIONS: f64 = 2.0;
pub const EDGE_INSTRUCTIONS: f64 = 2.0;
/// Tuned: the instructions that find a cell in memory, and what an instruction on 64-bit values counts as.
pub const CELL_INSTRUCTIONS: usize = 15;
pub const WIDE_INSTRUCTION: f64 = 1.5;
/// Measured: the registers that a tile's thread needs besides its cells, and the most that a long body adds.
pub const TILE_REGISTERS: u64 = 22;
pub const BODY_REGISTERS: u64 = 32;
/// Measured on 64³ and 128³ cells: on three axes, a pass loses by this factor more to a tile than their estimates say.
pub const UNTILED_SOLID: f64 = 1.6;
/// Bound: the shared memory that a tile leaves to the rest of its kernel.
pub const TILE_SPARE_SHARED: u64 = 4 << 10;
/// Bound: the code of one variety of tile. Tuned: that of all varieties up to which its loop is unrolled.
pub const TILE_INSTRUCTIONS: f64 = 3000.0;
pub const UNROLLED_TILE_INSTRUCTIONS: f64 = 1200.0;
/// Tuned: on a grid of more cells than this for each processor, a patch can have any number of rows. On smaller ones the
/// estimate is too rough to choose among so many, and the number is a power of two.
pub const LARGE_GRID_CELLS: u64 = 16 << 10;
/// Tuned: a second variety is worth compiling if this part of the tiles can use it.
pub const LEAST_INTERIOR_SHARE: f64 = 0.4;
/// Bound: the numbers of steps that are tried; and the most of the one tile of a small grid, of a tile in a loop that is
/// not counted, and of one that moves.
pub const TILE_STEPS: [u64; 16] = [1, 2, 3, 4, 5, 6, 8, 10, 12, 14, 16, 20, 24, 32, 48, 64];
pub const MOST_TILE_STEPS: u64 = 1024;
pub const MOST_OPEN_STEPS: u64 = 16;
pub const MOST_MOVING_STEPS: u64 = 4;
/// Bound: the steps of one kernel of resident tiles.
pub const MOST_RESIDENT_STEPS: u64 = 1 << 30;
/// Measured: if no more of a cell changes than this, loading and storing a whole tile is as quick as mailing its rim.
pub const LIGHT_CELL_BYTES: u64 = 8;
/// Measured: the time until a letter can be read, and the instructions that sending and receiving one take.
pub const DELIVERY: f64 = 700.0;
pub const LETTER_INSTRUCTIONS: f64 = 7.0;
/// Bound: how many letters a thread waits for at a time.
pub const LEAST_LETTERS: u64 = 8;
pub const MOST_LETTERS: u64 = 48;
/// Bound: the statements of one step, and how far apart two views can be and still count as neighbours.
pub const TILE_STATEMENTS: usize = 24;
pub const FARTHEST_SHIFT: u64 = 4;
/// Bound: the most tiles that follow each other as nodes. Beyond that, a loop has this many in its body.
pub const TILES_IN_A_ROW: u64 = 256;
pub const TILES_IN_A_BODY: u64 = 64;
/// Tuned: how many iterations a loop of stencils is taken to make if nothing limits them, and the most if something does.
pub const SWEEPS: u64 = 200;
pub const MOST_SWEEPS: u64 = 2000;
/// Tuned: a smaller buffer that a loop copies back is held in registers, so storing it once after the loop gains nothing.
pub const LEAST_DEFERRED_BYTES: u64 = 2 << 20;
/// Bound: the second homes of fields, or the shadows of a kernel, take at most this many times the cache. That is a few
/// percent of a GPU's memory.
pub const SPARE_CACHES: u64 = 64;
