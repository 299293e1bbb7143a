//! Inputs at the edges of each type.

use cuda_graph::{bf16, f16};
use ptx_ir::Type;

/// How many sets of inputs each form gets.
pub const CASES: usize = 4096;

fn integers(bits: u32) -> Vec<u64> {
    let near = [7, 8, 15, 16, 24, 31, 32, 53, 63]
        .map(|power| [-1, 0, 1].map(|step| (1_u64 << power).wrapping_add_signed(step)));
    let small = [0, 1, 2, 3, 5, 8, 15, 16, 17, 31, 32, 33, 63, 64, 65, -1, -2, -3, -128, -129, -32_768, -(1 << 31)];
    let all = small.map(i64::cast_unsigned).into_iter().chain(near.into_iter().flatten());
    all.map(|value| value & u64::MAX >> (64 - bits)).collect()
}

/// Zeros, subnormals, the ends of the range, infinities, NaNs with payloads, ties, and the limits of integers.
fn floats(bits: u32, fraction: u32, round: fn(f64) -> u64) -> Vec<u64> {
    let (sign, normal) = (1_u64 << (bits - 1), 1_u64 << fraction);
    let infinity = sign - normal;
    let limits = [
        0,
        1,
        normal - 1,
        normal,
        infinity - 1,
        infinity,
        infinity + 5,
        infinity + normal / 2 + 9,
        round(1.0) + 1,
        round(1.0) - 1,
    ];
    let powers = [-149, -126, -25, -24, 15, 31, 32, 63, 64].map(|power| 2_f64.powi(power));
    let ordinary = [0.5, 1.0, 1.5, 2.5, 3.0, 0.1, 255.5, 65_520.0].into_iter().chain(powers).map(round);
    limits.into_iter().chain(ordinary).flat_map(|bits| [bits, bits | sign]).collect()
}

fn edges(ty: Type) -> Vec<u64> {
    let mut edges = match ty {
        Type::F16 | Type::F16x2 => floats(16, 10, |it| f16::from_f32(it as f32).to_bits().into()),
        Type::Bf16 | Type::Bf16x2 => floats(16, 7, |it| bf16::from_f32(it as f32).to_bits().into()),
        Type::F32 => floats(32, 23, |it| (it as f32).to_bits().into()),
        Type::F64 => floats(64, 52, f64::to_bits),
        _ => integers(ty.bits()),
    };
    edges.sort_unstable();
    edges.dedup();
    if matches!(ty, Type::F16x2 | Type::Bf16x2) {
        return edges.iter().zip(edges.iter().cycle().skip(7)).map(|(low, high)| low | high << 16).collect();
    }
    edges
}

/// Every pair of edges for the first two inputs, with any edges for the rest. Then edges mixed with random bits.
pub fn cases(types: &[Type]) -> Vec<[u64; 4]> {
    let (edges, mut random): (Vec<_>, _) = (types.iter().map(|&ty| edges(ty)).collect(), fastrand::Rng::with_seed(1));
    let pairs: usize = edges.iter().take(2).map(Vec::len).product();
    let case = |number: usize| {
        std::array::from_fn(|at| match edges.get(at) {
            None => 0,
            Some(own) if number < pairs && at < 2 => {
                own[if at == 0 { number } else { number / edges[0].len() } % own.len()]
            }
            Some(own) if number < pairs || random.u8(..4) == 0 => own[random.usize(..own.len())],
            // Near an edge, where a float has an ordinary size.
            Some(own) if random.bool() => {
                own[random.usize(..own.len())] ^ random.u64(..) >> (64 - (types[at].bits() * 3 / 4).max(1))
            }
            Some(_) => random.u64(..) >> (64 - types[at].bits()),
        })
    };
    (0..CASES).map(case).collect()
}
