// Compares torchkiln_nn's inner loops with plain ones, on seeded odd shapes. KERNELS names a file.
#include KERNELS

#include <cmath>
#include <cstdio>
#include <cstring>
#include <vector>

using namespace torchkiln;
using Numbers = std::vector<float>;

static uint32_t state = 1;
static int pick(int low, int high) {
  state = state * 1664525 + 1013904223;
  return low + (state >> 8) % (high - low + 1);
}

static Numbers numbers(int64_t count) {
  Numbers values(count);
  for (float& each : values) each = pick(-1000, 1000) / 500.0f;
  return values;
}

static int wrong;
static void expect(double got, double wanted, double scale, const char* what) {
  if (!(std::fabs(got - wanted) <= 2e-6 * scale) && wrong++ < 5)
    printf("%s: %g, not %g\n", what, got, wanted);
}

static void products(int bits, bool extreme) {
  const int rows = pick(1, 21), blocks = pick(1, 7), tokens = pick(0, 9) ? pick(1, 9) : 131;
  Numbers inputs = numbers(tokens * blocks * 32), output(tokens * rows + 1, 7);
  if (extreme) inputs.assign(inputs.size(), -3);
  std::vector<InputBlock> rounded(tokens * blocks);
  round_inputs(inputs.data(), rounded.size(), rounded.data());
  for (size_t i = 0; i < inputs.size(); i++)
    expect(rounded[i / 32].values[i % 32], std::nearbyint(inputs[i] / rounded[i / 32].scale), 0,
           "input");
  std::vector<uint8_t> weights(rows * blocks * block_bytes(bits));
  for (uint8_t& each : weights) each = extreme ? (bits == 4 ? 0xff : 0x80) : pick(0, 255);
  // Scales of either sign and any size, subnormal ones too.
  for (size_t at = 1; at < weights.size(); at += block_bytes(bits))
    weights[at] = pick(0, 1) << 7 | pick(0, 0x47);
  std::vector<TurnedBlock> scratch(blocks);
  const BlockProduct p = {weights.data(), rounded.data(), output.data(), rows,
                          blocks,         tokens,         bits};
  multiply(p, 0, least(8, rows), scratch.data());
  multiply(p, 8, rows, scratch.data());
  for (int i = 0; i < tokens * rows; i++) {
    double sum = 0, size = 0;
    for (int b = 0; b < blocks; b++) {
      const uint8_t* block = &weights[(i % rows * blocks + b) * block_bytes(bits)];
      const int half = block[0] | block[1] << 8, power = half >> 10 & 31;
      const double scale =
          std::ldexp((half & 1023) + (power ? 1024 : 0), (power ? power : 1) - 25) *
          (half >> 15 ? -1 : 1);
      const InputBlock& input = rounded[i / rows * blocks + b];
      for (int k = 0; k < 32; k++) {
        const int weight =
            bits == 8 ? (int8_t)block[2 + k] : (block[2 + k % 16] >> k / 16 * 4 & 15) - 8;
        const double term = scale * weight * input.values[k] * input.scale;
        sum += term, size += std::fabs(term);
      }
    }
    expect(output[i], sum, size, "product");
  }
  expect(output.back(), 7, 0, "past the products");
}

