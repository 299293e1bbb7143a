//! Templates of expressions, which have the type `T` unless their table says otherwise.

use super::Table;

pub(crate) const INTEGERS: Table = &[
    "`T`.wrapping_add(`T`)",
    "`T`.wrapping_add(`T const`)",
    "`T`.wrapping_sub(`T`)",
    "`T`.wrapping_mul(`T`)",
    "`T`.wrapping_mul(`T const`).wrapping_add(`T`)",
    "`T`.wrapping_neg()",
    "`T` ^ `T`",
    "`T` | `T`",
    "`T` & `T const`",
    "`T` & !`T`",
    "`T`.min(`T`)",
    "`T`.max(`T`)",
    "`T`.abs_diff(`T`) as `#T`",
    "`T`.midpoint(`T`)",
    "`T`.saturating_add(`T`)",
    "`T`.saturating_sub(`T`)",
    "`T`.saturating_mul(`T`)",
    "`T`.checked_add(`T`).unwrap_or(`T`)",
    "`T`.checked_mul(`T`).unwrap_or(`T`)",
    "{ let (`a`, `b`) = `T`.overflowing_sub(`T`); `a` ^ `b` as `#T` }",
    "(`u8` as u32 * `u16` as u32 + `u8` as u32) as `#T`",
    "(`i16` as i32 * `i16` as i32 - `i8` as i32) as `#T`",
    "`i16`.wrapping_neg() as `#T`",
    "`i16`.wrapping_abs() as `#T`",
    "`i8`.wrapping_abs().wrapping_sub(`i8`.signum()) as `#T`",
    "`i64`.unsigned_abs() as `#T`",
    "`U`.count_ones() as `#T`",
    "`U`.leading_zeros() as `#T`",
    "`U`.trailing_zeros() as `#T`",
    "`T`.swap_bytes()",
    "`T`.reverse_bits()",
    "`#T`::try_from(`U`).unwrap_or(`T`)",
    "`T`.wrapping_add(`bool` as `#T`)",
    "`U`.cmp(&`U`) as `#T`",
    "{ let `a` = `u32`.to_le_bytes(); u32::from_le_bytes([`a`[2], `a`[0], `u8`, `a`[3]]) as `#T` }",
];

pub(crate) const SHIFTS: Table = &[
    "`T` >> `shift`",
    "`T` << `shift`",
    "`T` << `shift` >> `shift`",
    "(`T` >> `shift`) & 0x3f",
    "`T` << `shift` | `T` >> `shift`",
    "`T`.wrapping_shl(`u32`)",
    "`T`.wrapping_shr(`u32`)",
    "`T`.unbounded_shl(`u32` % 140)",
    "`T`.unbounded_shr(`u32` % 140)",
    "`T`.rotate_left(`shift`)",
    "`T`.rotate_left(`u32`)",
    "`T`.rotate_right(`u32`)",
];

pub(crate) const DIVISIONS: Table = &[
    "`T` / `T divisor`",
    "`T` % `T divisor`",
    "`T`.rem_euclid(`T divisor`)",
    "`T`.wrapping_div(`T` | 1)",
    "`T`.wrapping_rem(`T` | 1)",
    "`T`.checked_div(`T`).unwrap_or(`T`)",
    "`T`.checked_rem_euclid(`T`).unwrap_or(`T`)",
    "(`usize` % `w`) as `#T`",
    "(`u32` / `w` as u32) as `#T`",
    "(`u16` as usize / `w`) as `#T`",
    "(`i64` / `w` as i64) as `#T`",
];

pub(crate) const HIGH_HALVES: Table = &[
    "(`u64` >> 32) as u32 as `#T`",
    "(`u64`.wrapping_mul(`u64`) >> 32) as u32 as `#T`",
    "(`u32` >> 16) as u16 as `#T`",
    "(`u32` as u64 * `u32` as u64 >> 32) as `#T`",
    "(`i32` as i64 * `i32` as i64 >> 32) as `#T`",
    "(`u64` as u128 * `u64` as u128 >> 64) as `#T`",
    "(`i64` as i128 * `i64` as i128 >> 64) as `#T`",
    "((`u32` as u64) << 32 | `u32` as u64) as `#T`",
    "(if `bool` { (`u64` >> 32) as u32 } else { `small` }) as `#T`",
];

