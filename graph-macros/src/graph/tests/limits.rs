//! Deep input is expanded or refused, within the stack that rustc gives a macro.

use super::{accepts, rejects};
use crate::graph::cuda_graph;

const RUSTC_STACK: usize = 8 << 20;

fn on_rustc_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(RUSTC_STACK).spawn(test).unwrap().join().unwrap();
}

fn nested(open: &str, inner: &str, close: &str, depth: usize) -> String {
    format!("{}{inner}{}", open.repeat(depth), close.repeat(depth))
}

#[test]
fn blocks_nest_up_to_the_limit() {
    on_rustc_stack(|| {
        accepts(&nested("if s < n + 1 {", "k(&mut x);", "}", 99));
        rejects(&nested("if c {", "k(&mut x);", "}", 100), "100 levels");
    });
}

#[test]
fn long_flat_graphs_have_no_limit() {
    accepts(&"if s < 1 { } ".repeat(2000));
    accepts(&format!("match s {{ {} }}", String::from_iter((0..2000).map(|arm| format!("{arm} => k(-1),")))));
    let nodes = String::from_iter((0..2000).map(|node| format!("node n{node} = k(&mut x);")));
    accepts(&format!("{nodes} edge n0 {};", String::from_iter((1..2000).map(|node| format!("-> n{node}")))));
}

#[test]
fn no_chain_overflows_the_stack() {
    on_rustc_stack(|| {
        for (prefix, open, close) in [
            ("", "(", ")"),
            ("", "{", "}"),
            ("", "-", ""),
            ("", "&", ""),
            ("", "", " + x"),
            ("", "", ".f()"),
            ("", "", "[0]"),
            ("", "", " as u8"),
            ("", "x = ", ""),
            ("", "return ", ""),
            ("", ".. ", ""),
            ("", "|a, b| ", ""),
            ("", "if ", " {} else {}"),
            ("", "if c { 1 } else ", ""),
            ("", "c || ", ""),
            ("x as ", "A<B, ", ">"),
            ("x as ", "&", ""),
            ("x as ", "<", ">::A"),
            ("x as ", "fn() -> ", ""),
        ] {
            for depth in [45, 65, 95, 140, 195, 290, 590, 5000] {
                let source = format!("s = {prefix}{};", nested(open, "x", close, depth));
                let output = cuda_graph(source.parse().unwrap()).to_string();
                assert!(depth < 5000 || output.contains("more than"), "{open}x{close}");
            }
        }
    });
}
