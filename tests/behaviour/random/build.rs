//! A program as a graph, through `GraphBuilder`.

use cuda_graph::builder::{Counter, Dim, Lend, Node, Shape, View, ViewMut};
use cuda_graph::kernels::{scan, sort_by_key};
use cuda_graph::prelude::*;
use cuda_graph::{Expr, GraphBuilder, Receiver, Result, Sender, Window, routine};
use test_kernels::*;

use super::model::State;
use super::syntax::{BINS, Place, Real, Size, Statement};

#[routine]
fn regroup(x: &Window<f64>, y: &mut Window<f64>) -> Result<Graph> {
    let (len, most) = (x.len(), x.capacity());
    cuda_graph! {
        let cells = alloc::<u32>(most);
        let ranks = alloc::<u32>(most);
        let sums = alloc::<f64>(BINS);
        classify(&x, &mut cells[..len], &mut sums);
        sort_by_key(&mut cells[..len], &mut y);
        scan(&cells[..len], &mut ranks[..len]);
        add_pick(&ranks[..len], &sums, &mut y);
    }
}

pub struct Memory {
    pub buffers: Vec<Buffer<f64>>,
    scalars: Vec<Scalar<f64>>,
    ticks: Scalar<u32>,
    bins: Buffer<u32>,
    pinned: HostBuffer<f64>,
    channel: (Sender<f64>, Receiver<f64>),
    pub requests: (Sender<f64>, Receiver<f64>),
    event: Event,
    pub param: Param<f64>,
    pub limit: Param<usize>,
    counters: Vec<Expr<u32>>,
}

impl Memory {
    pub fn new(device: &Device, state: &State) -> Result<Self> {
        Ok(Self {
            buffers: state.buffers.iter().map(|values| device.upload(values)).collect::<Result<_>>()?,
            scalars: state.scalars.iter().map(|&value| device.scalar(value)).collect::<Result<_>>()?,
            ticks: device.scalar(state.ticks)?,
            bins: device.upload(&state.bins)?,
            pinned: device.host_zeros(state.buffers.iter().map(|it| it.len()).max().unwrap_or(0))?,
            channel: device.channel()?,
            requests: device.channel()?,
            event: device.event()?,
            param: Param::new(state.param),
            limit: Param::new(state.limit),
            counters: Vec::new(),
        })
    }

    /// `like`, with the values that are in memory now.
    pub fn read(&self, like: &State) -> Result<State> {
        Ok(State {
            buffers: self.buffers.iter().map(Buffer::to_vec).collect::<Result<_>>()?,
            scalars: self.scalars.iter().map(Scalar::get).collect::<Result<Vec<_>>>()?.try_into().unwrap(),
            ticks: self.ticks.get()?,
            bins: self.bins.to_vec()?,
            sent: self.channel.1.try_iter().collect(),
            ..like.clone()
        })
    }

    pub fn graph(&mut self, program: &[Statement]) -> Result<Graph> {
        self.block(program).build()
    }

    fn block(&mut self, block: &[Statement]) -> GraphBuilder {
        let mut builder = GraphBuilder::new();
        block.iter().for_each(|statement| _ = self.statement(&mut builder, statement));
        builder
    }

