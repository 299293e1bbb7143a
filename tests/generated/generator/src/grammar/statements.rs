//! Templates of statements. Each mixes what it computes into the digest `h`. `T` is an integer.

use super::Table;

pub(crate) const BINDINGS: Table = &[
    "let `a` = `T`; h = mix(h, `a`);`+a T`",
    "let `a` = `T`; h = mix(h, `a`);`+a T`",
    "let `a` = `F`; h = mix(h, `a`);`+a F`",
    "let `a` = `size`; h = mix(h, `a`);`+a usize`",
    "h = mix(h, `T`);",
    "h = mix(h, `s`[`at`]`.field`);",
];

pub(crate) const BRANCHES: Table = &[
    "if `bool` {\n`block`}",
    "if `bool` {\n`block`} else {\n`block`}",
    "let mut `a` = `T`;`+a T`\nif `bool` { `a` = `T`; }\nif `bool` { `a` = `T`; }\nh = mix(h, `a`);",
    "if let Some(&e) = `s`.get(`size`) {\nh = mix(h, e`.field`);\n`block`}",
    "let (`a`, `b`) = (`T`, `T`);\nlet (`a`, `b`) = if `bool` { (`b`, `a`) } else { (`a`, `b`) };`+a T``+b T`\n\
     h = mix(mix(h, `a`), `b`);",
];

/// Dense enough for a jump table.
pub(crate) const JUMPS: Table = &[
    "match `u32` % (`n` + 4) {\n`arms block`_ => {}\n}",
    "for `a` in 0..`u8` % 4 {`+a u8`\nmatch h.wrapping_add(`u64`) % (`n` + 4) {\n`arms block`_ => break,\n}\n}",
];

pub(crate) const EXITS: Table = &[
    "if `rare` { `return` }",
    "if `bool` && `bool` { `return` }",
    "let Some(&`a`) = `s`.get(`size`) else { `return` };\nh = mix(h, `a``.field`);",
];

pub(crate) const LOOPS: Table = &[
    "for `a` in 0..`n`_u32 {`+a u32`\n`block`}",
    "for `a` in 0..`usize` % `n` {`+a usize`\n`block`}",
    "for `a` in (1..=`w`.min(`n`)).rev() {`+a usize`\nh = mix(h, `size` % `w`);\n`block`}",
    "for `a` in (-`small`..`i32` % `n`).step_by(2) {`+a i32`\nif `bool` { continue; }\n`block`if `rare` { break; }\n}",
    "let mut `a` = `u32`;\nwhile `a` != 0 {`+a u32`\n`block``a` >>= 4 + `small`;\n}",
    "let mut `a` = Random::new(`u64`, [h, h >> 40]);\n\
     for _ in 0..`u8` % 6 { h = mix(h, if `bool` { `a`.uniform::<`#F`>() } else { `a`.normal() }); }",
    "let (mut `a`, mut `b`) = (`T`, `T`);`+a T``+b T`\nfor _ in 0..`u8` % `n` { (`a`, `b`) = (`b`, `T`); }\n\
     h = mix(mix(h, `a`), `b`);",
    "let mut `a` = 0_u8;\nlet `b` = loop {`+a u8`\nif `a` == `n` || `rare` { break `T`; }\n`block``a` += 1;\n};`+b T`\n\
     h = mix(h, `b`);",
    "'`c`: for `a` in 0..`u32` % 4 {`+a u32`\nfor `b` in `a`..3 {`+b u32`\nif `rare` { break '`c`; }\n\
     if `bool` { continue '`c`; }\nh = mix(h, `T`);\n}\n}",
];

pub(crate) const SLICE_LOOPS: Table = &[
    "for &e in `short`.iter() {\nlet `a` = e`.field` as `#V`; h = mix(h, `a`);`+a V`\n`block`}",
    "for `a` in 0..`short`.len() {`+a usize`\nh = mix(h, `short`[`a`]`.field`);\n`block`}",
    "for `a` in 1..`short`.len() {`+a usize`\nif `bool` { h = mix(h, `short`[`a` - 1]`.field`); }\n}",
    "for (`a`, &e) in `short`.iter().enumerate().rev() {`+a usize`\nif `rare` { break; }\n\
     h = mix(mix(h, e`.field`), `size` % `short`.len());\n}",
    "for `a` in `short`.chunks(`n`) {`+a [E]`\nh = mix(h, `a`[`a`.len() - 1]`.field`);\n`block`}",
    "for `a` in `short`.rchunks_exact(`w`) {`+a [E]`\nh = mix(h, `a`[0]`.field`);\n}",
    "for `a` in `s`[`at`..].windows(3).take(`small`) {`+a [E]`\nh = mix(h, `a`[2]`.field`);\n`block`}",
    "for (&e, &f) in `short`.iter().zip(`twin`.iter().rev()) {\nh = mix(mix(h, e`.field`), f`.field`);\n}",
    "let mut `a` = &`short`[..];\nwhile let [e, rest @ ..] = `a` {\nh = mix(h, (*e)`.field`);\n\
     `a` = rest.get(`usize` % 3..).unwrap_or(&[]);\n}",
    "let mut `a` = `short`.len();\nwhile `a` > 0 {\n`a` /= 2;`+a usize`\nh = mix(h, `short`[`a`]`.field`);\n`block`}",
    "let (`a`, `b`) = `short`.split_at(`short`.len() / 2);\nfor &e in `b`.iter().chain(`a`) { h = mix(h, e`.field`); }",
];

