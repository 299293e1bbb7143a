//! Every form of statement builds.

use std::sync::{Arc, LazyLock};

use cuda_graph::kernels::{axpy, dot, row_sums, scale};
use cuda_graph::{Buffer, Device, Foreign, Graph, Result, cuda_graph};
use test_kernels::{count_indices, transpose};

static DEVICE: LazyLock<Device> = LazyLock::new(Device::cpu);

fn buffers<const N: usize>() -> [Buffer<f64>; N] {
    std::array::from_fn(|_| DEVICE.zeros(8).unwrap())
}

#[test]
fn names_and_edges() -> Result<()> {
    let [mut x, mut y, mut z] = buffers();
    cuda_graph! {}?;
    cuda_graph! {
        edge [b, c] -> r#last;
        node a = fill(&mut x, 1.0);
        node b = scale(2.0, &x, &mut y);
        node c = if x[0] > 0.0 { node a = scale(3.0, &x, &mut z); }
        node r#last = axpy(1.0, &y, &mut z);
        node Join = empty();
        edge a -> [b, c,];
        edge r#last -> Join
    }?;
    Ok(())
}

#[test]
fn control_flow() -> Result<()> {
    let [mut x] = buffers();
    cuda_graph! {
        let k = scalar(0i32);
        if k < 0 {} else if k == 0 { k = 1; } else { k = 2 }
        match k {
            -1 | 0 => {}
            1 => fill(&mut x, 1.0),
            2 => if x[0] > 0.0 { k += 1; }
            _ => { k = 0; },
        }
        match k {}
        while k < 10 { k += 1; }
        do { k -= 1; } while k > 0;
        while true { if k == 0 { break; } }
        repeat i in 0..8 { repeat unused in i..x.len() { x[i] += i as f64; } }
        repeat _ in k..k + 2 { node all = for limit in 0..2 { if k > limit { break; } } }
    }?;
    Ok(())
}

#[test]
fn build_time_loops() -> Result<()> {
    struct Layer {
        weights: Buffer<f64>,
        gain: f64,
    }
    let mut layers = buffers::<3>().map(|weights| Layer { weights, gain: 2.0 });
    let [mut x, mut y] = buffers();
    let mut outputs = Vec::from(buffers::<3>());
    cuda_graph! {
        for (k, layer) in layers.iter_mut().enumerate() {
            let t = alloc::<f64>(8);
            node first = scale(layer.gain, &x, &mut t);
            node second = copy(&t, &mut layer.weights);
            edge start -> first -> second;
            for _ in 0..2 { axpy(1.0, &t, &mut outputs[k]); }
        }
        node start = fill(&mut x, 1.0);
        node sum = for output in &outputs { axpy(1.0, &output, &mut y); }
        edge start -> sum;
        for output in &mut outputs { fill(&mut output, 0.0); }
    }?;
    Ok(())
}

#[test]
fn memory() -> Result<()> {
    let [mut x, y] = buffers();
    let (mut boxed, [shared]) = (Box::new(y), buffers().map(Arc::new));
    let (through, n) = (&mut x, 4);
    cuda_graph! {
        let never_used = alloc::<u8>(n * 2);
        let mut inferred = alloc(8);
        let j = scalar::<u32>(1);
        copy(&shared, &mut inferred);
        swap(&mut *through, &mut boxed[..]);
        copy(&through[..n], &mut through[n..]);
        copy(&inferred[0..=3], &mut boxed[j * 4..(j + 1) * 4]);
        row_sums(&inferred[2..].rows(3), &mut boxed[..2]);
        through[through[0] as usize] = 1.0;
        free(inferred);
    }?;
    Ok(())
}

#[test]
fn kernels() -> Result<()> {
    let [x, mut y] = buffers();
    let (image, mut flipped) = (DEVICE.zeros::<f32>(16)?, DEVICE.zeros::<f32>(16)?);
    cuda_graph! {
        let total = scalar(0.0);
        dot(&x, &x, &mut total);
        cuda_graph::kernels::axpy::<f64>(total, &x, &mut y,);
        let sum = scalar(0);
        count_indices<<<8>>>(&mut sum);
        count_indices<<<x.len() >> 1>>>(&mut sum);
        transpose<<<1, 32>>>(4, &image, &mut flipped);
        unsafe { transpose<<<(1, 2), (8, 2, 2), 1 << 10>>>(4, &image, &mut flipped) }
    }?;
    Ok(())
}

#[test]
fn host_nodes_and_children() -> Result<()> {
    fn clear(buffer: &mut Buffer<f64>) -> Result<Graph> {
        cuda_graph! { fill(&mut buffer, 0.0) }
    }
    let (mut x, event) = (DEVICE.zeros::<f64>(8)?, DEVICE.event()?);
    let (mut input, mut output) = (DEVICE.host_zeros::<f64>(8)?, DEVICE.host_zeros::<f64>(4)?);
    let mut calls = 0;
    cuda_graph! {
        graph(&clear(&mut x)?);
        record(&event);
        wait(&event);
        copy(&x, &mut input);
        host(|from, to| to.copy_from_slice(from), &input[4..], &mut output);
        host(|values: &[f64]| assert_eq!(values.len(), 4), &output);
        host(move || { calls += 1; assert!(calls > 0) });
    }?;
    Ok(())
}

#[test]
fn code_from_elsewhere() -> Result<()> {
    let [x, mut y] = buffers();
    let kernel = Foreign::new("", "saxpy");
    cuda_graph! {
        // SAFETY: the graph is never launched.
        unsafe { capture(|stream, from, to| stream.memcpy_dtod(from, to), &x, &mut y) }
        // SAFETY: as above.
        unsafe { foreign(kernel<<<(1, 1), 32, 0>>>(2.0f64, &x, &mut y)); };
        // SAFETY: as above.
        unsafe { foreign(&kernel, 1, 32, x.len(), &x, &mut y) }
    }?;
    Ok(())
}
