//! Refuses input deep enough to overflow the stack, before anything recurses over it.

use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};

use crate::report::mistake;

/// Brackets of any kind, one inside another.
const MAX_NESTING: usize = 100;

/// Operators, brackets and keywords in one expression. Each can add a level to the syntax tree with no bracket around
/// it, and in a type a level takes 30 KiB of an unoptimized parser's stack.
const MAX_IN_EXPRESSION: usize = 200;

/// The same, with those in the heads of the statements around it and in the earlier arms of an `else if`.
const MAX_IN_ALL: usize = 600;

const NESTING_KEYWORDS: &[&str] =
    &["as", "become", "break", "dyn", "fn", "for", "if", "impl", "let", "match", "return", "while", "yield"];

/// Upper bounds on how deep a token lies in the syntax tree.
#[derive(Clone, Copy, Default)]
struct Depth {
    brackets: usize,
    in_expression: usize,
    in_all: usize,
}

impl Depth {
    fn count_operator(&mut self) {
        self.in_expression += 1;
        self.in_all += 1;
    }
}

pub fn check(tokens: TokenStream) -> syn::Result<()> {
    scan(tokens, Depth::default())
}

fn scan(tokens: TokenStream, outer: Depth) -> syn::Result<()> {
    let mut depth = outer;
    // A comma ends an operand, but not the generic arguments or closure parameters that it may stand in.
    let mut list_start = outer;
    let mut previous: Option<TokenTree> = None;
    for token in tokens {
        if starts_statement(previous.as_ref(), &token) {
            (depth, list_start) = (outer, outer);
        }
        match &token {
            TokenTree::Punct(punct) => match punct.as_char() {
                ',' => depth = list_start,
                '<' | '|' => {
                    depth.count_operator();
                    list_start = depth;
                }
                // The arrow of an edge: a chain of them is a flat list.
                '>' if is_punct(previous.as_ref(), '-') => {
                    (depth.in_expression, depth.in_all) = (depth.in_expression - 1, depth.in_all - 1);
                }
                ':' => {}
                _ => depth.count_operator(),
            },
            TokenTree::Ident(word) if word == "else" => depth.in_expression = outer.in_expression,
            TokenTree::Ident(word) if NESTING_KEYWORDS.iter().any(|keyword| word == keyword) => depth.count_operator(),
            TokenTree::Ident(_) | TokenTree::Literal(_) => {}
            TokenTree::Group(group) => {
                depth.count_operator();
                let mut inner = Depth { brackets: depth.brackets + 1, ..depth };
                if group.delimiter() == Delimiter::Brace
                    && !['<', ','].iter().any(|&it| is_punct(previous.as_ref(), it))
                {
                    inner.in_expression = outer.in_expression;
                }
                refuse_excess(inner, Ident::new("bracket", group.span_open()).into())?;
                scan(group.stream(), inner)?;
            }
        }
        refuse_excess(depth, token.clone())?;
        previous = Some(token);
    }
    Ok(())
}

fn refuse_excess(depth: Depth, token: TokenTree) -> syn::Result<()> {
    let message = if depth.brackets > MAX_NESTING {
        format!("brackets nest more than {MAX_NESTING} levels deep here")
    } else if depth.in_expression > MAX_IN_EXPRESSION {
        format!("this expression has more than {MAX_IN_EXPRESSION} operators")
    } else if depth.in_all > MAX_IN_ALL {
        format!("this statement, with those around it, has more than {MAX_IN_ALL} operators")
    } else {
        return Ok(());
    };
    Err(mistake(token, message, "flatten it, or compute a part of it in a statement of its own"))
}

fn is_punct(token: Option<&TokenTree>, symbol: char) -> bool {
    matches!(token, Some(TokenTree::Punct(punct)) if punct.as_char() == symbol)
}

/// Whether `token` begins a statement or a `match` arm.
fn starts_statement(previous: Option<&TokenTree>, token: &TokenTree) -> bool {
    let after_braces = matches!(previous, Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::Brace);
    match token {
        TokenTree::Ident(word) if after_braces => word != "else" && word != "as" && word != "in",
        TokenTree::Literal(_) if after_braces => true,
        TokenTree::Punct(punct) if punct.as_char() == '>' && is_punct(previous, '=') => true,
        _ => is_punct(previous, ';'),
    }
}
