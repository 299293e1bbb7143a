//! The graphs that a family of kernels runs in, as plain data.
//!
//! Each kernel runs alone, in a loop, and in a row with others. A call prefers to read what the calls before it
//! wrote, so that they fuse or need a barrier, and its arguments keep the rules of [`Parameter`].

use std::fmt;

use fastrand::Rng;
use kernel_generator::{Element, Kernel, Number, Parameter, Update, chance, pick};

/// Extents that one block can take, and those that it cannot.
const SHORT: &[usize] = &[1, 7, 32, 33, 100, 256, 257, 600, 1025];
const LONG: &[usize] = &[4097, 4608, 5000, 8200];
/// The most threads of a team kernel, and the most values in the rows of any call, unless it has a single element.
const TEAM_THREADS: usize = 2500;
const ROW_VALUES: usize = 8000;

pub struct Case {
    pub buffers: Vec<Buffer>,
    pub calls: Vec<Call>,
    /// Two buffers that are exchanged after the calls.
    pub swap: Option<[usize; 2]>,
    pub form: Form,
    /// Of the buffers' contents.
    pub seed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// This many copies of the calls.
    Unrolled(u32),
    Repeat(u32),
    /// A loop whose number of passes the planner cannot see.
    While(u32),
}

#[derive(Clone, Copy)]
pub struct Buffer {
    pub element: Element,
    pub len: usize,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Data,
    /// An `alloc`.
    Temporary,
    /// A `Scalar`.
    Total,
    /// A `Grid`, whose shape is the first of these lengths, as many as it has axes.
    Grid([usize; 3], usize),
}

pub struct Call {
    /// Its number in the family.
    pub kernel: usize,
    /// With the parameters that they are for.
    pub arguments: Vec<(Parameter, Argument)>,
}

/// Where `is_late`, a number comes in a `Param`, so the plan cannot depend on it.
#[derive(Clone, Copy, Debug)]
pub enum Argument {
    Value {
        bits: u128,
        is_late: bool,
    },
    /// The loop's count plus one.
    Count,
    Total(usize),
    View {
        buffer: usize,
        start: usize,
        len: usize,
        is_late: bool,
    },
    Rows {
        buffer: usize,
        len: usize,
        width: usize,
        is_late: bool,
    },
    /// All of a grid but `margin` cells at each end of each axis. It wraps, or else it is clamped.
    Cells {
        buffer: usize,
        margin: usize,
        wraps: bool,
    },
}

/// The cases of one family.
pub fn draw(seed: u64, family: &[Kernel]) -> Vec<Case> {
    let random = &mut Rng::with_seed(!seed);
    let (mut cases, (on_grids, family)) = (Vec::new(), family.split_last().expect("a family has kernels"));
    // A graph that fails shows no values, so the kernel that can panic is nobody's companion.
    let (hazardous, mut safe): (Vec<_>, Vec<_>) = (0..family.len()).partition(|&at| family[at].has_hazards);
    for kernel in 0..family.len() {
        // Blocks meet to end a reduction, and keep tallies, only where there are several.
        let gathers = |it: &Parameter| {
            matches!(it, Parameter::Reduce(..) | Parameter::Bins(_, Update::Add | Update::Max | Update::Sum))
        };
        let percent_long = if family[kernel].parameters.iter().any(gathers) { 85 } else { 10 };
        cases.push(Wiring::case(family, &[kernel], Form::Unrolled(1), percent_long, random));
        let (calls, passes) = ([kernel, pick(random, &safe)], random.u32(2..=3));
        let form = pick(random, &[Form::Repeat(passes), Form::Repeat(2), Form::While(passes)]);
        cases.push(Wiring::case(family, &calls[..random.usize(1..=2)], form, 20, random));
    }
    random.shuffle(&mut safe);
    let (first, rest) = safe.split_at(family.len() / 2 - hazardous.len());
    for mut group in [[first, &hazardous].concat(), rest.to_vec()] {
        random.shuffle(&mut group);
        let form = Form::Unrolled(pick(random, &[1, 1, 2, 4]));
        cases.push(Wiring::case(family, &group, form, 35, random));
    }
    cases.push(sweeps(family.len(), on_grids, random));
    // A loop whose blocks meet can keep what it loads from memory that it leaves alone.
    let with =
        |is: fn(&Parameter) -> bool| safe.iter().copied().filter(move |&at| family[at].parameters.iter().any(is));
    let reducer = with(|it| matches!(it, Parameter::Reduce(..))).next();
    for kernel in with(|it| matches!(it, Parameter::Row(_) | Parameter::Slice(_) | Parameter::Vector(_))) {
        let calls = Vec::from_iter([kernel].into_iter().chain(reducer));
        cases.push(Case { swap: None, ..Wiring::case(family, &calls, Form::While(3), 100, random) });
    }
    cases
}