/// Short loops that the arguments count, whose checks never fail but stay in the loop.
pub(crate) const CHECKED_LOOPS: Table = &[
    "for `a` in 0..(`s`.len() / `w`).min(`usize` % 40) { h = mix(h, `s`[`a` * `w`]`.field`); }",
    "for `a` in 0..`s`.len().min(16 + `i` % 24) { h = mix(h, `s`[`a`.wrapping_mul(`s`.len()) >> 6]`.field`); }",
    "for &e in `s`.iter().take(8 + `i` % 24) {\n\
     h = mix(h, `twin`[(e`.field` as u8 as usize).wrapping_mul(`twin`.len()) >> 8]`.field`);\n}",
];

pub(crate) const ARRAYS: Table = &[
    "let mut `a` = [`T const`; `n`];\n`a`[`usize` % `n`] = `T`;\n`a`[`usize` % `n`] ^= `T`;`+a [T]`\n\
     h = mix(h, `a`[`usize` % `n`]);",
    "let `a`: [`#V`; `n`] = core::array::from_fn(|`b`| { `+b usize``V` });`+a [V]`\nh = mix(h, `a`[`usize` % `n`]);",
    "let mut `a` = [0_u16; 40];\nfor `b` in 0..`n`_u16 { `+b u16``a`[`usize` % 40] += `b`; }\n\
     h = mix(h, `a`[`usize` % 40]);",
    "let mut `a` = [`s`[0]; `n`];\nlet `b` = `s`.len().min(`usize` % `n`);\n`a`[..`b`].copy_from_slice(&`s`[..`b`]);\n\
     `a`.swap(0, `usize` % `n`);`+a [E]`\nh = mix(h, `a`[`usize` % `n`]`.field`);",
    "let mut `a` = [`T`, `T`, `T`, `T`];\nfor `b` in 1..4 {\nlet mut at = `b`;\n\
     while at > 0 && `a`[at - 1] > `a`[at] { `a`.swap(at - 1, at); at -= 1; }\n}`+a [T]`\nh = mix(h, `a`[`usize` % 4]);",
    "let mut `a` = [[`V`; 3]; `n`];\n`a`[`usize` % `n`][`usize` % 3] = `V`;\n`a`.copy_within(1.., 0);\n\
     h = mix(h, `a`[`usize` % `n`][1]);",
];

/// Pointers whose address space is decided while the kernel runs.
pub(crate) const REFERENCES: Table = &[
    "let `b` = [`E`, `E`];\nlet `a` = if `bool` { &`s`[`at`..][..1] } else { &`b`[..] };`+a [E]`\n\
     h = mix(h, `a`[`size` % `a`.len()]`.field`);",
    "let `b` = `at`;\nlet `a` = &`s`[`b`..`s`.len().min(`b` + `small`)];`+a [E]`\n\
     h = mix(h, `a`[`a`.len() / 2]`.field`);",
    "static `b`: [`#T`; `n`] = [`T consts`];\nlet `c` = [`T`, `T`];\n\
     let `a` = if `bool` { &`b`[..] } else { &`c`[..] };`+a [T]`\nh = mix(h, `a`[`size` % `a`.len()]);",
    "let `b` = `E`;\nlet `a` = [&`s`[`at`], &`b`, &`twin`[0]];\nh = mix(h, (*`a`[`usize` % 3])`.field`);",
    "let (mut `a`, mut `b`, `c`) = (`T`, [`T`; 2], `T`);\n\
     *if `bool` { &mut `a` } else { &mut `b`[`size` % 2] } ^= `c`;\nh = mix(mix(mix(h, `a`), `b`[0]), `b`[1]);",
    "let `a` = [&`s`[..], &`twin`[..]][`size` % 2];\nh = mix(h, `a`[`size` % `a`.len()]`.field`);",
];

