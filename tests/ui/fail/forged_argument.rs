use cuda_graph::builder::Operand;
use cuda_graph::Buffer;
use graph_device::abi::{Argument, kind};

/// Would let a kernel write `f64`s to a buffer of bytes that is only read.
struct Forged(Buffer<u8>);

impl Argument<kind::Mut<f64>, Operand> for Forged {
    fn into_operand(self) -> Operand {
        Argument::<kind::Ref<u8>, Operand>::into_operand(&self.0)
    }
}

fn main() {}
