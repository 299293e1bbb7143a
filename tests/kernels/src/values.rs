//! Kernels that show what arrives in them, and what the math gives.

use graph_device::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Particle {
    pub position: [f32; 3],
    pub id: u16,
    pub flags: [u8; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Wide(pub [u32; 4]);

#[kernel]
pub fn echo(a: u8, b: bool, c: f64, d: [i16; 3], e: Particle, f: u8, g: Wide, out: &mut [f64; 12]) {
    let [d0, d1, d2] = d.map(f64::from);
    *out = [
        a.into(),
        u8::from(b).into(),
        c,
        d0,
        d1,
        d2,
        e.position[2].into(),
        e.id.into(),
        e.flags[1].into(),
        f.into(),
        g.0[0].into(),
        g.0[3].into(),
    ];
}

/// Takes more than CUDA's limit of arguments.
#[kernel]
pub fn look_up(i: Index, table: [u64; 600], y: &mut u64) {
    *y = table[i.get() % 600];
}

#[kernel]
pub fn drift(step: f32, particle: &mut Particle) {
    particle.position[1] += step;
    particle.flags[0] ^= 1;
}

#[kernel]
pub fn is_small(x: &f64, small: &mut bool) {
    *small = *x < 1.0;
}

#[kernel(f32, f64)]
pub fn functions<T: Float>(x: &T, out: &mut [T; 12]) {
    let (x, three) = (*x, T::of(3.0));
    *out = [
        math::sin(x),
        math::cos(x),
        math::exp(x / T::of(1e9)),
        math::ln(x),
        math::powf(x, T::of(0.3)),
        math::tanh(x),
        math::sqrt(x),
        math::rem(x, three),
        math::mul_add(x, x, -x * x),
        math::floor(x),
        math::atan2(x, three),
        x / three * x + three,
    ];
}

#[kernel]
pub fn approximations(x: &f32, out: &mut [f32; 6]) {
    *out = [fast::exp(*x), fast::ln(*x), fast::sin(*x), fast::tanh(*x), fast::rsqrt(*x), fast::div(1.0, *x)];
}

#[kernel(f16, bf16)]
pub fn halve_and_total<T: Stored>(x: &mut T, sum: Sum<T>) {
    *x = T::narrow(x.widen() * 0.3);
    sum.add(*x);
}

#[kernel]
pub fn tell(i: Index, x: &f64) {
    graph_device::println!("x[{}] is {x:?}, %s", i.get());
}

#[inline(never)]
fn is_below(a: u16, b: i8) -> bool {
    a < b as u16
}

/// Each result comes from an instruction on 16 bits that ptxas compiles wrongly unless it is spelled out.
#[kernel]
pub fn shorts(x: &i16, small: &i8, bytes: &[i8], out: &mut [i64; 6]) {
    let saturated = (*x as u8).saturating_add(*small as u8);
    let extended = if *x < 0 { bytes[0] as u32 } else { *x as u32 * 40_503 };
    *out = [
        x.wrapping_neg().into(),
        x.wrapping_abs().into(),
        (x.wrapping_neg() < *x).into(),
        if saturated == 255 { -1 } else { saturated.into() },
        ((extended >> 16) as u16 % 13).into(),
        is_below(*x as u16, *small).into(),
    ];
}

/// glam adds the products from left to right on a GPU, and in pairs on a host that has SIMD.
#[kernel]
pub fn glam_dot(a: &[f32; 4], b: &[f32; 4], dot: &mut f32) {
    *dot = glam::Vec4::from(*a).dot(glam::Vec4::from(*b));
}