/// Functions with statements of their own.
pub(crate) const HELPERS: Table = &[
    "#[inline(never)]\nfn `c`(mut h: u64, `a`: `#T`, `b`: `#V`) -> u64 {`helper``+a T``+b V`\n`block``block`h\n}\n\
     h = `c`(h, `T`, `V`);",
    "#[inline(never)]\nfn `c`(mut h: u64, `a`: &[`#E`], `b`: usize) -> u64 {`helper``+a [E]``+b usize`\n\
     h = mix(h, `a`[`b` % `a`.len()]`.field`);\n`block`h\n}\nh = `c`(h, &`s`[..`s`.len().min(`n`)], `usize`);\n\
     h = `c`(h, &[`E`, `E`], `usize`);",
    "#[inline(never)]\nfn `c`(to: &mut [`#T`], `b`: `#U`) {`helper``+b U`\nto[`usize` % to.len()] = `T`;\n}\n\
     let mut `a` = [`T`; `n`];\n`c`(&mut `a`, `U`);\n`c`(&mut `a`[1..], `U`);`+a [T]`\nh = mix(h, `a`[`usize` % `n`]);",
    "#[derive(Clone, Copy)]\nstruct `b`(u8, `#T`, [`#V`; 3], bool);\n#[inline(never)]\n\
     fn `c`(mut it: `b`, `a`: `#U`) -> `b` {`helper``+a U`\nif it.3 { it.2[`usize` % 3] = `V`; } else { it.1 ^= `T`; }\n\
     it\n}\nlet `a`_ = `c`(`b`(`u8`, `T`, [`V`; 3], `bool`), `U`);\nh = mix(mix(mix(h, `a`_.0), `a`_.1), `a`_.2[1]);",
    "enum `b` { None, One(`#T`), Two(`#V`, u8) }\n#[inline(never)]\nfn `c`(`a`: `#U`) -> `b` {`helper``+a U`\n\
     if `bool` { `b`::One(`T`) } else if `bool` { `b`::Two(`V`, `u8`) } else { `b`::None }\n}\n\
     h = match `c`(`U`) { `b`::None => h, `b`::One(e) => mix(h, e), `b`::Two(e, f) => mix(mix(h, e), f) };",
];

/// What all threads of a team run together. `WARP` is the thread's warp.
pub(crate) const COLLECTIVES: Table = &[
    "let `a` = team.sum(`V`); h = mix(h, `a`);`+a V`",
    "let `a` = team.min(`V`); h = mix(h, `a`);`+a V`",
    "let `a` = team.max(`V`); h = mix(h, `a`);`+a V`",
    "let `a` = team.sum_before(`V`); h = mix(h, `a`);`+a V`",
    "let `a` = team.broadcast(`V`, `i` + `w`); h = mix(h, `a`);`+a V`",
    "let `a` = team.reduce::<Parity>(`u64`); h = mix(h, `a`);`+a u64`",
    "let `a` = WARP.shuffle(`V`, `usize`); h = mix(h, `a`);`+a V`",
    "let `a` = WARP.shuffle_xor([`T`, `T`, `T`], `small`)[2]; h = mix(h, `a`);`+a T`",
    "let `a` = WARP.matching(`u8`); h = mix(h, `a`);`+a u32`",
    "for `a` in 0..`i` % 3 {`+a usize`\n`block`h = mix(h, team.sum(`T`));\n}",
    "if `i` % 2 == 0 {\n`block`team.sync();\nh = team.broadcast(h, `small`);\n}",
    "for `a` in team.share(`wide`.len()) {`+a usize`\nh = mix(h, `wide`[`a`]`.field`);\n`block`}",
    "for `a` in team.share(`wide`.len()) {`+a usize`\nif `bool` { h = mix(h, `wide`[`a`]`.field`); }\n}",
    "let `a` = team.sum(team.share(row.len()).map(|at| `wide`[at]`.field` as `#F`).sum::<`#F`>());`+a F`\n\
     h = mix(h, `a`);",
];

/// Each can panic in one place. Those with plain arithmetic do only under overflow checks.
pub(crate) const HAZARDS: Table = &[
    "h = mix(h, `covering`[`i` + `small`]`.field`);",
    "h = mix(h, `covering`[`i`.wrapping_sub(`size` % 2)]`.field`);",
    "h = mix(h, `s`[`size`]`.field`);",
    "h = mix(h, `s`[`usize` % (`s`.len() + 1)]`.field`);",
    "for `a` in 0..`usize` % 40 { h = mix(h, `s`[`a`.wrapping_mul(`w`)]`.field`); }",
    "for &e in `s`.iter().take(`usize` % 40) { h = mix(h, `twin`[e`.field` as u8 as usize / 4]`.field`); }",
    "h = mix(h, `s`[`size` % 8..`size` % 64].len());",
    "h = mix(h, `s`.split_at(`size`).1.len());",
    "h = mix(h, [`T`, `T`, `T`][`usize` % 4]);",
    "h = mix(h, `T` / `T`);",
    "h = mix(h, `size` % (`size` % `small`0));",
    "h = mix(h, `T` + `T`);",
    "h = mix(h, `T` * `T`);",
    "h = mix(h, `size` - `size`);",
    "h = mix(h, `T` << (`u32` % 70));",
    "h = mix(h, -`i16`);",
    "h = mix(h, `T`.checked_sub(`T`).unwrap());",
    "h = mix(h, `#T`::try_from(`U`).expect(\"it fits\"));",
    "assert!(!`rare`, \"the digest is {h}\");",
    "if `rare` { unreachable!() }",
];
