//! Runs the cases in `tests/rewrites`, which has a file for each rewrite.
//!
//! ```text
//! === What the case shows
//! given 0.1 is 0..=1000          the values of word 1 of parameter 0; or one value
//! given 2 points to shared       or `global`, `read-only`, `streamed` or `cluster`
//! given 3 is fixed               a parameter that is the same in every iteration of a loop, or known early
//! given 4 is a multiple of 16
//!     the body's statements
//! ---
//!     the rewritten statements, or `unchanged`, or `refused`
//! ```
//!
//! Every input and output must also pass the verifier. `CUDA_GRAPH_TEST_BLESS=1` writes the outputs into the files.

use std::collections::HashMap;
use std::path::Path;
use std::{env, fs};

use ptx_ir::analysis::{Flow, Interval, Pointers, Residue};
use ptx_ir::rewrite::{
    Choice, FirstLoads, Memory, batch_loops, branch_to_cold_paths, distribute, if_convert, lower_extremes,
    lower_tile_products, merge_loads, name_address_spaces, name_float_signs, narrow, reconverge_after_calls, sink,
    spell_out_short_integers, split_additions, unroll,
};
use ptx_ir::{Body, Opcode, Operand, Port};

use crate::body;

#[derive(Default)]
struct Case {
    body: Body,
    known: Vec<(Port, Interval)>,
    memory: HashMap<usize, Memory>,
    fixed: Vec<usize>,
    alignments: HashMap<usize, Residue>,
}

impl Case {
    fn parse(text: &str) -> Self {
        let (givens, statements): (Vec<_>, Vec<_>) = text.lines().partition(|line| line.starts_with("given "));
        let mut case = Self { body: body(&statements.join("\n")), ..Self::default() };
        let number = |text: &str| text.parse::<usize>().unwrap();
        for given in givens {
            match given.split(' ').collect::<Vec<_>>()[1..] {
                [parameter, "is", "fixed"] => case.fixed.push(number(parameter)),
                [parameter, "is", "a", "multiple", "of", factor] => {
                    case.alignments.insert(number(parameter), Residue::multiples_of(number(factor) as u64));
                }
                [port, "is", values] => {
                    let (parameter, word) = port.split_once('.').unwrap();
                    let (low, high) = values.split_once("..=").unwrap_or((values, values));
                    let values = Interval { low: low.parse().unwrap(), high: high.parse().unwrap() };
                    case.known.push((Port { parameter: number(parameter), word: number(word) }, values));
                }
                [parameter, "points", "to", memory] => {
                    let memory = match memory {
                        "global" => Memory::Global,
                        "read-only" => Memory::ReadOnly,
                        "streamed" => Memory::Streamed,
                        "shared" => Memory::Shared,
                        "cluster" => Memory::Cluster { chunk: 1024 },
                        _ => panic!("`{memory}` is no kind of memory"),
                    };
                    case.memory.insert(number(parameter), memory);
                }
                _ => panic!("cannot read `{given}`"),
            }
        }
        case
    }

    fn pointers(&self) -> Pointers {
        Pointers::of(&self.body, |port| port.word == 0 && self.memory.contains_key(&port.parameter))
    }

    fn memory(&self, parameter: usize) -> Memory {
        self.memory.get(&parameter).copied().unwrap_or(Memory::Global)
    }

    fn show(&self, output: &Body) -> String {
        output.verify().unwrap_or_else(|error| panic!("{error} in\n{output}"));
        if *output == self.body { "unchanged\n".to_owned() } else { output.to_string() }
    }
}

fn check(file: &str, rewrite: impl Fn(&Case) -> Option<String>) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/rewrites").join(file);
    let (text, mut cases, mut failures) = (fs::read_to_string(&path).unwrap(), Vec::new(), String::new());
    for case in text.split("=== ").skip(1) {
        let (title, rest) = case.split_once('\n').unwrap();
        let (input, expected) = rest.split_once("---\n").unwrap();
        let case = Case::parse(input);
        case.body.verify().unwrap_or_else(|error| panic!("{title}: {error}"));
        let output = rewrite(&case).unwrap_or_else(|| "refused\n".to_owned());
        if output.trim_end() != expected.trim_end() {
            failures += &format!("\n=== {title}\nexpected:\n{}\nfound:\n{output}", expected.trim_end());
        }
        cases.push(format!("=== {title}\n{input}---\n{output}"));
    }
    assert!(!cases.is_empty(), "{file} has no cases");
    if env::var_os("CUDA_GRAPH_TEST_BLESS").is_some() {
        return fs::write(path, cases.join("\n")).unwrap();
    }
    assert!(failures.is_empty(), "in {file}:\n{failures}");
}