/// A loop in which a kernel on grids reads what it wrote the time before.
fn sweeps(number: usize, kernel: &Kernel, random: &mut Rng) -> Case {
    let [_, divisor, input @ Parameter::Input(x), near @ Parameter::Near(y, axes, _), output] = kernel.parameters[..]
    else {
        unreachable!("that is the signature of every kernel on grids")
    };
    let [short, long] = [random.usize(12..20), pick(random, &[128, 131, 150])];
    let shape = [[40 * long, 1, 1], [3 * short, long, 1], [short, short, long / 4]][axes - 1];
    let grid = |element| Buffer { element, len: shape.iter().product(), purpose: Purpose::Grid(shape, axes) };
    let (margin, wraps, passes) = (pick(random, &[0, 0, 1, 3]), random.bool(), random.u32(7..=12));
    let mut arguments = vec![(divisor, Argument::Value { bits: random.u128(1..=16), is_late: random.bool() })];
    arguments.extend(
        [input, near, output].into_iter().zip(0..).map(|(it, buffer)| (it, Argument::Cells { buffer, margin, wraps })),
    );
    Case {
        buffers: [x, y, y].map(grid).into(),
        calls: vec![Call { kernel: number, arguments }],
        swap: Some([1, 2]),
        form: pick(random, &[Form::Repeat(passes), Form::Repeat(passes), Form::While(passes)]),
        seed: random.u64(..),
    }
}

struct Wiring<'a> {
    case: Case,
    random: &'a mut Rng,
    /// The buffers that the calls so far write, the latest last.
    written: Vec<usize>,
    /// The buffers of the call at hand, and whether it writes each.
    taken: Vec<(usize, bool)>,
}

