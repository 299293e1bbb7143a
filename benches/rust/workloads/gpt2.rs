//! `gpt2` and `gpt2-medium`: the example's graph, with random `f16` weights, generating one token for each position.

#[path = "../../../examples/gpt2/src/decoder.rs"]
mod decoder;
#[path = "../../../examples/gpt2/src/model.rs"]
mod model;

use cuda_graph::prelude::*;
use cuda_graph::{Receiver, Result, Sender, Stored, f16};
use decoder::{Decoder, Request};
use model::{Model, Sizes, Tensors};
use rayon::prelude::*;

use super::Workload;
use crate::data::{Outcome, noise};

const VOCABULARY: usize = 50_257;

pub struct Gpt2 {
    device: Device,
    positions: usize,
    decoder: Decoder<f16>,
    tokens: (Sender<u32>, Receiver<u32>),
}

/// Numbers the tensors in the order in which they are asked for.
struct Random(u32);

impl Tensors for Random {
    fn get<T: Stored>(&mut self, name: &str, shape: &[usize]) -> anyhow::Result<Vec<T>> {
        self.0 += 1;
        let centre = if name.contains("ln_") && name.ends_with("weight") { 1.0 } else { 0.0 };
        let values = (0..shape.iter().product()).into_par_iter();
        Ok(values.map(|at| T::narrow(centre + (noise(at, self.0) - 0.5) / 16.0)).collect())
    }
}

impl Gpt2 {
    pub fn new(device: &Device, heads: usize, layers: usize, positions: usize) -> anyhow::Result<Self> {
        let width = 64 * heads;
        let sizes = Sizes { vocabulary: VOCABULARY, positions, width, inner: 4 * width, heads, layers, epsilon: 1e-5 };
        let decoder = Decoder::new(device, Model::load(device, sizes, &mut Random(0))?)?;
        Ok(Self { device: device.clone(), positions, decoder, tokens: device.channel()? })
    }

    fn continuing(&mut self, prompt: &[u32]) -> Result<Graph> {
        let tokens = (self.positions + 1 - prompt.len()) as u32;
        self.decoder.generate(Request { prompt, tokens, end_of_text: None, temperature: 0.0, seed: 0 }, &self.tokens.0)
    }
}

impl Workload for Gpt2 {
    fn graph(&mut self) -> Result<Graph> {
        self.continuing(&[0])
    }

    fn reset(&mut self) -> Result<Graph> {
        cuda_graph! { fill(&mut self.decoder.logits, 0.0); }
    }

    /// A peer that rounds otherwise soon chooses another token. So the sketch is of the logits after a fixed text.
    fn outcome(&mut self) -> Result<Outcome> {
        let tokens: Vec<_> = self.tokens.1.try_iter().collect();
        let generated = Outcome::of(&self.decoder.logits.to_vec()?).and(&tokens[tokens.len() - self.positions..]);
        let text: Vec<_> = (0..self.positions).map(|at| (at * 7919 % VOCABULARY) as u32).collect();
        self.continuing(&text)?.instantiate(&self.device)?.launch()?.wait()?;
        Ok(generated.with_sketch_of(&self.decoder.logits.to_vec()?))
    }
}
