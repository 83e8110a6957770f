# Faults of PyTorch 2.6.0, and differences from today's PyTorch, that we know of and leave.
# `report` is the number of an issue or pull request of pytorch/pytorch, or null if we know of none.

- operator: exp, sigmoid, asin, atan, reciprocal and div of complex numbers
  report: 134838
  reason: >-
    Only the AVX2 vectors mishandle infinities, huge values and branch cuts. The Apple variants do not
    use that code.
- operator: elu, selu and celu
  report: null
  reason: Near zero they differ from today's by less than 1e-7, which is the rounding of exp(x) - 1.
- operator: linalg.lstsq
  report: null
  reason: Its residuals have no gradient, as `requires_grad` shows. Giving them one is a new feature.
- operator: gradients of max pooling in 16 bits
  report: null
  reason: They add overlapping windows in 16 bits. Today's PyTorch gives the same results.
- operator: group_norm of a channels-last input
  report: null
  reason: >-
    It loses digits when the mean is far larger than the spread: about 1e-3 at a hundred times. Today's
    PyTorch loses some too, and rounds differently.
- operator: logit
  report: null
  reason: With an eps above 0.5 its bounds cross, and ours can pick the other one than today's.
- operator: fractional_max_pool2d and fractional_max_pool3d
  report: 190480
  reason: A kernel size below one gives -inf and no error. No valid call is affected.
- operator: fold
  report: 143489
  reason: A kernel of 2^32 by 2^32 divides by zero on x86. No image is that large.
- operator: forward-mode derivative of linalg.det
  report: null
  reason: It is zero for a singular matrix. Today's PyTorch gives the same results.
- operator: ormqr
  report: 150759
  reason: It accepts a short `tau`, which today's refuses, and applies that many reflections.
- operator: lerp, isclose, nansum, take_along_dim, arange and the gradient of mse_loss
  report: 141117
  reason: Today's accepts more types, shapes or indices. Ours raises an error for those.
- operator: full and other conversions of a Python float to int64
  report: 190651
  reason: Exactly 2^63 passes the range check, which is in a header that every file includes.
- operator: private operators called with inconsistent arguments
  report: 189463
  reason: >-
    The backward operators of padding, pooling, embedding and grid_sample, and slow_conv3d, _fft_r2c,
    the Sobol operators and the conversion of sparse indices, can go out of bounds. The public functions
    pass them valid arguments.
- operator: unfold, max_pool1d, segment_reduce, sparse_coo_tensor and quantize_per_channel
  report: null
  reason: >-
    They crash, hang or read out of bounds for sizes near 2^62, offsets or indices beyond the data, or
    qint32 with float zero points. Today's PyTorch does the same.
- operator: StepLR, MultiStepLR and ConstantLR, made with last_epoch
  report: null
  reason: >-
    Resumed at an epoch where the rate changes, they apply that change twice. Today's PyTorch does the
    same, and a run must go on as it would there. load_state_dict resumes them rightly.
- operator: CosineAnnealingWarmRestarts with a T_mult above 1, made with last_epoch
  report: 151289
  reason: >-
    After its second period it resumes in the wrong place. Today's PyTorch gives the same rates.
    load_state_dict resumes it rightly.
- operator: nn.init.trunc_normal_
  report: 174997
  reason: >-
    A seed can give other values than today's in 16 bits, and for an interval that holds under 30% of
    the distribution. The values are drawn from the right distribution.
- operator: optim.AdamW
  report: null
  reason: Today's is a subclass of Adam, which only isinstance can tell. Its steps are the same.
- operator: batch_norm with an eps of zero or less
  report: 175508
  reason: Today's PyTorch refuses some of these, and 2.6.0 computes the formula with the eps that it is given.
- operator: distributions.Wishart.arg_constraints
  report: 154361
  reason: >-
    Every instance shows the newest one's bound for df. Each is checked against its own bound as it is
    made, so no value or check is affected.
- operator: repr of tensors and modules
  report: 126859
  reason: Today's PyTorch pads some numbers differently, and names the bias of a normalization layer.
- operator: adding a torch.Size to a tuple
  report: 152554
  reason: The sum is a tuple, where today's is a Size that equals it.
- operator: >-
    a weight_decay that requires a gradient in SGD and Adam, foreach operators under
    allow_mutation_on_saved_tensors, and MixtureSameFamily's check of a sample
  report: null
  reason: 2.6.0 raises an error where today's PyTorch works. No result is wrong.