pub(crate) const FLOATS: Table = &[
    "`T` + `T`",
    "`T` - `T`",
    "`T` * `T`",
    "`T` * `T` + `T`",
    "`T` * `T const` - `T`",
    "`T` / `T`",
    "`T` / `T const`",
    "-`T`",
    "`T`.max(`T`) + 0.0",
    "`T`.min(`T`) + 0.0",
    "`T`.clamp(-`small`.5, `small`.0)",
    "Number::greatest(`T`, `T`)",
    "math::abs(`T`)",
    "math::sqrt(math::abs(`T`))",
    "math::mul_add(`T`, `T`, `T`)",
    "math::floor(`T`)",
    "math::ceil(`T`)",
    "math::trunc(`T`)",
    "math::round(`T`)",
    "f32::from_bits(`u32`) as `#T`",
    "f64::from_bits(`u64`) as `#T`",
    "f16::narrow(`f32`).widen() as `#T`",
    "bf16::narrow(`f32`).widen() as `#T`",
    "f16::from_bits(`u16`).widen() as `#T`",
];

/// Floats that take a lot of code.
pub(crate) const LIBRARY: Table = &[
    "math::exp(`T`)",
    "math::exp2(`T`)",
    "math::exp_m1(`T`)",
    "math::ln(math::abs(`T`))",
    "math::ln_1p(`T`)",
    "math::log2(`T`)",
    "math::sin(`T`)",
    "math::cos(`T`)",
    "math::tanh(`T`)",
    "math::atan2(`T`, `T`)",
    "math::asin(`T`)",
    "math::cbrt(`T`)",
    "math::erf(`T`)",
    "math::hypot(`T`, `T`)",
    "math::powf(math::abs(`T`), `T`)",
    "math::powi(`T`, `i32` % 9)",
    "math::rem(`T`, `T`)",
    "(f16::from_f32(`f32`) * f16::from_f32(`f32`)).to_f32() as `#T`",
];

pub(crate) const CASTS: Table =
    &["`U` as `#T`", "`U` as `#T`", "`V` as `#U` as `#T`", "`F` as `#T`", "`size` as `#T`", "`size` as isize as `#T`"];

pub(crate) const CHOICES: Table = &[
    "if `bool` { `T` } else { `T` }",
    "if `bool` { `T` } else { `T const` }",
    "if `bool` { `T` } else if `bool` { `T` } else { `T` }",
    "match `usize` % 3 { 0 => `T`, 1 => `T`, _ => `T` }",
    "match `u8` { 0..=9 => `T`, 10 | 128 | 255 => `T const`, 11..=99 => `T`, _ => `T` }",
    "match (`bool`, `bool`) { (true, true) => `T`, (false, false) => `T`, _ => `T const` }",
    "match `bool`.then(|| `U`) { Some(`a`) => { `+a U``T` } None => `T` }",
];

/// Constant tables, jump tables and small aggregates.
pub(crate) const TABLES: Table = &[
    "{ static `a`: [`#T`; `n`] = [`T consts`]; `a`[`usize` % `n`] }",
    "{ static `a`: [`#U`; `n`] = [`U consts`]; `a`.get(`usize` % 12).map_or(`T`, |&e| e as `#T`) }",
    "{ static `a`: [&[`#T`]; 2] = [&[`T consts`], &[`T const`]]; let `b` = `a`[`usize` % 2]; `b`[`size` % `b`.len()] }",
    "{ const `a`: [(u8, `#T`); 2] = [(3, `T const`), (5, `T const`)]; `a`[`bool` as usize].1 }",
    "b\"generated\"[`usize` % 9] as `#T`",
    "match `u32` % 6 { 0 => `T const`, 1 => `T const`, 2 => `T const`, 3 => `T const`, _ => `T const` }",
    "match `u32` % (`n` + 4) { `arms T`_ => `T` }",
    "[`T`, `T`, `T`][`usize` % 3]",
];

/// A plain read, in place of a variable.
pub(crate) const LOAD: &str = "(`s`[`at`]`.field` as `#T`)";

/// Reads without a loop.
pub(crate) const SLICES: Table = &[
    "`s`[`at`]`.field` as `#T`",
    "`s`[`at`]`.field` as `#T`",
    "`s`.get(`size`).map_or(`T`, |&e| e`.field` as `#T`)",
    "match `s`.get(`usize` % 64) { Some(&e) => e`.field` as `#T`, None => `T` }",
    "`s`[`at`..][0]`.field` as `#T`",
    "`s`[..=`at`].last().copied().unwrap()`.field` as `#T`",
    "match `s`.split_at(`at`) { ([.., e], _) | (_, [e, ..]) => (*e)`.field` as `#T`, _ => `T` }",
    "match &`s`[`at`..] { [_, _, e, ..] | [_, e] => (*e)`.field` as `#T`, _ => `T` }",
    "`s`.iter().rev().nth(`size`).map_or(`T`, |&e| e`.field` as `#T`)",
    "`s`.chunks(`w`).nth(`size`).map_or(`T`, |e| e[e.len() - 1]`.field` as `#T`)",
    "`s`.windows(`n`).nth(`size`).map_or(`T`, |e| e[`n` - 1]`.field` as `#T`)",
    "`s`.get(`at`..).and_then(|e| e.first_chunk::<2>()).map_or(`T`, |e| e[1]`.field` as `#T`)",
    "{ let `a` = if `bool` { &`s`[..] } else { &`twin`[..] }; `a`[`size` % `a`.len()]`.field` as `#T` }",
    "{ let `a` = `E`; (*if `bool` { &`s`[`at`] } else { &`a` })`.field` as `#T` }",
];

