use graph_device::prelude::*;

/// Defines a kernel that keeps 64 pairs of weights across steps. `$each` is given its two loops over them.
macro_rules! recurrence {
    ($name:ident, $each:ident) => {
        #[kernel]
        pub fn $name(steps: u32, weights: Row<f32>, x: &[f32], y: &mut [f32; 2]) {
            let mut held = [[0.0; 2]; 64];
            $each! { for j in 0..64 { held[j] = [weights[j], weights[j + 64]]; } }
            for step in 0..steps as usize {
                $each! {
                    for j in 0..64 {
                        *y = [held[j][0].mul_add(x[step + j], y[0]), held[j][1].mul_add(x[step + j], y[1])];
                    }
                }
            }
        }
    };
}

macro_rules! as_written {
    ($statement:expr) => {
        #[allow(clippy::needless_range_loop)]
        $statement
    };
}

recurrence!(rolled, as_written);
recurrence!(unrolled, unroll);

/// Records the iterations that run, in order.
#[kernel(<3>)]
pub fn jumps<const N: usize>(stop: &u32, trace: &mut u64) {
    unroll! {
        for i in 2..=40 {
            if i % 3 == 0 {
                continue;
            }
            if i as u32 >= *stop {
                break;
            }
            unroll! { for j in 0..N { *trace = trace.wrapping_mul(31).wrapping_add((i * N + j) as u64); } }
        }
    }
    unroll! { for _ in N..N { *trace = 0; } }
}
