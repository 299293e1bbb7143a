//! Stable sorts. Keys become unsigned words that have their order, and each word carries a `u32`: its value, or else the
//! position from which that is gathered afterwards.

use device_kernels::parts::{
    DIGITS, MERGED_RUNS, RADIX_TILE, Word, count_digits, merge_runs, move_by_digit, recode, scan_counts, sort_runs,
};
use graph_device::AtomicValue;

use super::moves::gather_any;
use super::types::{SortKey, expect_short, nothing, same, same_mut};
use crate::{Expr, Graph, Instance, Pod, Result, Value, Window, cuda_graph, routine};

/// Tuned: the most keys for which merging, which has fewer passes, is faster than a radix sort on an H100.
const MOST_MERGED: usize = 1 << 17;

/// Tuned: the longest runs that a merge sort starts with. Up to this many keys, four times as long is worth a pass.
const FIRST_RUN: usize = 128;
const FEW_KEYS: usize = 1 << 15;

/// Sorts `keys` into ascending order.
#[routine]
pub fn sort<K: SortKey>(keys: &mut Window<K>) -> Result<Graph>
where
    sort_keys<K>: Instance,
{
    let mut none = nothing();
    cuda_graph! { sort_keys(false, &mut keys, &mut none); }
}

/// Sorts `keys` into ascending order, and moves each of the `values` with its key. Equal keys keep their order.
#[routine]
pub fn sort_by_key<K: SortKey, V: Pod + Value>(keys: &mut Window<K>, values: &mut Window<V>) -> Result<Graph>
where
    sort_keys<K>: Instance,
{
    let (len, most) = (keys.len().same_as(values.len()), keys.capacity());
    if let Some(values) = values.cast_mut::<u32>() {
        return cuda_graph! { sort_keys(true, &mut keys[..len], &mut values); };
    }
    // SAFETY: the sort writes all of the one, and the copy all of the other.
    let (mut order, mut unsorted) = unsafe { (Window::<u32>::scratch(&len, most), Window::<V>::scratch(&len, most)) };
    cuda_graph! {
        copy(&values, &mut unsorted);
        sort_keys(false, &mut keys, &mut order);
        gather_any(&order, &unsorted, &mut values);
    }
}

/// Sorts `keys` into ascending order, and gives the position that each had in `order`. Equal keys keep their order.
#[routine]
pub fn sort_with_order<K: SortKey>(keys: &mut Window<K>, order: &mut Window<u32>) -> Result<Graph>
where
    sort_keys<K>: Instance,
{
    let len = keys.len().same_as(order.len());
    cuda_graph! { sort_keys(false, &mut keys[..len], &mut order); }
}

/// The greatest values of `x`, as many as `values` holds, and their positions. The greatest comes first, and of equals the
/// one with the lowest position.
#[routine]
pub fn top_k<K: SortKey>(x: &Window<K>, values: &mut Window<K>, indices: &mut Window<u32>) -> Result<Graph>
where
    recode<K::Bits, K::Word>: Instance,
    sort_runs<K::Word>: Instance,
    merge_runs<K::Word>: Instance,
{
    expect_short(x)?;
    let (count, most) = (values.len().same_as(indices.len()).at_most(x.len()), values.capacity());
    // SAFETY: each is written whole before it is read.
    let (mut words, mut greatest) =
        unsafe { (Window::<K::Word>::scratch(x.len(), x.capacity()), Window::<K::Word>::scratch(&count, most)) };
    let (bits, masks) = (same::<K::Bits>(x), [0, K::SIGN, K::MAGNITUDE, !K::SIGN]);
    let mut runs = Runs::first(&words, Some((count, most)), true);
    cuda_graph! {
        recode(masks, &bits, &mut words);
        graph(&runs.sort(&words, &nothing())?);
        graph(&runs.merge_into(&mut greatest, indices)?);
        gather_any(&indices, &x, &mut values);
    }
}

/// Sorts `keys`, with `payloads` unless there are none. Those start as the keys' positions, unless they `are_given`.
#[routine]
pub fn sort_keys<K: SortKey>(are_given: bool, keys: &mut Window<K>, payloads: &mut Window<u32>) -> Result<Graph>
where
    recode<K::Bits, K::Word>: Instance,
    recode<K::Word, K::Bits>: Instance,
    sort_words<K::Word>: Instance,
{
    expect_short(keys)?;
    let bytes = size_of::<K>();
    if let Some(words) = keys.cast_mut::<K::Word>().filter(|_| K::SIGN == 0) {
        return cuda_graph! { sort_words(bytes, are_given, &mut words, &mut payloads); };
    }
    // SAFETY: the first call writes all of it.
    let mut words = unsafe { Window::<K::Word>::scratch(keys.len(), keys.capacity()) };
    let bits = same_mut::<K::Bits>(keys);
    let (encoding, decoding) = ([0, K::SIGN, K::MAGNITUDE, K::SIGN], [K::SIGN, K::SIGN, K::MAGNITUDE, 0]);
    cuda_graph! {
        recode(encoding, &bits, &mut words);
        sort_words(bytes, are_given, &mut words, &mut payloads);
        recode(decoding, &words, &mut bits);
    }
}

