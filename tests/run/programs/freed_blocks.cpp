// Leaves 30 MB with libc10's allocator, and then needs 90 MB for something else.
#include <c10/core/impl/alloc_cpu.h>

#include <cstdlib>
#include <cstring>

constexpr size_t kBlock = 5'000'000;
void *volatile others[18];

int main() {
  void *tensors[6];
  for (auto &each : tensors) each = std::memset(c10::alloc_cpu(kBlock), 1, kBlock);
  for (auto each : tensors) c10::free_cpu(each);
  for (auto &each : others) each = std::memset(std::malloc(kBlock), 1, kBlock);
}