/// Reads and choices that depend on the index alone.
pub(crate) const NEIGHBOURS: Table = &[
    "if `i` >= `n` { `covering`[`i` - `n`]`.field` as `#T` } else { `T` }",
    "if `i` + 1 < `covering`.len() { `covering`[`i` + 1]`.field` as `#T` } else { `T` }",
    "if `i` >= `w` { `covering`[`i` - `w`]`.field` as `#T` } else { `T const` }",
    "if `i` % `w` > 0 { `covering`[`i` - 1]`.field` as `#T` } else { `T` }",
    "`covering`.get(`i`.wrapping_sub(`small`)).map_or(`T`, |&e| e`.field` as `#T`)",
    "`covering`.get(`i` + `w`).map_or(`T const`, |&e| e`.field` as `#T`)",
    "if `edge` { `s`[`at`]`.field` as `#T` } else { `T` }",
    "match `size` % 3 { 0 => `T`, 1 => `s`[`at`]`.field` as `#T`, _ => `T` }",
];

pub(crate) const ITERATORS: Table = &[
    "`short`.iter().fold(`T`, |`a`, &e| { let `b` = e`.field` as `#T`; `+a T``+b T``T` })",
    "`short`.iter().rev().step_by(`small`).fold(0, |h, &e| mix(h, e`.field`)) as `#T`",
    "`short`.iter().zip(`twin`.iter()).fold(0.0, |`a`, (&e, &f)| `a` + e`.field` as `#F` * f`.field` as `#F`) as `#T`",
    "`short`.iter().map(|&e| e`.field` as `#U`).max().unwrap() as `#T`",
    "`short`.iter().map(|&e| e`.field` as u16 as u64).sum::<u64>() as `#T`",
    "{ let `a` = `U`; `short`.iter().position(|&e| e`.field` as `#U` > `a`).map_or(`T`, |at| at as `#T`) }",
    "{ let `a` = `U`; `short`.iter().filter(|&&e| e`.field` as `#U` <= `a`).count() as `#T` }",
    "{ let `a` = `U`; `s`.partition_point(|&e| `a` > e`.field` as `#U`) as `#T` }",
    "`s`.iter().skip(`size`).take(`small`).fold(1, |h, &e| mix(h, e`.field`)) as `#T`",
    "`s`[`at`..].chunks_exact(2).take(`small`).fold(2, |h, e| mix(mix(h, e[1]`.field`), e[0]`.field`)) as `#T`",
    "`short`.windows(2).fold(3, |h, e| mix(h, e[0]`.field` < e[1]`.field`)) as `#T`",
    "(0..`u32` % `n`).fold(`T`, |`a`, `b`| { `+b u32``+a T``T` })",
];

/// Functions that are not inlined. A name that starts with `recursive` marks a template as a loop.
pub(crate) const CALLS: Table = &[
    "{ #[inline(never)] fn `c`(`a`: `#U`, `b`: `#V`) -> `#T` { `helper``+a U``+b V``T` } `c`(`U`, `V`) }",
    "{ #[inline(never)] fn `c`(`a`: &[`#E`], `b`: `#U`) -> `#T` { `helper``+a [E]``+b U``a`[0]`.field` as `#T` } \
     `c`(&`s`[`at`..][..1], `U`) }",
    "{ #[inline(never)] fn `c`(`a`: `#T`, `b`: `#U`) -> (`#U`, `#T`, u8) { `helper``+a T``+b U`(`U`, `T`, `u8`) } \
     let (`a`, `b`, `c`_) = `c`(`T`, `U`); `+a U``+b T`if `c`_ & 1 == 0 { `b` } else { `T` } }",
    "{ fn `b`(`a`: `#U`) -> `#T` { `helper``+a U``T` } fn `c`(`a`: `#U`) -> `#T` { `helper``+a U``T` } \
     core::hint::black_box(if `bool` { `b` as fn(`#U`) -> `#T` } else { `c` })(`U`) }",
    "{ static `c`: [fn(`#T`, `#U`) -> `#T`; 3] = [|`a`, `b`| { `helper``+a T``+b U``T` }, |`a`, _| `a`, \
     |`a`, `b`| { `helper``+b U``+a T``T` }]; `c`[`usize` % 3](`T`, `U`) }",
    "{ let (`b`, `c`) = (|`a`: `#U`| { `+a U``T` }, |`a`: `#U`| { `+a U``T` }); \
     [&`b` as &dyn Fn(`#U`) -> `#T`, &`c`][`usize` % 2](`U`) }",
    "{ fn `c`(n: u32, `a`: `#T`) -> `#T` { `helper``+a T`if n == 0 { return `a`; } let `b` = `c`(n - 1, `T`); \
     `+b T`if mix(0, `b`) % 3 == 0 { `T` } else { `b` } } let recursive = `c`(`u32` % 7, `T`); recursive }",
    "{ #[inline(never)] fn `c`(n: u32, `a`: `#U`) -> u64 { `helper``+a U`if n < 2 { mix(1, `U`) } else { \
     mix(`c`(n - 1, `U`), `c`(n - 2, `a`)) } } let recursive = `c`(`u32` % 5, `U`); recursive as `#T` }",
];

