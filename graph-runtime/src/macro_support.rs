//! What the expansion of `cuda_graph!` needs besides the public builder.
