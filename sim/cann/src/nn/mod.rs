//! `libopapi_nn.so`. Each module holds an operator's first phase, `plan`, and its kernel.
// A `plan` takes the parameters of its operator.
#![allow(clippy::too_many_arguments)]

mod ascend_quant;
mod batch_norm;
mod fake_quant;
mod top_k_top_p_sample;

nn_operators!(export);