    fn statement(&mut self, b: &mut GraphBuilder, statement: &Statement) -> Node {
        match *statement {
            Statement::Mix(ref a, x, y) => b.call(mix::call(self.real(a), self.view(x), self.view_mut(y))),
            Statement::Stamp(ref a, y) => b.call(stamp::call(self.real(a), self.view_mut(y))),
            Statement::Trade(x, y) => b.call(trade::call(self.view_mut(x), self.view_mut(y))),
            Statement::Reach(x, y) => b.call(reach::call(self.view(x), self.view_mut(y))),
            Statement::Total(x, scalar) => b.call(total::call(self.view(x), &mut self.scalars[scalar])),
            Statement::TeamTotal(x, scalar) => b.call(team_total::call(self.view(x), &mut self.scalars[scalar])),
            Statement::Extremes(x, low, high) => {
                b.call(extremes::call(self.view(x), self.scalars[low].view_mut(), self.scalars[high].view_mut()))
            }
            Statement::Roll(x, y, width) => b.call(roll::call(self.view(x).rows(width), self.view_mut(y).rows(width))),
            Statement::WarpRows(x, width, y) => b.call(warp_rows::call(self.view(x).rows(width), self.view_mut(y))),
            Statement::BlockRows(x, y) => {
                b.call(reverse_rows::call(self.view(x).rows(100), self.view_mut(y).rows(100)))
            }
            Statement::Product(rows, width, x, y) => {
                b.call(product::call(self.view(rows).rows(width), self.view(x), self.view_mut(y)))
            }
            Statement::Neighbours(x, y) => b.call(neighbours::call(self.view(x), self.view_mut(y))),
            Statement::Shaped(x, y) => {
                b.call_shaped(Shape::new(Dim::x(5), Dim::x(96)), strided::call(self.view(x), self.view_mut(y)))
            }
            Statement::Count(extent, scalar) => {
                b.call_over(self.size(extent), count_tenths::call(&mut self.scalars[scalar]))
            }
            Statement::Flags(x, scalar) => {
                let (_, mut flags) = b.scalar(0_u64);
                b.call(parity::call(self.view(x), &mut flags));
                b.assign(self.scalars[scalar].view_mut(), (Expr::of(&flags) % 997).cast::<f64>())
            }
            Statement::Send(ref value) => b.send(&self.channel.0, self.real(value)),
            Statement::SendView(x) => b.send_view(&self.channel.0, self.view(x)),
            Statement::Serve(y, ref body) => {
                let (into, mut body) = (self.view_mut(y), self.block(body));
                body.break_loop();
                b.while_recv(&self.requests.1, into, body)
            }
            Statement::Join(records) => {
                if records {
                    b.record(&self.event)
                } else {
                    b.empty()
                }
            }
            Statement::Tally(x) => b.call(tally::call(self.view(x), &mut self.bins)),
            Statement::Regroup(x, y) => b.call(regroup::call(self.view(x), self.view_mut(y))),
            Statement::Copy(x, y) => b.copy(self.view(x), self.view_mut(y)),
            Statement::Bounce(x, y, negates) => {
                let Place::View { len: Size::Fixed(len), .. } = x else { unreachable!() };
                b.copy(self.view(x), self.pinned.view_mut().end(len));
                if negates {
                    b.host(
                        Lend((self.pinned.view_mut().end(len),))
                            .to_host(|values| values.iter_mut().for_each(|it| *it = -*it)),
                    );
                }
                b.copy(self.pinned.view().end(len), self.view_mut(y))
            }
            Statement::Fill(y, ref value) => b.fill(self.view_mut(y), self.real(value)),
            Statement::Swap(x, y) => b.swap(self.view_mut(x), self.view_mut(y)),
            Statement::Assign(scalar, ref value) => b.assign(self.scalars[scalar].view_mut(), self.real(value)),
            Statement::Store(buffer, index, ref value) => {
                b.assign(self.buffers[buffer].view_mut().start(self.size(index)), self.real(value))
            }
            Statement::Tick => b.call(count_up::call(&mut self.ticks)),
            Statement::If(ref arms, ref otherwise) => {
                let arms: Vec<_> =
                    arms.iter().map(|(condition, arm)| (self.real(condition).gt(0.0), self.block(arm))).collect();
                b.if_else(arms, (!otherwise.is_empty()).then(|| self.block(otherwise)))
            }
            Statement::Match(ref arms) => {
                let arms: Vec<_> = (0..).zip(arms).map(|(case, arm)| (vec![case], self.block(arm))).collect();
                b.switch(Expr::of(&self.ticks) % 3, arms, None)
            }
            Statement::Repeat(passes, ref body) => {
                let counter = Counter::new(0, passes);
                self.counters.push(counter.value());
                (b.repeat(counter, self.block(body)), self.counters.pop()).0
            }
            Statement::While(passes, tests_first, ref body) => {
                let (_, mut done) = b.scalar(0_u32);
                let mut body = self.block(body);
                body.assign(done.view_mut(), Expr::of(&done) + 1);
                let more = Expr::of(&done).lt(passes);
                if tests_first { b.while_loop(more, body) } else { b.do_while(body, more) }
            }
            Statement::Break => b.break_loop(),
            Statement::Temporary(len, frees, ref block) => {
                let (node, temporary) = b.alloc(len);
                self.buffers.push(temporary);
                block.iter().for_each(|statement| _ = self.statement(b, statement));
                let temporary = self.buffers.pop().unwrap();
                if frees { b.free(&temporary) } else { node }
            }
            Statement::Child(ref block) => b.graph(&self.graph(block).unwrap()),
            Statement::Unrolled(times, ref block) => {
                let nodes = (0..times).flat_map(|_| block).map(|statement| self.statement(b, statement));
                nodes.last().expect("a block of three has a statement")
            }
            Statement::Named(ref block) => {
                let (mut inner, mut next) = (GraphBuilder::new(), None);
                for (number, statement) in block.iter().enumerate().rev() {
                    let node = inner.group(self.block(std::slice::from_ref(statement)));
                    inner.name(node, &format!("step{number}"));
                    next.replace(node).into_iter().for_each(|next| inner.edge(node, next));
                }
                b.group(inner)
            }
        }
    }

    fn size(&self, size: Size) -> Expr<usize> {
        match size {
            Size::Fixed(size) => Expr::of(size),
            Size::Limit(most) => Expr::of(&self.limit).min(most),
            Size::Ticks(most) => Expr::of(&self.ticks).cast::<usize>() * 7919 % (most + 1),
            Size::Counter(counter, most) => self.counters[counter].clone().cast::<usize>().min(most),
        }
    }

    fn real(&self, real: &Real) -> Expr<f64> {
        match real {
            Real::Constant(value) => Expr::of(*value),
            Real::Param => Expr::of(&self.param),
            Real::Scalar(scalar) => Expr::of(&self.scalars[*scalar]).max(-1e3).min(1e3),
            Real::Element(buffer, index) => self.buffers[*buffer].at(self.size(*index)),
            Real::Sum(a, b) => self.real(a) + self.real(b),
            Real::Halved(a) => self.real(a) * -0.5,
        }
    }

    fn bound<Mode>(&self, view: View<f64, Mode>, place: Place) -> View<f64, Mode> {
        match place {
            Place::View { start, len, .. } => view.start(self.size(start)).end(self.size(start) + self.size(len)),
            Place::Scalar(_) => view,
        }
    }

    fn view(&self, place: Place) -> View<f64> {
        match place {
            Place::View { buffer, .. } => self.bound(self.buffers[buffer].view(), place),
            Place::Scalar(scalar) => self.scalars[scalar].view(),
        }
    }

    fn view_mut(&mut self, place: Place) -> ViewMut<f64> {
        let whole = match place {
            Place::View { buffer, .. } => self.buffers[buffer].view_mut(),
            Place::Scalar(scalar) => self.scalars[scalar].view_mut(),
        };
        self.bound(whole, place)
    }
}
