//! The operators' C signatures: the one source of exported functions and of headers.

/// Hands `$callback` the operators of `libopapi_math.so`: name, header, module and parameters.
///
/// A parameter marked `[unless BUG]` is left out of the executor cache's key by that bug.
macro_rules! math_operators {
    ($callback:ident) => {
        $callback! { "libopapi_math.so"
            aclnnAbs "aclnn_abs.h" abs(self_: In, out: Out)
            aclnnAdd "aclnn_add.h" add(self_: In, other: In, alpha: Number, out: Out)
            aclnnCast "aclnn_cast.h" cast(self_: In, dtype: Dtype, out: Out)
            aclnnCat "aclnn_cat.h" cat(tensors: List, dim: i64, out: Out)
            aclnnConstantPadNd "aclnn_constant_pad_nd.h" constant_pad(
                self_: In, pad: Ints, value: Number, out: Out)
            aclnnCumsum "aclnn_cumsum.h" cumsum(self_: In, dim: i64, dtype: Dtype, out: Out)
            aclnnExp "aclnn_exp.h" exp(self_: In, out: Out)
            aclnnLinalgCholesky "aclnn_linalg_cholesky.h" cholesky(self_: In, upper: bool, out: Out)
            aclnnMul "aclnn_mul.h" mul(self_: In, other: In, out: Out)
            aclnnNeg "aclnn_neg.h" neg(self_: In, out: Out)
            aclnnReduceSum "aclnn_reduce_sum.h" reduce_sum(
                self_: In, dims: Ints, keepDims: bool, dtype: Dtype, out: Out)
            aclnnRepeat "aclnn_repeat.h" repeat(self_: In, repeats: Ints, out: Out)
        }
    };
}

/// The same for `libopapi_nn.so`.
macro_rules! nn_operators {
    ($callback:ident) => {
        $callback! { "libopapi_nn.so"
            aclnnAdaptiveAvgPool2d "aclnn_adaptive_avg_pool2d.h" adaptive_avg_pool(
                self_: In, outputSize: Ints, out: Out)
            aclnnAscendQuant "aclnn_ascend_quant.h" ascend_quant(
                x: In, scale: In, offset: In, sqrtMode: bool, roundMode: Text, dstType: i32, y: In)
            aclnnBatchNorm "aclnn_batch_norm.h" batch_norm(
                input: In, weight: In, bias: In, runningMean: Out, runningVar: Out, training: bool,
                momentum: f64, eps: f64, output: Out, saveMean: Out, saveInvstd: Out)
            aclnnFakeQuantPerChannelAffineCachemask
                "aclnn_fake_quant_per_channel_affine_cachemask.h" fake_quant(
                self_: In, scale: In, zeroPoint: In, axis: i64, quantMin: i64, quantMax: i64,
                out: Out, mask: Out)
            aclnnFlip "aclnn_flip.h" flip(self_: In, dims: Ints, out: Out)
            aclnnForeachNeg "aclnn_foreach_neg.h" foreach_neg(x: List, out: List)
            aclnnGather "aclnn_gather.h" gather(self_: In, dim: i64, index: In, out: Out)
            aclnnGroupedMatmulV5 "aclnn_grouped_matmul_v5.h" grouped_matmul(
                x: List, weight: List, biasOptional: List, scaleOptional: List,
                offsetOptional: List, antiquantScaleOptional: List, antiquantOffsetOptional: List,
                perTokenScaleOptional: List, groupListOptional: In, activationInputOptional: List,
                activationQuantScaleOptional: List, activationQuantOffsetOptional: List,
                splitItem: i64, groupType: i64, groupListType: i64, actType: i64,
                tuningConfigOptional: Ints, out: List, activationFeatureOutOptional: List,
                dynQuantScaleOutOptional: List)
            aclnnIncreFlashAttentionV4 "aclnn_incre_flash_attention_v4.h" attention(
                query: In, key: List, value: List, pseShift: In, attenMask: In,
                actualSeqLengths: Ints, dequantScale1: In, quantScale1: In, dequantScale2: In,
                quantScale2: In, quantOffset2: In, antiquantScale: In, antiquantOffset: In,
                blocktable: In, kvPaddingSize: In, numHeads: i64, scaleValue: f64,
                inputLayout: Text, numKeyValueHeads: i64, blockSize: i64, innerPrecise: i64,
                attentionOut: In)
            aclnnIndexSelect "aclnn_index_select.h" index_select(
                self_: In, dim: i64 [unless IndexSelectCacheKey], index: In, out: Out)
            aclnnInplaceScatter "aclnn_scatter.h" scatter(
                selfRef: Out, dim: i64, index: In, src: In, reduce: i64)
            aclnnLayerNorm "aclnn_layer_norm.h" layer_norm(
                input: In, normalizedShape: Ints, weightOptional: In, biasOptional: In, eps: f64,
                out: Out, meanOutOptional: Out, rstdOutOptional: Out)
            aclnnLogSoftmax "aclnn_logsoftmax.h" log_softmax(self_: In, dim: i64, out: Out)
            aclnnMm "aclnn_mm.h" mm(self_: In, mat2: In, out: Out, cubeMathType: i8)
            aclnnSoftmax "aclnn_softmax.h" softmax(self_: In, dim: i64, out: Out)
            aclnnTopKTopPSample "aclnn_top_k_top_p_sample.h" top_k_top_p_sample(
                logits: In, topK: In, topP: In, q: In, eps: f64, isNeedLogits: bool,
                topKGuess: i64, logitsSelectIdx: In, logitsTopKPSelect: In)
        }
    };
}

/// An operator of the simulator.
#[derive(Clone, Copy, Debug)]
pub struct Operator {
    pub name: &'static str,
    /// The file under `lib64/` that implements it.
    pub library: &'static str,
    /// The file under `include/aclnnop/` that declares it.
    pub header: &'static str,
    /// C type and name of each first-phase parameter but the last two. `self` is spelt `self_`.
    pub parameters: &'static [(&'static str, &'static str)],
}

#[rustfmt::skip]
macro_rules! c_type {
    (In) => { "const aclTensor*" };
    (Out) => { "aclTensor*" };
    (List) => { "const aclTensorList*" };
    (Number) => { "const aclScalar*" };
    (Ints) => { "const aclIntArray*" };
    (Text) => { "const char*" };
    (Dtype) => { "aclDataType" };
    (bool) => { "bool" };
    (i8) => { "int8_t" };
    (i32) => { "int32_t" };
    (i64) => { "int64_t" };
    (f64) => { "double" };
}

macro_rules! describe {
    ($library:literal $($name:ident $header:literal $module:ident
        ($($parameter:ident: $kind:ident $([unless $bug:ident])?),*))*) => {
        &[$(Operator {
            name: stringify!($name),
            library: $library,
            header: $header,
            parameters: &[$((c_type!($kind), stringify!($parameter))),*],
        }),*]
    };
}

const MATH: &[Operator] = math_operators!(describe);
const NN: &[Operator] = nn_operators!(describe);

/// Every operator of the simulator.
pub const OPERATORS: &[Operator] = &{
    let mut all = [MATH[0]; MATH.len() + NN.len()];
    let (math, nn) = all.split_at_mut(MATH.len());
    math.copy_from_slice(MATH);
    nn.copy_from_slice(NN);
    all
};
