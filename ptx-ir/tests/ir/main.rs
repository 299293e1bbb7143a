//! Tests of `ptx-ir` through its public interface, on small pieces of PTX text.

mod calls;
mod flow;
mod index;
mod interval;
mod pointers;
mod rewrites;
mod stores;
mod syntax;
mod verifier;

use ptx_ir::{Body, Function, Module};

const HEADER: &str = ".version 8.6\n.target sm_90\n.address_size 64\n";

/// A function of these statements, on one line with ten registers of each usual width. Printing keeps their names, and
/// a register that is added gets a number from 10 on.
fn function(statements: &str) -> String {
    format!(".func f() {{ .reg .pred %p<10>; .reg .b16 %rs<10>; .reg .b32 %r<10>; .reg .b64 %rd<10>; {statements}\n}}")
}

#[track_caller]
fn body(statements: &str) -> Body {
    Function::parse(&function(statements)).unwrap().body
}

#[track_caller]
fn module(items: &str) -> Module {
    Module::parse(&format!("{HEADER}{items}")).unwrap()
}
