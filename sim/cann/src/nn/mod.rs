//! `libopapi_nn.so`. Each module holds an operator's first phase, `plan`, and its kernel.
// A `plan` takes the parameters of its operator.
#![allow(clippy::too_many_arguments)]

mod adaptive_avg_pool;
mod ascend_quant;
mod attention;
mod batch_norm;
mod fake_quant;
mod flip;
mod foreach_neg;
mod gather;
mod grouped_matmul;
mod index_select;
mod layer_norm;
mod log_softmax;
mod mm;
mod scatter;
mod softmax;
mod top_k_top_p_sample;

nn_operators!(export);