#[test]
fn address_spaces() {
    check("address_spaces.txt", |case| {
        Some(case.show(&name_address_spaces(&case.body, &case.pointers(), |it| case.memory(it))))
    });
}

#[test]
fn batching() {
    check("batching.txt", |case| Some(case.show(&batch_loops(&case.body))));
}

#[test]
fn cold_paths() {
    check("cold_paths.txt", |case| Some(case.show(&branch_to_cold_paths(&case.body))));
}

#[test]
fn distribution() {
    check("distribution.txt", |case| {
        let named = name_address_spaces(&case.body, &case.pointers(), |it| case.memory(it));
        Some(case.show(&distribute(&named, &case.pointers(), |it| case.memory(it))))
    });
}

#[test]
fn if_conversion() {
    check("if_conversion.txt", |case| {
        let flat = if_convert(&case.body)?;
        let [active, broken] = [flat.active, flat.broken].map(Operand::from);
        Some(format!("active {active}, broken {broken}\n{}", case.show(&flat.body)))
    });
}

#[test]
fn routes() {
    check("routes.txt", |case| {
        let flat = if_convert(&case.body).expect("the body can be if-converted");
        let form = |verb, (body, route)| format!("{verb} {}\n{}", Operand::Register(route), case.show(&body));
        flat.has_route(|port| case.fixed.contains(&port.parameter))
            .then(|| form("learning", flat.learning_route()) + &form("following", flat.following_route()))
    });
}

#[test]
fn unrolling() {
    check("unrolling.txt", |case| Some(case.show(&unroll(&case.body, &case.known)?)));
}

fn first_loads(case: &Case, choice: Choice) -> Option<String> {
    let loads = FirstLoads::of(&case.body, &case.pointers(), |port| case.fixed.contains(&port.parameter), choice)?;
    let rest = loads.rest(9, matches!(choice, Choice::Leading(_)));
    Some(format!("{} bytes, early\n{}rest\n{}", loads.bytes(), case.show(&loads.early(9)), case.show(&rest)))
}

#[test]
fn preloading() {
    check("preloading.txt", |case| first_loads(case, Choice::Largest(12)));
    check("preloading_always.txt", |case| first_loads(case, Choice::Leading(16)));
    check("preloading_many.txt", |case| first_loads(case, Choice::Many(12)));
}

/// The first two instructions are sunk, and anchored if parameter 0 is fixed.
#[test]
fn sinking() {
    check("sinking.txt", |case| {
        let mut body = case.body.clone();
        sink(&mut body, 0..2, case.fixed.contains(&0));
        Some(case.show(&body))
    });
}

#[test]
fn narrowing() {
    check("narrowing.txt", |case| Some(case.show(&narrow(&case.body, &case.known))));
}

#[test]
fn short_integers() {
    check("short_integers.txt", |case| Some(case.show(&spell_out_short_integers(&case.body))));
}

#[test]
fn additions() {
    check("split_additions.txt", |case| {
        let named = name_address_spaces(&case.body, &case.pointers(), |it| case.memory(it));
        Some(case.show(&split_additions(&named, &case.pointers(), |it| case.memory(it) == Memory::Shared)))
    });
}

#[test]
fn tile_products() {
    for target in [75, 80] {
        let file = format!("tile_products_sm_{target}.txt");
        check(&file, |case| Some(case.show(&lower_tile_products(&case.body, target))));
    }
}

#[test]
fn extremes() {
    let for_target = |case: &Case, target| format!("sm_{target}\n{}", case.show(&lower_extremes(&case.body, target)));
    check("extremes.txt", |case| Some(for_target(case, 75) + &for_target(case, 80)));
}

