//! Errors, collected so that the user sees them together.

use std::fmt::Display;

use quote::ToTokens;

/// An error that underlines `tokens` and says how to fix it.
pub fn mistake(tokens: impl ToTokens, message: impl Display, help: impl Display) -> syn::Error {
    syn::Error::new_spanned(tokens, format!("{message}\nhelp: {help}"))
}

/// The errors of one stage.
#[derive(Default)]
pub struct Report(Option<syn::Error>);

impl Report {
    pub fn push(&mut self, error: syn::Error) {
        match &mut self.0 {
            Some(errors) => errors.combine(error),
            None => self.0 = Some(error),
        }
    }

    pub fn add(&mut self, tokens: impl ToTokens, message: impl Display, help: impl Display) {
        self.push(mistake(tokens, message, help));
    }

    /// `value`, if there was no error.
    pub fn finish<T>(self, value: T) -> syn::Result<T> {
        self.0.map_or(Ok(value), Err)
    }
}
