// ExecuTorch's C++ runtime, as an app calls it, for on_executorch.py. A null result is a failure.
#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>

// The wheel has this library, but not its header.
namespace executorch::extension::threadpool {
struct ThreadPool {
  bool _unsafe_reset_threadpool(uint32_t threads);
};
ThreadPool* get_threadpool();
}  // namespace executorch::extension::threadpool

using namespace executorch::extension;

extern "C" Module* open_model(const char* file, int threads) {
  auto model = std::make_unique<Module>(file);
  bool ready = threadpool::get_threadpool()->_unsafe_reset_threadpool(threads) &&
               model->load_forward() == executorch::runtime::Error::Ok;
  return ready ? model.release() : nullptr;
}

extern "C" const float* classify(Module* model, float* image) {
  auto result = model->forward(from_blob(image, {1, 3, 224, 224}));
  return result.ok() ? result->at(0).toTensor().const_data_ptr<float>() : nullptr;
}