/// The same for words, of which only the low `bytes` are not zero.
#[routine]
pub fn sort_words<W: Word + AtomicValue>(
    bytes: usize,
    are_given: bool,
    keys: &mut Window<W>,
    payloads: &mut Window<u32>,
) -> Result<Graph>
where
    sort_runs<W>: Instance,
    merge_runs<W>: Instance,
    radix_pass<W>: Instance,
{
    let (has_payloads, none) = (payloads.capacity() > 0, nothing());
    if keys.capacity() <= MOST_MERGED {
        let mut runs = Runs::first(keys, None, has_payloads);
        return cuda_graph! {
            graph(&runs.sort(keys, if are_given { payloads } else { &none })?);
            graph(&runs.merge_into(keys, payloads)?);
        };
    }
    // Elements go to one half of the spares, then back and forth between the halves, and in the last pass home. Between
    // those two, there are passes only for as many bytes as the keys differ in.
    let (len, half, halves) = (keys.len(), keys.capacity(), if bytes > 2 { 2 } else { 1 });
    let Elements { keys: mut words, payloads: mut spare } =
        Elements::<W>::scratch(&Expr::of(halves * half), halves * half, has_payloads);
    let (carried, mut unwanted) = (usize::from(has_payloads) * half, nothing::<u32>());
    let most = bytes as u32;
    // SAFETY: the first pass writes it, unless there are no keys. Any value will do then.
    let mut passes = unsafe { Window::<u32>::scratch(1, 1) };
    cuda_graph! {
        if are_given {
            radix_pass(0, len, &keys, &payloads, &mut words[..half], &mut spare[..carried], &mut passes);
        } else {
            radix_pass(0, len, &keys, &none, &mut words[..half], &mut spare[..carried], &mut passes);
        }
        for (byte, from, to) in (1..bytes.max(2) as u32 - 1).map(|byte| (byte, 1 - byte as usize % 2, byte as usize % 2)) {
            radix_pass(
                8 * byte, if byte + 1 < passes[0] { len } else { 0 },
                &words[from * half..(from + 1) * half], &spare[from * carried..(from + 1) * carried],
                &mut words[to * half..(to + 1) * half], &mut spare[to * carried..(to + 1) * carried],
                &mut unwanted,
            );
        }
        last_pass(max(min(passes[0], most), 2) - 1, &words, &spare, &mut keys, &mut payloads);
    }
}

/// Sorts by the `byte` with this number, from the half of `words` and `spare` to which the pass before it went.
#[routine]
pub fn last_pass<W: Word + AtomicValue>(
    byte: Expr<u32>,
    words: &Window<W>,
    spare: &Window<u32>,
    keys: &mut Window<W>,
    payloads: &mut Window<u32>,
) -> Result<Graph>
where
    radix_pass<W>: Instance,
{
    let (len, half, mut unwanted) = (keys.len(), keys.capacity(), nothing::<u32>());
    let (from, carried) = ((byte.clone().cast::<usize>() + 1) % 2, half.min(spare.capacity()));
    cuda_graph! {
        radix_pass(
            8 * byte, len,
            &words[from * half..(from + 1) * half], &spare[from * carried..(from + 1) * carried],
            &mut keys, &mut payloads, &mut unwanted,
        );
    }
}

/// Sorts the first `len` keys by the byte at bit `shift`, and finds how many low `bytes` they differ in.
#[routine]
pub fn radix_pass<W: Word + AtomicValue>(
    shift: Expr<u32>,
    len: Expr<usize>,
    keys: &Window<W>,
    payloads: &Window<u32>,
    moved_keys: &mut Window<W>,
    moved_payloads: &mut Window<u32>,
    bytes: &mut Window<u32>,
) -> Result<Graph>
where
    count_digits<W>: Instance,
    move_by_digit<W>: Instance,
{
    let most = keys.capacity().div_ceil(RADIX_TILE);
    let tiles = len.clone().div_ceil(RADIX_TILE).min(most);
    let (digits, width) = (tiles.clone().min(1) * DIGITS, tiles.clone().max(1));
    // SAFETY: each is written whole before it is read.
    let [mut counts, mut starts, mut totals, mut of_tiles] = unsafe {
        let scratch = Window::<u32>::scratch;
        let rows = || scratch(tiles.clone() * DIGITS, most * DIGITS);
        [rows(), rows(), scratch(digits, DIGITS), scratch(tiles.clone(), most)]
    };
    cuda_graph! {
        count_digits(shift, len, &keys, &mut counts, &mut of_tiles);
        scan_counts(&counts.rows(width), &mut starts, &mut totals);
        move_by_digit<<<tiles>>>(shift, len, &starts, &totals, &keys, &payloads, &mut moved_keys, &mut moved_payloads, &of_tiles, &mut bytes);
    }
}

