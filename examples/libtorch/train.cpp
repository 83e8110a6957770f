// Trains a torch::nn model to find y = 3x + 1.
#include <torch/nn/modules/linear.h>
#include <torch/optim/sgd.h>
#include <torch/types.h>
#include <torch/utils.h>

#include <cmath>
#include <cstdio>

int main() {
  torch::manual_seed(0);
  torch::nn::Linear model(1, 1);
  torch::optim::SGD optimizer(model->parameters(), 0.1);
  const torch::Tensor x = torch::linspace(-1, 1, 32).unsqueeze(1);
  for (int step = 0; step < 300; ++step) {
    optimizer.zero_grad();
    torch::mse_loss(model(x), 3 * x + 1).backward();
    optimizer.step();
  }
  const float weight = model->weight.item<float>(), bias = model->bias.item<float>();
  std::printf("weight %.4f, bias %.4f\n", weight, bias);
  return std::abs(weight - 3) < 1e-3 && std::abs(bias - 1) < 1e-3 ? 0 : 1;
}
