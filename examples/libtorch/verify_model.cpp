// Runs a model on the input that its `example` method returns, and compares with the eager
// output that is stored beside it.
#include <LibTorch-Lite.h>

#include <cmath>
#include <cstdio>

static int verify(const char* path) {
  const c10::InferenceMode no_autograd;
  torch::jit::mobile::Module model = torch::jit::_load_for_mobile(path);
  const auto example = model.get_method("example")({}).toTuple();
  const at::Tensor expected = example->elements()[1].toTensor().contiguous();
  const at::Tensor found = model.forward({example->elements()[0]}).toTensor().contiguous();
  if (found.sizes() != expected.sizes()) {
    std::printf("The output has another shape than eager mode's\n");
    return 1;
  }
  float worst = 0, largest = 0;
  for (int64_t i = 0; i < found.numel(); ++i) {
    const float wanted = expected.const_data_ptr<float>()[i];
    const float gap = std::abs(found.const_data_ptr<float>()[i] - wanted);
    worst = std::isnan(gap) ? INFINITY : std::max(worst, gap);
    largest = std::max(largest, std::abs(wanted));
  }
  std::printf("Outputs reach %g, and differ from eager mode's by at most %g\n", largest, worst);
  return worst <= 1e-4f ? 0 : 1;
}

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fprintf(stderr, "Usage: verify_model MODEL.ptl\n");
    return 2;
  }
  try {
    return verify(argv[1]);
  } catch (const c10::Error& error) {
    std::fprintf(stderr, "%s\n", error.what_without_backtrace());
    return 2;
  }
}