/// Keys, with a payload for each or for none.
struct Elements<W> {
    keys: Window<W>,
    payloads: Window<u32>,
}

impl<W: Word> Elements<W> {
    /// For a pass of a sort to write.
    fn scratch(len: &Expr<usize>, most: usize, has_payloads: bool) -> Self {
        // SAFETY: a pass writes every element.
        unsafe {
            let payloads = if has_payloads { Window::scratch(len, most) } else { nothing() };
            Self { keys: Window::scratch(len, most), payloads }
        }
    }
}

/// A stage of a merge sort: the start of each sorted run of `span` keys.
struct Runs<W> {
    elements: Elements<W>,
    span: usize,
    /// The number of keys, and the most that it can be.
    total: (Expr<usize>, usize),
    /// The same for the keys that are wanted in the end, unless all are. No run keeps more.
    wanted: Option<(Expr<usize>, usize)>,
}

impl<W: Word + AtomicValue> Runs<W>
where
    sort_runs<W>: Instance,
    merge_runs<W>: Instance,
{
    fn first(keys: &Window<W>, wanted: Option<(Expr<usize>, usize)>, has_payloads: bool) -> Self {
        let mut spans =
            std::iter::successors(Some(keys.capacity().div_ceil(MERGED_RUNS)), |span| Some(span.div_ceil(MERGED_RUNS)));
        let longest = if keys.capacity() <= FEW_KEYS { 4 * FIRST_RUN } else { FIRST_RUN };
        let span = spans.find(|&span| span <= longest).unwrap_or(longest).max(1).next_multiple_of(32);
        Self::new(span, (keys.len(), keys.capacity()), wanted, has_payloads)
    }

    fn new(span: usize, total: (Expr<usize>, usize), wanted: Option<(Expr<usize>, usize)>, has_payloads: bool) -> Self {
        let (len, most) = match &wanted {
            Some((count, most_count)) => {
                let (width, widest) = (count.clone().min(span), span.min(*most_count));
                let len = total.0.clone() / span * &width + (total.0.clone() % span).min(width);
                (len, total.1.min(total.1.div_ceil(span) * widest))
            }
            None => total.clone(),
        };
        Self { elements: Elements::scratch(&len, most, has_payloads), span, total, wanted }
    }

    /// How many elements it keeps of a whole run.
    fn width(&self) -> Expr<usize> {
        self.wanted.as_ref().map_or(Expr::of(self.span), |(count, _)| count.clone().min(self.span))
    }

    /// Makes the first stage.
    fn sort(&mut self, keys: &Window<W>, payloads: &Window<u32>) -> Result<Graph> {
        let (span, width, len) = (self.span as u32, self.width(), keys.len().min(keys.capacity()));
        let Elements { keys: runs, payloads: carried } = &mut self.elements;
        cuda_graph! { sort_runs<<<len>>>(span, width, &keys, &payloads, &mut runs, &mut carried); }
    }

    /// Makes the later stages, of which the last is one run.
    fn merge_into(&self, keys: &mut Window<W>, payloads: &mut Window<u32>) -> Result<Graph> {
        let span = self.span * MERGED_RUNS;
        if span >= self.total.1 {
            return self.merge(keys.len(), keys, payloads);
        }
        let mut next = Self::new(span, self.total.clone(), self.wanted.clone(), payloads.capacity() > 0);
        let merged = self.merge(next.width(), &mut next.elements.keys, &mut next.elements.payloads)?;
        cuda_graph! {
            graph(&merged);
            graph(&next.merge_into(keys, payloads)?);
        }
    }

    fn merge(&self, kept: Expr<usize>, keys: &mut Window<W>, payloads: &mut Window<u32>) -> Result<Graph> {
        let from = &self.elements;
        let (width, len) = (self.width().cast::<u32>(), from.keys.len().min(from.keys.capacity()));
        cuda_graph! { merge_runs<<<len>>>(width, kept, &from.keys, &from.payloads, &mut keys, &mut payloads); }
    }
}
