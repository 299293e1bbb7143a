//! GPT-2's weights on a device.

use anyhow::Result;
use cuda_graph::Stored;
use cuda_graph::prelude::*;

/// The sizes of a model.
#[derive(Clone, Copy)]
pub struct Sizes {
    pub vocabulary: usize,
    pub positions: usize,
    pub width: usize,
    /// The width inside each layer's feed-forward part.
    pub inner: usize,
    pub heads: usize,
    pub layers: usize,
    /// What the norms add to their variance.
    pub epsilon: f32,
}

pub struct Model<T> {
    pub sizes: Sizes,
    /// Also the weights that make the logits.
    pub words: Buffer<T>,
    pub places: Buffer<T>,
    pub layers: Vec<Layer<T>>,
    pub norm: Norm<T>,
}

pub struct Layer<T> {
    pub first: Norm<T>,
    pub query: Linear<T>,
    pub key: Linear<T>,
    pub value: Linear<T>,
    pub output: Linear<T>,
    pub second: Norm<T>,
    pub up: Linear<T>,
    pub down: Linear<T>,
}

pub struct Norm<T> {
    pub gain: Buffer<T>,
    pub shift: Buffer<T>,
}

pub struct Linear<T> {
    /// A row for each output.
    pub weights: Buffer<T>,
    pub bias: Buffer<T>,
}

/// Where weights come from.
pub trait Tensors {
    /// The tensor that has this name and shape in a checkpoint of transformers.
    fn get<T: Stored>(&mut self, name: &str, shape: &[usize]) -> Result<Vec<T>>;
}

impl<T: Stored> Model<T> {
    /// Uploads one tensor at a time.
    pub fn load(device: &Device, sizes: Sizes, tensors: &mut impl Tensors) -> Result<Self> {
        let mut loader = Loader { device, sizes, tensors };
        Ok(Self {
            sizes,
            words: loader.upload("wte.weight", &[sizes.vocabulary, sizes.width])?,
            places: loader.upload("wpe.weight", &[sizes.positions, sizes.width])?,
            layers: (0..sizes.layers).map(|layer| loader.layer(&format!("h.{layer}"))).collect::<Result<_>>()?,
            norm: loader.norm("ln_f")?,
        })
    }
}

struct Loader<'a, S> {
    device: &'a Device,
    sizes: Sizes,
    tensors: &'a mut S,
}

impl<S: Tensors> Loader<'_, S> {
    fn layer<T: Stored>(&mut self, name: &str) -> Result<Layer<T>> {
        let Sizes { width, inner, .. } = self.sizes;
        let first = self.norm(&format!("{name}.ln_1"))?;
        let [query, key, value] = self.linears(&format!("{name}.attn.c_attn"), width, width)?;
        let [output] = self.linears(&format!("{name}.attn.c_proj"), width, width)?;
        let second = self.norm(&format!("{name}.ln_2"))?;
        let [up] = self.linears(&format!("{name}.mlp.c_fc"), width, inner)?;
        let [down] = self.linears(&format!("{name}.mlp.c_proj"), inner, width)?;
        Ok(Layer { first, query, key, value, output, second, up, down })
    }

    fn norm<T: Stored>(&mut self, name: &str) -> Result<Norm<T>> {
        let shape = [self.sizes.width];
        Ok(Norm {
            gain: self.upload(&format!("{name}.weight"), &shape)?,
            shift: self.upload(&format!("{name}.bias"), &shape)?,
        })
    }

    /// A checkpoint has `N` of them side by side, with a column for each output.
    fn linears<T: Stored, const N: usize>(
        &mut self,
        name: &str,
        inputs: usize,
        outputs: usize,
    ) -> Result<[Linear<T>; N]> {
        let columns: Vec<T> = self.tensors.get(&format!("{name}.weight"), &[inputs, N * outputs])?;
        let biases: Vec<T> = self.tensors.get(&format!("{name}.bias"), &[N * outputs])?;
        let mut rows = vec![T::ZERO; columns.len()];
        transpose::transpose(&columns, &mut rows, N * outputs, inputs);
        let mut linears = Vec::new();
        for (weights, bias) in rows.chunks(inputs * outputs).zip(biases.chunks(outputs)) {
            linears.push(Linear { weights: self.device.upload(weights)?, bias: self.device.upload(bias)? });
        }
        Ok(std::array::from_fn(|_| linears.remove(0)))
    }

    fn upload<T: Stored>(&mut self, name: &str, shape: &[usize]) -> Result<Buffer<T>> {
        Ok(self.device.upload(&self.tensors.get(name, shape)?)?)
    }
}