impl Wiring<'_> {
    fn case(family: &[Kernel], kernels: &[usize], form: Form, percent_long: u32, random: &mut Rng) -> Case {
        let lengths = if chance(random, percent_long) { LONG } else { SHORT };
        let (usual, other) = (pick(random, lengths), pick(random, SHORT));
        let widths = [pick(random, &[1, 2, 3, 4, 5, 8, 12]), pick(random, &[1, 31, 32, 64, 100, 128, 300])];
        let case = Case { buffers: Vec::new(), calls: Vec::new(), swap: None, form, seed: random.u64(..) };
        let mut wiring = Wiring { case, random, written: Vec::new(), taken: Vec::new() };
        for (at, &number) in kernels.iter().enumerate() {
            let kernel = &family[number];
            let has = |is: fn(&Parameter) -> bool| kernel.parameters.iter().any(is);
            let width = widths[usize::from(kernel.team() > 1)];
            let most = match kernel.team() {
                1 if has(|it| matches!(it, Parameter::Row(_))) => ROW_VALUES / width,
                1 => usize::MAX,
                threads => TEAM_THREADS / threads,
            };
            // One row that the next call reads whole, as a norm before a matrix product.
            let is_vector = has(|it| matches!(it, Parameter::RowMut(_))) && at + 1 < kernels.len();
            let extent = match wiring.random.u32(..10) {
                0..=4 if is_vector => 1,
                9 => other,
                _ => usual,
            };
            wiring.call(number, kernel, extent.min(most), width);
        }
        wiring.finish()
    }

    fn call(&mut self, number: usize, kernel: &Kernel, extent: usize, width: usize) {
        self.taken.clear();
        let [late_extent, late_width] = [10, 35].map(|percent| chance(self.random, percent));
        let mut arguments = Vec::new();
        for &parameter in &kernel.parameters {
            let argument = match parameter {
                Parameter::Team { .. } | Parameter::Shared(..) | Parameter::Index => continue,
                Parameter::Near(..) => unreachable!("a kernel on grids has a case of its own"),
                Parameter::Value(number) => self.value(number),
                Parameter::Divisor(_) => self.divisor(),
                Parameter::Input(element) => self.view(element, extent, false, late_extent),
                Parameter::Output(element) => self.view(element, extent, true, late_extent),
                Parameter::Slice(element) => {
                    let len = extent + pick(self.random, &[0, 0, 0, 0, 0, 9]);
                    self.view(element, len, false, late_extent)
                }
                Parameter::Vector(element) => self.view(element, width, false, late_width),
                Parameter::Row(element) | Parameter::RowMut(element) => {
                    let (len, writes) = (extent * width, matches!(parameter, Parameter::RowMut(_)));
                    Argument::Rows { buffer: self.buffer(element, len, writes), len, width, is_late: late_width }
                }
                Parameter::Bins(number, _) => {
                    let len = pick(self.random, &[1, 4, 8, 8, 61]);
                    self.view(Element::Number(number), len, true, false)
                }
                Parameter::Cells(number) => self.view(Element::Number(number), extent, true, false),
                Parameter::Reduce(_, number) => Argument::Total(self.add(Element::Number(number), 1, Purpose::Total)),
            };
            arguments.push((parameter, argument));
        }
        self.written.extend(self.taken.iter().filter(|it| it.1).map(|it| it.0));
        self.case.calls.push(Call { kernel: number, arguments });
    }

    fn value(&mut self, number: Number) -> Argument {
        let is_total = |it: &Buffer| it.purpose == Purpose::Total && it.element == Element::Number(number);
        match self.case.buffers.iter().rposition(is_total) {
            Some(total) => Argument::Total(total),
            None => Argument::Value { bits: number.value(self.random), is_late: chance(self.random, 30) },
        }
    }

    fn divisor(&mut self) -> Argument {
        let bits = match self.random.u32(..20) {
            0..=1 if matches!(self.case.form, Form::Repeat(_)) => return Argument::Count,
            2 => pick(self.random, &[1 << 28, (1 << 28) + 1, 1 << 31, u32::MAX.into()]),
            3..=6 => self.random.u128(1..1000),
            _ => self.random.u128(1..=16),
        };
        Argument::Value { bits, is_late: chance(self.random, 25) }
    }

    fn view(&mut self, element: Element, len: usize, writes: bool, is_late: bool) -> Argument {
        let buffer = self.buffer(element, len, writes);
        let start = self.random.usize(..=self.case.buffers[buffer].len - len);
        Argument::View { buffer, start, len, is_late }
    }

    /// A buffer of `len` values or more that the call at hand may also have.
    fn buffer(&mut self, element: Element, len: usize, writes: bool) -> usize {
        let fits = |at: &usize| {
            let (buffer, is_taken) = (self.case.buffers[*at], |it: &(usize, bool)| it.0 == *at && (writes || it.1));
            let is_free = buffer.purpose != Purpose::Total && !self.taken.iter().any(is_taken);
            is_free && buffer.element == element && buffer.len >= len
        };
        let latest = self.written.iter().copied().rfind(fits).filter(|_| !writes);
        let any = self.random.choice((0..self.case.buffers.len()).filter(fits).collect::<Vec<_>>());
        let buffer = match (latest, any) {
            (Some(latest), _) if chance(self.random, 75) => latest,
            (_, Some(any)) if chance(self.random, if writes { 65 } else { 30 }) => any,
            _ => {
                let spare = pick(self.random, &[0, 0, 0, 0, 0, 0, 1, 5]);
                self.add(element, len + spare, Purpose::Data)
            }
        };
        self.taken.push((buffer, writes));
        buffer
    }

    fn add(&mut self, element: Element, len: usize, purpose: Purpose) -> usize {
        self.case.buffers.push(Buffer { element, len, purpose });
        self.case.buffers.len() - 1
    }

    fn finish(self) -> Case {
        let Self { mut case, random, written, .. } = self;
        let last = *written.last().expect("every kernel has an output");
        let Buffer { element, len, .. } = case.buffers[last];
        let is_alike = |at: &usize| {
            let other = case.buffers[*at];
            *at != last && (other.element, other.len, other.purpose) == (element, len, Purpose::Data)
        };
        if case.form != Form::Unrolled(1) && random.bool() {
            case.swap =
                random.choice((0..case.buffers.len()).filter(is_alike).collect::<Vec<_>>()).map(|it| [last, it]);
        }
        // Nobody sees a temporary, so it has to be one that a later call reads.
        let is_input = |(parameter, argument): &(Parameter, Argument), wanted| matches!((parameter, argument), (Parameter::Input(_), Argument::View { buffer, .. }) if *buffer == wanted);
        let is_passed_on = case.calls[1..].iter().flat_map(|call| &call.arguments).any(|it| is_input(it, written[0]));
        if is_passed_on && written[0] != last && random.bool() {
            case.buffers[written[0]].purpose = Purpose::Temporary;
        }
        case
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, Buffer { element, len, purpose }) in self.buffers.iter().enumerate() {
            writeln!(f, "buffer {at}: {len} of {element}, {purpose:?}")?;
        }
        writeln!(f, "{:?}", self.form)?;
        for call in &self.calls {
            writeln!(f, "    kernel {}: {:?}", call.kernel, Vec::from_iter(call.arguments.iter().map(|it| it.1)))?;
        }
        self.swap.iter().try_for_each(|pair| writeln!(f, "    swap {pair:?}"))
    }
}
