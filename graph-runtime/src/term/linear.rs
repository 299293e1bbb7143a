//! Finds that a view such as `j * n..(j + 1) * n` has a constant length although its bounds move.

use indexmap::IndexMap;

use super::{Binary, Form, Term, Unary};

/// A constant plus multiples of terms, in the wrapping arithmetic of one type.
#[derive(Default)]
struct Linear<'a> {
    constant: u64,
    multiples: IndexMap<&'a Term, u64>,
}

impl<'a> Linear<'a> {
    fn add(&mut self, term: &'a Term, times: u64) {
        match (&*term.form, term.as_word()) {
            (_, Some(word)) => self.constant = self.constant.wrapping_add(word.wrapping_mul(times)),
            (Form::Binary(operator @ (Binary::Add | Binary::Subtract), a, b), _) => {
                self.add(a, times);
                self.add(b, if *operator == Binary::Add { times } else { times.wrapping_neg() });
            }
            (Form::Binary(Binary::Multiply, a, b), _) if let Some(factor) = b.as_word() => {
                self.add(a, times.wrapping_mul(factor));
            }
            (Form::Binary(Binary::Multiply, a, b), _) if let Some(factor) = a.as_word() => {
                self.add(b, times.wrapping_mul(factor));
            }
            _ => {
                let multiple = self.multiples.entry(term).or_default();
                *multiple = multiple.wrapping_add(times);
            }
        }
    }
}

impl Term {
    /// The only length that the view `self..end` can have when it is in range, if there is just one.
    pub fn distance_to(&self, end: &Term) -> Option<u64> {
        let (start, end) = match (&*self.form, &*end.form) {
            (Form::Unary(Unary::Cast, a), Form::Unary(Unary::Cast, b)) if a.ty == b.ty && a.is_integer() => (a, b),
            _ => (self, end),
        };
        let mut difference = Linear::default();
        difference.add(end, 1);
        difference.add(start, u64::MAX);
        let mask = u64::MAX >> (64 - 8 * start.ty.size());
        difference.multiples.values().all(|multiple| multiple & mask == 0).then_some(difference.constant & mask)
    }
}
