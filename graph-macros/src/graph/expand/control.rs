//! Statements that hold blocks.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::Expr;

use super::block::{block, names};
use super::memory::place;
use super::value::{condition, size, value};
use super::{add, local, support};
use crate::graph::excerpt::Excerpt;
use crate::graph::syntax::{Adaptor, Arm, Block, Counted, HostArm, Loop, Statement, Test, Value};

/// A statement whose `arms` add their blocks to a `Choice`, each only if the host cannot rule it out.
fn choice(statement: &Statement, keyword: &str, arms: TokenStream) -> TokenStream {
    let (choice, builder, mut inner) = (local("arms"), local("builder"), Vec::new());
    statement.kind.blocks().into_iter().for_each(|body| names(body, &mut inner));
    let inputs =
        statement.inputs.iter().map(|it| support(&Excerpt::new(it), quote!(Place::graph_input), place(it, false)));
    let finish = quote_spanned!(statement.span=> #choice.finish(&mut #builder, #keyword, &[#(#inner),*]));
    quote!({
        let mut #choice = ::cuda_graph::macro_support::Choice::new([#(#inputs),*]);
        let _ = &mut #choice;
        #arms
        #finish
    })
}

fn arm(body: &Block) -> TokenStream {
    let (choice, body) = (local("arms"), block(body));
    quote!({ #choice.arm(#body); })
}

/// An arm that is reached if no earlier one is sure to run, and then runs if `test` holds, or if there is none.
fn next_arm(test: Option<TokenStream>, body: &Block) -> TokenStream {
    let (choice, arm, test) = (local("arms"), arm(body), test.into_iter());
    quote!(if #choice.is_open() { #(if #test)* #arm })
}

fn may_hold(condition: TokenStream) -> TokenStream {
    let (choice, host) = (local("arms"), local("host"));
    quote!(#choice.may_hold(&#host, #condition))
}

pub fn conditional(statement: &Statement, branches: &[(Test, Block)], otherwise: Option<&Block>) -> TokenStream {
    let test = |test: &Test| match test {
        Test::Value(test) => may_hold(condition(test)),
        Test::Host(test) => quote!(#test),
    };
    let arms = branches.iter().map(|(condition, body)| next_arm(Some(test(condition)), body));
    choice(statement, "if", arms.chain(otherwise.map(|body| next_arm(None, body))).collect())
}

pub fn selection(statement: &Statement, selector: &Value, arms: &[Arm]) -> TokenStream {
    let (chosen, first) = (local("selector"), value(selector));
    let arms = arms.iter().map(|arm| {
        let literals: Option<Vec<_>> = arm.patterns.iter().map(|it| it.literal.as_ref().map(|it| &it.0)).collect();
        let test =
            literals.map(|literals| support(&selector.source, quote!(is_any), quote!(&#chosen, &[#(#literals),*])));
        next_arm(test.map(may_hold), &arm.body)
    });
    choice(statement, "match", quote!(let #chosen = #first; #(#arms)*))
}

pub fn host_selection(statement: &Statement, selector: &Expr, arms: &[HostArm]) -> TokenStream {
    let arms = arms.iter().map(|HostArm { pattern, guard, body }| {
        let (guard, body) = (guard.iter(), arm(body));
        quote!(#pattern #(if #guard)* => #body)
    });
    choice(statement, "match", quote!(match #selector { #(#arms)* }))
}

pub fn conditional_loop(span: Span, repeated: &Loop) -> TokenStream {
    let (condition, body) = (condition(&repeated.condition), block(&repeated.body));
    let call = if repeated.tests_first {
        add(span, "while_loop", quote!(#condition, #body))
    } else {
        add(span, "do_while", quote!(#body, #condition))
    };
    if repeated.relies_on.is_empty() {
        return call;
    }
    let source = &repeated.condition.source;
    let with = |others, variable| support(source, quote!(also_reads), quote!(#others, #variable));
    let variables = repeated.relies_on.iter().map(|variable| place(variable, false));
    let proof = support(source, quote!(loop_ends), variables.fold(quote!(::cuda_graph::macro_support::Fixed), with));
    quote!({
        if false {
            #proof;
        }
        #call
    })
}

pub fn repeat(span: Span, Counted { counter, start, end, inclusive, adaptors }: &Counted, body: &Block) -> TokenStream {
    let [range, sequence, host, builder] = ["range", "sequence", "host", "builder"].map(local);
    let (first, last, body) = (value(start), value(end), block(body));
    let label = counter.as_ref().map(Ident::to_string).map(|name| quote!(.label(#name)));
    let (before, count, call) = if adaptors.is_empty() {
        let function = if *inclusive { quote!(Counter::inclusive) } else { quote!(Counter::new) };
        let bounds = support(&end.source, function, quote!(#first, #last));
        (quote!(let #range = #bounds #label;), quote!(#range.value()), add(span, "repeat", quote!(#range, #body)))
    } else {
        let bounds = support(&end.source, quote!(Sequence::new), quote!(&#host, #first, #last, #inclusive));
        let adaptors = adaptors.iter().map(|adaptor| match adaptor {
            Adaptor::Rev => quote!(.rev()),
            Adaptor::StepBy(step) => {
                let size = size(step);
                quote_spanned!(step.source.start=> .step_by(&#host, #size))
            }
        });
        (
            quote!(let #sequence = #bounds #(#adaptors)*; let #range = #sequence.counter() #label;),
            quote!(#sequence.at(#range.value())),
            quote_spanned!(span=> #sequence.repeat(&mut #builder, #range, #body)),
        )
    };
    let counter = counter.as_ref().map(|counter| quote!(let #counter = #count; let _ = &#counter;));
    quote!({
        #before
        #host.steady(#range.value(), ::core::option::Option::None);
        #counter
        #call
    })
}
