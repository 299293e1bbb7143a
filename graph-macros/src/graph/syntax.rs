//! The language, as plain data.

use proc_macro2::{Ident, Span};
use syn::visit::Visit;
use syn::{BinOp, Expr, Member, Pat, Path, Type, UnOp};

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
        /// The same `let` as plain Rust, which it becomes if host code needs its value. `scalar(..)` has none.
        plain: Option<Box<Binding>>,
        /// Set by the resolver: nothing writes it, so the host knows its value if it knows the first.
        is_steady: bool,
    },
    Let(Let),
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
        branches: Vec<(Test, Block)>,
        otherwise: Option<Block>,
        /// Set by the resolver: tokens show that the device decides it.
        on_device: bool,
    },
    Match {
        selector: Value,
        arms: Vec<Arm>,
        on_device: bool,
    },
    /// A `match` with Rust's own patterns.
    HostMatch {
        selector: Expr,
        arms: Vec<HostArm>,
        /// What is wrong with it if its selector is on the device.
        objection: syn::Error,
    },
    Loop(Loop),
    Repeat(Counted, Block),
    Break,
    Continue,
    /// A named `for`: one node that holds every iteration.
    For(For),
}

/// A `let` that adds no memory to the graph, other than to keep bounds.
pub enum Let {
    Host(Binding),
    /// `let variable = &place;`, with or without a range.
    Reference(Ident, Memory),
    /// `let variable = start..end;`, whose bounds the device computes.
    Range(Ident, Bounds),
}

/// Rust's `let pattern: ty = value;`.
pub struct Binding {
    pub pattern: Pat,
    pub ty: Option<Type>,
    pub value: Expr,
}

/// The condition of an `if`.
pub enum Test {
    Value(Value),
    /// One with a `let` in it.
    Host(Expr),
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
    pub adaptors: Vec<Adaptor>,
}

pub enum Adaptor {
    Rev,
    StepBy(Value),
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

pub struct HostArm {
    pub pattern: Pat,
    pub guard: Option<Expr>,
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
    /// The variable of `let variable = &place;`, whose type tells memory from a value.
    Reference(Value),
}

/// `&place` or `&mut place`, narrowed to a range and cut into rows.
pub struct Memory {
    pub mutable: bool,
    pub place: Expr,
    /// Set by the resolver: the index that `place` ends with, if the device computes it.
    pub index: Option<Value>,
    pub range: Option<Bounds>,
    pub row_width: Option<Value>,
    /// If it is a bare variable: what is wrong with it, unless a `let` has made that a reference.
    pub objection: Option<syn::Error>,
    pub source: Excerpt,
}

pub struct Bounds {
    pub start: Option<Value>,
    pub end: Option<Value>,
    pub inclusive: bool,
}

/// The left of an assignment.
pub enum Target {
    /// A scalar, or every element of a buffer.
    Whole(Expr),
    Element {
        buffer: Expr,
        index: Value,
        source: Excerpt,
    },
    Range(Box<Memory>),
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

impl Memory {
    /// All of `place`.
    pub fn whole(place: &Expr, mutable: bool, source: Excerpt) -> Self {
        Self { mutable, place: place.clone(), index: None, range: None, row_width: None, objection: None, source }
    }
}

impl Kind {
    /// The blocks directly inside it.
    pub fn blocks(&self) -> Vec<&Block> {
        match self {
            Self::If { branches, otherwise, .. } => branches.iter().map(|(_, body)| body).chain(otherwise).collect(),
            Self::Match { arms, .. } => arms.iter().map(|arm| &arm.body).collect(),
            Self::HostMatch { arms, .. } => arms.iter().map(|arm| &arm.body).collect(),
            Self::Loop(Loop { body, .. }) | Self::Repeat(_, body) | Self::For(For { body, .. }) => vec![body],
            _ => Vec::new(),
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
