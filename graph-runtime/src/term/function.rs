//! The functions of expressions that take more than an instruction. Each is a stock kernel, so its bits are a kernel's.

use std::fmt;
use std::hash::{Hash, Hasher};

use graph_device::abi::{Kernel, Member, Slot};

/// A kernel that takes one or two numbers by value, and writes a float to its last parameter.
#[derive(Clone, Copy)]
pub(crate) struct Function(pub &'static Kernel);

impl Function {
    pub fn evaluate(self, operands: &[u64]) -> u64 {
        let mut words = [0; 3];
        words[..operands.len()].copy_from_slice(operands);
        let slots = words.each_mut().map(|word| Slot { address: std::ptr::from_mut(word).cast(), len: 0 });
        // SAFETY: each parameter has a word, whose first bytes are its value.
        unsafe { (self.0.run)(&slots, 0..1, &Member::ALONE) };
        words[operands.len()]
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.0.id == other.0.id
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.id.hash(state);
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.name)
    }
}
