//! Scalar expressions, and what the stages ask of Rust's own.

use proc_macro2::Ident;
use syn::visit::Visit;
use syn::{BinOp, Expr, Member, Pat, Type, UnOp};

use super::Memory;
use crate::graph::excerpt::Excerpt;

/// A scalar expression.
pub struct Value {
    pub form: Box<Form>,
    pub source: Excerpt,
}

pub enum Form {
    /// Literals and operators alone, which rustc types and evaluates.
    Constant(Expr),
    /// Rust that runs when the graph is built, and gives a plain value, a `Scalar`, a `Param` or an `Expr`.
    Host(Leaf),
    Index(Leaf, Value),
    /// `buffer[start..end]`, in an element-wise statement.
    View(Memory),
    Array(Vec<Value>),
    Unary(UnOp, Value),
    Binary(Value, BinOp, Value),
    Cast(Value, Type),
    /// A condition, then the values for true and for false. `&&` and `||` are this too.
    Select(Value, Value, Value),
    /// A function of the language, such as `sqrt`, called as a method or as a function.
    Math(Ident, Vec<Value>),
}

pub struct Leaf {
    pub expr: Expr,
    /// Set by the resolver, if `expr` may be a part of a value that is on the device.
    pub route: Option<Route>,
}

/// An expression's fields and indices, from the last inwards.
pub enum Route {
    Rust(Expr),
    Field {
        base: Box<Route>,
        member: Member,
        /// Whether `base` may be a handle. Finding out borrows all of it, which not every host struct allows.
        opens: bool,
        /// Whether `base` is surely a value of the device. Its field is then copied, so the struct can be packed.
        copies: bool,
    },
    /// An index as it was written, and as a scalar expression if the device computes it.
    Index(Box<Route>, Expr, Option<Value>),
}

impl Leaf {
    pub fn new(expr: &Expr) -> Self {
        Self { expr: expr.clone(), route: None }
    }
}

impl Route {
    /// The indices that the device computes.
    pub fn indices(&self) -> Vec<&Value> {
        match self {
            Self::Rust(_) => Vec::new(),
            Self::Field { base, .. } => base.indices(),
            Self::Index(base, _, index) => base.indices().into_iter().chain(index).collect(),
        }
    }
}

impl Value {
    /// The value of an integer literal that is not negative.
    pub fn as_position(&self) -> Option<u64> {
        match &*self.form {
            Form::Constant(literal) => integer(literal)?.try_into().ok(),
            _ => None,
        }
    }
}

/// The value of an integer literal, with its sign.
pub fn integer(expr: &Expr) -> Option<i128> {
    match bare(expr) {
        Expr::Lit(syn::ExprLit { lit: syn::Lit::Int(literal), .. }) => literal.base10_parse().ok(),
        Expr::Unary(syn::ExprUnary { op: UnOp::Neg(_), expr, .. }) => integer(expr)?.checked_neg(),
        _ => None,
    }
}

/// An expression without its parentheses, or the invisible ones that `macro_rules!` adds.
pub fn bare(mut expr: &Expr) -> &Expr {
    while let Expr::Paren(syn::ExprParen { expr: inner, .. }) | Expr::Group(syn::ExprGroup { expr: inner, .. }) = expr {
        expr = inner;
    }
    expr
}

/// The variables that the patterns in some syntax bind.
#[derive(Default)]
pub struct Bound(Vec<Ident>);

impl Bound {
    pub fn by_pattern(pattern: &Pat) -> Vec<Ident> {
        let mut bound = Self::default();
        bound.visit_pat(pattern);
        bound.0
    }

    pub fn within(expr: &Expr) -> Vec<Ident> {
        let mut bound = Self::default();
        bound.visit_expr(expr);
        bound.0
    }
}

impl Visit<'_> for Bound {
    fn visit_pat_ident(&mut self, binding: &syn::PatIdent) {
        self.0.push(binding.ident.clone());
        syn::visit::visit_pat_ident(self, binding);
    }
}

/// The identifier that is all of `expr`.
pub fn identifier(expr: &Expr) -> Option<&Ident> {
    match bare(expr) {
        Expr::Path(path) if path.qself.is_none() => path.path.get_ident(),
        _ => None,
    }
}
