//! Blocks, names, edges and `for`.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::ext::IdentExt;

use super::{local, statement};
use crate::graph::syntax::{Block, For, Item, Kind, Statement};

/// An expression whose value is the block's `GraphBuilder`.
pub fn block(block: &Block) -> TokenStream {
    builder(has_names(block), items(block))
}

/// As [`block`], for a block that holds only this loop.
pub fn repeated_block(repeated: &For) -> TokenStream {
    builder(has_names(&repeated.body), iterations(repeated))
}

fn builder(has_names: bool, statements: TokenStream) -> TokenStream {
    let (builder, names) = (local("builder"), local("names"));
    let start = has_names
        .then(|| quote!(let mut #names: ::cuda_graph::macro_support::Names = ::core::default::Default::default();));
    let finish = has_names.then(|| quote!(#names.connect(&mut #builder);));
    quote!({
        let mut #builder = ::cuda_graph::macro_support::GraphBuilder::new();
        #start
        #statements
        #finish
        #builder
    })
}

fn has_names(block: &Block) -> bool {
    block.items.iter().any(|item| match item {
        Item::Statement(statement) => statement.name.is_some(),
        Item::Edges(_) => true,
        Item::For(repeated) => has_names(&repeated.body),
    })
}

fn items(block: &Block) -> TokenStream {
    let item = |item: &Item| match item {
        Item::Statement(statement) => named(statement),
        Item::Edges(lists) => edges(lists),
        Item::For(repeated) => iterations(repeated),
    };
    block.items.iter().map(item).collect()
}

fn named(statement: &Statement) -> TokenStream {
    let (builder, names, node) = (local("builder"), local("names"), local("node"));
    let naming = statement.name.as_ref().map(spelling).map(|name| quote!(#names.name(&mut #builder, #node, #name);));
    let binding = if naming.is_some() { quote!(#node) } else { quote!(_) };
    let statement = statement::statement(statement, &binding);
    quote!(#statement #naming)
}

fn edges(lists: &[Vec<Ident>]) -> TokenStream {
    let names = local("names");
    let lists = lists.iter().map(|list| list.iter().map(spelling)).map(|list| quote!(&[#(#list),*]));
    quote!(#names.edges(&[#(#lists),*]);)
}

/// The names of all the nodes in `block`, at any depth.
pub fn names(block: &Block, into: &mut Vec<String>) {
    for item in &block.items {
        match item {
            Item::Statement(statement) => {
                let declares = matches!(statement.kind, Kind::Alloc { .. } | Kind::Scalar { .. } | Kind::Free(_));
                into.extend(statement.name.as_ref().filter(|_| !declares).map(spelling));
                statement.kind.blocks().into_iter().for_each(|inner| names(inner, into));
            }
            Item::For(repeated) => names(&repeated.body, into),
            Item::Edges(_) => {}
        }
    }
}

fn spelling(name: &Ident) -> String {
    name.unraw().to_string()
}

fn iterations(For { pattern, iterator, body }: &For) -> TokenStream {
    let (names, statements) = (local("names"), items(body));
    let (enter, leave) = has_names(body).then(|| (quote!(#names.enter();), quote!(#names.leave();))).unzip();
    quote! {
        for #pattern in #iterator {
            #enter
            #statements
            #leave
        }
    }
}
