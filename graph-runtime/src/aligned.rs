use std::ops::{Deref, DerefMut};

/// Bytes that are aligned for any value of a kernel.
#[derive(Clone, Default)]
pub(crate) struct Aligned {
    lines: smallvec::SmallVec<[Line; 1]>,
    len: usize,
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(32))]
struct Line([u8; 32]);

impl Aligned {
    pub fn zeros(len: usize) -> Self {
        Self { lines: smallvec::smallvec![Line([0; 32]); len.div_ceil(32)], len }
    }

    pub fn holding(bytes: &[u8]) -> Self {
        let mut aligned = Self::zeros(bytes.len());
        aligned.copy_from_slice(bytes);
        aligned
    }
}

impl Deref for Aligned {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.lines)[..self.len]
    }
}

impl DerefMut for Aligned {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.lines)[..self.len]
    }
}
