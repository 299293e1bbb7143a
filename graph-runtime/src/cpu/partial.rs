//! The partial results of reductions.

use graph_device::abi::Reducer;

use crate::Result;
use crate::aligned::Aligned;
use crate::bindings::broke;
use crate::closures::catch_panic;
use graph_compiler::Site;
use graph_compiler::term::Slot;

/// The result of one reduction over some lanes.
#[derive(Clone)]
pub(super) struct Partial {
    pub target: Slot,
    pub value: Aligned,
    reducer: Reducer,
    site: Site,
}

/// Combines the results of neighbouring runs of lanes, all but the last of one length.
pub(super) fn combine(parts: Vec<Vec<Partial>>) -> Result<Vec<Partial>> {
    let total = |(at, first): (usize, &Partial)| {
        let values: Vec<u8> = parts.iter().flat_map(|part| &part[at].value[..]).copied().collect();
        Partial::of(
            Aligned::holding(&values),
            parts.len(),
            first.value.len(),
            (first.target, first.reducer, first.site),
        )
    };
    parts.first().into_iter().flatten().enumerate().map(total).collect()
}

impl Partial {
    pub fn of(
        mut values: Aligned,
        count: usize,
        size: usize,
        (target, reducer, site): (Slot, Reducer, Site),
    ) -> Result<Self> {
        // SAFETY: there are `count` aligned values.
        catch_panic(|| unsafe { (reducer.fold)(values.as_mut_ptr(), count) }).map_err(broke(site))?;
        Ok(Self { target, value: Aligned::holding(&values[..size]), reducer, site })
    }
}
