//! Allocating, uploading and downloading. Each job ends with a wait.

use std::sync::Arc;

use anyhow::Result;
use cuda_graph::Device;
use cuda_graph::cudarc::driver::{CudaContext, CudaStream};

use super::Table;
use crate::data::input;

pub fn compare(table: Table, device: &Device, stream: &Arc<CudaStream>, len: usize) -> Result<()> {
    let values = input::<f32>(len, 1);
    let (mut ours, mut theirs) = (device.upload(&values)?, stream.clone_htod(&values)?);
    let (mut our_copy, mut their_copy) = (values.clone(), values.clone());
    let finish = || anyhow::Ok(device.synchronize()?);
    let finish_plain = || anyhow::Ok(stream.synchronize()?);

    table.row(
        "`zeros`",
        |_| Ok((device.zeros::<f32>(len)?, finish()?)),
        |_| Ok((stream.alloc_zeros::<f32>(len)?, finish_plain()?)),
    )?;
    table.row(
        "`upload`",
        |_| Ok((device.upload(&values)?, finish()?)),
        |_| Ok((stream.clone_htod(&values)?, finish_plain()?)),
    )?;
    table.row(
        "`write`",
        |_| Ok((ours.write(&values)?, finish()?)),
        |_| Ok((stream.memcpy_htod(&values, &mut theirs)?, finish_plain()?)),
    )?;
    table.row("`to_vec`", |_| Ok(ours.to_vec()?), |_| Ok((stream.clone_dtoh(&theirs)?, finish_plain()?)))?;
    table.row(
        "`read`",
        |_| Ok(ours.read(&mut our_copy)?),
        |_| Ok((stream.memcpy_dtoh(&theirs, &mut their_copy)?, finish_plain()?)),
    )?;
    table.row(
        "`host_buffer`",
        |_| Ok(device.host_buffer(&values)?),
        |_| {
            // SAFETY: all of it is written before anything reads it.
            let mut pinned = unsafe { stream.context().alloc_pinned::<f32>(len) }?;
            pinned.as_mut_slice()?.copy_from_slice(&values);
            Ok(pinned)
        },
    )?;
    table.row(
        "a loan to cudarc",
        |_| Ok((ours.with_cuda_view_mut(stream, |mut view| stream.memset_zeros(&mut view))??, finish_plain()?)),
        |_| Ok((stream.memset_zeros(&mut theirs)?, finish_plain()?)),
    )?;
    Ok(())
}

/// The jobs that have no size.
pub fn compare_fixed(table: Table, device: &Device, stream: &Arc<CudaStream>) -> Result<()> {
    let (mut ours, mut theirs) = (device.scalar(0)?, stream.clone_htod(&[0_usize])?);
    table.row(
        "`Scalar::set` and `get`",
        |turn| Ok((ours.set(turn)?, ours.get()?)),
        |turn| Ok((stream.memcpy_htod(&[turn], &mut theirs)?, stream.clone_dtoh(&theirs)?, stream.synchronize()?)),
    )?;
    table.row("opening the GPU again", |_| Ok(Device::gpu(0)?), |_| Ok(CudaContext::new(0)?.new_stream()?))
}
