//! The leaves of scalar expressions: host code, or a way into a value that may be on the device.

use syn::Expr;

use super::Resolver;
use super::scope::Sort;
use crate::graph::excerpt::text;
use crate::graph::parse;
use crate::graph::syntax::{Form, Leaf, Route, Value, bare, identifier};
use crate::report::mistake;

impl Resolver<'_> {
    pub(super) fn value(&mut self, value: &mut Value) {
        self.expression(value, false);
    }

    /// The value of an assignment `spreads` if its leaves can be buffers and views.
    pub(super) fn expression(&mut self, value: &mut Value, spreads: bool) {
        if let Form::Host(Leaf { expr: Expr::Array(array), .. }) = &*value.form
            && let Ok(elements) = array.elems.iter().map(parse::value).collect::<syn::Result<Vec<_>>>()
            && self.rewrites()
            && (self.scope.reads_device(value) || are_leaves(&elements))
        {
            *value.form = Form::Array(elements);
        }
        match &mut *value.form {
            Form::Constant(_) => {}
            Form::Host(leaf) if identifier(&leaf.expr).is_some() => self.scope.note_use(&leaf.expr),
            Form::Host(leaf) => self.leaf(leaf),
            Form::Index(base, index) => {
                self.leaf(base);
                self.value(index);
            }
            Form::View(view) if spreads => self.operand(view),
            Form::View(_) => {
                let help = format!("write `&{0}` to read it, or `&mut {0}` to write it", text(&value.source));
                self.refuse(mistake(&value.source, "a view is passed by reference", help));
            }
            Form::Array(elements) => elements.iter_mut().for_each(|element| self.value(element)),
            Form::Unary(_, operand) | Form::Cast(operand, _) => self.expression(operand, spreads),
            Form::Binary(left, _, right) => [left, right].into_iter().for_each(|it| self.expression(it, spreads)),
            Form::Select(test, then, otherwise) => {
                [test, then, otherwise].into_iter().for_each(|it| self.expression(it, spreads));
            }
            Form::Math(_, operands) => operands.iter_mut().for_each(|it| self.expression(it, spreads)),
        }
    }

    fn leaf(&mut self, leaf: &mut Leaf) {
        leaf.route = Some(self.route(&leaf.expr)).filter(|route| !matches!(route, Route::Rust(_)));
        if leaf.route.is_none() {
            self.scope.note_use(&leaf.expr);
        }
    }

    /// As much of `expr` as is surely plain Rust stays so.
    fn route(&mut self, expr: &Expr) -> Route {
        match bare(expr) {
            Expr::Field(field) => {
                let sort = self.scope.sort(&field.base);
                let opens = matches!(sort, Some(Sort::Undecided { .. })) || self.scope.is_handle(&field.base);
                let copies = sort == Some(Sort::Undecided { has_parts: true }) || self.scope.is_in_device(&field.base);
                match self.route(&field.base) {
                    Route::Rust(_) if !opens => Route::Rust(expr.clone()),
                    base => Route::Field { base: Box::new(base), member: field.member.clone(), opens, copies },
                }
            }
            Expr::Index(element) => Route::Index(
                Box::new(self.route(&element.expr)),
                (*element.index).clone(),
                self.subscript(&element.index),
            ),
            root => {
                if self.scope.sort(root) != Some(Sort::Undecided { has_parts: true }) {
                    self.scope.host_code(root);
                }
                Route::Rust(expr.clone())
            }
        }
    }

    /// An index into a base of any type: a scalar expression if it surely reads the device, and otherwise host code.
    pub(super) fn subscript(&mut self, index: &Expr) -> Option<Value> {
        let mut value = self.scope.on_device(index).filter(|_| self.rewrites());
        match &mut value {
            Some(value) => self.value(value),
            None => self.scope.host_code(index),
        }
        value
    }
}

/// Whether an array's `elements` mean the same in a scalar expression as in Rust, and may be on the device.
fn are_leaves(elements: &[Value]) -> bool {
    let is_constant = |element: &Value| matches!(*element.form, Form::Constant(_));
    let is_leaf = |element: &Value| match &*element.form {
        Form::Index(_, index) => index.as_position().is_some(),
        form => matches!(form, Form::Host(_) | Form::Constant(_)),
    };
    elements.iter().all(is_leaf) && !elements.iter().all(is_constant)
}
