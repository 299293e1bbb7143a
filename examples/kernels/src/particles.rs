//! Brownian dynamics of soft spheres, of diameter 1, in a cube with walls. The cube is cut into cells of the same size.

use graph_device::prelude::*;

/// Two particles that are r apart, and overlap, each move the other by this times r·(1 − r²)² in one step.
const PUSH: f32 = 0.1;
/// The standard deviation of a step of thermal noise, along each axis.
const NOISE: f32 = 0.02;
/// How many neighbours a thread takes at a time.
const AT_ONCE: usize = 4;

/// One sphere.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Particle {
    /// Each coordinate is from 0 to the cube's side.
    pub position: [f32; 3],
    /// It keeps this as it is sorted, and so keeps its own random numbers.
    pub id: u32,
}

impl Particle {
    /// The coordinates of its cell.
    #[inline(always)]
    pub fn cell(&self, side: u32) -> [u32; 3] {
        self.position.map(|coordinate| (coordinate as u32).min(side - 1))
    }

    /// Adds the pushes of `others[first..]` to `shift`. It may be among them, since it is no distance from itself.
    #[inline(always)]
    pub fn pushed(&self, others: &[Self], mut first: u32, mut shift: [f32; 3]) -> [f32; 3] {
        // Several load at once. The last stands in for those that are missing.
        let len = others.len() as u32;
        while first < len {
            unroll! { for offset in 0..AT_ONCE {
                let at = first.wrapping_add(offset as u32);
                let other = others[at.min(len - 1) as usize];
                let apart = [0, 1, 2].map(|axis| self.position[axis] - other.position[axis]);
                let room = apart.into_iter().fold(1.0, |room, along| math::mul_add(-along, along, room));
                let overlap = if at >= len { 0.0 } else { room.max(0.0) };
                shift = [0, 1, 2].map(|axis| math::mul_add(overlap * overlap, apart[axis], shift[axis]));
            } }
            first += AT_ONCE as u32;
        }
        shift
    }

    /// Where it is after this `shift` and the noise of this `step`. It is reflected at the walls.
    #[inline(always)]
    pub fn moved(&self, shift: [f32; 3], side: u32, seed: u64, step: u64) -> Self {
        let (mut random, side) = (Random::new(seed, [step, self.id.into()]), side as f32);
        let mut position = self.position;
        unroll! { for axis in 0..3 {
            let free = math::abs(position[axis] + PUSH * shift[axis] + NOISE * random.normal::<f32>());
            position[axis] = free.min(2.0 * side - free);
        } }
        Self { position, ..*self }
    }
}

#[inline(always)]
fn number([x, y, z]: [u32; 3], side: u32) -> u32 {
    (x * side + y) * side + z
}

/// Finds the number of a particle's cell, and counts the particles in each.
#[kernel]
pub fn locate(side: u32, particle: &Particle, cell: &mut u32, counts: &[Sum<u32>]) {
    *cell = number(particle.cell(side), side);
    counts[*cell as usize].add(1);
}

/// Fetches the particle that belongs in this place.
#[kernel]
pub fn reorder(from: &u32, particles: &[Particle], sorted: &mut Particle) {
    *sorted = particles[*from as usize];
}

/// Takes one step. The particles of cell `c` are `sorted[starts[c]..starts[c + 1]]`.
#[kernel]
pub fn advance(
    side: u32,
    seed: u64,
    step: u64,
    own: &Particle,
    sorted: &[Particle],
    starts: &[u32],
    next: &mut Particle,
) {
    let [xs, ys, zs] = own.cell(side).map(|at| at.saturating_sub(1)..(at + 2).min(side));
    let mut shift = [0.0; 3];
    for x in xs {
        // Neighbours along the last axis have consecutive numbers. The bounds of three such rows load at once.
        let rows = [0, 1, 2].map(|row| {
            let (y, end) = if ys.start + row < ys.end { (ys.start + row, zs.end) } else { (ys.start, zs.start) };
            [zs.start, end].map(|z| starts[number([x, y, z], side) as usize])
        });
        let rows = rows.map(|[first, end]| (&sorted[..end as usize], first));
        unroll! { for row in 0..3 { shift = own.pushed(rows[row].0, rows[row].1, shift); } }
    }
    *next = own.moved(shift, side, seed, step);
}
