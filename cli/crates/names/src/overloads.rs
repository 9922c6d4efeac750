//! PyTorch's C++ entry point for the overload `sort.stable` is `sort_stable`, which hides where the
//! operator's name ends.

/// Words that begin many overloads. So does any word with a capital.
const OVERLOAD_WORDS: &str = "array correction dim dims dtype generator grad input int \
    n other out output padding periodic self values vec x";
/// Operators that have such a word in their own name, or that begin like one of the overloads below.
const EXCEPTIONS: &str = "\
    _add_batch_dim _cast_Byte _cast_Char _cast_Double _cast_Float _cast_Half _cast_Int _cast_Long \
    _cast_Short _dirichlet_grad _nested_get_values _nested_get_values_copy _remove_batch_dim \
    _resize_output _resize_output_ _sparse_compressed_tensor_with_dims \
    _sparse_coo_tensor_with_dims _sparse_coo_tensor_with_dims_and_tensors _standard_gamma_grad \
    affine_grid_generator affine_grid_generator_backward cudnn_affine_grid_generator \
    cudnn_affine_grid_generator_backward dense_dim matrix_H mkldnn_linear_backward_input \
    norm_except_dim numpy_T requires_grad_ retain_grad retains_grad sparse_dim take_along_dim \
    unique_dim unique_dim_consecutive _native_batch_norm_legit_no_training _sparse_mm_reduce_impl";
/// Overloads that begin with another word.
const OTHER_OVERLOADS: &str = "\
    _assert_async.msg _convolution.deprecated _flash_attention_forward.quantized \
    _functional_assert_async.msg _fused_adagrad.tensor _fused_adagrad_.tensor _fused_adam.tensor \
    _fused_adam_.tensor _fused_adamw.tensor _fused_adamw_.tensor _fused_sgd.tensor \
    _fused_sgd_.tensor _linalg_det.result _linalg_eigh.eigenvalues _linalg_slogdet.sign \
    _linalg_solve_ex.result _native_batch_norm_legit.no \
    _scaled_dot_product_flash_attention.quantized _sparse_mm.reduce _to_sparse.sparse all.all \
    any.all arange.start argsort.stable bernoulli.float bernoulli.p bernoulli_.float \
    cumulative_trapezoid.dx dequantize.tensors empty.memory eye.m \
    fake_quantize_per_tensor_affine.tensor flatten.using geqrf.a gradient.scalararray \
    gradient.scalarint gradient.scalarrayarray gradient.scalarrayint gradient.tensorarray \
    gradient.tensorarrayint gru.data histogram.bin histogram.bins is_contiguous.memory \
    kaiser_window.beta linalg_cond.p linalg_eigh.eigvals linalg_inv_ex.inverse \
    linalg_matrix_norm.str linalg_matrix_rank.atol linalg_matrix_rank.tol linalg_norm.ord \
    linalg_pinv.atol linalg_pinv.rcond lstm.data max.unary meshgrid.indexing min.unary \
    moveaxis.intlist movedim.intlist nanquantile.scalar normal.float quantile.scalar \
    quantize_per_tensor.tensor quantize_per_tensor.tensors randint.low randint_like.low \
    random.from random.to random_.from random_.to range.step rnn_relu.data rnn_tanh.data \
    round.decimals round_.decimals scatter.reduce scatter.src scatter.value scatter_.reduce \
    scatter_.src scatter_.value scatter_reduce.two scatter_reduce_.two set.source set_.source \
    sort.stable sparse_bsc_tensor.ccol sparse_bsr_tensor.crow sparse_compressed_tensor.comp \
    sparse_coo_tensor.indices sparse_coo_tensor.size sparse_csc_tensor.ccol \
    sparse_csr_tensor.crow split.sizes stft.center tensor_split.indices tensor_split.sections \
    tensor_split.tensor to.device to_sparse.sparse trapezoid.dx trapz.dx";

/// `sort` for `sort_stable`, and `add_` for `add__Tensor`.
pub fn operator_of(entry: &str) -> &str {
    let begins = |start: &str| {
        let rest = entry.strip_prefix(start);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('_'))
    };
    let known = EXCEPTIONS
        .split(' ')
        .filter(|operator| begins(operator))
        .map(str::len)
        .max();
    let listed = OTHER_OVERLOADS
        .split(' ')
        .filter(|overload| begins(&overload.replace('.', "_")));
    if let Some(length) = listed
        .filter_map(|overload| overload.find('.'))
        .max()
        .filter(|&length| Some(length) > known)
    {
        return &entry[..length];
    }
    let least = known.unwrap_or(entry.len() - entry.trim_start_matches('_').len());
    let begins_overload = |&at: &usize| {
        let word = entry[at + 1..].split('_').next().unwrap_or_default();
        word.starts_with(char::is_uppercase) || OVERLOAD_WORDS.split(' ').any(|known| known == word)
    };
    let mut ends = entry
        .match_indices('_')
        .map(|(at, _)| at)
        .filter(|&at| at >= least);
    &entry[..ends.find(begins_overload).unwrap_or(entry.len())]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_entry_point_of_pytorch_gives_its_operator() {
        // These are the names of the overloads of PyTorch 2.13.
        let overloads = include_str!("aten-overloads.txt").lines();
        let is_wrong = |overload: &&str| {
            Some(operator_of(&overload.replace('.', "_"))) != overload.split('.').next()
        };
        assert_eq!(Vec::from_iter(overloads.filter(is_wrong)), [""; 0]);
    }
}
