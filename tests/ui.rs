//! What the compiler says about `cuda_graph!`: nothing for a good graph, and one clear message for each mistake.
//!
//! The good graphs are modules of this test, so that clippy reads their expansions too. After a change of wording,
//! run with `TRYBUILD=overwrite` and read the difference.

#![deny(warnings)]

#[path = "ui/pass/forms.rs"]
mod forms;
#[path = "ui/pass/hygiene.rs"]
mod hygiene;
#[path = "ui/pass/values.rs"]
mod values;

#[test]
fn each_mistake_has_its_message() {
    trybuild::TestCases::new().compile_fail("tests/ui/fail/*.rs");
}
