//! Pairs of graphs on either side of what tokens prove.

use super::{accepts, errors, rejects};

fn pair(first: &str, second: &str) -> String {
    format!("node a = {first}; node b = {second};")
}

#[test]
fn places_race_when_they_are_surely_the_same() {
    for (write, read) in [
        ("x", "x"),
        ("*x", "(x)"),
        ("layer.weights", "layer.weights"),
        ("bufs[i]", "bufs[i]"),
        ("bufs[2]", "bufs[2]"),
        ("x[0..4]", "x[3..]"),
        ("x[..=4]", "x[4..5].rows(1)"),
        ("x[i..j]", "x[..]"),
    ] {
        rejects(&pair(&format!("k(&mut {write})"), &format!("k(&{read})")), "race");
        rejects(&format!("k(&mut {write}, &{read});"), "passed twice");
    }
}

#[test]
fn places_that_may_differ_are_left_to_the_runtime() {
    for (write, read) in [
        ("layer.weights", "layer.bias"),
        ("bufs[i]", "bufs[j]"),
        ("bufs[next()]", "bufs[next()]"),
        ("pick()", "pick()"),
        ("x[0..4]", "x[4..]"),
        ("x[2..2]", "x"),
        ("x[i..j]", "x[j..k]"),
        ("x[i..j]", "x[0..4]"),
    ] {
        accepts(&pair(&format!("k(&mut {write})"), &format!("k(&{read})")));
        accepts(&format!("k(&mut {write}, &{read});"));
    }
}

#[test]
fn every_position_of_a_scalar_expression_is_a_read() {
    for reader in [
        "k(s + 1)",
        "k<<<s>>>()",
        "k<<<(1, s), 1>>>()",
        "k(&x[..s])",
        "k(&x.rows(s))",
        "x[s] = 0",
        "let t = scalar(s.abs())",
        "if s > 0 {}",
        "match s { _ => {} }",
        "repeat _ in 0..s {}",
        "if c { for _ in 0..2 { k(s as f64); } }",
    ] {
        rejects(&pair("s = 1", reader), "race on `s`");
    }
}

#[test]
fn host_code_is_no_read() {
    accepts(&pair("k(&mut x)", "k(x.len())"));
    accepts(&pair("s = 1", "k(if first { 0 } else { s })"));
    accepts(&pair("k(n)", "k(n)"));
}

#[test]
fn a_path_that_might_exist_excuses_a_race() {
    let around = |middle: &str| format!("node a = k(&mut x); {middle} node b = k(&x);");
    for middle in ["k(&mut x);", "empty();", "graph(&child);", "for t in all { k(&mut t); }", "k(&mut pick());"] {
        accepts(&around(middle));
    }
    for middle in ["k(&x);", "k(&mut y);", "node e = empty();", "node c = graph(&child);", "k(n, &mut y);"] {
        rejects(&around(middle), "race");
    }
    accepts("repeat _ in 0..2 { node a = k(&mut x); node c = if done { break; } node b = k(&x); }");
}

#[test]
fn a_path_can_pass_through_the_next_iteration_of_a_for() {
    accepts("node a = k(&mut x); for _ in 0..2 { k(&z, &mut w); k(&x, &mut z); } node b = k(&w, &mut x);");
    rejects("for _ in 0..2 { k(&mut x); node a = k(&mut x); node b = k(&x); }", "race");
}

#[test]
fn variables_that_are_spelled_alike_are_distinct() {
    accepts("node a = k(&mut t); node c = let t = alloc(4); node b = k(&mut t); edge c -> b;");
    accepts("for t in p { node a = k(&mut t); } for t in q { node a = k(&mut t); }");
    accepts("node a = k(&mut bufs[i]); for i in 0..1 { node b = k(&bufs[i]); }");
}

#[test]
fn edges_can_run_against_the_text() {
    accepts("edge b -> a; node a = k(&x); node b = k(&mut x);");
    accepts("let t = alloc(4); node f = free(t); node u = k(&t); edge u -> f;");
    rejects("node a = k(&mut x); k(&x, &mut y); node b = k(&y); edge b -> a;", "cycle");
}

#[test]
fn a_loop_is_refused_only_if_nothing_can_end_it() {
    for body in ["s += 1;", "k(&mut s);", "if c { break; }", "graph(&child);", "for t in all { t = 0; }"] {
        accepts(&format!("s = 0; while s < 9 {{ {body} }}"));
    }
    for body in ["", "k(&s, &mut x);", "repeat _ in 0..2 { break; }", "let s = scalar(0); s += 1;"] {
        rejects(&format!("s = 0; while s < 9 {{ {body} }}"), "cannot end");
    }
    accepts("while more() { k(&mut x); }");
    accepts("do { k(&mut x); } while false;");
}

#[test]
fn a_misspelled_edge_is_not_also_a_race() {
    rejects("node first = k(&mut x); node second = k(&x); edge first -> secnod;", "no node is named");
    rejects("node a = k(&mut x); node a = k(&x);", "already has a node");
    rejects(
        "node a = k(&mut x); node b = k(&x); if c { node i = empty(); edge a -> i; } edge a -> b;",
        "another block",
    );
}

#[test]
fn independent_mistakes_are_reported_together() {
    let source = "node a = k(&mut x); node b = k(&x); node c = empty(); edge c -> c; edge c -> d; k(&y, &mut y);";
    assert_eq!(errors(source).len(), 4);
    assert_eq!(errors("1 + 1; if c { loop {} k(&x[..][..]); } k(); copy(&x);").len(), 4);
}

#[test]
fn the_words_of_the_language_are_not_reserved() {
    accepts("node = 1; edge[0] = 2; repeat += 3; node(&x); edge(&x); repeat(&x); kernels::copy(1); fill::<f32>();");
}
