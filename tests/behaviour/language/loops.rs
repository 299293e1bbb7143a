//! `.rev()`, `.step_by()` and `continue`.

use cuda_graph::prelude::*;

use crate::setup::{assert_mentions, each, message};

/// Checks that `repeat` goes over what Rust does, with bounds and a step that it reads from the device once.
macro_rules! like_rust {
    ($it:ident, $cases:expr, |$a:ident, $b:ident, $s:ident| $($range:tt)*) => {{
        let cases: &[(i8, i8, usize)] = &$cases;
        let (mut $a, mut $b, mut $s) = ($it.device.scalar(0_i8)?, $it.device.scalar(0_i8)?, $it.device.scalar(0_usize)?);
        let (mut seen, mut count) = ($it.device.zeros::<i8>(256)?, $it.device.scalar(0_usize)?);
        let mut executable = $it.instantiate(&cuda_graph! {
            count = 0;
            repeat i in $($range)* { seen[count] = i; count += 1; $a = 0; $b = 0; $s = 1; }
        }?)?;
        for &case in cases {
            $a.set(case.0).and($b.set(case.1)).and($s.set(case.2))?;
            executable.launch()?.wait()?;
            let ($a, $b, $s) = case;
            assert_eq!(seen.to_vec()?[..count.get()?], Vec::from_iter($($range)*), "{case:?}");
        }
    }};
}

#[test]
fn ranges_can_be_reversed_and_stepped() {
    each(|it| {
        let cases = [(0, 7, 3), (-3, 3, 2), (4, 4, 1), (5, 2, 2), (120, 127, 300), (-128, 127, 51)];
        like_rust!(it, cases, |a, b, s| (a..b).step_by(s));
        like_rust!(it, cases, |a, b, s| (a..b).rev().step_by(s));
        like_rust!(it, cases, |a, b, s| (a..=b).step_by(s).step_by(2));
        like_rust!(it, cases, |a, b, s| (a..=b).rev().step_by(s));
        let (k, mut digits) = (7, it.device.scalar(0_u32)?);
        it.run(&cuda_graph! {
            repeat i in (0..3).rev() { digits = 10 * digits + i; }
            repeat i in (1..k).step_by(2).rev() { digits = 10 * digits + i; }
        }?)?;
        assert_eq!(digits.get()?, 210_531);
        Ok(())
    });
}

#[test]
fn a_step_of_zero_is_an_error() {
    each(|it| {
        let (none, mut total) = (Param::new(0), it.device.scalar(0)?);
        assert_mentions(&message(cuda_graph! { repeat i in (0..3).step_by(0) { total += i; } }), &["step", "zero"]);
        let graph = cuda_graph! { repeat i in (0..3).step_by(none) { total += i; } }?;
        assert_mentions(&message(it.run(&graph)), &["zero"]);
        Ok(())
    });
}

#[test]
fn continue_skips_the_rest_of_one_iteration() {
    each(|it| {
        let mut digits = it.device.zeros::<u32>(3)?;
        it.run(&cuda_graph! {
            repeat i in 1..9 {
                if i % 2 == 0 { continue; }
                if i == 7 { break; }
                repeat j in 0..3 { if j == 1 { continue; } digits[0] += 1; }
                digits[1] = 10 * digits[1] + i;
            }
            let k = 0;
            do {
                k += 1;
                match k { 2 | 4 => continue, _ => {} }
                digits[2] = 10 * digits[2] + k;
            } while k < 4;
        }?)?;
        assert_eq!(digits.to_vec()?, [6, 135, 13]);
        let endless = cuda_graph! { while digits[0] > 0 { if digits[1] > 0 { continue; } } };
        assert_mentions(&message(endless), &["cannot end"]);
        Ok(())
    });
}
