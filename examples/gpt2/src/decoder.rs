//! The graph that generates text: the prompt, every layer, each choice and the test for the end.

use cuda_graph::kernels::{
    Located, arg_max, attention, axpy, embedding, gelu, layer_norm, linear, narrow, position, project,
};
use cuda_graph::prelude::*;
use cuda_graph::{Expr, Instance, Result, Sender, Stored};
use gpt2_kernels::add_noise;

use super::model::{Model, Sizes};

/// What to generate.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// At least one token.
    pub prompt: &'a [u32],
    /// The most new tokens, which must fit the model's positions with the prompt.
    pub tokens: u32,
    pub end_of_text: Option<u32>,
    /// With 0, the likeliest token is chosen.
    pub temperature: f32,
    pub seed: u64,
}

/// A model with the memory that one sequence needs.
pub struct Decoder<T> {
    device: Device,
    model: Model<T>,
    caches: Vec<Cache<T>>,
    token: Scalar<u32>,
    place: Scalar<u32>,
    x: Buffer<f32>,
    /// Those from which the last token was chosen.
    pub logits: Buffer<f32>,
}

struct Cache<T> {
    keys: Buffer<T>,
    values: Buffer<T>,
}

impl<T: Stored> Decoder<T>
where
    attention<T>: Instance,
    embedding<T>: Instance,
    layer_norm<T>: Instance,
    linear<T>: Instance,
    narrow<T>: Instance,
    project<T>: Instance,
{
    pub fn new(device: &Device, model: Model<T>) -> Result<Self> {
        let Sizes { vocabulary, positions, width, layers, .. } = model.sizes;
        let cache = |_| Ok(Cache { keys: device.zeros(positions * width)?, values: device.zeros(positions * width)? });
        Ok(Self {
            device: device.clone(),
            model,
            caches: (0..layers).map(cache).collect::<Result<_>>()?,
            token: device.scalar(0)?,
            place: device.scalar(0)?,
            x: device.zeros(width)?,
            logits: device.zeros(vocabulary)?,
        })
    }

    /// Sends each new token to `tokens`.
    pub fn generate(&mut self, request: Request, tokens: &Sender<u32>) -> Result<Graph> {
        let (layers, choose) = (self.layers()?, self.choose(request)?);
        let (prompt, last) = (self.device.upload(request.prompt)?, request.prompt.len() as u32 - 1);
        let (end, end_of_text) = (last + request.tokens, request.end_of_text.unwrap_or(u32::MAX));
        let Self { token, place, .. } = self;
        cuda_graph! {
            place = 0;
            token = prompt[0];
            while place < last {
                graph(&layers);
                place += 1;
                token = prompt[place];
            }
            while place < end {
                graph(&layers);
                graph(&choose);
                send(tokens, token);
                place = if token == end_of_text { end } else { place + 1 };
            }
        }
    }

    /// Takes `token`, at `place`, through every layer to `x`.
    fn layers(&mut self) -> Result<Graph> {
        let Self { model, caches, token, place, x, .. } = self;
        let Sizes { width, inner, heads, epsilon, .. } = model.sizes;
        let (size, start) = (width / heads, Expr::of(&*place).cast::<usize>() * width);
        let end = start.clone() + width;
        cuda_graph! {
            let q = alloc::<f32>(width);
            let k = alloc::<f32>(width);
            let v = alloc::<f32>(width);
            let h = alloc::<f32>(width);
            let mixed = alloc::<f32>(width);
            let t = alloc::<f32>(width);
            let hidden = alloc::<f32>(inner);

            embedding(token, width, &model.words, &mut x);
            embedding(place, width, &model.places, &mut t);
            axpy(1.0, &t, &mut x);
            for (layer, Cache { keys, values }) in model.layers.iter().zip(caches) {
                layer_norm(epsilon, &x.rows(width), &layer.first.gain, &layer.first.shift, &mut h.rows(width));
                linear(&layer.query.weights.rows(width), &layer.query.bias, &h, &mut q);
                linear(&layer.key.weights.rows(width), &layer.key.bias, &h, &mut k);
                linear(&layer.value.weights.rows(width), &layer.value.bias, &h, &mut v);
                narrow(&k, &mut keys[start..end]);
                narrow(&v, &mut values[start..end]);
                attention(1_usize, width, &q.rows(size), &keys[..end], &values[..end], &mut mixed.rows(size));
                linear(&layer.output.weights.rows(width), &layer.output.bias, &mixed, &mut t);
                axpy(1.0, &t, &mut x);

                layer_norm(epsilon, &x.rows(width), &layer.second.gain, &layer.second.shift, &mut h.rows(width));
                linear(&layer.up.weights.rows(width), &layer.up.bias, &h, &mut hidden);
                gelu(&mut hidden);
                linear(&layer.down.weights.rows(inner), &layer.down.bias, &hidden, &mut t);
                axpy(1.0, &t, &mut x);
            }
        }
    }

    /// Finds the logits of `x`, and replaces `token` with the one that follows it.
    fn choose(&mut self, request: Request) -> Result<Graph> {
        let Self { model, token, place, x, logits, .. } = self;
        let Sizes { vocabulary, width, epsilon, .. } = model.sizes;
        let mut best = self.device.scalar(Located { index: 0, value: 0.0_f32 })?;
        let (mut normed, mut chosen) = (self.device.zeros::<f32>(width)?, self.device.scalar(0_u64)?);
        let search = if request.temperature == 0.0 {
            cuda_graph! { arg_max(&logits, &mut best); }?
        } else {
            cuda_graph! {
                let scores = alloc::<f32>(vocabulary);
                add_noise(request.temperature, request.seed, place, &logits, &mut scores);
                arg_max(&scores, &mut best);
            }?
        };
        cuda_graph! {
            layer_norm(epsilon, &x.rows(width), &model.norm.gain, &model.norm.shift, &mut normed.rows(width));
            project(&model.words.rows(width), &normed, &mut logits);
            graph(&search);
            position(&best, &mut chosen);
            token = chosen as u32;
        }
    }
}
