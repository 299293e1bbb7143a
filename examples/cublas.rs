//! A cuBLAS product inside a `while`, between Rust kernels. It needs a GPU, and cuda-graph's feature `cublas`.

mod common;

use std::sync::Arc;

use anyhow::{Result, ensure};
use cuda_graph::cudarc::cublas::sys::{self, cublasOperation_t::CUBLAS_OP_N};
use cuda_graph::cudarc::cublas::{CudaBlas, Gemm, GemmConfig};
use cuda_graph::cudarc::driver::{CudaContext, CudaSlice, CudaStream, DevicePtrMut};
use cuda_graph::kernels::{max_difference, xpby};
use cuda_graph::prelude::*;
use serde_json::json;

/// What NVIDIA advises for an H100. Without a workspace cuBLAS allocates, which CUDA does not allow in a loop.
const WORKSPACE_BYTES: usize = 32 << 20;

/// Inverts `I - M` for a small matrix `M`, by repeating `X = I + M X` until it settles.
#[derive(clap::Parser)]
struct Arguments {
    /// The side of the matrix.
    #[arg(long, default_value_t = 256, value_parser = clap::value_parser!(u16).range(1..=2048))]
    size: u16,
    #[command(flatten)]
    options: common::Options,
}

fn main() -> std::process::ExitCode {
    common::main(run)
}

/// `product = m x`, for matrices in column-major order.
fn multiply(
    (blas, n): (&mut CudaBlas, i32),
    stream: &Arc<CudaStream>,
    [m, x]: [&CudaSlice<f64>; 2],
    product: &mut CudaSlice<f64>,
    workspace: &mut CudaSlice<u8>,
) -> Result<()> {
    let config = GemmConfig {
        transa: CUBLAS_OP_N,
        transb: CUBLAS_OP_N,
        m: n,
        n,
        k: n,
        alpha: 1.0,
        lda: n,
        ldb: n,
        beta: 0.0,
        ldc: n,
    };
    // SAFETY: the sizes are those of the slices. Setting the stream resets the workspace, so it comes first.
    unsafe {
        blas.set_stream(stream.clone())?;
        sys::cublasSetWorkspace_v2(*blas.handle(), workspace.device_ptr_mut(stream).0 as _, WORKSPACE_BYTES)
            .result()?;
        Ok(blas.gemm(config, m, x, product)?)
    }
}

fn run(Arguments { size, options }: Arguments) -> Result<()> {
    let chosen = options.device()?;
    ensure!(
        chosen.is_gpu() && !chosen.is_simulated(),
        "cuBLAS needs a GPU that is real, and this device is the {}",
        chosen.name()
    );
    // SAFETY: this only tries to load the library.
    ensure!(unsafe { sys::is_culib_present() }, "cuBLAS is not installed, or is not on the library path");
    let n = usize::from(size);
    let entries: Vec<_> = (0..n * n).map(|at| (at * at % 17) as f64 / (20 * n) as f64).collect();
    let ones: Vec<_> = (0..n * n).map(|at| f64::from(at / n == at % n)).collect();

    // The matrix starts in cudarc's memory, and the result ends there, with no copy.
    let stream = CudaContext::new(0)?.new_stream()?;
    let (device, mut blas) = (Device::from_stream(&stream)?, CudaBlas::new(stream.clone())?);
    let (m, identity) = (device.adopt(stream.clone_htod(&entries)?)?, device.upload(&ones)?);
    let (mut x, mut workspace) = (device.zeros::<f64>(n * n)?, device.zeros::<u8>(WORKSPACE_BYTES)?);
    let mut passes = device.scalar(0_u32)?;
    let graph = cuda_graph! {
        let next = alloc::<f64>(n * n);
        let change = scalar(1.0);
        copy(&identity, &mut x);
        while change > 1e-15 && passes < 1000 {
            // SAFETY: the product touches only these buffers, and writes only the last two.
            unsafe {
                capture(
                    move |stream, m, x, next, workspace| multiply((&mut blas, size.into()), stream, [m, x], next, workspace),
                    &m, &x, &mut next, &mut workspace,
                )
            }
            xpby(&identity, 1.0, &mut next);
            max_difference(&next, &x, &mut change);
            copy(&next, &mut x);
            passes += 1;
        }
    }?;
    options.instantiate(&graph, &device)?.launch()?.wait()?;

    let x = x.with_cuda_view(&stream, |x| stream.clone_dtoh(&x))??;
    let error = |at: usize| x[at] - (0..n).map(|k| entries[k * n + at % n] * x[at / n * n + k]).sum::<f64>() - ones[at];
    let residual = (0..n * n).map(|at| error(at).abs()).max_by(f64::total_cmp).unwrap_or_default();
    ensure!(residual < 1e-12, "(I - M) X is {residual:e} from I");
    options.report(&device, json!({ "passes": passes.get()?, "residual": residual }))
}
