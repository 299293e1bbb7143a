//! The language, as plain data.

use proc_macro2::{Ident, Span};
use syn::{BinOp, Expr, Pat, Path, Type, UnOp};

use super::excerpt::Excerpt;

/// The whole graph, or a pair of braces in it.
pub struct Block {
    pub items: Vec<Item>,
}

pub enum Item {
    Statement(Box<Statement>),
    /// `edge a -> [b, c] -> d;`: every name of each list precedes every name of the next.
    Edges(Vec<Vec<Ident>>),
    /// An unnamed `for`, whose statements join the enclosing block.
    For(Box<For>),
}

pub struct Statement {
    pub name: Option<Ident>,
    /// What messages call the statement if it has no name, such as `axpy(..)`.
    pub title: String,
    /// Its keyword, kernel or assignment target.
    pub span: Span,
    pub kind: Kind,
}

pub enum Kind {
    Kernel {
        path: Path,
        shape: Shape,
        parentheses: Span,
        arguments: Vec<Argument>,
        unsafety: Option<Span>,
    },
    Foreign {
        kernel: Expr,
        launch: Launch,
        arguments: Vec<Argument>,
        unsafety: Span,
    },
    Capture {
        closure: Expr,
        operands: Vec<Memory>,
        unsafety: Span,
    },
    Host {
        closure: Expr,
        operands: Vec<Memory>,
    },
    Assign {
        target: Target,
        operator: Option<BinOp>,
        value: Value,
    },
    Alloc {
        variable: Ident,
        element: Option<Type>,
        length: Expr,
    },
    Scalar {
        variable: Ident,
        element: Option<Type>,
        value: Value,
    },
    Free(Ident),
    Copy {
        source: Memory,
        destination: Memory,
    },
    Fill {
        destination: Memory,
        value: Value,
    },
    Swap(Memory, Memory),
    Send {
        sender: Expr,
        value: Value,
    },
    Empty,
    Record(Expr),
    Wait(Expr),
    Child(Expr),
    If {
        branches: Vec<(Value, Block)>,
        otherwise: Option<Block>,
    },
    Match {
        selector: Value,
        arms: Vec<Arm>,
    },
    Loop(Loop),
    Repeat(Counted, Block),
    Break,
    /// A named `for`: one node that holds every iteration.
    For(For),
}

/// `while` or `do`.
pub struct Loop {
    pub condition: Value,
    pub body: Block,
    pub tests_first: bool,
    /// Set by the checker: the loop can end only if one of these variables holds an `Expr`, which rustc must prove.
    pub relies_on: Vec<Expr>,
}

/// `counter in start..end`
pub struct Counted {
    pub counter: Option<Ident>,
    pub start: Value,
    pub end: Value,
    pub inclusive: bool,
}

pub struct For {
    pub pattern: Pat,
    pub iterator: Expr,
    pub body: Block,
}

pub struct Arm {
    pub patterns: Vec<Pattern>,
    pub body: Block,
}

pub struct Pattern {
    /// The literal and its value, or `None` for `_`.
    pub literal: Option<(Expr, i128)>,
    pub source: Excerpt,
}

/// What stands between `<<<` and `>>>`.
pub enum Shape {
    Implied,
    Extent(Value),
    Launch(Launch),
}

pub struct Launch {
    /// One to three dimensions, as is `block`.
    pub grid: Vec<Value>,
    pub block: Vec<Value>,
    pub shared_bytes: Option<Value>,
}

pub enum Argument {
    Memory(Box<Memory>),
    Value(Value),
}

/// `&place` or `&mut place`, narrowed to a range and cut into rows.
pub struct Memory {
    pub mutable: bool,
    pub place: Expr,
    pub range: Option<Bounds>,
    pub row_width: Option<Value>,
    pub source: Excerpt,
}

pub struct Bounds {
    pub start: Option<Value>,
    pub end: Option<Value>,
    pub inclusive: bool,
}

/// `place` or `place[index]`, on the left of an assignment.
pub struct Target {
    pub place: Expr,
    pub index: Option<Value>,
    pub source: Excerpt,
}

/// A scalar expression.
pub struct Value {
    pub form: Box<Form>,
    pub source: Excerpt,
}

pub enum Form {
    /// Literals and operators alone, which rustc types and evaluates.
    Constant(Expr),
    /// Rust that runs when the graph is built, and gives a plain value, a `Scalar`, a `Param` or an `Expr`.
    Host(Expr),
    Index(Expr, Value),
    Unary(UnOp, Value),
    Binary(Value, BinOp, Value),
    Cast(Value, Type),
    /// A condition, then the values for true and for false. `&&` and `||` are this too.
    Select(Value, Value, Value),
    /// A function of the language, such as `sqrt`, called as a method or as a function.
    Math(Ident, Vec<Value>),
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

/// The identifier that is all of `expr`.
pub fn identifier(expr: &Expr) -> Option<&Ident> {
    match bare(expr) {
        Expr::Path(path) if path.qself.is_none() => path.path.get_ident(),
        _ => None,
    }
}
