//! Any input gives errors or an expression, and never a panic.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::graph::cuda_graph;

const WORDS: &str = "node edge if else match while do repeat in for break continue rev step_by let mut unsafe as alloc scalar free copy \
    fill swap empty host record wait graph capture foreign rows min sqrt a b x r#fn _ self 'l 0 1 -1 2.5 \"s\" \
    340282366920938463463374607431768211456 ; ; ; , , = == += -> => <<< >>> < > :: : . .. ..= & | || && + - * ! ? #";

fn word() -> impl Strategy<Value = String> {
    select(Vec::from_iter(WORDS.split_whitespace().map(String::from)))
}

fn soup() -> impl Strategy<Value = String> {
    let tree = word().prop_recursive(4, 40, 8, |inner| {
        (select(&[("(", ")"), ("[", "]"), ("{", "}")]), vec(inner, 0..8))
            .prop_map(|((open, close), trees)| format!("{open} {} {close}", trees.join(" ")))
    });
    vec(tree, 0..12).prop_map(|trees| trees.join(" "))
}

/// Statements that parse, over so few names that the checker has much to say.
fn program() -> impl Strategy<Value = String> {
    let simple = select(
        &[
            "k ( & x , & mut y [ 1 .. s ] . rows ( 2 ) , - s as f32 )",
            "k <<< ( s , 2 ) , 32 , 0 >>> ( & mut x )",
            "unsafe { foreign ( f <<< 1 , 1 >>> ( & x , 1 ) ) }",
            "host ( | v | { } , & y )",
            "x [ s ] += if s > 0 && c { min ( s , 1 ) } else { 2 }",
            "let x = alloc :: < u8 > ( 4 )",
            "let s = scalar ( y [ 0 ] )",
            "free ( x )",
            "copy ( & x , & mut y )",
            "empty ( )",
            "graph ( & g )",
            "break",
            "continue",
            "let ( s , v ) = ( x [ s ] . a [ 1 ] , & mut y [ s .. ] )",
            "x [ 1 .. ] = v * [ s , 1 ] [ 0 ] + y [ .. s ]",
            "k ( v , & mut x [ s ] )",
        ][..],
    );
    let block = |statement: BoxedStrategy<String>| {
        let named = (select(&["", "", "", "node a =", "node b =", "node c ="]), statement);
        let edge = select(&["edge a -> b ;", "edge [ b , c ] -> a ;"]).prop_map(String::from);
        let item = prop_oneof![8 => named.prop_map(|(name, statement)| format!("{name} {statement} ;")), 1 => edge];
        vec(item, 0..5).prop_map(|items| items.join(" "))
    };
    let statement = simple.prop_map(String::from).prop_recursive(3, 20, 4, move |inner| {
        let forms = select(
            &[
                "if s > 0 { @ } else { }",
                "match s { 0 | 1 => { @ } _ => empty ( ) }",
                "if let Some ( s ) = x { @ }",
                "match c { A ( x ) if s => { @ } }",
                "repeat s in ( 0 .. s ) . rev ( ) . step_by ( 2 ) { @ }",
                "while s < 2 { @ }",
                "do { @ } while c",
                "repeat s in 0 .. 2 { @ }",
                "for x in all { @ }",
            ][..],
        );
        (forms, block(inner)).prop_map(|(form, body)| form.replace('@', &body))
    });
    block(statement.boxed())
}

/// A program with a few of its words replaced.
fn damaged() -> impl Strategy<Value = String> {
    (program(), vec((any::<prop::sample::Index>(), word()), 0..3)).prop_map(|(program, changes)| {
        let mut words: Vec<&str> = program.split(' ').collect();
        for (at, word) in &changes {
            let old = at.get_mut(&mut words);
            if !"()[]{}".contains(*old) {
                *old = word;
            }
        }
        words.join(" ")
    })
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(5000))]

    #[test]
    fn the_output_is_always_an_expression(source in prop_oneof![soup(), damaged()]) {
        let output = cuda_graph(source.parse().unwrap());
        prop_assert!(syn::parse2::<syn::Expr>(output.clone()).is_ok(), "{output}");
    }
}

#[test]
fn a_keyword_in_the_place_of_a_kernel_gives_an_expression_too() {
    for name in ["self", "Self", "super", "crate", "self::super", "a::self"] {
        let output = cuda_graph(format!("{name}(&x);").parse().unwrap());
        assert!(syn::parse2::<syn::Expr>(output.clone()).is_ok(), "{output}");
    }
}
