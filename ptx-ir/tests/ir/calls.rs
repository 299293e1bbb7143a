//! The stack that a body's calls need, and inlining one body into another.

use ptx_ir::analysis::Stack;
use ptx_ir::{Space, Statement, Variable};

use crate::{body, module};

/// What a function with no registers or locals takes.
const LINKAGE: u64 = 64;
const INDIRECT: &str = ".param .b32 a; P: .callprototype ()_ (.param .b32 _); call %rd0, (a), P;";

fn below(statements: &str, items: &str) -> (u64, Vec<String>, bool) {
    let stack = Stack::below(&body(statements), &module(items).items.iter().collect::<Vec<_>>());
    let mut recursive: Vec<_> = stack.recursive.iter().map(ToString::to_string).collect();
    recursive.sort();
    (stack.bytes, recursive, stack.is_static)
}

#[test]
fn the_deepest_chain_of_calls_counts() {
    let items = ".func leaf() { .local .b8 a[1]; .local .align 16 .b8 b[100]; }
                 .func middle() { .reg .b64 %rd<2>; call leaf; }
                 .func crowded() { .reg .b64 %rd<1000>; }";
    let leaf = 116 + LINKAGE;
    assert_eq!(below(".local .b8 own[4096];", items), (0, vec![], true));
    assert_eq!(below("call leaf; call middle; call leaf;", items), (leaf + 16 + LINKAGE, vec![], true));
    assert_eq!(below("call crowded;", items), (512 + LINKAGE, vec![], true));
}

#[test]
fn only_the_functions_on_a_cycle_are_recursive() {
    let items = ".func start() { call even; } .func even() { call odd; } .func odd() { call even; call leaf; }
                 .func leaf() {}";
    assert_eq!(below("call start;", items), (4 * LINKAGE, vec!["even".into(), "odd".into()], false));
    assert_eq!(below("call own;", ".func own() { call own; }"), (2 * LINKAGE, vec!["own".into()], false));
}

#[test]
fn a_call_through_a_pointer_reaches_what_has_its_address_taken_and_fits() {
    let items = ".func small(.param .b32 a) { .local .b8 b[10]; } .func large(.param .b32 a) { .local .b8 b[100]; }
                 .func other() { .local .b8 b[1000]; }";
    let in_code = format!("mov.b64 %rd0, small; mov.b64 %rd1, other; {INDIRECT}");
    assert_eq!(below(&in_code, items), (10 + LINKAGE, vec![], false));
    let with_table = format!("{items} .global .u64 table[2] = {{small, large}};");
    assert_eq!(below(INDIRECT, &with_table), (100 + LINKAGE, vec![], false));
    assert_eq!(below(".param .b32 a; call %rd0, (a), table;", &with_table), (100 + LINKAGE, vec![], false));
}

#[test]
fn a_function_can_call_itself_through_a_pointer() {
    let items = format!(".func again(.param .b32 own) {{ .reg .b64 %rd<1>; mov.b64 %rd0, again; {INDIRECT} }}");
    assert_eq!(below(".param .b32 a; call again, (a);", &items).1, ["again"]);
}

#[test]
fn an_adopted_body_gets_new_names_throughout() {
    let mut outer = body(".local .b8 own[4]; A: ret;");
    let inner = body(
        ".local .b8 depot[8]; A: @!%p1 ld.local.v2.b32 {%r0, %r1}, [depot+4]; and.pred %p0, %p0, !%p1;
         T: .branchtargets A, B; brx.idx %r0, T; B: bra A;",
    );
    let depot = outer.declare(Variable::bytes(Space::Local, 8, 1));
    let names = outer.adopt(&inner, vec![depot]);
    for statement in &inner.statements {
        match statement {
            Statement::Label(label) => outer.mark(names.label(*label)),
            _ => outer.push(names.instruction(statement.instruction().unwrap())),
        }
    }
    outer.verify().unwrap();
    let expected = "$L0:
    ret;
$L1:
    @!%p11 ld.local.v2.b32 {%r10, %r11}, [$V1+4];
    and.pred %p10, %p10, !%p11;
    $D1: .branchtargets $L1, $L2;
    brx.idx %r10, $D1;
$L2:
    bra $L1;
";
    assert_eq!(outer.to_string(), expected);
}
