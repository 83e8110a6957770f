// Loads demo.ptl from make_models.py, and calls it with tensors, a list, a dict and a tuple.
#include <LibTorch-Lite.h>

#include <cstdio>

static int run(const char* path) {
  const c10::InferenceMode no_autograd;
  torch::jit::mobile::Module model = torch::jit::_load_for_mobile(path);

  // The weights are [[1, 2, 3], [4, 5, 6]] and the bias is [0.5, -20], followed by a ReLU.
  float numbers[] = {1, 1, 2};
  const at::Tensor input = torch::from_blob(numbers, {1, 3});
  const at::Tensor output = model.forward({input}).toTensor();
  const float* values = output.const_data_ptr<float>();
  std::printf("forward: %g %g\n", values[0], values[1]);

  const c10::List<at::Tensor> parts({input, input * 2});
  c10::Dict<std::string, double> options;
  options.insert("scale", 10);
  const auto labelled = c10::ivalue::Tuple::create(std::string("total"), int64_t{5});
  const auto result = model.run_method("summarize", parts, options, labelled).toTuple();
  const int64_t count = result->elements()[0].toInt();
  const float total = result->elements()[1].toGenericDict().at("total").toTensor().item<float>();
  std::printf("summarize: %d parts, total %g\n", static_cast<int>(count), total);

  return values[0] == 9.5f && values[1] == 1 && count == 2 && total == 125 ? 0 : 1;
}

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fprintf(stderr, "Usage: run_model demo.ptl\n");
    return 2;
  }
  try {
    return run(argv[1]);
  } catch (const c10::Error& error) {
    std::fprintf(stderr, "%s\n", error.what_without_backtrace());
    return 2;
  }
}
