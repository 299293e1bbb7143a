//! Finding items by LLVM's layout, which has to agree with parsing the whole text.

use ptx_ir::{Index, Module};

use crate::HEADER;

const LLVM: &str = include_str!("llvm.ptx");

#[test]
fn each_item_is_found_as_the_parser_reads_it() {
    for text in [LLVM.to_owned(), LLVM.replace('\n', "\r\n")] {
        let (index, module) = (Index::new(&text), Module::parse(&text).unwrap());
        assert_eq!(module.items.len(), 10);
        for (item, number) in module.items.iter().zip(0..) {
            assert_eq!(index.named(item.name()), Some(number), "{}", item.name());
            assert_eq!(index.parse(number).as_ref(), Ok(item));
            assert_eq!(index.is_external(number), ["vprintf", "dynamic"].contains(&&**item.name()));
        }
        assert_eq!([index.named("func_retval0"), index.named("t")], [None, None]);
    }
}

#[test]
fn a_body_is_found_by_its_marker() {
    let index = Index::new(LLVM);
    assert_eq!([index.body(u64::MAX), index.body(0)], [index.named("body"), None]);
    assert_eq!(Index::new(".func cut()\n{\n\t// graph.body 1\n").body(1), None);
}

#[test]
fn an_item_that_cannot_be_read_does_not_hide_the_others() {
    let text = format!("{HEADER}.func bad()\n{{\n\t?\n}}\n.func good()\n{{\n}}\n");
    let index = Index::new(&text);
    assert_eq!(index.parse(index.named("bad").unwrap()).unwrap_err().line, 6);
    assert_eq!(&**index.parse(index.named("good").unwrap()).unwrap().name(), "good");
}

/// The text of `global_asm!` comes in its author's layout.
#[test]
fn braces_in_other_places_do_not_hide_what_follows() {
    for odd in [".func odd() {\n  ret;\n}\n", ".func odd()\n{\n{\n}\n\tret;\n}\n"] {
        let text = format!("{odd}.global .u32 after;\n");
        let index = Index::new(&text);
        assert_eq!([index.named("odd"), index.named("after")], [Some(0), Some(1)], "{odd}");
        assert_eq!(index.parse(0).unwrap().function().unwrap().body.to_string(), "    ret;\n");
    }
}