#[test]
fn float_signs() {
    check("float_signs.txt", |case| Some(case.show(&name_float_signs(&case.body))));
}

#[test]
fn reconvergence() {
    check("reconvergence.txt", |case| Some(case.show(&reconverge_after_calls(&case.body))));
}

#[test]
fn load_merging() {
    check("load_merging.txt", |case| {
        Some(case.show(&merge_loads(&case.body, |port| {
            case.alignments.get(&port.parameter).copied().unwrap_or(Residue::ANY)
        })))
    });
}

#[test]
fn only_a_short_body_is_if_converted() {
    let additions = |count| body(&format!("{} ret;", "add.s32 %r0, %r0, 1;".repeat(count)));
    assert!(if_convert(&additions(99)).is_some());
    assert!(if_convert(&additions(100)).is_none());
}

#[test]
fn a_route_has_room_for_32_guards() {
    let has_route = |count| {
        let loads: String = (0..count).map(|at| format!("L{at}: ld.b32 %r0, [%rd0];")).collect();
        if_convert(&body(&loads)).unwrap().has_route(|_| true)
    };
    assert_eq!([has_route(32), has_route(33)], [true, false]);
}

/// Each loop is too long to unroll. If each were tried in every iteration of those around it, this would never end.
#[test]
fn deeply_nested_loops_are_each_tried_once() {
    let nest = (0..9).fold("ex2.approx.f32 %r9, %r9;".to_owned(), |inner, at| {
        format!(
            "mov.b32 %r{at}, 0; L{at}: {inner}
             add.s32 %r{at}, %r{at}, 1; setp.lt.u32 %p0, %r{at}, 5000; @%p0 bra L{at};"
        )
    });
    let unrolled = unroll(&body(&nest), &[]).unwrap();
    unrolled.verify().unwrap();
    assert_eq!(Flow::of(&unrolled).unwrap().loops().unwrap().len(), 9);
    assert_eq!(unrolled.instructions().filter(|it| it.opcode() == Opcode::Ex2).count(), 1);
}

/// Runs what a division by a constant becomes, since no text shows whether its factor is exact.
#[test]
fn a_narrowed_division_is_exact_for_every_kind_of_divisor() {
    let mut random = fastrand::Rng::with_seed(1);
    let edges = (0..32).flat_map(|bit| [(1_u32 << bit) - 1, 1 << bit, (1 << bit) + 1]).chain([u32::MAX]);
    let most = i32::MAX as u32;
    for divisor in edges.skip(1).chain(1..300).chain((0..300).map(|_| random.u32(1..) >> random.u32(..20) | 1)) {
        let input = body(&format!("// graph.in %r0, 0, 0\n div.u32 %r1, %r0, {divisor}; rem.u32 %r2, %r0, {divisor};"));
        let output = narrow(&input, &[(Port { parameter: 0, word: 0 }, Interval::new(0, most))]);
        let last_multiple = most / divisor * divisor;
        for dividend in [0, 1, (divisor - 1).min(most), last_multiple.saturating_sub(1), last_multiple, most] {
            let mut registers = [0; 32];
            for instruction in output.instructions() {
                let source = |at: usize| match instruction.operands[at] {
                    Operand::Register(register) => registers[register.number as usize],
                    Operand::Integer(value) => value as u32,
                    ref other => panic!("`{other}` is no number"),
                };
                registers[instruction.result().unwrap().number as usize] = match &*instruction.operation.to_string() {
                    "graph.in" => dividend,
                    "mov.b32" | "cvt.u32.u32" => source(1),
                    "mul.hi.u32" => ((u64::from(source(1)) * u64::from(source(2))) >> 32) as u32,
                    "shr.u32" => source(1) >> source(2),
                    "mad.lo.s32" => source(1).wrapping_mul(source(2)).wrapping_add(source(3)),
                    other => panic!("`{other}` is left in a division by {divisor}"),
                };
            }
            assert_eq!(registers[1..3], [dividend / divisor, dividend % divisor], "{dividend} by {divisor}");
        }
    }
}
