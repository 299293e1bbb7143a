//! The expansion does not depend on what the user has imported, shadowed or forbidden.

#[no_implicit_prelude]
#[allow(dead_code, non_camel_case_types, non_upper_case_globals, unused_macros)]
mod shadowed {
    struct Option;
    struct Some;
    struct None;
    struct Result;
    struct Vec;
    struct Expr;
    struct GraphBuilder;
    struct usize;
    struct bool;
    mod core {}
    mod cuda_graph {}
    mod std {}
    const builder: () = ();
    const names: () = ();
    const node: () = ();
    fn fill() {}
    fn min() {}
    macro_rules! vec {
        () => {};
    }

    #[test]
    fn items() {
        let mut x = ::cuda_graph::Device::cpu().zeros::<f64>(8).unwrap();
        let (__graph_builder, __graph_host) = (1.0, 2.0);
        let graph = ::cuda_graph::cuda_graph! {
            let k = scalar(0);
            node a = fill(&mut x[0..=3], min(__graph_builder, __graph_host));
            node b = match k { 0 => x[1] += 1.0, _ => {} }
            edge a -> b;
            repeat i in 0..2 { if i > 0 && k == 0 { k = 1; } else {} }
            for _ in 0..2 { node c = empty(); }
        };
        graph.unwrap();
    }
}

#[forbid(unused, unsafe_code, nonstandard_style, unused_results, unused_qualifications)]
#[deny(clippy::pedantic, clippy::nursery)]
mod strict {
    use cuda_graph::kernels::axpy;
    use cuda_graph::{Device, Result, cuda_graph};

    #[test]
    fn lints() -> Result<()> {
        let device = Device::cpu();
        let (x, mut y, limit) = (device.zeros::<f64>(8)?, device.zeros::<f64>(8)?, 3);
        let _graph = cuda_graph! {
            let unread = alloc::<u8>(1);
            let k = scalar(0);
            node Unused = axpy((x[0] + 1.0) * if k > 0 { 1.0 } else { x[1] }, &x[..8], &mut y);
            repeat i in 0..2 {}
            while k < limit { k += 1; }
            match k { 0 => {} _ => {} }
        }?;
        Ok(())
    }
}

#[test]
fn fragments_of_a_declarative_macro() -> cuda_graph::Result<()> {
    macro_rules! step {
        ($kernel:path, $name:ident, $factor:expr, $input:expr, $output:expr, $arm:literal) => {
            cuda_graph::cuda_graph! {
                let k = scalar(0);
                node $name = $kernel($factor * 2.0, $input, &mut $output[..]);
                match k { $arm => {} }
            }
        };
    }
    let device = cuda_graph::Device::cpu();
    let (x, mut y) = (device.zeros::<f64>(8)?, device.zeros::<f64>(8)?);
    step!(cuda_graph::kernels::axpy, first, x[0] + 1.0, &x, y, 3)?;
    Ok(())
}
