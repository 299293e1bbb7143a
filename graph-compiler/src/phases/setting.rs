//! What one attempt at a plan has to respect.

use std::collections::HashSet;

use crate::Site;
use crate::plan::Options;

pub(super) struct Setting {
    pub options: Options,
    /// The statements that share no pass and no kernel, because an earlier attempt put them in one that did not fit.
    pub apart: HashSet<Site>,
}
