//! Reading a safetensors file one tensor at a time, so that the host never holds all of it.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use cuda_graph::{Stored, bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::Metadata;

use crate::model::Tensors;

pub struct Checkpoint {
    file: File,
    header: Metadata,
    /// Where the tensors start.
    start: u64,
}

impl Checkpoint {
    pub fn open(path: &Path) -> Result<Self> {
        let (mut file, mut header_len) = (File::open(path)?, [0; 8]);
        let len = file.metadata()?.len();
        file.read_exact(&mut header_len).context("it is truncated")?;
        let start = u64::from_le_bytes(header_len).saturating_add(8);
        ensure!(start <= len, "it is truncated, or is not a safetensors file");
        let header = std::io::BufReader::new((&file).take(start - 8));
        let header: Metadata = serde_json::from_reader(header).context("it is not a safetensors file")?;
        let promised = start.saturating_add(header.data_len() as u64);
        ensure!(promised <= len, "it is truncated: it has {len} of {promised} bytes");
        Ok(Self { file, header, start })
    }

    fn read<S: Stored, T: Stored>(&mut self, len: usize) -> Result<Vec<T>> {
        let (mut values, mut piece) = (Vec::with_capacity(len), vec![S::ZERO; len.min(1 << 16)]);
        while values.len() < len {
            piece.truncate(len - values.len());
            self.file.read_exact(bytemuck::cast_slice_mut(&mut piece))?;
            values.extend(piece.iter().map(|value| T::narrow(value.widen())));
        }
        Ok(values)
    }
}

impl Tensors for Checkpoint {
    fn get<T: Stored>(&mut self, name: &str, shape: &[usize]) -> Result<Vec<T>> {
        let info = self.header.info(name).or_else(|| self.header.info(&format!("transformer.{name}")));
        let info = info.with_context(|| format!("it has no tensor `{name}`"))?;
        ensure!(info.shape == shape, "`{name}` has the shape {:?}, and config.json implies {shape:?}", info.shape);
        self.file.seek(SeekFrom::Start(self.start + info.data_offsets.0 as u64))?;
        match (info.dtype, shape.iter().product()) {
            (Dtype::F32, len) => self.read::<f32, T>(len),
            (Dtype::F16, len) => self.read::<f16, T>(len),
            (Dtype::BF16, len) => self.read::<bf16, T>(len),
            (other, _) => bail!("`{name}` is of type {other}, and only F32, F16 and BF16 can be read"),
        }
    }
}
