//! Order, cycles and conflicts between the statements of one block.