static void convolutions(bool depthwise) {
  Convolution c = {};
  c.images = pick(1, 2), c.channels = depthwise ? 8 * pick(1, 2) : pick(1, 9);
  c.output_channels = depthwise ? c.channels : pick(1, 41);
  c.kernel_height = depthwise ? 3 + 2 * pick(0, 1) : pick(1, 3), c.stride_down = pick(1, 2);
  c.kernel_width = depthwise ? c.kernel_height : pick(1, 3),
  c.stride_across = depthwise ? c.stride_down : pick(1, 3);
  c.padding_down = depthwise ? pick(0, 5) : 0, c.padding_across = depthwise ? pick(0, 5) : 0;
  c.height = pick(1, 9), c.width = pick(1, 17);
  const int down = c.height + 2 * c.padding_down - c.kernel_height,
            across = c.width + 2 * c.padding_across - c.kernel_width;
  if (down < 0 || across < 0) return;
  c.output_height = down / c.stride_down + 1, c.output_width = across / c.stride_across + 1;
  const int pixels = c.images * c.output_height * c.output_width,
            padded = (c.output_channels + 7) / 8 * 8;
  const int depth = depthwise ? 1 : c.channels, window = c.kernel_height * c.kernel_width * depth;
  const Numbers input = numbers(c.images * c.height * c.width * c.channels),
                weights = numbers(window * padded);
  const Numbers bias = numbers(padded), residual = numbers(pixels * c.output_channels),
                zeros(c.width * c.channels);
  Numbers output(residual.size() + 1, 7);
  c.input = input.data(), c.weights = weights.data(), c.bias = bias.data(),
  c.output = output.data();
  c.residual = depthwise || pick(0, 1) ? nullptr : residual.data();
  c.low = pick(0, 1) ? -1 : -INFINITY, c.high = pick(0, 1) ? 2 : INFINITY;
  const int units = depthwise
                        ? c.images * c.output_height
                        : (pixels + kPixelsTogether - 1) / kPixelsTogether * ((padded + 15) / 16);
  const int cuts[] = {0, pick(0, units), units};
  for (int part : {0, 1})
    depthwise ? convolve_depthwise(c, zeros.data(), cuts[part], cuts[part + 1])
              : convolve(c, cuts[part], cuts[part + 1]);
  for (size_t i = 0; i < residual.size(); i++) {
    const int o = i % c.output_channels, pixel = i / c.output_channels,
              row = pixel / c.output_width;
    const int panel = depthwise ? 0 : o / 16 * 16,
              width = depthwise ? padded : least(16, padded - panel);
    double sum = bias[o] + (c.residual ? residual[i] : 0);
    for (int k = 0; k < window; k++) {
      const int y =
          row % c.output_height * c.stride_down + k / depth / c.kernel_width - c.padding_down;
      const int x =
          pixel % c.output_width * c.stride_across + k / depth % c.kernel_width - c.padding_across;
      if (y < 0 || y >= c.height || x < 0 || x >= c.width) continue;
      const int place = ((row / c.output_height * c.height + y) * c.width + x) * c.channels +
                        (depthwise ? o : k % depth);
      sum += input[place] * weights[panel * window + k * width + o - panel];
    }
    expect(output[i], std::fmin(std::fmax(sum, c.low), c.high), window + 4,
           depthwise ? "depthwise" : "dense");
  }
  expect(output.back(), 7, 0, "past the image");
}

static void decoding() {
  const int length = pick(1, 19), width = 16 * pick(1, 3);
  const Numbers query = numbers(width), keys = numbers(length * width),
                values = numbers(length * width);
  Numbers scores(length + 8), output(width), gates = keys;
  attend(query.data(), keys.data(), values.data(), length, width, 0.5f, scores.data(),
         output.data());
  for (int at = 0; at < width; at++) {
    double total = 0, sum = 0;
    for (int i = 0; i < length; i++) {
      double score = 0;
      for (int k = 0; k < width; k++) score += 0.5 * query[k] * keys[i * width + k];
      total += std::exp(score), sum += std::exp(score) * values[i * width + at];
    }
    expect(output[at], sum / total, 4, "attention");
  }
  for (float& each : gates) each *= 60;
  gate(gates.data(), values.data(), gates.size());
  for (size_t i = 0; i < gates.size(); i++)
    expect(gates[i], 60 * keys[i] / (1 + std::exp(-60.0 * keys[i])) * values[i],
           1 + std::fabs(gates[i]), "gate");
}

int main() {
  for (int i = 0; i < 200; i++) {
    products(4, i == 0), products(8, i == 0);
    convolutions(false), convolutions(true), decoding();
  }
  printf("%d wrong\n", wrong);
}
