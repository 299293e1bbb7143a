use graph_device::prelude::*;

#[kernel]
pub fn same_arrays(a: &[u32; 5], b: &[u32; 5], same: &mut u32) {
    *same = u32::from(a == b);
}

#[kernel]
pub fn compare_rows(a: Row<u8>, b: Row<u8>, results: &mut [u8; 3]) {
    *results = [*a == *b, *a < *b, a[1..] > b[..2]].map(u8::from);
}

#[kernel]
pub fn remainders(x: &f64, y: &f64, double: &mut f64, single: &mut f32) {
    (*double, *single) = (x % y, *x as f32 % *y as f32);
}

#[kernel]
pub fn from_wide(n: &u128, doubles: &mut [f64; 2], singles: &mut [f32; 2]) {
    *doubles = [*n as f64, *n as i128 as f64];
    *singles = [*n as f32, *n as i128 as f32];
}

#[kernel]
pub fn to_wide(x: &f64, unsigned: &mut [u128; 2], signed: &mut [i128; 2]) {
    *unsigned = [*x as u128, *x as f32 as u128];
    *signed = [*x as i128, *x as f32 as i128];
}
