//! What a driver would not load or launch.

use ptx_simulator::{Hardware, Kernel, Launch, Refusal};

use crate::{HARDWARE, kernel, module};

#[test]
fn text_that_is_not_a_module_with_that_kernel() {
    let refusal = |body, entry| Kernel::load(&module("", body), entry).err().unwrap().to_string();
    assert!(refusal("add.u32 %r0, %t", "test").contains("line 3"));
    assert!(refusal("add.u32 %r0, %t, %x;", "test").contains("wrong width"));
    assert!(refusal("", "other").contains("no kernel named `other`"));
}

#[test]
fn a_launch_beyond_a_limit() {
    let launch = |body| Launch::new(kernel(body), 4, 32, vec![0; 8]);
    let (plain, most) = (|| launch(""), HARDWARE.shared_memory - 256);
    let frame = |bytes: u32| Launch { kernel: kernel(&format!(".local .b8 a[{bytes}];")), ..plain() };
    for fits in [Launch { shared: most, cooperative: true, block: [32, 32, 1], ..plain() }, frame(512 << 10)] {
        assert_eq!(fits.check(&HARDWARE), Ok(()));
    }
    let refused = [
        (Launch { shared: most + 1, ..plain() }, "bytes of shared memory"),
        (Launch { block: [32, 33, 1], ..plain() }, "1056 threads"),
        (Launch { grid: [0, 1, 1], ..plain() }, "a grid of [0, 1, 1]"),
        (Launch { grid: [5, 1, 1], cooperative: true, ..plain() }, "5 blocks does not fit on 4 processors"),
        (Launch { arguments: vec![0; 4], ..plain() }, "takes 8 bytes"),
        (frame((512 << 10) + 1), "bytes of stack"),
    ];
    for (launch, cause) in refused {
        let refusal = launch.check(&HARDWARE).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal} should mention {cause}");
    }
    assert!(matches!(plain().check(&Hardware { compute: (8, 6), ..HARDWARE }), Err(Refusal::InvalidPtx(_))));
}