/// Of the type `bool`, as are the next three tables.
pub(crate) const CONDITIONS: Table = &[
    "`T` < `T`",
    "`T` >= `T`",
    "`T` > `T const`",
    "`T` & 1 == 0",
    "`T` >> `shift` & 1 != 0",
    "`T` % 3 == 1",
    "`T`.checked_add(`T`).is_some()",
    "`F` < `F`",
    "!(`F` >= `F const`)",
    "`F` != `F`",
];

pub(crate) const CONNECTIVES: Table = &["`bool` && `bool`", "`bool` || `bool`", "`bool` != `bool`"];

pub(crate) const RARE: Table = &[
    "mix(mix(0, `T`), 0) >> 61 == 5",
    "mix(mix(0, `T`), 0) >> 56 == 5",
    "`T` == `T const`",
    "`i` % 97 == 30 + `small`",
    "`i` == `small`00",
];

pub(crate) const EDGES: Table = &[
    "`size` < `size`",
    "`size` >= `size`",
    "`size` % `n` == 0",
    "`size` & `small` != 0",
    "`size`.wrapping_sub(`size`) < `small`0",
    "(`size` as isize).wrapping_sub(`size` as isize) < -`small`",
    "(`size` as i32) < `size` as i32",
    "`i` + 1 == `s`.len()",
];

/// Of the type `usize`, as are the rest. The runtime does these in 32 bits where it can bound them, so some sit at the
/// bounds.
pub(crate) const SIZES: Table = &[
    "`i`",
    "`size`.wrapping_add(`size`)",
    "`size`.wrapping_sub(`size`)",
    "`size`.wrapping_mul(`size`)",
    "`size`.saturating_sub(`size`)",
    "`size`.abs_diff(`size`)",
    "`size`.min(`size`)",
    "`size`.max(`size`)",
    "(`size` as isize).wrapping_sub(`size` as isize).max(-`small`) as usize",
    "((`size` as isize).wrapping_sub(`small`00) / `w` as isize) as usize",
    "`size` / `w`",
    "`size` % `w`",
    "(`size` as u32 % `w` as u32) as usize",
    "`size` / `n`",
    "`size` >> `small`",
    "`size` << `shift`",
    "`size` & `usize const`",
    "`size` | `size`",
    "`size` as i32 as usize",
    "`size` as u8 as usize",
    "`size`.wrapping_add(0x7fff_ffc0)",
    "`size`.wrapping_add(0xffff_ffc0)",
    "`size`.wrapping_mul(0x10_0001)",
    "if `edge` { `size` } else { `size` }",
];

pub(crate) const SIZE_LEAVES: Table =
    &["`i`", "`i`", "`i`", "`i` + `small`", "`i` * `small`", "`i` / `w`", "`i` % `w`", "`w`", "`s`.len()"];

/// Indices in a slice of length `LEN`.
pub(crate) const INDICES: Table = &["`size` % LEN", "`size`.min(LEN - 1)", "LEN - 1 - `size` % LEN"];

/// More of them, for a slice that has a value for each element.
pub(crate) const NEAR_INDICES: Table = &[
    "i",
    "i",
    "i",
    "i / `small`",
    "i / w * w",
    "i.saturating_sub(`small`)",
    "(i + `small`).min(LEN - 1)",
    "LEN - 1 - i",
    "if i == 0 { LEN - 1 } else { i - 1 }",
];

/// More of them, which depend on data.
pub(crate) const SCATTERED_INDICES: Table =
    &["`usize` % LEN", "(`u32` % LEN as u32) as usize", "`u32` as usize * LEN >> 32", "`usize` & (LEN - 1)"];
