//! The functions of expressions that take more than an instruction. Each is a stock kernel, so its bits are a kernel's.

use std::hash::{Hash, Hasher};

use crate::kernel::KernelInfo;

#[derive(Clone, Copy, Debug)]
pub struct Function {
    /// Takes one or two numbers by value, and writes a float to its last parameter.
    pub kernel: &'static KernelInfo,
    /// Runs that kernel on the host, from the bits of its operands to those of its result.
    pub on_host: fn(&KernelInfo, &[u64]) -> u64,
}

impl Function {
    pub(super) fn evaluate(self, operands: &[u64]) -> u64 {
        (self.on_host)(self.kernel, operands)
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.kernel == other.kernel
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.kernel.hash(state);
    }
}
