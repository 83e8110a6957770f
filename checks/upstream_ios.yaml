# A fixed sample of PyTorch's own tests, for the device binaries in the emulator. It leans toward
# what differs from x86-64. upstream.yaml explains the keys. Those that are too slow
# take half a second or more even on the official x86-64 build, and so minutes here.
test_unary_ufuncs:
  sample:
    - {tests: "*reference_numerics_*float16", take: 130}
    - {tests: "*reference_numerics_*", take: 270}
    - {tests: "*test_contig_vs_every_other*", take: 80}
    - {tests: "*test_float_domains*", take: 20}
test_binary_ufuncs:
  sample:
    - {tests: "*reference_numerics*float16", take: 80}
    - {tests: "*reference_numerics*", take: 170}
    - {tests: "*test_contig_vs_every_other*", take: 80}
    - {tests: "*test_not_broadcastable*", take: 30}
    - {tests: "*test_div_rounding*", take: 20}
test_reductions:
  sample:
    - {tests: "*test_ref_*float16", take: 90}
    - {tests: "*test_ref_*", take: 210}
    - {tests: "*test_dim_ndim_limit*", take: 10}
  expected_failures:
    - tests: [TestReductionsCPU.test_ref_small_input_masked_mean_cpu_bool]
      cause: PyTorch expects it to fail, and patch 0156 makes it pass.
    - tests: [TestReductionsCPU.test_ref_duplicate_values__refs_var_cpu_float16]
      cause: It holds a float16 result to float32's tolerance, and ours is one float16 step from NumPy's.
test_linalg:
  sample:
    - {tests: "*float16*", take: 60}
    - {tests: "*error*", take: 70}
    - {tests: "*", take: 220}
  too_slow:
    - "*.test_baddbmm_*"
    - "*.test_addbmm_*"
    - "*.test_bmm_*"
    - "*.test_compile_*"
    - "*.test_corner_cases_of_cublas*"
    - "*.test_einsum_random_*"
    - "*.test_inverse_errors_large_*"
    - "*.test_lobpcg_*"
    - "*.test_matmul_small_brute_force_*"
  expected_failures:
    - tests: ["TestLinalgCPU.test_norm_matrix_degenerate_shapes_*"]
      cause: It wants NumPy to refuse the norm of an empty matrix, which is 0 from NumPy 2.3 on.
      python: 3.14
test_convolution:
  file: nn/test_convolution.py
  sample:
    - {tests: "*", take: 400}
  too_slow:
    - "*.test_permute_conv2d_issue_120211"
    - "*.test_ConvTranspose2d_output_size_downsample_upsample"
    - "*.test_conv_contiguous_for_oneDNN_*"
test_quantized_op:
  file: quantization/core/test_quantized_op.py
  sample:
    - {tests: "TestQNNPackOps.*", take: 20}
    - {tests: "*", take: 130}
  too_slow:
    - "*_pt2*"
    - "*3d*"
    - "*_norm"
    - "*_norm_relu"
    - "*.test_custom_module_*"
    - "*.test_qconv_transpose*"
    - "*.test_reflection_pad2d"
    - "*.test_constant_padNd"
    - "*.test_qconv?d_relu"
    - "TestQuantizedOps.test_qrelu"
    - "*.test_std"
    - "*.test_channel_shuffle"
  expected_failures:
    - tests: [TestQuantizedOps.test_add_scalar_relu]
      cause: >-
        Hypothesis draws a scale of 1.19e-7 and adds 256. The quotient, 2^31, overflows the int32_t
        that qadd_scalar_kernel converts it to, in code that is the same on every platform.
test_torch:
  sample:
    - {tests: "*error*", take: 30}
    - {tests: "*float16*", take: 80}
    - {tests: "*", take: 90}
  too_slow:
    - "*.test_cdist_large_*"
    - "*.test_tensor_cycle_via_*"
# Our patches for small stacks change these two.
test_autograd:
  sample:
    - {tests: "*reentrant*", take: 12}
    - {tests: "TestAutograd.*", take: 110}
  too_slow: ["*.test_free_deep_graph*", "*.test_deep_reentrant", "*.test_multi_grad_all_hooks"]
test_jit:
  sample:
    - {tests: "TestScript.*", take: 110}
    - {tests: "TestSaveLoad.*", take: 10}
    - {tests: "Test[LD]i[sc]t.*", take: 30}
  expected_failures:
    - tests: [TestSaveLoad.test_save_load_large_string_attribute]
      cause: It imports psutil, which refuses to load on iOS.
    - tests: [TestScript.test_batchnorm_fuser_cpu]
      cause: The legacy CPU fuser runs a C++ compiler, and an app cannot start one.
